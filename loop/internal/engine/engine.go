// Package engine is a project's single writer. It turns what happens into the
// ledger's facts, starts the steps that the run's plan asks for, and sends the
// writes that the queue is owed.
//
// One mutex guards the state. Exported methods take it, and the others say when
// they expect it to be held. No child process is ever waited for under it.
package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle"
	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/loop/internal/engine/feed"
	"taskwarden/loop/internal/ledger"
	"taskwarden/loop/internal/project"
	"taskwarden/loop/internal/project/config"
	"taskwarden/loop/internal/schedule"
	"taskwarden/loop/internal/step"
	"taskwarden/loop/internal/sys/secret"
	"taskwarden/tracer"
)

const freeSpace = "; free some space, then run again to carry on"

// Engine works one project. Its creator holds the project's lock.
type Engine struct {
	*project.Project
	Steps *step.Runner
	// Hooks are all set before Recover is called.
	Hooks Hooks
	// Log is the supervisor's own account, for finding out what went wrong.
	Log *slog.Logger

	settings atomic.Pointer[config.Config]
	// life ends at Close, which then waits for chores.
	life   context.Context
	end    context.CancelFunc
	chores sync.WaitGroup
	// tracer is nil unless the engine supervises. It waits for the BPF program to load; see tracerReady.
	tracer      func() *tracer.Tracer
	tracerReady atomic.Bool
	queue       queueSync

	mu      sync.Mutex
	ledger  *ledger.Ledger
	state   *stored.State
	board   *schedule.Board
	run     *run
	effects map[int]*effect
	// parked counts the requests that keep a job from starting an effect.
	parked map[int]int
	// next lists the tasks that the user wants first, the latest wish last.
	next  []string
	alarm *time.Timer
	feed  *feed.Feed
}

// Open reads the project's ledger. The engine runs nothing until Supervise.
func Open(p *project.Project) (*Engine, error) {
	book, err := ledger.Open(p.Path("ledger"))
	if err != nil {
		return nil, err
	}
	e := &Engine{
		Project: p, Log: p.Logger(), ledger: book, state: book.State,
		effects: map[int]*effect{}, parked: map[int]int{}, feed: feed.New(), queue: newQueueSync(),
	}
	e.Steps = step.NewRunner(p, e)
	e.Steps.Guard.Shared = &e.mu
	e.settings.Store(p.Settings)
	e.life, e.end = context.WithCancel(context.Background())
	e.alarm = time.AfterFunc(time.Hour, e.poke)
	e.alarm.Stop()
	if book.Repair != "" {
		e.warn("ledger", book.Repair)
	}
	return e, nil
}

// HeadStart lets the first read of the queue get `task` going, before other work of the start takes the cores.
const HeadStart = 15 * time.Millisecond

// Supervise makes the engine able to run, and has it follow the queue until Close.
func (e *Engine) Supervise() error {
	changes, err := e.Queue.Watch(e.life)
	if err != nil {
		return fmt.Errorf("watch the queue: %w", err)
	}
	e.tracer = sync.OnceValue(tracer.Open)
	e.Steps.Tracer = e.tracer
	// Every client's first request waits for this read, and reports its failure.
	e.chores.Go(func() { _ = e.EnsureBoard(e.life) })
	e.chores.Go(func() {
		time.Sleep(HeadStart)
		<-e.tracer().Ready()
		e.tracerReady.Store(true)
		// Loading it has left the kernel's type information behind as garbage.
		debug.FreeOSMemory()
	})
	e.chores.Go(func() { e.followQueue(changes) })
	for _, chore := range e.Hooks.Supervising {
		e.Go(chore)
	}
	return nil
}

// Close interrupts a run, brings the queue up to date and releases everything.
func (e *Engine) Close() error {
	e.Interrupt(api.ExitError, "the supervisor was closed")
	err := e.settleQueue()
	e.end()
	e.alarm.Stop()
	e.chores.Wait()
	e.Steps.ReleaseAll()
	if e.tracer != nil {
		err = errors.Join(err, e.tracer().Close())
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	return errors.Join(err, e.ledger.Close())
}

// Troubles lists what has gone wrong since Open, for a command that has no screen to show it.
func (e *Engine) Troubles() []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.feed.Standing()
}

// Config returns the settings of the present run, or else the last that were read.
func (e *Engine) Config() *config.Config { return e.settings.Load() }

// Policy is the part of the settings that the cycle goes by.
func (e *Engine) Policy() cycle.Policy {
	c := e.Config()
	return cycle.Policy{
		Attempts: c.Attempts, MinReviews: c.Review.Min, MaxReviews: c.Review.Max, SelfReview: c.Review.Self,
		Strict: c.Review.Strict, Checks: c.ChecksID(),
		Budget: stored.Spending{USD: c.Budget.TaskUSD, Tokens: c.Budget.TaskTokens, Time: c.Budget.TaskTime.Duration},
	}
}

// decide puts an event to the rules and stores the facts. The caller holds mu.
func (e *Engine) decide(job int, event cycle.Event) error {
	facts, refusal := cycle.Decide(e.state, cycle.Input{At: time.Now().Round(0), Job: job, Event: e.masked(event)}, e.Policy())
	if len(facts) == 0 {
		return refusal
	}
	if err := e.ledger.Append(facts); err != nil {
		return e.cannotRecord(err)
	}
	for _, fact := range facts {
		e.observe(fact)
	}
	e.feed.StatusChanged()
	return refusal
}

// masked keeps credentials out of the ledger. Only a task stays as a person has
// written it in their own queue, where we must find it again.
func (e *Engine) masked(event cycle.Event) cycle.Event {
	switch event.(type) {
	case cycle.Open, cycle.Edited, cycle.Owe, cycle.Annotated:
		return event
	}
	return secret.Within(e.Credentials, event)
}

// Record is decide for a caller without mu. The facts are on the disk when it returns.
func (e *Engine) Record(job int, event cycle.Event) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	err := e.decide(job, event)
	e.tick()
	return errors.Join(err, e.sync())
}

// Note is record for facts that cost nothing to lose in a power cut: the next record syncs them.
func (e *Engine) Note(job int, event cycle.Event) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.decide(job, event)
}

// sync puts the facts so far on the disk. The caller holds mu.
func (e *Engine) sync() error {
	if err := e.ledger.Sync(); err != nil {
		return e.cannotRecord(err)
	}
	return nil
}

// cannotRecord ends the run, as nothing may happen that the ledger does not know.
func (e *Engine) cannotRecord(cause error) error {
	err := fmt.Errorf("%w%s", cause, freeSpace)
	if e.run != nil {
		e.run.unrecorded = true
		e.run.Hear(schedule.Halt{Exit: api.ExitError, Why: err.Error(), Cut: true})
		e.alarm.Reset(0)
	}
	return err
}

// observe lets everything beside the state follow a stored fact. The caller holds mu.
func (e *Engine) observe(fact stored.Fact) {
	if fact.Owed != nil {
		if e.board != nil {
			e.board.Apply(fact.Owed.Change)
		}
		e.queue.nudge()
	}
	job := e.state.Jobs[fact.Job]
	if recent := e.state.Recent; job == nil && len(recent) > 0 && recent[len(recent)-1].ID == fact.Job {
		job = recent[len(recent)-1]
	}
	if job == nil {
		return
	}
	if e.run != nil {
		e.run.Hear(schedule.Stored{Job: job, Fact: fact})
	}
	now := e.view()
	if event, worth := now.Narrate(job, fact); worth {
		e.emit(event)
		if hold := event.Hold; hold != nil && hold.Since.Equal(fact.At) {
			e.notifyOfHold(event, job.Title)
		}
	}
	for _, hook := range e.Hooks.Stored {
		hook(now, job, fact)
	}
	if fact.Closed != nil && fact.Closed.Outcome != api.Dropped {
		e.Go(func(context.Context) { e.Steps.ForgetTrees(fact.Job) })
	}
}

// poke has the engine look at what there is to do.
func (e *Engine) poke() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.tick()
}

// AnyJob returns a copy of a job, open or closed.
func (e *Engine) AnyJob(id int) (*stored.Job, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	job, err := e.ledger.Job(id)
	if job == nil && err == nil {
		err = api.Errorf(api.ExitUsage, "there is no record of job %d; it has not started, or is older than retention_days", id)
	}
	return job, err
}
