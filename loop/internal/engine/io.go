package engine

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"sync"
	"time"

	"taskwarden/loop/api"
	"taskwarden/tracer"
)

func (e *Engine) io(_ context.Context, query api.ProfileQuery) (api.IO, error) {
	job, err := e.anyJob(query.Job)
	if err != nil {
		return api.IO{}, err
	}
	view := api.IO{Workspace: e.WorkspaceDir(e.config(), job.Slot)}
	for _, finding := range job.Traced {
		if finding.Path != "" {
			view.Flagged = append(view.Flagged, finding.Path)
		}
	}
	e.mu.Lock()
	var live *watch
	if s := e.streams[job.ID]; s != nil && job.Span() != nil {
		live = s.watch
	}
	e.mu.Unlock()
	var past []string
	for i, span := range job.Timeline {
		if last := i == len(job.Timeline)-1; last && live == nil || !last && query.Window == api.WindowTask {
			past = append(past, e.recording(job.ID, i+1, span.Step))
		}
	}
	var totals tracer.Totals
	if past != nil {
		profile, err := e.pastIO.read(past, live != nil || job.Span() == nil)
		if err != nil {
			return view, err
		}
		totals.Add(profile)
	}
	switch {
	case live != nil && query.Window == api.WindowRecent:
		live.mu.Lock()
		for _, batch := range live.recent {
			if time.Since(batch.End) <= recentIO {
				totals.Add(batch)
			}
		}
		live.mu.Unlock()
	case live != nil:
		totals.Add(live.totals.Profile())
	}
	view.Profile = totals.Profile()
	return view, nil
}

// ioCache holds the sum of the recordings last asked for.
type ioCache struct {
	mu      sync.Mutex
	paths   []string
	profile tracer.Profile
}

// read adds up recordings. finished says that none of them is still being written.
func (c *ioCache) read(paths []string, finished bool) (tracer.Profile, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if slices.Equal(paths, c.paths) {
		return c.profile, nil
	}
	var totals tracer.Totals
	for _, path := range paths {
		profile, err := tracer.ReadRecording(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return tracer.Profile{}, err
		}
		totals.Add(profile)
	}
	if c.paths, c.profile = nil, totals.Profile(); finished {
		c.paths = paths
	}
	return c.profile, nil
}
