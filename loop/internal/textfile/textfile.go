// Package textfile reads text however an editor saved it.
package textfile

import (
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Reader drops a byte order mark, and turns the UTF-16 that one announces into UTF-8.
func Reader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// Decode is Reader for a string. Text that cannot be decoded is returned as it is.
func Decode(text string) string {
	if decoded, _, err := transform.String(unicode.BOMOverride(transform.Nop), text); err == nil {
		return decoded
	}
	return text
}

// Plain ends the lines of decoded content in "\n". It reports false for what is not UTF-8 text.
func Plain(content []byte) (string, bool) {
	if !utf8.Valid(content) || slices.Contains(content, 0) {
		return "", false
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(content)), true
}
