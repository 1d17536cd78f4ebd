package schedule

import (
	"cmp"
	"slices"
	"strconv"

	"taskwarden/taskw"
)

// Board is one reading of the queue, indexed for a project.
type Board struct {
	taskw.Snapshot
	project string
	index   map[string]int
	// pending is nil when it must be sorted again.
	pending []*taskw.Task
}

// NewBoard indexes a snapshot, and takes it over. It leaves out the comments that were copied
// from issues: all that an agent learns of the queue comes from a board, and strangers write comments.
func NewBoard(snapshot taskw.Snapshot, project string) *Board {
	b := &Board{Snapshot: snapshot, project: project, index: make(map[string]int, len(snapshot.Tasks))}
	for i := range snapshot.Tasks {
		task := &snapshot.Tasks[i]
		if b.index[task.UUID] = i; task.Imported() {
			task.Annotations = slices.DeleteFunc(slices.Clone(task.Annotations), task.Copied)
		}
	}
	return b
}

// Task returns the task with this UUID, or nil. It is valid until the next Apply.
func (b *Board) Task(uuid string) *taskw.Task {
	if i, ok := b.index[uuid]; ok {
		return &b.Tasks[i]
	}
	return nil
}

// Apply shows a change before the queue does.
func (b *Board) Apply(change taskw.Change) {
	task := b.Task(change.UUID)
	switch {
	case task != nil:
		*task = change.ApplyTo(*task)
	case change.Create != nil:
		b.index[change.UUID] = len(b.Tasks)
		b.Tasks = append(b.Tasks, change.ApplyTo(taskw.Task{}))
		task = b.Task(change.UUID)
	default:
		return
	}
	if rank := slices.Index(b.Priorities, task.Priority); rank >= 0 {
		task.Rank = rank
	}
	b.pending = nil
}

// Ours reports whether the task is one of this project's tasks for agents.
func (b *Board) Ours(t *taskw.Task) bool {
	return t.In(b.project) && t.Has(taskw.TagAgent) && t.Status != taskw.Recurring
}

// Pending lists our pending tasks in the order of picking: started ones first,
// then by priority, then by urgency. It is valid until the next Apply.
func (b *Board) Pending() []*taskw.Task {
	if b.pending != nil {
		return b.pending
	}
	b.pending = []*taskw.Task{}
	for i := range b.Tasks {
		if t := &b.Tasks[i]; t.Status == taskw.Pending && b.Ours(t) {
			b.pending = append(b.pending, t)
		}
	}
	slices.SortStableFunc(b.pending, func(x, y *taskw.Task) int {
		switch xWaits, yWaits := x.Start.IsZero(), y.Start.IsZero(); {
		case yWaits && !xWaits:
			return -1
		case xWaits && !yWaits:
			return 1
		}
		return cmp.Or(cmp.Compare(x.Rank, y.Rank), cmp.Compare(y.Urgency, x.Urgency))
	})
	return b.pending
}

// Label returns the short id that a person types for a task.
func (b *Board) Label(uuid string) string {
	if t := b.Task(uuid); t != nil && t.Number > 0 && t.Status == taskw.Pending {
		return strconv.Itoa(t.Number)
	}
	return taskw.ShortID(uuid)
}
