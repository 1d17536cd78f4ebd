package tracer

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"net/netip"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"taskwarden/bpf"
)

// The kinds of record and their fixed sizes, as in bpf/c/state.h.
const (
	recordWalk = iota + 1
	recordText
	recordTotals
	recordCall
	recordExec
	recordExit
	recordConnect

	nameRecordSize   = 32
	eventRecordSize  = 56
	totalsRecordSize = 104

	// mostSlots is 512 for each of 2,048 CPUs.
	mostSlots = 1 << 20
)

// rawRecord is a record whose size has been checked.
type rawRecord []byte

func (r rawRecord) u16(at int) uint16 { return binary.LittleEndian.Uint16(r[at:]) }
func (r rawRecord) u32(at int) uint32 { return binary.LittleEndian.Uint32(r[at:]) }
func (r rawRecord) u64(at int) uint64 { return binary.LittleEndian.Uint64(r[at:]) }

// slotState is what has been reported of a slot's running totals.
type slotState struct {
	generation, count, time, bytes uint64
	// The key is kept, as a slot may outlast its names in the table.
	key     Key
	unnamed bool
	sample  place
}

// decoder turns the kernel program's records into samples and events.
type decoder struct {
	// boot is when the kernel's monotonic clock began.
	boot  time.Time
	feeds map[uint32]*feed
	names nameTable
	slots []slotState
	// exits holds recent processes: threads that end together may each report the exit.
	exits    [1024]uint64
	lastComm string
}

func newDecoder() *decoder {
	return &decoder{feeds: map[uint32]*feed{}}
}

// decode counts a record that it cannot read as lost, for every session.
func (d *decoder) decode(record []byte) {
	r, kind := rawRecord(record), uint32(0)
	if len(r) >= 4 {
		kind = r.u32(0)
	}
	switch {
	case kind == recordWalk && len(r) >= nameRecordSize:
		d.names.put(r.u64(8), walkedName(r[nameRecordSize:], r.u32(4), r.u32(24), r.u32(28)))
	case kind == recordText && len(r) >= nameRecordSize:
		d.names.put(r.u64(8), d.names.get(r.u64(16)).below(r[nameRecordSize:]))
	case (kind == recordTotals || kind == recordCall) && len(r) >= totalsRecordSize && r.u32(4) < mostSlots:
		d.totals(r, kind == recordTotals)
	case kind >= recordExec && kind <= recordConnect && len(r) >= eventRecordSize:
		d.event(r, kind)
	default:
		for _, f := range d.feeds {
			f.open.Lost.Events++
		}
	}
}

// totals reports what is new in a record. A slot is seen again and again as it
// grows, and a copy of it may arrive after its final state.
func (d *decoder) totals(r rawRecord, inSlot bool) {
	f := d.feeds[r.u32(72)]
	if f == nil {
		return
	}
	generation, count, spent, moved := r.u64(8), r.u64(16), r.u64(24), r.u64(32)
	seen := &slotState{}
	if slot := int(r.u32(4)); inSlot {
		if missing := slot + 1 - len(d.slots); missing > 0 {
			d.slots = append(d.slots, make([]slotState, missing)...)
		}
		seen = &d.slots[slot]
	}
	if generation > seen.generation {
		*seen = slotState{generation: generation}
	}
	if generation < seen.generation || count <= seen.count {
		return
	}
	if seen.count == 0 || seen.unnamed {
		seen.key, seen.unnamed = d.key(r)
		seen.sample = place{}
	}
	if f.at(seen.sample) == nil {
		seen.sample = f.addSample(seen.key)
	}
	sample := f.at(seen.sample)
	sample.Count += count - seen.count
	sample.Time += time.Duration(spent - seen.time)
	sample.Bytes += moved - seen.bytes
	if seen.unnamed {
		f.open.Lost.Names += count - seen.count
	}
	seen.count, seen.time, seen.bytes = count, spent, moved
}

func (d *decoder) key(r rawRecord) (key Key, unnamed bool) {
	file, target := d.names.get(r.u64(56)), name{}
	if id := r.u64(64); id != 0 {
		target = d.names.get(id)
	}
	return Key{
		PID: int(r.u32(76)), Comm: d.comm(r[88:104]), Path: file.path, Kind: file.kind,
		Syscall: bpf.SyscallName(int(r.u16(80))), Errno: visibleErrno(int(r.u16(82))),
		Writes: r.u32(84) != 0, Target: target.path,
	}, file.partial || target.partial
}

// comm saves an allocation for each record of a busy process.
func (d *decoder) comm(field []byte) string {
	if end := bytes.IndexByte(field, 0); end >= 0 {
		field = field[:end]
	}
	if string(field) != d.lastComm {
		d.lastComm = string(field)
	}
	return d.lastComm
}

// visibleErrno gives EINTR for the kernel's own codes of an interrupted call.
func visibleErrno(errno int) int {
	const firstRestart, lastRestart = 512, 516
	if errno >= firstRestart && errno <= lastRestart {
		return int(unix.EINTR)
	}
	return errno
}

func (d *decoder) event(r rawRecord, kind uint32) {
	f := d.feeds[r.u32(8)]
	if f == nil {
		return
	}
	value, id, data := r.u32(4), r.u64(32), r[eventRecordSize:]
	event := Event{
		At: d.boot.Add(time.Duration(r.u64(24))), PID: int(r.u32(12)), Parent: int(r.u32(16)), Comm: d.comm(r[40:56]),
	}
	switch kind {
	case recordExec:
		event.Kind, event.Path, event.Args = Exec, d.names.get(id).path, splitArguments(string(data))
		if value != 0 {
			event.Args = append(event.Args, "…")
		}
	case recordExit:
		recent := &d.exits[id%uint64(len(d.exits))]
		if *recent == id {
			return
		}
		*recent = id
		event.Kind, event.Status = Exit, shellStatus(syscall.WaitStatus(value))
	case recordConnect:
		event.Kind, event.Errno, event.Address = Connect, visibleErrno(int(value)), peerAddress(data, d.names.get(id))
	}
	f.addEvent(event, len(data))
}

func shellStatus(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

// peerAddress spells out a struct sockaddr, given the caller's working folder.
func peerAddress(address rawRecord, folder name) string {
	if len(address) < 2 {
		return "(bad address)"
	}
	port := func() uint16 { return binary.BigEndian.Uint16(address[2:]) }
	switch family, rest := address.u16(0), string(address[2:]); {
	case family == unix.AF_INET && len(address) >= 8:
		return netip.AddrPortFrom(netip.AddrFrom4([4]byte(address[4:8])), port()).String()
	case family == unix.AF_INET6 && len(address) >= 24:
		return netip.AddrPortFrom(netip.AddrFrom16([16]byte(address[8:24])).Unmap(), port()).String()
	case family == unix.AF_UNIX && strings.HasPrefix(rest, "\x00"):
		return "@" + strings.TrimRight(rest[1:], "\x00")
	case family == unix.AF_UNIX && rest != "":
		if strings.HasPrefix(rest, "/") {
			folder = name{path: "/"}
		}
		socket, _, _ := bytes.Cut(address[2:], []byte{0})
		return folder.below(socket).path
	default:
		return fmt.Sprintf("(family %d)", family)
	}
}
