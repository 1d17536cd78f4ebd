package cli

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"taskwarden/loop/api"
	"taskwarden/tui/internal/cli/console"
	"taskwarden/tui/internal/screen"
	"taskwarden/tui/internal/screen/summary"
)

// reporting is a call of `report`.
type reporting struct {
	since, format        string
	asJSON, unread, diff bool
}

func reportCommand() *cobra.Command {
	var r reporting
	cmd := &cobra.Command{
		Use:   "report",
		Short: "Sum up the work: what needs you, commits, cost, what reviews caught",
		Long: "Report sums up the last run, or all runs since a time. What needs you comes first, with its command. Then come\n" +
			"the commits most worth a spot check, each task in a few lines, and what reviews caught and cost.",
		Example: "  taskwarden report --unread\n  taskwarden report --since yesterday --format markdown\n  vim -q <(taskwarden report --format quickfix)",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return r.run(cmd) },
	}
	f := cmd.Flags()
	f.StringVar(&r.since, "since", "", "from `WHEN` on: "+sinceForms+" (default: the start of the last run)")
	f.StringVar(&r.format, "format", "text", "text, markdown, json, or quickfix for findings and open comments alone")
	f.BoolVar(&r.asJSON, "json", false, "the same as --format json")
	f.BoolVar(&r.unread, "unread", false, "read the unread commits on the screen, riskiest first; without a terminal, list them")
	f.BoolVar(&r.diff, "diff", false, "print the whole change of the report's commits")
	for _, other := range []string{"format", "json", "unread"} {
		cmd.MarkFlagsMutuallyExclusive("diff", other)
	}
	return cmd
}

func (r *reporting) run(cmd *cobra.Command) error {
	since, err := parseSince(r.since, time.Now())
	if err != nil {
		return err
	}
	query, format := api.ReportQuery{Since: since}, strings.ToLower(r.format)
	if !slices.Contains([]string{"text", "markdown", "md", "json", "quickfix"}, format) {
		return console.UsageError("--format %q is not one of text, markdown, json and quickfix", r.format)
	} else if r.asJSON {
		format = "json"
	}
	switch {
	case r.diff:
		diff, err := console.Call(cmd, api.GetReportDiff, query)
		if err != nil {
			return err
		}
		return printDiff(cmd, diff)
	case r.unread && format == "quickfix":
		return console.UsageError("--unread lists commits; leave it out for --format quickfix")
	case r.unread && format == "text" && console.OnTerminal():
		return openScreen(cmd, screen.Options{Unread: &query})
	case r.unread:
		list, err := console.Call(cmd, api.GetUnread, query)
		if console.SayWarnings(cmd, list.Warnings); err != nil {
			return err
		}
		return printSummary(cmd, format, list, summary.Unread)
	}
	report, err := console.Call(cmd, api.GetReport, query)
	if console.SayWarnings(cmd, report.Warnings); err != nil {
		return err
	}
	if format == "text" && since.IsZero() && !report.Since.IsZero() && len(report.Jobs) == 0 {
		defer console.Say(cmd, "The last run finished no task. For earlier runs, add --since, as in --since yesterday.")
	}
	if format != "quickfix" {
		return printSummary(cmd, format, report, summary.Of)
	}
	for _, note := range summary.OpenNotes(report, func(file string) string { return fromHere(report.Top, file) }) {
		console.Show(cmd, "%s", note.Text)
	}
	return nil
}

func printSummary[T any](cmd *cobra.Command, format string, data T, sum func(T) summary.Summary) error {
	write := summary.Summary.Markdown
	switch format {
	case "json":
		return console.PrintJSON(cmd, data)
	case "text":
		write = summary.Summary.Text
	}
	_, err := fmt.Fprint(cmd.OutOrStdout(), write(sum(data)))
	return err
}

// fromHere names a file of the checkout as an editor in the working folder finds it.
func fromHere(top, file string) string {
	here, _ := syscall.Getwd() // without symlinks, as git gives the top
	if relative, err := filepath.Rel(here, filepath.Join(top, file)); err == nil && filepath.IsLocal(file) {
		return relative
	}
	return file
}

const sinceForms = "8h, 3d, 2w, 22:00, today, yesterday, 2026-03-01 or '2026-03-01 22:00'"

// parseSince reads a moment in the past. Without a zone it is in that of now.
func parseSince(typed string, now time.Time) (time.Time, error) {
	word := strings.ToUpper(strings.TrimSpace(typed))
	if word == "" {
		return time.Time{}, nil
	}
	since, understood := pastMoment(word, now)
	switch {
	case !understood:
		return since, console.UsageError("--since %q is not a time; write it like %s", typed, sinceForms)
	case since.After(now):
		return since, console.UsageError("--since %q is in the future", typed)
	}
	return since, nil
}

func pastMoment(word string, now time.Time) (since time.Time, understood bool) {
	today := func(hour, minute int) time.Time {
		return time.Date(now.Year(), now.Month(), now.Day(), hour, minute, 0, 0, now.Location())
	}
	switch word {
	case "TODAY":
		return today(0, 0), true
	case "YESTERDAY":
		return today(0, 0).AddDate(0, 0, -1), true
	}
	for unit, days := range map[string]int{"D": 1, "W": 7} {
		if digits, found := strings.CutSuffix(word, unit); found {
			count, err := strconv.ParseUint(digits, 10, 16)
			return now.AddDate(0, 0, -days*int(count)), err == nil
		}
	}
	if ago, err := time.ParseDuration(strings.ToLower(word)); err == nil {
		return now.Add(-ago), true
	}
	// A time of day is the last one that has passed: in the morning, 22:00 is last night.
	if clock, err := time.Parse("15:04", word); err == nil {
		if since = today(clock.Hour(), clock.Minute()); since.After(now) {
			since = since.AddDate(0, 0, -1)
		}
		return since, true
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if since, err := time.ParseInLocation(layout, strings.Replace(word, " ", "T", 1), now.Location()); err == nil {
			return since, true
		}
	}
	return since, false
}
