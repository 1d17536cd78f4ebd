package debt

import (
	"strings"
	"testing"

	"taskwarden/loop/internal/project/config"
	"taskwarden/loop/internal/worker"
)

func scanOfRun(run string) *Scan {
	s := scanOf(files{"src/a.c": "one\n", "b.c": "two\n"})
	s.Linted(config.Linter{Run: "scan"}, worker.Output{Stdout: []byte(`{"version": "2.1.0", "runs": [{` + run + `}]}`)})
	return s
}

func TestSARIFByItsSpecification(t *testing.T) {
	const run = `"tool": {"driver": {"globalMessageStrings": {"g": {"text": "shared {{{0}}}"}}, "rules": [
		{"id": "C1", "messageStrings": {"m": {"text": "[{0}](1) may overflow"}}, "defaultConfiguration": {"level": "note"}}, {"id": "C2"}]},
		"extensions": [{"name": "pack", "rules": [{"id": "X1", "shortDescription": {"text": "short"}, "defaultConfiguration": {"level": "error"}}]}]},
	"invocations": [{"executionSuccessful": true, "ruleConfigurationOverrides": [{"descriptor": {"index": 1}, "configuration": {"level": "error"}}]}],
	"originalUriBaseIds": {"ROOT": {"uri": "file:///work/"}, "BOX": {"uri": "file:///mnt/"}, "SRC": {"uri": "src/", "uriBaseId": "ROOT"}, "LOOP": {"uriBaseId": "LOOP"}},
	"artifacts": [{"location": {"uri": "a.c", "uriBaseId": "SRC"}}], "results": `
	located := func(artifact string) string {
		return `"message": {"text": "t"}, "locations": [{"physicalLocation": {"artifactLocation": {` + artifact + `}}}]`
	}
	for result, want := range map[string]string{
		`"ruleIndex": 0, "message": {"id": "m", "arguments": ["total"]}`:                  ". low C1: total may overflow",
		`"ruleId": "C1/2", "ruleIndex": -1, "message": {"id": "g", "arguments": ["x"]}`:   ". low C1/2: shared {x}",
		`"rule": {"index": 0, "toolComponent": {"index": 0}}`:                             ". high X1: short",
		`"ruleId": "C2", "message": {"text": "f() {{0}}"}`:                                ". high C2: f() {{0}}",
		`"ruleId": "C2", "kind": "review"`:                                                ". low C2",
		`"ruleId": "R", "suppressions": [{"status": "accepted"}, {"status": "rejected"}]`: ". medium R",
		`"ruleId": "R", "suppressions": [{"status": "underReview"}]`:                      ". medium R",
		`"ruleId": "R", "suppressions": [], "analysisTarget": {"uri": "b.c"}`:             "b.c medium R",
		`"suppressions": [{"status": "accepted"}]`:                                        "",
		`"baselineState": "absent"`:                                                       "",
		`"kind": "informational"`:                                                         "",
		located(`"index": 0`):                                                             "src/a.c medium t",
		located(`"uri": "b.c", "uriBaseId": "BOX"`):                                       "b.c medium t",
		located(`"uri": "b.c", "uriBaseId": "LOOP"`):                                      "b.c medium t",
		located(`"uri": "b.c", "uriBaseId": "%SRCROOT%"`):                                 "b.c medium t",
		located(`"uri": "file://localhost/work/src/a%2Ec"`):                               "src/a.c medium t",
	} {
		s := scanOfRun(run + "[{" + result + "}]")
		if got := strings.Join(append(list(s.found), s.Problems...), "; "); got != want {
			t.Errorf("%s\n got %q, want %q", result, got, want)
		}
	}
}

func TestAScanThatFailedFixesNothing(t *testing.T) {
	const found = `"results": [{"ruleId": "old"}]`
	for run, want := range map[string]string{
		`"results": []`: "0 new, 1 fixed", `"tool": {}`: "0 new, 0 fixed", `"results": null`: "0 new, 0 fixed",
		`"results": [], "invocations": [{"executionSuccessful": false}]`:                                        "0 new, 0 fixed",
		`"results": [], "externalPropertyFileReferences": {"results": [{}]}`:                                    "0 new, 0 fixed",
		`"results": [{"ruleId": "new"}], "invocations": [{"toolExecutionNotifications": [{"level": "error"}]}]`: "1 new, 0 fixed",
	} {
		m := &Manifest{}
		m.Merge(scanOfRun(found), noon, never)
		r := m.Merge(scanOfRun(run), noon, never)
		if !strings.HasPrefix(r.String(), want) || (r.Problems == nil) != (r.Fixed != nil) {
			t.Errorf("%s: %s, %q", run, r, r.Problems)
		}
	}
	for run, failed := range map[string]bool{
		"semgrep --sarif || true": true, "ruff check --output-format=sarif . | cat": true, "golangci-lint run --output.sarif.path stdout": true,
		"go vet ./...": false, "jq -f lines.jq out.sarif": false,
	} {
		s := scanOf(files{"a.c": "x\n"})
		s.Linted(config.Linter{Run: run}, worker.Output{Stderr: []byte("no settings found\n")})
		equal(t, len(s.Problems) == 1, failed)
	}
	killed := scanOf(files{"a.c": "x\n"})
	killed.Linted(config.Linter{Run: "scan"}, worker.Output{Stdout: []byte("a.c:1: odd\n"), Exit: 137})
	mentions(t, strings.Join(killed.Problems, ""), "none of its items counts as fixed")
}

func TestProseAboutTodosIsNoDebt(t *testing.T) {
	s := scanOf(files{
		"README.md": "gets a\nTODO comment, with\n- FIXME comments block\nWrite `// TODO: why`, or -- TODO it\n```go\n// TODO: example\n```\n- TODO: one\n",
		"NOTES":     "TODO items go here\nFIXME(ann): two\n",
		"a.c":       "// TODO comments are banned\n// TODO and FIXME count\n// TODO/FIXME markers\n// as in `// TODO: x`\n// TODO comment this out\n/*\n * FIXME round\n */\n",
	})
	equal(t, list(s.found), []string{"NOTES:2 medium FIXME(ann): two", "README.md:8 low TODO: one", "a.c:5 low TODO: comment this out", "a.c:7 medium FIXME: round"})
}

func TestEveryLogOfACommandCounts(t *testing.T) {
	log := func(run string) string { return `{"version": "2.1.0", "runs": [{` + run + `}]}` }
	s := scanOf(files{"a.c": "x\n"})
	s.Linted(config.Linter{Run: "scan"}, worker.Output{Stdout: []byte(log(`"results": [{"ruleId": "A"}]`) + "\nnext\n" + log(`"results": [{"ruleId": "B"}]`) + log("") + "\ndone {ok}")})
	equal(t, list(s.found), []string{". medium A", ". medium B"})
	mentions(t, strings.Join(s.Problems, ""), "nothing was scanned")
}
