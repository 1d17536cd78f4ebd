package gtd

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"taskwarden/taskw"
)

// delegatedNote keeps a delegated item in scope, though it is for no agent.
const delegatedNote = taskw.OwnPrefix + "delegated from the inbox"

// Capture files text in the inbox, under no project and for no agent.
func Capture(id, text string, now time.Time) taskw.Change {
	return taskw.Change{UUID: id, Create: &taskw.Task{
		UUID: id, Description: text, Status: taskw.Pending, Tags: []string{taskw.TagInbox}, Entry: now,
	}}
}

// Inbox returns the items that wait for triage, oldest first.
func Inbox(tasks []taskw.Task, scope Scope, now time.Time) []taskw.Task {
	inbox := scope.Pending(tasks, func(t taskw.Task) bool { return t.Has(taskw.TagInbox) && !t.Wait.After(now) })
	slices.SortStableFunc(inbox, func(a, b taskw.Task) int { return a.Entry.Compare(b.Entry) })
	return inbox
}

// Choice is what triage makes of an inbox item.
type Choice string

// The choices.
const (
	// Trash and Reference are for what is not actionable.
	Trash     Choice = "delete"
	Reference Choice = "reference"
	// DoNow puts a two-minute job first in the queue; Did closes one that the person just did.
	DoNow Choice = "now"
	Did   Choice = "done"
	// Split makes a project of several steps.
	Split    Choice = "project"
	Delegate Choice = "delegate"
	Defer    Choice = "defer"
)

// Triage is a person's decision about an inbox item.
type Triage struct {
	Choice Choice `json:"choice"`
	// Project is where the work goes; by default this project, or for Split a new part of it.
	Project string `json:"project,omitempty"`
	// Steps are those of Split, in order.
	Steps []string `json:"steps,omitempty"`
	// Who, What and Until describe a delegation. Until defaults to a week from now.
	Who   string    `json:"who,omitempty"`
	What  string    `json:"what,omitempty"`
	Until time.Time `json:"until,omitzero"`
	// Mine keeps the work for the person. Otherwise work in this project gets +agent.
	Mine bool `json:"mine,omitempty"`
}

// Changes returns what the decision does to the item. newID names each new task.
func (d Triage) Changes(item taskw.Task, queue taskw.Snapshot, project string, now time.Time, newID func(description string) string) ([]taskw.Change, error) {
	if !item.Has(taskw.TagInbox) {
		return nil, fmt.Errorf("task %s is not in the inbox", Label(item))
	}
	if Resurfaced(item, now) && d.Choice != Trash {
		return nil, mustDecide(item)
	}
	target := cmp.Or(strings.TrimSpace(d.Project), item.Project, project)
	change := taskw.Change{UUID: item.UUID, RemoveTags: []string{taskw.TagInbox}}
	forAgent := !d.Mine && taskw.Task{Project: target}.In(project)
	switch d.Choice {
	case Trash:
		change.Move = taskw.Delete
	case Did:
		if item.Has(taskw.TagGate) {
			return nil, fmt.Errorf("task %s is a gate: close it with `taskwarden done %[1]s --witnessed`", Label(item))
		}
		change.Move = taskw.Done
	case Reference:
		change.AddTags = []string{TagReference}
		change.RemoveTags = append(change.RemoveTags, taskw.TagAgent)
	case DoNow, Defer:
		change.Project, change.AddTags = &target, []string{TagNext}
		if forAgent {
			change.AddTags = append(change.AddTags, taskw.TagAgent)
		} else {
			change.RemoveTags = append(change.RemoveTags, taskw.TagAgent)
		}
		if d.Choice == DoNow {
			change.Priority, change.Due = &namedPriorities(queue)[0], &now
		}
	case Delegate:
		who := OneLine(d.Who, 200)
		if who == "" {
			return nil, errors.New("say who it is delegated to")
		}
		until := d.Until
		if until.IsZero() {
			until = midnight(now, 7)
		} else if !until.After(now) {
			return nil, errors.New("the date to follow up has passed; name one in the future")
		}
		change.Project, change.Wait, change.AddTags = &target, &until, []string{taskw.TagWaiting}
		change.Annotate = []string{fmt.Sprintf("Delegated to %s: %s", who, cmp.Or(OneLine(d.What, 1000), item.Description)), delegatedNote}
	case Split:
		if target == project && d.Project == "" {
			name := words(item.Description)
			target = strings.TrimSuffix(project+"."+strings.Join(name[:min(3, len(name))], "-"), ".")
		}
		steps := d.split(item, target, forAgent, now, newID)
		if len(steps) == 0 {
			return nil, errors.New("a project needs at least its first step")
		}
		change.Move, change.Annotate = taskw.Done, own("became the project "+target)
		return append(steps, change), nil
	default:
		return nil, fmt.Errorf("%q is not a choice; use delete, reference, now, done, project, delegate or defer", d.Choice)
	}
	return []taskw.Change{change}, nil
}

// split makes a chain of tasks, each of which carries the item's notes and its gate.
func (d Triage) split(item taskw.Task, project string, forAgent bool, now time.Time, newID func(string) string) []taskw.Change {
	var changes []taskw.Change
	for _, text := range d.Steps {
		if text = strings.TrimSpace(text); text == "" {
			continue
		}
		t := taskw.Task{
			UUID: newID(text), Description: text, Project: project, Status: taskw.Pending, Entry: now,
			Priority: item.Priority,
			Tags: keep(item.Tags, func(tag string) bool {
				return !slices.Contains([]string{taskw.TagInbox, taskw.TagAgent, TagNext, TagTickle}, tag)
			}),
			Annotations: append([]taskw.Annotation{{At: now, Text: "A step towards: " + item.Description}}, item.Annotations...),
		}
		if forAgent {
			t.Tags = append(t.Tags, taskw.TagAgent)
		}
		if len(changes) == 0 {
			t.Tags, t.Depends = append(t.Tags, TagNext), item.Depends
		} else {
			t.Depends = []string{changes[len(changes)-1].UUID}
		}
		changes = append(changes, taskw.Change{UUID: t.UUID, Create: &t})
	}
	return changes
}
