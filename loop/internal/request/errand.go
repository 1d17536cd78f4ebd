package request

import (
	"context"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle"
	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/loop/internal/schedule"
	"taskwarden/loop/internal/step"
	"taskwarden/loop/internal/view"
)

// OpenErrand opens a job without a task for an agent, such as a plan. The same one, if it is open already,
// is taken up and not paid for again. It starts no run: the client does that if api.FollowErrand answers Idle.
func (srv *Server) OpenErrand(ctx context.Context, open cycle.Open, message string) (api.Errand, error) {
	open.Checkout = srv.askedFrom(ctx)
	if open.Proposal == nil {
		// A job that no run could work must not be left behind.
		if _, err := srv.Ready(ctx, srv.Config()); err != nil {
			return api.Errand{}, err
		}
		if _, err := step.NewRoles(srv.Config()); err != nil && !srv.Busy() {
			return api.Errand{}, api.Errorf(api.ExitUsage, "%v", err)
		}
	}
	job, opened, err := srv.OpenUnless(func(job *stored.Job) bool {
		return job.Kind == open.Kind && job.Task == "" && job.Brief == open.Brief && (open.Proposal == nil || job.Proposal != nil)
	}, open)
	if err != nil {
		return api.Errand{}, err
	}
	errand := api.Errand{ID: schedule.Key(job), Message: message}
	if !opened {
		errand.Message = "going on with " + errand.ID + ", which asks for the same"
	}
	if !opened && job.Hold != nil && job.Hold.Reason != api.HoldPlan {
		return errand, srv.Record(job.ID, cycle.Decided{Decision: api.Decision{Action: api.Retry}})
	}
	srv.Tell(schedule.Wanted(errand.ID))
	return errand, nil
}

func (srv *Server) followErrand(ctx context.Context, seen api.Progress) (now api.Progress, err error) {
	if err := srv.EnsureBoard(ctx); err != nil {
		return now, err
	}
	v, release := srv.Look()
	t, err := v.Find(seen.ID)
	release()
	if err != nil {
		return now, err
	}
	srv.Tell(schedule.Wanted(t.Key))
	err = srv.Await(ctx, func(v view.Snapshot) bool {
		now = v.Progress(seen.ID, v.State.Jobs[t.Job])
		return now != seen || now.Over || now.Idle
	})
	return now, err
}
