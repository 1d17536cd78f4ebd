package morning

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/loop/internal/ledger"
	"taskwarden/taskw"
)

// entry is a landed job, with all that its place in the list depends on.
type entry struct {
	job     *stored.Job
	outline outline
	doubts  []doubt
	read    bool
	unsent  int
}

func (e entry) risk() (sum int) {
	for _, d := range e.doubts {
		sum += d.weight
	}
	return sum
}

func (f feature) unread(ctx context.Context, query api.ReportQuery) (api.Unread, error) {
	jobs, err := f.toList(query.Since)
	list := api.Unread{Version: api.Version}
	if errors.Is(err, ledger.ErrHistoryDamaged) {
		list.Warnings, err = strings.Split(err.Error(), "\n"), nil
	}
	list.Landings = group(f.rank(ctx, jobs))
	return list, err
}

// toList returns the jobs whose commits are unread, have unsent comments, or landed since a time. That is the last run's start by default.
func (f feature) toList(since time.Time) ([]*stored.Job, error) {
	v, release := f.Look()
	defer release()
	since = cmp.Or(since, v.State.Run.Started)
	var listed []*stored.Job
	oldest := v.Now
	for task, closure := range v.State.Closures {
		if stands(closure) && (!f.marks.isRead(closure.Commit) || len(f.marks.Of(closure.Job)) > 0 || !closure.At.Before(since)) {
			// This stands in for a record that is past its retention.
			listed = append(listed, &stored.Job{Job: api.Job{ID: closure.Job, Task: task, Title: taskw.ShortID(task), Commit: closure.Commit, Closed: closure.At}})
			if closure.Outcome != api.Landed {
				// A later job of the task made no commit, so the landing is older than the closure.
				oldest = time.Time{}
			} else if closure.At.Before(oldest) {
				oldest = closure.At
			}
		}
	}
	closed, err := v.History.ClosedSince(oldest)
	records := make(map[string]*stored.Job, len(closed))
	for _, job := range closed {
		records[job.Commit] = job
	}
	for i, job := range listed {
		if record := records[job.Commit]; record != nil {
			listed[i] = record
		} else if v.Board != nil && v.Board.Task(job.Task) != nil {
			job.Title = v.Board.Task(job.Task).Description
		}
	}
	return listed, err
}

func (f feature) rank(ctx context.Context, jobs []*stored.Job) []entry {
	entries := make([]entry, len(jobs))
	for i, o := range f.outlines(ctx, jobs) {
		entries[i] = entry{job: jobs[i], outline: o, read: f.marks.isRead(jobs[i].Commit), unsent: len(f.marks.Of(jobs[i].ID))}
	}
	return byRisk(entries)
}

// byRisk gives the entries their doubts, and sorts them: by risk, then by size, then as they landed.
func byRisk(entries []entry) []entry {
	common := commonPatterns(entries)
	for i, e := range entries {
		entries[i].doubts = doubts(e.job, e.outline, common)
	}
	slices.SortFunc(entries, func(a, b entry) int {
		return cmp.Or(b.risk()-a.risk(), size(b.job)-size(a.job), a.job.ID-b.job.ID)
	})
	return entries
}

// group folds sorted entries under the first of their kind, and puts those that have been read last.
// Only equal doubts go together, so nothing that would be said of a commit hides behind another.
func group(entries []entry) []api.Landing {
	landings, leads := []api.Landing{}, map[string]int{}
	for _, read := range []bool{false, true} {
		for _, e := range entries {
			if e.read != read {
				continue
			}
			job := e.job
			landing := api.Landing{Job: job.ID, Task: job.Task, Title: job.Title, Commit: job.Commit, At: job.Closed, Stat: job.Stat, Risk: e.risk(), Read: read, Unsent: e.unsent}
			for _, d := range e.doubts {
				if !slices.Contains(landing.Doubts, d.brief) {
					landing.Doubts = append(landing.Doubts, d.brief)
				}
			}
			kind := fmt.Sprint(read, e.outline.Edits, e.doubts)
			if lead, known := leads[kind]; known && e.unsent == 0 && len(e.outline.Edits) > 0 {
				landings[lead].Alike = append(landings[lead].Alike, landing)
				continue
			} else if !known {
				leads[kind] = len(landings)
			}
			landings = append(landings, landing)
		}
	}
	return landings
}
