package schedule

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Rules say which tasks may not run together. It is the [together] table.
type Rules struct {
	// Exclusive tags allow one task at a time each.
	Exclusive []string `toml:"exclusive"`
	// Two tasks with one of SharedTags clash when each names one of SharedFiles.
	SharedTags  []string `toml:"shared_tags"`
	SharedFiles []string `toml:"shared_files"`
}

// DefaultRules returns the rules of a project that sets none.
func DefaultRules() Rules {
	return Rules{
		Exclusive:   []string{"backend"},
		SharedTags:  []string{"frontend"},
		SharedFiles: []string{"**/package.json", "**/shared/**", "**/common/**", "**/components/ui/**", "**/lib/**", "**/hooks/**", "**/styles/**", "**/types/**"},
	}
}

// Claim is what a task takes up while it runs.
type Claim struct {
	Label string
	Tags  []string
	// Files are those that it declares or is seen to change: paths, folders or patterns.
	Files []string
}

// clash says why a task must wait for one of those that run, or is "".
func (r Rules) clash(claim Claim, running []Claim) string {
	for _, other := range running {
		if over := r.contested(claim, other); over != "" {
			return "after " + other.Label + " (" + over + ")"
		}
	}
	return ""
}

func (r Rules) contested(a, b Claim) string {
	if slices.Contains(a.Tags, TagMendBase) || slices.Contains(b.Tags, TagMendBase) {
		return "red base"
	}
	for _, tag := range a.Tags {
		switch {
		case !slices.Contains(b.Tags, tag):
		case slices.Contains(r.Exclusive, tag):
			return "+" + tag
		case slices.Contains(r.SharedTags, tag) && Overlap(a.Files, r.SharedFiles) != "" && Overlap(b.Files, r.SharedFiles) != "":
			return "shared +" + tag + " files"
		}
	}
	return Overlap(a.Files, b.Files)
}

// Overlap returns the first of files that meets one of others, or "". Either
// side may hold paths, folders and patterns.
func Overlap(files, others []string) string {
	for _, file := range files {
		for _, other := range others {
			if covers(file, other) || covers(other, file) {
				return file
			}
		}
	}
	return ""
}

func covers(pattern, file string) bool {
	pattern, file = path.Clean(pattern), path.Clean(file)
	if pattern == file || pattern == "." || strings.HasPrefix(file, pattern+"/") {
		return true
	}
	matched, _ := doublestar.Match(pattern, file)
	return matched
}
