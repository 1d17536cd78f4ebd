package step

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle"
	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/loop/internal/repo"
	"taskwarden/loop/internal/repo/landing"
	"taskwarden/loop/internal/sys/sleep"
)

// busyPoll is how often a landing looks whether the user's rebase or merge is over.
const busyPoll = 500 * time.Millisecond

// Land gives a job that has passed its effect: a commit on the branch, or a patch in the user's tree.
func (sr *Runner) Land(ctx context.Context, a Assignment) error {
	if a.Commit != "" {
		// An earlier try may have got any part of the way.
		if done, err := sr.resumeLanding(ctx, a); done || err != nil {
			return err
		}
	}
	if a.Rides() {
		// The train's head moves to the branch first. Its landing then starts over, and looks at the queue only once.
		if tip, err := sr.Repo.Tip(ctx, a.Branch); err != nil {
			return err
		} else if tip != a.Base {
			return sr.rebase(ctx, a, tip, stored.Ahead{})
		}
	}
	// The task may have been edited, finished or deleted a moment ago.
	if err := sr.ReadQueue(ctx); err != nil {
		return err
	}
	if err := sr.reloadChecks(ctx); err != nil {
		return err
	}
	if a.Empty() || a.Kind == api.KindPatch {
		return sr.finishWithoutCommit(ctx, a)
	}
	if sr.offers(a) {
		return sr.offer(ctx, a)
	}
	if tip, err := sr.Repo.Tip(ctx, a.Branch); err != nil {
		return err
	} else if tip != a.Base && (sr.fastForwards(a) || a.Rides() || sr.baseIsGone(ctx, a)) {
		return sr.rebase(ctx, a, tip, stored.Ahead{})
	}
	committed, err := sr.commit(ctx, a)
	if err != nil {
		return err
	}
	if err := sr.Clear(a.Job, cycle.Committing(committed)); err != nil {
		return err
	}
	a.Commit, a.Stamp = committed.Commit, committed.Stamp
	if err := sr.publish(ctx, a); errors.Is(err, repo.ErrMoved) {
		return nil
	} else if err != nil {
		return err
	}
	return sr.complete(ctx, a)
}

// baseIsGone reports whether a branch of the job's own would bring back commits that the user has rewritten.
func (sr *Runner) baseIsGone(ctx context.Context, a Assignment) bool {
	stack, _ := sr.stackOf(ctx, a)
	has, err := sr.Repo.Contains(ctx, a.Branch, a.Base)
	return stack == nil && !has && err == nil
}

// resumeLanding finishes the landing of a commit that is already made, if that can still be done.
func (sr *Runner) resumeLanding(ctx context.Context, a Assignment) (done bool, err error) {
	landed, err := sr.Repo.Contains(ctx, sr.landingBranch(a), a.Commit)
	if landed && sr.fastForwards(a) {
		// This clears away the locks of a merge that was killed at its very end.
		sr.Complain("landing", landing.Land(ctx, sr.Repo, a.Branch, a.Base, a.Commit, sr.LiveFiles()...))
	}
	if err == nil && !landed && a.Task != "" && sr.fastForwards(a) {
		// The user may have amended or rebased it since.
		var found string
		if found, err = sr.Repo.FindTask(ctx, a.Branch, a.Base, a.Task); found != "" {
			a.Commit, landed = found, true
		}
	}
	if err != nil {
		return false, err
	}
	if !landed {
		// No ref keeps the commit, so git may have pruned it during a hold. It is then made again.
		if has, err := sr.Repo.Has(ctx, a.Commit); !has {
			return false, err
		}
		if err := sr.ReadQueue(ctx); err != nil {
			return false, err
		}
		if err := sr.reloadChecks(ctx); err != nil {
			return false, err
		}
		if err := sr.Clear(a.Job, cycle.Committing{Commit: a.Commit, Stamp: a.Stamp}); err != nil {
			return false, err
		}
		if err := sr.publish(ctx, a); errors.Is(err, repo.ErrMoved) {
			return false, nil
		} else if err != nil {
			return false, err
		}
	}
	return true, sr.complete(ctx, a)
}

func (sr *Runner) finishWithoutCommit(ctx context.Context, a Assignment) error {
	if err := sr.Clear(a.Job, cycle.Clear{}); err != nil {
		return err
	}
	if !a.Empty() {
		checkout, err := sr.CheckoutOf(ctx, a.Job)
		if err != nil {
			return err
		}
		if err := sr.Files.BeforePatch(ctx, a); err != nil {
			return err
		}
		err = landing.ApplyPatch(ctx, checkout, a.BaseTree, a.Tree)
		_, conflict := errors.AsType[*repo.ConflictError](err)
		if _, inTheWay := errors.AsType[*repo.InTheWayError](err); conflict || inTheWay {
			return StuckError{api.HoldCheckout, fmt.Sprintf("The patch does not fit your files as they are now: %v. Undo those edits and retry, or drop it.", err)}
		}
		if err != nil {
			return err
		}
	}
	return sr.Record(a.ID, cycle.Completed{})
}

// catchUp moves a job to the base that it would start from now.
func (sr *Runner) catchUp(ctx context.Context, a Assignment) error {
	base, err := sr.baseFor(ctx, a)
	if err != nil {
		return err
	}
	if base == a.Base || a.Dirty {
		return sr.Note(a.ID, cycle.Rebased{Base: a.Base})
	}
	return sr.rebase(ctx, a, base, stored.Ahead{})
}

func (sr *Runner) rebase(ctx context.Context, a Assignment, tip string, follows stored.Ahead) error {
	own := a.OwnWork()
	merged, err := sr.Repo.Rebase(ctx, own.Base, own.Tree, tip)
	if err != nil {
		return err
	}
	tipTree, err := sr.Repo.TreeOf(ctx, tip)
	if err = errors.Join(err, sr.Keep(ctx, a.Job, merged.Tree), sr.Keep(ctx, a.Job, tip)); err != nil {
		return err
	}
	return sr.Note(a.ID, cycle.Rebased{Branch: a.Branch, Base: tip, BaseTree: tipTree, Tree: merged.Tree, Conflicts: merged.Conflicts, Follows: follows})
}

// publish puts the job's commit on its branch.
func (sr *Runner) publish(ctx context.Context, a Assignment) error {
	if !sr.fastForwards(a) {
		return sr.Repo.SetBranch(ctx, sr.landingBranch(a), a.Commit)
	}
	err := sr.Files.FastForward(ctx, a)
	if _, inTheWay := errors.AsType[*repo.InTheWayError](err); inTheWay {
		return StuckError{api.HoldCheckout, fmt.Sprintf("It has passed, but cannot land: %s. Then retry.", strings.TrimSuffix(err.Error(), "."))}
	}
	if busy, ok := errors.AsType[*repo.BusyError](err); ok {
		return sr.awaitUser(ctx, a, busy)
	}
	return err
}

// awaitUser gives up the commit and waits for the user's rebase or merge to end.
// Anything may happen to the task meanwhile, so the landing then starts over.
func (sr *Runner) awaitUser(ctx context.Context, a Assignment, busy *repo.BusyError) error {
	if err := sr.Clear(a.Job, cycle.Clear{}); err != nil {
		return err
	}
	sr.Waiting(a.ID, "your git "+busy.Doing, "landing waits: "+busy.Error())
	pause := busyPoll
	if !sr.Repo.Busy(ctx, a.Branch) {
		// Only another try can tell when unmerged files have been resolved.
		pause = 20 * busyPoll
	}
	for waiting := true; waiting; waiting = sr.Repo.Busy(ctx, a.Branch) {
		if err := sleep.For(ctx, pause); err != nil {
			return err
		}
	}
	return cycle.ErrNotCleared
}

// complete does what follows a landing, and marks the task done.
func (sr *Runner) complete(ctx context.Context, a Assignment) error {
	completed := cycle.Completed{Commit: a.Commit, Branch: sr.landingBranch(a)}
	for _, err := range sr.announce(ctx, a) {
		if ctx.Err() != nil {
			return err
		}
		completed.Problems = append(completed.Problems, err.Error())
		sr.Complain("after landing", err)
	}
	return sr.Record(a.ID, completed)
}
