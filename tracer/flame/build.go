package flame

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"taskwarden/tracer"
)

// Build returns the root of a profile's graph.
func Build(profile tracer.Profile, options Options) *Frame {
	b := builder{Options: options, flagged: map[string]bool{}}
	for _, path := range options.Flagged {
		b.flagged[path] = true
	}
	root := &Frame{}
	b.grow(root, options.stacks(profile))
	return root
}

// stack is a sample with the path that it is shown under.
type stack struct {
	*tracer.Sample
	shown string
}

func (s stack) level() Level {
	if s.Kind == tracer.File && s.Path != "" {
		return Path
	}
	return Label
}

// stacks returns the samples that the filter picks, in the graph's order.
func (o Options) stacks(profile tracer.Profile) []stack {
	stacks := make([]stack, 0, len(profile.Samples))
	for i := range profile.Samples {
		if s := &profile.Samples[i]; o.Filter.picks(s) {
			stacks = append(stacks, stack{s, o.shown(s)})
		}
	}
	slices.SortFunc(stacks, func(a, b stack) int {
		if order := comparePaths(a.Comm, b.Comm); order != 0 {
			return order
		}
		if o.PIDs && a.PID != b.PID {
			return cmp.Compare(a.PID, b.PID)
		}
		if order := cmp.Or(cmp.Compare(a.level(), b.level()), comparePaths(a.shown, b.shown)); order != 0 {
			return order
		}
		return cmp.Or(comparePaths(a.Syscall, b.Syscall), cmp.Compare(a.Errno, b.Errno))
	})
	return stacks
}

type builder struct {
	Options
	flagged map[string]bool
}

// grow gives f, which holds all of stacks, its children and its figures.
func (b builder) grow(f *Frame, stacks []stack) {
	if f.Level == Syscall {
		for _, s := range stacks {
			f.Figures = f.Plus(b.figures(s.Sample))
		}
		return
	}
	// The children are counted first: theirs point at them, so they must never move.
	count := 0
	for rest := stacks; len(rest) > 0; count++ {
		_, size := b.next(f, rest)
		rest = rest[size:]
	}
	f.Children = make([]Frame, count)
	flagged := 0
	if f.Level >= Path && b.flags(f.text, stacks) {
		flagged++
	}
	for i := range f.Children {
		child, size := &f.Children[i], 0
		*child, size = b.next(f, stacks)
		if child.Parent = f; child.Level == Process && !b.PIDs {
			child.number = processNumber(stacks[:size])
		}
		b.grow(child, stacks[:size])
		f.Figures, flagged, stacks = f.Plus(child.Figures), flagged+int(child.Flagged), stacks[size:]
	}
	f.Flagged = uint16(min(flagged, math.MaxUint16))
}

// flags reports whether a path is flagged itself, or was renamed or linked to one that is.
func (b builder) flags(shown string, stacks []stack) bool {
	for i := 0; i < len(stacks) && stacks[i].shown == shown; i++ {
		if s := stacks[i]; b.flagged[s.Path] || s.Target != "" && b.flagged[s.Target] {
			return true
		}
	}
	return false
}

// next returns the child of f that the first stack belongs to, and how many stacks it holds.
func (b builder) next(f *Frame, stacks []stack) (Frame, int) {
	first := stacks[0]
	switch {
	case f.Level == Root:
		return Frame{Level: Process, text: first.Comm, number: int32(first.PID), ownPID: b.PIDs},
			leading(stacks, func(s stack) bool { return s.Comm == first.Comm && (!b.PIDs || s.PID == first.PID) })
	case f.Level != Process && first.shown == f.text:
		return Frame{Level: Syscall, text: first.Syscall, number: int32(first.Errno)},
			leading(stacks, func(s stack) bool {
				return s.shown == f.text && s.Syscall == first.Syscall && s.Errno == first.Errno
			})
	case first.level() == Label:
		return Frame{Level: Label, text: first.shown}, leading(stacks, func(s stack) bool { return s.shown == first.shown })
	}
	path := oneDeeper(first.shown, 0)
	if f.Level == Path {
		path = oneDeeper(first.shown, len(f.text))
	}
	size := leading(stacks, func(s stack) bool { return s.level() == Path && inside(s.shown, path) })
	for len(path) < len(first.shown) {
		deeper := oneDeeper(first.shown, len(path))
		if !inside(stacks[size-1].shown, deeper) {
			break
		}
		path = deeper
	}
	return Frame{Level: Path, text: path}, size
}

// oneDeeper returns path up to the end of the name that starts at from.
func oneDeeper(path string, from int) string {
	if end := strings.IndexByte(path[from+1:], '/'); end >= 0 {
		return path[:from+1+end]
	}
	return path
}

// leading counts the stacks that belong with the first. All of those come before the others.
func leading(stacks []stack, belongs func(stack) bool) int {
	size, step := 1, 1
	for step > 0 {
		if size+step <= len(stacks) && belongs(stacks[size+step-1]) {
			size, step = size+step, step*2
		} else {
			step /= 2
		}
	}
	return size
}

func processNumber(stacks []stack) int32 {
	pids := map[int]struct{}{}
	for _, s := range stacks {
		pids[s.PID] = struct{}{}
	}
	if len(pids) == 1 {
		return int32(stacks[0].PID)
	}
	return -int32(len(pids))
}
