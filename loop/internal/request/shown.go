package request

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle"
	"taskwarden/loop/internal/sys/phrase"
	"taskwarden/loop/internal/view"
	"taskwarden/taskw"
)

// noteNumbers remembers which task each number means now.
func (srv *Server) noteNumbers(v view.Snapshot) {
	numbers := map[int]string{}
	for _, task := range v.Board.Pending() {
		if task.Number > 0 {
			numbers[task.Number] = task.UUID
		}
	}
	srv.shown().Read(numbers, time.Now())
}

// noteShown remembers the numbers, and the texts of gates, that a person is about to see.
func (srv *Server) noteShown(v view.Snapshot, rows []api.Row) {
	var numbers []int
	gates := map[string]string{}
	for _, row := range rows {
		if task := v.Board.Task(row.Key); task != nil && task.Status == taskw.Pending {
			if numbers = append(numbers, task.Number); srv.WithGate(*task).Has(taskw.TagGate) {
				gates[task.UUID] = cycle.TextOf(v.State.Asked(*task))
			}
		}
	}
	srv.shown().Show(numbers, gates, time.Now())
}

// lookUpToDecide is lookUp for a request that decides or discards. It refuses a number that has lately meant another task.
func (srv *Server) lookUpToDecide(ctx context.Context, id string) (view.Target, error) {
	t, err := srv.LookUp(ctx, id)
	number, notNumber := strconv.Atoi(id)
	if notNumber != nil || t.Task == nil || t.Task.Number != number {
		return t, err
	}
	v, release := srv.Look()
	defer release()
	former := srv.shown().Former(number, time.Now())
	if former == "" {
		return t, err
	}
	srv.shown().Show([]int{number}, nil, time.Now())
	was := "a task that is gone"
	if task := v.Board.Task(former); task != nil {
		was = strconv.Quote(phrase.Clip(task.Description, 60))
	}
	return view.Target{}, fmt.Errorf("%w, so %w", errRenumbered, api.Errorf(api.ExitUsage, "nothing was done: %d was %s, and is now %q. Give %s for the first, or %s for the second",
		number, was, phrase.Clip(t.Task.Description, 60), taskw.ShortID(former), taskw.ShortID(t.Key)))
}

var errRenumbered = errors.New("Taskwarrior has renumbered its tasks") //nolint:staticcheck // It is a name.

// Renumbered is the refusal of lookUpToDecide, for a feature that finds its tasks by itself.
func (srv *Server) Renumbered(ctx context.Context, id string) error {
	if _, err := srv.lookUpToDecide(ctx, id); errors.Is(err, errRenumbered) {
		return err
	}
	return nil
}

// asShown refuses to approve a gate that no job holds yet, if its text is not the one that was last shown.
func (srv *Server) asShown(t view.Target) error {
	v, release := srv.Look()
	defer release()
	if t.Open || t.Task == nil {
		return nil
	}
	text := cycle.TextOf(v.State.Asked(*t.Task))
	if seen := srv.shown().Text(t.Key); seen == "" || seen == text {
		return nil
	}
	srv.shown().Show(nil, map[string]string{t.Key: text}, time.Now())
	return api.Errorf(api.ExitPerson, "not approved: %s has changed since it was shown, and is now %q; read it again, then approve", taskw.ShortID(t.Key), t.Task.Description)
}
