package evidence

import (
	"cmp"
	"path"
	"regexp"
	"strings"

	"taskwarden/loop/api"
)

var (
	testFile = regexp.MustCompile(`(_test\.\w+|_spec\.rb|\.(test|spec)\.\w+|Tests?\.(java|kt|cs|php|swift)|(^|/)test_[^/]*\.\w+|\.bats)$|(^|/)(tests?|__tests__)/.*\.(rs|py|[cm]?[jt]sx?|sh|rb|c|cc|cpp)$`)
	// testName's one group that matches is the name.
	testName = regexp.MustCompile(`^\s*(?:func (?:\([^)]*\) )?((?:Test|Fuzz)\w*)\(|(?:async )?def (test\w*)|x?(?:it|test)(?:\.\w+)?[( ]\s*["'` + "`" + `](.+?)["'` + "`" + `]\s*(?:,|do))`)
	// testMark precedes a test whose name is on a line of its own.
	testMark = regexp.MustCompile(`^\s*(#\[(\w+::)?test\b|@Test\b|\[(Fact|Test)\])`)
	testSkip = regexp.MustCompile(`\b[tbf]b?\.Skip(f|Now)?\(|^//go:build ignore|\b(it|test|describe|suite|t)\.(skip|only|todo)\b|\bx(it|test|describe)[( ]|\bskip: true|` +
		`pytest\.(mark\.)?(skip|xfail)|unittest\.(skip|expectedFailure)|\.skipTest\(|#\[ignore\b|@(Disabled|Ignore)\b`)
)

func nameOfTest(line string) string {
	if match := testName.FindStringSubmatch(line); match != nil {
		return cmp.Or(match[1:]...)
	}
	return ""
}

// tests reports the tests that a change removes or skips. One that moves to
// another file is still there.
func (r *diffReport) tests(files []*fileDiff) {
	var withTests []*fileDiff
	added, marks := map[string]bool{}, 0
	for _, file := range files {
		if path.Ext(file.path) != ".rs" && !testFile.MatchString(file.path) && !testFile.MatchString(file.old) {
			continue
		}
		withTests = append(withTests, file)
		for _, line := range file.added {
			added[nameOfTest(line.text)] = true
			if testMark.MatchString(line.text) {
				marks++
			}
			if testSkip.MatchString(line.text) {
				r.add(api.FoundTestSkipped, file.path, line.number, "Skips tests in %s: %s", file.path, clip(redact(strings.TrimSpace(line.text)), 100))
			}
		}
	}
	for _, file := range withTests {
		var gone []diffLine
		held := 0
		for _, line := range file.removed {
			if name := nameOfTest(line.text); name != "" {
				if held++; !added[name] {
					gone = append(gone, diffLine{line.number, "the test " + clip(name, 100)})
				}
			} else if testMark.MatchString(line.text) {
				if held, marks = held+1, marks-1; marks < 0 {
					gone = append(gone, diffLine{line.number, "a test"})
				}
			}
		}
		r.removedTests(file, gone, held)
	}
}

func (r *diffReport) removedTests(file *fileDiff, gone []diffLine, held int) {
	switch wasTest := testFile.MatchString(file.old); {
	case wasTest && file.deleted && (len(gone) > 0 || held == 0):
		r.add(api.FoundTestRemoved, file.old, 0, "Deletes the test file %s.", file.old)
	case wasTest && !testFile.MatchString(file.path):
		r.add(api.FoundTestRemoved, file.path, 0, "Renames the test file %s to %s, where it may no longer run.", file.old, file.path)
	default:
		for _, test := range gone {
			r.add(api.FoundTestRemoved, file.path, test.number, "Removes %s from %s.", test.text, file.path)
		}
	}
}
