package footprint

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"time"

	"taskwarden/loop/internal/sys/phrase"
	"taskwarden/tracer"
)

// role says how close a process is to the agent's own will.
type role uint8

const (
	// inner is what a command starts in its turn, as a build does its compiler.
	inner role = iota
	// direct is a command of the agent's, or the shell that runs it.
	direct
	// itself is the phase's first process, and the one that calls the model.
	itself
)

const (
	// A command that names more files than mostNamed is sweeping through them.
	mostNamed    = 16
	mostRunning  = 20_000
	mostLaunches = 4000
	mostPrograms = 2000
	longestLine  = 200
	longestComm  = 15
	// lingering is how long after its exit a process's calls may still arrive.
	lingering = 2 * time.Second
)

type process struct {
	role role
	// inShell says that this process or one above it is a command's shell.
	shell, inShell bool
	// ofFile says that it is a shell that runs a script from a file.
	ofFile bool
	// names are the arguments that may be paths.
	names   []string
	outside []outsideName
	launch  *launch
}

// launch is a command as the trace shows it.
type launch struct {
	line       string
	start, end time.Time
	status     int
	// script is the whole text that a shell was given, as far as it is kept.
	script string
}

// processes follows a phase's execs and exits.
type processes struct {
	kind    Kind
	root    int
	running map[int]*process
	exited  []tracer.Event
	// launches are the latest commands.
	launches []*launch
	// programs holds the names and the paths of the programs that have run.
	programs map[string]bool
}

// isShell goes by the custom that the names of shells end in "sh".
func isShell(program string) bool { return strings.HasSuffix(program, "sh") }

// scriptOf returns what a shell was told to run with -c, -lc or the like.
func scriptOf(args []string) string {
	if len(args) < 3 || !isShell(args[0]) {
		return ""
	}
	asked := false
	for _, arg := range args[1:] {
		if !strings.HasPrefix(arg, "-") {
			if asked {
				return arg
			}
			break
		}
		asked = asked || !strings.HasPrefix(arg, "--") && strings.Contains(arg, "c")
	}
	return ""
}

func (ps *processes) started(e tracer.Event, places *Places) {
	if len(ps.running) >= mostRunning {
		return
	}
	script := scriptOf(e.Args)
	p := &process{shell: len(e.Args) > 0 && isShell(e.Args[0])}
	p.ofFile = p.shell && script == "" && slices.ContainsFunc(e.Args[1:], func(arg string) bool { return !strings.HasPrefix(arg, "-") })
	before, parent := ps.running[e.PID], ps.running[e.Parent]
	if at := slices.IndexFunc(ps.exited, func(exit tracer.Event) bool { return exit.PID == e.PID }); before != nil && at >= 0 {
		before, ps.exited = nil, slices.Delete(ps.exited, at, at+1) // The number is in use again.
	}
	ps.root = cmp.Or(ps.root, e.PID)
	outermost := false
	switch {
	case before != nil:
		p.role, p.inShell, p.launch = before.role, before.inShell, before.launch
		outermost = !before.inShell
	case ps.kind == Checks:
		outermost = parent == nil && !slices.ContainsFunc(ps.launches, func(l *launch) bool { return l.end.IsZero() })
		p.inShell = !outermost
	case e.PID == ps.root:
		p.role = itself
	case parent == nil:
		p.role, p.inShell = direct, true // Its parent is a subshell, which ran no program of its own.
	case parent.role == itself:
		p.role, outermost = direct, true
		if ps.kind == PlainAgent {
			p.launch = ps.launched(e)
		}
	case parent.ofFile && (parent.inShell || ps.kind == PlainAgent):
		// What a script of the project starts is its doing, as with any other program.
	case parent.role == direct && (parent.shell || p.shell && !parent.inShell && ps.kind == ReportingAgent):
		p.role, p.inShell, outermost = direct, parent.inShell, !parent.inShell
	}
	if script != "" && p.role != itself {
		if p.inShell = true; outermost && p.launch == nil {
			p.launch = ps.launched(e)
		} else if outermost {
			p.launch.describe(e) // It was first seen as a launcher, or before its exec.
		}
	}
	if p.role == direct {
		p.names = namesIn(pastInterpreter(e), script)
		p.outside = places.outsideNames(p.names)
	}
	if len(ps.programs) < mostPrograms && !p.shell {
		ps.programs[e.Path], ps.programs[e.Comm], ps.programs[strings.TrimSuffix(path.Base(e.Path), path.Ext(e.Path))] = true, true, true
	}
	ps.running[e.PID] = p
}

// pastInterpreter returns a command line from its program on. The kernel names a
// process after its script, and puts the interpreter and at most one option before it.
func pastInterpreter(e tracer.Event) []string {
	const mostBefore = 2
	at := slices.IndexFunc(e.Args, func(arg string) bool { return phrase.Head(path.Base(arg), longestComm) == e.Comm })
	if 0 < at && at <= mostBefore {
		return e.Args[at:]
	}
	return e.Args
}

// namesIn leaves a shell's script out: most of it is an agent's boilerplate.
func namesIn(args []string, script string) (names []string) {
	if len(args) == 0 || len(args) > mostNamed+1 || script != "" {
		return nil
	}
	for _, arg := range args[1:] {
		if arg != "" && arg[0] != '-' && len(arg) <= longestPath {
			names = append(names, strings.Clone(path.Clean(arg)))
		}
	}
	return names
}

func (ps *processes) launched(e tracer.Event) *launch {
	if len(ps.launches) == mostLaunches {
		ps.launches = slices.Delete(ps.launches, 0, mostLaunches/2)
	}
	l := &launch{start: e.At}
	l.describe(e)
	ps.launches = append(ps.launches, l)
	return l
}

func (l *launch) describe(e tracer.Event) {
	const longestScript = 2000
	l.script = phrase.Head(scriptOf(e.Args), longestScript)
	if l.line = firstLine(l.script); l.script == "" && len(e.Args) > 0 {
		l.line = firstLine(strings.Join(append([]string{path.Base(e.Args[0])}, e.Args[1:]...), " "))
	}
	l.line = cmp.Or(l.line, e.Comm)
}

func (ps *processes) ended(e tracer.Event) {
	p := ps.running[e.PID]
	if p == nil {
		return
	}
	if p.launch != nil {
		p.launch.end, p.launch.status = e.At, e.Status
	}
	ps.exited = append(ps.exited, e)
}

// connected finds the agent behind a launcher: it is the process that goes to
// the network without being part of a command. It reports whether this is one.
func (ps *processes) connected(e tracer.Event) (byAgent bool) {
	p := ps.running[e.PID]
	if p != nil && p.role == direct && !p.inShell && ps.kind == ReportingAgent {
		p.role, p.names, p.outside = itself, nil, nil
	}
	return p != nil && p.role == itself
}

func (ps *processes) forgetExited(now time.Time) {
	old := 0
	for ; old < len(ps.exited) && now.Sub(ps.exited[old].At) > lingering; old++ {
		delete(ps.running, ps.exited[old].PID)
	}
	ps.exited = slices.Delete(ps.exited, 0, old)
}

var (
	subshell = &process{role: direct, shell: true, inShell: true}
	unknown  = &process{}
)

// of returns the process that made a call. One that was forked and ran no program of its own gets a stand-in.
func (ps *processes) of(s *tracer.Sample) *process {
	switch p := ps.running[s.PID]; {
	case p != nil:
		return p
	case isShell(s.Comm) && ps.kind != Checks:
		return subshell
	}
	return unknown
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return phrase.Head(line, longestLine)
}
