package manifest

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"taskwarden/taskw/jsonedit"
)

// NewID returns the description's first words and a random ending, which keeps the id apart
// from those of tasks that the manifest has dropped. Where the schema wants ids such as
// S7-coupon-api, it goes on with their numbers.
func (q *Queue) NewID(description string) string {
	const longest = 24
	var words string
	for _, word := range strings.FieldsFunc(strings.ToLower(description), func(r rune) bool {
		return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r)
	}) {
		if len(words)+len(word) > longest {
			break
		}
		words += word + "-"
	}
	words = cmp.Or(words, "task-")
	id := words + strings.ToLower(rand.Text()[:5])
	if known := q.schema.Load(); known != nil && known.rules == nil {
		return id
	}
	if doc, book, _, err := q.load(); err == nil && doc.schema.rules != nil {
		return cmp.Or(q.numberedID(doc, book, id, strings.TrimSuffix(words, "-")), id)
	}
	return id
}

var numbered = regexp.MustCompile(`^(\D*)(\d{1,9})`)

// numberedID returns "" if the schema takes the usual id, or takes no numbered one either.
func (q *Queue) numberedID(d *document, book *journal, usual, words string) string {
	model := d.model()
	if model == nil {
		return ""
	}
	parts := numbered.FindStringSubmatch(model.text("id"))
	fits := func(id string) bool {
		model.set("id", jsonedit.Quote(id))
		return d.breach(model) == nil
	}
	if parts == nil || fits(usual) {
		return ""
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	// A plan that waits has ids that the manifest does not have yet.
	givenPath := filepath.Join(filepath.Dir(q.journalPath()), "manifest-last-id")
	given, _ := os.ReadFile(givenPath)
	last := 0
	count := func(id string) {
		if other := numbered.FindStringSubmatch(id); other != nil && other[1] == parts[1] {
			number, _ := strconv.Atoi(other[2])
			last = max(last, number)
		}
	}
	count(string(given))
	for id := range d.places {
		count(id)
	}
	for id := range book.Tasks {
		count(id)
	}
	next := fmt.Sprintf("%s%0*d", parts[1], len(parts[2]), last+1)
	for _, id := range []string{next + "-" + words, next + "_" + strings.ReplaceAll(words, "-", "_"), next} {
		if fits(id) && os.MkdirAll(filepath.Dir(givenPath), 0o700) == nil && os.WriteFile(givenPath, []byte(id), 0o600) == nil {
			return id
		}
	}
	return ""
}
