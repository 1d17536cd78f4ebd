package evidence

import (
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/sys/secret"
	"taskwarden/tracer"
)

// Bounds for one run. A build's inner commands never crowd out the agent's own.
const (
	maxCommands      = 400
	maxInnerCommands = 100
	maxCommandLine   = 400
	maxRunning       = 20_000
)

var shells = []string{"sh", "bash", "dash", "zsh", "ash", "ksh", "fish"}

// process is a running program.
type process struct {
	line  string
	start time.Time
	// tool marks what a shell started, as against the agent and its own helpers.
	shell, tool, inner bool
	// replaced is the shell that this process was before.
	replaced *process
}

type commandKey struct {
	line   string
	status int
}

// processes turns execs and exits into commands and the time spent in them.
type processes struct {
	// root is the agent's or the check's own process, while it runs.
	root     int
	running  map[int]*process
	commands []api.Executed
	index    map[commandKey]int
	inner    int
	omitted  int
	busy     intervals
}

func (ps *processes) observe(e tracer.Event) {
	switch {
	case e.Kind == tracer.Exit:
		ps.exited(e)
	case e.Errno != 0:
	case len(ps.running) >= maxRunning:
		ps.omitted++
	default:
		ps.started(e)
	}
}

func (ps *processes) started(e tracer.Event) {
	p := &process{line: commandLine(e), start: e.At, shell: slices.Contains(shells, filepath.Base(e.Path))}
	before, parent := ps.running[e.PID], ps.running[e.Parent]
	if ps.root == 0 {
		ps.root = e.PID
	}
	switch {
	case e.PID == ps.root:
	case before != nil:
		p.tool, p.inner = before.tool || before.shell, before.inner
		if p.replaced = before.replaced; before.shell {
			p.replaced, before.replaced = before, nil
		}
	case parent == nil:
		p.tool = true // Its parent is a subshell, which ran no program of its own.
	default:
		p.tool = parent.tool || parent.shell
		housekeeping := !p.tool && slices.Contains(scanners, filepath.Base(e.Path))
		p.inner = parent.inner || housekeeping || parent.tool && !parent.shell && !p.shell
	}
	ps.running[e.PID] = p
}

func (ps *processes) exited(e tracer.Event) {
	p := ps.running[e.PID]
	if p == nil {
		return
	}
	// What outlives the agent is a server, and the agent was not waiting for it.
	if p.tool && !p.shell && ps.running[ps.root] != nil {
		ps.busy.add(p.start, e.At)
	}
	delete(ps.running, e.PID)
	if p.replaced != nil {
		ps.list(p.replaced, e.Status, e.At)
	}
	ps.list(p, e.Status, e.At)
}

const unknownStatus = -1

func (ps *processes) list(p *process, status int, end time.Time) {
	key := commandKey{p.line, status}
	i, listed := ps.index[key]
	if !listed {
		if p.inner && ps.inner == maxInnerCommands || !p.inner && len(ps.commands)-ps.inner == maxCommands {
			ps.omitted++
			return
		}
		command := api.Executed{Line: p.line, Inner: p.inner}
		if status != unknownStatus {
			command.Status = &status
		}
		if p.inner {
			ps.inner++
		}
		i = len(ps.commands)
		ps.index[key], ps.commands = i, append(ps.commands, command)
	}
	ps.commands[i].Count++
	ps.commands[i].Took += end.Sub(p.start)
}

func (ps *processes) finish(run *api.TracedRun) {
	for _, p := range slices.SortedFunc(maps.Values(ps.running), func(a, b *process) int { return a.start.Compare(b.start) }) {
		ps.list(p, unknownStatus, p.start)
	}
	run.Commands, run.Tools = ps.commands, ps.busy.total()
	run.Omitted += ps.omitted
}

func commandLine(e tracer.Event) string {
	if len(e.Args) == 0 {
		return clip(e.Path, maxCommandLine)
	}
	var line strings.Builder
	for i, arg := range e.Args {
		if i == 0 {
			arg = filepath.Base(arg)
		}
		if line.Len() > maxCommandLine {
			break
		}
		if arg = arg[:min(len(arg), 2*maxCommandLine)]; arg == "" || strings.ContainsAny(arg, " \t\n") {
			arg = strconv.Quote(arg)
		}
		line.WriteString(" " + arg)
	}
	return clip(secret.Redact(line.String()[1:]), maxCommandLine)
}

// intervals measures the time that overlapping spans cover.
type intervals struct {
	spans []interval
	// settled is the length of the spans that were dropped to save memory.
	settled time.Duration
}

type interval struct{ from, to time.Time }

const maxIntervals = 4096

func (in *intervals) add(from, to time.Time) {
	if in.spans = append(in.spans, interval{from, to}); len(in.spans) < maxIntervals {
		return
	}
	in.merge()
	for len(in.spans) > maxIntervals/2 {
		in.settled += in.spans[0].to.Sub(in.spans[0].from)
		in.spans = in.spans[1:]
	}
}

func (in *intervals) merge() {
	slices.SortFunc(in.spans, func(a, b interval) int { return a.from.Compare(b.from) })
	merged := in.spans[:0]
	for _, span := range in.spans {
		if last := len(merged) - 1; last < 0 || span.from.After(merged[last].to) {
			merged = append(merged, span)
		} else if span.to.After(merged[last].to) {
			merged[last].to = span.to
		}
	}
	in.spans = merged
}

func (in *intervals) total() time.Duration {
	in.merge()
	total := in.settled
	for _, span := range in.spans {
		total += span.to.Sub(span.from)
	}
	return total
}
