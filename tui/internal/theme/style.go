package theme

import "strings"

const reset = "\x1b[m"

// Style is a set of SGR parameters, such as "1;38;5;39". The zero Style draws
// plain text. Unlike a lipgloss style, it costs one concatenation to apply.
type Style string

// The styles that need no colour.
const (
	Bold      Style = "1"
	Faint     Style = "2"
	Italic    Style = "3"
	Underline Style = "4"
	Reverse   Style = "7"
)

// Render draws one line in the style. Styled parts within it keep their own
// look, on top of this one.
func (s Style) Render(line string) string {
	if s == "" || line == "" {
		return line
	}
	open := "\x1b[" + string(s) + "m"
	return open + strings.ReplaceAll(line, reset, reset+open) + reset
}

// With lays another style over this one.
func (s Style) With(over Style) Style {
	if s == "" || over == "" {
		return s + over
	}
	return s + ";" + over
}
