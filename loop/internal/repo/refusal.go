package repo

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"taskwarden/loop/internal/repo/git"
	"taskwarden/loop/internal/sys/lazy"
	"taskwarden/loop/internal/sys/phrase"
	"taskwarden/loop/internal/sys/proc"
)

// ErrMoved says that the branch is no longer where the change was based.
var ErrMoved = errors.New("the branch has moved")

// BusyError says that the user is halfway through a git command on the branch.
type BusyError struct{ Doing, Dir string }

func (e *BusyError) Error() string {
	return fmt.Sprintf("a git %s is under way in %s; finish or abort it", e.Doing, e.Dir)
}

// InTheWayError says that the user's uncommitted files would be overwritten.
type InTheWayError struct{ Files []string }

func (e *InTheWayError) Error() string {
	return fmt.Sprintf("your uncommitted work is in the way: %s; commit it, stash it or move it", phrase.Some(e.Files, 5))
}

// LockedError says that a lock file of git's did not go away.
type LockedError struct{ File string }

func (e *LockedError) Error() string {
	return fmt.Sprintf("git is locked by %s; if no git command is running, remove that file", e.File)
}

// Settle waits for a merge or a patch that an earlier supervisor left running.
func (r *Repo) Settle(ctx context.Context) error { return proc.AwaitProtected(ctx, r.protectedLock()) }

func (r *Repo) protectedLock() string { return filepath.Join(r.CommonDir, "taskwarden", "git", "lock") }

// RunProtected runs a git command that writes to what is the user's.
func (r *Repo) RunProtected(g git.Command, args ...string) error {
	if _, err := r.PrivateDir(); err != nil {
		return err
	}
	ctx := context.Background()
	output, err := proc.Protected(r.protectedLock(), g.Cmd(ctx, args...))
	return explain(git.Failure(ctx, args[0], output, err))
}

var (
	lockMessage = lazy.Regexp(`Unable to create '(.*\.lock)': File exists`)
	// git lists the files in the way indented, or quotes one in a sentence.
	inTheWayMessage = lazy.Regexp(`(?m)^\t(.+)$|^error: (?:Entry|Untracked working tree file|Updating) '(.+)' (?:not uptodate|would )`)
)

// explain turns git's refusals into this package's errors.
func explain(err error) error {
	failed, ok := errors.AsType[*git.Error](err)
	if !ok || git.Exited(err, -1) {
		return err
	}
	if m := lockMessage().FindStringSubmatch(failed.Stderr); m != nil {
		return &LockedError{m[1]}
	}
	var files []string
	for _, m := range inTheWayMessage().FindAllStringSubmatch(failed.Stderr, -1) {
		files = append(files, m[1]+m[2])
	}
	if len(files) > 0 && (git.Said(err, "would be ") || git.Said(err, "would lose") || git.Said(err, "not uptodate")) {
		return &InTheWayError{files}
	}
	return err
}
