package step

import (
	"cmp"
	"context"
	"os"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/agent/access"
	"taskwarden/loop/internal/cycle"
	"taskwarden/loop/internal/project"
	"taskwarden/loop/internal/project/config"
	"taskwarden/loop/internal/worker"
	"taskwarden/loop/internal/worker/local"
)

// takeBack makes what a person has left in the workspace the job's work.
func (sr *Runner) takeBack(ctx context.Context, a Assignment) (err error) {
	var back cycle.TakenBack
	if a.Base != "" {
		if back.Tree, err = sr.treeAsLeft(ctx, a.Job); err != nil {
			return err
		}
	}
	if back.Tree != "" {
		if back.Conflicts, err = sr.Repo.HasConflictMarkers(ctx, back.Tree, a.Conflicts); err != nil {
			return err
		}
	}
	return sr.Record(a.ID, back)
}

// Conversation returns the command that opens a job's conversation on a terminal.
func Conversation(settings *config.Config, shell api.Shell) ([]string, access.Needs, error) {
	_, candidates, err := actors(settings, settings.Worker())
	if err != nil {
		return nil, access.Needs{}, err
	}
	for _, candidate := range candidates {
		if argv := candidate.Interactive(shell.Session); candidate.key == shell.Agent && argv != nil {
			return argv, candidate.Needs(), nil
		}
	}
	return nil, access.Needs{}, api.Errorf(api.ExitUsage, "this task's agent has no conversation to open; leave out --agent for a shell")
}

// Take runs the user's shell, or the conversation that shell names, on this process's terminal.
func Take(ctx context.Context, p *project.Project, shell api.Shell) (err error) {
	place := worker.Place{Job: shell.Job, Branch: shell.Branch, Base: shell.Base, Tree: shell.Tree}
	if shell.Worker != "" {
		return takeRemote(ctx, p, shell, place)
	}
	argv, needs := []string{cmp.Or(os.Getenv("SHELL"), "/bin/sh")}, access.Needs{}
	if shell.Agent != "" {
		if argv, needs, err = Conversation(p.Settings, shell); err != nil {
			return err
		}
	}
	machine := local.New(p, p.Settings, nil)
	defer machine.Close()
	return machine.Worker(shell.Slot).Take(ctx, place, argv, needs, local.OwnConsole)
}
