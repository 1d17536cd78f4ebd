package agent

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// maxDetail bounds what a CLI or an agent contributes to a sentence for the user.
const maxDetail = 1000

// runeStart moves i back to the start of the character that it points into.
func runeStart[T string | []byte](s T, i int) int {
	for back := i; back >= 0 && back > i-utf8.UTFMax; back-- {
		if utf8.RuneStart(s[back]) {
			return back
		}
	}
	return i
}

// tail keeps the last bytes written to it.
type tail struct {
	limit int
	kept  []byte
}

func (t *tail) write(p []byte) {
	t.kept = append(t.kept, p[max(0, len(p)-t.limit):]...)
	if len(t.kept) > 2*t.limit {
		t.kept = t.kept[:copy(t.kept, t.kept[len(t.kept)-t.limit:])]
	}
}

func (t *tail) String() string {
	return strings.TrimSpace(strings.ToValidUTF8(string(t.kept[max(0, len(t.kept)-t.limit):]), ""))
}

// mentions reports whether text holds one of the lower-case phrases, in any case.
func mentions(text string, phrases ...string) bool {
	text = strings.ToLower(text)
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}
