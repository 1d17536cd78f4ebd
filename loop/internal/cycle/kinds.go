package cycle

import (
	"maps"
	"slices"

	"taskwarden/loop/api"
)

// Kind is what the rules need to know of a kind of job.
type Kind struct {
	// Only is the one step of a kind whose agent only reads. The others go through the cycle.
	Only api.Step
	// Seat says that it takes up one of a run's workers. A job without a seat starts
	// beside them, as a person is often waiting for it.
	Seat bool
	// Alone has the other workers finish first, and start nothing beside it.
	Alone bool
	// OnUsersFiles starts it from the checkout as it is, and not from the branch.
	OnUsersFiles bool
}

// Kinds has a row for each kind of job.
var Kinds = map[api.JobKind]Kind{
	api.KindChange:   {Seat: true},
	api.KindPatch:    {Seat: true, OnUsersFiles: true},
	api.KindRevert:   {},
	api.KindCommand:  {},
	api.KindQuestion: {Only: api.StepAnswer, OnUsersFiles: true},
	api.KindPlan:     {Only: api.StepPlan},
	api.KindSweep:    {Only: api.StepSweep, Seat: true, Alone: true},
}

// ReadOnlyAgent reports whether an agent only reads in this step.
func ReadOnlyAgent(step api.Step) bool {
	return step == api.StepReview || step != "" && slices.Contains(onlySteps, step)
}

var onlySteps = func() (steps []api.Step) {
	for kind := range maps.Values(Kinds) {
		steps = append(steps, kind.Only)
	}
	return steps
}()
