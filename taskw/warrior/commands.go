package warrior

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"taskwarden/taskw"
)

// errUndone means that an annotation was gone right after we had written it.
var errUndone = errors.New("the change does not last; is a Taskwarrior hook undoing it?")

// applyByCommands is the write of 3.x. It returns the changes that are still to be made.
func (q *Queue) applyByCommands(s *session, changes []taskw.Change) (left []taskw.Change, err error) {
	if err := s.lockForWriting(); err != nil {
		return changes, err
	}
	edits, err := q.plan(s, changes)
	if err != nil || len(edits) == 0 {
		return changes, err
	}
	q.forget()
	creations := slices.DeleteFunc(slices.Clone(edits), func(e edit) bool { return !e.creates() })
	if err := s.create(creations); err != nil {
		return changes, err
	}
	// A task that is written is not written again, or its Start would meet its own Done.
	written := map[string]bool{}
	for _, e := range creations {
		written[e.after.UUID] = true
	}
	for _, e := range edits {
		if !e.creates() {
			if err = q.modify(s, e); err != nil {
				break
			}
			written[e.after.UUID] = true
		}
	}
	return slices.DeleteFunc(changes, func(c taskw.Change) bool { return written[c.UUID] }), err
}

// create imports new tasks, all or none. 3.x commits each record by itself, so a part is taken back.
func (s *session) create(creations []edit) error {
	if len(creations) == 0 {
		return nil
	}
	before := s.install.stamp()
	_, failed := s.store(creations)
	if failed == nil || len(creations) == 1 || s.install.stamp() == before {
		return failed
	}
	s.ctx = context.WithoutCancel(s.ctx)
	words := []string{"rc.hooks=off"}
	var lines []string
	for _, e := range creations {
		words = append(words, e.after.UUID)
		lines = append(lines, encode(record{}, taskw.Task{UUID: e.after.UUID, Description: "withdrawn", Status: taskw.Deleted}, s.settings))
	}
	_, err := s.run("["+strings.Join(lines, ",")+"]", "rc.hooks=off", "import")
	if err == nil {
		_, err = s.run("", append(words, "purge")...)
	}
	if err != nil {
		return errors.Join(failed, fmt.Errorf("some of the tasks may have been added: %w", err))
	}
	return failed
}

// modify edits one task, and makes sure that the new annotations have lasted.
func (q *Queue) modify(s *session, e edit) error {
	id := e.after.UUID
	notes := missing(e.after.Annotations, e.before.task.Annotations)
	seconds := freeSeconds(e.before.task.Annotations, len(notes), s.install.quietUntil())
	c := commandFor(e, s.settings)
	for i, note := range notes {
		c.annotate(seconds[i], note.Text)
	}
	if err := s.execute(c, e.before); err != nil || len(notes) == 0 {
		return err
	}
	// A command of the user's on several tasks, or on a finished one, still writes back all that it had read.
	_ = s.install.outwait(s.ctx)
	if err := q.fetch(s, []taskw.Change{{UUID: id}}); err != nil {
		return err
	}
	// The second is the witness, since a hook may have reworded the text.
	if !slices.ContainsFunc(q.records.get(id).task.Annotations, func(a taskw.Annotation) bool { return a.At.Unix() == seconds[0] }) {
		return fmt.Errorf("%w: %w", errOvertaken, errUndone)
	}
	return nil
}

// execute runs a command on the task whose record was before.
func (s *session) execute(c command, before record) error {
	if len(c.changes) == 0 && c.verb == "modify" {
		return nil
	}
	words := slices.Concat(c.overrides, []string{before.task.UUID}, c.conditions, []string{c.verb}, c.changes)
	if c.texts != "" {
		rc := filepath.Join(s.install.state, "taskrc")
		if err := s.writeTaskrc(rc, c.texts); err != nil {
			return err
		}
		defer s.resetTaskrc(rc)
		words = append([]string{"rc:" + rc}, words...)
	}
	if c.whole {
		dir := filepath.Join(s.install.state, "hooks")
		defer os.RemoveAll(dir)
		guard, err := s.guardHook(dir, before)
		if err != nil {
			return err
		}
		words = append(guard, words...)
	}
	stamp := s.install.stamp()
	_, err := s.run("", words...)
	switch {
	case exitStatus(err) == noMatch, err != nil && strings.Contains(err.Error(), guardRefusal):
		return fmt.Errorf("%w: %w", errOvertaken, err)
	case err == nil && len(s.hooks) == 0 && s.install.stamp() == stamp:
		return fmt.Errorf("%w: %w", errOvertaken, s.wroteNothing())
	}
	return refused(err)
}

// freeSeconds returns the times under which to file new annotations. Taskwarrior keeps one
// annotation a second, and the user's take the present one or the next that is free, so ours
// take seconds before quiet. They follow the older annotations where there is room.
func freeSeconds(have []taskw.Annotation, count int, quiet time.Time) (seconds []int64) {
	// Starting this far back leaves room for the writes that follow at once.
	const lead = 10
	limit := quiet.Unix() - 1
	first, taken := limit-lead-int64(count), map[int64]bool{}
	for _, note := range have {
		if taken[note.At.Unix()] = true; note.At.Unix() <= limit {
			first = max(first, note.At.Unix()+1)
		}
	}
	for second := min(first+int64(count)-1, limit); len(seconds) < count; second-- {
		if !taken[second] {
			seconds = append(seconds, second)
		}
	}
	slices.Reverse(seconds)
	return seconds
}

// missing returns those of wanted that have lacks.
func missing[T comparable](wanted, have []T) []T {
	return slices.DeleteFunc(slices.Clone(wanted), func(item T) bool { return slices.Contains(have, item) })
}
