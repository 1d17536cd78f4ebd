// Package morning helps a person to judge finished work: which commits are unread,
// which are riskiest, which repeat one another, and what becomes of comments on them.
package morning

import (
	"context"
	"sync"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/loop/internal/request"
	"taskwarden/loop/internal/request/control"
	"taskwarden/loop/internal/view"
)

type feature struct {
	*request.Server
	marks *marks
	// sending keeps a key that is pressed twice from making two follow-ups.
	sending *sync.Mutex
}

// Install adds the requests, the count of unread commits and the report's spot checks.
func Install(srv *request.Server) {
	f := feature{srv, openMarks(srv.Path("morning.json")), &sync.Mutex{}}
	control.Handle(srv.Mux, api.GetUnread, f.unread)
	control.Handle(srv.Mux, api.MarkRead, f.markRead)
	control.Handle(srv.Mux, api.AddRemark, f.addRemark)
	control.Handle(srv.Mux, api.DropRemark, f.dropRemark)
	control.Handle(srv.Mux, api.FollowUp, f.followUp)
	control.Handle(srv.Mux, api.Locate, f.locate)
	control.Handle(srv.Mux, api.GetDependents, f.dependents)
	control.Handle(srv.Mux, api.GetReportDiff, f.reportDiff)
	srv.Unsent, srv.Report = f.marks, f.addToReport
	srv.Status = append(srv.Status, func(v view.Snapshot, _ api.StatusQuery, status *api.Status) {
		if status.Unread = f.marks.countUnread(v.State); f.marks.damage != nil {
			status.Warnings = append(status.Warnings, f.marks.damage.Error())
		}
	})
	srv.Hooks.Stored = append(srv.Hooks.Stored, f.stored)
}

// stored does at each landing the work that would otherwise keep the morning's list waiting.
func (f feature) stored(_ view.Snapshot, job *stored.Job, fact stored.Fact) {
	// Should a mark not be saved, a commit is only read once more.
	switch {
	case fact.Closed == nil || job.Task == "":
	case job.Outcome != api.Landed:
		_ = f.marks.Sent(job.ID, f.marks.Of(job.ID))
	case job.Consent.Tree == job.Tree && len(f.marks.Of(job.ID)) == 0:
		// A person has approved this very change.
		_ = f.marks.setRead([]string{job.Commit}, true, nil)
	default:
		landed := job.Clone()
		f.Go(func(ctx context.Context) { f.makeOutline(ctx, landed) })
	}
}

func (f feature) markRead(_ context.Context, request api.ReadMarks) (api.None, error) {
	defer f.changed()
	return api.None{}, f.marks.setRead(request.Commits, request.Read, f.standingCommits())
}

func (f feature) standingCommits() map[string]bool {
	v, release := f.Look()
	defer release()
	standing := map[string]bool{}
	for _, closure := range v.State.Closures {
		standing[closure.Commit] = stands(closure)
	}
	return standing
}

// changed has every screen read the status again. No job has the number 0, so nothing else happens.
func (f feature) changed() { f.Waiting(0, "", "") }

// stands reports a task with a commit that has not been reverted.
func stands(closure stored.Closure) bool { return closure.Commit != "" && !closure.Reverted }

// jobStands reports a job whose commit is its task's latest, and has not been reverted.
func jobStands(state *stored.State, job *stored.Job) bool {
	closure := state.Closures[job.Task]
	return stands(closure) && closure.Commit == job.Commit
}
