package debt

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"taskwarden/loop/internal/project/config"
	"taskwarden/loop/internal/sys/lazy"

	"taskwarden/loop/api"
)

var errNotSARIF = errors.New("not SARIF")

// These types have the parts of SARIF 2.1.0 that decide what a finding is. An index is nil or -1 where there is none.
type (
	sarifRun struct {
		Tool struct {
			Driver     sarifComponent
			Extensions []sarifComponent
		}
		Invocations []sarifInvocation
		// Results is nil, not empty, if the tool did not get to scan.
		Results   []sarifResult
		Artifacts []struct{ Location sarifArtifact }
		Bases     map[string]sarifArtifact            `json:"originalUriBaseIds"`
		External  struct{ Results []json.RawMessage } `json:"externalPropertyFileReferences"`
	}
	sarifComponent struct {
		Name     string
		Rules    []sarifRule
		Messages map[string]sarifMessage `json:"globalMessageStrings"`
	}
	sarifRule struct {
		ID               string
		ShortDescription sarifMessage
		Messages         map[string]sarifMessage `json:"messageStrings"`
		Default          struct{ Level string }  `json:"defaultConfiguration"`
		Properties       struct {
			Tags  []string
			Score json.RawMessage `json:"security-severity"`
		}
	}
	sarifReference struct {
		ID            string
		Index         *int
		ToolComponent *struct {
			Name  string
			Index *int
		}
	}
	sarifInvocation struct {
		Successful    *bool               `json:"executionSuccessful"`
		Execution     []sarifNotification `json:"toolExecutionNotifications"`
		Configuration []sarifNotification `json:"toolConfigurationNotifications"`
		Overrides     []struct {
			Descriptor    sarifReference
			Configuration struct{ Level string }
		} `json:"ruleConfigurationOverrides"`
	}
	sarifNotification struct {
		Level   string
		Message sarifMessage
	}
	sarifResult struct {
		RuleID, Level, Kind, BaselineState string
		RuleIndex                          *int
		Rule                               sarifReference
		Message                            sarifMessage
		Suppressions                       []sarifSuppression
		AnalysisTarget                     sarifArtifact
		Locations                          []struct {
			PhysicalLocation struct {
				ArtifactLocation sarifArtifact
				Region           struct{ StartLine int }
			}
		}
	}
	sarifSuppression struct{ Status string }
	sarifMessage     struct {
		Text, Markdown, ID string
		Arguments          []string
	}
	sarifArtifact struct {
		URI, URIBaseID string
		Index          *int
	}
)

// readSARIF reads logs that may have lines of chatter around them. gap says why
// findings may be missing, and exists whether the branch has a file.
func readSARIF(output string, exists func(string) bool) (findings []api.DebtItem, gap string, err error) {
	output = strings.TrimSpace(output)
	if !strings.HasPrefix(output, "{") && !strings.HasPrefix(output, "[{") {
		start := strings.Index(output, "\n{")
		if start < 0 || !strings.Contains(output[start:], `"runs"`) {
			return nil, "", errNotSARIF
		}
		output = output[start:]
	}
	// A command that scans folder by folder prints a log for each.
	for first := true; first || strings.Contains(output, `"runs"`); first = false {
		var log struct {
			Version string
			Runs    []sarifRun
		}
		if !first {
			output = output[max(0, strings.IndexByte(output, '{')):]
		}
		decoder := json.NewDecoder(strings.NewReader(output))
		err = decoder.Decode(&log)
		switch {
		case log.Runs != nil && log.Version != "" && !strings.HasPrefix(log.Version, "2.1"):
			return nil, "", fmt.Errorf("it printed SARIF %.20s; have it print version 2.1.0", log.Version)
		case err != nil || log.Runs == nil:
			return nil, "", errors.New(`it printed JSON that is not a whole SARIF log; have it print SARIF or "file:line: text"`)
		case len(log.Runs) == 0:
			gap = cmp.Or(gap, "its log has no run")
		}
		for _, run := range log.Runs {
			gap = cmp.Or(gap, run.gap())
			for _, result := range run.Results {
				if result.isDebt() {
					findings = append(findings, run.finding(result, exists))
				}
			}
		}
		output = output[decoder.InputOffset():]
	}
	return findings, gap, nil
}

// gap says why the run's results are not all that there is to find, or is "".
func (run sarifRun) gap() string {
	for _, invocation := range run.Invocations {
		for _, note := range slices.Concat(invocation.Execution, invocation.Configuration) {
			if note.Level == "error" {
				return "its log reports an error: " + clip(note.Message.Text, maxSnippet)
			}
		}
		if invocation.Successful != nil && !*invocation.Successful {
			return "its log says that the scan was not successful"
		}
	}
	switch {
	case run.External.Results != nil:
		return "its log keeps results in other files"
	case run.Results == nil:
		return `its log has no "results", so nothing was scanned`
	}
	return ""
}

func (r sarifResult) isDebt() bool {
	disputed := slices.ContainsFunc(r.Suppressions, func(s sarifSuppression) bool { return s.Status == "rejected" || s.Status == "underReview" })
	return (len(r.Suppressions) == 0 || disputed) && r.BaselineState != "absent" && !slices.Contains([]string{"pass", "notApplicable", "informational"}, r.Kind)
}

func at[T any](list []T, index *int) (element T, found bool) {
	if index == nil || *index < 0 || *index >= len(list) {
		return element, false
	}
	return list[*index], true
}

// rule returns what a reference means, and the part of the tool that defines it.
func (run sarifRun) rule(ref sarifReference) (sarifRule, sarifComponent) {
	components := append([]sarifComponent{run.Tool.Driver}, run.Tool.Extensions...)
	if named := ref.ToolComponent; named != nil {
		if extension, found := at(run.Tool.Extensions, named.Index); found {
			components = []sarifComponent{extension}
		} else if i := slices.IndexFunc(components, func(c sarifComponent) bool { return c.Name == named.Name }); i >= 0 {
			components = components[i:][:1]
		}
	}
	// A result's id may add one step to that of its rule, as in "C1/2".
	ids := []string{ref.ID, path.Dir(ref.ID)}
	if rule, found := at(components[0].Rules, ref.Index); found && (ref.ID == "" || slices.Contains(ids, rule.ID)) {
		return rule, components[0]
	}
	for _, id := range ids {
		for _, component := range components {
			for i := range component.Rules {
				if component.Rules[i].ID == id {
					return component.Rules[i], component
				}
			}
		}
	}
	return sarifRule{}, components[0]
}

var (
	placeholder = lazy.Regexp(`\{\{|\}\}|\{\d+\}`)
	// relatedLink points to another location of the result.
	relatedLink = lazy.Regexp(`\[([^\]]*)\]\(\d+\)`)
)

func (m sarifMessage) text(rule sarifRule, component sarifComponent) string {
	text := cmp.Or(m.Text, m.Markdown, rule.Messages[m.ID].Text, component.Messages[m.ID].Text, rule.ShortDescription.Text)
	// Tools quote code with its braces as they are, where they use no placeholders.
	if m.ID != "" || m.Arguments != nil {
		text = placeholder().ReplaceAllStringFunc(text, func(written string) string {
			index, err := strconv.Atoi(strings.Trim(written, "{}"))
			if err != nil {
				return written[:1]
			}
			argument, _ := at(m.Arguments, &index)
			return clip(cmp.Or(argument, written), maxSnippet)
		})
	}
	return relatedLink().ReplaceAllString(text, "$1")
}

// file resolves a location against its bases. A scanner in a container knows
// the tree by another path, so the first that the branch has counts.
func (run sarifRun) file(artifact sarifArtifact, exists func(string) bool) (file string) {
	if listed, found := at(run.Artifacts, artifact.Index); found && artifact.URI == "" {
		artifact = listed.Location
	}
	steps := []string{uriPath(artifact.URI)}
	for len(steps) <= len(run.Bases) && artifact.URIBaseID != "" && !path.IsAbs(steps[0]) {
		artifact = run.Bases[artifact.URIBaseID]
		steps = slices.Insert(steps, 0, path.Join(uriPath(artifact.URI), steps[0]))
	}
	return steps[max(0, slices.IndexFunc(steps, exists))]
}

// uriPath also takes a path that a tool has not escaped.
func uriPath(uri string) string {
	if rest, isFile := strings.CutPrefix(uri, "file:"); isFile {
		uri = strings.TrimPrefix(strings.TrimPrefix(rest, "//localhost"), "//")
	}
	if plain, err := url.PathUnescape(uri); err == nil {
		return plain
	}
	return uri
}

func (run sarifRun) finding(r sarifResult, exists func(string) bool) api.DebtItem {
	r.Rule.ID, r.Rule.Index = cmp.Or(r.Rule.ID, r.RuleID), cmp.Or(r.Rule.Index, r.RuleIndex)
	rule, component := run.rule(r.Rule)
	level := rule.Default.Level
	for _, invocation := range run.Invocations {
		for _, override := range invocation.Overrides {
			if overridden, _ := run.rule(override.Descriptor); rule.ID != "" && overridden.ID == rule.ID {
				level = cmp.Or(override.Configuration.Level, level)
			}
		}
	}
	if r.Kind != "" && r.Kind != "fail" {
		level = "none"
	}
	title := strings.Trim(cmp.Or(r.Rule.ID, rule.ID)+": "+r.Message.text(rule, component), ": ")
	f := api.DebtItem{Title: cmp.Or(title, "a finding without a message"), Description: title, Severity: levels[word(cmp.Or(r.Level, level))]}
	if len(r.Locations) > 0 {
		place := r.Locations[0].PhysicalLocation
		f.File, f.Line = run.file(place.ArtifactLocation, exists), max(place.Region.StartLine, 0)
	}
	f.File = cmp.Or(f.File, run.file(r.AnalysisTarget, exists), ".")
	if slices.ContainsFunc(rule.Properties.Tags, func(tag string) bool { return word(tag) == "security" }) {
		f.Category = "security"
	}
	if score, err := strconv.ParseFloat(strings.Trim(string(rule.Properties.Score), `"`), 64); err == nil {
		f.Category, f.Severity = "security", "low"
		// These are the lowest CVSS scores for critical, high and medium.
		if band := slices.IndexFunc([]float64{9, 7, 4}, func(least float64) bool { return score >= least }); band >= 0 {
			f.Severity = config.DebtSeverities[band]
		}
	}
	return f
}
