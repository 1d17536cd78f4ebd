package cycle

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/loop/internal/sys/phrase"
)

// Rebased reports that the work now stands on the branch's tip, or in the landing train on the change ahead.
type Rebased struct {
	// Branch is another than the job's if that is gone.
	Branch               string
	Base, BaseTree, Tree string
	Conflicts            []string
	Follows              stored.Ahead
}

func (r Rebased) decide(d *decision) error {
	j := d.job
	clean, rides := len(r.Conflicts) == 0, r.Follows.Job != 0
	if rides && (!clean || r.Tree == r.BaseTree) {
		d.standAside("it does not fit")
		return nil
	}
	based := stored.Based{Branch: cmp.Or(r.Branch, j.Branch), Base: r.Base, BaseTree: r.BaseTree, Tree: r.Tree, Landing: clean && !j.Behind && !rides}
	// Conflicts are for finished work to resolve, so unfinished work stays where it is.
	if j.Behind = false; r.Base == j.Base && !rides || !clean && !j.Implemented {
		d.advance()
		return nil
	}
	if j.Follows, j.Own = r.Follows, j.OwnWork(); !rides {
		j.Own = stored.Based{}
	}
	if clean {
		d.moveCleanly(based)
	} else {
		d.record(stored.Fact{Based: &based})
		j.Conflicts, j.Standing, j.Reviews, j.Accepted = r.Conflicts, 0, 0, ""
	}
	d.advance()
	return nil
}

// moveCleanly puts the same change on another base. What was said of the change still holds, but no pass does.
func (d *decision) moveCleanly(to stored.Based) {
	j, before := d.job, d.job.Tree
	d.record(stored.Fact{Based: &to})
	if j.Accepted == before {
		j.Accepted = to.Tree
	}
	if j.Proven == before {
		j.Proven = to.Tree
	}
	if j.Consent.Tree == before {
		consent := j.Consent
		consent.Tree = to.Tree
		d.record(stored.Fact{Consented: &consent})
	}
}

// Committing is the last word before the branch moves: it is refused if
// anything has come up since the job entered its landing.
type Committing stored.Committed

// ErrNotCleared refuses a Committing or a Completed. The job has been sent on.
var ErrNotCleared = errors.New("the job is no longer cleared to land")

func (c Committing) decide(d *decision) error {
	if err := d.recheck(); err != nil {
		return err
	}
	d.record(stored.Fact{Committed: new(stored.Committed(c))})
	return nil
}

// Clear asks whether a job that makes no commit may still take effect.
type Clear struct{}

func (Clear) decide(d *decision) error { return d.recheck() }

func (d *decision) recheck() error {
	if d.job.Commit != "" {
		d.record(stored.Fact{Committed: &stored.Committed{}})
	}
	if d.advance(); d.job.Hold != nil || d.job.Step != api.StepLand {
		return ErrNotCleared
	}
	return nil
}

// Completed reports that the job has taken effect.
type Completed struct {
	// Commit is "" for a patch and for a job without a change.
	Commit, Branch string
	// Problems are what went wrong afterwards, such as a rejected push.
	Problems []string
}

func (c Completed) decide(d *decision) error {
	j := d.job
	if j.Undoes != nil {
		d.reverted(c)
		return nil
	}
	closed := stored.Closed{Outcome: api.Finished, Commit: c.Commit, Branch: c.Branch}
	notes := slices.Concat(keptNotes(j), c.Problems)
	switch {
	case c.Commit != "":
		closed.Outcome, closed.Why = api.Landed, fmt.Sprintf("landed as %s on %s", c.Commit, c.Branch)
	case j.Empty():
		closed.Why = "closed without a change"
		if j.Notes != "" {
			notes = append(notes, "report: "+j.Notes)
		}
	default:
		closed.Why = "applied to your checkout"
	}
	d.finish(closed, notes...)
	return nil
}

// PushEnded reports how a push has ended.
type PushEnded stored.Pushed

func (p PushEnded) decide(d *decision) error {
	if p.Refusal = phrase.Clip(p.Refusal, 1000); p.Refusal != d.state.Unpushed[p.Branch] {
		d.note(stored.Fact{Pushed: new(stored.Pushed(p))})
	}
	return nil
}

// HookRefused reports that a commit hook turned the change down or changed it.
type HookRefused struct {
	api.Check
	// Judged is the job's tree, as it was when the hooks began.
	Judged string
	// Tree is the work as a hook has changed it, which is then judged anew, or "".
	Tree string
}

func (h HookRefused) decide(d *decision) error {
	j := d.job
	if h.Judged != j.Tree {
		return ErrStale
	}
	d.record(stored.Fact{Checked: &stored.Checked{Checks: append(slices.Clip(j.Checks), h.Check), Stat: j.Stat}})
	if h.Tree != "" && h.Tree != j.Tree {
		d.takeRewrite(h.Tree)
	} else {
		d.record(stored.Fact{Snapshot: &stored.Snapshot{Tree: j.Tree}})
		j.Checked, j.Red = "", j.Tree
	}
	j.Refusals++
	if j.Refusals >= d.policy.Attempts {
		d.giveUp(fmt.Sprintf("The %s refused the commit %s: %s", h.Command, phrase.Plural(j.Refusals, "time"), lastLine(h.Excerpt)), h.Command+" refuses")
		return nil
	}
	d.advance()
	return nil
}
