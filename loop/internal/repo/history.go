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
