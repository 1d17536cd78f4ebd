// Package phrase fits text and counts into messages.
package phrase

import (
	"regexp"
	"strconv"
	"strings"
)

// Clip keeps the whole characters in the first limit bytes, and adds "…" if there was more.
func Clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

// Head returns the whole characters in the first limit bytes. It copies them, so that a huge text is not kept alive.
func Head(text string, limit int) string {
	return strings.Clone(strings.ToValidUTF8(text[:min(len(text), limit)], ""))
}

// Ends shortens text to at most limit bytes, by leaving out its middle.
func Ends(text string, limit int) string {
	const gap = "\n[…]\n"
	if len(text) <= limit {
		return text
	}
	half := (limit - len(gap)) / 2
	return strings.ToValidUTF8(text[:half]+gap+text[len(text)-half:], "")
}

var escapes = regexp.MustCompile(`\x1b(\[[0-?]*[ -/]*[@-~]|\][^\a\x1b]*(\a|\x1b\\))`)

// Uncoloured drops a terminal's escape sequences from a program's output.
func Uncoloured(output string) string {
	if !strings.Contains(output, "\x1b") {
		return output
	}
	return escapes.ReplaceAllString(output, "")
}

// Plural reads like "1 task" or "3 tasks".
func Plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}
