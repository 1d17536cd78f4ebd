package display

import (
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/term"
)

const (
	// The modes are: the second screen, mouse buttons, mouse positions of any size, marked pastes.
	modes = "\x1b[?1049;1002;1006;2004"
	// Without wrapping, a character that is wider than we think cannot spill into the next line.
	enter = "\x1b[22;0t" + modes + "h" + ansi.HideCursor + ansi.ResetModeAutoWrap
	leave = ansi.SetModeAutoWrap + ansi.ShowCursor + modes + "l" + "\x1b[23;0t" // and the title as it was
)

// terminal is the one on stdin and stdout.
type terminal struct {
	mu sync.Mutex
	// saved is nil unless the terminal is taken.
	saved *term.State
	// drawn holds the lines on show; nil means that they are not known.
	drawn []string
}

func (t *terminal) take() (err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.saved, err = term.MakeRaw(os.Stdin.Fd()); err != nil {
		return fmt.Errorf("set up the terminal: %w", err)
	}
	_, err = os.Stdout.WriteString(enter)
	return err
}

func (t *terminal) release() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.saved != nil {
		// Both fail on a terminal that has been closed.
		_, _ = os.Stdout.WriteString(leave)
		_ = term.Restore(os.Stdin.Fd(), t.saved)
		t.saved, t.drawn = nil, nil
	}
}

// measure returns the size, and has the next frame drawn whole.
func (t *terminal) measure() (width, height int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.drawn = nil
	width, height, _ = term.GetSize(os.Stdout.Fd())
	if width == 0 || height == 0 {
		return 80, 24 // a serial line does not know its size
	}
	return width, height
}

// draw writes the lines that differ from those on show.
func (t *terminal) draw(view string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.saved == nil {
		return
	}
	var out strings.Builder
	lines := strings.Split(view, "\n")
	if len(lines) != len(t.drawn) {
		out.WriteString(ansi.EraseEntireScreen)
		t.drawn = make([]string, len(lines))
	}
	for i, line := range lines {
		if line != t.drawn[i] {
			out.WriteString(ansi.CursorPosition(1, i+1) + ansi.EraseEntireLine + line)
		}
	}
	if t.drawn = lines; out.Len() > 0 {
		_, _ = os.Stdout.WriteString(ansi.SetModeSynchronizedOutput + out.String() + ansi.ResetModeSynchronizedOutput)
	}
}
