package step

import (
	"context"
	"errors"
	"fmt"
	"time"

	"taskwarden/loop/internal/cycle"
	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/loop/internal/repo"
	"taskwarden/loop/internal/schedule"
	"taskwarden/loop/internal/sys/sleep"
	"taskwarden/loop/internal/worker"
	"taskwarden/taskw"
)

// Start claims the job's task and gives it a workspace at its base.
func (sr *Runner) Start(ctx context.Context, a Assignment) error {
	prepared := cycle.Prepared{Branch: a.Target}
	var refusal error
	err := sr.together(a.ID, func() error {
		refusal = sr.Claim(ctx, a.Task)
		return nil
	}, func() (err error) {
		if prepared.Base, err = sr.baseFor(ctx, a); err != nil {
			return err
		}
		if prepared.BaseTree, err = sr.Repo.TreeOf(ctx, prepared.Base); err != nil {
			return err
		}
		if a.Undoes == nil {
			prepared.Tree, err = sr.Files.FirstTree(ctx, a, prepared.BaseTree)
		} else {
			var merged repo.Merged
			if merged, err = sr.Undone(ctx, prepared.Base, a.Undoes.Commit); err == nil {
				prepared.Tree, prepared.Conflicts, err = merged.Tree, merged.Conflicts, sr.Keep(ctx, a.Job, merged.Tree)
			}
		}
		if err != nil {
			return err
		}
		return sr.worker(a.Job).Open(ctx, worker.Place{Job: a.ID, Branch: a.Target, Base: prepared.Base, Tree: prepared.Tree})
	})
	if err != nil {
		return err
	}
	if errors.Is(refusal, taskw.ErrClaimed) || errors.Is(refusal, taskw.ErrFinished) || errors.Is(refusal, taskw.ErrNotFound) {
		return sr.Record(a.ID, cycle.Withdrawn{Why: refusal.Error()})
	}
	if refusal != nil {
		return refusal
	}
	return sr.Note(a.ID, prepared)
}

// baseFor returns the commit that a job starts from.
func (sr *Runner) baseFor(ctx context.Context, a Assignment) (base string, err error) {
	if cycle.Kinds[a.Kind].OnUsersFiles {
		base, err = sr.Files.Snapshot(ctx, a.Job)
	} else if sr.offers(a) {
		base, err = sr.forgeBase(ctx, a.Job, a.Target)
	} else if stack, _ := sr.stackOf(ctx, a); stack != nil {
		base, err = sr.Repo.MergeBases(ctx, stack...)
	} else {
		base, err = sr.Repo.Tip(ctx, a.Target)
	}
	if err != nil {
		return "", err
	}
	// The user may rewrite the branch, and git then prunes what the work stands on.
	return base, sr.Keep(ctx, a.Job, base)
}

// OpenWorkspace returns the job's worker, with the job's work in its workspace. What an
// interrupted agent, or a person during a hold, has added there stays.
func (sr *Runner) OpenWorkspace(ctx context.Context, job *stored.Job) (worker.Worker, error) {
	w, place := sr.worker(job), placeOf(job)
	if job.Dirty && (job.Step.Writes() || job.Hold != nil) || job.Hold != nil && job.Placed == job.Tree {
		place.KeepFiles = true
		if err := w.Open(ctx, place); !errors.Is(err, worker.ErrLost) {
			return w, err
		}
	}
	return w, w.Open(ctx, placeOf(job))
}

func placeOf(job *stored.Job) worker.Place {
	return worker.Place{Job: job.ID, Branch: job.Branch, Base: job.Base, Tree: job.Tree}
}

// Snapshot takes the workspace's tree as the job's work.
func (sr *Runner) Snapshot(ctx context.Context, w worker.Worker, job *stored.Job) (string, error) {
	tree, err := w.Snapshot(ctx)
	if err != nil {
		return "", err
	}
	return sr.adopt(ctx, job, tree)
}

// adopt takes the queue's own files out of a worker's tree, and keeps the rest from gc.
func (sr *Runner) adopt(ctx context.Context, job *stored.Job, tree string) (_ string, err error) {
	if tree == job.Tree {
		return tree, nil
	}
	if tree, err = sr.WithoutBookkeeping(ctx, tree, job.BaseTree); err != nil {
		return "", err
	}
	return tree, sr.Keep(ctx, job, tree)
}

// HeldTree returns what a held job's workspace holds of its work, or "".
func (sr *Runner) HeldTree(ctx context.Context, job *stored.Job) (string, error) {
	if job.Hold == nil || job.Base == "" || !job.MakesTree() || !job.Dirty && job.Placed != job.Tree {
		return "", nil
	}
	return sr.treeAsLeft(ctx, job)
}

// treeAsLeft takes the workspace's files as they are. It returns "" if they are gone.
func (sr *Runner) treeAsLeft(ctx context.Context, job *stored.Job) (string, error) {
	if job.Worker.Remote {
		return sr.handedBack(ctx, job)
	}
	w, place := sr.worker(job), placeOf(job)
	place.KeepFiles = true
	if err := w.Open(ctx, place); errors.Is(err, worker.ErrLost) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	return sr.Snapshot(ctx, w, job)
}

// shelve leaves a held or offered job its tree and no checkout, unless its workspace holds more than that tree.
// The caller is the job's effect, or has parked it.
func (sr *Runner) shelve(ctx context.Context, job *stored.Job) error {
	if job == nil || job.Hold == nil && !job.Offered() || job.Slot == 0 || job.Taken || job.Worker.Remote && job.Dirty {
		return nil
	}
	if tree, err := sr.HeldTree(ctx, job); err != nil || tree != "" && tree != job.Tree {
		return err
	}
	return sr.worker(job).Shelve(ctx)
}

func keptAs(job int) string { return fmt.Sprint("jobs/", job) }

// Keep protects one of a job's trees or commits from git's collection.
func (sr *Runner) Keep(ctx context.Context, job *stored.Job, tree string) error {
	return sr.Repo.Keep(ctx, fmt.Sprintf("%s/%.12s", keptAs(job.ID), tree), tree)
}

// ForgetTrees lets git collect a job's trees.
func (sr *Runner) ForgetTrees(job int) {
	sr.Complain("refs", sr.Repo.Forget(context.Background(), keptAs(job)))
}

// watchFiles tells the schedule which files an agent is changing, until ctx ends.
func (sr *Runner) watchFiles(ctx context.Context, w worker.Worker, job *stored.Job) {
	least, noted := 500*time.Millisecond, ""
	if job.Worker.Remote {
		// Each look may bring a pack over the link.
		least = 3 * time.Second
	}
	for pause := least; ; {
		if sleep.For(ctx, pause) != nil {
			return
		}
		began := time.Now()
		if tree, err := w.Snapshot(ctx); err == nil && tree != noted {
			sr.noteFiles(ctx, job, tree)
			noted = tree
		}
		pause = max(least, 20*time.Since(began))
	}
}

func (sr *Runner) noteFiles(ctx context.Context, job *stored.Job, tree string) {
	files, err := sr.Repo.ChangedFiles(ctx, job.BaseTree, tree)
	if err == nil {
		sr.Tell(schedule.Touched{Job: job.ID, Files: files})
	}
}
