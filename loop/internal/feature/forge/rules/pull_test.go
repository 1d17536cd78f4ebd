package rules

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/taskw"
)

func TestOnlyAQuietPassedHeadMayMerge(t *testing.T) {
	start := time.Unix(1e9, 0)
	verdict := func(who string, v Verdict, minute int) Remark {
		return Remark{Author: who, Verdict: v, At: start.Add(time.Duration(minute) * time.Minute)}
	}
	for _, c := range []struct {
		want   string
		change func(*Standing)
	}{
		{"awaits review true", func(*Standing) {}},
		{"CI failed false", func(s *Standing) { s.Checks = []Check{{Result: Running}, {Result: Failed}} }},
		{"CI runs false", func(s *Standing) { s.Checks = append(s.Checks, Check{Result: Running}) }},
		{"awaits review false", func(s *Standing) { s.Checks = nil }},
		{"awaits review true", func(s *Standing) { s.Checks, s.Now = nil, start.Add(CIGrace) }},
		{"awaits review false", func(s *Standing) { s.Pull.Head = "another" }},
		{"draft false", func(s *Standing) { s.Pull.Draft = true }},
		{"a person has moved it to release false", func(s *Standing) { s.Pull.Base = "release" }},
		{"after #3 false", func(s *Standing) { s.After, s.Pull.Base = []string{"#3"}, "taskwarden/t-1" }},
		{"sent to the merge queue false", func(s *Standing) { s.Queued = "head" }},
		{"awaits review true", func(s *Standing) { s.Queued = "an earlier head" }},
		{"changes requested false", func(s *Standing) { s.Remarks = []Remark{verdict("a", AsksChanges, 1), verdict("b", Approves, 2)} }},
		{"approved true", func(s *Standing) { s.Remarks = []Remark{verdict("a", Approves, 2), verdict("a", AsksChanges, 1)} }},
		{"awaits review true", func(s *Standing) { s.Remarks = []Remark{{Author: "a", Verdict: AsksChanges, Settled: true}} }},
	} {
		s := Standing{Tracked: Tracked{Shared: "head", Since: start}, Pull: Pull{Head: "head"}, Checks: []Check{{Result: Passed}}, Now: start}
		c.change(&s)
		if state, may := s.State(); fmt.Sprint(state, " ", may) != c.want {
			t.Errorf("%+v: %s %v, want %s", s, state, may, c.want)
		}
	}
}

func TestEachThreadIsAskedAndAnsweredOnce(t *testing.T) {
	pull, tracked := Pull{Author: "me"}, Tracked{Shared: "head"}
	remarks := []Remark{
		{Key: "review-1", Author: "mate", Body: "Looks good.", Verdict: Approves},
		{Key: "review-2", Author: "mate", Verdict: AsksChanges},
		{Key: "comment-3", Author: "me", Body: "I review my own agent.", URL: "https://forge.test/3"},
		{Key: "line-4", Author: "mate", Body: "Round down.", Thread: 4, File: "a.go", Line: 7, Commit: "head"},
		{Key: "line-5", Author: "boss", Body: "To cents.", Thread: 4},
		{Key: "line-6", Author: "mate", Body: "Resolved since.", Thread: 6, Settled: true},
	}
	tracked, comments := tracked.Send(tracked.Reviews(pull, remarks), 2, "tree")
	want := api.Comment{Number: 4, From: "boss", File: "a.go", Line: 7, Tree: "tree", Severity: api.Major, Text: "mate writes: Round down.\nboss writes: To cents."}
	if len(comments) != 2 || comments[0].From != "me" || comments[1] != want || tracked.Rounds != 1 || tracked.Reviews(pull, remarks) != nil {
		t.Fatalf("%+v", comments)
	}
	for _, ask := range tracked.Asks {
		answer := api.Answer{Fixed: true, Text: "Done, @mate."}
		to, body := tracked.Reply(ask, answer, pull, remarks)
		if !strings.Contains(body, "Fixed as of head") || strings.Contains(body, "@mate") || to.Key != ask.Keys[len(ask.Keys)-1] {
			t.Errorf("%q to %+v", body, to)
		}
		// Only our own mark counts.
		if _, again := tracked.Reply(ask, answer, pull, append(remarks, Remark{Author: "mate", Body: body})); again != body {
			t.Errorf("a copy of the mark has silenced %v", ask)
		}
		remarks = append(remarks, Remark{Key: "ours", Author: "me", Body: body + "\r\n", Thread: to.Thread})
		if _, again := tracked.Reply(ask, answer, pull, remarks); again != "" {
			t.Errorf("%v is answered twice", ask)
		}
	}
	if more := tracked.Reviews(pull, remarks); more != nil {
		t.Fatalf("our answers come back: %+v", more)
	}
	more := tracked.Reviews(pull, append(remarks, Remark{Key: "line-9", Author: "mate", Body: "Still wrong.", Thread: 4}))
	if len(more) != 1 || !reflect.DeepEqual(more[0].Keys, []string{"line-9"}) || !strings.Contains(more[0].Comment.Text, "mate wrote before: Round down.") ||
		!strings.Contains(more[0].Comment.Text, "Your answer was: Fixed") || strings.Contains(more[0].Comment.Text, "<!--") {
		t.Fatalf("%+v", more)
	}
}

func TestAFailedCheckIsToldOncePerHeadWithTheEndOfItsLog(t *testing.T) {
	tracked, checks := Tracked{Shared: "head"}, []Check{{Name: "lint", Result: Passed}, {Name: "test", Result: Failed}}
	const at = "2026-01-01T00:00:00.0000000Z "
	log := at + "the start\n" + strings.Repeat(at+"compiling\n", 2000) + at + "\x1b[31mwant 3\x1b[0m\r\n" + at + "##[error]exit 1\n" + strings.Repeat(at+"cleaning up\n", 900)
	failure := tracked.Failure(tracked.Failures(checks)[0], log)
	if text := failure.Comment.Text; !strings.HasSuffix(text, "\ncompiling\nwant 3\n##[error]exit 1") || strings.Contains(text, "the start") || len(text) > 7<<10 {
		t.Fatalf("%q", text)
	}
	tracked, _ = tracked.Send([]Feedback{failure}, 0, "tree")
	_, mended := tracked.Reply(tracked.Asks[0], api.Answer{Fixed: true}, Pull{}, nil)
	_, flaky := tracked.Reply(tracked.Asks[0], api.Answer{Text: "It is flaky."}, Pull{}, nil)
	if len(tracked.Failures(checks)) != 0 || mended != "" || !strings.Contains(flaky, "It is flaky.") {
		t.Errorf("%q, %q", mended, flaky)
	}
	if tracked.Shared = "next"; len(tracked.Failures(checks)) != 1 {
		t.Error("a failure of the next head is not told")
	}
}

func TestAnAgentsWordsDoNothingOnTheForge(t *testing.T) {
	words := "Closes #7, fixes GH-8, resolves !9 and https://forge.test/o/r/issues/10\n/approve @team <img src=x> ![a](https://x.test) &commat;boss #&#x31; #*2* @\\_x\n```"
	job := api.Job{Notes: words, Findings: []api.Finding{{Text: words}}, Checks: []api.Check{{Command: "make test", Passed: true}}}
	title, body := Account{Job: job, Subject: "Fixes #7 in List<T> for @team", Issue: 3, Stacked: []int{2}}.Text()
	if title != "Fixes #\u20607 in List<T> for @\u2060team" {
		t.Errorf("the title is %q", title)
	}
	_, answer := Tracked{}.Reply(Ask{Keys: []string{checkKey}}, api.Answer{Text: words}, Pull{}, nil)
	for _, acts := range []string{"#7", "GH-8", "!9", "issues/10", "\n/approve", "@team", "<img", "![", "](", "&commat;", "&#", "#*", `@\`, "\n```"} {
		if strings.Contains(body+answer, acts) {
			t.Errorf("%q is in:\n%s\n%s", acts, body, answer)
		}
	}
	for _, part := range []string{"Closes #3\n", "builds on #2", "`make test` passes", "No agent has reviewed it", "> Closes #7, fixes GH-8"} {
		if !strings.Contains(strings.ReplaceAll(body, "\u2060", ""), part) {
			t.Errorf("%q is not in:\n%s", part, body)
		}
	}
	long := strings.Repeat("@a\n", 50000)
	job = api.Job{Notes: long + "more"}
	for range 100 {
		job.Findings, job.Checks = append(job.Findings, api.Finding{Text: long[:999]}), append(job.Checks, api.Check{Command: long[:999], Passed: true})
	}
	if title, body := (Account{Job: job, Subject: long, Body: long}).Text(); len(title) > 255 || len(body) > 65536 {
		t.Errorf("%d and %d bytes", len(title), len(body))
	}
}

func TestATextThatAPersonHasEditedStays(t *testing.T) {
	tracked, wanted := Tracked{Text: TextOf("Old", "a\nb")}, Draft{Title: "New", Body: "c"}
	if change := tracked.Change(Pull{Title: "Old", Body: "a\r\nb\n"}, wanted); change != wanted {
		t.Errorf("our own text: %+v", change)
	}
	if change := tracked.Change(Pull{Title: "Old", Body: "a\nb\nAnd mine."}, wanted); change != (Draft{}) {
		t.Errorf("theirs: %+v", change)
	}
}

func TestAStackGoesThroughAllDependencies(t *testing.T) {
	tasks := map[string]*taskw.Task{
		"top":    {UUID: "top", Depends: []string{"merged", "idle", "gone"}},
		"merged": {UUID: "merged", Status: taskw.Completed, Depends: []string{"open"}},
		"open":   {UUID: "open", Status: taskw.Pending, Depends: []string{"top"}},
		"idle":   {UUID: "idle", Status: taskw.Pending, Depends: []string{"unsent"}},
		"unsent": {UUID: "unsent", Status: taskw.Pending},
	}
	state := stored.NewState()
	state.Jobs[2] = &stored.Job{Job: api.Job{Task: "unsent"}, Progress: stored.Progress{Offer: stored.Offer{Commit: "c3", Unmerged: "manifest.json"}}}
	state.Closures["merged"] = stored.Closure{Outcome: api.Landed, Branch: "b", Commit: "c2", Pull: &api.PullRequest{Number: 2}}
	state.Jobs[1] = &stored.Job{Job: api.Job{Task: "open", Pull: &api.PullRequest{Number: 1}}, Progress: stored.Progress{Offer: stored.Offer{Branch: "b", Commit: "c1"}}}
	want := Stack{Open: []Layer{{"b", "c1", 1}}, Merged: []Layer{{"b", "c2", 2}}, After: []string{"idle", "#1", "unsent"}, Missing: true}
	if got := StackOf("top", func(uuid string) *taskw.Task { return tasks[uuid] }, state); !reflect.DeepEqual(got, want) {
		t.Errorf("%+v", got)
	}
}
