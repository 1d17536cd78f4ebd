// Package activity follows the transcript of a running phase, and says what the
// phase is doing now and when it last gave a sign of life.
package activity

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/sys/phrase"
)

const (
	// mostOpen bounds the calls that are remembered for an agent that never reports their ends.
	mostOpen = 64
	// longestLine bounds a command or a line of text, in bytes.
	longestLine = 300
)

// Tracker takes the entries of one phase. Its zero value is ready, and it is safe for concurrent use.
type Tracker struct {
	mu sync.Mutex
	// open holds the calls that have not ended, oldest first.
	open []call
	// last is the call that ended last, or the line that was printed last.
	last string
	// midLine says that the next text continues last.
	midLine  bool
	lastSign time.Time
}

type call struct {
	id, command string
	started     time.Time
}

// Note takes an entry that arrived at the given time.
func (t *Tracker) Note(entry api.Entry, at time.Time) {
	if entry.Kind == api.EntryUser {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.lastSign = at
	switch entry.Kind {
	case api.EntryTool:
		t.open = append(t.open[max(len(t.open)+1-mostOpen, 0):], call{entry.Call, command(entry), at})
	case api.EntryResult, api.EntryCheck:
		if i := slices.IndexFunc(t.open, func(c call) bool { return c.id == entry.Call }); i >= 0 {
			t.last, t.midLine = t.open[i].command, false
			t.open = slices.Delete(t.open, i, i+1)
		}
	case api.EntryText:
		t.noteText(entry.Text)
	}
}

// noteText keeps the last line that is not blank. Text arrives in pieces of any size.
func (t *Tracker) noteText(text string) {
	if t.midLine && !strings.Contains(strings.TrimRight(text, " \t\r\n"), "\n") {
		text = t.last + text
	}
	words := strings.TrimRight(text, " \t\r\n")
	if words == "" {
		return
	}
	line, _, ended := strings.Cut(text[strings.LastIndexByte(words, '\n')+1:], "\n")
	t.last, t.midLine = bounded(line), !ended
}

// Now reports the latest call that still runs, since an earlier one may only be waiting for it.
func (t *Tracker) Now() api.Activity {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := api.Activity{Last: strings.TrimSpace(t.last), LastSign: t.lastSign}
	if n := len(t.open); n > 0 {
		now.Command, now.Started = t.open[n-1].command, t.open[n-1].started
	}
	return now
}

// command reads like "Bash go test ./...". A check is named by its command alone.
func command(entry api.Entry) string {
	if entry.Tool == api.ToolCheck {
		return bounded(entry.Title)
	}
	if script, wrapped := Unwrap(bounded(entry.Title)); wrapped {
		return script
	}
	return strings.TrimSpace(bounded(entry.Tool) + " " + bounded(entry.Title))
}

var viaShell = regexp.MustCompile(`^\S*sh -\w*c\w* (?:'(.*?)'?|"(.*?)"?|(.*))$`)

// Unwrap returns a command that an agent reports with a shell around it, without that shell.
func Unwrap(line string) (script string, wrapped bool) {
	match := viaShell.FindStringSubmatch(line)
	if match == nil {
		return "", false
	}
	return match[1] + match[2] + match[3], true
}

func bounded(text string) string { return phrase.Head(text, longestLine) }
