package forge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle"
	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/loop/internal/feature/forge/hub"
	"taskwarden/loop/internal/feature/forge/rules"
	"taskwarden/taskw"
)

// clockSlack is how far the forge's clock may be behind ours.
const clockSlack = 24 * time.Hour

// pull is one job's pull request during a round. Each write to the forge follows from what the ledger
// has already, and is made only after a look at whether it is there, so a round may be cut anywhere.
type pull struct {
	*round
	rules.Tracked
	// job is a copy, or nil once it has closed. now is nil while the forge has no pull request.
	job *stored.Job
	now *rules.Pull
}

// tendPulls sees to every job that has offered its work. It returns the tasks whose pull request may have been merged unseen.
func (r *round) tendPulls(ctx context.Context) (unsure map[string]bool, err error) {
	all, unsure, err := r.owed()
	if err != nil || all == nil {
		return unsure, err
	}
	var read []*pull
	var branches []string
	for _, p := range all {
		if err := p.read(ctx); err == nil {
			read = append(read, p)
		} else if err := r.bear(p.name(), err); err != nil {
			return unsure, err
		}
		if p.job != nil {
			branches = append(branches, p.job.Branch, p.Branch)
		}
	}
	// Git comes second, so that it has the commit of each merge that was seen.
	if branches != nil {
		if r.tips, err = r.fetch(ctx, r.connection, slices.Compact(slices.Sorted(slices.Values(branches)))...); err != nil {
			return unsure, err
		}
	}
	// Those that have ended go first, as they change what the others stand on.
	slices.SortStableFunc(read, func(a, b *pull) int { return cmp.Compare(a.order(), b.order()) })
	for _, p := range read {
		if p.job != nil && (p.now == nil || !p.now.Merged) {
			delete(unsure, p.job.Task)
		}
		err := p.tend(ctx)
		if errors.Is(err, cycle.ErrStale) || errors.Is(err, cycle.ErrNotCleared) {
			// The job has moved on meanwhile, and comes back by itself.
			continue
		}
		if err := r.bear(p.name(), err); err != nil {
			return unsure, err
		}
	}
	return unsure, nil
}

func (p *pull) order() int {
	if p.now != nil && !p.now.Open {
		return 0
	}
	return 1
}

// owed lists the records, and a new one for each job that has none yet.
func (r *round) owed() (all []*pull, tasks map[string]bool, err error) {
	v, release := r.Look()
	defer release()
	records, err := filed[rules.Tracked](v.State, r.pullPrefix())
	if err != nil {
		return nil, nil, err
	}
	tasks = map[string]bool{}
	for _, job := range v.State.Open() {
		if key := r.pullKey(job.ID); job.Offer.Branch != "" {
			t, known := records[key]
			if delete(records, key); !known {
				t = rules.Tracked{Job: job.ID, Branch: job.Offer.Branch, Began: job.Opened}
			}
			all, tasks[job.Task] = append(all, &pull{round: r, Tracked: t, job: job.Clone()}), true
		}
	}
	for _, key := range slices.Sorted(maps.Keys(records)) {
		all = append(all, &pull{round: r, Tracked: records[key]})
	}
	return all, tasks, nil
}

func (p *pull) name() string {
	if p.Number == 0 {
		return "the pull request of " + p.Branch
	}
	return fmt.Sprint("pull request #", p.Number)
}

// read finds the pull request by its number or, after a crash, by its branch.
func (p *pull) read(ctx context.Context) error {
	if p.Number != 0 {
		now, err := p.forge.Pull(ctx, p.Number)
		if p.now = &now; p.job == nil && hub.Refused(err, http.StatusNotFound) {
			return nil
		}
		return err
	}
	found, err := p.forge.Pulls(ctx, p.Branch, p.Began.Add(-clockSlack))
	if p.now = p.Find(found); p.now != nil {
		p.Number = p.now.Number
	}
	return err
}

// keep stores the record, in one decision with some events of the job's.
func (p *pull) keep(events ...cycle.Event) error {
	return p.Record(p.Job, append(cycle.Together(events), file(p.pullKey(p.Job), p.Tracked)))
}

func (p *pull) shown(state string) cycle.Shown {
	if p.now == nil {
		return cycle.Shown{State: state}
	}
	return cycle.Shown{Number: p.now.Number, URL: p.now.URL, State: state}
}

func (p *pull) tend(ctx context.Context) error {
	switch {
	case p.job == nil:
		return p.abandon(ctx)
	case p.now != nil && p.now.Merged:
		return p.finish(ctx)
	}
	if p.job.Offered() {
		// Between runs, nothing else notices that its task was edited or steered.
		if err := p.Record(p.job.ID, cycle.Reconsider{}); err != nil {
			return err
		}
	}
	if p.job = p.Engine.Job(p.job.ID); p.job == nil {
		return nil
	}
	switch closed := p.now != nil && !p.now.Open; {
	case closed && !p.Closed && !p.orphaned(ctx):
		return p.holdClosed(ctx)
	case p.now != nil && !closed && p.Closed:
		return p.resume(ctx)
	case p.job.Offered():
		return p.follow(ctx)
	}
	return nil
}

// orphaned reports whether the forge has closed it because the branch of a dependency was deleted.
func (p *pull) orphaned(ctx context.Context) bool {
	if p.now.Base == p.job.Branch || p.footingOf(p.job, p.job.Branch, "").Merged == nil {
		return false
	}
	tips, err := p.fetch(ctx, p.connection, p.now.Base)
	return err == nil && tips[p.now.Base] == ""
}

// finish marks the task done. A squash or a rebase makes new commits, so only the forge's word counts.
func (p *pull) finish(ctx context.Context) error {
	if p.now.Commit == "" {
		return errors.New("it is merged, but the forge does not say as which commit")
	}
	return p.interrupt(ctx, p.Job, "its pull request was merged", func(job *stored.Job) error {
		p.job = job
		merged := cycle.Merged{Commit: p.now.Commit, Branch: p.now.Base}
		if p.job.Offer.Tree != p.job.Tree || p.job.Offer.Commit != p.Shared || len(p.job.Unanswered()) > 0 {
			merged.Problems = []string{"it was merged before the last round of work on it had reached the forge"}
		}
		p.did("%s is merged as %.12s, so %s is done", p.name(), merged.Commit, taskw.ShortID(p.job.Task))
		return p.Write(ctx, p.job.ID, p.job.Task, cycle.Together{p.shown("merged"), cycle.File{Key: p.pullKey(p.job.ID)}, merged})
	})
}

func (p *pull) holdClosed(ctx context.Context) error {
	return p.interrupt(ctx, p.Job, "its pull request was closed", func(job *stored.Job) error {
		if job.Hold != nil {
			// This hold comes when that one has ended.
			return p.keep(p.shown("closed"))
		}
		p.Closed = true
		p.did("%s was closed, so %s is held", p.name(), taskw.ShortID(p.job.Task))
		return p.keep(p.shown("closed"), cycle.Stuck{Reason: api.HoldPullRequest, Why: fmt.Sprintf(
			"Its pull request was closed without a merge: %s. Retry to open it again, reject with advice, or drop the work.", p.now.URL)})
	})
}

// resume follows a pull request that is open again.
func (p *pull) resume(ctx context.Context) error {
	p.Closed = false
	switch {
	case p.job.Offered():
		return p.follow(ctx)
	case p.job.Hold == nil || p.job.Hold.Reason != api.HoldPullRequest || p.job.Taken:
		return p.keep(p.shown("reopened"))
	}
	p.did("%s is open again, so %s goes on", p.name(), taskw.ShortID(p.job.Task))
	return p.keep(p.shown("reopened"), cycle.Decided{Decision: api.Decision{Action: api.Retry}})
}

// abandon closes the pull request of work that is no longer wanted. If a person has marked its task done, it is theirs.
func (p *pull) abandon(ctx context.Context) error {
	job, _ := p.AnyJob(p.Job)
	if job != nil && p.now != nil && p.now.Open {
		v, release := p.Look()
		task := v.Board.Task(job.Task)
		done := task != nil && task.Status == taskw.Completed
		release()
		if !done || job.Empty() {
			if err := p.forge.Edit(ctx, p.Number, rules.Draft{Close: true}); err != nil {
				return err
			}
			p.did("closed %s, as its work is no longer wanted", p.name())
		}
	}
	return p.Record(0, cycle.File{Key: p.pullKey(p.Job)})
}
