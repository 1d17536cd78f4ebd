package loop

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/project"
	"taskwarden/loop/internal/request"
	"taskwarden/loop/internal/request/control"
	"taskwarden/loop/internal/sys/proc"
	"taskwarden/loop/internal/sys/sleep"
)

// linger is how long an idle supervisor in the background outlives its last client.
const linger = time.Second

// Supervisor works one project, and answers its clients.
type Supervisor struct {
	requests *request.Server
	server   *control.Server
	lock     *os.File
	// background says that it may be retired.
	background bool
	retired    chan struct{}
	retiring   sync.Once
	calls      atomic.Int64
	// quiet is signalled when a call ends.
	quiet chan struct{}
}

// Supervise makes this process the supervisor of the checkout that holds dir, in
// place of an idle one. It starts no run: that takes an api.StartRun.
func Supervise(ctx context.Context, dir string) (*Supervisor, error) {
	return supervise(ctx, dir, false)
}

func supervise(ctx context.Context, dir string, background bool) (*Supervisor, error) {
	if os.Getenv("TASKWARDEN_SOCKET") != "" || proc.Supervised(os.Getpid()) {
		return nil, errAgent
	}
	home, err := project.Locate(ctx, dir)
	if err != nil {
		return nil, err
	}
	p, err := home.Open(ctx)
	if err != nil {
		return nil, err
	}
	s := &Supervisor{background: background, retired: make(chan struct{}), quiet: make(chan struct{}, 1)}
	if s.lock, err = takeLock(ctx, home, !background); err != nil {
		return nil, err
	}
	if s.requests, err = openServer(p); err != nil {
		return nil, errors.Join(err, s.lock.Close())
	}
	if err = s.requests.Supervise(); err == nil {
		s.server, err = control.Listen(home.Socket(), s)
	}
	if err != nil {
		return nil, errors.Join(err, s.requests.Close(), s.lock.Close())
	}
	return s, nil
}

// takeLock waits for a command that has the lock. It does not wait for a supervisor.
func takeLock(ctx context.Context, home *project.Home, replaceIdle bool) (*os.File, error) {
	client := &Client{socket: control.Socket(home.Socket())}
	for began := time.Now(); ; {
		lock, err := home.Lock()
		switch {
		case !errors.Is(err, project.ErrLocked):
			return lock, err
		case time.Since(began) > lockPatience:
			err = errLockHeld
		case replaceIdle:
			err = retire(ctx, client.socket)
		case !client.listening(ctx):
			err = nil
		}
		if err = errors.Join(err, sleep.For(ctx, lockPoll)); err != nil {
			return nil, err
		}
	}
}

// Call implements api.Caller.
func (s *Supervisor) Call(ctx context.Context, method string, body json.RawMessage) (json.RawMessage, error) {
	s.calls.Add(1)
	defer func() {
		s.calls.Add(-1)
		select {
		case s.quiet <- struct{}{}:
		default:
		}
	}()
	if method != string(api.Retire) {
		return s.requests.Call(ctx, method, body)
	}
	if !s.background || s.requests.Busy() {
		return nil, api.Errorf(api.ExitError, "a run is going on already, or its supervisor (pid %d) is busy; `taskwarden` shows it and `taskwarden stop` ends it", os.Getpid())
	}
	s.retiring.Do(func() { close(s.retired) })
	return json.Marshal(api.None{})
}

// Interrupt stops the run's agents and ends it with this exit status. The next run carries on.
func (s *Supervisor) Interrupt(exit int, why string) { s.requests.Interrupt(exit, why) }

// Close interrupts a run, and releases the project.
func (s *Supervisor) Close() error {
	s.server.Close()
	return errors.Join(s.requests.Close(), s.requests.Repo.Close(), s.lock.Close())
}

// Serve supervises in the background: until ctx ends, or there is neither a run nor a client.
func Serve(ctx context.Context, dir string) error {
	s, err := supervise(ctx, dir, true)
	if err != nil {
		return err
	}
	for alone := time.NewTimer(linger); ; {
		select {
		case <-ctx.Done():
			cause := context.Cause(ctx)
			s.Interrupt(api.ExitStatus(cause), cause.Error())
			return s.Close()
		case <-s.retired:
			return s.Close()
		case <-s.quiet:
			alone.Reset(linger)
		case <-alone.C:
			if s.calls.Load() == 0 && !s.requests.Busy() {
				return s.Close()
			}
			if s.calls.Load() == 0 {
				alone.Reset(linger)
			}
		}
	}
}
