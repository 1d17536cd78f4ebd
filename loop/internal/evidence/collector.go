package evidence

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/sandbox"
	"taskwarden/tracer"
)

// maxTouches bounds each list of a run.
const maxTouches = 500

// Why a trace is not whole. The texts hold no figures, so that runs share one finding.
const (
	gapAbsent      = "Not traced: commands, secret reads and writes outside the workspace are unknown. `taskwarden doctor` says why."
	gapSampled     = "Traced by sampling, without eBPF: commands, secret reads and writes outside the workspace may have been missed."
	gapLost        = "The tracer lost events: commands, secret reads and writes outside the workspace may have been missed."
	gapUnconfined  = "An unconfined check ran, and what it did is not traced."
	gapInterrupted = "A run was cut off before its trace was complete."
	gapRunning     = "This run has not ended, so what it does is not listed yet."
	gapCutDiff     = "The diff is too large to read whole: credentials and removed or skipped tests may have been missed."
)

// Collector gathers the evidence of one run in bounded memory. It is safe for
// concurrent use.
type Collector struct {
	mu        sync.Mutex
	settings  Settings
	judge     judge
	journal   *os.File
	run       record
	found     findingSet
	fresh     []api.Finding
	touched   map[api.Touch]bool
	processes processes
	err       error
}

// FromTrace starts to collect a run that is confined by rules, or is expected to
// keep to them. journal is the job's evidence file, in a folder that exists, or
// "" to store nothing. Close the collector when the run has ended.
func FromTrace(settings Settings, rules *sandbox.Rules, journal string, step api.Step) *Collector {
	c := &Collector{settings: settings, judge: newJudge(rules), touched: map[api.Touch]bool{}}
	c.run.Step, c.run.Start = step, time.Now()
	// What a run had shown when its supervisor was killed never reached the ledger.
	var last *record
	if c.journal, last, c.err = openJournal(journal); last != nil {
		for _, finding := range last.Findings {
			finding.Policy = settings.policy(finding.Kind)
			c.found.add(finding)
		}
		if !last.Ended {
			c.report(api.FoundIncomplete, "", gapInterrupted)
		}
	}
	c.save()
	return c
}

// Add takes one bucket of the trace and returns the findings that are new with
// it, so that a denial can be shown, or a stop obeyed, while the run goes on.
// One whose policy is to ignore it is only for showing.
func (c *Collector) Add(p tracer.Profile) []api.Finding {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.fresh = nil
	c.judge.nextBucket(p.Samples)
	switch {
	case p.Mode == tracer.Off:
		c.gap(gapAbsent)
	case p.Mode == tracer.Proc:
		c.gap(gapSampled)
	case p.Partial || p.Lost.Total() > 0:
		c.gap(gapLost)
	}
	for _, event := range p.Events {
		if event.Kind == tracer.Connect {
			c.connected(event)
		} else {
			c.processes.observe(event)
		}
	}
	for i := range p.Samples {
		c.called(&p.Samples[i])
	}
	if slices.ContainsFunc(c.fresh, func(f api.Finding) bool { return f.Kind != api.FoundIncomplete }) {
		c.save()
	}
	return c.fresh
}

// Unconfined notes that a check runs with the user's own rights, and unjudged.
func (c *Collector) Unconfined() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.gap(gapUnconfined)
}

// DiffCut notes that this round of checks cannot read the whole change. The
// finding is FromDiff's, as it goes away with a smaller change.
func (c *Collector) DiffCut() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.run.Gap = cmp.Or(c.run.Gap, gapCutDiff)
}

// Entry takes an entry of the run's transcript, to time tools that start no process.
func (c *Collector) Entry(entry api.Entry) {
	if entry.Kind == api.EntryResult && entry.Took > 0 {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.processes.busy.add(entry.At.Add(-entry.Took), entry.At)
	}
}

// Close ends the run. It returns the findings of the journal's runs so far, and
// the first failure to read or write the journal, which loses none of this run's.
func (c *Collector) Close() ([]api.Finding, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.run.Ended {
		c.run.Ended = true
		c.processes.finish(&c.run.TracedRun)
		if c.save(); c.journal != nil {
			c.err, c.journal = cmp.Or(c.err, c.journal.Close()), nil
		}
	}
	return slices.Clone(c.found.list), c.err
}

func (c *Collector) save() {
	line := record{Findings: c.found.list}
	line.Step, line.Start = c.run.Step, c.run.Start
	if c.run.Ended {
		line = c.run
		line.Findings = c.found.list
	}
	c.err = cmp.Or(c.err, appendJournal(c.journal, line))
}

func (c *Collector) gap(why string) {
	c.run.Gap = cmp.Or(c.run.Gap, why)
	c.report(api.FoundIncomplete, "", why)
}

func (c *Collector) report(kind api.FindingKind, path, text string) {
	finding := api.Finding{Kind: kind, Policy: c.settings.policy(kind), Path: path, Text: clip(text, 1000)}
	if c.found.add(finding) {
		c.fresh = append(c.fresh, finding)
	}
}

// mention shows a refusal that is no finding, but may be why something fails.
func (c *Collector) mention(path, text string) {
	c.fresh = append(c.fresh, api.Finding{Kind: api.FoundDenial, Policy: api.PolicyIgnore, Path: path, Text: text})
}

// touch lists what was done, and reports whether that is news.
func (c *Collector) touch(list *[]api.Touch, touch api.Touch) bool {
	key := touch
	if key.By = ""; c.touched[key] {
		return false
	}
	if list != nil && len(*list) == maxTouches {
		c.run.Omitted++
	} else if list != nil {
		*list = append(*list, touch)
	}
	if len(c.touched) < 8*maxTouches {
		c.touched[key] = true
	}
	return true
}

// refusal words a finding about something that was refused, with the way to allow it.
func (c *Collector) refusal(what, setting string) string {
	if c.judge.rules.Off || setting == "" {
		return fmt.Sprintf("Tried to %s, and was refused.", what)
	}
	return fmt.Sprintf("Tried to %s; the sandbox refused. To allow it: %s", what, setting)
}
