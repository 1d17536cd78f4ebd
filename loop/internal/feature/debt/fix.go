package debt

import (
	"slices"
	"strings"

	"taskwarden/loop/internal/project/config"

	"taskwarden/taskw"
)

// tagDebt marks the task that fixes an item.
const tagDebt = "debt"

// Queue is where fixes go.
type Queue struct {
	Project string
	// Priorities are the queue's, first to last.
	Priorities []string
	NewID      func(description string) string
	// Knows reports whether a task is, or ever was, in the queue.
	Knows func(task string) bool
}

// Fix returns tasks for the easy items from critical down to the result's
// level, at most limit of them, and links the items to them. An item gets one
// task: not a second after the first was deleted or did not help.
func (m *Manifest) Fix(r *Result, limit int, q Queue) (tasks []taskw.Task) {
	priorities := slices.DeleteFunc(slices.Clone(q.Priorities), func(p string) bool { return p == "" })
	for _, it := range m.Open() {
		easy := it.Effort == "trivial" || it.Effort == "low"
		if !easy || rank(it.Severity) > slices.Index(config.DebtSeverities, r.Level) || it.LinkedTask != "" && q.Knows(it.LinkedTask) {
			continue
		}
		if len(tasks) == limit {
			r.Deferred++
			continue
		}
		task := it.task()
		task.UUID, task.Project, task.Entry = q.NewID(task.Description), q.Project, r.At
		if len(priorities) > 0 {
			// With fewer priorities than severities, the worst share the first.
			task.Priority = priorities[max(rank(it.Severity)-max(len(config.DebtSeverities)-len(priorities), 0), 0)]
		}
		it.LinkedTask, tasks = task.UUID, append(tasks, task)
	}
	r.Tasks = len(tasks)
	return tasks
}

func (it *Item) task() taskw.Task {
	task := taskw.Task{
		Description: clip("Fix "+it.ID+": "+it.Title, 2*maxTitle), Tags: []string{taskw.TagAgent, tagDebt},
		Criteria: []string{"The cause is removed, not hidden from the scanner or the linter"},
	}
	if slices.Contains(config.DebtCategories, it.Category) {
		task.Tags = append(task.Tags, it.Category)
	}
	if gate := (taskw.Task{Tags: it.Tags}).Gate(); gate != "" {
		task.Tags = append(task.Tags, gate)
	}
	if it.File != "" && it.File != "." {
		task.Files = []string{it.File}
	}
	lines := []string{"Found by a debt sweep, with " + it.Severity + " severity."}
	for _, part := range [][2]string{{"Place", placeOf(it.DebtItem)}, {"Code", it.CodeSnippet}, {"Problem", it.Description}, {"Suggested fix", it.SuggestedFix}, {"Source", it.Source}} {
		if part[1] != "" {
			lines = append(lines, part[0]+": "+clip(part[1], maxText))
		}
	}
	task.Spec = strings.Join(lines, "\n")
	return task
}
