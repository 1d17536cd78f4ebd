package schedule

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle/stored"
)

// Worker is one of [[workers]].
type Worker struct {
	stored.Worker
	// Slots bounds the steps that it runs at once. Jobs that need no seat come on top.
	Slots int
}

// rests are the pauses after a worker's failures in a row. One more failure sets it aside.
var rests = []time.Duration{time.Second, 5 * time.Second, 15 * time.Second, 45 * time.Second}

// asideFor is how long a worker that is set aside gets no work.
const asideFor = 5 * time.Minute

type ailment struct {
	failures int
	until    time.Time
	why      string
}

func (a ailment) aside() bool { return a.failures > len(rests) }

// WorkerFailed says that a step, or with Job 0 the check of the base, has ended through its worker's fault.
type WorkerFailed struct {
	Worker string
	Job    int
	At     time.Time
	Why    string
	// Lasting says that another try would not help.
	Lasting bool
}

func (f WorkerFailed) happen(r *Run) {
	if f.Job != 0 {
		r.cutOff[f.Job] = true
	} else if r.base == baseChecking {
		r.base = baseUnknown
	}
	was := r.ailing[f.Worker]
	// One broken link ends several steps, and counts once.
	if f.At.Before(was.until) && (!f.Lasting || was.aside()) {
		return
	}
	now := ailment{failures: was.failures + 1, why: f.Why}
	if f.Lasting {
		now.failures += len(rests)
	}
	news := fmt.Sprintf("the worker %s has failed: %s", f.Worker, f.Why)
	if now.aside() {
		now.until, news = f.At.Add(asideFor), setAside(f.Worker, now)
	} else {
		now.until = f.At.Add(rests[was.failures])
	}
	if r.ailing[f.Worker] = now; !was.aside() {
		r.announcements = append(r.announcements, api.Event{Kind: api.EventWarning, Text: news})
	}
}

func setAside(worker string, a ailment) string {
	return fmt.Sprintf("the worker %s is set aside: %s", worker, a.why)
}

// WorkerServed says that a worker has run an agent to its end, or passed the base.
type WorkerServed struct {
	Worker string
	At     time.Time
}

func (s WorkerServed) happen(r *Run) {
	was := r.ailing[s.Worker]
	if was.aside() && s.At.Before(was.until) {
		return
	}
	if delete(r.ailing, s.Worker); was.aside() {
		r.announcements = append(r.announcements, api.Event{Kind: api.EventWarning, Text: "the worker " + s.Worker + " works again"})
	}
}

// SetAside names each worker that is set aside, with the reason.
func (r *Run) SetAside() (lines []string) {
	for _, worker := range r.Workers {
		if a := r.ailing[worker.Name]; a.aside() {
			lines = append(lines, setAside(worker.Name, a))
		}
	}
	return lines
}

func (r *Run) usable(worker Worker, now time.Time) bool {
	return !now.Before(r.ailing[worker.Name].until)
}

// seats is how many jobs may be in hand. There is always one, so that the run finds out that it lacks a worker.
func (r *Run) seats(now time.Time) int {
	if r.Workers == nil {
		return r.Options.Parallel
	}
	slots := 0
	for _, worker := range r.Workers {
		if r.usable(worker, now) {
			slots += worker.Slots
		}
	}
	return min(max(slots, 1), r.Options.Parallel)
}

// awaitWorker returns when the next worker that has failed may be tried again. With all of
// them set aside, a run ends unless somebody is expected to come and mend them.
func (r *Run) awaitWorker(w World, nothingStarts bool) (due time.Time) {
	for _, worker := range r.Workers {
		if !r.usable(worker, w.Now) {
			due = Earliest(due, r.ailing[worker.Name].until)
		}
	}
	if !nothingStarts || len(w.Busy)+w.Chores > 0 {
		return due
	}
	r.waits = "waiting for a worker"
	if aside := r.SetAside(); len(aside) == len(r.Workers) && (r.course != taking || !r.waitsForPeople()) {
		r.Hear(Fault(strings.Join(aside[:min(len(aside), 3)], "; ")))
	}
	return due
}

// roster is the workers at one moment. It is nil where none are listed.
type roster []*post

type post struct {
	Worker
	usable, aside bool
	// jobs counts the seated jobs whose workspace is here, and steps those of them that are at work.
	jobs, steps int
}

func (r *Run) roster(w World) (all roster) {
	if r.Workers == nil {
		return nil
	}
	byMachine := map[string]*post{}
	for _, worker := range r.Workers {
		p := &post{Worker: worker, usable: r.usable(worker, w.Now), aside: r.ailing[worker.Name].aside()}
		all, byMachine[worker.Machine()] = append(all, p), p
	}
	for id := range r.seated {
		if job := w.State.Jobs[id]; job != nil && job.Slot != 0 && byMachine[job.Worker.Machine()] != nil {
			p := byMachine[job.Worker.Machine()]
			if p.jobs++; w.Busy[id] != "" {
				p.steps++
			}
		}
	}
	return all
}

// emptiest returns the usable worker with the fewest jobs for its size, or nil. The first listed wins a tie.
func (all roster) emptiest(except *post) (best *post) {
	for _, p := range all {
		if p.usable && p != except && (best == nil || p.jobs*best.Slots < best.jobs*p.Slots) {
			best = p
		}
	}
	return best
}

func (all roster) forBase() (stored.Worker, bool) {
	if p := all.emptiest(nil); p != nil {
		return p.Worker.Worker, true
	}
	return stored.Worker{}, all == nil
}

// place returns the worker on which a job's step may start now, and counts it there.
//
// A job stays where its conversation is for as long as it can. Only steps are bounded
// by slots, or the head of the train could wait for the jobs that wait for it.
func (all roster) place(job *stored.Job, cutOff bool) (stored.Worker, bool) {
	if all == nil || job.Kind == api.KindCommand {
		return stored.Worker{}, true
	}
	var own *post
	if i := slices.IndexFunc(all, func(p *post) bool { return p.Machine() == job.Worker.Machine() }); i >= 0 && job.Slot != 0 {
		own = all[i]
	}
	to, seated := own, needsSeat(job.Kind)
	switch other := all.emptiest(own); {
	case other == nil:
	case own == nil, !own.usable && (own.aside || cutOff), cutOff && other.steps < other.Slots:
		to = other
	case seated && own.steps >= own.Slots && other.jobs < other.Slots && !job.Dirty && !job.Taken:
		to = other
	}
	if to == nil || !to.usable || seated && to.steps >= to.Slots {
		return stored.Worker{}, false
	}
	if seated {
		to.steps, to.jobs = to.steps+1, to.jobs+1
		if own != nil {
			own.jobs--
		}
	}
	return to.Worker.Worker, true
}
