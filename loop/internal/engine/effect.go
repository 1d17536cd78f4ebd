package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle"
	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/loop/internal/schedule"
	"taskwarden/taskw"
)

// Spend records a running agent's usage, and reports whether the task's budget is spent.
func (e *Engine) Spend(job int, usage api.Usage) (over bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	over = e.decide(job, cycle.Spent(usage)) == nil && e.state.Jobs[job].Spent(time.Now()).Exceeds(e.Policy().Budget) != ""
	if e.run.Options.USD > 0 || e.run.Options.Tokens > 0 {
		e.tick()
	}
	return over
}

// The keys of the effects that belong to no job.
const (
	baseCheck = -1
	lastLook  = -2
)

// effect is work in progress. A job has at most one.
type effect struct {
	step api.Step
	// waits says what it is waiting for, if anything. Engine.mu guards it.
	waits  string
	cancel context.CancelCauseFunc
	done   chan struct{}
}

// spawn runs work beside the engine, and ticks when it is over. The caller holds mu.
func (e *Engine) spawn(key int, step api.Step, work func(context.Context)) {
	ctx, cancel := context.WithCancelCause(e.life)
	running := &effect{step: step, cancel: cancel, done: make(chan struct{})}
	e.effects[key] = running
	e.feed.StatusChanged()
	e.chores.Go(func() {
		work(ctx)
		cancel(nil)
		e.mu.Lock()
		defer e.mu.Unlock()
		delete(e.effects, key)
		close(running.done)
		e.feed.StatusChanged()
		e.tick()
		if len(e.effects) == 0 {
			_ = e.sync()
		}
	})
}

// launch starts the effect of the job's step. The caller holds mu.
func (e *Engine) launch(start schedule.Start) {
	r, job := e.run, e.state.Jobs[start.Job]
	a := e.assign(job)
	a.Target, a.Parallel, a.RedBase, a.Allowance, a.Actor = r.Branch, r.Options.Parallel > 1, r.Options.RedBase, start.USD, r.roles.Actor(job, start.Agent)
	a.Car, a.Move = start.Car, start.Move
	a.OnlyTarget = r.Options.Branch != ""
	if job.Step == api.StepStart && job.Task != "" {
		// Owed now, the claim shares one write with the last task's completion.
		delete(e.queue.refused, job.Task)
		_ = e.decide(0, cycle.Owe{{UUID: job.Task, Move: taskw.Start}})
	}
	e.spawn(job.ID, job.Step, func(ctx context.Context) { e.Steps.Run(ctx, a) })
}

// Park waits until the job has no effect, ending the present one for a reason
// if one is given, and keeps it from starting another until resume is called.
func (e *Engine) Park(ctx context.Context, job int, reason string) (resume func(), err error) {
	e.mu.Lock()
	e.parked[job]++
	running := e.effects[job]
	e.mu.Unlock()
	resume = func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		if e.parked[job]--; e.parked[job] == 0 {
			delete(e.parked, job)
		}
		e.tick()
	}
	if running == nil {
		return resume, nil
	}
	if reason != "" {
		running.cancel(errors.New(reason))
	}
	select {
	case <-running.done:
		return resume, nil
	case <-ctx.Done():
		resume()
		return nil, ctx.Err()
	}
}

// Job returns a copy of an open job, or nil.
func (e *Engine) Job(id int) *stored.Job {
	e.mu.Lock()
	defer e.mu.Unlock()
	if job := e.state.Jobs[id]; job != nil {
		return job.Clone()
	}
	return nil
}

// Clear is the last look at the task before the job takes effect.
func (e *Engine) Clear(job *stored.Job, event cycle.Event) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if unwanted := e.board.Unwanted(job); unwanted.Why != "" {
		return errors.Join(e.decide(job.ID, unwanted), cycle.ErrNotCleared)
	}
	if task := e.board.Task(job.Task); task != nil {
		if err := e.decide(job.ID, cycle.Edited{Task: *task}); err != nil {
			return err
		}
	}
	return errors.Join(e.decide(job.ID, event), e.sync())
}

// ShelveHeld is for the jobs that were held outside an effect, or by an earlier version.
func (e *Engine) ShelveHeld(ctx context.Context, wanted func(*stored.Job) bool) {
	e.mu.Lock()
	held := slices.DeleteFunc(e.state.Open(), func(job *stored.Job) bool { return job.Hold == nil || !wanted(job) })
	e.mu.Unlock()
	for _, job := range held {
		if resume, err := e.Park(ctx, job.ID, ""); err == nil {
			e.Steps.ReleaseIfIdle(job)
			resume()
		}
	}
}
