package e2e_test

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"

	"taskwarden/e2e/need"
)

// terminal is one pane of a tmux server of the test's own.
type terminal struct {
	p      *project
	socket string
}

var terminals atomic.Int64

// terminal runs a shell command in the checkout. When that ends, the pane shows "[exit STATUS]" and stays.
func (p *project) terminal(width, height int, command string) *terminal {
	p.tb.Helper()
	need.Program(p.tb, "tmux")
	term := &terminal{p, filepath.Join(p.root, fmt.Sprint("tmux", terminals.Add(1)))}
	term.tmux("-u", "-f", "/dev/null", "new-session", "-d", "-x", strconv.Itoa(width), "-y", strconv.Itoa(height), "-c", p.dir,
		command+`; echo "[exit $?]"; exec cat`)
	return term
}

func (term *terminal) tmux(args ...string) string {
	term.p.tb.Helper()
	return term.p.output("tmux", append([]string{"-S", term.socket}, args...)...)
}

// text is what the pane shows.
func (term *terminal) text() string { return term.tmux("capture-pane", "-p") }

// press sends keys by tmux's names, such as "a", "Enter" or "C-c".
func (term *terminal) press(keys ...string) { term.tmux(append([]string{"send-keys"}, keys...)...) }

// enter types text, letter for letter.
func (term *terminal) enter(text string) { term.tmux("send-keys", "-l", "--", text) }

// shows waits until the pane holds all of parts at once, and returns it.
func (term *terminal) shows(parts ...string) (text string) {
	term.p.tb.Helper()
	return term.until(fmt.Sprintf("show %q", parts), func(text string) bool {
		for _, part := range parts {
			if !strings.Contains(text, part) {
				return false
			}
		}
		return true
	})
}

// until waits for the pane to meet a condition, and logs it if it never does.
func (term *terminal) until(what string, met func(text string) bool) (text string) {
	term.p.tb.Helper()
	seen := false
	defer func() {
		if !seen {
			term.p.tb.Logf("the pane:\n%s", text)
		}
	}()
	need.Eventually(term.p.tb, "the pane to "+what, func() bool {
		text = term.text()
		return met(text)
	})
	seen = true
	return text
}
