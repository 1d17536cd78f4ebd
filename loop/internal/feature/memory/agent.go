package memory

import (
	"context"
	"slices"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/request"
	"taskwarden/loop/internal/request/control"
	"taskwarden/loop/internal/sys/secret"
	"taskwarden/loop/internal/view"
	"taskwarden/taskw"
)

// serveAgent lets an agent read this project's tasks for agents. Each answer is
// built from the fields that it may see, so that a new field is not shown by accident.
func serveAgent(srv *request.Server, mux *control.Mux, agent request.Agent) {
	control.Handle(mux, api.GetStatus, masked(srv, func(v view.Snapshot, _ api.StatusQuery) (api.Status, error) {
		status := statusFor(v)
		status.Queue = srv.QueueKind
		return status, nil
	}))
	control.Handle(mux, api.GetDetail, ungated(agent, masked(srv, detailFor)))
	control.Handle(mux, api.SearchNotes, ungated(agent, masked(srv, searchFor)))
	control.Handle(mux, api.GetNotes, ungated(agent, masked(srv, notesFor)))
}

func searchFor(v view.Snapshot, query string) ([]api.Note, error) {
	return searchAs(v, query, v.State.ForOthers)
}

func notesFor(v view.Snapshot, ref api.Ref) ([]api.Note, error) {
	task, err := v.FindOurs(ref.ID)
	if err != nil {
		return nil, err
	}
	return notesOn(v.State, v.State.ForOthers(task)), nil
}

// masked is reading with credentials masked, as the agent that asks may be of another vendor than the one that a task was written for.
func masked[In, Out any](srv *request.Server, answer func(view.Snapshot, In) (Out, error)) func(context.Context, In) (Out, error) {
	return reading(srv, func(v view.Snapshot, in In) (Out, error) {
		out, err := answer(v, in)
		return secret.Within(srv.Credentials, out), err
	})
}

// ungated refuses the agent of a gated task, which may be told only what a person saw at the gate.
func ungated[In, Out any](agent request.Agent, answer func(context.Context, In) (Out, error)) func(context.Context, In) (Out, error) {
	return func(ctx context.Context, in In) (out Out, err error) {
		job, err := agent.Job()
		if err != nil {
			return out, err
		}
		if job.Gated {
			return out, api.Errorf(api.ExitUsage, "this task is gated, so its agent gets only what was shown at the gate; go by your prompt and the code")
		}
		return answer(ctx, in)
	}
}

// statusFor leaves out warnings, hints and the reasons of holds, which can tell of the user's machine and other tasks.
func statusFor(v view.Snapshot) api.Status {
	status := api.Status{Version: api.Version, Project: v.Project, Run: api.Run{State: v.RunView().State}, Rows: []api.Row{}, Priorities: v.Board.Priorities}
	if v.Run != nil {
		status.Branch = v.Run.Branch
	}
	c := &status.Counts
	counts := map[api.State]*int{api.StateHeld: &c.Held, api.StateRunning: &c.Running, api.StateReady: &c.Ready, api.StateBlocked: &c.Blocked, api.StateDone: &c.Done}
	rows, _ := v.Rows(0)
	for _, row := range rows {
		if task := v.Board.Task(row.Key); task != nil && v.Board.Ours(task) {
			status.Rows = append(status.Rows, rowFor(row, v.State.ForOthers(task)))
			*counts[row.State]++
		}
	}
	return status
}

func rowFor(row api.Row, task *taskw.Task) api.Row {
	shown := api.Row{
		Key: row.Key, Label: taskw.ShortID(row.Key), Title: task.Description, State: row.State, Priority: row.Priority, Tags: row.Tags,
		Waits: row.Waits, Until: row.Until, Phase: row.Phase, Commit: row.Commit,
	}
	if row.Hold != nil {
		shown.Hold = holdFor(row.Hold)
	}
	return shown
}

func holdFor(hold *api.Hold) *api.Hold {
	return &api.Hold{Reason: hold.Reason, Why: "It waits for a person.", Since: hold.Since}
}

// detailFor has no transcript and no evidence, which show what other agents and checks read.
func detailFor(v view.Snapshot, ref api.Ref) (api.Detail, error) {
	task, err := v.FindOurs(ref.ID)
	if err != nil {
		return api.Detail{}, err
	}
	whole, err := v.Detail(task.UUID)
	if err != nil {
		return api.Detail{}, err
	}
	task = v.State.ForOthers(task)
	detail := api.Detail{Row: rowFor(whole.Row, task), Task: &taskw.Task{
		UUID: task.UUID, Description: task.Description, Project: task.Project, Status: task.Status, Tags: task.Tags,
		Spec: task.Spec, Files: filesOf(v.State, task), Criteria: task.Criteria,
		Depends: slices.DeleteFunc(slices.Clone(task.Depends), func(uuid string) bool {
			needed := v.Board.Task(uuid)
			return needed == nil || !v.Board.Ours(needed)
		}),
	}}
	if job := whole.Job; job != nil {
		detail.Job = &api.Job{
			ID: job.ID, Kind: job.Kind, Task: job.Task, Title: task.Description, Step: job.Step, Hold: detail.Row.Hold,
			Stat: job.Stat, Verdicts: job.Verdicts, Comments: job.Comments, Outcome: job.Outcome, Commit: job.Commit, Opened: job.Opened, Closed: job.Closed,
		}
	}
	return detail, nil
}
