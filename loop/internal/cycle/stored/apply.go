package stored

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/sys/phrase"
	"taskwarden/taskw"
)

// maxClosureNotes bounds the notes that dependents' prompts get, in bytes.
const maxClosureNotes = 1000

// Apply folds a fact into the state.
func Apply(s *State, f Fact) {
	s.remember(f)
	switch {
	case f.RunStarted != nil:
		last := s.LastRun()
		s.Run, s.Before = Run{Started: f.At}, nil
		if f.RunStarted.Errand {
			s.Before = &last
		}
		if f.RunStarted.Carried {
			s.Run.Started, s.Run.Usage, s.Run.Done = last.Started, last.Usage, last.Done
			s.Run.FollowUps = last.FollowUps
			s.Run.Downtime = last.Downtime + f.At.Sub(cmp.Or(last.Ended, s.Active))
		}
	case f.RunEnded != nil && s.Before != nil:
		s.Run, s.Before = *s.Before, nil
	case f.RunEnded != nil:
		end := f.RunEnded
		s.Run.Ended, s.Run.Exit, s.Run.Why, s.Run.Cut, s.Run.RedBase = f.At, end.Exit, end.Why, end.Cut, end.RedBase
	case f.Streak != nil:
		s.Run.Streak, s.Run.Failure = f.Streak.Count, f.Streak.Failure
	case f.Limited != nil:
		s.Limits[f.Limited.Agent] = f.Limited.Until
	case f.Owed != nil:
		s.owe(*f.Owed, f.At)
	case f.Settled != nil:
		s.Writes = slices.DeleteFunc(s.Writes, func(w Write) bool { return slices.Contains(f.Settled, w.ID) })
	case f.Reverted != "":
		closure := s.Closures[f.Reverted]
		closure.Reverted = true
		s.Closures[f.Reverted] = closure
	case f.Filed != nil:
		s.file(*f.Filed)
	case f.Origin != nil:
		for _, task := range f.Origin.Tasks {
			s.Origins = with(s.Origins, task, f.Origin.Checkout)
		}
	case f.Pushed != nil && f.Pushed.Refusal == "":
		delete(s.Unpushed, f.Pushed.Branch)
	case f.Pushed != nil:
		s.Unpushed = with(s.Unpushed, f.Pushed.Branch, f.Pushed.Refusal)
	case f.Opened != nil:
		s.LastJob = f.Job
		s.Jobs[f.Job] = NewJob(f)
	case s.Jobs[f.Job] != nil:
		s.applyToJob(s.Jobs[f.Job], f)
	}
}

// with sets a key of a map that older checkpoints lack.
func with(m map[string]string, key, value string) map[string]string {
	if m == nil {
		m = map[string]string{}
	}
	m[key] = value
	return m
}

func (s *State) owe(write Write, since time.Time) {
	if write.Change.Move != "" {
		// A later move replaces an earlier one, which must not be redone over it. But a finished task can only start once it is reopened.
		for i, earlier := range s.Writes {
			if earlier.Change.UUID == write.Change.UUID && (earlier.Change.Move != taskw.Reopen || write.Change.Move != taskw.Start) {
				s.Writes[i].Change.Move = taskw.Move("")
			}
		}
	}
	if write.Depth > 0 && !write.Change.Create.Has(taskw.TagInbox) {
		s.Run.FollowUps++
	}
	s.LastWrite, write.Since = write.ID, since
	s.Writes = append(s.Writes, write)
}

func (s *State) applyToJob(job *Job, f Fact) {
	before := job.Usage
	job.Apply(f)
	s.Run.Usage = s.Run.Usage.Plus(less(job.Usage, before))
	if f.Began != nil || f.Ended != nil || f.Closed != nil {
		s.Active, s.ActiveOn = f.At, job.Title
	}
	if f.Closed == nil {
		return
	}
	delete(s.Jobs, job.ID)
	s.Recent = append(s.Recent, job)
	if f.Closed.Done {
		s.Run.Done++
		s.Cycles++
	}
	if job.Kind == api.KindSweep {
		s.Swept = s.Cycles
	}
	if job.Task != "" {
		closure := Closure{
			Job: job.ID, Outcome: job.Outcome, At: f.At, Commit: job.Commit, Branch: f.Closed.Branch,
			Notes: phrase.Clip(job.Notes, maxClosureNotes), Usage: job.Usage, Worked: job.Worked(), Pull: job.Pull,
		}
		if f.Closed.Done {
			closure.Files, closure.Upheld = slices.Clone(job.Stat.Files[:min(len(job.Stat.Files), maxClosureFiles)]), job.upheld()
		}
		if last, ok := s.Closures[job.Task]; ok {
			closure.Earlier = append(slices.Clip(last.Earlier), last.Job)
			if closure.Commit == "" {
				// A task's landing is not forgotten because a later job made none.
				closure.Commit, closure.Branch, closure.Reverted = last.Commit, last.Branch, last.Reverted
				if closure.Files == nil {
					closure.Files = last.Files
				}
			}
		}
		s.Closures[job.Task] = closure
	}
}

// NewJob returns the job that a fact opens.
func NewJob(f Fact) *Job {
	o := f.Opened
	return &Job{
		Job:   api.Job{ID: f.Job, Kind: o.Kind, Task: o.Task, Title: o.Title, Step: api.StepStart, Opened: f.At},
		Brief: o.Brief, Text: o.Text, Gated: o.Gated, LandGated: o.LandGated, Checkout: o.Checkout, Undoes: o.Undoes, Background: o.Background,
	}
}

// Apply folds a fact about the job into it.
func (j *Job) Apply(f Fact) {
	switch {
	case f.Leased != 0:
		j.Slot, j.Worker = f.Leased, f.LeasedOn
	case f.Entered != "":
		j.Step = f.Entered
		j.Seq++
		j.Landing = j.Landing && (j.Step == api.StepChecks || j.Step == api.StepLand)
	case f.Began != nil:
		j.begin(f)
	case f.Spent != nil:
		if span := j.Span(); span != nil {
			j.Usage = j.Usage.Plus(less(*f.Spent, span.Usage))
			span.Usage = *f.Spent
		}
	case f.Slept != 0:
		if span := j.Span(); span != nil {
			span.Asleep += f.Slept
		}
	case f.Ended != nil:
		if span := j.Span(); span != nil {
			span.End, span.Result = f.At, f.Ended.Result
		}
	case f.Session != nil:
		j.Session = *f.Session
	case f.Based != nil:
		b := f.Based
		j.Branch, j.Base, j.BaseTree, j.Tree, j.Landing = b.Branch, b.Base, b.BaseTree, b.Tree, b.Landing
		j.Placed, j.Commit = "", ""
	case f.Snapshot != nil:
		j.Tree, j.Placed, j.Dirty = f.Snapshot.Tree, f.Snapshot.Placed, false
	case f.Counted != nil:
		j.Counters = *f.Counted
	case f.Advanced != nil:
		j.Progress = *f.Advanced
	case f.Summed != nil:
		j.Notes, j.Message, j.Claimed, j.Declared = f.Summed.Notes, f.Summed.Message, f.Summed.Claimed, f.Summed.Declared
	case f.Checked != nil:
		j.Checks, j.Stat = f.Checked.Checks, f.Checked.Stat
	case f.Verdict != nil:
		j.Verdicts = append(j.Verdicts, *f.Verdict)
	case f.Commented != nil:
		j.Comments = append(j.Comments, f.Commented...)
	case f.Answered != nil:
		for _, answer := range f.Answered {
			if answer.Comment >= 1 && answer.Comment <= len(j.Comments) {
				j.Comments[answer.Comment-1].Answer = &answer
			}
		}
	case f.Found != nil:
		j.Traced, j.Diffed = f.Found.Traced, f.Found.Diffed
		j.Findings = slices.Concat(j.Traced, j.Diffed, j.OfProof)
	case f.Proved != nil:
		j.Proof, j.OfProof = &f.Proved.Proof, f.Proved.Findings
		j.Findings = slices.Concat(j.Traced, j.Diffed, j.OfProof)
	case f.Told != "":
		j.Messages = append(j.Messages, f.Told)
	case f.Delivered > 0:
		j.Messages = j.Messages[min(f.Delivered, len(j.Messages)):]
	case f.Retexted != nil:
		j.Title, j.Text, j.Gated, j.LandGated = f.Retexted.Title, f.Retexted.Text, f.Retexted.Gated, f.Retexted.LandGated
	case f.Proposed != nil:
		j.Proposal = f.Proposed.Tasks
	case f.Held != nil:
		j.Hold, j.Landing = f.Held, false
	case f.Released != "":
		j.Hold = nil
	case f.Approved != nil:
		j.Approvals = append(j.Approvals, *f.Approved)
	case f.Consented != nil:
		j.Consent = *f.Consented
	case f.Pull != nil:
		j.Pull = f.Pull
	case f.Forgiven != nil:
		j.Forgiven = *f.Forgiven
	case f.Committed != nil:
		j.Commit, j.Stamp, j.Landing = f.Committed.Commit, f.Committed.Stamp, f.Committed.Commit != ""
	case f.Closed != nil:
		j.Step, j.Hold, j.Outcome, j.Commit, j.Closed = api.StepClosed, nil, f.Closed.Outcome, f.Closed.Commit, f.At
	}
}

func (j *Job) begin(f Fact) {
	j.Timeline = append(j.Timeline, api.Span{Step: j.Step, Agent: f.Began.Agent, Worker: j.Worker.Name, Start: f.At})
	if j.Step.Writes() {
		j.Placed, j.Dirty = j.Tree, true
	} else {
		j.Placed = ""
	}
}

func less(a, b api.Usage) api.Usage {
	return a.Plus(api.Usage{InputTokens: -b.InputTokens, OutputTokens: -b.OutputTokens, USD: -b.USD})
}

func (s *State) file(f Filed) {
	if s.Filed == nil {
		s.Filed = map[string]json.RawMessage{}
	}
	if s.Filed[f.Key] = f.Value; f.Value == nil {
		delete(s.Filed, f.Key)
	}
}
