package tracer

import (
	"cmp"
	"errors"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// batchInterval is how often a sink hears of a busy tree.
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
	if !s.closed {
		s.deliver(false)
		s.timer.Reset(batchInterval)
	}
}

func (s *Session) deliver(last bool) {
	batch, err := s.tap.take(last)
	if err != nil && s.err == nil {
		// What is missing cannot be counted, but must not read as a clean trace.
		batch.Partial = true
		batch.Lost.Events++
	}
	s.err = cmp.Or(s.err, err)
	batch.Mode, batch.Start, batch.End = s.mode, s.since, time.Now()
	s.since = batch.End
	if last || len(batch.Samples) > 0 || len(batch.Events) > 0 || batch.Lost.Total() > 0 {
		s.sink(batch)
	}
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
