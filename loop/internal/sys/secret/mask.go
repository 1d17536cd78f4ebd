package secret

import (
	"cmp"
	"encoding/json"
	"io"
	"iter"
	"net/url"
	"slices"
	"strings"
)

// Hidden stands in a credential's place.
const Hidden = "<hidden>"

// Masker hides known values in text. It is safe for concurrent use, and a nil
// Masker hides nothing.
type Masker struct {
	// forms has the longest first, so that a value which starts with another is hidden whole.
	forms []string
}

// NewMasker returns a Masker for the values, also as JSON and URLs spell them.
func NewMasker(values ...string) *Masker {
	var forms []string
	for _, value := range values {
		if value == "" {
			continue
		}
		inJSON, _ := json.Marshal(value) // A string always has a JSON form.
		plainJSON := strings.NewReplacer(`\u003c`, "<", `\u003e`, ">", `\u0026`, "&").Replace(string(inJSON))
		forms = append(forms, value, string(inJSON[1:len(inJSON)-1]), plainJSON[1:len(plainJSON)-1], url.QueryEscape(value))
	}
	slices.SortFunc(forms, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	return &Masker{slices.Compact(forms)}
}

// Mask returns text with Hidden in the place of each value.
func (m *Masker) Mask(text string) string {
	masked, _ := m.mask(text, false)
	return masked
}

// MaskCut is Mask for a text that has lost its end. It also hides the start of a value there, unless that is short.
func (m *Masker) MaskCut(text string) string {
	masked, left := m.mask(text, true)
	if len(left) >= shortest {
		left = Hidden
	}
	return masked + left
}

// Each yields the values that text holds, as it spells them.
func (m *Masker) Each(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := 0; m != nil && i < len(m.forms); i++ {
			if strings.Contains(text, m.forms[i]) && !yield(m.forms[i]) {
				return
			}
		}
	}
}

// mask hides the values in text. If more is to come, it leaves over the end that may be the start of one.
func (m *Masker) mask(text string, more bool) (masked, left string) {
	if m == nil {
		return text, ""
	}
	if !more && !slices.ContainsFunc(m.forms, func(form string) bool { return strings.Contains(text, form) }) {
		return text, ""
	}
	// next has each form's next place, so that text is searched once for each.
	next := make([]int, len(m.forms))
	find := func(i, from int) {
		if next[i] = strings.Index(text[from:], m.forms[i]); next[i] >= 0 {
			next[i] += from
		}
	}
	for i := range next {
		find(i, 0)
	}
	var out strings.Builder
	at, sure := 0, -1
	for {
		if sure < at {
			if sure = len(text); more {
				sure = at + m.unfinished(text[at:])
			}
		}
		first := -1
		for i := range next {
			if 0 <= next[i] && next[i] < at {
				find(i, at)
			}
			if next[i] >= 0 && (first < 0 || next[i] < next[first]) {
				first = i
			}
		}
		if first < 0 || next[first] >= sure {
			if at == 0 {
				return text[:sure], text[sure:]
			}
			return out.String() + text[at:sure], text[sure:]
		}
		out.WriteString(text[at:next[first]] + Hidden)
		at = next[first] + len(m.forms[first])
	}
}

// unfinished returns where the longest end of text begins that a value starts with and goes beyond.
func (m *Masker) unfinished(text string) int {
	start := len(text)
	for _, form := range m.forms {
		for i := max(0, len(text)-len(form)+1); i < start; i++ {
			if text[i] == form[0] && strings.HasPrefix(form, text[i:]) {
				start = i
			}
		}
	}
	return start
}

// Writer masks what is written on its way to w, also a value that is split over
// several writes. Close writes what was held back, and leaves w open.
func (k *Known) Writer(w io.Writer) io.WriteCloser { return &maskWriter{known: k, to: w} }

type maskWriter struct {
	known *Known
	to    io.Writer
	held  string
}

func (w *maskWriter) Write(p []byte) (int, error) {
	if err := w.pass(p, true); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (w *maskWriter) Close() error { return w.pass(nil, false) }

func (w *maskWriter) pass(p []byte, more bool) (err error) {
	var text string
	text, w.held = w.known.Masker().mask(w.held+string(p), more)
	switch {
	case text == "":
	case len(text) <= len(p) && text == string(p[:len(text)]):
		// Most output has nothing to mask, and needs no second copy.
		_, err = w.to.Write(p[:len(text)])
	default:
		_, err = io.WriteString(w.to, text)
	}
	return err
}
