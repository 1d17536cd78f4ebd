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
)

const (
	// maxNamed is the most tasks that are exported by name; beyond it, exporting all is faster.
	maxNamed = 16
	// maxAttempts is how often a write is tried while the user's edits keep overtaking it.
	maxAttempts = 12
)

// errOvertaken means that the data changed after our export began: by the
// export itself, or on 3.x, where we hold no lock of task's, by the user.
var errOvertaken = errors.New("the tasks changed meanwhile")

// edit is what the changes of one call make of one task.
type edit struct {
	before record
	after  taskw.Task
}

func (e edit) creates() bool { return e.before.task.UUID == "" }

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
			err := q.locked(ctx, func(s *session) (err error) {
				if q.install.sqlite {
					changes, err = q.applyByCommands(s, changes)
					return err
				}
				return q.applyByImport(s, changes, attempt > rereads)
			})
			switch {
			case errors.Is(err, taskw.ErrNotFound) && attempt <= rereads:
				pause(ctx, attempt)
			case errors.Is(err, errOvertaken) && attempt < maxAttempts:
			case errors.Is(err, errUndone):
				return fmt.Errorf("%w: %w", taskw.ErrInvalid, err)
			default:
				return err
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
		if isUUID(id) {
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

func isUUID(id string) bool {
	parsed, err := uuid.Parse(id)
	return err == nil && parsed.String() == id
}

// plan works out what the changes make of each task, in the order in which they first name it.
func (q *Queue) plan(s *session, changes []taskw.Change) ([]edit, error) {
	if err := q.fetch(s, changes); err != nil {
		return nil, err
	}
	var edits []edit
	place := map[string]int{}
	lookup := func(id string) taskw.Task {
		if at, ok := place[id]; ok {
			return edits[at].after
		}
		return q.records.get(id).task
	}
	for _, change := range changes {
		change.At = cmp.Or(change.At, time.Now())
		rest, err := admit.Change(change, lookup)
		if err != nil {
			return nil, err
		}
		id, before := change.UUID, lookup(change.UUID)
		switch {
		case rest.MetBy(before):
			continue
		case q.records[id] != nil && q.records[id].garbled():
			return nil, fmt.Errorf("%w: %s", taskw.ErrInvalid, garbledWarning(id))
		case rest.Due != nil && rest.Due.IsZero() && (before.Parent != "" || before.Status == taskw.Recurring):
			return nil, fmt.Errorf("%w: %s recurs, and so needs its due date", taskw.ErrInvalid, id)
		}
		if _, ok := place[id]; !ok {
			place[id], edits = len(edits), append(edits, edit{before: q.records.get(id)})
		}
		edits[place[id]].after = rest.ApplyTo(before)
	}
	return edits, nil
}

// applyByImport is the write of 2.6: one process, however many changes there are.
func (q *Queue) applyByImport(s *session, changes []taskw.Change, insist bool) error {
	edits, err := q.plan(s, changes)
	if err != nil || len(edits) == 0 {
		return err
	}
	if q.install.stamp() != q.recordsStamp && !insist {
		return errOvertaken
	}
	q.forget()
	lines, err := s.store(edits)
	if err == nil && len(s.hooks) == 0 && !slices.ContainsFunc(edits, edit.creates) {
		// With no hook, no other writer and no defaults of a new task, what we wrote is what is there.
		q.records, q.recordsStamp = index(decodeAll(lines)), q.install.stamp()
	}
	return err
}

// store imports the edited records, and returns them.
func (s *session) store(edits []edit) (lines []string, err error) {
	var created int
	for _, e := range edits {
		lines = append(lines, encode(e.before, e.after, s.settings))
		if e.creates() {
			created++
		}
	}
	before := s.install.stamp()
	err = s.guarded(true, created, func() error {
		_, err := s.run("["+strings.Join(lines, ",")+"]", "import")
		return refused(err)
	})
	if err == nil && len(s.hooks) == 0 && s.install.stamp() == before {
		err = s.wroteNothing()
	}
	return lines, err
}

func (s *session) wroteNothing() error {
	return fmt.Errorf("task reported success, but wrote nothing to %s", s.install.dir)
}

// forget drops what we know of the tasks, before we change them.
func (q *Queue) forget() { q.records, q.recordsStamp, q.last.stamp = nil, "", "" }

// fetch makes sure that records holds the present state of the tasks that the changes need.
func (q *Queue) fetch(s *session, changes []taskw.Change) error {
	stamp := q.install.stamp()
	var ids []string
	known := stamp == q.recordsStamp && !q.dateCame()
	for _, change := range changes {
		// On 3.x, only a full export is read in one transaction, and a task that it missed would be created anew.
		if len(admit.Depends(change)) > 0 || len(changes) > maxNamed || change.Create != nil && q.install.sqlite {
			return q.exportAll(s)
		}
		ids = append(ids, change.UUID)
		known = known && (q.records.get(change.UUID).task.UUID != "" || stamp == q.last.stamp)
	}
	if known {
		return nil
	}
	if q.archive.records != nil {
		// Even an export by name would read the archive.
		return q.exportAll(s)
	}
	records, err := s.export(ids...)
	if err != nil && exitStatus(err) != taskError {
		return err
	}
	q.forget()
	if err != nil || slices.ContainsFunc(records, func(r *record) bool { return r.garbled() || r.expired(time.Now()) }) {
		return q.exportAll(s)
	}
	q.records, q.recordsStamp = index(records), stamp
	return nil
}
