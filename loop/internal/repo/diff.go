package repo

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/repo/git"
)

// Diff is a change between two trees.
type Diff struct {
	// Patch is in git's format, and ends with a whole line.
	Patch string
	// Truncated says that Patch was cut short. Stat covers everything all the same.
	Truncated bool
	// Stat has a renamed file under its new name.
	Stat api.DiffStat
}

// Diff compares two trees or commits, finding renames. The patch takes at most
// limit bytes; with 0 there is only the stat.
func (r *Repo) Diff(ctx context.Context, from, to string, limit int) (Diff, error) {
	if err := git.CheckHashes(from, to); err != nil || from == to {
		return Diff{}, err
	}
	var diff Diff
	var unread error
	err := r.streamPatch(ctx, from, to, func(out io.Reader) bool {
		diff, unread = readDiff(bufio.NewReader(out), max(limit, 0))
		return diff.Truncated || unread != nil
	}, "-z", "--numstat")
	return diff, cmp.Or(unread, err)
}

func (r *Repo) streamPatch(ctx context.Context, from, to string, read func(io.Reader) (enough bool), options ...string) error {
	return r.withoutIndex().Config("diff.suppressBlankEmpty=false").Stream(ctx, read, slices.Concat([]string{"diff-tree"}, options,
		[]string{"-r", "--find-renames", "--patch", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none", from, to, "--"})...)
}

// withoutIndex spares git reading the user's index only to compare two trees.
func (r *Repo) withoutIndex() git.Command {
	return r.Git().Setenv("GIT_INDEX_FILE=" + filepath.Join(r.GitDir, "taskwarden-no-index"))
}

// readDiff reads NUL-ended stat records, an empty one, and then the patch.
func readDiff(in *bufio.Reader, limit int) (Diff, error) {
	next := func() string {
		field, _ := in.ReadString(0)
		return strings.TrimSuffix(field, "\x00")
	}
	var diff Diff
	for record := next(); record != ""; record = next() {
		fields := strings.SplitN(record, "\t", 3)
		if len(fields) != 3 {
			return diff, errors.New("git diff-tree printed something other than a diff")
		}
		if fields[2] == "" {
			_, fields[2] = next(), next()
		}
		// A binary file's counts are "-".
		added, _ := strconv.Atoi(fields[0])
		removed, _ := strconv.Atoi(fields[1])
		diff.Stat.Added += added
		diff.Stat.Removed += removed
		diff.Stat.Files = append(diff.Stat.Files, fields[2])
	}
	patch, err := io.ReadAll(io.LimitReader(in, int64(limit)))
	if _, end := in.Peek(1); end == nil {
		diff.Truncated, patch = true, patch[:bytes.LastIndexByte(patch, '\n')+1]
	}
	diff.Patch = string(patch)
	return diff, err
}

// DiffStarts returns the patch that Diff would, with about each bytes at most for one file, so
// that a huge file does not crowd out the others. It marks each cut, and ends after limit bytes.
func (r *Repo) DiffStarts(ctx context.Context, from, to string, each, limit int) (string, error) {
	if err := git.CheckHashes(from, to); err != nil {
		return "", err
	}
	var patch strings.Builder
	err := r.streamPatch(ctx, from, to, func(out io.Reader) bool {
		for in, size := bufio.NewReaderSize(out, each), 0; ; {
			line, long, err := in.ReadLine()
			if err != nil {
				return false
			}
			if bytes.HasPrefix(line, []byte("diff --git ")) {
				if size = 0; patch.Len() > limit {
					return true
				}
			}
			if size+len(line)+1 < each {
				patch.Write(line)
				patch.WriteByte('\n')
			} else if size < each {
				fmt.Fprintf(&patch, "[… the diff of this file is over %d KiB, and ends here …]\n", each>>10)
			}
			for size += len(line) + 1; long; {
				_, long, _ = in.ReadLine()
			}
		}
	})
	return patch.String(), err
}
