package workspace

import (
	"bytes"
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"taskwarden/loop/internal/repo"
	"taskwarden/loop/internal/sys/fileio"
	"taskwarden/loop/internal/sys/fspath"
)

// stageAsAgent is stage, and also follows the agent's git add --force and git
// rm --cached.
func (w *Workspace) stageAsAgent(ctx context.Context, index string) (string, error) {
	if err := w.followIgnored(ctx, index); err != nil {
		return "", err
	}
	return w.stage(ctx, index)
}

// followIgnored makes index track just those ignored files that the agent's
// index tracks. It takes only their names from there.
func (w *Workspace) followIgnored(ctx context.Context, index string) error {
	borrowed := filepath.Join(w.state, "agent-index")
	defer os.Remove(borrowed)
	if fileio.Copy(w.Dir, ".git/index", w.state, filepath.Base(borrowed)) != nil || fileio.Same(index, borrowed) {
		return nil
	}
	agents, own := w.readIndex(borrowed), w.readIndex(index)
	nothingNew := agents.within(own)
	if nothingNew && len(agents.names) == len(own.names) {
		return nil
	}
	list := []string{"ls-files", "-z", "--cached", "--ignored", "--exclude-standard", "--deduplicate"}
	g := w.git(index)
	ours, err := g.List(ctx, list...)
	if err != nil || nothingNew && len(ours) == 0 {
		return err
	}
	theirs, err := w.git(borrowed).List(ctx, list...)
	if err != nil {
		// An index that we cannot read has no say.
		return ctx.Err()
	}
	if dropped := repo.Without(ours, theirs); len(dropped) > 0 {
		if err := g.Paths(dropped).Do(ctx, "update-index", "--force-remove", "-z", "--stdin"); err != nil {
			return err
		}
	}
	forced := slices.DeleteFunc(repo.Without(theirs, ours), func(path string) bool { return !fspath.IsFileIn(w.Dir, path) })
	if len(forced) == 0 {
		return nil
	}
	return g.Paths(forced).Do(ctx, "update-index", "--add", "--replace", "-z", "--stdin")
}

// stage is git add -A and git write-tree, with a nested repository as its files.
func (w *Workspace) stage(ctx context.Context, index string) (string, error) {
	known, err := w.gitlinks(ctx, index)
	if err != nil {
		return "", err
	}
	// git fails at a repository without a commit, and links to any other.
	failed := w.addAll(ctx, index)
	links, err := w.gitlinks(ctx, index)
	maps.DeleteFunc(links, func(path, _ string) bool { return known[path] != "" })
	if err == nil && (failed != nil || len(links) > 0) {
		err = w.stageNested(ctx, index, known)
	}
	if err != nil {
		return "", err
	}
	return w.writeTree(ctx, index)
}

// writeTree asks git, unless the index has the very entries of the last tree that git wrote or read.
func (w *Workspace) writeTree(ctx context.Context, index string) (string, error) {
	now := w.readIndex(index)
	if now != nil && now.digest == w.known.entries {
		// git may have collected the tree since.
		if has, _ := w.repo.Has(ctx, w.known.tree); has {
			return w.known.tree, nil
		}
	}
	tree, err := w.git(index).Line(ctx, "write-tree")
	if err == nil && now != nil {
		w.known = knownTree{now.digest, tree}
	}
	return tree, err
}

func (w *Workspace) addAll(ctx context.Context, index string) error {
	g := w.git(index)
	links, err := w.gitlinks(ctx, index)
	if err != nil {
		return err
	}
	// git add would run git status in each submodule, on a config that the agent
	// can write. update-index only reads the submodule's HEAD.
	add := []string{"add", "--all", "--", "."}
	var nested []string
	for path := range links {
		if fspath.Lexists(filepath.Join(w.Dir, path, ".git")) {
			nested, add = append(nested, path), append(add, ":(exclude,literal)"+path)
		}
	}
	if len(nested) > 0 {
		if err := g.Paths(nested).Do(ctx, "update-index", "-z", "--stdin"); err != nil {
			return err
		}
	}
	return g.Do(ctx, add...)
}

// gitlinks returns the commit of each submodule in an index.
func (w *Workspace) gitlinks(ctx context.Context, index string) (map[string]string, error) {
	if !mayHaveGitlinks(index) {
		return nil, nil
	}
	entries, err := repo.IndexEntries(ctx, w.git(index))
	links := map[string]string{}
	for path, e := range entries {
		if e.Mode == repo.ModeSubmodule {
			links[path] = e.Hash
		}
	}
	return links, err
}

// mayHaveGitlinks spares a process: an index without the bytes of a submodule's mode has none.
func mayHaveGitlinks(index string) bool {
	data, err := os.ReadFile(index)
	return err != nil || bytes.Contains(data, []byte{0, 0, 0xe0, 0})
}
