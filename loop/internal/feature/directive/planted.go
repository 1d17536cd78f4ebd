package directive

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"taskwarden/loop/internal/sys/jsonfile"
)

const plantedVersion = 1

// Planted remembers what agents wrote in directives that a patch put into the
// user's files. git takes those lines for the user's own. They are known by
// their words, so that they stay known when they are moved or committed.
type Planted struct {
	Version int      `json:"version"`
	Lines   []string `json:"lines"`
}

// loadPlanted reads the record at path, which may be missing.
func loadPlanted(path string) (*Planted, error) {
	planted, err := jsonfile.Read[Planted](path, plantedVersion)
	if err != nil {
		return nil, fmt.Errorf("cannot tell which directives agents wrote: %s: %w; delete it to take all uncommitted ones for yours", path, cause(err))
	}
	planted.Version = plantedVersion
	return &planted, nil
}

// Save writes the record.
func (p *Planted) Save(path string) error { return jsonfile.Write(path, p) }

// Add notes what the directives after an agent's change say that those before it did not.
func (p *Planted) Add(before, after []Found) {
	known := fingerprints(before...)
	for _, line := range fingerprints(after...) {
		if !slices.Contains(known, line) && !slices.Contains(p.Lines, line) {
			p.Lines = append(p.Lines, line)
		}
	}
}

// Has reports whether an agent wrote any line of a directive.
func (p *Planted) Has(found Found) bool {
	return slices.ContainsFunc(fingerprints(found), func(line string) bool { return slices.Contains(p.Lines, line) })
}

// fingerprints include the kind, as a question that is turned into an action is a new directive.
func fingerprints(all ...Found) (lines []string) {
	for _, found := range all {
		for text := range strings.Lines(found.Text) {
			sum := sha256.Sum256([]byte(string(found.Kind) + " " + strings.Join(strings.Fields(text), " ")))
			lines = append(lines, fmt.Sprintf("%x", sum[:12]))
		}
	}
	return lines
}
