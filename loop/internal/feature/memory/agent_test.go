package memory

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle"
	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/taskw"
	"taskwarden/taskw/gtd"
)

func TestAnAgentSeesOnlyThisProjectsTasksForAgents(t *testing.T) {
	s := newShop(t)
	storing := s.done("Store coupons", work{files: []string{"db/coupons.sql"}, notes: []string{"Codes ignore case"}})
	private := s.add(taskw.Task{Description: "SECRET coupons", Project: "shop"})
	foreign := s.add(taskw.Task{Description: "SECRET coupons", Project: "blog", Tags: []string{taskw.TagAgent}})
	s.change(taskw.Change{UUID: foreign.UUID, Move: taskw.Delete})
	held := s.add(taskw.Task{Description: "Serve coupons", Depends: []string{storing, foreign.UUID}})
	moved := s.add(taskw.Task{Description: "SECRET coupons"})
	s.decide(0, cycle.Open{Kind: api.KindChange, Task: &moved})
	s.change(taskw.Change{UUID: moved.UUID, Project: new("blog")})
	s.change(gtd.Learn("unaccepted", "shop", gtd.Learning, "SECRET coupons", s.now))

	detail, err := detailFor(s.Snapshot, api.Ref{ID: held.UUID})
	found, _ := searchFor(s.Snapshot, "coupons")
	seen, _ := json.Marshal(struct {
		Status api.Status
		Detail api.Detail
		Found  []api.Note
		Err    error
	}{statusFor(s.Snapshot), detail, found, err})
	check(t, string(seen), "!SECRET", "Store coupons", "Codes ignore case", `"held":1,`, `"depends":["t1"]`, `"Err":null`, `!"actions":["`)
	for _, id := range []string{private.UUID, foreign.UUID, moved.UUID, "job-2", "t99"} {
		if _, err := detailFor(s.Snapshot, api.Ref{ID: id}); err == nil || !strings.Contains(err.Error(), "is none of this project's") {
			t.Errorf("%s: %v", id, err)
		}
	}
}

func TestAGatedIssueReachesNoOtherAgent(t *testing.T) {
	s := newShop(t)
	issue := func(words string, tags ...string) taskw.Task {
		task := s.add(taskw.Task{Description: words + " coupons"})
		s.change(taskw.Change{UUID: task.UUID, AddTags: tags, Annotate: []string{stored.IssueText + " by eve:\n" + words + " coupons in its body"}})
		return *s.Board.Task(task.UUID)
	}
	waiting, untagged, merged, teams := issue("SECRET", taskw.TagGate), issue("SECRET", taskw.TagGate), issue("SECRET", taskw.TagGate), issue("Serve")
	s.decide(0, cycle.Open{Kind: api.KindChange, Task: &untagged})
	s.change(taskw.Change{UUID: untagged.UUID, RemoveTags: []string{taskw.TagGate}})
	s.change(taskw.Change{UUID: merged.UUID, Move: taskw.Done})

	var seen struct {
		Status     api.Status
		Details    []api.Detail
		Notes      []api.Note
		Background stored.Background
	}
	seen.Notes, _ = searchFor(s.Snapshot, "coupons")
	for _, task := range []taskw.Task{waiting, untagged, merged, teams} {
		detail, err := detailFor(s.Snapshot, api.Ref{ID: task.UUID})
		notes, notesErr := notesFor(s.Snapshot, api.Ref{ID: task.UUID})
		if err != nil || notesErr != nil {
			t.Fatal(err, notesErr)
		}
		seen.Details, seen.Notes = append(seen.Details, detail), append(seen.Notes, notes...)
	}
	seen.Status, seen.Background = statusFor(s.Snapshot), background(s.Snapshot, taskw.Task{Depends: []string{merged.UUID}}, nil, gtd.DefaultSettings())
	text, _ := json.Marshal(seen)
	check(t, string(text), "!SECRET", "Serve coupons in its body", "“A gated issue")
	text, _ = json.Marshal(repeats(s.Snapshot, taskw.Task{Description: "secret coupons"}))
	check(t, string(text), "!SECRET", waiting.UUID)
	if found, _ := search(s.Snapshot, "SECRET"); len(found) == 0 {
		t.Error("a person does not find it")
	}
}

func TestSearchFindsWhatHasTheMostWords(t *testing.T) {
	s := newShop(t)
	s.done("Round totals", work{files: []string{"cart/total.go"}, notes: []string{"Cafe\u0301 prices are cents"}, decisions: []string{"Half to even"}})
	s.add(taskw.Task{Description: "Round refunds"})
	s.accept("Refunds are negative")
	for query, want := range map[string]string{
		"CAFÉ":              "t1 note",
		"refund":            "t2 task, lesson2 lesson",
		"round refund soon": "t2 task",
		"even total.go":     "t1 decision",
		"vouchers":          "",
	} {
		var got []string
		found, err := search(s.Snapshot, query)
		for _, note := range found {
			got = append(got, fmt.Sprint(note.Task, " ", note.Kind))
		}
		if err != nil || strings.Join(got, ", ") != want {
			t.Errorf("%q finds %q (%v), want %q", query, got, err, want)
		}
	}
	if _, err := search(s.Snapshot, " \n"); api.ExitStatus(err) != api.ExitUsage {
		t.Errorf("a search for nothing: %v", err)
	}
}

func TestATaskThatSaysTheSameIsNoticed(t *testing.T) {
	s := newShop(t)
	s.done("Convert CSV to JSON", work{})
	s.add(taskw.Task{Description: "Round order totals"})
	s.add(taskw.Task{Description: "Buy stamps", Project: "home"})
	s.change(taskw.Change{UUID: s.add(taskw.Task{Description: "Drop the table"}).UUID, Move: taskw.Delete})
	for description, want := range map[string]int{
		"round the order total.": 1, "Round all order totals": 1, "convert csv to json": 1,
		"Convert JSON to CSV": 0, "Round order refunds": 0, "Never round order totals": 0, "Round order totals 2": 0, "Round totals": 0,
		"Buy stamps": 0, "Drop the table": 0, "?": 0,
	} {
		if got := repeats(s.Snapshot, taskw.Task{Description: description}); len(got) != want {
			t.Errorf("%q repeats %v", description, got)
		}
	}
}
