package warrior

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/tidwall/gjson"

	"taskwarden/taskw"
)

// encode returns the record with the fields in which after differs from it.
// The others keep their bytes, including those that we know nothing about.
func encode(before record, after taskw.Task, s settings) string {
	fields := attributes{}
	if before.line != "" {
		fields, _ = parse(before.line)
	}
	for key, value := range fields {
		// Task would round a number to six decimals, and takes a string as it is.
		if gjson.ParseBytes(value).Type == gjson.Number {
			fields[key] = marshal(string(value))
		}
	}
	was := values(before.task, s)
	for key, text := range values(after, s) {
		if text != was[key] {
			put(fields, key, text, text == "")
		}
	}
	if !slices.Equal(before.task.Tags, after.Tags) {
		put(fields, "tags", after.Tags, len(after.Tags) == 0)
	}
	if !slices.Equal(before.task.Depends, after.Depends) {
		put(fields, "depends", after.Depends, len(after.Depends) == 0)
	}
	if !slices.Equal(before.task.Annotations, after.Annotations) {
		put(fields, "annotations", annotations(fields["annotations"], after.Annotations), len(after.Annotations) == 0)
	}
	delete(fields, "modified")
	return string(marshal(fields))
}

func put[T any](fields attributes, key string, value T, empty bool) {
	if fields[key] = marshal(value); empty {
		delete(fields, key)
	}
}

// marshal is for strings and what is made of them, which cannot fail.
func marshal[T any](value T) json.RawMessage {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return bytes.TrimSuffix(text.Bytes(), []byte("\n"))
}

// values lists the plain attributes that we write, with "" where the task has none.
func values(t taskw.Task, s settings) map[string]string {
	var estimate string
	if t.Estimate > 0 && s.durations() {
		estimate = fmt.Sprintf("PT%dM", t.Estimate)
	} else if t.Estimate > 0 {
		estimate = strconv.Itoa(t.Estimate)
	}
	return map[string]string{
		"uuid": t.UUID, "description": t.Description, "project": t.Project, "status": string(t.Status), "priority": t.Priority,
		"entry": dateText(t.Entry), "start": dateText(t.Start), "end": dateText(t.End),
		"due": dateText(t.Due), "wait": dateText(t.Wait), "scheduled": dateText(t.Scheduled),
		"brainpower": t.Brainpower, "estimate": estimate, "run": t.Run,
	}
}

// annotations keeps the written form of those that stay. Taskwarrior files an
// annotation under its second, so each new one gets a second after all others.
func annotations(written json.RawMessage, wanted []taskw.Annotation) (list []json.RawMessage) {
	var old []json.RawMessage
	_ = json.Unmarshal(written, &old)
	kept := map[taskw.Annotation]json.RawMessage{}
	for _, value := range old {
		var note annotation
		_ = json.Unmarshal(value, &note)
		kept[note.decoded()] = value
	}
	var free time.Time
	for _, note := range wanted {
		value := kept[note]
		if value == nil {
			if note.At.Before(free) {
				note.At = free
			}
			value = marshal(annotation{dateText(note.At), note.Text})
		}
		list = append(list, value)
		free = slices.MaxFunc([]time.Time{free, note.At.Add(time.Second)}, time.Time.Compare)
	}
	return list
}

func dateText(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return at.UTC().Format(dateLayout)
}
