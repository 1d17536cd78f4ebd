package evidence

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"taskwarden/loop/api"
)

const journalVersion = 1

// record is a line of a journal. A run writes one as it starts, with each new
// finding and as it ends; its last one counts.
type record struct {
	Version int  `json:"version"`
	Ended   bool `json:"ended,omitempty"`
	api.TracedRun
	// Findings are those of this run and the ones before it.
	Findings []api.Finding `json:"findings,omitempty"`
	// Consulted lists the project's files that the agent looked at.
	Consulted []string `json:"consulted,omitempty"`
}

// openJournal opens a journal to add a run to, and returns its last record, if any.
func openJournal(path string) (file *os.File, last *record, err error) {
	if path == "" {
		return nil, nil, nil
	}
	if file, err = os.OpenFile(path, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600); err != nil {
		return nil, nil, fmt.Errorf("store the evidence: %w", err)
	}
	data, err := os.ReadFile(path)
	// A journal may be long, so it is read from its end.
	for len(data) > 0 && err == nil && last == nil {
		start := max(bytes.LastIndexByte(data, '\n'), 0)
		var runs []record
		if runs, err = parseJournal(data[start:], path); runs != nil {
			last = &runs[0]
		}
		data = data[:start]
	}
	return file, last, err
}

func appendJournal(file *os.File, line record) error {
	if file == nil {
		return nil
	}
	line.Version = journalVersion
	data, err := json.Marshal(line)
	if err == nil {
		// The line end comes first, so that a torn line never spoils the next.
		_, err = file.Write(append([]byte{'\n'}, data...))
	}
	if err != nil {
		return fmt.Errorf("store the evidence: %w", err)
	}
	return nil
}

// readJournal returns a record for each run. A missing journal has none.
func readJournal(path string) ([]record, error) {
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("read the evidence: %w", err)
	}
	return parseJournal(data, path)
}

func parseJournal(data []byte, path string) ([]record, error) {
	var runs []record
	for line := range bytes.Lines(data) {
		var r record
		// A torn line leaves its run without an end, which reads as a gap.
		err := json.Unmarshal(line, &r)
		if r.Version > journalVersion {
			return nil, fmt.Errorf("%s is from a newer taskwarden: use that version", path)
		}
		if err != nil || r.Version < 1 {
			continue
		}
		if !r.Ended {
			r.Gap = gapInterrupted
		}
		if last := len(runs) - 1; last >= 0 && runs[last].Start.Equal(r.Start) {
			runs = runs[:last]
		}
		runs = append(runs, r)
	}
	return runs, nil
}
