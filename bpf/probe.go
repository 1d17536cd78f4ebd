package bpf

//go:generate sh build.sh

import (
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"unsafe"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"
)

// controller carries out the requests that need privilege.
type controller interface {
	do(request) (uint64, error)
	close() error
}

// Probe is a loaded program. It is not safe for concurrent use.
type Probe struct {
	control  controller
	ring     ring
	mappings [][]byte

	slots       []slot
	seen, fresh []slot
	sessions    []sessionState
	lastSession uint32
	// A pass that is under way reads the ring up to passEnd, and then fresh.
	passing bool
	passEnd uint64
}

// Parent names a process, or with TID one of its threads, whose children are traced.
type Parent struct{ PID, TID int }

func (p Parent) key() uint64 { return uint64(p.PID)<<32 | uint64(uint32(p.TID)) }

// Load loads the program into the kernel, which takes CAP_BPF and CAP_PERFMON.
// It will follow only this process's descendants.
func Load() (*Probe, error) { return load(options{}) }

func load(how options) (*Probe, error) {
	how.pid = uint32(os.Getpid())
	loaded, err := loadHooks(how)
	if err != nil {
		return nil, err
	}
	return newProbe(loaded, loaded.shared())
}

func newProbe(control controller, maps [3]*ebpf.Map) (*Probe, error) {
	p := &Probe{control: control}
	var ringErr, slotsErr, sessionsErr error
	p.ring, ringErr = p.mapRing(maps[0].FD(), int(maps[0].MaxEntries()))
	p.slots, slotsErr = mapArray[slot](p, maps[1], unix.PROT_READ)
	p.sessions, sessionsErr = mapArray[sessionState](p, maps[2], unix.PROT_READ|unix.PROT_WRITE)
	if err := errors.Join(ringErr, slotsErr, sessionsErr); err != nil {
		return nil, errors.Join(fmt.Errorf("mapping the eBPF buffers: %w", err), p.Close())
	}
	p.seen = make([]slot, len(p.slots))
	return p, nil
}

func (p *Probe) mmap(fd, offset, size, protection int) ([]byte, error) {
	memory, err := unix.Mmap(fd, int64(offset), size, protection, unix.MAP_SHARED)
	if err == nil {
		p.mappings = append(p.mappings, memory)
		// A fork would otherwise copy the entry of each page, only for its exec to drop them.
		_ = unix.Madvise(memory, unix.MADV_DONTFORK)
	}
	return memory, err
}

func mapArray[T any](p *Probe, array *ebpf.Map, protection int) ([]T, error) {
	memory, err := p.mmap(array.FD(), 0, int(array.MaxEntries()*array.ValueSize()), protection)
	if err != nil {
		return nil, err
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&memory[0])), array.MaxEntries()), nil
}

// Attach starts the hooks, for which every process on the machine pays a little.
func (p *Probe) Attach() error { return p.ask(request{Verb: verbAttach}) }

// Detach stops the hooks until the next Attach.
func (p *Probe) Detach() error { return p.ask(request{Verb: verbDetach}) }

// Arm makes every child that parent forks from now on part of the session.
func (p *Probe) Arm(parent Parent, session uint32) error {
	return p.ask(request{Verb: verbArm, Parent: parent.key(), Session: session})
}

// Disarm undoes Arm. Children that were forked in between stay traced.
func (p *Probe) Disarm(parent Parent) error {
	return p.ask(request{Verb: verbDisarm, Parent: parent.key()})
}

// Skipped counts the hook runs that the kernel has left out, for any process.
func (p *Probe) Skipped() (uint64, error) { return p.control.do(request{Verb: verbSkipped}) }

func (p *Probe) ask(r request) error {
	_, err := p.control.do(r)
	return err
}

// Begin opens a session and returns the id that its records carry.
func (p *Probe) Begin() (uint32, error) {
	for range maxSessions {
		p.lastSession++
		state := &p.sessions[p.lastSession%maxSessions]
		if p.lastSession != 0 && atomic.LoadUint64(&state.id) == 0 {
			atomic.StoreUint64(&state.lostCalls, 0)
			atomic.StoreUint64(&state.lostEvents, 0)
			atomic.StoreUint64(&state.id, uint64(p.lastSession))
			return p.lastSession, nil
		}
	}
	return 0, fmt.Errorf("%d trace sessions are open, which is the limit", maxSessions)
}

// End stops the tracing of a session's processes.
func (p *Probe) End(session uint32) { atomic.StoreUint64(&p.sessions[session%maxSessions].id, 0) }

// Lost counts the calls and events that a session has failed to record so far.
func (p *Probe) Lost(session uint32) (calls, events uint64) {
	state := &p.sessions[session%maxSessions]
	return atomic.LoadUint64(&state.lostCalls), atomic.LoadUint64(&state.lostEvents)
}

// Collect passes on the records in the ring and then the running totals that
// have changed, and so covers every call that returned before it. A record, laid
// out as in c/state.h, is valid only during the call.
func (p *Probe) Collect(each func(record []byte)) {
	for p.passing {
		p.Step(each)
	}
	for !p.Step(each) {
	}
}

// Step does a few milliseconds of Collect's work, and reports whether that ended a pass.
func (p *Probe) Step(each func(record []byte)) (done bool) {
	const stepSize = 512 << 10
	if !p.passing {
		// Copied first, totals that are evicted meanwhile, and the names of all, are in the ring.
		p.copyChangedSlots()
		p.passEnd = p.ring.end()
	}
	if p.passing = !p.ring.drain(p.passEnd, stepSize, each); p.passing {
		return false
	}
	for i := range p.fresh {
		each(unsafe.Slice((*byte)(unsafe.Pointer(&p.fresh[i])), unsafe.Sizeof(slot{})))
	}
	return true
}

func (p *Probe) copyChangedSlots() {
	p.fresh = p.fresh[:0]
	for i := range p.slots {
		live, seen := &p.slots[i], &p.seen[i]
		now := slot{generation: atomic.LoadUint64(&live.generation), count: atomic.LoadUint64(&live.count)}
		if now.generation%2 == 1 || now.generation == seen.generation && now.count == seen.count {
			continue
		}
		now.header = atomic.LoadUint64(&live.header)
		for word := range now.rest {
			now.rest[word] = atomic.LoadUint64(&live.rest[word])
		}
		if atomic.LoadUint64(&live.generation) == now.generation {
			*seen = now
			p.fresh = append(p.fresh, now)
		}
	}
}

// Close unloads the program.
func (p *Probe) Close() error {
	var err error
	for _, memory := range p.mappings {
		err = errors.Join(err, unix.Munmap(memory))
	}
	p.mappings, p.ring, p.slots, p.sessions = nil, ring{}, nil, nil
	return errors.Join(err, p.control.close())
}
