package step

import (
	"context"

	"taskwarden/loop/internal/agent/transcript"
	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/loop/internal/repo"
)

// MaxPatch bounds a diff that is shown or searched for evidence, in bytes.
const MaxPatch = 8 << 20

// Transcript returns a job's transcript, whether or not it is still being written.
func (sr *Runner) Transcript(job int) (*transcript.Log, error) {
	sr.mu.Lock()
	s := sr.streams[job]
	sr.mu.Unlock()
	if s != nil {
		return s.log, nil
	}
	return transcript.Open(sr.JobPath(job, "transcript"))
}

type cachedChange struct {
	from, to string
	diff     repo.Diff
}

// Change compares two of a job's trees.
func (sr *Runner) Change(ctx context.Context, job int, from, to string) (repo.Diff, error) {
	sr.mu.Lock()
	s, cached := sr.streams[job], cachedChange{}
	if s != nil {
		cached = s.change
	}
	sr.mu.Unlock()
	if from == to {
		return repo.Diff{}, nil
	}
	if cached.from == from && cached.to == to {
		return cached.diff, nil
	}
	diff, err := sr.Repo.Diff(ctx, from, to, MaxPatch)
	if s != nil && err == nil {
		sr.mu.Lock()
		s.change = cachedChange{from, to, diff}
		sr.mu.Unlock()
	}
	return diff, err
}

// LiveTree is the job's work, with what a running agent has done so far.
func (sr *Runner) LiveTree(ctx context.Context, job *stored.Job) string {
	sr.mu.Lock()
	w := sr.workers[job.Slot]
	sr.mu.Unlock()
	if job.Worker.Remote && job.Span() != nil {
		w = sr.worker(job)
	}
	if w != nil && job.Span() != nil && job.Step.Writes() {
		tree, err := w.Snapshot(ctx)
		if now := sr.Job(job.ID); err == nil && now != nil && now.Seq == job.Seq {
			return tree
		}
	}
	return job.Tree
}
