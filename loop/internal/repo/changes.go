package repo

import (
	"context"
	"errors"
	"iter"
	"maps"
	"path"
	"slices"
	"strings"
)

// change is a file that differs between two trees.
type change struct {
	path     string
	from, to entry
}

func (r *Repo) changes(ctx context.Context, from, to string) ([]change, error) {
	var all []change
	var walk func(prefix, from, to string) error
	walk = func(prefix, from, to string) error {
		if from == to {
			return nil
		}
		before, fromErr := r.readFolder(ctx, from)
		after, toErr := r.readFolder(ctx, to)
		if err := errors.Join(fromErr, toErr); err != nil {
			return err
		}
		names := maps.Clone(before)
		maps.Copy(names, after)
		for name := range names {
			a, b := before[name], after[name]
			if a.leaf() != b.leaf() {
				all = append(all, change{prefix + name, a.leaf(), b.leaf()})
			}
			if err := walk(prefix+name+"/", a.subtree(), b.subtree()); err != nil {
				return err
			}
		}
		return nil
	}
	err := walk("", from, to)
	slices.SortFunc(all, func(a, b change) int { return strings.Compare(a.path, b.path) })
	return all, err
}

// ChangedFiles lists, sorted, what differs between two trees or commits. A
// renamed file is there under both names.
func (r *Repo) ChangedFiles(ctx context.Context, from, to string) ([]string, error) {
	changes, err := r.changes(ctx, from, to)
	var files []string
	for _, c := range changes {
		files = append(files, c.path)
	}
	return files, err
}

// parents yields the folders above a relative path, innermost first.
func parents(file string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for dir := path.Dir(file); dir != "." && dir != "/" && yield(dir); {
			dir = path.Dir(dir)
		}
	}
}
