package step

import (
	"context"
	"fmt"
	"slices"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/loop/internal/project"
	"taskwarden/loop/internal/project/config"
	"taskwarden/loop/internal/worker"
	"taskwarden/loop/internal/worker/local"
	"taskwarden/loop/internal/worker/remote"
)

// Failures returns the checks that have not passed.
func Failures(checks []api.Check) []api.Check {
	return slices.DeleteFunc(slices.Clone(checks), func(c api.Check) bool { return c.Passed })
}

// baseLog starts the names of the files that keep a base's failures.
func baseLog(on stored.Worker, slot int) string {
	if on.Remote {
		return fmt.Sprint("logs/base-", on.Name, "-", slot)
	}
	return fmt.Sprint("logs/base-", slot)
}

func checkBranch(ctx context.Context, p *project.Project, settings *config.Config, w worker.Worker, log, branch string) ([]api.Check, error) {
	tip, err := p.Repo.Tip(ctx, branch)
	if err != nil {
		return nil, err
	}
	tree, err := p.Repo.TreeOf(ctx, tip)
	if err != nil {
		return nil, err
	}
	if err := w.Open(ctx, worker.Place{Branch: branch, Base: tip, Tree: tree}); err != nil {
		return nil, err
	}
	round := &worker.Checks{List: settings.Checks, Log: log, OfBase: true, TryHooks: true}
	result, err := w.Run(ctx, worker.Order{ID: "base", Tree: tree, Checks: round}, worker.Stream{})
	return result.Checks, err
}

// CheckTip is the `check` of a person: the base, in a real workspace and sandbox, on the first
// worker that can be reached. It needs neither the ledger nor the project's lock, so it holds nobody up.
func CheckTip(ctx context.Context, p *project.Project) (checks []api.Check, err error) {
	if len(p.Settings.Workers) == 0 {
		return CheckTipOn(ctx, p, nil)
	}
	pool := remote.NewPool(p, p.Settings)
	defer pool.Close()
	for _, w := range p.Settings.Workers {
		var far *remote.Worker
		if w.Remote() {
			far = pool.Worker(w.Name, local.SpareSlot)
		}
		if checks, err = CheckTipOn(ctx, p, far); !WorkerFailed(err) {
			break
		}
	}
	return checks, err
}

// CheckTipOn is CheckTip on a remote worker's spare slot, or with nil on this machine.
func CheckTipOn(ctx context.Context, p *project.Project, far *remote.Worker) ([]api.Check, error) {
	branch, err := p.Ready(ctx, p.Settings)
	if err != nil {
		return nil, err
	}
	lock, err := p.LockSpare()
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	if far != nil {
		return checkBranch(ctx, p, p.Settings, far, baseLog(stored.Worker{Name: far.Name(), Remote: true}, local.SpareSlot), branch)
	}
	machine := local.New(p, p.Settings, nil)
	defer machine.Close()
	if err := machine.Probe(ctx); err != nil {
		return nil, api.Errorf(api.ExitUsage, "%v", err)
	}
	return checkBranch(ctx, p, p.Settings, machine.Worker(local.SpareSlot), baseLog(stored.Worker{}, local.SpareSlot), branch)
}
