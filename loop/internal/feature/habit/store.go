package habit

import (
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/sys/jsonfile"
	"taskwarden/taskw/gtd"
)

const storeVersion = 1

// storeFile is a JSON file in the habits' folder of the store.
type storeFile[T any] string

const (
	stateFile     storeFile[state]      = "state.json"
	sightingsFile storeFile[sightings]  = "sightings.json"
	undoFile      storeFile[[]undoable] = "undo.json"
)

// state is what the habits remember between runs.
type state struct {
	Reviewed time.Time `json:"reviewed,omitzero"`
	Pruned   time.Time `json:"pruned,omitzero"`
	// AlertedFor is the last activity before the silence that was last reported.
	AlertedFor time.Time    `json:"alertedFor,omitzero"`
	Handoff    *api.Handoff `json:"handoff,omitempty"`
	// Woken is when a run started and showed the hand-off.
	Woken time.Time `json:"woken,omitzero"`
	// Three are the tasks that the rule of three picked on Day.
	Day   string   `json:"day,omitempty"`
	Three []string `json:"three,omitempty"`
}

// sightings are the recent errors and review comments.
type sightings struct {
	Seen []sighting `json:"seen,omitempty"`
	// Escalated holds the signatures that have become a task.
	Escalated []string `json:"escalated,omitempty"`
}

type sighting struct {
	gtd.Occurrence
	// Key names the event, so that recording it again does not count.
	Key string `json:"key,omitempty"`
}

type envelope[T any] struct {
	Version int `json:"version"`
	Data    T   `json:"data"`
}

func (s storeFile[T]) path(h *Habits) string { return filepath.Join(h.env.Store, "habits", string(s)) }

func (s storeFile[T]) read(h *Habits) (T, error) {
	file, err := jsonfile.Read[envelope[T]](s.path(h), storeVersion)
	if errors.Is(err, jsonfile.ErrNewer) {
		err = fmt.Errorf("%s: %w; upgrade this one", s.path(h), err)
	} else if err != nil {
		err = fmt.Errorf("%s cannot be read (%w); move it away to start afresh", s.path(h), err)
	}
	return file.Data, err
}

// update changes the file under a lock, since cron may run beside a person.
func (s storeFile[T]) update(h *Habits, change func(*T)) error {
	return jsonfile.Update(s.path(h), func() (envelope[T], error) {
		value, err := s.read(h)
		if err == nil {
			change(&value)
		}
		return envelope[T]{storeVersion, value}, err
	})
}
