package cli

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/charmbracelet/x/term"
	"github.com/spf13/cobra"

	"taskwarden/loop"
	"taskwarden/loop/api"
	"taskwarden/tui/internal/cli/console"
	"taskwarden/tui/internal/heap"
	"taskwarden/tui/internal/text"
)

// untilSignal ends the context at the first signal, with a cause that carries
// its exit status. A second signal kills the process, which loses nothing.
func untilSignal(parent context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(parent)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	// Under nohup, a hang-up is to stay ignored.
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(signals, syscall.SIGHUP)
	}
	go func() {
		defer signal.Stop(signals)
		select {
		case got := <-signals:
			cancel(api.Errorf(128+int(got.(syscall.Signal)), "stopped by a signal (%s); the next run carries on", got))
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}

// runHeadless supervises one run in this process, and prints its events.
func runHeadless(cmd *cobra.Command, options api.RunOptions, asJSON bool) (err error) {
	ctx, release := untilSignal(cmd.Context())
	defer release()
	heap.KeepSmall()
	supervisor, err := loop.Supervise(ctx, ".")
	if err != nil {
		return firstCause(ctx, err)
	}
	defer func() {
		if closing := supervisor.Close(); err == nil {
			err = closing
		}
	}()
	seq, err := api.StartRun.Call(ctx, supervisor, options)
	if err != nil {
		return firstCause(ctx, err)
	}
	defer interruptWith(ctx, supervisor)()
	oneTerminal := !asJSON && term.IsTerminal(os.Stdout.Fd()) && term.IsTerminal(os.Stderr.Fd())
	for {
		events, err := api.NextEvents.Call(cmd.Context(), supervisor, seq)
		if err != nil {
			return err
		}
		if missed := events[0].Seq - seq - 1; missed > 0 {
			console.Say(cmd, "warning: %d events were not printed, as the output was not read in time", missed)
		}
		for _, event := range events {
			seq = event.Seq
			// A bad end is told again as the command's error, and a terminal would show both.
			if event.Kind != api.EventRunEnded || event.Exit == 0 || !oneTerminal {
				printEvent(cmd, event, asJSON)
			}
			if event.Kind == api.EventRunEnded {
				return endOfRun(cmd, supervisor, event)
			}
		}
	}
}

// interruptWith ends the supervisor's run for the cause that ends ctx, until stop is called.
func interruptWith(ctx context.Context, supervisor *loop.Supervisor) (stop func() bool) {
	return context.AfterFunc(ctx, func() {
		cause := context.Cause(ctx)
		supervisor.Interrupt(api.ExitStatus(cause), cause.Error())
	})
}

func firstCause(ctx context.Context, err error) error {
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		return context.Cause(ctx)
	}
	return err
}

func printEvent(cmd *cobra.Command, event api.Event, asJSON bool) {
	switch {
	case asJSON:
		_ = json.NewEncoder(cmd.OutOrStdout()).Encode(event)
	case event.Kind == api.EventWarning:
		console.Say(cmd, "warning: %s", event.Text)
	default:
		console.Show(cmd, "%s %-8s %s", event.At.Format(time.TimeOnly), text.PrintedLine(event.Label), text.PrintedLine(event.Text))
	}
}

func endOfRun(cmd *cobra.Command, supervisor api.Caller, end api.Event) error {
	if end.Exit == 0 {
		return nil
	}
	if status, err := api.GetStatus.Call(cmd.Context(), supervisor, api.StatusQuery{Limit: 1}); err == nil {
		for _, check := range status.Run.RedBase {
			console.Say(cmd, "%s", check.Failure())
		}
	}
	return api.Errorf(end.Exit, "%s", end.Text)
}
