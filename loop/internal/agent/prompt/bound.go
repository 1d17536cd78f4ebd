package prompt

import (
	"fmt"
	"slices"
	"strings"

	"taskwarden/loop/internal/sys/lazy"
	"taskwarden/taskw/textfile"
)

// markerLine matches a line that a reply's reader would take for a block's marker.
var markerLine = lazy.Regexp(`(?m)^([\s\pZ\x{85}\x{feff}\v]*?)(<!-- AGENT_[A-Z]+_(?:START|END) -->)`)

// defuse keeps quoted text from forming a block when an agent repeats it.
func defuse(s string) string {
	s = strings.ToValidUTF8(strings.ReplaceAll(s, "\x00", ""), "\ufffd")
	if !strings.Contains(s, "<!-- AGENT_") {
		return s
	}
	return markerLine().ReplaceAllString(s, "$1(quoted) $2")
}

// cutter fits texts into a prompt. It marks each cut, and keeps the whole text for the appendix.
type cutter struct{ parts []string }

// mark keeps a text, and returns what stands where it was cut.
func (c *cutter) mark(what, whole string) string {
	at := slices.Index(c.parts, whole)
	if at < 0 {
		at, c.parts = len(c.parts), append(c.parts, whole)
	}
	return fmt.Sprintf("[… part %d of the appendix has the %s left out …]", at+1, what)
}

var partInMark = lazy.Regexp(`\[… part (\d+) of the appendix `)

// appendix has the parts that a prompt refers to.
func (c *cutter) appendix(prompt string) string {
	used := map[string]bool{}
	for _, m := range partInMark().FindAllStringSubmatch(prompt, -1) {
		used[m[1]] = true
	}
	var all strings.Builder
	for i, part := range c.parts {
		if used[fmt.Sprint(i+1)] {
			fmt.Fprintf(&all, "# Part %d\n\n%s\n\n", i+1, defuse(part))
		}
	}
	return all.String()
}

func tidy(s string) string {
	return strings.TrimSpace(strings.ReplaceAll(textfile.Decode(s), "\r\n", "\n"))
}

// text bounds s to about limit bytes, by leaving out its middle.
func (c *cutter) text(s string, limit int) string {
	if s = tidy(s); len(s) > limit {
		start, end := s[:limit*3/4], s[len(s)-limit/4:]
		mark := c.mark(fmt.Sprint(len(s)-len(start)-len(end), " bytes"), s)
		s = strings.ToValidUTF8(start, "") + " " + mark + " " + strings.ToValidUTF8(end, "")
	}
	return defuse(s)
}

func (c *cutter) line(s string) string { return c.text(strings.ReplaceAll(s, "\n", " "), maxLine) }

// list keeps the first items that fit in total, and counts the rest.
func (c *cutter) list(items []string, each, total int) []string {
	var kept []string
	for i, item := range items {
		item = c.text(item, each)
		if total -= len(item) + len("- \n"); total < 0 {
			return append(kept, c.mark(fmt.Sprint(len(items)-i, " more"), "- "+strings.Join(items[i:], "\n- ")))
		}
		if item != "" {
			kept = append(kept, item)
		}
	}
	return kept
}

// latest is list for items of which the last matter most.
func (c *cutter) latest(items []string, each, total int) []string {
	first := len(items)
	for ; first > 0; first-- {
		if total -= min(len(items[first-1]), each) + len("- \n"); total < 0 {
			break
		}
	}
	var kept []string
	if first > 0 {
		kept = []string{c.mark(fmt.Sprint(first, " earlier"), "- "+strings.Join(items[:first], "\n- "))}
	}
	for _, item := range items[first:] {
		if item = c.text(item, each); item != "" {
			kept = append(kept, item)
		}
	}
	return kept
}
