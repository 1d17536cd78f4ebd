// Package worker is the seam between the supervisor and wherever agents and
// checks run. Orders and results are plain values, and name the workspace's files
// by the checkout's path, so a caller sees no folder, keeper or sandbox rule.
//
// A worker never sees the ledger or the queue, and never lands.
package worker

import (
	"context"
	"errors"
	"slices"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/agent"
	"taskwarden/loop/internal/project/config"
	"taskwarden/loop/internal/repo"
	"taskwarden/tracer"
)

// Worker works one job at a time. While an agent's order runs, it also takes
// Snapshot and an order for checks, as the agent may ask for those.
type Worker interface {
	// Open makes the job's workspace hold a tree. Between orders the worker keeps
	// the files, the agent's git folder and its conversation.
	Open(ctx context.Context, place Place) error
	// Run returns once all of the order's processes have ended. With an error, the result holds what was spent.
	Run(ctx context.Context, order Order, stream Stream) (Result, error)
	// Snapshot returns the workspace's files as a tree. The error may be ErrLost.
	Snapshot(ctx context.Context) (string, error)
	// Shelve frees the room of a job that waits. It keeps the conversation, the stash and the
	// ignored files that are no caches. Until an Open that sets the files, the workspace counts as lost.
	Shelve(ctx context.Context) error
	// Close leaves the workspace for a later Open.
	Close() error
}

// ErrLost means that the workspace is gone. Open makes it again.
var ErrLost = errors.New("the workspace is missing")

// ErrTaken is Open's error while a person works in the workspace.
var ErrTaken = errors.New("a shell from `taskwarden take` is still open in its workspace; leave that first")

// Place is where a job stands.
type Place struct {
	// Job is 0 for checks on a branch, which need no workspace for an agent.
	Job                int
	Branch, Base, Tree string
	// KeepFiles leaves the files as a killed phase or a person left them. Open then
	// fails with ErrLost if they are gone.
	KeepFiles bool
}

// Order says what to run. One of its pointers is set.
type Order struct {
	ID string
	// Tree is what all but an agent that writes work on: a clean copy of exactly
	// this tree, with nothing that an agent left beside it.
	Tree string

	Agent  *Agent
	Checks *Checks
	Trial  *Trial
	Hooks  *Hooks
	Linter *Linter
}

// Unconfined reports whether any of the order runs outside the sandbox, at the user's wish.
func (o Order) Unconfined() bool {
	unconfined := func(c config.Check) bool { return c.Unconfined }
	return o.Agent != nil && len(o.Agent.Settings.Wrapper) > 0 ||
		o.Checks != nil && slices.ContainsFunc(o.Checks.List, unconfined) || o.Trial != nil && slices.ContainsFunc(o.Trial.List, unconfined)
}

// Agent is one run of an agent. The worker fills in the request's folders and environment.
type Agent struct {
	Settings agent.Settings
	Request  agent.Request
	// Logs are the files that the prompt names: failed checks' output, and its appendix.
	Logs []string
}

// Checks is a round of checks, which ends at the first that fails twice.
type Checks struct {
	List []config.Check
	// Log starts the names, in the project's store, of the files that keep failures'
	// output. Without it they are kept for the agent that asked, until its phase ends.
	Log string
	// OfBase says that the tree is no agent's work, so what the checks write may warm later ones.
	OfBase bool
	// TryHooks also finds out whether the commit hooks work without any change.
	TryHooks bool
	// Work is set where the tree is to be all of an agent's work. The round then fails if git ignores a part of that.
	Work *Work
	// Collect has patterns for files that are wanted, if a check writes them.
	Collect []string
}

// Trial runs checks on a tree that may well fail them: all of them, once each, keeping nothing that they write.
type Trial struct {
	Title string
	List  []config.Check
	// Env adds to their environment. Limit takes the place of check_timeout.
	Env   []string
	Limit time.Duration
}

// Tried is how one check of a trial has ended.
type Tried struct {
	Command, Output string
	// Stopped says that it ran out of time or memory, and Cut that Output lacks its end.
	Passed, Stopped, Cut bool
}

// File is a text file that a check has written.
type File struct{ Path, Text string }

// Work is what is known of an agent's result.
type Work struct {
	// Claimed are the files that its summaries name, and Empty says that the tree is its base's.
	Claimed []string
	Empty   bool
	// Base is the tree that the work began from.
	Base string
}

// Hooks has the checkout's commit hooks judge a commit of the tree.
type Hooks struct {
	Message, Task string
	// Push, if set, has the pre-push hook judge that in their place. A refusal is the order's error.
	Push *repo.Pushing
}

// Linter is a command whose output is wanted, up to MaxOutput bytes of each kind.
type Linter struct {
	Run       string
	MaxOutput int
}

// Result is how an order ended.
type Result struct {
	Order string
	// Tree is the agent's work, the tree that was checked, or the one that a check
	// or a hook made of it. It is "" if the workspace was lost.
	Tree string

	Outcome agent.Outcome
	// Checks end with the one that failed, if any. A refusal by a commit hook is one too.
	Checks    []api.Check
	Collected []File
	Tried     []Tried
	// Leaks are where checked work holds a credential that only a remote worker knows.
	Leaks []repo.Place
	// Message is the commit message as the hooks left it.
	Message string
	// SetupAtFault says that the hook fails in the same way without the change.
	SetupAtFault bool
	Output       Output
}

// Output is what a linter printed.
type Output struct {
	Stdout, Stderr []byte
	Exit           int
}

// Stream takes what an order gives while it runs. Any of its fields may be nil.
// None is called after Run has returned.
type Stream struct {
	Entry func(api.Entry)
	Trace func(tracer.Profile)
	Saw   func(api.Sighting)
	// Session gets the conversation's id as soon as it is known, and Usage the run's total so far.
	Session func(id string)
	Usage   func(api.Usage)
	// Requests answers what the agent asks over its socket.
	Requests api.Caller
}

// IgnoredCheck is the command that the look for ignored work goes by.
const IgnoredCheck = "no work is ignored by git"

// LeftCheck is the command that the look for stashed and unclaimed work goes by.
const LeftCheck = "look for work that is left behind"
