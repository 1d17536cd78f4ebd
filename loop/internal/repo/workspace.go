package repo

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"taskwarden/loop/internal/proc"
)

// ErrNoWorkspace is the error of a Snapshot or a Peek whose workspace is gone.
// Reset makes it again.
var ErrNoWorkspace = errors.New("the workspace is missing")

// MismatchError says that a fresh checkout of a tree does not stage to that
// tree, so any commit from it would hold changes that nobody made.
type MismatchError struct{ Files []string }

func (e *MismatchError) Error() string {
	return fmt.Sprintf("a fresh checkout already differs from its commit in %s; "+
		"if line ends or filters are the cause, run git add --renormalize . and commit", some(e.Files))
}

// Workspace is a folder in which agents and checks work. It has a git folder of
// its own that borrows the user's objects, as after git clone --shared. That one
// is the agent's: we stage through the user's git folder and a private index.
type Workspace struct {
	// Dir is the absolute path of the folder.
	Dir string

	repo *Repo

	mu sync.Mutex
	// state is the private folder that holds our index.
	state    string
	settings *settings
	watch    *watcher
	// staged is what our index holds, and peeked what Peek last saw.
	staged, peeked sighting
	// tidy says that staging sees all that a Reset would have to undo. It does
	// not see into submodules, nor empty folders from before the watcher began.
	tidy       bool
	lent       lent
	submodules map[string]*Workspace
}

// sighting is the tree that the workspace had at one moment.
type sighting struct {
	tree string
	when moment
}

// moment differs from an earlier one if anything that bears on staging has changed.
type moment struct {
	watch      *watcher
	version    version
	agentIndex stamp
}

// holdsAt reports whether the workspace is known to have s.tree still.
func (s sighting) holdsAt(now moment) bool { return s.tree != "" && now.watch != nil && s.when == now }

// Workspace returns the workspace at dir without touching it. Use one value for
// each folder, and Close it.
func (r *Repo) Workspace(dir string) *Workspace {
	if absolute, err := filepath.Abs(dir); err == nil {
		dir = absolute
	}
	return &Workspace{Dir: dir, repo: r, submodules: map[string]*Workspace{}}
}

// Close stops watching the folder, and leaves it for the next run.
func (w *Workspace) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.forget()
	return nil
}

// Remove deletes the folder and our index of it.
func (w *Workspace) Remove() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.claim(); err != nil {
		return err
	}
	w.forget()
	if err := proc.RemoveAll(w.Dir); err != nil {
		return err
	}
	state := w.state
	w.state = ""
	return os.RemoveAll(state)
}

func (w *Workspace) forget() {
	w.unwatch()
	w.lent = lent{}
	for path := range w.submodules {
		w.dropSubmodule(path)
	}
}

func (w *Workspace) unwatch() {
	w.watch.close()
	w.watch, w.staged, w.peeked, w.tidy = nil, sighting{}, sighting{}, false
}

func digest(text string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(text))) }

func (w *Workspace) index() string { return filepath.Join(w.state, "index") }

// git stages the workspace's files into index. A sparse checkout's rules would
// silently drop the edits outside its cone.
func (w *Workspace) git(index string) git {
	return gitIn(w.repo.gitDir, w.Dir).withIndex(index).config(
		"core.sparseCheckout=false", "index.sparse=false", "core.trustctime=true", "core.checkStat=default")
}

// claim makes sure that the folder is ours to empty.
func (w *Workspace) claim() error {
	if w.state != "" && exists(w.state) {
		return nil
	}
	name := filepath.Join("workspaces", digest(w.Dir))
	known := exists(filepath.Join(w.repo.CommonDir, "taskwarden", "git", name)) || exists(filepath.Join(w.Dir, ".git", ownMark))
	resolved, _ := filepath.EvalSymlinks(w.Dir)
	holdsRepo := resolved != "" && (within(w.repo.Top, resolved) || within(w.repo.CommonDir, resolved))
	if files, _ := os.ReadDir(w.Dir); holdsRepo || len(files) > 0 && !known {
		return fmt.Errorf("%s holds files that are not a workspace's; set workspace.dir to an empty folder", w.Dir)
	}
	state, err := w.repo.private(name)
	if err != nil {
		return err
	}
	w.state = state
	return nil
}

func within(path, dir string) bool {
	return strings.HasPrefix(path+"/", strings.TrimSuffix(dir, "/")+"/")
}

// Reset puts HEAD at base and the files at tree, with the difference staged.
// Untracked files go and ignored ones stay. It makes the workspace if that is
// missing or broken, and then reports it as fresh: without any ignored file.
// The error may be a *MismatchError.
func (w *Workspace) Reset(ctx context.Context, base, tree string) (fresh bool, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if _, err := w.repo.readCommit(ctx, base); err != nil {
		return false, err
	}
	if err := errors.Join(w.repo.checkTree(ctx, tree), w.claim()); err != nil {
		return false, err
	}
	if files, _ := os.ReadDir(w.Dir); len(files) == 0 {
		fresh = true
	}
	for _, remedy := range []func() error{nil, w.dropIndex, w.empty} {
		if remedy != nil {
			if err := remedy(); err != nil {
				return fresh, err
			}
			fresh = fresh || !exists(w.Dir)
		}
		err = w.reset(ctx, base, tree)
		_, mismatch := errors.AsType[*MismatchError](err)
		_, submodule := errors.AsType[*submoduleError](err)
		// Emptying the folder costs its caches, and would mend neither of these.
		if err == nil || ctx.Err() != nil || submodule || mismatch && remedy != nil {
			break
		}
	}
	if err != nil {
		w.unwatch()
		return fresh, fmt.Errorf("prepare the workspace %s: %w", w.Dir, err)
	}
	return fresh, nil
}

// dropIndex makes the next checkout write every file.
func (w *Workspace) dropIndex() error {
	w.forget()
	return os.RemoveAll(w.index())
}

func (w *Workspace) empty() error { return errors.Join(w.dropIndex(), proc.RemoveAll(w.Dir)) }

func (w *Workspace) reset(ctx context.Context, base, tree string) error {
	if err := os.MkdirAll(w.Dir, 0o700); err != nil {
		return err
	}
	if err := w.loadSettings(ctx); err != nil {
		return err
	}
	now := w.now(ctx)
	if !w.staged.holdsAt(now) && w.staged.tree == tree && w.tidy && now.watch != nil {
		// Most often a check has written nothing but ignored files.
		if stray, err := w.git(w.index()).run(ctx, "ls-files", "-z", "--modified", "--others", "--directory", "--exclude-standard"); err == nil && len(stray) == 0 {
			w.staged.when = now
		}
	}
	if w.staged.holdsAt(now) && w.tidy && w.staged.tree == tree {
		w.watch.removeEmptyFolders()
	} else if err := w.checkOut(ctx, tree); err != nil {
		return err
	}
	if err := w.lend(ctx, base); err != nil {
		return err
	}
	w.staged.when.agentIndex = w.lent.agentIndex
	return nil
}

// checkOut makes the files match tree, and proves it by staging them.
func (w *Workspace) checkOut(ctx context.Context, tree string) error {
	before := w.staged.tree
	w.staged = sighting{}
	g := w.git(w.index())
	_ = os.Remove(w.index() + ".lock")
	if err := g.do(ctx, "read-tree", "--reset", "-u", tree); err != nil {
		return err
	}
	if err := g.do(ctx, "clean", "-ffdq"); err != nil {
		return err
	}
	links, err := w.gitlinks(ctx, w.index())
	if err != nil {
		return err
	}
	if err := w.resetSubmodules(ctx, links); err != nil {
		return err
	}
	if changes, err := w.repo.changes(ctx, before, tree); before == "" || err != nil || !w.watch.covers(changes) {
		w.watch.rescan()
	}
	now := w.now(ctx)
	got, err := w.stage(ctx, w.index())
	if err != nil {
		return err
	}
	if got != tree {
		files, err := w.repo.ChangedFiles(ctx, tree, got)
		return errors.Join(err, &MismatchError{files})
	}
	w.staged, w.tidy = sighting{tree, now}, len(links) == 0
	return nil
}

// Snapshot returns the tree that git add -A would give in the workspace,
// whatever the agent has committed there. The error may be ErrNoWorkspace.
func (w *Workspace) Snapshot(ctx context.Context) (string, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	now, err := w.look(ctx)
	if err != nil || w.staged.holdsAt(now) {
		return w.staged.tree, err
	}
	last := w.staged
	w.staged = sighting{}
	_ = os.Remove(w.index() + ".lock")
	tree, err := w.stageAsAgent(ctx, w.index(), last, now)
	if err != nil {
		return "", err
	}
	w.staged = sighting{tree, now}
	return tree, nil
}

// Peek is Snapshot for a workspace in which an agent is still at work. It has
// no effect on what a later Snapshot finds.
func (w *Workspace) Peek(ctx context.Context) (string, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for tries := 1; ; tries++ {
		now, err := w.look(ctx)
		if err != nil {
			return "", err
		}
		for _, seen := range []sighting{w.staged, w.peeked} {
			if seen.holdsAt(now) {
				return seen.tree, nil
			}
		}
		index := filepath.Join(w.state, "peek")
		_ = os.Remove(index + ".lock")
		if err := copyIndex(w.index(), index); err != nil {
			return "", err
		}
		tree, err := w.stageAsAgent(ctx, index, w.staged, now)
		w.peeked = sighting{tree, now}
		// git gives up on a file that vanishes under its hands.
		if err == nil || tries == 3 || ctx.Err() != nil {
			return tree, err
		}
	}
}

// look starts a Snapshot or a Peek.
func (w *Workspace) look(ctx context.Context) (moment, error) {
	if info, err := os.Stat(w.Dir); errors.Is(err, fs.ErrNotExist) || err == nil && !info.IsDir() || w.claim() != nil || !exists(w.index()) {
		w.forget()
		return moment{}, fmt.Errorf("%w: %s", ErrNoWorkspace, w.Dir)
	}
	if err := w.loadSettings(ctx); err != nil {
		w.unwatch()
		return moment{}, err
	}
	return w.now(ctx), nil
}

func (w *Workspace) loadSettings(ctx context.Context) error {
	s, err := w.repo.settings(ctx)
	if err == nil && s != w.settings {
		w.unwatch()
		w.settings, w.lent.base = s, ""
	}
	return err
}

// now brings the watcher up to date. Without one, nothing counts as unchanged.
func (w *Workspace) now(ctx context.Context) moment {
	if w.watch != nil && !w.watch.rooted() {
		w.unwatch()
	}
	if w.watch == nil {
		w.watch = newWatcher(w.Dir)
	}
	now := moment{agentIndex: stampOf(filepath.Join(w.Dir, ".git", "index"))}
	if version, ok := w.watch.sync(func() ([]string, error) { return w.ignoredFolders(ctx) }); ok {
		now.watch, now.version = w.watch, version
	}
	return now
}
