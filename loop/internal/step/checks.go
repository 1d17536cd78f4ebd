package step

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle"
	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/loop/internal/evidence"
	"taskwarden/loop/internal/project/config"
	"taskwarden/loop/internal/repo"
	"taskwarden/loop/internal/schedule"
	"taskwarden/loop/internal/step/proof"
	"taskwarden/loop/internal/worker"
	"taskwarden/loop/internal/worker/remote"
)

// check runs the project's checks on the job's tree, and looks through its diff meanwhile.
func (sr *Runner) check(ctx context.Context, a Assignment) error {
	w, err := sr.OpenWorkspace(ctx, a.Job)
	if err != nil {
		return err
	}
	if err := sr.reloadChecks(ctx); err != nil {
		return err
	}
	list := sr.Policy().Checks
	checks, err := sr.ChecksFor(ctx, a.BaseTree, a.Tree)
	if err != nil {
		return err
	}
	checking, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	watch, err := sr.begin(a, "", stop)
	if err != nil {
		return err
	}
	log := fmt.Sprintf("jobs/%d/%03d-check", a.ID, len(a.Timeline)+1)
	order := worker.Order{ID: a.Order(), Tree: a.Tree, Checks: &worker.Checks{List: checks, Log: log, Collect: proof.CoverageFiles}}
	if a.Kind != api.KindRevert {
		order.Checks.Work = &worker.Work{Claimed: a.Claimed, Empty: a.Empty(), Base: a.BaseTree}
	}
	ran := cycle.ChecksRan{List: list, Restored: true}
	var coverage []worker.File
	var leaks []repo.Place
	err = sr.together(a.ID, func() (err error) {
		ran.Stat, ran.Diffed, err = sr.inspect(ctx, a)
		return err
	}, func() error {
		result, err := sr.RunOrder(checking, w, order, watch.streamFor(order))
		ran.Order, ran.Tree, ran.Checks, coverage, leaks = result.Order, result.Tree, result.Checks, result.Collected, result.Leaks
		return err
	})
	ran.Diffed = evidence.WithLeaks(sr.policiesFor(a.Queued), ran.Diffed, leaks)
	var onBase []api.Check
	if err == nil {
		onBase, err = sr.failsOnBase(checking, w, a, checks, ran.Checks)
	}
	if err == nil && ran.Tree == a.Tree && len(Failures(ran.Checks)) == 0 {
		ran.Reviews = sr.Config().Review.MinFor(a.Queued, ran.Stat)
		ran.Proved, err = sr.prove(checking, a, w, watch, list, checks, coverage)
	}
	ran.Traced = watch.end()
	found := stored.Found{Traced: ran.Traced, Diffed: a.Diffed}
	switch {
	case err != nil && checking.Err() != nil:
		return errors.Join(sr.Note(a.ID, cycle.Seen(found)), sr.Record(a.ID, cycle.Cut{Why: context.Cause(checking).Error()}))
	case err != nil:
		return err
	case ran.Tree != a.Tree && len(ran.Checks) > 0:
		rewritten := cycle.Rewritten{Order: ran.Order, Command: ran.Checks[len(ran.Checks)-1].Command, From: a.Tree}
		if rewritten.To, err = sr.adopt(ctx, a.Job, ran.Tree); err != nil {
			return err
		}
		return errors.Join(sr.Note(a.ID, cycle.Seen(found)), sr.Record(a.ID, rewritten))
	case onBase != nil:
		return errors.Join(sr.Note(a.ID, cycle.Seen(found)), sr.blameBase(ctx, a, onBase))
	}
	return sr.Record(a.ID, ran)
}

// failsOnBase runs the checks that came to a failure once more without the change, and returns what fails there too.
func (sr *Runner) failsOnBase(ctx context.Context, w worker.Worker, a Assignment, checks []config.Check, results []api.Check) ([]api.Check, error) {
	last := len(results) - 1
	// An install that fails is no check, and is the change's doing. So is a base that the run is there to mend.
	if last < 0 || results[last].Passed || results[last].Flaky || last >= len(checks) || checks[last].Run != results[last].Command ||
		a.RedBase || a.Rides() || a.Kind != api.KindChange || a.Queued.Has(schedule.TagMendBase) {
		return nil, nil
	}
	round := &worker.Checks{List: checks[:last+1], Log: baseLog(a.Worker, a.Slot), OfBase: true}
	result, err := sr.RunOrder(ctx, w, worker.Order{ID: a.Order() + " base", Tree: a.BaseTree, Checks: round}, worker.Stream{})
	if failed := Failures(result.Checks); len(failed) > 0 {
		return failed, err
	}
	return nil, err
}

// blameBase pays no agent for a check that fails without its change. The job moves to
// a newer base if there is one, and otherwise waits, with all others, for the user.
func (sr *Runner) blameBase(ctx context.Context, a Assignment, failed []api.Check) error {
	why := fmt.Sprintf("%q fails without the change too", failed[0].Command)
	base, err := sr.baseFor(ctx, a)
	if err != nil {
		return err
	}
	if base == a.Base && sr.greenElsewhere(a.Worker) {
		return &remote.Failure{Worker: a.Worker.Name, Kind: remote.Lasting, Cause: fmt.Errorf("%s, though the base has passed on another worker (output in %s)", why, failed[0].Log)}
	}
	if base == a.Base {
		sr.Tell(schedule.Blocked(failed))
	}
	return sr.Record(a.ID, cycle.BaseAtFault{Why: why})
}

// reloadChecks takes up the checks as the settings have them now. The rest of the settings waits for the next run.
func (sr *Runner) reloadChecks(ctx context.Context) error {
	now, err := sr.Load(ctx)
	if err != nil {
		return faultError{fmt.Errorf("the checks in force are unknown: %w", err)}
	}
	if settings := *sr.Config(); now.Checks != nil && !reflect.DeepEqual(now.Checks, settings.Checks) {
		settings.Checks = now.Checks
		sr.Configure(&settings)
	}
	return nil
}

// ChecksFor leaves out the checks whose paths a change does not touch.
func (sr *Runner) ChecksFor(ctx context.Context, from, to string) ([]config.Check, error) {
	checks := sr.Config().Checks
	if !slices.ContainsFunc(checks, func(c config.Check) bool { return c.Paths != nil }) {
		return checks, nil
	}
	files, err := sr.Repo.ChangedFiles(ctx, from, to)
	return slices.DeleteFunc(slices.Clone(checks), func(c config.Check) bool { return c.Paths != nil && schedule.Overlap(files, c.Paths) == "" }), err
}

// CheckForAgent runs the checks on a workspace as its agent has it now. Only the worker may let that stand for the next round.
func (sr *Runner) CheckForAgent(ctx context.Context, job *stored.Job, w worker.Worker, asked *worker.Asked) ([]api.Check, error) {
	tree, err := w.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	checks, err := sr.ChecksFor(ctx, job.BaseTree, tree)
	if err != nil {
		return nil, err
	}
	order := worker.Order{ID: job.Order() + " asked", Tree: tree, Checks: &worker.Checks{List: checks, Collect: proof.CoverageFiles}}
	// What the agent has a check do counts as its own doing.
	stream := sr.watchOf(job.ID).streamFor(order)
	return asked.Await(ctx, tree, func(ctx context.Context) ([]api.Check, error) {
		result, err := sr.RunOrder(ctx, w, order, stream)
		return result.Checks, err
	})
}
