package cycle

import (
	"fmt"
	"strings"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/taskw"
)

// RevertedBecause starts the annotation with a revert's reason. That is the user's and not ours, so the next agent gets it.
const RevertedBecause = "The user reverted an earlier change for this task: "

// revertStep is nextStep for a revert. Where a change would go to its agent, advance holds it.
func revertStep(j *stored.Job, checks string) api.Step {
	switch {
	case len(j.Conflicts) > 0:
		return api.StepResolve
	case j.Red == j.Tree && !j.Recheck:
		return api.StepFix
	case j.Recheck || !hasPassed(j, checks) && !j.Empty():
		return api.StepChecks
	}
	return api.StepLand
}

func (d *decision) holdRevert() {
	j := d.job
	why := "Later commits changed " + strings.Join(j.Conflicts, ", ") + " too."
	if n := len(j.Checks); len(j.Conflicts) == 0 && n > 0 {
		why = fmt.Sprintf("With the change undone, %s fails: %s.", j.Checks[n-1].Command, lastLine(j.Checks[n-1].Excerpt))
	}
	d.hold(api.HoldRevert, why+" Nothing has landed: take over to mend that and retry, or drop the revert.")
}

// reverted ends a revert, and puts its task back into the queue.
func (d *decision) reverted(c Completed) {
	undone := d.job.Undoes
	closed := stored.Closed{Outcome: api.Finished, Why: fmt.Sprintf("the change of %.12s was undone already", undone.Landed)}
	if c.Commit != "" {
		closed = stored.Closed{Outcome: api.Landed, Commit: c.Commit, Branch: c.Branch, Why: fmt.Sprintf("reverted %.12s with %.12s on %s", undone.Landed, c.Commit, c.Branch)}
	}
	change := taskw.Change{UUID: undone.Task, Move: taskw.Reopen}
	for _, text := range append([]string{fmt.Sprintf("%s (job %d)", closed.Why, d.job.ID)}, c.Problems...) {
		change.Annotate = append(change.Annotate, OwnAnnotation(text))
	}
	if undone.Reason != "" {
		change.Annotate = append(change.Annotate, RevertedBecause+undone.Reason)
	}
	d.note(stored.Fact{Reverted: undone.Task})
	d.owe(change)
	d.record(stored.Fact{Summed: &stored.Summed{Notes: closed.Why}})
	d.close(closed)
}
