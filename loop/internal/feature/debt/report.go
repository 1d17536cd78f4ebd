package debt

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"taskwarden/loop/internal/sys/lazy"
)

var markup = lazy.Regexp("[\\\\`*_\\[\\]<>|&~]")

// plain keeps text from a file or an agent from being read as Markdown or HTML.
func plain(text string) string { return markup().ReplaceAllString(clip(text, maxText), `\$0`) }

func (m *Manifest) report(r *Result) string {
	var out strings.Builder
	fmt.Fprintf(&out, "# Debt report\n\nSwept %s: %s.\n\n", stamp(r.At), plain(r.String()))
	out.WriteString("Each sweep writes this page anew. To weigh an item or set it aside, edit `debt-manifest.json`.\n")
	if len(r.Problems) > 0 {
		out.WriteString("\n## This sweep is incomplete\n\n")
	}
	for _, problem := range r.Problems {
		fmt.Fprintf(&out, "- %s\n", plain(problem))
	}
	for _, part := range []struct {
		title string
		items []*Item
	}{{"New", r.New}, {"Fixed", r.Fixed}, {"Remaining", r.Remaining}} {
		fmt.Fprintf(&out, "\n## %s (%d)\n", part.title, len(part.items))
		items := slices.SortedStableFunc(slices.Values(part.items), func(a, b *Item) int { return rank(a.Severity) - rank(b.Severity) })
		for i, it := range items {
			if i == 0 || items[i-1].Severity != it.Severity {
				fmt.Fprintf(&out, "\n### %s\n\n", plain(cmp.Or(it.Severity, "unrated")))
			}
			it.describe(&out)
		}
	}
	return out.String()
}

func (it *Item) describe(out *strings.Builder) {
	fmt.Fprintf(out, "- **%s** %s\n", plain(it.ID), plain(it.Title))
	facts := [][2]string{{"Place", placeOf(it.DebtItem)}, {"Kind", it.Category + ", " + cmp.Or(it.Effort, "unknown") + " effort"}, {"Task", it.LinkedTask}}
	if it.Status != resolved && it.Source != sourceTodo {
		facts = append(facts, [2]string{"Problem", it.Description}, [2]string{"Fix", it.SuggestedFix})
	}
	for _, fact := range facts {
		if fact[1] != "" {
			fmt.Fprintf(out, "  - %s: %s\n", fact[0], plain(fact[1]))
		}
	}
}
