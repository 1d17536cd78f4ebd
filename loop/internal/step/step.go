package step

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sync/errgroup"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/agent"
	"taskwarden/loop/internal/agent/prompt"
	"taskwarden/loop/internal/cycle"
	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/loop/internal/project"
	"taskwarden/loop/internal/project/config"
	"taskwarden/loop/internal/repo"
	"taskwarden/loop/internal/schedule"
	"taskwarden/loop/internal/sys/bug"
	"taskwarden/loop/internal/view"
	"taskwarden/loop/internal/worker"
	"taskwarden/loop/internal/worker/local"
	"taskwarden/loop/internal/worker/remote"
	"taskwarden/taskw"
	"taskwarden/tracer"
)

// Host is the engine, as far as a step needs it.
type Host interface {
	Config() *config.Config
	Configure(*config.Config)
	Policy() cycle.Policy
	// Job returns a copy of an open job as it is now, or nil.
	Job(id int) *stored.Job

	// Record puts an event to the cycle, and returns when its facts are on the disk. Note does not wait for that.
	Record(job int, event cycle.Event) error
	Note(job int, event cycle.Event) error
	// Write is Record for an event that changes a task, and waits for the queue too.
	Write(ctx context.Context, job int, task string, event cycle.Event) error
	// Clear is Record after a last look at the job's task.
	Clear(job *stored.Job, event cycle.Event) error
	Spend(job int, usage api.Usage) (over bool)
	Tell(schedule.Event)
	RunEnds() bool

	Claim(ctx context.Context, task string) error
	ReadQueue(context.Context) error
	// Unsandboxed says that a process runs which could change the queue, until end is called.
	Unsandboxed(context.Context) (end func())

	Waiting(job int, what, line string)
	TranscriptGrew()
	Complain(topic string, err error)
}

// Runner works the steps of one project's jobs.
type Runner struct {
	*project.Project
	Host
	// Tracer is nil where nothing is traced.
	Tracer func() *tracer.Tracer
	// Guard has a step's bug hold only its job. Each goroutine of a step must go through it.
	Guard bug.Guard

	// The rest of the exported fields are set by features, before any step runs.

	// Own has the steps that belong to a feature.
	Own map[api.Step]Own
	// Split reads the tasks that an agent offers in place of its own.
	Split func(context.Context, Assignment, *agent.Summary) (report cycle.Report, problem string)
	Files UserFiles
	// ForgeBase returns the commit that work for a pull request is to stand on.
	ForgeBase func(ctx context.Context, job *stored.Job, target string) (string, error)
	// AgentRequests returns what answers the socket of a job's agent.
	AgentRequests func(job int, w worker.Worker, asked *worker.Asked) api.Caller

	// mu guards what is open between steps. The Host is never called under it.
	mu      sync.Mutex
	machine *local.Machine
	workers map[int]worker.Worker
	pool    *remote.Pool
	// greenOn is the worker on which the base has passed, and doubted has the last on which each job met an error.
	greenOn *stored.Worker
	doubted map[int]string
	streams map[int]*stream
}

// Own is a step that a feature defines, for an agent that only reads. Each field is optional,
// and a step whose agent answers in plain text needs no Own at all.
type Own struct {
	// Work, if set, does the step in place of RunAgent.
	Work func(context.Context, Assignment) error
	// Brief adds to the prompt's data.
	Brief func(Assignment, *prompt.Data) error
	// Read takes the block of the agent's reply, which is empty unless the step's row in agent/prompt/phases.go names one.
	// A problem fails the run, and goes into the next prompt.
	Read func(ctx context.Context, a Assignment, block []byte) (report cycle.Report, problem string)
}

// UserFiles is how steps reach the user's own files, from which directives may be being taken.
type UserFiles interface {
	// Snapshot commits them, as the base of a job that works on them.
	Snapshot(context.Context, *stored.Job) (commit string, err error)
	// FirstTree is what a job starts with, given its base's tree.
	FirstTree(ctx context.Context, a Assignment, base string) (string, error)
	// BeforePatch is called before a job's change is applied to them.
	BeforePatch(context.Context, Assignment) error
	// FastForward moves the branch, and a checkout of it, to the job's commit.
	FastForward(context.Context, Assignment) error
}

// NewRunner starts nothing.
func NewRunner(p *project.Project, host Host) *Runner {
	guard := bug.Guard{Log: p.Logger(), LogFile: p.LogFile()}
	return &Runner{Project: p, Host: host, Guard: guard, Own: map[api.Step]Own{}, workers: map[int]worker.Worker{}, doubted: map[int]string{}, streams: map[int]*stream{}}
}

// Run works an assignment's step. However that ends, the job has been sent on when it returns.
func (sr *Runner) Run(ctx context.Context, a Assignment) {
	defer sr.ReleaseIfIdle(a.Job)
	defer sr.occupy(a.Job)()
	err := sr.Guard.Do(a.ID, func() error { return sr.work(ctx, a) })
	if err == nil || errors.Is(err, cycle.ErrNotCleared) || errors.Is(err, cycle.ErrStale) {
		return
	}
	if ctx.Err() != nil {
		_ = sr.Record(a.ID, cycle.Cut{Why: context.Cause(ctx).Error()})
	} else if failure, ok := errors.AsType[*remote.Failure](err); ok {
		sr.blameWorker(a, failure, errors.As(err, new(remote.WastedError)))
	} else if fault := sr.faultBehind(err); fault != "" {
		// Every other task would fail too, and none of them is at fault.
		sr.Tell(schedule.Fault(fault))
		_ = sr.Record(a.ID, cycle.Cut{Why: fault})
	} else {
		_ = sr.Record(a.ID, StuckOn(a.Step, err))
	}
}

// Assignment is all that a step works from, as it was when the step was allowed to start.
type Assignment struct {
	*stored.Job
	// Queued is the job's task as the queue has it, and Asked the same without our own annotations.
	Queued, Asked taskw.Task
	Memory        stored.Memory
	// Needs are the task's landed dependencies, where each task gets a branch of its own.
	Needs []view.Landed
	// Target is the branch that the work is for, and Parallel says that the run has several workers.
	Target   string
	Parallel bool
	// OnlyTarget says that the run has named its branch, so that work which began on another moves to it.
	OnlyTarget bool
	// RedBase says that the user has asked to go on although the checks fail on the base.
	RedBase bool
	// Actor is set for an agent's step. Allowance is what it may spend of the run's budget, or 0 for no bound.
	Actor     Actor
	Allowance float64
	// Car is the job's place in the landing train, if any, and Move takes it there in place of its step.
	Car  *schedule.Car
	Move *schedule.Move
}

// together does parts of a step at the same time, waits for all of them, and returns the first error.
func (sr *Runner) together(job int, parts ...func() error) error {
	var group errgroup.Group
	for _, part := range parts {
		group.Go(func() error { return sr.Guard.Do(job, part) })
	}
	return group.Wait()
}

func (sr *Runner) work(ctx context.Context, a Assignment) error {
	if a.Taken {
		return sr.takeBack(ctx, a)
	}
	if err := sr.aim(ctx, &a); err != nil {
		return err
	}
	if a.Behind && a.Base != "" {
		return sr.catchUp(ctx, a)
	}
	if a.Move != nil {
		return sr.move(ctx, a)
	}
	switch a.Step {
	case api.StepStart:
		return sr.Start(ctx, a)
	case api.StepChecks:
		return sr.check(ctx, a)
	case api.StepLand:
		return sr.Land(ctx, a)
	case api.StepCommand:
		return sr.command(ctx, a)
	}
	if work := sr.Own[a.Step].Work; work != nil {
		return work(ctx, a)
	}
	return sr.RunAgent(ctx, a)
}

// DiskFull knows git's words for it too.
func DiskFull(err error) bool {
	said := strings.ToLower(err.Error())
	return slices.ContainsFunc([]string{syscall.ENOSPC.Error(), syscall.EDQUOT.Error(), "out of diskspace"}, func(words string) bool { return strings.Contains(said, words) })
}

// faultBehind names the trouble of the machine's that a step's error comes from, or gives "".
func (sr *Runner) faultBehind(err error) string {
	_, locked := errors.AsType[*repo.LockedError](err)
	if fault, named := errors.AsType[faultError](err); named {
		return fault.Error()
	} else if locked {
		return strings.TrimSuffix(err.Error(), ".")
	} else if DiskFull(err) {
		return "the disk is full, so free some space: " + err.Error()
	}
	return sr.Fault()
}

// faultError is a failure that any other job would meet too.
type faultError struct{ error }

// StuckError is a failure with a hold of its own.
type StuckError cycle.Stuck

func (s StuckError) Error() string { return s.Why }

// StuckOn is the hold for a step that has failed.
func StuckOn(step api.Step, err error) cycle.Stuck {
	if stuck, ok := errors.AsType[StuckError](err); ok {
		return cycle.Stuck(stuck)
	}
	return cycle.Stuck{Reason: api.HoldError, Why: fmt.Sprintf("Its %s step failed: %v. Mend that, then retry.", step, err)}
}
