package view

import (
	"fmt"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle/stored"
)

// Progress describes an errand, whose job is nil once it has closed.
func (v Snapshot) Progress(id string, job *stored.Job) api.Progress {
	p := api.Progress{ID: id, Over: job == nil || job.Hold != nil}
	if p.Idle = !p.Over && v.Run == nil; p.Over || p.Idle {
		return p
	}
	switch row := v.JobRow(v.Picker(), job); {
	case job.Span() != nil && job.Stumble != "":
		p.Note = fmt.Sprintf("%s, try %d, as %s", Heading(job, row.Agent), job.Failures+1, job.Stumble)
	case job.Span() != nil:
		p.Note = Heading(job, row.Agent)
	case !row.Until.IsZero():
		p.Note = row.Waits + " until " + row.Until.Local().Format(time.TimeOnly)
	case row.Waits != "":
		p.Note = row.Waits
	case !v.Running(job.ID) && v.Run.Paused():
		p.Note = "waiting, as the run is paused"
	case row.State != api.StateRunning && len(v.Picker().Seated) > 0:
		p.Note = "waiting for the running tasks to finish"
	}
	return p
}

// FirstOpen returns the oldest open job of a kind, or nil.
func (v Snapshot) FirstOpen(kind api.JobKind) *stored.Job {
	for _, job := range v.State.Open() {
		if job.Kind == kind {
			return job
		}
	}
	return nil
}
