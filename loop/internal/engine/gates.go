package engine

import (
	"context"
	"slices"
	"time"

	"taskwarden/loop/internal/schedule"
	"taskwarden/taskw"
)

// Unsandboxed notes that a child is about to run which the sandbox does not keep from
// the queue. Until end returns, a change to the queue may not be a person's.
func (e *Engine) Unsandboxed(ctx context.Context) (end func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.queue.unsandboxed++
	return func() {
		e.mu.Lock()
		gates := e.board != nil && slices.ContainsFunc(e.board.Pending(), func(t *taskw.Task) bool { return t.Gate() != "" })
		e.mu.Unlock()
		if gates {
			e.Complain("queue", e.Refresh(context.WithoutCancel(ctx)))
		}
		e.mu.Lock()
		defer e.mu.Unlock()
		e.queue.unsandboxed--
	}
}

// closeGates undoes what opened a gate, since the reading before, while a child ran
// without a sandbox. The caller holds mu.
func (e *Engine) closeGates(before *schedule.Board) error {
	if e.queue.unsandboxed == 0 || before == nil {
		return nil
	}
	undo, warnings := e.board.CloseGates(before, time.Now())
	for _, warning := range warnings {
		e.warn("gate", warning)
	}
	return e.decide(0, undo)
}
