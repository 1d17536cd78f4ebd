package terminal

import (
	"bytes"
	"io"
	"os"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// bubbletea draws only at the ticks of a timer that never stops: a quick one keeps an idle screen
// busy, and a slow one delays each key. So it keeps the terminal's modes, and a canvas draws.

// standIn is the view that bubbletea gets. It has no width, so that no terminal is too narrow for it.
const standIn = "\x1b_taskwarden\x1b\\"

// withoutFrames is bubbletea's output, less its frames of the stand-in.
type withoutFrames struct{ *os.File }

func (w withoutFrames) Write(codes []byte) (int, error) {
	if bytes.Contains(codes, []byte(standIn)) {
		return len(codes), nil
	}
	return w.File.Write(codes)
}

// canvas writes the lines of a view that differ from the last one's.
type canvas struct {
	out           io.Writer
	width, height int
	lines         []string
}

// resize also forgets what is shown, since the terminal may have been cleared or reflowed.
func (c *canvas) resize(width, height int) { c.width, c.height, c.lines = width, height, nil }

func (c *canvas) show(view string) {
	lines := strings.Split(view, "\n")
	lines = lines[max(len(lines)-c.height, 0):]
	var frame bytes.Buffer
	for i, line := range lines {
		if i < len(c.lines) && c.lines[i] == line {
			continue
		}
		frame.WriteString(ansi.CursorPosition(1, i+1))
		switch width := ansi.StringWidth(line); {
		case width > c.width:
			frame.WriteString(ansi.EraseLineRight + ansi.Truncate(line, c.width, ""))
		case width < c.width:
			frame.WriteString(line + ansi.EraseLineRight)
		default:
			// Erasing from the last column would take its character too.
			frame.WriteString(line)
		}
	}
	if len(lines) < c.height && (c.lines == nil || len(lines) < len(c.lines)) {
		frame.WriteString(ansi.CursorPosition(1, len(lines)+1) + ansi.EraseScreenBelow)
	}
	if c.lines = lines; frame.Len() > 0 {
		_, _ = c.out.Write(frame.Bytes()) // A failure only means that the terminal has been closed.
	}
}
