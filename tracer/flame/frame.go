package flame

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Level says what a frame stands for.
type Level uint8

// The levels, from the base of the graph up.
const (
	Root Level = iota
	Process
	// Path is a file, a folder, or a run of folders that does not branch.
	Path
	// Label is a pipe, a socket or anything else without a path.
	Label
	// Syscall frames are apart for each errno.
	Syscall
)

// Frame is one box of a graph. Its names are as the kernel gave them: whoever
// shows one must neutralise control codes.
type Frame struct {
	Figures
	Parent *Frame
	// Children are in an order that depends on their names alone.
	Children []Frame
	// text is a command, a whole path, a label or a syscall.
	text string
	// number is an errno or a pid. Below zero, it counts merged processes.
	number int32
	// Flagged counts the flagged paths at and above this frame.
	Flagged uint16
	Level   Level
	// ownPID says that the pid is part of a process frame's identity.
	ownPID bool
}

// Name reads like "go (790)", "compile ×12", "cart/", "total.go" or "openat ENOENT".
func (f *Frame) Name() string {
	switch {
	case f.Level == Root:
		return "all"
	case f.Level == Process && f.number < 0:
		return f.text + " ×" + strconv.Itoa(-int(f.number))
	case f.Level == Process:
		return processName(f.text, int(f.number))
	case f.Level == Syscall && f.number != 0:
		return f.text + " " + errorName(int(f.number))
	case f.Level != Path:
		return f.text
	}
	name := f.text
	if f.Parent.Level == Path {
		name = name[len(f.Parent.text)+1:]
	}
	if f.Children[len(f.Children)-1].Level == Path {
		name += "/"
	}
	return name
}

// Key is the command, whole path, label or syscall. Unlike Name, it stays the
// same as a graph grows.
func (f *Frame) Key() string { return f.text }

// FullName reads like "go (790) › ./cart/total.go › read".
func (f *Frame) FullName() string {
	const joint = " › "
	switch f.Level {
	case Root, Process:
		return f.Name()
	case Syscall:
		return f.Parent.FullName() + joint + f.Name()
	}
	process := f.Parent
	for process.Level != Process {
		process = process.Parent
	}
	return process.Name() + joint + f.text
}

// Heaviest returns the children that have any of the measure, the heaviest first.
func (f *Frame) Heaviest(by Measure) []*Frame {
	places := make([]int32, 0, len(f.Children))
	values := make([]uint64, len(f.Children))
	for i := range f.Children {
		if values[i] = f.Children[i].Of(by); values[i] > 0 {
			places = append(places, int32(i))
		}
	}
	slices.SortFunc(places, func(a, b int32) int { return cmp.Or(cmp.Compare(values[b], values[a]), cmp.Compare(a, b)) })
	ranked := make([]*Frame, len(places))
	for i, place := range places {
		ranked[i] = &f.Children[place]
	}
	return ranked
}

// Compare orders two frames of one parent as Children does.
func (f *Frame) Compare(g *Frame) int {
	order := cmp.Or(cmp.Compare(levelOrder[f.Level], levelOrder[g.Level]), comparePaths(f.text, g.text))
	if order == 0 && (f.ownPID || f.Level == Syscall) {
		return cmp.Compare(f.number, g.number)
	}
	return order
}

// A folder's own calls come before what is in it, and labels after files.
var levelOrder = [...]int{Syscall: 0, Process: 1, Path: 1, Label: 2}

// Place names a frame in a way that holds for other graphs of the same work.
type Place struct{ steps []Frame }

// Place returns where the frame is, without keeping its graph in memory.
func (f *Frame) Place() Place {
	var steps []Frame
	for at := f; at.Level != Root; at = at.Parent {
		// A whole path says all that its folders would.
		if at.Level != Path || len(steps) == 0 || steps[len(steps)-1].Level != Path {
			steps = append(steps, Frame{Level: at.Level, text: at.text, number: at.number})
		}
	}
	slices.Reverse(steps)
	return Place{steps}
}

// Find returns the frame of the root f that is at a place, or else the nearest below it.
func (f *Frame) Find(place Place) *Frame {
	for i := range place.steps {
		step := &place.steps[i]
		for {
			child := f.towards(step)
			if child == nil {
				return f
			}
			if f = child; step.Level != Path || f.text == step.text {
				break
			}
			if len(f.text) > len(step.text) {
				return f // the folder is now part of a longer run
			}
		}
	}
	return f
}

func (f *Frame) towards(step *Frame) *Frame {
	// A folder sorts just before what is in it.
	at, found := slices.BinarySearchFunc(f.Children, step, func(child Frame, step *Frame) int { return child.Compare(step) })
	if found {
		return &f.Children[at]
	}
	for i := max(at-1, 0); i <= at && i < len(f.Children); i++ {
		child := &f.Children[i]
		if step.Level == Process && child.text == step.text ||
			step.Level == Path && child.Level == Path && (inside(step.text, child.text) || inside(child.text, step.text)) {
			return child
		}
	}
	return nil
}

// inside reports whether name is folder, or is in it.
func inside(name, folder string) bool {
	return strings.HasPrefix(name, folder) && (len(name) == len(folder) || name[len(folder)] == '/')
}

// comparePaths sorts a slash before every other byte, which keeps a folder's paths together.
func comparePaths(a, b string) int {
	if a == b {
		return 0
	}
	shared, i := min(len(a), len(b)), 0
	for i+8 <= shared && a[i:i+8] == b[i:i+8] {
		i += 8
	}
	for i < shared && a[i] == b[i] {
		i++
	}
	switch {
	case i == shared:
		return cmp.Compare(len(a), len(b))
	case a[i] == '/':
		return -1
	case b[i] == '/':
		return 1
	}
	return cmp.Compare(a[i], b[i])
}

func processName(comm string, pid int) string { return comm + " (" + strconv.Itoa(pid) + ")" }

func errorName(errno int) string {
	return cmp.Or(unix.ErrnoName(syscall.Errno(errno)), "errno "+strconv.Itoa(errno))
}
