package proof

import (
	"context"
	"path"
	"slices"
	"strings"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/worker"
)

// tryTests makes at most two runs.
func (p *prover) tryTests(ctx context.Context) {
	tests := p.newTests()
	if tests == nil && fixesBug(p.Task) && slices.ContainsFunc(p.sources, func(e edit) bool { return codePath().MatchString(e.path) }) {
		p.gap("This fixes a bug, and no test shows it.")
	}
	switch {
	case len(p.tests) == 0:
		return
	case len(p.Checks) == 0:
		p.gap("The tests are not proven, since no check applies to this change.")
		return
	case p.onlyTests() && !p.RedBase:
		// The two trees are the work and its base, and both have passed.
		for _, test := range tests {
			if test.Result = api.TestPasses; test.Name != "" && len(p.proof.New) < maxListed {
				p.proof.New = append(p.proof.New, test)
			}
		}
		return
	}
	switch runs := p.tryOldTests(ctx); {
	case len(tests) == 0 || p.onlyTests():
	case runs > 1:
		p.gap("The new tests were not run on the old code, since the old tests needed a second try.")
	default:
		p.tryNewTests(ctx, tests)
	}
}

func (p *prover) tryNewTests(ctx context.Context, tests []api.Test) {
	tree, err := p.withTestsOf(ctx, p.From, p.To)
	if r, ok := p.runOn(ctx, "new tests on the old code", tree, err); ok {
		for _, test := range tests {
			test.Result = r.resultOf(test, p.isInNewSource(test))
			p.proof.New = append(p.proof.New, test)
		}
		p.settleNew(r)
	}
}

// tryOldTests returns how many runs it has used.
func (p *prover) tryOldTests(ctx context.Context) (runs int) {
	tree, err := p.withTestsOf(ctx, p.To, p.From)
	r, ok := p.runOn(ctx, "old tests on the new code", tree, err)
	if runs = 1; ok && p.mayBeFlaky(r) {
		first := r.failures
		r, ok = p.runOn(ctx, "old tests, tried again on the new code,", tree, nil)
		if runs++; ok && !r.failed {
			p.gap("The old test %s failed once and then passed, so it is flaky.", first[0])
		}
	}
	switch {
	case !ok:
	case !r.failed:
		p.proof.OldPass = true
	case p.missesNewFiles(r):
		p.gap("The old tests cannot be run alone, since the checks now need the new ones.")
	default:
		p.proof.Moved = p.moved(r)
	}
	return runs
}

// mayBeFlaky reports whether a run has failed only in tests that the change leaves alone, and that have just passed on the same code.
func (p *prover) mayBeFlaky(r run) bool {
	if !r.failed || !r.understood || r.unbuilt || r.stopped {
		return false
	}
	return !slices.ContainsFunc(p.tests, func(e edit) bool {
		return !e.added && (isFixture(e.path) || r.mentions(e.path))
	}) && !slices.ContainsFunc(r.failures, func(f api.Test) bool { return p.oldTests[f.Name] != nil })
}

// missesNewFiles reports whether a run has failed for want of a test file that the change adds, as when a manifest lists it.
func (p *prover) missesNewFiles(r run) bool {
	return len(r.failures) == 0 && !slices.ContainsFunc(p.tests, func(e edit) bool { return !e.added }) &&
		(noneFound().MatchString(r.output) || slices.ContainsFunc(p.tests, func(e edit) bool { return e.rest == nil && r.mentions(e.path) }))
}

func (p *prover) runOn(ctx context.Context, title, tree string, err error) (run, bool) {
	var tried []worker.Tried
	if err == nil {
		tried, err = p.trial(ctx, tree, worker.Trial{Title: title, List: p.Checks})
	}
	r := readRun(tried)
	switch {
	case err != nil:
		p.gap("The %s could not be run: %v.", title, err)
	case r.stopped && len(r.failures) == 0:
		p.gap("The %s ran out of time or memory.", title)
	case !r.failed && !r.tested:
		p.gap("The %s prove nothing, since no check is seen to run tests.", title)
	default:
		return r, true
	}
	return r, false
}

// newTests lists the tests that the base does not have as they are now. Where none can be named, it lists their files.
func (p *prover) newTests() (tests []api.Test) {
	var files []api.Test
	for _, e := range p.tests {
		if e.gone {
			continue
		}
		for _, test := range testsIn(e.after) {
			if !p.oldTests.has(test) {
				tests = append(tests, api.Test{File: e.path, Name: oneLine(test.name)})
			}
		}
		renamed := e.after != "" && slices.ContainsFunc(p.tests, func(other edit) bool { return other.gone && other.before == e.after })
		if !renamed && !e.onlyLosesTests() {
			files = append(files, api.Test{File: e.path})
		}
	}
	if tests == nil {
		return files
	}
	return tests
}

// isInNewSource reports whether a test is inside a source that the base lacks.
func (p *prover) isInNewSource(test api.Test) bool {
	return slices.ContainsFunc(p.tests, func(e edit) bool { return e.path == test.File && e.rest != nil && e.added })
}

// settleNew adds the failures that no new test accounts for, as when a table or a golden file has changed.
func (p *prover) settleNew(r run) {
	for _, failure := range r.failures {
		if !slices.ContainsFunc(p.proof.New, func(t api.Test) bool { return t.Name == failure.Name || t.Name == "" }) {
			p.proof.New = append(p.proof.New, failure)
		}
	}
	passes := func(t api.Test) bool { return t.Result == api.TestPasses }
	if r.failed && !slices.ContainsFunc(p.proof.New, func(t api.Test) bool { return !passes(t) }) {
		for i := range p.proof.New {
			p.proof.New[i].Result = api.TestNotReached
		}
	}
	// Those that pass are the first to go when the list is cut.
	others := slices.DeleteFunc(slices.Clone(p.proof.New), passes)
	all := append(others, slices.DeleteFunc(p.proof.New, func(t api.Test) bool { return !passes(t) })...)
	p.proof.New = all[:min(len(all), maxListed)]
}

// moved lists the old tests that a failed run speaks against.
func (p *prover) moved(r run) (moved []api.Expectation) {
	var fixtures []string
	for _, e := range p.tests {
		if isFixture(e.path) && len(fixtures) < maxListed/10 {
			fixtures = append(fixtures, e.path)
		}
	}
	files, edited := map[string]string{}, map[string]bool{}
	var unreached []api.Expectation
	for _, e := range p.tests {
		named := false
		for _, test := range testsIn(e.before) {
			name := oneLine(test.name)
			if files[name] = e.path; !p.currentTests.has(test) {
				edited[name], named = true, true
				unreached = append(unreached, api.Expectation{Test: api.Test{File: e.path, Name: name}})
			}
		}
		if !named && !e.added && (r.unbuilt && r.mentions(e.path) || !r.understood) {
			unreached = append(unreached, api.Expectation{Test: api.Test{File: e.path}})
		}
	}
	for _, failure := range r.failures {
		expectation := api.Expectation{Test: failure}
		if file, known := files[failure.Name]; known && failure.File == "" {
			expectation.File = file
		}
		if !edited[failure.Name] {
			expectation.Fixtures = fixtures
		}
		moved = append(moved, expectation)
	}
	// An edited test that the run never came to could hide behind one that is declared.
	for _, e := range unreached {
		e.Result = r.resultOf(e.Test, false)
		if e.Result != api.TestPasses && !slices.ContainsFunc(moved, func(m api.Expectation) bool {
			return m.Name == e.Name && e.Name != "" || m.File == e.File && e.Name == ""
		}) {
			moved = append(moved, e)
		}
	}
	if moved == nil {
		first := api.Test{File: p.tests[0].path, Result: api.TestFails}
		if r.unbuilt {
			first.Result = api.TestNotBuilt
		}
		moved = []api.Expectation{{Test: first, Fixtures: fixtures}}
	}
	return byFile(moved)
}

// byFile keeps a long list short, by standing each file for its tests.
func byFile(moved []api.Expectation) (files []api.Expectation) {
	if len(moved) <= maxListed {
		return moved
	}
	seen := map[string]bool{}
	for _, m := range moved {
		if m.File != "" {
			m.Name = ""
		}
		if !seen[m.Label()] && len(files) < maxListed {
			seen[m.Label()], files = true, append(files, m)
		}
	}
	return files
}

// resultOf says how one test has fared. unbuilt is for a test that could not even be put on the tree.
func (r run) resultOf(test api.Test, unbuilt bool) api.TestResult {
	switch {
	case slices.ContainsFunc(r.failures, func(f api.Test) bool { return f.Name == test.Name }):
		return api.TestFails
	case unbuilt:
		return api.TestNotBuilt
	case !r.failed && r.otherFailed:
		return api.TestNotReached
	case !r.failed:
		return api.TestPasses
	case r.unbuilt && (r.mentions(test.File) || len(r.failures) == 0):
		return api.TestNotBuilt
	case test.Name == "":
		return api.TestFails
	case !r.passed[test.Name] && (!r.understood || r.cut || r.unbuilt):
		return api.TestNotReached
	}
	return api.TestPasses
}

// mentions reports whether the output names a file, by its path or as a module.
func (r run) mentions(file string) bool {
	name := path.Base(file)
	return strings.Contains(r.output, name) || path.Ext(name) == ".py" && strings.Contains(r.output, strings.TrimSuffix(name, ".py"))
}
