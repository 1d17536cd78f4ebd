package loop

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/project"
	"taskwarden/loop/internal/project/config"
	"taskwarden/loop/internal/project/grant"
	"taskwarden/taskw/manifest"
)

// Setup says what Init found and did.
type Setup struct {
	Project string `json:"project,omitempty"`
	// Queue is "taskwarrior" or "manifest".
	Queue  string   `json:"queue,omitempty"`
	Checks []string `json:"checks,omitempty"`
	// Created lists the new files, relative to the checkout.
	Created []string `json:"created,omitempty"`
	// Offers are the settings, hosts and folders that only tracked files ask for, and that need the user's consent.
	Offers []api.Offer `json:"offers,omitempty"`
}

// Init gives the checkout that holds dir its settings file and, where there is
// no Taskwarrior or queue is "manifest", a manifest. It replaces nothing. It also
// tries the sandbox, and learns which hosts the package managers need.
func Init(ctx context.Context, dir, queue string, guide Guide) (Setup, error) {
	var setup Setup
	if queue != "" && queue != config.QueueManifest && queue != config.QueueTaskwarrior {
		return setup, api.Errorf(api.ExitUsage, "there is no queue %q; use %s or %s", queue, config.QueueTaskwarrior, config.QueueManifest)
	}
	home, err := locateForUser(ctx, dir)
	if err != nil {
		return setup, err
	}
	settings, err := home.Load(ctx)
	if err != nil {
		return setup, err
	}
	shared := filepath.Join(home.Top, config.SharedFile)
	if _, err := os.Lstat(shared); errors.Is(err, fs.ErrNotExist) {
		if err := os.WriteFile(shared, []byte(firstSettings(queue, settings)), 0o644); err != nil {
			return setup, err
		}
		setup.Created = append(setup.Created, config.SharedFile)
	}
	p, err := home.Open(ctx)
	if errors.Is(err, project.ErrNoQueue) || !manifest.Exists(home.Top) && (queue == config.QueueManifest || settings.Queue == config.QueueManifest) {
		if err := manifest.Init(home.Top); err != nil {
			return setup, err
		}
		setup.Created = append(setup.Created, manifest.Path)
		p, err = home.Open(ctx)
	}
	if err != nil {
		return setup, err
	}
	if queue != "" && p.QueueKind != queue {
		return setup, api.Errorf(api.ExitUsage, "the queue is still %s; set queue = %q in %s", p.QueueKind, queue, config.SharedFile)
	}
	setup.Project, setup.Queue, setup.Checks = p.Name, p.QueueKind, p.Settings.CheckCommands()
	if err := home.Repo.Exclude("/" + config.LocalFile); err != nil {
		return setup, err
	}
	ready, err := readySandbox(ctx, home, settings, guide)
	if err != nil {
		return setup, err
	}
	if p.Settings, err = home.Load(ctx); err != nil {
		return setup, err
	}
	if _, err := p.Settings.NewAgent(p.Settings.Worker().Agents[0]); err != nil && p.Settings.RunsHere() {
		guide.Say("warning: no run can start yet: " + err.Error())
	}
	if err := home.Repo.Ready(ctx); err != nil {
		guide.Say("warning: no run can start yet: " + err.Error())
	} else if ready && settings.Detected && setup.Checks != nil && slices.Contains(setup.Created, config.SharedFile) {
		formatters, err := adoptFormatters(ctx, p)
		if setup.Checks = append(setup.Checks, formatters...); err != nil {
			guide.Say("warning: no formatter was tried: " + err.Error())
		}
	}
	setup.Offers = grant.Tracked(ctx, home, p.Settings)
	return setup, ctx.Err()
}

func firstSettings(queue string, settings *config.Config) string {
	var text strings.Builder
	text.WriteString("# taskwarden's settings for this project. Every key is optional.\n")
	text.WriteString("# Your own go in " + config.LocalFile + ", which git ignores.\n\n")
	if queue != "" {
		fmt.Fprintf(&text, "queue = %q\n\n", queue)
	}
	text.WriteString("# Nothing lands unless these pass.\n")
	if commands := settings.CheckCommands(); settings.Detected && commands != nil {
		for i := range commands {
			commands[i] = strconv.Quote(commands[i])
		}
		fmt.Fprintf(&text, "checks = [%s]\n", strings.Join(commands, ", "))
	} else {
		text.WriteString("# checks = [\"make test\"]\n")
	}
	text.WriteString("\n# Goes into every prompt.\n# notes = \"Use pnpm, not npm.\"\n\n")
	text.WriteString("# [agent]\n# use = \"claude\"  # or codex, gemini, opencode, amp, acp, command\n")
	return text.String()
}
