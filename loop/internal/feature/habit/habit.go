package habit

import (
	"context"
	"slices"
	"sync"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/request/control"
	"taskwarden/taskw"
	"taskwarden/taskw/gtd"
)

// Env is what the habits need of a project. Its functions are called from any goroutine.
type Env struct {
	Queue   taskw.Queue
	Project string
	// Top is the checkout's top folder, and Store the project's folder of state.
	Top, Store string
	Settings   func() gtd.Settings
	Now        func() time.Time
	// Notify alerts the user.
	Notify func(message string) error
	// Activity returns the loop's last piece of work: its time and its task's title.
	Activity func() (at time.Time, task string)
	// Exclude adds a pattern to git's info/exclude.
	Exclude func(pattern string) error
	// Renumbered refuses a number that has lately meant another task.
	Renumbered func(ctx context.Context, id string) error
	// Busy returns the UUIDs of the tasks with an open job, which no tidying removes.
	Busy func() []string
}

// Habits serves one project. It is safe for concurrent use.
type Habits struct {
	env Env
	// changing lets one habit at a time read the queue and act on what it read.
	changing sync.Mutex
	// filing does the same for lessons, so that the loop never waits for a long tidy.
	filing  sync.Mutex
	session session
}

// Register adds the handlers of every request in api/habit.go. They call the
// queue and other programs, so they must not run on the engine's own goroutine.
func (h *Habits) Register(mux *control.Mux) {
	control.Handle(mux, api.Capture, h.capture)
	control.Handle(mux, api.GetInbox, h.inbox)
	control.Handle(mux, api.TriageItem, h.triage)
	control.Handle(mux, api.SnoozeTask, h.snooze)
	control.Handle(mux, api.GetSnoozed, h.snoozed)
	control.Handle(mux, api.DecideTask, h.decide)
	control.Handle(mux, api.TidyQueue, h.tidy)
	control.Handle(mux, api.GetBacklog, h.backlog)
	control.Handle(mux, api.Restore, h.restore)
	control.Handle(mux, api.Learn, h.learn)
	control.Handle(mux, api.GetLessons, h.listLessons)
	control.Handle(mux, api.AcceptLesson, h.accept)
	control.Handle(mux, api.PromoteLesson, h.promote)
	control.Handle(mux, api.PromoteRepeats, h.promoteRepeats)
	control.Handle(mux, api.ReviewQueue, h.review)
	control.Handle(mux, api.Sleep, h.sleep)
	control.Handle(mux, api.CheckVitality, h.vitality)
	control.Handle(mux, api.SetupTaskrc, setUpTaskrc)
}

func (h *Habits) scope(reach api.Reach) gtd.Scope {
	return gtd.Scope{Project: h.env.Project, Mine: reach.Mine, AllProjects: reach.AllProjects, Busy: h.env.Busy()}
}

// pending returns the pending task that id names, if it is within reach.
func (h *Habits) pending(queue taskw.Snapshot, id string, reach api.Reach) (taskw.Task, error) {
	t, err := taskw.Find(queue.Tasks, id)
	switch {
	case err != nil:
		return t, usage(err)
	case t.Status != taskw.Pending:
		return t, api.Errorf(api.ExitUsage, "task %s is %s", gtd.Label(t), t.Status)
	case h.scope(reach).Covers(t):
		return t, nil
	case h.scope(api.Reach{Mine: true, AllProjects: reach.AllProjects}).Covers(t):
		return t, api.Errorf(api.ExitUsage, "task %s is not tagged +agent; add --mine to reach it", gtd.Label(t))
	case h.scope(api.Reach{Mine: reach.Mine, AllProjects: true}).Covers(t):
		return t, api.Errorf(api.ExitUsage, "task %s is not of the project %s; add --all-projects to reach it", gtd.Label(t), h.env.Project)
	}
	return t, api.Errorf(api.ExitUsage, "task %s is not a +agent task of the project %s; add --mine --all-projects to reach it", gtd.Label(t), h.env.Project)
}

// write makes the changes, and returns the tasks as they then are. A `task` of the
// user's that runs at that moment can overwrite ours, so what is missing is redone.
func (h *Habits) write(ctx context.Context, changes ...taskw.Change) (map[string]taskw.Task, error) {
	// A client that goes away must not leave a plan half carried out.
	ctx = context.WithoutCancel(ctx)
	var tasks map[string]taskw.Task
	for try := 0; try < 2 && len(changes) > 0; try++ {
		if err := h.env.Queue.Apply(ctx, changes...); err != nil {
			return nil, err
		}
		queue, err := h.env.Queue.Read(ctx)
		if err != nil {
			return nil, err
		}
		tasks = byUUID(queue.Tasks)
		changes = slices.DeleteFunc(slices.Clone(changes), func(c taskw.Change) bool { return c.MetBy(tasks[c.UUID]) })
	}
	return tasks, nil
}

// usage marks a refusal as the caller's mistake.
func usage(err error) error { return api.Errorf(api.ExitUsage, "%v", err) }

// checkText refuses text that is empty, or that the queue would cut short.
func checkText(what, text string) error {
	if len(text) > taskw.MaxText {
		return api.Errorf(api.ExitUsage, "the %s has %d bytes, and the limit is %d; put the detail in a file and name that", what, len(text), taskw.MaxText)
	}
	if taskw.CleanText(text) == "" {
		return api.Errorf(api.ExitUsage, "the %s is empty", what)
	}
	return nil
}

func item(t taskw.Task, note string) api.Item {
	return api.Item{UUID: t.UUID, Label: gtd.Label(t), Title: t.Description, Project: t.Project, Tags: t.Tags, Entry: t.Entry, Note: note}
}

// items is never nil, so that an empty list reads [] in JSON.
func items(tasks []taskw.Task, note func(taskw.Task) string) []api.Item {
	list := make([]api.Item, len(tasks))
	for i, t := range tasks {
		list[i] = item(t, note(t))
	}
	return list
}

const minuteLayout = "2006-01-02 15:04"

// local formats a time on the user's clock.
func (h *Habits) local(t time.Time) string { return t.In(h.env.Now().Location()).Format(minuteLayout) }
