// Package admit holds the rules by which every queue accepts or refuses a change.
package admit

import (
	"fmt"
	"slices"

	"taskwarden/taskw"
)

// Lookup returns a task as it is now, or the zero Task.
type Lookup func(id string) taskw.Task

// Change returns what is left to do of a change, or why it cannot be made.
func Change(change taskw.Change, lookup Lookup) (taskw.Change, error) {
	if err := change.Validate(); err != nil {
		return change, err
	}
	task := lookup(change.UUID)
	switch {
	case task.UUID == "" && change.Create == nil:
		return change, fmt.Errorf("%w: %q", taskw.ErrNotFound, change.UUID)
	case change.Move == taskw.Start && (task.Status == taskw.Completed || task.Status == taskw.Deleted):
		return change, fmt.Errorf("%w: %s is %s", taskw.ErrFinished, change.UUID, task.Status)
	}
	rest := change.Remaining(task)
	for _, id := range rest.AddDepends {
		if lookup(id).UUID == "" {
			return change, fmt.Errorf("%w: %q, which %s was to depend on", taskw.ErrNotFound, id, change.UUID)
		}
	}
	for _, id := range Depends(rest) {
		if reaches(id, change.UUID, lookup) {
			return change, fmt.Errorf("%w: %s and %s would wait for each other", taskw.ErrInvalid, change.UUID, id)
		}
	}
	return rest, nil
}

// Depends returns the dependencies that a change brings.
func Depends(change taskw.Change) []string {
	if change.Create == nil {
		return change.AddDepends
	}
	return slices.Concat(change.Create.Depends, change.AddDepends)
}

func reaches(from, to string, lookup Lookup) bool {
	seen := map[string]bool{from: true}
	for open := []string{from}; len(open) > 0; open = open[1:] {
		if open[0] == to {
			return true
		}
		for _, next := range lookup(open[0]).Depends {
			if !seen[next] {
				seen[next], open = true, append(open, next)
			}
		}
	}
	return false
}
