// Package footprint tells what a job did in the terms of the user's project. From
// the trace, the transcript and the diff it works out which files the agent read
// and changed, what it touched outside, which commands it ran, and for how long.
//
// Every call is put in one of three places by rule: the project, outside, or
// folded away as the business of toolchains, caches and the agent's runtime.
package footprint

import (
	"maps"
	"net/netip"
	"path"
	"strings"
	"sync"
	"syscall"
	"time"

	"taskwarden/tracer"
)

// Kind says who works a phase.
type Kind uint8

// The kinds of phase.
const (
	// ReportingAgent puts its tool calls in the transcript.
	ReportingAgent Kind = iota
	// PlainAgent prints only text, so its commands are known from the trace alone.
	PlainAgent
	// Checks has no agent.
	Checks
)

const (
	// Past manyFiles, a file of the project that git does not track is kept only
	// if the agent itself had to do with it, and past mostFiles not even then.
	manyFiles, mostFiles = 20_000, 40_000
	mostOutside          = 10_000
	// An agent that reads more than burst new files in one batch is searching.
	burst = 12
	// rateSeconds is how far the rate of calls is kept.
	rateSeconds = 30
)

// touch is a set of the things that were done to a file.
type touch uint8

const (
	swept touch = 1 << iota
	// looked is a read by the agent itself, or by a command that names the file.
	looked
	written
	removed
	refused
	// notable marks a path outside the project that is shown even if no tool call names it.
	notable
	dialled
	// opened is a file or a folder that a command names and opens, with no read to be seen.
	opened
)

type usage struct {
	touch touch
	calls uint64
	last  time.Time
	// by is the program behind the weightiest touch.
	by string
}

func (u *usage) add(more usage) {
	const ranked = swept | looked | written | removed
	if more.touch&ranked > u.touch&ranked || u.by == "" {
		u.by = more.by
	}
	u.last = later(u.last, more.last)
	u.touch, u.calls = u.touch|more.touch, u.calls+more.calls
}

// trace sums up the trace of one phase as it comes, in memory that grows with
// the project and not with the calls. It is safe for concurrent use.
type trace struct {
	places Places

	mu sync.Mutex
	processes
	// header has the mode and the losses.
	header tracer.Totals
	mode   tracer.Mode
	// inside and outside have absolute paths, and outside also addresses.
	inside, outside map[string]*usage
	// savedIn has the folders of the files lately opened for writing, by their names.
	savedIn map[string]string
	calls   uint64
	// rate counts calls by the second.
	rate     map[int64]uint64
	lastSign time.Time
}

func newTrace(places Places, kind Kind) *trace {
	return &trace{
		places: places, inside: map[string]*usage{}, outside: map[string]*usage{}, rate: map[int64]uint64{}, savedIn: map[string]string{},
		processes: processes{kind: kind, running: map[int]*process{}, programs: map[string]bool{}},
	}
}

// add takes the next batch.
func (t *trace) add(batch tracer.Profile) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.header.Add(tracer.Profile{Mode: batch.Mode, Start: batch.Start, End: batch.End, Lost: batch.Lost, Partial: batch.Partial})
	// The rest of a large bucket has no time of its own.
	header := t.header.Profile()
	now := header.End
	t.mode = header.Mode
	for _, event := range batch.Events {
		t.event(event)
	}
	searching, calls := t.agentSearches(batch), uint64(0)
	var renames []tracer.Sample
	for i := range batch.Samples {
		s := &batch.Samples[i]
		p := t.of(s)
		// An agent's runtime ticks while it waits. Only what arrives from the model is a sign of life.
		if p.role != itself || p.shell || s.Kind == tracer.Socket && !s.Writes && s.Bytes > 0 {
			t.lastSign = now
		}
		if calls += s.Count; s.Kind == tracer.File && viaDescriptor(s.Target) {
			renames = append(renames, *s)
		} else if s.Kind == tracer.File {
			t.called(s, p, searching, now)
		}
	}
	for _, s := range renames {
		if folder, known := t.savedIn[path.Base(s.Path)]; known {
			s.Path, s.Target = folder+path.Base(s.Path), folder+path.Base(s.Target)
			t.called(&s, t.of(&s), searching, now)
		}
	}
	t.calls += calls
	t.rate[now.Unix()] += calls
	maps.DeleteFunc(t.rate, func(second int64, _ uint64) bool { return second < now.Unix()-rateSeconds })
	t.forgetExited(now)
}

func (t *trace) event(e tracer.Event) {
	switch e.Kind {
	case tracer.Exec:
		t.started(e, &t.places)
	case tracer.Exit:
		t.ended(e)
	case tracer.Connect:
		const namePort = 53
		peer, err := netip.ParseAddrPort(e.Address)
		if err != nil || t.connected(e) || peer.Addr().IsLoopback() || peer.Port() == namePort || peer.Port() == 0 {
			return
		}
		if errno := syscall.Errno(e.Errno); errno == 0 || errno == syscall.EINPROGRESS {
			t.noteOutside(e.Address, usage{dialled | notable, 1, e.At, e.Comm})
		}
		return
	}
	t.lastSign = later(t.lastSign, e.At)
}

// agentSearches reports that the agent's own process sweeps through the project in this batch.
func (t *trace) agentSearches(batch tracer.Profile) bool {
	files := map[string]bool{}
	for i := range batch.Samples {
		if s := &batch.Samples[i]; t.of(s).role == itself && t.touchOf(s) == swept {
			if folder, rest := t.places.inProject(s.Path); folder != "" && !strings.HasPrefix(rest, ".") {
				if files[s.Path] = true; len(files) > burst {
					return true
				}
			}
		}
	}
	return false
}

// touchOf says what a call did to a file's content. A probe for a file, and a
// look at its size or times, do nothing.
func (t *trace) touchOf(s *tracer.Sample) touch {
	opens := strings.HasPrefix(s.Syscall, "open")
	switch errno := syscall.Errno(s.Errno); {
	case errno == syscall.EACCES || errno == syscall.EPERM || errno == syscall.EROFS:
		if s.Writes {
			return refused | written
		} else if opens {
			return refused | swept
		}
	case errno != 0:
	case s.Writes && (strings.Contains(s.Syscall, "unlink") || s.Syscall == "rmdir"):
		return removed
	case s.Writes:
		return written
	case strings.Contains(s.Syscall, "read") && !strings.Contains(s.Syscall, "link"), s.Syscall == "mmap", opens && t.mode == tracer.Proc:
		return swept
	}
	return 0
}
