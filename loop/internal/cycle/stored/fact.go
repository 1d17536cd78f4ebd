package stored

import (
	"encoding/json"
	"time"

	"taskwarden/loop/api"
	"taskwarden/taskw"
)

// Fact is one decision, as the ledger stores it. Besides At and Job, one field is set, or Leased with LeasedOn.
type Fact struct {
	At  time.Time `json:"at"`
	Job int       `json:"job,omitempty"`

	RunStarted *RunStarted `json:"runStarted,omitempty"`
	RunEnded   *RunEnded   `json:"runEnded,omitempty"`
	Streak     *Streak     `json:"streak,omitempty"`
	Limited    *Limited    `json:"limited,omitempty"`
	Owed       *Write      `json:"owed,omitempty"`
	Settled    []int       `json:"settled,omitempty"`
	Reverted   string      `json:"reverted,omitempty"`
	Origin     *Origin     `json:"origin,omitempty"`
	Pushed     *Pushed     `json:"pushed,omitempty"`
	Filed      *Filed      `json:"filed,omitempty"`
	// Annotated has annotations of ours that reach the queue by another way than Owed.
	Annotated *taskw.Change `json:"annotated,omitempty"`

	Opened    *Opened       `json:"opened,omitempty"`
	Leased    int           `json:"leased,omitempty"`
	LeasedOn  Worker        `json:"leasedOn,omitzero"`
	Entered   api.Step      `json:"entered,omitempty"`
	Began     *Began        `json:"began,omitempty"`
	Spent     *api.Usage    `json:"spent,omitempty"`
	Slept     time.Duration `json:"slept,omitempty"`
	Ended     *Ended        `json:"ended,omitempty"`
	Session   *Session      `json:"session,omitempty"`
	Based     *Based        `json:"based,omitempty"`
	Snapshot  *Snapshot     `json:"snapshot,omitempty"`
	Counted   *Counters     `json:"counted,omitempty"`
	Advanced  *Progress     `json:"advanced,omitempty"`
	Summed    *Summed       `json:"summed,omitempty"`
	Checked   *Checked      `json:"checked,omitempty"`
	Proved    *Proved       `json:"proved,omitempty"`
	Verdict   *api.Verdict  `json:"verdict,omitempty"`
	Commented []api.Comment `json:"commented,omitempty"`
	Answered  []api.Answer  `json:"answered,omitempty"`
	Found     *Found        `json:"found,omitempty"`
	Told      string        `json:"told,omitempty"`
	// Decision and Noted add to the task's Memory.
	Decision string `json:"decision,omitempty"`
	Noted    string `json:"noted,omitempty"`
	// Correction repeats what a person said against the work, for the lessons.
	Correction string        `json:"correction,omitempty"`
	Delivered  int           `json:"delivered,omitempty"`
	Retexted   *Retexted     `json:"retexted,omitempty"`
	Proposed   *Proposed     `json:"proposed,omitempty"`
	Held       *api.Hold     `json:"held,omitempty"`
	Released   api.Action    `json:"released,omitempty"`
	Approved   *api.Approval `json:"approved,omitempty"`
	Consented  *Consent      `json:"consented,omitempty"`
	Forgiven   *Spending     `json:"forgiven,omitempty"`
	Committed  *Committed    `json:"committed,omitempty"`
	Closed     *Closed       `json:"closed,omitempty"`

	Pull *api.PullRequest `json:"pull,omitempty"`
}

// RunStarted begins a run, or carries on with one that was cut short.
type RunStarted struct {
	Carried bool `json:"carried,omitempty"`
	Errand  bool `json:"errand,omitempty"`
}

// RunEnded ends a run.
type RunEnded struct {
	Exit    int         `json:"exit"`
	Why     string      `json:"why"`
	Cut     bool        `json:"cut,omitempty"`
	RedBase []api.Check `json:"redBase,omitempty"`
}

// Streak sets how many tasks in a row have failed in the same way.
type Streak struct {
	Count   int    `json:"count"`
	Failure string `json:"failure,omitempty"`
}

// Limited says that an agent is out of quota.
type Limited struct {
	Agent string    `json:"agent"`
	Until time.Time `json:"until"`
}

// Origin says that tasks are about the files of one worktree.
type Origin struct {
	Checkout string   `json:"checkout"`
	Tasks    []string `json:"tasks"`
}

// Pushed says how a push of a branch has ended. Refusal is "" if it went through.
type Pushed struct {
	Branch  string `json:"branch"`
	Refusal string `json:"refusal,omitempty"`
}

// Opened creates a job.
type Opened struct {
	Kind  api.JobKind `json:"kind"`
	Task  string      `json:"task,omitempty"`
	Title string      `json:"title"`
	Brief string      `json:"brief,omitempty"`
	Text  string      `json:"text,omitempty"`
	Gated bool        `json:"gated,omitempty"`

	LandGated  bool       `json:"landGated,omitempty"`
	Checkout   string     `json:"checkout,omitempty"`
	Undoes     *Undoing   `json:"undoes,omitempty"`
	Background Background `json:"background,omitzero"`
}

// Began starts a span of work on the present step.
type Began struct {
	Agent string `json:"agent,omitempty"`
}

// Ended ends the span.
type Ended struct {
	Result string `json:"result"`
	Failed bool   `json:"failed,omitempty"`
}

// Based puts the work on a base, at the start or by a rebase.
type Based struct {
	Branch   string `json:"branch"`
	Base     string `json:"base"`
	BaseTree string `json:"baseTree"`
	Tree     string `json:"tree"`
	Landing  bool   `json:"landing,omitempty"`
}

// Snapshot records the work as the workspace holds it.
type Snapshot struct {
	Tree string `json:"tree"`
	// Placed is Tree, or "" when the workspace may hold something else.
	Placed string `json:"placed,omitempty"`
}

// Summed keeps what a summary said.
type Summed struct {
	Notes    string            `json:"notes,omitempty"`
	Message  string            `json:"message,omitempty"`
	Claimed  []string          `json:"claimed,omitempty"`
	Declared []api.Declaration `json:"declared,omitempty"`
}

// Checked keeps a round of checks.
type Checked struct {
	Checks []api.Check  `json:"checks"`
	Stat   api.DiffStat `json:"stat"`
}

// Found replaces the findings.
type Found struct {
	Traced []api.Finding `json:"traced,omitempty"`
	Diffed []api.Finding `json:"diffed,omitempty"`
}

// Retexted follows an edit of the task.
type Retexted struct {
	Title     string `json:"title"`
	Text      string `json:"text"`
	Gated     bool   `json:"gated,omitempty"`
	LandGated bool   `json:"landGated,omitempty"`
}

// Proposed replaces the tasks that wait for the user's acceptance.
type Proposed struct {
	Tasks []taskw.Task `json:"tasks"`
}

// Committed names the commit that is about to land.
type Committed struct {
	Commit string    `json:"commit"`
	Stamp  time.Time `json:"stamp"`
}

// Closed ends a job.
type Closed struct {
	Outcome api.Outcome `json:"outcome"`
	Why     string      `json:"why"`
	Commit  string      `json:"commit,omitempty"`
	Branch  string      `json:"branch,omitempty"`
	// Done says that this closes a task.
	Done bool `json:"done,omitempty"`
}

// Filed keeps a feature's own record under a key, or without a Value removes it.
// The feature owns the format, and puts its name and version in the key.
type Filed struct {
	Key   string          `json:"key"`
	Value json.RawMessage `json:"value,omitempty"`
}
