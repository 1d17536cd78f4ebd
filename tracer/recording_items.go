package tracer

import (
	"encoding/binary"
	"time"
)

// Each item of a record starts with its tag. Numbers are signed varints, and a
// text is its length and its bytes, so a name that is not UTF-8 survives.
const (
	bucketTag = 1
	sampleTag = 2
	eventTag  = 3
)

type recordEncoder struct{ data []byte }

func (e *recordEncoder) bucket(p Profile) {
	e.numbers(bucketTag, recordedTime(p.Start), recordedTime(p.End), recordedFlag(p.Partial),
		int64(p.Lost.Calls), int64(p.Lost.Events), int64(p.Lost.Names), int64(p.Lost.Skipped))
	e.texts(string(p.Mode))
}

func (e *recordEncoder) sample(s Sample) {
	e.numbers(sampleTag, int64(s.PID), int64(s.Kind), int64(s.Errno), recordedFlag(s.Writes),
		int64(s.Count), int64(s.Time), int64(s.Bytes))
	e.texts(s.Comm, s.Syscall, s.Path, s.Target)
}

func (e *recordEncoder) event(v Event) {
	e.numbers(eventTag, recordedTime(v.At), int64(v.PID), int64(v.Parent), int64(v.Status), int64(v.Errno))
	e.texts(string(v.Kind), v.Comm, v.Path, v.Address)
	e.numbers(int64(len(v.Args)))
	e.texts(v.Args...)
}

func (e *recordEncoder) numbers(numbers ...int64) {
	for _, n := range numbers {
		e.data = binary.AppendVarint(e.data, n)
	}
}

func (e *recordEncoder) texts(texts ...string) {
	for _, text := range texts {
		e.data = append(binary.AppendVarint(e.data, int64(len(text))), text...)
	}
}

func recordedTime(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixNano()
}

func recordedFlag(set bool) int64 {
	if set {
		return 1
	}
	return 0
}

// decodeRecord puts a record's items into p, and reports whether they were well formed.
func decodeRecord(items []byte, p *Profile) bool {
	d := recordDecoder{data: items}
	for len(d.data) > 0 && !d.failed {
		switch d.number() {
		case bucketTag:
			p.Start, p.End, p.Partial = d.time(), d.time(), d.number() != 0
			p.Lost = Losses{Calls: d.amount(), Events: d.amount(), Names: d.amount(), Skipped: d.amount()}
			p.Mode = Mode(d.text())
		case sampleTag:
			p.Samples = append(p.Samples, d.sample())
		case eventTag:
			p.Events = append(p.Events, d.event())
		default:
			return false
		}
	}
	return !d.failed
}

type recordDecoder struct {
	data   []byte
	failed bool
	// comm and syscall are the last sample's, which the next often shares.
	comm, syscall string
}

func (d *recordDecoder) sample() (s Sample) {
	s.PID, s.Kind, s.Errno, s.Writes = int(d.number()), Kind(d.number()), int(d.number()), d.number() != 0
	s.Count, s.Time, s.Bytes = d.amount(), time.Duration(d.number()), d.amount()
	s.Comm, s.Syscall, s.Path, s.Target = d.repeated(&d.comm), d.repeated(&d.syscall), d.text(), d.text()
	return s
}

func (d *recordDecoder) event() (v Event) {
	v.At, v.PID, v.Parent = d.time(), int(d.number()), int(d.number())
	v.Status, v.Errno = int(d.number()), int(d.number())
	v.Kind, v.Comm, v.Path, v.Address = EventKind(d.text()), d.text(), d.text(), d.text()
	for range d.length() {
		v.Args = append(v.Args, d.text())
	}
	return v
}

func (d *recordDecoder) number() int64 {
	n, size := binary.Varint(d.data)
	if size <= 0 {
		d.failed = true
		return 0
	}
	d.data = d.data[size:]
	return n
}

func (d *recordDecoder) amount() uint64 { return uint64(d.number()) }

func (d *recordDecoder) time() time.Time {
	if n := d.number(); n != 0 {
		return time.Unix(0, n).UTC()
	}
	return time.Time{}
}

// length reads a number of things that each take at least a byte of the rest.
func (d *recordDecoder) length() int {
	n := d.number()
	if n < 0 || n > int64(len(d.data)) {
		d.failed = true
		return 0
	}
	return int(n)
}

func (d *recordDecoder) bytes() []byte {
	n := d.length()
	text := d.data[:n]
	d.data = d.data[n:]
	return text
}

func (d *recordDecoder) text() string { return string(d.bytes()) }

func (d *recordDecoder) repeated(last *string) string {
	if text := d.bytes(); string(text) != *last {
		*last = string(text)
	}
	return *last
}
