package request

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/engine"
	"taskwarden/loop/internal/project/config"
	"taskwarden/loop/internal/repo"
	"taskwarden/loop/internal/schedule"
	"taskwarden/loop/internal/step"
	"taskwarden/loop/internal/sys/phrase"
	"taskwarden/loop/internal/worker/sandbox"
)

func (srv *Server) startRun(ctx context.Context, options api.RunOptions) (uint64, error) {
	if _, supervises := srv.Tracing(false); !supervises {
		return 0, errors.New("no supervisor is running")
	}
	if srv.Busy() {
		return 0, engine.ErrRunning
	}
	r, roles, err := srv.prepareRun(ctx, options)
	if err != nil {
		return 0, err
	}
	if err := srv.selectTasks(r); err != nil {
		return 0, err
	}
	if err := srv.branchOff(ctx, r); err != nil {
		return 0, err
	}
	var warnings []string
	if line, whole := sandbox.Describe(srv.Config().Sandbox); !whole && srv.Config().RunsHere() {
		warnings = []string{"sandbox: " + line}
	}
	if uncounted := roles.WithoutDollars(); uncounted != nil && r.Options.USD+srv.Config().Budget.TaskUSD > 0 {
		warnings = append(warnings, "the budget in dollars does not bound "+phrase.Some(uncounted, 5)+", for which no cost is reported; set a budget in tokens or time")
	}
	first := fmt.Sprintf("%s on %s with %s", srv.Name, r.Branch, roles.Names.Worker[0])
	if srv.Config().RunsHere() {
		tracing, _ := srv.Tracing(true)
		first += "; trace: " + string(tracing.Mode)
	}
	var names []string
	for _, w := range srv.Config().Workers {
		if names = append(names, w.Name); w.Remote() && !w.Private() {
			warnings = append(warnings, fmt.Sprintf("sandbox: the worker %s has sandbox = %q, and so no private view", w.Name, w.Sandbox))
		}
	}
	if names != nil {
		first += "; workers: " + phrase.Some(names, 8)
	}
	return srv.Begin(r, roles, first, warnings...)
}

// prepareRun finds everything that would go wrong, before an agent is paid.
func (srv *Server) prepareRun(ctx context.Context, options api.RunOptions) (*schedule.Run, *step.Roles, error) {
	// A clean-up of the workspaces must be over before one is leased.
	srv.tidying.Lock()
	defer srv.tidying.Unlock()
	settings, err := srv.Reload(ctx)
	if err != nil {
		return nil, nil, err
	}
	srv.Configure(settings)
	options.Parallel = cmp.Or(options.Parallel, settings.Parallel)
	options.USD, options.Tokens = cmp.Or(options.USD, settings.Budget.RunUSD), cmp.Or(options.Tokens, settings.Budget.RunTokens)
	if options.Parallel < 1 || options.Parallel > config.MaxParallel {
		return nil, nil, api.Errorf(api.ExitUsage, "--parallel is %d; use 1 to %d", options.Parallel, config.MaxParallel)
	}
	branch, err := srv.Ready(ctx, srv.startingFrom(ctx, settings, options.Branch))
	if err != nil {
		return nil, nil, err
	}
	roles, err := step.NewRoles(settings)
	if err != nil {
		return nil, nil, api.Errorf(api.ExitUsage, "%v", err)
	}
	// The last run's workers have other settings. Those of a run that has just got ahead of this one stay.
	if !srv.Busy() {
		srv.Steps.ReleaseAll()
	}
	var steps errgroup.Group
	steps.Go(func() error { return srv.Refresh(ctx) })
	r := schedule.NewRun(options, branch)
	if r.Workers, err = srv.Steps.Workers(ctx); err != nil {
		return nil, nil, errors.Join(api.Errorf(api.ExitUsage, "%v", err), steps.Wait())
	}
	return r, roles, steps.Wait()
}

// startingFrom returns the settings with the branch that a run names, if that exists.
func (srv *Server) startingFrom(ctx context.Context, settings *config.Config, branch string) *config.Config {
	if _, err := srv.Repo.Tip(ctx, branch); branch == "" || err != nil {
		return settings
	}
	named := *settings
	named.Branch = branch
	return &named
}

// branchOff makes the branch that a run names, where its work would otherwise land.
func (srv *Server) branchOff(ctx context.Context, r *schedule.Run) error {
	named := r.Options.Branch
	if named == "" || named == r.Branch {
		return nil
	}
	tip, err := srv.Repo.Tip(ctx, r.Branch)
	if _, missing := srv.Repo.Tip(ctx, named); !errors.Is(missing, repo.ErrNoBranch) {
		err = missing
	} else if err == nil {
		err = srv.Repo.SetBranch(ctx, named, tip)
	}
	if r.Branch = named; err != nil {
		return api.Errorf(api.ExitUsage, "--branch: %v", err)
	}
	return nil
}

// selectTasks works out the run's part of the queue.
func (srv *Server) selectTasks(r *schedule.Run) error {
	v, release := srv.Look()
	defer release()
	o := r.Options
	r.Selection = schedule.Selection{Tags: o.Tags, Priority: o.Priority, Brainpower: o.Brainpower, Estimate: o.Estimate}
	for _, id := range o.IDs {
		t, err := v.Find(id)
		if err != nil {
			return err
		}
		r.Selection.Keys = append(r.Selection.Keys, t.Key)
	}
	_, err := v.Priority(o.Priority)
	return err
}
