package repo

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"
	"unicode"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"

	"taskwarden/loop/internal/repo/git"
	"taskwarden/loop/internal/sys/lazy"
)

const taskTrailer = "Task: "

// Change is what a commit is made from.
type Change struct {
	Parent, Tree, Message string
	// Merged is a second parent, if any.
	Merged string
	// Task is the value of the Task: trailer. Without one there is no trailer.
	Task string
}

// Commit writes a commit of exactly c.Tree as the user, signed if they sign
// theirs. It moves no branch and runs no hook: see Workspace.RunHooks.
func (r *Repo) Commit(ctx context.Context, c Change) (string, error) {
	if strings.ContainsFunc(c.Task, unicode.IsControl) {
		return "", fmt.Errorf("the task id %q does not fit on a line", c.Task)
	}
	if _, err := r.ReadCommit(ctx, c.Parent); err != nil {
		return "", err
	}
	if err := r.CheckTree(ctx, c.Tree); err != nil {
		return "", err
	}
	parents := []string{c.Parent}
	if c.Merged != "" {
		parents = append(parents, c.Merged)
	}
	return r.writeCommit(ctx, c.Tree, CommitMessage(c.Message, c.Task), parents...)
}

// CheckTree refuses a hash that names no tree.
func (r *Repo) CheckTree(ctx context.Context, tree string) error {
	if err := git.CheckHashes(tree); err != nil {
		return err
	}
	found, err := r.Objects.Info(ctx, tree)
	if err == nil && found.Kind != "tree" {
		return fmt.Errorf("%s is a %s, not a tree", tree, found.Kind)
	}
	return err
}

var (
	blankLines = lazy.Regexp(`\n{3,}`)
	// trailerBlock matches a last paragraph of nothing but "Key: value" lines.
	trailerBlock = lazy.Regexp(`\n(\n[A-Za-z][\w-]*: .*)+$`)
)

// CommitMessage tidies text as git would, and ends it with the task's trailer.
// Other Task: lines go, or an agent could pass another task off as landed.
func CommitMessage(text, task string) string {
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
	text = strings.TrimSpace(blankLines().ReplaceAllString(strings.Join(lines, "\n"), "\n\n"))
	if text == "" {
		text = "Finish a task"
	}
	switch {
	case task == "":
		return text + "\n"
	case !trailerBlock().MatchString(text):
		text += "\n"
	}
	return text + "\n" + taskTrailer + task + "\n"
}

func (r *Repo) writeCommit(ctx context.Context, tree, message string, parents ...string) (string, error) {
	s, err := r.Settings(ctx)
	if err != nil {
		return "", err
	}
	if s.NoIdentity != nil {
		return "", s.NoIdentity
	}
	if sign := s.Enabled("commit.gpgsign"); sign || r.ObjectFormat != "sha1" {
		// Signing runs outside the sandbox, so that no hook needs to see the key.
		args := []string{"commit-tree", tree}
		for _, parent := range parents {
			args = append(args, "-p", parent)
		}
		if sign {
			args = append(args, "--gpg-sign")
		}
		hash, err := r.Git().Config("i18n.commitEncoding=UTF-8").Input([]byte(message)).Line(ctx, args...)
		if err != nil && sign {
			err = fmt.Errorf("sign the commit (the key must work without a terminal; unlock it in its agent): %w", err)
		}
		return hash, err
	}
	commit := object.Commit{
		Author: dated(s.Author, "GIT_AUTHOR_DATE"), Committer: dated(s.Committer, "GIT_COMMITTER_DATE"),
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
