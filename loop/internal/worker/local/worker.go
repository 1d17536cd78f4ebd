package local

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"

	"taskwarden/loop/internal/repo/workspace"
	"taskwarden/loop/internal/sys/fspath"
	"taskwarden/loop/internal/sys/proc"
	"taskwarden/loop/internal/sys/secret"
	"taskwarden/loop/internal/worker"
	"taskwarden/loop/internal/worker/local/gitignored"
)

// Worker is one numbered slot of a Machine.
type Worker struct {
	*Machine
	slot int
	// dir holds all that is the slot's, but for workspaces that the settings put elsewhere.
	dir string

	// work is the agent's workspace. Checks, hooks and agents that only read get
	// clean, which holds nothing but the tree, and unconfined checks get open.
	work, clean, open *workdir
	// cleanTurn lets one order at a time use those two.
	cleanTurn sync.Mutex
	// retried says that a check has passed at its second try, and oneTry that no check gets a second. cleanTurn guards both.
	retried, oneTry bool
	// passed is the last round, if an agent asked for it and it counts as much as any other. cleanTurn guards it.
	passed *pass
	// writing says that an agent is at work in its workspace.
	writing atomic.Bool

	placeMu sync.Mutex
	place   worker.Place
	// ignored is what the checkout had beside its tree when the job was opened.
	ignored *gitignored.Files
}

// workdir is a workspace, with what is known of its files.
type workdir struct {
	*workspace.Workspace
	name string
	// holds is zero unless the files are known to be exactly at this place.
	holds worker.Place
	// swept says that it has no ignored files but those that were put there for it.
	swept bool
	// byProducts are the ignored files that the last round of checks left.
	byProducts fspath.Set
}

// Worker returns the worker of a slot. It touches nothing yet.
func (m *Machine) Worker(slot int) *Worker {
	dir := m.project.WorkspaceDir(m.settings, slot)
	in := func(name, suffix string) *workdir {
		return &workdir{Workspace: workspace.New(m.project.Repo, dir+suffix), name: name}
	}
	return &Worker{
		Machine: m, slot: slot, dir: m.project.SlotDir(slot),
		work: in("work", ""), clean: in("clean", "-clean"), open: in("open", "-open"),
	}
}

func (w *Worker) path(names ...string) string {
	return filepath.Join(append([]string{w.dir}, names...)...)
}

func (w *Worker) current() (worker.Place, *gitignored.Files) {
	w.placeMu.Lock()
	defer w.placeMu.Unlock()
	return w.place, w.ignored
}

// put makes a workdir's tracked files those of a tree, on the job's base.
func (r *workdir) put(ctx context.Context, place worker.Place, tree string) error {
	want := worker.Place{Branch: place.Branch, Base: place.Base, Tree: tree}
	if r.holds == want && fspath.Lexists(filepath.Join(r.Dir, ".git")) {
		return nil
	}
	r.holds = worker.Place{}
	fresh, err := r.Reset(ctx, place.Branch, place.Base, tree)
	if err == nil && r.name != "work" {
		err = r.DropStash()
	}
	if err == nil {
		r.holds, r.swept = want, r.swept || fresh
	}
	return err
}

// Open implements worker.Worker.
func (w *Worker) Open(ctx context.Context, place worker.Place) (err error) {
	if err := os.MkdirAll(w.dir, 0o700); err != nil {
		return err
	}
	if place.Job != 0 && w.taken() {
		return worker.ErrTaken
	}
	owner, _ := os.ReadFile(w.path("job"))
	owned := string(owner) == strconv.Itoa(place.Job)
	// A worker's name may have come to lead to another machine, on which the slot was last another job's.
	if place.KeepFiles && len(owner) > 0 && !owned {
		return worker.ErrLost
	}
	last, ignored := w.current()
	if ignored == nil || last.Job != place.Job && last.Job != 0 {
		if ignored, err = gitignored.List(ctx, w.project.Repo, w.settings.Workspace.Copy); err != nil {
			return err
		}
	}
	w.placeMu.Lock()
	w.place, w.ignored = place, ignored
	w.placeMu.Unlock()
	if place.KeepFiles {
		w.work.holds = worker.Place{}
		_, err := w.work.Peek(ctx)
		return errors.Join(lost(err), w.claim(place.Job))
	}
	if place.Job == 0 {
		return nil
	}
	if err := w.saveEdits(ctx); err != nil {
		return err
	}
	if err := w.work.put(ctx, place, place.Tree); err != nil || owned {
		return err
	}
	// What one job's agent left is nothing to the next.
	w.warmIfLanded(ctx, place.Base)
	err = w.removeIgnored(ctx, w.work, !w.settings.Sandbox.Private())
	return errors.Join(err, w.work.DropStash(), proc.RemoveAll(w.path("conversations")), w.claim(place.Job))
}

// claim notes whose conversations and ignored files the slot holds.
func (w *Worker) claim(job int) error {
	return os.WriteFile(w.path("job"), []byte(strconv.Itoa(job)), 0o600)
}

func lost(err error) error {
	if errors.Is(err, workspace.ErrNoWorkspace) {
		return fmt.Errorf("%w (%w)", worker.ErrLost, err)
	}
	return err
}

// Snapshot implements worker.Worker.
func (w *Worker) Snapshot(ctx context.Context) (string, error) {
	stage := w.work.Snapshot
	if w.writing.Load() {
		stage = w.work.Peek
	}
	tree, err := stage(ctx)
	if err != nil {
		return "", lost(err)
	}
	return w.withoutUsersFiles(ctx, tree)
}

// Run implements worker.Worker.
func (w *Worker) Run(ctx context.Context, order worker.Order, stream worker.Stream) (result worker.Result, err error) {
	result, stream = worker.Result{Order: order.ID, Tree: order.Tree}, stream.Masked(w.project.Credentials)
	defer func() { result = secret.Within(w.project.Credentials, result) }()
	if order.Agent != nil && !order.Agent.Request.ReadOnly {
		err = w.runWriter(ctx, order, stream, &result)
		return result, err
	}
	w.cleanTurn.Lock()
	defer w.cleanTurn.Unlock()
	switch {
	case order.Agent != nil:
		err = w.runReader(ctx, order, stream, &result)
	case order.Checks != nil:
		err = w.runFresh(ctx, order, stream, &result)
	case order.Trial != nil:
		result.Tried, err = w.runTrial(ctx, order, stream)
	case order.Hooks != nil:
		err = w.runHooks(ctx, order, stream, &result)
	case order.Linter != nil:
		result.Output, err = w.runLinter(ctx, order)
	default:
		err = fmt.Errorf("the order %s says nothing to run", order.ID)
	}
	return result, err
}

// Close implements worker.Worker. No process outlives its order, so there is nothing to end.
func (w *Worker) Close() error { return nil }

// baseTree is the tree of the commit that the job is based on.
func (w *Worker) baseTree(ctx context.Context) (string, error) {
	place, _ := w.current()
	return w.project.Repo.TreeOf(ctx, place.Base)
}
