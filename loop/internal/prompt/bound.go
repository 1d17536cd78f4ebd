package prompt

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// markerLine matches a line that a reply's reader would take for a block's marker.
var markerLine = regexp.MustCompile(`(?m)^([\s\pZ\x{85}\x{feff}\v]*?)(<!-- AGENT_[A-Z]+_(?:START|END) -->)`)

// defuse keeps quoted text from forming a block when an agent repeats it.
func defuse(s string) string {
	s = strings.ToValidUTF8(strings.ReplaceAll(s, "\x00", ""), "\ufffd")
	if !strings.Contains(s, "<!-- AGENT_") {
		return s
	}
	return markerLine.ReplaceAllString(s, "$1(quoted) $2")
}

// text bounds s to about limit bytes, and says how much of its middle is missing.
func text(s string, limit int) string {
	s = strings.TrimSpace(strings.ReplaceAll(strings.TrimPrefix(s, "\ufeff"), "\r\n", "\n"))
	if len(s) > limit {
		start, end := s[:limit*3/4], s[len(s)-limit/4:]
		s = fmt.Sprintf("%s [… %d bytes left out …] %s", strings.ToValidUTF8(start, ""), len(s)-len(start)-len(end), strings.ToValidUTF8(end, ""))
	}
	return defuse(s)
}

func line(s string) string { return text(strings.ReplaceAll(s, "\n", " "), maxLine) }

// diff keeps the whole lines that fit.
func diff(s string) string {
	if len(s) > maxDiff {
		s = s[:strings.LastIndexByte(s[:maxDiff], '\n')+1]
	}
	return defuse(strings.TrimSuffix(s, "\n"))
}

// list keeps the first items that fit in total, and counts the rest.
func list(items []string, each, total int) []string {
	var kept []string
	for i, item := range items {
		item = text(item, each)
		if total -= len(item) + len("- \n"); total < 0 {
			return append(kept, fmt.Sprintf("[… %d more left out …]", len(items)-i))
		}
		if item != "" {
			kept = append(kept, item)
		}
	}
	return kept
}

// latest is list for items of which the last matter most.
func latest(items []string, each, total int) []string {
	items = slices.Clone(items)
	slices.Reverse(items)
	items = list(items, each, total)
	slices.Reverse(items)
	return items
}
