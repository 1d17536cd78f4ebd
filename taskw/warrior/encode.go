package warrior

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"taskwarden/taskw"
	"taskwarden/taskw/internal/rawjson"
)

// encode returns the record with the fields in which after differs from before.
// The others keep their bytes, including those that we know nothing about.
func encode(record rawjson.Value, before, after taskw.Task, s settings) rawjson.Value {
	fields, _ := record.Object()
	for i, field := range fields.Items {
		// Task would round a number to six decimals, and takes a string as it is.
		if digits, ok := field.Value.Text(); ok && field.Value[0] != '"' {
			fields.Items[i].Value = rawjson.Quote(digits)
		}
	}
	set := func(key string, value rawjson.Value) {
		// Not fields.Set: to Taskwarrior, a UDA named Due is not due.
		if at := slices.IndexFunc(fields.Items, func(item rawjson.Item) bool { return item.Key == key }); at >= 0 {
			fields.Remove(at)
		}
		if value != "" {
			fields.Append(key, value)
		}
	}
	was, is := values(before, s), values(after, s)
	for i, field := range is {
		if field.Value != was[i].Value {
			set(field.Key, field.Value)
		}
	}
	if !slices.Equal(before.Annotations, after.Annotations) {
		set("annotations", annotations(fields.Get("annotations"), after.Annotations))
	}
	set("modified", "")
	return fields.Value()
}

// values lists the fields that we write, with no value where the task has none.
func values(t taskw.Task, s settings) []rawjson.Item {
	var estimate string
	if t.Estimate > 0 && s.durations {
		estimate = fmt.Sprintf("PT%dM", t.Estimate)
	} else if t.Estimate > 0 {
		estimate = strconv.Itoa(t.Estimate)
	}
	return []rawjson.Item{
		{Key: "uuid", Value: textValue(t.UUID)},
		{Key: "description", Value: textValue(t.Description)},
		{Key: "project", Value: textValue(t.Project)},
		{Key: "status", Value: textValue(string(t.Status))},
		{Key: "priority", Value: textValue(t.Priority)},
		{Key: "tags", Value: listValue(t.Tags)},
		{Key: "depends", Value: listValue(t.Depends)},
		{Key: "entry", Value: dateValue(t.Entry)},
		{Key: "start", Value: dateValue(t.Start)},
		{Key: "end", Value: dateValue(t.End)},
		{Key: "due", Value: dateValue(t.Due)},
		{Key: "wait", Value: dateValue(t.Wait)},
		{Key: "scheduled", Value: dateValue(t.Scheduled)},
		{Key: "brainpower", Value: textValue(t.Brainpower)},
		{Key: "estimate", Value: textValue(estimate)},
		{Key: "run", Value: textValue(t.Run)},
	}
}

// annotations keeps the written form of those that stay. Taskwarrior files an
// annotation under its second, so each new one gets a second after all others.
func annotations(written rawjson.Value, wanted []taskw.Annotation) rawjson.Value {
	if len(wanted) == 0 {
		return ""
	}
	old, _ := written.Array()
	kept := map[taskw.Annotation]rawjson.Value{}
	for _, item := range old.Items {
		kept[decodeAnnotation(item.Value)] = item.Value
	}
	list := rawjson.Array()
	var free time.Time
	for _, note := range wanted {
		value := kept[note]
		if value == "" {
			if note.At.Before(free) {
				note.At = free
			}
			fields := rawjson.Object()
			fields.Append("entry", dateValue(note.At))
			fields.Append("description", rawjson.Quote(note.Text))
			value = fields.Value()
		}
		list.Append("", value)
		free = slices.MaxFunc([]time.Time{free, note.At.Add(time.Second)}, time.Time.Compare)
	}
	return list.Value()
}

func textValue(text string) rawjson.Value {
	if text == "" {
		return ""
	}
	return rawjson.Quote(text)
}

func listValue(texts []string) rawjson.Value {
	if len(texts) == 0 {
		return ""
	}
	return rawjson.Strings(texts)
}

func dateValue(at time.Time) rawjson.Value {
	if at.IsZero() {
		return ""
	}
	return rawjson.Quote(at.UTC().Format(dateLayout))
}
