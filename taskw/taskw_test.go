package taskw

import (
	"errors"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
)

func TestFind(t *testing.T) {
	const a, b, digits = "aaaaaaaa-1000-4000-8000-000000000000", "aaaaaaaa-2000-4000-8000-000000000000", "00000003-0000-4000-8000-000000000000"
	tasks := []Task{{UUID: a, Number: 1}, {UUID: b, Number: 3}, {UUID: digits}, {UUID: "S7-coupon-api"}}
	for id, want := range map[string]string{"1": a, " #3": b, "AAAAAAAA-2": b, "00000003": digits, "s7-coupon-api": "S7-coupon-api"} {
		if got, err := Find(tasks, id); got.UUID != want {
			t.Errorf("%q finds %q, %v", id, got.UUID, err)
		}
	}
	for _, id := range []string{"", "0", "2", "aaaaaaa", "S7-coupon"} {
		if got, err := Find(tasks, id); !errors.Is(err, ErrNotFound) {
			t.Errorf("%q finds %q, %v", id, got.UUID, err)
		}
	}
	if _, err := Find(tasks, "aaaaaaaa"); err == nil || !strings.Contains(err.Error(), b) {
		t.Errorf("an ambiguous id: %v", err)
	}
}

func TestIn(t *testing.T) {
	for project, want := range map[string]bool{"shop": true, "shop.cart": true, "shopping": false, "shop-x": false, "Shop": false, "": false} {
		if (Task{Project: project}).In("shop") != want {
			t.Errorf("%q: want %v", project, want)
		}
	}
}

func TestMoves(t *testing.T) {
	states := map[string]Task{
		"pending": {Status: Pending}, "started": {Status: Pending, Start: time.Unix(9, 0)},
		"completed": {Status: Completed}, "deleted": {Status: Deleted},
	}
	for move, want := range map[Move]string{
		Start:  "started started completed deleted",
		Stop:   "pending pending completed deleted",
		Done:   "completed completed completed deleted",
		Delete: "deleted deleted deleted deleted",
		Reopen: "pending started pending pending",
	} {
		var got []string
		for _, from := range []string{"pending", "started", "completed", "deleted"} {
			task, change := states[from], Change{UUID: "a", Move: move}
			task.UUID = "a"
			after := change.ApplyTo(task)
			to := string(after.Status)
			if !after.Start.IsZero() {
				to = "started"
			}
			if got = append(got, to); change.MetBy(task) != (from == to) || !change.MetBy(after) {
				t.Errorf("MetBy is wrong about %s of a %s task", move, from)
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s gives %q, want %q", move, got, want)
		}
	}
}

func TestApplyTo(t *testing.T) {
	at := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	original := func() Task {
		return Task{UUID: "a", Status: Pending, Priority: "H", Tags: []string{"in", "x"}, Files: []string{"old.go"}, Annotations: []Annotation{{Text: "files: old.go"}}}
	}
	change := Change{
		UUID: "a", At: at.Add(time.Millisecond), Priority: new(""), Description: new(" new\x07 "),
		Annotate: []string{"files: new.go", "files: new.go ", "\x1b"}, Denotate: []string{"files: old.go"},
		AddTags: []string{"x", "y"}, RemoveTags: []string{"in", "y"},
	}
	want := Task{
		UUID: "a", Status: Pending, Description: "new", Modified: at, Tags: []string{"x", "y"},
		Files: []string{"new.go"}, Annotations: []Annotation{{At: at, Text: "files: new.go"}},
	}
	before := original()
	if diff := cmp.Diff(want, change.ApplyTo(before)) + cmp.Diff(want, change.ApplyTo(want)) + cmp.Diff(original(), before); diff != "" {
		t.Error(diff)
	}
	if change.MetBy(Task{}) || change.ApplyTo(Task{}).UUID != "" {
		t.Error("an edit made a task out of none")
	}
}

func TestValidate(t *testing.T) {
	for _, change := range []Change{
		{}, {UUID: " a"}, {UUID: "a", Move: "finish"}, {UUID: "a", Description: new("\n")}, {UUID: "a", AddDepends: []string{"a"}},
		{UUID: "a", AddTags: []string{"1st"}}, {UUID: "a", AddTags: []string{"a:b"}}, {UUID: "a", Project: new("a\x1b")},
		{UUID: "a", Create: &Task{Description: "t", Wait: time.Unix(5, 0)}},
	} {
		if err := change.Validate(); !errors.Is(err, ErrInvalid) {
			t.Errorf("%+v: %v", change, err)
		}
	}
	if err := (Change{UUID: "a", AddTags: []string{"@home", "größe_2"}, Due: &time.Time{}, Project: new("")}).Validate(); err != nil {
		t.Error(err)
	}
}

func FuzzCleanText(f *testing.F) {
	for _, seed := range []string{" a\x1b[0m\r\n\xff ", "&op\x00en;", strings.Repeat("漢", MaxText)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		clean := CleanText(text)
		if CleanText(clean) != clean || len(clean) > MaxText || !utf8.ValidString(clean) || strings.ContainsAny(clean, "\x00\x1b\r\u009b") {
			t.Errorf("cleaned to %q", clean)
		}
	})
}
