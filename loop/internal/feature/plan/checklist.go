package plan

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"taskwarden/loop/internal/sys/lazy"
)

// maxIntro is how much prose a checklist may have, in bytes, beyond the length of its items.
const maxIntro = 600

// readChecklist finds the checkboxes and the task headings of a Markdown file.
func readChecklist(file, text string) (Listing, error) {
	r := &reader{sections: []*section{{}}, stages: map[string]*stage{}, latest: map[*stage]map[string]*stage{}}
	text = comment().ReplaceAllStringFunc(text, func(hidden string) string { return strings.Repeat("\n", strings.Count(hidden, "\n")) })
	for line := range strings.SplitSeq(strings.ReplaceAll(text, "\u00a0", " "), "\n") {
		r.line++
		if r.read(strings.TrimRightFunc(line, unicode.IsSpace)); len(r.entries) > maxItems {
			return Listing{}, fmt.Errorf("it has over %d items; plan it in parts", maxItems)
		}
		if len(r.open) > 0 && r.fence == "" {
			r.mentions = append(r.mentions, mention{r.line, line, r.last()})
		} else if len(r.open) == 0 && aboutDependencies().MatchString(r.section().title) {
			r.mentions = append(r.mentions, mention{r.line, line, nil})
		}
	}
	names, planned := r.names()
	list := Listing{Format: "a checklist", Spec: r.entries == nil || !planned && (r.criteria || r.prose > r.listed+maxIntro)}
	list.warn(r.oddBoxes, "left out, as the box is neither empty nor ticked")
	if planned {
		list.warn(r.leaveOut(criteria), "left out, as criteria of the whole plan are no tasks")
	}
	list.warn(r.leaveOut(unwanted), "left out, as the heading says that this is not to be done")
	for _, e := range r.entries {
		for s := e.stage; s != nil && e.parent == nil; s = s.outer {
			s.entries = append(s.entries, e)
		}
		r.statements = append(r.statements, statementsIn(e.Description, e.line, e.alone)...)
	}
	for name, s := range r.stages {
		if names[name] == nil {
			names[name] = s.entries
		}
	}
	for _, s := range r.sections {
		if parts := label().FindStringSubmatch(s.title); parts != nil && names[spelled(parts[1])] == nil {
			names[spelled(parts[1])] = s.entries
		}
	}
	unplaced := names.link(r.statements)
	order(r.entries)
	list.warn(unplaced, keptAsText)
	list.warn(slices.DeleteFunc(names.unheeded(r.mentions), func(line int) bool { return slices.Contains(unplaced, line) }),
		"another item is named, but not in words that set an order; if that is a dependency, write \"depends on\"")
	items, intro := make([]*item, len(r.entries)), r.intro()
	for i, e := range r.entries {
		items[i] = e.finish(file, intro)
	}
	list.add(items)
	return list, nil
}

// leaveOut drops the entries under some headings, and returns the lines of the open ones.
func (r *reader) leaveOut(title lazy.Pattern) (lines []int) {
	r.entries = slices.DeleteFunc(r.entries, func(e *entry) bool {
		left := title().MatchString(e.section.title)
		if left && !e.ticked {
			lines = append(lines, e.line)
		}
		return left
	})
	return lines
}

// names returns what the entries can be called, and whether ids or headings make the file a plan, however much prose it has.
func (r *reader) names() (names directory, planned bool) {
	names = directory{}
	labelled := slices.DeleteFunc(slices.Clone(r.entries), func(e *entry) bool {
		return !label().MatchString(e.Description) || criteria().MatchString(e.section.title)
	})
	// A few items that start like "S3 buckets" have no ids.
	if len(labelled) < 2 || 2*len(labelled) <= len(r.entries) {
		labelled = nil
	}
	// Of two entries with one name, the first counts; and an id counts before a title, and that before a place.
	call := func(name string, e *entry) {
		if name = spelled(name); name != "" && names[name] == nil {
			names[name] = e.alone()
		}
	}
	for _, e := range r.entries {
		call(string(e.ID), e)
	}
	for _, e := range labelled {
		parts := label().FindStringSubmatch(e.Description)
		number := strings.TrimPrefix(spelled(parts[1]), "task ")
		// 2.1 is a part of 2, even where it is not indented.
		if whole := names[strings.TrimSuffix(number, path.Ext(number))]; path.Ext(number) != "" && whole != nil && e.parent == nil && whole[0].section == e.section && whole[0] != e {
			whole[0].adopt(e.item)
		}
		call(number, e)
		call("task "+number, e)
		call(parts[2], e)
		e.sequenced, e.parallel = e.indent != headingIndent && !strings.Contains(number, "-"), strings.Contains(e.Description, "[P]")
		planned = planned || e.sequenced
	}
	for _, e := range r.entries {
		call(withoutTags(e.Description, nil), e)
		planned = planned || e.indent == headingIndent || e.stage != nil && e.stage.word != "" && e.stage.previous != nil && !criteria().MatchString(e.section.title)
	}
	for i, e := range r.entries {
		if r.stages[strconv.Itoa(i+1)] == nil {
			call(strconv.Itoa(i+1), e)
		}
	}
	return names, planned
}

// intro is the prose before the first entry.
func (r *reader) intro() (prose []string) {
	for _, s := range r.sections {
		if len(r.entries) == 0 || s == r.entries[0].section {
			break
		}
		prose = append(prose, s.prose...)
	}
	return prose
}
