// Package reach follows what commands run in a tree, without running them:
// through shell scripts, make and just targets, package scripts and the settings
// of each program. It stops at tests and at the code under test. Comparing what
// is reached in two trees tells whether a change alters what the commands do.
//
// Where it cannot tell, it takes too much rather than too little.
package reach

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"taskwarden/loop/internal/evidence/document"
)

// Change is two trees and the files that differ between them.
type Change struct {
	Before, After fs.FS
	Files         []string
}

// Difference is a file in which something that is run has changed.
type Difference struct {
	// Path is empty when there was too much to follow.
	Path string
	// Part names what changed, such as "the target test". It is empty for the whole file.
	Part string
	// Bump says that only version numbers differ.
	Bump bool
}

// Checks compares what the project's checks run.
func Checks(change Change, commands []string) []Difference {
	return compare(change, func(w *walker) {
		for _, command := range commands {
			if !dormant(change, command) {
				w.shell(newScope(".", ""), command)
			}
		}
		w.settings()
		w.possibleTargets()
	})
}

type part struct{ path, name string }

// maxSteps bounds the commands that are followed in one tree, and maxDepth their nesting.
const (
	maxSteps = 200_000
	maxDepth = 64
)

// walker follows commands in one tree.
type walker struct {
	tree, other fs.FS
	changed     []string
	// side names the tree. It stands for what cannot be read, which is thus taken to differ.
	side string
	// unasked says that whatever is executed counts, since nothing is under test.
	unasked bool

	parts map[part]string
	// computing has the folders of the scripts that work out what to run.
	computing map[string]bool
	// programs lists the folders in which each program runs.
	programs     map[string][]string
	seen         map[string]bool
	documents    map[string]document.Value
	steps, depth int
}

func compare(change Change, follow func(*walker)) (differences []Difference) {
	changed := slices.Sorted(slices.Values(change.Files))
	walk := func(side string, tree, other fs.FS) *walker {
		w := &walker{side: side, tree: tree, other: other, changed: changed, parts: map[part]string{}, programs: map[string][]string{},
			seen: map[string]bool{}, computing: map[string]bool{}, documents: map[string]document.Value{}}
		follow(w)
		return w
	}
	before, after := walk("before", change.Before, change.After), walk("after", change.After, change.Before)
	if max(before.steps, after.steps) > maxSteps {
		differences = append(differences, Difference{})
	}
	all := maps.Clone(before.parts)
	maps.Copy(all, after.parts)
	byPath := func(a, b part) int { return cmp.Or(cmp.Compare(a.path, b.path), cmp.Compare(a.name, b.name)) }
	for _, p := range slices.SortedFunc(maps.Keys(all), byPath) {
		was, inBefore := before.parts[p]
		is, inAfter := after.parts[p]
		// What only one tree reaches in a file that stayed the same is told by the file that leads there.
		if was == is || inBefore != inAfter && !after.differs(p.path) {
			continue
		}
		found := Difference{p.path, p.name, document.Unversioned(was) == document.Unversioned(is)}
		if last := len(differences) - 1; last < 0 || differences[last].Path != p.path {
			differences = append(differences, found)
		} else if differences[last].Bump && !found.Bump {
			differences[last] = found
		}
	}
	return differences
}

func (w *walker) differs(file string) bool {
	_, found := slices.BinarySearch(w.changed, file)
	return found
}

// add records that text of a file is run.
func (w *walker) add(file, name, text string) { w.parts[part{file, name}] += text }

// first reports whether this is the first visit, so that cycles end.
func (w *walker) first(what ...string) bool {
	key := strings.Join(what, "\x00")
	was := w.seen[key]
	w.seen[key] = true
	return !was
}

// whole records all of a file, and returns its text.
func (w *walker) whole(file string) string {
	text, ok := document.Read(w.tree, file)
	said := text
	if value, parsed := document.Parse(file, text); parsed {
		said = value.String()
	} else if script, err := document.ParseShell(text); err == nil && isShell(file, text) {
		said = interpreterLine(text) + "\n" + document.PrintShell(script)
	}
	if !ok && w.differs(file) {
		said = w.side
	}
	w.parts[part{file, ""}] = fmt.Sprint(w.mode(file), said)
	return text
}

// document parses a file. One that is broken counts as a whole.
func (w *walker) document(file string) document.Value {
	value, known := w.documents[file]
	if real := w.resolve(file); !known && w.isFile(real) {
		text, _ := document.Read(w.tree, real)
		var ok bool
		if value, ok = document.Parse(file, text); !ok || real != file {
			w.whole(real)
		}
	}
	w.documents[file] = value
	return value
}

// mode is 0 for what is not there.
func (w *walker) mode(file string) fs.FileMode {
	info, err := fs.Lstat(w.tree, file)
	if err != nil {
		return 0
	}
	return info.Mode() | 0o400
}

func (w *walker) isFile(file string) bool { mode := w.mode(file); return mode != 0 && !mode.IsDir() }

// resolve follows the links in a path, each of which counts. It returns "" for what is not in the tree.
func (w *walker) resolve(name string) string {
	at, rest := ".", strings.Split(name, "/")
	for hops := 0; len(rest) > 0; {
		next := path.Join(at, rest[0])
		mode := w.mode(next)
		switch rest = rest[1:]; {
		case mode == 0 || hops > maxDepth:
			return ""
		case mode&fs.ModeIrregular != 0:
			// What lies in a submodule changes with its commit.
			if w.differs(next) {
				w.parts[part{next, ""}] = w.side
			}
			return ""
		case mode&fs.ModeSymlink == 0:
			at = next
		default:
			target, _ := fs.ReadLink(w.tree, next)
			w.parts[part{next, ""}] = "a link to " + target
			rest, hops = append(strings.Split(target, "/"), rest...), hops+1
		}
	}
	return at
}

// find looks for what a word names. The working folder is not always known, so it
// also tries the script's folder and the top. A leading slash stands for the top,
// or for a variable whose value is unknown.
func (w *walker) find(s *scope, word string) string {
	dirs := []string{s.dir, path.Dir(s.file), "."}
	if strings.HasPrefix(word, "/") {
		slices.Reverse(dirs)
	}
	for _, dir := range dirs {
		if found := w.resolve(path.Join(dir, word)); found != "" && word != "" {
			return found
		}
	}
	return ""
}

// nearest finds the first of some files in a folder or above it.
func (w *walker) nearest(dir string, names ...string) string {
	for ; ; dir = path.Dir(dir) {
		for _, name := range names {
			if file := path.Join(dir, name); w.isFile(file) {
				return file
			}
		}
		if dir == "." || dir == "/" {
			return ""
		}
	}
}

// within reports whether a path is a folder or lies in it.
func within(name, dir string) bool {
	return dir == "." || name == dir || strings.HasPrefix(name, dir+"/")
}
