// Package config reads a project's settings from the user's checkout.
package config

import (
	"cmp"
	"time"

	"taskwarden/loop/internal/evidence"
	"taskwarden/loop/internal/schedule"
	"taskwarden/loop/internal/worker/sandbox/policy"
	"taskwarden/taskw/gtd"
)

// The values of Config.Queue and Config.Land.
const (
	QueueTaskwarrior = "taskwarrior"
	QueueManifest    = "manifest"
	LandFastForward  = "fast-forward"
	LandBranch       = "branch"
	LandPullRequest  = "pull-request"
)

// Config is every setting. docs/config.md describes each key.
type Config struct {
	Project string `toml:"project"`
	Queue   string `toml:"queue"`
	Branch  string `toml:"branch"`
	// Checks is nil when none were set and none detected, and empty when the user wants none.
	Checks       []Check  `toml:"checks"`
	CheckTimeout Duration `toml:"check_timeout"`
	Notes        string   `toml:"notes"`
	Attempts     int      `toml:"attempts"`
	Parallel     int      `toml:"parallel"`
	// FollowUps bounds the tasks, and ten times as many notes, that one task's agent may add.
	FollowUps int `toml:"follow_ups"`

	Land      string   `toml:"land"`
	Push      bool     `toml:"push"`
	AfterLand []string `toml:"after_land"`
	Trailers  bool     `toml:"trailers"`
	Notify    []string `toml:"notify"`
	Theme     string   `toml:"theme"`
	// RetentionDays is how long transcripts, recordings and history are kept; 0 is for good.
	RetentionDays int `toml:"retention_days"`
	// Trust has the user's consent to settings in tracked files, each by its whole text.
	Trust []string `toml:"trust"`

	Agent     Role              `toml:"agent"`
	Review    Review            `toml:"review"`
	Proof     Proof             `toml:"proof"`
	Budget    Budget            `toml:"budget"`
	Workspace Workspace         `toml:"workspace"`
	Together  schedule.Rules    `toml:"together"`
	Sandbox   policy.Settings   `toml:"sandbox"`
	Evidence  evidence.Settings `toml:"evidence"`
	Habits    gtd.Settings      `toml:"habits"`
	Pipeline  Pipeline          `toml:"pipeline"`
	Debt      Debt              `toml:"debt"`
	Forge     Forge             `toml:"forge"`
	Workers   []Worker          `toml:"workers"`

	// Detected says that Checks were found, not set.
	Detected bool `toml:"-"`
	// Warnings name the settings that were ignored.
	Warnings []string `toml:"-"`
	// Untrusted are the entries for Trust with which ignored settings would count.
	Untrusted []string `toml:"-"`
	// OwnCommands are those that the user's own files set.
	OwnCommands Commands `toml:"-"`
}

// Budget bounds spending. A zero field bounds nothing.
type Budget struct {
	TaskUSD    float64  `toml:"task_usd"`
	TaskTokens int64    `toml:"task_tokens"`
	TaskTime   Duration `toml:"task_time"`
	RunUSD     float64  `toml:"run_usd"`
	RunTokens  int64    `toml:"run_tokens"`
	RunTime    Duration `toml:"run_time"`
}

// Proof says how a change's tests are checked.
type Proof struct {
	Enabled bool `toml:"enabled"`
	// Mutate is the command of a mutation tool.
	Mutate        string   `toml:"mutate"`
	MutateTimeout Duration `toml:"mutate_timeout"`
}

// Pipeline says when the queue is running low, and what happens then.
type Pipeline struct {
	// Threshold is nil unless the user has set it. See Wanted.
	Threshold *int `toml:"threshold"`
	// Plan has a continuous run plan more, towards Goal.
	Plan bool   `toml:"plan"`
	Goal string `toml:"goal"`
}

// Wanted is how many tasks should be available.
func (p Pipeline) Wanted() int { return *cmp.Or(p.Threshold, new(3)) }

// Watched reports whether the project has asked for a pipeline, and so for its warnings.
func (p Pipeline) Watched() bool { return p != Pipeline{} }

// Workspace says how to prepare the folders that agents work in.
type Workspace struct {
	// Dir holds the workspaces, in place of the state folder. It may be relative to the checkout.
	Dir string `toml:"dir"`
	// Copy lists ignored files to bring from the checkout.
	Copy []string `toml:"copy"`
	// Setup runs in a new workspace, and again when one of Locks changes.
	Setup []string `toml:"setup"`
	Locks []string `toml:"locks"`
	// Caches names the ignored files and folders that the checks on a base leave for later ones, wherever they are.
	Caches []string `toml:"caches"`
}

func defaults() Config {
	return Config{
		CheckTimeout: Duration{30 * time.Minute}, Attempts: 3, Parallel: 1, FollowUps: 5,
		Land: LandFastForward, RetentionDays: 90,
		Agent:  Role{Timeout: Duration{45 * time.Minute}, IdleTimeout: Duration{10 * time.Minute}},
		Review: Review{Min: 2, Max: 5, Self: true},
		Proof:  Proof{Enabled: true, MutateTimeout: Duration{10 * time.Minute}},
		Workspace: Workspace{Locks: []string{
			"go.sum", "package-lock.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock", "Cargo.lock",
			"uv.lock", "poetry.lock", "requirements.txt", "Gemfile.lock", "composer.lock",
		}, Caches: []string{
			".tox", ".nox", ".cache", ".*cache", ".gradle", ".turbo", "*.tsbuildinfo", "_build", ".build", ".stack-work", "dist-newstyle", ".terraform",
		}},
		Together: schedule.DefaultRules(),
		Habits:   gtd.DefaultSettings(),
		Debt:     defaultDebt(),
	}
}
