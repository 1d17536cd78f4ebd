package view

import (
	"slices"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle"
)

// Detail describes one task or job in full.
func (v Snapshot) Detail(id string) (api.Detail, error) {
	t, err := v.Find(id)
	if err != nil {
		return api.Detail{}, err
	}
	job, err := v.History.Job(t.Job)
	if err != nil {
		return api.Detail{}, err
	}
	if job != nil && job.Hold != nil {
		hold := *job.Hold
		hold.Subject = cycle.Subject(job, hold.Reason)
		job.Hold = &hold
	}
	detail, picker := api.Detail{Task: t.Task}, v.Picker()
	switch {
	case t.Task != nil && !t.Open:
		state, obstacle := v.stateOf(picker, t.Task)
		detail.Row = v.taskRow(t.Task, state, obstacle)
	case job != nil:
		detail.Row = v.JobRow(picker, job)
	default:
		return detail, api.Errorf(api.ExitError, "the record of %s is older than retention_days, and has been removed", t.Label)
	}
	if last, ok := v.State.Closures[t.Key]; ok {
		detail.Jobs = append(slices.Clone(last.Earlier), last.Job)
	}
	if job != nil {
		detail.Job, detail.Proposal, detail.Decisions = &job.Job, job.Proposal, v.State.MemoryOf(job).Decisions
		if !slices.Contains(detail.Jobs, job.ID) {
			detail.Jobs = append(detail.Jobs, job.ID)
		}
	}
	return detail, nil
}
