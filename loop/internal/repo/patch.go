package repo

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// UserTree returns a commit, on top of HEAD, of all that git add -A would stage
// in the user's checkout. It changes neither their index nor their files, and
// the caller should Keep it. With nothing uncommitted, it returns HEAD.
func (r *Repo) UserTree(ctx context.Context) (string, error) {
	head, err := r.objects.contents(ctx, "HEAD")
	if errors.Is(err, errMissing) {
		return "", ErrNoCommit
	} else if err != nil {
		return "", err
	}
	r.landing.Lock()
	defer r.landing.Unlock()
	_, tree, done, err := r.stageUserFiles(ctx)
	if err != nil {
		return "", err
	}
	defer done()
	if tree == parseCommit(head.data).tree {
		return head.hash, nil
	}
	return r.scaffold(ctx, tree, head.hash, "Uncommitted work")
}

// stageUserFiles stages into a copy of the user's index, which g uses until
// done. It takes the forced files even if they are ignored.
func (r *Repo) stageUserFiles(ctx context.Context, forced ...string) (g git, tree string, done func(), err error) {
	dir, err := r.private()
	if err != nil {
		return g, "", nil, err
	}
	if dir, err = os.MkdirTemp(dir, "user-"); err != nil {
		return g, "", nil, err
	}
	done = func() { _ = os.RemoveAll(dir) }
	index := filepath.Join(dir, "index")
	g = r.git().withIndex(index)
	if err = copyIndex(os.Open, filepath.Join(r.gitDir, "index"), index); err == nil || errors.Is(err, fs.ErrNotExist) {
		err = g.do(ctx, "add", "--all")
	}
	if err == nil && len(forced) > 0 {
		err = g.paths(forced).do(ctx, "update-index", "--add", "-z", "--stdin")
	}
	if err == nil {
		tree, err = g.line(ctx, "write-tree")
	}
	if err != nil {
		done()
	}
	return g, tree, done, err
}

// ApplyPatch merges the change between two trees or commits into the user's
// files, wholly or not at all, and leaves their index alone. It is safe to
// repeat. The error may be a *ConflictError or an *InTheWayError.
func (r *Repo) ApplyPatch(ctx context.Context, from, to string) error {
	r.landing.Lock()
	defer r.landing.Unlock()
	if err := r.Settle(ctx); err != nil {
		return err
	}
	patch, err := r.changes(ctx, from, to)
	if err != nil {
		return err
	}
	var present []string
	for _, c := range patch {
		if c.from == (entry{}) && isFile(r.Top, c.path) {
			present = append(present, c.path)
		}
	}
	g, now, done, err := r.stageUserFiles(ctx, present...)
	if err != nil {
		return err
	}
	defer done()
	merged, err := r.Rebase(ctx, from, to, now)
	if err != nil || merged.Tree == now && len(merged.Conflicts) == 0 {
		return err
	}
	if len(merged.Conflicts) > 0 {
		return &ConflictError{merged.Conflicts}
	}
	changes, err := r.changes(ctx, now, merged.Tree)
	if err != nil {
		return err
	}
	if files := r.ignoredInTheWay(changes); len(files) > 0 {
		return &InTheWayError{files}
	}
	manners := r.mannersOf(changes)
	// This refuses, before it writes anything, if a file has changed since it was staged.
	if err := r.protected(g.config("core.sparseCheckout=false"), "read-tree", "-m", "-u", now, merged.Tree); err != nil {
		return err
	}
	for c, was := range manners {
		r.restoreManner(context.WithoutCancel(ctx), c, was)
	}
	return nil
}

// ignoredInTheWay finds what read-tree would overwrite without a word: whatever
// is at, above or under an added path and is not itself part of the change.
func (r *Repo) ignoredInTheWay(changes []change) []string {
	known := map[string]bool{}
	for _, c := range changes {
		known[c.path] = c.from != entry{}
	}
	var files []string
	report := func(path string) {
		if !known[path] {
			known[path], files = true, append(files, path)
		}
	}
	for _, c := range changes {
		if c.from != (entry{}) {
			continue
		}
		for dir := range parents(c.path) {
			if info, err := os.Lstat(filepath.Join(r.Top, dir)); err == nil && !info.IsDir() {
				report(dir)
			}
		}
		_ = filepath.WalkDir(filepath.Join(r.Top, c.path), func(path string, found fs.DirEntry, err error) error {
			if err == nil && !found.IsDir() {
				relative, _ := filepath.Rel(r.Top, path)
				report(relative)
			}
			return nil
		})
	}
	return files
}

// isFile reports whether git could add path: it is no folder, and not beyond a link.
func isFile(top, path string) bool {
	for dir := range parents(path) {
		if info, err := os.Lstat(filepath.Join(top, dir)); err != nil || !info.IsDir() {
			return false
		}
	}
	info, err := os.Lstat(filepath.Join(top, path))
	return err == nil && (info.Mode().IsRegular() || info.Mode()&fs.ModeSymlink != 0)
}
