package workspace

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"taskwarden/loop/internal/repo"
	"taskwarden/loop/internal/repo/git"
	"taskwarden/loop/internal/sys/fileio"
	"taskwarden/loop/internal/sys/fspath"
	"taskwarden/loop/internal/sys/proc"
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

	repo *repo.Repo

	mu sync.Mutex
	// state is the private folder that holds our index.
	state    string
	settings *git.Settings
	// staged is the tree that our index holds, or "" if that is not known.
	staged string
	known  knownTree
	refs   listedRefs
	// stashed has the blobs of secrets in each of the user's stashes.
	stashed map[string][]string
	// borrowDir holds the links to what the git folder borrows.
	borrowDir string
	// folder is "." or, for a submodule's workspace, its path in the outermost one.
	folder string
	// disk are the settings that describe the folder's file system.
	disk []git.Setting
}

// New returns the workspace at dir without touching it. Use one value for
// each folder.
func New(r *repo.Repo, dir string) *Workspace {
	if absolute, err := filepath.Abs(dir); err == nil {
		dir = absolute
	}
	return &Workspace{Dir: dir, repo: r, folder: ".", borrowDir: filepath.Join(filepath.Dir(dir), "borrowed-"+filepath.Base(dir))}
}

// Remove deletes the folder and our index of it, once an agent's stash is saved.
func (w *Workspace) Remove() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.claim(); err != nil {
		return err
	}
	if _, err := w.saveAside(context.Background()); err != nil {
		return err
	}
	w.staged = ""
	if err := errors.Join(proc.RemoveAll(w.Dir), os.RemoveAll(w.borrowDir)); err != nil {
		return err
	}
	state := w.state
	w.state = ""
	return os.RemoveAll(state)
}

// Shelve removes the tracked files, which Reset brings back, and leaves the ignored ones
// and the stash. Until then the workspace counts as missing. Call SaveEdits first.
func (w *Workspace) Shelve(ctx context.Context) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.checkPresent(ctx); errors.Is(err, ErrNoWorkspace) {
		return nil
	} else if err != nil {
		return err
	}
	if err := w.saveLinked(ctx, w.index()); err != nil {
		return err
	}
	files, err := repo.IndexEntries(ctx, w.git(w.index()))
	if err != nil {
		return err
	}
	top, err := os.OpenRoot(w.Dir)
	if err != nil {
		return err
	}
	defer top.Close()
	// The index goes first, or a crash halfway would look like deletions.
	if err := w.dropIndex(); err != nil {
		return err
	}
	// Whatever cannot be removed only takes room.
	for file := range files {
		_ = top.RemoveAll(file)
		for dir := range fspath.Parents(file) {
			if top.Remove(dir) != nil {
				break
			}
		}
	}
	_ = top.Remove(".git/index")
	return nil
}

func digest(text string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(text))) }

func (w *Workspace) index() string { return filepath.Join(w.state, "index") }

func (w *Workspace) peekIndex() string { return filepath.Join(w.state, "peek") }

// git stages the workspace's files into index. A sparse checkout's rules would
// silently drop the edits outside its cone.
func (w *Workspace) git(index string) git.Command {
	g := w.settings.WithoutHooks(w.settings.WithUsersFilters(git.In(w.repo.GitDir, w.Dir)))
	for _, e := range w.disk {
		g = g.Config(e.Key + "=" + e.Value)
	}
	return g.WithIndex(index).Config(
		"core.sparseCheckout=false", "index.sparse=false", "core.trustctime=true", "core.checkStat=default")
}

// claim makes sure that the folder is ours to empty.
func (w *Workspace) claim() error {
	if w.state != "" && fspath.Lexists(w.state) {
		return nil
	}
	name := filepath.Join("workspaces", digest(w.Dir))
	known := fspath.Lexists(filepath.Join(w.repo.CommonDir, "taskwarden", "git", name)) || fspath.Lexists(filepath.Join(w.Dir, ".git", ownMark))
	resolved, _ := filepath.EvalSymlinks(w.Dir)
	holdsRepo := resolved != "" && (fspath.Within(w.repo.Top, resolved) || fspath.Within(w.repo.CommonDir, resolved))
	if files, err := os.ReadDir(w.Dir); holdsRepo || errors.Is(err, unix.ENOTDIR) || len(files) > 0 && !known {
		return fmt.Errorf("%s holds files that are not a workspace's; set workspace.dir to an empty folder", w.Dir)
	}
	state, err := w.repo.PrivateDir(name)
	if err != nil {
		return err
	}
	w.state = state
	return nil
}

// Snapshot returns the tree that git add -A would give in the workspace,
// whatever the agent has committed there. The error may be ErrNoWorkspace.
func (w *Workspace) Snapshot(ctx context.Context) (string, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	err := w.checkPresent(ctx)
	if err != nil {
		return "", err
	}
	_ = os.Remove(w.index() + ".lock")
	w.staged, err = w.stageAsAgent(ctx, w.index())
	return w.staged, err
}

// Peek is Snapshot for a workspace in which an agent is still at work. It has
// no effect on what a later Snapshot finds.
func (w *Workspace) Peek(ctx context.Context) (string, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.peek(ctx)
}

func (w *Workspace) peek(ctx context.Context) (string, error) {
	for tries := 1; ; tries++ {
		if err := w.checkPresent(ctx); err != nil {
			return "", err
		}
		index := w.peekIndex()
		_ = os.Remove(index + ".lock")
		if err := fileio.Copy(w.state, "index", w.state, filepath.Base(index)); err != nil {
			return "", err
		}
		tree, err := w.stageAsAgent(ctx, index)
		// git gives up on a file that vanishes under its hands.
		if err == nil || tries == 3 || ctx.Err() != nil {
			return tree, err
		}
	}
}

// checkPresent fails with ErrNoWorkspace if the folder is lost, and otherwise loads the settings.
func (w *Workspace) checkPresent(ctx context.Context) error {
	if w.lost() {
		w.staged = ""
		return fmt.Errorf("%w: %s", ErrNoWorkspace, w.Dir)
	}
	return w.loadSettings(ctx)
}

// lost tells a deleted workspace, even one whose folder has been made again,
// from one in which an agent deleted files.
func (w *Workspace) lost() bool {
	if !fspath.Lexists(w.Dir) || w.claim() != nil {
		return true
	}
	index, err := os.Stat(w.index())
	if err != nil || fspath.Lexists(filepath.Join(w.Dir, ".git")) {
		return err != nil
	}
	var folder unix.Statx_t
	_ = unix.Statx(unix.AT_FDCWD, w.Dir, 0, unix.STATX_BTIME, &folder)
	files, _ := os.ReadDir(w.Dir)
	return len(files) == 0 || time.Unix(folder.Btime.Sec, int64(folder.Btime.Nsec)).After(index.ModTime())
}

func (w *Workspace) loadSettings(ctx context.Context) error {
	s, err := w.repo.Settings(ctx)
	if err == nil && s != w.settings {
		w.settings, w.staged = s, ""
	}
	if err == nil && w.disk == nil {
		w.disk, err = probeDisk(w.borrowDir)
	}
	return err
}

// Ignored lists the files and folders that an ignore rule keeps out of the tree.
// A folder's name ends in a slash, and nothing in it is listed.
func (w *Workspace) Ignored(ctx context.Context) ([]string, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.checkPresent(ctx); err != nil {
		return nil, err
	}
	return repo.ListIgnored(ctx, w.git(w.index()))
}
