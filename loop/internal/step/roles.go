package step

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/agent"
	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/loop/internal/project/config"
	"taskwarden/loop/internal/schedule"
)

// Actor is an agent in a role.
type Actor struct {
	*agent.Agent
	// key names the agent with its model. Limits and conversations belong to a key.
	key                  string
	settings             agent.Settings
	timeout, idleTimeout time.Duration
}

// Roles has the actor behind each name in a run's roles.
type Roles struct {
	Names     schedule.Roles
	worker    map[string]Actor
	reviewers []map[string]Actor
}

// NewRoles fails for an agent that cannot be used.
func NewRoles(c *config.Config) (_ *Roles, err error) {
	roles := &Roles{}
	if roles.Names.Worker, roles.worker, err = actors(c, c.Worker()); err != nil {
		return nil, fmt.Errorf("agent: %w", err)
	}
	for round := range max(1, len(c.Review.Agents)) {
		names, reviewer, err := actors(c, c.Reviewer(round))
		if err != nil {
			return nil, fmt.Errorf("review: %w", err)
		}
		roles.Names.Reviewers, roles.reviewers = append(roles.Names.Reviewers, names), append(roles.reviewers, reviewer)
	}
	return roles, nil
}

// WithoutDollars names the agents that never report their cost.
func (r *Roles) WithoutDollars() (names []string) {
	for _, role := range append(slices.Clip(r.reviewers), r.worker) {
		for _, actor := range role {
			if !actor.MayCountDollars() {
				names = append(names, actor.Name())
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

func actors(c *config.Config, role config.FilledRole) (names []string, named map[string]Actor, err error) {
	named = map[string]Actor{}
	for _, settings := range role.Agents {
		made, err := c.NewAgent(settings)
		if err != nil {
			return nil, nil, err
		}
		if key := agentKey(made, settings); !slices.Contains(names, key) {
			names, named[key] = append(names, key), Actor{made, key, settings, role.Timeout.Duration, role.IdleTimeout.Duration}
		}
	}
	return names, named, nil
}

func agentKey(cli *agent.Agent, settings agent.Settings) string {
	return strings.TrimSuffix(cli.Name()+"/"+settings.Model, "/")
}

// Actor returns who goes by a name in the job's step.
func (c *Roles) Actor(job *stored.Job, name string) Actor {
	if job.Step == api.StepReview {
		return c.reviewers[len(job.Verdicts)%len(c.reviewers)][name]
	}
	return c.worker[name]
}
