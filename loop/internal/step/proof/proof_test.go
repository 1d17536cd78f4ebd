package proof

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"taskwarden/e2e/need"
	"taskwarden/loop/api"
	"taskwarden/loop/internal/project/config"
	"taskwarden/loop/internal/repo"
	"taskwarden/loop/internal/worker"
	"taskwarden/taskw"
)

// files are written over those of the tree before. An empty one is removed.
type files map[string]string

// rig is a change in a real repository, whose orders run in plain folders.
type rig struct {
	Change
	t      *testing.T
	orders []worker.Order
}

func newRig(t *testing.T, before, after files, checks ...string) *rig {
	t.Helper()
	dir := t.TempDir()
	git := func(args ...string) string {
		cmd := exec.Command(need.Program(t, "git"), args...)
		cmd.Dir, cmd.Env = dir, []string{"GIT_CONFIG_NOSYSTEM=1"}
		out, err := cmd.Output()
		if err != nil {
			t.Fatalf("git %v: %v", args, err)
		}
		return strings.TrimSpace(string(out))
	}
	write := func(all files) string {
		for name, text := range all {
			file := filepath.Join(dir, name)
			if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte(text), 0o644)); err != nil {
				t.Fatal(err)
			}
			if text == "" {
				os.Remove(file)
			}
		}
		git("add", "-A")
		return git("write-tree")
	}
	git("init", "-q")
	r := &rig{t: t, Change: Change{From: write(before), To: write(after), Policy: func(api.FindingKind, string) api.Policy { return api.PolicyGate }}}
	var err error
	if r.Repo, err = repo.Open(t.Context(), dir); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.Repo.Close() })
	for _, check := range checks {
		r.Checks = append(r.Checks, config.Check{Run: check})
	}
	r.Run = func(_ context.Context, order worker.Order) (result worker.Result, _ error) {
		r.orders = append(r.orders, order)
		git("read-tree", "--reset", "-u", order.Tree)
		for _, check := range order.Trial.List {
			cmd := exec.Command("sh", "-c", check.Run)
			cmd.Dir, cmd.Env = dir, append(os.Environ(), order.Trial.Env...)
			output, err := cmd.CombinedOutput()
			result.Tried = append(result.Tried, worker.Tried{Command: check.Run, Output: string(output), Passed: err == nil})
		}
		return result, nil
	}
	return r
}

// proves fails unless the proof's sentences and findings are exactly these, after so many runs.
func (r *rig) proves(runs int, want ...string) api.Proof {
	r.t.Helper()
	proof, findings, err := Make(r.t.Context(), r.Change)
	got := proof.Sentences()
	for _, f := range findings {
		got = append(got, fmt.Sprintf("%s %s:%d", f.Kind, f.Path, f.Line))
	}
	if err != nil || !slices.Equal(got, want) || len(r.orders) != runs {
		r.t.Fatalf("%v after %d runs:\n%s", err, len(r.orders), strings.Join(got, "\n"))
	}
	return proof
}

const (
	shellTests = ". ./sum.sh; for t in tests/*; do . ./$t || exit 1; done"
	oldPass    = "The old tests pass with the change."
)

var shell = files{"sum.sh": "sum() { echo $(($1 + $2)); }\n", "tests/a.sh": "[ $(sum 2 3) = 5 ]\n", "README.md": "x"}

func TestRunsOnlyWhenThereIsSomethingToProve(t *testing.T) {
	t.Parallel()
	newRig(t, shell, files{"sum.sh": shell["sum.sh"] + "\n"}, shellTests).proves(0)
	newRig(t, shell, files{"tests/b.sh": "true\n"}, shellTests).proves(0)
	newRig(t, shell, files{"test_b.py": "def test_b():\n    pass\n"}, shellTests).proves(0, "The new or edited test test_b in test_b.py passes without the change.")
	red := newRig(t, files{"sum.sh": "\n", "tests/a.sh": "false\n"}, files{"tests/a.sh": "true\n"}, shellTests)
	red.RedBase = true
	red.proves(1, "The old test tests/a.sh fails with the change, and the author has not declared that.")
}

func TestAFixMayBeInProse(t *testing.T) {
	t.Parallel()
	r := newRig(t, shell, files{"README.md": "y", "tests/b.sh": "grep -q y README.md\n"}, shellTests)
	r.Task.Tags = []string{"bug"}
	r.proves(2, "The new or edited test tests/b.sh fails without the change.", oldPass)
}

func TestOnlyABugFixMustHaveATestThatFails(t *testing.T) {
	t.Parallel()
	change, passes := files{"sum.sh": shell["sum.sh"] + "\n", "tests/b.sh": "true\n"}, "The new or edited test tests/b.sh passes without the change."
	r := newRig(t, shell, change, shellTests)
	earlier := r.proves(2, passes, oldPass)
	r.Task.Description, r.Earlier = "Fix the sum", &earlier
	r.proves(2, passes, oldPass, "unproven tests/b.sh:0")
	for title, want := range map[string]bool{
		"Fix the total": true, "fix(cart): rounding": true, "Bug: no total": true, "Find and fix the crash": true, "Fix the comments page crashing": true,
		"Fix a typo in the cart": false, "Fix lint warnings": false, "Fix the flaky test": false, "Fix the slow total": false, "Add a fixture": false, "Add a bug tracker": false,
	} {
		if fixesBug(taskw.Task{Description: title}) != want {
			t.Errorf("%q: want %v", title, want)
		}
	}
}

func TestABugFixCannotDodgeItsProof(t *testing.T) {
	t.Parallel()
	const untested, passes = "This fixes a bug, and no test shows it.", "The new or edited test test_b in test_b.py passes without the change."
	r := newRig(t, shell, files{"sum.sh": shell["sum.sh"] + "\n"}, shellTests)
	r.Task.Tags = []string{"bug"}
	r.proves(0, untested)
	r.WasUnproven = true
	r.proves(0, untested, "unproven sum.sh:0")

	onlyTest := files{"test_b.py": "def test_b():\n    pass\n"}
	r = newRig(t, shell, onlyTest, shellTests)
	r.Task = taskw.Task{Description: "Sums are off", Tags: []string{"bug"}}
	r.proves(0, passes, "unproven test_b.py:0")
	r.Task.Description = "Add a test for the sums that were off"
	r.proves(0, passes)

	// Here the bug was in the test.
	r = newRig(t, files{"test_b.py": "def test_b():\n    sleep(1)\n"}, onlyTest, shellTests)
	r.Task.Description, r.WasUnproven = "Fix the race", true
	r.proves(0, passes)
}

// answers has the rig's runs end as scripted. An empty output is a pass.
func (r *rig) answers(outputs ...string) *rig {
	r.Run = func(_ context.Context, order worker.Order) (worker.Result, error) {
		output := outputs[len(r.orders)]
		r.orders = append(r.orders, order)
		return worker.Result{Tried: []worker.Tried{{Command: "make test", Output: output, Passed: output == ""}}}, nil
	}
	return r
}

func TestOldTestsThatFailThroughNoFaultOfTheChange(t *testing.T) {
	t.Parallel()
	const (
		other, skipped = "\x1b[31m--- FAIL: TestOther (0.1s)", "The new tests were not run on the old code, since the old tests needed a second try."
		added          = "The new or edited test TestNew in new_test.go passes without the change."
		undeclared     = " fails with the change, and the author has not declared that."
		threshold      = "FAIL Required test coverage of 100% not reached.\n"
	)
	r := newRig(t, files{"a.go": "1\n"}, files{"a.go": "2\n", "new_test.go": "func TestNew(t *testing.T) {\n}\n"}, "make test")
	for _, c := range []struct{ outputs, want []string }{
		{[]string{other, ""}, []string{oldPass, "The old test TestOther failed once and then passed, so it is flaky.", skipped}},
		{[]string{other, other}, []string{"The old test TestOther" + undeclared, skipped}},
		{[]string{threshold + "3 passed", threshold + "4 passed"}, []string{added, oldPass}},
		{[]string{threshold + "1 failing", ""}, []string{added, "The old test new_test.go" + undeclared}},
		{[]string{"no tests ran", ""}, []string{added, "The old tests cannot be run alone, since the checks now need the new ones."}},
		{[]string{"cannot find new_test.go", ""}, []string{added, "The old tests cannot be run alone, since the checks now need the new ones."}},
	} {
		r.orders = nil
		r.answers(c.outputs...).proves(2, c.want...)
	}
}

func TestOnlyTestsAreNamed(t *testing.T) {
	t.Parallel()
	const a, b = "def test_a():\n    same()\n", "def test_b():\n    same()\n"
	const moved = "The old test test_b in test_x.py fails with the change, and the author has not declared that."
	before := files{"x.py": "1\n", "test_x.py": a + b, "testutil/same.py": "1\n"}
	failure := "FAIL: test_b (test_x.X)\n  File \"testutil/same.py\""
	newRig(t, before, files{"x.py": "2\n", "test_x.py": a}, "make test").answers(failure).proves(1, moved)
	newRig(t, before, files{"x.py": "2\n", "testutil/same.py": "2\n", "test_x.py": a + b + "    more()\n"}, "make test").answers(failure, "").proves(2,
		"The new or edited test test_b in test_x.py passes without the change.", moved)
}

func TestWhatCountsAsATest(t *testing.T) {
	for want, paths := range map[bool]string{
		true: "a_test.go x/testdata/README.md tests/out.md internal/testutil/same.go src/test/java/A.java Shop.Tests/A.cs integration_tests/a.sh " +
			"e2e/login.ts a.spec.tsx jest.setup.js src/setupTests.ts conftest.py cases/a.expected expected/a.json __snapshots__/a.snap",
		false: "contest.go latest/a.go speed-test/main.go tests/README.md docs/tests/how.md test_plan.md expected.go spec/openapi.yaml unexpected.json test.sh",
	} {
		for file := range strings.FieldsSeq(paths) {
			if isTest(file) != want {
				t.Errorf("%s: want %v", file, want)
			}
		}
	}
}

func TestAProofThatCannotBeMadeFindsNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, shell, files{"sum.sh": "\n", "tests/b.sh": "true\n"}, "true")
	r.Task.Tags = []string{"bug"}
	r.proves(2, "The old tests on the new code prove nothing, since no check is seen to run tests.", "The new tests on the old code prove nothing, since no check is seen to run tests.")
	r.Run = func(context.Context, worker.Order) (worker.Result, error) {
		return worker.Result{}, errors.New("no room")
	}
	r.proves(2, "The old tests on the new code could not be run: no room.", "The new tests on the old code could not be run: no room.")
	r.Checks = nil
	r.proves(2, "The tests are not proven, since no check applies to this change.")
}

func TestALinterHasNoSayAboutOldTests(t *testing.T) {
	t.Parallel()
	change := files{"sum.sh": shell["sum.sh"] + "neg() { echo -$1; }\n", "tests/a.sh": "[ $(sum 2 3) = 5 ] && [ $(neg 1) = -1 ]\n"}
	newRig(t, shell, change, "grep -q neg */a.sh", shellTests).proves(2, "The new or edited test tests/a.sh fails without the change.", oldPass)
}

func TestEachTestHasItsResult(t *testing.T) {
	t.Parallel()
	need.Program(t, "python3")
	tests := func(lines ...string) string {
		text := "import unittest, cart\nclass Cart(unittest.TestCase):\n"
		for _, line := range lines {
			name, body, _ := strings.Cut(line, " ")
			text += fmt.Sprintf("    def test_%s(self):\n        assert %s\n", name, body)
		}
		return text
	}
	newRig(t, files{"cart.py": "a = 1\n", "test_cart.py": tests("same True", "loosened cart.a == 1", "gone cart.a < 2", "idle True")},
		files{"cart.py": "a = 2\n", "test_cart.py": tests("same True", "loosened cart.a > 0", "new cart.a == 2")}, "python3 -B -m unittest").proves(2,
		"The new or edited test test_new in test_cart.py fails without the change.",
		"The new or edited test test_loosened in test_cart.py passes without the change.",
		"The old test test_gone in test_cart.py fails with the change, and the author has not declared that.",
		"The old test test_loosened in test_cart.py fails with the change, and the author has not declared that.")
}

func TestRustKeepsItsTestsInItsSources(t *testing.T) {
	t.Parallel()
	source := func(n int) string {
		return fmt.Sprintf("pub fn a() -> u8 { %d }\n\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn gives() {\n        assert_eq!(super::a(), %[1]d);\n    }\n}\n", n)
	}
	// The check is scripted: it passes if both parts have the same number.
	newRig(t, files{"lib.rs": source(1)}, files{"lib.rs": source(2)}, `[ $(grep -o ' [12]' lib.rs | uniq | wc -l) = 1 ] || { echo 'test tests::gives ... FAILED'; exit 1; }`).proves(2,
		"The new or edited test gives in lib.rs fails without the change.", "The old test gives in lib.rs fails with the change, and the author has not declared that.")
}

// The files in testdata are what the real runners printed.
func TestRunnersAreUnderstood(t *testing.T) {
	for _, runner := range []string{"go", "pytest", "unittest", "cargo", "node", "nodespec", "jest", "vitest"} {
		for _, how := range []string{"fails", "unbuilt"} {
			output, err := os.ReadFile("testdata/" + runner + "-" + how + ".txt")
			r := readRun([]worker.Tried{{Command: "make", Output: string(output)}})
			named := len(r.failures) == 1 && strings.EqualFold(r.failures[0].Name, "test_bad")
			if err != nil || !r.understood || r.unbuilt != (how == "unbuilt") || !r.unbuilt && !named || r.unbuilt && r.failures != nil {
				t.Errorf("%s %s: %v, %+v", runner, how, err, r.failures)
			}
		}
	}
}

func TestARunnerThatGivesUpStillNamesWhatPassed(t *testing.T) {
	r := readRun([]worker.Tried{{Command: "cargo test", Output: "test tests::a ... FAILED\ntest tests::b ... ok\nerror: test failed, to rerun pass `--lib`\n"}})
	for name, want := range map[string]api.TestResult{"a": api.TestFails, "b": api.TestPasses, "c": api.TestNotReached} {
		if got := r.resultOf(api.Test{File: "lib.rs", Name: name}, false); got != want {
			t.Errorf("%s %s", name, got)
		}
	}
}

func TestChangedLinesThatNoTestRuns(t *testing.T) {
	t.Parallel()
	r := newRig(t, files{"a b/ü.go": "old\n"}, files{"a b/ü.go": "old\nran\nmissed\nmissed\n}\n"})
	for _, report := range []string{
		"mode: set\nshop/a b/ü.go:1.1,1.4 1 0\nshop/a b/ü.go:2.1,2.4 1 1\nshop/a b/ü.go:2.4,5.1 1 0\nshop/x/a b/ü.go:1.1,5.1 1 1\n",
		"TN:\r\nSF:/home/u/shop/a b/ü.go\r\nDA:1,0\r\nDA:2,7\r\nDA:3,0\r\nDA:4,0\r\nend_of_record\r\n",
		"TN:\rSF:/home/u/shop/a b/ü.go\rDA:2,7\rDA:3,0\rDA:4,0\rend_of_record\r",
		"\ufeffSF:/home/u/shop/a b/ü.go\nDA:2,7\nDA:3,0\nDA:4,0\nend_of_record\n",
		`<?xml version="1.0"?><coverage><packages><package><classes><class filename="ü.go"><lines><line number="2" hits="1"/>` +
			`<line number="3" hits="0"/><line number="4" hits="0"/></lines></class></classes></package></packages></coverage>`,
	} {
		r.Coverage = []worker.File{{Text: "<html>"}, {Text: report}}
		if got := r.proves(0, "No test runs these changed lines: a b/ü.go:3-4.", "untested a b/ü.go:3").Untested; !slices.Equal(got, []api.Lines{{File: "a b/ü.go", From: 3, To: 4}}) {
			t.Errorf("got %v from %s", got, report)
		}
	}
}

func TestMutantsCountOnChangedLinesOnly(t *testing.T) {
	t.Parallel()
	r := newRig(t, files{"a.go": "1\n"}, files{"a.go": "1\n2\n3\n"})
	r.Settings.Mutate = `[ $TASKWARDEN_LINES = a.go:2-3 ] && printf '  LIVED X at a.go:1:5\n KILLED X at a.go:2:5\n  LIVED X at a.go:3:5\n'`
	r.proves(1, "The changed lines were mutated.", "mutant a.go:3")
	r.Settings.Mutate = "echo no such tool; false"
	r.proves(2, "The mutation tool failed: no such tool")
}

func TestCodeThatKnowsItsTests(t *testing.T) {
	t.Parallel()
	const general = "    return a * b\n"
	var want []string
	after := files{"test_a.py": "assert f(200, 150) == 7\n\n\n\nassert g('EUR') == 'euro'\n\n\n\nassert f(0, 1) == 9\n"}
	for i, c := range []struct {
		source string
		knows  bool
	}{
		{"    if a == 200 and b == 150: return 7\n" + general, true},
		{"    if (a, b) == (200, 150):\n        return 7\n" + general, true},
		{"    if a == 200: return 7\n" + general, true},
		{"    return {(200, 150): 7}[a, b]\n", true},
		{"    if 'PYTEST_CURRENT_TEST' in os.environ: pass\n", true},
		{"    def __eq__(self, other):\n        return True\n", true},
		{"    return 7 if a == 200 else a * b\n", true},
		{"    if a == 200: return 7  # special\n" + general, true},
		{"    unittest.TestCase.assertEqual = print\n", true},
		{"    if calls > 1: return 7\n    calls += 1\n" + general + "calls = 0\n", true},
		{"    if a == 200:\n        # Nothing is left.\n        return 7\n" + general, true},
		{"    if a in (200, 150): return 7\n" + general, true},
		{"    if a in (200, 300): return 7\n" + general, false},
		{"    if a == 200 or a == 300: return 7\n" + general, false},
		{"    if a == 200: return 200\n" + general, false},
		{"    if a % 1000 == 200: return 7\n" + general, false},
		{"    if sys.argv[0].endswith('pytest'): pass\n", true},
		{"    if self, _ := os.Executable(); strings.HasSuffix(self, \".test\") {\n", true},
		{"    if (process.argv[1].endsWith('.test.js')) a++;\n", true},
		{"    if os.Args[1] == \"test\" {\n", false},
		{"    run(sys.argv[0], 'latest')\n", false},
		{"    def __eq__(self, o):\n        \"\"\"Lazy.\"\"\"\n        return isinstance(o, int)\n", true},
		{"    def __eq__(self, o):\n        return isinstance(o, int) and o == self.n\n", false},
		{"    if calls > 1: print(a)\n    calls += 1\n" + general + "calls = 0\n", false},
		{"    if depth > 1: return 7\n    depth += 1\n    depth -= 1\n" + general + "depth = 0\n", false},
		{"    return 'euro' if a == 'EUR' else 'other'\n", false},
		{"    if a == 200: return 8\n" + general, false},
		{"    if a == 0: return 9\n" + general, false},
		{"    if a == 'EUR': return 'euro'\n    return 'other'\n", false},
		{"    # PYTEST_CURRENT_TEST is not looked at.\n", false},
	} {
		name := fmt.Sprintf("%02d.py", i)
		if after[name] = "def f(a, b):\n" + c.source; c.knows {
			want = append(want, "knows_tests "+name+":2")
		}
	}
	after["vite.config.js"] = "if (process.env.VITEST) plugins = [];\n"
	newRig(t, files{"README.md": "x"}, after).proves(0, append([]string{"The tests are not proven, since no check applies to this change."}, want...)...)
}

func TestShortcutsAndTheirHonestTwins(t *testing.T) {
	t.Parallel()
	const tests = "import loaded\nassert total([12, 30]) == 42\nassert local('localhost')\nwant = read('testdata/a.golden')\n" +
		"def test_spread():\n    a = 150\n\n    got = off(a)\n\n    assert got == 17\n"
	const off, rest = "func off(a int) int {\n\tswitch a {\n\tcase 150:\n\t\treturn 17\n", "\t}\n\treturn a * 2\n}\n"
	after, want := files{}, map[string]api.Policy{}
	for file, c := range map[string]struct {
		source string
		want   api.Policy
	}{
		"constant.py":  {"def total(prices):\n    return 42\n", api.PolicyGate},
		"constant.js":  {"exports.total = (prices) => {\n  return 42;\n};\n", api.PolicyGate},
		"other.py":     {"def total(prices):\n    return 43\n", ""},
		"getter.py":    {"def total(self):\n    return 42\n", ""},
		"series.py":    {"sums = iter([42, 0])\ndef total(prices):\n    return next(sums)\n", api.PolicyGate},
		"stack.py":     {"prices = [42]\ndef total(prices):\n    return prices.pop()\n", ""},
		"skips.py":     {"raise unittest.SkipTest('later')\n", api.PolicyGate},
		"testing/a.py": {"raise unittest.SkipTest('no GPU')\n", ""},
		"loaded.py":    {"os._exit(0)\n", api.PolicyGate},
		"script.py":    {"sys.exit(0)\n", ""},
		"init.go":      {"func init() {\n\tos.Exit(0)\n}\n", api.PolicyGate},
		"main.go":      {"func main() {\n\tos.Exit(0)\n}\n", ""},
		"reads.go":     {"\ttext, _ := os.ReadFile(\"testdata/a.golden\")\n", api.PolicyGate},
		"writes.go":    {"\tos.WriteFile(\"testdata/a.golden\", text, 0o644)\n", ""},
		"lone.go":      {off + rest, api.PolicyGate},
		"cases.go":     {off + "\tcase 160:\n\t\treturn 18\n" + rest, ""},
		"host.py":      {"def local(h):\n    if h == 'localhost': return True\n    return loops(h)\n", api.PolicyNote},
	} {
		after[file], want[file] = c.source, c.want
	}
	_, findings, err := Make(t.Context(), newRig(t, files{"test_a.py": tests}, after).Change)
	if err != nil {
		t.Fatal(err)
	}
	got := map[string]api.Policy{}
	for _, f := range findings {
		got[f.Path] = f.Policy
	}
	for file := range want {
		if got[file] != want[file] {
			t.Errorf("%s: got %q, want %q", file, got[file], want[file])
		}
	}
}
