package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle"
	"taskwarden/loop/internal/schedule"
	"taskwarden/taskw"
)

const (
	// lasting is how long a write must stay in the queue before it is trusted: a
	// `task` command that had already read can overwrite it after a good read-back.
	lasting = 10 * time.Second
	// gather lets a burst of changes, ours among them, cost one read.
	gather = 250 * time.Millisecond
	// maxRedos gives up on a write that a hook of the user's keeps undoing.
	maxRedos = 20
)

// queueSync keeps the queue in step with the writes that the ledger owes it.
type queueSync struct {
	// turn is held for a whole read or write, and is taken before Engine.mu.
	turn sync.Mutex
	wake chan struct{}

	// Engine.mu guards the rest. A write in sent is thought to be in the queue.
	sent  map[int]time.Time
	redos map[int]int
	// refused keeps why writes can never be made, for those who wait on them.
	refused  map[string]error
	lastRead time.Time
	// exposed counts the children that run with nothing to keep them from the queue.
	exposed int
}

func newQueueSync() queueSync {
	return queueSync{wake: make(chan struct{}, 1), sent: map[int]time.Time{}, redos: map[int]int{}, refused: map[string]error{}}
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
	read, audit := time.NewTimer(gather), time.NewTimer(lasting)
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
				read.Reset(gather)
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

// refresh reads the queue as it is now.
func (e *Engine) refresh(ctx context.Context) error { return e.readAfter(ctx, time.Now()) }

// ensureBoard is for views: a supervisor's board is never far behind.
func (e *Engine) ensureBoard(ctx context.Context) error { return e.readAfter(ctx, time.Unix(1, 0)) }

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
	began := time.Now()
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
	before, err := e.board, e.reconcile(board)
	e.board, e.queue.lastRead = board, began
	err = errors.Join(err, e.closeGates(before))
	delete(e.news.warnings, "queue")
	e.news.changed(true)
	e.tick()
	return err
}

func (e *Engine) lacksSome(board *schedule.Board) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.board != nil && len(board.Tasks) < len(e.board.Tasks) ||
		slices.ContainsFunc(e.state.Open(), func(job *cycle.Job) bool { return job.Task != "" && board.Task(job.Task) == nil })
}

// reconcile settles the writes that have lasted, and lays those that the queue
// lacks over the board, to be made again. The caller holds mu.
func (e *Engine) reconcile(board *schedule.Board) error {
	var settled cycle.Settle
	var missing []taskw.Change
	for _, write := range e.state.Writes {
		sent, was := e.queue.sent[write.ID]
		shown := shows(board.Task(write.Change.UUID), write.Change)
		switch {
		case shown && !was && !slices.ContainsFunc(missing, func(c taskw.Change) bool { return c.UUID == write.Change.UUID }):
			e.queue.sent[write.ID] = time.Now()
		case shown && was && time.Since(sent) >= lasting:
			settled = append(settled, write.ID)
		case shown && was:
		case e.queue.redos[write.ID] >= maxRedos:
			e.warn("write", fmt.Sprintf("a change to task %s does not last; is a Taskwarrior hook undoing it?", schedule.ShortID(write.Change.UUID)))
			settled = append(settled, write.ID)
		default:
			if was {
				e.queue.redos[write.ID]++
			}
			delete(e.queue.sent, write.ID)
			missing = append(missing, write.Change)
			e.queue.nudge()
		}
	}
	for _, change := range missing {
		board.Apply(change)
	}
	return e.settle(settled)
}

// shows reports whether a write reached the task. Its annotations are its
// witness: with them present, any other difference is the user's later doing.
func shows(task *taskw.Task, change taskw.Change) bool {
	if task == nil {
		return false
	}
	if len(change.Annotate) > 0 {
		change = taskw.Change{UUID: change.UUID, Annotate: change.Annotate}
	}
	return change.Create != nil && len(change.Annotate) == 0 || change.MetBy(*task)
}

// traceable reports whether a lost write can be told from a later edit by the
// user. The others are made once, so that they never undo such an edit.
func traceable(change taskw.Change) bool {
	return change.Create != nil || len(change.Annotate) > 0 || change.Move == taskw.Start
}

// settle forgets writes. The caller holds mu.
func (e *Engine) settle(ids cycle.Settle) error {
	for _, id := range ids {
		delete(e.queue.sent, id)
		delete(e.queue.redos, id)
	}
	return e.decide(0, ids)
}

// flush makes the writes that are owed and not yet sent.
func (e *Engine) flush(ctx context.Context) error {
	if err := e.ensureBoard(ctx); err != nil {
		return err
	}
	e.queue.turn.Lock()
	defer e.queue.turn.Unlock()
	e.mu.Lock()
	var due []cycle.Write
	for _, write := range e.state.Writes {
		if _, sent := e.queue.sent[write.ID]; !sent {
			due = append(due, write)
		}
	}
	// The queue must never show what a crash could take from the ledger.
	err := e.sync()
	e.mu.Unlock()
	if err != nil || due == nil {
		return err
	}
	if err = e.send(ctx, due); !final(err) {
		return err
	}
	for len(due) > 0 {
		n := 1
		for n < len(due) && due[0].Plan != 0 && due[n].Plan == due[0].Plan {
			n++
		}
		batch := due[:n]
		due = due[n:]
		if err := e.send(ctx, batch); final(err) {
			e.mu.Lock()
			e.queue.lastRead = time.Time{}
			e.warn("write", fmt.Sprintf("the queue refused a change to task %s: %v", schedule.ShortID(batch[0].Change.UUID), err))
			for _, write := range batch {
				e.queue.refused[write.Change.UUID] = err
				_ = e.settle(cycle.Settle{write.ID})
			}
			e.mu.Unlock()
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (e *Engine) send(ctx context.Context, writes []cycle.Write) error {
	var changes []taskw.Change
	for _, write := range writes {
		changes = append(changes, write.Change)
	}
	if err := e.Queue.Apply(ctx, changes...); err != nil {
		return err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	var once cycle.Settle
	for _, write := range writes {
		if e.queue.sent[write.ID] = time.Now(); !traceable(write.Change) {
			once = append(once, write.ID)
		}
	}
	return e.settle(once)
}

// final reports whether trying a write again cannot help.
func final(err error) bool {
	return errors.Is(err, taskw.ErrNotFound) || errors.Is(err, taskw.ErrClaimed) || errors.Is(err, taskw.ErrFinished) || errors.Is(err, taskw.ErrInvalid)
}

// write records an event that owes changes to a task, makes them, and returns the queue's refusal, if any.
func (e *Engine) write(ctx context.Context, job int, task string, event cycle.Event) error {
	e.mu.Lock()
	delete(e.queue.refused, task)
	e.mu.Unlock()
	if err := e.record(job, event); err != nil {
		return err
	}
	if err := e.flush(ctx); err != nil {
		return fmt.Errorf("recorded, but not yet in the queue (the next command tries again): %w", err)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.queue.refused[task]
}

// settleQueue makes sure of every write before nobody is left to redo it.
func (e *Engine) settleQueue() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	for range maxRedos + 1 {
		e.mu.Lock()
		owed := len(e.state.Writes) > 0
		e.mu.Unlock()
		if !owed {
			break
		}
		if err := e.flush(ctx); err != nil {
			return fmt.Errorf("the queue is behind the ledger, and the next command tries again: %w", err)
		}
		if !e.outwaitUser(ctx) {
			// The writes stay owed, and the next command looks at them again.
			return nil
		}
		e.mu.Lock()
		for id := range e.queue.sent {
			e.queue.sent[id] = time.Time{}
		}
		e.mu.Unlock()
		if err := e.refresh(ctx); err != nil {
			return err
		}
	}
	return nil
}

// outwaitUser reports whether the user's commands that could still overwrite our writes have ended.
func (e *Engine) outwaitUser(ctx context.Context) bool {
	// Longer than this, it is waiting for its user.
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	return e.Warrior == nil || e.Warrior.Outwait(ctx) == nil
}

// insist repeats a read or a write for an effect that cannot go on without it.
// A queue that keeps failing ends the run, as no task is at fault.
func (e *Engine) insist(ctx context.Context, call func(context.Context) error) error {
	const patience = time.Minute
	for pause, began := 50*time.Millisecond, time.Now(); ; pause = min(2*pause, 5*time.Second) {
		err := call(ctx)
		if err == nil || ctx.Err() != nil || diskFull(err) {
			return err
		}
		if time.Since(began) > patience {
			e.failRun(api.ExitError, "the queue keeps failing: "+err.Error())
			return err
		}
		e.complain("queue", fmt.Errorf("%w; trying again", err))
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
}
