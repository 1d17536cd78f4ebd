package summary

import (
	"fmt"
	"strings"

	"taskwarden/loop/api"
	"taskwarden/tui/internal/text"
)

// Directive says in one line how a queued directive is worked, and what it asks.
func Directive(d api.Directive) string {
	job := string(d.Job)
	if d.Gated {
		job += ", gated"
	}
	return text.Line(fmt.Sprintf("%s:%d (%s) %s", d.File, d.Line, job, strings.Join(strings.Fields(d.Text), " ")))
}

// Skipped says in one line what was left as it is, and why.
func Skipped(s api.Skipped) string {
	if s.Line > 0 {
		return text.Line(fmt.Sprintf("%s:%d: %s", s.File, s.Line, s.Why))
	}
	return text.Line(s.File + ": " + s.Why)
}
