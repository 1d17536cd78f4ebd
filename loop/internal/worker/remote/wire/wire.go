// Package wire holds what a supervisor and a worker say to each other over a link.
// The supervisor makes every call, each on a stream of its own.
package wire

import (
	"encoding/json"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/agent"
	"taskwarden/loop/internal/repo/transfer"
	"taskwarden/loop/internal/worker"
	"taskwarden/loop/internal/worker/remote/mirror"
	"taskwarden/tracer"
)

// Call names a call, and ties its first message to the value of its Answer.
type Call[In, Out any] string

// The calls. Hello comes first, and Furnish before any that names a slot.
const (
	Hello   Call[Introduction, Welcome]  = "hello"
	Furnish Call[mirror.Checkout, Ready] = "furnish"
	// Store's message is followed by a pack, and Fetch's answer by one.
	Store Call[Roots, api.None]         = "store"
	Fetch Call[transfer.Wish, api.None] = "fetch"

	Open     Call[Opening, Opened] = "open"
	Snapshot Call[Slot, string]    = "snapshot"
	Shelve   Call[Slot, api.None]  = "shelve"
	Close    Call[Slot, api.None]  = "close"
	// While these two run, Controls go one way and Notices the other. The last Notice has the answer.
	Run  Call[Running, Ended] = "run"
	Take Call[Taking, Ended]  = "take"

	Tracing Call[api.None, api.Tracing] = "tracing"
	// Discard takes Hello's place on a link that does nothing else.
	Discard Call[mirror.Origin, api.None] = "discard"
)

// Answer ends a call.
type Answer[T any] struct {
	Value T
	Fault *Fault `json:",omitempty"`
}

// Fault is an error on the worker's side.
type Fault struct {
	Kind FaultKind
	Text string
}

func (f *Fault) Error() string { return f.Text }

// FaultKind is "" for an error that may be the job's as well as the machine's.
type FaultKind string

// The kinds of fault.
const (
	NoWorkspace FaultKind = "no workspace"
	Taken       FaultKind = "taken"
	// Ailing is trouble of the machine's that may pass, and Unfit what only a person can mend.
	Ailing FaultKind = "ailing"
	Unfit  FaultKind = "unfit"
)

// Introduction says whose work is to be done.
type Introduction struct {
	Mirror   mirror.Origin
	Settings Settings
	// Env has the variables that sandbox.env names, and TERM for a person.
	Env []string
	// Supervising says that agents will run, and that all is to be traced.
	Supervising bool
	// GitDir is the supervisor's. A worker that finds it shares its files.
	GitDir string
}

// Folders are where a machine has the checkout, the home folder and the workspaces.
type Folders struct{ Top, Home, State string }

// Welcome says what the worker has already.
type Welcome struct {
	Folders
	Now  time.Time
	Has  mirror.Stock
	Near bool
}

// Ready describes the worker's sandbox.
type Ready struct {
	Sandbox string
	// Whole says that it is the private view.
	Whole bool
}

// Roots are what a pack completes.
type Roots struct{ Commits, Trees []string }

// Slot numbers a workspace.
type Slot int

// Opening is worker.Worker's Open.
type Opening struct {
	Slot  Slot
	Place worker.Place
}

// Opened names the conversation that the workspace has, if any.
type Opened struct{ Session string }

// Running is worker.Worker's Run.
type Running struct {
	Slot  Slot
	Order worker.Order
	// Logs has the content of each of the agent's logs.
	Logs [][]byte
	// Asks says that the agent's requests are answered.
	Asks bool
}

// Taking opens a shell in a workspace, or with Agent that agent's conversation.
type Taking struct {
	Opening
	Agent   *agent.Settings
	Session string
	// Size is nil unless the person has a terminal.
	Size *Size
}

// Size is a terminal's.
type Size struct{ Columns, Rows uint16 }

// Ended is a result, with what it names by a path.
type Ended struct {
	Result worker.Result
	// Block is the outcome's, which need not be valid JSON.
	Block []byte
	// Logs has the output of each of the result's checks that has a log.
	Logs [][]byte
}

// Notice is what a worker says while a call runs. One of its fields is set.
type Notice struct {
	Entry   *api.Entry      `json:",omitempty"`
	Trace   *tracer.Profile `json:",omitempty"`
	Saw     *api.Sighting   `json:",omitempty"`
	Session string          `json:",omitempty"`
	Usage   *api.Usage      `json:",omitempty"`
	Ask     *Ask            `json:",omitempty"`
	// HangUp gives up the Ask of that number.
	HangUp         int            `json:",omitempty"`
	Stdout, Stderr []byte         `json:",omitempty"`
	Answer         *Answer[Ended] `json:",omitempty"`
}

// Ask is an agent's request. They are numbered from 1.
type Ask struct {
	Number int
	Method string
	Body   json.RawMessage
}

// Reply answers an Ask.
type Reply struct {
	Number int
	Body   json.RawMessage `json:",omitempty"`
	Error  *api.Error      `json:",omitempty"`
}

// Control is what a supervisor says while a call runs. One of its fields is set.
type Control struct {
	// Stop ends the order's processes. Its answer still comes, with the work so far.
	Stop       bool   `json:",omitempty"`
	Reply      *Reply `json:",omitempty"`
	Input      []byte `json:",omitempty"`
	EndOfInput bool   `json:",omitempty"`
	Size       *Size  `json:",omitempty"`
}
