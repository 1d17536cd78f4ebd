//go:build picture

package main

import (
	"fmt"
	"os/exec"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// The measures of DejaVu Sans Mono at fontSize, in pixels. Box lines join up at these.
const (
	fontSize, cellWidth, cellHeight, baseline = 20, 12, 23, 18
	margin                                    = 12
)

// pen is what SGR codes have set. An empty colour is the terminal's own.
type pen struct {
	fg, bg                          string
	bold, faint, underline, reverse bool
}

func (p *pen) apply(codes []string) {
	for i := 0; i < len(codes); i++ {
		switch code := codes[i]; code {
		case "", "0":
			*p = pen{}
		case "1":
			p.bold = true
		case "2":
			p.faint = true
		case "4":
			p.underline = true
		case "7":
			p.reverse = true
		case "39":
			p.fg = ""
		case "49":
			p.bg = ""
		case "38", "48":
			colour := &p.fg
			if code == "48" {
				colour = &p.bg
			}
			var r, g, b uint32
			var index uint8
			rest := strings.Join(codes[i+1:], ";")
			if _, err := fmt.Sscanf(rest, "2;%d;%d;%d", &r, &g, &b); err == nil {
				*colour, i = fmt.Sprintf("#%02x%02x%02x", r, g, b), i+4
			} else if _, err := fmt.Sscanf(rest, "5;%d", &index); err == nil {
				r, g, b, _ = ansi.IndexedColor(index).RGBA()
				*colour, i = fmt.Sprintf("#%02x%02x%02x", r>>8, g>>8, b>>8), i+2
			}
		}
	}
}

// render writes a pane as `tmux capture-pane -e -N` printed it to an image file, with ImageMagick.
func render(capture, path string, light bool) error {
	ink, paper := "#d8d8d8", "#14161b"
	if light {
		ink, paper = "#1c1c1c", "#ffffff"
	}
	var p pen
	var cells, glyphs strings.Builder
	lines, columns := strings.Split(strings.TrimSuffix(capture, "\n"), "\n"), 0
	for row, line := range lines {
		for column := 0; line != ""; {
			glyph, width, size, _ := ansi.DecodeSequence(line, ansi.NormalState, nil)
			line = line[size:]
			if codes, styling := strings.CutPrefix(glyph, "\x1b["); styling {
				p.apply(strings.Split(strings.TrimSuffix(codes, "m"), ";"))
			} else if width > 0 {
				p.draw(&cells, &glyphs, glyph, margin+column*cellWidth, margin+row*cellHeight, width, ink, paper)
				column += width
				columns = max(columns, column)
			}
		}
	}
	size := fmt.Sprintf("%dx%d", 2*margin+columns*cellWidth, 2*margin+len(lines)*cellHeight)
	convert := exec.Command("convert", "-size", size, "-background", paper, "mvg:-", "-strip", "-depth", "8", "+dither", "-colors", "256", "png:"+path)
	convert.Stdin = strings.NewReader(fmt.Sprintf("font-size %d\n%s%s", fontSize, &cells, &glyphs))
	if out, err := convert.CombinedOutput(); err != nil {
		return fmt.Errorf("convert, from the packages imagemagick and fonts-dejavu-core: %w: %s", err, out)
	}
	return nil
}

func (p *pen) draw(cells, glyphs *strings.Builder, glyph string, x, y, width int, ink, paper string) {
	fg, bg, font := ink, paper, "DejaVu-Sans-Mono"
	if p.faint {
		fg = "#888888"
	}
	if p.fg != "" {
		fg = p.fg
	}
	if p.bg != "" {
		bg = p.bg
	}
	if p.reverse {
		fg, bg = bg, fg
	}
	if p.bold {
		font += "-Bold"
	}
	box := func(colour string, top, bottom int) {
		fmt.Fprintf(cells, "fill '%s' rectangle %d,%d %d,%d\n", colour, x, y+top, x+width*cellWidth-1, y+bottom)
	}
	if bg != paper {
		box(bg, 0, cellHeight-1)
	}
	if p.underline {
		box(fg, baseline+2, baseline+3)
	}
	if glyph != " " {
		quoted := strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(glyph)
		fmt.Fprintf(glyphs, "fill '%s' font '%s' text %d,%d '%s'\n", fg, font, x, y+baseline, quoted)
	}
}
