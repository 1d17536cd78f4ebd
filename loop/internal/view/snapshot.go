// Package view turns a snapshot of the state into what people see: rows, the
// report and the lines of a run. It is pure.
package view

import (
	"slices"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/loop/internal/schedule"
	"taskwarden/taskw"
)

// Snapshot is the state at one moment. It is only to be read, and only while its giver holds it still.
type Snapshot struct {
	schedule.World
	Project string
	// Run is nil between runs.
	Run     *schedule.Run
	History History
	// Waits says what a running job's step is waiting for, and Activity what its agent or check is doing.
	Waits    func(job int) string
	Activity func(job int) api.Activity
	Warnings func() []string
}

// History has the closed jobs too.
type History interface {
	Job(id int) (*stored.Job, error)
	ClosedSince(time.Time) ([]*stored.Job, error)
}

// Picker chooses as the present run would, if there is one.
func (v Snapshot) Picker() schedule.Picker {
	if v.Run == nil {
		return v.World.Picker()
	}
	return v.Run.Picker(v.World)
}

// Running reports whether a job's step is being worked.
func (v Snapshot) Running(job int) bool { return v.Busy[job] != "" }

// Landed is a task with the job that made its commit.
type Landed struct {
	Task string
	stored.Closure
}

// LandedNeeds lists the nearest dependencies of a task that have a commit.
func (v Snapshot) LandedNeeds(task taskw.Task) (landed []Landed) {
	seen := map[string]bool{}
	for needs := slices.Clone(task.Depends); len(needs) > 0; needs = needs[1:] {
		uuid := needs[0]
		switch closure, needed := v.State.Closures[uuid], v.Board.Task(uuid); {
		case seen[uuid]:
		case closure.Commit != "":
			landed = append(landed, Landed{uuid, closure})
		case needed != nil:
			// A task without a commit passes on what it stood on.
			needs = append(needs, needed.Depends...)
		}
		seen[uuid] = true
	}
	return landed
}
