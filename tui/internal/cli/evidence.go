package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"taskwarden/loop/api"
	"taskwarden/tui/internal/cli/console"
	"taskwarden/tui/internal/text"
)

func evidenceCommand() *cobra.Command {
	var asJSON, all bool
	cmd := &cobra.Command{
		Use:   "evidence ID",
		Short: "Show what a task's agents really did: commands, outside writes, secrets, addresses",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			view, err := console.Call(cmd, api.GetEvidence, api.Ref{ID: args[0]})
			if err != nil {
				return err
			}
			if asJSON {
				return console.PrintJSON(cmd, view)
			}
			console.Show(cmd, "%s", strings.Join(evidenceLines(view, all), "\n"))
			return nil
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON document")
	cmd.Flags().BoolVar(&all, "all", false, "also list the commands that other commands started")
	return cmd
}

type evidencePage []string

func (p *evidencePage) add(format string, args ...any) {
	*p = append(*p, text.Line(fmt.Sprintf(format, args...)))
}

func (p *evidencePage) heading(title string) { *p = append(*p, "", text.Line(title)) }

func evidenceLines(view api.Evidence, all bool) []string {
	page := evidencePage{text.Line(view.Title)}
	page.heading("Findings")
	for _, finding := range view.Findings {
		if finding.Line > 0 {
			page.add("%s:%d: %s  %s: %s", finding.Path, finding.Line, finding.Policy, finding.Kind, finding.Text)
		} else {
			page.add("  %-4s  %s: %s", finding.Policy, finding.Kind, finding.Text)
		}
	}
	switch {
	case len(view.Runs) == 0:
		page.add("  No phase of this task has been traced.")
	case !view.Complete:
		page.add("  The trace is incomplete, so there may be more.")
	case len(view.Findings) == 0:
		page.add("  None, and the trace is whole.")
	}
	if sentences := view.Proof.Sentences(); sentences != nil {
		page.heading("Proof")
		for _, sentence := range sentences {
			page.add("  %s", sentence)
		}
	}
	for _, run := range view.Runs {
		page.run(run, all)
	}
	if len(view.Approvals) > 0 {
		page.heading("Approvals")
	}
	for _, a := range view.Approvals {
		page.add("  %s  %s by %s from %s", a.At.Local().Format(time.DateTime), a.Reason, a.By, a.From)
	}
	waste := view.Waste
	page.heading("Time")
	page.add("  model %s · tools %s · checks %s", text.Duration(waste.Model), text.Duration(waste.Tools), text.Duration(waste.Checks))
	if len(waste.Rereads) > 0 {
		page.heading("Read again by nearly every task; put what they teach into `notes` in .taskwarden.toml")
	}
	for _, file := range waste.Rereads {
		page.add("  %s (%d of %d tasks)", file.Path, file.Tasks, file.Of)
	}
	return page
}

func (p *evidencePage) run(run api.TracedRun, all bool) {
	p.heading(text.Join(string(run.Step), run.Start.Local().Format(time.DateTime)))
	if run.Gap != "" {
		p.add("  %s", run.Gap)
	}
	inner := 0
	for _, command := range run.Commands {
		if command.Inner && !all {
			inner += command.Count
			continue
		}
		status, times := "?", ""
		if command.Status != nil {
			status = fmt.Sprint(*command.Status)
		}
		if command.Count > 1 {
			times = fmt.Sprintf(" (%d times)", command.Count)
		}
		p.add("  exit %-3s %6s  %s%s", status, text.Duration(command.Took), command.Line, times)
	}
	if inner > 0 {
		p.add("  and %s that these started (--all lists them)", text.Plural(inner, "command"))
	}
	p.touches("outside", run.Outside)
	p.touches("secret", run.Secrets)
	p.touches("address", run.Addresses)
	if run.Omitted > 0 {
		p.add("  %d more did not fit these lists", run.Omitted)
	}
}

func (p *evidencePage) touches(label string, touches []api.Touch) {
	for _, touch := range touches {
		refused := ""
		if touch.Refused {
			refused = ", refused"
		}
		p.add("  %-8s %s %s (%s%s)", label, touch.Verb, touch.Path, touch.By, refused)
	}
}
