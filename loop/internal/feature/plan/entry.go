package plan

import (
	"cmp"
	"slices"
	"strings"
)

// entry is an item of a Markdown file: a checkbox, or a heading such as "Task 3" with all that is under it.
type entry struct {
	*item
	indent  int
	section *section
	stage   *stage
	details []string
	// previous is the entry before it in the same list.
	previous *entry
	// numbered marks an entry of a numbered list, sequenced one whose id is a place, and parallel one with [P].
	numbered, sequenced, parallel bool
	// lists is the field that its further bullets belong to, and listIndent is where that was named.
	lists      string
	listIndent int
	// steps counts the checkboxes under a task's heading.
	steps int
	// closed says that a line gives its status as done.
	closed bool
}

// headingIndent is the indent of an entry that is a heading, which every line is inside of.
const headingIndent = -2

func (e *entry) alone() []*entry { return []*entry{e} }

func (e *entry) set(name, value string) {
	switch name {
	case "id":
		e.ID = ID(strings.Trim(value, "`"))
	case "priority":
		e.Priority = value
	case "tags":
		e.Tags = append(e.Tags, strings.FieldsFunc(value, func(r rune) bool { return r == ',' || r == ' ' })...)
	case "files":
		e.Files = append(e.Files, strings.Split(value, ",")...)
	case "references":
		e.References = append(e.References, strings.Split(value, ",")...)
	default:
		e.Criteria = append(e.Criteria, value)
	}
}

// finish fills in what the entry has from its section. A task's heading gets the plan's intro too.
func (e *entry) finish(file string, intro []string) *item {
	s, details := e.section, dedent(e.details)
	prose := s.prose
	if e.indent == headingIndent {
		s, prose, details = s.outer, intro, strings.TrimSpace(strings.Join(e.details, "\n"))
	}
	e.Description = withoutTags(e.Description, &e.Tags)
	e.Tags, e.Priority = withArea(e.Tags, s.title, "checklist"), cmp.Or(e.Priority, markedPriority(e.Description), e.section.priority)
	e.Details = paragraphs(details, origin(file, s.title, strings.Join(prose, " ")))
	return e.item
}

// withoutTags takes the +words off both ends of a description, into tags if that is not nil.
func withoutTags(description string, tags *[]string) string {
	words := strings.Fields(description)
	start, end := 0, len(words)
	for start < end && tagWord().MatchString(words[start]) {
		start++
	}
	for start < end && tagWord().MatchString(words[end-1]) {
		end--
	}
	if tags != nil {
		*tags = slices.Concat(words[:start], words[end:], *tags)
	}
	return strings.Join(words[start:end], " ")
}

// dedent takes off the indent of the first indented line.
func dedent(lines []string) string {
	var margin string
	var kept []string
	for _, line := range lines {
		margin = cmp.Or(margin, line[:len(line)-len(strings.TrimLeft(line, " \t"))])
		kept = append(kept, strings.TrimPrefix(line, margin))
	}
	return strings.TrimSpace(strings.Join(kept, "\n"))
}
