package evidence

import (
	"fmt"
	"strconv"
	"strings"
)

// fileDiff is one file of a patch.
type fileDiff struct {
	// old differs from path only for a rename.
	old, path      string
	deleted        bool
	added, removed []diffLine
}

// diffLine's number counts in the new file; a removed line has its successor's.
type diffLine struct {
	number int
	text   string
}

// parsePatch reads git's unified format. It takes what it can of a patch that is cut short.
func parsePatch(patch string) []*fileDiff {
	var files []*fileDiff
	var file *fileDiff
	number, inHunk := 0, false
	for line := range strings.Lines(patch) {
		line = strings.TrimRight(line, "\r\n")
		if names, ok := strings.CutPrefix(line, "diff --git "); ok {
			// Both names are the same, unless a rename follows.
			_, path, _ := strings.Cut(unquote(strings.TrimPrefix(names[len(names)/2:], " ")), "/")
			file, inHunk = &fileDiff{old: path, path: path}, false
			files = append(files, file)
			continue
		}
		switch {
		case file == nil || line == "":
		case strings.HasPrefix(line, "@@ "):
			_, start, _ := strings.Cut(line, "+")
			_, _ = fmt.Sscanf(start, "%d", &number)
			inHunk = true
		case !inHunk:
			file.header(line)
		case line[0] == '+':
			file.added = append(file.added, diffLine{number, strings.TrimPrefix(line[1:], "\ufeff")})
			number++
		case line[0] == '-':
			file.removed = append(file.removed, diffLine{number, strings.TrimPrefix(line[1:], "\ufeff")})
		case line[0] == ' ':
			number++
		}
	}
	return files
}

func (f *fileDiff) header(line string) {
	if name, ok := strings.CutPrefix(line, "rename from "); ok {
		f.old = unquote(name)
	} else if name, ok := strings.CutPrefix(line, "rename to "); ok {
		f.path = unquote(name)
	} else if name, ok := strings.CutPrefix(line, "copy to "); ok {
		f.old, f.path = unquote(name), unquote(name)
	} else if strings.HasPrefix(line, "deleted file mode ") {
		f.deleted = true
	}
}

func unquote(name string) string {
	if plain, err := strconv.Unquote(name); err == nil && name[0] == '"' {
		return plain
	}
	return name
}

// only returns the lines of one side that the other lacks, so that a line that
// was moved, indented or given a comma is in neither.
func only(lines, others []diffLine) []diffLine {
	key := func(line diffLine) string { return strings.TrimSuffix(strings.TrimSpace(line.text), ",") }
	spare := make(map[string]int, len(others))
	for _, line := range others {
		spare[key(line)]++
	}
	var rest []diffLine
	for _, line := range lines {
		if spare[key(line)] > 0 {
			spare[key(line)]--
		} else {
			rest = append(rest, line)
		}
	}
	return rest
}
