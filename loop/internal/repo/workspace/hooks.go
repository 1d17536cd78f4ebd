package workspace

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"taskwarden/loop/internal/repo"
	"taskwarden/loop/internal/repo/git"
	"taskwarden/loop/internal/sys/fileio"
	"taskwarden/loop/internal/sys/fspath"
)

// Hooks says what git commit would run in the user's checkout.
type Hooks struct {
	// Any says that there is a commit hook, as a file or in git's settings.
	Any bool
	// Dir is the hooks' folder if that lies outside the git folder, else "".
	// RunHooks needs it to be readable at this path.
	Dir string
}

// Runner runs a command with the workspace as its working folder. It returns
// stdout and stderr together, and an error only if the command could not run to its end.
type Runner func(ctx context.Context, argv []string) (output string, exit int, err error)

// HookError says that a commit hook turned the change down, or changed it.
// The workspace is as the hook left it.
type HookError struct {
	Output string
	Exit   int
	// Changed is the workspace's tree if the hook changed its files, else "".
	Changed string
}

func (e *HookError) Error() string {
	if e.Exit == 0 {
		return "a commit hook changed the files after they were checked"
	}
	return fmt.Sprintf("a commit hook refused the commit: %.2000s", strings.TrimSpace(e.Output))
}

var commitHooks = []string{"pre-commit", "prepare-commit-msg", "commit-msg", "post-commit"}

// FindHooks finds the checkout's commit hooks.
func FindHooks(ctx context.Context, r *repo.Repo) (Hooks, error) {
	s, err := r.Settings(ctx)
	if err != nil {
		return Hooks{}, err
	}
	var hooks Hooks
	// A folder that holds the repository or the home folder is too much to show.
	dir := fspath.Real(s.HooksDir)
	wide := fspath.Within(r.Top, dir) || fspath.Within(r.CommonDir, dir) || fspath.Within(fspath.Real(os.Getenv("HOME")), dir)
	if !wide && !fspath.Within(dir, r.CommonDir) && fspath.Lexists(dir+"/") {
		hooks.Dir = dir
	}
	hooks.Any = slices.ContainsFunc(commitHooks, s.HasHook)
	return hooks, nil
}

// RunHooks resets the workspace and has git commit the change in its own git
// folder. It returns the message for Commit, as the hooks left it. They are the
// hooks of the user's checkout, so a change cannot switch off those that judge
// it. Without any, it touches nothing. The error may be a *HookError.
func (w *Workspace) RunHooks(ctx context.Context, branch, base, tree, message, task string, run Runner) (string, error) {
	message = repo.CommitMessage(message, task)
	hooks, err := FindHooks(ctx, w.repo)
	if err != nil || !hooks.Any {
		return message, err
	}
	if _, err := w.Reset(ctx, branch, base, tree); err != nil {
		return "", err
	}
	if err := w.installHooks(hooks, message); err != nil {
		return "", fmt.Errorf("copy the commit hooks: %w", err)
	}
	output, exit, err := run(ctx, []string{
		"git", "-c", "i18n.commitEncoding=UTF-8",
		"commit", "--quiet", "--allow-empty", "--no-gpg-sign", "--cleanup=whitespace", "--file", ".git/" + draftName,
	})
	if err != nil {
		return "", fmt.Errorf("run the commit hooks: %w", err)
	}
	if exit == 0 {
		made, err := w.agentCommit(ctx)
		if err != nil || made.Tree == tree {
			return made.Message, err
		}
	}
	refusal := &HookError{Output: output, Exit: exit}
	if left, err := w.Snapshot(ctx); err == nil && left != tree {
		refusal.Changed = left
	}
	return "", refusal
}

const draftName = "TASKWARDEN_MSG"

// installHooks readies the workspace's git folder for git commit. The next Reset undoes it.
func (w *Workspace) installHooks(hooks Hooks, message string) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	dir, err := w.gitFolder()
	if err != nil {
		return err
	}
	defer dir.Close()
	// A hook elsewhere may hand over to those in the git folder, so these are always there.
	err = w.copyResolved(dir, "hooks", filepath.Join(w.repo.CommonDir, "hooks"), 0)
	// Hook managers keep what they have downloaded in info.
	info, _ := os.ReadDir(filepath.Join(w.repo.CommonDir, "info"))
	for _, file := range info {
		if name := filepath.Join("info", file.Name()); file.IsDir() || strings.Contains(file.Name(), ".") {
			err = errors.Join(err, w.copyResolved(dir, name, filepath.Join(w.repo.CommonDir, name), 0))
		}
	}
	config := w.agentConfig()
	switch inside, _ := filepath.Rel(w.repo.CommonDir, fspath.Real(w.settings.HooksDir)); {
	case hooks.Dir != "":
		config = append(config, git.Setting{Key: "core.hookspath", Value: hooks.Dir})
	case w.settings.Values["core.hookspath"] == "":
	case filepath.IsLocal(inside) && inside != ".":
		config = append(config, git.Setting{Key: "core.hookspath", Value: filepath.Join(".git", inside)})
		err = errors.Join(err, w.copyResolved(dir, inside, w.settings.HooksDir, 0))
	default:
		config = append(config, git.Setting{Key: "core.hookspath", Value: ".git/commit-hooks"})
		for _, hook := range append(slices.Clip(commitHooks), "pre-push") {
			err = errors.Join(err, w.copyResolved(dir, "commit-hooks/"+hook, filepath.Join(w.settings.HooksDir, hook), 0))
		}
	}
	return errors.Join(err, fileio.Replace(dir, "config", strings.NewReader(git.ConfigText(config)), 0o666), fileio.Replace(dir, draftName, strings.NewReader(message), 0o666))
}

// maxLinkDepth ends a folder that links to itself.
const maxLinkDepth = 8

// copyResolved copies a file or a folder into the workspace's git folder, through links.
// A link to a project's file stays one while the workspace has that file unchanged,
// since a script may look for its neighbours.
func (w *Workspace) copyResolved(dir *os.Root, name, source string, depth int) error {
	info, err := os.Stat(source)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, unix.ELOOP), depth > maxLinkDepth, strings.HasSuffix(name, ".sample"), filepath.Base(name) == ".git":
		return nil
	case err != nil:
		return err
	case info.IsDir():
		found, err := os.ReadDir(source)
		for _, file := range found {
			err = errors.Join(err, w.copyResolved(dir, filepath.Join(name, file.Name()), filepath.Join(source, file.Name()), depth+1))
		}
		return err
	case !info.Mode().IsRegular():
		return nil
	}
	source = fspath.Real(source)
	if file, _ := filepath.Rel(w.repo.Top, source); filepath.IsLocal(file) && !fspath.Within(source, w.repo.CommonDir) && fspath.IsFileIn(w.Dir, file) {
		twin := filepath.Join(w.Dir, file)
		if there, err := os.Lstat(twin); err == nil && there.Mode()&(fs.ModeType|0o100) == info.Mode()&0o100 && fileio.Same(source, twin) {
			up := strings.Repeat("../", strings.Count(name, "/")+1)
			return errors.Join(dir.MkdirAll(filepath.Dir(name), 0o777), dir.RemoveAll(name), dir.Symlink(up+file, name))
		}
	}
	content, err := os.ReadFile(source)
	if err != nil {
		return err
	}
	return fileio.Replace(dir, name, bytes.NewReader(content), info.Mode().Perm())
}

const scratchRemote = "taskwarden-rehearsal."

// rehearsal has git go through a push to a scratch repository that stands where the remote does.
// So every version of git runs the hook, wherever it is set, with its usual input.
const rehearsal = `set -e; scratch=$(mktemp -d -t ` + scratchRemote + `XXXXXX)
git init --quiet --bare --object-format="$(git rev-parse --show-object-format)" "$scratch"
printf '%s\n' "$PWD/.git/objects" >"$scratch/objects/info/alternates"
[ -z "$3" ] || git -C "$scratch" update-ref "$2" "$3"
GIT_LFS_SKIP_PUSH=1 exec git -c "url.$scratch.insteadOf=` + git.NoPushURL + `" push --dry-run --force --quiet --no-follow-tags -- "$1" "$2:$2"`

// RunPushHook sets the workspace to the commit that is to be pushed, and has the checkout's pre-push hook judge it there.
func (w *Workspace) RunPushHook(ctx context.Context, push repo.Pushing, tree string, run Runner) error {
	hooks, err := FindHooks(ctx, w.repo)
	if err != nil {
		return err
	}
	if _, err := w.Reset(ctx, push.Branch, push.Commit, tree); err != nil {
		return err
	}
	if err := w.installHooks(hooks, ""); err != nil {
		return fmt.Errorf("copy the hooks: %w", err)
	}
	output, exit, err := run(ctx, []string{"sh", "-c", rehearsal, "sh", push.Remote, repo.BranchPrefix + push.Branch, push.Before})
	if err == nil && exit != 0 {
		// git's own complaint names the scratch repository, which would only puzzle.
		said := slices.DeleteFunc(slices.Collect(strings.Lines(output)), func(line string) bool { return strings.Contains(line, scratchRemote) })
		err = fmt.Errorf("the pre-push hook refused: %.2000s", strings.TrimSpace(strings.Join(said, "")))
	}
	return err
}
