package debt

import (
	"path"
	"slices"
	"strings"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/project/config"
	"taskwarden/taskw/manifest"

	"github.com/bmatcuk/doublestar/v4"
)

// The sources beside the linters.
const (
	sourceTodo  = "todo"
	sourceAgent = "agent"
)

func word(s string) string { return strings.ToLower(strings.TrimSpace(s)) }

// rank puts an unknown severity last.
func rank(severity string) int {
	if at := slices.Index(config.DebtSeverities, severity); at >= 0 {
		return at
	}
	return len(config.DebtSeverities)
}

// excluded also covers our own files, which quote the debt that they list.
func excluded(patterns []string, file string) bool {
	if file == api.DebtManifestPath || file == api.DebtReportPath || file == manifest.Path {
		return true
	}
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		pattern = path.Clean(pattern)
		return doublestar.MatchUnvalidated(pattern, file) || doublestar.MatchUnvalidated(pattern+"/**", file)
	})
}
