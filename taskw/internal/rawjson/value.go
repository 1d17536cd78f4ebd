// Package rawjson reads and edits JSON as text, so that whatever is not edited
// stays as it was written: unknown keys, their order, spacing and escapes.
//
// It checks structure and little else. In particular it accepts the raw control
// bytes that Taskwarrior leaves in strings.
package rawjson

import (
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf8"
)

// Value is the text of one JSON value. The empty Value stands for none.
type Value string

// Null is JSON's null.
const Null Value = "null"

// Unset reports whether the value is absent or null.
func (v Value) Unset() bool { return v == "" || v == Null }

// Text returns a string's content or a number's digits, as valid UTF-8.
func (v Value) Text() (text string, ok bool) {
	text, ok = v.shared()
	// A copy, or one kept description would keep the whole document in memory.
	return strings.Clone(text), ok
}

func (v Value) shared() (string, bool) {
	switch {
	case v == "":
		return "", false
	case v[0] == '-' || '0' <= v[0] && v[0] <= '9':
		return strings.ToValidUTF8(string(v), "\uFFFD"), true
	case len(v) < 2 || v[0] != '"':
		return "", false
	}
	if inner := string(v[1 : len(v)-1]); strings.IndexByte(inner, '\\') < 0 && utf8.ValidString(inner) {
		return inner, true
	}
	escaped := make([]byte, 0, len(v))
	for i := range len(v) {
		if v[i] < ' ' {
			escaped = fmt.Appendf(escaped, `\u%04x`, v[i])
		} else {
			escaped = append(escaped, v[i])
		}
	}
	var text string
	err := json.Unmarshal(escaped, &text)
	return text, err == nil
}

// Quote returns text as a JSON string, with no more escapes than JSON demands.
func Quote(text string) Value {
	quoted := append(make([]byte, 0, len(text)+2), '"')
	for _, b := range []byte(strings.ToValidUTF8(text, "\uFFFD")) {
		switch {
		case b == '"' || b == '\\':
			quoted = append(quoted, '\\', b)
		case b == '\n':
			quoted = append(quoted, `\n`...)
		case b == '\t':
			quoted = append(quoted, `\t`...)
		case b < ' ':
			quoted = fmt.Appendf(quoted, `\u%04x`, b)
		default:
			quoted = append(quoted, b)
		}
	}
	return Value(append(quoted, '"'))
}

// Strings returns the texts as an array on one line.
func Strings(texts []string) Value {
	list := Array()
	for _, text := range texts {
		list.Append("", Quote(text))
	}
	return list.Value()
}
