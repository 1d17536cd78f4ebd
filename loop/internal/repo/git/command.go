// Package git starts git and reads its settings. It also keeps those settings from
// running an agent's code, and from showing the user's credentials to an agent.
package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"taskwarden/loop/internal/sys/fspath"
	"taskwarden/loop/internal/sys/proc"
)

// Command says where and how to run git. Its methods return changed copies.
type Command struct {
	Dir     string
	options []string
	env     []string
	stdin   []byte
}

// Folders are the absolute paths of one checkout: its top folder, the git folder that all
// checkouts share, and its own git folder, which differs from that in a linked worktree.
type Folders struct{ Top, CommonDir, GitDir string }

// Git runs in the user's checkout.
func (f Folders) Git() Command { return In(f.GitDir, f.Top) }

// In names both folders, so that git never looks at a .git in the work tree. It turns
// off core.fsmonitor, whose program may be a tracked file, and so an agent's work.
func In(gitDir, workTree string) Command {
	return Command{Dir: workTree, options: []string{"--git-dir", gitDir, "--work-tree", workTree, "-c", "core.fsmonitor=false"}}
}

// At is for commands that need no work tree.
func At(gitDir string) Command { return Command{Dir: gitDir, options: []string{"--git-dir", gitDir}} }

// Config adds settings of the form key=value.
func (g Command) Config(settings ...string) Command {
	g.options = slices.Clip(g.options)
	for _, setting := range settings {
		g.options = append(g.options, "-c", setting)
	}
	return g
}

// Set is config for a key that may hold an equals sign, which -c cannot take.
func (g Command) Set(key, value string) Command {
	variable := fmt.Sprint("TASKWARDEN_SETTING_", len(g.env))
	g.options = append(slices.Clip(g.options), "--config-env="+key+"="+variable)
	return g.Setenv(variable + "=" + value)
}

// WithIndex stages into an index of ours, which must be whole in one file and
// must trust no cache.
func (g Command) WithIndex(path string) Command {
	return g.Setenv("GIT_INDEX_FILE="+path).Config(
		"core.splitIndex=false", "core.untrackedCache=false", "core.ignoreStat=false",
		"core.safecrlf=false", "submodule.recurse=false")
}

// Setenv adds variables of the form NAME=VALUE.
func (g Command) Setenv(variables ...string) Command {
	g.env = slices.Concat(g.env, variables)
	return g
}

// Input gives git something to read.
func (g Command) Input(stdin []byte) Command {
	g.stdin = stdin
	return g
}

// plainGit is the environment in which git's messages and paths mean what we expect.
var plainGit = []string{
	"LANGUAGE=en", "GIT_TERMINAL_PROMPT=0", "GIT_OPTIONAL_LOCKS=0", "GIT_DIFF_OPTS=",
	"GIT_LITERAL_PATHSPECS=0", "GIT_GLOB_PATHSPECS=0", "GIT_NOGLOB_PATHSPECS=0", "GIT_ICASE_PATHSPECS=0",
}

// Cmd prepares the process, for a caller that handles its streams.
func (g Command) Cmd(ctx context.Context, args ...string) *exec.Cmd {
	cmd := proc.Command(ctx, g.Dir, slices.Concat([]string{"git", "-c", "core.quotePath=false"}, g.options, args)...)
	cmd.Env = slices.Concat(cmd.Env, plainGit, g.env)
	if g.stdin != nil {
		cmd.Stdin = bytes.NewReader(g.stdin)
	}
	return cmd
}

// GcTries is how often a write is tried whose folder among the objects the user's git gc has just removed.
const GcTries = 4

// Run returns git's stdout, also when git fails.
func (g Command) Run(ctx context.Context, args ...string) ([]byte, error) {
	for tries := 1; ; tries++ {
		var stderr complaints
		cmd := g.Cmd(ctx, args...)
		cmd.Stderr = &stderr
		out, err := cmd.Output()
		if err = Failure(ctx, args[0], stderr.Bytes(), err); tries == GcTries || !Said(err, "unable to create temporary file: No such file") {
			return out, err
		}
	}
}

// complaints keeps the start and the end of git's stderr. Package exec would too, but takes 32 KiB for it at each start.
type complaints struct{ bytes.Buffer }

func (c *complaints) ReadFrom(stderr io.Reader) (total int64, err error) {
	const part = 32 << 10
	for {
		n, err := c.Buffer.ReadFrom(io.LimitReader(stderr, part))
		if total += n; n < part || err != nil {
			return total, err
		}
		if text := c.Bytes(); len(text) > 2*part {
			c.Truncate(part + copy(text[part:], text[len(text)-part:]))
		}
	}
}

// Do is Run without the output.
func (g Command) Do(ctx context.Context, args ...string) error {
	_, err := g.Run(ctx, args...)
	return err
}

// Line is Run for output that ends in a line break, which it drops.
func (g Command) Line(ctx context.Context, args ...string) (string, error) {
	out, err := g.Run(ctx, args...)
	return strings.TrimSuffix(string(out), "\n"), err
}

// List runs a command that ends each item with NUL.
func (g Command) List(ctx context.Context, args ...string) ([]string, error) {
	out, err := g.Run(ctx, args...)
	if len(out) == 0 {
		return nil, err
	}
	return strings.Split(strings.TrimSuffix(string(out), "\x00"), "\x00"), err
}

// Paths feeds git a list for its -z --stdin.
func (g Command) Paths(names []string) Command {
	return g.Input([]byte(strings.Join(names, "\x00") + "\x00"))
}

// Error is a failed git command, with what it said.
type Error struct {
	verb, Stderr string
	cause        error
}

// Failure turns a process's error, if there is one, into an *Error, or into the context's if that has ended.
func Failure(ctx context.Context, verb string, stderr []byte, cause error) error {
	if cause == nil {
		return nil
	}
	if ctx.Err() != nil {
		return fmt.Errorf("git %s: %w", verb, ctx.Err())
	}
	return &Error{verb, strings.TrimSpace(string(stderr)), cause}
}

func (e *Error) Unwrap() error { return e.cause }

func (e *Error) Error() string {
	if e.Stderr == "" {
		return fmt.Sprintf("git %s: %v", e.verb, e.cause)
	}
	return fmt.Sprintf("git %s: %.2000s", e.verb, e.Stderr)
}

// Said reports whether err is a git failure that mentions text.
func Said(err error, text string) bool {
	failed, ok := errors.AsType[*Error](err)
	return ok && strings.Contains(failed.Stderr, text)
}

// Exited reports whether err is git's exit with that status; -1 is by a signal.
func Exited(err error, status int) bool {
	exit, ok := errors.AsType[*exec.ExitError](err)
	return ok && exit.ExitCode() == status
}

// CheckHashes keeps text that is no hash from reaching git as an option or a revision.
func CheckHashes(hashes ...string) error {
	for _, hash := range hashes {
		if len(hash) != 40 && len(hash) != 64 || strings.Trim(hash, "0123456789abcdef") != "" {
			return fmt.Errorf("%q is not a full git hash", hash)
		}
	}
	return nil
}

// WithTrueCase overrides a core.ignoreCase that does not hold for g's checkout.
// git would take a file of another letter case for the tracked one, and skip or overwrite it.
func (g Command) WithTrueCase() Command {
	if fspath.Lexists(filepath.Join(g.Dir, ".git")) && !fspath.Lexists(filepath.Join(g.Dir, ".GIT")) {
		return g.Config("core.ignoreCase=false")
	}
	return g
}

// Stream has read take git's output as it comes. If read says that it has had enough, git is ended and cannot fail.
func (g Command) Stream(ctx context.Context, read func(io.Reader) (enough bool), args ...string) error {
	running, stop := context.WithCancel(ctx)
	defer stop()
	var stderr bytes.Buffer
	cmd := g.Cmd(running, args...)
	cmd.Stderr = &stderr
	stdout, err := cmd.StdoutPipe()
	if err := errors.Join(err, cmd.Start()); err != nil {
		return err
	}
	if read(stdout) {
		stop()
		_ = cmd.Wait()
		return nil
	}
	err = cmd.Wait()
	return Failure(ctx, args[0], stderr.Bytes(), err)
}

// CheckIgnore returns those of files that an ignore rule matches, whether or not they are tracked.
func (g Command) CheckIgnore(ctx context.Context, files []string) ([]string, error) {
	// The dot keeps a name from being read as a pathspec's magic.
	ignored, err := g.Input([]byte("./"+strings.Join(files, "\x00./")+"\x00")).List(ctx, "check-ignore", "-z", "--stdin", "--no-index")
	if Exited(err, 1) {
		return nil, nil
	}
	for i := range ignored {
		ignored[i] = strings.TrimPrefix(ignored[i], "./")
	}
	return ignored, err
}
