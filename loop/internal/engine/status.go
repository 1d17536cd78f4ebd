package engine

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"runtime"
	"slices"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle"
	"taskwarden/loop/internal/schedule"
	"taskwarden/taskw"
)

func (e *Engine) status(ctx context.Context, query api.StatusQuery) (api.Status, error) {
	if err := e.ensureBoard(ctx); err != nil {
		return api.Status{}, err
	}
	status := api.Status{Version: api.Version, Project: e.Name, Queue: e.QueueKind}
	if e.tracer != nil {
		status.Goroutines = runtime.NumGoroutine()
		status.PID = os.Getpid()
		if !query.Glance || e.tracerReady.Load() {
			status.Tracing = api.Tracing{Mode: e.tracer().Mode(), Advice: e.tracer().Advice()}
		}
	}
	e.mu.Lock()
	if e.run != nil {
		status.Branch = e.run.branch
	}
	status.Run, status.Priorities, status.Warnings = e.runView(), e.board.Priorities, e.warnings()
	status.Rows, status.Counts = e.rows(query.Limit)
	if query.Verify {
		status.Pipeline = new(e.pipeline())
	}
	if !query.Glance {
		status.Hints = e.habits.Hints(e.board.Tasks)
	}
	e.mu.Unlock()
	if status.Branch == "" {
		status.Branch, _ = e.Branch(ctx, e.config())
	}
	if query.Verify {
		status.Warnings = append(status.Warnings, e.lostLandings(ctx, status.Branch)...)
	}
	return status, nil
}

// runView describes the present run or the last. The caller holds mu.
func (e *Engine) runView() api.Run {
	last := e.state.Run
	view := api.Run{
		State: api.RunIdle, Why: last.Why, RedBase: last.RedBase, Done: last.Done, Usage: last.Usage,
		Started: last.Started, Ended: last.Ended, Exit: last.Exit,
	}
	switch r := e.run; {
	case r != nil:
		view.State, view.Why, view.Workers, view.Busy = r.state, r.why, r.options.Parallel, len(r.seated)
		if e.effects[baseCheck] != nil {
			view.Why = "checking the base"
		}
	case !last.Started.IsZero() && last.Ended.IsZero():
		view.Why, view.Ended = "the last run was killed; the next one carries on", cmp.Or(e.state.Active, last.Started)
	}
	return view
}

// rows lists the queue by state. The caller holds mu.
func (e *Engine) rows(limit int) ([]api.Row, api.Counts) {
	floor := e.floor(time.Now())
	groups := map[api.State][]api.Row{}
	counts := map[api.State]int{}
	add := func(state api.State, row func() api.Row) {
		if counts[state]++; limit <= 0 || counts[state] <= limit {
			groups[state] = append(groups[state], row())
		}
	}
	listed := map[string]bool{}
	for _, job := range e.state.Open() {
		row := e.jobRow(floor, job)
		add(row.State, func() api.Row { return row })
		listed[job.Task] = true
	}
	pending := e.board.Pending()
	for _, uuid := range slices.Backward(e.next) {
		if task := e.board.Task(uuid); task != nil && task.Status == taskw.Pending {
			pending = append([]*taskw.Task{task}, pending...)
		}
	}
	for _, task := range pending {
		if !listed[task.UUID] {
			state, obstacle := e.stateOf(floor, task)
			add(state, func() api.Row { return e.taskRow(task, state, obstacle) })
			if slices.Contains(e.next, task.UUID) {
				listed[task.UUID] = true
			}
		}
	}
	for _, done := range e.finished() {
		add(api.StateDone, done.row)
	}
	rows := slices.Concat(groups[api.StateHeld], groups[api.StateRunning], groups[api.StateReady], groups[api.StateBlocked], groups[api.StateDone])
	if limit > 0 && len(rows) > limit {
		rows = rows[:limit]
	}
	return append([]api.Row{}, rows...), api.Counts{
		Held: counts[api.StateHeld], Running: counts[api.StateRunning], Ready: counts[api.StateReady],
		Blocked: counts[api.StateBlocked], Done: counts[api.StateDone],
	}
}

type finishedRow struct {
	at  time.Time
	row func() api.Row
}

// finished lists the tasks done and the recent jobs without one, latest first.
func (e *Engine) finished() (done []finishedRow) {
	for uuid, closure := range e.state.Closures {
		if task := e.board.Task(uuid); task != nil && task.Status == taskw.Completed {
			done = append(done, finishedRow{closure.At, func() api.Row { return e.taskRow(task, api.StateDone, schedule.Obstacle{}) }})
		}
	}
	for _, job := range e.state.Recent {
		if job.Task == "" {
			done = append(done, finishedRow{job.Closed, func() api.Row { return e.jobRow(schedule.Floor{}, job) }})
		}
	}
	slices.SortFunc(done, func(a, b finishedRow) int { return b.at.Compare(a.at) })
	return done
}

// stateOf judges a task that has no open job.
func (e *Engine) stateOf(floor schedule.Floor, task *taskw.Task) (api.State, schedule.Obstacle) {
	if task.Status != taskw.Pending {
		return api.StateDone, schedule.Obstacle{}
	}
	obstacle := e.board.Obstacle(task, e.state, floor.Now)
	switch {
	case obstacle.Stuck != nil:
		return api.StateHeld, obstacle
	case obstacle.Waits != "":
		return api.StateBlocked, obstacle
	case floor.Skipped[task.UUID]:
		obstacle.Waits = "next run"
	case floor.Workers > 1:
		obstacle.Waits = floor.Waits(task)
	}
	return api.StateReady, obstacle
}

func (e *Engine) taskRow(task *taskw.Task, state api.State, obstacle schedule.Obstacle) api.Row {
	last := e.state.Closures[task.UUID]
	row := api.Row{
		Key: task.UUID, Label: e.board.Label(task.UUID), Title: task.Description, State: state, Priority: task.Priority, Tags: task.Tags,
		Waits: obstacle.Waits, Job: last.Job, Worked: last.Worked, Usage: last.Usage, Commit: last.Commit,
	}
	if stuck := obstacle.Stuck; stuck != nil {
		row.Hold = &api.Hold{Reason: stuck.Reason, Why: stuck.Why, Actions: []api.Action{api.Retry, api.Done}, Since: task.Modified}
	}
	return row
}

func (e *Engine) jobRow(floor schedule.Floor, job *cycle.Job) api.Row {
	row := api.Row{
		Key: schedule.Key(job), Label: e.label(job), Title: job.Title, State: api.StateReady,
		Job: job.ID, Phase: phase(job), Hold: e.withCommand(job, job.Hold), Worked: job.Worked(), Usage: job.Usage,
	}
	task := e.board.Task(job.Task)
	if task != nil {
		row.Priority, row.Tags = task.Priority, task.Tags
	}
	if span := job.Span(); span != nil {
		row.Agent, row.Since = span.Agent, span.Start
	}
	switch r := e.run; {
	case job.Step == api.StepClosed:
		row.State, row.Phase, row.Commit = api.StateDone, "", job.Commit
	case job.Hold != nil:
		row.State = api.StateHeld
	case e.effects[job.ID] != nil:
		row.State, row.Waits = api.StateRunning, e.effects[job.ID].waits
	case floor.Early(job).Waits != "" && !floor.Seated[job.ID]:
		row.State, row.Waits = api.StateBlocked, floor.Early(job).Waits
	case r != nil && (r.seated[job.ID] || !schedule.NeedsSeat(job.Kind) && r.selection.AdmitsJob(e.board, job)):
		row.State = api.StateRunning
		if until, why := e.delay(job, floor.Now); !until.IsZero() {
			row.Until, row.Waits = until, why
		} else if job.Step == api.StepLand && r.state != api.RunPaused {
			row.Waits = "its turn to land"
		}
	case task != nil && floor.Workers > 1:
		row.Waits = floor.Waits(task)
	}
	return row
}

func (e *Engine) detail(ctx context.Context, ref api.Ref) (api.Detail, error) {
	if err := e.ensureBoard(ctx); err != nil {
		return api.Detail{}, err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	t, err := e.find(ref.ID)
	if err != nil {
		return api.Detail{}, err
	}
	job, err := e.ledger.Job(t.job)
	if err != nil {
		return api.Detail{}, err
	}
	if job != nil && job.Hold != nil {
		hold := *job.Hold
		hold.Subject = cycle.Subject(job, hold.Reason)
		job.Hold = &hold
	}
	detail, floor := api.Detail{Task: t.task}, e.floor(time.Now())
	switch {
	case t.task != nil && !t.open:
		state, obstacle := e.stateOf(floor, t.task)
		detail.Row = e.taskRow(t.task, state, obstacle)
	case job != nil:
		detail.Row = e.jobRow(floor, job)
	default:
		return detail, api.Errorf(api.ExitError, "the record of %s is older than retention_days, and has been removed", t.label)
	}
	if last, ok := e.state.Closures[t.key]; ok {
		detail.Jobs = append(slices.Clone(last.Earlier), last.Job)
	}
	if job != nil {
		detail.Job, detail.Proposal = &job.Job, job.Proposal
		if !slices.Contains(detail.Jobs, job.ID) {
			detail.Jobs = append(detail.Jobs, job.ID)
		}
	}
	return detail, nil
}

// lostLandings names the recently done tasks whose change is no longer on their branch.
func (e *Engine) lostLandings(ctx context.Context, branch string) (warnings []string) {
	const recent = 100
	type landing struct {
		cycle.Closure
		task, title string
	}
	var landings []landing
	e.mu.Lock()
	for uuid, closure := range e.state.Closures {
		if task := e.board.Task(uuid); task != nil && task.Status == taskw.Completed && closure.Commit != "" && closure.Branch != "" {
			landings = append(landings, landing{closure, uuid, task.Description})
		}
	}
	e.mu.Unlock()
	slices.SortFunc(landings, func(a, b landing) int { return b.At.Compare(a.At) })
	for _, l := range landings[:min(recent, len(landings))] {
		if !e.stillLanded(ctx, l.task, l.Closure, branch) {
			warnings = append(warnings, fmt.Sprintf("%s %q is done, but its change (%.12s) has left %s; cherry-pick it, or reopen the task",
				schedule.ShortID(l.task), l.title, l.Commit, l.Branch))
		}
	}
	return warnings
}
