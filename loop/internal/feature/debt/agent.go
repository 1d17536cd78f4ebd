package debt

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"taskwarden/loop/internal/project/config"
	"taskwarden/taskw/jsonedit"

	"taskwarden/loop/api"
)

// sweepGoal tells the sweep's agent what to look for.
const sweepGoal = "Look for security holes, weak or missing types, needless complexity, and outdated, unused or risky dependencies. " +
	"TODO and FIXME comments and the linters' findings are collected already.\n\n" +
	"Check each known item that has a DEBT id against the code. If one has been fixed, put its id in `resolved`."

// Known lists what the agent need not report: first the items that it is to
// check, then the scanners' findings. landed says whether a task's fix is on the branch.
func (s *Scan) Known(m *Manifest, landed func(task string) bool) (known []string) {
	describe := func(it *Item) string { return strings.TrimSpace(placeOf(it.DebtItem) + " " + it.Title) }
	for _, it := range m.Open() {
		if !s.scanned(it) && !s.gone(it, landed) {
			it := *it
			s.relocate(&it)
			known = append(known, it.ID+" "+describe(&it))
		}
	}
	for _, it := range m.Items {
		if !it.outstanding() && it.Status != resolved && !s.scanned(it) {
			known = append(known, describe(it))
		}
	}
	for _, it := range s.found {
		known = append(known, describe(it))
	}
	return known
}

// The words that models use in place of the manifest's.
var (
	effortWords   = map[string]string{"small": "low", "large": "high"}
	categoryWords = map[string]string{"dependency": "dependencies", "todo": "todos", "type": "types", "tests": "testing"}
)

// Reported takes the agent's block. After an error, nothing of it is taken.
func (s *Scan) Reported(block []byte) error {
	var body struct {
		Items    *[]json.RawMessage
		Resolved []string
	}
	if err := json.Unmarshal(block, &body); err != nil || body.Items == nil {
		return errors.New(`it needs "items", a list of objects that may be empty, and "resolved" must be a list of ids`)
	}
	var findings []api.DebtItem
	var problems []string
	for i, entry := range *body.Items {
		given := itemOf(objectOf(jsonedit.Value(entry)))
		if s.inSubmodule(given.File) {
			continue
		}
		f := api.DebtItem{
			ID: given.ID, Title: given.Title, Description: given.Description, SuggestedFix: given.SuggestedFix, File: s.local(given.File), Line: given.Line,
			Severity: given.Severity, Effort: cmp.Or(effortWords[given.Effort], given.Effort, "medium"),
			Category: cmp.Or(categoryWords[given.Category], given.Category),
		}
		if !slices.Contains(config.DebtCategories, f.Category) {
			f.Category = "complexity"
		}
		err := cmp.Or(config.CheckWord("its severity", cmp.Or(f.Severity, "missing"), config.DebtSeverities), config.CheckWord("its effort", f.Effort, config.DebtEfforts))
		switch {
		case clip(f.Title, maxTitle) == "":
			err = errors.New("it has no title")
		case f.File == "" && given.File != "":
			err = fmt.Errorf("its file %.200q is not on the branch; give a path from the top folder", given.File)
		}
		if err != nil {
			problems = append(problems, fmt.Sprintf("item %d (%.60q): %v", i+1, f.Title, err))
		}
		findings = append(findings, f)
	}
	if problems != nil {
		return errors.New(strings.Join(problems, "; "))
	}
	s.add(sourceAgent, findings)
	// What an agent does not mention is not thereby fixed.
	delete(s.whole, sourceAgent)
	for _, id := range body.Resolved {
		s.mended = append(s.mended, word(id))
	}
	return nil
}
