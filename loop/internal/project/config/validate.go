package config

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"taskwarden/loop/internal/agent"
	"taskwarden/loop/internal/worker/sandbox/policy"
)

// MaxParallel bounds the workers of a run.
const MaxParallel = 64

// validate names the first setting that cannot be used. Each message starts with its key.
func (c *Config) validate() error {
	c.Sandbox.Mode = policy.Mode(strings.ToLower(string(c.Sandbox.Mode)))
	faults := []error{
		oneOf("queue", &c.Queue, QueueTaskwarrior, QueueManifest),
		oneOf("land", &c.Land, LandFastForward, LandBranch, LandPullRequest),
		oneOf("theme", &c.Theme, "dark", "light", "mono"),
		oneOf("agent.use", &c.Agent.Use, agent.Names()...),
		oneOf("review.use", &c.Review.Use, agent.Names()...),
		within("attempts", c.Attempts, 1, 100),
		within("parallel", c.Parallel, 1, MaxParallel),
		within("follow_ups", c.FollowUps, 0, 1000),
		within("retention_days", c.RetentionDays, 0, 36500),
		within("review.max", c.Review.Max, 1, 100),
		within("review.min", c.Review.Min, 0, 100),
		within("budget.task_usd", c.Budget.TaskUSD, 0, 1e9),
		within("budget.run_usd", c.Budget.RunUSD, 0, 1e9),
		within("budget.task_tokens", c.Budget.TaskTokens, 0, 1e15),
		within("budget.run_tokens", c.Budget.RunTokens, 0, 1e15),
		within("pipeline.threshold", c.Pipeline.Wanted(), 0, 10000), c.Debt.Validate(),
		c.Sandbox.Validate(), c.Evidence.Validate(), c.Habits.Validate(), c.Review.validateRules(), c.Forge.validate(), c.validateWorkers(),
	}
	if c.Review.Min > c.Review.Max {
		faults = append(faults, fmt.Errorf("review.min is %d, above review.max of %d, so nothing could land; raise review.max", c.Review.Min, c.Review.Max))
	}
	for key, choices := range map[string][]Choice{"agent.fallback": c.Agent.Fallback, "review.fallback": c.Review.Fallback, "review.agents": c.Review.Agents} {
		for i := range choices {
			faults = append(faults, oneOf(key, &choices[i].Use, agent.Names()...))
		}
	}
	if slices.ContainsFunc(c.Checks, func(check Check) bool { return strings.TrimSpace(check.Run) == "" }) {
		faults = append(faults, errors.New("checks has an entry without a command; remove it"))
	}
	for _, path := range c.Workspace.Copy {
		if !filepath.IsLocal(path) {
			faults = append(faults, fmt.Errorf("workspace.copy names %q; use a path inside the checkout", path))
		}
	}
	return cmp.Or(faults...)
}

// oneOf also puts the value in lower case. An empty one is unset.
func oneOf(key string, value *string, allowed ...string) error {
	if *value = strings.ToLower(strings.TrimSpace(*value)); *value != "" && !slices.Contains(allowed, *value) {
		return fmt.Errorf("%s is %q; use one of: %s", key, *value, strings.Join(allowed, ", "))
	}
	return nil
}

func within[N int | int64 | float64](key string, value, least, most N) error {
	if value >= least && value <= most {
		return nil
	}
	return fmt.Errorf("%s is %v; use %v to %v", key, value, least, most)
}
