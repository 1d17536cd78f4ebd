package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle"
	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/loop/internal/schedule"
	"taskwarden/loop/internal/step"
)

// Unpushed warns of each branch whose last push failed, until the user has pushed it or turned pushing off.
func (e *Engine) Unpushed(ctx context.Context) (warnings []string) {
	if !e.Config().Push {
		return nil
	}
	e.mu.Lock()
	refusals := maps.Clone(e.state.Unpushed)
	e.mu.Unlock()
	for _, branch := range slices.Sorted(maps.Keys(refusals)) {
		switch count, err := e.Repo.Unpushed(ctx, branch); {
		case err != nil:
			warnings = append(warnings, refusals[branch])
		case count > 0:
			warnings = append(warnings, fmt.Sprintf("%s (landed commits that no remote has: %d)", refusals[branch], count))
		default:
			_ = e.Note(0, cycle.PushEnded{Branch: branch})
		}
	}
	return warnings
}

// run is the present run: its pure state, and what the engine needs beside that. Engine.mu guards it.
type run struct {
	*schedule.Run
	roles *step.Roles
	// stale keeps new work from starting, and says why.
	stale string
	// unrecorded says that the ledger cannot be written.
	unrecorded bool
	ended      chan struct{}
}

// ErrRunning refuses a second run.
var ErrRunning = api.Errorf(api.ExitError, "a run is going on already; `taskwarden` shows it and `taskwarden stop` ends it")

// Begin starts a run, and returns the number after which its events come. They start with the lines given.
func (e *Engine) Begin(planned *schedule.Run, roles *step.Roles, first string, warnings ...string) (uint64, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.run != nil {
		return 0, ErrRunning
	}
	r, now := &run{Run: planned, roles: roles, ended: make(chan struct{})}, e.view()
	now.Run = planned
	events := []api.Event{{Kind: api.EventRunStarted, Text: first}}
	for _, warning := range append(e.warnings(), warnings...) {
		events = append(events, api.Event{Kind: api.EventWarning, Text: warning})
	}
	for _, hook := range e.Hooks.RunStarting {
		more, err := hook(now)
		if events = append(events, more...); err != nil {
			return 0, err
		}
	}
	if err := e.decide(0, cycle.StartRun{Errand: r.Options.Errand}); err != nil {
		return 0, err
	}
	if limit := cmp.Or(r.Options.Time, e.Config().Budget.RunTime.Duration); limit > 0 {
		r.Options.Until = schedule.Earliest(r.Options.Until, e.state.Run.Started.Add(e.state.Run.Downtime+limit))
	}
	e.run = r
	before := e.feed.Seq
	for _, event := range events {
		e.emit(event)
	}
	e.tick()
	return before, e.sync()
}

// RunEnds reports whether the run only waits for its steps to stop.
func (e *Engine) RunEnds() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.run != nil && e.run.Ending()
}

// SignalRun pauses, resumes or stops the run.
func (e *Engine) SignalRun(ctx context.Context, signal api.Signal) (api.Receipt, error) {
	e.mu.Lock()
	r := e.run
	if r == nil {
		e.mu.Unlock()
		return api.Receipt{Message: "no run is going on"}, nil
	}
	message, err := r.Signal(signal)
	if signal == api.Resume && !r.Ending() {
		// The user has mended whatever failed.
		_ = e.decide(0, cycle.SetStreak{})
	}
	e.feed.StatusChanged()
	e.tick()
	e.mu.Unlock()
	if signal == api.StopNow {
		select {
		case <-r.ended:
		case <-ctx.Done():
		}
	}
	return api.Receipt{Message: message}, err
}

// Tell gives an event to the run, if there is one.
func (e *Engine) Tell(event schedule.Event) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.run != nil {
		e.run.Hear(event)
		e.feed.StatusChanged()
		e.tick()
	}
}

// Interrupt stops the run at once, if there is one, and waits for its end.
func (e *Engine) Interrupt(exit int, why string) {
	e.mu.Lock()
	r := e.run
	e.mu.Unlock()
	if r != nil {
		e.Tell(schedule.Halt{Exit: exit, Why: why, Cut: true})
		<-r.ended
	}
}

// Busy reports whether a run is going on.
func (e *Engine) Busy() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.run != nil
}

// closeRun follows the last effect of a run that is ending.
func (e *Engine) closeRun(r *run) {
	e.ShelveHeld(e.life, func(job *stored.Job) bool { return e.Steps.InUse(job.Slot) })
	e.Steps.ReleaseAll()
	err := errors.Join(e.settleQueue(), e.tracer().Detach(), e.Hooks.RunEnded())
	unpushed := e.Unpushed(e.life)
	e.mu.Lock()
	defer e.mu.Unlock()
	end := r.End(e.moment())
	if len(unpushed) > 0 && !r.Options.Errand {
		end.Exit, end.Why = cmp.Or(end.Exit, api.ExitPerson), end.Why+"; landed work was not pushed (see `taskwarden status`)"
	}
	if err != nil {
		end.Exit, end.Why = cmp.Or(end.Exit, api.ExitError), end.Why+"; "+err.Error()
	}
	e.run = nil
	if err := errors.Join(e.decide(0, cycle.EndRun(end)), e.sync()); err != nil && !r.unrecorded {
		end.Exit, end.Why = api.ExitError, err.Error()
	}
	e.emit(api.Event{Kind: api.EventRunEnded, Text: end.Why, Exit: end.Exit})
	e.notify("run-ended", "", e.Name+": "+end.Why)
	e.feed.StatusChanged()
	close(r.ended)
}
