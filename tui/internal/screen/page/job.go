package page

import (
	"fmt"
	"strings"
	"time"

	"taskwarden/loop/api"
	"taskwarden/tui/internal/screen/summary"
	"taskwarden/tui/internal/text"
	"taskwarden/tui/internal/theme"
)

// gravelyDisputed reports a comment that belongs in the brief, since a long change may hide it.
func gravelyDisputed(c api.Comment) bool {
	return (c.Severity == api.Blocker || c.Severity == api.Major) && c.Answer != nil && !c.Answer.Fixed && !c.Kept()
}

// leftOver lists the other comments that no change has answered.
func (p *Page) leftOver(job api.Job) {
	var left []string
	for _, comment := range job.Comments {
		if summary.LeftOver(comment) && !gravelyDisputed(comment) {
			left = append(left, summary.Comment(comment))
		}
	}
	p.List("Comments left over", left...)
}

// job writes the record of a job: its proof, checks, reviews, files and timeline.
func (p *Page) job(job api.Job) {
	t := p.Theme
	p.List("Proof", job.Proof.Sentences()...)
	if len(job.Checks) > 0 {
		p.Heading("Checks")
		p.Checks(job.Checks)
	}
	if len(job.Verdicts)+len(job.Comments) > 0 {
		p.Heading("Reviews")
	}
	comments := func(round int) {
		for _, comment := range job.Comments {
			if comment.Round == round {
				p.Item("      ", t.Dim, summary.Comment(comment))
			}
		}
	}
	comments(0)
	for _, verdict := range job.Verdicts {
		said := "asked for changes"
		if outdated(verdict, job) {
			said = "approved an earlier version"
		} else if verdict.Approved {
			said = "approved"
		}
		p.Item(p.mark(verdict.Approved), theme.Plain, text.Line(text.Join(fmt.Sprintf("review %d %s", verdict.Round, said), verdict.Agent)))
		comments(verdict.Round)
	}
	if len(job.Stat.Files) > 0 {
		p.Heading("Files")
		p.Item("  ", theme.Plain, text.ExactLine(strings.Join(job.Stat.Files, ", ")))
	}
	p.timeline(job)
}

func (p *Page) sign(good bool) string {
	if good {
		return p.Theme.Good.Render("✓")
	}
	return p.Theme.Bad.Render("✗")
}

func (p *Page) mark(good bool) string { return "  " + p.sign(good) + " " }

// Checks lists checks, with the output of those that failed.
func (p *Page) Checks(checks []api.Check) {
	for _, check := range checks {
		line := text.Join(text.Line(check.Command), text.Duration(check.Took))
		if check.Flaky {
			line = text.Join(line, "flaky: it passed at the second try")
		}
		p.Item(p.mark(check.Passed), theme.Plain, line)
		if !check.Passed {
			p.Item("    ", p.Theme.Code, text.Output(strings.TrimRight(check.Excerpt, "\n")))
			if check.Log != "" {
				p.Item("    ", p.Theme.Dim, "all of it: "+text.Line(check.Log))
			}
		}
	}
}

func (p *Page) timeline(job api.Job) {
	if len(job.Timeline)+len(job.Approvals) > 0 {
		p.Heading("Timeline")
	}
	approvals := job.Approvals
	approvedBy := func(moment time.Time) {
		for ; len(approvals) > 0 && (moment.IsZero() || !approvals[0].At.After(moment)); approvals = approvals[1:] {
			a := approvals[0]
			p.Item(p.clock(a.At), theme.Plain, text.Line(text.Join(fmt.Sprintf("%s approved by %s", a.Reason, a.By), a.From)))
		}
	}
	for _, span := range job.Timeline {
		approvedBy(span.Start)
		took := "running"
		if !span.End.IsZero() {
			took = text.Duration(span.End.Sub(span.Start))
		}
		lead := p.clock(span.Start) + fmt.Sprintf("%-11s %7s  ", text.Line(string(span.Step)), took)
		p.Item(lead, p.Theme.Dim, text.Line(text.Join(span.Result, span.Agent, span.Worker, summary.Cost(span.Usage))))
	}
	approvedBy(time.Time{})
}

func (p *Page) clock(at time.Time) string {
	return p.Theme.Dim.Render(at.Local().Format("  15:04:05 "))
}
