package directive

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle"
	"taskwarden/loop/internal/repo"
	"taskwarden/loop/internal/repo/git"
	"taskwarden/loop/internal/repo/landing"
	"taskwarden/loop/internal/request"
	"taskwarden/loop/internal/request/control"
	"taskwarden/loop/internal/schedule"
	"taskwarden/taskw"
)

// harvester is the part of directives that works with the supervisor.
type harvester struct {
	*request.Server
	// harvesting is held while directives go from the user's files into the queue.
	harvesting sync.Mutex
}

// Install lets a supervisor queue directives, and land beside files that they were taken from.
func Install(srv *request.Server) {
	h := &harvester{Server: srv}
	control.Handle(srv.Mux, api.QueueDirectives, h.queueDirectives)
	srv.Steps.Files = h
}

// queueDirectives adds the tasks first and removes the comments after, so that a
// crash between the two loses nothing. The next call finds those tasks again.
func (h *harvester) queueDirectives(ctx context.Context, query api.DirectiveQuery) (api.Harvest, error) {
	if theirs, err := os.Stat(query.Top); err == nil {
		if ours, err := os.Stat(h.Top); err == nil && !os.SameFile(theirs, ours) {
			return api.Harvest{}, api.Errorf(api.ExitUsage, "the supervisor works another checkout of this repository, %s; stop it to queue directives from here", h.Top)
		}
	}
	h.harvesting.Lock()
	defer h.harvesting.Unlock()
	batch, err := Find(ctx, Tree{Top: h.Top, GitDir: h.Repo.CommonDir}, h.Top, query)
	if err != nil {
		return api.Harvest{}, err
	}
	defer batch.Close()
	sorted, err := h.sortDirectives(ctx, batch, query.Anyone)
	if err == nil && !query.DryRun {
		// A client that leaves must not stop this halfway.
		err = h.takeDirectives(context.WithoutCancel(ctx), batch, sorted)
	}
	harvest := batch.Harvest()
	harvest.Directives = harvest.Directives[:0]
	for _, f := range batch.Files {
		if len(f.Taken) > 0 {
			harvest.Directives = append(harvest.Directives, sorted[f]...)
		}
	}
	return harvest, err
}

// sortedDirectives has each file's Taken, with how the loop is to work them.
type sortedDirectives map[*File][]api.Directive

// sortDirectives leaves in the files what must not be run, and gives the rest a kind of job.
func (h *harvester) sortDirectives(ctx context.Context, batch *Batch, anyone bool) (sortedDirectives, error) {
	if len(batch.Files) == 0 {
		return nil, nil
	}
	snapshot, err := landing.UserTree(ctx, h.Repo, h.Config().Evidence.Secrets)
	if err != nil {
		return nil, err
	}
	origins, err := h.originsFor(ctx, snapshot)
	if err != nil {
		return nil, err
	}
	sorted := sortedDirectives{}
	for _, f := range batch.Files {
		action, unseen, err := h.actionIn(ctx, f, snapshot)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", f.Name, err)
		}
		var gated []bool
		taken := f.Taken
		for i, d := range f.Directives() {
			if why := cmp.Or(unseen, unfitForTask(d)); why != "" {
				batch.Leave(f, taken[i], why, false)
				continue
			}
			switch origin, err := origins.foreign(ctx, f, taken[i]); {
			case err != nil:
				return nil, fmt.Errorf("%s: %w", f.Name, err)
			case origin != "" && !anyone:
				batch.Leave(f, taken[i], fmt.Sprintf("%s: %q", origin, titleOf(d.Text)), true)
			default:
				gated = append(gated, origin != "")
			}
		}
		// The line numbers depend on which directives go, so the rest are described anew.
		for i, d := range f.Directives() {
			if d.Job, d.Gated = action, gated[i]; d.Kind == api.DirectiveQuestion {
				d.Job = api.KindQuestion
			}
			sorted[f] = append(sorted[f], d)
		}
	}
	return sorted, nil
}

func unfitForTask(d api.Directive) string {
	switch {
	case taskw.CleanText(d.Text) == "":
		return "the directive has no text; write what you want after it"
	case len(rawNote(d)) > taskw.MaxText:
		return fmt.Sprintf("with its context, the directive is over %d KiB; put the text in a file and name that", taskw.MaxText>>10)
	}
	return ""
}

// actionIn names a file as git does, and returns the kind of job for an action
// in it, or else why no agent would see the file.
func (h *harvester) actionIn(ctx context.Context, f *File, snapshot string) (kind api.JobKind, unseen string, err error) {
	name, err := filepath.Rel(h.Top, f.Path)
	if err != nil || !filepath.IsLocal(name) {
		return "", "no agent would see this file, which is outside the checkout", nil
	}
	f.Name = name
	now, err := h.sourceIn(ctx, snapshot, name)
	if now == nil {
		return "", "no agent would see this file, which git ignores or which is in a submodule", err
	}
	branch, err := h.Branch(ctx, h.Config())
	if errors.Is(err, repo.ErrDetached) {
		return api.KindPatch, "", nil
	}
	tip, missing := h.Repo.Tip(ctx, branch)
	if err != nil || missing != nil {
		return "", "", errors.Join(err, missing)
	}
	committed, err := h.sourceIn(ctx, tip, name)
	if committed != nil && bytes.Equal(committed.Code(), now.Code()) {
		return api.KindChange, "", nil
	}
	return api.KindPatch, "", err
}

// sourceIn parses a file of a tree. It returns nil for one that is missing or could hold no directive.
func (h *harvester) sourceIn(ctx context.Context, tree, name string) (*Source, error) {
	content, err := h.Repo.ReadFile(ctx, tree, name)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, git.ErrTooLarge) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	source, _ := parseSource(content)
	return source, nil
}

// takeDirectives gives every directive its task, and removes those that have one.
func (h *harvester) takeDirectives(ctx context.Context, batch *Batch, sorted sortedDirectives) error {
	if len(sorted) == 0 {
		return batch.Remove()
	}
	if err := batch.Save(); err != nil {
		return err
	}
	if err := h.Refresh(ctx); err != nil {
		return err
	}
	var created cycle.Owe
	origin := cycle.About{Checkout: h.Repo.Checkout()}
	for _, f := range batch.Files {
		for i := range sorted[f] {
			d := &sorted[f][i]
			task := h.directiveTask(*d)
			if d.Task = h.queuedAlready(task); d.Task == "" {
				d.Task = h.Queue.NewID(task.Description)
				task.UUID = d.Task
				created = append(created, taskw.Change{UUID: task.UUID, Create: &task})
				origin.Tasks = append(origin.Tasks, task.UUID)
			}
		}
	}
	if err := errors.Join(h.Note(0, origin), h.WriteAll(ctx, created)); err != nil {
		return fmt.Errorf("the directives stay in your files: %w", err)
	}
	if err := batch.Remove(); err != nil {
		return err
	}
	// A file that was left alone may say something else by now.
	var withdrawn cycle.Owe
	for _, f := range batch.Files {
		for _, d := range sorted[f] {
			if len(f.Taken) == 0 && slices.Contains(origin.Tasks, d.Task) {
				withdrawn = append(withdrawn, taskw.Change{UUID: d.Task, Move: taskw.Delete})
			}
		}
	}
	return h.WriteAll(ctx, withdrawn)
}

func (h *harvester) directiveTask(d api.Directive) taskw.Task {
	now := time.Now()
	task := taskw.Task{
		Description: taskw.CleanText(titleOf(d.Text)), Project: h.Name, Entry: now,
		Tags:        []string{taskw.TagAgent, schedule.TagDirective},
		Annotations: []taskw.Annotation{{At: now, Text: Note(d)}},
	}
	if tag := map[api.JobKind]string{api.KindQuestion: schedule.TagQuestion, api.KindPatch: schedule.TagPatch}[d.Job]; tag != "" {
		task.Tags = append(task.Tags, tag)
	}
	if d.Gated {
		task.Tags = append(task.Tags, taskw.TagGate)
	}
	return task
}

// queuedAlready returns the pending task for the same directive in the same
// place, or "". An editor that saves its old buffer brings a directive back.
func (h *harvester) queuedAlready(task taskw.Task) string {
	v, release := h.Look()
	defer release()
	for _, t := range v.Board.Pending() {
		here := cmp.Or(v.State.Origins[t.UUID], h.Repo.Checkout()) == h.Repo.Checkout()
		if here && t.Has(schedule.TagDirective) && t.Annotated(task.Annotations[0].Text) {
			return t.UUID
		}
	}
	return ""
}
