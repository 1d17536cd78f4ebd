// Package flame is the pane that shows I/O as a flame graph of process, path
// and syscall, or as a table of files. Only what fits the width is laid out, so
// a large graph draws as fast as a small one.
package flame

import (
	"slices"

	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"

	"taskwarden/loop/api"
	"taskwarden/tracer/flame"
	"taskwarden/tui/internal/pane"
	"taskwarden/tui/internal/theme"
)

var (
	keyZoom     = pane.Bind("enter", "zoom in", "enter")
	keyBack     = pane.Bind("esc", "back out", "esc", "backspace")
	keyMeasure  = pane.Bind("b", "by count, time or bytes", "b")
	keySpan     = pane.Bind("w", "time span", "w")
	keySearch   = pane.Bind("/", "search", "/")
	keyTable    = pane.Bind("t", "top files", "t")
	keyFreeze   = pane.Bind("f", "freeze", "f", " ")
	keyFailed   = pane.Bind("e", "errors only", "e")
	keyExport   = pane.Bind("s", "save as SVG", "s")
	keyPIDs     = pane.Bind("c", "split commands by pid", "c")
	keyWaits    = pane.Bind("W", "count time spent waiting", "W")
	keyNext     = pane.Bind("n", "next match", "n")
	keyPrevious = pane.Bind("N", "previous match", "N")
	keyWhole    = pane.Bind("0", "whole graph", "0")
	keyLeft     = pane.Bind("h/←", "left", "h", "left")
	keyRight    = pane.Bind("l/→", "right", "l", "right")
)

var measures = []flame.Measure{flame.Count, flame.Time, flame.Bytes}

// Span is a window that the user can pick, with its name in the title.
type Span struct {
	Window api.Window
	Name   string
}

// Pane is the I/O of one job or recording.
type Pane struct {
	theme         *theme.Theme
	width, height int
	tracing       api.Tracing
	base          flame.Options
	spans         []Span
	span          int
	settings      settings

	data Data
	// thawed is the latest data that came while the pane was frozen.
	thawed *Data
	frozen bool

	// zooms and cursor are what the user picked; rows and selected are where that is now.
	zooms    []bookmark
	cursor   bookmark
	rows     [][]*box
	selected *box
	scroll   int
	hit      int
	// line is the table's selected file, and topLine the first in view.
	line, topLine int
	input         *pane.Input
}

// New returns a pane for a job's I/O.
func New(t *theme.Theme) *Pane {
	return &Pane{theme: t, spans: []Span{
		{api.WindowTask, "whole task"}, {api.WindowPhase, "this phase"}, {api.WindowRecent, "last seconds"},
	}}
}

// NewWith returns a pane that starts from options, and offers spans or none.
func NewWith(t *theme.Theme, options flame.Options, spans ...Span) *Pane {
	return &Pane{theme: t, base: options, spans: spans, settings: settings{
		by: options.By, waits: options.Waits, pids: options.PIDs, failed: options.Filter.Failed,
	}}
}

// Window returns the span of time that the user wants to see.
func (p *Pane) Window() api.Window {
	if len(p.spans) == 0 {
		return api.WindowTask
	}
	return p.spans[p.span].Window
}

// Frozen reports that the user has stopped the graph from changing.
func (p *Pane) Frozen() bool { return p.frozen }

// SetTracing tells the pane what the tracer can see.
func (p *Pane) SetTracing(tracing api.Tracing) { p.tracing = tracing }

// Set shows new data, and keeps the zoom and the selection. A frozen pane saves it for later.
func (p *Pane) Set(data Data) {
	if p.frozen {
		p.thawed = &data
		return
	}
	p.data = data
	p.rebuild()
}

// Clear empties the pane for another job, and keeps the user's choices.
func (p *Pane) Clear() {
	p.data, p.thawed, p.frozen, p.zooms, p.cursor, p.line = Data{}, nil, false, nil, bookmark{}, 0
	p.settle()
}

// rebuild brings the data in line with the settings.
func (p *Pane) rebuild() {
	if io := p.data.io; p.data.root != nil && p.data.settings != p.settings {
		p.data, p.rows, p.selected = Data{}, nil, nil // so that two graphs are never in memory
		p.data = prepare(io, p.base, p.settings)
	}
	p.settle()
}

// SetSize implements pane.Pane.
func (p *Pane) SetSize(width, height int) {
	p.width, p.height = width, height
	p.settle()
}

// Keys implements pane.Pane.
func (p *Pane) Keys() []key.Binding {
	keys := []key.Binding{keyZoom, keyBack, keyMeasure, keySearch, keyTable}
	if len(p.spans) > 1 {
		keys = append(keys, keySpan, keyFreeze)
	}
	keys = append(keys, keyFailed, keyExport, keyPIDs, keyWaits, keyNext, keyPrevious, keyWhole, keyLeft, keyRight)
	return append(keys, pane.Moves()...)
}

// Capturing implements pane.Pane.
func (p *Pane) Capturing() bool { return p.input != nil }

// Update implements pane.Pane.
func (p *Pane) Update(msg tea.Msg) tea.Cmd {
	pressed, isKey := msg.(tea.KeyMsg)
	mouse, isMouse := msg.(tea.MouseMsg)
	by := pane.Move(msg, p.room())
	switch {
	case isKey && p.input != nil:
		return p.typed(pressed)
	case by != 0 && p.settings.table:
		p.scrollTable(by)
	case by != 0 && p.selected != nil:
		if isMouse {
			by = max(min(by, 1), -1)
		}
		p.climb(-by)
	case isMouse && pane.Clicked(mouse):
		p.clicked(mouse.X, mouse.Y)
	case isKey:
		return p.pressed(pressed)
	}
	return nil
}

func (p *Pane) clicked(x, y int) {
	switch line := p.topLine + y - (p.room() - p.tableRoom()); {
	case !p.settings.table:
		p.click(x, y)
	case line == p.line:
		p.openFile()
	case p.topLine <= line && line < min(len(p.data.files), p.topLine+p.tableRoom()):
		p.line = line
	}
}

func (p *Pane) pressed(msg tea.KeyMsg) tea.Cmd {
	s := &p.settings
	switch {
	case key.Matches(msg, keySearch):
		p.input = pane.NewInput("")
	case key.Matches(msg, keyBack):
		p.back()
	case key.Matches(msg, keyWhole):
		p.zooms, p.cursor, s.search, s.table = nil, bookmark{}, "", false
	case key.Matches(msg, keyMeasure):
		s.by = measures[(slices.Index(measures, p.measure())+1)%len(measures)]
	case key.Matches(msg, keyTable):
		s.table, p.line = !s.table, 0
	case key.Matches(msg, keyFailed):
		s.failed = !s.failed
	case key.Matches(msg, keyPIDs):
		s.pids = !s.pids
	case key.Matches(msg, keyWaits):
		s.waits = !s.waits
	case key.Matches(msg, keySpan) && len(p.spans) > 1:
		p.span, p.frozen, p.thawed = (p.span+1)%len(p.spans), false, nil
	case key.Matches(msg, keyFreeze) && len(p.spans) > 1:
		if p.frozen = !p.frozen; p.thawed != nil {
			p.data, p.thawed = *p.thawed, nil
		}
	case key.Matches(msg, keyExport) && p.selected == nil:
		return pane.Refuse("There is no graph to save.")
	case key.Matches(msg, keyExport):
		return pane.Send(ExportMsg{p.data.io.Profile, p.data.options})
	default:
		return p.navigate(msg)
	}
	p.rebuild()
	return nil
}

func (p *Pane) measure() flame.Measure {
	if p.settings.by != "" {
		return p.settings.by
	}
	return p.data.options.By
}

func (p *Pane) navigate(msg tea.KeyMsg) tea.Cmd {
	switch {
	case p.settings.table && key.Matches(msg, keyZoom):
		p.openFile()
	case p.settings.table || p.selected == nil:
	case key.Matches(msg, keyZoom):
		p.zoomIn()
	case key.Matches(msg, keyLeft):
		p.sidestep(-1)
	case key.Matches(msg, keyRight):
		p.sidestep(1)
	case key.Matches(msg, keyNext):
		return p.nextHit(1)
	case key.Matches(msg, keyPrevious):
		return p.nextHit(-1)
	}
	return nil
}

// back undoes one thing: a zoom, else the search, else the table.
func (p *Pane) back() {
	switch s := &p.settings; {
	case len(p.zooms) > 0 && !s.table:
		p.zoomOut()
	case s.search != "":
		s.search = ""
	default:
		s.table = false
	}
}
