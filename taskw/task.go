// Package taskw describes a task queue: its tasks, the changes that can be made
// to them, and the interface that Taskwarrior and the manifest both serve.
package taskw

import (
	"slices"
	"strings"
	"time"

	"taskwarden/taskw/internal/declared"
)

// Status says whether a task is still wanted.
type Status string

// The statuses of a task. A task that waits for a date is Pending.
const (
	Pending   Status = "pending"
	Completed Status = "completed"
	Deleted   Status = "deleted"
	// Recurring marks a template, which is never worked on itself.
	Recurring Status = "recurring"
)

// Tags that decide whether and how a task is worked on.
const (
	TagAgent = "agent"
	TagGate  = "gate"
	// TagLandGate is TagGate without the wait before the start.
	TagLandGate = "landgate"
	TagInbox    = "in"
	TagWaiting  = "waiting"
	TagThink    = "think"
)

// OwnPrefix starts every annotation that the supervisor writes.
const OwnPrefix = "taskwarden: "

// Annotation is a dated note on a task.
type Annotation struct {
	At   time.Time `json:"at,omitzero"`
	Text string    `json:"text"`
}

// Own reports whether the supervisor wrote the annotation.
func (a Annotation) Own() bool { return strings.HasPrefix(a.Text, OwnPrefix) }

// Declares reports whether an annotation's text is a list of files or a criterion.
func Declares(text string) bool {
	files, criteria := declared.Add(nil, nil, text)
	return files != nil || criteria != nil
}

// Task is one entry of a queue.
type Task struct {
	// UUID is the stable key: a Taskwarrior UUID or a manifest id.
	UUID string `json:"uuid"`
	// Number is Taskwarrior's working id. It shifts, and is 0 where there is none.
	Number      int    `json:"number,omitempty"`
	Description string `json:"description"`
	Project     string `json:"project,omitempty"`
	Status      Status `json:"status"`
	Priority    string `json:"priority,omitempty"`
	// Rank is the priority's place in the queue's own order; 0 goes first.
	Rank int `json:"rank,omitempty"`
	// Urgency breaks ties in Rank, highest first; then the order of Read counts.
	Urgency     float64      `json:"urgency,omitempty"`
	Tags        []string     `json:"tags,omitempty"`
	Depends     []string     `json:"depends,omitempty"`
	Annotations []Annotation `json:"annotations,omitempty"`

	Entry     time.Time `json:"entry,omitzero"`
	Modified  time.Time `json:"modified,omitzero"`
	Start     time.Time `json:"start,omitzero"`
	End       time.Time `json:"end,omitzero"`
	Due       time.Time `json:"due,omitzero"`
	Wait      time.Time `json:"wait,omitzero"`
	Scheduled time.Time `json:"scheduled,omitzero"`
	// Parent is the template of which this task is one recurrence. Such a task waits until it is due.
	Parent string `json:"parent,omitempty"`

	// Brainpower is L, M or H; Estimate is in minutes.
	Brainpower string `json:"brainpower,omitempty"`
	Estimate   int    `json:"estimate,omitempty"`
	// Run is a shell command that does the task in place of an agent.
	Run string `json:"run,omitempty"`

	// Links are the addresses in attributes such as githuburl, which say what issue the task stands for.
	Links []string `json:"links,omitempty"`
	// Unjudged says that nobody has asked yet who wrote that issue. The queue's reader sets it, and no queue stores it.
	Unjudged bool `json:"-"`

	// Spec is the whole text of a manifest task's spec file, and SpecFile its path in the checkout.
	Spec     string `json:"spec,omitempty"`
	SpecFile string `json:"specFile,omitempty"`
	// Files and Criteria come from the spec, or from "files:" and "criterion:" annotations.
	Files    []string `json:"files,omitempty"`
	Criteria []string `json:"criteria,omitempty"`
	// Blockers are reasons other than dependencies why the task cannot start:
	// an outside blocker, another program's claim, a missing spec, a cycle.
	Blockers []string `json:"blockers,omitempty"`
	// ClaimedBy names the other program that works on the task, if one does.
	ClaimedBy string `json:"claimedBy,omitempty"`
}

// Has reports whether the task carries the tag.
func (t Task) Has(tag string) bool { return slices.Contains(t.Tags, tag) }

// Gate returns the stricter of the task's gate tags, or "".
func (t Task) Gate() string {
	for _, tag := range []string{TagGate, TagLandGate} {
		if t.Has(tag) {
			return tag
		}
	}
	return ""
}

// In reports whether the task belongs to the project or to one of its subprojects.
func (t Task) In(project string) bool {
	rest, ok := strings.CutPrefix(t.Project, project)
	return ok && (rest == "" || rest[0] == '.')
}

// NotBefore returns the earliest time at which the task may be worked, or the zero time.
func (t Task) NotBefore() time.Time {
	dates := []time.Time{t.Wait, t.Scheduled, {}}
	if t.Parent != "" {
		dates[2] = t.Due
	}
	return slices.MaxFunc(dates, time.Time.Compare)
}

// Annotated reports whether the task has an annotation with exactly this text.
func (t Task) Annotated(text string) bool {
	return slices.ContainsFunc(t.Annotations, func(a Annotation) bool { return a.Text == text })
}
