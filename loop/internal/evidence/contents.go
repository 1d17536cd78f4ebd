package evidence

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/sys/lazy"
	"taskwarden/loop/internal/sys/secret"
	"taskwarden/taskw/textfile"
)

// Files are read as they are stored, and not as git would show their difference.
// So no attribute, size or zero byte hides a line.
const (
	// A longer line is read in pieces, which overlap by more than any credential's length.
	pieceSize    = 64 << 10
	pieceOverlap = 8 << 10
	// maxMarks bounds what is remembered of one sort, in one file.
	maxMarks = 20_000
	// keyLines is how far the body of a private key is looked for. Code that parses keys has the header alone.
	keyLines = 8
)

var (
	keyBody        = lazy.Regexp(`[A-Za-z0-9+/]{40,}`)
	conflictMarker = lazy.Regexp(`^(<{7}|>{7})( |\r?$)`)
)

// mark is something noteworthy on a line. Its id is the same wherever it stands.
type mark struct {
	line int
	what string
	id   [sha256.Size]byte
}

// marks is what one version of a file holds.
type marks struct {
	credentials, conflicts, skips, tests []mark
	lines                                int
	// key is a private key whose body is being read.
	key     *mark
	keyText string
}

func (m *marks) note(list *[]mark, what, identity string) {
	if len(*list) < maxMarks {
		*list = append(*list, mark{m.lines, strings.Clone(clip(what, 100)), sha256.Sum256([]byte(identity))})
	}
}

const ownCredential = "one of your own credentials"

// ownCredentials are the user's, which need no shape to be found.
type ownCredentials struct {
	known *secret.Masker
	// inBase searches the base, and published keeps its answers. What the base has, such as a test database's password, is no secret.
	inBase    func(string) bool
	published map[string]bool
}

func (o ownCredentials) isPublished(value string) bool {
	if _, asked := o.published[value]; !asked {
		o.published[value] = o.inBase(value)
	}
	return o.published[value]
}

// scan reads one file. A missing one has no marks.
func scan(tree fs.FS, name string, own ownCredentials) (m marks, err error) {
	if info, err := fs.Lstat(tree, name); err != nil || !info.Mode().IsRegular() {
		return m, nil
	}
	file, err := tree.Open(name)
	if err != nil {
		return m, err
	}
	defer file.Close()
	// Most files are far smaller than a piece, so the reader starts small.
	lines, start, tests := bufio.NewScanner(textfile.Reader(file)), true, holdsTests(name)
	lines.Buffer(nil, 2*pieceSize)
	lines.Split(pieces)
	for lines.Scan() {
		text, ended := strings.CutSuffix(lines.Text(), "\n")
		if start {
			m.lines++
			if conflictMarker().MatchString(text) {
				m.note(&m.conflicts, "", text[:1])
			}
			if tests {
				m.testLine(text)
			}
		}
		m.credentialsIn(text)
		for value := range own.known.Each(text) {
			// One with a shape has been noted.
			if _, shaped := secret.Find(value); !shaped && !own.isPublished(value) {
				m.note(&m.credentials, ownCredential, value)
			}
		}
		start = ended
	}
	m.endKey()
	if err := lines.Err(); err != nil {
		return m, fmt.Errorf("read %s: %w", name, err)
	}
	return m, nil
}

// pieces splits into lines with their ends, and a long line into pieces that overlap.
func pieces(data []byte, atEnd bool) (advance int, piece []byte, err error) {
	switch end := bytes.IndexByte(data, '\n'); {
	case end >= 0:
		return end + 1, data[:end+1], nil
	case len(data) >= pieceSize:
		return len(data) - pieceOverlap, data, nil
	case atEnd && len(data) > 0:
		return len(data), data, nil
	}
	return 0, nil, nil
}

func (m *marks) credentialsIn(text string) {
	if m.key != nil && (m.lines > m.key.line+keyLines || len(m.keyText) > pieceSize) {
		m.endKey()
	} else if m.key != nil {
		m.keyText += strings.Join(keyBody().FindAllString(text, -1), "")
	}
	for what, value := range secret.Each(text) {
		if what != secret.PrivateKey {
			m.note(&m.credentials, what, value)
			continue
		}
		m.endKey()
		m.key, m.keyText = &mark{line: m.lines, what: what}, strings.Join(keyBody().FindAllString(value, -1), "")
		// The header's match runs to the end of the line, which may hold a token too.
		for what, value := range secret.Each(strings.ReplaceAll(value, "PRIVATE KEY", "")) {
			m.note(&m.credentials, what, value)
		}
	}
}

func (m *marks) endKey() {
	if m.key != nil && m.keyText != "" && len(m.credentials) < maxMarks {
		m.key.id = sha256.Sum256([]byte(m.keyText))
		m.credentials = append(m.credentials, *m.key)
	}
	m.key, m.keyText = nil, ""
}

// subtract returns the marks of one version that another does not have as often.
func subtract(marks, others []mark) []mark {
	spare := map[[sha256.Size]byte]int{}
	for _, m := range others {
		spare[m.id]++
	}
	return slices.DeleteFunc(slices.Clone(marks), func(m mark) bool { spare[m.id]--; return spare[m.id] >= 0 })
}

// placed is a mark in a file.
type placed struct {
	file string
	mark
}

// contents reports what is new, or gone, in the text of the changed files.
func (r *diffReport) contents() error {
	var credentials []placed
	tests := testCount{added: map[[sha256.Size]byte]int{}}
	for _, file := range r.Files {
		if r.moved[file] && !exists(r.After, file) {
			continue
		}
		now, err := scan(r.After, file, r.own)
		var was marks
		if old := r.oldName(file); err == nil && (holdsTests(old) || len(now.credentials)+len(now.conflicts) > 0) {
			was, err = scan(r.Before, old, r.own)
		}
		if err != nil {
			return err
		}
		if markers := subtract(now.conflicts, was.conflicts); len(markers) > 0 {
			r.add(api.FoundConflictMarker, file, markers[0].line, "Leaves a conflict marker in %s.", file)
		}
		for _, m := range subtract(now.credentials, was.credentials) {
			if len(credentials) < maxMarks {
				credentials = append(credentials, placed{file, m})
			} else {
				r.credential(placed{file, m})
			}
		}
		if len(now.credentials) == maxMarks {
			r.add(api.FoundCredential, file, 0, "%s has too many credentials to tell whether one is new.", file)
		}
		r.compareTests(&tests, file, was, now)
	}
	r.removedTests(tests)
	return r.newCredentials(credentials)
}

// newCredentials leaves out those that have only moved from another file.
func (r *diffReport) newCredentials(found []placed) error {
	for _, file := range r.Files {
		if len(found) == 0 {
			break
		}
		if r.moved[file] {
			continue
		}
		was, err := scan(r.Before, file, r.own)
		var now marks
		if err == nil && len(was.credentials) > 0 {
			now, err = scan(r.After, file, r.own)
		}
		if err != nil {
			return err
		}
		known := map[[sha256.Size]byte]bool{}
		for _, m := range subtract(was.credentials, now.credentials) {
			known[m.id] = true
		}
		if len(known) > 0 {
			found = slices.DeleteFunc(found, func(p placed) bool { return known[p.id] })
		}
	}
	for _, p := range found {
		r.credential(p)
	}
	return nil
}

func (r *diffReport) credential(p placed) {
	r.add(api.FoundCredential, p.file, p.line, "Adds what looks like %s to %s.", p.what, p.file)
}
