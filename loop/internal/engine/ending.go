package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle"
)

// ranDry ends the run, or has it wait, now that nothing runs or is about to.
func (e *Engine) ranDry() {
	r := e.run
	held, blocked := e.leftOver()
	open := r.state == api.RunRunning && !r.full() && r.stale == ""
	switch {
	case open && len(held) > 0 && (r.options.Attended || r.options.Continuous):
		r.why = "waiting for you"
	case open && r.options.Continuous:
		r.why = "waiting for tasks"
	case open && !r.lastLook:
		r.lastLook = true
		e.spawn(lastLook, "", func(ctx context.Context) {
			if err := e.insist(ctx, e.refresh); err != nil {
				e.failRun(api.ExitError, "the queue cannot be read: "+err.Error())
			}
		})
	default:
		e.halt(e.verdictOnRun(held, blocked))
	}
}

// leftOver lists the run's held jobs, and its tasks that cannot start with the reason for each.
func (e *Engine) leftOver() (held []*cycle.Job, blocked []string) {
	r := e.run
	for _, job := range e.state.Open() {
		if job.Hold != nil && r.selection.AdmitsJob(e.board, job) {
			held = append(held, job)
		}
	}
	for _, task := range e.board.Pending() {
		if r.selection.Admits(task) && e.state.JobFor(task.UUID) == nil {
			if waits := e.board.Obstacle(task, e.state, time.Now()).Waits; waits != "" {
				blocked = append(blocked, e.board.Label(task.UUID)+" "+waits)
			}
		}
	}
	return held, blocked
}

func (e *Engine) verdictOnRun(held []*cycle.Job, blocked []string) cycle.RunEnded {
	r := e.run
	why, exit := "nothing more is ready", 0
	// At a limit of the user's, only what this run worked on counts against it.
	ours := slices.ContainsFunc(held, func(job *cycle.Job) bool { return r.worked[job.ID] })
	switch {
	case e.state.Run.Streak >= cycle.MaxStreak:
		why, exit = "tasks keep failing alike, so the others would too: "+e.state.Run.Failure, api.ExitPerson
	case r.state == api.RunStopping:
		why = "stopped by the user"
	case r.full():
		why = fmt.Sprintf("reached --max-tasks %d", r.options.MaxTasks)
	case r.stale != "":
		why, exit = r.stale, api.ExitPerson
	case len(held) > 0 || len(blocked) > 0 && len(r.options.IDs) > 0:
		exit = api.ExitPerson
	}
	if ours || r.broken > 0 {
		exit = api.ExitPerson
	}
	tally := []string{fmt.Sprintf("%d done", e.state.Run.Done)}
	if len(held) > 0 {
		tally = append(tally, fmt.Sprintf("%d held for you (see `taskwarden status`)", len(held)))
	}
	if n := len(blocked); n > 0 {
		tally = append(tally, fmt.Sprintf("%d blocked (%s%s)", n, strings.Join(blocked[:min(n, 3)], "; "), map[bool]string{true: "; …"}[n > 3]))
	}
	return cycle.RunEnded{Exit: exit, Why: why + ": " + strings.Join(tally, ", ")}
}

// failRun ends the run from an effect.
func (e *Engine) failRun(exit int, why string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.halt(cycle.RunEnded{Exit: exit, Why: why, Cut: true})
}
