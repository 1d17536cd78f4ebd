package repo

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"taskwarden/loop/internal/proc"
)

// ErrNoWorkspace is the error of a Snapshot or a Peek whose workspace is gone.
// Reset makes it again.
var ErrNoWorkspace = errors.New("the workspace is missing")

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
	ignored    ignoredList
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
	if files, err := os.ReadDir(w.Dir); holdsRepo || errors.Is(err, unix.ENOTDIR) || len(files) > 0 && !known {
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
		if err := copyIndex(os.Open, w.index(), index); err != nil {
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
	if w.lost() {
		w.forget()
		return moment{}, fmt.Errorf("%w: %s", ErrNoWorkspace, w.Dir)
	}
	if err := w.loadSettings(ctx); err != nil {
		w.unwatch()
		return moment{}, err
	}
	return w.now(ctx), nil
}

// lost tells a deleted workspace, even one whose folder has been made again,
// from one in which an agent deleted files.
func (w *Workspace) lost() bool {
	if !exists(w.Dir) || w.claim() != nil {
		return true
	}
	index, err := os.Stat(w.index())
	if err != nil || exists(filepath.Join(w.Dir, ".git")) {
		return err != nil
	}
	var folder unix.Statx_t
	_ = unix.Statx(unix.AT_FDCWD, w.Dir, 0, unix.STATX_BTIME, &folder)
	files, _ := os.ReadDir(w.Dir)
	return len(files) == 0 || time.Unix(folder.Btime.Sec, int64(folder.Btime.Nsec)).After(index.ModTime())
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
