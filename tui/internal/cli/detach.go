package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"taskwarden/loop/api"
	"taskwarden/tui/internal/cli/console"
)

const (
	// baseWait bounds the wait for the checks on the base.
	baseWait = time.Minute
	// agentWait is long enough for an agent to find that it is logged out.
	agentWait = 5 * time.Second
)

// runDetached starts a run in the background. It watches the start, since a person who
// then walks away would lose the night to a red base or a missing login.
func runDetached(cmd *cobra.Command, options api.RunOptions) error {
	client, err := attach(cmd, true)
	if err != nil {
		return err
	}
	seq, err := api.StartRun.Call(cmd.Context(), client, options)
	if err != nil {
		return err
	}
	if end := earlyEnd(cmd, client, seq); end != nil {
		if end.Exit == 0 {
			console.Say(cmd, "the run has ended already: %s", end.Text)
		}
		return endOfRun(cmd, client, *end)
	}
	console.Say(cmd, "running in the background; `taskwarden` shows it and `taskwarden stop` ends it")
	return nil
}

// earlyEnd returns the end of a run that stops before any agent has finished its first phase, or nil.
func earlyEnd(cmd *cobra.Command, supervisor api.Caller, seq uint64) *api.Event {
	deadline, working := time.Now().Add(agentWait), false
	for {
		waiting, cancel := context.WithDeadline(cmd.Context(), deadline)
		events, err := api.NextEvents.Call(waiting, supervisor, seq)
		if cancel(); err != nil {
			return nil
		}
		for _, event := range events {
			switch seq = event.Seq; {
			case event.Kind == api.EventRunEnded:
				return &event
			case event.Kind == api.EventWarning:
				console.Say(cmd, "warning: %s", event.Text)
			case event.Kind == api.EventRunPaused:
				console.Say(cmd, "%s", event.Text)
				return nil
			case event.Kind != api.EventStep:
			case event.Job == 0 && event.Step == api.StepChecks:
				console.Say(cmd, "%s", event.Text)
				deadline = time.Now().Add(baseWait)
			case event.Job == 0:
			case event.Step != api.StepStart && event.Step != api.StepImplement:
				return nil
			case !working:
				deadline, working = time.Now().Add(agentWait), true
			}
		}
	}
}
