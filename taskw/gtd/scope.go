package gtd

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"taskwarden/taskw"
)

// Tags that the habits set, beside those of taskw.
const (
	TagNext      = "next"
	TagTickle    = "tickle"
	TagReference = "reference"
)

// Scope says which tasks a rule may count and change: by default the project's
// +agent tasks, its lessons, its inbox and what was delegated from there.
type Scope struct {
	Project string
	// Mine adds the tasks without +agent.
	Mine bool
	// AllProjects lifts the limit to one project.
	AllProjects bool
	// Busy lists the tasks that have work under way, which count as started.
	Busy []string
}

// Covers reports whether the task is in the scope, whatever its status.
func (s Scope) Covers(t taskw.Task) bool {
	here := s.AllProjects || t.In(s.Project)
	switch {
	case IsLesson(t):
		repo := note(t, repoNote)
		return s.AllProjects || repo == "" || repo == s.Project
	case t.Has(taskw.TagInbox):
		return here || t.Project == ""
	}
	return here && (s.Mine || t.Has(taskw.TagAgent) || t.Has(taskw.TagWaiting) && t.Annotated(delegatedNote))
}

// Pending returns the tasks in the scope that are pending and meet the test.
// One that another program has claimed is that program's to count and change.
func (s Scope) Pending(tasks []taskw.Task, meets func(taskw.Task) bool) []taskw.Task {
	var found []taskw.Task
	for i := range tasks {
		if t := &tasks[i]; t.Status == taskw.Pending && t.ClaimedBy == "" && s.Covers(*t) && meets(*t) {
			found = append(found, *t)
		}
	}
	return found
}

// Started reports whether somebody is working on the task.
func (s Scope) Started(t taskw.Task) bool {
	return !t.Start.IsZero() || slices.Contains(s.Busy, t.UUID)
}

// Label is the short id that a person types for the task.
func Label(t taskw.Task) string {
	if t.Number > 0 {
		return strconv.Itoa(t.Number)
	}
	return taskw.ShortID(t.UUID)
}

// asleep reports whether the task waits for a date still to come.
func asleep(t taskw.Task, now time.Time) bool { return t.NotBefore().After(now) }

// graph holds the dependencies among pending tasks of every project.
type graph struct {
	blocked    map[string]bool
	dependents map[string][]string
}

func newGraph(tasks []taskw.Task) graph {
	status := make(map[string]taskw.Status, len(tasks))
	for _, t := range tasks {
		status[t.UUID] = t.Status
	}
	g := graph{map[string]bool{}, map[string][]string{}}
	for _, t := range tasks {
		if t.Status != taskw.Pending {
			continue
		}
		g.blocked[t.UUID] = len(t.Blockers) > 0
		for _, needed := range t.Depends {
			if s := status[needed]; s == taskw.Pending || s == taskw.Deleted {
				g.blocked[t.UUID] = true
				g.dependents[needed] = append(g.dependents[needed], t.UUID)
			}
		}
	}
	return g
}

// note returns the rest of the task's last own annotation that starts with kind.
func note(t taskw.Task, kind string) string {
	for _, a := range slices.Backward(t.Annotations) {
		if rest, ok := strings.CutPrefix(a.Text, taskw.OwnPrefix+kind); ok {
			return rest
		}
	}
	return ""
}

func own(text string) []string { return []string{taskw.OwnPrefix + text} }
