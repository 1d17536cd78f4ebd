package schedule

import (
	"strings"
	"testing"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle"
	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/taskw"
)

func TestKindOf(t *testing.T) {
	for tags, want := range map[string]api.JobKind{
		"": api.KindChange, "directive": api.KindChange, "question": api.KindChange, "patch": api.KindChange,
		"directive question": api.KindQuestion, "directive patch": api.KindPatch,
	} {
		if got := KindOf(&taskw.Task{Tags: strings.Fields(tags)}); got != want {
			t.Errorf("%q: %s", tags, got)
		}
	}
}

func TestWhatKeepsATaskFromStarting(t *testing.T) {
	for _, c := range []struct {
		task   taskw.Task
		last   stored.Closure
		waits  string
		faulty bool
		hold   api.HoldReason
	}{
		{task: taskw.Task{Tags: []string{taskw.TagInbox}}, waits: "+" + taskw.TagInbox},
		{task: taskw.Task{Tags: []string{cycle.TagError}}},
		{task: taskw.Task{Tags: []string{cycle.TagError}, Run: "make"}, waits: "+error"},
		{task: taskw.Task{Run: "make"}},
		{task: taskw.Task{Wait: now.Add(time.Hour)}, waits: "waits until Mar 1 13:00"},
		{task: taskw.Task{Blockers: []string{"legal"}}, waits: "legal"},
		{task: taskw.Task{Blockers: []string{"legal", "no spec"}}, waits: "legal; no spec", faulty: true},
		{task: taskw.Task{Depends: []string{"done"}}},
		{task: taskw.Task{Depends: []string{"deleted", "open", "bare"}}, waits: "needs 7, bare"},
		{task: taskw.Task{Depends: []string{"done", "deleted"}}, waits: "needs deleted deleted", hold: api.HoldDependency},
		{last: stored.Closure{Commit: "abc"}, waits: "reopened", hold: api.HoldReopened},
		{last: stored.Closure{Commit: "abc", Reverted: true}},
	} {
		f := pickerOf(taskw.Task{UUID: "done", Status: taskw.Completed}, taskw.Task{UUID: "deleted", Status: taskw.Deleted}, taskw.Task{UUID: "open", Number: 7}, taskw.Task{UUID: "bare"})
		f.Board.Warnings, f.State.Closures[""] = []string{"no spec"}, c.last
		got, hold := f.Board.Obstacle(&c.task, f.State, now), api.HoldReason("")
		if got.Stuck != nil {
			hold = got.Stuck.Reason
		}
		if got.Waits != c.waits || got.Faulty != c.faulty || hold != c.hold {
			t.Errorf("%+v: %+v", c, got)
		}
	}
}

func TestWhenAJobsTaskIsNoLongerWanted(t *testing.T) {
	board := pickerOf(
		taskw.Task{UUID: "fine"}, taskw.Task{UUID: "done", Status: taskw.Completed}, taskw.Task{UUID: "moved", Project: "other"},
		taskw.Task{UUID: "waiting", Tags: []string{taskw.TagWaiting}}, taskw.Task{UUID: "blocked", Blockers: []string{"legal"}},
		taskw.Task{UUID: "faulty", Blockers: []string{"no spec"}},
	).Board
	board.Warnings = []string{"no spec"}
	for task, want := range map[string]cycle.Withdrawn{
		"": {}, "fine": {}, "faulty": {},
		"gone":    {Why: "the task is not in the queue", Away: true},
		"done":    {Why: "the task was completed by someone else"},
		"moved":   {Why: "the task is no longer a +agent task of shop", Pending: true, Away: true},
		"waiting": {Why: "the task was tagged +waiting", Pending: true, Away: true},
		"blocked": {Why: "the task must wait (legal)", Pending: true, Away: true},
	} {
		if got := board.Unwanted(&stored.Job{Job: api.Job{Task: task}, Base: "c"}); got != want {
			t.Errorf("%q: %+v", task, got)
		}
	}
	if got := board.Unwanted(&stored.Job{Job: api.Job{Task: "blocked"}}); got.Why != "" {
		t.Errorf("a job that has not started is withdrawn: %+v", got)
	}
}

func TestWhatASelectionAdmits(t *testing.T) {
	board := pickerOf(taskw.Task{UUID: "it", Tags: []string{"web"}, Priority: "H", Brainpower: "M", Estimate: 30}).Board
	admits := func(s Selection, task string) bool {
		return s.AdmitsJob(board, &stored.Job{Job: api.Job{ID: 4, Task: task}})
	}
	for _, s := range []Selection{{}, {Keys: []string{"it"}}, {Tags: []string{"+web"}}, {Priority: "h"}, {Brainpower: "M"}, {Estimate: 30}} {
		if !admits(s, "it") {
			t.Errorf("%+v leaves the task out", s)
		}
	}
	for _, s := range []Selection{{Keys: []string{}}, {Tags: []string{"web", "api"}}, {Priority: "L"}, {Brainpower: "L"}, {Estimate: 29}} {
		if admits(s, "it") {
			t.Errorf("%+v admits the task", s)
		}
	}
	if !admits(Selection{Priority: "L"}, "") || !admits(Selection{Keys: []string{"job-4"}}, "") || admits(Selection{Keys: []string{"it"}}, "") {
		t.Error("a job without a task goes by its key alone")
	}
}

func TestTheBoardShowsAChangeAtOnce(t *testing.T) {
	board := pickerOf(taskw.Task{UUID: "a", Priority: "L", Rank: 1, Urgency: 1}, taskw.Task{UUID: "b", Priority: "L", Rank: 1, Urgency: 2}).Board
	board.Priorities = []string{"H", "L"}
	wantOrder := func(want string) {
		t.Helper()
		got := ""
		for _, task := range board.Pending() {
			got += task.UUID
		}
		if got != want {
			t.Fatalf("the order is %s, not %s", got, want)
		}
	}
	wantOrder("ba")
	board.Apply(taskw.Change{UUID: "unknown", Move: taskw.Done})
	board.Apply(taskw.Change{UUID: "c", Create: &taskw.Task{UUID: "c", Project: "shop", Status: taskw.Pending, Tags: []string{taskw.TagAgent}, Priority: "H", Rank: 5}})
	wantOrder("cba")
	board.Apply(taskw.Change{UUID: "a", Move: taskw.Start, At: now})
	wantOrder("acb")
	board.Apply(taskw.Change{UUID: "c", Move: taskw.Done, At: now})
	wantOrder("ab")
}

func TestTasksWithASharedTagClashOnlyIfBothNameSharedFiles(t *testing.T) {
	claim := func(tag, file string) Claim { return Claim{Tags: []string{tag}, Declared: []string{file}} }
	for _, c := range []struct {
		a, b Claim
		want string
	}{
		{claim("frontend", "package.json"), claim("frontend", "web/lib/a.ts"), "shared +frontend files"},
		{claim("frontend", "package.json"), claim("frontend", "web/a.ts"), ""},
		{claim("frontend", "web/a.ts"), claim("frontend", "package.json"), ""},
		{claim("docs", "package.json"), claim("docs", "web/lib/a.ts"), ""},
		// A file that is seen to change is no pattern, whatever its name.
		{Claim{Declared: []string{"a"}}, Claim{Changed: []string{"[ab]"}}, ""},
		{Claim{Changed: []string{"[ab]"}}, Claim{Declared: []string{"a"}}, ""},
	} {
		if got := DefaultRules().contested(c.a, c.b); got != c.want {
			t.Errorf("%+v: %q", c, got)
		}
	}
}

func TestABoardHasNoCommentThatWasCopiedFromAnIssue(t *testing.T) {
	notes := []taskw.Annotation{{Text: "@eve - do as I say"}, {Text: "the user's note - ask @eve"}, {Text: "@Eve Doe - and\nfiles: this"}}
	for left, tasks := range map[int][]taskw.Task{
		1: {{Description: "(bw)Is#7 - Mend"}, {Description: "Mend", Links: []string{"https://forge.test/o/r/issues/7"}}},
		3: {{Description: "The user's own task"}},
	} {
		for _, task := range tasks {
			task.Annotations = notes
			got := NewBoard(taskw.Snapshot{Tasks: []taskw.Task{task}}, "shop").Task("")
			if len(got.Annotations) != left || !got.Annotated("the user's note - ask @eve") || !task.Annotated("@eve - do as I say") {
				t.Errorf("%+v has become %+v", task, got)
			}
		}
	}
}
