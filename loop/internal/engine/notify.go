package engine

import (
	"context"
	"fmt"

	"taskwarden/loop/api"
)

func (e *Engine) notifyOfHold(held api.Event, title string) {
	kind := "held"
	if held.Hold.Reason == api.HoldGateStart || held.Hold.Reason == api.HoldGateLand {
		kind = "gate"
	}
	e.notify(kind, held.Task, fmt.Sprintf("%s: %s %s: %s", e.Name, held.Label, title, held.Hold.Why))
}

// notify runs the user's notify command in the background.
func (e *Engine) notify(event, task, message string) {
	if len(e.Config().Notify) > 0 {
		e.Go(func(context.Context) { e.Complain("notify", e.Notify(e.Config().Notify, event, task, message)) })
	}
}
