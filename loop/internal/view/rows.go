package view

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/loop/internal/schedule"
	"taskwarden/taskw"
)

// withCommand makes a gate name the command that approving it would run, and what other agents have left for its own.
func (v Snapshot) withCommand(job *stored.Job, hold *api.Hold) *api.Hold {
	if hold == nil || hold.Reason != api.HoldGateStart || v.Board == nil {
		return hold
	}
	named := *hold
	if task := v.Board.Task(job.Task); task != nil && task.Run != "" {
		named.Why += " It runs, without a sandbox: " + task.Run
	}
	for _, dependency := range job.Background.Dependencies {
		if words := dependency.Hearsay(); words != "" {
			named.Why += fmt.Sprintf(" Its agent also gets the notes of %s: %q.", dependency.Description, words)
		}
	}
	return &named
}

// Label returns the id that a person types for a job.
func (v Snapshot) Label(job *stored.Job) string {
	if job.Task == "" || v.Board == nil {
		return taskw.ShortID(schedule.Key(job))
	}
	return v.Board.Label(job.Task)
}

// Phase reads like "review 2".
func Phase(job *stored.Job) string {
	if job.Step == api.StepReview {
		return fmt.Sprint(job.Step, " ", len(job.Verdicts)+1)
	}
	return string(job.Step)
}

// Heading names a phase with its agent and its worker.
func Heading(job *stored.Job, agent string) string {
	heading := Phase(job)
	if agent != "" {
		heading += " · " + agent
	}
	if job.Worker.Name != "" {
		heading += " · on " + job.Worker.Name
	}
	return heading
}

// Rows lists the queue by state.
func (v Snapshot) Rows(limit int) ([]api.Row, api.Counts) {
	picker := v.Picker()
	// Rows are large, so only those within the limit are made.
	groups := map[api.State][]func() api.Row{}
	add := func(state api.State, row func() api.Row) { groups[state] = append(groups[state], row) }
	listed := map[string]bool{}
	for _, job := range v.State.Open() {
		row := v.JobRow(picker, job)
		add(row.State, func() api.Row { return row })
		listed[job.Task] = true
	}
	pending := v.Board.Pending()
	for _, uuid := range slices.Backward(v.Next) {
		if task := v.Board.Task(uuid); task != nil && task.Status == taskw.Pending {
			pending = append([]*taskw.Task{task}, pending...)
		}
	}
	for _, task := range pending {
		if !listed[task.UUID] {
			state, obstacle := v.stateOf(picker, task)
			add(state, func() api.Row { return v.taskRow(task, state, obstacle) })
			if slices.Contains(v.Next, task.UUID) {
				listed[task.UUID] = true
			}
		}
	}
	for _, done := range v.finished() {
		add(api.StateDone, done.row)
	}
	wanted := slices.Concat(groups[api.StateHeld], groups[api.StateRunning], groups[api.StateReady], groups[api.StateBlocked], groups[api.StateDone])
	if limit > 0 && len(wanted) > limit {
		wanted = wanted[:limit]
	}
	rows := make([]api.Row, len(wanted))
	for i, row := range wanted {
		rows[i] = row()
	}
	return rows, api.Counts{
		Held: len(groups[api.StateHeld]), Running: len(groups[api.StateRunning]), Ready: len(groups[api.StateReady]),
		Blocked: len(groups[api.StateBlocked]), Done: len(groups[api.StateDone]),
	}
}

// RunningRows lists the rows of the jobs at work.
func (v Snapshot) RunningRows() []api.Row {
	picker, rows := v.Picker(), []api.Row{}
	for _, job := range v.State.Open() {
		if row := v.JobRow(picker, job); row.State == api.StateRunning {
			rows = append(rows, row)
		}
	}
	return rows
}

type finishedRow struct {
	at  time.Time
	row func() api.Row
}

// finished lists the tasks done and the recent jobs without one, latest first.
func (v Snapshot) finished() (done []finishedRow) {
	for uuid, closure := range v.State.Closures {
		if task := v.Board.Task(uuid); task != nil && task.Status == taskw.Completed {
			done = append(done, finishedRow{closure.At, func() api.Row { return v.taskRow(task, api.StateDone, schedule.Obstacle{}) }})
		}
	}
	for _, job := range v.State.Recent {
		if job.Task == "" {
			done = append(done, finishedRow{job.Closed, func() api.Row { return v.JobRow(schedule.Picker{}, job) }})
		}
	}
	slices.SortFunc(done, func(a, b finishedRow) int { return b.at.Compare(a.at) })
	return done
}

// stateOf judges a task that has no open job.
func (v Snapshot) stateOf(picker schedule.Picker, task *taskw.Task) (api.State, schedule.Obstacle) {
	if task.Status != taskw.Pending {
		return api.StateDone, schedule.Obstacle{}
	}
	obstacle := v.Board.Obstacle(task, v.State, picker.Now)
	switch {
	case obstacle.Stuck != nil:
		return api.StateHeld, obstacle
	case obstacle.Waits != "":
		return api.StateBlocked, obstacle
	case picker.Skipped[task.UUID]:
		obstacle.Waits = "next run"
	case picker.Workers > 1:
		obstacle.Waits = picker.Waits(task)
	}
	return api.StateReady, obstacle
}

func (v Snapshot) taskRow(task *taskw.Task, state api.State, obstacle schedule.Obstacle) api.Row {
	last := v.State.Closures[task.UUID]
	row := api.Row{
		Key: task.UUID, Label: v.Board.Label(task.UUID), Title: task.Description, State: state, Priority: task.Priority, Tags: task.Tags,
		Waits: obstacle.Waits, Job: last.Job, Worked: last.Worked, Usage: last.Usage, Commit: last.Commit,
	}
	if state == api.StateDone {
		row.Pull = last.Pull
	}
	if stuck := obstacle.Stuck; stuck != nil {
		row.Hold = &api.Hold{Reason: stuck.Reason, Why: stuck.Why, Actions: []api.Action{api.Retry, api.Done}, Since: task.Modified}
	}
	return row
}

// JobRow describes a job.
func (v Snapshot) JobRow(picker schedule.Picker, job *stored.Job) api.Row {
	row := api.Row{
		Key: schedule.Key(job), Label: v.Label(job), Title: job.Title, State: api.StateReady,
		Job: job.ID, Phase: Phase(job), Hold: v.withCommand(job, job.Hold), Worked: job.Worked(), Usage: job.Usage, Pull: job.Pull,
	}
	if job.Step != api.StepClosed {
		row.Worker = job.Worker.Name
	}
	task := v.Board.Task(job.Task)
	if task != nil {
		row.Priority, row.Tags = task.Priority, task.Tags
	}
	if span := job.Span(); span != nil {
		row.Agent, row.Since = span.Agent, span.Start
	}
	row.Activity = v.Activity(job.ID)
	switch r := v.Run; {
	case job.Step == api.StepClosed:
		row.State, row.Phase, row.Commit = api.StateDone, "", job.Commit
	case job.Hold != nil:
		row.State = api.StateHeld
	case job.Offered():
		row.State, row.Waits = api.StateBlocked, job.Pull.Summary()
	case v.Running(job.ID):
		row.State, row.Waits = api.StateRunning, v.Waits(job.ID)
	case picker.Early(job).Waits != "" && !picker.Seated[job.ID]:
		row.State, row.Waits = api.StateBlocked, picker.Early(job).Waits
	case r != nil && r.Works(v.Board, job):
		row.State = api.StateRunning
		if until, why := v.Delay(job); !until.IsZero() {
			row.Until, row.Waits = until, why
		} else if job.Step == api.StepLand && !r.Paused() {
			row.Waits = "its turn to land"
		}
	case task != nil && picker.Workers > 1:
		row.Waits = picker.Waits(task)
	}
	return row
}

// RunView describes the present run or the last.
func (v Snapshot) RunView() api.Run {
	last := v.State.Run
	answer := api.Run{
		State: api.RunIdle, Why: last.Why, RedBase: last.RedBase, Done: last.Done, Usage: last.Usage,
		Started: last.Started, Ended: last.Ended, Exit: last.Exit,
	}
	switch r := v.Run; {
	case r != nil:
		answer = r.View(answer)
	case !last.Started.IsZero() && last.Ended.IsZero():
		answer.Why, answer.Ended = "the last run was killed; the next one carries on", cmp.Or(v.State.Active, last.Started)
	}
	return answer
}
