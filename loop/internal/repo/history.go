package repo

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/object"
)

// commitInfo is what we read of a commit.
type commitInfo struct {
	tree    string
	parents []string
	author  object.Signature
	message string
}

func parseCommit(data []byte) commitInfo {
	header, message, _ := strings.Cut(string(data), "\n\n")
	c := commitInfo{message: message}
	for line := range strings.SplitSeq(header, "\n") {
		switch key, value, _ := strings.Cut(line, " "); key {
		case "tree":
			c.tree = value
		case "parent":
			c.parents = append(c.parents, value)
		case "author":
			c.author.Decode([]byte(value))
		}
	}
	return c
}

// tasks lists the values of the Task: lines. They count anywhere after the
// subject, because a squash leaves trailers in the middle, and indents them.
func (c commitInfo) tasks() []string {
	var tasks []string
	_, body, _ := strings.Cut(c.message, "\n")
	for line := range strings.Lines(body) {
		if task, ok := taskOf(line); ok {
			tasks = append(tasks, task)
		}
	}
	return tasks
}

func taskOf(line string) (string, bool) {
	return strings.CutPrefix(strings.TrimSpace(line), taskTrailer)
}

func (r *Repo) readCommit(ctx context.Context, hash string) (commitInfo, error) {
	if err := checkHashes(hash); err != nil {
		return commitInfo{}, err
	}
	found, err := r.objects.contents(ctx, hash)
	if err == nil && found.kind != "commit" {
		err = fmt.Errorf("%s is a %s, not a commit", hash, found.kind)
	}
	return parseCommit(found.data), err
}

// TreeOf is a commit's tree.
func (r *Repo) TreeOf(ctx context.Context, commit string) (string, error) {
	c, err := r.readCommit(ctx, commit)
	return c.tree, err
}

// Contains reports whether commit is in branch's history. A branch or a commit
// that no longer exists is no error.
func (r *Repo) Contains(ctx context.Context, branch, commit string) (bool, error) {
	tip, err := r.Tip(ctx, branch)
	if errors.Is(err, ErrNoBranch) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	return r.descends(ctx, tip, commit)
}

func (r *Repo) descends(ctx context.Context, commit, ancestor string) (bool, error) {
	if commit == ancestor {
		return true, nil
	}
	older, err := r.readCommit(ctx, ancestor)
	if errors.Is(err, errMissing) || slices.Contains(older.parents, commit) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	err = r.git().do(ctx, "merge-base", "--is-ancestor", ancestor, commit)
	if exited(err, 1) {
		return false, nil
	}
	return err == nil, err
}

// FindTask returns the newest commit on branch that carries task's trailer, or
// "". It leaves out since and its history; an empty since leaves out nothing.
func (r *Repo) FindTask(ctx context.Context, branch, since, task string) (string, error) {
	tip, err := r.Tip(ctx, branch)
	if errors.Is(err, ErrNoBranch) || err == nil && tip == since {
		return "", nil
	} else if err != nil {
		return "", err
	}
	args := []string{"rev-list", "--ignore-missing", "--fixed-strings", "--grep=" + taskTrailer + task, tip}
	if since != "" {
		if err := checkHashes(since); err != nil {
			return "", err
		}
		args = append(args, "^"+since)
	}
	candidates, err := r.git().line(ctx, append(args, "--")...)
	if err != nil {
		return "", err
	}
	for hash := range strings.FieldsSeq(candidates) {
		c, err := r.readCommit(ctx, hash)
		if err != nil {
			return "", err
		}
		if slices.Contains(c.tasks(), task) {
			return hash, nil
		}
	}
	return "", nil
}

// Writer says where a line of the user's checkout came from.
type Writer string

const (
	// Uncommitted lines are only in the working tree or the index.
	Uncommitted Writer = "uncommitted"
	// User lines are from a commit whose author has the user's email address.
	User Writer = "user"
	// Other lines are from someone else's commit.
	Other Writer = "other"
	// Agent lines are from a commit with a Task: trailer.
	Agent Writer = "agent"
)

// WhoWrote traces a line of a file, counted from 1. content is the file as the
// caller read it; nil means as it is now.
func (r *Repo) WhoWrote(ctx context.Context, path string, content []byte, line int) (Writer, error) {
	s, err := r.settings(ctx)
	if err != nil {
		return "", err
	}
	args := []string{"blame", "--porcelain", "--no-textconv", "--no-ignore-revs-file", fmt.Sprintf("-L%d,%d", line, line)}
	if content != nil {
		args = append(args, "--contents", "-")
	}
	out, err := r.git().input(content).line(ctx, append(args, "--", path)...)
	if said(err, "no such path") || said(err, "no such ref") {
		return r.whoWroteUntracked(ctx, path, content, line)
	} else if err != nil {
		return "", err
	}
	hash, _, _ := strings.Cut(out, " ")
	if strings.Trim(hash, "0") == "" {
		return Uncommitted, nil
	}
	c, err := r.readCommit(ctx, hash)
	switch {
	case err != nil:
		return "", err
	case len(c.tasks()) > 0:
		return Agent, nil
	case s.noIdentity == nil && strings.EqualFold(c.author.Email, s.author.Email):
		return User, nil
	}
	return Other, nil
}

// whoWroteUntracked keeps a submodule's files from passing as the user's new ones.
func (r *Repo) whoWroteUntracked(ctx context.Context, path string, content []byte, line int) (Writer, error) {
	for dir := range parents(path) {
		if inner := r.nested(ctx, dir); inner != nil {
			defer inner.Close()
			return inner.WhoWrote(ctx, strings.TrimPrefix(path, dir+"/"), content, line)
		}
	}
	return Uncommitted, nil
}
