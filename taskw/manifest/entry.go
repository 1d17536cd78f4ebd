package manifest

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"taskwarden/taskw"
	"taskwarden/taskw/jsonedit"
)

// The statuses of an entry.
const (
	available  = "available"
	claimed    = "claimed"
	inProgress = "in_progress"
	blocked    = "blocked"
	completed  = "completed"
	abandoned  = "abandoned"
)

// keyOrder says where a key goes that an entry lacks. Whatever the order in which
// keys are added, the result is the same.
var keyOrder = []string{
	"id", "title", "file", "priority", "status", "claimedBy", "claimedAt", "completedAt", "createdAt",
	"dependencies", "blockedBy", "tags", "source", "taskwarden", "annotations",
}

// entry is one task's object in the manifest.
type entry struct {
	jsonedit.List
	indent string
}

// extras is the field "taskwarden": what a task can have and the format has no place for.
type extras struct {
	Project    *string   `json:"project,omitempty"`
	ForPerson  bool      `json:"forPerson,omitempty"`
	Due        time.Time `json:"due,omitzero"`
	Wait       time.Time `json:"wait,omitzero"`
	Scheduled  time.Time `json:"scheduled,omitzero"`
	Brainpower string    `json:"brainpower,omitempty"`
	Estimate   int       `json:"estimate,omitempty"`
	Run        string    `json:"run,omitempty"`
}

func (e *entry) text(key string) string {
	text, _ := e.Get(key).Text()
	return strings.TrimSpace(text)
}

func (e *entry) status() string {
	status := strings.Map(func(r rune) rune {
		if r == '-' || r == ' ' {
			return '_'
		}
		return r
	}, strings.ToLower(e.text("status")))
	if status == "" {
		return available
	}
	return status
}

// time reads a time that is there for information only: a malformed one counts as none.
func (e *entry) time(key string) time.Time { return parseTime(e.text(key)) }

func parseTime(text string) time.Time {
	if text == "" {
		return time.Time{}
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05", time.DateTime, time.DateOnly} {
		if at, err := time.Parse(layout, text); err == nil {
			return at.UTC()
		}
	}
	return time.Time{}
}

func timeValue(at time.Time) jsonedit.Value { return jsonedit.Quote(at.UTC().Format(time.RFC3339)) }

// texts reads a list of texts. One text alone is a list of one, and blank ones do not count.
func texts(value jsonedit.Value) (all []string, ok bool) {
	for _, item := range elements(value).Items {
		text, isText := item.Value.Text()
		if !isText && !item.Value.Unset() {
			return nil, false
		}
		if text = strings.TrimSpace(text); text != "" {
			all = append(all, text)
		}
	}
	return all, true
}

func elements(value jsonedit.Value) jsonedit.List {
	list, ok := value.Array()
	if !ok && !value.Unset() {
		list.Append("", value)
	}
	return list
}

func (e *entry) extras() (x extras, err error) {
	if value := e.Get("taskwarden"); !value.Unset() {
		err = json.Unmarshal([]byte(value), &x)
	}
	return x, err
}

func (e *entry) clone() *entry {
	twin := *e
	twin.Items = slices.Clone(e.Items)
	return &twin
}

func (e *entry) annotations() (notes []taskw.Annotation) {
	for _, item := range elements(e.Get("annotations")).Items {
		if note, ok := annotation(item.Value); ok {
			notes = append(notes, note)
		}
	}
	return notes
}

// annotation reads {"at": …, "text": …}, or a text alone.
func annotation(value jsonedit.Value) (note taskw.Annotation, ok bool) {
	if fields, isObject := value.Object(); isObject {
		note.At, value = (&entry{List: fields}).time("at"), fields.Get("text")
	}
	note.Text, ok = value.Text()
	return note, ok
}

// set gives a key a value. The empty value removes it.
func (e *entry) set(key string, value jsonedit.Value) {
	if e.Index(key) >= 0 || value == "" {
		e.Set(key, value)
		return
	}
	for _, earlier := range slices.Backward(keyOrder[:max(0, slices.Index(keyOrder, key))]) {
		if at := e.Index(earlier); at >= 0 {
			e.Insert(at+1, key, value)
			return
		}
	}
	e.Append(key, value)
}

// editList removes texts from a list and adds others.
func (e *entry) editList(key string, remove, add []string) {
	list, changed := elements(e.Get(key)), false
	var kept []string
	for i := len(list.Items) - 1; i >= 0; i-- {
		text, _ := list.Items[i].Value.Text()
		if text = strings.TrimSpace(text); slices.Contains(remove, canonicalTag(text)) {
			list.Remove(i)
			changed = true
		} else {
			kept = append(kept, text)
		}
	}
	for _, text := range add {
		if !slices.Contains(kept, text) {
			list.Append("", jsonedit.Quote(text))
			changed = true
		}
	}
	if changed {
		e.set(key, list.Value())
	}
}

// annotationsValue returns the field "annotations", one a line, with the old ones that stay and the new.
func (e *entry) annotationsValue(stays func(taskw.Annotation) bool, added ...taskw.Annotation) jsonedit.Value {
	list := jsonedit.Array()
	for _, item := range elements(e.Get("annotations")).Items {
		if note, _ := annotation(item.Value); stays(note) {
			list.Append("", item.Value)
		}
	}
	for _, note := range added {
		fields := jsonedit.Object()
		fields.Append("at", timeValue(note.At))
		fields.Append("text", jsonedit.Quote(note.Text))
		list.Append("", fields.Value())
	}
	if len(list.Items) == 0 {
		return ""
	}
	if e.Break() != "" {
		list.Spread(e.Break(), e.indent)
	}
	return list.Value()
}

// canonicalTag reads the tags that hold a task back in any letter case.
func canonicalTag(tag string) string {
	for _, known := range [...]string{taskw.TagGate, taskw.TagLandGate, taskw.TagAgent, taskw.TagInbox, taskw.TagWaiting, taskw.TagThink} {
		if strings.EqualFold(strings.TrimPrefix(tag, "+"), known) {
			return known
		}
	}
	return tag
}
