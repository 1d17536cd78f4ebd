package forge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle"
	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/loop/internal/feature/forge/hub"
	"taskwarden/loop/internal/feature/forge/rules"
	"taskwarden/loop/internal/view"
	"taskwarden/taskw"
)

// finding is an issue that needs something. Without a reason why it is unwanted, it is wanted.
type finding struct {
	rules.Issue
	label      string
	byStranger bool
	unwanted   string
	// byTeam says that someone with write access has made it unwanted.
	byTeam bool
}

// catalogue is a copy of what ties issues to tasks.
type catalogue struct {
	prefix  string
	imports map[string]rules.Import
	// tasks has those that stand for an issue, by their keys, and linked the same by their links.
	tasks, linked map[string]*taskw.Task
	// jobs has the open ones, by their tasks' keys.
	jobs map[string]*stored.Job
}

func (r *round) catalogue() (c catalogue, err error) {
	v, release := r.Look()
	defer release()
	c = catalogue{prefix: r.issuePrefix(), tasks: map[string]*taskw.Task{}, linked: map[string]*taskw.Task{}, jobs: map[string]*stored.Job{}}
	c.imports, err = filed[rules.Import](v.State, c.prefix)
	for _, known := range c.imports {
		if task := v.Board.Task(known.Task); task != nil {
			c.tasks[known.Task] = new(*task)
		}
		if job := v.State.JobFor(known.Task); job != nil {
			c.jobs[known.Task] = job.Clone()
		}
	}
	for _, task := range v.Board.Tasks {
		for _, link := range rules.Links(task) {
			if other := c.linked[link]; other == nil || other.Status != taskw.Pending && task.Status == taskw.Pending {
				c.linked[link] = new(task)
			}
		}
	}
	return c, err
}

func (c catalogue) key(number int) string { return fmt.Sprint(c.prefix, number) }

func (c catalogue) sight(issue rules.Issue) rules.Sighting {
	known := c.imports[c.key(issue.Number)]
	return rules.Sighting{Issue: issue, Known: known, Task: cmp.Or(c.tasks[known.Task], c.linked[strings.ToLower(issue.URL)])}
}

// importOf returns the record of a task's issue, which is zero if it has none.
func (r *round) importOf(task string) (rules.Import, error) {
	v, release := r.Look()
	defer release()
	imports, err := filed[rules.Import](v.State, r.issuePrefix())
	for _, known := range imports {
		if known.Task == task {
			return known, nil
		}
	}
	return rules.Import{}, err
}

// issue gives the zero Issue for one that the forge does not have.
func (r *round) issue(ctx context.Context, number int) (rules.Issue, error) {
	issue, err := r.forge.Issue(ctx, number)
	if hub.Refused(err, http.StatusNotFound, http.StatusGone) {
		return rules.Issue{}, nil
	}
	return issue, err
}

// readIssues finds the issues that need something. What it has found before an error still holds.
func (r *round) readIssues(ctx context.Context) (found []finding, err error) {
	label, listed := r.settings.IssueLabel(), map[int]rules.Issue{}
	if label != "" {
		issues, err := r.forge.Issues(ctx, label)
		if err != nil {
			return nil, err
		}
		for _, issue := range issues {
			if issue.Labelled(label) {
				listed[issue.Number] = issue
			}
		}
	}
	c, err := r.catalogue()
	if err != nil {
		return nil, err
	}
	numbers := slices.Collect(maps.Keys(listed))
	for _, known := range c.imports {
		if task := c.tasks[known.Task]; !known.Withdrawn && task != nil && task.Status == taskw.Pending {
			numbers = append(numbers, known.Number)
		}
	}
	slices.Sort(numbers)
	for _, number := range slices.Compact(numbers) {
		var f *finding
		if issue, has := listed[number]; has {
			f, err = r.judge(ctx, c, issue, label)
		} else {
			f, err = r.missing(ctx, c, c.imports[c.key(number)], label)
		}
		if f != nil {
			found = append(found, *f)
		}
		if err := r.bear(fmt.Sprint("issue #", number), err); err != nil {
			return found, err
		}
	}
	return found, nil
}

// missing looks at a task's issue that the list lacks. A page may have shifted, so only the issue itself can say that it has ended.
func (r *round) missing(ctx context.Context, c catalogue, known rules.Import, label string) (*finding, error) {
	issue, err := r.issue(ctx, known.Number)
	if err != nil || issue.Number == 0 && label == "" {
		// With no list read, it may be the token that sees nothing.
		return nil, err
	}
	// A stranger cannot take a label off.
	f := &finding{Issue: rules.Issue{Number: known.Number}, unwanted: known.Ended(issue, label), byTeam: issue.Number == known.Number}
	if f.unwanted == "" {
		return r.judge(ctx, c, issue, known.Label)
	}
	if f.byTeam && !issue.Open && known.Kept == 0 {
		who, err := r.forge.Closer(ctx, known.Number)
		if err == nil {
			f.byTeam, err = r.mayWrite(ctx, who)
		}
		if err != nil {
			return nil, err
		}
		f.unwanted += " by " + cmp.Or(who, "someone unknown")
	}
	return f, nil
}

// judge asks who is behind a labelled issue, unless that would change nothing.
func (r *round) judge(ctx context.Context, c catalogue, issue rules.Issue, label string) (*finding, error) {
	s := c.sight(issue)
	if s.Known.Kept != 0 {
		if err := r.reopened(c, s.Known); err != nil {
			return nil, err
		}
	}
	if s.Current() {
		return nil, nil
	}
	if s.Task != nil && s.Known.Task == "" && !s.Task.In(r.Name) {
		r.Ignored = append(r.Ignored, fmt.Sprintf("issue #%d has the task %s already, which is not in the project %s; move it there", s.Number, taskw.ShortID(s.Task.UUID), r.Name))
		return nil, nil
	}
	if s.Known.Task == "" || s.Known.Withdrawn {
		who, err := r.forge.Labeller(ctx, s.Number, label)
		if err != nil {
			return nil, err
		}
		if may, err := r.mayWrite(ctx, who); err != nil {
			return nil, err
		} else if !may {
			r.Ignored = append(r.Ignored, fmt.Sprintf("issue #%d is ignored, as %s put the label on and has no write access; take it off and put it on yourself", s.Number, cmp.Or(who, "someone unknown")))
			return nil, nil
		}
	}
	may, err := r.mayWrite(ctx, s.Author)
	if err != nil {
		return nil, err
	}
	return &finding{Issue: issue, label: label, byStranger: !may}, nil
}

// holdEnded asks a person what is to become of work whose issue has ended without the team's word.
func (r *round) holdEnded(ctx context.Context, c catalogue, known rules.Import, why string) error {
	job, task := c.jobs[known.Task], taskw.ShortID(known.Task)
	if job.Hold != nil {
		// This hold comes when that one has ended.
		r.Ignored = append(r.Ignored, fmt.Sprintf("the work on %s is kept, although %s: %s", task, why, known.URL))
		return nil
	}
	return r.interrupt(ctx, job.ID, why, func(job *stored.Job) error {
		if job.Hold != nil {
			return nil
		}
		known.Kept = job.ID
		r.did("%s is held, as %s", task, why)
		return r.Record(job.ID, cycle.Together{file(c.key(known.Number), known), cycle.Stuck{Reason: api.HoldIssue, Why: fmt.Sprintf(
			"The work is kept, although %s: %s. Retry to go on without the issue, reopen the issue, or drop the work.", why, known.URL)}})
	})
}

// reopened has a task follow its issue again, and ends the hold that asked about it.
func (r *round) reopened(c catalogue, known rules.Import) error {
	job := r.Job(known.Kept)
	known.Kept = 0
	record := file(c.key(known.Number), known)
	if job == nil || job.Hold == nil || job.Hold.Reason != api.HoldIssue || job.Taken {
		return r.Record(0, record)
	}
	r.did("issue #%d is open again, so %s goes on", known.Number, taskw.ShortID(known.Task))
	return r.Record(job.ID, cycle.Together{record, cycle.Decided{Decision: api.Decision{Action: api.Retry}}})
}

// takeIssues brings the queue up to date, as it is now. Each task is owed in one decision with its record.
// It ends none of the unsure tasks.
func (r *round) takeIssues(ctx context.Context, found []finding, unsure map[string]bool) error {
	if len(found) == 0 {
		return nil
	}
	c, err := r.catalogue()
	if err != nil {
		return err
	}
	var events cycle.Together
	var outcomes []rules.Outcome
	reasons := map[int]string{}
	for _, f := range found {
		s := c.sight(f.Issue)
		s.ByStranger, s.Project, s.Label, s.NewID = f.byStranger, r.Name, f.label, r.Queue.NewID
		var o rules.Outcome
		switch fate := s.Known.Fate(c.jobs[s.Known.Task], f.byTeam); {
		case f.unwanted == "":
			o = s.Wanted()
		case unsure[s.Known.Task]:
		case fate == rules.Held:
			if err := r.bear(fmt.Sprint("issue #", f.Number), r.holdEnded(ctx, c, s.Known, f.unwanted)); err != nil {
				return err
			}
		case fate == rules.Deleted:
			o, reasons[f.Number] = s.Unwanted(f.unwanted), f.unwanted
			r.withdrew = r.withdrew || o.Did != ""
		}
		if o.Did != "" {
			events, outcomes = append(events, cycle.Owe{o.Change}, file(c.key(f.Number), o.Keep)), append(outcomes, o)
		}
	}
	if events == nil {
		return nil
	}
	err = r.Write(ctx, 0, "", events)
	for _, o := range outcomes {
		key, task := c.key(o.Keep.Number), o.Change.Create
		if refusal := r.Refusal(o.Keep.Task); refusal != nil {
			// With the record as it was, the next round tries again.
			back := cycle.File{Key: key}
			if before, known := c.imports[key]; known {
				back = file(key, before)
			}
			err = errors.Join(err, r.bear(fmt.Sprint("issue #", o.Keep.Number), refusal), r.Record(0, back))
		} else if why := reasons[o.Keep.Number]; why != "" {
			r.did("%s %s for issue #%d, as %s", o.Did, taskw.ShortID(o.Keep.Task), o.Keep.Number, why)
		} else if task != nil && task.Has(taskw.TagGate) || slices.Contains(o.Change.AddTags, taskw.TagGate) {
			r.did("%s %s for issue #%d; it has a stranger's words, so it waits at a gate", o.Did, taskw.ShortID(o.Keep.Task), o.Keep.Number)
		} else {
			r.did("%s %s for issue #%d", o.Did, taskw.ShortID(o.Keep.Task), o.Keep.Number)
		}
	}
	return err
}

// quoteIssues puts an issue's whole text at its gate, for those who approve from a command line. The screen shows the task itself.
func quoteIssues(v view.Snapshot, rows []api.Row) {
	for i, row := range rows {
		if task := v.Board.Task(row.Key); task != nil && row.Hold != nil && row.Hold.Reason == api.HoldGateStart && rules.Links(*task) != nil {
			hold := *row.Hold
			hold.Why += fmt.Sprintf(" Its agent gets the title %q and:", task.Description)
			for _, note := range v.State.Asked(*task).Annotations {
				hold.Why += fmt.Sprintf(" %q", note.Text)
			}
			rows[i].Hold = &hold
		}
	}
}
