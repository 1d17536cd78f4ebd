package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle"
	"taskwarden/loop/internal/schedule"
)

// ranDry ends the run, or has it wait, now that nothing runs or is about to.
func (e *Engine) ranDry() {
	r := e.run
	left := e.leftOver()
	open := r.state == api.RunRunning && !r.full() && r.stale == ""
	switch {
	case open && len(left.held) > 0 && (r.options.Attended || r.options.Continuous):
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
		e.halt(e.verdictOnRun(left))
	}
}

// leftovers are what a run could not do.
type leftovers struct {
	held []*cycle.Job
	// blocked names each task that cannot start, with the reason.
	blocked []string
	// faulty says that one of them waits for a person to mend the queue.
	faulty bool
}

func (e *Engine) leftOver() (left leftovers) {
	r, floor := e.run, e.floor(time.Now())
	for _, job := range e.state.Open() {
		if job.Hold != nil && r.selection.AdmitsJob(e.board, job) {
			left.held = append(left.held, job)
		}
	}
	for _, task := range e.board.Pending() {
		var obstacle schedule.Obstacle
		if job := e.state.JobFor(task.UUID); job == nil {
			obstacle = e.board.Obstacle(task, e.state, floor.Now)
		} else if job.Hold == nil {
			obstacle = floor.Early(job)
		}
		if obstacle.Waits != "" && r.selection.Admits(task) {
			left.blocked, left.faulty = append(left.blocked, e.board.Label(task.UUID)+" "+obstacle.Waits), left.faulty || obstacle.Faulty
		}
	}
	return left
}

func (e *Engine) verdictOnRun(left leftovers) cycle.RunEnded {
	switch r := e.run; {
	case r.redBase != nil:
		return *r.redBase
	case e.state.Run.Streak >= cycle.MaxStreak:
		return cycle.RunEnded{Exit: api.ExitPerson, Why: failingAlike + e.state.Run.Failure}
	case r.state == api.RunStopping:
		return cycle.RunEnded{Why: "stopped by the user"}
	case r.full():
		return cycle.RunEnded{Why: fmt.Sprintf("reached --max-tasks %d", r.options.MaxTasks)}
	case r.stale != "":
		return cycle.RunEnded{Exit: api.ExitPerson, Why: r.stale}
	case len(left.held) > 0 || left.faulty || len(left.blocked) > 0 && len(r.options.IDs) > 0:
		return cycle.RunEnded{Exit: api.ExitPerson, Why: "nothing more is ready"}
	}
	return cycle.RunEnded{Why: "nothing more is ready"}
}

const failingAlike = "tasks keep failing alike, so the others would too: "

// tallied adds what is done and what is left to the end of a run. At a limit of
// the user's, only the holds that this run has led to count against it.
func (e *Engine) tallied(end cycle.RunEnded) cycle.RunEnded {
	r, left := e.run, e.leftOver()
	if end.Exit == 0 && (r.broken > 0 || slices.ContainsFunc(left.held, func(job *cycle.Job) bool { return r.worked[job.ID] })) {
		end.Exit = api.ExitPerson
	}
	if end.RedBase != nil || end.Exit != 0 && end.Cut {
		return end
	}
	tally := []string{fmt.Sprintf("%d done", e.state.Run.Done)}
	if len(left.held) > 0 {
		tally = append(tally, fmt.Sprintf("%d held for you (see `taskwarden status`)", len(left.held)))
	}
	if n := len(left.blocked); n > 0 {
		if n > 3 {
			left.blocked = append(left.blocked[:3], "…")
		}
		tally = append(tally, fmt.Sprintf("%d blocked (%s)", n, strings.Join(left.blocked, "; ")))
	}
	end.Why += ": " + strings.Join(tally, ", ")
	return end
}

// failRun ends the run from an effect.
func (e *Engine) failRun(exit int, why string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.halt(cycle.RunEnded{Exit: exit, Why: why, Cut: true})
}
