package step

import (
	"context"

	"taskwarden/loop/internal/cycle/stored"
)

// move takes a job to its place in the landing train.
func (sr *Runner) move(ctx context.Context, a Assignment) error {
	tip, err := sr.Repo.Tip(ctx, a.Branch)
	if err != nil {
		return err
	}
	if a.Move.Ahead == nil {
		return sr.rebase(ctx, a, tip, stored.Ahead{})
	}
	ahead := sr.Job(a.Move.Ahead.Job)
	if ahead == nil {
		// It has landed or been dropped just now, and the next plan knows which.
		return nil
	}
	tree, err := sr.withBookkeeping(ctx, ahead, a.Move.Ahead.Boarded)
	if err != nil {
		return err
	}
	// One commit stands for all that is ahead. With one for each, a train that never
	// empties would grow a second history, and every remote worker would be sent that too.
	base, err := sr.Repo.ScratchCommit(ctx, tree, tip, "The changes ahead in the landing train")
	if err != nil {
		return err
	}
	return sr.rebase(ctx, a, base, stored.Ahead{Job: ahead.ID, Tree: ahead.Tree})
}
