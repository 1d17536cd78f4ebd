package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"taskwarden/loop/internal/cycle"
	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/taskw"
)

// Every annotation that holds an issue's words starts with one of these. So none can pass
// for a declaration, such as "files:", or for a note of the supervisor's.
const (
	linkLabel = "issue: "
	textLabel = stored.IssueText
)

const (
	// partSize leaves room in an annotation for its label.
	partSize = taskw.MaxText - 160
	// MaxBody bounds an issue's text, in bytes. It holds the longest that GitHub allows.
	MaxBody = 256 << 10
)

// Import is what the ledger keeps of an issue that has a task.
type Import struct {
	Number int    `json:"number"`
	URL    string `json:"url"`
	Task   string `json:"task"`
	// Label is the one that it came by.
	Label string `json:"label"`
	// Text is the digest of the title and the body that the task was given.
	Text string `json:"text"`
	// Withdrawn says that a sync deleted the task. Only such a task comes back with its issue.
	Withdrawn bool `json:"withdrawn,omitempty"`
	// Kept is the job that was held when its issue ended. If that job goes on, a person wants it without the issue.
	Kept int `json:"kept,omitempty"`
}

// Ended says why the issue no longer asks for its task, or is "". The zero Issue is one that the forge does not have.
// Beside the label that it came by, that of today's settings counts.
func (k Import) Ended(issue Issue, label string) string {
	switch {
	case issue.Number != k.Number:
		return "its issue is gone"
	case !issue.Open:
		return "its issue was closed"
	case !issue.Labelled(k.Label) && !issue.Labelled(label):
		return "its issue has lost the label " + k.Label
	}
	return ""
}

// Bars says why the work that was done for the task is not what the issue asks for now, or is "".
func (k Import) Bars(issue Issue, label string) string {
	if why := k.Ended(issue, label); why != "" || k.Text == issue.digest() {
		return why
	}
	return "its issue was edited"
}

// Fate is what becomes of a task whose issue has ended.
type Fate string

// The fates.
const (
	Deleted Fate = "deleted"
	// Held has a person decide, and Spared leaves the task to the one who was asked.
	Held   Fate = "held"
	Spared Fate = "spared"
)

// Fate lets only the team throw work away. job is the task's open one, or nil.
func (k Import) Fate(job *stored.Job, byTeam bool) Fate {
	switch {
	case job != nil && job.ID == k.Kept:
		return Spared
	case byTeam || job == nil || job.Base == "" || k.Kept != 0:
		// The last means that the person who was asked has dropped the work.
		return Deleted
	}
	return Held
}

// Labelled reports whether the issue is open and has the label.
func (i Issue) Labelled(label string) bool {
	return i.Open && slices.ContainsFunc(i.Labels, func(name string) bool { return strings.EqualFold(name, label) })
}

func (i Issue) digest() string { return Digest(i.Title, i.Body) }

// Links lists the issues that a task stands for, in lower case. A link that it only mentions is none of them.
func Links(task taskw.Task) []string {
	links := slices.Clone(task.Links)
	// A description may end in a stranger's title, so it counts only where no attribute says more.
	if at := strings.LastIndex(task.Description, " .. "); at >= 0 && len(links) == 0 && task.Imported() {
		links = append(links, task.Description[at+len(" .. "):])
	}
	for _, note := range task.Annotations {
		if link, ours := strings.CutPrefix(note.Text, linkLabel); ours || task.Imported() && strings.HasPrefix(link, "http") {
			links = append(links, link)
		}
	}
	for i, link := range links {
		links[i] = strings.ToLower(strings.TrimRight(link, "/ "))
	}
	return links
}

// Sighting is an issue with all that is known about it.
type Sighting struct {
	Issue
	// Known is the zero Import for an issue that is new to the ledger, and Task is nil if it has none.
	Known Import
	Task  *taskw.Task
	// ByStranger says that its author has no write access.
	ByStranger bool
	// Project is the queue's and Label the settings'. NewID gives the key for a new task.
	Project, Label string
	NewID          func(description string) string
}

// Outcome is what a sync does about an issue. Without a Did, it does nothing.
type Outcome struct {
	Did    string
	Change taskw.Change
	Keep   Import
}

// Current reports whether an issue that has the label needs nothing, whoever has written or labelled it.
func (s Sighting) Current() bool {
	switch {
	case s.Task == nil:
		// The user has removed its task for good.
		return s.Known.Task != "" && !s.Known.Withdrawn
	case s.Task.Status == taskw.Deleted:
		return !s.Known.Withdrawn
	}
	return s.Task.Status != taskw.Pending || !s.Edited() && !s.Known.Withdrawn
}

// Edited reports whether the issue has other words than its task was given.
func (s Sighting) Edited() bool { return s.Known.Text != s.digest() }

// Wanted is the outcome for an issue that someone with write access has labelled.
func (s Sighting) Wanted() Outcome {
	if s.Current() {
		return Outcome{}
	}
	title := cmp.Or(taskw.CleanText(strings.Join(strings.Fields(s.Title), " ")), fmt.Sprint("Issue ", s.Number))
	if strings.HasPrefix(title, taskw.BugwarriorMark) {
		// Such a title could claim another issue's link, and that issue would get no task of its own.
		title = taskw.CleanText(fmt.Sprintf("Issue %d: %s", s.Number, title))
	}
	o := Outcome{Keep: Import{Number: s.Number, URL: s.URL, Label: s.Label, Text: s.digest()}}
	edited := s.Task == nil || s.Edited()
	switch {
	case s.Task == nil:
		o.Did, o.Change.UUID = "added", s.NewID(title)
		o.Change.Create = &taskw.Task{UUID: o.Change.UUID, Description: title, Project: s.Project, Tags: []string{taskw.TagAgent}}
	case s.Known.Task == "":
		o.Did, o.Change.AddTags = "recognised", []string{taskw.TagAgent}
	case s.Task.Status == taskw.Deleted:
		o.Did, o.Change.Move = "restored", taskw.Reopen
	default:
		o.Did = "updated"
	}
	if edited {
		o.Change.Annotate = s.annotations()
	}
	if s.Task != nil {
		o.Change.UUID = s.Task.UUID
		if edited && !s.Task.Imported() {
			o.Change.Description = &title
		}
	}
	for _, note := range cmp.Or(s.Task, &taskw.Task{}).Annotations {
		if edited && strings.HasPrefix(note.Text, textLabel) && !slices.Contains(o.Change.Annotate, note.Text) {
			o.Change.Denotate = append(o.Change.Denotate, note.Text)
		}
	}
	gate := edited && s.ByStranger
	if gate && o.Change.Create != nil {
		o.Change.Create.Tags = append(o.Change.Create.Tags, taskw.TagGate)
	} else if gate {
		o.Change.AddTags = append(o.Change.AddTags, taskw.TagGate)
	}
	o.Keep.Task = o.Change.UUID
	return o
}

// Unwanted is the outcome for an issue that is closed or gone, or has lost its label.
func (s Sighting) Unwanted(why string) Outcome {
	if s.Task == nil || s.Task.Status != taskw.Pending || s.Known.Withdrawn {
		return Outcome{}
	}
	o := Outcome{Did: "deleted", Keep: s.Known, Change: taskw.Change{UUID: s.Task.UUID, Move: taskw.Delete}}
	// The count makes each such note a new one, which is how the write is told to be missing.
	times := 1
	for _, note := range s.Task.Annotations {
		if strings.HasPrefix(note.Text, taskw.OwnPrefix+"deleted by sync") {
			times++
		}
	}
	o.Keep.Withdrawn, o.Keep.Kept = true, 0
	o.Change.Annotate = []string{cycle.OwnAnnotation(fmt.Sprintf("deleted by sync %d, as %s", times, why))}
	return o
}

// annotations holds the link and the whole body. The digest makes each part a new one
// after an edit, so that the parts stay in order, and a lost write shows.
func (s Sighting) annotations() []string {
	body := s.Body
	if len(body) > MaxBody {
		body = strings.ToValidUTF8(body[:MaxBody], "") + "\n[The rest is left out, as it is over 256 KiB.]"
	}
	body = cmp.Or(strings.TrimSpace(strings.ToValidUTF8(body, "\uFFFD")), "(none)")
	var parts []string
	for len(body) > partSize {
		end := strings.LastIndexByte(body[:partSize], '\n')
		if end < partSize/2 {
			for end = partSize; !utf8.RuneStart(body[end]); {
				end--
			}
		}
		parts, body = append(parts, body[:end]), strings.TrimPrefix(body[end:], "\n")
	}
	parts = append(parts, body)
	notes := []string{taskw.CleanText(linkLabel + s.URL)}
	author := fmt.Sprintf("%.40s", cmp.Or(s.Author, "someone unknown"))
	if s.ByStranger {
		author += ", who has no write access"
	}
	for n, part := range parts {
		label := fmt.Sprintf("%s by %s, version %.6s", textLabel, author, s.digest())
		if len(parts) > 1 {
			label += fmt.Sprintf(", part %d of %d", n+1, len(parts))
		}
		notes = append(notes, taskw.CleanText(label+":\n"+part))
	}
	return notes
}
