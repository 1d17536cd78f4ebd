package directive

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/alecthomas/chroma/v3"
	"github.com/alecthomas/chroma/v3/lexers"

	"taskwarden/loop/internal/sys/lazy"
)

// maxLexed bounds the text that is lexed to place a directive. Past it, quotes are only counted.
const maxLexed = 1 << 20

const (
	inString = "it is in a string, so removing it would change the program; move it to a comment of its own"
	inBlock  = "it opens or closes a longer comment or string, so removing it would change the program; move it to a comment of its own"
)

// blocks are the brackets that languages put around a comment or a string of several lines.
var blocks = [][2]string{
	{"/*", "*/"}, {"<!--", "-->"}, {"(*", "*)"}, {"{-", "-}"}, {"[[", "]]"}, {"[=[", "]=]"}, {"#|", "|#"}, {"<#", "#>"}, {"{#", "#}"}, {"#=", "=#"},
	{"/+", "+/"}, {"#[", "]#"}, {"%{", "%}"}, {"<%", "%>"}, {"{{", "}}"}, {"@*", "*@"}, {`"""`, `"""`}, {"'''", "'''"}, {"```", "```"},
}

// harms says, for each of Found, why removing it would change the program, or "".
func (s *Source) harms(name string) []string {
	harms := make([]string, len(s.Found))
	if len(harms) == 0 {
		return nil
	}
	lines := s.lexLines(name, s.Found[len(s.Found)-1].end)
	documents := s.hereDocuments()
	for i, found := range s.Found {
		switch {
		case lines[found.first].quoted, documents[found.first]:
			harms[i] = inString
		case s.unbalanced(found), lines[found.first].within && !lines[found.end].within:
			harms[i] = inBlock
		}
	}
	return harms
}

// unbalanced reports whether a directive's punctuation opens a block that its lines do not close, or its end closes one.
func (s *Source) unbalanced(found Found) bool {
	for i := found.first; i < found.end; i++ {
		prefix, rest := cutComment(s.text(i))
		prefix = strings.TrimSpace(prefix)
		// Stars after a line comment's start are only decoration.
		if !strings.HasPrefix(prefix, "//") && slices.ContainsFunc(blocks, func(block [2]string) bool {
			if strings.Contains(prefix, block[0]) {
				return !strings.Contains(rest, block[1])
			}
			return strings.Contains(prefix, block[1]) || block[0] == "<!--" && strings.HasSuffix(rest, block[1])
		}) {
			return true
		}
	}
	return false
}

var hereDocument = lazy.Regexp(`<<[-~<]?["']?([A-Z][A-Z_]+)\b`)

// hereDocuments marks the lines between <<WORD and WORD, which several lexers miss.
func (s *Source) hereDocuments() []bool {
	inside, opened := make([]bool, len(s.lines)), map[string]int{}
	for i := range s.lines {
		text := s.text(i)
		if first, ends := opened[strings.Trim(text, " \t;,)")]; ends {
			for line := first; line < i; line++ {
				inside[line] = true
			}
			clear(opened)
		} else if prefix, _ := cutComment(text); prefix == "" && strings.Contains(text, "<<") {
			if match := hereDocument().FindStringSubmatch(text); match != nil {
				opened[match[1]] = i + 1
			}
		}
	}
	return inside
}

// apostrophe is one in the text between JSX tags, which the lexers take for a quote.
var apostrophe = lazy.Regexp(`\b'\b`)

// lexedLine says what the start of a line lies in.
type lexedLine struct {
	// within says that a string or a block comment of an earlier line goes on here, and quoted that it is a string.
	within, quoted bool
}

// lexLines says what each line starts in, up to the one with the index last.
func (s *Source) lexLines(name string, last int) []lexedLine {
	lexer := lexers.Match(filepath.Base(name))
	if lexer == nil && strings.HasPrefix(s.text(0), "#!") {
		lexer = interpreterOf(s.text(0))
	}
	// The examples in prose are no program.
	if lexer != nil && slices.Contains([]string{"markdown", "reStructuredText", "Org Mode"}, lexer.Config().Name) {
		return make([]lexedLine, last+1)
	}
	if lexer != nil && len(s.Content) <= maxLexed {
		if lines := s.lex(lexer, name, last); lines != nil {
			return lines
		}
	}
	return s.countQuotes(last)
}

// longQuote matches what opens a string of several lines in most languages, and what could be mistaken for that.
var longQuote = lazy.Regexp(`"""|'''|` + "`" + `|\\.|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|(?:^|\s)(?://|#).*`)

// countQuotes stands in for a lexer: a line is in a string if it follows a long quote that is not closed.
func (s *Source) countQuotes(last int) []lexedLine {
	lines, open := make([]lexedLine, last+1), ""
	own := map[int]bool{}
	for _, found := range s.Found {
		for i := found.first; i < found.end; i++ {
			own[i] = true
		}
	}
	for i := range last {
		for text := s.text(i); text != "" && (open != "" || !own[i]); {
			if open != "" {
				text, open = closeQuote(text, open)
			} else if at := longQuote().FindStringIndex(text); at == nil {
				break
			} else {
				if quote := text[at[0]:at[1]]; quote == `"""` || quote == "'''" || quote == "`" {
					open = quote
				}
				text = text[at[1]:]
			}
		}
		lines[i+1] = lexedLine{open != "", open != ""}
	}
	return lines
}

// closeQuote returns what follows the end of a string, or the quote again if the string goes on.
func closeQuote(text, quote string) (rest, open string) {
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' {
			i++
		} else if rest, closed := strings.CutPrefix(text[i:], quote); closed {
			return rest, ""
		}
	}
	return "", quote
}

// lex returns nil if the lexer fails.
func (s *Source) lex(lexer chroma.Lexer, name string, last int) (lines []lexedLine) {
	defer func() {
		if recover() != nil { // chroma reports a fault in its rules by panicking.
			lines = nil
		}
	}()
	var source strings.Builder
	for i := range s.lines {
		source.WriteString(s.text(i) + "\n")
	}
	text := source.String()
	if slices.Contains([]string{".js", ".jsx", ".tsx", ".vue", ".svelte"}, filepath.Ext(name)) {
		text = apostrophe().ReplaceAllString(text, "")
	}
	tokens, err := chroma.Coalesce(lexer).Tokenise(nil, text)
	if err != nil {
		return nil
	}
	lines = make([]lexedLine, 1, last+1)
	for token := range tokens {
		quoted := token.Type.InCategory(chroma.Literal)
		// A comment's token may take the line end after it along.
		for rest := token.Value; strings.Contains(rest, "\n"); {
			_, rest, _ = strings.Cut(rest, "\n")
			lines = append(lines, lexedLine{quoted || token.Type == chroma.CommentMultiline && strings.TrimSpace(rest) != "", quoted})
		}
		if len(lines) > last {
			return lines
		}
	}
	return append(lines, make([]lexedLine, last+1-len(lines))...)
}

// interpreterOf finds a script's language by its first line.
func interpreterOf(line string) chroma.Lexer {
	for word := range strings.FieldsSeq(line[len("#!"):]) {
		if program := strings.TrimRight(filepath.Base(word), "0123456789."); program != "env" && !strings.HasPrefix(program, "-") {
			return lexers.Get(strings.Replace(program, "node", "javascript", 1))
		}
	}
	return nil
}
