package debt

import (
	"path"
	"slices"
	"strings"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/sys/lazy"
)

// todo is a marker that starts a line or a comment, or has a colon after it in a comment.
var todo = lazy.Regexp(`(?:^\s*(?:[-*]\s+)?|(?:^|[\s;,)}{])` + commentStart + `[\s!@]*)(TODO|FIXME)\b(.*)|(?:^|\s)(?://|#|/\*|<!--).*?\b(TODO|FIXME)((?:\([^)]*\))?:.*)`)

const commentStart = `(?://+|#+|/\*+|--+|;+|%+|<!--|"""|\(\*)`

var (
	// mention follows a marker that a sentence talks about, as in "TODO comments are banned".
	mention = lazy.Regexp(`^(?:[,/'’"]|-\pL|\s+(?:(?:comments|markers|items|lists|notes|tags|and|or|is|are)\b|(?:comment|marker|item|list|note|tag)\s*(?:[,.;]|$)))`)
	// noted is a marker in a document, where a line may start with any word.
	noted = lazy.Regexp(`<!--|^\s*(?:[-*]\s+)?(?:TODO|FIXME)(?:[:(]|\s+[-–—]\s)|^\s*(?://|#|\.\.|%)\s`)
)

func isMarkdown(file string) bool {
	return slices.Contains([]string{".md", ".markdown", ".mdx"}, strings.ToLower(path.Ext(file)))
}

func isDocument(file string) bool {
	name := path.Base(file)
	return isMarkdown(file) || slices.Contains([]string{".txt", ".rst", ".adoc", ".org"}, strings.ToLower(path.Ext(name))) || name == strings.ToUpper(name) && path.Ext(name) == ""
}

// Todos finds the TODO and FIXME comments.
func (s *Scan) Todos() {
	var findings []api.DebtItem
	marked := func(text string) bool { return strings.Contains(text, "TODO") || strings.Contains(text, "FIXME") }
	for _, file := range s.files {
		if excluded(s.exclude, file) {
			continue
		}
		content, number, example := s.content(file), 0, false
		if !marked(content) {
			continue
		}
		for line := range strings.Lines(content) {
			if start := strings.TrimSpace(line); isMarkdown(file) && (strings.HasPrefix(start, "```") || strings.HasPrefix(start, "~~~")) {
				example = !example
			}
			// A longer line is minified code or data.
			if number++; example || len(line) > maxText || !marked(line) {
				continue
			}
			if f, ok := todoIn(file, line); ok {
				f.File, f.Line = file, number
				findings = append(findings, f)
			}
		}
	}
	s.add(sourceTodo, findings)
}

func todoIn(file, line string) (api.DebtItem, bool) {
	match := todo().FindStringSubmatch(line)
	// In Markdown, "# TODO" is a heading.
	if match == nil || isMarkdown(file) && strings.HasPrefix(line, "#") || isDocument(file) && !noted().MatchString(line) && !strings.Contains(line, " # ") {
		return api.DebtItem{}, false
	}
	marker, rest := match[1]+match[3], strings.TrimSpace(match[2]+match[4])
	before, _, _ := strings.Cut(line, marker)
	if quoted := strings.Count(before, "`")%2 == 1 && strings.Contains(rest, "`"); quoted || mention().MatchString(match[2]) {
		return api.DebtItem{}, false
	}
	if len(rest) > 1 && rest[0] == '.' && rest[1] != ' ' {
		return api.DebtItem{}, false // a file's name, such as TODO.md
	}
	for _, end := range []string{"*/", "-->", `"""`, "*)"} {
		rest, _, _ = strings.Cut(rest, end)
	}
	if rest = strings.TrimLeft(rest, ":-– \t"); rest != "" && rest[0] != '(' {
		rest = ": " + rest
	}
	return api.DebtItem{
		Category: "todos", Severity: map[string]string{"TODO": "low", "FIXME": "medium"}[marker], Effort: "low", Title: marker + rest,
		SuggestedFix: "Do what the comment asks, then remove it. If it no longer applies, only remove it.",
	}, true
}
