package flameview

import (
	"context"
	"slices"
	"sync"
	"time"

	"taskwarden/loop/api"
	"taskwarden/tracer"
)

// The view of the last seconds goes back this far, or by this many samples.
const recentSpan, recentSamples = 5 * time.Second, 30_000

// Live collects the news of a running command. It is safe for concurrent use.
type Live struct {
	interrupt func()
	totals    tracer.Totals

	mu     sync.Mutex
	recent []tracer.Profile
	now    look
}

// look is what a view has seen of a Live.
type look struct {
	window api.Window
	// added and expired count batches.
	added, expired int
	output, ended  string
}

// NewLive returns a Live whose view calls interrupt for Ctrl-C.
func NewLive(interrupt func()) *Live {
	return &Live{interrupt: interrupt, totals: tracer.Totals{Small: true}}
}

// Show shows the graph as it grows, until the user leaves or ctx ends.
func (l *Live) Show(ctx context.Context, options Options) error { return newModel(options, l).run(ctx) }

// Add takes a batch from the tracer.
func (l *Live) Add(batch tracer.Profile) {
	batch.Events = nil // The graph shows none.
	l.totals.Add(batch)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.recent = append(l.recent, batch)
	l.now.added++
	l.expire(batch.End)
}

// SetOutput gives the last line that the command printed.
func (l *Live) SetOutput(line string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.now.output = line
}

// End says how the command ended, after its last batch.
func (l *Live) End(how string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.now.ended = how
}

func (l *Live) expire(now time.Time) {
	old := len(l.recent)
	for samples := 0; old > 0 && samples < recentSamples && now.Sub(l.recent[old-1].End) <= recentSpan; old-- {
		samples += len(l.recent[old-1].Samples)
	}
	l.recent, l.now.expired = slices.Delete(l.recent, 0, old), l.now.expired+old
}

// look returns the present state, and the window's profile if it is not the one seen.
func (l *Live) look(window api.Window, seen look) (look, *tracer.Profile) {
	l.mu.Lock()
	if l.now.ended == "" {
		l.expire(time.Now())
	}
	now, recent := l.now, slices.Clone(l.recent)
	l.mu.Unlock()

	now.window = window
	if window == seen.window && now.added == seen.added && (window != api.WindowRecent || now.expired == seen.expired) {
		return now, nil
	}
	totals := &l.totals
	if window == api.WindowRecent {
		totals = &tracer.Totals{Small: true}
		for _, batch := range recent {
			totals.Add(batch)
		}
	}
	profile := totals.Profile()
	return now, &profile
}
