package warrior

import (
	"cmp"
	"encoding/json"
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
)

const dateLayout = "20060102T150405Z"

// record is one task of an export.
type record struct {
	task taskw.Task
	// line is the record as task printed it, or "" if that could not be read.
	line string
	// until is when the task expires.
	until time.Time
}

func (r *record) garbled() bool { return r.line == "" && r.task.UUID != "" }

// expired reports whether Taskwarrior's next report would delete the task.
func (r *record) expired(now time.Time) bool {
	return r.task.Status == taskw.Pending && !r.until.IsZero() && r.until.Unix() < now.Unix() && !r.task.Wait.After(now)
}

// attributes is a record's JSON. It is no struct, since to Taskwarrior a UDA named Due is not due.
type attributes map[string]json.RawMessage

// annotation is the JSON of an annotation.
type annotation struct {
	Entry       string `json:"entry"`
	Description string `json:"description"`
}

// decode reads an export. Each record has a line of its own, so one that is garbled spoils no other.
func decode(export string) ([]*record, error) {
	body, opened := strings.CutPrefix(strings.TrimSpace(export), "[")
	body, closed := strings.CutSuffix(body, "\n]")
	if !opened || !closed {
		return nil, fmt.Errorf("`task export` printed no list of tasks, but %.200q; `task diagnostics` checks the installation", export)
	}
	if body = strings.TrimSpace(body); body == "" {
		return nil, nil
	}
	return decodeAll(strings.Split(body, ",\n")), nil
}

// decodeAll spreads a long list over the cores, since the screen's first frame waits for it.
func decodeAll(lines []string) []*record {
	const share = 1000
	records := make([]*record, len(lines))
	var decoding sync.WaitGroup
	for from := 0; from < len(lines); from += share {
		decoding.Go(func() {
			for i := from; i < min(from+share, len(lines)); i++ {
				records[i] = new(decodeRecord(lines[i]))
			}
		})
	}
	decoding.Wait()
	return records
}

// byUUID finds records, which are never changed once they are in it.
type byUUID map[string]*record

// index keeps the first of two copies, which is the one that task itself edits.
func index(records []*record) byUUID {
	all := make(byUUID, len(records))
	for _, r := range slices.Backward(records) {
		all[r.task.UUID] = r
	}
	return all
}

// get returns the zero record for a task that is not there.
func (all byUUID) get(id string) record {
	if r := all[id]; r != nil {
		return *r
	}
	return record{}
}

func parse(line string) (fields attributes, err error) {
	err = json.Unmarshal([]byte(escapeControls(line)), &fields)
	return fields, err
}

// escapeControls mends the control bytes that Taskwarrior leaves in its strings.
func escapeControls(line string) string {
	escaped := make([]byte, 0, len(line))
	for _, b := range []byte(line) {
		if b < ' ' {
			escaped = fmt.Appendf(escaped, `\u%04x`, b)
		} else {
			escaped = append(escaped, b)
		}
	}
	return string(escaped)
}

// A quote within a value is escaped, so this matches only the attribute.
var uuidMember = regexp.MustCompile(`[{,]"uuid":"([0-9a-fA-F-]{36})"`)

// decodeRecord reads a line. A field of the wrong type counts as absent, since UDAs can be anything.
func decodeRecord(line string) record {
	var room [16]member
	fields, valid := membersOf(room[:0], line)
	if !valid {
		var garbled record
		if match := uuidMember.FindStringSubmatch(line); match != nil {
			garbled.task.UUID = match[1]
		}
		return garbled
	}
	t := taskw.Task{
		UUID: fields.text("uuid"), Number: int(number(fields.text("id"))), Description: fields.text("description"),
		Project: fields.text("project"), Status: status(fields.text("status")), Priority: fields.text("priority"),
		Urgency: number(fields.text("urgency")), Tags: fields.texts("tags"), Depends: fields.texts("depends"),
		Entry: fields.date("entry"), Modified: fields.date("modified"), Start: fields.date("start"), End: fields.date("end"),
		Due: fields.date("due"), Wait: fields.date("wait"), Scheduled: fields.date("scheduled"), Parent: fields.text("parent"),
		Brainpower: strings.ToUpper(fields.text("brainpower")), Estimate: minutes(fields.text("estimate")), Run: fields.text("run"),
	}
	// bugwarrior names one such attribute for each service.
	for _, field := range fields {
		if strings.HasSuffix(field.key, "url") && field.key != "url" {
			t.Links = append(t.Links, fields.text(field.key))
		}
	}
	slices.Sort(t.Links)
	for _, note := range annotationsOf(fields.value("annotations").Raw) {
		t.Annotations = append(t.Annotations, note.decoded())
		t.Files, t.Criteria = declared.Add(t.Files, t.Criteria, note.Description)
	}
	return record{task: t, line: line, until: fields.date("until")}
}

func annotationsOf(value string) []annotation {
	if value == "" {
		return nil
	}
	var notes []annotation
	_ = json.Unmarshal([]byte(value), &notes)
	return notes
}

func (a annotation) decoded() taskw.Annotation {
	at, _ := time.Parse(dateLayout, a.Entry)
	return taskw.Annotation{At: at, Text: a.Description}
}

func status(word string) taskw.Status {
	if word == "waiting" {
		return taskw.Pending
	}
	return cmp.Or(taskw.Status(word), taskw.Pending)
}

func splitCommas(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
}

func number(digits string) float64 {
	if digits == "" {
		return 0
	}
	value, err := strconv.ParseFloat(digits, 64)
	if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
		return 0
	}
	return value
}

var isoDuration = regexp.MustCompile(`^P(?:(\d+)D)?(?:T(?:(\d+)H)?(?:(\d+)M)?(?:(\d+)S)?)?$`)

// minutes reads a numeric estimate, or one that the user has declared as a duration.
func minutes(estimate string) int {
	if estimate == "" {
		return 0
	}
	total := number(estimate)
	if parts := isoDuration.FindStringSubmatch(estimate); parts != nil {
		total = number(parts[1])*24*60 + number(parts[2])*60 + number(parts[3]) + number(parts[4])/60
	}
	return int(math.Ceil(min(max(total, 0), math.MaxInt32)))
}
