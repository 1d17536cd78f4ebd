// Package gtd holds the rules that keep a long-lived queue healthy: inbox
// triage, the tickler, lessons, the stale gate, pruning and the heartbeat.
// Every rule is pure: tasks and a time go in, and taskw.Changes come out.
package gtd

import (
	"errors"
	"fmt"
	"path/filepath"
	"time"
)

const day = 24 * time.Hour

// Settings is the [habits] table of the configuration.
type Settings struct {
	// More than StaleLimit tasks older than StaleDays shut the stale gate.
	StaleLimit int `toml:"stale_limit"`
	StaleDays  int `toml:"stale_days"`
	// PruneDays without progress send a task to cold storage.
	PruneDays int `toml:"prune_days"`
	// A task that starts with, or is tagged with, one of the Speculative words
	// is deleted after SpeculativeDays untouched.
	Speculative     []string `toml:"speculative"`
	SpeculativeDays int      `toml:"speculative_days"`
	// GoalsFile is relative to the checkout.
	GoalsFile string `toml:"goals_file"`
	// ClosedIssue is a command that prints "closed" for a closed issue. The
	// issue replaces the argument "{}", or else is appended.
	ClosedIssue []string `toml:"closed_issue"`

	// An error seen RecurCount times within RecurDays becomes a task.
	RecurCount int `toml:"recur_count"`
	RecurDays  int `toml:"recur_days"`
	// LessonBytes bounds the lessons in one prompt.
	LessonBytes int `toml:"lesson_bytes"`

	// ReviewDays is the time after which a weekly review is due.
	ReviewDays int `toml:"review_days"`

	// SilenceHours without activity raise an alert during MissionHours, which
	// read like "14:00-02:00" on the clock of MissionZone.
	SilenceHours float64 `toml:"silence_hours"`
	MissionHours string  `toml:"mission_hours"`
	MissionZone  string  `toml:"mission_zone"`

	// SessionState keeps ops/session_state.md current.
	SessionState bool `toml:"session_state"`
	// Timewarrior records each task's interval there.
	Timewarrior bool `toml:"timewarrior"`
}

// DefaultSettings returns the settings of a project that sets none.
func DefaultSettings() Settings {
	return Settings{
		StaleLimit: 50, StaleDays: 14, PruneDays: 14,
		Speculative: []string{"Maybe", "Explore"}, SpeculativeDays: 7,
		GoalsFile:  "MEMORY.md",
		RecurCount: 3, RecurDays: 7, LessonBytes: 2000,
		ReviewDays:   7,
		SilenceHours: 8, MissionHours: "14:00-02:00", MissionZone: "UTC",
		SessionState: true,
	}
}

// Validate names every setting that is out of range.
func (s Settings) Validate() error {
	const mostDays, mostCount = 36500, 1_000_000
	var faults []error
	for _, bound := range []struct {
		key                string
		value, least, most int
	}{
		{"stale_limit", s.StaleLimit, 0, mostCount},
		{"stale_days", s.StaleDays, 1, mostDays},
		{"prune_days", s.PruneDays, 1, mostDays},
		{"speculative_days", s.SpeculativeDays, 1, mostDays},
		{"recur_count", s.RecurCount, 1, mostCount},
		{"recur_days", s.RecurDays, 1, mostDays},
		{"lesson_bytes", s.LessonBytes, 0, mostCount},
		{"review_days", s.ReviewDays, 1, mostDays},
	} {
		if bound.value < bound.least || bound.value > bound.most {
			faults = append(faults, fmt.Errorf("habits.%s is %d; use %d to %d", bound.key, bound.value, bound.least, bound.most))
		}
	}
	if !(s.SilenceHours > 0 && s.SilenceHours <= mostCount) {
		faults = append(faults, fmt.Errorf("habits.silence_hours is %v; use a positive number of hours", s.SilenceHours))
	}
	if s.GoalsFile != "" && !filepath.IsLocal(s.GoalsFile) {
		faults = append(faults, fmt.Errorf("habits.goals_file is %q; use a path inside the checkout", s.GoalsFile))
	}
	if len(s.ClosedIssue) > 0 && s.ClosedIssue[0] == "" {
		faults = append(faults, errors.New("habits.closed_issue must start with a program"))
	}
	if _, err := s.mission(); err != nil {
		faults = append(faults, err)
	}
	return errors.Join(faults...)
}

func days(n int) time.Duration { return time.Duration(n) * day }
