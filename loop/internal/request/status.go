package request

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"slices"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/taskw"
)

func (srv *Server) status(ctx context.Context, query api.StatusQuery) (api.Status, error) {
	if err := srv.EnsureBoard(ctx); err != nil {
		return api.Status{}, err
	}
	status := api.Status{Version: api.Version, Project: srv.Name, Queue: srv.QueueKind}
	if query.Running {
		v, release := srv.Look()
		defer release()
		status.Rows = v.RunningRows()
		return status, nil
	}
	var supervises bool
	if status.Tracing, supervises = srv.Tracing(!query.Glance); supervises {
		status.Goroutines, status.PID = runtime.NumGoroutine(), os.Getpid()
	}
	v, release := srv.Look()
	if v.Run != nil {
		status.Branch = v.Run.Branch
	}
	status.Run, status.Priorities, status.Warnings = v.RunView(), v.Board.Priorities, v.Warnings()
	if v.Run != nil {
		status.Warnings = append(status.Warnings, v.Run.SetAside()...)
	}
	status.Rows, status.Counts = v.Rows(query.Limit)
	// The status line of tmux asks for one row, and shows none.
	if !query.Glance || query.Limit != 1 {
		srv.noteShown(v, status.Rows)
	}
	for _, add := range srv.Status {
		add(v, query, &status)
	}
	release()
	if status.Branch == "" {
		status.Branch, _ = srv.Branch(ctx, srv.Config())
	}
	if query.Verify {
		status.Warnings = slices.Concat(status.Warnings, srv.Unpushed(ctx), srv.lostLandings(ctx, status.Branch))
	}
	return status, nil
}

func (srv *Server) detail(ctx context.Context, ref api.Ref) (api.Detail, error) {
	if err := srv.EnsureBoard(ctx); err != nil {
		return api.Detail{}, err
	}
	if ref.ToDecide {
		t, err := srv.lookUpToDecide(ctx, ref.ID)
		if err != nil {
			return api.Detail{}, err
		}
		ref.ID = t.Key
	}
	v, release := srv.Look()
	defer release()
	return v.Detail(ref.ID)
}

// lostLandings names the recently done tasks whose change is no longer on their branch.
func (srv *Server) lostLandings(ctx context.Context, branch string) (warnings []string) {
	const recent = 100
	type landing struct {
		stored.Closure
		task, title string
	}
	var landings []landing
	v, release := srv.Look()
	for uuid, closure := range v.State.Closures {
		if task := v.Board.Task(uuid); task != nil && task.Status == taskw.Completed && closure.Commit != "" && closure.Branch != "" && closure.Pull == nil {
			landings = append(landings, landing{closure, uuid, task.Description})
		}
	}
	release()
	slices.SortFunc(landings, func(a, b landing) int { return b.At.Compare(a.At) })
	// Those that are at the tip of their own branch need no search, and the others share one.
	landings = slices.DeleteFunc(landings[:min(recent, len(landings))], func(l landing) bool {
		tip, _ := srv.Repo.Tip(ctx, l.Branch)
		return tip == l.Commit
	})
	var lost []string
	for _, l := range landings {
		lost = append(lost, l.task)
	}
	searched := map[string]bool{"": true}
	for _, l := range append([]landing{{Closure: stored.Closure{Branch: branch}}}, landings...) {
		if !searched[l.Branch] && (l.task == "" || slices.Contains(lost, l.task)) {
			searched[l.Branch] = true
			if still, err := srv.Repo.Lacks(ctx, l.Branch, lost); err == nil {
				lost = still
			}
		}
	}
	for _, l := range landings {
		if slices.Contains(lost, l.task) {
			warnings = append(warnings, fmt.Sprintf("%s %q is done, but its change (%.12s) has left %s; cherry-pick it, or reopen the task",
				taskw.ShortID(l.task), l.title, l.Commit, l.Branch))
		}
	}
	return warnings
}
