package morning

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode"

	"taskwarden/loop/internal/sys/lazy"
)

// fileChange is one file of a patch.
type fileChange struct {
	path string
	// facts are the header's lines about anything but content, such as a new mode.
	facts  []string
	binary bool
	runs   []run
}

// run is a stretch of changed lines.
type run struct{ removed, added []string }

// parsePatch takes what it can of a patch that was cut short or had credentials masked. A strict parser would refuse that.
func parsePatch(patch string) (files []*fileChange) {
	var file *fileChange
	inHunk, inRun := false, false
	for line := range strings.SplitSeq(patch, "\n") {
		changed := inHunk && (strings.HasPrefix(line, "+") || strings.HasPrefix(line, "-"))
		switch {
		case strings.HasPrefix(line, "diff --git "):
			// A file with changed lines is named again below, less ambiguously.
			_, name, _ := strings.Cut(strings.ReplaceAll(line, `"`, ""), " b/")
			file, inHunk = &fileChange{path: name}, false
			files = append(files, file)
		case file == nil:
		case changed:
			if !inRun {
				file.runs = append(file.runs, run{})
			}
			if r := &file.runs[len(file.runs)-1]; line[0] == '+' {
				r.added = append(r.added, line[1:])
			} else {
				r.removed = append(r.removed, line[1:])
			}
		case inHunk || strings.HasPrefix(line, "@@"):
			inHunk = true
		case strings.HasPrefix(line, "+++ b/"), strings.HasPrefix(line, "--- a/"):
			file.path = strings.TrimSuffix(line[len("+++ b/"):], "\t")
		case strings.HasPrefix(line, "Binary files "):
			file.binary = true
		case strings.Contains(line, " mode "), strings.HasPrefix(line, "rename "):
			file.facts = append(file.facts, line)
		}
		inRun = changed
	}
	return files
}

// token splits code into the words of its names, numbers, runs of space, and single signs.
var token = lazy.Regexp(`\p{Lu}?\p{Ll}+|\p{Lu}+|\pL+|\pN+|\s+|.`)

// mostEdits bounds a pattern. A change with more different edits is one of a kind.
const mostEdits = 40

// editsOf returns a sorted hash of each different edit that a change makes, or nil if it cannot be compared.
// An edit is the text that went and the text that came. The names in the file's path, and those that the title
// capitalises, count only by their order, so that "add Len to Cart" and "add Len to Order" can be one pattern.
func editsOf(files []*fileChange, title string) []string {
	var named []string
	_, rest, _ := strings.Cut(title, " ")
	for _, word := range token().FindAllString(rest, -1) {
		if unicode.IsUpper([]rune(word)[0]) {
			named = append(named, strings.ToLower(word))
		}
	}
	edits := map[string]bool{}
	for _, file := range files {
		kind := path.Ext(file.path)
		names := token().FindAllString(strings.TrimSuffix(file.path, kind), -1)
		for i, name := range names {
			names[i] = strings.ToLower(name)
		}
		names = append(names, named...)
		add := func(removed, added string) { edits[editHash(kind, removed, added, names)] = true }
		for _, fact := range file.facts {
			add("\x00", fact)
		}
		for _, r := range file.runs {
			if len(r.removed) != len(r.added) {
				add(lines(r.removed), lines(r.added))
			}
			for i := 0; len(r.removed) == len(r.added) && i < len(r.added); i++ {
				add(r.removed[i], r.added[i])
			}
			if len(edits) > mostEdits {
				return nil
			}
		}
		if file.binary {
			return nil
		}
	}
	return slices.Sorted(maps.Keys(edits))
}

func lines(all []string) string { return strings.Join(append(slices.Clip(all), ""), "\n") }

func isWord(token string) bool { return unicode.IsLetter([]rune(token)[0]) }

func editHash(kind, removed, added string, names []string) string {
	before, after := token().FindAllString(removed, -1), token().FindAllString(added, -1)
	was, now := before, after
	for len(was) > 0 && len(now) > 0 && was[0] == now[0] {
		was, now = was[1:], now[1:]
	}
	for len(was) > 0 && len(now) > 0 && was[len(was)-1] == now[len(now)-1] {
		was, now = was[:len(was)-1], now[:len(now)-1]
	}
	// A changed sign or number means nothing without its line.
	if !slices.ContainsFunc(was, isWord) && !slices.ContainsFunc(now, isWord) {
		was, now = before, after
	}
	sum, order := sha256.New(), map[string]int{}
	for _, piece := range slices.Concat([]string{kind}, was, []string{"\x00"}, now) {
		if name := strings.ToLower(piece); piece != "" && isWord(piece) && slices.Contains(names, name) {
			if order[name] == 0 {
				order[name] = len(order) + 1
			}
			piece = fmt.Sprint("\x01", order[name])
		}
		fmt.Fprintf(sum, "%d:%s", len(piece), piece)
	}
	return fmt.Sprintf("%x", sum.Sum(nil)[:8])
}

// pattern is the edits that several commits make.
type pattern struct {
	edits   []string
	commits int
}

// commonPatterns lists those of at least three commits, the most common first.
func commonPatterns(entries []entry) (common []pattern) {
	counts := map[string]int{}
	for _, e := range entries {
		counts[strings.Join(e.outline.Edits, " ")]++
	}
	for _, edits := range slices.Sorted(maps.Keys(counts)) {
		if edits != "" && counts[edits] >= 3 {
			common = append(common, pattern{strings.Fields(edits), counts[edits]})
		}
	}
	slices.SortStableFunc(common, func(a, b pattern) int { return b.commits - a.commits })
	return common
}

// exceededBy reports the odd one out: a change that looks like the pattern's, and does something else too.
func (p pattern) exceededBy(edits []string) bool {
	return len(edits) > len(p.edits) && !slices.ContainsFunc(p.edits, func(edit string) bool { return !slices.Contains(edits, edit) })
}
