package forge

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/loop/internal/schedule"
	"taskwarden/loop/internal/view"
	"taskwarden/taskw"
)

func TestAnImportedIssueReachesNoAgentUntilItIsJudged(t *testing.T) {
	const issue = "https://forge.test/o/r/issues/7"
	text, err := os.ReadFile("testdata/records-v1.json")
	var state stored.State
	if err != nil || json.Unmarshal(text, &state) != nil {
		t.Fatal("the sample cannot be read: ", err)
	}
	for name, c := range map[string]struct {
		task                 taskw.Task
		forge, waits, hidden bool
	}{
		"an issue":         {taskw.Task{Links: []string{issue}}, true, true, true},
		"a pull request":   {taskw.Task{Description: "(bw)PR#7 - Obey .. https://forge.test/o/r/pull/7"}, true, true, true},
		"no forge":         {taskw.Task{Links: []string{issue}}, false, false, false},
		"another tracker":  {taskw.Task{Links: []string{"https://jira.test/browse/SHOP-7"}}, true, false, false},
		"a mere mention":   {taskw.Task{Description: "Like .. " + issue}, true, false, false},
		"judged":           {taskw.Task{UUID: "t", Links: []string{issue}}, true, false, false},
		"judged and gated": {taskw.Task{UUID: "t", Links: []string{issue}, Tags: []string{taskw.TagGate}}, true, false, true},
	} {
		c.task.Project, c.task.Status, c.task.Tags = "shop", taskw.Pending, append(c.task.Tags, taskw.TagAgent)
		board := schedule.NewBoard(taskw.Snapshot{Tasks: []taskw.Task{c.task}}, "shop")
		s, v := &syncer{}, view.Snapshot{World: schedule.World{Board: board, State: &state}}
		// Each round reads the queue, so asking for one at each reading would never end.
		if first, second := s.markUnjudged(v, c.forge), s.markUnjudged(v, c.forge); first != c.waits || second {
			t.Errorf("%s: a round is asked for: %t, and then %t", name, first, second)
		}
		task := board.Task(c.task.UUID)
		waits, shown := board.Obstacle(task, &state, time.Now()).Waits, state.ForOthers(task).Description
		if strings.Contains(waits, "sync") != c.waits || (shown != task.Description) != c.hidden {
			t.Errorf("%s: it waits for %q, and others see %q", name, waits, shown)
		}
	}
}
