package habit

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"taskwarden/loop/internal/sys/lazy"
	"taskwarden/loop/internal/sys/phrase"
	"taskwarden/taskw/gtd"
)

// lessonsFolder holds notes that people and their agents keep in the checkout.
const lessonsFolder = "memory/lessons"

// noted returns the errors that the recently changed notes tell of.
func (h *Habits) noted() ([]gtd.Occurrence, error) {
	now := h.env.Now()
	oldest := now.AddDate(0, 0, -h.env.Settings().RecurDays-1)
	var seen []gtd.Occurrence
	var faults []error
	// The slash makes the walk follow a folder that is a link.
	err := filepath.WalkDir(filepath.Join(h.env.Top, lessonsFolder)+"/", func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if !slices.Contains([]string{".md", ".txt", ".log"}, strings.ToLower(filepath.Ext(path))) {
			return nil
		}
		info, err := os.Stat(path)
		if err != nil || info.IsDir() {
			return nil //nolint:nilerr // An editor's lock file is a link to nothing.
		}
		written, dated := dateIn(filepath.Base(path), now.Location())
		if !dated {
			written = info.ModTime()
		}
		if written.Before(oldest) && info.ModTime().Before(oldest) {
			return nil
		}
		text, err := readText(path)
		seen, faults = append(seen, parseNotes(text, written, oldest, now.Location())...), append(faults, err)
		return nil
	})
	if !errors.Is(err, fs.ErrNotExist) {
		faults = append(faults, err)
	}
	return seen, errors.Join(faults...)
}

var (
	datePattern = lazy.Regexp(`(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d))?`)
	// leadPattern matches what comes before a line's words: marks, a box, a date.
	leadPattern = lazy.Regexp(`^(?:[\s#>*+|-]|\d+[.)]\s|\[[ xX]\]|\[?\d{4}-\d\d-\d\d(?:[T ][\d:]+Z?)?\]?:?)*`)
	// A line of one or two words is a title such as "Errors", and tells of none.
	sentencePattern = lazy.Regexp(`\S\s+\S+\s+\S|:\W*\w`)
)

// dateIn returns the first date in a text. One without a time stands for its noon.
func dateIn(text string, zone *time.Location) (time.Time, bool) {
	match := datePattern().FindStringSubmatch(text)
	if match == nil {
		return time.Time{}, false
	}
	if match[2] == "" {
		match[2] = "12:00"
	}
	at, err := time.ParseInLocation(minuteLayout, match[1]+" "+match[2], zone)
	return at, err == nil
}

// parseNotes returns the lines since oldest that tell of an error, and the bullets
// under a title such as "Errors". A line has the date that it starts with, else
// that of its heading, else that of the file.
func parseNotes(text string, written, oldest time.Time, zone *time.Location) []gtd.Occurrence {
	var seen []gtd.Occurrence
	section, depth, ofErrors := written, 0, false
	// mending says that a line which names a fix would be about the last error.
	mending := false
	for line := range strings.Lines(strings.ReplaceAll(phrase.Uncoloured(text), "\r", "\n")) {
		line = gtd.OneLine(line, 2000)
		lead := leadPattern().FindString(line)
		words := line[len(lead):]
		if rest, fix := gtd.CutFix(strings.ReplaceAll(words, "**", "")); rest == "" && fix != "" {
			if mending {
				seen[len(seen)-1].Fix, mending = fix, false
			}
			continue
		}
		at, dated := dateIn(lead, zone)
		failure, sentence := gtd.LooksLikeFailure(words), sentencePattern().MatchString(words)
		if level := len(line) - len(strings.TrimLeft(line, "#")); level > 0 {
			ofErrors = failure && !sentence
			if date, ok := dateIn(line, zone); ok {
				section, depth = date, level
			} else if level <= depth {
				section, depth = written, 0
			}
		} else if dated && words == "" {
			section = at
		}
		if !dated {
			at = section
		}
		listed := ofErrors && (strings.HasPrefix(line, "- ") || strings.HasPrefix(line, "* "))
		if !sentence || !failure && !listed {
			mending = mending && !strings.HasPrefix(line, "#")
		} else if mending = !at.Before(oldest); mending {
			seen = append(seen, gtd.Sight(at, gtd.Error, strings.ReplaceAll(words, "**", "")))
		}
	}
	return seen
}
