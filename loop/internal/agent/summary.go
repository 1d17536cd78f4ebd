package agent

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"taskwarden/loop/api"
)

// Status is an agent's own word on its work.
type Status string

// The statuses of a summary.
const (
	Completed Status = "completed"
	Partial   Status = "partial"
	Failed    Status = "failed"
	// Blocked asks the user the question in Summary.Notes.
	Blocked Status = "blocked"
)

// Criteria counts a task's completion criteria.
type Criteria struct {
	Total  int `json:"total"`
	Met    int `json:"met"`
	Failed int `json:"failed"`
}

// Summary ends every phase that may change the tree.
type Summary struct {
	TaskID        string       `json:"taskId"`
	Status        Status       `json:"status"`
	FilesCreated  []string     `json:"filesCreated,omitempty"`
	FilesModified []string     `json:"filesModified,omitempty"`
	BuildStatus   string       `json:"buildStatus,omitempty"`
	Criteria      Criteria     `json:"acceptanceCriteria,omitzero"`
	Errors        []string     `json:"errors,omitempty"`
	Notes         string       `json:"notes,omitempty"`
	CommitMessage string       `json:"commitMessage,omitempty"`
	Answers       []api.Answer `json:"answers,omitempty"`
	// Split is a list of smaller tasks, as in a plan, for a task that is too big.
	Split json.RawMessage `json:"split,omitempty"`
}

// Shortfall says in what the work is unfinished by the agent's own account. It
// is empty for a summary that claims success.
func (s Summary) Shortfall() string {
	switch c := s.Criteria; {
	case s.Status != Completed:
		reasons := strings.TrimSpace(strings.Join(s.Errors, "; ") + " " + s.Notes)
		return strings.TrimSuffix(fmt.Sprintf("the agent reported %q: %s", s.Status, head(reasons, maxDetail)), ": ")
	case c.Failed > 0 || c.Met < c.Total:
		return fmt.Sprintf("the agent met %d of %d criteria and failed %d", c.Met, c.Total, c.Failed)
	}
	return ""
}

// Verdict ends a review. Its comments are not numbered yet.
type Verdict struct {
	Approved bool
	Comments []api.Comment
}

var errOtherTask = errors.New("it names another task")

func parseSummary(body []byte, task string) (*Summary, error) {
	var s Summary
	if err := json.Unmarshal(body, &s); err != nil {
		return nil, err
	}
	s.Status = Status(word(string(s.Status)))
	if split := string(canonical(s.Split)); split == "null" || split == "[]" {
		s.Split = nil
	}
	switch {
	case task != "" && s.TaskID == "":
		return nil, fmt.Errorf("it lacks \"taskId\": %q", task)
	case namesOther(s.TaskID, task):
		return nil, fmt.Errorf("%w, %q in place of %q", errOtherTask, head(s.TaskID, 80), task)
	case !slices.Contains([]Status{Completed, Partial, Failed, Blocked}, s.Status):
		return nil, fmt.Errorf("its status is %q, not completed, partial, failed or blocked", head(string(s.Status), 80))
	}
	return &s, nil
}

func parseVerdict(body []byte, task string) (*Verdict, error) {
	var raw struct {
		TaskID   string
		Verdict  string
		Comments []struct {
			File, Severity, Text string
			Line                 int
		}
	}
	if err := json.Unmarshal(body, &raw); err != nil {
		return nil, err
	}
	if namesOther(raw.TaskID, task) {
		return nil, errOtherTask
	}
	said := word(raw.Verdict)
	if said != "approve" && said != "changes" {
		return nil, fmt.Errorf("its verdict is %q, not approve or changes", head(raw.Verdict, 80))
	}
	verdict := Verdict{Approved: said == "approve"}
	for i, c := range raw.Comments {
		if strings.TrimSpace(c.Text) == "" {
			return nil, fmt.Errorf("its comment %d has no text", i+1)
		}
		severity := api.Severity(word(c.Severity))
		if !slices.Contains([]api.Severity{api.Blocker, api.Major, api.Minor, api.Nit}, severity) {
			severity = api.Major // An unknown weight must not pass for a nit.
		}
		verdict.Approved = verdict.Approved && severity == api.Nit
		verdict.Comments = append(verdict.Comments,
			api.Comment{File: c.File, Line: max(c.Line, 0), Severity: severity, Text: c.Text})
	}
	if !verdict.Approved && len(verdict.Comments) == 0 {
		return nil, errors.New("it asks for changes but has no comment that says which")
	}
	return &verdict, nil
}

func namesOther(named, task string) bool {
	return named != "" && task != "" && word(named) != word(task)
}

func word(s string) string { return strings.ToLower(strings.TrimSpace(s)) }
