package step

import (
	"context"
	"errors"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/loop/internal/project/config"
	"taskwarden/loop/internal/schedule"
	"taskwarden/loop/internal/step/proof"
	"taskwarden/loop/internal/worker"
	"taskwarden/loop/internal/worker/remote"
)

// prove makes the proof of a tree that has passed these checks. A revert is no agent's work, and gets none.
func (sr *Runner) prove(ctx context.Context, a Assignment, w worker.Worker, watch *watch, list string, checks []config.Check, coverage []worker.File) (*stored.Proved, error) {
	if !sr.Config().Proof.Enabled || a.Kind == api.KindRevert || a.Empty() {
		return nil, nil
	}
	// The proof takes an order that fails for something that it cannot prove. A lost worker must not pass for that.
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	made, findings, err := proof.Make(ctx, proof.Change{
		Repo: sr.Repo, From: a.BaseTree, To: a.Tree, Task: a.Queued, Checks: checks, Coverage: coverage,
		RedBase: a.RedBase || a.Queued.Has(schedule.TagMendBase), Settings: sr.Config().Proof, Policy: sr.policiesFor(a.Queued).Policy,
		WasUnproven: a.WasUnproven(), Earlier: a.EarlierProof(list), EarlierFindings: a.OfProof,
		Run: func(ctx context.Context, order worker.Order) (worker.Result, error) {
			result, err := sr.RunOrder(ctx, w, order, watch.streamFor(order))
			if failure, ok := errors.AsType[*remote.Failure](err); ok && failure.Kind != remote.Doubtful {
				giveUp(failure)
			}
			return result, err
		},
	})
	if cause := context.Cause(ctx); WorkerFailed(cause) {
		return nil, cause
	}
	return &stored.Proved{Proof: made, Findings: findings}, err
}
