package directive

import (
	"context"
	"errors"
	"slices"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/loop/internal/repo"
	"taskwarden/loop/internal/repo/landing"
	"taskwarden/loop/internal/schedule"
	"taskwarden/loop/internal/step"
)

// Snapshot is the user's files once the directives that are being queued are out of them.
func (h *harvester) Snapshot(ctx context.Context, job *stored.Job) (string, error) {
	checkout, err := h.Steps.CheckoutOf(ctx, job)
	if err != nil {
		return "", err
	}
	h.harvesting.Lock()
	defer h.harvesting.Unlock()
	return landing.UserTree(ctx, checkout, h.Config().Evidence.Secrets)
}

// FirstTree is what a job starts with: its base, less the directive that asked
// for it if that was committed. So the action's commit also removes its comment.
func (h *harvester) FirstTree(ctx context.Context, a step.Assignment, base string) (string, error) {
	if a.Kind != api.KindChange || !a.Queued.Has(schedule.TagDirective) {
		return base, nil
	}
	for _, annotation := range a.Queued.Annotations {
		name := fileOfNote(annotation.Text)
		if name == "" {
			continue
		}
		source, err := h.sourceIn(ctx, base, name)
		if source == nil {
			return base, err
		}
		if own, ok := source.Noted(annotation.Text); ok {
			tree, err := h.Repo.WithFile(ctx, base, name, source.Without([]Found{own}))
			if err != nil {
				return "", err
			}
			return tree, h.Steps.Keep(ctx, a.Job, tree)
		}
	}
	return base, nil
}

// FastForward lands the job's commit. A file of the user's that only lacks
// committed directives is not in its way: it has them back for the moment of the
// merge. So the worst that a crash can do is to leave a directive standing.
func (h *harvester) FastForward(ctx context.Context, a step.Assignment) error {
	land := func() error { return landing.Land(ctx, h.Repo, a.Branch, a.Base, a.Commit, h.Steps.LiveFiles()...) }
	refusal := land()
	blocked, inTheWay := errors.AsType[*repo.InTheWayError](refusal)
	if !inTheWay {
		return refusal
	}
	checkout, err := h.Steps.CheckoutOf(ctx, a.Job)
	if err != nil {
		return refusal
	}
	if branch, _ := checkout.CurrentBranch(ctx); branch != a.Branch {
		return refusal
	}
	h.harvesting.Lock()
	defer h.harvesting.Unlock()
	trees, err := h.aroundMerge(ctx, checkout, a, blocked.Files)
	if err != nil || trees.restored == trees.now {
		return errors.Join(refusal, err)
	}
	whole := context.WithoutCancel(ctx)
	if err := landing.ApplyPatch(whole, checkout, trees.now, trees.restored); err != nil {
		return errors.Join(refusal, err)
	}
	if err := land(); err != nil {
		return errors.Join(err, landing.ApplyPatch(whole, checkout, trees.restored, trees.now))
	}
	h.Complain("landing", landing.ApplyPatch(whole, checkout, a.Commit, trees.harvested))
	return nil
}

// mergeTrees are the user's files now, those with their directives restored,
// and the job's commit less those directives.
type mergeTrees struct{ now, restored, harvested string }

// aroundMerge restores those of the named files that only lack directives.
func (h *harvester) aroundMerge(ctx context.Context, checkout *repo.Repo, a step.Assignment, names []string) (trees mergeTrees, err error) {
	snapshot, err := landing.UserTree(ctx, checkout, h.Config().Evidence.Secrets)
	if err != nil {
		return trees, err
	}
	if trees.now, err = h.Repo.TreeOf(ctx, snapshot); err != nil {
		return trees, err
	}
	trees.restored, trees.harvested = trees.now, a.Commit
	for _, name := range names {
		lost, err := h.lostIn(ctx, name, a.Base, trees.now)
		if lost != nil {
			trees.restored, err = h.Repo.WithFileFrom(ctx, trees.restored, name, a.Base)
		}
		if lost != nil && err == nil {
			trees.harvested, err = h.withoutDirectives(ctx, trees.harvested, name, lost)
		}
		if err != nil {
			return trees, err
		}
	}
	return trees, nil
}

// lostIn returns the directives that a file has lost from one tree to another, if it has no other change.
func (h *harvester) lostIn(ctx context.Context, name, from, to string) ([]Found, error) {
	before, err := h.sourceIn(ctx, from, name)
	if before == nil || len(before.Found) == 0 {
		return nil, err
	}
	after, err := h.sourceIn(ctx, to, name)
	if after == nil {
		return nil, err
	}
	return before.Lost(after), nil
}

// withoutDirectives returns tree less those directives of a file that say the same as the lost ones.
func (h *harvester) withoutDirectives(ctx context.Context, tree, name string, lost []Found) (string, error) {
	source, err := h.sourceIn(ctx, tree, name)
	if source == nil {
		return tree, err
	}
	gone := slices.DeleteFunc(slices.Clone(source.Found), func(found Found) bool { return !slices.ContainsFunc(lost, found.Same) })
	return h.Repo.WithFile(ctx, tree, name, source.Without(gone))
}
