package request

import (
	"context"
	"os"
	"slices"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle"
	"taskwarden/loop/internal/step"
)

func (srv *Server) takeOver(ctx context.Context, request api.Takeover) (api.Shell, error) {
	t, err := srv.LookUp(ctx, request.ID)
	if err != nil {
		return api.Shell{}, err
	}
	job := srv.Job(t.Job)
	if job == nil || job.Hold == nil || !slices.Contains(job.Hold.Actions, api.Take) {
		return api.Shell{}, api.Errorf(api.ExitUsage, "%s has no held work to take over; a running task can be aborted on the screen first", t.Label)
	}
	self, err := os.Executable()
	if err != nil {
		return api.Shell{}, err
	}
	shell := api.Shell{Task: t.Key, Dir: srv.Top, Argv: []string{self, "take", t.Key}, Job: job.ID, Branch: job.Branch, Base: job.Base}
	if request.Agent {
		shell.Argv, shell.Agent, shell.Session = append(shell.Argv, "--agent"), job.Session.Agent, job.Session.ID
		if _, _, err := step.Conversation(srv.Config(), shell); err != nil {
			return shell, err
		}
	}
	resume, err := srv.Park(ctx, job.ID, "")
	if err != nil {
		return shell, err
	}
	defer resume()
	if job = srv.Job(job.ID); job == nil || job.Hold == nil {
		return shell, api.Errorf(api.ExitError, "%s has just gone on; see `taskwarden status`", t.Label)
	}
	defer srv.Steps.ReleaseIfIdle(job)
	shell.Slot, shell.Worker = job.Slot, job.Worker.Machine()
	if shell.Tree, err = srv.Steps.Lend(ctx, job); err != nil {
		return shell, err
	}
	return shell, srv.Record(job.ID, cycle.Taken{Tree: shell.Tree})
}
