package engine

import (
	"context"
	"slices"
	"time"

	"taskwarden/loop/internal/schedule"
	"taskwarden/taskw"
)

// Expose notes that a child is about to run which the sandbox does not keep from
// the queue. Until end returns, a change to the queue may not be a person's.
func (e *Engine) Expose(ctx context.Context) (end func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.queue.exposed++
	return func() {
		e.mu.Lock()
		gates := e.board != nil && slices.ContainsFunc(e.board.Pending(), func(t *taskw.Task) bool { return t.Gate() != "" })
		e.mu.Unlock()
		if gates {
			e.Complain("queue", e.Refresh(context.WithoutCancel(ctx)))
		}
		e.mu.Lock()
		defer e.mu.Unlock()
		e.queue.exposed--
	}
}

// closeGates undoes what opened a gate, since the reading before, while the queue
// was exposed. The caller holds mu.
func (e *Engine) closeGates(before *schedule.Board) error {
	if e.queue.exposed == 0 || before == nil {
		return nil
	}
	undo, warnings := e.board.CloseGates(before, time.Now())
	for _, warning := range warnings {
		e.warn("gate", warning)
	}
	return e.decide(0, undo)
}
