package workspace

import (
	"context"
	"errors"
	"fmt"
	"os"

	"taskwarden/loop/internal/repo"
	"taskwarden/loop/internal/sys/fspath"
	"taskwarden/loop/internal/sys/phrase"
	"taskwarden/loop/internal/sys/proc"
)

// MismatchError says that a fresh checkout of a tree does not stage to that
// tree, so any commit from it would hold changes that nobody made.
type MismatchError struct{ Files []string }

func (e *MismatchError) Error() string {
	return fmt.Sprintf("a fresh checkout already differs from its commit in %s; "+
		"if line ends or filters are the cause, run git add --renormalize . and commit", phrase.Some(e.Files, 5))
}

// Reset puts HEAD at base and the files at tree, with the difference staged.
// HEAD is a branch of the given name, or is detached if that is "".
// Untracked files go and ignored ones stay. It makes the workspace if that is
// missing or broken, and then reports it as fresh: without any ignored file.
// An agent's stash and side branches are saved first, under refs/taskwarden/saved/,
// and the stash stays in the workspace until DropStash.
// The error may be a *MismatchError.
func (w *Workspace) Reset(ctx context.Context, branch, base, tree string) (fresh bool, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if _, err := repo.RefName(repo.BranchPrefix, branch); err != nil && branch != "" {
		return false, err
	}
	if _, err := w.repo.ReadCommit(ctx, base); err != nil {
		return false, err
	}
	if err := errors.Join(w.repo.CheckTree(ctx, tree), w.claim()); err != nil {
		return false, err
	}
	if files, _ := os.ReadDir(w.Dir); len(files) == 0 {
		fresh = true
	}
	stashed, err := w.saveAside(ctx)
	if err != nil {
		return false, err
	}
	for _, remedy := range []func() error{nil, w.dropIndex, w.empty} {
		if remedy != nil {
			if err := remedy(); err != nil {
				return fresh, err
			}
			fresh = fresh || !fspath.Lexists(w.Dir)
		}
		err = w.reset(ctx, branch, base, tree, stashed)
		_, mismatch := errors.AsType[*MismatchError](err)
		_, submodule := errors.AsType[*submoduleError](err)
		// Emptying the folder costs its caches, and would mend neither of these.
		if err == nil || ctx.Err() != nil || submodule || mismatch && remedy != nil {
			break
		}
	}
	if err != nil {
		w.staged = ""
		return fresh, fmt.Errorf("prepare the workspace %s: %w", w.Dir, err)
	}
	return fresh, nil
}

// dropIndex makes the next checkout write every file.
func (w *Workspace) dropIndex() error {
	w.staged = ""
	return os.RemoveAll(w.index())
}

func (w *Workspace) empty() error { return errors.Join(w.dropIndex(), proc.RemoveAll(w.Dir)) }

func (w *Workspace) reset(ctx context.Context, branch, base, tree string, stashed stash) error {
	if err := os.MkdirAll(w.Dir, 0o700); err != nil {
		return err
	}
	if err := w.loadSettings(ctx); err != nil {
		return err
	}
	if w.staged != tree || !w.unchanged(ctx) {
		if err := w.checkOut(ctx, tree); err != nil {
			return err
		}
	}
	w.staged = tree
	return w.writeGitFolder(ctx, branch, base, stashed)
}

// unchanged asks one git whether the files are just those of our index, as after most checks.
// It cannot see into a submodule.
func (w *Workspace) unchanged(ctx context.Context) bool {
	if mayHaveGitlinks(w.index()) {
		return false
	}
	stray, err := w.git(w.index()).Run(ctx, "ls-files", "--modified", "--others", "--directory", "--exclude-standard")
	return err == nil && len(stray) == 0
}

// checkOut makes the files match tree, and proves it.
func (w *Workspace) checkOut(ctx context.Context, tree string) error {
	w.staged = ""
	g := w.git(w.index())
	_ = os.Remove(w.index() + ".lock")
	if err := g.Do(ctx, "read-tree", "--reset", "-u", tree); err != nil {
		return err
	}
	if w.unchanged(ctx) {
		if read := w.readIndex(w.index()); read != nil {
			w.known = knownTree{read.digest, tree}
		}
		return nil
	}
	if err := g.Do(ctx, "clean", "-ffdq"); err != nil {
		return err
	}
	links, err := w.gitlinks(ctx, w.index())
	if err != nil {
		return err
	}
	if err := w.resetSubmodules(ctx, links); err != nil {
		return err
	}
	got, err := w.stage(ctx, w.index())
	if err != nil {
		return err
	}
	if got != tree {
		files, err := w.repo.ChangedFiles(ctx, tree, got)
		return errors.Join(err, &MismatchError{files})
	}
	return nil
}
