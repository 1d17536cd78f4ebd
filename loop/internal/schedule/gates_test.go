package schedule

import (
	"fmt"
	"strings"
	"testing"

	"taskwarden/taskw"
)

func TestAGateThatWasOpenedUnseenIsClosedAgain(t *testing.T) {
	const gate, landGate = taskw.TagGate, taskw.TagLandGate
	board := func(status taskw.Status, tag string) *Board {
		return NewBoard(taskw.Snapshot{Tasks: []taskw.Task{{UUID: "a", Project: "p", Status: status, Tags: strings.Fields(taskw.TagAgent + " " + tag)}}}, "p")
	}
	for _, c := range []struct {
		was, is string
		status  taskw.Status
		want    string
	}{
		{gate, "", taskw.Pending, "tag " + gate},
		{gate, landGate, taskw.Pending, "tag " + gate},
		{landGate, "", taskw.Pending, "tag " + landGate},
		{gate, gate, taskw.Completed, "reopen " + gate},
		{gate, gate, taskw.Pending, ""},
		{landGate, gate, taskw.Pending, ""},
		{landGate, landGate, taskw.Completed, ""},
		{gate, "", taskw.Deleted, ""},
		{"", "", taskw.Completed, ""},
	} {
		undo, warnings := board(c.status, c.is).CloseGates(board(taskw.Pending, c.was), now)
		got := ""
		for _, change := range undo {
			got += fmt.Sprint(map[bool]string{true: "reopen ", false: "tag "}[change.Move == taskw.Reopen], strings.Join(change.AddTags, ","))
		}
		if got != c.want || len(warnings) != len(undo) {
			t.Errorf("%+v: got %q and %q", c, got, warnings)
		}
	}
}
