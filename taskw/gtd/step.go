package gtd

import (
	"slices"
	"time"

	"taskwarden/taskw"
)

// Verb says what a Step does to its task.
type Verb string

// The verbs.
const (
	Keep          Verb = "keep"
	closeSoon     Verb = "close soon"
	raisePriority Verb = "raise"
	lowerPriority Verb = "lower"
	makeNext      Verb = "next"
	followUp      Verb = "follow up"
	Delete        Verb = "delete"
	// Shelve deletes the task from the queue; the caller first stores it in the backlog.
	Shelve Verb = "backlog"
)

// Step is one line of a plan.
type Step struct {
	Task   taskw.Task
	Verb   Verb
	Why    string
	Change taskw.Change
}

func step(t taskw.Task, verb Verb, why string, change taskw.Change) Step {
	change.UUID = t.UUID
	return Step{t, verb, why, change}
}

// Revert returns the change that takes back made, which was applied to before
// and left a task that now reads current. A field that has been edited since
// keeps its newer value, and a task that has been closed since stays as it is.
func Revert(before taskw.Task, made taskw.Change, current taskw.Task) taskw.Change {
	back := taskw.Change{UUID: made.UUID}
	if current.Status != taskw.Pending && current.Status != made.ApplyTo(before).Status {
		return back
	}
	if made.Create != nil {
		if current.Status == taskw.Pending && current.Start.IsZero() {
			back.Move = taskw.Delete
		}
		return back
	}
	switch {
	case before.Status == current.Status:
	case made.Move == taskw.Delete && current.Status == taskw.Deleted,
		made.Move == taskw.Done && current.Status == taskw.Completed:
		back.Move = taskw.Reopen
	case made.Move == taskw.Reopen && current.Status == taskw.Pending && current.Start.IsZero():
		back.Move = taskw.Delete
	}
	back.Denotate = keep(made.Annotate, func(text string) bool { return !before.Annotated(text) })
	back.Annotate = keep(made.Denotate, before.Annotated)
	back.RemoveTags = keep(made.AddTags, func(tag string) bool { return !before.Has(tag) })
	back.AddTags = keep(made.RemoveTags, before.Has)
	back.RemoveDepends = keep(made.AddDepends, func(id string) bool { return !slices.Contains(before.Depends, id) })

	sameText := func(a, b string) bool { return a == b }
	sameSecond := func(a, b time.Time) bool { return a.Unix() == b.Unix() }
	back.Description = earlier(made.Description, current.Description, before.Description, sameText)
	back.Project = earlier(made.Project, current.Project, before.Project, sameText)
	back.Priority = earlier(made.Priority, current.Priority, before.Priority, sameText)
	back.Due = earlier(made.Due, current.Due, before.Due, sameSecond)
	back.Wait = earlier(made.Wait, current.Wait, before.Wait, sameSecond)
	return back
}

// earlier returns before if the field still holds what was set.
func earlier[T any](set *T, current, before T, same func(a, b T) bool) *T {
	if set == nil || !same(*set, current) {
		return nil
	}
	return &before
}

func keep(items []string, wanted func(string) bool) []string {
	return slices.DeleteFunc(slices.Clone(items), func(item string) bool { return !wanted(item) })
}
