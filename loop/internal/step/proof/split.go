package proof

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"taskwarden/loop/internal/repo"
	"taskwarden/loop/internal/sys/lazy"
)

// Files past these bounds still go to their side of the split, but are not read.
const (
	maxFileSize  = 1 << 20
	maxTotalSize = 32 << 20
)

var (
	fixturePath = lazy.Regexp(`(?i)(^|/)(testdata|test[_-]data|_*fixtures_*|__snapshots__|goldens?)/|\.(snap|golden|ambr)$`)
	// expectedPath is a fixture wherever it lies, unless it is code.
	expectedPath = lazy.Regexp(`(?i)(^|[/_.-])(expected|golden)([/_.-]|$)|\.approved\.`)
	testName     = lazy.Regexp(`(_test\.\w+|_spec\.rb|\.(test|spec|cy)\.\w+|[a-z0-9]Tests?\.(java|kt|cs|php|swift|scala)|\.bats)$|` +
		`(^|/)(test_[^/]*\.\w+|conftest\.py|(tests?|setupTests|(jest|vitest)\.setup)\.(py|rs|[cm]?[jt]sx?))$|(^|/)spec/.*\.(rb|[cm]?[jt]sx?)$`)
	testFolder = lazy.Regexp(`(^|/)([Tt]ests?|[^/]*([_.-]tests|Tests)|test[_-]?(util|helper|support)s?|__tests__|__mocks__|e2e|cypress)/`)
	prosePath  = lazy.Regexp(`(?i)\.(md|rst|adoc)$|(^|/)(license|changelog|authors|notice)(\.txt)?$`)
	// aboutTests is prose in a folder of tests that no test would compare with.
	aboutTests = lazy.Regexp(`(?i)^docs?/|(^|/)(readme|license|agents|claude|contributing)[^/]*$`)
	codePath   = lazy.Regexp(`\.(go|py|rs|[cm]?[jt]sx?|vue|svelte|rb|sh|bash|java|kt|scala|cs|php|swift|c|cc|cpp|h|hpp|exs?|lua|dart|zig)$`)
	// inlineTests starts the module in which a Rust source keeps its tests. It ends at the next brace in the first column.
	inlineTests = lazy.Regexp(`(?ms)^#\[cfg\(test\)\]\s*(?:#\[[^\n]*\s*)*(?:pub )?mod \w+ \{\r?\n.*?^\}[^\n]*\n?`)
)

func isTest(file string) bool {
	switch {
	case fixturePath().MatchString(file):
		return true
	case prosePath().MatchString(file):
		return testFolder().MatchString(file) && !aboutTests().MatchString(file)
	}
	return testName().MatchString(file) || testFolder().MatchString(file) || expectedPath().MatchString(file) && !codePath().MatchString(file)
}

func isFixture(file string) bool {
	return fixturePath().MatchString(file) || !codePath().MatchString(file)
}

// edit is a changed file, or for a source with its tests in it, one of the two parts.
type edit struct {
	path          string
	before, after string
	added, gone   bool
	// rest is set for tests inside a source: it has that source without them.
	rest *edit
	// whole is the new text of a source, tests and all.
	whole string
	// lines are the numbers of a source's new and changed lines.
	lines []int
}

// onlyLosesTests reports whether a file has fewer tests than before, and no new line.
func (e edit) onlyLosesTests() bool {
	had := map[string]bool{}
	for line := range strings.Lines(e.before) {
		had[line] = true
	}
	return len(testsIn(e.after)) < len(testsIn(e.before)) && !slices.ContainsFunc(slices.Collect(strings.Lines(e.after)), func(line string) bool { return !had[line] })
}

// split is a change's tests, with their fixtures, and the rest of it less the prose.
type split struct {
	tests, sources []edit
	// oldTests and currentTests are the tests in those files, before and after.
	oldTests, currentTests versions
	// prose says that there is some. It needs no test, but may be a template that one reads.
	prose bool
}

// onlyTests reports whether the old code is the new code.
func (s split) onlyTests() bool { return len(s.sources) == 0 && !s.prose }

func splitChange(ctx context.Context, r *repo.Repo, from, to string) (s split, err error) {
	files, err := r.ChangedFiles(ctx, from, to)
	if err != nil {
		return s, err
	}
	s.oldTests, s.currentTests = versions{}, versions{}
	before, after, room := r.Browse(ctx, from), r.Browse(ctx, to), int64(maxTotalSize)
	read := func(tree fs.FS, file string) (text string, missing bool) {
		info, err := fs.Lstat(tree, file)
		if err != nil || info.IsDir() {
			return "", true
		}
		if !info.Mode().IsRegular() || !codePath().MatchString(file) || info.Size() > min(maxFileSize, room) {
			return "", false
		}
		room -= info.Size()
		content, _ := fs.ReadFile(tree, file) // The browser keeps the error.
		return string(content), false
	}
	for _, file := range files {
		if !isTest(file) && prosePath().MatchString(file) {
			s.prose = true
			continue
		}
		e := edit{path: file}
		e.before, e.added = read(before, file)
		e.after, e.gone = read(after, file)
		s.add(e)
	}
	for _, e := range s.tests {
		s.oldTests.add(e.before)
		s.currentTests.add(e.after)
	}
	return s, errors.Join(s.numberLines(ctx, r, from, to), before.Err(), after.Err())
}

func (s *split) add(e edit) {
	if isTest(e.path) {
		s.tests = append(s.tests, e)
		return
	}
	if e.whole = e.after; path.Ext(e.path) == ".rs" {
		tests, rest := e, e
		tests.before, tests.after = strings.Join(inlineTests().FindAllString(e.before, -1), ""), strings.Join(inlineTests().FindAllString(e.after, -1), "")
		rest.before, rest.after = inlineTests().ReplaceAllString(e.before, ""), inlineTests().ReplaceAllString(e.after, "")
		if tests.rest = &rest; tests.before != tests.after {
			s.tests = append(s.tests, tests)
			if e = rest; strings.TrimSpace(e.before) == strings.TrimSpace(e.after) {
				return
			}
		}
	}
	s.sources = append(s.sources, e)
}

// numberLines finds the lines of each source that its old version, under whatever name, does not have.
func (s *split) numberLines(ctx context.Context, r *repo.Repo, from, to string) error {
	if !slices.ContainsFunc(s.sources, func(e edit) bool { return e.whole != "" }) {
		return nil
	}
	added, err := r.AddedLines(ctx, from, to)
	for i := range s.sources {
		e := &s.sources[i]
		if e.whole == "" {
			continue
		}
		e.lines = added[e.path]
		if path.Ext(e.path) != ".rs" {
			continue
		}
		for _, at := range inlineTests().FindAllStringIndex(e.whole, -1) {
			first, last := 1+strings.Count(e.whole[:at[0]], "\n"), 1+strings.Count(e.whole[:at[1]-1], "\n")
			e.lines = slices.DeleteFunc(e.lines, func(n int) bool { return n >= first && n <= last })
		}
	}
	return err
}

// withTestsOf mixes the base and the work: it takes the changed test files from the tree tests, and the rest from the tree code.
func (p *prover) withTestsOf(ctx context.Context, code, tests string) (tree string, err error) {
	tree = code
	for _, e := range p.tests {
		switch {
		case err != nil:
		case e.rest == nil:
			tree, err = p.Repo.WithFileFrom(ctx, tree, e.path, tests)
		case e.gone:
		case code == p.To:
			tree, err = p.Repo.WithFile(ctx, tree, e.path, []byte(e.rest.after+"\n"+e.before))
		case !e.added:
			tree, err = p.Repo.WithFile(ctx, tree, e.path, []byte(e.rest.before+"\n"+e.after))
		}
	}
	return tree, err
}

// testStart's one group that matches is the name.
var testStart = lazy.Regexp(`^\s*(?:func (?:\([^)]*\) )?((?:Test|Fuzz|Example)\w*)\(|(?:async )?def (test\w*)|(?:it|test)(?:\.\w+)?\(\s*(?:"(.+?)"|'(.+?)'|` + "`(.+?)`" + `)\s*,)`)

var (
	rustMark = lazy.Regexp(`^\s*#\[(\w+::)?(rs)?test\b`)
	rustName = lazy.Regexp(`\bfn (\w+)`)
)

// testText is a test as its file has it, less blank lines and indentation.
type testText struct {
	name string
	body []string
}

// testsIn ends each test at the next line that is no deeper than its first.
func testsIn(text string) (tests []testText) {
	depth, marked := -1, false
	for line := range strings.Lines(text) {
		trimmed := strings.TrimSpace(line)
		indent, name := len(line)-len(strings.TrimLeft(line, " \t")), ""
		if match := testStart().FindStringSubmatch(line); match != nil && match[1] != "TestMain" {
			name = strings.Join(match[1:], "")
		} else if match := rustName().FindStringSubmatch(line); match != nil && (marked || rustMark().MatchString(line)) {
			name, marked = match[1], false
		} else {
			marked = marked || rustMark().MatchString(line)
		}
		switch {
		case trimmed == "":
		case name != "":
			tests, depth = append(tests, testText{name, []string{trimmed}}), indent
		case depth >= 0 && indent > depth:
			tests[len(tests)-1].body = append(tests[len(tests)-1].body, trimmed)
		case !strings.HasPrefix(trimmed, ")"):
			depth = -1
		}
	}
	return tests
}

// versions has the texts of the changed files' tests by name, so that one may move between files.
type versions map[string][][]string

func (v versions) add(text string) {
	for _, test := range testsIn(text) {
		v[test.name] = append(v[test.name], test.body)
	}
}

func (v versions) has(test testText) bool {
	return slices.ContainsFunc(v[test.name], func(body []string) bool { return slices.Equal(body, test.body) })
}

// Wanted reports whether a change to a file is one that tests should prove. Tests and prose are not.
func Wanted(file string) bool { return !isTest(file) && !prosePath().MatchString(file) }
