package proof

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/project/config"
	"taskwarden/loop/internal/repo"
	"taskwarden/loop/internal/sys/lazy"
	"taskwarden/loop/internal/sys/phrase"
	"taskwarden/loop/internal/sys/secret"
	"taskwarden/loop/internal/worker"
	"taskwarden/taskw"
)

// maxListed bounds each list of a proof, since it goes into the ledger.
const maxListed = 100

// Change is work that has passed its checks.
type Change struct {
	Repo *repo.Repo
	// From is the base's tree, and To the work.
	From, To string
	Task     taskw.Task
	// Checks have passed on To, and wrote the files in Coverage.
	Checks   []config.Check
	Coverage []worker.File
	// RedBase says that the checks may fail on From.
	RedBase bool
	// WasUnproven says that the work has gone back for tests that passed without it. Taking them out is no answer.
	WasUnproven bool
	Settings    config.Proof
	Policy      func(kind api.FindingKind, path string) api.Policy
	// Run has the job's worker run an order.
	Run func(context.Context, worker.Order) (worker.Result, error)
	// Earlier is the proof of this same change, if there is one, with its findings. Its runs are not repeated.
	Earlier         *api.Proof
	EarlierFindings []api.Finding
}

type prover struct {
	Change
	split
	proof    api.Proof
	findings []api.Finding
}

// Make returns the proof, and its findings but for those about moved expectations.
// A part that cannot be made is a gap, so the only error is the context's.
func Make(ctx context.Context, c Change) (api.Proof, []api.Finding, error) {
	p := prover{Change: c, proof: api.Proof{Tree: c.To}}
	var err error
	if p.split, err = splitChange(ctx, c.Repo, c.From, c.To); err != nil {
		p.gap("The change could not be read for a proof: %v.", err)
		return p.proof, nil, ctx.Err()
	}
	if c.Earlier == nil {
		p.tryTests(ctx)
		p.mutate(ctx)
	} else {
		p.reuse()
	}
	for i := range p.proof.Moved {
		p.proof.Moved[i].Policy = c.Policy(api.FoundExpectation, p.proof.Moved[i].File)
	}
	p.judgeFix()
	p.readCoverage()
	p.lookForKnowledge(ctx)
	return p.proof, p.findings, ctx.Err()
}

// judgeFix finds a bug fix that its tests do not prove.
func (p *prover) judgeFix() {
	switch tests := p.proof.New; {
	case !fixesBug(p.Task) || len(p.sources) == 0 && !p.addsTestsUnasked():
	case len(tests) > 0 && !slices.ContainsFunc(tests, func(t api.Test) bool { return t.Result != api.TestPasses }):
		p.find(api.FoundUnproven, tests[0].File, 0, "This fixes a bug, but its tests all pass without the fix.")
	case p.WasUnproven && len(p.sources) > 0 && len(p.newTests()) == 0:
		p.find(api.FoundUnproven, p.sources[0].path, 0, "This fixes a bug, but its tests passed without the fix, and now it has none.")
	}
}

// addsTestsUnasked tells a test in place of a fix from a task that is about tests, and from a bug that was in a test.
func (p *prover) addsTestsUnasked() bool {
	return len(p.proof.New) > 0 && !testWords().MatchString(p.Task.Description) &&
		!slices.ContainsFunc(p.proof.New, func(t api.Test) bool { return p.oldTests[t.Name] != nil })
}

func (p *prover) reuse() {
	p.proof = *p.Earlier
	p.proof.Tree, p.proof.Untested, p.proof.Moved = p.To, nil, slices.Clone(p.proof.Moved)
	for _, f := range p.EarlierFindings {
		if f.Kind == api.FoundMutant {
			p.find(f.Kind, f.Path, f.Line, "%s", f.Text)
		}
	}
}

func (p *prover) gap(format string, args ...any) {
	p.proof.Gaps = append(p.proof.Gaps, oneLine(fmt.Sprintf(format, args...)))
}

func (p *prover) find(kind api.FindingKind, file string, line int, format string, args ...any) {
	p.keep(api.Finding{Kind: kind, Policy: p.Policy(kind, file), Path: file, Line: line, Text: fmt.Sprintf(format, args...)})
}

// keep bounds findings by kind and policy, so that no flood of notes crowds out one that holds.
func (p *prover) keep(f api.Finding) {
	alike := 0
	for _, other := range p.findings {
		if other.Kind == f.Kind && other.Policy == f.Policy {
			alike++
		}
	}
	if f.Text = oneLine(f.Text); f.Policy != api.PolicyIgnore && alike < maxListed && !slices.Contains(p.findings, f) {
		p.findings = append(p.findings, f)
	}
}

func oneLine(text string) string {
	return phrase.Clip(secret.Redact(strings.Join(strings.Fields(text), " ")), 500)
}

var (
	bugWords  = lazy.Regexp(`(?i)^\W*((bug|hot)?fix(es)?|bug|regression)\b|\b(fix\w*|repair|resolve)\b.*\b(bugs?|regressions?|crash(es)?)\b`)
	testWords = lazy.Regexp(`(?i)test|\b(specs?|cover\w*)\b`)
	// speedWords are about a fault that no test of behaviour shows.
	speedWords = lazy.Regexp(`(?i)\b(slow\w*|perf|performance)\b`)
	// chores are fixed without any change in behaviour. The word must be what is fixed, not where the bug is.
	chores = lazy.Regexp(`(?i)^\W*fix(es)?\W+((the|a|an|all|some|up|broken|failing|go|\w+ed|\w+'s) )*` +
		`(typos?|spelling|wording|grammar|lint\w*|vet|clippy|\w*warnings?|formatting|indentation|style|naming|comments?|docs?|documentation|readme|imports|flak\w+|tests?|ci|type (errors?|hints?|annotations?))` +
		`(\W*$| (in|of|on|from|for|and|errors?|warnings?|issues?)\b| tests?\b)`)
)

// fixesBug goes by a task's tags, and else by its title.
func fixesBug(task taskw.Task) bool {
	switch {
	case slices.ContainsFunc([]string{"bug", "bugfix", "regression"}, task.Has):
		return true
	case task.Has("refactor"):
		return false
	}
	return bugWords().MatchString(task.Description) && !chores().MatchString(task.Description) && !speedWords().MatchString(task.Description)
}

// taskText is all that the task says.
func (p *prover) taskText() string {
	parts := slices.Concat([]string{p.Task.Description, p.Task.Spec}, p.Task.Criteria)
	for _, annotation := range p.Task.Annotations {
		if !annotation.Own() {
			parts = append(parts, annotation.Text)
		}
	}
	return strings.Join(parts, "\n")
}

// trial runs commands once each on a tree.
func (p *prover) trial(ctx context.Context, tree string, trial worker.Trial) ([]worker.Tried, error) {
	result, err := p.Run(ctx, worker.Order{ID: trial.Title + " " + tree, Tree: tree, Trial: &trial})
	return result.Tried, cmp.Or(err, ctx.Err())
}
