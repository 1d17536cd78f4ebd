package debt

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"taskwarden/loop/internal/project/config"
	"taskwarden/loop/internal/sys/lazy"
	"taskwarden/loop/internal/sys/phrase"
	"taskwarden/loop/internal/worker"

	"taskwarden/loop/api"
	"taskwarden/taskw/textfile"
)

// maxOutput bounds what a linter may print, in bytes.
const maxOutput = 32 << 20

// Linted takes a linter's findings. Linters fail when they find something, so
// only a failure without any finding counts as one.
func (s *Scan) Linted(l config.Linter, out worker.Output) {
	stdout, stderr := textfile.Decode(string(out.Stdout)), textfile.Decode(string(out.Stderr))
	findings, gap, err := readSARIF(stdout, func(file string) bool { return s.local(file) != "" })
	if errors.Is(err, errNotSARIF) {
		findings, err = slices.Concat(readLines(stdout), readLines(stderr)), nil
		// A clean scan prints a log too, so with "|| true" this is all that shows of a crash.
		if findings == nil && asksForSARIF().MatchString(l.Run) {
			gap = "it printed no SARIF log"
		}
	}
	// The shell gives 126 or more for a program that was killed or never ran.
	if out.Exit < 0 || out.Exit >= 126 {
		gap = cmp.Or(gap, fmt.Sprint("it ended with status ", out.Exit))
	}
	reported := len(findings)
	inSubmodule := slices.ContainsFunc(findings, func(f api.DebtItem) bool { return s.inSubmodule(f.File) })
	for i := range findings {
		f := &findings[i]
		f.File = s.local(f.File)
		f.Category, f.Effort = cmp.Or(word(l.Category), f.Category, "complexity"), cmp.Or(word(l.Effort), "low")
		f.Severity = cmp.Or(word(l.Severity), f.Severity, "medium")
		if len(f.Title) <= maxTitle && f.Description == f.Title {
			f.Description = ""
		}
	}
	findings = slices.DeleteFunc(findings, func(f api.DebtItem) bool { return f.File == "" })
	said := clip(stderr+" "+stdout, maxSnippet)
	silent := len(findings) == 0 && !inSubmodule
	switch {
	case err != nil:
	case silent && out.Exit != 0:
		err = fmt.Errorf("it ended with status %d and named no file of the branch: %s", out.Exit, said)
	case silent && reported > 0:
		err = fmt.Errorf("it named no file of the branch; have it print paths from the top folder: %s", said)
	default:
		if s.add(l.Source(), findings); gap != "" {
			s.whole[l.Source()] = false
			s.Problems = append(s.Problems, fmt.Sprintf("the linter %q failed, so none of its items counts as fixed: %s", cmp.Or(l.Name, l.Run), gap))
		}
		return
	}
	s.Failed(l, err)
}

// Failed notes a linter without a result. Its items stay as they are.
func (s *Scan) Failed(l config.Linter, err error) {
	s.whole[l.Source()] = false
	s.Problems = append(s.Problems, fmt.Sprintf("the linter %q failed, so its items are unchanged: %s", cmp.Or(l.Name, l.Run), strings.TrimSuffix(err.Error(), ": ")))
}

var (
	// asksForSARIF is an option or its value, and not a file's ending.
	asksForSARIF = lazy.Regexp(`(?i)[\s=/-]sarif(?:$|[\s;|&)])|\.sarif\.path[ =]stdout`)
	findingLine  = lazy.Regexp(`^([^\s:][^:]*):(\d{1,9})(?::\d+)?(?::\s*|\s+)(\S.*)$`)
	levelWord    = lazy.Regexp(`(?i)^(error|warning|note|info)(?:\[[^\]]*\])?:`)
	levels       = map[string]string{"error": "high", "warning": "medium", "note": "low", "info": "low", "none": "low"}
)

// readLines reads "file:line: text", with or without a column.
func readLines(output string) (findings []api.DebtItem) {
	for line := range strings.Lines(output) {
		line = phrase.Uncoloured(line[:min(len(line), 2*maxText)])
		match := findingLine().FindStringSubmatch(strings.TrimSpace(line))
		if match == nil {
			continue
		}
		f := api.DebtItem{File: match[1], Title: match[3], Description: match[3]}
		f.Line, _ = strconv.Atoi(match[2])
		if level := levelWord().FindStringSubmatch(f.Title); level != nil {
			f.Severity = levels[word(level[1])]
		}
		findings = append(findings, f)
	}
	return findings
}
