package overlay

import (
	"fmt"
	"image"
	"slices"
	"time"

	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"

	"taskwarden/tui/internal/pane"
	"taskwarden/tui/internal/text"
)

// Choice is a key of a dialog or a gate.
type Choice struct {
	key.Binding
	Do func() tea.Cmd
	// Guarded is for what cannot be taken back; see Host.guarded.
	Guarded bool
}

// Button is where a choice's hint is among the lines of hints.
type Button struct {
	Choice
	area image.Rectangle
}

// HintsOf lists every choice. Guarded ones are in brackets until they work.
func (h *Host) HintsOf(choices []Choice, since time.Time, width int) (lines []string, buttons []Button) {
	lines = []string{""}
	for _, c := range choices {
		hint := pane.Hints(h.Theme, width, c.Binding)
		if c.Guarded {
			style, label := h.Theme.Warn.Reverse(true), " "+c.Help().Key+" "
			if !h.readable(since, h.Now()) {
				style, label = h.Theme.Dim, "("+c.Help().Key+")"
			}
			hint = style.Render(label) + " " + h.Theme.Dim.Render(c.Help().Desc)
		}
		if last := &lines[len(lines)-1]; *last == "" {
			*last = hint
		} else if text.Width(*last+pane.HintGap+hint) <= width {
			*last += pane.HintGap + hint
		} else {
			lines = append(lines, hint)
		}
		y, cells := len(lines)-1, text.Width(hint)
		buttons = append(buttons, Button{c, image.Rect(text.Width(lines[y])-cells, y, text.Width(lines[y]), y+1)})
	}
	return lines, buttons
}

// Click chooses the hint at a cell, if there is one. What is guarded takes only its key.
func (h *Host) Click(buttons []Button, x, y int) tea.Cmd {
	at := slices.IndexFunc(buttons, func(b Button) bool { return image.Pt(x, y).In(b.area) })
	if at < 0 {
		return nil
	}
	b := buttons[at]
	if b.Guarded {
		return h.Refuse(fmt.Sprintf("A click cannot %s; press %s.", b.Help().Desc, b.Help().Key))
	}
	h.Notice = pane.Notice{}
	return b.Do()
}

// Choose carries out the choice that a key of the top overlay names, if there is one.
func (h *Host) Choose(choices []Choice, pressed tea.KeyMsg) (cmd tea.Cmd, chosen bool) {
	at := slices.IndexFunc(choices, func(c Choice) bool { return key.Matches(pressed, c.Binding) })
	switch {
	case at < 0:
		return nil, false
	case choices[at].Guarded:
		return h.guarded(choices[at].Do), true
	}
	return choices[at].Do(), true
}
