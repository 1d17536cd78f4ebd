// Package jsonedit edits JSON that people and other programs also write. hujson
// does the parsing, which keeps unknown keys, their order, spacing and escapes;
// this package adds new items in the layout of their neighbours.
package jsonedit

import (
	"strings"

	"github.com/tailscale/hujson"
)

// Value is the text of one JSON value. The empty Value stands for none.
type Value string

// Null is JSON's null.
const Null Value = "null"

// Unset reports whether the value is absent or null.
func (v Value) Unset() bool { return v == "" || v == Null }

// Text returns a string's content or a number's digits.
func (v Value) Text() (text string, ok bool) {
	literal := hujson.Literal(v)
	if kind := literal.Kind(); kind != '"' && kind != '0' {
		return "", false
	}
	return literal.String(), true
}

// Quote returns text as a JSON string, with no more escapes than JSON demands.
func Quote(text string) Value { return Value(hujson.String(strings.ToValidUTF8(text, "\uFFFD"))) }

// Strings returns the texts as an array on one line.
func Strings(texts []string) Value {
	list := Array()
	for _, text := range texts {
		list.Append("", Quote(text))
	}
	return list.Value()
}
