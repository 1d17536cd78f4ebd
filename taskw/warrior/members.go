package warrior

import (
	"encoding/json"
	"strings"
	"time"
	"unicode/utf8"
)

// members are a record's attributes, each with its value as JSON. Package json would take
// ten times as long over a plain record, and the screen's first frame waits for all of them.
type members []member

type member struct{ key, value string }

// membersOf appends the attributes of a line.
func membersOf(into members, line string) (members, error) {
	if all, plain := scan(into, line); plain {
		return all, nil
	}
	fields, err := parse(line)
	for key, value := range fields {
		into = append(into, member{key, string(value)})
	}
	return into, err
}

// scan reads an object as task prints it, without spaces. It gives up on anything else, valid or not.
func scan(into members, line string) (_ members, plain bool) {
	rest, plain := strings.CutPrefix(line, "{")
	for plain {
		keyEnd, bare := stringEnd(rest)
		if !bare || !strings.HasPrefix(rest[keyEnd:], ":") {
			break
		}
		key, after := rest[1:keyEnd-1], rest[keyEnd+1:]
		end, bare := stringEnd(after)
		if !bare {
			if end = valueEnd(after); !json.Valid([]byte(after[:end])) || strings.TrimSpace(after[:end]) != after[:end] {
				break
			}
		}
		if into = append(into, member{key, after[:end]}); after[end:] == "}" {
			return into, true
		}
		rest, plain = strings.CutPrefix(after[end:], ",")
	}
	return nil, false
}

// stringEnd returns the length of the string that text starts with, if that is bare: it stands for its own bytes.
func stringEnd(text string) (end int, bare bool) {
	for i := 1; i < len(text) && text[0] == '"' && text[i] >= ' ' && text[i] != '\\'; i++ {
		if text[i] == '"' {
			return i + 1, utf8.ValidString(text[:i])
		}
	}
	return 0, false
}

// valueEnd returns where the value ends that text starts with, or 0.
func valueEnd(text string) int {
	for i, depth, quoted := 0, 0, false; i < len(text) && text[i] >= ' '; i++ {
		switch c := text[i]; {
		case quoted && c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case depth == 0 && (c == ',' || c == '}'):
			return i
		case c == '[' || c == '{':
			depth++
		case c == ']' || c == '}':
			depth--
		}
	}
	return 0
}

// value returns "" for a missing attribute.
func (m members) value(key string) string {
	for i := len(m) - 1; i >= 0; i-- {
		if m[i].key == key {
			return m[i].value
		}
	}
	return ""
}

// text returns a string's content or a number's digits. It is a copy, as a task outlives the export.
func (m members) text(key string) string {
	value := m.value(key)
	if value == "" || isNumber(value) {
		return strings.Clone(value)
	}
	if _, bare := stringEnd(value); bare {
		return strings.Clone(value[1 : len(value)-1])
	}
	var text string
	_ = json.Unmarshal([]byte(value), &text)
	return text
}

func isNumber(value string) bool {
	return value != "" && (value[0] == '-' || '0' <= value[0] && value[0] <= '9')
}

// texts reads an array, or the comma-joined string of older versions.
func (m members) texts(key string) []string {
	value := m.value(key)
	if value == "" {
		return nil
	}
	if inner, ok := strings.CutPrefix(value, "["); ok {
		var bareOnes []string
		for end, bare := stringEnd(inner); bare; end, bare = stringEnd(inner) {
			if bareOnes, inner = append(bareOnes, strings.Clone(inner[1:end-1])), inner[end:]; inner == "]" {
				return bareOnes
			}
			inner = inner[1:]
		}
	}
	var all []string
	if json.Unmarshal([]byte(value), &all) == nil {
		return all
	}
	return splitCommas(m.text(key))
}

func (m members) date(key string) (at time.Time) {
	if value := m.value(key); value != "" {
		at, _ = time.Parse(dateLayout, strings.Trim(value, `"`))
	}
	return at
}
