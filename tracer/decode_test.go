package tracer

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"
)

// These spell out the structures of bpf/c/state.h.
type (
	cName struct {
		Kind, Flags  uint32
		ID, Base     uint64
		Mode, Device uint32
	}
	cEvent struct {
		Kind, Value, Session, PID, Parent, _ uint32
		At, ID                               uint64
		Comm                                 [16]byte
	}
	cTotals struct {
		Kind, Slot                           uint32
		Generation, Count, Time, Bytes, _, _ uint64
		File, Target                         uint64
		Session, PID                         uint32
		Syscall, Error                       uint16
		Writes                               uint32
		Comm                                 [16]byte
	}
)

func rawBytes[T cName | cEvent | cTotals](header T, rest string) []byte {
	record, _ := binary.Append(nil, binary.LittleEndian, header)
	return append(record, rest...)
}

const someFile, someFolder = 1<<63 | 10, 1<<63 | 11

func walkRecord(id uint64, components string) []byte {
	return rawBytes(cName{Kind: recordWalk, ID: id, Mode: unix.S_IFREG}, components)
}

// readsRecord is a slot after so many reads of 2 bytes and 3 ns.
func readsRecord(slot uint32, generation, count, file uint64) []byte {
	return rawBytes(cTotals{
		Kind: recordTotals, Slot: slot, Generation: generation, Count: count, Bytes: 2 * count, Time: 3 * count,
		File: file, Session: 1, Syscall: unix.SYS_READ,
	}, "")
}

func sessionDecoder() *decoder {
	d := newDecoder()
	d.feeds[1] = &feed{}
	return d
}

func decoded(d *decoder, records ...[]byte) Profile {
	for _, record := range records {
		d.decode(record)
	}
	var totals Totals
	for _, batch := range d.feeds[1].take(true) {
		totals.Add(batch)
	}
	return totals.Profile()
}

func TestDecodeACall(t *testing.T) {
	got := decoded(sessionDecoder(),
		walkRecord(someFolder, "b\x00a\x00"),
		rawBytes(cName{Kind: recordText, ID: someFile, Base: someFolder}, "../new\n\xff"),
		rawBytes(cTotals{
			Kind: recordTotals, Generation: 2, Count: 3, Time: 40, File: someFolder, Target: someFile, Session: 1, PID: 7,
			Syscall: unix.SYS_RENAMEAT2, Error: 512, Writes: 1, Comm: [16]byte{'m', 'v', 0, 'x'},
		}, ""),
		rawBytes(cTotals{Kind: recordTotals, Slot: 1, Generation: 2, Count: 1, Session: 2}, ""),
	)
	want := Profile{Samples: []Sample{{
		Key:   Key{PID: 7, Comm: "mv", Path: "/a/b", Target: "/a/new\n\xff", Syscall: "renameat2", Errno: int(unix.EINTR), Writes: true},
		Count: 3, Time: 40,
	}}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestDecodeNames(t *testing.T) {
	for _, c := range []struct {
		header     cName
		components string
		want       name
	}{
		{cName{}, "", name{path: "/"}},
		{cName{Mode: unix.S_IFCHR, Device: 136 << 20}, "0\x00pts\x00dev\x00", name{path: "/dev/pts/0", kind: Terminal}},
		{cName{Mode: unix.S_IFCHR, Device: 1<<20 | 5}, "zero\x00dev\x00", name{path: "/dev/zero"}},
		{cName{Mode: unix.S_IFBLK, Device: 4 << 20}, "disk\x00", name{path: "/disk"}},
		{cName{Mode: unix.S_IFIFO}, "fifo\x00", name{path: "/fifo", kind: Pipe}},
		{cName{Flags: nameDetached}, "[eventfd]\x00", name{path: "[eventfd]", kind: Anonymous}},
		{cName{Flags: nameDetached}, "/\x00", name{path: "(anonymous)", kind: Anonymous}},
		{cName{Flags: nameCut}, "c\x00b\x00", name{path: "/…/b/c", partial: true}},
	} {
		d := newDecoder()
		c.header.Kind, c.header.ID = recordWalk, someFile
		d.decode(rawBytes(c.header, c.components))
		if got := d.names.get(someFile); got != c.want {
			t.Errorf("%q: got %+v, want %+v", c.components, got, c.want)
		}
	}
}

// A slot is copied as it grows, and a copy may arrive after the slot's eviction.
func TestEachCallIsCountedOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	d := sessionDecoder()
	d.decode(walkRecord(someFile, "f\x00"))
	var slots [4]struct{ generation, count uint64 }
	var made, counted uint64
	for range 2000 {
		var copies [][]byte
		for i, slot := range slots {
			copies = append(copies, readsRecord(uint32(i), slot.generation, slot.count, someFile))
		}
		var ring [][]byte
		for range random.IntN(9) {
			i := random.IntN(len(slots))
			if random.IntN(3) == 0 {
				ring = append(ring, readsRecord(uint32(i), slots[i].generation, slots[i].count, someFile))
				slots[i].generation, slots[i].count = slots[i].generation+2, 0
			}
			slots[i].count++
			made++
		}
		for _, sample := range decoded(d, append(ring, copies...)...).Samples {
			if counted += sample.Count; sample.Bytes != 2*sample.Count || sample.Time != time.Duration(3*sample.Count) {
				t.Fatalf("%+v", sample)
			}
		}
	}
	for i, slot := range slots {
		for _, sample := range decoded(d, readsRecord(uint32(i), slot.generation, slot.count, someFile)).Samples {
			counted += sample.Count
		}
	}
	if counted != made {
		t.Errorf("counted %d of %d calls", counted, made)
	}
}

func TestLostNameIsCountedAndMendedWhenItComes(t *testing.T) {
	got := decoded(sessionDecoder(), readsRecord(0, 2, 5, someFile), walkRecord(someFile, "f\x00"), readsRecord(0, 2, 7, someFile))
	if len(got.Samples) != 2 || got.Samples[0].Path != lostName.path || got.Lost.Names != 5 || got.Samples[1].Path != "/f" || got.Samples[1].Count != 2 {
		t.Errorf("%+v", got)
	}
}

func TestNamesAreForgottenOnlyOnceTheKernelHas(t *testing.T) {
	var names nameTable
	size := uint64(len(names.known))
	names.put(someFile, name{path: "/kept"})
	names.put(someFolder, name{path: "/displaced"})
	for i := range uint64(10 * namesPerGeneration) {
		names.put(someFolder+(i+1)*size, name{path: "/other"})
		names.age()
	}
	if names.get(someFile).path != "/kept" || names.get(someFolder) != lostName || len(names.young)+len(names.old) > 2*namesPerGeneration {
		t.Errorf("%v, %v, %d names", names.get(someFile), names.get(someFolder), len(names.young)+len(names.old))
	}
}

func TestUnreadFeedStaysSmallAndKeepsChanges(t *testing.T) {
	var f feed
	f.at(f.addSample(Key{Path: "/changed", Writes: true})).Count++
	const reads = 3 * mostBatches * batchWeight
	for i := range reads {
		f.at(f.addSample(Key{Path: fmt.Sprint("/", i)})).Count++
	}
	var all Profile
	for more := true; more; {
		batches := f.take(false)
		for _, batch := range batches {
			all.Samples, all.Lost.Names = append(all.Samples, batch.Samples...), all.Lost.Names+batch.Lost.Names
		}
		more = len(batches) > 1
	}
	var calls, folded uint64
	for _, sample := range all.Samples {
		if calls += sample.Count; sample.Kind == Other {
			folded += sample.Count
		}
	}
	if calls != reads+1 || folded != all.Lost.Names || len(all.Samples) > (mostBatches+2)*batchWeight || all.Samples[0].Path != "/changed" {
		t.Errorf("%d calls in %d samples, %d folded, lost %+v", calls, len(all.Samples), folded, all.Lost)
	}
}

func TestDecodeEvents(t *testing.T) {
	d := sessionDecoder()
	d.boot = time.Unix(100, 0)
	event := func(kind, value uint32, id uint64, data string) []byte {
		return rawBytes(cEvent{Kind: kind, Value: value, Session: 1, PID: 7, Parent: 6, At: 5, ID: id}, data)
	}
	got := decoded(d, walkRecord(someFile, "bin\x00"),
		event(recordExec, 0, someFile, "ls\x00\x00-l\x00"), event(recordExec, 1, someFile, "ls\x00cu"),
		event(recordExit, 3<<8, 50, ""), event(recordExit, 3<<8, 50, ""), event(recordExit, 9, 51, ""),
		event(recordConnect, 111, someFile, "\x02\x00\x01\xbb\xc0\x00\x02\x01"),
		event(recordConnect, 0, someFile, "\x01\x00/run/s\x00junk"), event(recordConnect, 0, someFile, "\x10\x00"),
	).Events
	want := []Event{
		{Kind: Exec, Path: "/bin", Args: []string{"ls", "", "-l"}}, {Kind: Exec, Path: "/bin", Args: []string{"ls", "cu", "…"}},
		{Kind: Exit, Status: 3}, {Kind: Exit, Status: 137},
		{Kind: Connect, Address: "192.0.2.1:443", Errno: 111}, {Kind: Connect, Address: "/run/s"}, {Kind: Connect, Address: "(family 16)"},
	}
	for i := range want {
		want[i].At, want[i].PID, want[i].Parent = time.Unix(100, 5), 7, 6
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestUnreadableRecordsAreCounted(t *testing.T) {
	whole := readsRecord(0, 2, 1, someFile)
	got := decoded(sessionDecoder(), nil, whole[:len(whole)-1], []byte("\x63\x00\x00\x00"), readsRecord(mostSlots, 2, 1, someFile))
	if got.Lost.Events != 4 || len(got.Samples) != 0 {
		t.Errorf("%+v", got)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(walkRecord(someFile, "b\x00a\x00"), readsRecord(0, 2, 1, someFile))
	f.Add(walkRecord(someFile, ""), rawBytes(cEvent{Kind: recordConnect, Session: 1, ID: someFile}, "\x01\x00s"))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		if slices.ContainsFunc(decoded(sessionDecoder(), first, second).Samples, func(s Sample) bool {
			return s.Count == 0 || s.Kind == File && !strings.HasPrefix(s.Path, "/")
		}) {
			t.Error("an empty sample, or a file without an absolute path")
		}
	})
}

func FuzzPathArgument(f *testing.F) {
	for _, text := range []string{"a", "/a", "//a", "a/", "..", "a/./b", ".git", "/", "a//b"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, base := range []string{"/", "/x/y"} {
			if got, want := (name{path: base}).below([]byte(text)).path, path.Join(base, text); got != want {
				t.Errorf("%q below %s: got %q, want %q", text, base, got, want)
			}
		}
	})
}
