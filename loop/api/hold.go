package api

import "time"

// HoldReason says why a job waits for a person.
type HoldReason string

// The reasons for a hold.
const (
	HoldGateStart HoldReason = "gate-start"
	HoldGateLand  HoldReason = "gate-land"
	// HoldQuestion waits for the answer to a blocked agent's question.
	HoldQuestion HoldReason = "question"
	HoldAttempts HoldReason = "attempts"
	HoldReviews  HoldReason = "reviews"
	HoldDispute  HoldReason = "dispute"
	// HoldInterrupted follows an abort, or a failure or crash of a gated task's agent.
	HoldInterrupted HoldReason = "interrupted"
	// HoldCheckout means that the user's files are in the way of a landing.
	HoldCheckout   HoldReason = "checkout"
	HoldReopened   HoldReason = "reopened"
	HoldDependency HoldReason = "dependency"
	HoldBudget     HoldReason = "budget"
	HoldTooBig     HoldReason = "too-big"
	HoldEvidence   HoldReason = "evidence"
	HoldPatch      HoldReason = "patch"
	HoldPlan       HoldReason = "plan"
	// HoldRevert means that a revert conflicts with later commits, or fails the checks.
	HoldRevert HoldReason = "revert"
	// HoldPullRequest follows a pull request that was closed, or has gone back to its agent too often.
	HoldPullRequest HoldReason = "pull-request"
	// HoldIssue keeps the work of a task whose issue is gone, or was closed by someone without write access.
	HoldIssue HoldReason = "issue"
	// HoldAway keeps the work of a task that is missing from the queue, or is not for agents just now.
	HoldAway  HoldReason = "away"
	HoldError HoldReason = "error"
)

// Action is something that a person can do to a job.
type Action string

// The actions. A hold lists those that it offers.
const (
	Approve Action = "approve"
	// Reject sends its text to the agent.
	Reject Action = "reject"
	// Reply answers a blocked agent's question with its text.
	Reply Action = "answer"
	Retry Action = "retry"
	// Take is done with TakeOver; every other action with Act.
	Take Action = "take"
	Drop Action = "drop"
	Done Action = "done"
	// Abort interrupts a running job and holds it with its work kept.
	Abort Action = "abort"
	// Next makes a ready task the next to start.
	Next Action = "next"
)

// Hold is a wait for a person.
type Hold struct {
	Reason HoldReason `json:"reason"`
	// Why says what happened and what to do about it.
	Why string `json:"why"`
	// Subject is a hash of what an approval would be bound to.
	Subject string    `json:"subject"`
	Actions []Action  `json:"actions"`
	Since   time.Time `json:"since"`
}

// Decision is a person's action on a task or job.
type Decision struct {
	// ID is a Taskwarrior id, a UUID or its first 8 characters, a manifest id,
	// or the Key of a Row.
	ID     string `json:"id"`
	Action Action `json:"action"`
	Text   string `json:"text,omitempty"`
	// Subject is that of the hold as the person saw it in a Detail.
	Subject   string `json:"subject,omitempty"`
	Witnessed bool   `json:"witnessed,omitempty"`
}

// Receipt says what a request did, in a sentence for the user.
type Receipt struct {
	Message string `json:"message"`
	// Task is the UUID of a task that the request added.
	Task string `json:"task,omitempty"`
	// Repeats has the UUIDs of the tasks that already say what that one says.
	Repeats []string `json:"repeats,omitempty"`
}

// Takeover asks for a held job's workspace.
type Takeover struct {
	ID string `json:"id"`
	// Agent asks for the agent's conversation in place of a shell.
	Agent bool `json:"agent,omitempty"`
}

// Shell is a command for the client to run on its terminal.
type Shell struct {
	// Task is the stable id of what is taken over.
	Task string   `json:"task,omitempty"`
	Dir  string   `json:"dir"`
	Argv []string `json:"argv"`
	// The rest is what that command needs in turn: the job's place, and its agent's conversation.
	Job     int    `json:"job"`
	Slot    int    `json:"slot"`
	Branch  string `json:"branch"`
	Base    string `json:"base"`
	Tree    string `json:"tree"`
	Agent   string `json:"agent,omitempty"`
	Session string `json:"session,omitempty"`
	// Worker names the one in [[workers]] that has the workspace, unless that is this machine.
	Worker string `json:"worker,omitempty"`
}

// Requests that decide about a job.
const (
	Act      Method[Decision, Receipt] = "act"
	TakeOver Method[Takeover, Shell]   = "take"
)
