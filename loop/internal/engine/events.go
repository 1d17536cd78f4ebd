package engine

import (
	"context"
	"log/slog"
	"slices"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/sys/secret"
	"taskwarden/loop/internal/view"
)

// Await returns once ready reports true. It is asked again at every change.
func (e *Engine) Await(ctx context.Context, ready func(view.Snapshot) bool) error {
	for {
		e.mu.Lock()
		if ready(e.view()) {
			e.mu.Unlock()
			return nil
		}
		bell := e.feed.Bell()
		e.mu.Unlock()
		select {
		case <-bell:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Wait returns once the status or a transcript is newer than the revision that a client has.
func (e *Engine) Wait(ctx context.Context, have api.Revision) (now api.Revision, err error) {
	err = e.Await(ctx, func(view.Snapshot) bool {
		now = e.feed.Revision
		return now != have
	})
	return now, err
}

// NextEvents waits for the events after a number.
func (e *Engine) NextEvents(ctx context.Context, after uint64) (events []api.Event, err error) {
	err = e.Await(ctx, func(view.Snapshot) bool {
		events = e.feed.After(after)
		return events != nil
	})
	return events, err
}

// emit publishes an event, and logs it. The caller holds mu.
func (e *Engine) emit(event api.Event) {
	event = secret.Within(e.Credentials, event)
	e.feed.Publish(event)
	level := slog.LevelInfo
	if event.Kind == api.EventWarning || event.Exit == api.ExitError {
		level = slog.LevelWarn
	}
	e.Log.Log(e.life, level, event.Text, "kind", event.Kind, "job", event.Job, "task", event.Task)
}

// warn shows a warning until another on its topic replaces it. The caller holds mu.
func (e *Engine) warn(topic, text string) {
	if text = e.Credentials.Mask(text); e.feed.Warnings[topic] != text {
		e.feed.Warnings[topic] = text
		e.emit(api.Event{Kind: api.EventWarning, Text: text})
	}
}

// Complain is warn for a caller without mu, and does nothing for a nil error.
func (e *Engine) Complain(topic string, err error) {
	if err != nil {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.warn(topic, topic+": "+err.Error())
	}
}

// warnings lists all that is amiss. The caller holds mu.
func (e *Engine) warnings() []string {
	return slices.Concat(e.Config().Warnings, e.board.Warnings, e.feed.Standing())
}
