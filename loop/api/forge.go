package api

import "fmt"

// Synced says what a round with the forge has done.
type Synced struct {
	// Did has a line for each change, and Ignored one for each thing on the forge that was not acted on, such as a stranger's label.
	Did     []string `json:"did"`
	Ignored []string `json:"ignored,omitempty"`
	// Problems are what could not be done. The next round tries again.
	Problems []string `json:"problems,omitempty"`
}

// Sync does one round with the forge.
const Sync Method[None, Synced] = "sync"

// PullRequest is a job's, as it was last seen. Number is 0 until the forge has it.
type PullRequest struct {
	Number int    `json:"number,omitempty"`
	URL    string `json:"url,omitempty"`
	// State is a few words, such as "CI runs" or "merged".
	State string `json:"state"`
}

// Name reads like "#12".
func (p *PullRequest) Name() string {
	if p.Number == 0 {
		return "pull request"
	}
	return fmt.Sprint("#", p.Number)
}

// Summary reads like "PR #12 CI runs", as a task's number has a # too. It is empty for nil.
func (p *PullRequest) Summary() string {
	switch {
	case p == nil:
		return ""
	case p.Number == 0:
		return p.Name() + " " + p.State
	}
	return "PR " + p.Name() + " " + p.State
}

// Link is the URL, or "" for nil.
func (p *PullRequest) Link() string {
	if p == nil {
		return ""
	}
	return p.URL
}
