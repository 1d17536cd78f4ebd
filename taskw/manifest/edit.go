package manifest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"taskwarden/taskw"
	"taskwarden/taskw/jsonedit"
)

// newEntry writes a task that Change.ApplyTo has created.
func (d *document) newEntry(t taskw.Task) *entry {
	e := &entry{jsonedit.Object(), d.indent()}
	e.set("id", jsonedit.Quote(t.UUID))
	if outer := d.taskBreak(); outer != "" {
		e.Spread(outer, d.indent())
	}
	e.set("title", jsonedit.Quote(t.Description))
	if t.Priority != "" {
		// Plans and checklists may speak of Taskwarrior's priorities.
		name, rank := d.priority(t.Priority)
		if like := slices.Index([]string{"H", "M", "L"}, t.Priority); like >= 0 && rank == len(d.priorities) {
			name = d.priorities[min(like, len(d.priorities)-1)]
		}
		e.set("priority", jsonedit.Quote(name))
	}
	e.set("status", jsonedit.Quote(cmp.Or(map[taskw.Status]string{taskw.Completed: completed, taskw.Deleted: abandoned}[t.Status], available)))
	e.set("createdAt", timeValue(t.Entry))
	e.set("dependencies", jsonedit.Strings(t.Depends))
	e.editList("blockedBy", nil, t.Blockers)
	e.set("tags", jsonedit.Strings(withoutAgent(t.Tags)))
	e.set("source", jsonedit.Quote(d.options.Owner))
	d.setExtras(e, extras{
		Project: &t.Project, ForPerson: !t.Has(taskw.TagAgent), Due: t.Due, Wait: t.Wait, Scheduled: t.Scheduled,
		Brainpower: t.Brainpower, Estimate: t.Estimate, Run: t.Run,
	})
	e.set("annotations", e.annotationsValue(nil, t.Annotations...))
	return e
}

// withoutAgent leaves out the tag that goes without saying in a manifest.
func withoutAgent(tags []string) []string {
	return slices.DeleteFunc(slices.Clone(tags), func(tag string) bool { return tag == taskw.TagAgent })
}

func (d *document) setExtras(e *entry, x extras) {
	if x.Project != nil && *x.Project == d.options.Project {
		x.Project = nil
	}
	var text strings.Builder
	if x != (extras{}) {
		encoder := json.NewEncoder(&text)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(x) // only a year past 9999 fails, and Validate has refused that
	}
	e.set("taskwarden", jsonedit.Value(strings.TrimSpace(text.String())))
}

// edit makes all of a change but its creation and its move.
func (d *document) edit(e *entry, c taskw.Change) {
	if c.Description != nil {
		e.set("title", jsonedit.Quote(*c.Description))
	}
	if c.Priority != nil && *c.Priority == "" {
		e.set("priority", "")
	} else if c.Priority != nil {
		e.set("priority", jsonedit.Quote(*c.Priority))
	}
	e.editList("tags", c.RemoveTags, withoutAgent(c.AddTags))
	e.editList("dependencies", c.RemoveDepends, c.AddDepends)

	was, _ := e.extras()
	x := was
	x.Project, x.Due, x.Wait = cmp.Or(c.Project, x.Project), *cmp.Or(c.Due, &x.Due), *cmp.Or(c.Wait, &x.Wait)
	x.ForPerson = slices.Contains(c.RemoveTags, taskw.TagAgent) || x.ForPerson && !slices.Contains(c.AddTags, taskw.TagAgent)
	if x != was {
		d.setExtras(e, x)
	}

	if len(c.Annotate)+len(c.Denotate) > 0 {
		var added []taskw.Annotation
		for _, text := range c.Annotate {
			added = append(added, taskw.Annotation{At: c.At, Text: text})
		}
		e.set("annotations", e.annotationsValue(func(note taskw.Annotation) bool { return !slices.Contains(c.Denotate, note.Text) }, added...))
	}
}

// refusal says why the manifest cannot take what is left of a change.
func (d *document) refusal(e *entry, c taskw.Change) error {
	if places := d.places[c.UUID]; len(places) > 1 {
		return fmt.Errorf("%w: the id %s is used at %s and at %s; give each task its own", taskw.ErrInvalid, c.UUID, d.placeOf(places[0], "id"), d.placeOf(places[1], "id"))
	}
	if rival := d.rival(e); rival != "" && c.Move != "" {
		return fmt.Errorf("%w: %s has %s; to take it back, set its status to available at %s", taskw.ErrClaimed, rival, c.UUID, d.placeOf(d.find(c.UUID), "status"))
	}
	if c.Move == taskw.Start && e.status() != available {
		return fmt.Errorf("%w: %s cannot start while its status is %q", taskw.ErrInvalid, c.UUID, e.text("status"))
	}
	if c.Priority != nil && *c.Priority != "" && !slices.Contains(d.priorities, *c.Priority) {
		return fmt.Errorf("%w: priority %q is none of %s", taskw.ErrInvalid, *c.Priority, strings.Join(d.priorities, ", "))
	}
	return nil
}

func (d *document) move(e *entry, move taskw.Move, at time.Time) {
	unset := func(keys ...string) {
		for _, key := range keys {
			if e.Index(key) >= 0 {
				e.set(key, jsonedit.Null)
			}
		}
	}
	switch move {
	case taskw.Start:
		e.set("status", jsonedit.Quote(inProgress))
		e.set("claimedBy", jsonedit.Quote(d.options.Owner))
		e.set("claimedAt", timeValue(at))
	case taskw.Done:
		// All that a claim writes is written again, so the result is the same with or without one.
		e.set("status", jsonedit.Quote(completed))
		e.set("claimedBy", jsonedit.Quote(d.options.Owner))
		e.set("claimedAt", jsonedit.Null)
		e.set("completedAt", timeValue(at))
	case taskw.Stop, taskw.Reopen:
		e.set("status", jsonedit.Quote(available))
		unset("claimedBy", "claimedAt", "completedAt")
	case taskw.Delete:
		e.set("status", jsonedit.Quote(abandoned))
		unset("claimedBy", "claimedAt")
	}
}

// touch sets lastUpdated, in a manifest that keeps it.
func (d *document) touch(at time.Time) {
	switch last, _ := d.root.Get("lastUpdated").Text(); {
	case len(last) == len(time.DateOnly) && !parseTime(last).IsZero():
		d.root.Set("lastUpdated", jsonedit.Quote(at.UTC().Format(time.DateOnly)))
	case d.root.Index("lastUpdated") >= 0:
		d.root.Set("lastUpdated", timeValue(at))
	}
}

// touchLanded dates the manifest by our latest completion, which does not
// depend on the order in which parallel tasks are marked done.
func (d *document) touchLanded(at time.Time) {
	for i, item := range d.tasks.Items {
		if strings.Contains(string(item.Value), d.options.Owner) {
			if e := d.entry(i); e.text("claimedBy") == d.options.Owner && e.time("completedAt").After(at) {
				at = e.time("completedAt")
			}
		}
	}
	d.touch(at)
}
