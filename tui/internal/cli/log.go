package cli

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/charmbracelet/x/term"
	"github.com/spf13/cobra"

	"taskwarden/loop/api"
	"taskwarden/taskw"
	"taskwarden/tui/internal/cli/console"
	"taskwarden/tui/internal/screen/summary"
	"taskwarden/tui/internal/text"
)

const logPage = 500

func logCommand() *cobra.Command {
	var asJSON, diff, search bool
	cmd := &cobra.Command{
		Use: "log ID", Short: "Print a task's transcript, its review comments and how it ended", Args: console.NeedsArgs(1, -1),
		Long: "Log prints a task's transcript, its whole text while it is pending, its review comments and how it ended.\n" +
			"An agent gets the task and its notes in place of the transcript. With --search, log looks for words in the\n" +
			"notes of all of this project's tasks.",
		Example: "  taskwarden log 14\n  taskwarden log --search rounding total.go",
		RunE: func(cmd *cobra.Command, args []string) error {
			if search {
				return searchNotes(cmd, strings.Join(args, " "), asJSON)
			}
			if err := console.NeedsArgs(1, 1)(cmd, args); err != nil {
				return err
			}
			client, err := console.Connect(cmd.Context())
			if err != nil {
				return err
			}
			detail, err := api.GetDetail.Call(cmd.Context(), client, api.Ref{ID: args[0]})
			switch {
			case err != nil:
				return err
			case client.ForAgent() && !diff:
				return showRecord(cmd, client, detail, asJSON)
			case client.ForAgent():
				return console.UsageError("an agent gets no diff here; `taskwarden log %s` names the commit for `git show`", args[0])
			case detail.Job == nil:
				console.Say(cmd, "%s %q has no transcript: it has not started, or its record is past retention_days", detail.Row.Label, detail.Row.Title)
				if !asJSON && !diff {
					showTask(cmd, detail.Task)
				}
				return nil
			case diff:
				return showDiff(cmd, client, detail.Job.ID)
			}
			for _, job := range detail.Jobs {
				if err := showTranscript(cmd, client, job, asJSON); err != nil {
					return err
				}
			}
			if !asJSON {
				showTask(cmd, detail.Task)
				showOutcome(cmd, detail.Job)
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print each entry as a line of JSON")
	cmd.Flags().BoolVar(&diff, "diff", false, "print the task's change in place of its transcript")
	cmd.Flags().BoolVar(&search, "search", false, "take the arguments as words, and print the notes that have the most of them")
	cmd.MarkFlagsMutuallyExclusive("json", "diff")
	cmd.MarkFlagsMutuallyExclusive("search", "diff")
	return cmd
}

func showDiff(cmd *cobra.Command, client api.Caller, job int) error {
	diff, err := api.GetDiff.Call(cmd.Context(), client, api.DiffQuery{Job: job})
	if err != nil {
		return err
	}
	if diff.Patch == "" {
		console.Say(cmd, "nothing has changed; without --diff, log shows the task")
	}
	return printDiff(cmd, diff)
}

func printDiff(cmd *cobra.Command, diff api.Diff) (err error) {
	if diff.Cut {
		defer console.Say(cmd, "the diff is cut at 8 MiB; `git diff %s` has all of it", diff.Key)
	}
	if !term.IsTerminal(os.Stdout.Fd()) {
		// A patch applies only with its own bytes.
		_, err = io.WriteString(cmd.OutOrStdout(), diff.Patch)
		return err
	}
	if diff.Patch != "" {
		console.Show(cmd, "%s", strings.TrimSuffix(diff.Patch, "\n"))
	}
	return nil
}

func showTranscript(cmd *cobra.Command, client api.Caller, job int, asJSON bool) error {
	out := bufio.NewWriter(cmd.OutOrStdout())
	encoder, midLine := json.NewEncoder(out), false
	var check runningCheck
	for from := 0; ; {
		page, err := api.GetTranscript.Call(cmd.Context(), client, api.PageQuery{Job: job, From: from, Count: logPage})
		if err != nil {
			return err
		}
		for _, entry := range page.Entries {
			if asJSON {
				_ = encoder.Encode(entry)
				continue
			}
			for _, whole := range check.gather(entry) {
				midLine = writeEntry(out, whole, midLine)
			}
		}
		if from += len(page.Entries); from >= page.Total || len(page.Entries) == 0 {
			for _, unfinished := range check.flush() {
				midLine = writeEntry(out, unfinished, midLine)
			}
			if midLine {
				fmt.Fprintln(out)
			}
			return out.Flush()
		}
	}
}

// runningCheck holds a check's start and output, which the entry of its end makes needless.
type runningCheck struct {
	start  []api.Entry
	output strings.Builder
}

// gather returns the entries to print for the next one of a transcript.
func (c *runningCheck) gather(entry api.Entry) (due []api.Entry) {
	switch {
	case entry.Kind == api.EntryOutput:
		c.output.WriteString(entry.Text)
		return nil
	case entry.Kind == api.EntryTool && entry.Tool == api.ToolCheck:
		due = c.flush()
		c.start = []api.Entry{entry}
		return due
	case entry.Kind == api.EntryCheck:
		c.flush()
	case entry.Kind == api.EntryPhase:
		due = c.flush()
	}
	return append(due, entry)
}

// flush returns what there is of a check that has not ended.
func (c *runningCheck) flush() []api.Entry {
	due := append(c.start, api.Entry{Kind: api.EntryOutput, Text: c.output.String()})
	if *c = (runningCheck{}); len(due) == 1 && due[0].Text == "" {
		return nil
	}
	return due
}

// writeEntry returns whether the output now ends in the middle of a line.
func writeEntry(out io.Writer, entry api.Entry, midLine bool) bool {
	indented := func(lines string) string {
		if lines = strings.TrimRight(text.Output(lines), "\n"); lines == "" {
			return ""
		}
		return "    " + strings.ReplaceAll(lines, "\n", "\n    ") + "\n"
	}
	written := indented(entry.Text)
	switch entry.Kind {
	case api.EntryText:
		fmt.Fprint(out, text.Printed(entry.Text))
		return !strings.HasSuffix(entry.Text, "\n")
	case api.EntryPhase:
		written = fmt.Sprintf("\n── %s · %s\n", text.PrintedLine(entry.Text), entry.At.Local().Format(time.DateTime))
	case api.EntryTool:
		written = fmt.Sprintf("● %s %s\n", text.PrintedLine(entry.Tool), text.PrintedLine(entry.Title))
	case api.EntryCheck:
		mark := "✓"
		if entry.Failed {
			mark = "✗"
		}
		written = fmt.Sprintf("%s %s (%s)\n%s", mark, text.PrintedLine(entry.Title), text.Duration(entry.Took), written)
	case api.EntryUser:
		written = "you:\n" + written
	}
	if midLine {
		written = "\n" + written
	}
	fmt.Fprint(out, written)
	return false
}

// showTask prints all that an approval of a pending task covers, and hides no character of it.
func showTask(cmd *cobra.Command, task *taskw.Task) {
	if task == nil || task.Status != taskw.Pending {
		return
	}
	console.Show(cmd, "\n── The task")
	field := func(name string, values ...string) {
		for _, value := range values {
			if value = strings.TrimSpace(value); value != "" {
				console.Show(cmd, "%s: %s", name, hanging(text.ExactBlock(value), ""))
			}
		}
	}
	field("description", task.Description)
	field("command", task.Run)
	field("spec", task.Spec)
	for _, note := range task.Annotations {
		field("annotation", note.Text)
	}
}

func showOutcome(cmd *cobra.Command, job *api.Job) {
	console.Show(cmd, "\n── %s", text.PrintedLine(job.Title))
	for _, span := range job.Timeline {
		console.Show(cmd, "%-11s %s", span.Step, text.PrintedLine(span.Result))
	}
	for _, comment := range job.Comments {
		console.Show(cmd, "%s", summary.Comment(comment))
	}
	for _, finding := range job.Findings {
		console.Show(cmd, "%s", summary.Finding(finding))
	}
	if job.Notes != "" && job.Kind == api.KindQuestion {
		console.Show(cmd, "answer: %s", job.Notes)
	} else if job.Notes != "" {
		console.Show(cmd, "notes: %s", job.Notes)
	}
	if job.Hold != nil {
		console.Show(cmd, "held (%s): %s", job.Hold.Reason, job.Hold.Why)
	} else if job.Outcome != "" {
		console.Show(cmd, "%s", text.Join(string(job.Outcome), job.Commit))
	}
}
