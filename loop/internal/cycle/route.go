package cycle

import (
	"fmt"
	"slices"
	"strings"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/loop/internal/sys/phrase"
)

// advance sends the job to the first thing that it still lacks. Every path to a
// landing goes through here, which is what keeps the promises.
func (d *decision) advance() {
	j := d.job
	step := d.nextStep()
	paid := step.Writes() || ReadOnlyAgent(step)
	spent := j.Spent(d.now).Exceeds(d.policy.Budget)
	switch {
	case paid && j.Rides():
		d.alight()
		d.advance()
	case j.Gated && j.Consent.Text != j.Text && j.Commit == "":
		d.hold(api.HoldGateStart, "This task is gated: read it, then approve to let it start.")
	case isStopped(j) && (step == api.StepLand || findingsHash(j.Findings, api.PolicyStop) != j.Overruled):
		d.hold(api.HoldEvidence, "Stopped: "+describe(j.Findings, api.PolicyStop)+". Approve to go on, or drop the work.")
	case j.Proposal != nil:
		d.hold(api.HoldPlan, planWaits(j))
	case paid && j.Kind == api.KindRevert:
		d.holdRevert()
	case paid && spent != "":
		d.hold(api.HoldBudget, "Its budget is spent ("+spent+"). Retry to grant it another, or take over.")
	case step == api.StepReview && j.Reviews >= d.policy.MaxReviews:
		d.holdForReviews()
	case step == api.StepLand && !isCleared(j):
		d.holdForLanding()
	case step == api.StepLand && j.Offer.Tree == j.Tree && j.Offer.Base == j.Base && !j.Behind && !j.Taken:
		d.enter(api.StepPullRequest)
	default:
		d.enter(step)
	}
}

func (d *decision) nextStep() api.Step {
	j := d.job
	switch {
	case j.Kind == api.KindCommand:
		return api.StepCommand
	case j.Base == "":
		return api.StepStart
	case Kinds[j.Kind].Only != "":
		return Kinds[j.Kind].Only
	case j.Commit != "":
		// The commit may be on the branch already, so only the landing can say what is next.
		return api.StepLand
	case j.Kind == api.KindRevert:
		return revertStep(j, d.policy.Checks)
	case len(j.Conflicts) > 0:
		return api.StepResolve
	case !j.Implemented:
		return api.StepImplement
	case j.Recheck:
		return api.StepChecks
	case j.Unreflected && j.Red != j.Tree && len(j.Unanswered()) == 0:
		return api.StepSelfReview
	case j.Red == j.Tree || j.Doubted && len(j.Doubts()) > 0 || len(j.Unanswered()) > 0 || len(j.Messages) > 0:
		return api.StepFix
	case !hasPassed(j, d.policy.Checks):
		return api.StepChecks
	case d.minReviews() > 0 && (j.Accepted != j.Tree || j.Standing < d.minReviews()):
		return api.StepReview
	}
	return api.StepLand
}

// hasPassed reports whether the job's tree has passed this list of checks.
func hasPassed(j *stored.Job, checks string) bool {
	return j.Checked == j.Tree && j.CheckedBy == checks
}

// isStopped reports whether the job has findings that stop it, and that no person has approved.
func isStopped(j *stored.Job) bool {
	stopping := findingsHash(j.Findings, api.PolicyStop)
	return stopping != "" && stopping != j.Consent.Stopping
}

// isCleared reports whether the landing has every approval that it needs from a person.
func isCleared(j *stored.Job) bool {
	gating := findingsHash(j.Findings, api.PolicyGate)
	if !j.Gated && !j.LandGated && j.Kind != api.KindPatch && gating == "" {
		return true
	}
	return j.Consent.Tree == j.Tree && j.Consent.Gating == gating
}

func (d *decision) holdForLanding() {
	j := d.job
	found := ""
	if findings := describe(j.Findings, api.PolicyGate); findings != "" {
		found = " Found: " + findings + "."
	}
	switch {
	case j.Kind == api.KindPatch:
		d.hold(api.HoldPatch, "The patch has passed."+found+" Approve to apply it to your checkout.")
	case j.Gated || j.LandGated:
		d.hold(api.HoldGateLand, "This gated task has passed."+found+" Read the change, then approve to land it, or reject it with a reason.")
	default:
		d.hold(api.HoldEvidence, "The change has passed, but needs a look."+found+" Approve to land it, or reject it with a reason.")
	}
}

func (d *decision) holdForReviews() {
	d.hold(api.HoldReviews, fmt.Sprintf("No final approval after %d reviews. Read the comments, then take over, reject with advice, or retry.", d.job.Reviews))
}

func (d *decision) hold(reason api.HoldReason, why string) {
	j := d.job
	d.alight()
	hold := &api.Hold{Reason: reason, Why: phrase.Clip(why, 4000), Actions: actionsFor(j, reason), Since: d.now}
	hold.Subject = Subject(j, reason)
	d.record(stored.Fact{Held: hold})
	d.write("", fmt.Sprintf("held (%s): %s", reason, why))
}

// Subject hashes what a person is shown for a hold of the job as it is now.
func Subject(j *stored.Job, reason api.HoldReason) string {
	parts := []string{string(reason), j.Text, j.Tree, findingsHash(j.Findings, api.PolicyGate), findingsHash(j.Findings, api.PolicyStop)}
	for _, task := range j.Proposal {
		parts = append(parts, task.UUID, TextOf(task))
	}
	return stored.Hash(parts...)
}

func actionsFor(j *stored.Job, reason api.HoldReason) []api.Action {
	var actions []api.Action
	switch reason {
	case api.HoldGateStart, api.HoldGateLand, api.HoldEvidence, api.HoldPatch, api.HoldDispute, api.HoldPlan:
		actions = []api.Action{api.Approve, api.Reject}
	case api.HoldQuestion:
		actions = []api.Action{api.Reply, api.Retry}
	case api.HoldReopened, api.HoldDependency:
		return []api.Action{api.Retry, api.Done}
	default:
		actions = []api.Action{api.Retry, api.Reject}
	}
	if j.Base != "" && j.MakesTree() {
		if !slices.Contains(actions, api.Retry) {
			actions = append(actions, api.Retry)
		}
		actions = append(actions, api.Take)
	}
	if j.Kind == api.KindRevert {
		// No agent would read the reason.
		actions = slices.DeleteFunc(actions, func(action api.Action) bool { return action == api.Reject })
	}
	actions = append(actions, api.Drop)
	if j.Task != "" {
		actions = append(actions, api.Done)
	}
	return actions
}

// findingsHash identifies the findings with this policy, or is "" when there are
// none. Lines are left out, because a rebase moves them.
func findingsHash(findings []api.Finding, policy api.Policy) string {
	var parts []string
	for _, finding := range findings {
		if finding.Policy == policy {
			parts = append(parts, stored.Hash(string(finding.Kind), finding.Path, finding.Text))
		}
	}
	if parts == nil {
		return ""
	}
	slices.Sort(parts)
	return stored.Hash(parts...)
}

func describe(findings []api.Finding, policy api.Policy) string {
	const shown = 3
	var texts []string
	for _, finding := range findings {
		if finding.Policy == policy {
			texts = append(texts, strings.TrimSuffix(finding.Text, "."))
		}
	}
	if len(texts) > shown {
		texts = append(texts[:shown], fmt.Sprintf("%d more", len(texts)-shown))
	}
	return strings.Join(texts, "; ")
}
