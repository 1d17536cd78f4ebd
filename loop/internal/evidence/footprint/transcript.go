package footprint

import (
	"hash/maphash"
	"path"
	"slices"
	"strings"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/agent/activity"
)

const mostCalls = 50_000

// call is a command: a tool call or a check of the transcript, or a launch of the trace.
type call struct {
	line       string
	start, end time.Time
	how        api.CommandEnd
	status     int
	// subject is the command or the path, without the tool's name.
	subject string
	// outcome is a hash of the output, or 0 if there is none to compare.
	outcome uint64
	check   bool
}

// transcript holds the tool calls of a job.
type transcript struct {
	// next is the index of the first entry that has not been read.
	next      int
	calls     []*call
	open      map[string]*call
	lastEntry time.Time
}

var outcomeSeed = maphash.MakeSeed()

func (t *transcript) add(entry api.Entry) {
	t.lastEntry = later(t.lastEntry, entry.At)
	switch c := t.open[entry.Call]; {
	case entry.Kind == api.EntryPhase:
		clear(t.open)
	case entry.Kind == api.EntryTool:
		t.begin(entry, entry.At)
	case entry.Kind == api.EntryCheck && (c == nil || entry.Call == ""):
		t.finish(t.begin(entry, entry.At.Add(-entry.Took)), entry)
	case c != nil && (entry.Kind == api.EntryResult || entry.Kind == api.EntryCheck):
		t.finish(c, entry)
	}
}

func (t *transcript) begin(entry api.Entry, start time.Time) *call {
	c := &call{start: start, how: api.CommandRunning, subject: firstLine(entry.Title)}
	c.check = entry.Kind == api.EntryCheck || entry.Tool == api.ToolCheck
	switch script, wrapped := activity.Unwrap(c.subject); {
	case c.check:
		c.line = c.subject
	case wrapped:
		c.subject, c.line = script, script
	case strings.Contains(entry.Text, `"command"`) && strings.Contains(c.subject, " "), runsShell(entry.Tool):
		c.line = c.subject
	default:
		c.line = strings.TrimSpace(entry.Tool + " " + c.subject)
	}
	if len(t.calls) == mostCalls {
		t.calls = slices.Delete(t.calls, 0, mostCalls/2)
	}
	if t.open == nil {
		t.open = map[string]*call{}
	}
	t.calls, t.open[entry.Call] = append(t.calls, c), c
	return c
}

// runsShell only spares a command the name of its tool, so a name that it misses does no harm.
func runsShell(tool string) bool { return isShell(tool) || strings.Contains(tool, "shell") }

func (t *transcript) finish(c *call, entry api.Entry) {
	delete(t.open, entry.Call)
	if c.end, c.how = entry.At, api.CommandOK; entry.Failed {
		c.how = api.CommandFailed
	}
	// Tools confirm each edit in the same words, which says nothing of progress.
	if c.line == c.subject || strings.Count(entry.Text, "\n") > 1 {
		c.outcome = maphash.String(outcomeSeed, entry.Text)
	}
}

// mentions are the words of tool calls that may be paths, each with the time of its last use.
type mentions map[string]time.Time

func (m mentions) add(c call, places *Places) {
	separates := func(r rune) bool { return strings.ContainsRune(" \t'\"`<>|&;()=,", r) }
	for _, word := range append(strings.FieldsFunc(c.subject, separates), c.subject) {
		for _, home := range []string{"~", "$HOME", "${HOME}"} {
			if rest, found := under(word, home); found {
				word = places.Home + "/" + rest
			}
		}
		word = path.Clean(word)
		if folder, rest := places.inProject(word); folder != "" {
			word = rest
		} else if _, known := m[word]; !known && path.IsAbs(word) && c.line != c.subject {
			m[places.Resolve(word)] = c.start // A command's own arguments are resolved with its trace.
		}
		m[word] = c.start
	}
}

// names reports whether a file of the project is mentioned, from the top or from one of its folders.
func (m mentions) names(file string) bool {
	for found := true; found; _, file, found = strings.Cut(file, "/") {
		if _, named := m[file]; named {
			return true
		}
	}
	return false
}
