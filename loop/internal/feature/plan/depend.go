package plan

import (
	"slices"
	"strconv"
	"strings"

	"taskwarden/taskw"
)

// link resolves each dependency: to a draft if it can, else to a task of the queue.
func (b *builder) link() {
	places := map[ID]int{}
	for i, d := range b.drafts {
		if first, taken := places[idOf(d, i)]; taken {
			b.fault(i, "has the same id as number %d of the list; give each task its own", first+1)
		}
		places[idOf(d, i)] = i
	}
	for i, d := range b.drafts {
		for _, id := range d.Depends {
			given, uuid := strings.TrimSpace(string(id)), ""
			if other, ok := places[ID(strings.ToLower(given))]; ok {
				b.needs[i], uuid = append(b.needs[i], other), b.tasks[other].UUID
			} else {
				uuid = b.queued(i, given)
			}
			if uuid != "" && !slices.Contains(b.tasks[i].Depends, uuid) {
				b.tasks[i].Depends = append(b.tasks[i].Depends, uuid)
			}
		}
	}
}

func (b *builder) queued(i int, id string) string {
	task, err := taskw.Find(b.Tasks, id)
	switch {
	// A slip in a plan's own numbers must not pass for one of Taskwarrior's.
	case err != nil || task.Number > 0 && id == strconv.Itoa(task.Number):
		b.fault(i, "depends on %.60q, which is neither an id in this plan nor the UUID or manifest id of a task", id)
	case task.Status == taskw.Deleted:
		b.fault(i, "depends on %q, which was deleted", id)
	case b.Parent != nil && b.waitsForParent(task.UUID, map[string]bool{}):
		b.fault(i, "depends on %q, which cannot finish before this task's parts do", id)
	default:
		return task.UUID
	}
	return ""
}

func (b *builder) waitsForParent(uuid string, seen map[string]bool) bool {
	at := slices.IndexFunc(b.Tasks, func(t taskw.Task) bool { return t.UUID == uuid })
	if at < 0 || seen[uuid] {
		return false
	}
	seen[uuid] = true
	return uuid == b.Parent.UUID || slices.ContainsFunc(b.Tasks[at].Depends, func(next string) bool { return b.waitsForParent(next, seen) })
}

func (b *builder) findCycles() {
	done := make([]bool, len(b.drafts))
	var trail []int
	var visit func(i int)
	visit = func(i int) {
		if start := slices.Index(trail, i); start >= 0 {
			var names []string
			for _, step := range append(slices.Clone(trail[start:]), i) {
				names = append(names, b.name(step))
			}
			b.problems = append(b.problems, "the dependencies form a cycle: "+strings.Join(names, " → "))
			return
		}
		if done[i] {
			return
		}
		trail = append(trail, i)
		for _, other := range b.needs[i] {
			visit(other)
		}
		trail, done[i] = trail[:len(trail)-1], true
	}
	for i := range b.drafts {
		visit(i)
	}
}
