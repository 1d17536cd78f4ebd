package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle"
	"taskwarden/loop/internal/repo"
)

// revert undoes a landed task with a commit of its own, and reopens it.
func (e *Engine) revert(ctx context.Context, ref api.Ref) (api.Receipt, error) {
	t, err := e.lookUp(ctx, ref.ID)
	if err != nil {
		return api.Receipt{}, err
	}
	e.mu.Lock()
	closure := e.state.Closures[t.key]
	e.mu.Unlock()
	switch {
	case t.task == nil || closure.Commit == "" || closure.Reverted:
		return api.Receipt{}, api.Errorf(api.ExitUsage, "%s has no landed commit to undo", t.label)
	case t.open:
		return api.Receipt{}, api.Errorf(api.ExitUsage, "%s is open again; close it with `taskwarden done` first", t.label)
	}
	commit, err := e.undo(ctx, t, closure)
	if err != nil {
		return api.Receipt{}, fmt.Errorf("%s was not reverted: %w", t.label, err)
	}
	err = e.write(ctx, 0, t.key, cycle.Reverted{Task: t.key, Commit: commit})
	return api.Receipt{Message: fmt.Sprintf("reverted %.12s with %.12s on %s; %q is pending again", closure.Commit, commit, closure.Branch, t.task.Description)}, err
}

func (e *Engine) undo(ctx context.Context, t target, closure cycle.Closure) (string, error) {
	landed := closure.Commit
	if has, _ := e.Repo.Contains(ctx, closure.Branch, landed); !has {
		if landed, _ = e.Repo.FindTask(ctx, closure.Branch, "", t.key); landed == "" {
			return "", fmt.Errorf("%.12s is no longer on %s; reopen the task, then retry it", closure.Commit, closure.Branch)
		}
	}
	tip, err := e.Repo.Tip(ctx, closure.Branch)
	if err != nil {
		return "", err
	}
	merged, err := e.Repo.RevertTree(ctx, tip, landed)
	if err != nil {
		return "", err
	}
	if conflicts := slices.DeleteFunc(merged.Conflicts, func(file string) bool { return slices.Contains(e.liveFiles(), file) }); len(conflicts) > 0 {
		return "", fmt.Errorf("later commits changed %s too; use `git revert %.12s` and resolve that", strings.Join(conflicts, ", "), landed)
	}
	tree, err := e.withoutBookkeeping(ctx, merged.Tree, tip)
	if err != nil {
		return "", err
	}
	commit, err := e.Repo.Commit(ctx, repo.Change{Parent: tip, Tree: tree, Message: fmt.Sprintf("Revert %q\n\nThis reverts commit %s.", t.task.Description, landed)})
	if err != nil {
		return "", err
	}
	return commit, e.Repo.Land(ctx, closure.Branch, tip, commit, e.liveFiles()...)
}
