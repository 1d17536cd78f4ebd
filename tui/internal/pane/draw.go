package pane

import (
	"regexp"
	"strings"

	"github.com/charmbracelet/bubbles/help"
	"github.com/charmbracelet/bubbles/key"
	"github.com/charmbracelet/lipgloss"
	"github.com/charmbracelet/x/ansi"

	"taskwarden/tui/internal/text"
	"taskwarden/tui/internal/theme"
)

// Frame draws a border with a title around content, in exactly width by height cells.
func Frame(t *theme.Theme, title, content string, width, height int, focused bool) string {
	edge, heading := t.Border, theme.Plain
	if focused {
		edge, heading = t.Accent, t.Accent.Bold(true)
	}
	lines, inner := make([]string, max(height-2, 1)), width-2
	copy(lines, strings.Split(content, "\n"))
	for i := range lines {
		lines[i] = text.Fit(lines[i], inner)
	}
	// lipgloss has no titles, so the top edge is drawn apart.
	border := lipgloss.RoundedBorder()
	title = " " + text.Cut(title, inner-2) + " "
	top := edge.Render(border.TopLeft) + theme.Behind(heading, title) + edge.Render(strings.Repeat(border.Top, max(inner-text.Width(title), 0))+border.TopRight)
	box := lipgloss.NewStyle().Border(border, false, true, true).BorderForeground(edge.GetForeground())
	return top + "\n" + box.Render(strings.Join(lines, "\n"))
}

// HintGap stands between two hints.
const HintGap = "  "

// Help returns bubbles' help in the theme's colours.
func Help(t *theme.Theme) help.Model {
	return help.Model{
		ShortSeparator: HintGap, FullSeparator: "    ",
		Styles: help.Styles{ShortKey: t.Accent, ShortDesc: t.Dim, FullKey: t.Accent.Align(lipgloss.Right)},
	}
}

// Fitting counts how many of the first hints fit whole in one line.
func Fitting(width int, keys []key.Binding) int {
	for i, binding := range keys {
		if width -= text.Width(binding.Help().Key) + 1 + text.Width(binding.Help().Desc); width < 0 {
			return i
		}
		width -= len(HintGap)
	}
	return len(keys)
}

// Hints returns one line with as many whole hints as fit.
func Hints(t *theme.Theme, width int, keys ...key.Binding) string {
	return Help(t).ShortHelpView(keys[:Fitting(width, keys)])
}

// Highlight restyles what a pattern matches in a styled line.
func Highlight(line string, pattern *regexp.Regexp, style lipgloss.Style) string {
	return lipgloss.StyleRanges(line, Matches(ansi.Strip(line), pattern, style)...)
}

// Matches returns the cells that a pattern matches in a line without styles.
func Matches(plain string, pattern *regexp.Regexp, style lipgloss.Style) (ranges []lipgloss.Range) {
	cell, done := 0, 0
	for _, at := range pattern.FindAllStringIndex(plain, -1) {
		start := cell + text.Width(plain[done:at[0]])
		cell, done = start+text.Width(plain[at[0]:at[1]]), at[1]
		ranges = append(ranges, lipgloss.NewRange(start, cell, style))
	}
	return ranges
}
