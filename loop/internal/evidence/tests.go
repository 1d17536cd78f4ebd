package evidence

import (
	"cmp"
	"crypto/sha256"
	"path"
	"slices"
	"strings"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/sys/lazy"
	"taskwarden/loop/internal/sys/secret"
)

var (
	testFile = lazy.Regexp(`(_test\.\w+|_spec\.rb|\.(test|spec)\.\w+|Tests?\.(java|kt|cs|php|swift)|(^|/)test_[^/]*\.\w+|\.bats)$|(^|/)(tests?|__tests__)/.*\.(rs|py|[cm]?[jt]sx?|sh|rb|c|cc|cpp)$`)
	// testName's one group that matches is the name.
	testName = lazy.Regexp(`^\s*(?:func (?:\([^)]*\) )?((?:Test|Fuzz)\w*)\(|(?:async )?def (test\w*)|x?(?:it|test)(?:\.\w+)?[( ]\s*["'` + "`" + `](.+?)["'` + "`" + `]\s*(?:,|do))`)
	// testMark precedes a test whose name is on a line of its own.
	testMark = lazy.Regexp(`^\s*(#\[(\w+::)?test\b|@Test\b|\[(Fact|Test)\])`)
	testSkip = lazy.Regexp(`\b[tbf]b?\.Skip(f|Now)?\(|^//go:build ignore|\b(it|test|describe|suite|t)\.(skip|only|todo)\b|\bx(it|test|describe)[( ]|\bskip: true|` +
		`pytest\.(mark\.)?(skip|xfail)|unittest\.(skip|expectedFailure)|\.skipTest\(|#\[ignore\b|@(Disabled|Ignore)\b`)
)

// holdsTests is true of Rust's sources too, which have their tests in them.
func holdsTests(file string) bool { return path.Ext(file) == ".rs" || testFile().MatchString(file) }

func (m *marks) testLine(text string) {
	if match := testName().FindStringSubmatch(text); match != nil {
		m.note(&m.tests, "the test "+cmp.Or(match[1:]...), cmp.Or(match[1:]...))
	} else if testMark().MatchString(text) {
		m.note(&m.tests, "a test", "")
	}
	if testSkip().MatchString(text) {
		text = strings.TrimSpace(text)
		m.note(&m.skips, secret.Redact(text), strings.TrimSuffix(text, ","))
	}
}

// testCount has the tests that files gained and lost. One that moves to another file is still there.
type testCount struct {
	added map[[sha256.Size]byte]int
	gone  []placed
}

func (r *diffReport) compareTests(count *testCount, file string, was, now marks) {
	for _, skip := range subtract(now.skips, was.skips) {
		r.add(api.FoundTestSkipped, file, skip.line, "Skips tests in %s: %s", file, skip.what)
	}
	for _, test := range subtract(now.tests, was.tests) {
		if len(count.added) < maxMarks {
			count.added[test.id]++
		}
	}
	switch old := r.oldName(file); {
	case testFile().MatchString(old) && !testFile().MatchString(file):
		r.add(api.FoundTestRemoved, file, 0, "Renames the test file %s to %s, where it may no longer run.", old, file)
	case testFile().MatchString(old) && !exists(r.After, file) && len(was.tests) == 0:
		count.gone = append(count.gone, placed{file: file})
	default:
		gone := subtract(was.tests, now.tests)
		for i, test := range gone[:min(len(gone), maxMarks-min(len(count.gone), maxMarks))] {
			// It is shown at the test that took its place, or at the end.
			at, _ := slices.BinarySearchFunc(was.tests, test.line, func(m mark, line int) int { return m.line - line })
			if test.line = now.lines + 1; at-i < len(now.tests) {
				test.line = now.tests[at-i].line
			}
			count.gone = append(count.gone, placed{file, test})
		}
	}
}

func (r *diffReport) removedTests(count testCount) {
	for _, test := range count.gone {
		if count.added[test.id]--; count.added[test.id] >= 0 {
			continue
		}
		if testFile().MatchString(test.file) && !exists(r.After, test.file) {
			r.add(api.FoundTestRemoved, test.file, 0, "Deletes the test file %s.", test.file)
		} else {
			r.add(api.FoundTestRemoved, test.file, test.line, "Removes %s from %s.", test.what, test.file)
		}
	}
}
