package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/loop/internal/engine/outbox"
	"taskwarden/loop/internal/schedule"
	"taskwarden/loop/internal/step"
	"taskwarden/loop/internal/sys/sleep"
)

const (
	// lasting is how long a write must stay in a manifest before it is trusted: a
	// program that had already read can overwrite it after a good read-back.
	lasting = 10 * time.Second
	// debounce lets a burst of changes, ours among them, cost one read.
	debounce = 250 * time.Millisecond
)

// queueSync keeps the queue in step with the writes that the ledger owes it.
type queueSync struct {
	// turn is held for a whole read or write, and is taken before Engine.mu.
	turn sync.Mutex
	wake chan struct{}

	// Engine.mu guards the rest.
	outbox *outbox.Outbox
	// refused keeps why writes can never be made, for those who wait on them.
	refused  map[string]error
	lastRead time.Time
	// lockedOut is when a caller was last told that the manifest's lock had outlasted our wait.
	lockedOut time.Time
	// unsandboxed counts the children that run with nothing to keep them from the queue.
	unsandboxed int
}

func newQueueSync() queueSync {
	return queueSync{wake: make(chan struct{}, 1), outbox: outbox.New(), refused: map[string]error{}}
}

func (q *queueSync) nudge() {
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

// followQueue writes what is owed, and reads after every change.
func (e *Engine) followQueue(changes <-chan struct{}) {
	var changedAt time.Time
	read, audit := time.NewTimer(debounce), time.NewTimer(lasting)
	read.Stop()
	for {
		var err error
		select {
		case <-e.life.Done():
			return
		case _, open := <-changes:
			if !open {
				changes = nil
			}
			if changedAt.IsZero() {
				read.Reset(debounce)
			}
			changedAt = time.Now()
			continue
		case <-e.queue.wake:
			err = e.flush(e.life)
		case <-read.C:
			err, changedAt = e.readAfter(e.life, changedAt), time.Time{}
		case <-audit.C:
			err = errors.Join(e.readAfter(e.life, time.Now()), e.flush(e.life))
		}
		e.mu.Lock()
		if err != nil && e.life.Err() == nil {
			e.warn("queue", "queue: "+err.Error()+"; trying again")
			audit.Reset(2 * time.Second)
		} else if len(e.state.Writes) > 0 {
			audit.Reset(lasting)
		}
		e.mu.Unlock()
	}
}

// Refresh reads the queue as it is now.
func (e *Engine) Refresh(ctx context.Context) error { return e.readAfter(ctx, time.Now()) }

// EnsureBoard is for views: a supervisor's board is never far behind.
func (e *Engine) EnsureBoard(ctx context.Context) error { return e.readAfter(ctx, time.Unix(1, 0)) }

// readAfter reads the queue, unless a read began after the given time.
func (e *Engine) readAfter(ctx context.Context, since time.Time) error {
	fresh := func() bool {
		e.mu.Lock()
		defer e.mu.Unlock()
		return e.queue.lastRead.After(since)
	}
	if fresh() {
		return nil
	}
	e.queue.turn.Lock()
	defer e.queue.turn.Unlock()
	if fresh() {
		return nil
	}
	began, quiet := time.Now(), e.quietSince()
	var board *schedule.Board
	// While Taskwarrior collects garbage, a task is briefly in neither of its files.
	for try := 0; board == nil || try < 3 && e.lacksSome(board); try++ {
		snapshot, err := e.Queue.Read(ctx)
		if err != nil {
			return err
		}
		board = schedule.NewBoard(snapshot, e.Name)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	before, err := e.board, e.reconcile(board, quiet)
	e.board, e.queue.lastRead = board, began
	for _, hook := range e.Hooks.QueueRead {
		hook(e.view())
	}
	err = errors.Join(err, e.closeGates(before))
	delete(e.feed.Warnings, "queue")
	e.feed.StatusChanged()
	e.tick()
	return err
}

func (e *Engine) lacksSome(board *schedule.Board) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.board != nil && len(board.Tasks) < len(e.board.Tasks) ||
		slices.ContainsFunc(e.state.Open(), func(job *stored.Job) bool { return job.Task != "" && board.Task(job.Task) == nil })
}

// insist repeats a read or a write for an effect that cannot go on without it.
// A queue that keeps failing ends the run, as no task is at fault.
func (e *Engine) insist(ctx context.Context, call func(context.Context) error) error {
	const patience = time.Minute
	for pause, began := 50*time.Millisecond, time.Now(); ; pause = min(2*pause, 5*time.Second) {
		err := call(ctx)
		if err == nil || ctx.Err() != nil || step.DiskFull(err) {
			return err
		}
		if time.Since(began) > patience {
			e.Tell(schedule.Halt{Exit: api.ExitError, Why: "the queue keeps failing: " + err.Error(), Cut: true})
			return err
		}
		e.Complain("queue", fmt.Errorf("%w; trying again", err))
		if err := sleep.For(ctx, pause); err != nil {
			return err
		}
	}
}

// ReadQueue reads the queue for a step that cannot go on without it.
func (e *Engine) ReadQueue(ctx context.Context) error { return e.insist(ctx, e.Refresh) }

// Claim waits until a task's claim is in the queue, or returns why the queue refused it.
func (e *Engine) Claim(ctx context.Context, task string) error {
	if err := e.insist(ctx, e.flush); err != nil {
		return err
	}
	// With the claim read back now, the landing's last look seldom has to run `task`.
	e.chores.Go(func() { _ = e.Refresh(e.life) })
	return e.Refusal(task)
}

// Refusal returns, once, why the queue refused the last write to a task, or nil.
func (e *Engine) Refusal(task string) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	defer delete(e.queue.refused, task)
	return e.queue.refused[task]
}
