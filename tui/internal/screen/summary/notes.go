package summary

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"taskwarden/loop/api"
	"taskwarden/taskw"
	"taskwarden/tui/internal/text"
)

// Comment gives a comment and what became of it in one line, as "file:line: text" if it has a place.
func Comment(c api.Comment) string {
	fate := "open"
	switch {
	case c.Kept():
		fate = "left for later"
	case c.Answer != nil && c.Answer.Fixed:
		fate = "fixed"
	case c.Answer != nil:
		fate = "disputed: " + c.Answer.Text
	}
	return prose(fmt.Sprintf("%s%s: %s (%s)", at(c.File, c.Line), c.Severity, c.Text, fate))
}

// Finding gives a finding in one line, as "file:line: text" if it is about a file of the repository.
func Finding(f api.Finding) string {
	kind, where := cmp.Or(string(f.Kind), "finding"), at(f.Path, f.Line)
	if path.IsAbs(f.Path) && f.Line == 0 {
		if where = ""; !strings.Contains(f.Text, path.Base(f.Path)) {
			kind += " " + f.Path
		}
	}
	return prose(where + kind + ": " + f.Text)
}

// prose makes one line in which nothing is hidden, since a gate shows it.
func prose(s string) string { return text.Line(text.ExactBlock(s)) }

// at starts a line that vim's quickfix reads. That needs a number, so a whole file has its first line's.
func at(file string, line int) string {
	if file == "" {
		return ""
	}
	return fmt.Sprintf("%s:%d: ", file, max(line, 1))
}

// LeftOver reports a comment that no change has answered.
func LeftOver(c api.Comment) bool { return c.Answer == nil || !c.Answer.Fixed }

// OpenNotes lists a report's findings, and the comments that no change has answered, on work that still stands.
// rename gives each file's name as it is to be printed.
func OpenNotes(report api.Report, rename func(file string) string) (items []Item) {
	// Without eBPF every task has the same gap, which would bury the other findings.
	var gaps []string
	withGap := map[string][]api.Job{}
	for _, job := range slices.Concat(report.Flagged, report.Jobs) {
		if job.Outcome == api.Dropped || slices.Contains(report.Reverted, job.Commit) {
			continue
		}
		for _, finding := range job.Findings {
			finding.Path = rename(finding.Path)
			line := Finding(finding)
			if finding.Kind != api.FoundIncomplete || finding.Policy != api.PolicyNote {
				items = append(items, item(line+source(job)).about(targetOf(job)))
			} else if withGap[line] = append(withGap[line], job); len(withGap[line]) == 1 {
				gaps = append(gaps, line)
			}
		}
		for _, comment := range job.Comments {
			if comment.File = rename(comment.File); LeftOver(comment) {
				items = append(items, item(Comment(comment)+source(job)).about(targetOf(job)))
			}
		}
	}
	for _, line := range gaps {
		jobs, from := withGap[line], source(withGap[line][0])
		if len(jobs) > 1 {
			from = fmt.Sprintf(" [%d tasks]", len(jobs))
		}
		items = append(items, item(line+from).about(targetOf(jobs[0])))
	}
	return items
}

// source names the job that a line is from.
func source(job api.Job) string {
	return text.Line(" [" + cmp.Or(Short(job.Commit), taskw.ShortID(job.Task), job.Title) + "]")
}

// Dependents names up to most landed tasks that may need a change, under a line that says so. It is empty if there are none.
func Dependents(all []api.Dependent, most int) (lines []string) {
	for i, d := range all {
		switch i {
		case 0:
			lines = append(lines, "Landed work that may need it:")
		case most:
			return append(lines, fmt.Sprintf("  and %d more", len(all)-most))
		}
		why := "depends on it"
		if d.File != "" {
			why = "changed " + d.File + " later"
		}
		lines = append(lines, text.Line(fmt.Sprintf("  %s %s: %s", Short(d.Commit), why, d.Title)))
	}
	return lines
}

// Unread lists commits as the screen does, for output that is no terminal.
func Unread(list api.Unread) Summary {
	sections := []Section{{Heading: "Unread, riskiest first"}, {Heading: "Read"}}
	var counts [2]int
	for _, landing := range list.Landings {
		details := []string{text.Join(Stat(landing.Stat), text.Join(landing.Doubts...))}
		for _, other := range landing.Alike {
			details = append(details, "alike: "+Short(other.Commit)+" "+other.Title)
		}
		at := 0
		if landing.Read {
			at = 1
		}
		sections[at].Items = append(sections[at].Items, item(Short(landing.Commit)+" "+landing.Title, details...))
		counts[at] += 1 + len(landing.Alike)
	}
	return Summary{Title: "Commits", Totals: fmt.Sprintf("%d unread · %d read", counts[0], counts[1]), Sections: filled(sections)}
}
