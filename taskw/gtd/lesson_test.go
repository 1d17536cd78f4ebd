package gtd

import (
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"taskwarden/taskw"
)

func TestErrorsAreAlikeButForPathsNumbersAndTimes(t *testing.T) {
	for _, pair := range [][2]string{
		{"open /tmp/a1/x.db: permission denied", "ERROR: open C:\\data\\y.db: Permission denied."},
		{"2026-03-01T10:00:00Z timeout after 30s on port 8080", "Mar 9 9:15 pm timeout after 1.5m on port 443"},
		{"cart.go:12: undefined: Total", "pay.go:480: undefined: Total"},
		{"café closed", "cafe\u0301 closed"},
		{"commit 3fa9c1d2 not found", "commit deadbeef01 not found"},
		{"go test\nok a 0.1s\n--- FAIL: TestRefund (0.02s)", "go test\n--- FAIL: TestRefund (1.40s)\nmore"},
	} {
		equal(t, pair[0], signature(pair[0]), signature(pair[1]))
	}
	for _, pair := range [][2]string{
		{"cart.go:12: undefined: Total", "cart.go:12: undefined: Price"},
		{"go test\n--- FAIL: TestRefund", "go test\n--- FAIL: TestCoupon"},
		{"404", "500"},
	} {
		if signature(pair[0]) == signature(pair[1]) {
			t.Errorf("%q and %q count as one error", pair[0], pair[1])
		}
	}
}

func TestARecurringErrorBecomesOneTaskOnce(t *testing.T) {
	seen := []Occurrence{
		Sight(now.Add(-7*day), Error, "disk 1 is full"), Sight(now.Add(-day), Error, "disk 2 is full"),
		Sight(now, Error, "disk 3 is full"), Sight(now, Error, "no route to host"),
	}
	escalate := func(tasks []taskw.Task, project string, at time.Time) (taskw.Change, bool) {
		return Escalate(taskw.Snapshot{Tasks: tasks}, project, Recurrences(seen, at, defaults)[0], at, defaults, func(string) string { return "new" })
	}
	if _, due := escalate(nil, "shop", now.Add(time.Second)); due {
		t.Error("an error from before the 7 days counted")
	}
	change, _ := escalate(nil, "shop", now)
	lesson := change.ApplyTo(taskw.Task{})
	equal(t, "the task", lesson.Project+" "+lesson.Description+" "+strings.Join(lesson.Tags, ","), "Internal.Learnings disk 3 is full error,repeated")
	lesson.Status = taskw.Deleted
	if _, due := escalate([]taskw.Task{lesson}, "shop", now); due {
		t.Error("it was filed again")
	}
	if _, due := escalate([]taskw.Task{lesson}, "blog", now); !due {
		t.Error("one repository's lesson stood for another's")
	}
	change, _ = escalate([]taskw.Task{Learn("open", "shop", Error, "disk 9 is full", now).ApplyTo(taskw.Task{})}, "shop", now)
	equal(t, "the open lesson is the one", change.UUID, "open")
}

func TestPromptsGetAcceptedLessonsRelevantFirst(t *testing.T) {
	lesson := func(age int, repo, text string, then func(taskw.Task) taskw.Change) taskw.Task {
		t := Learn(text, repo, Learning, text, now.Add(-days(age))).ApplyTo(taskw.Task{})
		return then(t).ApplyTo(t)
	}
	accept := func(t taskw.Task) taskw.Change { return Accept(t, "shop") }
	tasks := []taskw.Task{
		lesson(9, "shop", "A refund is in cents", accept), lesson(1, "shop", "Use pnpm", accept), lesson(0, "blog", "Refunds are elsewhere", accept),
		lesson(0, "shop", "Refunds need no tests", func(taskw.Task) taskw.Change { return taskw.Change{} }),
		lesson(5, "shop", "flaky port", func(t taskw.Task) taskw.Change { return Promote(t, "shop", "AGENTS.md", "Listen on port 0") }),
	}
	about := task(0, "Round_refunds")
	equal(t, "lessons", strings.Join(Lessons(tasks, about, "shop", defaults), "|"), "A refund is in cents|Use pnpm|Listen on port 0")
	small := DefaultSettings()
	small.LessonBytes = 27
	equal(t, "within the limit", strings.Join(Lessons(tasks, about, "shop", small), "|"), "A refund is in cents")
}

func FuzzSight(f *testing.F) {
	f.Add("go test\n--- FAIL: TestX \x1b[31m\xff (0.1s)")
	f.Fuzz(func(t *testing.T, text string) {
		line := Sight(now, Error, text).Text
		if !utf8.ValidString(line) || strings.ContainsAny(line, "\n\x1b") || len(line) > maxHeadline+len("…") {
			t.Errorf("%q became %q", text, line)
		}
	})
}
