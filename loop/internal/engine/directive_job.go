package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle"
	"taskwarden/loop/internal/directive"
	"taskwarden/loop/internal/repo"
	"taskwarden/loop/internal/schedule"
)

func (e *Engine) plantedPath() string { return e.Path("planted.json") }

// userTree is the user's files once the directives that are being queued are out of them.
func (e *Engine) userTree(ctx context.Context) (string, error) {
	e.harvesting.Lock()
	defer e.harvesting.Unlock()
	return e.Repo.UserTree(ctx)
}

// firstTree is what a job starts with: its base, less the directive that asked
// for it if that was committed. So the action's commit also removes its comment.
func (e *Engine) firstTree(ctx context.Context, a assignment, base string) (string, error) {
	if a.Kind != api.KindChange || !a.task.Has(schedule.TagDirective) {
		return base, nil
	}
	for _, annotation := range a.task.Annotations {
		name := directive.FileOf(annotation.Text)
		if name == "" {
			continue
		}
		source, err := e.sourceIn(ctx, base, name)
		if source == nil {
			return base, err
		}
		if own, ok := source.Noted(annotation.Text); ok {
			tree, err := e.Repo.WithFile(ctx, base, name, source.Without([]directive.Found{own}))
			if err != nil {
				return "", err
			}
			return tree, e.keep(ctx, a.Job, tree)
		}
	}
	return base, nil
}

// notePlanted remembers the directives in a patch that is about to be applied.
func (e *Engine) notePlanted(ctx context.Context, a assignment) error {
	names, err := e.Repo.ChangedFiles(ctx, a.BaseTree, a.Tree)
	if err != nil {
		return err
	}
	e.harvesting.Lock()
	defer e.harvesting.Unlock()
	planted, err := directive.LoadPlanted(e.plantedPath())
	if err != nil {
		return err
	}
	known := len(planted.Lines)
	for _, name := range names {
		var found [2][]directive.Found
		for i, tree := range []string{a.BaseTree, a.Tree} {
			if source, err := e.sourceIn(ctx, tree, name); err != nil {
				return err
			} else if source != nil {
				found[i] = source.Found
			}
		}
		planted.Add(found[0], found[1])
	}
	if len(planted.Lines) == known {
		return nil
	}
	return planted.Save(e.plantedPath())
}

// applyClearedPatch applies a parked job's patch if a person has just let it
// through. They are waiting for it, and it needs no run.
func (e *Engine) applyClearedPatch(ctx context.Context, id int) error {
	job := e.jobNow(id)
	if job == nil || job.Kind != api.KindPatch || job.Step != api.StepLand || job.Hold != nil {
		return nil
	}
	ctx = context.WithoutCancel(ctx)
	err := e.land(ctx, assignment{Job: job})
	if err == nil || errors.Is(err, cycle.ErrNotCleared) {
		return nil
	}
	stuck := stuckOn(job.Step, err)
	return cmp.Or(e.write(ctx, id, job.Task, stuck), api.Errorf(api.ExitPerson, "held (%s): %s", stuck.Reason, stuck.Why))
}

// fastForward lands the job's commit. A file of the user's that only lacks
// committed directives is not in its way: it gets the change, and still lacks them.
// resumed looks for such files at once, as an earlier try may have left them behind.
func (e *Engine) fastForward(ctx context.Context, a assignment, resumed bool) error {
	var refusal error
	if !resumed {
		refusal = e.Repo.Land(ctx, a.Branch, a.Base, a.Commit, e.liveFiles()...)
		if _, inTheWay := errors.AsType[*repo.InTheWayError](refusal); !inTheWay {
			return refusal
		}
	}
	names, now, wanted, err := e.harvestedFiles(ctx, a)
	if err != nil || names == nil && refusal != nil {
		return errors.Join(refusal, err)
	}
	if err := e.Repo.Land(ctx, a.Branch, a.Base, a.Commit, slices.Concat(e.liveFiles(), names)...); err != nil || names == nil {
		return err
	}
	crashPoint()
	return e.Repo.ApplyPatch(context.WithoutCancel(ctx), now, wanted)
}

// harvestedFiles lists the files that the job changes, and that in the checkout only
// lack directives of its base. It returns the user's tree, and that tree with the change in those files.
func (e *Engine) harvestedFiles(ctx context.Context, a assignment) (names []string, now, wanted string, err error) {
	if branch, _ := e.Repo.CurrentBranch(ctx); branch != a.Branch {
		return nil, "", "", nil
	}
	changed, err := e.Repo.ChangedFiles(ctx, a.Base, a.Commit)
	if err == nil {
		now, err = e.userTree(ctx)
	}
	wanted = now
	for i := 0; err == nil && i < len(changed); i++ {
		var lost []directive.Found
		if lost, err = e.lostIn(ctx, changed[i], a.Base, now); lost != nil {
			names = append(names, changed[i])
			wanted, err = e.withLanded(ctx, wanted, changed[i], a.Commit, lost)
		}
	}
	return names, now, wanted, err
}

// lostIn returns the directives that a file has lost from one tree to another, if it has no other change.
func (e *Engine) lostIn(ctx context.Context, name, from, to string) ([]directive.Found, error) {
	before, err := e.sourceIn(ctx, from, name)
	if before == nil || len(before.Found) == 0 {
		return nil, err
	}
	after, err := e.sourceIn(ctx, to, name)
	if after == nil {
		return nil, err
	}
	return before.Lost(after), nil
}

// withLanded returns tree with a file as commit has it, less the lost directives.
func (e *Engine) withLanded(ctx context.Context, tree, name, commit string, lost []directive.Found) (string, error) {
	tree, err := e.Repo.WithFileFrom(ctx, tree, name, commit)
	if err != nil {
		return "", err
	}
	landed, err := e.sourceIn(ctx, commit, name)
	if landed == nil {
		return tree, err
	}
	gone := slices.DeleteFunc(slices.Clone(landed.Found), func(found directive.Found) bool { return !slices.ContainsFunc(lost, found.Same) })
	if len(gone) == 0 {
		return tree, nil
	}
	return e.Repo.WithFile(ctx, tree, name, landed.Without(gone))
}
