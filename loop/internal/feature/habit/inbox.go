package habit

import (
	"context"
	"fmt"
	"slices"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/sys/phrase"
	"taskwarden/taskw"
	"taskwarden/taskw/gtd"
)

func (h *Habits) capture(ctx context.Context, in api.Message) (api.Receipt, error) {
	if err := checkText("text", in.Text); err != nil {
		return api.Receipt{}, err
	}
	id := h.env.Queue.NewID(in.Text)
	tasks, err := h.write(ctx, gtd.Capture(id, in.Text, h.env.Now()))
	return api.Receipt{Message: "Captured task " + gtd.Label(tasks[id]) + ".", Task: id}, err
}

func (h *Habits) inbox(ctx context.Context, reach api.Reach) ([]api.Item, error) {
	queue, err := h.env.Queue.Read(ctx)
	return h.inboxItems(queue.Tasks, h.scope(reach)), err
}

// inboxItems puts first the +think tasks that are back for an answer.
func (h *Habits) inboxItems(tasks []taskw.Task, scope gtd.Scope) []api.Item {
	now := h.env.Now()
	back := scope.Pending(tasks, func(t taskw.Task) bool { return gtd.Resurfaced(t, now) })
	list := items(back, func(taskw.Task) string { return "back from a snooze: yes or no?" })
	for i := range list {
		list[i].YesNo = true
	}
	for _, t := range gtd.Inbox(tasks, scope, now) {
		if !gtd.Resurfaced(t, now) {
			list = append(list, item(t, age(t.Entry, now)))
		}
	}
	return list
}

func (h *Habits) snoozed(ctx context.Context, reach api.Reach) ([]api.Item, error) {
	queue, err := h.env.Queue.Read(ctx)
	return h.snoozedItems(queue.Tasks, h.scope(reach)), err
}

// snoozedItems puts first those that come back first.
func (h *Habits) snoozedItems(tasks []taskw.Task, scope gtd.Scope) []api.Item {
	asleep := scope.Pending(tasks, func(t taskw.Task) bool { return t.Has(gtd.TagTickle) && t.Wait.After(h.env.Now()) })
	slices.SortStableFunc(asleep, func(a, b taskw.Task) int { return a.Wait.Compare(b.Wait) })
	return items(asleep, func(t taskw.Task) string { return "until " + h.local(t.Wait) })
}

func age(entry, now time.Time) string {
	days := int(now.Sub(entry).Hours() / 24)
	if entry.IsZero() || days < 1 {
		return ""
	}
	return phrase.Plural(days, "day") + " old"
}

// changeOne applies what rule makes of one task. did is given the task as that leaves it, and ends the sentence "Task 7 …".
func (h *Habits) changeOne(ctx context.Context, id string, reach api.Reach, habit string, did func(taskw.Task) string,
	rule func(taskw.Task, taskw.Snapshot) ([]taskw.Change, error),
) (api.Receipt, error) {
	h.changing.Lock()
	defer h.changing.Unlock()
	queue, err := h.env.Queue.Read(ctx)
	if err != nil {
		return api.Receipt{}, err
	}
	t, err := h.pending(queue, id, reach)
	if err != nil {
		return api.Receipt{}, err
	}
	changes, err := rule(t, queue)
	if err != nil {
		return api.Receipt{}, usage(err)
	}
	after := changes[len(changes)-1].ApplyTo(t)
	// The title shows a slip, as Taskwarrior's ids shift between two commands.
	receipt := api.Receipt{Message: fmt.Sprintf("Task %s %q %s.", gtd.Label(t), gtd.OneLine(t.Description, 30), did(after))}
	// The receipt names what comes next: a project's first step, or an item that is still to be triaged.
	if changes[0].Create != nil || after.Status == taskw.Pending && after.Has(taskw.TagInbox) && !after.Wait.After(h.env.Now()) {
		receipt.Task = changes[0].UUID
	}
	return receipt, h.apply(ctx, habit, queue, changes)
}

func (h *Habits) triage(ctx context.Context, in api.Triage) (api.Receipt, error) {
	did := func(t taskw.Task) string {
		where := " in " + t.Project + ", for you"
		if t.Has(taskw.TagAgent) {
			where = " in " + t.Project + ", for an agent"
		} else if !in.Decision.Mine {
			where += ": agents here work only on " + h.env.Project + " and " + h.env.Project + ".NAME"
		}
		return map[gtd.Choice]string{
			gtd.Trash:     "is deleted",
			gtd.Reference: "is kept as +reference",
			gtd.DoNow:     "goes first" + where,
			gtd.Did:       "is done",
			gtd.Split:     "is now a project, whose first step is +next" + where,
			gtd.Delegate:  "is +waiting until " + h.local(t.Wait),
			gtd.Defer:     "is +next" + where,
		}[in.Decision.Choice]
	}
	return h.changeOne(ctx, in.ID, in.Reach, "triage", did, func(t taskw.Task, queue taskw.Snapshot) ([]taskw.Change, error) {
		return in.Decision.Changes(t, queue, h.env.Project, h.env.Now(), h.env.Queue.NewID)
	})
}

func (h *Habits) snooze(ctx context.Context, in api.Snooze) (api.Receipt, error) {
	did := func(t taskw.Task) string {
		sleeps := "sleeps until " + h.local(in.Until)
		switch {
		case t.Has(taskw.TagThink):
			return sleeps + ", and then wants a yes or a no"
		case slices.Contains(h.scope(in.Reach).Busy, t.UUID):
			return sleeps + ", but the work begun on it goes on; `taskwarden drop " + taskw.ShortID(t.UUID) + "` discards that"
		}
		return sleeps
	}
	return h.changeOne(ctx, in.ID, in.Reach, "snooze", did, func(t taskw.Task, _ taskw.Snapshot) ([]taskw.Change, error) {
		change, err := gtd.Snooze(t, in.Until, in.Think, h.env.Now())
		return []taskw.Change{change}, err
	})
}

func (h *Habits) decide(ctx context.Context, in api.YesNo) (api.Receipt, error) {
	if err := h.env.Renumbered(ctx, in.ID); err != nil {
		return api.Receipt{}, err
	}
	did := func(t taskw.Task) string {
		switch {
		case !in.Yes:
			return "is deleted"
		case t.Has(taskw.TagInbox):
			return "is +next, and stays in the inbox until you triage it"
		}
		return "is +next"
	}
	return h.changeOne(ctx, in.ID, in.Reach, "decide", did, func(t taskw.Task, _ taskw.Snapshot) ([]taskw.Change, error) {
		change, err := gtd.Decide(t, in.Yes, h.env.Now())
		return []taskw.Change{change}, err
	})
}
