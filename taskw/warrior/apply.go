package warrior

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/google/uuid"

	"taskwarden/taskw"
	"taskwarden/taskw/internal/admit"
	"taskwarden/taskw/internal/rawjson"
)

// maxNamed is the most tasks that are exported by name; beyond it, exporting all is faster.
const maxNamed = 16

// errOvertaken means that the data changed after our export began: by the
// export itself, or on 3.x, where we hold no lock of task's, by the user.
var errOvertaken = errors.New("the tasks changed meanwhile")

// Apply implements taskw.Queue.
func (q *Queue) Apply(ctx context.Context, changes ...taskw.Change) error {
	if len(changes) == 0 {
		return nil
	}
	for _, change := range changes {
		if err := check(change); err != nil {
			return err
		}
	}
	changes = slices.Clone(changes) // the work may outlast this call
	return q.inTurn(ctx, func(ctx context.Context) error {
		for attempt := 1; ; attempt++ {
			last := attempt > rereads
			err := q.locked(ctx, func(s *session) error { return q.apply(s, changes, last) })
			if last || !errors.Is(err, taskw.ErrNotFound) && !errors.Is(err, errOvertaken) {
				return err
			}
			if errors.Is(err, taskw.ErrNotFound) {
				pause(ctx, attempt)
			}
		}
	})
}

// check refuses what Taskwarrior would misread or mangle.
func check(change taskw.Change) error {
	if err := change.Validate(); err != nil {
		return err
	}
	for _, id := range append([]string{change.UUID}, admit.Depends(change)...) {
		if parsed, err := uuid.Parse(id); err == nil && parsed.String() == id {
			continue
		}
		if change.Create == nil {
			return fmt.Errorf("%w: %q is not a whole UUID", taskw.ErrNotFound, id)
		}
		return fmt.Errorf("%w: %q is not a whole UUID", taskw.ErrInvalid, id)
	}
	if change.Create != nil {
		for _, tag := range change.Create.Tags {
			// Laxer than CheckTag, as a new task may inherit the odd tags of an old one.
			if tag == "" || strings.ContainsFunc(tag, func(r rune) bool {
				return unicode.IsSpace(r) || unicode.IsControl(r) || strings.ContainsRune(`,:"\[]`, r)
			}) {
				return fmt.Errorf("%w: %w", taskw.ErrInvalid, taskw.CheckTag(tag))
			}
		}
	}
	return nil
}

func (q *Queue) apply(s *session, changes []taskw.Change, insist bool) error {
	if err := q.fetch(s, changes); err != nil {
		return err
	}
	edited := map[string]rawjson.Value{}
	lookup := func(id string) taskw.Task { return decodeTask(cmp.Or(edited[id], q.records[id])) }
	var order []string
	for _, change := range changes {
		change.At = cmp.Or(change.At, time.Now())
		rest, err := admit.Change(change, lookup)
		if err != nil {
			return err
		}
		id := change.UUID
		before := lookup(id)
		if rest.MetBy(before) {
			continue
		}
		if edited[id] == "" {
			order = append(order, id)
		}
		edited[id] = encode(cmp.Or(edited[id], q.records[id], "{}"), before, rest.ApplyTo(before), q.settings)
	}
	var commands [][]string
	if q.install.sqlite {
		order = slices.DeleteFunc(order, func(id string) bool {
			more, ok := commandsFor(decodeTask(q.records[id]), lookup(id))
			commands = append(commands, more...)
			return ok
		})
	}
	if len(order) > 0 {
		if q.install.stamp() != q.recordsStamp && !insist {
			return errOvertaken
		}
		if err := q.write(s, order, edited); err != nil {
			return err
		}
	}
	for _, words := range commands {
		q.forget()
		if err := s.command(words); err != nil {
			return err
		}
	}
	return nil
}

// forget drops what we know of the tasks, before we change them.
func (q *Queue) forget() { q.records, q.recordsStamp, q.last.stamp = nil, "", "" }

// write imports the edited records, in order.
func (q *Queue) write(s *session, order []string, edited map[string]rawjson.Value) error {
	list, undo := rawjson.Array(), rawjson.Array()
	var created []string
	for _, id := range order {
		list.Append("", edited[id])
		if old := q.records[id]; old != "" {
			undo.Append("", encode(old, taskw.Task{}, taskw.Task{}, q.settings))
		} else {
			undo.Append("", encode("{}", taskw.Task{}, taskw.Task{UUID: id, Description: "withdrawn", Status: taskw.Deleted}, q.settings))
			created = append(created, id)
		}
	}
	q.forget()
	before := q.install.stamp()
	err := s.store(string(list.Value()), len(created))
	after := q.install.stamp()
	switch {
	case err != nil && q.install.sqlite && len(order) > 1 && after != before:
		return errors.Join(err, s.takeBack(string(undo.Value()), created))
	case err != nil || s.hooked:
		return err
	case after == before:
		return fmt.Errorf("task reported success, but wrote nothing to %s", q.install.dir)
	case !q.install.sqlite && len(created) == 0:
		// With no hook, no other writer and no defaults of a new task, what we wrote is what is there.
		q.records, q.recordsStamp = edited, after
	}
	return nil
}

// fetch makes sure that records holds the present state of the tasks that the changes need.
func (q *Queue) fetch(s *session, changes []taskw.Change) error {
	stamp := q.install.stamp()
	var ids []string
	known := stamp == q.recordsStamp
	for _, change := range changes {
		if len(admit.Depends(change)) > 0 || len(changes) > maxNamed {
			return q.exportAll(s)
		}
		ids = append(ids, change.UUID)
		known = known && (q.records[change.UUID] != "" || stamp == q.last.stamp)
	}
	if known {
		return nil
	}
	text, err := s.export(ids...)
	if err != nil {
		return err
	}
	_, records, err := decode(text, nil)
	if err != nil {
		return err
	}
	q.records, q.recordsStamp, q.last.stamp = records, stamp, ""
	return nil
}
