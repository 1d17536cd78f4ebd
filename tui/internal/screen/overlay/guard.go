package overlay

import (
	"time"

	tea "github.com/charmbracelet/bubbletea"
)

// A terminal reports no key releases, so a deliberate press is told by the
// silence around it.
const (
	// ReadFor outlasts the delay before a held key repeats, which is 660 ms at most by default.
	ReadFor = 800 * time.Millisecond
	// AloneFor outlasts the gaps within pasted text.
	AloneFor = 150 * time.Millisecond
)

// keyboard remembers the latest key and the one before it.
type keyboard struct {
	last, previous     string
	lastAt, previousAt time.Time
	count              int
}

// Pressed notes a key, whoever gets it.
func (h *Host) Pressed(name string) {
	k := &h.keyboard
	*k = keyboard{last: name, lastAt: h.Now(), previous: k.last, previousAt: k.lastAt, count: k.count + 1}
}

// deliberate reports whether the latest key came after a silence.
func (k *keyboard) deliberate() bool {
	silence := k.lastAt.Sub(k.previousAt)
	return silence >= AloneFor && (k.last != k.previous || silence >= ReadFor)
}

// readable reports whether what came on show at one time can have been read by another.
// Nothing is on show while a shell or an editor has the terminal.
func (h *Host) readable(since, by time.Time) bool {
	return !h.Lent.Load() && by.Sub(since) >= ReadFor
}

// guarded runs do only if the key was deliberate, no other follows at once, and
// the top overlay still shows the same thing by then.
func (h *Host) guarded(do func() tea.Cmd) tea.Cmd {
	const ignored = "That key was ignored, in case it was not meant. Wait a moment, then press it once."
	top := h.Top()
	count, since := h.keyboard.count, top.State().Since
	if h.TooSmall() || !h.readable(since, h.keyboard.lastAt) || !h.keyboard.deliberate() {
		return h.Refuse(ignored)
	}
	return h.After(AloneFor, func() tea.Cmd {
		if h.keyboard.count != count || !top.State().Since.Equal(since) || h.Top() != top {
			return h.Refuse(ignored)
		}
		return do()
	})
}

// LastKey names the key that is being handled.
func (h *Host) LastKey() string { return h.keyboard.last }
