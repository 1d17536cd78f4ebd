package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle"
	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/loop/internal/project/config"
	"taskwarden/loop/internal/step"
	"taskwarden/loop/internal/view"
	"taskwarden/taskw"
)

// Look holds the state still until release is called. Meanwhile the caller must not call the engine.
func (e *Engine) Look() (now view.Snapshot, release func()) {
	e.mu.Lock()
	return e.view(), e.mu.Unlock
}

// view is Look for a caller that holds mu.
func (e *Engine) view() view.Snapshot {
	now := view.Snapshot{World: e.moment(), Project: e.Name, History: e.ledger, Activity: e.Steps.Activity, Warnings: e.warnings}
	now.Waits = func(job int) string { return e.effects[job].waits }
	if e.run != nil {
		now.Run = e.run.Run
	}
	return now
}

// Assign returns what a job's step would work from now. The job need not be open.
func (e *Engine) Assign(job *stored.Job) step.Assignment {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.assign(job)
}

func (e *Engine) assign(job *stored.Job) step.Assignment {
	a := step.Assignment{Job: job.Clone()}
	if task := e.board.Task(job.Task); task != nil {
		a.Queued = *task
	}
	if e.Config().Land == config.LandBranch {
		a.Needs = e.view().LandedNeeds(a.Queued)
	}
	if job.Step.Writes() || cycle.ReadOnlyAgent(job.Step) {
		a.Asked, a.Memory = e.state.Asked(a.Queued), e.state.MemoryOf(job)
		// A gated task's agent gets only what was shown at its gate.
		if !job.Gated {
			a.Background = e.Hooks.Background(e.view(), a.Queued, job.Stat.Files)
		}
	}
	return a
}

// OpenUnless opens a job, unless an open one is the same. It returns a copy of that or the new one.
func (e *Engine) OpenUnless(same func(*stored.Job) bool, open cycle.Open) (job *stored.Job, opened bool, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	jobs := e.state.Open()
	if i := slices.IndexFunc(jobs, same); i >= 0 {
		return jobs[i].Clone(), false, nil
	}
	if err := e.decide(0, open); err != nil {
		return nil, false, err
	}
	return e.state.Jobs[e.state.LastJob].Clone(), true, e.sync()
}

// OpenFor returns the task's open job, which it opens if there is none.
func (e *Engine) OpenFor(task taskw.Task, stuck *cycle.Stuck) (*stored.Job, error) {
	e.mu.Lock()
	open := e.opening(*e.WithGate(task), stuck)
	e.mu.Unlock()
	job, _, err := e.OpenUnless(func(job *stored.Job) bool { return job.Task == task.UUID }, open)
	return job, err
}

// PutFirst has a task picked before all others.
func (e *Engine) PutFirst(task string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.next = append(slices.DeleteFunc(e.next, func(uuid string) bool { return uuid == task }), task)
	e.unskip(task)
	e.feed.StatusChanged()
	e.tick()
}

// CancelStep interrupts a job's step if it may be, and reports whether it did.
func (e *Engine) CancelStep(id int, why string, may func(*stored.Job) bool) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	running, job := e.effects[id], e.state.Jobs[id]
	if running == nil || job == nil || !may(job) {
		return false
	}
	running.cancel(errors.New(why))
	return true
}

// Waiting says what a job's step waits for, or with "" that it goes on. A line of the run comes with it if one is given.
func (e *Engine) Waiting(id int, what, line string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if running := e.effects[id]; running != nil {
		running.waits = what
	}
	if job := e.state.Jobs[id]; job != nil && line != "" {
		e.emit(api.Event{Kind: api.EventStep, Job: id, Task: job.Task, Label: taskw.ShortID(job.Task), Step: job.Step, Text: line})
	}
	e.feed.StatusChanged()
}

// TranscriptGrew wakes the clients that follow a transcript.
func (e *Engine) TranscriptGrew() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.feed.TranscriptGrew()
}

// Configure replaces the settings.
func (e *Engine) Configure(settings *config.Config) { e.settings.Store(settings) }

// Go runs a chore that Close waits for. Its context ends as the engine closes, and its panic is a warning.
func (e *Engine) Go(chore func(context.Context)) {
	e.chores.Go(func() { e.Complain("bug", e.Steps.Guard.Do(0, func() error { chore(e.life); return nil })) })
}

// Tracing describes the tracer, and reports whether the engine supervises. Unless wait is set, a tracer that still loads is left out.
func (e *Engine) Tracing(wait bool) (tracing api.Tracing, supervises bool) {
	if e.tracer != nil && (wait || e.tracerReady.Load()) {
		tracing = api.Tracing{Mode: api.TraceMode(e.tracer().Mode()), Advice: e.tracer().Advice()}
	}
	return tracing, e.tracer != nil
}

// Forget removes the history from before a time.
func (e *Engine) Forget(before time.Time) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.ledger.Forget(before)
}
