package engine

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/config"
	"taskwarden/loop/internal/cycle"
	"taskwarden/loop/internal/proc"
	"taskwarden/loop/internal/repo"
	"taskwarden/loop/internal/schedule"
)

// announceTimeout bounds a push, and the after_land command.
const announceTimeout = 5 * time.Minute

var notInRef = regexp.MustCompile(`[^A-Za-z0-9_]+`)

// landingBranch is the branch that gets the job's commit.
func (e *Engine) landingBranch(a assignment) string {
	if e.config().Land != config.LandBranch {
		return a.Branch
	}
	// The job's number keeps a task that is done again off its first branch.
	return fmt.Sprintf("taskwarden/%s-%d", strings.Trim(notInRef.ReplaceAllString(schedule.ShortID(schedule.Key(a.Job)), "-"), "-"), a.ID)
}

// stackOf lists the commits of the job's dependencies that wait on branches of
// their own, and names the branch that a pull request should go against.
func (e *Engine) stackOf(ctx context.Context, a assignment) (commits []string, base string) {
	base = a.branch
	if e.config().Land != config.LandBranch {
		return nil, base
	}
	seen := map[string]bool{}
	for needs := slices.Clone(a.task.Depends); len(needs) > 0; needs = needs[1:] {
		uuid := needs[0]
		e.mu.Lock()
		closure := e.state.Closures[uuid]
		if task := e.board.Task(uuid); task != nil && closure.Commit == "" && !seen[uuid] {
			// A task without a commit passes on what it stood on.
			needs = append(needs, task.Depends...)
		}
		e.mu.Unlock()
		if !seen[uuid] && closure.Commit != "" && closure.Branch != a.branch && !e.onBranch(ctx, a.branch, uuid, closure.Commit) {
			commits, base = append(commits, closure.Commit), closure.Branch
		}
		seen[uuid] = true
	}
	if len(commits) > 1 {
		base = a.branch
	}
	return commits, base
}

// onBranch reports whether a task's commit is on a branch, as it is or rewritten.
func (e *Engine) onBranch(ctx context.Context, branch, task, commit string) bool {
	if has, _ := e.Repo.Contains(ctx, branch, commit); has {
		return true
	}
	found, _ := e.Repo.FindTask(ctx, branch, "", task)
	return found != ""
}

func (e *Engine) stillLanded(ctx context.Context, task string, closure cycle.Closure, branch string) bool {
	return e.onBranch(ctx, closure.Branch, task, closure.Commit) || branch != closure.Branch && e.onBranch(ctx, branch, task, closure.Commit)
}

// announce pushes a landing and runs after_land. Their failures leave the commit where it is.
func (e *Engine) announce(ctx context.Context, a assignment) (problems []error) {
	settings, branch := e.config(), e.landingBranch(a)
	ctx, cancel := context.WithTimeout(ctx, announceTimeout)
	defer cancel()
	if settings.Push {
		if err := e.Repo.Push(ctx, branch); err != nil {
			problems = append(problems, fmt.Errorf("%.12s is on %s, but was not pushed: %w", a.Commit, branch, err))
		}
	}
	if len(settings.AfterLand) == 0 {
		return problems
	}
	title, body := commitMessage(a.Job)
	_, base := e.stackOf(ctx, a)
	var pairs, env []string
	for _, field := range [][2]string{{"branch", branch}, {"base", base}, {"title", title}, {"body", body}, {"commit", a.Commit}, {"task", a.Task}} {
		pairs, env = append(pairs, "{"+field[0]+"}", field[1]), append(env, "TASKWARDEN_"+strings.ToUpper(field[0])+"="+field[1])
	}
	argv := slices.Clone(settings.AfterLand)
	for i, arg := range argv {
		// Only a whole argument is replaced, so an agent's words never become part of a script.
		if at := slices.Index(pairs, arg); i > 0 && at >= 0 && at%2 == 0 {
			argv[i] = pairs[at+1]
		}
	}
	cmd := proc.Command(ctx, e.Top, argv...)
	cmd.Env = append(cmd.Env, env...)
	if output, err := cmd.CombinedOutput(); err != nil {
		problems = append(problems, fmt.Errorf("after_land failed for %.12s: %w: %.500s", a.Commit, err, strings.TrimSpace(string(output))))
	}
	return problems
}

// revert undoes a landed task with a commit of its own, and reopens it.
func (e *Engine) revert(ctx context.Context, ref api.Ref) (api.Receipt, error) {
	t, err := e.lookUp(ctx, ref.ID)
	if err != nil {
		return api.Receipt{}, err
	}
	e.mu.Lock()
	closure := e.state.Closures[t.key]
	e.mu.Unlock()
	switch {
	case t.task == nil || closure.Commit == "" || closure.Reverted:
		return api.Receipt{}, api.Errorf(api.ExitUsage, "%s has no landed commit to undo", t.label)
	case t.open:
		return api.Receipt{}, api.Errorf(api.ExitUsage, "%s is open again; close it with `taskwarden done` first", t.label)
	}
	commit, err := e.undo(ctx, t, closure)
	if err != nil {
		return api.Receipt{}, fmt.Errorf("%s was not reverted: %w", t.label, err)
	}
	err = e.write(ctx, 0, t.key, cycle.Reverted{Task: t.key, Commit: commit})
	return api.Receipt{Message: fmt.Sprintf("reverted %.12s with %.12s on %s; %q is pending again", closure.Commit, commit, closure.Branch, t.task.Description)}, err
}

func (e *Engine) undo(ctx context.Context, t target, closure cycle.Closure) (string, error) {
	landed := closure.Commit
	if has, _ := e.Repo.Contains(ctx, closure.Branch, landed); !has {
		if landed, _ = e.Repo.FindTask(ctx, closure.Branch, "", t.key); landed == "" {
			return "", fmt.Errorf("%.12s is no longer on %s; reopen the task, then retry it", closure.Commit, closure.Branch)
		}
	}
	tip, err := e.Repo.Tip(ctx, closure.Branch)
	if err != nil {
		return "", err
	}
	merged, err := e.Repo.RevertTree(ctx, tip, landed)
	if err != nil {
		return "", err
	}
	if conflicts := slices.DeleteFunc(merged.Conflicts, func(file string) bool { return slices.Contains(e.liveFiles(), file) }); len(conflicts) > 0 {
		return "", fmt.Errorf("later commits changed %s too; use `git revert %.12s` and resolve that", strings.Join(conflicts, ", "), landed)
	}
	tree, err := e.withoutBookkeeping(ctx, merged.Tree, tip)
	if err != nil {
		return "", err
	}
	commit, err := e.Repo.Commit(ctx, repo.Change{Parent: tip, Tree: tree, Message: fmt.Sprintf("Revert %q\n\nThis reverts commit %s.", t.task.Description, landed)})
	if err != nil {
		return "", err
	}
	return commit, e.Repo.Land(ctx, closure.Branch, tip, commit, e.liveFiles()...)
}
