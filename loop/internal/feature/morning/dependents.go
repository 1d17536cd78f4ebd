package morning

import (
	"context"
	"slices"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/loop/internal/view"
)

func (f feature) dependents(ctx context.Context, ref api.Ref) ([]api.Dependent, error) {
	t, err := f.LookUp(ctx, ref.ID)
	if err != nil {
		return nil, err
	}
	v, release := f.Look()
	defer release()
	closure := v.State.Closures[t.Key]
	if !stands(closure) {
		return nil, nil
	}
	// Damaged history leaves those that the queue knows of.
	later, _ := v.History.ClosedSince(closure.At)
	return dependentsOf(v, t.Key, later), nil
}

// dependentsOf lists the landed tasks that depend on one, however indirectly, and then those that changed its files later.
func dependentsOf(v view.Snapshot, task string, later []*stored.Job) (all []api.Dependent) {
	neededBy := map[string][]string{}
	for _, t := range v.Board.Tasks {
		for _, need := range t.Depends {
			neededBy[need] = append(neededBy[need], t.UUID)
		}
	}
	seen := map[string]bool{task: true}
	for next := slices.Clone(neededBy[task]); len(next) > 0; next = next[1:] {
		uuid := next[0]
		if seen[uuid] {
			continue
		}
		seen[uuid], next = true, append(next, neededBy[uuid]...)
		if closure := v.State.Closures[uuid]; stands(closure) {
			all = append(all, api.Dependent{Task: uuid, Title: v.Board.Task(uuid).Description, Commit: closure.Commit})
		}
	}
	var files []string
	for _, job := range later {
		if !jobStands(v.State, job) {
			continue
		}
		if job.Task == task {
			files = job.Stat.Files
		}
		if at := slices.IndexFunc(job.Stat.Files, func(file string) bool { return slices.Contains(files, file) }); at >= 0 && !seen[job.Task] {
			all = append(all, api.Dependent{Task: job.Task, Title: job.Title, Commit: job.Commit, File: job.Stat.Files[at]})
		}
	}
	return all
}
