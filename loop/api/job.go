package api

import (
	"strings"
	"time"
)

// JobKind says what a job is for.
type JobKind string

// The kinds of job.
const (
	// KindChange works a task to a commit.
	KindChange JobKind = "change"
	// KindPatch works on a snapshot of the user's tree and offers a patch for it.
	KindPatch    JobKind = "patch"
	KindQuestion JobKind = "question"
	KindPlan     JobKind = "plan"
	KindSweep    JobKind = "sweep"
	// KindRevert undoes a landed task's change, and reopens the task. No agent works on it.
	KindRevert JobKind = "revert"
	// KindCommand hands a task's command to pueue.
	KindCommand JobKind = "command"
)

// Step is a job's place in its cycle. Steps that an agent works are its phases.
type Step string

// Writes reports whether an agent changes the tree in this step.
func (s Step) Writes() bool {
	return s == StepImplement || s == StepSelfReview || s == StepFix || s == StepResolve
}

// The steps.
const (
	StepStart      Step = "start"
	StepImplement  Step = "implement"
	StepSelfReview Step = "self-review"
	StepChecks     Step = "checks"
	StepReview     Step = "review"
	StepFix        Step = "fix"
	StepResolve    Step = "resolve"
	StepLand       Step = "land"
	StepPlan       Step = "plan"
	StepAnswer     Step = "answer"
	StepSweep      Step = "sweep"
	StepCommand    Step = "command"
	StepClosed     Step = "closed"
	// StepPullRequest is a wait for the forge, which takes no worker.
	StepPullRequest Step = "pull-request"
)

// Usage is what agents have consumed.
type Usage struct {
	InputTokens  int64 `json:"inputTokens,omitempty"`
	OutputTokens int64 `json:"outputTokens,omitempty"`
	// USD is only ever what an agent reported; 0 means that none was.
	USD float64 `json:"usd,omitempty"`
}

// Tokens adds input and output.
func (u Usage) Tokens() int64 { return u.InputTokens + u.OutputTokens }

// Plus adds two usages.
func (u Usage) Plus(v Usage) Usage {
	return Usage{u.InputTokens + v.InputTokens, u.OutputTokens + v.OutputTokens, u.USD + v.USD}
}

// Severity weighs a review comment.
type Severity string

// The severities, worst first.
const (
	Blocker Severity = "blocker"
	Major   Severity = "major"
	Minor   Severity = "minor"
	Nit     Severity = "nit"
)

// Comment is a remark on the change, by a reviewer or by the user.
type Comment struct {
	// Number counts a job's comments from 1.
	Number int `json:"number"`
	// Round is the review that made it; 0 for the user's.
	Round int `json:"round,omitempty"`
	// From names who made it on a pull request. Its Round is 0 too.
	From string `json:"from,omitempty"`
	File string `json:"file,omitempty"`
	// Line counts in the file as it was in Tree. In a Diff it is carried over to
	// the tree shown, and Gone says that the line is no longer there.
	Line     int      `json:"line,omitempty"`
	Tree     string   `json:"tree,omitempty"`
	Gone     bool     `json:"gone,omitempty"`
	Severity Severity `json:"severity"`
	Text     string   `json:"text"`
	Answer   *Answer  `json:"answer,omitempty"`
	// Unsent marks one of the user's that no agent has been given yet. Only a Diff has those.
	Unsent bool `json:"unsent,omitempty"`
}

// KeptAsNote is the answer to a comment that came with the final approval.
const KeptAsNote = "(made with the final approval, and kept as an annotation)"

// Kept reports whether the comment was left for later. Older ledgers word the start of the answer differently.
func (c Comment) Kept() bool {
	return c.Answer != nil && (c.Severity == Minor || c.Severity == Nit) && strings.HasSuffix(c.Answer.Text, " kept as an annotation)")
}

// Answer is the agent's reply to a comment: fixed, or disputed with a reason.
type Answer struct {
	Comment int    `json:"comment"`
	Fixed   bool   `json:"fixed"`
	Text    string `json:"text,omitempty"`
}

// Verdict is the result of one fresh review.
type Verdict struct {
	Round    int    `json:"round"`
	Agent    string `json:"agent"`
	Tree     string `json:"tree"`
	Approved bool   `json:"approved"`
}

// Check is the result of one of the project's check commands.
type Check struct {
	Command string `json:"command"`
	Passed  bool   `json:"passed"`
	// Flaky marks a pass at the second try.
	Flaky bool          `json:"flaky,omitempty"`
	Took  time.Duration `json:"took"`
	// Excerpt is the relevant part of a failure's output, and Log the file with all of it.
	Excerpt string `json:"excerpt,omitempty"`
	Log     string `json:"log,omitempty"`
	// Purged lists ignored paths of the agent's making, which a check that failed did not see.
	Purged []string `json:"purged,omitempty"`
	// Left names the work that a change which passed still lacks.
	Left []Finding `json:"left,omitempty"`
	// Missing lists what the sandbox withheld from a check that failed.
	Missing []Grant `json:"missing,omitempty"`
}

// Failure shows a failed check: its output, and what the sandbox withheld from it.
func (c Check) Failure() string {
	text := c.Command + " fails in a workspace:\n" + strings.TrimSpace(c.Excerpt)
	if c.Log != "" {
		text += "\nAll of its output: " + c.Log
	}
	return text + DescribeMissing(c.Missing)
}

// Span is one stretch of work in a job's timeline.
type Span struct {
	Step  Step   `json:"step"`
	Agent string `json:"agent,omitempty"`
	// Worker is the name of the one in [[workers]] that it ran on.
	Worker string    `json:"worker,omitempty"`
	Start  time.Time `json:"start"`
	// End is zero while the span runs.
	End    time.Time `json:"end,omitzero"`
	Result string    `json:"result,omitempty"`
	Usage  Usage     `json:"usage,omitzero"`
	// Asleep is how long the machine or the supervisor was suspended meanwhile.
	Asleep time.Duration `json:"asleep,omitempty"`
}

// Worked is the span's length up to its end, or else up to now, less the time asleep.
func (s Span) Worked(now time.Time) time.Duration {
	if !s.End.IsZero() {
		now = s.End
	}
	return max(now.Sub(s.Start)-s.Asleep, 0)
}

// HookCheck is the command that a commit hook goes by among checks.
const HookCheck = "commit hook"

// DiffStat sizes a change.
type DiffStat struct {
	Files   []string `json:"files,omitempty"`
	Added   int      `json:"added"`
	Removed int      `json:"removed"`
}

// Approval records who opened a hold, when and from where.
type Approval struct {
	Reason  HoldReason `json:"reason"`
	Subject string     `json:"subject"`
	At      time.Time  `json:"at"`
	By      string     `json:"by"`
	From    string     `json:"from"`
}

// Outcome says how a job closed.
type Outcome string

// The outcomes.
const (
	Landed Outcome = "landed"
	// Finished is every good end without a commit: a report, an answer, a patch.
	Finished Outcome = "finished"
	// Dropped work was discarded, or its task is no longer wanted.
	Dropped Outcome = "dropped"
	Failed  Outcome = "failed"
)

// Job is a view of one piece of work, running or closed.
type Job struct {
	ID    int          `json:"id"`
	Kind  JobKind      `json:"kind"`
	Task  string       `json:"task,omitempty"`
	Title string       `json:"title"`
	Step  Step         `json:"step"`
	Hold  *Hold        `json:"hold,omitempty"`
	Pull  *PullRequest `json:"pullRequest,omitempty"`

	Timeline  []Span     `json:"timeline,omitempty"`
	Usage     Usage      `json:"usage,omitzero"`
	Stat      DiffStat   `json:"stat,omitzero"`
	Checks    []Check    `json:"checks,omitempty"`
	Proof     *Proof     `json:"proof,omitempty"`
	Verdicts  []Verdict  `json:"verdicts,omitempty"`
	Comments  []Comment  `json:"comments,omitempty"`
	Findings  []Finding  `json:"findings,omitempty"`
	Approvals []Approval `json:"approvals,omitempty"`
	// Notes are the agent's closing words: its summary's notes, or its answer.
	Notes string `json:"notes,omitempty"`

	Outcome Outcome   `json:"outcome,omitempty"`
	Commit  string    `json:"commit,omitempty"`
	Opened  time.Time `json:"opened"`
	Closed  time.Time `json:"closed,omitzero"`
}
