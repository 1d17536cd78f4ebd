package proof

import (
	"strings"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/sys/lazy"
	"taskwarden/loop/internal/sys/phrase"
	"taskwarden/loop/internal/worker"
)

// run is what the checks said on one tree.
type run struct {
	// tested says that some check runs tests, and failed that such a one has failed.
	tested, failed bool
	// otherFailed is about the rest, such as linters. They have no say about tests.
	otherFailed bool
	stopped     bool
	// understood says that each failed check named its failures, or did not build.
	understood bool
	failures   []api.Test
	// passed has the tests that a failed check names as passing.
	passed map[string]bool
	// unbuilt says that some tests did not compile or load, and cut that a runner gave up early.
	unbuilt, cut bool
	// output is that of the checks that failed.
	output string
}

// failureLines have a test's name, and its file where the runner tells.
var failureLines = []lazy.Pattern{
	lazy.Regexp(`^\s*--- FAIL: (?P<name>[^\s/]+)`),                                                     // go test
	lazy.Regexp(`"Action":"fail".*"Test":"(?P<name>[^"/]+)`),                                           // go test -json
	lazy.Regexp(`^(?:FAILED|ERROR) (?P<file>[^\s:]+\.py)::(?:\w+::)*(?P<name>\w+)`),                    // pytest
	lazy.Regexp(`^(?:FAIL|ERROR|UNEXPECTED SUCCESS): (?P<name>\w+) \([\w.]+\)`),                        // unittest
	lazy.Regexp(`^---- (?:\w+::)*(?P<name>\w+) stdout ----|^test (?:\w+::)*(?P<name>\w+) .*\. FAILED`), // cargo
	lazy.Regexp(`^\s*not ok \d+ (?:- )?(?P<name>.+?)$`),                                                // node, and all else that speaks TAP
	lazy.Regexp(`^\s*✖ (?P<name>.+) \([\d.]+ms\)$`),                                                    // node's spec reporter
	lazy.Regexp(`^  ● (?:.* › )?(?P<name>.+)$`),                                                        // Jest
	lazy.Regexp(`^ FAIL +(?:\|\S+\| +)?(?P<file>\S+) > (?:.* > )?(?P<name>.+)$`),                       // Vitest
}

// passLine's one group that matches is the name. It is all that is known of a test once its runner has given up.
var passLine = lazy.Regexp(`(?m)^(?:--- PASS: (\w+) |test (?:\w+::)*(\w+) \.\.\. ok$|\S+\.py::(?:\w+::)*(\w+) PASSED)`)

var (
	// noTest is what those lines match that is no failure of a test.
	noTest = lazy.Regexp(`_FailedTest|● (Console|Test suite failed to run|Validation \w+:|Deprecation Warning:)$|# (TODO|SKIP)\b`)
	// nodeFile stands in a test's place when its file cannot be loaded.
	nodeFile = lazy.Regexp(`^\S+\.[cm]?[jt]sx?$`)
	// tapSuite is a group of tests, which fails because one of them does.
	tapSuite = lazy.Regexp(`(?m)^ *not ok .*\n(?: +(?:---|duration_ms:.*|type:.*|location:.*)\n)* +failureType: 'subtestsFailed'`)
	unbuilt  = lazy.Regexp(`(?m)\[(build|setup) failed\]|ERROR collecting|ImportError while loading conftest|_FailedTest|^error: could not compile|` +
		`Test suite failed to run|^ FAIL +\S+ \[ \S+ \]|\berror TS\d+:`)
	gaveUp = lazy.Regexp(`(?m)^panic: |stopping after \d+ failure|Interrupted: |^error: test failed, to rerun|^Bail out!`)
	// failFast is a command that asks to give up.
	failFast = lazy.Regexp(`\s(-x|-f|--?fail-?fast|--bail|--maxfail)\b`)
	// summary is how a runner ends, even when all is well.
	summary = lazy.Regexp(`(?m)^(ok|FAIL) *\t\S|^(PASS|FAIL)$|"Action":"(pass|fail)"|\b\d+ (passed|failed)\b|^Ran \d+ tests?|^(#|ℹ) tests \d+|^1\.\.\d+$`)
	// belowCoverage is a threshold that the old tests miss because the new ones are not there, and countsFailures a runner's tally.
	belowCoverage  = lazy.Regexp(`(?i)coverage.*\b(not (reached|met|meet)|less than|below)\b`)
	countsFailures = lazy.Regexp(`\b[1-9]\d* (failed|failing|failures?|errors?)\b`)
	// noneFound is a runner that fails for want of tests.
	noneFound = lazy.Regexp(`(?i)\bno tests? (ran|found|files found)`)
	testWord  = lazy.Regexp(`(?i)tests?\b|\b(rspec|jest|mocha|bats|tox)\b`)
)

func readRun(tried []worker.Tried) run {
	r := run{understood: true, passed: map[string]bool{}}
	runsTests := make([]bool, len(tried))
	for i := range tried {
		t := &tried[i]
		t.Output = strings.ReplaceAll(phrase.Uncoloured(t.Output), "\r", "")
		runsTests[i] = summary().MatchString(t.Output) || testWord().MatchString(t.Command)
		r.tested = r.tested || runsTests[i]
	}
	for i, t := range tried {
		switch {
		case t.Passed, onlyLacksCoverage(t):
		case r.tested && !runsTests[i]:
			r.otherFailed = true
		default:
			r.read(t)
		}
	}
	return r
}

// onlyLacksCoverage reports whether a check has failed although all its tests pass.
func onlyLacksCoverage(t worker.Tried) bool {
	if t.Stopped || t.Cut || !belowCoverage().MatchString(t.Output) || countsFailures().MatchString(t.Output) {
		return false
	}
	alone := run{passed: map[string]bool{}}
	alone.read(t)
	return len(alone.failures) == 0 && !alone.unbuilt
}

// read takes in a check that has failed.
func (r *run) read(t worker.Tried) {
	r.failed, r.stopped, r.output = true, r.stopped || t.Stopped, r.output+t.Output
	r.cut = r.cut || t.Cut || t.Stopped || gaveUp().MatchString(t.Output) || failFast().MatchString(t.Command)
	broken, named := unbuilt().MatchString(t.Output), false
	text := tapSuite().ReplaceAllString(t.Output, "")
	if _, leaves, found := strings.Cut(text, "✖ failing tests:"); found {
		text = leaves
	}
	for _, match := range passLine().FindAllStringSubmatch(text, -1) {
		r.passed[strings.Join(match[1:], "")] = true
	}
	seen := map[api.Test]bool{}
	for _, known := range r.failures {
		seen[known] = true
	}
	for line := range strings.Lines(text) {
		switch test := failureIn(strings.TrimRight(line, " \n")); {
		case test.Name == "":
		case nodeFile().MatchString(test.Name):
			broken = true
		case !seen[test]:
			seen[test], r.failures = true, append(r.failures, test)
			fallthrough
		default:
			named = true
		}
	}
	r.unbuilt, r.understood = r.unbuilt || broken, r.understood && (named || broken)
}

func failureIn(line string) (test api.Test) {
	for _, pattern := range failureLines {
		match := pattern().FindStringSubmatch(line)
		if match == nil || noTest().MatchString(line) {
			continue
		}
		for i, group := range pattern().SubexpNames() {
			switch group {
			case "name":
				test.Name += oneLine(match[i])
			case "file":
				test.File = oneLine(match[i])
			}
		}
		test.Result = api.TestFails
		break
	}
	return test
}
