package rules

import (
	"slices"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/taskw"
)

// Stack is what a task depends on, however indirectly, as far as pull requests go.
type Stack struct {
	// Open are the dependencies whose work is offered and not merged.
	Open []Layer
	// Merged has the commits that the forge has made of others, each with its branch.
	Merged []Layer
	// After names all that are not done. Missing says that one of those has offered nothing.
	After   []string
	Missing bool
}

// Layer is another task's work. Number is 0 until it has a pull request.
type Layer struct {
	Branch, Commit string
	Number         int
}

// StackOf goes through a task's dependencies. find gives nil for one that the queue lacks.
func StackOf(task string, find func(uuid string) *taskw.Task, state *stored.State) (s Stack) {
	all := []string{task}
	for i := 0; i < len(all); i++ {
		t := find(all[i])
		if t == nil {
			continue
		}
		for _, uuid := range t.Depends {
			if !slices.Contains(all, uuid) {
				all = append(all, uuid)
			}
		}
		if i > 0 {
			s.add(t, state)
		}
	}
	return s
}

func (s *Stack) add(t *taskw.Task, state *stored.State) {
	job, closure := state.JobFor(t.UUID), state.Closures[t.UUID]
	switch {
	case t.Status == taskw.Completed && closure.Pull != nil && closure.Outcome == api.Landed:
		s.Merged = append(s.Merged, Layer{closure.Branch, closure.Commit, closure.Pull.Number})
	case t.Status != taskw.Pending:
	case job == nil || job.Offer.Commit == "" || job.Offer.Unmerged != "":
		s.After, s.Missing = append(s.After, taskw.ShortID(t.UUID)), true
	case job.Pull == nil || job.Pull.Number == 0:
		s.After, s.Open = append(s.After, taskw.ShortID(t.UUID)), append(s.Open, Layer{job.Offer.Branch, job.Offer.Commit, 0})
	default:
		s.After, s.Open = append(s.After, job.Pull.Name()), append(s.Open, Layer{job.Offer.Branch, job.Offer.Commit, job.Pull.Number})
	}
}
