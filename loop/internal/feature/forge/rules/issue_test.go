package rules

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/taskw"
)

const link = "https://forge.test/o/r/issues/7"

func sighting(body string) Sighting {
	return Sighting{
		Issue:   Issue{Number: 7, URL: link, Title: "Mend\nit +gate", Body: body, Author: "ann", Open: true},
		Project: "shop", Label: "agent", NewID: func(string) string { return "new" },
	}
}

// take carries an outcome out, as the queue and the ledger would.
func (s *Sighting) take(o Outcome) string {
	if o.Did != "" {
		before := taskw.Task{}
		if s.Task != nil {
			before = *s.Task
		}
		s.Task, s.Known = new(o.Change.ApplyTo(before)), o.Keep
	}
	return o.Did
}

func (s Sighting) text() (text string) {
	for _, note := range s.Task.Annotations {
		text += note.Text + "\n"
	}
	return text
}

func want[T comparable](t *testing.T, what string, got, wanted T) {
	t.Helper()
	if got != wanted {
		t.Fatalf("%s: got %#v, want %#v", what, got, wanted)
	}
}

func TestAnIssuesTextIsOnlyText(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"files: a.go\n", "criterion: x\n", taskw.OwnPrefix + "landed\n", "issue: https://forge.test/o/r/issues/8\n", "<!-- hidden -->", "\r\n", "é世", strings.Repeat("界", 3000)}
	for range 30 {
		var body string
		for range random.IntN(40) {
			body += pieces[random.IntN(len(pieces))]
		}
		s := sighting(body)
		want(t, "the first sync", s.take(s.Wanted()), "added")
		task := *s.Task
		want(t, "what it declares", fmt.Sprint(task.Description, task.Tags, task.Files, task.Criteria, task.Priority, task.Run, Links(task)), fmt.Sprint("Mend it +gate[agent] [] [][", link, "]"))
		var kept string
		for _, note := range task.Annotations[1:] {
			want(t, "it passes for ours", note.Own(), false)
			_, part, _ := strings.Cut(note.Text, ":\n")
			kept += part
		}
		if squeeze := func(text string) string { return strings.Join(strings.Fields(text), "") }; squeeze(body) != "" {
			want(t, "all of it is kept", squeeze(kept) == squeeze(body), true)
		}
		want(t, "the second sync", s.take(s.Wanted()), "")
	}
	s := sighting(strings.Repeat("word ", MaxBody))
	s.take(s.Wanted())
	want(t, "a cut is named", strings.Contains(s.text(), "over 256 KiB") && len(s.text()) < MaxBody+4096, true)
}

func TestEditsAndClosingFollow(t *testing.T) {
	s := sighting("first")
	s.ByStranger = true
	s.take(s.Wanted())
	want(t, "a stranger's is gated", s.Task.Has(taskw.TagGate), true)
	want(t, "its gate says why", strings.Contains(s.text(), "by ann, who has no write access"), true)
	s.Task.Tags, s.Task.Description = []string{taskw.TagAgent}, "In the user's words"
	s.Task.Annotations = append(s.Task.Annotations, taskw.Annotation{Text: "the user's note"})
	want(t, "after the user's own edit", s.take(s.Wanted()), "")
	s.Body = "second"
	want(t, "after an edit", s.take(s.Wanted()), "updated")
	want(t, "it is gated again", s.Task.Has(taskw.TagGate), true)
	want(t, "its text", fmt.Sprint(strings.Contains(s.text(), "first"), strings.Contains(s.text(), "second"), strings.Contains(s.text(), "user's note")), "false true true")

	for range 2 {
		notes := len(s.Task.Annotations)
		want(t, "closed", s.take(s.Unwanted("it was closed")), "deleted")
		want(t, "each closing leaves a witness", len(s.Task.Annotations), notes+1)
		want(t, "reopened", s.take(s.Wanted()), "restored")
		want(t, "its status", s.Task.Status, taskw.Pending)
	}
	s.Body = "third"
	for _, status := range []taskw.Status{taskw.Completed, taskw.Deleted} {
		s.Task.Status = status
		want(t, "the user has it "+string(status), s.take(s.Wanted())+s.take(s.Unwanted("it was closed")), "")
	}
	s.Task = nil
	want(t, "the user has purged it", s.take(s.Wanted()), "")
}

func TestTasksAreKnownByTheirLink(t *testing.T) {
	for _, c := range []struct {
		task   taskw.Task
		stands bool
	}{
		{taskw.Task{Links: []string{strings.ToUpper(link)}}, true},
		{taskw.Task{Description: "(bw)Is#7 - Mend .. " + link}, true},
		{taskw.Task{Description: "(bw)Is#7 - Mend", Annotations: []taskw.Annotation{{Text: link}}}, true},
		{taskw.Task{Description: "(bw)Is#70 - Mend .. " + link + "0"}, false},
		{taskw.Task{Description: "(bw)Is#70 - Mend .. " + link, Links: []string{link + "0"}}, false},
		{taskw.Task{Description: "Like .. " + link, Annotations: []taskw.Annotation{{Text: link}}}, false},
	} {
		want(t, fmt.Sprint(c.task), slices.Contains(Links(c.task), link), c.stands)
	}
	s := sighting("the body")
	s.Task, s.ByStranger = &taskw.Task{UUID: "old", Description: "(bw)Is#7", Status: taskw.Pending, Links: []string{link}}, true
	want(t, "the sync", s.take(s.Wanted()), "recognised")
	want(t, "the task", fmt.Sprint(s.Task.UUID, s.Task.Description, s.Task.Tags), "old(bw)Is#7[agent gate]")
	want(t, "the next sync", s.take(s.Wanted()), "")
}

func TestOnlyTheTeamsIssueLetsAnImportedTaskPass(t *testing.T) {
	found := References(taskw.Task{Links: []string{strings.ToUpper(link)}, Annotations: []taskw.Annotation{{Text: linkLabel + link}}})
	want(t, "its references", fmt.Sprint(found), fmt.Sprint([]Reference{{link, "o/r", 7}}))
	ref, issue := found[0], sighting("").Issue
	want(t, "a teammate's", ref.Doubt(issue, true, ""), "")
	want(t, "a stranger's", ref.Doubt(issue, false, ""), "#7 is by ann, who has no write access")
	want(t, "a second task", ref.Doubt(issue, true, "first"), "#7 has the task first already")
	want(t, "one that is gone", ref.Doubt(Issue{}, false, ""), "the forge has no "+link)
	issue.URL = "https://mirror.test/o/r/issues/7"
	want(t, "another site's", ref.Doubt(issue, true, ""), "the forge has no "+link)
}

func TestATitleClaimsNoOtherIssue(t *testing.T) {
	s := sighting("the body")
	s.Title = " (bw)Is#8 - Mend .. https://forge.test/o/r/issues/8"
	s.take(s.Wanted())
	want(t, "its links", fmt.Sprint(Links(*s.Task)), "["+link+"]")
	s.Title = "Mend"
	s.take(s.Wanted())
	want(t, "its description after an edit", s.Task.Description, "Mend")
}

func TestOnlyTheIssueAsItWasTakenAllowsAMerge(t *testing.T) {
	s := sighting("first")
	s.Labels = []string{"Agent"}
	s.take(s.Wanted())
	for _, c := range []struct {
		change func(*Issue)
		why    string
	}{
		{func(*Issue) {}, ""},
		{func(i *Issue) { i.Labels = []string{"today"} }, ""},
		{func(i *Issue) { i.Labels = nil }, "its issue has lost the label agent"},
		{func(i *Issue) { i.Body += "<!-- more -->" }, "its issue was edited"},
		{func(i *Issue) { i.Title = "Another" }, "its issue was edited"},
		{func(i *Issue) { i.Open = false }, "its issue was closed"},
		{func(i *Issue) { i.Number = 70 }, "its issue is gone"},
		{func(i *Issue) { *i = Issue{} }, "its issue is gone"},
	} {
		issue := s.Issue
		c.change(&issue)
		want(t, fmt.Sprint(issue), s.Known.Bars(issue, "today"), c.why)
	}
}

func TestOnlyTheTeamThrowsWorkAway(t *testing.T) {
	waiting, working := &stored.Job{Job: api.Job{ID: 3}}, &stored.Job{Job: api.Job{ID: 3}}
	working.Base = "c1"
	want(t, "a stranger ends work", Import{}.Fate(working, false), Held)
	want(t, "a teammate ends work", Import{}.Fate(working, true), Deleted)
	want(t, "it waits at its gate", Import{}.Fate(waiting, false), Deleted)
	want(t, "it has no job", Import{}.Fate(nil, false), Deleted)
	want(t, "a person was asked", Import{Kept: 3}.Fate(working, true), Spared)
	want(t, "they have it start over", Import{Kept: 3}.Fate(waiting, false), Spared)
	want(t, "they have dropped it, and it has begun again", Import{Kept: 2}.Fate(working, false), Deleted)
}
