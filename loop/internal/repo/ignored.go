package repo

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
)

// ignoredList is what git last said that it ignores in a workspace.
type ignoredList struct {
	paths []string
	at    sighting
}

// Ignored lists the files and folders that an ignore rule keeps out of the tree.
// A folder's name ends in a slash.
func (w *Workspace) Ignored(ctx context.Context) ([]string, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	now, err := w.look(ctx)
	if err != nil {
		return nil, err
	}
	if !w.ignoresNothingNew(ctx, now) {
		if w.ignored.paths, err = w.listIgnored(ctx); err != nil {
			w.ignored = ignoredList{}
			return nil, err
		}
	}
	if w.ignored.at = (sighting{w.staged.tree, now}); w.watch != nil {
		clear(w.watch.made)
	}
	w.ignored.paths = slices.DeleteFunc(w.ignored.paths, func(path string) bool { return !exists(filepath.Join(w.Dir, path)) })
	return slices.Clone(w.ignored.paths), nil
}

// ignoresNothingNew spares asking git when every file made since is in the tree.
func (w *Workspace) ignoresNothingNew(ctx context.Context, now moment) bool {
	last := w.ignored.at
	if last.tree == "" || !w.staged.holdsAt(now) || last.when.watch != now.watch || last.when.version.rules != now.version.rules || len(w.watch.made) >= maxMade {
		return false
	}
	changed, err := w.repo.ChangedFiles(ctx, last.tree, w.staged.tree)
	for path := range w.watch.made {
		if _, staged := slices.BinarySearch(changed, path); !staged && exists(filepath.Join(w.Dir, path)) {
			return false
		}
	}
	return err == nil
}

func (w *Workspace) listIgnored(ctx context.Context) (paths []string, err error) {
	lines, err := w.git(w.index()).list(ctx, "status", "--porcelain", "-z", "--ignored=matching",
		"--untracked-files=all", "--ignore-submodules=all", "--no-renames")
	for _, line := range lines {
		if path, ok := strings.CutPrefix(line, "!! "); ok {
			paths = append(paths, path)
		}
	}
	return paths, err
}

func (w *Workspace) ignoredFolders(ctx context.Context) (folders []string, err error) {
	paths, err := w.listIgnored(ctx)
	for _, path := range paths {
		if folder, ok := strings.CutSuffix(path, "/"); ok {
			folders = append(folders, folder)
		}
	}
	return folders, err
}
