package agent

import (
	"bytes"
	"encoding/json"
	"fmt"

	"taskwarden/loop/internal/sys/lazy"
)

const (
	maxBlock = 256 << 10
	// maxMarkerLine leaves room for indentation around a marker.
	maxMarkerLine = 128
)

// blockScanner finds the text between marker lines, in text of any length.
type blockScanner struct {
	start, end string
	found      func(body []byte, err error)

	line   []byte // the present line, until it is too long for a marker
	inside bool
	body   []byte
	size   int // of the body, kept or not
	// atEnd: only blank lines have followed the last end marker.
	atEnd bool
}

func newBlockScanner(name string, found func([]byte, error)) *blockScanner {
	return &blockScanner{start: "<!-- AGENT_" + name + "_START -->", end: "<!-- AGENT_" + name + "_END -->", found: found}
}

func (s *blockScanner) write(text []byte) {
	for piece := range bytes.Lines(text) {
		s.line = append(s.line, piece[:min(len(piece), maxMarkerLine-len(s.line))]...)
		if s.inside {
			if s.size += len(piece); s.size <= maxBlock {
				s.body = append(s.body, piece...)
			}
		}
		if piece[len(piece)-1] == '\n' {
			s.endLine()
		}
	}
}

func (s *blockScanner) endLine() {
	line := s.line
	s.line = s.line[:0]
	marker := bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff")))
	s.atEnd = s.atEnd && len(marker) == 0
	switch {
	case len(line) == maxMarkerLine:
	case string(marker) == s.start:
		s.inside, s.body, s.size = true, s.body[:0], 0
	case string(marker) == s.end && s.inside:
		s.inside, s.atEnd = false, true
		if s.size > maxBlock {
			s.found(nil, fmt.Errorf("it is over %d KiB", maxBlock>>10))
			return
		}
		s.found(canonical(s.body[:len(s.body)-len(line)]), nil)
	}
}

func (s *blockScanner) close() {
	s.endLine()
	if s.inside {
		s.inside = false
		s.found(nil, fmt.Errorf("it has no line %s", s.end))
	}
}

// canonical returns a copy of a block's body without the code fence that models
// like to add, without layout, and with its JSON repaired.
func canonical(body []byte) []byte {
	body = bytes.TrimSpace(body)
	if bytes.HasPrefix(body, []byte("```")) {
		_, body, _ = bytes.Cut(body, []byte("\n"))
		body = bytes.TrimSuffix(body, []byte("```"))
	}
	var compact bytes.Buffer
	if json.Compact(&compact, body) != nil && json.Compact(&compact, repairJSON(body)) != nil {
		return bytes.Join(bytes.Fields(body), []byte(" "))
	}
	return compact.Bytes()
}

var (
	stringOrComma = lazy.Regexp(`(?s)"(?:[^"\\]|\\.)*"|,\s*[}\]]`)
	escapeOrRaw   = lazy.Regexp(`\\(?:["\\/bfnrt]|u[0-9a-fA-F]{4})?|[\x00-\x1f]`)
)

// repairJSON corrects what is not JSON but has only one meaning: a comma before a
// closing bracket, and a string with a lone backslash or a real line break.
func repairJSON(body []byte) []byte {
	return stringOrComma().ReplaceAllFunc(body, func(found []byte) []byte {
		if found[0] == ',' {
			return found[1:]
		}
		found = bytes.ReplaceAll(found, []byte("\r\n"), []byte("\n"))
		return escapeOrRaw().ReplaceAllFunc(found, func(piece []byte) []byte {
			if len(piece) > 1 {
				return piece
			}
			return fmt.Appendf(nil, `\u%04x`, piece[0])
		})
	})
}
