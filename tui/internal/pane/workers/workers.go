// Package workers draws the table of the tasks that are running: each one's
// phase, its command, how long it has been quiet, and its cost.
package workers

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"taskwarden/loop/api"
	"taskwarden/tui/internal/pane"
	"taskwarden/tui/internal/text"
	"taskwarden/tui/internal/theme"
)

// A worker that has been quiet for this long is worth a look, or a worry.
const (
	longQuiet     = time.Minute
	alarmingQuiet = 5 * time.Minute
)

// Table is the running rows at one moment.
type Table struct {
	Rows []api.Row
	// Selected is the key of the row that the panes follow.
	Selected string
	Now      time.Time
}

// Shown returns the rows that fit in a frame of this height, with the selected one among them.
func (t Table) Shown(height int) []api.Row {
	room := max(height-2, 1)
	first := max(slices.IndexFunc(t.Rows, func(row api.Row) bool { return row.Key == t.Selected })-room+1, 0)
	return t.Rows[first:min(first+room, len(t.Rows))]
}

// columns holds the width of each column.
// That of the worker has its gap too, and is 0 where no row names one.
type columns struct{ label, task, worker, phase, doing, quiet, cost int }

func (t Table) columns(width int) columns {
	// The phase's and the figures' widths are fixed, so that nothing jumps as they change.
	c := columns{phase: len("self-review"), quiet: len("10m00s"), cost: len("$10.00")}
	longest := 0
	for _, row := range t.Rows {
		c.label = max(c.label, min(text.Width(text.Line(row.Label)), 12))
		c.cost = max(c.cost, len(cost(row)))
		if row.Worker != "" {
			c.worker = max(c.worker, min(text.Width(text.Line(row.Worker)), 12)+1, len("on")+2)
		}
		longest = max(longest, text.Width(text.Line(row.Title)))
	}
	const gaps = 9
	rest := width - gaps - c.label - c.worker - c.phase - c.quiet - c.cost
	c.task = max(min(longest, rest*2/5), 8)
	c.doing = rest - c.task
	return c
}

// View draws the table in a frame of exactly width by height cells. The frame's top edge names the columns.
func (t Table) View(look *theme.Theme, width, height int) string {
	c, shown := t.columns(width-2), t.Shown(height)
	lines := make([]string, len(shown))
	for i, row := range shown {
		marker := " "
		if row.Key == t.Selected {
			marker = look.Accent.Render("▌")
		}
		lines[i] = marker + look.Dim.Render(right(text.Line(row.Label), c.label)) + " " + text.Fit(text.Line(row.Title), c.task) + "  " +
			c.on(look, text.Line(row.Worker)) + look.Accent.Render(text.Fit(text.Line(row.Phase), c.phase)) + " " + t.doing(look, row, c.doing) + "  " +
			t.quiet(look, row, c.quiet) + " " + look.Dim.Render(right(cost(row), c.cost))
	}
	name := "Workers"
	if len(shown) < len(t.Rows) {
		name = fmt.Sprintf("Workers · %d of %d", len(shown), len(t.Rows))
	}
	rule := func(cells int) string {
		if cells < 3 {
			return text.Spaces(cells)
		}
		return " " + look.Border.Render(strings.Repeat("─", cells-2)) + " "
	}
	title := name + rule(c.label+c.task+3-text.Width(name))
	if c.worker > 0 {
		title += look.Dim.Render("on") + rule(c.worker-len("on"))
	}
	title += look.Dim.Render("phase") + rule(c.phase+1-len("phase")) +
		look.Dim.Render("doing") + rule(c.doing+2+c.quiet-len("doingquiet")) + look.Dim.Render("quiet") + rule(c.cost+1-len("cost")) + look.Dim.Render("cost")
	return pane.Frame(look, title, strings.Join(lines, "\n"), width, height, false)
}

func (c columns) on(look *theme.Theme, worker string) string {
	if c.worker == 0 {
		return ""
	}
	return look.Dim.Render(text.Fit(worker, c.worker-1)) + " "
}

// doing gives the running command with its age, or else what the worker waits for, or else what it did last.
func (t Table) doing(look *theme.Theme, row api.Row, width int) string {
	now := row.Activity
	switch left := row.Until.Sub(t.Now); {
	case now.Command != "":
		age := " " + text.Elapsed(t.Now.Sub(now.Started))
		return text.Fit(look.Good.Render("▶ ")+text.Cut(text.Line(now.Command), width-2-len(age))+look.Dim.Render(age), width)
	case left > 0:
		return look.Warn.Render(text.Fit(text.Join("◷ "+text.Elapsed(left), text.Line(row.Waits)), width))
	case row.Waits != "":
		return look.Dim.Render(text.Fit("◷ "+text.Line(row.Waits), width))
	}
	return look.Dim.Render(text.Fit("… "+cmp.Or(text.Line(text.Output(now.Last)), "at work"), width))
}

func (t Table) quiet(look *theme.Theme, row api.Row, width int) string {
	if row.Activity.LastSign.IsZero() {
		return text.Spaces(width)
	}
	quiet, style := t.Now.Sub(row.Activity.LastSign), look.Dim
	switch {
	case quiet >= alarmingQuiet:
		style = look.Bad
	case quiet >= longQuiet:
		style = look.Warn
	}
	return style.Render(right(text.Elapsed(quiet), width))
}

func cost(row api.Row) string { return text.Cost(row.Usage.USD, row.Usage.Tokens()) }

func right(s string, width int) string { return text.Fit(text.Spaces(width-text.Width(s))+s, width) }
