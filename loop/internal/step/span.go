package step

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/agent/activity"
	"taskwarden/loop/internal/agent/transcript"
	"taskwarden/loop/internal/cycle"
	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/loop/internal/evidence"
	"taskwarden/loop/internal/evidence/footprint"
	"taskwarden/loop/internal/sys/bug"
	"taskwarden/loop/internal/sys/fspath"
	"taskwarden/loop/internal/sys/sleep"
	"taskwarden/loop/internal/view"
	"taskwarden/loop/internal/worker"
	"taskwarden/tracer"
)

// Places says where a job's project and home folder lie.
func (sr *Runner) Places(job *stored.Job) footprint.Places {
	home, _ := os.UserHomeDir()
	base := job.Base
	return footprint.Places{
		Projects: []string{fspath.Real(sr.Top), fspath.Real(sr.WorkspaceDir(sr.Config(), job.Slot))},
		Home:     fspath.Real(home), Scratch: []string{fspath.Real(sr.StateDir), fspath.Real(os.TempDir())},
		Resolve: fspath.Real, Variables: footprint.FoldersIn(os.Environ(), home),
		Files: func() []string {
			// Without the list, only what the agent itself read or changed is shown.
			files, _, _ := sr.Repo.Files(context.Background(), base)
			return files
		},
	}
}

// PhaseKind takes an agent's key, such as "claude/opus".
func PhaseKind(agent string) footprint.Kind {
	switch adapter, _, _ := strings.Cut(agent, "/"); adapter {
	case "":
		return footprint.Checks
	case "command":
		return footprint.PlainAgent
	}
	return footprint.ReportingAgent
}

// stream is what a job at work has open. Runner.mu guards all but log.
type stream struct {
	log *transcript.Log
	// watch follows the span that is running, if any.
	watch *watch
	// change is the last diff, which the evidence and every reviewer ask for.
	change cachedChange
}

// JobPath names something in a job's folder of records.
func (sr *Runner) JobPath(job int, names ...string) string {
	return sr.Path(append([]string{"jobs", strconv.Itoa(job)}, names...)...)
}

// Journal names the file with what a job's traces showed.
func (sr *Runner) Journal(job int) string { return sr.JobPath(job, "evidence") }

// Recording names the I/O recording of a job's span, counted from 1.
func (sr *Runner) Recording(job, span int, step api.Step) string {
	return sr.JobPath(job, fmt.Sprintf("%03d-%s.trace", span, step))
}

// streamOf opens the stream of a job. Only the job's effect calls it.
func (sr *Runner) streamOf(job int) (*stream, error) {
	sr.mu.Lock()
	s := sr.streams[job]
	sr.mu.Unlock()
	if s != nil {
		return s, nil
	}
	if err := os.MkdirAll(sr.JobPath(job), 0o700); err != nil {
		return nil, err
	}
	log, err := transcript.Open(sr.JobPath(job, "transcript"))
	if err != nil {
		return nil, err
	}
	sr.mu.Lock()
	defer sr.mu.Unlock()
	sr.streams[job] = &stream{log: log}
	return sr.streams[job], nil
}

// watch takes in what one span prints and does.
type watch struct {
	sr        *Runner
	job       int
	stream    *stream
	stop      context.CancelCauseFunc
	recorder  func() (*tracer.Recorder, error)
	evidence  *evidence.Collector
	activity  activity.Tracker
	footprint *footprint.Live
	// endSleepWatch is called as the span ends.
	endSleepWatch func()
}

// begin starts a span of the job's step. stop is called for a finding that must end it.
func (sr *Runner) begin(a Assignment, agent string, stop context.CancelCauseFunc) (*watch, error) {
	s, err := sr.streamOf(a.ID)
	if err != nil {
		return nil, err
	}
	w := &watch{sr: sr, job: a.ID, stream: s, stop: stop, footprint: footprint.NewLive(sr.Places(a.Job), PhaseKind(agent))}
	// Only a gated agent's start must outlast a power cut; any other step is safe to repeat.
	store := sr.Note
	if a.Gated {
		store = sr.Record
	}
	if err := store(a.ID, cycle.Begin{Agent: agent}); err != nil {
		return nil, err
	}
	w.recorder = sync.OnceValues(func() (*tracer.Recorder, error) {
		return tracer.CreateRecording(sr.Recording(a.ID, len(a.Timeline)+1, a.Step))
	})
	w.endSleepWatch = sleep.Watch(func(slept time.Duration) { _ = sr.Note(a.ID, cycle.Slept(slept)) })
	// The file is made while the child starts. A panic comes again to the next caller, which is guarded.
	go func() { _ = bug.Catch(func() error { _, err := w.recorder(); return err }) }()
	w.evidence = evidence.FromTrace(sr.policiesFor(a.Queued), sr.Top, sr.Journal(a.ID), a.Step)
	if a.Worker.Remote {
		if gap := sr.Pool().Worker(a.Worker.Name, a.Slot).Gap(); gap != "" {
			w.evidence.Weakened(gap)
		}
	}
	sr.mu.Lock()
	s.watch = w
	sr.mu.Unlock()
	w.say(api.Entry{Kind: api.EntryPhase, Text: view.Heading(a.Job, agent)})
	return w, nil
}

// watchOf returns what follows the job's running span, or nil.
func (sr *Runner) watchOf(job int) *watch {
	sr.mu.Lock()
	defer sr.mu.Unlock()
	if s := sr.streams[job]; s != nil {
		return s.watch
	}
	return nil
}

// Activity says what a job's agent or check is doing.
func (sr *Runner) Activity(job int) (now api.Activity) {
	if w := sr.watchOf(job); w != nil {
		now = w.footprint.Complete(w.activity.Now())
	}
	return now
}

// Live returns the I/O of a job's running span, or nil.
func (sr *Runner) Live(job int) *footprint.Live {
	if w := sr.watchOf(job); w != nil {
		return w.footprint
	}
	return nil
}

// streamFor returns where an order's entries, trace and sightings go.
func (w *watch) streamFor(order worker.Order) worker.Stream {
	if order.Agent == nil && order.Unconfined() {
		w.evidence.Unconfined()
	}
	return worker.Stream{Entry: w.say, Trace: w.trace, Saw: func(seen api.Sighting) { w.found(w.evidence.Saw(seen)) }}
}

func (w *watch) say(entry api.Entry) {
	w.stream.log.Append(entry)
	w.activity.Note(entry, time.Now())
	if entry.Kind == api.EntryTool || entry.Kind == api.EntryResult {
		w.evidence.Entry(entry)
	}
	w.sr.TranscriptGrew()
}

func (w *watch) trace(batch tracer.Profile) {
	if recorder, err := w.recorder(); err == nil {
		_ = recorder.Write(batch) // Close reports the failure.
	}
	w.footprint.Add(batch)
	w.found(w.evidence.Add(batch))
}

// found shows and records new findings, and obeys one that stops the run.
func (w *watch) found(found []api.Finding) {
	for _, finding := range found {
		if finding.Kind != api.FoundIncomplete {
			w.say(api.Entry{Kind: api.EntryLog, Failed: true, Text: "evidence: " + finding.Text + "\n"})
		}
		if finding.Policy == api.PolicyStop {
			w.stop(errors.New(finding.Text))
		}
	}
	if len(found) == 0 {
		return
	}
	if job := w.sr.Job(w.job); job != nil {
		_ = w.sr.Note(w.job, cycle.Seen{Traced: evidence.Merge(job.Traced, found), Diffed: job.Diffed})
	}
}

// end closes the span's files, and returns the findings of the job's traces so far.
func (w *watch) end() []api.Finding {
	w.endSleepWatch()
	findings, err := w.evidence.Close()
	w.sr.Complain("evidence", err)
	recorder, err := w.recorder()
	if err == nil {
		err = recorder.Close()
	}
	w.sr.Complain("recording", err)
	w.sr.mu.Lock()
	w.stream.watch = nil
	w.sr.mu.Unlock()
	if job := w.sr.Job(w.job); job != nil {
		return evidence.Merge(job.Traced, findings)
	}
	return findings
}

// LastSign is when a job's open span last wrote anything.
func (sr *Runner) LastSign(job *stored.Job) time.Time {
	last := job.Span().Start
	_ = filepath.WalkDir(sr.JobPath(job.ID), func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if info, err := entry.Info(); err == nil && info.ModTime().After(last) {
			last = info.ModTime()
		}
		return nil
	})
	return last
}
