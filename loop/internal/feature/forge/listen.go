package forge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle"
	"taskwarden/loop/internal/feature/forge/hub"
	"taskwarden/loop/internal/feature/forge/rules"
	"taskwarden/loop/internal/sys/phrase"
	"taskwarden/taskw"
)

// listen answers what was asked, sends what is new to the agent, and merges when nothing is left. The forge has the job's offer.
func (p *pull) listen(ctx context.Context, f footing) error {
	remarks, err := p.teamRemarks(ctx)
	if err != nil {
		return err
	}
	if err := p.answer(ctx, remarks); err != nil {
		return err
	}
	checks, err := p.forge.Checks(ctx, p.Shared)
	if err != nil {
		return err
	}
	standing := rules.Standing{Tracked: p.Tracked, Pull: *p.now, Checks: checks, Remarks: remarks, After: f.After, Target: f.target, Now: time.Now()}
	state, mayMerge := standing.State()
	feedback := p.Reviews(*p.now, remarks)
	for _, check := range p.Failures(checks) {
		log, err := p.forge.Log(ctx, p.Shared, check)
		if hub.Refused(err) {
			p.Ignored = append(p.Ignored, fmt.Sprintf("the agent gets no log of %q on %s, as %v", check.Name, p.name(), hub.Plain(err)))
		} else if err != nil {
			return err
		}
		feedback = append(feedback, p.Failure(check, log))
	}
	switch {
	case feedback != nil:
		return p.sendBack(feedback, state)
	case mayMerge && p.settings.Merge:
		return p.merge(ctx, f, state)
	}
	return p.keep(p.shown(state))
}

// teamRemarks leaves out strangers' remarks, so that nothing after it can pass one on.
func (p *pull) teamRemarks(ctx context.Context) (team []rules.Remark, err error) {
	all, err := p.forge.Remarks(ctx, p.Number)
	for _, remark := range all {
		may := remark.Author == p.now.Author && remark.Author != ""
		if !may && err == nil {
			may, err = p.mayWrite(ctx, remark.Author)
		}
		if may {
			team = append(team, remark)
		}
	}
	return team, err
}

func (p *pull) answer(ctx context.Context, remarks []rules.Remark) error {
	p.Asks = slices.Clone(p.Asks)
	for i, ask := range p.Asks {
		if ask.Answered || ask.Comment > len(p.job.Comments) || p.job.Comments[ask.Comment-1].Answer == nil {
			continue
		}
		if to, body := p.Reply(ask, *p.job.Comments[ask.Comment-1].Answer, *p.now, remarks); body != "" {
			err := p.forge.Reply(ctx, p.Number, to, body)
			if to.Thread != 0 && hub.Refused(err, http.StatusNotFound, http.StatusUnprocessableEntity) {
				// Its line or its thread is gone, so the answer goes into the conversation.
				err = p.forge.Reply(ctx, p.Number, rules.Remark{}, body)
			}
			if err != nil {
				return err
			}
			p.did("wrote an answer on %s", p.name())
		}
		p.Asks[i].Answered = true
		if err := p.keep(); err != nil {
			return err
		}
	}
	return nil
}

func (p *pull) sendBack(feedback []rules.Feedback, state string) error {
	if p.Rounds >= rules.MaxRounds {
		p.Rounds = 0
		p.did("%s has had %d rounds, so %s is held", p.name(), rules.MaxRounds, taskw.ShortID(p.job.Task))
		return p.keep(p.shown(state), cycle.Returned{Order: p.job.Order()}, cycle.Stuck{Reason: api.HoldPullRequest, Why: fmt.Sprintf(
			"Its pull request has gone back to the agent %d times, and there is more: %s. Retry to allow as many again, or take over.", rules.MaxRounds, p.now.URL)})
	}
	var comments []api.Comment
	p.Tracked, comments = p.Send(feedback, len(p.job.Comments), p.job.Tree)
	err := p.keep(p.shown("back with its agent"), cycle.Returned{Order: p.job.Order(), Comments: comments})
	if err == nil {
		var from []string
		for _, comment := range comments {
			from = append(from, comment.From)
		}
		p.did("%s goes back to its agent with comments from %s", p.name(), phrase.Some(slices.Compact(slices.Sorted(slices.Values(from))), 3))
	}
	return err
}

// barred reads the task's issue afresh, whatever this round has seen of it, and says why it forbids a merge.
func (p *pull) barred(ctx context.Context) (why string, err error) {
	known, err := p.importOf(p.job.Task)
	if err != nil || known.Task == "" || known.Kept == p.Job {
		return "", err
	}
	issue, err := p.issue(ctx, known.Number)
	if err != nil {
		return "", fmt.Errorf("it is not merged while issue #%d cannot be read: %w", known.Number, err)
	}
	return known.Bars(issue, p.settings.IssueLabel()), nil
}

// merge names the head that has passed, so the forge refuses if anyone has pushed since.
func (p *pull) merge(ctx context.Context, f footing, state string) error {
	if why, err := p.barred(ctx); why != "" || err != nil {
		return errors.Join(err, p.keep(p.shown(cmp.Or(why, state))))
	}
	// The task may have been edited or deleted during this round.
	if err := p.Refresh(ctx); err != nil {
		return err
	}
	if err := p.Clear(p.job, cycle.Reconsider{}); err != nil {
		return err
	}
	if now := p.Engine.Job(p.job.ID); now == nil || !now.Offered() || now.Order() != p.job.Order() {
		return cycle.ErrNotCleared
	}
	err := p.forge.Merge(ctx, *p.now)
	refusal, _ := errors.AsType[*hub.Refusal](err)
	switch {
	case errors.Is(err, hub.ErrBehind) && !f.descends(ctx, p.job.Base, f.tip):
		return p.move("the forge merges only what has all of " + f.target)
	case errors.Is(err, hub.ErrBehind):
		return p.keep(p.shown(state))
	case hub.Refused(err, http.StatusMethodNotAllowed, http.StatusConflict, http.StatusUnprocessableEntity):
		if state != rules.AwaitsReview {
			state += "; the forge says: " + refusal.Message
		}
		return p.keep(p.shown(state))
	case err != nil:
		return err
	}
	if err := p.read(ctx); err != nil {
		return err
	}
	if !p.now.Merged {
		p.Queued = p.Shared
		p.did("%s is %s", p.name(), rules.InMergeQueue)
		return p.keep(p.shown(rules.InMergeQueue))
	}
	tips, err := p.fetch(ctx, p.connection, f.target)
	if err != nil {
		return err
	}
	p.tips[f.target] = tips[f.target]
	return p.finish(ctx)
}

// leaveMergeQueue takes back each pull request whose job no longer stands by the head that was queued,
// as when its issue was edited. The job has it queued again once it does.
func (r *round) leaveMergeQueue(ctx context.Context) error {
	all, _, err := r.owed()
	for i := 0; err == nil && i < len(all); i++ {
		if p := all[i]; p.Queued != "" && p.job != nil {
			err = r.bear(p.name(), p.dequeue(ctx))
		}
	}
	return err
}

func (p *pull) dequeue(ctx context.Context) error {
	if p.job.Offered() {
		// This round may have edited its task.
		if err := p.Record(p.Job, cycle.Reconsider{}); err != nil {
			return err
		}
	}
	job := p.Engine.Job(p.Job)
	if job == nil || job.Offered() && job.Offer.Commit == p.Queued {
		return nil
	}
	if err := p.forge.Dequeue(ctx, p.Number); err != nil {
		return fmt.Errorf("it may still be in the merge queue, so take it out there: %w", err)
	}
	p.Queued = ""
	p.did("%s is out of the merge queue, until %s is ready again", p.name(), taskw.ShortID(job.Task))
	shown := *cmp.Or(job.Pull, &api.PullRequest{})
	shown.State = "out of the merge queue"
	return p.keep(cycle.Shown(shown))
}
