package prompt

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"
	"strings"

	"taskwarden/loop/internal/sys/lazy"
	"taskwarden/loop/internal/sys/phrase"
)

const (
	maxExcerpt = 6 << 10
	// The rest of an excerpt goes to the log's last lines.
	troubleRoom = 4 << 10
	// Lines kept around one that reports trouble.
	linesBefore, linesAfter = 3, 8
	// maxScan is how much of each end of a huge log is read.
	maxScan = 16 << 20
)

var (
	trouble = lazy.Regexp(`(?i)\b(fail(ed|ure|ing)?|error|panic(ked)?|fatal|traceback|assert(ion)?|exception|not ok|data race)\b|` +
		`[a-z]Error\b|^\s*\S+\.\w+:\d+(:\d+)?: |[✗✕✖●]`)
	passed = lazy.Regexp(`^\s*(--- PASS|=== |ok\s|[✓✔])|\.\.\. ok$| PASSED\b|\b0 (failed|failures?|errors?)\b`)
	// hints spare most lines the regular expressions.
	hints = []string{"ail", "AIL", "rror", "RROR", "anic", "atal", "ATAL", "raceback", "ssert", "xception", "not ok", "RACE", ": ", "\xe2"}
)

// Excerpt returns the part of a failed check's log that explains the failure: all
// of a short log, else its first complaints and its last lines. It is at most 6 KiB.
func Excerpt(logPath string) string {
	file, err := os.Open(logPath)
	if err != nil {
		return fmt.Sprintf("(the log cannot be read: %v)", err)
	}
	defer file.Close()
	var log io.Reader = file
	if info, err := file.Stat(); err == nil && info.Size() > 2*maxScan {
		log = io.MultiReader(io.LimitReader(file, maxScan), strings.NewReader("\n"), io.NewSectionReader(file, info.Size()-maxScan, maxScan))
	}
	return excerpt(log)
}

type logLine struct {
	number int
	text   string
}

func (l logLine) size() int { return len(l.text) + len("\n[…]\n") }

func excerpt(log io.Reader) string {
	var chosen, recent []logLine
	var chosenSize, recentSize, until int
	next := 0 // the first line that is not chosen yet
	for number, text := range logLines(log) {
		recent = append(recent, logLine{number, text})
		for recentSize += recent[len(recent)-1].size(); recentSize > maxExcerpt; recent = recent[1:] {
			recentSize -= recent[0].size()
		}
		if chosenSize >= troubleRoom {
			continue
		}
		if reportsTrouble(text) {
			until = number + linesAfter + 1
		}
		if number >= until {
			continue
		}
		for _, l := range recent[max(0, len(recent)-1-linesBefore):] {
			if l.number >= next && chosenSize < troubleRoom {
				chosen, chosenSize, next = append(chosen, l), chosenSize+l.size(), l.number+1
			}
		}
	}
	if len(recent) > 0 && recent[0].number == 0 {
		return join(recent)
	}
	for len(recent) > 0 && (recent[0].number < next || chosenSize+recentSize > maxExcerpt) {
		recentSize, recent = recentSize-recent[0].size(), recent[1:]
	}
	return join(append(chosen, recent...))
}

func reportsTrouble(line string) bool {
	return slices.ContainsFunc(hints, func(hint string) bool { return strings.Contains(line, hint) }) &&
		!passed().MatchString(line) && trouble().MatchString(line)
}

func join(lines []logLine) string {
	var out strings.Builder
	next := 0
	for _, l := range lines {
		if l.number != next {
			out.WriteString("[…]\n")
		}
		out.WriteString(l.text + "\n")
		next = l.number + 1
	}
	return strings.TrimRight(out.String(), "\n")
}

// logLines yields each line as a terminal would have left it, cut to a bounded length.
func logLines(log io.Reader) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		reader := bufio.NewReaderSize(log, 64<<10)
		for number := 0; ; number++ {
			raw, more, err := reader.ReadLine()
			if err != nil {
				return
			}
			raw = bytes.TrimRight(raw, "\r")
			raw = raw[bytes.LastIndexByte(raw, '\r')+1:]
			if bytes.IndexByte(raw, 0x1b) >= 0 {
				raw = []byte(phrase.Uncoloured(string(raw)))
			}
			text := strings.ToValidUTF8(string(raw[:min(len(raw), maxLine)]), "")
			if len(raw) > maxLine {
				text += " […]"
			}
			for more {
				_, more, _ = reader.ReadLine()
			}
			if !yield(number, text) {
				return
			}
		}
	}
}
