package project

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
	"sync"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/agent/prompt"
	"taskwarden/loop/internal/project/config"
	"taskwarden/loop/internal/sys/proc"
	"taskwarden/loop/internal/sys/secret"
	"taskwarden/taskw"
	"taskwarden/taskw/manifest"
	"taskwarden/taskw/warrior"
)

// Project is a checkout with its settings and its queue.
type Project struct {
	*Home
	// Settings are as they were at Open.
	Settings  *config.Config
	Name      string
	Queue     taskw.Queue
	QueueKind string
	// Manifest is Queue if that is a manifest, and Warrior if it is Taskwarrior.
	Manifest *manifest.Queue
	Warrior  *warrior.Queue
	// Credentials are masked in all that is stored, shown or committed.
	Credentials *secret.Known
}

// ErrNoQueue is Open's error for a project that has neither kind of queue.
var ErrNoQueue = api.Errorf(api.ExitUsage, "this project has no queue: Taskwarrior is not set up, and there is no %s; `taskwarden init` makes one", manifest.Path)

// WithoutQueue is the project as a worker has it.
func (h *Home) WithoutQueue(settings *config.Config) *Project {
	p := &Project{Home: h, Settings: settings, Name: settings.Project, QueueKind: settings.Queue}
	p.Credentials = secret.NewKnown(p.credentialSources)
	return p
}

// Open reads the settings and finds the queue.
func (h *Home) Open(ctx context.Context) (*Project, error) {
	settings, err := h.Load(ctx)
	if err != nil {
		return nil, err
	}
	p := h.WithoutQueue(settings)
	var naming sync.WaitGroup
	defer naming.Wait()
	if p.Name == "" {
		naming.Go(func() { p.Name = h.Repo.ProjectName(ctx) })
	}
	if p.QueueKind == config.QueueManifest || p.QueueKind == "" && manifest.Exists(h.Top) {
		naming.Wait()
		p.Manifest, err = manifest.Open(h.Top, manifest.Options{Project: p.Name, GitDir: h.Repo.CommonDir, Checkout: h.Repo, Tracked: func(name string) bool {
			tracked, _ := h.Repo.Tracked(context.WithoutCancel(ctx), name)
			return tracked
		}})
		if errors.Is(err, fs.ErrNotExist) {
			return nil, api.Errorf(api.ExitUsage, "queue is \"manifest\", but there is no %s; `taskwarden init` makes one", manifest.Path)
		}
		p.Queue, p.QueueKind = p.Manifest, config.QueueManifest
		return p, err
	}
	// Timewarrior's hook would stop the user's timer whenever we start a task, so it gets a database of its own.
	p.Warrior, err = warrior.Open(ctx, warrior.Options{Env: append(proc.Environ(), "TIMEWARRIORDB="+p.Path("hook-timew"))})
	if errors.Is(err, warrior.ErrAbsent) && p.QueueKind == "" {
		return nil, ErrNoQueue
	}
	if errors.Is(err, warrior.ErrAbsent) {
		return nil, api.Errorf(api.ExitUsage, "queue is \"taskwarrior\", but: %v", err)
	}
	p.Queue, p.QueueKind = p.Warrior, config.QueueTaskwarrior
	return p, err
}

// Reload reads the settings again, for a new run.
func (p *Project) Reload(ctx context.Context) (*config.Config, error) {
	settings, err := p.Load(ctx)
	if err == nil && (settings.Project != p.Settings.Project || settings.Queue != p.Settings.Queue) {
		return nil, api.Errorf(api.ExitUsage, "the project or queue setting has changed; quit, and start taskwarden again")
	}
	return settings, err
}

// Branch returns the branch that new work lands on.
func (h *Home) Branch(ctx context.Context, settings *config.Config) (string, error) {
	if settings.Branch != "" {
		return settings.Branch, nil
	}
	return h.Repo.CurrentBranch(ctx)
}

// Ready returns the branch to land on, or says why no work could land.
func (h *Home) Ready(ctx context.Context, settings *config.Config) (branch string, err error) {
	if err = h.Repo.Ready(ctx); err == nil {
		branch, err = h.Branch(ctx, settings)
	}
	if err == nil {
		_, err = h.Repo.Tip(ctx, branch)
	}
	if err == nil {
		err = prompt.Check(h.Top)
	}
	if err == nil {
		err = h.checkPrograms(ctx, settings, branch)
	}
	if dir := h.WorkspaceDir(settings, 1); err == nil && settings.Workspace.Dir != "" && strings.HasPrefix(dir, h.Top+string(filepath.Separator)) {
		err = errors.New("workspace.dir is inside the checkout, which agents must not write; use a folder outside it, such as \"..\"")
	}
	if err == nil && settings.Checks == nil {
		err = errors.New("found no checks for this project; set them in " + config.SharedFile + ", as in checks = [\"make test\"], or checks = [] to work without any")
	}
	if err != nil {
		return "", api.Errorf(api.ExitUsage, "%v", err)
	}
	return branch, nil
}
