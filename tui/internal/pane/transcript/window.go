package transcript

import (
	"slices"

	"taskwarden/loop/api"
)

const (
	pageEntries = 256
	// Past keptEntries, the pages far from the view are dropped.
	keptEntries = 4 * pageEntries
	nowhere     = -1
)

// place is a line of a block.
type place struct{ block, line int }

func (a place) before(b place) bool {
	return a.block < b.block || a.block == b.block && a.line < b.line
}

func (p *Pane) end() int { return p.from + len(p.entries) }

// Stale says that the transcript may have grown.
func (p *Pane) Stale() { p.stale = true }

// Want returns the page that the pane needs next, if any. The caller fetches
// one at a time and hands it to Add.
func (p *Pane) Want() (api.PageQuery, bool) {
	query := api.PageQuery{Job: p.job, From: p.end(), Count: pageEntries}
	switch {
	case p.job == 0:
		return query, false
	case p.target != nowhere:
		query.From = max(p.target-pageEntries/2, 0)
	case !p.loaded || p.following && p.total-p.end() > pageEntries:
		query.From = -1
	case p.from > 0 && p.nearEdge(-p.height):
		query.From = max(p.from-pageEntries, 0)
		query.Count = p.from - query.From
		return query, true
	case (p.stale || p.end() < p.total) && (p.following || p.nearEdge(2*p.height)):
	default:
		return query, false
	}
	p.stale = false
	return query, true
}

func (p *Pane) nearEdge(lines int) bool {
	_, moved := p.step(p.top, lines)
	return moved != lines
}

// Add takes the answer to a query from Want.
func (p *Pane) Add(query api.PageQuery, page api.Page) {
	if query.Job != p.job {
		return
	}
	p.loaded, p.total = true, page.Total
	switch {
	case len(page.Entries) == 0:
		// Asking again for what the store cannot give would never end.
		p.total, p.target = min(p.total, p.end()), nowhere
		return
	case page.From == p.end():
		p.regroup(append(p.entries, page.Entries...), p.from)
	case page.From+len(page.Entries) == p.from:
		p.regroup(append(page.Entries, p.entries...), page.From)
	default:
		p.regroup(page.Entries, page.From)
	}
	if p.from <= p.target && p.target < p.end() {
		p.arrive()
	}
	p.settle()
	if len(p.entries) > keptEntries {
		above, _ := p.step(p.top, -2*p.height)
		below, _ := p.step(p.top, 3*p.height)
		first := max(p.blocks[above.block].first-pageEntries, p.from)
		end := min(p.blocks[below.block].last+pageEntries, p.end())
		p.regroup(slices.Clone(p.entries[first-p.from:end-p.from]), first)
		p.settle()
	}
}

// regroup replaces the window, and keeps the view, the folds and what was drawn.
func (p *Pane) regroup(entries []api.Entry, from int) {
	old := p.blocks
	p.entries, p.from = entries, from
	p.blocks, p.owners = group(entries, from)
	for _, was := range old {
		if now := p.blocks[p.owner(was.first)]; now.first == was.first {
			now.toggled = was.toggled
			if now.last == was.last && now.inFence == was.inFence {
				now.lines = was.lines
			}
		}
	}
	if len(old) > 0 {
		p.top.block = p.owner(old[p.top.block].first)
		p.cursor.block = p.owner(old[p.cursor.block].first)
	}
}

// owner returns the block of an entry, or the nearest one in the window.
func (p *Pane) owner(entry int) int {
	return p.owners[max(0, min(entry-p.from, len(p.owners)-1))]
}

// lines draws a block when it is first needed.
func (p *Pane) lines(at int) []string {
	b := p.blocks[at]
	if b.lines == nil {
		b.lines = b.render(p.theme, max(p.width-2, 1))
	}
	return b.lines
}

// step walks by some lines, and says how far it got before the window ended.
func (p *Pane) step(at place, by int) (to place, moved int) {
	if len(p.blocks) == 0 {
		return at, 0
	}
	at.line = min(at.line, len(p.lines(at.block))-1) + by
	for at.line < 0 && at.block > 0 {
		at.block--
		at.line += len(p.lines(at.block))
	}
	for at.line >= len(p.lines(at.block)) && at.block < len(p.blocks)-1 {
		at.line -= len(p.lines(at.block))
		at.block++
	}
	within := max(0, min(at.line, len(p.lines(at.block))-1))
	return place{at.block, within}, by - (at.line - within)
}

func (p *Pane) bottom() place {
	last := len(p.blocks) - 1
	return place{last, len(p.lines(last)) - 1}
}

// settle keeps the cursor in view and the view full.
func (p *Pane) settle() {
	if len(p.blocks) == 0 {
		return
	}
	if p.following {
		p.cursor, p.top = p.bottom(), p.bottom()
	}
	p.cursor, _ = p.step(p.cursor, 0)
	p.top, _ = p.step(p.top, 0)
	rest := p.room() - 1
	if highest, _ := p.step(p.cursor, -rest); p.top.before(highest) {
		p.top = highest
	} else if p.cursor.before(p.top) {
		p.top = p.cursor
	}
	if last, moved := p.step(p.top, rest); moved < rest {
		p.top, _ = p.step(last, -rest)
	}
}
