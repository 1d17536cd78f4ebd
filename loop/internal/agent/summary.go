package agent

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/sys/phrase"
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
	// ChangedTests are the old tests that are meant to fail on the new code.
	ChangedTests []api.Declaration `json:"changedTests,omitempty"`
	// Split is a list of smaller tasks, as in a plan, for a task that is too big.
	Split json.RawMessage `json:"split,omitempty"`
}

// Shortfall says in what the work is unfinished by the agent's own account. It
// is empty for a summary that claims success.
func (s Summary) Shortfall() string {
	switch c := s.Criteria; {
	case s.Status != Completed:
		reasons := strings.TrimSpace(strings.Join(s.Errors, "; ") + " " + s.Notes)
		return strings.TrimSuffix(fmt.Sprintf("the agent reported %q: %s", s.Status, phrase.Head(reasons, maxDetail)), ": ")
	case c.Failed > 0 || c.Met < c.Total:
		return fmt.Sprintf("the agent met %d of %d criteria and failed %d", c.Met, c.Total, c.Failed)
	}
	return ""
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
		return nil, fmt.Errorf("%w, %q in place of %q", errOtherTask, phrase.Head(s.TaskID, 80), task)
	case !slices.Contains([]Status{Completed, Partial, Failed, Blocked}, s.Status):
		return nil, fmt.Errorf("its status is %q, not completed, partial, failed or blocked", phrase.Head(string(s.Status), 80))
	}
	return &s, nil
}

func namesOther(named, task string) bool {
	return named != "" && task != "" && word(named) != word(task)
}

func word(s string) string { return strings.ToLower(strings.TrimSpace(s)) }
