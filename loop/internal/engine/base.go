package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle"
	"taskwarden/loop/internal/proc"
	"taskwarden/loop/internal/project"
	"taskwarden/loop/internal/schedule"
	"taskwarden/taskw"
)

// spareSlot is the workspace for the checks that a person asks for. No job leases it.
const spareSlot = 0

// baseAllows reports whether an agent may be paid for a new task. If that is not
// known yet, it starts the checks that will tell. The caller holds mu.
func (e *Engine) baseAllows(task *taskw.Task) bool {
	r := e.run
	if r.greenBase || task != nil && task.Has(schedule.TagMendBase) {
		return true
	}
	slot := e.state.FreeSlot()
	e.emit(api.Event{Kind: api.EventStep, Step: api.StepChecks, Text: "checking the base, " + r.branch})
	e.spawn(baseCheck, api.StepChecks, func(ctx context.Context) {
		checks, err := e.checkBranch(ctx, e.worker(slot), r.branch)
		e.mu.Lock()
		defer e.mu.Unlock()
		switch failed := failures(checks); {
		case err != nil:
			e.halt(cycle.RunEnded{Exit: api.ExitError, Why: "the base could not be checked: " + err.Error()})
		case len(failed) > 0:
			r.redBase = &cycle.RunEnded{Exit: api.ExitPerson, RedBase: failed, Why: fmt.Sprintf(
				"%q fails on %s before any change. Mend it, or run with --mend-base to add a task for that, or with --red-base to go on anyway", failed[0].Command, r.branch)}
			// An agent that is already at work is not cut off for it.
			if r.state, r.why = api.RunStopping, r.redBase.Why; len(e.effects) == 1 {
				e.halt(*r.redBase)
			}
		default:
			r.greenBase = true
		}
	})
	return false
}

func failures(checks []api.Check) []api.Check {
	return slices.DeleteFunc(slices.Clone(checks), func(c api.Check) bool { return c.Passed })
}

// checkBranch runs every check on a branch's tip.
func (e *Engine) checkBranch(ctx context.Context, w *worker, branch string) ([]api.Check, error) {
	tip, err := e.Repo.Tip(ctx, branch)
	if err != nil {
		return nil, err
	}
	tree, err := e.Repo.TreeOf(ctx, tip)
	if err != nil {
		return nil, err
	}
	restore := func() error { return e.place(ctx, w, tip, tree) }
	if err := restore(); err != nil {
		return nil, err
	}
	if _, err := e.purge(ctx, w); err != nil {
		return nil, err
	}
	return e.runChecks(ctx, w, e.config().Checks, checkRound{keeper: w.keeper, logs: e.Path("logs", fmt.Sprint("base-", w.slot)), restore: restore})
}

// CheckTip is the `check` of a person: the base, in a real workspace and
// sandbox. It needs neither the ledger nor the project's lock, so it holds nobody up.
func CheckTip(ctx context.Context, p *project.Project) ([]api.Check, error) {
	e := &Engine{Project: p}
	e.settings.Store(p.Settings)
	branch, err := e.Ready(ctx, p.Settings)
	if err != nil {
		return nil, err
	}
	lock, err := p.LockSpare()
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	w := e.newWorker(spareSlot)
	// With no state file, no other command takes this keeper for a dead supervisor's.
	w.keeper = proc.NewKeeper(proc.Options{})
	checks, err := e.checkBranch(ctx, w, branch)
	return checks, errors.Join(err, w.close())
}

func (e *Engine) mendBase(ctx context.Context, _ api.None) (api.Receipt, error) {
	task, err := e.draft(ctx, api.NewTask{Description: "Make the project's checks pass", Tags: []string{schedule.TagMendBase}})
	if err != nil {
		return api.Receipt{}, err
	}
	e.mu.Lock()
	red := e.state.Run.RedBase
	there := slices.ContainsFunc(e.board.Pending(), func(t *taskw.Task) bool { return t.Has(schedule.TagMendBase) })
	e.mu.Unlock()
	if there {
		return api.Receipt{Message: "a task to mend the base is in the queue already"}, nil
	}
	if len(red) == 0 {
		if red, err = CheckTip(ctx, e.Project); err != nil {
			return api.Receipt{}, err
		}
		if red = failures(red); len(red) == 0 {
			return api.Receipt{Message: "the checks pass on the base, so there is nothing to mend"}, nil
		}
	}
	for _, check := range red {
		task.Annotations = append(task.Annotations, taskw.Annotation{Text: fmt.Sprintf(
			"`%s` fails before any change. Mend the cause without weakening the check. Its output: %s", check.Command, strings.TrimSpace(check.Excerpt))})
	}
	return e.create(ctx, task)
}
