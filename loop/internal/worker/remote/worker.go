package remote

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/sys/fspath"
	"taskwarden/loop/internal/sys/phrase"
	"taskwarden/loop/internal/worker"
	"taskwarden/loop/internal/worker/remote/link"
	"taskwarden/loop/internal/worker/remote/wire"
	"taskwarden/loop/internal/worker/sandbox/policy"
)

// Worker is one slot of a remote worker. Only Open makes a link. Its own errors are a *Failure.
type Worker struct {
	pool *Pool
	address

	mu sync.Mutex
	// line is the link over which the workspace was last opened, and session the conversation that it had.
	line    *line
	session string
	// job is the last that it was opened for.
	job int
}

// Name is the worker's in the settings.
func (w *Worker) Name() string { return w.name }

func (w *Worker) opened() (*line, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.line == nil {
		return nil, &Failure{w.name, Passing, errors.New("no workspace is open there")}
	}
	return w.line, nil
}

// Open implements worker.Worker.
func (w *Worker) Open(ctx context.Context, place worker.Place) error {
	l, err := w.pool.connect(ctx, w.address)
	if err == nil {
		err = w.catchUp(ctx, l, place.Job)
	}
	if err == nil {
		err = l.send(ctx, []string{place.Base}, place.Tree)
	}
	if err != nil {
		return err
	}
	opened, err := call(ctx, l, wire.Open, wire.Opening{Slot: wire.Slot(w.slot), Place: place})
	w.mu.Lock()
	defer w.mu.Unlock()
	w.line, w.session, w.job = l, opened.Session, place.Job
	return err
}

// catchUp gives a job the user's files as they are when it starts. After a hold, they may have been mended a moment ago.
func (w *Worker) catchUp(ctx context.Context, l *line, job int) error {
	w.mu.Lock()
	same, closed := w.job == job, w.line == nil
	w.mu.Unlock()
	switch {
	case !same || job == 0:
		return l.refresh(ctx, 10*time.Second)
	case closed:
		return l.refresh(ctx, 0)
	}
	return nil
}

// Remembers reports whether the open workspace has a conversation. A new pod has none.
func (w *Worker) Remembers(session string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.session == session
}

// Gap says what the worker's sandbox leaves out, or is "".
func (w *Worker) Gap() string {
	if l, err := w.opened(); err == nil && !l.sandbox.Whole {
		return fmt.Sprintf("The worker %s has no private view (%s).", w.name, oneLine(l.sandbox.Sandbox, 300))
	}
	return ""
}

// Exposes reports whether an order could write this machine's queue, as through a pipe to a worker without a sandbox.
func (w *Worker) Exposes(order worker.Order) bool {
	l, err := w.opened()
	return err == nil && l.near && (l.entry.Sandbox == policy.Off || order.Unconfined() || w.pool.grantsTheQueue())
}

// grantsTheQueue reports whether sandbox.write reaches the checkout or the queue. A worker guards only its own copy.
func (p *Pool) grantsTheQueue() bool {
	guarded := []string{p.project.Top, p.project.Repo.CommonDir}
	if tasks := p.project.Warrior; tasks != nil {
		guarded = append(guarded, tasks.DataDir(), tasks.RCFile(), tasks.StateDir())
	}
	return slices.ContainsFunc(p.settings.Sandbox.Write, func(grant string) bool {
		return slices.ContainsFunc(guarded, func(path string) bool {
			return fspath.Within(fspath.Real(path), fspath.Real(fspath.Expand(p.project.Top, grant)))
		})
	})
}

// Snapshot implements worker.Worker.
func (w *Worker) Snapshot(ctx context.Context) (string, error) {
	l, err := w.opened()
	if err != nil {
		return "", err
	}
	tree, err := call(ctx, l, wire.Snapshot, wire.Slot(w.slot))
	if err == nil {
		err = l.fetch(ctx, tree)
	}
	if err != nil {
		return "", err
	}
	return tree, nil
}

// Shelve implements worker.Worker.
func (w *Worker) Shelve(ctx context.Context) error { return w.tidy(ctx, wire.Shelve) }

// Close implements worker.Worker.
func (w *Worker) Close() error {
	err := w.tidy(w.pool.life, wire.Close)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.line = nil
	return err
}

// tidy is for what is not worth a new link, or a word if the old one has gone.
func (w *Worker) tidy(ctx context.Context, name wire.Call[wire.Slot, api.None]) error {
	l, err := w.opened()
	if err != nil || l.life.Err() != nil {
		return nil
	}
	if _, err = call(ctx, l, name, wire.Slot(w.slot)); l.life.Err() != nil {
		return nil
	}
	return err
}

// maxFault bounds the text of a worker's error, in bytes.
const maxFault = 4000

// faulted turns a worker's word for an error into this side's.
func (l *line) faulted(fault *wire.Fault) error {
	if fault == nil {
		return nil
	}
	cause := errors.New(l.pool.project.Credentials.Mask(phrase.Clip(fault.Text, maxFault)))
	switch fault.Kind {
	case wire.NoWorkspace:
		return worker.ErrLost
	case wire.Taken:
		return worker.ErrTaken
	case wire.Ailing:
		return &Failure{l.entry.Name, Passing, cause}
	case wire.Unfit:
		return &Failure{l.entry.Name, Lasting, cause}
	}
	return &Failure{l.entry.Name, Doubtful, cause}
}

// stopPatience is how long a worker may take to answer an order that it was told to stop.
const stopPatience = time.Minute

// follow makes a call with notices, and returns its answer. When ctx ends the call is told to stop, and still answered.
func follow[In any](ctx context.Context, l *line, name wire.Call[In, wire.Ended], in In, attend func(context.Context, *link.Stream) (take func(wire.Notice) error, wait func())) (wire.Answer[wire.Ended], error) {
	s := l.client.Open(l.life, string(name))
	if err := link.Send(s, in); errors.Is(err, link.ErrTooLarge) {
		s.Close()
		return wire.Answer[wire.Ended]{}, err
	}
	running, over := context.WithCancel(context.WithoutCancel(ctx))
	take, wait := attend(running, s)
	defer wait()
	defer s.Close()
	defer over()
	defer context.AfterFunc(ctx, func() {
		go func() { _ = link.Send(s, wire.Control{Stop: true}) }()
		select {
		case <-running.Done():
		case <-time.After(stopPatience):
			l.end(fmt.Errorf("it did not stop an order within %s", stopPatience))
		}
	})()
	for {
		notice, err := link.Receive[wire.Notice](s)
		if err != nil {
			return wire.Answer[wire.Ended]{}, l.broken(running, err)
		}
		if notice.Answer != nil {
			return *notice.Answer, nil
		}
		if err := take(notice); err != nil {
			return wire.Answer[wire.Ended]{}, l.refuse("%w", err)
		}
	}
}

// Report is what a worker says of itself.
type Report struct {
	Version string
	Sandbox wire.Ready
	Tracing api.Tracing
}

// Report makes a link if need be.
func (w *Worker) Report(ctx context.Context) (Report, error) {
	l, err := w.pool.connect(ctx, w.address)
	if err != nil {
		return Report{}, err
	}
	tracing, err := call(ctx, l, wire.Tracing, api.None{})
	return Report{l.version, l.sandbox, tracing}, err
}
