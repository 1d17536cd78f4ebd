package repo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
	"golang.org/x/sys/unix"

	"taskwarden/loop/internal/proc"
)

const taskTrailer = "Task: "

// Change is what a commit is made from.
type Change struct {
	Parent, Tree, Message string
	// Task is the value of the Task: trailer. Without one there is no trailer.
	Task string
	// Workspace is where the repository's commit hooks run, if it has any; it is
	// then Reset to Parent and Tree. With none, no hook runs.
	Workspace *Workspace
	// Confined runs git commit, and so the hooks, as it would run a check. With
	// none, they run unconfined.
	Confined Runner
}

// Runner runs a command in dir with exactly env. It returns stdout and stderr
// together, and an error only if the command could not run to its end.
type Runner func(ctx context.Context, dir string, argv, env []string) (output string, exit int, err error)

// HookError says that a commit hook turned the change down, or changed it.
// There is no commit, and the workspace is as the hook left it.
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

// Commit writes a commit of exactly c.Tree as the user, signed if they sign
// theirs. It moves no branch. The error may be a *HookError.
func (r *Repo) Commit(ctx context.Context, c Change) (string, error) {
	if strings.ContainsFunc(c.Task, unicode.IsControl) {
		return "", fmt.Errorf("the task id %q does not fit on a line", c.Task)
	}
	if _, err := r.readCommit(ctx, c.Parent); err != nil {
		return "", err
	}
	if err := r.checkTree(ctx, c.Tree); err != nil {
		return "", err
	}
	s, err := r.settings(ctx)
	if err != nil {
		return "", err
	}
	if s.noIdentity != nil {
		return "", s.noIdentity
	}
	message := commitMessage(c.Message, c.Task)
	if c.Workspace != nil && s.hasCommitHooks() {
		if message, err = c.runHooks(ctx, s, message); err != nil {
			return "", err
		}
		if !slices.Contains(commitInfo{message: message}.tasks(), c.Task) {
			message = commitMessage(message, c.Task)
		}
	}
	return r.writeCommit(ctx, c.Tree, message, c.Parent)
}

func (r *Repo) checkTree(ctx context.Context, tree string) error {
	if err := checkHashes(tree); err != nil {
		return err
	}
	found, err := r.objects.info(ctx, tree)
	if err == nil && found.kind != "tree" {
		return fmt.Errorf("%s is a %s, not a tree", tree, found.kind)
	}
	return err
}

var (
	blankLines = regexp.MustCompile(`\n{3,}`)
	// trailerBlock matches a last paragraph of nothing but "Key: value" lines.
	trailerBlock = regexp.MustCompile(`\n(\n[A-Za-z][\w-]*: .*)+$`)
)

// commitMessage tidies text as git would, and ends it with the task's trailer.
// Other Task: lines go, or an agent could pass another task off as landed.
func commitMessage(text, task string) string {
	text = strings.Map(func(r rune) rune {
		if r == '\ufeff' || unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, text)
	var lines []string
	for line := range strings.Lines(strings.TrimSpace(text)) {
		if _, isTrailer := taskOf(line); !isTrailer || len(lines) == 0 {
			lines = append(lines, strings.TrimRightFunc(line, unicode.IsSpace))
		}
	}
	text = strings.TrimSpace(blankLines.ReplaceAllString(strings.Join(lines, "\n"), "\n\n"))
	if text == "" {
		text = "Finish a task"
	}
	switch {
	case task == "":
		return text + "\n"
	case !trailerBlock.MatchString(text):
		text += "\n"
	}
	return text + "\n" + taskTrailer + task + "\n"
}

func (r *Repo) writeCommit(ctx context.Context, tree, message string, parents ...string) (string, error) {
	s, err := r.settings(ctx)
	if err != nil {
		return "", err
	}
	if s.noIdentity != nil {
		return "", s.noIdentity
	}
	if sign := s.enabled("commit.gpgsign"); sign || r.objectFormat != "sha1" {
		// Signing runs outside the sandbox, so that no hook needs to see the key.
		args := []string{"commit-tree", tree}
		for _, parent := range parents {
			args = append(args, "-p", parent)
		}
		if sign {
			args = append(args, "--gpg-sign")
		}
		hash, err := r.git().config("i18n.commitEncoding=UTF-8").input([]byte(message)).line(ctx, args...)
		if err != nil && sign {
			err = fmt.Errorf("sign the commit (the key must work without a terminal; unlock it in its agent): %w", err)
		}
		return hash, err
	}
	commit := object.Commit{
		Author: dated(s.author, "GIT_AUTHOR_DATE"), Committer: dated(s.committer, "GIT_COMMITTER_DATE"),
		Message: message, TreeHash: plumbing.NewHash(tree),
	}
	for _, parent := range parents {
		commit.ParentHashes = append(commit.ParentHashes, plumbing.NewHash(parent))
	}
	var encoded plumbing.MemoryObject
	if err := commit.Encode(&encoded); err != nil {
		return "", err
	}
	content, _ := encoded.Reader()
	data, _ := io.ReadAll(content)
	return r.store(ctx, plumbing.CommitObject, data)
}

// dated keeps the date that git read from variable, if that is set.
func dated(who object.Signature, variable string) object.Signature {
	if os.Getenv(variable) == "" {
		who.When = time.Now()
	}
	return who
}

func (s *settings) hasCommitHooks() bool {
	return slices.ContainsFunc([]string{"pre-commit", "prepare-commit-msg", "commit-msg", "post-commit"}, func(hook string) bool {
		return unix.Access(filepath.Join(s.hooksDir, hook), unix.X_OK) == nil
	})
}

// runHooks has git commit the change in the workspace's own git folder, and
// returns the message as the hooks left it. They are the hooks of the user's
// checkout, so a change cannot switch off those that judge it.
func (c Change) runHooks(ctx context.Context, s *settings, message string) (string, error) {
	w := c.Workspace
	if _, err := w.Reset(ctx, c.Parent, c.Tree); err != nil {
		return "", err
	}
	draft := filepath.Join(w.Dir, ".git", "TASKWARDEN_MSG")
	if err := os.WriteFile(draft, []byte(message), 0o666); err != nil {
		return "", err
	}
	run := c.Confined
	if run == nil {
		run = unconfined
	}
	output, exit, err := run(ctx, w.Dir, []string{
		"git", "-c", "core.hooksPath=" + s.hooksDir, "-c", "i18n.commitEncoding=UTF-8",
		"commit", "--quiet", "--allow-empty", "--no-gpg-sign", "--cleanup=whitespace", "--file", draft,
	}, proc.Environ())
	if err != nil {
		return "", fmt.Errorf("run the commit hooks: %w", err)
	}
	if exit == 0 {
		made, err := w.agentCommit(ctx)
		if err != nil || made.tree == c.Tree {
			return made.message, err
		}
	}
	refusal := &HookError{Output: output, Exit: exit}
	if left, err := w.Snapshot(ctx); err == nil && left != c.Tree {
		refusal.Changed = left
	}
	return "", refusal
}

func unconfined(ctx context.Context, dir string, argv, env []string) (string, int, error) {
	cmd := proc.Command(ctx, dir, argv...)
	cmd.Env = env
	output, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil || ctx.Err() != nil {
		return "", 0, errors.Join(err, ctx.Err())
	}
	return string(output), cmd.ProcessState.ExitCode(), nil
}
