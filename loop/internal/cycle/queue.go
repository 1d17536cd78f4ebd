package cycle

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/taskw"
)

// maxEdits stops a job whose task is edited after every run.
const maxEdits = 10

// Open starts a job: for Task, or without one for Brief.
type Open struct {
	Kind  api.JobKind
	Task  *taskw.Task
	Title string
	Brief string
	// Checkout names the worktree in which it was asked for.
	Checkout string
	Undoes   *stored.Undoing
	// Proposal is a plan that needs no agent.
	Proposal []taskw.Task
	// Background counts only for a gated task.
	Background stored.Background
	// Stuck holds the job from the start.
	Stuck *Stuck
}

func (o Open) decide(d *decision) error {
	opened := stored.Opened{Kind: o.Kind, Title: o.Title, Brief: o.Brief, Checkout: o.Checkout, Undoes: o.Undoes}
	if task := o.Task; task != nil {
		if d.state.JobFor(task.UUID) != nil {
			return fmt.Errorf("task %s has a job already", task.UUID)
		}
		opened.Task, opened.Title, opened.Text, opened.Gated = task.UUID, task.Description, TextOf(d.state.Asked(*task)), task.Has(taskw.TagGate)
		opened.Checkout, opened.LandGated = d.state.Origins[task.UUID], task.Has(taskw.TagLandGate)
		if opened.Gated {
			opened.Background = o.Background
		}
	}
	fact := stored.Fact{At: d.now, Job: d.state.LastJob + 1, Opened: &opened}
	d.job, d.facts = stored.NewJob(fact), append(d.facts, fact)
	if o.Proposal != nil {
		d.record(stored.Fact{Proposed: &stored.Proposed{Tasks: o.Proposal}})
	}
	if o.Stuck != nil {
		return o.Stuck.decide(d)
	}
	d.advance()
	return nil
}

// About ties tasks to a worktree.
type About stored.Origin

func (o About) decide(d *decision) error {
	if len(o.Tasks) > 0 {
		d.note(stored.Fact{Origin: new(stored.Origin(o))})
	}
	return nil
}

// Edited reports the job's task as the queue has it now.
type Edited struct{ Task taskw.Task }

func (e Edited) decide(d *decision) error {
	j := d.job
	if j.Hold != nil && j.Hold.Reason == api.HoldAway {
		d.record(stored.Fact{Released: api.Retry})
	}
	e.Task = d.state.Asked(e.Task)
	// A gate, once seen, stays: removing the tag does not open it.
	now := stored.Retexted{Title: e.Task.Description, Text: TextOf(e.Task), Gated: j.Gated || e.Task.Has(taskw.TagGate)}
	now.LandGated = j.LandGated || e.Task.Has(taskw.TagLandGate)
	reworded := now.Text != j.Text
	if !reworded && now.Gated == j.Gated && now.LandGated == j.LandGated {
		return nil
	}
	d.record(stored.Fact{Retexted: &now})
	if reworded {
		// The last reviewer judged the change against other words.
		j.Accepted = ""
	}
	if reworded && len(j.Timeline) > 0 && j.Edits < maxEdits {
		j.Edits++
		d.record(stored.Fact{Told: textEdited + wording(e.Task)})
	}
	if j.Consent.Tree != "" {
		d.record(stored.Fact{Consented: &stored.Consent{Text: j.Consent.Text, Stopping: j.Consent.Stopping}})
	}
	return nil
}

const textEdited = "The task's text has been edited. Read it again, and make the change fit it:\n"

// ToTell returns the job's messages, where each about an edit has the task's text as it is now.
// So a text that was replaced before anyone approved it reaches no agent.
func ToTell(j *stored.Job, task taskw.Task) []string {
	messages := slices.Clone(j.Messages)
	for i, message := range messages {
		if strings.HasPrefix(message, textEdited) {
			messages[i] = textEdited + wording(task)
		}
	}
	return slices.Compact(messages)
}

func wording(task taskw.Task) string {
	text := task.Description
	for _, annotation := range task.Annotations {
		text += "\n- " + annotation.Text
	}
	if len(task.Files) > 0 {
		text += "\nFiles expected to change: " + strings.Join(task.Files, ", ")
	}
	for _, criterion := range task.Criteria {
		text += "\nCriterion: " + criterion
	}
	return text + "\n" + task.Spec
}

// Reconsider routes a job again before its step starts, as its task may have
// been edited, or the settings changed, since the step was entered.
type Reconsider struct{}

func (Reconsider) decide(d *decision) error {
	before := d.job.Step
	if d.advance(); d.job.Hold == nil && d.job.Step == before {
		d.facts = nil
	}
	return nil
}

// Withdrawn reports that the job's task is no longer wanted, or no longer ours.
type Withdrawn struct {
	Why string
	// Pending says that the task is still in the queue, to be told and stopped.
	Pending bool
	// Away says that the task may come back, so that work on it is worth keeping.
	Away bool
}

func (w Withdrawn) decide(d *decision) error {
	if j := d.job; w.Away && j.Base != "" {
		if j.Hold == nil {
			d.alight()
			why := "Held, as " + w.Why + ". Its work is kept, and goes on when the task is back; drop discards it."
			d.record(stored.Fact{Held: &api.Hold{Reason: api.HoldAway, Why: why, Actions: []api.Action{api.Take, api.Drop}, Since: d.now}})
		}
		return nil
	}
	if w.Pending && d.job.Slot != 0 {
		d.write(taskw.Stop, fmt.Sprintf("stopped: %s (job %d)", w.Why, d.job.ID))
	}
	d.close(stored.Closed{Outcome: api.Dropped, Why: w.Why})
	return nil
}

// Owe asks for changes to the queue.
type Owe []taskw.Change

func (o Owe) decide(d *decision) error {
	for _, change := range o {
		d.owe(change)
	}
	return nil
}

// FollowUp adds a task that the job's agent asked for.
type FollowUp struct {
	Task taskw.Task
	// Limit is how many one task may add.
	Limit int
}

// A follow-up goes to the inbox once it is more than maxDepth steps from a person's
// task, or once a run has had the follow-ups of tasksPerRun tasks that each added their limit.
const (
	maxDepth    = 2
	tasksPerRun = 4
)

func (f FollowUp) decide(d *decision) error {
	if d.job.Added >= f.Limit {
		return api.Errorf(api.ExitError, "this task has added %d tasks, which is the limit; name the rest in your summary's notes", d.job.Added)
	}
	d.job.Added++
	depth := d.state.MemoryOf(d.job).Depth + 1
	if (depth > maxDepth || d.state.Run.FollowUps >= tasksPerRun*f.Limit) && !f.Task.Has(taskw.TagInbox) {
		f.Task.Tags = append(slices.Clip(f.Task.Tags), taskw.TagInbox)
	}
	d.owe(taskw.Change{UUID: f.Task.UUID, Create: &f.Task}).Depth = depth
	return nil
}

// Spoke counts a note or a lesson of the job's agent.
type Spoke struct {
	// Note is for the agent's own task, and is empty for a lesson.
	Note  string
	Limit int
}

func (s Spoke) decide(d *decision) error {
	if d.job.Said >= s.Limit {
		return api.Errorf(api.ExitError, "this task has made %d notes and lessons, which is the limit; put the rest in your summary's notes", d.job.Said)
	}
	if d.job.Said++; s.Note != "" {
		d.record(stored.Fact{Noted: s.Note})
		d.write("", AgentNotes+s.Note)
	}
	return nil
}

// Settle reports the writes that have lasted, or that can never be made.
type Settle []int

func (s Settle) decide(d *decision) error {
	if len(s) > 0 {
		d.note(stored.Fact{Settled: s})
	}
	return nil
}

// StartRun begins a run. One that follows a crash or a signal carries on with its spending.
type StartRun struct{ Errand bool }

// carryWithin keeps last week's crash from eating today's budget.
const carryWithin = 24 * time.Hour

func (s StartRun) decide(d *decision) error {
	last := d.state.LastRun()
	cut := !s.Errand && !last.Started.IsZero() && (last.Ended.IsZero() || last.Cut)
	d.note(stored.Fact{RunStarted: &stored.RunStarted{Errand: s.Errand, Carried: cut && !d.state.Active.Before(last.Started) && d.now.Sub(d.state.Active) < carryWithin}})
	// The user may have paid, or changed accounts. To ask again costs one refused call.
	for _, agent := range slices.Sorted(maps.Keys(d.state.Limits)) {
		if d.state.Limits[agent].After(d.now) {
			d.note(stored.Fact{Limited: &stored.Limited{Agent: agent, Until: d.now}})
		}
	}
	return nil
}

// EndRun ends the run.
type EndRun stored.RunEnded

func (r EndRun) decide(d *decision) error {
	d.note(stored.Fact{RunEnded: new(stored.RunEnded(r))})
	return nil
}

// SetStreak replaces the count of tasks that have failed alike.
type SetStreak stored.Streak

func (s SetStreak) decide(d *decision) error {
	d.note(stored.Fact{Streak: new(stored.Streak(s))})
	return nil
}
