package schedule

import (
	"fmt"
	"testing"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/taskw"
)

var now = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func pickerOf(tasks ...taskw.Task) Picker {
	for i := range tasks {
		t := &tasks[i]
		t.Tags = append(t.Tags, taskw.TagAgent)
		if t.Status == "" {
			t.Status = taskw.Pending
		}
		if t.Project == "" {
			t.Project = "shop"
		}
	}
	return Picker{Board: NewBoard(taskw.Snapshot{Tasks: tasks}, "shop"), State: stored.NewState(), Now: now, Rules: DefaultRules(), Workers: 2, Seated: map[int]bool{}}
}

func TestWhoIsPicked(t *testing.T) {
	last := taskw.Task{UUID: "last", Rank: 9}
	for name, c := range map[string]struct {
		task   taskw.Task
		picked bool
	}{
		"a subproject's":       {taskw.Task{Project: "shop.cart"}, true},
		"a longer name's":      {taskw.Task{Project: "shopping"}, false},
		"a template":           {taskw.Task{Status: taskw.Recurring}, false},
		"scheduled for later":  {taskw.Task{Scheduled: now.Add(time.Second)}, false},
		"no longer waiting":    {taskw.Task{Wait: now}, true},
		"blocked from outside": {taskw.Task{Blockers: []string{"legal"}}, false},
		"after a dropped one":  {taskw.Task{Depends: []string{"gone"}}, true},
		"after a pending one":  {taskw.Task{Depends: []string{"last"}}, false},
		"started, but lower":   {taskw.Task{Rank: 10, Start: now}, true},
		"lower, mends a base":  {taskw.Task{Rank: 10, Tags: []string{TagMendBase}}, true},
		"gated":                {taskw.Task{Tags: []string{taskw.TagGate}}, false},
	} {
		c.task.UUID = "it"
		if got := pickerOf(last, c.task).Pick().Work.UUID; (got == "it") != c.picked {
			t.Errorf("%s: picked %s", name, got)
		}
	}
}

func TestPickWakesForTheFirstWaitingTask(t *testing.T) {
	picks := pickerOf(taskw.Task{UUID: "a", Wait: now.Add(time.Hour)}, taskw.Task{UUID: "b", Scheduled: now.Add(time.Minute)}).Pick()
	if picks.Work != nil || !picks.Wake.Equal(now.Add(time.Minute)) {
		t.Fatalf("%+v", picks)
	}
}

func TestOverlap(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"a/b.go", "./a/b.go"}: true, {"a/", "a/b/c.go"}: true, {"a/b.go", "a/*.go"}: true, {"**/lib/**", "web/lib/x.ts"}: true,
		{"a", "ab/c"}: false, {"a/b.go", "a/c.go"}: false, {"app/[id]/page.tsx", "app/[id]/page.tsx"}: true,
	} {
		a, b := Claim{Declared: pair[:1]}, Claim{Declared: pair[1:]}
		if there, back := a.meets(b) != "", b.meets(a) != ""; there != want || back != want {
			t.Errorf("%q: %v, and the other way round %v", pair, there, back)
		}
	}
	if got := Overlap([]string{"app/[id]/page.tsx", "app/d"}, []string{"app/i/page.tsx", "app/d"}); got != "app/d" {
		t.Errorf("a changed file's name is no pattern, but %q met", got)
	}
}

// Pair by pair, this would take many minutes.
func TestWideChangesClashOnlyOverAFileThatBothHave(t *testing.T) {
	var a, b Claim
	for i := range 30000 {
		a.Changed, b.Changed = append(a.Changed, fmt.Sprint("app/[id]/a", i)), append(b.Changed, fmt.Sprint("app/[id]/b", i))
	}
	a.Changed, b.Changed = append(a.Changed, "go.mod"), append(b.Changed, "go.mod")
	if got := a.meets(b); got != "go.mod" {
		t.Errorf("they clash over %q", got)
	}
}

func TestRebasedJobKeepsTheLandingSlot(t *testing.T) {
	f := pickerOf()
	older, rebased := &stored.Job{Job: api.Job{ID: 1}}, &stored.Job{Job: api.Job{ID: 2}, Landing: true}
	f.State.Jobs[1], f.State.Jobs[2], f.Seated[1], f.Seated[2] = older, rebased, true, true
	if f.MayLand(older) || !f.MayLand(rebased) {
		t.Error("only the rebased job may land")
	}
	if delete(f.Seated, 2); !f.MayLand(older) {
		t.Error("a job that this run does not work on keeps the slot")
	}
}
