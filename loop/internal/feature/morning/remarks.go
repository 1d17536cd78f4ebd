package morning

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle"
	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/loop/internal/repo"
	"taskwarden/loop/internal/sys/fspath"
	"taskwarden/loop/internal/sys/phrase"
	"taskwarden/taskw"
)

// mostUnsent bounds the comments on one job, so that they fit one task's text with the lines that they quote.
const mostUnsent, longestQuote = taskw.MaxText - 2<<10, 100

func (f feature) addRemark(_ context.Context, remark api.Remark) (api.Receipt, error) {
	refuse := func(format string, args ...any) (api.Receipt, error) {
		return api.Receipt{}, api.Errorf(api.ExitUsage, format, args...)
	}
	job, err := f.AnyJob(remark.Job)
	if err != nil {
		return api.Receipt{}, err
	}
	remark.Text = strings.TrimSpace(f.Credentials.Mask(remark.Text))
	room := mostUnsent
	for _, r := range append(f.marks.Of(job.ID), remark) {
		room -= len(r.String()) + longestQuote + len("\n    …\n")
	}
	switch closed := job.Step == api.StepClosed; {
	case taskw.CleanText(remark.Text) == "":
		return refuse("the comment is empty; give it some text")
	case room < 0:
		return refuse("the comments on one change may take %d KiB; send those that you have, or put the text in a file and name that", mostUnsent>>10)
	case job.Base == "" || job.Kind != api.KindChange && job.Kind != api.KindPatch || closed && job.Outcome != api.Landed:
		return refuse("this task has no change that an agent could still fix; add a task instead")
	case !closed && job.Hold == nil && job.Commit == "":
		return api.Receipt{Message: "the agent must answer your comment"}, f.Record(job.ID, cycle.Remarked(remark))
	}
	defer f.changed()
	err = f.marks.keep(remark)
	return api.Receipt{Message: phrase.Plural(len(f.marks.Of(job.ID)), "comment") + " kept, and not sent yet"}, err
}

var errNoneUnsent = api.Errorf(api.ExitUsage, "you have no unsent comment on this change")

func (f feature) dropRemark(_ context.Context, job int) (api.Receipt, error) {
	unsent := f.marks.Of(job)
	if len(unsent) == 0 {
		return api.Receipt{}, errNoneUnsent
	}
	last := unsent[len(unsent)-1:]
	defer f.changed()
	return api.Receipt{Message: "took back " + last[0].String()}, f.marks.Sent(job, last)
}

func (f feature) followUp(ctx context.Context, id int) (api.Receipt, error) {
	f.sending.Lock()
	defer f.sending.Unlock()
	job, err := f.AnyJob(id)
	if err != nil {
		return api.Receipt{}, err
	}
	unsent := f.marks.Of(id)
	switch {
	case job.Outcome != api.Landed:
		return api.Receipt{}, api.Errorf(api.ExitUsage, "this task has not landed; reject it to send your comments to its agent")
	case len(unsent) == 0:
		return api.Receipt{}, errNoneUnsent
	}
	if err := f.Refresh(ctx); err != nil {
		return api.Receipt{}, err
	}
	task := f.followUpOf(job)
	for _, r := range unsent {
		// One that was made at a gate is about the work before it was rebased.
		if now, err := f.Repo.CarryLines(ctx, r.Tree, job.Commit, []repo.Place{{File: r.File, Line: r.Line}}); err == nil {
			r.File, r.Line = now[0].File, now[0].Line
		}
		task.Details += "\n" + r.String() + f.quote(ctx, job.Commit, r)
		if filepath.IsLocal(r.File) && !slices.Contains(task.Files, r.File) {
			task.Files = append(task.Files, r.File)
		}
	}
	receipt, err := api.AddTask.Call(ctx, f.Server, task)
	if err != nil {
		return receipt, err
	}
	defer f.changed()
	return receipt, f.marks.Sent(id, unsent)
}

// followUpOf returns a task for the comments on a landed job. The comments are still to be added.
func (f feature) followUpOf(job *stored.Job) api.NewTask {
	v, release := f.Look()
	defer release()
	first, title := v.Board.Task(job.Task), job.Title
	if first != nil {
		// Other agents can read the new task's title.
		title = v.State.ForOthers(first).Description
	}
	task := api.NewTask{
		Description: fmt.Sprintf("Follow up on %.7s: %s", job.Commit, phrase.Clip(title, 200)),
		Details:     fmt.Sprintf("The user has read commit %s on %s, and wants each of these comments dealt with. The lines count as in that commit.\n", job.Commit, v.State.Closures[job.Task].Branch),
	}
	if first != nil && first.Status == taskw.Completed {
		// What needed a person's approval needs it again.
		task.Tags = slices.DeleteFunc([]string{taskw.TagGate, taskw.TagLandGate}, func(tag string) bool { return !first.Has(tag) })
		if task.Depends = []string{first.UUID}; first.In(f.Name) {
			task.Project = first.Project
		}
	}
	return task
}

// quote gives a comment's line, by which an agent can find it after later commits.
func (f feature) quote(ctx context.Context, commit string, r api.Remark) string {
	content, _ := f.Repo.ReadFile(ctx, commit, r.File)
	lines := strings.Split(string(content), "\n")
	if r.Line < 1 || r.Line > len(lines) || strings.TrimSpace(lines[r.Line-1]) == "" {
		return ""
	}
	return "\n    > " + phrase.Clip(f.Credentials.Mask(strings.TrimSpace(lines[r.Line-1])), longestQuote)
}

// locate finds a line in the user's checkout, through the commits since. Work that is not there comes as a copy.
func (f feature) locate(ctx context.Context, at api.Remark) (api.Location, error) {
	job, err := f.AnyJob(at.Job)
	if err != nil {
		return api.Location{}, err
	}
	if !filepath.IsLocal(at.File) {
		return api.Location{}, api.Errorf(api.ExitUsage, "%q is no file of the repository", at.File)
	}
	tree := at.Tree
	if job.Outcome == api.Landed {
		tree = job.Commit
		if places := f.inCheckout(ctx, job, tree, []repo.Place{{File: at.File, Line: at.Line}}); places != nil {
			// A link of the agent's making must not lead the editor out of the checkout.
			if path := filepath.Join(fspath.Real(f.Top), places[0].File); fspath.IsRegular(path) && fspath.Real(path) == path {
				return api.Location{Path: path, Line: places[0].Line}, nil
			}
		}
	}
	content, err := f.Repo.ReadFile(ctx, tree, at.File)
	if err != nil {
		if content, _ = f.Repo.ReadFile(ctx, job.Base, at.File); content == nil {
			return api.Location{}, err
		}
	}
	return api.Location{Line: at.Line, Content: content}, nil
}

// inCheckout carries places of a landed job's tree to the commit that the user has checked out. It is nil if that lacks the job.
func (f feature) inCheckout(ctx context.Context, job *stored.Job, tree string, places []repo.Place) []repo.Place {
	branch, _ := f.Repo.CurrentBranch(ctx)
	head, err := f.Repo.Head(ctx)
	if err != nil || branch == "" || !f.Steps.OnBranch(ctx, branch, job.Task, job.Commit) {
		return nil
	}
	places, _ = f.Repo.CarryLines(ctx, tree, head, places)
	return places
}
