package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"taskwarden/loop/internal/sys/lazy"
	"taskwarden/taskw"
)

// Reference is a link to an issue or a pull request, which share their numbers.
type Reference struct {
	// Link and Repository, which reads "OWNER/NAME", are in lower case.
	Link, Repository string
	Number           int
}

var referenceLink = lazy.Regexp(`/([^/]+/[^/]+)/(?:issues|pulls?)/(\d{1,9})$`)

// References lists the issues, on any forge, that another program has made a task from.
func References(task taskw.Task) (all []Reference) {
	if !task.Imported() {
		return nil
	}
	for _, link := range slices.Compact(slices.Sorted(slices.Values(Links(task)))) {
		if m := referenceLink().FindStringSubmatch(link); m != nil {
			number, _ := strconv.Atoi(m[2]) // It has few enough digits.
			all = append(all, Reference{link, m[1], number})
		}
	}
	return all
}

// Doubt says why a task that was made from the reference needs a gate, or is "". The issue is the one
// that the forge has under its number, and other the key of another task that stands for that, if any.
func (r Reference) Doubt(issue Issue, byTeam bool, other string) string {
	switch {
	case !strings.EqualFold(issue.URL, r.Link):
		return "the forge has no " + r.Link
	case !byTeam:
		return fmt.Sprintf("#%d is by %.40s, who has no write access", r.Number, cmp.Or(issue.Author, "someone unknown"))
	case other != "":
		return fmt.Sprintf("#%d has the task %s already", r.Number, taskw.ShortID(other))
	}
	return ""
}
