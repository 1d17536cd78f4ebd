package schedule

import "taskwarden/loop/api"

// outside is what a run knows of the forge, with which it has numbered rounds.
type outside struct {
	expected, arrived int
	// trouble is what the last round could not do.
	trouble string
}

// unheard reports whether the run's first round is still to come. Until then a task's issue may have been edited or closed.
func (o outside) unheard() bool { return o.expected > 0 && o.arrived == 0 }

// Expected keeps the run from running dry until this round with the forge is over.
type Expected int

func (round Expected) happen(r *Run) { r.outside.expected = max(r.outside.expected, int(round)) }

// Arrived ends a round with the forge, and all before it.
type Arrived struct {
	Round int
	News  []api.Event
	// Trouble is "" if all was done.
	Trouble string
}

func (a Arrived) happen(r *Run) {
	r.outside.arrived, r.outside.trouble = max(r.outside.arrived, a.Round), a.Trouble
	r.announcements = append(r.announcements, a.News...)
}
