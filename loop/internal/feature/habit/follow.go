package habit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle"
	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/loop/internal/request"
	"taskwarden/loop/internal/step"
	"taskwarden/loop/internal/view"
	"taskwarden/taskw"
	"taskwarden/taskw/gtd"
)

// follower is the part of the habits that follows a supervisor's work.
type follower struct {
	*request.Server
	habits *Habits
	// The engine's lock guards nextThree, which is when the rule of three picks again, and reminders.
	nextThree time.Time
	reminders reminders

	// waiting are chores that are done in order, off the loop's path.
	choreMu sync.Mutex
	waiting []func(context.Context) error
	working bool
}

// Install gives a supervisor its habits.
func Install(srv *request.Server) {
	fo := &follower{Server: srv}
	fo.habits = &Habits{env: Env{
		Queue: annotatingQueue{fo.Queue, fo}, Project: fo.Name, Top: fo.Top, Store: fo.Path(), Now: time.Now,
		Settings: func() gtd.Settings { return fo.Config().Habits },
		Exclude:  func(pattern string) error { return fo.Repo.Exclude(pattern) },
		Notify:   fo.alert, Activity: fo.activity, Busy: fo.busyTasks, Renumbered: fo.Renumbered,
	}}
	fo.habits.Register(srv.Mux)
	srv.ForAgents, srv.Status = append(srv.ForAgents, fo.serveAgent), append(srv.Status, fo.hints)
	hooks := &srv.Hooks
	hooks.Supervising, hooks.RunStarting = append(hooks.Supervising, fo.watchVitality), append(hooks.RunStarting, fo.wakeHabits)
	hooks.Steer, hooks.Stored = append(hooks.Steer, fo.steerByHabits), append(hooks.Stored, fo.observeHabits)
}

// annotatingQueue lets the ledger know the annotations that habits write as ours.
type annotatingQueue struct {
	taskw.Queue
	fo *follower
}

func (q annotatingQueue) Apply(ctx context.Context, changes ...taskw.Change) error {
	if err := q.fo.Note(0, cycle.Annotated(changes)); err != nil {
		return err
	}
	return q.Queue.Apply(ctx, changes...)
}

func (fo *follower) alert(message string) error {
	command := fo.Config().Notify
	if len(command) == 0 {
		return errors.New("no alert was sent: set `notify` to a command that reaches you")
	}
	return fo.Notify(command, "alert", "", message)
}

func (fo *follower) activity() (at time.Time, title string) {
	v, release := fo.Look()
	defer release()
	for _, job := range v.State.Jobs {
		if v.Running(job.ID) {
			return time.Now(), job.Title
		}
	}
	return v.State.Active, v.State.ActiveOn
}

func (fo *follower) busyTasks() (uuids []string) {
	v, release := fo.Look()
	defer release()
	for _, job := range v.State.Jobs {
		uuids = append(uuids, job.Task)
	}
	return uuids
}

// later queues a chore.
func (fo *follower) later(chore func(context.Context) error) {
	fo.choreMu.Lock()
	defer fo.choreMu.Unlock()
	if fo.waiting = append(fo.waiting, chore); fo.working {
		return
	}
	fo.working = true
	fo.Go(func(ctx context.Context) {
		for {
			fo.choreMu.Lock()
			chores := fo.waiting
			fo.waiting, fo.working = nil, chores != nil
			fo.choreMu.Unlock()
			if chores == nil {
				return
			}
			for _, chore := range chores {
				fo.Complain("habits", chore(context.WithoutCancel(ctx)))
			}
		}
	})
}

// complainLater is Complain for a hook, which runs under the engine's lock.
func (fo *follower) complainLater(err error) { fo.later(func(context.Context) error { return err }) }

// watchVitality checks for silence for as long as the engine supervises.
func (fo *follower) watchVitality(ctx context.Context) {
	for beat := time.Tick(time.Minute); ; {
		select {
		case <-ctx.Done():
			return
		case <-beat:
			vitality, err := fo.habits.CheckVitality(ctx)
			if err == nil && len(vitality.Warnings) > 0 {
				err = errors.New(vitality.Message + " " + strings.Join(vitality.Warnings, "; "))
			}
			fo.Complain("vitality", err)
		}
	}
}

// wakeHabits does what is due at the start of a run.
func (fo *follower) wakeHabits(v view.Snapshot) (events []api.Event, err error) {
	if fo.nextThree = (time.Time{}); v.Run.Options.RuleOf3 {
		three, err := fo.habits.Three(v.Board.Tasks)
		if err != nil {
			return nil, err
		}
		v.Run.Selection.Keys = append(append([]string{}, three...), v.Run.Selection.Keys...)
	}
	fo.habits.HideSession()
	handoff, failure := fo.habits.Wake()
	fo.complainLater(failure)
	if handoff != "" {
		events = []api.Event{{Kind: api.EventStep, Text: handoff}}
	}
	fo.later(func(ctx context.Context) error {
		_, err := fo.habits.promoteRepeats(ctx, api.None{})
		return err
	})
	return events, nil
}

// steerByHabits brings the stale gate and the day's three up to date, as a run may
// last for weeks. It returns when they change by themselves.
func (fo *follower) steerByHabits(v view.Snapshot) (stale string, wake time.Time) {
	options := v.Run.Options
	if !options.IgnoreStale {
		stale = gtd.Stale(v.Board.Tasks, fo.Name, v.Now, fo.Config().Habits)
	}
	if !options.RuleOf3 || len(options.IDs) > 0 {
		return stale, wake
	}
	if !v.Now.Before(fo.nextThree) {
		fo.nextThree, _ = gtd.ParseDate("tomorrow", v.Now)
		three, err := fo.habits.Three(v.Board.Tasks)
		if fo.complainLater(err); err == nil {
			v.Run.Selection.Keys = append([]string{}, three...)
		}
	}
	return stale, fo.nextThree
}

// observeHabits keeps the session state, the lessons and Timewarrior in step with a job.
func (fo *follower) observeHabits(v view.Snapshot, job *stored.Job, fact stored.Fact) {
	if job.Task == "" {
		return
	}
	learn := func(kind gtd.LessonKind, texts ...string) {
		key := fmt.Sprintf("job %d step %d %s %d", job.ID, job.Seq, kind, len(job.Messages))
		if kind == gtd.Comment {
			// A comment that is raised again on one task says nothing about the others.
			key = "task " + job.Task
		}
		if len(texts) > 0 {
			fo.later(func(ctx context.Context) error { return fo.habits.Record(ctx, key, kind, texts...) })
		}
	}
	switch {
	case fact.Began != nil || fact.Held != nil || fact.Released != "" || fact.Closed != nil:
		open := underWay(v, job, fact.Closed != nil)
		fo.later(func(context.Context) error { return fo.habits.Focus(open...) })
	case fact.Checked != nil:
		for _, check := range step.Failures(fact.Checked.Checks) {
			learn(gtd.Error, "The check `"+gtd.OneLine(check.Command, 200)+"` failed\n"+check.Excerpt)
		}
	case fact.Commented != nil:
		var texts []string
		for _, comment := range fact.Commented {
			texts = append(texts, comment.Text)
		}
		if byUser := fact.Commented[0].Round == 0 && fact.Commented[0].From == ""; byUser {
			learn(gtd.Correction, texts...)
		} else {
			learn(gtd.Comment, texts...)
		}
	case fact.Correction != "":
		learn(gtd.Correction, fact.Correction)
	}
	if (fact.Closed != nil || fact.Held != nil) && fo.Config().Habits.Timewarrior {
		fo.track(v, job)
	}
}

// track gives Timewarrior each unbroken stretch of the job's work.
func (fo *follower) track(v view.Snapshot, job *stored.Job) {
	task := taskw.Task{UUID: job.Task, Description: job.Title}
	if v.Board != nil && v.Board.Task(job.Task) != nil {
		task = *v.Board.Task(job.Task)
	}
	// Spans this close together belong to one stretch.
	const gap = time.Minute
	var stretches []api.Span
	for _, span := range job.Timeline {
		if n := len(stretches); span.End.IsZero() {
			continue
		} else if n > 0 && span.Start.Sub(stretches[n-1].End) < gap {
			stretches[n-1].End = span.End
		} else {
			stretches = append(stretches, span)
		}
	}
	for _, stretch := range stretches {
		fo.later(func(ctx context.Context) error { return fo.habits.Track(ctx, task, stretch.Start, stretch.End) })
	}
}

// underWay lists the tasks that have started and not closed, with the one that has just moved last.
func underWay(v view.Snapshot, moved *stored.Job, closed bool) (open []Focus) {
	jobs := slices.DeleteFunc(v.State.Open(), func(job *stored.Job) bool { return job.ID == moved.ID })
	if !closed {
		jobs = append(jobs, moved)
	}
	for _, job := range jobs {
		if job.Task != "" && (job.Base != "" || job.Span() != nil) {
			open = append(open, focusOf(job))
		}
	}
	return open
}

func focusOf(job *stored.Job) Focus {
	task := taskw.Task{UUID: job.Task, Description: job.Title}
	focus := Focus{Task: task, LastAction: "started", OpenLoops: []string{view.Phase(job)}}
	for _, span := range job.Timeline {
		if !span.End.IsZero() {
			focus.LastAction = fmt.Sprintf("%s: %s", span.Step, span.Result)
		}
	}
	for _, comment := range job.Unanswered() {
		focus.OpenLoops = append(focus.OpenLoops, strings.TrimSpace(comment.Text))
	}
	if job.Hold != nil {
		focus.Blockers = []string{job.Hold.Why}
	}
	return focus
}

// reminders are the habits' hints as last worked out.
type reminders struct {
	hints []string
	until time.Time
}

// hints adds the reminders to a status. For a long queue they are slow to work out, so they are kept for a hundred times as long as that took.
func (fo *follower) hints(v view.Snapshot, query api.StatusQuery, status *api.Status) {
	if query.Glance {
		return
	}
	if began := time.Now(); !began.Before(fo.reminders.until) {
		fo.reminders.hints = fo.habits.Hints(v.Board.Tasks)
		if took := time.Since(began); len(v.Board.Tasks) > 1000 {
			fo.reminders.until = began.Add(100 * took)
		}
	}
	status.Hints = fo.reminders.hints
}
