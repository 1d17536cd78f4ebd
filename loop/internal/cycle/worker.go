package cycle

import (
	"fmt"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle/stored"
)

// Lease gives the job a workspace on a worker.
type Lease stored.Worker

func (l Lease) decide(d *decision) error {
	j, to := d.job, stored.Worker(l)
	if j.Kind == api.KindCommand || j.Slot != 0 && j.Worker == to {
		return nil
	}
	slot, moves := j.Slot, j.Slot != 0 && j.Worker.Machine() != to.Machine()
	if slot == 0 || moves {
		slot = d.state.FreeSlot(to)
	}
	d.record(stored.Fact{Leased: slot, LeasedOn: to})
	if moves {
		// Only the last tree comes along.
		d.record(stored.Fact{Snapshot: &stored.Snapshot{Tree: j.Tree}})
		d.record(stored.Fact{Session: &stored.Session{}})
	}
	return nil
}

// maxLosses stops a job that brings down each worker it is given, as by using up a pod's memory.
const maxLosses = 10

// Lost is Cut for a step whose worker has gone. It spends no attempt.
type Lost struct{ Why string }

func (l Lost) decide(d *decision) error {
	j := d.job
	if j.Span() != nil && !d.unrepeatable() {
		j.Losses++
	}
	if j.Losses < maxLosses {
		return Cut{Why: l.Why}.decide(d)
	}
	j.Losses = 0
	d.end(l.Why, false)
	d.hold(api.HoldError, fmt.Sprintf("Its worker was lost %d times while it ran, so it may be the cause; the last: %s. Retry to go on.", maxLosses, l.Why))
	return nil
}
