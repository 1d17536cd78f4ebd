package repo

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"

	"taskwarden/loop/internal/repo/git"
)

// Place is a line of a file, counted from 1. Line 0 stands for the whole file.
type Place struct {
	File string
	Line int
	// Gone says that the line was changed or removed. File and Line then point
	// to where it was.
	Gone bool
}

// CarryLines finds places of one tree in another, through edits and renames.
// The result has the same order.
func (r *Repo) CarryLines(ctx context.Context, from, to string, places []Place) ([]Place, error) {
	carried := slices.Clone(places)
	if err := git.CheckHashes(from, to); err != nil || from == to || len(places) == 0 {
		return carried, err
	}
	fields, err := r.withoutIndex().List(ctx, "diff-tree", "-r", "-z", "--raw", "--find-renames", from, to, "--")
	if err != nil {
		return nil, err
	}
	for len(fields) >= 2 {
		// ":mode mode blob blob status", the path, and for a rename the new path.
		record, oldPath, newPath := strings.Fields(fields[0]), fields[1], fields[1]
		if fields = fields[2:]; record[4][0] == 'R' {
			newPath, fields = fields[0], fields[1:]
		}
		if record[4] == "A" || !slices.ContainsFunc(places, func(p Place) bool { return p.File == oldPath }) {
			continue
		}
		gone := record[4] == "D" || record[4] == "T" || record[1] == ModeSubmodule
		var hunks []*gitdiff.TextFragment
		if !gone && record[2] != record[3] {
			files, err := changedLines(ctx, r.Git(), "diff", "--text", record[2], record[3])
			if err != nil {
				return nil, err
			}
			for _, file := range files {
				hunks = file.TextFragments
			}
		}
		for i, p := range places {
			if p.File == oldPath {
				line, changed := carry(p.Line, hunks)
				carried[i] = Place{newPath, line, p.Gone || gone || changed}
			}
		}
	}
	return carried, nil
}

func carry(line int, hunks []*gitdiff.TextFragment) (to int, changed bool) {
	to = line
	for _, h := range hunks {
		// A pure insertion comes after its old position.
		if start := int(h.OldPosition); line < start || h.OldLines == 0 && line == start {
			break
		}
		if line < int(h.OldPosition+h.OldLines) {
			return max(int(h.NewPosition), 1), true
		}
		to += int(h.NewLines - h.OldLines)
	}
	return to, false
}

// changedLines runs one of git's diff commands, and returns its files with hunks that have no context.
func changedLines(ctx context.Context, g git.Command, command string, args ...string) ([]*gitdiff.File, error) {
	patch, err := g.Run(ctx, slices.Concat([]string{command, "--patch", "--unified=0", "--inter-hunk-context=0",
		"--no-color", "--no-ext-diff", "--no-textconv", "--src-prefix=a/", "--dst-prefix=b/"}, args, []string{"--"})...)
	if err != nil {
		return nil, err
	}
	// The parser misses the end of a quoted name that ends in a backslash, but reads one in octal. No caller reads the lines' text.
	files, _, err := gitdiff.Parse(bytes.NewReader(bytes.ReplaceAll(patch, []byte(`\\`), []byte(`\134`))))
	return files, err
}

// AddedLines numbers the lines of each text file in to that are new or changed since from. It finds renames.
func (r *Repo) AddedLines(ctx context.Context, from, to string) (map[string][]int, error) {
	if err := git.CheckHashes(from, to); err != nil {
		return nil, err
	}
	files, err := changedLines(ctx, r.withoutIndex().Config("core.bigFileThreshold=1m"), "diff-tree", "-r", "--find-renames", "--diff-filter=d", from, to)
	added := map[string][]int{}
	for _, file := range files {
		for _, h := range file.TextFragments {
			for n := range h.NewLines {
				added[file.NewName] = append(added[file.NewName], int(h.NewPosition+n))
			}
		}
	}
	return added, err
}
