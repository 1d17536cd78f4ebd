package step

import (
	"context"
	"fmt"
	"time"

	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/loop/internal/schedule"
	"taskwarden/loop/internal/worker"
	"taskwarden/loop/internal/worker/local"
	"taskwarden/loop/internal/worker/remote"
)

// Machine returns what the workers share, as the present settings have it.
func (sr *Runner) Machine() *local.Machine {
	settings := sr.Config()
	sr.mu.Lock()
	defer sr.mu.Unlock()
	if sr.machine == nil {
		sr.machine = local.New(sr.Project, settings, sr.Tracer)
	}
	return sr.machine
}

// InUse reports whether a slot's worker has been asked for in this run.
func (sr *Runner) InUse(slot int) bool {
	sr.mu.Lock()
	defer sr.mu.Unlock()
	return sr.workers[slot] != nil
}

// worker returns the worker of a job's slot. It starts nothing.
func (sr *Runner) worker(job *stored.Job) worker.Worker {
	if job.Worker.Remote {
		return sr.Pool().Worker(job.Worker.Name, job.Slot)
	}
	machine, slot := sr.Machine(), job.Slot
	sr.mu.Lock()
	defer sr.mu.Unlock()
	if sr.workers[slot] == nil {
		sr.workers[slot] = machine.Worker(slot)
	}
	return sr.workers[slot]
}

// RunOrder has a worker run an order, and makes sure that the result answers it.
// While it runs where it could write the queue, a change there may not be a person's.
func (sr *Runner) RunOrder(ctx context.Context, w worker.Worker, order worker.Order, stream worker.Stream) (worker.Result, error) {
	far, isFar := w.(*remote.Worker)
	if isFar && far.Exposes(order) || !isFar && (order.Unconfined() || sr.Machine().Exposed(ctx)) {
		defer sr.Unsandboxed(ctx)()
	}
	result, err := w.Run(ctx, order, stream)
	if err == nil && result.Order != order.ID {
		return worker.Result{}, fmt.Errorf("its worker answered the order %q, and not %q", result.Order, order.ID)
	}
	if isFar && err == nil && order.Agent != nil {
		sr.Tell(schedule.WorkerServed{Worker: far.Name(), At: time.Now()})
	}
	return result, err
}

// ReleaseIfIdle frees what a job had open, if it is now held, offered or closed. The
// caller is the job's effect, or has parked it.
func (sr *Runner) ReleaseIfIdle(job *stored.Job) {
	now := sr.Job(job.ID)
	if now != nil && now.Hold == nil && !now.Offered() {
		return
	}
	sr.Complain("workspace", sr.shelve(context.Background(), now))
	sr.mu.Lock()
	s := sr.streams[job.ID]
	delete(sr.streams, job.ID)
	var w worker.Worker
	delete(sr.doubted, job.ID)
	if now != nil && now.Worker.Remote && sr.pool != nil {
		w = sr.pool.Worker(now.Worker.Name, now.Slot)
	} else if now != nil && now.Slot != 0 && !now.Worker.Remote {
		// A closed job's worker goes on to the next.
		w = sr.workers[now.Slot]
		delete(sr.workers, now.Slot)
	}
	sr.mu.Unlock()
	if s != nil {
		sr.Complain("transcript", s.log.Close())
	}
	if w != nil {
		sr.Complain("worker", w.Close())
	}
}

// ReleaseAll frees the workers and streams of a run that has no effect left.
func (sr *Runner) ReleaseAll() {
	sr.mu.Lock()
	workers, streams, machine, pool := sr.workers, sr.streams, sr.machine, sr.pool
	sr.pool, sr.greenOn = nil, nil
	sr.workers, sr.streams, sr.machine = map[int]worker.Worker{}, map[int]*stream{}, nil
	sr.mu.Unlock()
	for _, s := range streams {
		sr.Complain("transcript", s.log.Close())
	}
	for _, w := range workers {
		sr.Complain("worker", w.Close())
	}
	if pool != nil {
		pool.Close()
	}
	if machine != nil {
		sr.Complain("worker", machine.Close())
	}
}
