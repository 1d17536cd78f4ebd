package morning

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/loop/internal/repo"
	"taskwarden/loop/internal/step"
)

// spotChecks is how many commits a report asks a person to look at.
const spotChecks = 3

// addToReport is given the jobs that the report lists, in its order.
func (f feature) addToReport(ctx context.Context, report *api.Report, closed []*stored.Job) {
	report.Top = f.Top
	standing := f.countForReport(report, closed)
	for _, job := range closed {
		if job.Undoes != nil && job.Outcome == api.Landed {
			report.Reverted = append(report.Reverted, job.Undoes.Commit)
		}
	}
	for _, e := range f.rank(ctx, standing) {
		if len(report.SpotChecks) < spotChecks && e.risk() > 0 {
			spot := api.SpotCheck{Commit: e.job.Commit, Title: e.job.Title}
			for _, d := range e.doubts {
				if d.weight > 0 {
					spot.Reasons = append(spot.Reasons, d.text)
				}
			}
			report.SpotChecks = append(report.SpotChecks, spot)
		}
	}
	// The lines of a very long report stay as they landed.
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	for i, job := range closed {
		if job.Outcome == api.Landed && ctx.Err() == nil {
			f.carryNotes(ctx, job, &report.Jobs[i])
		}
	}
}

// countForReport counts the unread commits and the unsent comments, and returns the jobs whose commits stand.
func (f feature) countForReport(report *api.Report, closed []*stored.Job) []*stored.Job {
	v, release := f.Look()
	defer release()
	report.Unread = f.marks.countUnread(v.State)
	for _, closure := range v.State.Closures {
		if stands(closure) {
			report.Unsent += len(f.marks.Of(closure.Job))
		}
	}
	return slices.DeleteFunc(slices.Clone(closed), func(job *stored.Job) bool { return !jobStands(v.State, job) })
}

// carryNotes moves a job's comments and findings to their lines in the user's checkout, where an editor will look for them.
func (f feature) carryNotes(ctx context.Context, job *stored.Job, shown *api.Job) {
	shown.Comments, shown.Findings = slices.Clone(shown.Comments), slices.Clone(shown.Findings)
	for i, c := range shown.Comments {
		if c.Line == 0 || c.Answer != nil && c.Answer.Fixed {
			continue
		}
		if now := f.inCheckout(ctx, job, c.Tree, []repo.Place{{File: c.File, Line: c.Line}}); now != nil {
			c.File, c.Line, c.Gone, c.Tree = now[0].File, now[0].Line, now[0].Gone, ""
			shown.Comments[i] = c
		}
	}
	var places []repo.Place
	var of []*api.Finding
	for i, found := range shown.Findings {
		if found.Line > 0 && filepath.IsLocal(found.Path) {
			places, of = append(places, repo.Place{File: found.Path, Line: found.Line}), append(of, &shown.Findings[i])
		}
	}
	if places != nil {
		for i, now := range f.inCheckout(ctx, job, job.Commit, places) {
			of[i].Path, of[i].Line = now.File, now.Line
		}
	}
}

// stretch is commits that follow one another, as the change from base to tip.
type stretch struct{ base, tip string }

// stretches joins the landings that nobody else's commit came between.
func stretches(closed []*stored.Job) (all []stretch) {
	for _, job := range closed {
		if job.Outcome != api.Landed {
			continue
		}
		if at := slices.IndexFunc(all, func(s stretch) bool { return s.tip == job.Base }); at >= 0 {
			all[at].tip = job.Commit
		} else {
			all = append(all, stretch{job.Base, job.Commit})
		}
	}
	return all
}

// closedSince goes back to the start of the last run by default.
func (f feature) closedSince(since time.Time) ([]*stored.Job, error) {
	v, release := f.Look()
	defer release()
	return v.History.ClosedSince(cmp.Or(since, v.State.Run.Started))
}

func (f feature) reportDiff(ctx context.Context, query api.ReportQuery) (api.Diff, error) {
	closed, err := f.closedSince(query.Since)
	if err != nil {
		return api.Diff{}, err
	}
	var whole api.Diff
	for _, s := range stretches(closed) {
		diff, err := f.change(ctx, s.base, s.tip, step.MaxPatch-len(whole.Patch))
		if err != nil {
			return api.Diff{}, fmt.Errorf("the change up to %.12s cannot be read, as when it was rewritten and git has pruned it: %w", s.tip, err)
		}
		if whole.Patch += f.Credentials.Mask(diff.Patch); diff.Truncated {
			whole.Key, whole.Cut = s.base+".."+s.tip, true
			break
		}
	}
	return whole, nil
}
