package flame

import (
	"bufio"
	"cmp"
	_ "embed"
	"fmt"
	"hash/crc32"
	"strings"
	"text/template"
	"time"

	"taskwarden/tracer"
)

var (
	//go:embed svg.tmpl
	svgTemplate string
	//go:embed svg.js
	svgScript string
)

const (
	svgWidth, svgMargin = 1200, 10
	svgRow              = 18
	svgHead, svgFoot    = 58, 30
	svgLetter           = 7.3
	// A frame under this share of the whole joins its siblings in "N more"; a syscall, under a tenth of it.
	svgLeastShare = 0.0002
)

// svgPage is what the template draws. Its texts are printable, and not yet escaped as XML.
type svgPage struct {
	Title, Notes, Script string
	Height               int
	Boxes                []svgBox
}

type svgBox struct {
	// Start and Share are parts of the whole width.
	Start, Share           float64
	Depth, Y               int
	Name, Key, About, Fill string
	Alarm                  bool
}

func (b svgBox) X() float64     { return svgMargin + b.Start*(svgWidth-2*svgMargin) }
func (b svgBox) Width() float64 { return b.Share * (svgWidth - 2*svgMargin) }

// Caption is as much of the name as fits before any zoom.
func (b svgBox) Caption() string {
	switch letters, room := []rune(b.Name), int((b.Width()-6)/svgLetter); {
	case len(letters) <= room:
		return b.Name
	case room >= 3:
		return string(letters[:room-1]) + "…"
	}
	return ""
}

func writeSVG(out *bufio.Writer, profile tracer.Profile, options Options) error {
	root := Build(profile, options)
	layout := svgLayout{by: options.By, total: float64(root.Of(options.By))}
	notes := append([]string{root.summary()}, caveats(profile)...)
	if layout.total > 0 {
		layout.add(root, 0, 0)
	} else {
		notes = append(notes, "nothing to show by "+string(options.By))
	}
	page := svgPage{
		Title: "I/O by " + string(options.By), Notes: strings.Join(notes, " · "), Script: svgScript,
		Height: svgHead + layout.rows*svgRow + svgFoot, Boxes: layout.boxes,
	}
	for i := range page.Boxes {
		page.Boxes[i].Y = svgHead + (layout.rows-1-page.Boxes[i].Depth)*svgRow
	}
	drawing, err := template.New("svg").Parse(svgTemplate)
	if err != nil {
		return err
	}
	return drawing.Execute(out, page)
}

type svgLayout struct {
	by    Measure
	total float64
	rows  int
	boxes []svgBox
}

func (l *svgLayout) share(f Figures) float64 { return float64(f.Of(l.by)) / l.total }

func (l *svgLayout) add(f *Frame, start float64, depth int) {
	box := svgBox{Start: start, Depth: depth, Name: printable(f.Name()), Key: printable(f.text), Fill: svgFill(f)}
	if box.Alarm = f.Failed == f.Count; box.Alarm {
		box.Fill = "#c62828"
	}
	if f.Flagged > 0 {
		box.Name = "⚑ " + box.Name
	}
	l.put(box, printable(f.FullName()), f.Figures)
	var rest Figures
	hidden := 0
	for i := range f.Children {
		child := &f.Children[i]
		if share := l.share(child.Figures); share >= svgLeastShare || child.Level == Syscall && share >= svgLeastShare/10 {
			l.add(child, start, depth+1)
			start += share
		} else if share > 0 {
			rest, hidden = rest.Plus(child.Figures), hidden+1
		}
	}
	if hidden > 0 {
		name := fmt.Sprintf("%d more", hidden)
		l.put(svgBox{Start: start, Depth: depth + 1, Name: name, Fill: "#d4d4d4"}, printable(f.FullName())+" › "+name, rest)
	}
}

func (l *svgLayout) put(box svgBox, fullName string, f Figures) {
	box.Share = l.share(f)
	box.About = fmt.Sprintf("%s · %.2f%% · %s", fullName, 100*box.Share, f.summary())
	l.boxes, l.rows = append(l.boxes, box), max(l.rows, box.Depth+1)
}

var svgFills = [...][]string{
	Root:    {"#e0d8c8"},
	Process: {"#f6a160", "#f4935a", "#f8b07c", "#eea070"},
	Path:    {"#f7d774", "#f2c95c", "#f5df91", "#e9cc7a", "#fbd05e"},
	Label:   {"#d8c8ea", "#cdbfe3"},
	Syscall: {"#9fd0d8", "#a5d6bd", "#a9c4ea", "#b6dcd2"},
}

func svgFill(f *Frame) string {
	fills := svgFills[f.Level]
	return fills[crc32.ChecksumIEEE([]byte(f.text))%uint32(len(fills))]
}

func (f Figures) summary() string {
	parts := []string{fmt.Sprintf("%d calls", f.Count)}
	if f.Count == 1 {
		parts[0] = "1 call"
	}
	if f.Failed > 0 {
		parts = append(parts, fmt.Sprintf("%d failed", f.Failed))
	}
	if f.Time > 0 {
		parts = append(parts, rounded(f.Time).String())
	}
	if f.Waited > 0 {
		parts = append(parts, rounded(f.Waited).String()+" waiting")
	}
	if f.Bytes > 0 {
		parts = append(parts, fmt.Sprintf("%d bytes", f.Bytes))
	}
	return strings.Join(parts, " · ")
}

func rounded(d time.Duration) time.Duration {
	unit := time.Duration(1)
	for d/unit >= 1000 {
		unit *= 10
	}
	return cmp.Or(d.Round(unit), d)
}
