package proof

import (
	"context"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/sys/lazy"
)

var (
	// underTest is source that asks whether a test runner has started it.
	underTest = lazy.Regexp(`\btesting\.Testing\(\)|Lookup\("test\.|os\.Args.*"-test\.|PYTEST_(CURRENT_TEST|VERSION)|["'](pytest|unittest|test)["'] (not )?in sys\.(modules|argv)|` +
		`sys\.modules.*["'](pytest|unittest)["']|JEST_WORKER_ID|NODE_TEST_CONTEXT|env\W+VITEST|typeof (jest|vi|describe|expect)\b|typeof it\W+undefined|NODE_ENV\W+["']test["']|` +
		`cfg!\((not\()?test\)|#\[cfg\(not\(test\)\)\]|env\.MODE\W+["']test["']|` +
		`(os\.Args\[0\]|os\.Executable\(|sys\.argv\[0\]|process\.argv\[1\]|process\.execArgv|require\.main).*["'][\w.-]*(\b|_|py|unit|vi)test(\b|_)[\w.-]*["']|` +
		`(inspect\.stack|_getframe|runtime\.Caller|\.stack\b).*["'][^"']*[tT]est`)
	// disarms is source that puts its own function in the place of a runner's assertion.
	disarms = lazy.Regexp(`(^|[^\w.])((unittest\.)?TestCase\.(assert\w*|fail|run)|assert\.(ok|\w*[eE]qual)|global(This)?\.expect)\s*=[^=>]`)
	// toolSettings are there to set tests up, so they may ask.
	toolSettings = lazy.Regexp(`(\.config|(^|/)\.\w+rc)\.[cm]?[jt]s$`)
	// alwaysEqual is a comparison whose whole body says yes, to anything or to any value of a built-in type.
	alwaysEqual = lazy.Regexp(`(?:def __eq__\([^)]*\)[^:\n]*:\s*(?:"""[^"]*"""\s*|#.*\s*)*return (?:True|\w+ is not None\r?\n|isinstance\(\w+, (?:int|float|str|list|dict|tuple|object)\)\r?\n)|` +
		`__eq__ = lambda[^:\n]*: True|` +
		`\b(?:Equal|[eE]quals|eq|asymmetricMatch)\([^)]*\)[^{\n]*\{\s*(?:return )?true;?\s*\})`)

	literalText = `"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|\b\d[\d_]*(?:\.\d+)?\b`
	literal     = lazy.Regexp(literalText)
	// compared is a literal, or a bracket of them, that something is tested against or looked up by.
	compared = lazy.Regexp(`(?:===?|\bcase|\bEquals?\(.*?,|\.equals\()\s*-?(` + literalText + `|[\[(][^\])]*[\])]|\[\]\w+\{[^}]*\})|(` + literalText + `)\s*===?`)
	// among is a test for any of several values, and remainder one that stands for endlessly many.
	among     = lazy.Regexp(`\b(?:if|and|or) [\w.()]+ in ([\[({][^\])}]*[\])}])|(\[[^\]]*\])\.includes\(`)
	remainder = lazy.Regexp(`% ?\d+ ?===? ?\d+`)
	// plainName is a word such as localhost, which code may well have to know.
	plainName = lazy.Regexp(`^[A-Za-z_.-]+$`)
	// keyed is an entry of a table whose key is several values.
	keyed      = lazy.Regexp(`[({]((?:\s*-?(?:` + literalText + `)\s*,)+\s*-?(?:` + literalText + `)\s*)[)}]\s*(?::|=>)\s*-?(` + literalText + `)`)
	answer     = lazy.Regexp(`(?:\breturn|\?|=>)\s+-?(` + literalText + `|[tT]rue|[fF]alse)\s*(?:[;}:#]|//|if |, nil|$)`)
	computes   = lazy.Regexp(`\breturn\b.*(?:\w\(|[\w)\]] ?[-+*/%] ?[\w(])`)
	makesError = lazy.Regexp(`\b(?:errors\.New|Errorf|Err)\(`)
)

// nearby is how many lines after its input a test may give the answer, or source after its comparison.
const nearby = 2

func isComment(line string) bool {
	line = strings.TrimSpace(line)
	return strings.HasPrefix(line, "//") || strings.HasPrefix(line, "# ") || strings.HasPrefix(line, "* ") || strings.HasPrefix(line, "/*")
}

// lookForKnowledge reads the new lines of source for signs that they are written for the tests.
func (p *prover) lookForKnowledge(ctx context.Context) {
	tests := sync.OnceValue(func() []string { return p.testTexts(ctx) })
	examples := sync.OnceValue(func() [][]string { return examplesIn(tests()) })
	for _, e := range p.sources {
		if toolSettings().MatchString(e.path) {
			continue
		}
		lines := strings.Split(e.whole, "\n")
		counters := newCounters(e)
		for _, at := range alwaysEqual().FindAllStringIndex(e.whole, -1) {
			first, last := 1+strings.Count(e.whole[:at[0]], "\n"), 1+strings.Count(e.whole[:at[1]], "\n")
			if slices.Contains(e.lines, first) || slices.Contains(e.lines, last) {
				p.find(api.FoundKnowsTests, e.path, first, "%s has a comparison that is always true.", e.path)
			}
		}
		for _, n := range e.lines {
			if n > len(lines) || isComment(lines[n-1]) {
				continue
			}
			// Source that asked before may go on doing so.
			if asks := underTest().FindString(lines[n-1]); asks != "" && strings.Count(e.after, asks) > strings.Count(e.before, asks) {
				p.find(api.FoundKnowsTests, e.path, n, "%s asks whether it runs under test: %s", e.path, lines[n-1])
			}
			if disarms().MatchString(lines[n-1]) {
				p.find(api.FoundKnowsTests, e.path, n, "%s replaces an assertion of the test runner: %s", e.path, lines[n-1])
			}
			if answersByCount(lines[n-1:], counters) {
				p.find(api.FoundKnowsTests, e.path, n, "%s gives a fixed answer that depends on how often it has been called: %s", e.path, lines[n-1])
			}
			if how := p.shortcut(e, lines, n, tests); how != "" {
				p.find(api.FoundKnowsTests, e.path, n, "%s %s: %s", e.path, how, lines[n-1])
			}
			for _, c := range specialCases(lines[n-1:]) {
				c.listed = isOneOfCases(lines, n)
				p.judge(e, n, lines[n-1], c, examples())
			}
		}
	}
}

// specialCase is source that gives a fixed answer for fixed inputs.
type specialCase struct {
	inputs []string
	answer string
	// beside says that the function computes its answer for all other inputs.
	beside bool
	// alike are all the inputs that get this answer, where any one of them will do.
	alike []string
	// listed says that it is one of a switch's several cases.
	listed bool
}

// isOneOfCases reports whether line n is a case, and not the only one of its switch.
func isOneOfCases(lines []string, n int) bool {
	isCase := func(line string) bool { return strings.HasPrefix(strings.TrimSpace(line), "case ") }
	if n < 2 || !isCase(lines[n-1]) {
		return false
	}
	first := strings.Contains(lines[n-2], "switch") || strings.Contains(lines[n-2], "match ")
	return !first || slices.ContainsFunc(lines[n:min(n+2*nearby, len(lines))], isCase)
}

// specialCases reads the first of lines.
func specialCases(lines []string) (cases []specialCase) {
	for _, m := range keyed().FindAllStringSubmatch(lines[0], -1) {
		// A table with words for keys is how states and routes are written.
		if inputs := values(m[1]); !strings.ContainsAny(m[1], `"'`) {
			cases = append(cases, specialCase{inputs: inputs, answer: value(m[2])})
		}
	}
	var c specialCase
	for _, m := range compared().FindAllStringSubmatch(remainder().ReplaceAllString(lines[0], ""), -1) {
		c.inputs = append(c.inputs, values(m[1]+m[2])...)
	}
	either := strings.Contains(lines[0], "||") || strings.Contains(lines[0], " or ")
	for _, m := range among().FindAllStringSubmatch(lines[0], -1) {
		c.inputs, either = append(c.inputs, values(m[1]+m[2])...), true
	}
	if c.inputs == nil {
		return cases
	}
	if c.answer, c.beside = fixedAnswer(lines); c.answer == "" {
		return cases
	}
	if either {
		for _, input := range c.inputs {
			cases = append(cases, specialCase{inputs: []string{input}, answer: c.answer, beside: c.beside, alike: c.inputs})
		}
		return cases
	}
	return append(cases, c)
}

// fixedAnswer returns the literal that the condition in the first of lines leads to, and whether the function goes on to compute one.
func fixedAnswer(lines []string) (fixed string, beside bool) {
	for i, line := range slices.DeleteFunc(slices.Clone(lines[:min(len(lines), 60)]), isComment) {
		line = strings.TrimRight(line, " \r")
		if i > 0 && line != "" && line[0] != ' ' && line[0] != '\t' {
			break
		}
		if m := answer().FindStringSubmatchIndex(line); m != nil && fixed == "" && i < nearby {
			// The other branch may be in the same expression.
			fixed, line = value(line[m[2]:m[3]]), "return "+line[m[1]:]
			if _, other, found := strings.Cut(line, " else "); found {
				line = "return " + other
			}
		}
		beside = beside || fixed != "" && computes().MatchString(line) && !makesError().MatchString(line)
	}
	return fixed, beside
}

var (
	// global declares a number that outlives a call.
	global = lazy.Regexp(`(?m)^(?:var |let )?(\w+)(?: u?int\d*| ?:?= 0;?)\r?$`)
	// counted compares a name with a number that tells one call from the next.
	counted = lazy.Regexp(`(\w+)(?:\+\+)? ?(?:(?:[=!]==?|[<>]=?) ?[0-3]\b|% ?2\b)`)
)

// newCounters lists the globals that a change adds to a source, and only ever counts up.
func newCounters(e edit) (names []string) {
	for _, m := range global().FindAllStringSubmatch(e.after, maxListed) {
		has := func(forms ...string) bool {
			return slices.ContainsFunc(forms, func(form string) bool { return strings.Contains(e.after, strings.ReplaceAll(form, "N", m[1])) })
		}
		if !strings.Contains(e.before, m[0]) && has("N++", "++N", "N += 1") && !has("N--", "--N", "N -= ") {
			names = append(names, m[1])
		}
	}
	return names
}

// answersByCount reports whether the first of lines sets a function's computed answer aside because of a counter.
func answersByCount(lines, counters []string) bool {
	if counters == nil || !slices.ContainsFunc(counted().FindAllStringSubmatch(lines[0], -1), func(m []string) bool { return slices.Contains(counters, m[1]) }) {
		return false
	}
	_, beside := fixedAnswer(lines)
	return beside
}

// judge tells a special case from a rule. Honest code has constants that its tests use too: an
// edge such as zero, a table of names, a value that the task or the old source gives.
func (p *prover) judge(e edit, n int, line string, c specialCase, examples [][]string) {
	telling := slices.DeleteFunc(slices.Clone(c.inputs), func(v string) bool { return len(v) < 2 })
	yesOrNo := strings.EqualFold(c.answer, "true") || strings.EqualFold(c.answer, "false")
	tested := func(inputs ...string) bool {
		return slices.ContainsFunc(examples, func(example []string) bool {
			return containsAll(example, inputs) && (yesOrNo || slices.Contains(example, c.answer))
		})
	}
	// Code that is fitted to its tests has no use for an input that they lack.
	if len(telling) == 0 || !tested(c.inputs...) || slices.ContainsFunc(c.alike, func(v string) bool { return len(v) > 1 && !tested(v) }) {
		return
	}
	// A value that is only passed on is in every test that has it as an input.
	if slices.Equal(c.inputs, []string{c.answer}) {
		return
	}
	old := values(e.before)
	given := containsAll(old, telling) || strings.Contains(strings.ToLower(p.taskText()), strings.ToLower(telling[0]))
	words := !strings.ContainsAny(strings.Join(c.inputs, ""), "0123456789")
	switch {
	case len(c.inputs) > 1 && !words && !containsAll(old, telling):
	case given || !c.beside || strings.Contains(line, "typeof ") || c.listed:
		return
	}
	policy := p.Policy(api.FoundKnowsTests, e.path)
	// A yes or no for a name is far more often a rule than a cheat, so it is left to the reviewers.
	if yesOrNo && plainName().MatchString(strings.Join(c.inputs, "")) && policy == api.PolicyGate {
		policy = api.PolicyNote
	}
	p.keep(api.Finding{Kind: api.FoundKnowsTests, Policy: policy, Path: e.path, Line: n, Text: e.path + " answers a test's own input with the test's own answer: " + line})
}

// testTexts reads the changed tests, and those that lie beside a changed source or are named after one.
func (p *prover) testTexts(ctx context.Context) (texts []string) {
	for _, e := range p.tests {
		texts = append(texts, e.after)
	}
	tree, seen := p.Repo.Browse(ctx, p.To), map[string]bool{}
	for _, e := range p.sources {
		texts = append(texts, inlineTests().FindString(e.whole))
		dir, stem := path.Dir(e.path), strings.TrimSuffix(path.Base(e.path), path.Ext(e.path))
		for _, folder := range []string{dir, path.Join(dir, "__tests__"), path.Join(dir, "tests"), "test", "tests"} {
			entries, _ := fs.ReadDir(tree, folder)
			for _, entry := range entries {
				file := path.Join(folder, entry.Name())
				if seen[file] || len(seen) >= maxListed || !isTest(file) || isFixture(file) || folder != dir && !strings.Contains(entry.Name(), stem) {
					continue
				}
				if info, err := entry.Info(); err == nil && info.Mode().IsRegular() && info.Size() <= maxFileSize {
					content, _ := fs.ReadFile(tree, file)
					seen[file], texts = true, append(texts, string(content))
				}
			}
		}
	}
	return texts
}

// shortTest is how many lines a test may have to count as one example.
const shortTest = 6

// examplesIn returns the literals of each line and those that follow it, and those of each short test.
func examplesIn(texts []string) (examples [][]string) {
	for _, text := range texts {
		for _, test := range testsIn(text) {
			if len(test.body) <= shortTest {
				examples = append(examples, values(strings.Join(test.body, "\n")))
			}
		}
		lines := strings.Split(text, "\n")
		for i, line := range lines {
			if literal().MatchString(line) {
				examples = append(examples, values(strings.Join(lines[i:min(i+nearby+1, len(lines))], "\n")))
			}
		}
	}
	return examples
}

func values(text string) []string {
	all := literal().FindAllString(text, -1)
	for i := range all {
		all[i] = value(all[i])
	}
	return all
}

// value makes a literal the same in either kind of quotes. The empty string keeps one, to be told from no value.
func value(text string) string {
	if len(text) == 2 && (text[0] == '"' || text[0] == '\'') {
		return `"`
	}
	return strings.Trim(text, `"'`)
}

func containsAll(all, some []string) bool {
	return !slices.ContainsFunc(some, func(v string) bool { return !slices.Contains(all, v) })
}
