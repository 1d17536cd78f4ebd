package warrior

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"taskwarden/taskw"
	"taskwarden/taskw/internal/watch"
)

const (
	defaultPatience = 2 * time.Minute
	// fresh is how long an export of unchanged files stands, as urgency and recurrence follow the clock.
	fresh = 2 * time.Second
	// rereads is how often a task that has vanished is looked for again. While the
	// user's task moves it from one file to the other, it is in neither.
	rereads = 3
)

// Options says which Taskwarrior to use. The zero value means the user's own.
type Options struct {
	// Env is task's environment, whose PATH, HOME, TASKRC and TASKDATA decide; nil means ours.
	Env []string
	// Patience bounds each call's wait for locks and for task; the default is two minutes.
	Patience time.Duration
}

// Queue is a taskw.Queue on Taskwarrior.
type Queue struct {
	install  install
	patience time.Duration
	// due is the next time at which a task stops waiting, falls due or expires, in Unix seconds, or 0.
	due atomic.Int64

	// turn is held for the length of a call, and guards the rest.
	turn     chan struct{}
	settings settings
	last     export
	// records are the exported records that stay true while the files have recordsStamp.
	records      byUUID
	recordsStamp string
	archive      archive
	// unprintable lists the tasks on which `task export` fails.
	unprintable []string
	// upkept is what was due at the last upkeep that changed nothing.
	upkept string
	// calls numbers the sessions that have hooks.
	calls uint8
}

// export is the result of the last full export.
type export struct {
	records              []*record
	warnings, priorities []string
	stamp                string
	// began is when it was asked for, and at when it was complete.
	began, at time.Time
}

// Open finds task and its data. It creates no configuration: on a machine
// without task, or where task has never run, it fails with ErrAbsent.
func Open(ctx context.Context, options Options) (*Queue, error) {
	if options.Env == nil {
		options.Env = os.Environ()
	}
	q := &Queue{patience: cmp.Or(options.Patience, defaultPatience), turn: make(chan struct{}, 1), calls: uint8(rand.Uint32())}
	ctx, cancel := context.WithTimeout(ctx, q.patience)
	defer cancel()
	var err error
	if q.install, q.settings, err = locate(ctx, options.Env); err != nil {
		return nil, err
	}
	return q, nil
}

// DataDir returns the folder of the task data.
func (q *Queue) DataDir() string { return q.install.dir }

// StateDir returns the folder of our own files about the task data. What is in it is trusted, so no agent may write there.
func (q *Queue) StateDir() string { return q.install.state }

// RCFile returns the path of the user's .taskrc.
func (q *Queue) RCFile() string { return q.install.rc }

// Version returns task's version, such as "2.6.2".
func (q *Queue) Version() string { return q.install.version }

// NewID returns a random UUID.
func (q *Queue) NewID(string) string { return uuid.NewString() }

// Read implements taskw.Queue.
func (q *Queue) Read(ctx context.Context) (taskw.Snapshot, error) {
	var snapshot taskw.Snapshot
	err := q.inTurn(ctx, func(ctx context.Context) error {
		before := q.last.records
		for attempt := 1; ; attempt++ {
			if err := q.locked(ctx, q.exportAll); err != nil {
				return err
			}
			vanished := slices.ContainsFunc(before, func(r *record) bool { return r.task.UUID != "" && q.records[r.task.UUID] == nil })
			if !vanished || attempt > rereads {
				snapshot = q.last.snapshot(q.records)
				return nil
			}
			pause(ctx, attempt)
		}
	})
	if err != nil {
		return taskw.Snapshot{}, err
	}
	return snapshot, nil
}

func (q *Queue) dateCame() bool { return watch.Came(q.due.Load()) }

// Watch implements taskw.Queue. It runs no process.
func (q *Queue) Watch(ctx context.Context) (<-chan struct{}, error) {
	return watch.Changes(ctx, q.install.dir, func() string {
		return fmt.Sprint(q.install.stamp(), watch.Alarm(q.due.Load()))
	}), nil
}

// inTurn runs work once no other call runs. If the caller gives up first, the
// work goes on to the end of the command that it has started.
func (q *Queue) inTurn(ctx context.Context, work func(context.Context) error) error {
	slow := fmt.Errorf("task has not finished after %s, and was left running to keep its data whole; look for a stuck hook or `task` process that uses %s", q.patience, q.install.dir)
	ctx, cancel := context.WithTimeoutCause(ctx, q.patience, slow)
	defer cancel()
	select {
	case q.turn <- struct{}{}:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	done := make(chan error, 1)
	go func() {
		defer func() { <-q.turn }()
		done <- work(ctx)
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// pause waits before another attempt, longer each time.
func pause(ctx context.Context, attempt int) {
	select {
	case <-time.After(time.Duration(attempt*attempt) * 10 * time.Millisecond):
	case <-ctx.Done():
	}
}
