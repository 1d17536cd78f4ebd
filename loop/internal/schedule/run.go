package schedule

import (
	"fmt"
	"slices"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle/stored"
)

// course says how far a run has come. It only ever moves on, so a stop stays a stop.
type course int

const (
	// taking starts new tasks, and finishing only goes on with those that have started.
	taking course = iota
	finishing
	// ending waits for interrupted steps to stop, and over has been told to close.
	ending
	over
)

// baseState is what a run knows of the checks on the branch.
type baseState int

const (
	baseUnknown baseState = iota
	baseChecking
	baseGreen
)

// Run is the state of one run, beside what the ledger knows. Events change it
// through Hear, and Plan says what is to be done.
type Run struct {
	Options   api.RunOptions
	Selection Selection
	// Branch is where its work lands.
	Branch string
	// Workers is nil where the settings list none, and all runs on this machine.
	Workers []Worker

	course course
	// verdict is how the run will end, from finishing on.
	verdict stored.RunEnded
	// paused says why no step starts, and waits what the run is waiting for.
	paused, waits string
	base          baseState
	// lookedAgain says that the queue was read once more when nothing was left.
	lookedAgain bool

	seated map[int]bool
	// worked are the jobs that count towards --max-tasks, and skipped the tasks that are not picked again.
	worked  map[int]bool
	skipped map[string]bool
	touched map[int][]string
	// allowances are the dollars set aside for each job's present agent.
	allowances map[int]float64
	// announced is the end of each job's last wait for its agent.
	announced map[int]time.Time
	// train has the approved changes in the order of their landing, and tip is the last that has landed.
	train []Car
	tip   stored.Ahead
	// ailing has the workers that have failed since they last served, and cutOff the jobs whose last step that ended.
	ailing map[string]ailment
	cutOff map[int]bool
	// outside is what it has heard from the forge.
	outside outside
	// broken counts the tasks whose command has failed.
	broken int
	// announcements go out with the next Plan.
	announcements []api.Event
}

// NewRun returns a run that has started nothing.
func NewRun(options api.RunOptions, branch string) *Run {
	r := &Run{
		Options: options, Branch: branch,
		seated: map[int]bool{}, worked: map[int]bool{}, skipped: map[string]bool{}, touched: map[int][]string{},
		allowances: map[int]float64{}, announced: map[int]time.Time{}, ailing: map[string]ailment{}, cutOff: map[int]bool{},
	}
	if options.RedBase {
		r.base = baseGreen
	}
	return r
}

// View fills in the part of the run's view that the ledger does not know.
func (r *Run) View(view api.Run) api.Run {
	view.Workers, view.Busy = r.Options.Parallel, len(r.seated)
	switch {
	case r.course < ending && r.paused != "":
		view.State, view.Why = api.RunPaused, r.paused
	case r.course == finishing && r.verdict.Why == byTheUser:
		view.State, view.Why = api.RunStopping, ""
	case r.course > taking:
		view.State, view.Why = api.RunStopping, r.verdict.Why
	case r.base == baseChecking:
		view.State, view.Why = api.RunRunning, "checking the base"
	default:
		view.State, view.Why = api.RunRunning, r.waits
	}
	return view
}

// Paused reports whether the run starts no step until it is resumed.
func (r *Run) Paused() bool { return r.paused != "" }

// Ending reports whether the run only waits for its steps to stop.
func (r *Run) Ending() bool { return r.course >= ending }

// TakesWork reports whether the run would start another task.
func (r *Run) TakesWork() bool { return r.course == taking && r.paused == "" && !r.full() }

// Skips reports whether the run leaves a task out, as its work was dropped.
func (r *Run) Skips(task string) bool { return r.skipped[task] }

// full reports whether the run has taken as many tasks as the user allowed.
func (r *Run) full() bool { return r.Options.MaxTasks > 0 && len(r.worked) >= r.Options.MaxTasks }

// Event is something that happens to a run as a whole.
type Event interface{ happen(*Run) }

// Hear takes an event in. The caller then asks for a Plan.
func (r *Run) Hear(event Event) { event.happen(r) }

const byTheUser = "stopped by the user"

// Signal takes a person's signal in, and returns the answer to them.
func (r *Run) Signal(signal api.Signal) (string, error) {
	switch {
	case r.Ending():
		return "the run is ending", nil
	case signal == api.Pause:
		r.pause("paused by the user", "")
		return "paused: running phases finish, and no others start", nil
	case signal == api.Resume:
		// The user has mended whatever failed.
		clear(r.ailing)
		if r.paused = ""; r.course == taking {
			return "the run goes on", nil
		}
		if r.verdict.Why != byTheUser {
			return r.verdict.Why, nil
		}
		return "the started tasks go on, and then the run ends", nil
	case signal == api.Stop:
		r.paused = ""
		r.finish(stored.RunEnded{Why: byTheUser})
		return "the run ends when its started tasks are done", nil
	case signal == api.StopNow:
		r.Hear(Halt{Why: byTheUser, Cut: true})
		return "stopped; the next run carries on", nil
	}
	return "", api.Errorf(api.ExitUsage, "unknown signal %q", signal)
}

func (r *Run) pause(why, advice string) {
	r.paused = why
	r.announcements = append(r.announcements, api.Event{Kind: api.EventRunPaused, Text: why + advice})
}

// finish lets the started tasks come to their end. A fault is a better account of that than a stop.
func (r *Run) finish(verdict stored.RunEnded) {
	if r.course == taking || r.course == finishing && r.verdict.Exit == 0 {
		r.course, r.verdict = finishing, verdict
	}
}

// waitsForPeople reports whether somebody is expected to come and mend things.
func (r *Run) waitsForPeople() bool { return r.Options.Attended || r.Options.Continuous }

// MendThenResume ends the announcement of a pause that the user has not asked for.
const MendThenResume = "; mend that, then run `taskwarden resume`"

// Halt interrupts every step. The first one says how the run ends.
type Halt stored.RunEnded

func (h Halt) happen(r *Run) {
	if !r.Ending() {
		r.course, r.verdict = ending, stored.RunEnded(h)
	}
}

// Fault is trouble of the machine's, such as a full disk, which every task would meet.
type Fault string

func (f Fault) happen(r *Run) {
	switch {
	case r.course != taking || !r.waitsForPeople():
		r.Hear(Halt{Exit: api.ExitError, Why: string(f) + "; mend that, then run again to carry on", Cut: true})
	case r.paused == "":
		r.pause(string(f), MendThenResume)
	}
}

// BaseChecked lists the checks and hooks that fail without any change.
type BaseChecked []api.Check

func (failed BaseChecked) happen(r *Run) {
	if r.base = baseGreen; len(failed) == 0 {
		return
	}
	why := fmt.Sprintf("%q fails on %s before any change. Mend it, or run with --mend-base to add a task for that, or with --red-base to go on anyway", failed[0].Command, r.Branch)
	if failed[0].Command == api.HookCheck {
		why = fmt.Sprintf("the commit hook fails on %s without any change, so nothing could land. Mend it, then run again", r.Branch)
	}
	// An agent that is already at work is not cut off for it.
	r.base = baseUnknown
	r.finish(stored.RunEnded{Exit: api.ExitPerson, RedBase: failed, Why: why})
}

// Blocked is BaseChecked for a job that has run into the failure, and cannot go on.
type Blocked []api.Check

func (failed Blocked) happen(r *Run) {
	r.Hear(BaseChecked(failed))
	r.Hear(Halt(r.verdict))
}

// Touched lists the files that a job's agent is seen to change.
type Touched struct {
	Job   int
	Files []string
}

func (t Touched) happen(r *Run) {
	if r.seated[t.Job] {
		r.touched[t.Job] = t.Files
	}
}

// Wanted has the run take up a task or a job that it would have left out.
type Wanted string

func (key Wanted) happen(r *Run) {
	if keys := r.Selection.Keys; keys != nil && !slices.Contains(keys, string(key)) {
		r.Selection.Keys = append(keys, string(key))
	}
}

// Returned says that a dropped task may be picked again.
type Returned string

func (task Returned) happen(r *Run) { delete(r.skipped, string(task)) }

// Stored is a fact about a job that the ledger has taken.
type Stored struct {
	Job  *stored.Job
	Fact stored.Fact
}

func (s Stored) happen(r *Run) {
	job, closed := s.Job, s.Fact.Closed
	if s.Fact.Held != nil || closed != nil || s.Fact.Entered == api.StepPullRequest {
		delete(r.seated, job.ID)
		delete(r.touched, job.ID)
		delete(r.announced, job.ID)
		delete(r.cutOff, job.ID)
		r.lookedAgain = false
	}
	if closed != nil && closed.Outcome == api.Landed {
		r.tip = stored.Ahead{Job: job.ID, Tree: job.Tree}
	}
	if closed != nil && closed.Outcome == api.Failed && job.Kind == api.KindCommand {
		r.broken++
	}
	// A task that was split waits for its parts, and is then due again.
	if closed != nil && !closed.Done && job.Proposal == nil {
		r.skipped[job.Task] = true
	}
}
