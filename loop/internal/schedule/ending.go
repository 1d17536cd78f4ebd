package schedule

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/loop/internal/sys/phrase"
)

// ranDry ends the run, or has it wait, now that nothing runs or is about to.
func (r *Run) ranDry(w World, p *Plan) {
	const nothingLeft = "nothing more is ready"
	left, open := r.leftOver(w), r.TakesWork() && w.Stale == ""
	switch {
	case r.outside.arrived < r.outside.expected:
		r.waits = "waiting for the forge"
	case open && len(left.held) > 0 && r.waitsForPeople():
		r.waits = "waiting for you"
	case open && left.offered > 0 && r.waitsForPeople():
		r.waits = "waiting for " + phrase.Plural(left.offered, "pull request")
	case open && r.Options.Continuous:
		r.waits = "waiting for tasks"
	case open && !r.lookedAgain:
		r.lookedAgain, p.LookAgain = true, true
	case r.course == finishing:
		r.Hear(Halt(r.verdict))
	case r.full():
		r.Hear(Halt{Why: fmt.Sprintf("reached --max-tasks %d", r.Options.MaxTasks)})
	case w.Stale != "":
		r.Hear(Halt{Exit: api.ExitPerson, Why: w.Stale})
	case len(left.held) > 0 || left.faulty || len(left.blocked) > 0 && len(r.Options.IDs) > 0:
		r.Hear(Halt{Exit: api.ExitPerson, Why: nothingLeft})
	default:
		r.Hear(Halt{Why: nothingLeft})
	}
}

// leftovers are what a run could not do.
type leftovers struct {
	held []*stored.Job
	// offered counts the jobs that wait for the forge.
	offered int
	// blocked names each task that cannot start, with the reason.
	blocked []string
	// faulty says that one of them waits for a person to mend the queue.
	faulty bool
}

func (r *Run) leftOver(w World) (left leftovers) {
	picker, jobs := r.Picker(w), map[string]*stored.Job{}
	for _, job := range w.State.Open() {
		if jobs[job.Task] = job; job.Hold != nil && r.Selection.AdmitsJob(w.Board, job) {
			left.held = append(left.held, job)
		} else if job.Offered() && r.Selection.AdmitsJob(w.Board, job) {
			left.offered++
		}
	}
	for _, task := range w.Board.Pending() {
		var obstacle Obstacle
		if job := jobs[task.UUID]; job == nil {
			obstacle = w.Board.Obstacle(task, w.State, w.Now)
		} else if job.Hold == nil {
			obstacle = picker.Early(job)
		}
		if obstacle.Waits != "" && r.Selection.Admits(task) {
			left.blocked, left.faulty = append(left.blocked, w.Board.Label(task.UUID)+" "+obstacle.Waits), left.faulty || obstacle.Faulty
		}
	}
	return left
}

// End says how a run that was told to close has gone, with what is done and what is
// left. At a limit of the user's, only the holds that this run has led to count against it.
func (r *Run) End(w World) stored.RunEnded {
	end, left := r.verdict, r.leftOver(w)
	if end.Exit == 0 && (r.broken > 0 || slices.ContainsFunc(left.held, func(job *stored.Job) bool { return r.worked[job.ID] })) {
		end.Exit = api.ExitPerson
	}
	if end.RedBase != nil || end.Exit != 0 && end.Cut {
		return end
	}
	tally := []string{fmt.Sprintf("%d done", w.State.Run.Done)}
	if left.offered > 0 {
		tally = append(tally, phrase.Plural(left.offered, "pull request")+" waiting")
	}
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
	if r.outside.trouble != "" {
		end.Exit, end.Why = cmp.Or(end.Exit, api.ExitPerson), end.Why+"; forge: "+r.outside.trouble
	}
	return end
}
