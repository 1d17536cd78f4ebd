package evidence

import (
	"regexp"
	"slices"
	"strings"

	"taskwarden/loop/api"
)

// credential is a shape of secret text. Its pattern is slow, so it runs only on
// text that holds one of the hints, in any letter case.
type credential struct {
	name  string
	hints []string
	// pattern's group, if it has one, is a value that must also look random.
	pattern *regexp.Regexp
}

func shape(name, pattern string, hints ...string) credential {
	return credential{name, hints, regexp.MustCompile(pattern)}
}

const privateKey = "a private key"

// keyBody follows the header of a private key, within keyHeaderLines. Code that parses keys has the header alone.
var keyBody = regexp.MustCompile(`[A-Za-z0-9+/]{40}`)

const keyHeaderLines = 6

var credentials = []credential{
	shape(privateKey, `-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----(?s:.*)`, "private key"),
	shape("an AWS access key", `\b(?:AKIA|ASIA)[A-Z0-9]{16}\b`, "akia", "asia"),
	shape("a GitHub token", `\b(?:gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{40,})`, "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"),
	shape("a GitLab token", `\bglpat-[\w-]{20,}`, "glpat-"),
	shape("a Slack token", `\bxox[abprs]-\d[A-Za-z0-9-]{20,}`, "xox"),
	shape("a Stripe key", `\b[sr]k_live_[A-Za-z0-9]{20,}`, "k_live_"),
	shape("a Google API key", `\bAIza[\w-]{35}`, "aiza"),
	shape("an npm token", `\bnpm_[A-Za-z0-9]{36}`, "npm_"),
	shape("a PyPI token", `\bpypi-AgE[\w-]{50,}`, "pypi-age"),
	shape("a model API key", `\bsk-([\w-]{32,})`, "sk-"),
	shape("a signed web token", `\beyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{20,}`, ".eyj"),
	shape("a password in a URL", `://[^\s:/@]+:([^\s:/@${}<>]{12,})@`, "@"),
	shape("a bearer token", `(?i)\bbearer ([\w.~+/=-]{20,})`, "bearer "),
	shape("a password or key", `--(?:[a-z]+-)?(?:secret|token|password|api-key) ["']?([\w+/=!#%^&*@-]{16,})`, "--"),
	shape("a password or key", `(?i)(?:secret|token|passw(?:or)?d|api[_-]?key|access[_-]?key)(?:[_-]?key)?["']?\s*(?::=|=>|[:=])\s*["']?([\w+/=!#%^&*@-]{16,})(?:["'\s,;]|$)`,
		"secret", "token", "passw", "key"),
}

// findCredential returns the first shape in text and where it lies, or a nil span.
func findCredential(text string) (name string, span []int) {
	const shortest = 20
	if len(text) < shortest {
		return "", nil
	}
	lower := strings.ToLower(text)
	for _, c := range credentials {
		if !slices.ContainsFunc(c.hints, func(hint string) bool { return strings.Contains(lower, hint) }) {
			continue
		}
		for _, match := range c.pattern.FindAllStringSubmatchIndex(text, -1) {
			span = match[len(match)-2:]
			if value := text[span[0]:span[1]]; c.name == privateKey || !isPlaceholder(value) && (len(match) == 2 || looksRandom(value)) {
				return c.name, span
			}
		}
	}
	return "", nil
}

// isPlaceholder recognises the keys that manuals show.
func isPlaceholder(value string) bool {
	value = strings.ToLower(value)
	return slices.ContainsFunc([]string{"example", "xxxxxxxx", "00000000"}, func(mark string) bool { return strings.Contains(value, mark) })
}

// looksRandom tells a key from a name or a placeholder: it has digits in several
// places, and keeps changing between digits, capitals and small letters.
func looksRandom(value string) bool {
	var numbers, changes, last int
	for _, b := range []byte(value) {
		class := last
		switch {
		case '0' <= b && b <= '9':
			if class = 1; last != 1 {
				numbers++
			}
		case 'a' <= b && b <= 'z':
			class = 2
		case 'A' <= b && b <= 'Z':
			class = 3
		}
		if class != last {
			changes++
		}
		last = class
	}
	return numbers > 1 && 5*changes >= 2*len(value)
}

// redact keeps credentials out of the journal and of prompts.
func redact(text string) string {
	for _, span := findCredential(text); span != nil; _, span = findCredential(text) {
		text = text[:span[0]] + "<hidden>" + text[span[1]:]
	}
	return text
}

func (r *diffReport) credentials(files []*fileDiff) {
	for _, file := range files {
		for i, line := range file.added {
			name, span := findCredential(line.text)
			near := file.added[i:min(i+keyHeaderLines, len(file.added))]
			if name == privateKey && !slices.ContainsFunc(near, func(l diffLine) bool { return keyBody.MatchString(l.text) }) {
				name, span = findCredential(strings.ReplaceAll(line.text, "PRIVATE KEY", ""))
			}
			if span != nil {
				r.add(api.FoundCredential, file.path, line.number, "Adds what looks like %s to %s.", name, file.path)
			}
		}
	}
}
