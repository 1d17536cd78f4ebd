package cycle

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/loop/internal/sys/phrase"
	"taskwarden/taskw"
)

// Prepared reports that the task is claimed and its workspace holds the base.
type Prepared struct {
	Branch, Base, BaseTree, Tree string
	// Conflicts are those of a revert, whose Tree is all of its work.
	Conflicts []string
}

func (p Prepared) decide(d *decision) error {
	if d.job.Behind = false; d.job.Kind == api.KindRevert {
		d.job.Implemented, d.job.Conflicts = true, p.Conflicts
	}
	d.record(stored.Fact{Based: &stored.Based{Branch: p.Branch, Base: p.Base, BaseTree: p.BaseTree, Tree: p.Tree}})
	d.record(stored.Fact{Snapshot: &stored.Snapshot{Tree: p.Tree, Placed: p.Tree}})
	d.advance()
	return nil
}

// Begin starts work on the job's step.
type Begin stored.Began

func (b Begin) decide(d *decision) error {
	d.job.NotBefore = time.Time{}
	d.record(stored.Fact{Began: new(stored.Began(b))})
	return nil
}

// Conversing reports the conversation of a running agent.
type Conversing stored.Session

func (s Conversing) decide(d *decision) error {
	if d.job.Step.Writes() && s.ID != d.job.Session.ID {
		d.record(stored.Fact{Session: new(stored.Session(s))})
	}
	return nil
}

// Spent reports a running agent's usage so far.
type Spent api.Usage

func (s Spent) decide(d *decision) error {
	d.record(stored.Fact{Spent: new(api.Usage(s))})
	return nil
}

// Seen reports findings while a step runs.
type Seen stored.Found

func (f Seen) decide(d *decision) error {
	d.record(stored.Fact{Found: new(stored.Found(f))})
	return nil
}

// ChecksRan reports a round of checks on the job's tree.
type ChecksRan struct {
	// Order is the job's, as it was when the round began, and Tree what was checked.
	Order, Tree string
	// List is the Policy.Checks of that time.
	List string
	stored.Checked
	stored.Found
	// Restored says that the workspace holds the job's tree again.
	Restored bool
	// Proved comes with a pass. Reviews is how many the change needs, where a rule says.
	Proved  *stored.Proved
	Reviews *int
}

func (c ChecksRan) decide(d *decision) error {
	j := d.job
	if c.Order != j.Order() || c.Tree != j.Tree {
		return ErrStale
	}
	d.record(stored.Fact{Checked: &c.Checked})
	for _, check := range c.Checks {
		c.Diffed = slices.Concat(c.Diffed, check.Left)
	}
	if !slices.Equal(c.Traced, j.Traced) || !slices.Equal(c.Diffed, j.Diffed) {
		d.record(stored.Fact{Found: &c.Found})
	}
	if c.Restored {
		d.record(stored.Fact{Snapshot: &stored.Snapshot{Tree: j.Tree, Placed: j.Tree}})
	}
	j.Recheck = false
	failed := slices.IndexFunc(c.Checks, func(check api.Check) bool { return !check.Passed })
	if failed < 0 {
		d.proved(c)
		j.Checked, j.CheckedBy, j.Red, j.RedRounds, j.Rewrites, j.Wanted = j.Tree, c.List, "", 0, 0, c.Reviews
		result := "passed"
		for _, check := range c.Checks {
			if check.Flaky {
				result += "; flaky: " + check.Command
			}
		}
		if tests := j.Proof.Summary(); tests != "" {
			result += "; tests: " + tests
		}
		d.end(result, false)
		d.advance()
		return nil
	}
	check := c.Checks[failed]
	if j.Rides() {
		d.standAside("failed: " + check.Command)
		return nil
	}
	j.Checked, j.Red = "", j.Tree
	j.RedRounds++
	d.end("failed: "+check.Command, true)
	if j.RedRounds >= d.policy.Attempts && j.Kind != api.KindRevert {
		d.giveUp(fmt.Sprintf("The checks failed %s; the last: %s (output in %s)", phrase.Plural(j.RedRounds, "time"), check.Command, check.Log),
			fmt.Sprintf("%s fails with the same output (%.6s)", check.Command, stored.Hash(withoutDigits(strings.ReplaceAll(check.Excerpt, j.Task, "")))))
		return nil
	}
	d.advance()
	return nil
}

// Rewritten reports that a check has changed the tree, as a formatter or a generator does.
// What it left becomes the work, and has passed nothing yet.
type Rewritten struct {
	Order, Command string
	From, To       string
}

// maxRewrites lets a few checks each change the tree in turn.
const maxRewrites = 5

func (r Rewritten) decide(d *decision) error {
	j := d.job
	if r.Order != j.Order() || r.From != j.Tree {
		return ErrStale
	}
	if j.Rides() {
		d.standAside("changed by " + r.Command)
		return nil
	}
	d.end("changed by "+r.Command, false)
	d.takeRewrite(r.To)
	if j.Rewrites++; j.Rewrites >= maxRewrites {
		d.giveUp(fmt.Sprintf("%s changes the files again each time that it runs, so no tree passes it as it is", r.Command), r.Command+" never settles")
		return nil
	}
	d.advance()
	return nil
}

// takeRewrite makes what a check or a hook has left the work. The agent's workspace does not hold it yet.
func (d *decision) takeRewrite(tree string) {
	d.adopt(tree)
	d.record(stored.Fact{Snapshot: &stored.Snapshot{Tree: tree}})
	d.job.Unreflected = false
}

// Slept reports a time in which the supervisor did not run. It is not the agent's.
type Slept time.Duration

func (s Slept) decide(d *decision) error {
	d.record(stored.Fact{Slept: time.Duration(s)})
	return nil
}

// BaseAtFault reports that a check fails without the job's change too. That spends no attempt.
type BaseAtFault struct{ Why string }

func (b BaseAtFault) decide(d *decision) error {
	d.end(b.Why, false)
	d.job.Behind = true
	d.advance()
	return nil
}

func lastLine(text string) string {
	text = strings.TrimSpace(text)
	return fmt.Sprintf("%q", phrase.Clip(text[strings.LastIndexByte(text, '\n')+1:], 200))
}

// withoutDigits makes two messages alike that differ only in timings and counts.
func withoutDigits(text string) string {
	return strings.Map(func(r rune) rune {
		if r >= '0' && r <= '9' {
			return -1
		}
		return r
	}, text)
}

// Stuck reports that a step cannot go on without a person.
type Stuck struct {
	Reason api.HoldReason
	Why    string
}

func (s Stuck) decide(d *decision) error {
	d.end(s.Why, true)
	d.hold(s.Reason, s.Why)
	if s.Reason == api.HoldError || s.Reason == api.HoldCheckout {
		// What stops one task after another is no fault of theirs.
		d.countInStreak(d.inEarlierWords(s.Why))
	}
	return nil
}

// Cut reports that a step ended without a result: the supervisor died, or stopped it.
type Cut struct {
	Why string
	// At is the step's last sign of life, so that downtime does not count as work. Zero means now.
	At time.Time
}

func (c Cut) decide(d *decision) error {
	began, now := d.job.Span() != nil, d.now
	if !c.At.IsZero() {
		d.now = c.At
	}
	d.end(c.Why, false)
	d.now = now
	if began && d.unrepeatable() {
		d.holdInterrupted(c.Why)
	} else {
		d.advance()
	}
	return nil
}

// CommandRan reports the end of a task's command.
type CommandRan struct {
	Passed bool
	Exit   int
	Output string
}

// TagError marks a task whose command failed. It is not run again while it has the tag.
const TagError = "error"

func (c CommandRan) decide(d *decision) error {
	output := strings.TrimSpace(c.Output)
	d.record(stored.Fact{Summed: &stored.Summed{Notes: output}})
	var notes []string
	if output != "" {
		notes = []string{"output: " + output}
	}
	if c.Passed {
		d.finish(stored.Closed{Outcome: api.Finished, Why: "its command succeeded"}, notes...)
		return nil
	}
	why := fmt.Sprintf("its command failed with status %d; remove +%s to run it again", c.Exit, TagError)
	d.write(taskw.Stop, append([]string{fmt.Sprintf("%s (job %d)", why, d.job.ID)}, notes...)...)
	d.owe(taskw.Change{UUID: d.job.Task, AddTags: []string{TagError}})
	d.close(stored.Closed{Outcome: api.Failed, Why: why})
	return nil
}
