package rules

import (
	"slices"
	"strings"
	"time"
)

// Tracked is what the ledger keeps of a job's pull request. It is there before anything is sent, and outlasts the job until nothing is owed.
type Tracked struct {
	Job    int    `json:"job"`
	Branch string `json:"branch"`
	// Began is before any pull request of the branch.
	Began time.Time `json:"began"`
	// Shared is the last commit of the branch that both we and the forge have had, and Since when that came about.
	Shared string    `json:"shared,omitempty"`
	Since  time.Time `json:"since,omitzero"`
	// Number is 0 until it is known. Former has those that were closed for good.
	Number int   `json:"number,omitempty"`
	Former []int `json:"former,omitempty"`
	// Text is the digest of the title and the body as we last wrote them.
	Text string `json:"text,omitempty"`
	// Asks are all that its agent was sent, and Rounds counts how often since a person last allowed more.
	Asks   []Ask `json:"asks,omitempty"`
	Rounds int   `json:"rounds,omitempty"`
	// Closed says that the job was held because it was closed, so a job that goes on wants it open again.
	Closed bool `json:"closed,omitempty"`
	// Queued is the head that was handed to the forge's merge queue.
	Queued string `json:"queued,omitempty"`
}

// Find picks the branch's pull request from those that the forge has, or gives nil.
func (t Tracked) Find(pulls []Pull) (found *Pull) {
	for _, pull := range pulls {
		if !slices.Contains(t.Former, pull.Number) && (found == nil || pull.Open && !found.Open) {
			found = &pull
		}
	}
	return found
}

// Diverted reports whether a person has pointed it at another branch than the work's target or a dependency's.
func (p Pull) Diverted(target string) bool {
	return p.Base != target && !strings.HasPrefix(p.Base, "taskwarden/")
}

// TextOf is the digest of a title and a body, which forges trim and give other line ends.
func TextOf(title, body string) string {
	return Digest(strings.TrimSpace(title), strings.TrimSpace(strings.ReplaceAll(body, "\r\n", "\n")))
}

// Change is the edit that makes a pull request what is wanted. A text that a person has edited is theirs from then on.
func (t Tracked) Change(pull Pull, wanted Draft) (change Draft) {
	if has := TextOf(pull.Title, pull.Body); has == t.Text && has != TextOf(wanted.Title, wanted.Body) {
		change.Title, change.Body = wanted.Title, wanted.Body
	}
	return change
}

// CIGrace is how long a commit without any check is given to get one.
const CIGrace = 2 * time.Minute

// Standing is all that bears on a merge, for an open pull request whose head has passed here.
type Standing struct {
	Tracked
	Pull   Pull
	Checks []Check
	// Remarks are those of people with write access.
	Remarks []Remark
	// After names the tasks that must be done first.
	After []string
	// Target is the branch that the work has passed for.
	Target string
	Now    time.Time
}

// The states that the rules and the rounds both name.
const (
	AwaitsReview = "awaits review"
	InMergeQueue = "sent to the merge queue"
)

// State says in a few words what it waits for, and whether the forge may be asked to merge it.
func (s Standing) State() (state string, mayMerge bool) {
	has := func(result Result) bool {
		return slices.ContainsFunc(s.Checks, func(c Check) bool { return c.Result == result })
	}
	verdicts := s.verdicts()
	switch {
	case has(Failed):
		return "CI failed", false
	case has(Running):
		return "CI runs", false
	case verdicts[AsksChanges]:
		return "changes requested", false
	case s.Pull.Draft:
		return "draft", false
	case s.Pull.Diverted(s.Target):
		return "a person has moved it to " + s.Pull.Base, false
	case s.After != nil:
		return "after " + strings.Join(s.After, ", "), false
	case s.Queued == s.Shared:
		return InMergeQueue, false
	}
	// The forge may lag behind a push, and CI behind the forge.
	mayMerge = s.Pull.Head == s.Shared && (len(s.Checks) > 0 || s.Now.Sub(s.Since) >= CIGrace)
	if verdicts[Approves] {
		return "approved", mayMerge
	}
	return AwaitsReview, mayMerge
}

// verdicts has each reviewer's last.
func (s Standing) verdicts() map[Verdict]bool {
	last := map[string]Remark{}
	for _, r := range s.Remarks {
		if r.Verdict != "" && !r.At.Before(last[r.Author].At) {
			last[r.Author] = r
		}
	}
	given := map[Verdict]bool{}
	for _, r := range last {
		given[r.Verdict] = given[r.Verdict] || !r.Settled
	}
	return given
}
