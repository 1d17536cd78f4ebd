package directive

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	utf "golang.org/x/text/encoding/unicode"

	"taskwarden/loop/api"
)

func parse(t *testing.T, content string) *Source {
	t.Helper()
	source, err := parseSource([]byte(content))
	must(t, err)
	return source
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func sayings(all []Found) (said []string) {
	for _, found := range all {
		said = append(said, fmt.Sprintf("%s %s", found.Kind, found.Text))
	}
	return said
}

func TestSyntax(t *testing.T) {
	for _, c := range []struct {
		name, content, rest string
		said                []string
	}{
		{"question", "a\n\t// @agent why?\nb\n", "a\nb\n", []string{"question why?"}},
		{"action with tabs", "##\t@agent!\tdo it  \n", "", []string{"action do it"}},
		{"blank comment ends it", "-- @agent\n-- one\n--   two\n--\n-- kept\n", "--\n-- kept\n", []string{"question one\n  two"}},
		{"another directive ends it", "// @agent a\n// @agent! b\n// c\n", "", []string{"question a", "action b\nc"}},
		{"nested", "// doc\n/// @agent a\n/// b\n// doc\n", "// doc\n// doc\n", []string{"question a\nb"}},
		{"longer prefix", "// @agent a\n/// doc\n", "/// doc\n", []string{"question a"}},
		{"other indentation", "// @agent a\n  // deeper\n", "  // deeper\n", []string{"question a"}},
		{"no whitespace", "// @agent a\n//go:embed x\n", "//go:embed x\n", []string{"question a"}},
		{"not a directive, so continued", "// @agent a\n// @agents too\n//  \n", "//  \n", []string{"question a\n@agents too"}},
		{"any punctuation and whitespace", "<!-- @agent! a -->\n;;\u00a0@agent b\n", "", []string{"action a -->", "question b"}},
		{"no final newline", "a\r\n// @agent x\n// @agent y", "a", []string{"question x", "question y"}},
		{"a lone CR among LFs", "a\n// @agent x\rcode()\r// @agent y\nb\n", "a\ncode()\rb\n", []string{"question x", "question y"}},
		{"CRLF converted twice", "a\r\r\n// @agent x\r\r\n// y\r\r\nb", "a\r\r\nb", []string{"question x\ny"}},
		{"BOM", "\ufeff// @agent x", "\ufeff", []string{"question x"}},
	} {
		source := parse(t, c.content)
		same(t, c.name, sayings(source.Found), c.said)
		same(t, c.name, string(source.Code()), c.rest)
	}
	for _, line := range []string{"x() // @agent a", "# @agent", "// @agents", "Example: // @agent", "//@agent a", "// @agent!x", "// @agent: a", "// @Agent a", "// // @agent a", "@agent a"} {
		same(t, line, sayings(parse(t, line+"\n").Found), nil)
	}
}

func TestLinesAreFromAfterRemovalAndContextFromBefore(t *testing.T) {
	source := parse(t, "1\n// @agent a\n// b\n2\n## @agent! c\n3\n4\n"+strings.Repeat("é", maxContext)+"\n6\n")
	same(t, "the second", source.describe("f", source.Found)[1], api.Directive{
		File: "f", Kind: api.DirectiveAction, Line: 3, Text: "c", Before: []string{"// @agent a", "// b", "2"},
		Lines: []string{"## @agent! c"}, After: []string{"3", "4", strings.Repeat("é", maxContext/2) + "…"},
	})
	same(t, "its line while the first stays", source.describe("f", source.Found[1:])[0].Line, 5)
	same(t, "directives in a report", sayings(parse(t, Report(source.describe("f", source.Found), true)).Found), nil)
}

func TestNoteLeadsBackToItsDirective(t *testing.T) {
	source := parse(t, "a\n// @agent! twin\nb\n// @agent! twin\nc\n// @agent! single\n")
	for i, d := range source.describe("odd:1 name", source.Found) {
		found, _ := source.Noted(Note(d))
		same(t, "its place", found.first, source.Found[i].first)
		same(t, "its file", fileOfNote(Note(d)), "odd:1 name")
	}
	const odd = "// @agent! \x1b[1m&open;x \f\n"
	paged := parse(t, "\f\n"+odd+"b\n"+odd)
	note := Note(paged.describe("f", paged.Found)[1])
	second, _ := paged.Noted(note)
	_, alone := parse(t, odd).Noted(note)
	same(t, "found although a queue stores no control characters", []bool{strings.Contains(note, "\f"), second == paged.Found[1], alone}, []bool{false, true, true})

	moved := parse(t, "other\n// @agent! single\n")
	_, single := moved.Noted(Note(source.describe("f", source.Found)[2]))
	_, twin := moved.Noted(Note(source.describe("f", source.Found)[0]))
	same(t, "found in another context", []bool{single, twin}, []bool{true, false})
}

// The files are built from parts whose role is known, so the expected result owes nothing to the parser.
func TestRemovalChangesOnlyDirectiveLines(t *testing.T) {
	encodings := []encoding.Encoding{utf.UTF8, utf.UTF8BOM, charmap.Windows1252, utf.UTF16(utf.LittleEndian, utf.UseBOM), utf.UTF16(utf.BigEndian, utf.UseBOM)}
	for seed := range uint64(3000) {
		random := rand.New(rand.NewPCG(seed, 8))
		pick := func(from ...string) string { return from[random.IntN(len(from))] }
		code, endings := encodings[seed%5], [][]string{{"\n"}, {"\r\n"}, {"\r"}, {"\n", "\r\n"}}[random.IntN(4)]
		word := "café"
		if code != charmap.Windows1252 {
			// In UTF-16 these hold the bytes of LF and NUL.
			word = "\u0100\u0a05\u0100\u010a 🛒"
		}
		saying := strings.TrimSuffix(word, "é")
		whole, rest := "", ""
		var said []string
		for range 1 + random.IntN(12) {
			prefix := pick("", "\t", "  ") + pick("//", "##", "--", "///", ";;")
			if random.IntN(2) == 0 {
				mark, text := pick("", "!"), saying
				whole += prefix + " @agent" + mark + " " + text + pick(endings...)
				for range random.IntN(3) {
					whole, text = whole+prefix+" more"+pick(endings...), text+"\nmore"
				}
				said = append(said, map[string]string{"": "question ", "!": "action "}[mark]+text)
			}
			for range random.IntN(3) {
				line := pick(word, " ", prefix, prefix+"x", "x() "+prefix+" @agent no", "# @agent no", "%% @agents", "%% comment") + pick(endings...)
				whole, rest = whole+line, rest+line
			}
		}
		if random.IntN(2) == 0 {
			whole, rest = strings.TrimRight(whole, "\r\n"), strings.TrimRight(rest, "\r\n")
		}
		if whole == "" {
			continue
		}
		encoded := func(text string) string {
			// The filler keeps the BOM of an empty text.
			one, _ := code.NewEncoder().String("x")
			two, _ := code.NewEncoder().String("xx")
			all, err := code.NewEncoder().String(text + "x")
			must(t, err)
			return all[:len(all)-len(two)+len(one)]
		}
		what, source := fmt.Sprintf("seed %d, %q", seed, whole), parse(t, encoded(whole))
		same(t, what, sayings(source.Found), said)
		same(t, what, string(source.Code()), encoded(rest))
		same(t, what+", second run", sayings(parse(t, string(source.Code())).Found), nil)

		some := slices.DeleteFunc(slices.Clone(source.Found), func(Found) bool { return random.IntN(2) == 0 })
		if len(endings) == 1 {
			same(t, what+", lost", len(source.Lost(parse(t, string(source.Without(some))))), len(some))
		}
		same(t, what+", lost after an edit", len(source.Lost(parse(t, encoded(rest+"edit")))), 0)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"a\r\n// @agent x\r\n// y", "\xff\xfe#\x00#\x00\n\x00\x01", "\xef\xbb\xbf-- @agent!\r", "12\n\n x\n"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		parseInodes("list", content)
		ignored(parseRules("", string(content)), "a/b.c", false)
		source, err := parseSource(content)
		if err != nil {
			return
		}
		Report(source.describe("f", source.Found), true)
		if rest := source.Code(); len(source.Found) == 0 && !bytes.Equal(rest, content) || len(source.Found) > 0 && len(rest) >= len(content) {
			t.Fatalf("%q became %q", content, rest)
		}
	})
}
