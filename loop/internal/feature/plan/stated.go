package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"taskwarden/loop/internal/sys/lazy"
)

// statement is a place where a checklist speaks of dependencies.
type statement struct {
	line int
	// subjects are the entries that it is about. In free prose it is nil, and the words of lead name them.
	subjects func() []*entry
	lead     string
	// names is the text that names the other side, and blocks says that this is the side that waits.
	names  string
	blocks bool
	// firm says that the names can be nothing but tasks, so that an unknown one refuses the plan.
	firm bool
	// prose says that they stand in a sentence, where a bare number or word is no name.
	prose bool
	// aside says that they stand in brackets or on a line of their own, which may well hold one name and no more.
	aside bool
}

const (
	firmWords  = `depends?(?:[ _-]?(?:up)?on)?|depend(?:ent|ing) on|blocked[ _-]?(?:by|on)|wait(?:s|ing)?[ _-]?(?:for|on)`
	looseWords = `dependenc(?:y|ies)|deps?|pre-?req(?:uisite)?s?|` + verbs + `|` + blockingWords
	// verbs count in a sentence too, where they name an item.
	verbs = `requires|needs|after|follows|(?:relies|builds) on`
	// blockingWords name the side that waits.
	blockingWords = `before|(?:un)?blocks|blocking|(?:required|needed)[ _-]?by`
)

var (
	// dependsField is a line of its own, as in "**Depends on:** T1".
	dependsField = lazy.Regexp(`(?i)^[^\pL\d]*(?:(` + firmWords + `)|(` + looseWords + `))[*_\s]*:[*_\s]*(.*)$`)
	// dependsAside stands in brackets, as in "(after T1)".
	dependsAside  = lazy.Regexp(`(?i)[(\[][*_]*(?:(` + firmWords + `)|(` + looseWords + `))[*_]*[:\s][*_\s]*([^()\[\]]+)`)
	dependsPhrase = lazy.Regexp(`(?i)\b(?:(depends?[ _-]?(?:up)?on|dependent on|blocked[ _-]?(?:by|on)|depends\b:?)|(depending on|wait(?:s|ing) (?:for|on)|deps?|once|` + verbs + `|` + blockingWords + `))[*_]*([:\s(])[*_\s]*(.*?)(?:[;|]|\.\s|\.$|$)`)
	blocking      = lazy.Regexp(`(?i)^(?:` + blockingWords + `)$`)
	arrow         = lazy.Regexp(`→|⇒|-+>|=>`)

	separator = lazy.Regexp(`(?i)\s*(?:[,;&+]|\band\b)\s*`)
	remark    = lazy.Regexp(`\([^()]*\)`)
	nothing   = lazy.Regexp(`(?i)^(?:none|nothing|n/?a|no dependenc\w+|[-–—\[\]]*)(?:$|\s*[-–—(,.])`)
	span      = lazy.Regexp(`(?i)\b(\pL{0,12}[ -]?)(\d{1,4})\s*(?:[-–]|\.\.+|to|through)\s*(?:\pL{0,12}[ -]?)?(\d{1,4})\b`)
)

// spelled is how names are compared.
func spelled(name string) string {
	return strings.Trim(strings.ToLower(oneLine(strings.NewReplacer("*", "", "`", "", "#", "").Replace(name))), `.:_"'“”[]() `)
}

// statementsIn returns what a line of an item, or of free prose, says of dependencies.
func statementsIn(text string, number int, subjects func() []*entry) (all []statement) {
	add := func(firm, loose, names string, s statement) {
		s.line, s.subjects, s.names, s.firm, s.blocks = number, subjects, names, firm != "", blocking().MatchString(loose)
		all = append(all, s)
	}
	text = strings.NewReplacer("：", ": ", "⛔", " blocked by ").Replace(text)
	if field := dependsField().FindStringSubmatch(text); field != nil {
		add(field[1], field[2], field[3], statement{})
		return all
	}
	for _, aside := range dependsAside().FindAllStringSubmatch(text, -1) {
		add(aside[1], aside[2], aside[3], statement{prose: !strings.ContainsAny(aside[3], "0123456789"), aside: true})
	}
	text = dependsAside().ReplaceAllString(text, "")
	for at := dependsPhrase().FindStringIndex(text); at != nil; at = dependsPhrase().FindStringIndex(text) {
		phrase := dependsPhrase().FindStringSubmatch(text)
		labelled := phrase[3] == ":" || phrase[3] == "(" || strings.HasSuffix(phrase[1], ":")
		// In "it depends", nothing is named.
		if labelled || !strings.EqualFold(phrase[1], "depends") {
			add(phrase[1], phrase[2], phrase[4], statement{lead: text[:at[0]], prose: true, aside: at[0] == 0 || labelled})
		}
		text = text[at[1]:]
	}
	return all
}

// arrowsIn returns the order that a line of free prose draws, as in "T1 → T2, T3 → T4".
func arrowsIn(text string, number int) (all []statement) {
	steps := arrow().Split(text, -1)
	for i, names := range steps[1:] {
		all = append(all, statement{line: number, lead: steps[i], names: names, blocks: true, prose: true})
	}
	return all
}

// table reads a Markdown table whose first column names items, and another what they wait for.
type table struct{ header []string }

func (t *table) statementsIn(text string, number int) (all []statement, isRow bool) {
	cells := strings.Split(strings.Trim(text, "| "), "|")
	if !strings.HasPrefix(text, "|") {
		t.header = nil
		return nil, false
	}
	if t.header == nil {
		t.header = cells
		return nil, slices.ContainsFunc(cells, func(cell string) bool { return dependsField().MatchString(cell + ":") })
	}
	for i := 1; i < min(len(cells), len(t.header)); i++ {
		if word := dependsField().FindStringSubmatch(t.header[i] + ":"); word != nil {
			isRow, all = true, append(all, statement{
				line: number, lead: cells[0], names: strings.Trim(cells[i], ": "),
				blocks: blocking().MatchString(word[2]), firm: true, prose: true, aside: true,
			})
		}
	}
	return all, isRow
}

// directory finds a checklist's entries by what other lines call them.
type directory map[string][]*entry

// find returns the entries that a text names, and its words that name none.
func (d directory) find(text string, prose bool) (found []*entry, unknown []string) {
	lookup := func(name string) bool {
		name = spelled(name)
		word, rest, _ := strings.Cut(name, " ")
		for _, name := range []string{name, strings.TrimSuffix(word, "s") + " " + rest} {
			if entries, known := d[name]; known && (!prose || strings.ContainsAny(name, " 0123456789") && strings.Trim(name, "0123456789") != "") {
				found = append(found, entries...)
				return true
			}
		}
		return false
	}
	if lookup(text) {
		return found, nil
	}
	text = span().ReplaceAllStringFunc(text, func(written string) string {
		parts := span().FindStringSubmatch(written)
		from, _ := strconv.Atoi(parts[2])
		to, _ := strconv.Atoi(parts[3])
		// A UUID has the look of a range too.
		if from >= to || to-from > maxTasks || d[spelled(parts[1]+parts[2])] == nil && d[parts[2]] == nil {
			return written
		}
		var names []string
		for n := from; n <= to; n++ {
			names = append(names, fmt.Sprintf("%s%0*d", parts[1], len(parts[2]), n))
		}
		return strings.Join(names, ", ")
	})
	if !prose {
		text = remark().ReplaceAllString(text, "")
	}
	// In "Phases 1 and 2", the word holds for the bare number too.
	kind := ""
	for _, part := range separator().Split(text, -1) {
		for words := strings.Fields(part); len(words) > 0; words = words[1:] {
			switch {
			case len(words) > 2 && lookup(strings.Join(words, " ")):
				words = words[len(words)-1:]
			case len(words) > 1 && lookup(words[0]+" "+words[1]):
				kind, words = words[0], words[1:]
			case lookup(kind + " " + words[0]), lookup(words[0]), spelled(words[0]) == "":
			default:
				unknown = append(unknown, spelled(words[0]))
			}
		}
	}
	return found, unknown
}

// link gives the entries their stated dependencies. It returns the lines whose statement it could not place.
func (d directory) link(statements []statement) (unplaced []int) {
	for _, s := range statements {
		if nothing().MatchString(spelled(s.names)) {
			continue
		}
		var subjects []*entry
		if s.subjects != nil {
			subjects = s.subjects()
		}
		if subjects == nil {
			subjects, _ = d.find(s.lead, true)
		}
		others, unknown := d.find(s.names, s.prose && (!s.aside || d[spelled(s.names)] == nil))
		switch numbered := slices.ContainsFunc(unknown, func(word string) bool { return strings.ContainsAny(word, "0123456789") }); {
		case subjects == nil && (others != nil || s.firm):
			unplaced = append(unplaced, s.line)
		case subjects == nil:
		case s.firm && !s.prose:
			// buildTasks looks for these in the queue, and refuses the plan otherwise.
			for _, e := range subjects {
				for _, name := range unknown {
					e.Depends = append(e.Depends, ID(name))
				}
			}
		case !s.prose && unknown != nil, s.firm && (others == nil || numbered):
			unplaced = append(unplaced, s.line)
		}
		if s.blocks {
			subjects, others = others, subjects
		}
		for _, e := range subjects {
			for _, other := range others {
				if !slices.Contains(subjects, other) {
					e.needs = append(e.needs, other.item)
				} else if s.firm && !s.prose && len(others) == 1 && len(subjects) == 1 {
					// buildTasks refuses an item that depends on itself.
					e.Depends = append(e.Depends, cmp.Or(e.ID, ID(spelled(s.names))))
				}
			}
		}
	}
	return unplaced
}
