package phrase

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func TestShortenedTextKeepsItsLimitAndWholeCharacters(t *testing.T) {
	text := "a" + strings.Repeat("é😀", 20) + "z"
	for limit := 10; limit <= len(text); limit++ {
		head, ends := Head(text, limit), Ends(text, limit)
		if len(head) > limit || len(head) <= limit-utf8.UTFMax || !utf8.ValidString(head) || !strings.HasPrefix(text, head) {
			t.Errorf("the head in %d bytes is %q", limit, head)
		}
		if len(ends) > limit || !utf8.ValidString(ends) || ends[0] != 'a' || ends[len(ends)-1] != 'z' || (ends == text) != (limit == len(text)) {
			t.Errorf("the ends in %d bytes are %q", limit, ends)
		}
	}
}
