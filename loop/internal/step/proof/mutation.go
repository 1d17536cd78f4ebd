package proof

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/project/config"
	"taskwarden/loop/internal/sys/lazy"
	"taskwarden/loop/internal/sys/phrase"
	"taskwarden/loop/internal/worker"
)

// maxLinesVariable keeps TASKWARDEN_LINES below what the kernel passes to a program.
const maxLinesVariable = 100 << 10

// survivor is a word for a mutant that no test noticed, and its place on that line or the next.
var survivor = lazy.Regexp(`\b(?:LIVED|MISSED|Survived|SURVIVED)\b\]?([^\n]*?)\s(\S+\.\w+):(\d+)(?::\d+)?:?([^\n]*)`)

// mutate has the user's tool put faults into the changed lines.
func (p *prover) mutate(ctx context.Context) {
	var places []string
	for _, e := range p.sources {
		for _, r := range ranges(e.path, e.lines) {
			places = append(places, r.String())
		}
	}
	if p.Settings.Mutate == "" || places == nil {
		return
	}
	lines := strings.Join(places, ",")
	if len(lines) > maxLinesVariable {
		p.gap("The change is too large to be mutated.")
		return
	}
	tried, err := p.trial(ctx, p.To, worker.Trial{
		Title: "mutation", List: []config.Check{{Run: p.Settings.Mutate}}, Limit: p.Settings.MutateTimeout.Duration, Env: []string{"TASKWARDEN_LINES=" + lines},
	})
	if err != nil || len(tried) == 0 {
		p.gap("The mutation tool could not be run: %v.", err)
		return
	}
	output := strings.TrimSpace(phrase.Uncoloured(tried[0].Output))
	survivors := survivor().FindAllStringSubmatch(output, -1)
	for _, m := range survivors {
		line, _ := strconv.Atoi(m[3])
		for _, e := range p.sources {
			if _, fits := fit(m[2], e.path); fits && slices.Contains(e.lines, line) {
				what := strings.TrimSuffix(strings.TrimSpace(m[1]+m[4]), " at")
				p.find(api.FoundMutant, e.path, line, "No test notices this fault in %s: %s.", e.path, what)
			}
		}
	}
	// Some tools fail because a mutant has lived.
	switch {
	case tried[0].Stopped:
		p.gap("The mutation tool was stopped at its limit (proof.mutate_timeout), so some lines may not have been tried.")
	case !tried[0].Passed && survivors == nil:
		p.gap("The mutation tool failed: %s", output[strings.LastIndexByte(output, '\n')+1:])
	default:
		p.proof.Mutated = true
	}
}
