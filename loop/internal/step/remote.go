package step

import (
	"context"
	"errors"
	"slices"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle"
	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/loop/internal/project/config"
	"taskwarden/loop/internal/schedule"
	"taskwarden/loop/internal/worker"
	"taskwarden/loop/internal/worker/remote"
)

// Pool returns the links to the remote workers, as the present settings have them.
func (sr *Runner) Pool() *remote.Pool {
	settings := sr.Config()
	sr.mu.Lock()
	defer sr.mu.Unlock()
	if sr.pool == nil {
		sr.pool = remote.NewPool(sr.Project, settings)
		sr.pool.Supervising = sr.Tracer != nil
	}
	return sr.pool
}

// Workers lists those of a run that is about to start, or says why it could not work. It reaches no other machine.
func (sr *Runner) Workers(ctx context.Context) (all []schedule.Worker, err error) {
	settings := sr.Config()
	if settings.RunsHere() {
		err = sr.Machine().Probe(ctx)
	}
	if err == nil && slices.ContainsFunc(settings.Workers, config.Worker.Remote) {
		err = sr.Pool().Prepare(ctx)
	}
	for _, w := range settings.Workers {
		all = append(all, schedule.Worker{Worker: stored.Worker{Name: w.Name, Remote: w.Remote()}, Slots: w.Size()})
	}
	return all, err
}

// occupy keeps a job's pod for as long as its step works. Job 0 is the check of the base.
func (sr *Runner) occupy(job *stored.Job) (leave func()) {
	if !job.Worker.Remote {
		return func() {}
	}
	left := sr.Pool().Occupy(job.Worker.Name, job.Slot, func(what string) { sr.Waiting(job.ID, what, "") })
	return func() {
		now := sr.Job(job.ID)
		left(now != nil && now.Hold == nil && !now.Offered())
	}
}

// WorkerFailed reports whether an error is a worker's, so that the step must end with it.
func WorkerFailed(err error) bool {
	_, failed := errors.AsType[*remote.Failure](err)
	return failed
}

func failed(job int, failure *remote.Failure) schedule.WorkerFailed {
	return schedule.WorkerFailed{Worker: failure.Worker, Job: job, At: time.Now(), Why: failure.Cause.Error(), Lasting: failure.Kind == remote.Lasting}
}

// blameWorker sends a job on whose worker has failed, and spends none of its attempts.
// Wasted work counts as a loss, or a job that fills each new pod's disk would be paid for all night.
func (sr *Runner) blameWorker(a Assignment, failure *remote.Failure, wasted bool) {
	if failure.Kind == remote.Doubtful && !sr.deservesAnother(a.ID, failure.Worker) {
		_ = sr.Record(a.ID, StuckOn(a.Step, failure))
		return
	}
	sr.Tell(failed(a.ID, failure))
	if failure.Kind == remote.Lost || wasted {
		_ = sr.Record(a.ID, cycle.Lost{Why: failure.Error()})
	} else {
		_ = sr.Record(a.ID, cycle.Cut{Why: failure.Error()})
	}
}

// deservesAnother reports whether an error may still be the worker's. One that a job meets on two is its own.
func (sr *Runner) deservesAnother(job int, worker string) bool {
	several := len(sr.Config().Workers) > 1
	sr.mu.Lock()
	defer sr.mu.Unlock()
	last, again := sr.doubted[job]
	sr.doubted[job] = worker
	return several && (!again || last == worker)
}

// greenElsewhere reports whether the base has passed on another worker than this remote one.
func (sr *Runner) greenElsewhere(than stored.Worker) bool {
	sr.mu.Lock()
	defer sr.mu.Unlock()
	return than.Remote && sr.greenOn != nil && *sr.greenOn != than
}

// remembers reports whether a conversation can be resumed in the open workspace.
func remembers(w worker.Worker, session string) bool {
	far, isFar := w.(*remote.Worker)
	return !isFar || far.Remembers(session)
}

// CheckBase runs every check, and the commit hooks, on a branch's tip, in a slot that no job leases.
func (sr *Runner) CheckBase(ctx context.Context, on stored.Worker, slot int, branch string) schedule.Event {
	place := &stored.Job{Worker: on, Slot: slot}
	var checks []api.Check
	err := sr.Guard.Do(0, func() (err error) {
		defer sr.occupy(place)()
		checks, err = checkBranch(ctx, sr.Project, sr.Config(), sr.worker(place), baseLog(on, slot), branch)
		return err
	})
	if failure, ok := errors.AsType[*remote.Failure](err); ok && ctx.Err() == nil {
		event := failed(0, failure)
		// Nothing of a job's is in play, so what fails here would fail again.
		event.Lasting = event.Lasting || failure.Kind == remote.Doubtful
		return event
	} else if err != nil {
		return schedule.Halt{Exit: api.ExitError, Why: "the base could not be checked: " + err.Error()}
	}
	if checks = Failures(checks); len(checks) == 0 {
		sr.Tell(schedule.WorkerServed{Worker: on.Name, At: time.Now()})
		sr.mu.Lock()
		defer sr.mu.Unlock()
		sr.greenOn = &on
	}
	return schedule.BaseChecked(checks)
}
