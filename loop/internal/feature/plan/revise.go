package plan

import (
	"context"
	"encoding/json"
	"os"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle"
	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/loop/internal/view"
)

// heldPlan returns the job whose plan waits for a person.
func (pl *planner) heldPlan(ctx context.Context, id string) (view.Target, *stored.Job, error) {
	t, err := pl.LookUp(ctx, id)
	if err != nil {
		return t, nil, err
	}
	job := pl.Job(t.Job)
	if job == nil || job.Hold == nil || job.Hold.Reason != api.HoldPlan {
		return t, nil, api.Errorf(api.ExitUsage, "%s has no plan that waits for you; see `taskwarden status`", t.Label)
	}
	return t, job, nil
}

func (pl *planner) planForm(ctx context.Context, ref api.Ref) (api.PlanForm, error) {
	t, job, err := pl.heldPlan(ctx, ref.ID)
	if err != nil {
		return api.PlanForm{}, err
	}
	text, err := formOf(job.Proposal)
	return api.PlanForm{ID: t.Key, Subject: cycle.Subject(job, api.HoldPlan), Text: text}, err
}

func (pl *planner) revisePlan(ctx context.Context, form api.PlanForm) (api.Receipt, error) {
	t, job, err := pl.heldPlan(ctx, form.ID)
	if err != nil {
		return api.Receipt{}, err
	}
	drafts, err := fromForm(form.Text)
	if err != nil {
		return api.Receipt{}, api.Errorf(api.ExitUsage, "the plan is unchanged: %v", err)
	}
	world, err := pl.world(ctx, "")
	if err != nil {
		return api.Receipt{}, err
	}
	world.Parent = t.Task
	tasks, problems := buildTasks(drafts, world)
	if problems != nil {
		return api.Receipt{}, api.Errorf(api.ExitUsage, "the plan is unchanged:%s", bullets(problems))
	}
	if err := pl.Record(job.ID, cycle.Revised{Subject: form.Subject, Tasks: tasks}); err != nil {
		return api.Receipt{}, err
	}
	if block, err := json.Marshal(map[string][]Draft{"tasks": drafts}); err == nil && os.MkdirAll(pl.Steps.JobPath(job.ID), 0o700) == nil {
		pl.Complain("plan", os.WriteFile(pl.lastPlan(job.ID), block, 0o600))
	}
	return api.Receipt{Message: "the plan is changed, and waits for your approval"}, nil
}
