package warrior

import (
	"encoding/json"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// members are a record's attributes. Package json would take several times as long
// as gjson over them, and the screen's first frame waits for every record.
type members []member

type member struct {
	key   string
	value gjson.Result
}

// membersOf appends the attributes of a line, and reports whether that is a JSON object.
func membersOf(into members, line string) (members, bool) {
	if !gjson.Valid(line) || !utf8.ValidString(line) {
		line = string([]rune(escapeControls(line)))
		if !gjson.Valid(line) {
			return nil, false
		}
	}
	object := gjson.Parse(line)
	object.ForEach(func(key, value gjson.Result) bool {
		into = append(into, member{key.Str, value})
		return true
	})
	return into, object.IsObject()
}

func (m members) value(key string) gjson.Result {
	for _, field := range slices.Backward(m) {
		if field.key == key {
			return field.value
		}
	}
	return gjson.Result{}
}

// text returns a string's content or a number's digits. It is a copy, as a task outlives the export.
func (m members) text(key string) string { return textOf(m.value(key)) }

func textOf(value gjson.Result) string {
	switch {
	case value.Type == gjson.Number:
		return strings.Clone(value.Raw)
	case value.Type == gjson.String && strings.Contains(value.Raw, `\u`):
		// gjson drops the character after half a surrogate pair.
		var text string
		_ = json.Unmarshal([]byte(value.Raw), &text)
		return text
	}
	return strings.Clone(value.Str)
}

// texts reads an array, or the comma-joined string of older versions.
func (m members) texts(key string) (all []string) {
	value := m.value(key)
	if !value.IsArray() {
		return append(all, splitCommas(textOf(value))...)
	}
	value.ForEach(func(_, item gjson.Result) bool {
		all = append(all, textOf(item))
		return true
	})
	return all
}

func (m members) date(key string) (at time.Time) {
	if value := m.value(key); value.Type == gjson.String {
		at, _ = time.Parse(dateLayout, value.Str)
	}
	return at
}
