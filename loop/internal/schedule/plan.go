package schedule

import (
	"maps"
	"slices"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle"
	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/taskw"
)

// World is all that a run goes by, at one moment.
type World struct {
	Board *Board
	State *stored.State
	Now   time.Time
	Rules Rules
	// FastForward says that changes land on the run's branch, and so must take turns.
	FastForward bool
	// Next are the tasks that the user wants first, the latest wish last.
	Next []string
	// Busy has the step of each job that is being worked, or "" while a request has the job to itself.
	Busy map[int]api.Step
	// Chores counts the base checks and readings of the queue that are under way.
	Chores int
	Roles  Roles
	// Stale says why no new task may start.
	Stale string
	// Fault says why nothing at all can start, or gives "". It is asked only when something is about to.
	Fault func() string
}

// Roles names each role's agents: the first choice, then its fallbacks.
type Roles struct {
	Worker    []string
	Reviewers [][]string
}

// Plan is what is to be done now. After opening jobs, the caller asks again.
type Plan struct {
	Open  []Pick
	Start []Start
	// Void are the jobs whose checks are to be cancelled, as the train ahead of them has changed.
	Void []int
	// CheckBase asks for BaseChecked, and LookAgain for a fresh reading of the queue.
	CheckBase, LookAgain bool
	// BaseOn is the worker that is to check the base.
	BaseOn stored.Worker
	// Interrupt is the reason to cancel every step for.
	Interrupt string
	// Close says that all has stopped. It is given once; End then says how the run went.
	Close    bool
	Announce []api.Event
	// Wake is when to ask again, if nothing happens before.
	Wake time.Time

	// lacksWorker says that something would start if a worker were free and well.
	lacksWorker bool
}

// Start is a job whose step is to be worked.
type Start struct {
	Job    int
	Worker stored.Worker
	// Agent is one of the Roles, for an agent's step, and USD what it may spend of the run's budget, or 0 for no bound.
	Agent string
	USD   float64
	// Car is set for a job in the landing train, and Move if it must go to its place first.
	Car  *Car
	Move *Move
}

// Picker chooses as if nobody were at work.
func (w World) Picker() Picker {
	return Picker{Board: w.Board, State: w.State, Now: w.Now, Rules: w.Rules, Next: w.Next}
}

// Picker chooses for this run.
func (r *Run) Picker(w World) Picker {
	f := w.Picker()
	f.Selection, f.Seated, f.Workers, f.Touched, f.Skipped = r.Selection, r.seated, r.seats(w.Now), r.touched, r.skipped
	if r.Options.RuleOf3 {
		f.Next = slices.Concat(r.Selection.Keys, w.Next)
		slices.Reverse(f.Next[:len(r.Selection.Keys)])
	}
	return f
}

// Plan decides what happens next. The run takes it as done.
func (r *Run) Plan(w World) (p Plan) {
	r.enforceLimits(w)
	if p.Wake = r.Options.Until; !r.Ending() && !r.Paused() {
		r.waits = ""
		if r.course == taking && r.base != baseChecking && !r.outside.unheard() {
			r.admit(w, &p)
		}
		if p.Open == nil {
			r.startSteps(w, &p)
		}
	}
	if r.course == ending {
		p = Plan{Interrupt: r.verdict.Why, Close: len(w.Busy)+w.Chores == w.parked()}
		if p.Close {
			r.course = over
		}
	}
	p.Announce, r.announcements = r.announcements, nil
	return p
}

func (w World) parked() (n int) {
	for _, step := range w.Busy {
		if step == "" {
			n++
		}
	}
	return n
}

// admit gives free workers to open jobs, and then picks new tasks.
func (r *Run) admit(w World, p *Plan) {
	for {
		job, draining := r.Picker(w).Resume(func(job *stored.Job) bool {
			return r.worked[job.ID] || !r.full() && (w.Stale == "" || job.Base != "")
		})
		if job == nil {
			if draining || r.full() || w.Stale != "" {
				return
			}
			break
		}
		if job.Base == "" && job.Kind == api.KindChange && !r.baseAllows(w, w.Board.Task(job.Task), p) {
			return
		}
		if r.seated[job.ID] = true; job.Task != "" {
			r.worked[job.ID] = true
		}
	}
	picks := r.Picker(w).Pick()
	p.Open, p.Wake = picks.Aside, Earliest(p.Wake, picks.Wake)
	// A run that is about to check the base opens nothing, so that it need not plan again first.
	if work := picks.Work; work != nil && p.Open == nil && (KindOf(work) != api.KindChange || r.baseAllows(w, work, p)) {
		p.Open = []Pick{{Task: *work}}
	}
}

// baseAllows reports whether an agent may be paid for a new task. If that is not known yet, it asks.
func (r *Run) baseAllows(w World, task *taskw.Task, p *Plan) bool {
	if r.base == baseGreen || task != nil && task.Has(TagMendBase) {
		return true
	}
	// A check whose worker has failed may still be winding up.
	if w.Chores > 0 {
		return false
	}
	var found bool
	if p.BaseOn, found = r.roster(w).forBase(); !found {
		p.lacksWorker = true
		return false
	}
	r.base, p.CheckBase = baseChecking, true
	r.announcements = append(r.announcements, api.Event{Kind: api.EventStep, Step: api.StepChecks, Text: "checking the base, " + r.Branch})
	return false
}

// startSteps starts the steps that may start, and sees to the end of a run that has none left.
func (r *Run) startSteps(w World, p *Plan) {
	picker, landing := r.Picker(w), slices.Contains(slices.Collect(maps.Values(w.Busy)), api.StepLand)
	var ready []*stored.Job
	var due time.Time
	r.couple(w)
	orders, roster, placed := r.orders(w), r.roster(w), map[int]stored.Worker{}
	for _, job := range w.State.Open() {
		order, rides := orders[job.ID]
		if order.void && w.Busy[job.ID] == api.StepChecks && job.Span() != nil {
			p.Void = append(p.Void, job.ID)
		}
		if _, busy := w.Busy[job.ID]; busy || job.Hold != nil || order.waits || !r.givePlace(w, job) {
			continue
		}
		if until, why := w.Delay(job); !until.IsZero() {
			due = Earliest(due, until)
			r.announceWait(job, why, until, w.Now)
			continue
		}
		// No step starts during the check of the base, which borrows a slot that the ledger counts as free.
		lands := job.Step == api.StepLand && order.move == nil
		if r.base == baseChecking || lands && (landing || !rides && !picker.MayLand(job)) {
			continue
		}
		to, found := roster.place(job, r.cutOff[job.ID])
		if !found {
			p.lacksWorker = true
			continue
		}
		ready, landing, placed[job.ID] = append(ready, job), landing || lands, to
	}
	if p.lacksWorker {
		due = Earliest(due, r.awaitWorker(w, ready == nil))
	}
	if ready != nil {
		if fault := w.Fault(); fault != "" {
			r.Hear(Fault(fault))
			return
		}
	}
	p.Start, p.Wake = r.fund(w, ready), Earliest(p.Wake, due)
	for i, start := range p.Start {
		p.Start[i].Car, p.Start[i].Move, p.Start[i].Worker = r.car(start.Job), orders[start.Job].move, placed[start.Job]
		delete(r.cutOff, start.Job)
	}
	if p.Start == nil && due.IsZero() && len(w.Busy)+w.Chores == 0 && !p.CheckBase {
		r.ranDry(w, p)
	}
}

// Works reports whether the run has a job in hand, whether or not its step is under way.
func (r *Run) Works(board *Board, job *stored.Job) bool {
	return r.seated[job.ID] || !needsSeat(job.Kind) && r.Selection.AdmitsJob(board, job)
}

// givePlace reports whether the job's step is the run's to start. It takes up jobs that need no seat.
func (r *Run) givePlace(w World, job *stored.Job) bool {
	switch {
	case needsSeat(job.Kind):
		return r.seated[job.ID]
	case r.worked[job.ID] || job.Task == "" && r.Selection.AdmitsJob(w.Board, job):
		return true
	case !r.TakesWork() || !r.Selection.AdmitsJob(w.Board, job) || r.Picker(w).Early(job).Waits != "":
		return false
	}
	// Questions take no worker from the tasks, but are answered one at a time.
	for id := range r.worked {
		if other := w.State.Jobs[id]; other != nil && other.Hold == nil && other.Kind == api.KindQuestion && job.Kind == api.KindQuestion {
			return false
		}
	}
	r.worked[job.ID] = true
	return true
}

func paid(step api.Step) bool { return step.Writes() || cycle.ReadOnlyAgent(step) }

// Agent returns who works the job's step or, if all are out of quota, when the first comes back.
func (w World) Agent(job *stored.Job) (agent string, until time.Time) {
	candidates := w.Roles.Worker
	if job.Step == api.StepReview {
		candidates = w.Roles.Reviewers[len(job.Verdicts)%len(w.Roles.Reviewers)]
	}
	for _, agent := range candidates {
		if !w.State.Limits[agent].After(w.Now) {
			return agent, time.Time{}
		}
		until = Earliest(until, w.State.Limits[agent])
	}
	return "", until
}

// Delay says until when, and why, a job's next agent must wait.
func (w World) Delay(job *stored.Job) (until time.Time, why string) {
	if !paid(job.Step) {
		return time.Time{}, ""
	}
	if job.NotBefore.After(w.Now) {
		return job.NotBefore, "backing off"
	}
	_, until = w.Agent(job)
	return until, "usage limit"
}

// announceWait says until when a job waits for its agent, in an event only once.
func (r *Run) announceWait(job *stored.Job, why string, until, now time.Time) {
	layout := time.TimeOnly
	if until.Sub(now) > 12*time.Hour {
		layout = "Mon 2 Jan 15:04"
	}
	r.waits = why + " until " + until.In(now.Location()).Format(layout)
	if !r.announced[job.ID].Equal(until) {
		r.announced[job.ID] = until
		r.announcements = append(r.announcements, api.Event{Kind: api.EventWaiting, Job: job.ID, Task: job.Task, Label: taskw.ShortID(Key(job)), Step: job.Step, Text: "waiting: " + r.waits})
	}
}
