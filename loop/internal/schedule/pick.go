package schedule

import (
	"slices"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle"
	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/taskw"
)

// Picker chooses the next task from what there is to do and who is at work, at one moment.
type Picker struct {
	Board     *Board
	State     *stored.State
	Now       time.Time
	Rules     Rules
	Selection Selection
	// Seated are the jobs that have a worker, out of Workers.
	Seated  map[int]bool
	Workers int
	// Touched lists the files that each job is seen to change.
	Touched map[int][]string
	// Next are the tasks that the user wants first, and Skipped those dropped in this run.
	Next    []string
	Skipped map[string]bool
}

func needsSeat(kind api.JobKind) bool { return cycle.Kinds[kind].Seat }

// Waits says which running task keeps this one from starting, or is "".
func (pk Picker) Waits(t *taskw.Task) string {
	var running []Claim
	claim := Claim{Tags: t.Tags, Declared: t.Files}
	for _, job := range pk.State.Open() {
		other := pk.Board.Task(job.Task)
		switch {
		case job.Task == t.UUID:
			claim.Changed = job.Stat.Files
		case pk.Seated[job.ID] && cycle.Kinds[job.Kind].Alone:
			return "after the debt sweep"
		case pk.Seated[job.ID] && other != nil:
			running = append(running, Claim{pk.Board.Label(job.Task), other.Tags, other.Files, slices.Concat(job.Stat.Files, pk.Touched[job.ID])})
		}
	}
	return pk.Rules.clash(claim, running)
}

// Early says what a job must wait for that was opened ahead of its start, as a gate's is.
func (pk Picker) Early(job *stored.Job) Obstacle {
	if t := pk.Board.Task(job.Task); t != nil && job.Base == "" && len(job.Timeline) == 0 {
		if obstacle := pk.Board.Obstacle(t, pk.State, pk.Now); obstacle.Stuck == nil {
			return obstacle
		}
	}
	return Obstacle{}
}

// Resume returns an open job that may take a free worker, or nil. A sweep
// lets the workers drain, and nothing overtakes it.
func (pk Picker) Resume(mayStart func(*stored.Job) bool) (job *stored.Job, draining bool) {
	if len(pk.Seated) >= pk.Workers {
		return nil, false
	}
	for _, job := range pk.State.Open() {
		if job.Hold != nil || job.Offered() || pk.Seated[job.ID] || !needsSeat(job.Kind) || !pk.Selection.AdmitsJob(pk.Board, job) || !mayStart(job) || pk.Early(job).Waits != "" {
			continue
		}
		if cycle.Kinds[job.Kind].Alone && len(pk.Seated) > 0 {
			return nil, true
		}
		if t := pk.Board.Task(job.Task); t == nil || pk.Waits(t) == "" {
			return job, false
		}
	}
	return nil, false
}

// Pick is a task to open a job for.
type Pick struct {
	Task taskw.Task
	// Stuck holds the job from the start.
	Stuck *cycle.Stuck
}

// Picks are the tasks to open jobs for now.
type Picks struct {
	// Work is the next task for a free worker, if there is one of each.
	Work *taskw.Task
	// Aside need no worker yet. Gates are among them, so that a person can
	// open one while other tasks are worked.
	Aside []Pick
	// Wake is when the next waiting task comes due.
	Wake time.Time
}

// Pick goes through the tasks that have no job.
func (pk Picker) Pick() (picks Picks) {
	taken := map[string]bool{}
	for _, job := range pk.State.Jobs {
		taken[job.Task], picks.Wake = true, Earliest(picks.Wake, pk.Early(job).Until)
	}
	best := -1
	for _, t := range pk.Board.Pending() {
		if taken[t.UUID] || pk.Skipped[t.UUID] || !pk.Selection.Admits(t) {
			continue
		}
		switch obstacle := pk.Board.Obstacle(t, pk.State, pk.Now); {
		case obstacle.Stuck != nil:
			picks.Aside = append(picks.Aside, Pick{*t, obstacle.Stuck})
		case obstacle.Waits != "":
			picks.Wake = Earliest(picks.Wake, obstacle.Until)
		case t.Has(taskw.TagGate) || !needsSeat(KindOf(t)):
			picks.Aside = append(picks.Aside, Pick{Task: *t})
		case len(pk.Seated) < pk.Workers && pk.precedence(t) > best && pk.Waits(t) == "":
			picks.Work, best = new(*t), pk.precedence(t)
		}
	}
	return picks
}

// precedence lifts a task above the queue's own order.
func (pk Picker) precedence(t *taskw.Task) int {
	if t.Has(TagMendBase) {
		return len(pk.Next) + 1
	}
	return slices.Index(pk.Next, t.UUID) + 1
}

// MayLand reports whether a job outside the train may use the one landing slot,
// which a job keeps from its rebase through the checks that follow.
func (pk Picker) MayLand(job *stored.Job) bool {
	for _, other := range pk.State.Open() {
		if other.Landing && pk.Seated[other.ID] {
			return other.ID == job.ID
		}
	}
	return true
}

// Earliest returns the earlier of two times, where zero stands for never.
func Earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
