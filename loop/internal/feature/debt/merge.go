package debt

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

const idPrefix = "DEBT-"

// Result is what a sweep has changed.
type Result struct {
	At time.Time
	// Cycles counts the tasks done since the sweep before, and Level is the one for fixes.
	Cycles int
	Level  string

	// New includes what was fixed and has come back.
	New, Fixed, Remaining []*Item
	// Tasks counts the items that were given a task, and Deferred those that must wait for one.
	Tasks, Deferred int
	Problems        []string
}

// String sums a sweep up in one line.
func (r *Result) String() string {
	line := fmt.Sprintf("%d new, %d fixed, %d remaining", len(r.New), len(r.Fixed), len(r.Remaining))
	if r.Tasks > 0 {
		line += fmt.Sprintf("; tasks added: %d", r.Tasks)
	}
	if r.Deferred > 0 {
		line += fmt.Sprintf(", and %d more wait for the next sweep (debt.max_tasks)", r.Deferred)
	}
	return line
}

// scanned reports whether a scanner of this sweep answers for the item. The agent answers for the rest.
func (s *Scan) scanned(it *Item) bool {
	_, ok := s.whole[it.Source]
	return ok
}

// gone reports whether an item is fixed whatever the agent says: its file was removed, or its task has landed.
func (s *Scan) gone(it *Item, landed func(task string) bool) bool {
	return it.File != "" && !s.exists(it.File) && !strings.ContainsAny(it.File, "*, ") || it.LinkedTask != "" && landed(it.LinkedTask)
}

// relocate follows an item's snippet to the nearest line that holds it.
func (s *Scan) relocate(it *Item) {
	snippet, best := firstLine(it.CodeSnippet), 0
	for i, line := range s.snippets(it.File) {
		if snippet != "" && strings.Contains(line, snippet) && (best == 0 || distance(i+1, it.Line) < distance(best, it.Line)) {
			best = i + 1
		}
	}
	it.Line = cmp.Or(best, it.Line)
}

func firstLine(snippet string) string {
	first, _, _ := strings.Cut(strings.TrimSpace(snippet), "\n")
	return clip(first, maxSnippet)
}

func distance(a, b int) int { return max(a-b, b-a) }

// likeness is what two sightings of an item have in common. No line is part of it.
type likeness struct{ source, file, text, snippet string }

// sourceOf takes another program's TODO for ours, and its other items for the agent's.
func sourceOf(it *Item) string {
	if it.Source == "" && it.Category == "todos" {
		return sourceTodo
	}
	return cmp.Or(it.Source, sourceAgent)
}

// likenesses go from the strictest to the loosest. The zero likeness matches nothing.
var likenesses = []func(it *Item) likeness{
	func(it *Item) likeness {
		return likeness{sourceOf(it), it.File, word(it.Title), firstLine(it.CodeSnippet)}
	},
	// The agent names the item.
	func(it *Item) likeness { return likeness{text: it.ID} },
	// Its file was renamed, or its code moved.
	func(it *Item) likeness {
		return withSnippet(likeness{source: sourceOf(it), text: word(it.Title)}, it)
	},
	// The message changed.
	func(it *Item) likeness {
		return withSnippet(likeness{source: sourceOf(it), file: it.File, text: it.Category}, it)
	},
	// The line was edited.
	func(it *Item) likeness { return likeness{source: sourceOf(it), file: it.File, text: word(it.Title)} },
}

func withSnippet(l likeness, it *Item) likeness {
	if l.snippet = firstLine(it.CodeSnippet); l.snippet == "" {
		return likeness{}
	}
	return l
}

// match pairs findings with known items. A resolved one comes back only by the strictest likeness.
func match(known, found []*Item) (findingOf map[*Item]*Item) {
	findingOf = map[*Item]*Item{}
	taken := map[*Item]bool{}
	pass := func(like func(*Item) likeness, wantResolved bool) {
		olds, news := map[likeness][]*Item{}, map[likeness][]*Item{}
		for _, it := range known {
			if findingOf[it] == nil && (it.Status == resolved) == wantResolved {
				olds[like(it)] = append(olds[like(it)], it)
			}
		}
		for _, it := range found {
			if !taken[it] {
				news[like(it)] = append(news[like(it)], it)
			}
		}
		delete(news, likeness{})
		for key := range news {
			pairUp(olds[key], news[key], func(old, now *Item) { findingOf[old], taken[now] = now, true })
		}
	}
	for _, like := range likenesses {
		pass(like, false)
	}
	pass(likenesses[0], true)
	return findingOf
}

// pairUp pairs items that are alike in the order of their lines, passing over the furthest of the longer list.
func pairUp(olds, news []*Item, pair func(old, now *Item)) {
	for _, list := range [][]*Item{olds, news} {
		slices.SortStableFunc(list, func(a, b *Item) int { return cmp.Or(strings.Compare(a.File, b.File), a.Line-b.Line) })
	}
	for len(olds) > 0 && len(news) > 0 {
		gap := distance(olds[0].Line, news[0].Line)
		switch {
		case len(olds) > len(news) && distance(olds[1].Line, news[0].Line) < gap:
			olds = olds[1:]
		case len(news) > len(olds) && distance(olds[0].Line, news[1].Line) < gap:
			news = news[1:]
		default:
			pair(olds[0], news[0])
			olds, news = olds[1:], news[1:]
		}
	}
}

// Merge brings the manifest up to date with a finished scan.
func (m *Manifest) Merge(s *Scan, at time.Time, landed func(task string) bool) *Result {
	r := &Result{At: at, Problems: s.Problems}
	findingOf, matched, last := match(m.Items, s.found), map[*Item]bool{}, 0
	for _, it := range m.Items {
		if number, err := strconv.Atoi(strings.TrimPrefix(strings.ToUpper(it.ID), idPrefix)); err == nil {
			last = max(last, number)
		}
		now := findingOf[it]
		if matched[now] = true; now != nil {
			it.follow(now)
		}
		switch {
		case now != nil && it.Status == resolved:
			it.Status, it.ResolvedAt, it.LinkedTask = open, "", ""
			r.New = append(r.New, it)
		case !it.outstanding():
		case now == nil && s.fixed(it, landed):
			it.Status, it.ResolvedAt = resolved, stamp(at)
			r.Fixed = append(r.Fixed, it)
		default:
			if now == nil {
				s.relocate(it)
			}
			r.Remaining = append(r.Remaining, it)
		}
	}
	for _, it := range s.found {
		if !matched[it] {
			last++
			it.ID, it.AddedAt = fmt.Sprintf("%s%03d", idPrefix, last), stamp(at)
			m.Items, r.New = append(m.Items, it), append(r.New, it)
		}
	}
	return r
}

// follow takes an item's new place. Its severity, effort and notes may be the user's by now, and stay.
func (it *Item) follow(now *Item) {
	it.File, it.Line, it.CodeSnippet = now.File, now.Line, now.CodeSnippet
	if it.Source == now.Source && now.Source != sourceAgent {
		it.Title = now.Title
	}
	if it.Source == "" && now.Source == sourceTodo {
		it.Source = sourceTodo
	}
}

// fixed judges an item that this sweep did not find.
func (s *Scan) fixed(it *Item, landed func(task string) bool) bool {
	if s.scanned(it) {
		return s.whole[it.Source]
	}
	return s.gone(it, landed) || slices.Contains(s.mended, word(it.ID))
}
