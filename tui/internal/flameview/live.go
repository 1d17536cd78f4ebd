package flameview

import (
	"context"
	"slices"
	"sync"
	"time"

	"taskwarden/loop/api"
	"taskwarden/tracer"
)

// recentSpan is how far back the view of the last seconds goes.
const recentSpan = 5 * time.Second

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
func NewLive(interrupt func()) *Live { return &Live{interrupt: interrupt} }

// Show shows the graph as it grows, until the user leaves or ctx ends.
func (l *Live) Show(ctx context.Context, options Options) error { return newModel(options, l).run(ctx) }

// Add takes a batch from the tracer.
func (l *Live) Add(batch tracer.Profile) {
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
	before := len(l.recent)
	l.recent = slices.DeleteFunc(l.recent, func(batch tracer.Profile) bool { return now.Sub(batch.End) > recentSpan })
	l.now.expired += before - len(l.recent)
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
		totals = new(tracer.Totals)
		for _, batch := range recent {
			totals.Add(batch)
		}
	}
	profile := totals.Profile()
	return now, &profile
}
