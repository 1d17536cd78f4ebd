package view

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle/stored"
)

// Report sums up the jobs that have closed since a time, and what is held.
func (v Snapshot) Report(since time.Time, closed []*stored.Job) api.Report {
	report := api.Report{Version: api.Version, Project: v.Project, Since: since, Jobs: []api.Job{}, Held: []api.Row{}, SpotChecks: []api.SpotCheck{}}
	files := map[string]bool{}
	for _, job := range closed {
		report.Jobs = append(report.Jobs, job.Job)
		if job.Outcome == api.Landed {
			report.Commits++
			report.Added, report.Removed = report.Added+job.Stat.Added, report.Removed+job.Stat.Removed
			for _, file := range job.Stat.Files {
				files[file] = true
			}
		}
	}
	report.Files = len(files)
	// Work that is held or under way has been paid for too.
	for _, job := range slices.Concat(closed, v.State.Open()) {
		addReviews(&report, job)
		for _, span := range job.Timeline {
			if !span.End.IsZero() && !span.End.Before(report.Since) {
				report.Worked, report.Usage = report.Worked+span.Worked(span.End), report.Usage.Plus(span.Usage)
			}
		}
	}
	if run := v.State.Run; v.Run == nil && (run.Exit == api.ExitError || run.Exit == api.ExitUsage || len(run.RedBase) > 0) {
		report.Stopped = run.Why
	}
	picker := v.Picker()
	for _, job := range v.State.Open() {
		if job.Pull != nil {
			report.Pulls = append(report.Pulls, v.JobRow(picker, job))
		}
		if job.Hold != nil {
			report.Held = append(report.Held, v.JobRow(picker, job))
			if len(job.Findings) > 0 {
				report.Flagged = append(report.Flagged, job.Clone().Job)
			}
		}
	}
	return report
}

// addReviews counts the reviews of a job that ended since the report's time.
func addReviews(report *api.Report, job *stored.Job) {
	// last is the review that a fix would answer, and verdicts counts those that have ended with one.
	var last api.ReviewCost
	verdicts := 0
	for _, span := range job.Timeline {
		var cost api.ReviewCost
		switch span.Step {
		case api.StepReview:
			cost = api.ReviewCost{Round: verdicts + 1, Agent: span.Agent, Worked: span.Worked(span.End), Usage: span.Usage}
			if !strings.HasPrefix(span.Result, "approved") && !strings.HasPrefix(span.Result, "asked for changes") {
				break
			}
			verdicts, cost.Reviews, last = verdicts+1, 1, api.ReviewCost{}
			for _, c := range job.Comments {
				if c.Round != verdicts {
					continue
				}
				if cost.Comments++; c.Answer != nil && c.Answer.Fixed && c.Tree != treeAfter(job, verdicts) {
					cost.Changed++
				}
				if !c.Kept() {
					last = cost
				}
			}
		case api.StepFix:
			cost = api.ReviewCost{Round: last.Round, Agent: last.Agent, FixUsage: span.Usage}
		}
		if cost.Round > 0 && !span.End.IsZero() && !span.End.Before(report.Since) {
			report.Rounds = addCost(report.Rounds, api.ReviewCost{Round: cost.Round}, cost)
			report.Reviewers = addCost(report.Reviewers, api.ReviewCost{Agent: cost.Agent}, cost)
		}
	}
}

// treeAfter is the work as the review after a round saw it, or else as it is.
func treeAfter(job *stored.Job, round int) string {
	if round < len(job.Verdicts) {
		return job.Verdicts[round].Tree
	}
	return job.Tree
}

// addCost adds to the sum that has the round and the agent of key, and keeps the sums in order.
func addCost(sums []api.ReviewCost, key, cost api.ReviewCost) []api.ReviewCost {
	at, found := slices.BinarySearchFunc(sums, key, func(a, b api.ReviewCost) int { return cmp.Or(a.Round-b.Round, strings.Compare(a.Agent, b.Agent)) })
	if !found {
		sums = slices.Insert(sums, at, key)
	}
	sum := &sums[at]
	sum.Reviews, sum.Comments, sum.Changed = sum.Reviews+cost.Reviews, sum.Comments+cost.Comments, sum.Changed+cost.Changed
	sum.Worked, sum.Usage, sum.FixUsage = sum.Worked+cost.Worked, sum.Usage.Plus(cost.Usage), sum.FixUsage.Plus(cost.FixUsage)
	return sums
}
