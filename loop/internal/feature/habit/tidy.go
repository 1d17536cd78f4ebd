package habit

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/sys/proc"
	"taskwarden/taskw"
	"taskwarden/taskw/gtd"
)

// plan is a Tidy worked out against the queue as it is now.
type plan struct {
	title    string
	steps    []gtd.Step
	warnings []string
	// carryOut is nil when there is nothing to do.
	carryOut func(context.Context, *api.TidyPlan) error
}

func (h *Habits) tidy(ctx context.Context, in api.Tidy) (api.TidyPlan, error) {
	h.changing.Lock()
	defer h.changing.Unlock()
	queue, err := h.env.Queue.Read(ctx)
	if err != nil {
		return api.TidyPlan{}, err
	}
	var p plan
	switch in.Kind {
	case api.TidyStale:
		p, err = h.planStale(ctx, queue, in)
	case api.TidyPrune:
		p = h.planPrune(queue, in)
	case api.TidyPivot:
		p, err = h.planPivot(queue, in)
	case api.TidyUndo:
		p, err = h.planUndo(queue)
	default:
		err = api.Errorf(api.ExitUsage, "%q is not a way to tidy the queue", in.Kind)
	}
	if err != nil {
		return api.TidyPlan{}, err
	}
	view := p.view()
	if in.Confirm == "" || p.carryOut == nil {
		return view, nil
	}
	if in.Confirm != view.Subject {
		return view, api.Errorf(api.ExitError, "the queue has changed since that plan was shown, so nothing was done; look at the plan again")
	}
	view.Applied = true
	err = p.carryOut(ctx, &view)
	return view, err
}

func (p plan) view() api.TidyPlan {
	view := api.TidyPlan{Version: api.Version, Title: p.title, Steps: []api.TidyStep{}, Warnings: p.warnings}
	var lines []string
	for _, s := range p.steps {
		view.Steps = append(view.Steps, api.TidyStep{Item: item(s.Task, s.Why), Action: string(s.Verb)})
		if s.Change.UUID != "" {
			view.Changes++
		}
		lines = append(lines, fmt.Sprintf("%s %s %q", s.Task.UUID, s.Verb, s.Task.Description))
	}
	slices.Sort(lines)
	sum := sha256.Sum256([]byte(p.title + "\n" + strings.Join(lines, "\n")))
	view.Subject = fmt.Sprintf("%x", sum[:12])
	return view
}

// applySteps stores what goes to the backlog before the queue loses it.
func (h *Habits) applySteps(ctx context.Context, kind api.TidyKind, queue taskw.Snapshot, steps []gtd.Step) error {
	if len(steps) == 0 {
		return nil
	}
	if err := h.shelve(steps); err != nil {
		return err
	}
	changes := make([]taskw.Change, len(steps))
	for i, s := range steps {
		changes[i] = s.Change
	}
	return h.apply(ctx, string(kind), queue, changes)
}

func (h *Habits) planPivot(queue taskw.Snapshot, in api.Tidy) (plan, error) {
	steps, err := gtd.Pivot(queue, h.scope(in.Reach), in.From, in.To)
	if err != nil {
		return plan{}, usage(err)
	}
	return plan{title: "pivot from " + in.From + " to " + in.To, steps: steps, carryOut: func(ctx context.Context, _ *api.TidyPlan) error {
		return h.applySteps(ctx, in.Kind, queue, steps)
	}}, nil
}

func (h *Habits) planPrune(queue taskw.Snapshot, in api.Tidy) plan {
	steps := gtd.Prune(queue.Tasks, h.scope(in.Reach), h.env.Now(), h.env.Settings())
	return plan{title: "prune", steps: steps, carryOut: func(ctx context.Context, _ *api.TidyPlan) error {
		if err := h.applySteps(ctx, in.Kind, queue, steps); err != nil {
			return err
		}
		return stateFile.update(h, func(s *state) { s.Pruned = h.env.Now() })
	}}
}

func (h *Habits) planStale(ctx context.Context, queue taskw.Snapshot, in api.Tidy) (plan, error) {
	settings, now, scope := h.env.Settings(), h.env.Now(), h.scope(in.Reach)
	facts := gtd.StaleFacts{Lower: in.Lower}
	if settings.GoalsFile != "" {
		goals, err := readText(filepath.Join(h.env.Top, settings.GoalsFile))
		if err != nil {
			return plan{}, fmt.Errorf("read the goals: %w", err)
		}
		facts.Goals = goals
	}
	tracker := tracker{command: settings.ClosedIssue, dir: h.env.Top, answers: map[string]bool{}}
	if len(settings.ClosedIssue) > 0 {
		facts.Closed = func(issue string) bool { return tracker.closed(ctx, issue) }
	}
	steps := gtd.TriageStale(queue, scope, now, settings, facts)
	// left counts the old tasks that will still be there after the steps.
	left := len(gtd.Old(queue.Tasks, scope, now, settings))
	for _, s := range steps {
		if len(gtd.Old([]taskw.Task{s.Change.ApplyTo(s.Task)}, scope, now, settings)) == 0 {
			left--
		}
	}
	return plan{title: "triage --stale", steps: steps, warnings: tracker.warnings, carryOut: func(ctx context.Context, view *api.TidyPlan) error {
		if err := h.applySteps(ctx, in.Kind, queue, steps); err != nil || left <= settings.StaleLimit {
			return err
		}
		view.Alert = fmt.Sprintf("%s still has %d pending tasks older than %d days after triage, and the limit is %d; the rules can do no more, so close some yourself",
			h.env.Project, left, settings.StaleDays, settings.StaleLimit)
		if err := h.env.Notify(view.Alert); err != nil {
			view.Warnings = append(view.Warnings, err.Error())
		}
		return nil
	}}, ctx.Err()
}

const (
	trackerTimeout = 20 * time.Second
	// trackerFailures in a row mean that the tracker is out of reach.
	trackerFailures = 3
)

// tracker asks the user's command whether issues are closed. Without a clear answer, one is open.
type tracker struct {
	command  []string
	dir      string
	answers  map[string]bool
	failures int
	warnings []string
}

func (t *tracker) closed(ctx context.Context, issue string) bool {
	if closed, asked := t.answers[issue]; asked || t.failures >= trackerFailures {
		return closed
	}
	args := slices.Clone(t.command[1:])
	for i := range args {
		args[i] = strings.ReplaceAll(args[i], "{}", issue)
	}
	if slices.Equal(args, t.command[1:]) {
		args = append(args, issue)
	}
	out, err := run(ctx, trackerTimeout, t.dir, t.command[0], args...)
	if err != nil {
		t.failures++
		t.warnings = append(t.warnings, fmt.Sprintf("issue %s counts as open, as habits.closed_issue failed: %v", issue, err))
		if t.failures == trackerFailures {
			t.warnings = append(t.warnings, "habits.closed_issue was not asked about the other issues")
		}
	} else {
		t.failures = 0
	}
	t.answers[issue] = err == nil && strings.EqualFold(strings.Trim(out, "\" \r\n\t"), "closed")
	return t.answers[issue]
}

// run returns what a program prints. Its error holds what the program said on stderr.
func run(ctx context.Context, limit time.Duration, dir, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	cmd := proc.Command(ctx, dir, append([]string{program}, args...)...)
	var stderr bytes.Buffer
	cmd.Stderr, cmd.WaitDelay = &stderr, time.Second
	out, err := cmd.Output()
	if said := gtd.OneLine(stderr.String(), 300); err != nil && said != "" {
		err = fmt.Errorf("%w: %s", err, said)
	}
	return string(out), err
}
