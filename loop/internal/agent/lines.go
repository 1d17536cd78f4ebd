package agent

import "bytes"

const (
	// A long string keeps its start for the transcript, and enough of its end for a block.
	stringHead = 16 << 10
	stringTail = maxBlock + 16<<10
	// Past lineBudget a line loses what is nested; past twice that, everything.
	lineBudget = 2 << 20
)

// lineReader splits JSON lines of any length in bounded memory. It shortens long
// strings and drops the end of long lists, so that what is left is still JSON,
// with the event's own fields intact.
type lineReader struct {
	deliver func(line []byte)

	line     []byte
	plain    bool // the line is not a JSON object
	depth    int
	dropTo   int // when positive, the depth whose remaining members are dropped
	inString bool
	escaped  bool
	start    int // where the present string begins in line
}

func (r *lineReader) write(p []byte) {
	for piece := range bytes.Lines(p) {
		piece, whole := bytes.CutSuffix(piece, []byte("\n"))
		if len(r.line) == 0 {
			piece = bytes.TrimLeft(piece, " \t\r\ufeff")
			r.plain = len(piece) > 0 && piece[0] != '{'
		}
		if r.plain {
			r.line = append(r.line, piece[:min(len(piece), stringHead-len(r.line))]...)
		} else {
			r.scan(piece)
		}
		if whole {
			r.flush()
		}
	}
}

// flush delivers what has been read as a line.
func (r *lineReader) flush() {
	if len(r.line) > 0 {
		r.deliver(r.line)
	}
	*r = lineReader{deliver: r.deliver, line: r.line[:0]}
}

func (r *lineReader) scan(p []byte) {
	for len(p) > 0 {
		if r.inString {
			p = p[r.scanString(p):]
			continue
		}
		switch p[0] {
		case '"':
			r.inString, r.start = true, len(r.line)+1
		case '{', '[':
			r.depth++
		case '}', ']':
			if r.depth == r.dropTo {
				r.dropTo = 0
			}
			r.depth--
		case ',':
			if r.dropTo == 0 && (len(r.line) > 2*lineBudget || len(r.line) > lineBudget && r.depth > 1) {
				r.dropTo = r.depth
			}
		}
		r.keep(p[:1])
		p = p[1:]
	}
}

// scanString consumes p up to the string's closing quote, and returns how much.
func (r *lineReader) scanString(p []byte) int {
	n := 0
	for r.inString && n < len(p) {
		text, _, quoted := bytes.Cut(p[n:], []byte(`"`))
		// An odd run of backslashes escapes what follows it.
		unslashed := len(bytes.TrimRight(text, `\`))
		r.escaped = (unslashed == 0 && r.escaped) != ((len(text)-unslashed)%2 == 1)
		if n += len(text); quoted {
			r.inString, r.escaped = r.escaped, false
			n++
		}
	}
	r.keep(p[:n])
	if size := len(r.line) - r.start; r.dropTo == 0 && size > stringHead+2*stringTail {
		r.shortenString()
	}
	return n
}

func (r *lineReader) keep(p []byte) {
	// The last bound only meets lines that are not JSON after all.
	if r.dropTo == 0 && len(r.line) < 3*lineBudget {
		r.line = append(r.line, p...)
	}
}

func (r *lineReader) shortenString() {
	// The gap does not end its line: the cut must not leave a marker standing alone.
	const gap = `\n[…] `
	from := escapeBoundary(r.line, r.start, r.start+stringHead)
	to := escapeBoundary(r.line, from, len(r.line)-stringTail)
	from += copy(r.line[from:], gap)
	r.line = r.line[:from+copy(r.line[from:], r.line[to:])]
}

// escapeBoundary returns the first index from target on that is not inside an
// escape sequence, given that from is not.
func escapeBoundary(s []byte, from, target int) int {
	for from < target {
		i := bytes.IndexByte(s[from:target], '\\')
		if i < 0 {
			return target
		}
		from += i + len(`\n`)
		if s[from-1] == 'u' {
			from += len("0000")
		}
	}
	return from
}
