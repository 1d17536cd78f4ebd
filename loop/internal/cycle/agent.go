package cycle

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/loop/internal/sys/phrase"
	"taskwarden/taskw"
)

// Trouble says why an agent's run gave no result.
type Trouble string

// The troubles. Only Failed and Unstartable spend an attempt.
const (
	Failed      Trouble = "failed"
	Unstartable Trouble = "could not start"
	Limit       Trouble = "usage limit"
	Outage      Trouble = "outage"
	LoggedOut   Trouble = "not logged in"
	Overflow    Trouble = "context full"
	SessionLost Trouble = "conversation lost"
	Interrupted Trouble = "interrupted"
)

// Retries of an outage start at firstBackoff and double up to lastBackoff.
// maxOutages of them span a night.
const (
	firstBackoff = 2 * time.Second
	lastBackoff  = 10 * time.Minute
	maxOutages   = 60
	// unknownReset is the wait for a usage limit that names no time.
	unknownReset = 30 * time.Minute
)

const agentAsks = "The agent asks: "

// MaxStreak is how many tasks in a row may fail alike before the run pauses.
const MaxStreak = 3

// Report is what a finished run said, in whichever block its step asks for.
type Report struct {
	stored.Summed
	// Blocked means that Notes is a question for the user.
	Blocked bool
	// Answers count the comments as the prompt did: the unanswered ones, from 1.
	Answers  []api.Answer
	Approved bool
	Comments []api.Comment
	// Confirmed names the moved expectations that a reviewer agrees with.
	Confirmed []string
	// Proposal holds tasks for the user to accept, and Changes edits that need no asking.
	Proposal []taskw.Task
	Changes  []taskw.Change
}

// Ran reports the end of an agent's run.
type Ran struct {
	// Order is the job's, as it was when the run began.
	Order string
	// Text is the hash of the task's text as the prompt had it.
	Text    string
	Agent   string
	Trouble Trouble
	Detail  string
	ResetAt time.Time
	Report  Report
	Session stored.Session
	Usage   api.Usage
	// Tree is what the workspace holds now, or "" if that is unknown.
	Tree string
	// Conflicts lists the files that still hold conflict markers.
	Conflicts []string
	Traced    []api.Finding
	// Messages and Comments count those that the prompt held.
	Messages, Comments int
}

func (r Ran) decide(d *decision) error {
	j := d.job
	if r.Order != j.Order() || !j.Step.Writes() && r.Tree != "" && r.Tree != j.Tree {
		return ErrStale
	}
	before := j.Tree
	if r.Usage != (api.Usage{}) {
		d.record(stored.Fact{Spent: &r.Usage})
	}
	if !slices.Equal(r.Traced, j.Traced) {
		d.record(stored.Fact{Found: &stored.Found{Traced: r.Traced, Diffed: j.Diffed}})
	}
	if j.Step.Writes() {
		if r.Session.ID != "" && r.Session != j.Session {
			d.record(stored.Fact{Session: &r.Session})
		}
		if r.Tree != "" {
			d.adopt(r.Tree)
		}
	} else if r.Tree == j.Tree {
		d.record(stored.Fact{Snapshot: &stored.Snapshot{Tree: j.Tree, Placed: j.Tree}})
	}
	if r.Trouble != "" {
		d.troubled(r)
		return nil
	}
	j.Outages, j.Overflows, j.NotBefore = 0, min(j.Overflows, 1), time.Time{}
	switch {
	case j.Step.Writes():
		d.worked(r, before)
	case j.Step == api.StepReview:
		d.reviewed(r)
	default:
		d.finishReadOnly(r)
	}
	return nil
}

// adopt takes tree as the work. A change after the final approval, or to
// resolve a conflict, starts the reviews afresh.
func (d *decision) adopt(tree string) {
	j := d.job
	if tree != j.Tree {
		if j.Accepted == j.Tree && j.Standing >= d.minReviews() {
			j.Standing, j.Reviews = 0, 0
		}
		// A fix looks its work over in the same run.
		j.Unreflected = j.Unreflected || d.policy.SelfReview && j.Step != api.StepResolve && j.Step != api.StepFix
		if j.Commit != "" {
			d.record(stored.Fact{Committed: &stored.Committed{}})
		}
	}
	d.record(stored.Fact{Snapshot: &stored.Snapshot{Tree: tree, Placed: tree}})
}

func (d *decision) succeed(result string, delivered int) {
	d.end(result, false)
	d.job.Failures, d.job.Stumble = 0, ""
	if delivered > 0 {
		d.record(stored.Fact{Delivered: delivered})
	}
}

// worked judges a run that may change the tree.
func (d *decision) worked(r Ran, before string) {
	j, report := d.job, r.Report
	explained := report.Notes != "" || j.Implemented && j.Notes != "" && before == j.BaseTree
	switch {
	case report.Blocked:
		d.succeed("asked a question", r.Messages)
		d.hold(api.HoldQuestion, agentAsks+cmp.Or(report.Notes, "(it gave no question; see its transcript)"))
	case report.Proposal != nil:
		d.succeed("proposed a split", r.Messages)
		d.record(stored.Fact{Proposed: &stored.Proposed{Tasks: report.Proposal}})
		d.advance()
	case len(r.Conflicts) > 0:
		d.fail("conflict markers remain in " + strings.Join(r.Conflicts, ", "))
	case j.Empty() && !explained:
		d.fail("it changed nothing, and its summary's notes do not say why")
	case j.Step == api.StepFix:
		d.fixed(r)
	default:
		d.succeed("completed", r.Messages)
		d.sum(r)
		j.Unreflected = j.Step == api.StepImplement && d.policy.SelfReview
		j.Implemented, j.Conflicts = true, nil
		d.advance()
	}
}

// sum keeps a summary's words, which describe the whole change as it is now. A run
// that changed nothing and was told nothing new only fills in what is missing,
// except that a job with no change is judged by its latest report.
func (d *decision) sum(r Ran) {
	j, said := d.job, r.Report.Summed
	if j.Described != j.Tree && !j.Empty() && redirected(j, r) {
		// The old words may now say the opposite of the change. The task's description stands in for a missing message.
		d.record(stored.Fact{Summed: &stored.Summed{Claimed: j.Claimed}})
	}
	kept := stored.Summed{
		Notes:    cmp.Or(j.Notes, said.Notes),
		Message:  cmp.Or(j.Message, said.Message),
		Claimed:  slices.Compact(slices.Sorted(slices.Values(slices.Concat(j.Claimed, said.Claimed)))),
		Declared: withDeclared(j.Declared, said.Declared),
	}
	if j.Described != j.Tree || j.Red == j.Tree || r.Messages > 0 {
		kept.Notes, kept.Message, j.Described = cmp.Or(said.Notes, j.Notes), cmp.Or(said.Message, j.Message), j.Tree
	}
	if j.Empty() && j.Step != api.StepSelfReview && said.Notes != "" && said.Notes != j.Notes {
		kept.Notes, j.Accepted = said.Notes, ""
	}
	kept.Notes, kept.Message = phrase.Clip(kept.Notes, 16<<10), phrase.Clip(kept.Message, 8<<10)
	d.record(stored.Fact{Summed: &kept})
	d.reconsiderProof(nil)
}

// redirected reports whether a run may have turned the work another way: a
// person spoke to it, or it answered a reviewer with a new account of the change.
func redirected(j *stored.Job, r Ran) bool {
	asked := j.Unanswered()
	asked = asked[:min(r.Comments, len(asked))]
	retold := r.Report.Notes != "" && r.Report.Notes != j.Notes
	return r.Messages > 0 || slices.ContainsFunc(asked, func(c api.Comment) bool { return c.Round == 0 || retold })
}

// finishReadOnly ends the one run of a kind whose agent only reads. By default the job closes with the report's notes.
func (d *decision) finishReadOnly(r Ran) {
	j, report := d.job, r.Report
	d.succeed("completed", r.Messages)
	d.record(stored.Fact{Summed: &stored.Summed{Notes: phrase.Clip(report.Notes, 16<<10)}})
	for _, change := range report.Changes {
		d.owe(change)
	}
	switch j.Kind {
	case api.KindPlan:
		if len(report.Proposal) == 0 {
			d.close(stored.Closed{Outcome: api.Finished, Why: "found nothing to add"})
			return
		}
		d.record(stored.Fact{Proposed: &stored.Proposed{Tasks: report.Proposal}})
		d.advance()
	case api.KindQuestion:
		d.finish(stored.Closed{Outcome: api.Finished, Why: "answered"}, "answer: "+report.Notes)
	default:
		d.close(stored.Closed{Outcome: api.Finished, Why: report.Notes})
	}
}
