package morning

import (
	"context"
	"encoding/json"
	"os"
	"time"

	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/loop/internal/repo"
	"taskwarden/loop/internal/step"
	"taskwarden/loop/internal/sys/jsonfile"
)

const outlineVersion = 1

// outline is what the list needs from a commit's diff. It is a cache, kept with the job's other files.
type outline struct {
	Version      int      `json:"version"`
	Edits        []string `json:"edits,omitempty"`
	Dependencies []string `json:"dependencies,omitempty"`
}

// patience is how long a list waits for outlines that are missing, as after an upgrade.
const patience = 100 * time.Millisecond

// outlines has one for each job. Those that cannot be made in time are empty, and are made for the next list.
func (f feature) outlines(ctx context.Context, jobs []*stored.Job) []outline {
	all, start := make([]outline, len(jobs)), time.Now()
	var late []*stored.Job
	for i, job := range jobs {
		switch known, found := readOutline(f.Steps.JobPath(job.ID, "outline")); {
		case found || job.Base == "":
			all[i] = known
		case time.Since(start) < patience:
			all[i] = f.makeOutline(ctx, job)
		default:
			late = append(late, job)
		}
	}
	if late != nil {
		f.Go(func(ctx context.Context) {
			for i := 0; i < len(late) && ctx.Err() == nil; i++ {
				f.makeOutline(ctx, late[i])
			}
		})
	}
	return all
}

func readOutline(path string) (o outline, found bool) {
	o, _ = jsonfile.Read[outline](path, outlineVersion) // One that cannot be read is made anew.
	return o, o.Version == outlineVersion
}

func (f feature) makeOutline(ctx context.Context, job *stored.Job) outline {
	// The last landing of a run must get its outline although the supervisor is closing.
	diff, err := f.change(context.WithoutCancel(ctx), job.Base, job.Commit, step.MaxPatch)
	if err != nil {
		return outline{}
	}
	files := parsePatch(f.Credentials.Mask(diff.Patch))
	o := outline{Version: outlineVersion, Dependencies: newDependencies(files, f.Config().Workspace.Locks)}
	const longestCompared = 256 << 10
	if len(diff.Patch) <= longestCompared {
		o.Edits = editsOf(files, job.Title)
	}
	content, _ := json.Marshal(o)
	_ = os.WriteFile(f.Steps.JobPath(job.ID, "outline"), content, 0o600)
	return o
}

// change compares two commits, less the queue's own files.
func (f feature) change(ctx context.Context, base, commit string, limit int) (repo.Diff, error) {
	tree, err := f.Steps.WithoutBookkeeping(ctx, commit, base)
	if err != nil {
		return repo.Diff{}, err
	}
	return f.Repo.Diff(ctx, base, tree, limit)
}
