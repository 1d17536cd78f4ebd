package prompt

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"taskwarden/loop/internal/sys/lazy"
)

// madeByTools matches lock files and the like. One that it misses still comes late, for its size.
var madeByTools = lazy.Regexp(`(?i)(^|/)(vendor|node_modules)/|[.-]lock(b|file|\.\w+)?$|\.(sum|snap|map|min\.\w+)$|shrinkwrap|\.resolved$`)

// leastOfAFile is the least that is worth showing of a file's diff, in bytes.
const leastOfAFile = 1 << 10

// fileDiff is one file's part of a change.
type fileDiff struct {
	name, patch string
	// shown is the start of patch that the prompt has.
	shown string
}

// splitDiff gives each of the names its part of a patch, which has them in the same order, and may end early.
func splitDiff(patch string, names []string) (sources, generated []*fileDiff) {
	var starts []int
	at, header := 0, ""
	for line := range strings.Lines(patch) {
		// A file that became a link has the same header twice.
		if at == 0 || strings.HasPrefix(line, "diff --git ") && line != header {
			starts, header = append(starts, at), line
		}
		at += len(line)
	}
	bounds := append(starts, len(patch))
	for i := range max(len(starts), len(names)) {
		f := &fileDiff{}
		if i < len(names) {
			f.name = names[i]
		}
		if i+1 < len(bounds) {
			f.patch = patch[bounds[i]:bounds[i+1]]
		}
		if madeByTools().MatchString(f.name) {
			generated = append(generated, f)
		} else {
			sources = append(sources, f)
		}
	}
	return sources, generated
}

// share gives room to whole files before the starts of large ones, and returns what is left of it.
func share(files []*fileDiff, room int) int {
	files = slices.SortedStableFunc(slices.Values(files), func(a, b *fileDiff) int { return len(a.patch) - len(b.patch) })
	for i, f := range files {
		if len(f.patch) <= room {
			f.shown = f.patch
		} else if room >= leastOfAFile {
			part := max(room/(len(files)-i), leastOfAFile)
			f.shown = f.patch[:strings.LastIndexByte(f.patch[:part], '\n')+1]
		}
		room -= len(f.shown)
	}
	return room
}

// diff fits a change into a prompt, source first. If not all of it fits, it also returns the name of every file.
func (c *cutter) diff(patch string, names []string) (shown string, listed []string, cut bool) {
	sources, generated := splitDiff(patch, names)
	share(generated, share(sources, maxDiff))
	var text, rest strings.Builder
	for _, f := range slices.Concat(sources, generated) {
		name := f.name
		if strings.ContainsFunc(name, func(r rune) bool { return !strconv.IsPrint(r) }) {
			name = strconv.Quote(name)
		}
		text.WriteString(f.shown)
		switch {
		case f.shown == "":
			name, cut = name+" (not shown)", true
			rest.WriteString(f.patch)
		case f.shown != f.patch:
			name, cut = name+" (shown in part)", true
			fmt.Fprintf(&text, "[… %d more lines of this file …]\n", strings.Count(f.patch[len(f.shown):], "\n"))
			rest.WriteString(f.patch)
		}
		listed = append(listed, name)
	}
	if !cut {
		return defuse(strings.TrimSuffix(text.String(), "\n")), nil, false
	}
	if rest.Len() > 0 {
		text.WriteString(c.mark("diffs", rest.String()))
	}
	return defuse(strings.TrimSuffix(text.String(), "\n")), c.list(listed, maxLine, maxNames), true
}
