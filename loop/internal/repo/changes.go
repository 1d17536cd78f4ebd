package repo

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"taskwarden/loop/internal/repo/git"
)

// FileChange is a file that differs between two trees.
type FileChange struct {
	Path     string
	From, To Entry
}

// Changes lists, sorted, the files that differ between two trees or commits. "" is the empty tree.
func (r *Repo) Changes(ctx context.Context, from, to string) ([]FileChange, error) {
	var all []FileChange
	var walk func(prefix, from, to string) error
	walk = func(prefix, from, to string) error {
		if from == to {
			return nil
		}
		was, fromErr := r.readRecords(ctx, from)
		is, toErr := r.readRecords(ctx, to)
		if err := errors.Join(fromErr, toErr); err != nil {
			return err
		}
		before, after := withoutSharedEnds(was, is)
		names := maps.Clone(before)
		maps.Copy(names, after)
		for name := range names {
			a, b := before[name], after[name]
			if a.Leaf() != b.Leaf() {
				all = append(all, FileChange{prefix + name, a.Leaf(), b.Leaf()})
			}
			if err := walk(prefix+name+"/", a.subtree(), b.subtree()); err != nil {
				return err
			}
		}
		return nil
	}
	err := walk("", from, to)
	slices.SortFunc(all, func(a, b FileChange) int { return strings.Compare(a.Path, b.Path) })
	return all, err
}

// withoutSharedEnds leaves out the records with which two trees both start or end. For most changes that is nearly all.
func withoutSharedEnds(a, b []record) (folder, folder) {
	for len(a) > 0 && len(b) > 0 && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for len(a) > 0 && len(b) > 0 && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return folderOf(a), folderOf(b)
}

// ChangedFiles lists, sorted, what differs between two trees or commits. A
// renamed file is there under both names.
func (r *Repo) ChangedFiles(ctx context.Context, from, to string) ([]string, error) {
	changes, err := r.Changes(ctx, from, to)
	var files []string
	for _, c := range changes {
		files = append(files, c.Path)
	}
	return files, err
}

// Renames maps the new name of each file that moved between two trees to its old one.
func (r *Repo) Renames(ctx context.Context, from, to string) (map[string]string, error) {
	if err := git.CheckHashes(from, to); err != nil {
		return nil, err
	}
	changes, err := r.Changes(ctx, from, to)
	removes := slices.ContainsFunc(changes, func(c FileChange) bool { return c.To == Entry{} })
	adds := slices.ContainsFunc(changes, func(c FileChange) bool { return c.From == Entry{} })
	if err == nil && (!removes || !adds) {
		return map[string]string{}, nil
	}
	fields, err := r.withoutIndex().List(ctx, "diff-tree", "-r", "-z", "--name-status", "--find-renames", "--diff-filter=R", from, to, "--")
	if len(fields)%3 != 0 {
		return nil, fmt.Errorf("git diff-tree listed no renames: %.100q", fields)
	}
	renames := map[string]string{}
	for record := range slices.Chunk(fields, 3) {
		renames[record[2]] = record[1]
	}
	return renames, err
}
