package cycle

import (
	"cmp"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle/stored"
)

// Offering has the job wait for the forge.
type Offering stored.Offer

func (o Offering) decide(d *decision) error {
	if o.Base != d.job.Base || o.Tree != d.job.Tree {
		return ErrStale
	}
	if err := d.recheck(); err != nil {
		return err
	}
	d.job.Offer = stored.Offer(o)
	shown := Shown(*cmp.Or(d.job.Pull, &api.PullRequest{}))
	shown.State = "not sent yet"
	if d.advance(); d.state.Run.Streak > 0 {
		d.note(stored.Fact{Streak: &stored.Streak{}})
	}
	return shown.decide(d)
}

// Shown reports the job's pull request as it stands.
type Shown api.PullRequest

func (s Shown) decide(d *decision) error {
	before, now := d.job.Pull, api.PullRequest(s)
	if before == nil || *before != now {
		d.record(stored.Fact{Pull: &now})
	}
	if now.URL != "" && (before == nil || before.URL != now.URL) {
		d.write("", "pull request: "+now.URL)
	}
	return nil
}

// Returned sends an offer back: to its agent with comments, or to a newer base.
type Returned struct {
	// Order is the job's, as it was while it waited.
	Order    string
	Comments []api.Comment
	// Behind moves the work, and Unsent says that the forge never got its commit, which is then forgotten.
	Behind, Unsent bool
}

func (r Returned) decide(d *decision) error {
	j := d.job
	if r.Order != j.Order() || !j.Offered() || r.Comments != nil && r.Comments[0].Number != len(j.Comments)+1 {
		return ErrStale
	}
	if r.Comments != nil {
		d.record(stored.Fact{Commented: r.Comments})
	}
	if j.Behind = r.Behind; r.Unsent {
		j.Offer.Commit, j.Offer.Tree = "", ""
	}
	d.advance()
	return nil
}

// Amended reports that a person has pushed Commit to the offer's branch. Rebased has the work joined with theirs.
type Amended struct {
	Order, Commit string
	Rebased
	// OnlyBase says that they have changed nothing but the base.
	OnlyBase bool
}

func (a Amended) decide(d *decision) error {
	j := d.job
	if a.Order != j.Order() || !j.Offered() {
		return ErrStale
	}
	j.Offer.Amended, j.Offer.Unmerged = true, ""
	if j.Offer.Commit, j.Offer.Tree = a.Commit, ""; a.OnlyBase {
		j.Behind = true
		return a.Rebased.decide(d)
	}
	d.record(stored.Fact{Based: &stored.Based{Branch: j.Branch, Base: a.Base, BaseTree: a.BaseTree, Tree: a.Tree}})
	d.keepHandEdit(a.Conflicts)
	j.Reviews, j.Accepted = 0, ""
	d.advance()
	return nil
}

// Merged reports that the forge has merged the job's pull request, whatever the job was doing.
type Merged Completed

func (m Merged) decide(d *decision) error {
	d.record(stored.Fact{Committed: &stored.Committed{Commit: m.Commit, Stamp: d.job.Offer.Stamp}})
	return Completed(m).decide(d)
}
