package stored

import (
	"fmt"
	"slices"
	"time"

	"taskwarden/loop/api"
	"taskwarden/taskw"
)

// Session is an agent's conversation.
type Session struct {
	Agent string `json:"agent"`
	ID    string `json:"id"`
	// Totals is what the agent last reported for the conversation as a whole.
	Totals api.Usage `json:"totals,omitzero"`
}

// Worker is one of [[workers]]. The zero value is this machine, where none are listed.
type Worker struct {
	Name   string `json:"name,omitempty"`
	Remote bool   `json:"remote,omitempty"`
}

// Machine is a remote worker's name, and "" for this machine whatever the settings call it.
func (w Worker) Machine() string {
	if w.Remote {
		return w.Name
	}
	return ""
}

// Counters bound a job's retries.
type Counters struct {
	// Failures counts failed attempts in a row, and RedRounds failed check rounds.
	Failures  int `json:"failures,omitempty"`
	RedRounds int `json:"redRounds,omitempty"`
	// Rewrites counts the rounds in a row in which a check changed the tree.
	Rewrites int `json:"rewrites,omitempty"`
	// Refusals counts the commits that a hook turned down.
	Refusals int `json:"refusals,omitempty"`
	// Outages counts passing errors in a row, and Overflows full contexts.
	Outages   int `json:"outages,omitempty"`
	Overflows int `json:"overflows,omitempty"`
	// Losses counts the workers that were lost in the middle of one of its steps.
	Losses int `json:"losses,omitempty"`
	// Reviews counts towards review.max, and Standing towards review.min.
	Reviews  int `json:"reviews,omitempty"`
	Standing int `json:"standing,omitempty"`
	// Edits counts changes to the task's text, and Added the tasks that its agent added.
	Edits int `json:"edits,omitempty"`
	Added int `json:"added,omitempty"`
	// Said counts its agent's notes and lessons.
	Said int `json:"said,omitempty"`
}

// Progress says how far the work has come. Each proof names the tree that it
// is about, so any change to the tree voids it.
type Progress struct {
	Implemented bool `json:"implemented,omitempty"`
	// Unreflected marks work that its agent has not looked over yet.
	Unreflected bool `json:"unreflected,omitempty"`
	// Checked passed the checks, Red failed them, Accepted passed its last review.
	Checked  string `json:"checked,omitempty"`
	Red      string `json:"red,omitempty"`
	Accepted string `json:"accepted,omitempty"`
	// CheckedBy is the Policy.Checks that Checked has passed.
	CheckedBy string `json:"checkedBy,omitempty"`
	// Overruled is the hash of the stopping findings that a person has sent the agent back to mend. They still stop the landing.
	Overruled string `json:"overruled,omitempty"`
	// Described is the tree that the notes and the commit message were written about.
	Described string `json:"described,omitempty"`
	// Proven is the tree that the job's proof holds for.
	Proven string `json:"proven,omitempty"`
	// Doubted sends the work back because of its proof, and Challenged has the reasons that have done so.
	Doubted    bool    `json:"doubted,omitempty"`
	Challenged []Doubt `json:"challenged,omitempty"`
	// Wanted takes the place of Policy.MinReviews for this change.
	Wanted *int `json:"wanted,omitempty"`
	// Recheck puts the checks before everything else.
	Recheck bool `json:"recheck,omitempty"`
	// Behind has the work moved to the branch as it is now, before the next step.
	Behind bool `json:"behind,omitempty"`
	// Follows is set while the work stands on a change that has not landed yet, and Own is then the work as
	// it was before. What both changes do cannot be told from the merged tree, so every later move starts from Own.
	Follows Ahead `json:"follows,omitzero"`
	Own     Based `json:"own,omitzero"`
	// Offer is the work as it was last owed to a pull request.
	Offer Offer `json:"offer,omitzero"`
	// Taken says that a person was given the workspace, so its files are read before the next step.
	Taken bool `json:"taken,omitempty"`
	// Reminded marks a fix that was asked once more for missing answers.
	Reminded bool `json:"reminded,omitempty"`
	// Stumble tells the next run what was wrong with the last.
	Stumble   string    `json:"stumble,omitempty"`
	NotBefore time.Time `json:"notBefore,omitzero"`
	Conflicts []string  `json:"conflicts,omitempty"`
}

// Consent is what a person has approved.
type Consent struct {
	Text string `json:"text,omitempty"`
	Tree string `json:"tree,omitempty"`
	// Gating and Stopping are hashes of the findings that were seen.
	Gating   string `json:"gating,omitempty"`
	Stopping string `json:"stopping,omitempty"`
}

// Job is one piece of work. Its api.Job is the part that clients see.
type Job struct {
	api.Job
	Counters
	Progress
	Consent Consent `json:"consent,omitzero"`

	// Seq counts the steps entered; with ID it identifies an order.
	Seq   int  `json:"seq"`
	Gated bool `json:"gated,omitempty"`
	// LandGated waits for a person only before it lands.
	LandGated bool `json:"landGated,omitempty"`
	// Text is the hash of the task's text.
	Text string `json:"text,omitempty"`
	// Background is a gated task's, as it was when the job opened: its gate shows it, and nothing later reaches its agent.
	Background Background `json:"background,omitzero"`
	// Brief is what a job without a task is to do.
	Brief string `json:"brief,omitempty"`
	// Checkout names the worktree that it is about. Without one, that is the run's.
	Checkout string `json:"checkout,omitempty"`
	// Undoes is set for a revert.
	Undoes *Undoing `json:"undoes,omitempty"`

	// Slot numbers the leased workspace among those of the Worker's machine, from 1.
	Slot   int    `json:"slot,omitempty"`
	Worker Worker `json:"worker,omitzero"`
	// Branch is where the work lands, Base the commit it stands on, Tree the work.
	Branch   string `json:"branch,omitempty"`
	Base     string `json:"base,omitempty"`
	BaseTree string `json:"baseTree,omitempty"`
	Tree     string `json:"tree,omitempty"`
	// Placed is the tree that the workspace holds, if that is known. Dirty says
	// that an agent may have added to it since.
	Placed string `json:"placed,omitempty"`
	Dirty  bool   `json:"dirty,omitempty"`
	// Landing marks the holder of the one landing slot.
	Landing bool `json:"landing,omitempty"`
	// Stamp is the time of completion that Commit records in a manifest.
	Stamp time.Time `json:"stamp,omitzero"`

	Session Session `json:"session,omitzero"`
	// Messages are the user's words that no finished run has been given.
	Messages []string `json:"messages,omitempty"`
	// Message and Claimed are the commit message and files from the summaries.
	Message string   `json:"message,omitempty"`
	Claimed []string `json:"claimed,omitempty"`
	// Declared are the tests that the summaries say are meant to expect something else now.
	Declared []api.Declaration `json:"declared,omitempty"`
	// Traced, Diffed and OfProof are the findings of the three sources; Findings joins them.
	OfProof  []api.Finding `json:"ofProof,omitempty"`
	Traced   []api.Finding `json:"traced,omitempty"`
	Diffed   []api.Finding `json:"diffed,omitempty"`
	Proposal []taskw.Task  `json:"proposal,omitempty"`
	// Forgiven is what was spent before a person last granted a new budget.
	Forgiven Spending `json:"forgiven,omitzero"`
}

// Spending is what a budget bounds.
type Spending struct {
	USD    float64       `json:"usd,omitempty"`
	Tokens int64         `json:"tokens,omitempty"`
	Time   time.Duration `json:"time,omitempty"`
}

// Clone returns a copy that Apply does not reach.
func (j *Job) Clone() *Job {
	clone := *j
	// Apply edits these two in place, and only replaces or extends the others.
	clone.Timeline, clone.Comments = slices.Clone(j.Timeline), slices.Clone(j.Comments)
	clone.Verdicts, clone.Approvals, clone.Messages = slices.Clip(j.Verdicts), slices.Clip(j.Approvals), slices.Clip(j.Messages)
	return &clone
}

// Order names the job's present step for a worker. Entering any step makes it another.
func (j *Job) Order() string { return fmt.Sprintf("%d.%d", j.ID, j.Seq) }

// Span returns the span that has begun and not ended, or nil.
func (j *Job) Span() *api.Span {
	if n := len(j.Timeline); n > 0 && j.Timeline[n-1].End.IsZero() {
		return &j.Timeline[n-1]
	}
	return nil
}

// Worked adds up the spans that have ended.
func (j *Job) Worked() (total time.Duration) {
	for _, span := range j.Timeline {
		if !span.End.IsZero() {
			total += span.Worked(span.End)
		}
	}
	return total
}

// Spent is what counts against the job's budget.
func (j *Job) Spent(now time.Time) Spending {
	worked := j.Worked()
	if span := j.Span(); span != nil {
		worked += span.Worked(now)
	}
	return Spending{j.Usage.USD - j.Forgiven.USD, j.Usage.Tokens() - j.Forgiven.Tokens, worked - j.Forgiven.Time}
}

// Unanswered lists the comments that the next fix must answer.
func (j *Job) Unanswered() []api.Comment {
	return slices.DeleteFunc(slices.Clone(j.Comments), func(c api.Comment) bool { return c.Answer != nil })
}

// Reviewed returns the tree that the last review saw, or "".
func (j *Job) Reviewed() string {
	if len(j.Verdicts) == 0 {
		return ""
	}
	return j.Verdicts[len(j.Verdicts)-1].Tree
}

// TooBig reports whether the agent is to be asked for a split, as its context has filled up twice.
func (j *Job) TooBig() bool { return j.Overflows > 1 }

// MakesTree reports whether the job's result is a tree, which a person may take over.
func (j *Job) MakesTree() bool {
	return j.Kind == api.KindChange || j.Kind == api.KindPatch || j.Kind == api.KindRevert
}

// Empty reports whether the work changes no file.
func (j *Job) Empty() bool { return j.Tree == j.BaseTree }

// Exceeds says which bound of the budget the spending has reached, or "".
func (s Spending) Exceeds(budget Spending) string {
	switch {
	case budget.USD > 0 && s.USD >= budget.USD:
		return fmt.Sprintf("$%.2f of $%.2f", s.USD, budget.USD)
	case budget.Tokens > 0 && s.Tokens >= budget.Tokens:
		return fmt.Sprintf("%d of %d tokens", s.Tokens, budget.Tokens)
	case budget.Time > 0 && s.Time >= budget.Time:
		return fmt.Sprintf("%s of %s", s.Time.Round(time.Second), budget.Time)
	}
	return ""
}

// Ahead is the job before another in the landing train, with the tree that it is to land.
type Ahead struct {
	Job  int    `json:"job"`
	Tree string `json:"tree"`
}

// Rides reports whether the job's base is a stand-in for landings that are still to come.
func (j *Job) Rides() bool { return j.Follows.Job != 0 }

// OwnWork returns the job's base and tree, with nothing of the changes ahead of it.
func (j *Job) OwnWork() Based {
	if j.Rides() {
		return j.Own
	}
	return Based{Branch: j.Branch, Base: j.Base, BaseTree: j.BaseTree, Tree: j.Tree}
}

// Offer is work that has passed and is owed to a pull request.
type Offer struct {
	Branch string `json:"branch"`
	// Commit is what the branch is to be at, and the parent of the next.
	Commit string    `json:"commit,omitempty"`
	Stamp  time.Time `json:"stamp"`
	// Base and Tree are the job's that Commit has passed with. Any other work is offered anew.
	Base string `json:"base,omitempty"`
	Tree string `json:"tree,omitempty"`
	// Amended says that a person has pushed to the branch.
	Amended bool `json:"amended,omitempty"`
	// Unmerged names a file of the queue's in which their edit conflicts with the base.
	// Commit lacks that edit, so it is not sent. Their next push takes its place.
	Unmerged string `json:"unmerged,omitempty"`
}

// Offered reports whether the job waits for the forge, with no worker.
func (j *Job) Offered() bool { return j.Step == api.StepPullRequest && j.Hold == nil }

// Undoing is what a revert is for.
type Undoing struct {
	Task string `json:"task"`
	// Commit holds the task's change and nothing else. Landed is the commit that stands for it on the branch.
	Commit string `json:"commit"`
	Landed string `json:"landed"`
	// Branch gets the revert itself, whatever the land setting says. With "" it lands like a task.
	Branch string `json:"branch,omitempty"`
	Reason string `json:"reason,omitempty"`
}
