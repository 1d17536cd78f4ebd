package step

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/agent"
	"taskwarden/loop/internal/cycle"
	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/loop/internal/schedule"
	"taskwarden/loop/internal/sys/sleep"
	"taskwarden/loop/internal/worker"
)

// RunAgent gives the job's step to an agent, and reports how that went.
func (sr *Runner) RunAgent(ctx context.Context, a Assignment) error {
	w, err := sr.OpenWorkspace(ctx, a.Job)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	order, err := sr.agentOrder(ctx, a, w)
	if err != nil {
		return err
	}
	watch, err := sr.begin(a, a.Actor.key, stop)
	if err != nil {
		return err
	}
	for _, message := range a.Messages {
		if a.Step != api.StepReview {
			watch.say(api.Entry{Kind: api.EntryUser, Text: message})
		}
	}
	writes := a.Step.Writes()
	var watching sync.WaitGroup
	if writes && a.Parallel {
		watching.Go(func() {
			sr.Complain("workspace", sr.Guard.Do(a.ID, func() error {
				sr.watchFiles(ctx, w, a.Job)
				return nil
			}))
		})
	}
	if limit := sr.Policy().Budget.Time; limit > 0 {
		defer sleep.AfterAwake(limit-a.Spent(time.Now()).Time, func() { stop(errBudget) })()
	}
	stream := watch.streamFor(order)
	asked := &worker.Asked{Life: ctx, Patience: checkPatience}
	stream.Requests = sr.AgentRequests(a.ID, w, asked)
	stream.Session = func(id string) { _ = sr.Note(a.ID, cycle.Conversing{Agent: a.Actor.key, ID: id}) }
	stream.Usage = func(usage api.Usage) {
		if sr.Spend(a.ID, usage) {
			stop(errBudget)
		}
	}
	result, err := sr.RunOrder(ctx, w, order, stream)
	var ran cycle.Ran
	if err == nil {
		if !writes && result.Tree == order.Tree {
			// A reviewer's tree may differ from the job's in its instructions.
			result.Tree = a.Tree
		}
		ran = sr.interpret(ctx, a, result)
	}
	stop(nil)
	watching.Wait()
	asked.Wait()
	ran.Traced = watch.end()
	if err == nil {
		// The work is saved even when the run is being stopped.
		err = sr.saveWork(context.WithoutCancel(ctx), a, &ran)
	}
	if err != nil {
		return errors.Join(err, sr.Note(a.ID, cycle.Spent(result.Outcome.Usage)))
	}
	if ran.Trouble != "" {
		watch.say(api.Entry{Kind: api.EntryLog, Failed: true, Text: fmt.Sprintf("%s: %s\n", ran.Trouble, ran.Detail)})
	}
	if ran.Trouble == cycle.LoggedOut {
		sr.Tell(schedule.Halt{Exit: api.ExitPerson, Why: ran.Detail, Cut: true})
	}
	return sr.Record(a.ID, ran)
}

var errBudget = errors.New("the task's budget is spent")

// agentOrder puts together an agent's run.
func (sr *Runner) agentOrder(ctx context.Context, a Assignment, w worker.Worker) (order worker.Order, err error) {
	writes := a.Step.Writes()
	run := &worker.Agent{Settings: a.Actor.settings, Request: agent.Request{
		Phase: a.Step, Task: a.Task, ReadOnly: !writes,
		Brainpower: a.Queued.Brainpower, Timeout: a.Actor.timeout, IdleTimeout: a.Actor.idleTimeout, MaxUSD: sr.dollarsLeft(a),
	}}
	r := &run.Request
	if writes && a.Actor.Resumes() && a.Session.Agent == a.Actor.key && remembers(w, a.Session.ID) {
		r.Session, r.Prior = a.Session.ID, a.Session.Totals
	}
	for _, check := range a.Checks {
		if check.Log != "" {
			run.Logs = append(run.Logs, check.Log)
		}
	}
	order = worker.Order{ID: a.Order(), Tree: a.Tree, Agent: run}
	if a.Dirty && writes {
		if order.Tree, err = w.Snapshot(ctx); err != nil {
			return order, err
		}
	}
	err = sr.brief(ctx, a, &order)
	return order, err
}

// dollarsLeft is the most that the job's next run may cost, or 0 for no bound.
func (sr *Runner) dollarsLeft(a Assignment) float64 {
	limit := sr.Policy().Budget.USD
	if limit <= 0 {
		return a.Allowance
	}
	left := max(limit-a.Spent(time.Now()).USD, 0.0001)
	return min(left, cmp.Or(a.Allowance, left))
}

var troubles = map[agent.Failure]cycle.Trouble{
	agent.Crashed: cycle.Failed, agent.Timeout: cycle.Failed, agent.Idle: cycle.Failed, agent.Startup: cycle.Unstartable,
	agent.UsageLimit: cycle.Limit, agent.Transient: cycle.Outage, agent.Auth: cycle.LoggedOut, agent.ContextFull: cycle.Overflow,
	agent.SessionLost: cycle.SessionLost, agent.Budget: cycle.Interrupted, agent.Interrupted: cycle.Interrupted,
}

// interpret turns an agent's outcome into the cycle's terms.
func (sr *Runner) interpret(ctx context.Context, a Assignment, result worker.Result) cycle.Ran {
	o := result.Outcome
	ran := cycle.Ran{
		Order: result.Order, Tree: result.Tree,
		Text: a.Text, Agent: a.Actor.key, Trouble: troubles[o.Failure], Detail: o.Detail, ResetAt: o.ResetAt, Usage: o.Usage,
		Session: stored.Session{Agent: a.Actor.key, ID: o.Session, Totals: o.Total}, Messages: len(a.Messages), Comments: len(a.Unanswered()),
	}
	problem := o.Problem
	switch {
	case o.Failure == agent.Interrupted && ctx.Err() != nil:
		ran.Detail = context.Cause(ctx).Error()
	case o.Failure == agent.Budget && o.Usage.USD == 0:
		// With nothing spent, no budget would ever end the retries.
		ran.Trouble = cycle.Failed
	case o.Failure == agent.None && problem == "":
		ran.Report, problem = sr.reportOf(ctx, a, o)
	}
	if o.Failure == agent.None && problem != "" {
		ran.Trouble, ran.Detail = cycle.Failed, problem
	}
	return ran
}

// reportOf reads the block that the step calls for. A problem fails the run, and goes into the next prompt.
func (sr *Runner) reportOf(ctx context.Context, a Assignment, o agent.Outcome) (report cycle.Report, problem string) {
	switch s := o.Summary; {
	case sr.Own[a.Step].Read != nil:
		return sr.Own[a.Step].Read(ctx, a, o.Block)
	case s != nil && s.Split != nil && s.Status != agent.Completed && a.Kind == api.KindChange:
		return sr.Split(ctx, a, s)
	case o.Verdict != nil:
		report.Approved, report.Comments, report.Confirmed = o.Verdict.Approved, o.Verdict.Comments, o.Verdict.Confirmed
	case s != nil:
		report.Summed = stored.Summed{Notes: s.Notes, Message: s.CommitMessage, Claimed: slices.Concat(s.FilesCreated, s.FilesModified), Declared: s.ChangedTests}
		report.Answers, report.Blocked = s.Answers, s.Status == agent.Blocked
		if !report.Blocked {
			problem = s.Shortfall()
		}
	default:
		if report.Notes = o.Reply; o.Reply == "" {
			problem = "it gave no answer"
		}
	}
	return report, problem
}

// saveWork keeps the tree that a writer has left.
func (sr *Runner) saveWork(ctx context.Context, a Assignment, ran *cycle.Ran) (err error) {
	if !a.Step.Writes() {
		return nil
	}
	if ran.Tree == "" {
		ran.Trouble, ran.Detail = cycle.Failed, "its workspace was deleted, so what it did in this run is lost"
		return nil
	}
	ran.Tree, err = sr.adopt(ctx, a.Job, ran.Tree)
	if err == nil && len(a.Conflicts) > 0 {
		ran.Conflicts, err = sr.Repo.HasConflictMarkers(ctx, ran.Tree, a.Conflicts)
	}
	if err == nil && a.Parallel && ran.Tree != a.Tree {
		sr.noteFiles(ctx, a.Job, ran.Tree)
	}
	return err
}

// checkPatience is well under the two minutes after which agents' CLIs end a command.
const checkPatience = 100 * time.Second
