package footprint

import (
	"path"
	"strings"
	"time"

	"taskwarden/tracer"
)

// viaDescriptor reports a path that goes through an open folder. A careful program
// saves by renaming a temporary file that way, and only the opening of that file tells where.
func viaDescriptor(name string) bool {
	return strings.HasPrefix(name, "/proc/") && strings.Contains(name, "/fd/")
}

// called records a system call on a file.
func (t *trace) called(s *tracer.Sample, p *process, searching bool, now time.Time) {
	u := usage{t.touchOf(s), s.Count, now, s.Comm}
	if u.touch == written && p.role != inner && strings.HasPrefix(s.Syscall, "open") {
		const mostSaved = 1000
		if len(t.savedIn) == mostSaved {
			clear(t.savedIn)
		}
		folder, name := path.Split(s.Path)
		t.savedIn[name] = folder
	}
	if s.Target != "" && u.touch&written != 0 {
		t.book(s.Target, u, p, searching)
		if u.calls = 0; strings.Contains(s.Syscall, "link") {
			return // A link leaves its source as it was.
		}
	}
	// cp, and cat into a file or a pipe, have the kernel copy: all that shows of their source is its opening.
	if u.touch == 0 && s.Errno == 0 && p.role == direct && (strings.HasPrefix(s.Syscall, "open") || s.Syscall == "getdents64") {
		u.touch = opened
	}
	t.book(s.Path, u, p, searching)
}

func (t *trace) book(name string, u usage, p *process, searching bool) {
	if folder, rest := t.places.inProject(name); folder == "" {
		t.bookOutside(name, u, p)
	} else {
		t.bookInside(name, rest, u, p, searching)
	}
}

func (t *trace) bookInside(name, rest string, u usage, p *process, searching bool) {
	switch named := namedBy(p.names, name); {
	case u.touch&swept != 0 && (named || p.role == itself && !searching && !strings.HasPrefix(rest, ".")):
		u.touch |= looked
	case u.touch == opened && !named:
		u.touch = 0
	}
	known := t.inside[name]
	if known == nil {
		wanted := len(t.inside) < manyFiles || len(t.inside) < mostFiles && p.role != inner && u.touch&(looked|written) != 0
		if u.touch == 0 || !wanted && !t.places.tracked(rest) {
			return
		}
		known = &usage{}
		t.inside[strings.Clone(name)] = known
	}
	if u.touch == 0 {
		u.last = known.last
	}
	known.add(u)
}

// bookOutside holds the rule for what is outside and what is folded. A path is
// outside if the agent names it in a tool call, which is settled when a view is
// made. Short of that, and unless it is a tool's own, it is outside if it is
// changed, or a command names it, or it is one of the user's personal files.
func (t *trace) bookOutside(name string, u usage, p *process) {
	if u.touch == 0 || t.places.scratch(name) {
		return
	}
	changes, runtime := u.touch&(written|removed) != 0, p.role == itself && t.kind == ReportingAgent
	named, name := namedOutside(p.outside, name)
	if u.touch == opened {
		if named != name {
			return
		}
		u.touch = swept
	}
	if !runtime && (changes || named != "" || t.places.personal(name)) && !t.places.toolsOwn(name, t.programs) {
		u.touch |= notable
		if named != "" && named != name && !changes {
			// A search of a folder is one thing, however many files it opens.
			name = named
		}
	}
	if u.touch&notable != 0 || p.role != inner {
		t.noteOutside(name, u)
	}
}

func (t *trace) noteOutside(name string, u usage) {
	// What is notable has room that the rest cannot take, and past that is booked on its folders.
	for u.touch&notable != 0 && len(t.outside) >= 2*mostOutside && t.outside[name] == nil && path.Dir(name) != name {
		name = path.Dir(name)
	}
	if t.outside[name] == nil {
		if u.touch&notable == 0 && len(t.outside) >= mostOutside {
			return
		}
		t.outside[strings.Clone(name)] = &usage{}
	}
	t.outside[name].add(u)
}
