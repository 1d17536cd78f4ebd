package tracer

import (
	"cmp"
	"errors"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// batchInterval is how often a sink hears of a tree that does something.
const batchInterval = 100 * time.Millisecond

// Session is the tracing of one process tree.
type Session struct {
	mode   Mode
	parent int
	sink   func(Profile)
	forget func(*Session)

	// mu orders the batches.
	mu     sync.Mutex
	tap    tap
	timer  *time.Timer
	since  time.Time
	closed bool
	err    error
}

func newSession(mode Mode, parent int, sink func(Profile), forget func(*Session)) *Session {
	if sink == nil {
		sink = func(Profile) {}
	}
	return &Session{mode: mode, parent: parent, sink: sink, forget: forget, since: time.Now()}
}

func (s *Session) begin(opened tap) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tap, s.timer = opened, time.AfterFunc(batchInterval, s.flush)
}

func (s *Session) flush() {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.closed:
	case s.deliver(false) > 1:
		s.timer.Reset(0) // A flood of new paths must not pile up.
	default:
		s.timer.Reset(batchInterval)
	}
}

// deliver returns the number of batches that there were.
func (s *Session) deliver(last bool) int {
	batches, err := s.tap.take(last)
	if err != nil && s.err == nil {
		// What is missing cannot be counted, but must not read as a clean trace.
		batches[0].Partial = true
		batches[0].Lost.Events++
	}
	start := s.since
	s.since, s.err = time.Now(), cmp.Or(s.err, err)
	for i, batch := range batches {
		batches[i] = Profile{}
		batch.Mode, batch.Start, batch.End = s.mode, start, s.since
		if last || len(batch.Samples) > 0 || len(batch.Events) > 0 || batch.Lost.Total() > 0 {
			s.sink(batch)
		}
	}
	return len(batches)
}

// awaitExit lets a sampler have a last look at a child before it is reaped.
func (s *Session) awaitExit(pid int) {
	if s.mode != Proc {
		return
	}
	var info unix.Siginfo
	for errors.Is(unix.Waitid(unix.P_PID, pid, &info, unix.WEXITED|unix.WNOWAIT, nil), unix.EINTR) {
	}
	s.flush()
}

// Close stops the tracing and gives the sink the last batch, which completes
// every call that has returned. Processes that still run are left alone. An
// error means that the trace broke off. The sink must not call Close.
func (s *Session) Close() error {
	s.mu.Lock()
	if !s.closed {
		s.closed = true
		s.timer.Stop()
		s.deliver(true)
	}
	err := s.err
	s.mu.Unlock()
	s.forget(s)
	return err
}
