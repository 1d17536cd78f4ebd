package flame

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	"taskwarden/tracer"
)

// Format is a way to write a graph.
type Format string

// The formats.
const (
	// Folded lines read "comm (pid);path;syscall value", with time in nanoseconds.
	Folded Format = "folded"
	// SVG is one file with its own script for zoom and search.
	SVG Format = "svg"
	// Pprof is for `go tool pprof`. It holds all measures, and opens on Options.By.
	Pprof Format = "pprof"
	// JSON holds the samples, the heaviest first, and the events.
	JSON Format = "json"
)

// Write writes a profile's graph. In names, whatever is not printable text is
// written as \xNN, and a backslash is doubled; JSON uses its own escapes.
func Write(w io.Writer, format Format, profile tracer.Profile, options Options) error {
	if options.By != Time && options.By != Bytes {
		options.By = Count
	}
	out := bufio.NewWriterSize(w, 64<<10) // it keeps the first failure for Flush
	var err error
	switch format {
	case Folded:
		writeFolded(out, profile, options)
	case SVG:
		err = writeSVG(out, profile, options)
	case Pprof:
		err = writePprof(out, profile, options)
	case JSON:
		err = writeJSON(out, profile, options)
	default:
		err = fmt.Errorf("unknown format %q: use folded, svg, pprof or json", format)
	}
	if err != nil {
		return err
	}
	return out.Flush()
}

func writeFolded(out *bufio.Writer, profile tracer.Profile, options Options) {
	options.PIDs, options.Workspace, options.Home = true, "", ""
	for stacks := options.stacks(profile); len(stacks) > 0; {
		first := stacks[0]
		size := leading(stacks, func(s stack) bool {
			return s.Comm == first.Comm && s.PID == first.PID && s.level() == first.level() &&
				s.shown == first.shown && s.Syscall == first.Syscall
		})
		var value uint64
		for _, s := range stacks[:size] {
			value += options.figures(s.Sample).Of(options.By)
		}
		if stacks = stacks[size:]; value > 0 {
			fmt.Fprintf(out, "%s;%s;%s %d\n", foldedName(processName(first.Comm, first.PID)),
				foldedName(first.shown), foldedName(first.Syscall), value)
		}
	}
}

func foldedName(name string) string { return strings.ReplaceAll(printable(name), ";", `\x3b`) }

// printable escapes a name so that two names never read the same.
func printable(name string) string {
	return escaped(strings.ReplaceAll(name, `\`, `\\`), unprintable)
}

func unprintable(r rune) bool { return !unicode.IsGraphic(r) }

// escaped writes invalid UTF-8 and the bytes of unwanted characters as \xNN.
func escaped(name string, unwanted func(rune) bool) string {
	if utf8.ValidString(name) && !strings.ContainsFunc(name, unwanted) {
		return name
	}
	var b strings.Builder
	for name != "" {
		r, size := utf8.DecodeRuneInString(name)
		if r == utf8.RuneError && size == 1 || unwanted(r) {
			for i := range size {
				fmt.Fprintf(&b, `\x%02x`, name[i])
			}
		} else {
			b.WriteString(name[:size])
		}
		name = name[size:]
	}
	return b.String()
}

// caveats says what a profile's figures leave out.
func caveats(profile tracer.Profile) []string {
	var notes []string
	if profile.Mode == tracer.Proc {
		notes = append(notes, "sampled from /proc: approximate")
	}
	if lost := profile.Lost.Total(); lost > 0 {
		notes = append(notes, fmt.Sprintf("%d lost", lost))
	}
	if profile.Partial {
		notes = append(notes, "recording cut short")
	}
	return notes
}
