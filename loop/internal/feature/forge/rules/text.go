package rules

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/sys/lazy"
	"taskwarden/loop/internal/sys/phrase"
)

// These keep a body under the 65,536 characters that GitHub takes.
const (
	maxTitle = 200
	maxQuote = 8 << 10
	maxItem  = 400
	maxItems = 25
)

// calls matches the start of a mention, or of a reference that could close an issue. Markup may hide either from a plain search.
const calls = `(?i)@[^\s\x{2060}]|#[^\s#\x{2060}]|!\d|gh\\?-\d|/(issues|pulls?)\\?/\d`

var (
	liveInTitle = lazy.Regexp(calls)
	// live also matches the start of HTML, an image or a link.
	live = lazy.Regexp(calls + `|<[a-z/!?]|&[a-z]+;|&#|\][(\[:]|!\[`)
)

// inert has a forge show words of an agent's or a stranger's and do nothing else. It puts a
// word joiner into each match, which is invisible, in code too. It keeps the first limit bytes.
func inert(text string, pattern *regexp.Regexp, limit int) string {
	text = phrase.Clip(text, limit)
	for pattern.MatchString(text) {
		text = pattern.ReplaceAllStringFunc(text, func(found string) string {
			last, size := utf8.DecodeLastRuneInString(found)
			return found[:len(found)-size] + "\u2060" + string(last)
		})
	}
	return phrase.Clip(text, limit)
}

// quote also ends a code block that the text leaves open, and keeps a bot's command off the start of a line.
func quote(text string) string {
	if text = strings.TrimSpace(strings.ReplaceAll(text, "\r", "")); text == "" {
		return ""
	}
	return "> " + strings.ReplaceAll(inert(text, live(), maxQuote), "\n", "\n> ")
}

// Account is what a pull request's text is made from.
type Account struct {
	api.Job
	// Subject and Body are those of its commit.
	Subject, Body string
	// Issue is the number of the one that it closes, or 0. Stacked has those of the pull requests that it stands on.
	Issue   int
	Stacked []int
}

// Text says what was done, what shows that it works, and what to look out for.
func (a Account) Text() (title, body string) {
	var parts []string
	if a.Issue != 0 {
		parts = append(parts, fmt.Sprintf("Closes #%d", a.Issue))
	}
	for _, number := range a.Stacked {
		parts = append(parts, fmt.Sprintf("This builds on #%d, which is to be merged first.", number))
	}
	parts = append(parts, "## What was done", quote(cmp.Or(a.Body, a.Subject)))
	if !strings.Contains(a.Body, strings.TrimSpace(a.Notes)) {
		parts = append(parts, "The agent's notes:", quote(a.Notes))
	}
	parts = append(parts, "## Proof", list(a.proof()), "## Caveats", cmp.Or(list(a.caveats()), "None were found."),
		"An agent wrote this change, and taskwarden checked it. Comments from people with write access go to that agent.")
	return inert(a.Subject, liveInTitle(), maxTitle), strings.Join(parts, "\n\n")
}

func (a Account) proof() (lines []string) {
	for _, check := range a.Checks {
		if check.Passed {
			lines = append(lines, fmt.Sprintf("The check `%s` passes.", check.Command))
		}
	}
	if lines == nil {
		lines = []string{"No check has run on it."}
	}
	if n := len(a.Verdicts); n > 0 && a.Verdicts[n-1].Approved {
		lines = append(lines, fmt.Sprintf("A reviewing agent (%s) approved it in review %d.", a.Verdicts[n-1].Agent, n))
	}
	return append(lines, a.Proof.Sentences()...)
}

func (a Account) caveats() (lines []string) {
	if len(a.Verdicts) == 0 {
		lines = append(lines, "No agent has reviewed it.")
	}
	for _, check := range a.Checks {
		if check.Flaky {
			lines = append(lines, fmt.Sprintf("The check `%s` passed only at its second try.", check.Command))
		}
	}
	for _, finding := range a.Findings {
		lines = append(lines, finding.Text)
	}
	for _, c := range a.Comments {
		if c.Kept() {
			lines = append(lines, fmt.Sprintf("Left for later (%s): %s %s", c.Severity, c.File, c.Text))
		} else if c.Round > 0 && c.Answer != nil && !c.Answer.Fixed {
			lines = append(lines, fmt.Sprintf("The author disputed %q: %s", phrase.Clip(c.Text, maxItem/2), c.Answer.Text))
		}
	}
	return lines
}

func list(items []string) string {
	var lines []string
	for _, item := range items[:min(len(items), maxItems)] {
		lines = append(lines, "- "+inert(strings.Join(strings.Fields(item), " "), live(), maxItem))
	}
	if len(items) > maxItems {
		lines = append(lines, fmt.Sprintf("- … and %d more", len(items)-maxItems))
	}
	return strings.Join(lines, "\n")
}
