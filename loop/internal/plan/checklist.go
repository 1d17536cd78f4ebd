package plan

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"taskwarden/taskw"
)

// maxIntro is how much prose a checklist may have, in bytes, beyond the length of its items.
const maxIntro = 600

// These words tell, in an item's details, where it came from.
const (
	originLabel  = "From "
	sectionLabel = ", under "
)

// Checklist is a Markdown file, read for its checkboxes.
type Checklist struct {
	// Drafts are the open items, and Ticked counts the others.
	Drafts []Draft
	Ticked int
	// Spec says that the file describes work, and does not just list it.
	Spec bool
}

var (
	checkbox = regexp.MustCompile(`^(?:[-*+•–]|(\d+)[.)])?\s*(?:\[\s*([xX✓✔]?)\s*\]|☐|([☑☒]))(?:\s+(.*))?$`)
	bullet   = regexp.MustCompile(`^(?:[-*+•]|\d+[.)])\s+`)
	heading  = regexp.MustCompile(`^#{1,6}\s+(.*?)[\s#]*$`)
	rule     = regexp.MustCompile(`^(=+|-{2,}|\*{3,}|_{3,})$`)
	fence    = regexp.MustCompile("^(`{3,}|~{3,})[^`]*$")
	comment  = regexp.MustCompile(`(?ms)^[ \t]*<!--.*?-->`)
	field    = regexp.MustCompile(`(?i)^(id|depends|files|references|criterion|criteria|priority|tags)\s*:\s*(\S.*)$`)
	tagWord  = regexp.MustCompile(`^\+\pL[\pL\pN_-]*$`)
	criteria = regexp.MustCompile(`(?i)^[^\pL]*((acceptance|success|completion)\s+criteria|definition\s+of\s+done)[^\pL]*$`)
)

type item struct {
	Draft
	indent           int
	ticked, numbered bool
	// listsCriteria says that its further bullets are criteria.
	listsCriteria bool
	section       *section
	// after are the items that it waits for: its parts, and the one before it in a numbered list.
	after   []*item
	details []string
}

type section struct {
	title string
	prose []string
}

type reader struct {
	items   []*item
	section *section
	// open holds the items that a line may still belong to, outermost first.
	open []*item
	// fence is the mark that ends the present code block.
	fence string
	// wraps says that a plain line would go on with the last item's description.
	wraps         bool
	prose, listed int
	criteria      bool
}

// ReadChecklist finds the checkboxes of text, which is from the named file.
func ReadChecklist(file, text string) Checklist {
	r := &reader{section: &section{}}
	text = comment.ReplaceAllStringFunc(text, func(hidden string) string { return strings.Repeat("\n", strings.Count(hidden, "\n")) })
	for i, line := range strings.Split(strings.ReplaceAll(text, "\u00a0", " "), "\n") {
		r.read(i+1, strings.TrimRightFunc(line, unicode.IsSpace))
	}
	list := Checklist{Spec: r.items == nil || r.criteria || r.prose > r.listed+maxIntro}
	var done []ID
	for i, it := range r.items {
		if it.ID = idOf(it.Draft, i); it.ticked {
			done = append(done, it.ID)
		}
	}
	for _, it := range r.items {
		if it.ticked {
			list.Ticked++
			continue
		}
		d := it.draft(file)
		d.Depends = slices.DeleteFunc(d.Depends, func(id ID) bool { return slices.Contains(done, id) })
		list.Drafts = append(list.Drafts, d)
	}
	return list
}

func (r *reader) read(number int, line string) {
	text := strings.TrimLeftFunc(line, unicode.IsSpace)
	indent := len(strings.ReplaceAll(line[:len(line)-len(text)], "\t", "    "))
	wraps := r.wraps
	r.wraps = false
	box := checkbox.FindStringSubmatch(text)
	switch {
	case r.fence != "":
		if strings.HasPrefix(text, r.fence) {
			r.fence = ""
		}
		r.keep(line)
	case text == "":
		r.keep("")
	case box != nil && r.open != nil && r.last().listsCriteria && indent >= r.last().indent+2:
		r.last().set("criterion", box[4])
	case box != nil:
		r.add(&item{Draft: Draft{Description: box[4], line: number}, indent: indent, numbered: box[1] != "", ticked: box[2]+box[3] != ""})
	case heading.MatchString(text):
		r.head(heading.FindStringSubmatch(text)[1])
	case rule.MatchString(text):
		if prose := r.section.prose; r.open == nil && len(prose) > 0 && prose[len(prose)-1] != "" && strings.ContainsAny(text, "=-") {
			r.section.prose = prose[:len(prose)-1]
			r.head(prose[len(prose)-1])
		}
	case wraps && !bullet.MatchString(text) && !criteria.MatchString(text) && !field.MatchString(text) && !fence.MatchString(text) && indent > r.last().indent:
		r.last().Description += " " + text
		r.listed, r.wraps = r.listed+len(text), true
	default:
		r.closeFrom(indent)
		if mark := fence.FindStringSubmatch(text); mark != nil {
			r.fence = mark[1]
		}
		r.note(line, text)
	}
}

// note takes a line that is no item, for the item or the section that it is in.
func (r *reader) note(line, text string) {
	content := bullet.ReplaceAllString(text, "")
	switch named := field.FindStringSubmatch(content); {
	case r.open == nil:
		r.criteria = r.criteria || criteria.MatchString(text)
		r.keep(line)
	case named != nil:
		r.last().set(strings.ToLower(named[1]), named[2])
	case criteria.MatchString(text):
		r.last().listsCriteria = true
	case r.last().listsCriteria && content != text:
		r.last().set("criterion", content)
	default:
		r.keep(line)
	}
}

func (r *reader) last() *item { return r.open[len(r.open)-1] }

// closeFrom ends the items that a line at this indent is outside of, and returns the outermost.
func (r *reader) closeFrom(indent int) (closed *item) {
	// One stray space does not nest.
	for r.open != nil && indent < r.last().indent+2 {
		if closed, r.open = r.last(), r.open[:len(r.open)-1]; len(r.open) == 0 {
			r.open = nil
		}
	}
	return closed
}

func (r *reader) head(title string) {
	r.section, r.open = &section{title: strings.TrimSpace(title)}, nil
	r.criteria = r.criteria || criteria.MatchString(title)
}

func (r *reader) keep(line string) {
	if r.open == nil {
		r.section.prose, r.prose = append(r.section.prose, line), r.prose+len(line)
	} else {
		r.last().details, r.listed = append(r.last().details, line), r.listed+len(line)
	}
}

func (r *reader) add(it *item) {
	if before := r.closeFrom(it.indent); before != nil && before.numbered && it.numbered {
		it.after = []*item{before}
	}
	if r.open != nil {
		parent := r.last()
		// A part starts no sooner than its whole could.
		if first := parent.after; len(first) > 0 && first[0].indent < parent.indent+2 {
			it.after = append(it.after, first[0])
		}
		parent.after = append(parent.after, it)
		it.details = []string{parentLabel + withoutTags(parent.Description, nil), ""}
	}
	it.section = r.section
	r.items, r.open, r.listed, r.wraps = append(r.items, it), append(r.open, it), r.listed+len(it.Description), true
}

func (it *item) set(name, value string) {
	words := strings.FieldsFunc(value, func(r rune) bool { return r == ',' || r == ' ' })
	switch name {
	case "id":
		it.ID = ID(value)
	case "priority":
		it.Priority = value
	case "tags":
		it.Tags = append(it.Tags, words...)
	case "files":
		it.Files = append(it.Files, strings.Split(value, ",")...)
	case "references":
		it.References = append(it.References, strings.Split(value, ",")...)
	case "depends":
		for _, word := range words {
			it.Depends = append(it.Depends, ID(strings.ToLower(word)))
		}
	default:
		it.Criteria = append(it.Criteria, value)
	}
}

// waitsFor looks through ticked items to the open ones behind them.
func (it *item) waitsFor(seen map[*item]bool) (ids []ID) {
	for _, other := range it.after {
		if seen[other] {
			continue
		}
		if seen[other] = true; other.ticked {
			ids = append(ids, other.waitsFor(seen)...)
		} else {
			ids = append(ids, other.ID)
		}
	}
	return ids
}

func (it *item) draft(file string) Draft {
	d := it.Draft
	d.Description = withoutTags(d.Description, &d.Tags)
	d.Depends = append(d.Depends, it.waitsFor(map[*item]bool{})...)
	if !slices.ContainsFunc(d.Tags, func(tag string) bool { return isArea(strings.ToLower(strings.TrimPrefix(tag, "+"))) }) {
		d.Tags = append(d.Tags, cmp.Or(areaOf(it.section.title), "checklist"))
	}
	origin := originLabel + file
	if it.section.title != "" {
		origin += sectionLabel + it.section.title
	}
	if prose := oneLine(strings.Join(it.section.prose, " ")); prose != "" {
		origin += ": " + strings.ToValidUTF8(prose[:min(len(prose), 4*maxIntro)], "")
	}
	d.Details = strings.TrimSpace(dedent(it.details) + "\n\n" + origin)
	return d
}

// withoutTags takes the +words off both ends of a description, into tags if that is not nil.
func withoutTags(description string, tags *[]string) string {
	words := strings.Fields(description)
	start, end := 0, len(words)
	for start < end && tagWord.MatchString(words[start]) {
		start++
	}
	for start < end && tagWord.MatchString(words[end-1]) {
		end--
	}
	if tags != nil {
		*tags = slices.Concat(words[:start], words[end:], *tags)
	}
	return strings.Join(words[start:end], " ")
}

// areaOf makes a tag of a short heading, or returns "".
func areaOf(title string) string {
	words := strings.FieldsFunc(strings.ToLower(title), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	for len(words) > 0 && taskw.CheckTag(words[0]) != nil {
		words = words[1:]
	}
	if tag := strings.Join(words, "_"); len(words) <= 3 && isArea(tag) {
		return tag
	}
	return ""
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
