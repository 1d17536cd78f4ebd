package plan

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"taskwarden/loop/internal/sys/phrase"
	"taskwarden/taskw"
)

// maxItems bounds the items of a checklist, with those that are done.
const maxItems = 2000

const keptAsText = "a dependency is kept only as text, as it names no item of the file; add it with --edit if it matters"

// Listing is a file that lists work, and so needs no agent.
type Listing struct {
	// Format names the kind of file, with its article.
	Format string
	// Drafts are the open items, and Ticked counts those that are done.
	Drafts []Draft
	Ticked int
	// Warnings say what the file has that the drafts lack.
	Warnings []string
	// Spec says that the file describes work, and does not just list it.
	Spec bool
}

// readListing finds the work in text, which is from the named file: a Markdown plan, a prd.json or Beads' issues.
func readListing(file, text string) (Listing, error) {
	if list, known, err := readJSON(file, text); known {
		return list, err
	}
	return readChecklist(file, text)
}

// item is a piece of work in a file, with what it waits for there.
type item struct {
	Draft
	ticked bool
	// An item waits for its parts, and they start no sooner than it could.
	parent *item
	parts  []*item
	// needs are the items that the file names as its dependencies, and after those that only its place implies.
	needs, after []*item
}

func (it *item) adopt(part *item) { part.parent, it.parts = it, append(it.parts, part) }

func (it *item) within(whole *item) bool {
	return it == whole || it.parent != nil && it.parent.within(whole)
}

// waitsFor returns the open items that must be done first. Where only the order of
// the file speaks, it looks through ticked items to the open ones behind them.
func (it *item) waitsFor() (open []*item) {
	seen := map[*item]bool{it: true}
	var visit func(from *item)
	follow := func(others []*item, inheritedFrom *item, through bool) {
		for _, other := range others {
			switch {
			case seen[other] || inheritedFrom != nil && other.within(inheritedFrom):
			case !other.ticked:
				seen[other], open = true, append(open, other)
			case through:
				seen[other] = true
				visit(other)
			}
		}
	}
	visit = func(from *item) {
		follow(from.needs, nil, false)
		follow(from.after, nil, true)
		for whole := from.parent; whole != nil; whole = whole.parent {
			follow(whole.needs, whole, false)
			follow(whole.after, whole, true)
		}
		follow(slices.DeleteFunc(slices.Clone(from.parts), func(part *item) bool { return slices.Contains(part.needs, from) }), nil, true)
	}
	visit(it)
	return open
}

// add turns the open items into drafts.
func (l *Listing) add(items []*item) {
	for i, it := range items {
		it.ID = idOf(it.Draft, i)
	}
	for _, it := range items {
		if it.ticked {
			l.Ticked++
			continue
		}
		d := it.Draft
		d.Depends = slices.Clone(d.Depends)
		for whole := it.parent; whole != nil; whole = whole.parent {
			d.Depends = append(d.Depends, whole.Depends...)
		}
		for _, other := range it.waitsFor() {
			d.Depends = append(d.Depends, other.ID)
		}
		l.Drafts = append(l.Drafts, d)
	}
}

// warn adds one warning for some lines, if there are any.
func (l *Listing) warn(lines []int, what string) {
	slices.Sort(lines)
	var numbers []string
	for _, line := range slices.Compact(lines) {
		numbers = append(numbers, strconv.Itoa(line))
	}
	if len(numbers) == 1 {
		l.Warnings = append(l.Warnings, "line "+numbers[0]+": "+what)
	} else if len(numbers) > 1 {
		l.Warnings = append(l.Warnings, "lines "+phrase.Some(numbers, 20)+": "+what)
	}
}

// These words tell, in an item's details, where it came from.
const (
	originLabel  = "From "
	sectionLabel = ", under "
)

// origin tells, in a task's details, where it came from.
func origin(file, place, prose string) string {
	text := originLabel + file
	if place != "" {
		text += sectionLabel + place
	}
	if prose = oneLine(prose); prose != "" {
		text += ": " + strings.ToValidUTF8(prose[:min(len(prose), 4*maxIntro)], "")
	}
	return text
}

// paragraphs joins the texts that are not blank.
func paragraphs(texts ...string) string {
	return strings.Join(slices.DeleteFunc(texts, func(text string) bool { return strings.TrimSpace(text) == "" }), "\n\n")
}

// withArea gives tags an area, if they have none.
func withArea(tags []string, title, fallback string) []string {
	if slices.ContainsFunc(tags, func(tag string) bool { return isArea(strings.ToLower(strings.TrimPrefix(tag, "+"))) }) {
		return tags
	}
	return append(tags, cmp.Or(areaOf(title), fallback))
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
