package directive

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/sys/phrase"
	"taskwarden/taskw/textfile"
)

// Marker is what every directive holds.
const Marker = "@agent"

const (
	punctuation  = "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~"
	contextLines = 3
	// maxContext bounds a line of context, in bytes.
	maxContext = 300
)

var errBinary = errors.New("it is binary")

// Source is a file's content, and the directives in it.
type Source struct {
	Content []byte
	Found   []Found

	form  form
	lines []line
}

// Found is a directive in a Source.
type Found struct {
	Kind api.DirectiveKind
	Text string
	// first and end are indexes of lines; end is one past its last.
	first, end int
}

// line holds offsets: its text is from start to stop, and its line end from there to next.
type line struct{ start, stop, next int }

// form is how a file spells its text.
type form struct {
	bom, lf, cr string
	// wide marks UTF-16, where ASCII does not stand for itself.
	wide bool
}

var forms = []form{
	{"\xff\xfe", "\n\x00", "\r\x00", true},
	{"\xfe\xff", "\x00\n", "\x00\r", true},
	{"\xef\xbb\xbf", "\n", "\r", false},
	{"", "\n", "\r", false},
}

func formOf(content []byte) form {
	return forms[slices.IndexFunc(forms, func(f form) bool { return bytes.HasPrefix(content, []byte(f.bom)) })]
}

// index finds a character at or after from, which is the start of one.
func index(content []byte, from int, char string) int {
	for at := from; ; at++ {
		i := bytes.Index(content[at:], []byte(char))
		if i < 0 {
			return -1
		}
		if at += i; (at-from)%len(char) == 0 {
			return at
		}
	}
}

// split ends a line at LF, with any CRs before it, and at every other CR. An
// editor may show what follows a lone CR as the next line, so a directive must not take it along.
func (f form) split(content []byte) (lines []line) {
	for start := len(f.bom); start < len(content); {
		last := line{start, len(content), len(content)}
		if at := index(content, start, f.lf); at >= 0 {
			last.stop, last.next = at, at+len(f.lf)
			for bytes.HasSuffix(content[start:last.stop], []byte(f.cr)) {
				last.stop -= len(f.cr)
			}
		}
		for at := index(content[:last.stop], start, f.cr); at >= 0; at = index(content[:last.stop], last.start, f.cr) {
			lines, last.start = append(lines, line{last.start, at, at + len(f.cr)}), at+len(f.cr)
		}
		if start = last.next; last.start < last.next {
			lines = append(lines, last)
		}
	}
	return lines
}

// splitLines returns a Source in which no directives have been looked for.
func splitLines(content []byte) *Source {
	form := formOf(content)
	return &Source{Content: content, form: form, lines: form.split(content)}
}

// parseSource finds the directives in a file's content. It fails only for a binary file.
func parseSource(content []byte) (*Source, error) {
	if index(content, 0, strings.Repeat("\x00", len(formOf(content).lf))) >= 0 {
		return nil, errBinary
	}
	s := splitLines(content)
	for i := 0; i < len(s.lines); {
		prefix, rest := cutComment(s.text(i))
		kind, text := cutMarker(rest)
		if i++; kind == "" {
			continue
		}
		found, texts := Found{Kind: kind, first: i - 1}, []string{text}
		for ; i < len(s.lines); i++ {
			next, more := cutComment(s.text(i))
			if kind, _ := cutMarker(more); next != prefix || kind != "" || more == "" {
				break
			}
			_, gap := utf8.DecodeRuneInString(more)
			texts = append(texts, more[gap:])
		}
		found.Text, found.end = strings.TrimSpace(strings.Join(texts, "\n")), i
		s.Found = append(s.Found, found)
	}
	return s, nil
}

// text is a line for reading. It may hold bytes that are not UTF-8.
func (s *Source) text(i int) string {
	raw := string(s.Content[s.lines[i].start:s.lines[i].stop])
	if s.form.wide {
		return textfile.Decode(s.form.bom + raw)
	}
	return raw
}

// cutComment splits a line into its indentation with the punctuation, and a rest
// that starts with whitespace. Both are "" for any other line, and the rest for a blank comment.
func cutComment(text string) (prefix, rest string) {
	comment := strings.TrimLeftFunc(text, func(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' })
	rest = strings.TrimLeft(comment, punctuation)
	if len(comment)-len(rest) < 2 || !atBreak(rest) {
		return "", ""
	}
	return text[:len(text)-len(rest)], strings.TrimRightFunc(rest, unicode.IsSpace)
}

// cutMarker returns no kind unless a comment's text starts a directive.
func cutMarker(comment string) (kind api.DirectiveKind, text string) {
	text, marked := strings.CutPrefix(strings.TrimSpace(comment), Marker)
	text, action := strings.CutPrefix(text, "!")
	switch {
	case !marked || !atBreak(text):
		return "", ""
	case action:
		return api.DirectiveAction, text
	}
	return api.DirectiveQuestion, text
}

func atBreak(text string) bool {
	first, _ := utf8.DecodeRuneInString(text)
	return text == "" || unicode.IsSpace(first)
}

// Without returns the content less some of its directives, given in order.
func (s *Source) Without(gone []Found) []byte {
	rest, from := make([]byte, 0, len(s.Content)), 0
	// lastEnd is the length of the line end that rest closes with.
	lastEnd := 0
	for _, found := range gone {
		if start := s.lines[found.first].start; start > from {
			rest = append(rest, s.Content[from:start]...)
			if found.first > 0 {
				lastEnd = start - s.lines[found.first-1].stop
			}
		}
		last := s.lines[found.end-1]
		if from = last.next; last.stop == last.next {
			// The file had no final newline, and gains none.
			return rest[:len(rest)-lastEnd]
		}
	}
	return append(rest, s.Content[from:]...)
}

// Code returns the content less all of its directives.
func (s *Source) Code() []byte { return s.Without(s.Found) }

// Lost returns the directives that later lacks, if that is all that sets the two apart.
func (s *Source) Lost(later *Source) (lost []Found) {
	kept, removed := later.Found, 0
	for _, found := range s.Found {
		if len(kept) > 0 && kept[0].first == found.first-removed && bytes.Equal(later.spelling(kept[0]), s.spelling(found)) {
			kept = kept[1:]
		} else {
			lost, removed = append(lost, found), removed+found.end-found.first
		}
	}
	if !bytes.Equal(s.Without(lost), later.Content) {
		return nil
	}
	return lost
}

func (s *Source) spelling(found Found) []byte {
	return s.Content[s.lines[found.first].start:s.lines[found.end-1].stop]
}

// Same reports whether two directives say the same.
func (f Found) Same(other Found) bool { return f.Kind == other.Kind && f.Text == other.Text }

// GitLines returns the numbers of a directive's first and last line as git counts them, by LF bytes.
func (s *Source) GitLines(found Found) (first, last int) {
	number := func(i int) int { return bytes.Count(s.Content[:s.lines[i].start], []byte("\n")) + 1 }
	return number(found.first), number(found.end - 1)
}

// describe reports on directives that are all to be removed.
func (s *Source) describe(name string, gone []Found) (described []api.Directive) {
	texts := func(from, to, limit int) []string {
		lines := []string{}
		for i := max(from, 0); i < min(to, len(s.lines)); i++ {
			lines = append(lines, phrase.Clip(strings.ToValidUTF8(s.text(i), "?"), limit))
		}
		return lines
	}
	removed := 0
	for _, found := range gone {
		described = append(described, api.Directive{
			File: name, Kind: found.Kind, Line: found.first + 1 - removed, Text: found.Text,
			Before: texts(found.first-contextLines, found.first, maxContext),
			Lines:  texts(found.first, found.end, 3*maxFile),
			After:  texts(found.end, found.end+contextLines, maxContext),
		})
		removed += found.end - found.first
	}
	return described
}
