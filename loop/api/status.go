package api

import (
	"time"

	"taskwarden/taskw"
)

// State groups the rows of the queue.
type State string

// The states, in the order that rows come in.
const (
	StateHeld    State = "held"
	StateRunning State = "running"
	StateReady   State = "ready"
	StateBlocked State = "blocked"
	StateDone    State = "done"
)

// Row is one line of the queue: a task, or a job without one.
type Row struct {
	// Key is stable, and serves as the ID of any request.
	Key string `json:"key"`
	// Label is the short id that a person types.
	Label    string   `json:"label"`
	Title    string   `json:"title"`
	State    State    `json:"state"`
	Priority string   `json:"priority,omitempty"`
	Tags     []string `json:"tags,omitempty"`
	// Waits says what keeps it from starting or going on, such as "needs 15".
	Waits string `json:"waits,omitempty"`
	// Until is when a wait for a usage limit or a retry ends.
	Until time.Time `json:"until,omitzero"`

	// Job is the latest job, or 0 before there is one.
	Job int `json:"job,omitempty"`
	// Phase reads like "review 2".
	Phase string `json:"phase,omitempty"`
	Agent string `json:"agent,omitempty"`
	// Worker names the one in [[workers]] that has the job's workspace.
	Worker string       `json:"worker,omitempty"`
	Hold   *Hold        `json:"hold,omitempty"`
	Pull   *PullRequest `json:"pullRequest,omitempty"`
	// Worked is the time spent so far, not counting the span that runs since Since.
	Worked time.Duration `json:"worked,omitempty"`
	Since  time.Time     `json:"since,omitzero"`
	Usage  Usage         `json:"usage,omitzero"`
	Commit string        `json:"commit,omitempty"`
	// Activity is set while a phase runs. It changes with Revision.Transcript.
	Activity Activity `json:"activity,omitzero"`
}

// Activity is what a running phase is doing.
type Activity struct {
	// Command is the tool call or check that has run since Started, if any.
	Command string    `json:"command,omitempty"`
	Started time.Time `json:"started,omitzero"`
	// Last is the command that ended last, or the agent's last line if that came later.
	Last string `json:"last,omitempty"`
	// LastSign is when the phase last printed anything or ran something that did I/O, or else when it began.
	LastSign time.Time `json:"lastSign,omitzero"`
}

// Counts holds the number of rows in each state.
type Counts struct {
	Held    int `json:"held"`
	Running int `json:"running"`
	Ready   int `json:"ready"`
	Blocked int `json:"blocked"`
	Done    int `json:"done"`
}

// Tracing describes the tracer that agents run under.
type Tracing struct {
	Mode TraceMode `json:"mode"`
	// Advice says what this mode cannot see, and how to get the full one.
	Advice string `json:"advice,omitempty"`
}

// Status is the view of a whole project.
type Status struct {
	Version int    `json:"version"`
	Project string `json:"project"`
	Branch  string `json:"branch"`
	Queue   string `json:"queue"`
	// PID is the supervisor's, or 0 when none runs.
	PID int `json:"pid,omitempty"`
	// Goroutines counts the supervisor's, for watching a long run.
	Goroutines int     `json:"goroutines,omitempty"`
	Run        Run     `json:"run"`
	Counts     Counts  `json:"counts"`
	Rows       []Row   `json:"rows"`
	Tracing    Tracing `json:"tracing"`
	// Unread counts the landed commits that the user has not looked at.
	Unread int `json:"unread,omitempty"`
	// Priorities lists the queue's priority values, first to last; "" is none.
	Priorities []string `json:"priorities,omitempty"`
	Warnings   []string `json:"warnings,omitempty"`
	// Pipeline is set for a query with Verify.
	Pipeline *Pipeline `json:"pipeline,omitempty"`
	// Hints are reminders, such as a review that is due or the last hand-off.
	Hints []string `json:"hints,omitempty"`
}

// StatusQuery asks for a Status.
type StatusQuery struct {
	// Limit bounds the rows, when positive. Counts still cover all of them.
	Limit int `json:"limit,omitempty"`
	// Glance leaves out what can be slow: the Hints, and Tracing until it is known.
	Glance bool `json:"glance,omitempty"`
	// Running asks for nothing but the running rows, which is quick in a queue of any size.
	Running bool `json:"running,omitempty"`
	// Verify also counts the pipeline, and looks for done tasks whose commit has left the branch.
	Verify bool `json:"verify,omitempty"`
}

// Ref names a task or job, as Decision.ID does.
type Ref struct {
	ID string `json:"id"`
	// ToDecide has GetDetail refuse a number that has lately meant another task, as Act does.
	ToDecide bool `json:"toDecide,omitempty"`
}

// Detail is everything about one row.
type Detail struct {
	Row  Row         `json:"row"`
	Task *taskw.Task `json:"task,omitempty"`
	// Job is the latest job. Its hold's Subject covers exactly this Detail.
	Job *Job `json:"job,omitempty"`
	// Jobs lists the ids of all the task's jobs, oldest first.
	Jobs []int `json:"jobs,omitempty"`
	// Decisions are what the user has answered, rejected or said about the task, oldest first.
	Decisions []string `json:"decisions,omitempty"`
	// Proposal lists the tasks that an approval of a held plan would add.
	Proposal []taskw.Task `json:"proposal,omitempty"`
}

// Revision counts changes, so that a client fetches only what is new.
type Revision struct {
	Status     uint64 `json:"status"`
	Transcript uint64 `json:"transcript"`
}

// Requests for views.
const (
	GetStatus Method[StatusQuery, Status] = "status"
	GetDetail Method[Ref, Detail]         = "detail"
	// Wait answers as soon as the revision differs from the one sent.
	Wait Method[Revision, Revision] = "wait"
)

// TraceMode is a tracer.Mode, as text.
type TraceMode string
