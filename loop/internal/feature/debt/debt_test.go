package debt

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/project/config"
	"taskwarden/loop/internal/worker"

	"github.com/google/go-cmp/cmp"
)

var noon = time.Date(2026, 3, 4, 12, 0, 0, 0, time.UTC)

type files = map[string]string

func scanOf(tree files) *Scan {
	system := fstest.MapFS{"ignored.env": {Data: []byte("KEY=secret # TODO: rotate")}}
	for name, content := range tree {
		system[name] = &fstest.MapFile{Data: []byte(content)}
	}
	s := newScan("/work", system, slices.Collect(maps.Keys(tree)), []string{"**/vendor", "**/node_modules", "**/third_party", "**/testdata"})
	s.Todos()
	return s
}

func never(string) bool { return false }

func list(items []*Item) (lines []string) {
	for _, it := range items {
		lines = append(lines, strings.TrimSpace(fmt.Sprint(it.ID, " ", placeOf(it.DebtItem), " ", it.Severity, " ", it.Title)))
	}
	return lines
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatal(diff)
	}
}

func mentions(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func sample(t testing.TB) []byte {
	content, err := os.ReadFile("testdata/manifest-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func TestTodosAreCommentsOnTheBranch(t *testing.T) {
	s := scanOf(files{
		"a.go":        "\ufeff// TODO: one\r\nx := context.TODO()\nf() /* FIXME(ann) two */ + 1\ns := \"TODO: text\"\n// see TODO.md\n// slow; TODO: three\n// TODOS\n// the TODO list\n",
		"b.md":        "# TODO\n<!-- TODO four -->\n",
		"vendor/c.go": "// TODO: theirs", "d.bin": "\x00// TODO: binary", api.DebtReportPath: "- TODO: quoted",
	})
	equal(t, list(s.found), []string{"a.go:1 low TODO: one", "a.go:3 medium FIXME(ann) two", "a.go:6 low TODO: three", "b.md:2 low TODO: four"})
}

const sarif = `{"version": "2.1.0", "runs": [{"tool": {"driver": {"rules": [{"id": "G1", "properties": {"security-severity": "9.1"}}]}}, "results": [
 {"ruleId": "G1", "message": {"text": "Injection"}, "locations": [{"physicalLocation": {"artifactLocation": {"uri": "file:///work/my%20a.go"}, "region": {"startLine": 1}}}]},
 {"ruleId": "S2", "level": "note", "message": {"text": "No place"}},
 {"ruleId": "S3", "suppressions": [{"kind": "inSource"}], "message": {"text": "Hushed"}}]}]}`

func TestLinterOutput(t *testing.T) {
	fromSARIF := []string{". low S2: No place", "my a.go:1 critical G1: Injection"}
	for name, c := range map[string]struct {
		worker.Output
		found   []string
		problem string
	}{
		"sarif":           {worker.Output{Stdout: []byte(sarif), Exit: 1}, fromSARIF, ""},
		"sarif, chatter":  {worker.Output{Stdout: []byte("scanning\n" + sarif + "\n2 issues\n")}, fromSARIF, ""},
		"lines":           {worker.Output{Stderr: []byte("# pkg\r\n./my a.go:1:7: error: bad\r\n\x1b[1m/work/my a.go:2\x1b[0m: odd\n12:30:01 done\n"), Exit: 1}, []string{"my a.go:1 high error: bad", "my a.go:2 medium odd"}, ""},
		"clean":           {worker.Output{Stdout: []byte("0 issues\n")}, nil, ""},
		"missing":         {worker.Output{Stderr: []byte("sh: 1: lint: not found"), Exit: 127}, nil, "status 127"},
		"cut short":       {worker.Output{Stdout: []byte(sarif[:90])}, nil, "not a whole SARIF log"},
		"other JSON":      {worker.Output{Stdout: []byte(`[{"filePath": "a.go"}]`)}, nil, "not a whole SARIF log"},
		"not on a branch": {worker.Output{Stdout: []byte("ignored.env:1: a key\n../x.go:1: outside\n")}, nil, "named no file of the branch"},
	} {
		t.Run(name, func(t *testing.T) {
			s := scanOf(files{"my a.go": "one\ntwo\n"})
			s.Linted(config.Linter{Run: "lint"}, c.Output)
			equal(t, list(s.found), c.found)
			equal(t, s.Problems != nil, c.problem != "")
			mentions(t, strings.Join(s.Problems, ""), c.problem)
		})
	}
}

func TestAnItemKeepsItsID(t *testing.T) {
	m := &Manifest{}
	sweep := func(tree files, lint string) string {
		s := scanOf(tree)
		s.Linted(config.Linter{Run: "lint"}, worker.Output{Stdout: []byte(lint)})
		return m.Merge(s, noon, never).String()
	}
	sweep(files{"a.go": "// TODO\n\n\n\n// TODO\nfunc f() // TODO: split\n"}, "a.go:6: complexity 15")
	// The first twin goes, the file is renamed, and everything moves down.
	equal(t, sweep(files{"b.go": "\n\n\n\n\n// TODO\nfunc f() // TODO: split\n"}, "b.go:7: complexity 15"), "0 new, 1 fixed, 3 remaining")
	equal(t, sweep(files{"b.go": "// TODO\nfunc f() // TODO: split\n"}, "b.go:2: complexity 16"), "0 new, 0 fixed, 3 remaining")
	equal(t, sweep(files{"b.go": "func f(x) // TODO: split\n"}, "b.go:1: complexity 16"), "0 new, 1 fixed, 2 remaining")
	equal(t, sweep(files{"b.go": "func f(x) // TODO: split\n// TODO\n// TODO: more\n"}, "b.go:1: complexity 16"), "2 new, 0 fixed, 2 remaining")
	equal(t, list(m.Open()), []string{"DEBT-004 b.go:1 medium complexity 16", "DEBT-002 b.go:2 low TODO", "DEBT-003 b.go:1 low TODO: split", "DEBT-005 b.go:3 low TODO: more"})
}

func TestIDsSurviveRandomEdits(t *testing.T) {
	random, m := rand.New(rand.NewPCG(1, 2)), &Manifest{}
	var lines []string
	ids := map[string]string{}
	for step := range 50 {
		lines = slices.Insert(lines, random.IntN(len(lines)+1), fmt.Sprint("# TODO: ", step), "code")
		random.Shuffle(len(lines), func(i, j int) { lines[i], lines[j] = lines[j], lines[i] })
		lines = lines[random.IntN(3):]
		cut := random.IntN(len(lines) + 1)
		r := m.Merge(scanOf(files{"a.sh": strings.Join(lines[:cut], "\n"), "b.sh": strings.Join(lines[cut:], "\n")}), noon, never)
		var err error
		m, err = parse(m.encode(r))
		equal(t, err, nil)
		equal(t, len(m.Open()), strings.Count(strings.Join(lines, ""), "TODO"))
		for _, it := range m.Open() {
			if id, seen := ids[it.Title]; seen {
				equal(t, it.ID, id)
			}
			ids[it.Title] = it.ID
		}
	}
}

func TestAnotherProgramsManifestIsCarriedOn(t *testing.T) {
	m, err := parse(sample(t))
	equal(t, err, nil)
	s := scanOf(files{"db.sh": "# TODO: taxes\n\n\n  query  \"$input\"\n# FIXME: [x](http://a) <img>\n"})
	equal(t, s.Known(m, never)[0], "DEBT-007 db.sh:4 Builds SQL from <input> in the café")
	r := m.Merge(s, noon, never)
	r.Cycles = 5
	equal(t, r.String(), "1 new, 1 fixed, 1 remaining")
	top := t.TempDir()
	equal(t, m.Save(top, r), nil)
	written, _ := os.ReadFile(filepath.Join(top, api.DebtManifestPath))
	mentions(t, strings.Join(strings.Fields(string(written)), " "),
		`{ "$schema": "./debt.schema.json", "version": "1.0", "lastSweep": "2026-03-04T12:00:00Z",`, `"totalCycles": 45, "lastSweepCycle": 45, "autoFixLevel": "none", "owner": "nightly"`,
		`{ "title": "Builds SQL from <input> in the café", "id": "DEBT-007", "ticket": { "number": 12345678901234567890 }, "category": "security", "severity": "High", "file": "./db.sh", "line": 4,`,
		`"status": "wontfix"`, `"id": "DEBT-010"`, `"total": 4, "bySeverity": { "critical": 0, "high": 1, "medium": 1, "low": 0 }`, `"resolved": 1, "outstanding": 2`)
	report, _ := os.ReadFile(filepath.Join(top, api.DebtReportPath))
	mentions(t, string(report), "## New (1)\n\n### medium\n\n- **DEBT-010** FIXME: \\[x\\](http://a) \\<img\\>", "## Fixed (1)", "## Remaining (1)")
}

func TestABrokenManifestIsRefused(t *testing.T) {
	for content, want := range map[string]string{
		"{\n\"items\": [,]}": "line 2", `[]`: "not a JSON object", `{"tasks": []}`: `no list of "items"`, `{"items": [1]}`: "item 1",
		`{"items": [{"title": "x"}]}`: `no "id"`, `{"items": [{"id": "a"}, {"id": "a"}]}`: "items 1 and 2", "{\"items\": [], \"a\": \"\xe9\"}": "not UTF-8",
	} {
		_, err := parse([]byte(content))
		mentions(t, fmt.Sprint(err), want)
	}
}

func TestAnUnknownSeverityIsNamed(t *testing.T) {
	m, _ := parse([]byte(`{"items": [{"id": "a", "severity": " High"}, {"id": "b", "severity": "hihg"}]}`))
	equal(t, m.Warnings(), []string{api.DebtManifestPath + `: b: severity is "hihg"; use one of: critical, high, medium, low`})
}

func TestTheFilesStayInsideTheCheckout(t *testing.T) {
	top, outside := t.TempDir(), t.TempDir()
	equal(t, os.Symlink(outside, filepath.Join(top, "docs")), nil)
	equal(t, (&Manifest{}).Save(top, &Result{}) != nil, true)
	entries, _ := os.ReadDir(outside)
	equal(t, len(entries), 0)
}

func TestAnAgentsItemEndsByItsWordOrByItsFix(t *testing.T) {
	m := &Manifest{}
	sweep := func(block string, landed bool) string {
		s := scanOf(files{"a.go": "one\ntwo\n"})
		if err := s.Reported([]byte(block)); err != nil {
			return err.Error()
		}
		return m.Merge(s, noon, func(string) bool { return landed }).String()
	}
	const one, two = `{"title": "One", "severity": "high", "file": "a.go", "line": 1}`, `{"title": "Two", "severity": "LOW", "effort": "small"}`
	mentions(t, sweep(`{"items": [{"title": "x", "severity": "grave"}, {"severity": "low"}]}`, false), `severity is "grave"`, "item 2", "no title")
	mentions(t, sweep(`{}`, false), `needs "items"`)
	equal(t, sweep(`{"items": [`+one+`,`+two+`]}`, false), "2 new, 0 fixed, 0 remaining")
	equal(t, sweep(`{"items": [{"title": "Reworded", "severity": "low", "file": "a.go", "line": 1}]}`, false), "0 new, 0 fixed, 2 remaining")
	m.Items[1].LinkedTask = "fix"
	equal(t, sweep(`{"items": [`+one+`]}`, true), "0 new, 0 fixed, 2 remaining")
	equal(t, sweep(`{"items": [], "resolved": ["debt-001"]}`, true), "0 new, 2 fixed, 0 remaining")
}

func TestOnlyEasyItemsDownToTheLevelGetOneTask(t *testing.T) {
	m, n := &Manifest{}, 0
	for _, severity := range slices.Backward(config.DebtSeverities) {
		for _, effort := range config.DebtEfforts {
			it := &Item{}
			it.ID, it.Severity, it.Effort, it.Title = severity, severity, effort, effort
			m.Items = append(m.Items, it)
		}
	}
	fix := func(level string, limit int) (got []string) {
		r := &Result{Level: level}
		for _, task := range m.Fix(r, limit, Queue{Priorities: []string{"H", "M", "L", ""}, NewID: func(string) string { n++; return fmt.Sprint(n) }, Knows: func(id string) bool { return id != "1" }}) {
			got = append(got, task.Priority+" "+task.Description)
		}
		return append(got, fmt.Sprint(r.Deferred, " wait"))
	}
	equal(t, slices.Concat(fix("", 9), fix(config.NoDebtFix, 9)), []string{"0 wait", "0 wait"})
	equal(t, fix("high", 3), []string{"H Fix critical: trivial", "H Fix critical: low", "H Fix high: trivial", "1 wait"})
	// The first task never reached the queue.
	equal(t, fix("medium", 9), []string{"H Fix critical: trivial", "H Fix high: low", "M Fix medium: trivial", "M Fix medium: low", "0 wait"})
}

func TestTooManyFindingsFixNothing(t *testing.T) {
	m := &Manifest{}
	m.Merge(scanOf(files{"z.sh": "# TODO: last"}), noon, never)
	r := m.Merge(scanOf(files{"a.sh": strings.Repeat("# FIXME: x\n", maxFindings), "z.sh": "# TODO: last"}), noon, never)
	equal(t, r.String(), "2000 new, 0 fixed, 1 remaining")
	mentions(t, r.Problems[0], "2001 findings")
}

// FuzzInputs checks that whatever is read gives a manifest that reads back.
func FuzzInputs(f *testing.F) {
	for _, seed := range []string{string(sample(f)), sarif, "a.go:1: x // TODO: y", `{"items": [{"title": "x", "severity": "low", "file": "a.go", "line": 1}]}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		m, err := parse([]byte(text))
		if err != nil {
			m = &Manifest{}
		}
		s := scanOf(files{"a.go": text})
		s.Linted(config.Linter{Run: "lint"}, worker.Output{Stdout: []byte(text)})
		_ = s.Reported([]byte(text))
		r := m.Merge(s, noon, never)
		again, err := parse(m.encode(r))
		equal(t, err, nil)
		equal(t, list(again.Items), list(m.Items))
	})
}

func TestASweepKeepsTheManifestsModeAndLink(t *testing.T) {
	top := t.TempDir()
	private := filepath.Join(top, "private.json")
	equal(t, os.MkdirAll(filepath.Join(top, "docs/planning"), 0o755), nil)
	equal(t, os.WriteFile(private, []byte(`{"items": []}`), 0o600), nil)
	equal(t, os.Symlink("../../private.json", filepath.Join(top, api.DebtManifestPath)), nil)
	equal(t, (&Manifest{}).Save(top, &Result{At: noon}), nil)
	content, _ := os.ReadFile(private)
	mentions(t, string(content), "lastSweep")
	info, _ := os.Stat(private)
	equal(t, info.Mode().Perm(), 0o600)
}

func TestASubmodulesDebtIsPassedOver(t *testing.T) {
	s := scanOf(files{"lib": "", "a.go": "x\n"})
	s.Linted(config.Linter{Run: "lint"}, worker.Output{Stdout: []byte("/work/lib/deep/b.go:1: bad\n"), Exit: 1})
	equal(t, s.Reported([]byte(`{"items": [{"title": "Theirs", "severity": "low", "file": "lib/b.go"}, {"title": "Ours", "severity": "low", "file": "a.go"}]}`)), nil)
	equal(t, append(list(s.found), s.Problems...), []string{"a.go low Ours"})
}
