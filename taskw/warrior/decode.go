package warrior

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"taskwarden/taskw"
	"taskwarden/taskw/internal/declared"
	"taskwarden/taskw/internal/rawjson"
)

const dateLayout = "20060102T150405Z"

// decode reads an export, and also returns each task's record as it was written.
func decode(export string, priorities []string) (taskw.Snapshot, map[string]rawjson.Value, error) {
	list, ok := rawjson.Value(strings.TrimSpace(export)).Array()
	if !ok {
		return taskw.Snapshot{}, nil, fmt.Errorf("`task export` printed no list of tasks, but %.200q; `task diagnostics` checks the installation", export)
	}
	tasks := decodeAll(list.Items)
	snapshot := taskw.Snapshot{Tasks: tasks[:0], Priorities: priorities}
	records := make(map[string]rawjson.Value, len(list.Items))
	for i, task := range tasks {
		item := list.Items[i]
		if task.Rank = slices.Index(priorities, task.Priority); task.Rank < 0 {
			task.Rank = len(priorities)
		}
		switch {
		case task.UUID == "":
			snapshot.Warnings = append(snapshot.Warnings, fmt.Sprintf("a record of `task export` is no task, and is ignored: %.100q", item.Value))
		case records[task.UUID] != "":
			// The first copy is the one that task itself edits.
			snapshot.Warnings = append(snapshot.Warnings, fmt.Sprintf("Taskwarrior holds task %s more than once; `task diagnostics` lists such duplicates", task.UUID))
		default:
			snapshot.Tasks, records[task.UUID] = append(snapshot.Tasks, task), item.Value
		}
	}
	return snapshot, records, nil
}

// decodeAll spreads a long list over the cores, since the screen's first frame waits for it.
func decodeAll(items []rawjson.Item) []taskw.Task {
	const share = 1000
	tasks := make([]taskw.Task, len(items))
	var decoding sync.WaitGroup
	for from := 0; from < len(items); from += share {
		decoding.Go(func() {
			for i := from; i < min(from+share, len(items)); i++ {
				tasks[i] = decodeTask(items[i].Value)
			}
		})
	}
	decoding.Wait()
	return tasks
}

// decodeTask reads a record. A field of the wrong type counts as absent, since UDAs can be anything.
func decodeTask(record rawjson.Value) (t taskw.Task) {
	whole := record.Members(func(field rawjson.Item) {
		switch value := field.Value; field.Key {
		case "uuid":
			t.UUID = text(value)
		case "id":
			t.Number, _ = strconv.Atoi(string(value))
		case "description":
			t.Description = text(value)
		case "project":
			t.Project = text(value)
		case "status":
			if t.Status = taskw.Status(text(value)); t.Status == "waiting" {
				t.Status = taskw.Pending
			}
		case "priority":
			t.Priority = text(value)
		case "urgency":
			t.Urgency = number(string(value))
		case "tags":
			t.Tags = texts(value)
		case "depends":
			t.Depends = texts(value)
		case "annotations":
			value.Elements(func(note rawjson.Item) {
				annotation := decodeAnnotation(note.Value)
				t.Annotations = append(t.Annotations, annotation)
				t.Files, t.Criteria = declared.Add(t.Files, t.Criteria, annotation.Text)
			})
		case "entry":
			t.Entry = date(value)
		case "modified":
			t.Modified = date(value)
		case "start":
			t.Start = date(value)
		case "end":
			t.End = date(value)
		case "due":
			t.Due = date(value)
		case "wait":
			t.Wait = date(value)
		case "scheduled":
			t.Scheduled = date(value)
		case "brainpower":
			t.Brainpower = strings.ToUpper(text(value))
		case "estimate":
			t.Estimate = minutes(text(value))
		case "run":
			t.Run = text(value)
		}
	})
	if !whole {
		return taskw.Task{}
	}
	return t
}

func decodeAnnotation(record rawjson.Value) (note taskw.Annotation) {
	record.Members(func(field rawjson.Item) {
		switch field.Key {
		case "entry":
			note.At = date(field.Value)
		case "description":
			note.Text = text(field.Value)
		}
	})
	return note
}

func text(value rawjson.Value) string {
	text, _ := value.Text()
	return text
}

// texts reads an array, or the comma-joined string of older versions.
func texts(value rawjson.Value) (all []string) {
	if !value.Elements(func(item rawjson.Item) { all = append(all, text(item.Value)) }) {
		return strings.FieldsFunc(text(value), func(r rune) bool { return r == ',' })
	}
	return all
}

func date(value rawjson.Value) time.Time {
	at, _ := time.Parse(dateLayout, strings.Trim(string(value), `"`))
	return at
}

func number(digits string) float64 {
	value, err := strconv.ParseFloat(digits, 64)
	if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
		return 0
	}
	return value
}

var isoDuration = regexp.MustCompile(`^P(?:(\d+)D)?(?:T(?:(\d+)H)?(?:(\d+)M)?(?:(\d+)S)?)?$`)

// minutes reads a numeric estimate, or one that the user has declared as a duration.
func minutes(estimate string) int {
	total := number(estimate)
	if parts := isoDuration.FindStringSubmatch(estimate); parts != nil {
		total = number(parts[1])*24*60 + number(parts[2])*60 + number(parts[3]) + number(parts[4])/60
	}
	return int(math.Ceil(min(max(total, 0), math.MaxInt32)))
}
