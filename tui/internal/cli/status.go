package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"taskwarden/loop/api"
	"taskwarden/taskw"
	"taskwarden/tui/internal/cli/console"
	"taskwarden/tui/internal/screen/summary"
	"taskwarden/tui/internal/text"
)

// The text form lists this many rows of a long group.
const (
	shownWaiting = 20
	shownDone    = 5
)

func statusCommand() *cobra.Command {
	var asJSON, line, refill bool
	cmd := &cobra.Command{
		Use: "status", Short: "Show the run, the queue, and what waits for you", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			query := api.StatusQuery{Verify: true}
			if line {
				query = api.StatusQuery{Limit: 100, Glance: true}
			}
			status, err := console.Call(cmd, api.GetStatus, query)
			switch {
			case err != nil:
				return err
			case asJSON:
				return console.PrintJSON(cmd, status)
			case line:
				console.Show(cmd, "%s", statusLine(status))
			default:
				showStatus(cmd, status)
			}
			if refill && status.Pipeline != nil {
				return refillPipeline(cmd, *status.Pipeline)
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.Flags().BoolVar(&line, "line", false, "print one short line, for a tmux status bar")
	cmd.Flags().BoolVar(&refill, "plan", false, "if too few tasks are available, have an agent plan more for you to accept")
	cmd.MarkFlagsMutuallyExclusive("json", "line", "plan")
	return cmd
}

// statusLine has no "#", which tmux would take for the start of a format.
func statusLine(s api.Status) string {
	parts := []string{s.Project}
	if s.Run.State != api.RunRunning || s.Counts.Running == 0 {
		parts = append(parts, string(s.Run.State))
	}
	if i := slices.IndexFunc(s.Rows, func(r api.Row) bool { return r.State == api.StateRunning }); s.Counts.Running == 1 && i >= 0 {
		parts = append(parts, "▶ "+s.Rows[i].Label+" "+s.Rows[i].Phase)
	} else if s.Counts.Running > 0 {
		parts = append(parts, fmt.Sprint("▶ ", s.Counts.Running, " running"))
	}
	if s.Counts.Held > 0 {
		parts = append(parts, fmt.Sprint("⚑ ", s.Counts.Held, " held"))
	}
	if s.Unread > 0 {
		parts = append(parts, fmt.Sprint(s.Unread, " unread"))
	}
	parts = append(parts, fmt.Sprint(s.Counts.Ready, " ready"), fmt.Sprint(s.Run.Done, " done"), text.Cost(s.Run.Usage.USD, s.Run.Usage.Tokens()))
	return strings.ReplaceAll(text.PrintedLine(text.Join(parts...)), "#", "")
}

func showStatus(cmd *cobra.Command, s api.Status) {
	c := s.Counts
	console.Show(cmd, "%s", text.Join(s.Project, s.Branch, s.Queue, string(s.Run.State), text.Cost(s.Run.Usage.USD, s.Run.Usage.Tokens())))
	console.Show(cmd, "%d held, %d running, %d ready, %d blocked, %d done", c.Held, c.Running, c.Ready, c.Blocked, c.Done)
	if s.Unread > 0 {
		console.Show(cmd, "%s: taskwarden report --unread", text.Plural(s.Unread, "unread commit"))
	}
	showPipeline(cmd, s)
	if s.Run.Why != "" {
		which := "run"
		if s.Run.State == api.RunIdle {
			which = "last run"
		}
		console.Show(cmd, "%s: %s", which, s.Run.Why)
	}
	width, seen := 0, map[api.State]int{}
	limits := map[api.State]int{api.StateReady: shownWaiting, api.StateBlocked: shownWaiting, api.StateDone: shownDone}
	rows := slices.DeleteFunc(s.Rows, func(row api.Row) bool {
		seen[row.State]++
		return limits[row.State] > 0 && seen[row.State] > limits[row.State]
	})
	for _, row := range rows {
		width = max(width, text.Width(text.Line(row.Label)))
	}
	for i, row := range rows {
		if i == 0 || rows[i-1].State != row.State {
			console.Show(cmd, "\n%s", row.State)
		}
		console.Show(cmd, "  %s  %s", text.Fit(text.Line(row.Label), width), text.PrintedLine(text.Join(row.Title, remark(row), summary.StableID(row))))
		if link := row.Pull.Link(); link != "" && row.State != api.StateDone {
			console.Show(cmd, "  %s  %s", text.Spaces(width), text.PrintedLine(link))
		}
		if row.Hold != nil && len(row.Hold.Actions) > 0 {
			console.Show(cmd, "  %s  %s\n  %s  %s", text.Spaces(width), text.PrintedLine(row.Hold.Why), text.Spaces(width), waysOn(row))
			if row.Hold.Reason == api.HoldGateStart {
				console.Show(cmd, "  %s  Its whole text: taskwarden log %s", text.Spaces(width), text.Line(taskw.ShortID(row.Key)))
			}
		}
		if more := seen[row.State] - limits[row.State]; limits[row.State] > 0 && more > 0 && (i+1 == len(rows) || rows[i+1].State != row.State) {
			console.Show(cmd, "  … and %d more", more)
		}
	}
	for _, hint := range s.Hints {
		console.Say(cmd, "hint: %s", hint)
	}
	console.SayWarnings(cmd, s.Warnings)
}

func remark(row api.Row) string {
	switch {
	case row.Hold != nil:
		return string(row.Hold.Reason)
	case row.State == api.StateDone:
		return text.Join(cmp.Or(row.Commit[:min(8, len(row.Commit))], "no commit"), row.Pull.Summary())
	case !row.Until.IsZero():
		return fmt.Sprintf("%s, %s left", row.Waits, text.Elapsed(time.Until(row.Until)))
	}
	return text.Join(row.Priority, row.Phase, row.Agent, row.Worker, row.Waits)
}

// waysOn names the commands that a hold offers.
func waysOn(row api.Row) string {
	var actions []string
	for _, action := range row.Hold.Actions {
		actions = append(actions, string(action))
	}
	return fmt.Sprintf("taskwarden %s %s", strings.Join(actions, "|"), text.Line(taskw.ShortID(row.Key)))
}
