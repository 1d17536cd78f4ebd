package step

import (
	"context"
	"fmt"
	"slices"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/project"
	"taskwarden/loop/internal/project/config"
	"taskwarden/loop/internal/worker"
	"taskwarden/loop/internal/worker/local"
)

// Failures returns the checks that have not passed.
func Failures(checks []api.Check) []api.Check {
	return slices.DeleteFunc(slices.Clone(checks), func(c api.Check) bool { return c.Passed })
}

// CheckBranch runs every check, and the commit hooks, on a branch's tip, in a slot that no job leases.
func (sr *Runner) CheckBranch(ctx context.Context, slot int, branch string) (checks []api.Check, err error) {
	err = sr.Guard.Do(0, func() (err error) {
		checks, err = checkBranch(ctx, sr.Project, sr.Config(), sr.worker(slot), slot, branch)
		return err
	})
	return checks, err
}

func checkBranch(ctx context.Context, p *project.Project, settings *config.Config, w worker.Worker, slot int, branch string) ([]api.Check, error) {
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
	round := &worker.Checks{List: settings.Checks, Log: fmt.Sprint("logs/base-", slot), OfBase: true, TryHooks: true}
	result, err := w.Run(ctx, worker.Order{ID: "base", Tree: tree, Checks: round}, worker.Stream{})
	return result.Checks, err
}

// CheckTip is the `check` of a person: the base, in a real workspace and
// sandbox. It needs neither the ledger nor the project's lock, so it holds nobody up.
func CheckTip(ctx context.Context, p *project.Project) ([]api.Check, error) {
	branch, err := p.Ready(ctx, p.Settings)
	if err != nil {
		return nil, err
	}
	lock, err := p.LockSpare()
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	machine := local.New(p, p.Settings, nil)
	defer machine.Close()
	if err := machine.Probe(ctx); err != nil {
		return nil, api.Errorf(api.ExitUsage, "%v", err)
	}
	return checkBranch(ctx, p, p.Settings, machine.Worker(local.SpareSlot), local.SpareSlot, branch)
}
