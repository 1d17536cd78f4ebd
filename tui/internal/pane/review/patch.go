package review

import (
	"regexp"
	"strconv"
	"strings"

	"taskwarden/tui/internal/text"
)

// lineKind is the sign that a line has in a patch.
type lineKind byte

const (
	unchanged lineKind = ' '
	added     lineKind = '+'
	removed   lineKind = '-'
	hunkHead  lineKind = '@'
	// remark is git's own word on the line above: "No newline at end of file".
	remark lineKind = '\\'
)

type line struct {
	kind lineKind
	// before and after number the line on each side. On a side that lacks the
	// line, they number the one that follows.
	before, after int
	raw           string
}

// file is one file's part of a patch.
type file struct {
	path, oldPath    string
	mode, oldMode    string
	created, deleted bool
	copied, binary   bool
	added, removed   int
	lines            []line
	// mixedEnds is set where only some lines end in CRLF, so that it may be the change.
	mixedEnds bool
	// source is the part of the patch, which tells whether the file has changed.
	source string
	// painted holds the coloured lines of each stretch, once it has been in view.
	painted map[int][]string
}

var hunkHeader = regexp.MustCompile(`^@@ -(\d{1,9})(?:,\d+)? \+(\d{1,9})(?:,\d+)? @@ ?(.*)`)

// parse reads git's unified format. A patch may end anywhere, and what is not
// understood is left out.
func parse(patch string) []*file {
	const opening = "diff --git "
	var files []*file
	for patch != "" {
		end := strings.Index(patch, "\n"+opening) + 1
		if end == 0 {
			end = len(patch)
		}
		if names, found := strings.CutPrefix(patch[:end], opening); found {
			files = append(files, parseFile(names))
		}
		patch = patch[end:]
	}
	return files
}

func parseFile(source string) *file {
	names, body, _ := strings.Cut(source, "\n")
	f := &file{source: source, path: sharedName(names), painted: map[int][]string{}}
	var before, after, crlf, lf int
	for raw := range strings.Lines(body) {
		raw = strings.TrimSuffix(raw, "\n")
		if strings.HasPrefix(raw, "@@") {
			if found := hunkHeader.FindStringSubmatch(raw); found != nil {
				before, _ = strconv.Atoi(found[1])
				after, _ = strconv.Atoi(found[2])
				f.lines = append(f.lines, line{hunkHead, before, after, found[3]})
			}
			continue
		}
		if len(f.lines) == 0 {
			f.header(raw)
			continue
		}
		if raw == "" {
			raw = " " // diff.suppressBlankEmpty
		}
		l := line{lineKind(raw[0]), before, after, raw[1:]}
		switch l.kind {
		case unchanged:
			before, after = before+1, after+1
		case added:
			after, f.added = after+1, f.added+1
		case removed:
			before, f.removed = before+1, f.removed+1
		case remark:
			f.lines = append(f.lines, l)
			continue
		default:
			continue
		}
		if strings.HasSuffix(raw, "\r") {
			crlf++
		} else {
			lf++
		}
		f.lines = append(f.lines, l)
	}
	f.mixedEnds = crlf > 0 && lf > 0
	return f
}

func (f *file) header(raw string) {
	has := func(prefix string) (found bool) {
		raw, found = strings.CutPrefix(raw, prefix)
		return found
	}
	switch {
	case has("new file mode "):
		f.created, f.mode = true, raw
	case has("deleted file mode "):
		f.deleted = true
	case has("old mode "):
		f.oldMode = raw
	case has("new mode "):
		f.mode = raw
	case has("rename from "):
		f.oldPath = unquote(raw)
	case has("copy from "):
		f.oldPath, f.copied = unquote(raw), true
	case has("rename to "), has("copy to "):
		f.path = unquote(raw)
	case has("Binary files "), has("GIT binary patch"):
		f.binary = true
	}
}

// sharedName reads "a/NAME b/NAME". Names may hold spaces, but both are equally
// long; where they differ, later headers give them.
func sharedName(names string) string {
	return strings.TrimPrefix(unquote(names[min(len(names)/2+1, len(names)):]), "b/")
}

// unquote undoes git's quoting, whose escapes are a subset of Go's.
func unquote(name string) string {
	if strings.HasPrefix(name, `"`) {
		if plain, err := strconv.Unquote(name); err == nil {
			return plain
		}
	}
	return name
}

// longestLine bounds what is shown of a line, in bytes.
const longestLine = 2000

// code returns a line as it is shown, without colours.
func (f *file) code(l line) string {
	code, crlf := strings.CutSuffix(l.raw, "\r")
	if over := len(code) - longestLine; over > 0 {
		return text.Line(strings.ToValidUTF8(code[:longestLine], "")) + " … " + text.Bytes(uint64(over)) + " more"
	}
	if crlf && f.mixedEnds {
		code += "␍"
	}
	return text.Line(code)
}

// name reads like "cart.go" or "old.go → new.go".
func (f *file) name() string {
	if f.oldPath == "" {
		return text.Line(f.path)
	}
	return text.Line(f.oldPath + " → " + f.path)
}

var modeNames = map[string]string{"100644": "plain", "100755": "executable", "120000": "symlink", "160000": "submodule"}

// facts says what happened to the file, apart from its lines.
func (f *file) facts() string {
	var facts []string
	note := func(holds bool, fact string) {
		if holds {
			facts = append(facts, fact)
		}
	}
	note(f.created, "new")
	note(f.deleted, "deleted")
	note(f.copied, "copied")
	note(f.oldPath != "" && !f.copied, "renamed")
	note(f.oldMode != "", modeNames[f.oldMode]+" → "+modeNames[f.mode])
	note(f.created && f.mode != "100644", modeNames[f.mode])
	note(f.binary, "binary")
	return text.Join(facts...)
}
