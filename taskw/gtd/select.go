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

// quickWin is the longest estimate, in minutes, of a quick win.
const quickWin = 5

// Fits reports whether the task takes at most this brainpower (L, M or H) and
// this many minutes. An empty or zero limit admits every task; any other admits
// only tasks that state a value.
func Fits(t taskw.Task, brainpower string, estimate int) bool {
	level := func(name string) int { return slices.Index([]string{"L", "M", "H"}, strings.ToUpper(name)) }
	if needs := level(t.Brainpower); brainpower != "" && (needs < 0 || needs > level(brainpower)) {
		return false
	}
	return estimate <= 0 || t.Estimate > 0 && t.Estimate <= estimate
}

// RuleOfThree picks the UUIDs of the day's three among the project's ready
// +agent tasks: what blocks others, then quick wins, then the most urgent +next,
// and the most urgent of the rest if places remain. Pass it the whole queue.
func RuleOfThree(tasks []taskw.Task, project string, now time.Time) []string {
	g := newGraph(tasks)
	ready := Scope{Project: project}.Pending(tasks, func(t taskw.Task) bool {
		return t.Has(taskw.TagAgent) && t.In(project) && !g.blocked[t.UUID] && !asleep(t, now) && (t.Run == "" || !t.Has(string(Error))) &&
			!slices.ContainsFunc([]string{taskw.TagInbox, taskw.TagWaiting, taskw.TagThink}, t.Has)
	})
	class := func(t taskw.Task) int {
		return slices.Index([]bool{len(g.dependents[t.UUID]) > 0, Fits(t, "", quickWin), t.Has(TagNext), true}, true)
	}
	slices.SortStableFunc(ready, func(a, b taskw.Task) int {
		return cmp.Or(
			cmp.Compare(class(a), class(b)),
			cmp.Compare(len(g.dependents[b.UUID]), len(g.dependents[a.UUID])),
			cmp.Compare(b.Urgency, a.Urgency))
	})
	var three []string
	for _, t := range ready[:min(3, len(ready))] {
		three = append(three, t.UUID)
	}
	return three
}

// Pivot moves priority between two groups, each a "+tag" or a project. Tasks of
// from drop to the lowest priority and lose +next; those of to get the highest.
func Pivot(queue taskw.Snapshot, scope Scope, from, to string) ([]Step, error) {
	if from == "" || to == "" {
		return nil, errors.New("name a project or a +tag for both the old focus and the new one")
	}
	if from == to {
		return nil, fmt.Errorf("%s is both the old focus and the new one", from)
	}
	member := func(group string) func(taskw.Task) bool {
		if tag, ok := strings.CutPrefix(group, "+"); ok {
			return func(t taskw.Task) bool { return t.Has(tag) }
		}
		name := strings.TrimPrefix(group, "project:")
		return func(t taskw.Task) bool { return t.In(name) || t.In(scope.Project+"."+name) }
	}
	for _, group := range []string{from, to} {
		if len(scope.Pending(queue.Tasks, member(group))) == 0 {
			return nil, fmt.Errorf("no pending task is in %q; name a project or a +tag, or widen with --mine or --all-projects", group)
		}
	}
	named := namedPriorities(queue)
	top, above, bottom := named[0], named[:len(named)-1], named[len(named)-1]
	inFrom, inTo := member(from), member(to)
	// A task in both groups goes with the new one, unless the old one is a part of it.
	partOf := !slices.ContainsFunc(scope.Pending(queue.Tasks, inFrom), func(t taskw.Task) bool { return !inTo(t) })
	var steps []Step
	for _, t := range scope.Pending(queue.Tasks, func(t taskw.Task) bool { return inFrom(t) || inTo(t) }) {
		raise := inTo(t) && (!partOf || !inFrom(t))
		switch {
		case raise && t.Priority != top:
			steps = append(steps, step(t, raisePriority, "priority "+top, taskw.Change{Priority: &top}))
		case !raise && slices.Contains(above, t.Priority):
			steps = append(steps, step(t, lowerPriority, "priority "+bottom, taskw.Change{Priority: &bottom, RemoveTags: []string{TagNext}}))
		case !raise && t.Has(TagNext):
			steps = append(steps, step(t, lowerPriority, "no longer +next", taskw.Change{RemoveTags: []string{TagNext}}))
		}
	}
	return steps, nil
}

// namedPriorities lists the queue's priorities, first to last, without "none".
func namedPriorities(queue taskw.Snapshot) []string {
	named := slices.DeleteFunc(slices.Clone(queue.Priorities), func(p string) bool { return p == "" })
	if len(named) == 0 {
		return []string{"H", "M", "L"}
	}
	return named
}
