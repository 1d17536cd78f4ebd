package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/agent"
	"taskwarden/taskw"
)

// Choice is an agent: its name alone, or a table of its settings.
type Choice struct{ agent.Settings }

// UnmarshalText reads the short form, a name alone.
func (c *Choice) UnmarshalText(text []byte) error {
	*c = Choice{agent.Settings{Use: string(text)}}
	return nil
}

// Role says who does a kind of work, and for how long.
type Role struct {
	agent.Settings
	// Fallback takes over, in order, while an agent is out of quota.
	Fallback    []Choice `toml:"fallback"`
	Timeout     Duration `toml:"timeout"`
	IdleTimeout Duration `toml:"idle_timeout"`
}

// Review says how much review a change gets, and by whom.
type Review struct {
	Role
	// Agents review in turn.
	Agents []Choice `toml:"agents"`
	Min    int      `toml:"min"`
	Max    int      `toml:"max"`
	Self   bool     `toml:"self"`
	// Strict leaves no comment for later.
	Strict bool         `toml:"strict"`
	Rules  []ReviewRule `toml:"rules"`
}

// ReviewRule sets the number of reviews for the changes that meet all of its conditions.
type ReviewRule struct {
	Tag string `toml:"tag"`
	// Over and Under bound the lines added and removed. Zero bounds nothing.
	Over  int  `toml:"over"`
	Under int  `toml:"under"`
	Min   *int `toml:"min"`
}

// MinFor returns the most that any rule asks of a change, or nil if none applies.
func (r Review) MinFor(task taskw.Task, stat api.DiffStat) (least *int) {
	lines := stat.Added + stat.Removed
	for _, rule := range r.Rules {
		// A change without lines, such as to a binary file, is of unknown size.
		applies := (rule.Tag == "" || task.Has(strings.TrimPrefix(rule.Tag, "+"))) && (rule.Over == 0 || lines > rule.Over) && (rule.Under == 0 || lines > 0 && lines < rule.Under)
		if applies && (least == nil || *rule.Min > *least) {
			least = rule.Min
		}
	}
	return least
}

// Lowers reports whether a tag gets a task fewer reviews.
func (r Review) Lowers(tag string) bool {
	return slices.ContainsFunc(r.Rules, func(rule ReviewRule) bool { return strings.TrimPrefix(rule.Tag, "+") == tag && *rule.Min < r.Min })
}

func (r Review) validateRules() error {
	for _, rule := range r.Rules {
		switch {
		case rule.Min == nil || *rule.Min < 0 || *rule.Min > r.Max:
			return fmt.Errorf("review.rules needs a min from 0 to review.max, which is %d, in each entry", r.Max)
		case rule.Over < 0 || rule.Under < 0 || rule.Tag == "" && rule.Over == 0 && rule.Under == 0:
			return errors.New(`review.rules needs a tag, or a size above 0, in each entry, as in { tag = "docs", min = 1 } or { over = 400, min = 3 }`)
		}
	}
	return nil
}

// FilledRole is a role with its gaps filled in.
type FilledRole struct {
	// Agents are the first choice, and then the fallbacks.
	Agents               []agent.Settings
	Timeout, IdleTimeout Duration
}

// Worker returns who implements, fixes and plans.
func (c *Config) Worker() FilledRole {
	return fill(c.Agent.Settings, c.Agent)
}

// Reviewer returns who gives a job's review number round, counted from 0.
func (c *Config) Reviewer(round int) FilledRole {
	role := c.Review.Role
	first := inherit(role.Settings, c.Agent.Settings)
	if n := len(c.Review.Agents); n > 0 {
		first = inherit(c.Review.Agents[round%n].Settings, first)
	}
	if role.Fallback == nil {
		role.Fallback = c.Agent.Fallback
	}
	role.Timeout, role.IdleTimeout = cmp.Or(role.Timeout, c.Agent.Timeout), cmp.Or(role.IdleTimeout, c.Agent.IdleTimeout)
	return fill(first, role)
}

// Agents lists every agent that may be called on, in any role.
func (c *Config) Agents() []agent.Settings {
	all := c.Worker().Agents
	for round := range max(1, len(c.Review.Agents)) {
		all = append(all, c.Reviewer(round).Agents...)
	}
	return all
}

func fill(first agent.Settings, role Role) FilledRole {
	first.Use = strings.ToLower(first.Use)
	c := FilledRole{Agents: []agent.Settings{first}, Timeout: role.Timeout, IdleTimeout: role.IdleTimeout}
	for _, choice := range role.Fallback {
		c.Agents = append(c.Agents, inherit(choice.Settings, first))
	}
	return c
}

// inherit fills in an agent's settings from another's. Models, arguments and
// the command mean nothing to a different CLI, so only the same one gets them.
func inherit(s, from agent.Settings) agent.Settings {
	s.Use = strings.ToLower(s.Use)
	s.Bare, s.Wrapper = s.Bare || from.Bare, firstSet(s.Wrapper, from.Wrapper)
	// Each command over ACP is a CLI of its own.
	sameCLI := s.Use != "" && strings.EqualFold(s.Use, from.Use) && (s.Use != agent.ACP || s.Command == nil || slices.Equal(s.Command, from.Command))
	if s.Use == "" && s.Command == nil || sameCLI {
		s.Use, s.Command, s.Args = strings.ToLower(from.Use), firstSet(s.Command, from.Command), firstSet(s.Args, from.Args)
		if s.Model == "" {
			s.Model, s.Models = from.Model, cmp.Or(s.Models, from.Models)
		}
	}
	return s
}

func firstSet(a, b []string) []string {
	if a != nil {
		return a
	}
	return b
}
