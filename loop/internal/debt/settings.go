// Package debt keeps a project's debt manifest and report: it reads what
// scanners and an agent find, and matches that with what is known.
package debt

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// The manifest's words. Severities go worst first, and efforts least first.
var (
	severities = []string{"critical", "high", "medium", "low"}
	efforts    = []string{"trivial", "low", "medium", "high", "major"}
	categories = []string{"security", "types", "complexity", "dependencies", "todos", "logging", "testing"}
)

// The sources beside the linters.
const (
	sourceTodo  = "todo"
	sourceAgent = "agent"
)

// noFix is the level at which no item gets a task.
const noFix = "none"

// Settings is the [debt] table.
type Settings struct {
	// Interval is how many tasks a continuous run does between sweeps; 0 is for no sweeps.
	Interval int `toml:"interval"`
	// Fix is the lowest severity that gets tasks, and MaxTasks bounds those of one sweep.
	Fix      string `toml:"fix"`
	MaxTasks int    `toml:"max_tasks"`
	// Exclude lists the paths whose findings are passed over.
	Exclude []string `toml:"exclude"`
	Linters []Linter `toml:"linters"`
}

// DefaultSettings sweeps every five tasks, and fixes nothing.
func DefaultSettings() Settings {
	return Settings{Interval: 5, MaxTasks: 10, Exclude: []string{"**/vendor", "**/node_modules", "**/third_party", "**/testdata"}}
}

// Linter is a command that prints findings. The other fields describe those that do not say.
type Linter struct {
	Run      string `toml:"run"`
	Name     string `toml:"name"`
	Category string `toml:"category"`
	Severity string `toml:"severity"`
	Effort   string `toml:"effort"`
}

// UnmarshalText reads the short form, a command alone.
func (l *Linter) UnmarshalText(text []byte) error {
	*l = Linter{Run: string(text)}
	return nil
}

// Source names the linter in the manifest.
func (l Linter) Source() string { return "linter: " + cmp.Or(l.Name, l.Run) }

// Validate names the first key whose value cannot be used.
func (s Settings) Validate() error {
	_, err := Level("debt.fix", s.Fix)
	faults := []error{err}
	if s.Interval < 0 {
		faults = append(faults, fmt.Errorf("debt.interval is %d; use a number of tasks, or 0 for no sweeps", s.Interval))
	}
	if s.MaxTasks < 1 {
		faults = append(faults, fmt.Errorf("debt.max_tasks is %d; use 1 or more", s.MaxTasks))
	}
	for _, pattern := range s.Exclude {
		if !doublestar.ValidatePattern(pattern) {
			faults = append(faults, fmt.Errorf("debt.exclude has the broken pattern %q", pattern))
		}
	}
	for i, l := range s.Linters {
		if strings.TrimSpace(l.Run) == "" {
			faults = append(faults, errors.New("debt.linters has an entry without a command; give it run, or remove it"))
		}
		if slices.ContainsFunc(s.Linters[:i], func(other Linter) bool { return other.Source() == l.Source() }) {
			faults = append(faults, fmt.Errorf("debt.linters has %q twice; give each its own name", cmp.Or(l.Name, l.Run)))
		}
		faults = append(faults, oneOf("debt.linters.category", l.Category, categories), oneOf("debt.linters.severity", l.Severity, severities), oneOf("debt.linters.effort", l.Effort, efforts))
	}
	return cmp.Or(faults...)
}

// Level returns a level for fixes as the manifest spells it. key names it in the error.
func Level(key, given string) (string, error) {
	return word(given), oneOf(key, given, append(slices.Clip(severities), noFix))
}

func oneOf(key, value string, allowed []string) error {
	if value != "" && !slices.Contains(allowed, word(value)) {
		return fmt.Errorf("%s is %.40q; use one of: %s", key, value, strings.Join(allowed, ", "))
	}
	return nil
}

func word(s string) string { return strings.ToLower(strings.TrimSpace(s)) }

// rank puts an unknown severity last.
func rank(severity string) int {
	if at := slices.Index(severities, severity); at >= 0 {
		return at
	}
	return len(severities)
}

// excluded also covers our own files, which quote the debt that they list.
func excluded(patterns []string, file string) bool {
	if file == ManifestPath || file == ReportPath || file == path.Dir(ManifestPath)+"/tasks/manifest.json" {
		return true
	}
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		pattern = path.Clean(pattern)
		return doublestar.MatchUnvalidated(pattern, file) || doublestar.MatchUnvalidated(pattern+"/**", file)
	})
}
