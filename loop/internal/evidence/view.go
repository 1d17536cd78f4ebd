package evidence

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/sys/lazy"
)

// View puts together a job's evidence from its journal. recent names the
// journals of the project's latest jobs, oldest first, to find what they all read.
func View(job api.Job, journal string, recent []string) (api.Evidence, error) {
	records, err := readJournal(journal)
	if err != nil {
		return api.Evidence{}, err
	}
	view := api.Evidence{
		Version: api.Version, Job: job.ID, Task: job.Task, Title: job.Title, Approvals: job.Approvals,
		Complete: gapIn(records) == "", Runs: []api.TracedRun{}, Findings: job.Findings, Proof: job.Proof,
	}
	for _, r := range records {
		view.Runs = append(view.Runs, r.TracedRun)
	}
	// The findings of a run that still goes on have not reached the job yet.
	if last := len(records) - 1; last >= 0 && !records[last].Ended {
		view.Findings = Merge(view.Findings, records[last].Findings)
		if span := len(job.Timeline) - 1; span >= 0 && job.Timeline[span].End.IsZero() {
			view.Runs[last].Gap = gapRunning
		}
	}
	view.Findings = gravestFirst(view.Findings)
	view.Waste = timeSpent(job.Timeline, view.Runs, time.Now())
	view.Waste.Rereads = rereads(recent)
	return view, nil
}

// gapIn returns the latest gap in a job's evidence, or "". Of the diffs, only the last counts.
func gapIn(records []record) string {
	if len(records) == 0 {
		return gapAbsent
	}
	checkedSince := false
	for _, r := range slices.Backward(records) {
		if r.Gap != "" && (r.Gap != gapCutDiff || !checkedSince) {
			return r.Gap
		}
		checkedSince = checkedSince || r.Step == api.StepChecks
	}
	return ""
}

// The bounds of a digest, in bytes.
const (
	digestFindings = 2000
	digestCommands = 1500
	digestLine     = 240
)

const digestPerKind = 2

// onlyLooks is a command with which an author finds its way. It tells a reviewer nothing.
var onlyLooks = lazy.Regexp(`^(ls|pwd|cat|head|tail|wc|nl|tree|find|fd|[ef]?grep|rg|sort|uniq|cut|tr|stat|file|which|echo|printf|true|sleep|date|dirname|basename|` +
	`sed -n|git (status|diff|log|show|grep|ls-files|blame|rev-parse))( |$)`)

// Digest tells a reviewer, in under 4 KiB, the gravest findings and the latest
// commands that the change's author ran.
func Digest(findings []api.Finding, journal string) string {
	records, _ := readJournal(journal) // What cannot be read shows as a gap.
	var found, ran []string
	gap := gapIn(records)
	for _, r := range slices.Backward(records) {
		if r.Step == api.StepReview || r.Step == api.StepChecks {
			continue
		}
		for _, command := range slices.Backward(r.Commands) {
			// A shell's own line is mostly its agent's boilerplate, and what it ran is listed.
			program, args, _ := strings.Cut(command.Line, " ")
			boilerplate := slices.Contains(shells, program) && strings.HasPrefix(args, "-")
			if line := outcome(command) + ": " + command.Line; !command.Inner && !boilerplate && !onlyLooks().MatchString(command.Line) && !slices.Contains(ran, line) {
				ran = append(ran, line)
			}
		}
	}
	// A flood of one kind goes after the first few of every other.
	var rest []string
	perKind := map[api.FindingKind]int{}
	for _, f := range gravestFirst(findings) {
		if line := fmt.Sprintf("%s: %s", f.Kind, f.Text); perKind[f.Kind] >= digestPerKind {
			rest = append(rest, line)
		} else if f.Text != gap {
			found = append(found, line)
		}
		perKind[f.Kind]++
	}
	found = append(found, rest...)
	if gap == "" && len(found) == 0 {
		gap = "The trace is whole, and shows nothing out of the ordinary."
	}
	digest := gap + "\n" + section("Findings", found, digestFindings) + section("Commands that the author ran, the latest first", ran, digestCommands)
	return strings.TrimSpace(digest)
}

func outcome(command api.Executed) string {
	if command.Status == nil {
		return "no exit seen"
	}
	return fmt.Sprintf("exit %d", *command.Status)
}

func section(title string, lines []string, limit int) string {
	if len(lines) == 0 {
		return ""
	}
	text := title + ":\n"
	for i, line := range lines {
		if line = "- " + clip(line, digestLine) + "\n"; len(text)+len(line) > limit {
			return text + fmt.Sprintf("- and %d more\n", len(lines)-i)
		}
		text += line
	}
	return text
}
