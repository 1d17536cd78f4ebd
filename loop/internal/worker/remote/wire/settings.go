package wire

import (
	"time"

	"taskwarden/loop/internal/agent"
	"taskwarden/loop/internal/project/config"
	"taskwarden/loop/internal/worker/sandbox/policy"
)

// Settings are those that a worker goes by. It reads none of its own, and gets none about the queue or the forge.
type Settings struct {
	Mode                               policy.Mode
	Read, Write, Sockets, Network, Env []string
	Memory                             int64
	Secrets                            []string

	Workspace    config.Workspace
	Checks       []config.Check
	CheckTimeout time.Duration
	Linters      []string
	Agents       []agent.Settings
	OwnCommands  config.Commands
}

// SettingsFor picks a worker's settings.
func SettingsFor(c *config.Config, w config.Worker) Settings {
	box := c.Sandbox
	s := Settings{
		Mode: w.Sandbox, Read: box.Read, Write: box.Write, Sockets: box.Sockets, Network: box.Network, Env: box.Env, Memory: int64(box.Memory),
		Secrets: c.Evidence.Secrets, Workspace: c.Workspace, Checks: c.Checks, CheckTimeout: c.CheckTimeout.Duration, OwnCommands: c.OwnCommands,
	}
	s.Workspace.Dir = "" // It is a place on the supervisor's disk.
	for _, linter := range c.Debt.Linters {
		s.Linters = append(s.Linters, linter.Run)
	}
	for _, choice := range c.Agents() {
		s.Agents = append(s.Agents, choice.Settled())
	}
	return s
}

// Config is the settings as the rest of the program takes them.
func (s Settings) Config() *config.Config {
	c := &config.Config{Workspace: s.Workspace, Checks: s.Checks, CheckTimeout: config.Duration{Duration: s.CheckTimeout}, OwnCommands: s.OwnCommands}
	c.Sandbox = policy.Settings{Mode: s.Mode, Read: s.Read, Write: s.Write, Sockets: s.Sockets, Network: s.Network, Env: s.Env, Memory: policy.Size(s.Memory)}
	c.Evidence.Secrets = s.Secrets
	for _, line := range s.Linters {
		c.Debt.Linters = append(c.Debt.Linters, config.Linter{Run: line})
	}
	// Roles are the supervisor's business. The sandbox only asks which programs may be run.
	for _, choice := range s.Agents {
		c.Agent.Fallback = append(c.Agent.Fallback, config.Choice{Settings: choice})
	}
	return c
}
