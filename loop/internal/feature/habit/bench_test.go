package habit

import (
	"fmt"
	"os/exec"
	"testing"
	"time"

	"taskwarden/taskw"
	"taskwarden/taskw/gtd"
)

// BenchmarkOneTask is what the habits do for a task that passes at once, in a queue of 1,000.
func BenchmarkOneTask(b *testing.B) {
	const phases = 5
	h := &Habits{env: Env{Project: "shop", Top: b.TempDir(), Store: b.TempDir(), Settings: gtd.DefaultSettings, Now: time.Now}}
	if err := exec.Command("git", "init", h.env.Top).Run(); err != nil {
		b.Fatal(err)
	}
	h.env.Exclude = func(pattern string) error { return replaceFile(h.env.Top+"/.git/info/exclude", []byte(pattern)) }
	tasks := make([]taskw.Task, 1000)
	for i := range tasks {
		tasks[i] = taskw.Task{UUID: fmt.Sprint(i), Description: "Round totals", Project: "shop", Status: taskw.Pending, Tags: []string{taskw.TagAgent}, Entry: time.Now()}
	}
	for b.Loop() {
		for range phases {
			gtd.Stale(tasks, "shop", time.Now(), h.env.Settings())
			gtd.Lessons(tasks, tasks[0], "shop", h.env.Settings())
			h.Hints(tasks)
			if err := h.Focus(Focus{Task: tasks[0]}); err != nil {
				b.Fatal(err)
			}
		}
		if err := h.Focus(); err != nil {
			b.Fatal(err)
		}
	}
}
