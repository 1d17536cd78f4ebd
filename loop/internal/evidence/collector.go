package evidence

import (
	"cmp"
	"os"
	"slices"
	"sync"
	"time"

	"taskwarden/loop/api"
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
	// gapCutDiff is found only in the journals of earlier releases.
	gapCutDiff = "The diff is too large to read whole: credentials and removed or skipped tests may have been missed."
)

// Collector gathers the evidence of one run in bounded memory. It is safe for
// concurrent use.
type Collector struct {
	mu        sync.Mutex
	settings  Settings
	checkout  string
	journal   *os.File
	run       record
	found     findingSet
	fresh     []api.Finding
	touched   map[api.Touch]bool
	processes processes
	err       error
}

// FromTrace starts to collect a run, whose trace has the project at checkout.
// journal is the job's evidence file, in a folder that exists, or
// "" to store nothing. Close the collector when the run has ended.
func FromTrace(settings Settings, checkout, journal string, step api.Step) *Collector {
	c := &Collector{settings: settings, checkout: checkout, touched: map[api.Touch]bool{}}
	c.run.Step, c.run.Start = step, time.Now()
	c.processes = processes{running: map[int]*process{}, index: map[commandKey]int{}}
	// What a run had shown when its supervisor was killed never reached the ledger.
	var last *record
	if c.journal, last, c.err = openJournal(journal); last != nil {
		for _, finding := range last.Findings {
			finding.Policy = settings.Policy(finding.Kind, finding.Path)
			c.found.add(finding)
		}
		if !last.Ended {
			c.report(api.Finding{Kind: api.FoundIncomplete, Text: gapInterrupted})
		}
	}
	c.save()
	return c
}

// Add takes one bucket of the trace and returns the findings that are new with it.
func (c *Collector) Add(p tracer.Profile) []api.Finding {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.fresh = nil
	switch {
	case p.Mode == tracer.Off:
		c.gap(gapAbsent)
	case p.Mode == tracer.Proc:
		c.gap(gapSampled)
	case p.Partial || p.Lost.Total() > 0:
		c.gap(gapLost)
	}
	for _, event := range p.Events {
		if event.Kind != tracer.Connect {
			c.processes.observe(event)
		}
	}
	for i := range p.Samples {
		if sample := &p.Samples[i]; sample.Kind == tracer.Other && sample.Errno == 0 {
			c.gap(gapLost)
		} else if sample.Bytes > 0 && !sample.Writes {
			c.consulted(sample)
		}
	}
	return c.fresh
}

// Saw takes what the worker saw beyond the workspace. It returns the finding, if
// that is new, so that it can be shown, or a stop obeyed, while the run goes on.
func (c *Collector) Saw(seen api.Sighting) []api.Finding {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.fresh = nil
	switch {
	case seen.Secret:
		c.touch(&c.run.Secrets, seen.Touch)
	case seen.Touch.Verb == "connect":
		c.touch(&c.run.Addresses, seen.Touch)
	case seen.Touch.Verb != "read":
		c.touch(&c.run.Outside, seen.Touch)
	}
	if seen.Kind != "" {
		c.report(seen.Finding)
	}
	if c.fresh != nil {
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

// Weakened notes what the sandbox of the run's worker leaves out.
func (c *Collector) Weakened(what string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.report(api.Finding{Kind: api.FoundIncomplete, Text: what})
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
	line := c.run
	if !line.Ended {
		line = record{TracedRun: api.TracedRun{Step: line.Step, Start: line.Start}}
	}
	line.Findings = c.found.list
	c.err = cmp.Or(c.err, appendJournal(c.journal, line))
}

func (c *Collector) gap(why string) {
	c.run.Gap = cmp.Or(c.run.Gap, why)
	c.report(api.Finding{Kind: api.FoundIncomplete, Text: why})
}

func (c *Collector) report(finding api.Finding) {
	finding.Policy, finding.Text = c.settings.Policy(finding.Kind, finding.Path), clip(finding.Text, 1000)
	if c.found.add(finding) {
		c.fresh = append(c.fresh, finding)
	}
}

// touch lists what was done, once.
func (c *Collector) touch(list *[]api.Touch, touch api.Touch) {
	key := touch
	if key.By = ""; c.touched[key] {
		return
	}
	if len(*list) == maxTouches {
		c.run.Omitted++
	} else {
		*list = append(*list, touch)
	}
	if len(c.touched) < 8*maxTouches {
		c.touched[key] = true
	}
}
