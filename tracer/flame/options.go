// Package flame arranges a tracer.Profile as a flame graph of process, path and
// syscall, and writes it as folded stacks, SVG, pprof or JSON.
package flame

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"taskwarden/tracer"
)

// Measure is what sets a frame's width.
type Measure string

// The measures. Any other value, and "", counts calls.
const (
	Count Measure = "count"
	Time  Measure = "time"
	Bytes Measure = "bytes"
)

// Options say which calls a graph holds and how it is arranged.
type Options struct {
	Filter Filter
	By     Measure
	// Waits counts the time spent blocked on pipes, sockets and terminals, which
	// usually dwarfs that of all files.
	Waits bool
	// PIDs gives each process its own frame. Otherwise one command's are merged.
	PIDs bool
	// Paths in Workspace and in Home are shown from "." and from "~".
	Workspace, Home string
	// Flagged lists absolute paths to mark.
	Flagged []string
}

// Filter picks samples. The zero value picks all.
type Filter struct {
	// Path may match anywhere in the absolute path or label.
	Path *regexp.Regexp
	// Commands and Syscalls hold whole names, with the wildcards of path.Match.
	Commands, Syscalls []string
	// Failed picks only the calls that returned an error.
	Failed bool
}

// commLength is where the kernel cuts a command's name.
const commLength = 15

func (f Filter) picks(s *tracer.Sample) bool {
	return (!f.Failed || s.Errno != 0) && named(f.Syscalls, s.Syscall) && f.picksCommand(s.Comm) &&
		(f.Path == nil || f.Path.MatchString(s.Path) || s.Target != "" && f.Path.MatchString(s.Target))
}

func (f Filter) picksCommand(comm string) bool {
	return named(f.Commands, comm) || len(comm) == commLength &&
		slices.ContainsFunc(f.Commands, func(name string) bool { return strings.HasPrefix(name, comm) })
}

func named(patterns []string, name string) bool {
	return len(patterns) == 0 || slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, name)
		return matched || pattern == name
	})
}

// shown returns a sample's path as the graph names it.
func (o Options) shown(s *tracer.Sample) string {
	switch {
	case s.Path == "":
		return "(no file)"
	case s.Kind != tracer.File:
		return s.Path
	}
	full := s.Path[:max(len(strings.TrimRight(s.Path, "/")), 1)]
	if rest, ok := under(full, o.Workspace); ok {
		return "." + rest
	}
	if rest, ok := under(full, o.Home); ok {
		return "~" + rest
	}
	return full
}

// under returns what follows folder in name: nothing, or a slash and more.
func under(name, folder string) (rest string, ok bool) {
	folder = strings.TrimSuffix(folder, "/")
	rest, ok = strings.CutPrefix(name, folder)
	return rest, ok && folder != "" && (rest == "" || rest[0] == '/')
}
