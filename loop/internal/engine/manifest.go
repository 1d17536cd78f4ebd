package engine

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"taskwarden/loop/internal/debt"
	"taskwarden/taskw"
	"taskwarden/taskw/manifest"
)

// liveFiles are the files of the user's checkout that we keep up, and that no landing overwrites.
func (e *Engine) liveFiles() []string {
	if e.Manifest == nil {
		return []string{debt.ManifestPath, debt.ReportPath}
	}
	return []string{debt.ManifestPath, debt.ReportPath, manifest.Path}
}

// withoutBookkeeping takes back whatever a tree has done to those files since its base.
func (e *Engine) withoutBookkeeping(ctx context.Context, tree, base string) (_ string, err error) {
	for _, file := range e.liveFiles() {
		if tree, err = e.Repo.WithFileFrom(ctx, tree, file, base); err != nil {
			return "", err
		}
	}
	return tree, nil
}

// withBookkeeping adds the task's own completion to its tree, if a tracked manifest is the queue.
func (e *Engine) withBookkeeping(ctx context.Context, a assignment, at time.Time) (string, error) {
	if e.Manifest == nil || a.Task == "" {
		return a.Tree, nil
	}
	content, err := e.Repo.ReadFile(ctx, a.Base, manifest.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return a.Tree, nil
	}
	if err == nil {
		content, err = e.Manifest.Complete(content, taskw.Change{UUID: a.Task, Move: taskw.Done, At: at})
	}
	if err != nil {
		return "", err
	}
	return e.Repo.WithFile(ctx, a.Tree, manifest.Path, content)
}
