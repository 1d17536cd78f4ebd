package memory

import (
	"slices"

	"taskwarden/loop/internal/view"
	"taskwarden/taskw"
	"taskwarden/taskw/gtd"
)

const maxRepeats = 3

// repeats lists the project's tasks for agents that say what a new one says, open ones first.
// An agent may have added the new one, so a gated issue comes without its text.
func repeats(v view.Snapshot, task taskw.Task) []taskw.Task {
	var open, done []taskw.Task
	same := gtd.SaysTheSame(task.Description)
	for i := range slices.Backward(v.Board.Tasks) {
		switch t := &v.Board.Tasks[i]; {
		case t.UUID == task.UUID || !v.Board.Ours(t) || t.Status == taskw.Deleted || !same(t.Description):
		case t.Status == taskw.Pending:
			open = append(open, *v.State.ForOthers(t))
		default:
			done = append(done, *v.State.ForOthers(t))
		}
	}
	all := append(open, done...)
	return all[:min(len(all), maxRepeats)]
}
