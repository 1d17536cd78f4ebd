package forge

import (
	"context"
	"strings"

	"taskwarden/loop/internal/cycle"
	"taskwarden/loop/internal/feature/forge/rules"
	"taskwarden/loop/internal/view"
	"taskwarden/taskw"
)

// judgedPrefix and a task's key name the record that a round has asked who wrote its issue.
const judgedPrefix = keyPrefix + "judged/"

// markUnjudged keeps the tasks that bugwarrior has made of issues from agents, until a round has judged them.
// It reports whether there is a new one for a round. It is called under the engine's lock, where
// git cannot be asked for the remote, so it leaves it to the round to tell which issues are this forge's.
func (s *syncer) markUnjudged(v view.Snapshot, usesForge bool) (fresh bool) {
	if v.Board == nil {
		return false
	}
	waiting := map[string]bool{}
	for i := range v.Board.Tasks {
		task := &v.Board.Tasks[i]
		task.Unjudged = usesForge && rules.References(*task) != nil && v.State.Filed[judgedPrefix+task.UUID] == nil
		if task.Unjudged && task.Status == taskw.Pending && v.Board.Ours(task) {
			waiting[task.UUID], fresh = true, fresh || !s.waiting[task.UUID]
		}
	}
	s.waiting = waiting
	return fresh
}

// judgeLinked lets each of those tasks go, or gates it. The user has tagged it for agents, so its issue needs no label.
func (r *round) judgeLinked(ctx context.Context) error {
	var tasks []taskw.Task
	v, release := r.Look()
	for _, task := range v.Board.Pending() {
		if task.Unjudged {
			tasks = append(tasks, *task)
		}
	}
	release()
	if tasks == nil {
		return nil
	}
	c, err := r.catalogue()
	for i := 0; err == nil && i < len(tasks); i++ {
		err = r.bear("task "+taskw.ShortID(tasks[i].UUID), r.judgeTask(ctx, c, tasks[i]))
	}
	// Only a new reading takes the marks off.
	r.Complain("queue", r.Refresh(ctx))
	return err
}

// judgeTask makes its record last, so that a gate which was not written leaves the task waiting.
func (r *round) judgeTask(ctx context.Context, c catalogue, task taskw.Task) error {
	why, err := r.doubt(ctx, c, task)
	if err != nil {
		return err
	}
	if why != "" {
		gate := taskw.Change{UUID: task.UUID, AddTags: []string{taskw.TagGate}, Annotate: []string{cycle.OwnAnnotation("gated by sync, as " + why)}}
		if err := r.Write(ctx, 0, task.UUID, cycle.Owe{gate}); err != nil {
			return err
		}
		r.did("%s waits at a gate, as %s", taskw.ShortID(task.UUID), why)
	}
	return r.Record(0, file(judgedPrefix+task.UUID, true))
}

// doubt says why a task needs a gate that it lacks, or is "".
func (r *round) doubt(ctx context.Context, c catalogue, task taskw.Task) (string, error) {
	for _, ref := range rules.References(task) {
		// The host is not compared, since a forge may have several names.
		if task.Has(taskw.TagGate) || !strings.EqualFold(ref.Repository, r.at.Owner+"/"+r.at.Name) {
			continue
		}
		issue, err := r.issue(ctx, ref.Number)
		if err != nil {
			return "", err
		}
		byTeam, err := r.mayWrite(ctx, issue.Author)
		if err != nil {
			return "", err
		}
		other := c.imports[c.key(ref.Number)].Task
		if other == task.UUID {
			other = ""
		}
		if why := ref.Doubt(issue, byTeam, other); why != "" {
			return why, nil
		}
	}
	return "", nil
}
