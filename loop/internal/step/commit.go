package step

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"
	"unicode"

	"taskwarden/loop/internal/cycle"
	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/loop/internal/repo"
	"taskwarden/loop/internal/repo/workspace"
	"taskwarden/loop/internal/schedule"
	"taskwarden/loop/internal/sys/phrase"
	"taskwarden/loop/internal/worker"
)

// commit writes the job's one commit, which no branch has yet.
func (sr *Runner) commit(ctx context.Context, a Assignment) (committed stored.Committed, err error) {
	committed.Stamp = time.Now().Truncate(time.Second)
	if a.Car != nil {
		committed.Stamp = a.Car.Boarded
	}
	tree, err := sr.withBookkeeping(ctx, a.Job, committed.Stamp)
	if err != nil {
		return committed, err
	}
	message, err := sr.runHooks(ctx, a, tree)
	if err != nil {
		return committed, err
	}
	committed.Commit, err = sr.Repo.Commit(ctx, repo.Change{Parent: a.Base, Tree: tree, Message: message, Task: a.Task})
	return committed, err
}

// runHooks returns the commit's message as the hooks leave it. If they refuse, the job is sent on and the error is ErrNotCleared.
func (sr *Runner) runHooks(ctx context.Context, a Assignment, tree string) (string, error) {
	title, body := sr.CommitMessage(a.Job)
	hooks := &worker.Hooks{Message: strings.TrimSpace(title + "\n\n" + body), Task: a.Task}
	if sr.Config().Trailers {
		hooks.Message = withAgentTrailers(hooks.Message, a.Timeline)
	}
	// Landings take turns, so none waits for another machine to find that there is nothing to run.
	if a.Worker.Remote {
		if found, err := workspace.FindHooks(ctx, sr.Repo); err != nil || !found.Any {
			return hooks.Message, err
		}
	}
	w, err := sr.OpenWorkspace(ctx, a.Job)
	if err != nil {
		return "", err
	}
	result, err := sr.RunOrder(ctx, w, worker.Order{ID: a.Order(), Tree: tree, Hooks: hooks}, worker.Stream{})
	if err != nil || len(result.Checks) == 0 {
		return result.Message, err
	}
	if result.SetupAtFault {
		sr.Tell(schedule.Blocked(result.Checks))
		return "", cmp.Or(context.Cause(ctx), errors.New("the commit hook fails without the change too"))
	}
	event := cycle.HookRefused{Check: result.Checks[0], Judged: a.Tree}
	if result.Tree != tree {
		if event.Tree, err = sr.adopt(ctx, a.Job, result.Tree); err != nil {
			return "", err
		}
	}
	return "", cmp.Or(sr.Record(a.ID, event), cycle.ErrNotCleared)
}

// maxSubject bounds the first line of a commit message, in bytes.
const maxSubject = 200

// CommitMessage is the agent's message, or else the task's description.
func (sr *Runner) CommitMessage(job *stored.Job) (title, body string) {
	if job.Undoes != nil {
		return job.Title, revertMessage(job.Undoes)
	}
	var lines []string
	for line := range strings.Lines(sr.Credentials.Mask(strings.TrimSpace(cmp.Or(strings.TrimSpace(job.Message), job.Title)))) {
		line = strings.TrimRightFunc(strings.Map(printable, line), unicode.IsSpace)
		if sr.offers(Assignment{Job: job}) {
			line = withoutSkips(line)
		}
		// Only our own trailer may tie a commit to a task.
		if len(lines) == 0 || !strings.HasPrefix(strings.ToLower(line), "task:") {
			lines = append(lines, line)
		}
	}
	if len(lines) == 0 {
		return job.Title, ""
	}
	if sr.offers(Assignment{Job: job}) {
		lines = strings.Split(withoutOrders(strings.Join(lines, "\n")), "\n")
	}
	if len(lines[0]) > maxSubject {
		// The body has the whole line, and no subject fills a log's page.
		lines = append([]string{phrase.Clip(lines[0], maxSubject), ""}, lines...)
	}
	return lines[0], strings.TrimSpace(strings.Join(lines[1:], "\n"))
}

func printable(r rune) rune {
	if unicode.IsControl(r) && r != '\t' {
		return -1
	}
	return r
}
