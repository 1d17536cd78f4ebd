package evidence

import (
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/sys/lazy"
)

// Policy says what a finding leads to. Its path is relative to the checkout if it
// lies there, absolute if not, and empty for a finding about no file.
func (s Settings) Policy(kind api.FindingKind, path string) api.Policy {
	return s.byPath(kind, path, s.policy(kind))
}

// byPath lets the entries that match a path change a policy. An allowance gives
// way only to a gate or a stop with a longer pattern.
func (s Settings) byPath(kind api.FindingKind, path string, policy api.Policy) api.Policy {
	allowed := longestMatch(s.Allow, kind, path)
	if allowed >= 0 && graver(policy, api.PolicyNote) {
		policy = api.PolicyNote
	}
	if longestMatch(s.Stop, kind, path) > allowed {
		return api.PolicyStop
	}
	if longestMatch(s.Gate, kind, path) > allowed && policy != api.PolicyStop {
		return api.PolicyGate
	}
	return policy
}

// longestMatch returns the length of the longest pattern that covers a path, or -1.
func longestMatch(entries []string, kind api.FindingKind, file string) int {
	longest := -1
	for _, entry := range entries {
		of, pattern := parseEntry(entry)
		if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(pattern, "~/") {
			pattern = literal(home) + pattern[1:]
		}
		// A relative pattern is about the checkout, so that ** does not reach the home folder.
		covers := pattern == "" || file != "" && path.IsAbs(pattern) == path.IsAbs(file) &&
			(doublestar.MatchUnvalidated(pattern, file) || doublestar.MatchUnvalidated(pattern+"/**", file))
		if of == kind && covers {
			longest = max(longest, len(pattern))
		}
	}
	return longest
}

func parseEntry(entry string) (kind api.FindingKind, pattern string) {
	name, pattern, _ := strings.Cut(entry, ":")
	if pattern = strings.TrimSpace(pattern); pattern != "" {
		pattern = path.Clean(pattern)
	}
	return api.FindingKind(strings.ToLower(strings.TrimSpace(name))), pattern
}

// CheckEntries refuses the first entry that is neither KIND nor KIND:PATTERN.
func CheckEntries(entries []string) error {
	var kinds []string
	for _, k := range (Settings{}).kinds() {
		kinds = append(kinds, string(k.kind))
	}
	for _, entry := range entries {
		kind, pattern := parseEntry(entry)
		if !slices.Contains(kinds, string(kind)) {
			return fmt.Errorf(`%q, which starts with no kind of finding; write it like "checks_changed:Makefile", with one of: %s`, entry, strings.Join(kinds, ", "))
		}
		if !doublestar.ValidatePattern(pattern) || pattern == "" && strings.Contains(entry, ":") {
			return fmt.Errorf(`%q, which has no path or pattern after the colon; write it like "credential:testdata/**"`, entry)
		}
	}
	return nil
}

var wildcard = lazy.Regexp(`[\\*?\[\]{}]|^[~ ]| $`)

// literal makes a pattern that matches only one path, whatever an agent has called the file.
func literal(file string) string {
	return wildcard().ReplaceAllStringFunc(file, func(char string) string {
		if char == " " {
			return "[ ]"
		}
		return `\` + char
	})
}

// Allowances returns the entries for Settings.Allow that would lift these findings' holds.
// A finding about no one file has none, since that would allow its whole kind.
func Allowances(findings []api.Finding) (entries []string) {
	for _, f := range findings {
		entry := string(f.Kind) + ":" + literal(f.Path)
		if graver(f.Policy, api.PolicyNote) && f.Path != "" && !isOverflow(f) && !slices.Contains(entries, entry) {
			entries = append(entries, entry)
		}
	}
	return entries
}
