// Package text makes words from tasks, files and agents safe to show, fits
// them to a width, and formats figures. Whatever reaches a terminal goes
// through Line or Block first; the other functions expect text that has.
package text

import (
	"strings"
	"unicode/utf8"
)

const tabStop = 4

// Line makes s one harmless line. Line ends become spaces, tabs are expanded,
// and control codes, direction overrides and invalid UTF-8 become visible signs.
func Line(s string) string { return clean(s, ' ') }

// Block is Line for text that keeps its line ends. CRLF and CR read as LF.
func Block(s string) string { return clean(s, '\n') }

// Output is Block for what a program printed for a terminal: colour codes are
// dropped rather than shown.
func Output(s string) string {
	var b strings.Builder
	for {
		before, after, found := strings.Cut(s, "\x1b[")
		b.WriteString(before)
		if !found {
			return Block(b.String())
		}
		rest, colour := strings.CutPrefix(strings.TrimLeft(after, "0123456789;:"), "m")
		if s = rest; !colour {
			b.WriteString("\x1b[")
			s = after
		}
	}
}

func clean(s string, lineEnd rune) string {
	if printableASCII(s) {
		return s
	}
	var b strings.Builder
	b.Grow(len(s))
	column := 0
	for i, r := range s {
		switch {
		case r == '\r' && strings.HasPrefix(s[i+1:], "\n"):
			continue
		case r == '\n' || r == '\r' || r == '\u2028' || r == '\u2029':
			b.WriteRune(lineEnd)
			column = 0
			continue
		case r == '\t':
			gap := tabStop - column%tabStop
			b.WriteString("    "[:gap])
			column += gap
			continue
		case r < ' ':
			r += '␀'
		case r == 0x7f:
			r = '␡'
		case deceptive(r):
			r = utf8.RuneError
		}
		b.WriteRune(r)
		column++
	}
	return b.String()
}

func printableASCII(s string) bool {
	for i := range len(s) {
		if s[i] < ' ' || s[i] > '~' {
			return false
		}
	}
	return true
}

// deceptive reports the C1 controls and the marks that reorder text.
func deceptive(r rune) bool {
	return 0x80 <= r && r <= 0x9f || r == 0x61c || r == 0x200e || r == 0x200f ||
		0x202a <= r && r <= 0x202e || 0x2066 <= r && r <= 0x2069
}
