package repo

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
)

// checkout is one of the user's work trees.
type checkout struct{ gitDir, top string }

func (c checkout) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(c.gitDir, name))
	return strings.TrimSpace(string(text))
}

// head is the branch that is checked out, or "".
func (c checkout) head(ctx context.Context) (string, error) {
	branch, attached := strings.CutPrefix(c.read("HEAD"), "ref: "+branchPrefix)
	if attached && branch != ".invalid" {
		return branch, nil
	}
	// With reftable, the file is a placeholder.
	ref, err := gitAt(c.gitDir).line(ctx, "symbolic-ref", "--quiet", "HEAD")
	if exited(err, 1) {
		return "", nil
	}
	return shortBranch(ref), err
}

// suspended is the branch that a rebase or a bisection has left and will return to.
func (c checkout) suspended() (branch, doing string) {
	for _, file := range []string{"rebase-merge/head-name", "rebase-apply/head-name"} {
		if ref := c.read(file); strings.HasPrefix(ref, branchPrefix) {
			return shortBranch(ref), "rebase"
		}
	}
	return c.read("BISECT_START"), "bisect"
}

// unfinished names the command that is halfway through on the checked-out branch.
func (c checkout) unfinished(ctx context.Context) string {
	for _, sign := range []struct{ file, doing string }{
		{"rebase-merge", "rebase"}, {"rebase-apply", "rebase or am"}, {"MERGE_HEAD", "merge"},
		{"CHERRY_PICK_HEAD", "cherry-pick"}, {"REVERT_HEAD", "revert"}, {"sequencer/todo", "cherry-pick or revert"},
	} {
		if exists(filepath.Join(c.gitDir, sign.file)) {
			return sign.doing
		}
	}
	// With reftable, these two are not files.
	if exists(filepath.Join(c.gitDir, "reftable")) {
		out, _ := gitIn(c.gitDir, c.top).run(ctx, "rev-list", "--no-walk", "--ignore-missing", "CHERRY_PICK_HEAD", "REVERT_HEAD", "--")
		if len(out) > 0 {
			return "cherry-pick or revert"
		}
	}
	return ""
}

// checkouts lists the user's work trees, ours first.
func (r *Repo) checkouts(s *settings) []checkout {
	all := []checkout{{r.gitDir, r.Top}}
	if r.gitDir != r.CommonDir && !s.enabled("core.bare") && filepath.Base(r.CommonDir) == ".git" {
		all = append(all, checkout{r.CommonDir, filepath.Dir(r.CommonDir)})
	}
	linked, _ := os.ReadDir(filepath.Join(r.CommonDir, "worktrees"))
	for _, name := range linked {
		c := checkout{gitDir: filepath.Join(r.CommonDir, "worktrees", name.Name())}
		if link := c.read("gitdir"); link != "" && c.gitDir != r.gitDir && exists(resolve(c.gitDir, link)) {
			c.top = filepath.Dir(resolve(c.gitDir, link))
			all = append(all, c)
		}
	}
	return all
}

// Busy reports whether the user is halfway through a rebase, a merge or the like on branch.
func (r *Repo) Busy(ctx context.Context, branch string) bool {
	_, err := r.checkoutOf(ctx, branch)
	return errors.As(err, new(*BusyError))
}

// checkoutOf returns the work tree that has branch checked out, or nil. The
// error may be a *BusyError.
func (r *Repo) checkoutOf(ctx context.Context, branch string) (*checkout, error) {
	s, err := r.settings(ctx)
	if err != nil {
		return nil, err
	}
	var found *checkout
	for _, c := range r.checkouts(s) {
		if left, doing := c.suspended(); left == branch {
			return nil, &BusyError{doing, c.top}
		}
		head, err := c.head(ctx)
		if err != nil {
			return nil, err
		}
		if head != branch || found != nil {
			continue
		}
		if doing := c.unfinished(ctx); doing != "" {
			return nil, &BusyError{doing, c.top}
		}
		found = &c
	}
	return found, nil
}
