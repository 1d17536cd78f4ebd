package debt

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/sys/fspath"
	"taskwarden/taskw"
	"taskwarden/taskw/textfile"
)

const (
	// maxSource is the size of the largest file that is read, in bytes.
	maxSource = 1 << 20
	// maxFindings bounds what one source may add to a sweep.
	maxFindings = 2000
	maxTitle    = 160
	maxSnippet  = 200
	maxText     = 2000
)

// Scan gathers the findings of one sweep. It is not safe for concurrent use.
type Scan struct {
	// Problems say which findings may be missing, and why.
	Problems []string

	dir     string
	tree    fs.FS
	files   []string
	exclude []string
	found   []*Item
	// whole says, for each scanner, whether it has reported all that it knows.
	whole map[string]bool
	// mended are the ids that the agent says are fixed.
	mended []string
	// last is the file that was read last, as findings come file by file.
	last struct {
		name  string
		lines []string
	}
}

// newScan looks at the listed files of tree, which is the folder dir.
func newScan(dir string, tree fs.FS, files, exclude []string) *Scan {
	return &Scan{dir: dir, tree: tree, files: slices.Sorted(slices.Values(files)), exclude: exclude, whole: map[string]bool{}}
}

func (s *Scan) has(file string) bool {
	_, found := slices.BinarySearch(s.files, file)
	return found
}

// exists also takes a folder.
func (s *Scan) exists(name string) bool {
	at, _ := slices.BinarySearch(s.files, name+"/")
	return s.has(name) || name == "." || at < len(s.files) && strings.HasPrefix(s.files[at], name+"/")
}

// inSubmodule reports a file inside a submodule, which the branch lists like a file. Its debt is another project's.
func (s *Scan) inSubmodule(file string) bool {
	for dir := range fspath.Parents(strings.TrimPrefix(path.Clean(file), s.dir+"/")) {
		if s.has(dir) {
			return true
		}
	}
	return false
}

// content is "" for all but the branch's own text files.
func (s *Scan) content(file string) string {
	if info, err := fs.Lstat(s.tree, file); err != nil || !s.has(file) || !info.Mode().IsRegular() || info.Size() > maxSource {
		return ""
	}
	content, _ := fs.ReadFile(s.tree, file)
	text := textfile.Decode(string(content))
	// Like git, take a file for binary if it has a NUL near its start.
	if strings.Contains(text[:min(len(text), 8000)], "\x00") {
		return ""
	}
	return text
}

// snippets returns a file's lines as items quote them.
func (s *Scan) snippets(file string) []string {
	if s.last.name != file {
		s.last.name, s.last.lines = file, nil
		for line := range strings.Lines(s.content(file)) {
			s.last.lines = append(s.last.lines, clip(line, maxSnippet))
		}
	}
	return s.last.lines
}

// clip puts text on one line of at most limit bytes.
func clip(text string, limit int) string {
	text = strings.Join(strings.Fields(taskw.CleanText(text)), " ")
	if len(text) > limit {
		return strings.ToValidUTF8(text[:limit-len("…")], "") + "…"
	}
	return text
}

// local returns a finding's file as the branch names it, or "".
func (s *Scan) local(file string) string {
	if file = strings.TrimSpace(file); file == "" {
		return ""
	}
	if file = strings.TrimPrefix(path.Clean(file), s.dir+"/"); !s.exists(file) {
		return ""
	}
	return file
}

// add takes all that a source has found, worst first if that is too much.
func (s *Scan) add(source string, findings []api.DebtItem) {
	findings = slices.DeleteFunc(findings, func(f api.DebtItem) bool { return excluded(s.exclude, f.File) })
	if s.whole[source] = len(findings) <= maxFindings; !s.whole[source] {
		s.Problems = append(s.Problems, fmt.Sprintf("%s has %d findings, and only the worst %d are taken; narrow it with debt.exclude", source, len(findings), maxFindings))
		slices.SortStableFunc(findings, func(a, b api.DebtItem) int { return rank(a.Severity) - rank(b.Severity) })
		findings = findings[:maxFindings]
	}
	slices.SortStableFunc(findings, func(a, b api.DebtItem) int { return cmp.Or(strings.Compare(a.File, b.File), a.Line-b.Line) })
	type sameness struct {
		file, title string
		line        int
	}
	seen := map[sameness]bool{}
	for _, f := range findings {
		f.Source, f.Status, f.Tags = source, open, []string{}
		f.Title, f.Description, f.SuggestedFix = clip(f.Title, maxTitle), clip(f.Description, maxText), clip(f.SuggestedFix, maxText)
		if lines := s.snippets(f.File); f.Line >= 1 && f.Line <= len(lines) {
			f.CodeSnippet = lines[f.Line-1]
		}
		if key := (sameness{f.File, f.Title, f.Line}); !seen[key] {
			seen[key], s.found = true, append(s.found, &Item{DebtItem: f})
		}
	}
}
