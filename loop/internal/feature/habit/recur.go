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

// maxSightings bounds the stored errors and comments; the oldest go first.
const maxSightings = 2000

// Record notes what the loop saw: failed checks (gtd.Error; the command on the
// first line, then its output), a review's comments (gtd.Comment), or a person's
// rejection or steering (gtd.Correction). key names the event, such as
// "job 7 checks 2", so that recording it again does not count twice.
//
// It calls the queue only when one has recurred often enough to become a task.
func (h *Habits) Record(ctx context.Context, key string, kind gtd.LessonKind, texts ...string) error {
	texts = slices.DeleteFunc(slices.Clone(texts), func(text string) bool { return taskw.CleanText(text) == "" })
	if len(texts) == 0 {
		return nil
	}
	h.filing.Lock()
	defer h.filing.Unlock()
	_, err := h.sight(ctx, key, kind, texts)
	return err
}

// sight stores the occurrences, and escalates whatever has now recurred.
func (h *Habits) sight(ctx context.Context, key string, kind gtd.LessonKind, texts []string) ([]api.Item, error) {
	now := h.env.Now()
	err := sightingsFile.update(h, func(s *sightings) {
		s.Seen = slices.DeleteFunc(s.Seen, func(old sighting) bool {
			return now.Sub(old.At) > time.Duration(h.env.Settings().RecurDays)*24*time.Hour
		})
		for _, text := range texts {
			seen := sighting{gtd.Sight(now, kind, phrase.Uncoloured(text)), key}
			if kind == gtd.Comment {
				// Reviewers seldom use the same words twice.
				alike := gtd.MakesThePoint(seen.Text)
				if i := slices.IndexFunc(s.Seen, func(old sighting) bool { return old.Kind == kind && alike(old.Text) }); i >= 0 {
					seen.Signature = s.Seen[i].Signature
				}
			}
			if key == "" || !slices.ContainsFunc(s.Seen, func(old sighting) bool { return old.Key == key && old.Signature == seen.Signature }) {
				s.Seen = append(s.Seen, seen)
			}
		}
		s.Seen = s.Seen[max(0, len(s.Seen)-maxSightings):]
	})
	if err != nil {
		return nil, err
	}
	return h.escalate(ctx)
}

// recurrences returns the recent errors and comments that are not yet a task for having recurred.
func (h *Habits) recurrences() ([]gtd.Recurrence, error) {
	known, err := sightingsFile.read(h)
	if err != nil {
		return nil, err
	}
	seen, err := h.noted()
	for _, s := range known.Seen {
		seen = append(seen, s.Occurrence)
	}
	return slices.DeleteFunc(gtd.Recurrences(seen, h.env.Now(), h.env.Settings()), func(r gtd.Recurrence) bool {
		return slices.Contains(known.Escalated, r.Signature)
	}), err
}

// unfiled lists the recent sightings of some kinds that no lesson tells of.
func (h *Habits) unfiled(tasks []taskw.Task, kinds ...gtd.LessonKind) ([]api.Item, error) {
	all, err := h.recurrences()
	var list []api.Item
	for _, r := range all {
		if slices.Contains(kinds, r.Kind) && len(gtd.Filed(tasks, h.env.Project, r.Kind, r.Text)) == 0 {
			list = append(list, api.Item{Title: r.Text, Entry: r.At, Note: string(r.Kind) + ", seen " + phrase.Plural(r.Count, "time")})
		}
	}
	return list, err
}

// promoteRepeats makes a task of each error that has recurred, in the loop or in
// memory/lessons. It calls the queue only if there is such an error.
func (h *Habits) promoteRepeats(ctx context.Context, _ api.None) ([]api.Item, error) {
	h.filing.Lock()
	defer h.filing.Unlock()
	return h.escalate(ctx)
}

// escalate goes on past a notes file that cannot be read, and reports it at the end.
func (h *Habits) escalate(ctx context.Context) ([]api.Item, error) {
	filed := []api.Item{}
	due, unread := h.recurrences()
	due = slices.DeleteFunc(due, func(r gtd.Recurrence) bool { return r.Count < h.env.Settings().RecurCount })
	if len(due) == 0 {
		return filed, unread
	}
	queue, err := h.env.Queue.Read(ctx)
	if err != nil {
		return nil, err
	}
	var changes []taskw.Change
	var signatures []string
	for _, r := range due {
		signatures = append(signatures, r.Signature)
		if change, needed := gtd.Escalate(queue, h.env.Project, r, h.env.Now(), h.env.Settings(), h.env.Queue.NewID); needed {
			changes = append(changes, change)
			filed = append(filed, api.Item{UUID: change.UUID, Note: fmt.Sprintf("seen %d times in %d days", r.Count, h.env.Settings().RecurDays)})
		}
	}
	tasks, err := h.write(ctx, changes...)
	if err != nil {
		return nil, err
	}
	for i, lesson := range filed {
		filed[i] = item(tasks[lesson.UUID], lesson.Note)
	}
	if err := sightingsFile.update(h, func(s *sightings) { s.Escalated = append(s.Escalated, signatures...) }); err != nil {
		return nil, err
	}
	return filed, unread
}
