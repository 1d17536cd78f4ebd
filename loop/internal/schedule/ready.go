package schedule

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle"
	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/taskw"
	"taskwarden/taskw/gtd"
)

// Tags that choose a task's kind of job, or its place in a run.
const (
	TagDirective = "directive"
	TagQuestion  = "question"
	TagPatch     = "patch"
	// TagMendBase marks a task that runs alone, and although the base is red.
	TagMendBase = "mend_base"
)

// KindOf returns the kind of job that does the task.
func KindOf(t *taskw.Task) api.JobKind {
	switch {
	case t.Run != "":
		return api.KindCommand
	case t.Has(TagDirective) && t.Has(TagQuestion):
		return api.KindQuestion
	case t.Has(TagDirective) && t.Has(TagPatch):
		return api.KindPatch
	}
	return api.KindChange
}

// Obstacle is what keeps a pending task from starting. The zero value is none.
type Obstacle struct {
	// Waits is a few words for the queue pane.
	Waits string
	// Until is when the wait ends by itself, if it does.
	Until time.Time
	// Faulty says that the queue's own data is at fault, as with a cycle or a missing spec.
	Faulty bool
	// Stuck is set when only a person can remove the obstacle.
	Stuck *cycle.Stuck
}

// Obstacle judges a pending task that has not started.
func (b *Board) Obstacle(t *taskw.Task, state *stored.State, now time.Time) Obstacle {
	if tag := ExcludingTag(t); tag != "" {
		return Obstacle{Waits: "+" + tag}
	}
	if t.Unjudged {
		return Obstacle{Waits: "waits for a sync to see who wrote its issue"}
	}
	if t.Run != "" && t.Has(cycle.TagError) {
		return Obstacle{Waits: "+" + cycle.TagError}
	}
	if until := t.NotBefore(); until.After(now) {
		return Obstacle{Waits: "waits until " + until.In(now.Location()).Format("Jan 2 15:04"), Until: until}
	}
	if len(t.Blockers) > 0 {
		faulty := slices.ContainsFunc(t.Blockers, func(blocker string) bool { return slices.Contains(b.Warnings, blocker) })
		return Obstacle{Waits: strings.Join(t.Blockers, "; "), Faulty: faulty}
	}
	var needs []string
	var deleted *taskw.Task
	for _, uuid := range t.Depends {
		switch dependency := b.Task(uuid); {
		case dependency == nil || dependency.Status == taskw.Completed:
		case dependency.Status == taskw.Deleted:
			deleted = dependency
		case !stacksOn(t, state.JobFor(uuid)):
			needs = append(needs, b.Label(uuid))
		}
	}
	if needs != nil {
		return Obstacle{Waits: "needs " + strings.Join(needs, ", ")}
	}
	if deleted != nil {
		return Obstacle{Waits: "needs deleted " + taskw.ShortID(deleted.UUID), Stuck: &cycle.Stuck{Reason: api.HoldDependency, Why: fmt.Sprintf(
			"It depends on %s %q, which was deleted. Restore that task or remove the dependency, or retry to go on without it.", taskw.ShortID(deleted.UUID), deleted.Description)}}
	}
	if last := state.Closures[t.UUID]; last.Commit != "" && !last.Reverted {
		return Obstacle{Waits: "reopened", Stuck: &cycle.Stuck{Reason: api.HoldReopened, Why: fmt.Sprintf(
			"It landed as %.12s and is pending again. Retry to have it worked on once more, or close it with done.", last.Commit)}}
	}
	return Obstacle{}
}

// stacksOn reports whether a task may start on the pull request of a dependency's job. A command needs the merge itself.
func stacksOn(t *taskw.Task, job *stored.Job) bool {
	return job != nil && job.Offered() && job.Offer.Unmerged == "" && KindOf(t) == api.KindChange
}

// ExcludingTag returns the tag that keeps a task from agents, or "".
func ExcludingTag(t *taskw.Task) string {
	for _, tag := range []string{taskw.TagInbox, taskw.TagWaiting, taskw.TagThink} {
		if t.Has(tag) {
			return tag
		}
	}
	return ""
}

// Unwanted says why a job's task is no longer to be worked on, or is "".
func (b *Board) Unwanted(job *stored.Job) cycle.Withdrawn {
	switch t := b.Task(job.Task); {
	case job.Task == "":
	case t == nil:
		return cycle.Withdrawn{Why: "the task is not in the queue", Away: true}
	case t.Status != taskw.Pending:
		return cycle.Withdrawn{Why: "the task was " + string(t.Status) + " by someone else"}
	case !b.Ours(t):
		return cycle.Withdrawn{Why: "the task is no longer a +agent task of " + b.project, Pending: true, Away: true}
	case ExcludingTag(t) != "":
		return cycle.Withdrawn{Why: "the task was tagged +" + ExcludingTag(t), Pending: true, Away: true}
	case job.Base != "" && len(t.Blockers) > 0 && !slices.Contains(b.Warnings, t.Blockers[0]):
		// Going on would overwrite somebody's block or claim. A mere mistake in the entry stops no work.
		return cycle.Withdrawn{Why: "the task must wait (" + t.Blockers[0] + ")", Pending: true, Away: true}
	}
	return cycle.Withdrawn{}
}

// Selection is the part of the queue that a run works on.
type Selection struct {
	// Keys lists UUIDs and job keys; nil admits all.
	Keys       []string
	Tags       []string
	Priority   string
	Brainpower string
	Estimate   int
}

// Admits reports whether the run works on the task.
func (s Selection) Admits(t *taskw.Task) bool {
	for _, tag := range s.Tags {
		if !t.Has(strings.TrimPrefix(tag, "+")) {
			return false
		}
	}
	return (s.Keys == nil || slices.Contains(s.Keys, t.UUID)) &&
		(s.Priority == "" || strings.EqualFold(s.Priority, t.Priority)) &&
		(s.Brainpower == "" && s.Estimate == 0 || gtd.Fits(*t, s.Brainpower, s.Estimate))
}

// AdmitsJob reports whether the run works on the job.
func (s Selection) AdmitsJob(b *Board, job *stored.Job) bool {
	if t := b.Task(job.Task); t != nil {
		return s.Admits(t)
	}
	return s.Keys == nil || slices.Contains(s.Keys, Key(job))
}

// JobPrefix starts the key of a job without a task.
const JobPrefix = "job-"

// Key returns the stable id of a job's row.
func Key(job *stored.Job) string {
	if job.Task != "" {
		return job.Task
	}
	return fmt.Sprint(JobPrefix, job.ID)
}
