package schedule

import (
	"fmt"
	"time"

	"taskwarden/loop/internal/cycle"
	"taskwarden/taskw"
)

// CloseGates returns the changes that undo whatever opened a gate since the reading before, and a warning for each.
// It is for a time in which the queue was open to an agent or a check.
func (b *Board) CloseGates(before *Board, now time.Time) (undo cycle.Owe, warnings []string) {
	for _, was := range before.Pending() {
		task := b.Task(was.UUID)
		if task == nil || was.Gate() == "" {
			continue
		}
		change, did := taskw.Change{UUID: was.UUID, AddTags: []string{was.Gate()}}, "lost its +"+was.Gate()+" tag"
		if task.Status == taskw.Completed && was.Has(taskw.TagGate) {
			change.Move, did = taskw.Reopen, "was marked done"
		} else if task.Status != taskw.Pending || task.Has(was.Gate()) || task.Has(taskw.TagGate) {
			continue
		}
		// The time makes each such annotation a new one, which is how a write is told to be missing.
		why := fmt.Sprintf("%s at %s, while an agent or check ran outside the sandbox, so that is undone. "+
			"If it was you, use `taskwarden approve` or `taskwarden done --witnessed`.", did, now.Format(time.StampMilli))
		change.Annotate = []string{cycle.OwnAnnotation("this task " + why)}
		undo, warnings = append(undo, change), append(warnings, "task "+taskw.ShortID(was.UUID)+" "+why)
	}
	return undo, warnings
}
