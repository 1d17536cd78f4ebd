package summary_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/renderer/html"

	"taskwarden/loop/api"
	"taskwarden/tui/internal/pane/panetest"
	"taskwarden/tui/internal/screen/summary"
)

func TestWhatNeedsAPersonComesFirst(t *testing.T) {
	got := summary.Of(api.Report{
		Unread: 1, Rounds: []api.ReviewCost{{Round: 2, Reviews: 3, Usage: api.Usage{USD: 1.5}, Comments: 4, Changed: 1}},
		Project: "shop", Commits: 1, Files: 1, Added: 2, Usage: api.Usage{OutputTokens: 1500},
		Held:       []api.Row{{Label: "7", Title: "Drop table", Key: "drop", Hold: &api.Hold{Why: "It is gated.", Actions: []api.Action{api.Approve, api.Reject, api.Drop}}}},
		SpotChecks: []api.SpotCheck{{Commit: "abcdef0123", Title: "Round", Reasons: []string{"disputed"}}},
		Jobs: []api.Job{
			{Title: "Round", Outcome: api.Landed, Commit: "abcdef0123", Comments: []api.Comment{
				{Round: 1, Severity: api.Major, File: "a.go", Line: 3, Text: "off by one", Answer: &api.Answer{Fixed: true}},
				{Round: 1, Severity: api.Nit, Text: "a nit"},
				{Severity: api.Major, Text: "the user's own"},
			}},
			{Title: "Look into it", Outcome: api.Finished, Notes: "It was DNS."},
			{Title: "Old idea", Outcome: api.Dropped},
		},
	}).Text()
	panetest.Shows(t, got, "2 done · 1 held · 1 commit · 1 file +2 −0", "1.5k tok", "Waiting for you", "#7 Drop table", "It is gated.",
		"→ taskwarden approve drop", "→ taskwarden reject drop REASON", "1 unread commit", "→ taskwarden report --unread",
		"Worth a spot check", "disputed", "Done", "abcdef0 Round", "It was DNS.", "Not done", "Old idea",
		"comments left over", "nit: a nit (open)", "What reviews caught", "\na.go:3: major: off by one (fixed) [abcdef0]",
		"What reviews cost", "round 2: 3 reviews", "$1.50 · 1 of 4 comments led to a change")
}

func TestTitlesStayTextInMarkdown(t *testing.T) {
	for _, title := range []string{"<script>x</script>", "![a](http://b)", "# *one* `two`", "1. first", "- item", "a\n\n# b", panetest.Hostile} {
		page := summary.Of(api.Report{Jobs: []api.Job{{Title: title, Outcome: api.Finished}}}).Markdown()
		panetest.Fits(t, page, 200, 20)
		var out bytes.Buffer
		if err := goldmark.New(goldmark.WithRendererOptions(html.WithUnsafe())).Convert([]byte(page), &out); err != nil {
			t.Fatal(err)
		}
		// A heading, the totals, a section, and a list within a list.
		if tags := strings.Count(out.String(), "<"); tags != 14 {
			t.Errorf("%q became markup:\n%s", title, &out)
		}
	}
}

func TestAFindingFromTheTraceNamesItsPathOnce(t *testing.T) {
	if got := summary.Finding(api.Finding{Kind: api.FoundSecretRead, Path: "/home/u/.ssh/id", Text: "Read ~/.ssh/id."}); got != "secret_read: Read ~/.ssh/id." {
		t.Errorf("got %s", got)
	}
}

func TestAGapThatManyTasksShareIsOneLineAfterTheRest(t *testing.T) {
	gap := api.Finding{Kind: api.FoundIncomplete, Policy: api.PolicyNote, Text: "No eBPF."}
	notes := summary.OpenNotes(api.Report{Jobs: []api.Job{
		{Title: "One", Findings: []api.Finding{gap}},
		{Title: "Two", Findings: []api.Finding{gap, {Kind: api.FoundDenial, Text: "Refused."}}},
	}}, func(file string) string { return file })
	if len(notes) != 2 || notes[0].Text != "denial: Refused. [Two]" || notes[1].Text != "incomplete: No eBPF. [2 tasks]" {
		t.Errorf("got %v", notes)
	}
}
