package engine

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle"
	"taskwarden/loop/internal/project/config"
	"taskwarden/loop/internal/schedule"
	"taskwarden/taskw"
)

// WithGate is a task as the cycle is to see it. Anyone's commit can put a command into
// the manifest, so one that the user did not give waits for their approval. A command
// takes effect as it runs, so its gate before the landing is one before the start.
func (e *Engine) WithGate(task taskw.Task) *taskw.Task {
	if task.Run != "" && (task.Has(taskw.TagLandGate) || e.Manifest != nil && !e.Steps.Consents().HasCommand(task)) {
		task.Tags = append(slices.Clip(task.Tags), taskw.TagGate)
	}
	return &task
}

// openErrands opens the jobs that features say a continuous run is due. The caller holds mu.
func (e *Engine) openErrands(r *run) {
	if !r.Options.Continuous || !r.TakesWork() || len(r.Options.IDs) > 0 {
		return
	}
	for _, due := range e.Hooks.Due {
		if open, why := due(e.view()); open != nil && e.decide(0, *open) == nil {
			if why != "" {
				e.emit(api.Event{Kind: api.EventWarning, Text: why})
			}
			r.Hear(schedule.Wanted(schedule.Key(e.state.Jobs[e.state.LastJob])))
		}
	}
}

// opening is the event that opens a job for a task. The caller holds mu.
func (e *Engine) opening(task taskw.Task, stuck *cycle.Stuck) cycle.Open {
	open := cycle.Open{Kind: schedule.KindOf(&task), Task: &task, Stuck: stuck}
	if task.Has(taskw.TagGate) {
		open.Background = e.Hooks.Background(e.view(), task, nil)
	}
	return open
}

// longestNap bounds a timer, since timers stand still while a laptop sleeps.
const longestNap = 30 * time.Second

// tick does all that the present state calls for. The caller holds mu.
func (e *Engine) tick() {
	if e.board == nil || e.life.Err() != nil {
		return
	}
	r := e.run
	if r == nil || !r.unrecorded {
		e.followTasks()
	}
	if r == nil {
		return
	}
	var wake time.Time
	if !r.Ending() && !r.Paused() {
		for _, hook := range e.Hooks.Steer {
			var due time.Time
			r.stale, due = hook(e.view())
			wake = schedule.Earliest(wake, due)
		}
		e.openErrands(r)
	}
	for again := true; again; {
		e.reconsider()
		plan := r.Plan(e.moment())
		again = e.carryOut(r, plan)
		wake = schedule.Earliest(wake, plan.Wake)
	}
	if !wake.IsZero() && !r.Ending() {
		e.alarm.Reset(min(time.Until(wake), longestNap))
	}
}

// moment is what the run's rules go by. The caller holds mu.
func (e *Engine) moment() schedule.World {
	w := schedule.World{Board: e.board, State: e.state, Now: time.Now(), Rules: e.Config().Together, Next: e.next, Busy: map[int]api.Step{}}
	w.FastForward = e.Config().Land == config.LandFastForward
	for job := range e.parked {
		w.Busy[job] = ""
	}
	for key, running := range e.effects {
		if key > 0 {
			w.Busy[key] = running.step
		} else {
			w.Chores++
		}
	}
	if r := e.run; r != nil {
		w.Roles, w.Stale, w.Fault = r.roles.Names, r.stale, e.Fault
	}
	return w
}

// reconsider routes the jobs that are between two steps again, as their tasks or the settings may have changed.
func (e *Engine) reconsider() {
	for _, job := range e.state.Open() {
		if !e.run.Ending() && job.Hold == nil && e.effects[job.ID] == nil && e.parked[job.ID] == 0 {
			_ = e.decide(job.ID, cycle.Reconsider{})
		}
	}
}

// carryOut does what a plan says, and reports whether the run must plan again. Only a
// ledger that cannot be written refuses anything here, and that ends the run.
func (e *Engine) carryOut(r *run, plan schedule.Plan) (again bool) {
	for _, event := range plan.Announce {
		e.emit(event)
		if why, unasked := strings.CutSuffix(event.Text, schedule.MendThenResume); unasked {
			e.notify("paused", "", e.Name+": paused: "+why)
		}
	}
	for _, pick := range plan.Open {
		e.next = slices.DeleteFunc(e.next, func(uuid string) bool { return uuid == pick.Task.UUID })
		again = e.decide(0, e.opening(*e.WithGate(pick.Task), pick.Stuck)) == nil || again
	}
	if plan.CheckBase {
		slot := e.state.FreeSlot(plan.BaseOn)
		e.spawn(baseCheck, api.StepChecks, func(ctx context.Context) { e.Tell(e.Steps.CheckBase(ctx, plan.BaseOn, slot, r.Branch)) })
	}
	for _, start := range plan.Start {
		if e.decide(start.Job, cycle.Lease(start.Worker)) == nil {
			e.launch(start)
		}
	}
	for _, job := range plan.Void {
		e.effects[job].cancel(errors.New("what was to land before it has changed"))
	}
	if plan.LookAgain {
		e.spawn(lastLook, "", func(ctx context.Context) {
			if err := e.ReadQueue(ctx); err != nil {
				e.Tell(schedule.Halt{Exit: api.ExitError, Why: "the queue cannot be read: " + err.Error(), Cut: true})
			}
		})
	}
	if plan.Interrupt != "" {
		for _, running := range e.effects {
			running.cancel(errors.New(plan.Interrupt))
		}
	}
	if plan.Close {
		e.chores.Go(func() { e.closeRun(r) })
	}
	return again
}

// followTasks carries the queue's changes over to the open jobs.
func (e *Engine) followTasks() {
	for _, job := range e.state.Open() {
		if job.Task == "" {
			continue
		}
		task, running := e.board.Task(job.Task), e.effects[job.ID]
		switch unwanted := e.board.Unwanted(job); {
		case job.Commit != "" && job.Hold == nil:
			// Only the landing can tell whether its commit is on the branch.
		case unwanted.Why != "" && running != nil:
			running.cancel(errors.New(unwanted.Why))
		case unwanted.Away && e.run == nil:
			// A command may merely have been given other task data than the run had.
		case unwanted.Why != "":
			_ = e.decide(job.ID, unwanted)
			e.unskip(job.Task)
		case job.Hold != nil && job.Hold.Reason == api.HoldDependency && e.board.Obstacle(task, e.state, time.Now()).Stuck == nil:
			_ = e.decide(job.ID, cycle.Withdrawn{Why: "its dependency is no longer deleted"})
			e.unskip(job.Task)
		default:
			_ = e.decide(job.ID, cycle.Edited{Task: *e.WithGate(*task)})
		}
	}
}

func (e *Engine) unskip(task string) {
	if e.run != nil {
		e.run.Hear(schedule.Returned(task))
	}
}
