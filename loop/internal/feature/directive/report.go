package directive

import (
	"embed"
	"fmt"
	"strings"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/sys/lazy"
	"taskwarden/loop/internal/sys/phrase"
	"taskwarden/taskw"
)

const preamble = `# Directives

The user left these comments for you in the code. There are two kinds:

- A question (@agent) wants an answer. Change nothing for it.
- An action (@agent!) wants a change to the code.

`

const (
	afterRemoval = "The comments have been removed from the files, and line numbers are those of the files as they are now. The context is from before that, and > marks the comment.\n"
	afterDryRun  = "This was a dry run, so the comments are still in the files. Line numbers are those that the files would have without them, and > marks the comment.\n"
)

// Report tells an agent about directives, in Markdown.
func Report(directives []api.Directive, removed bool) string {
	var report strings.Builder
	if report.WriteString(preamble); removed {
		report.WriteString(afterRemoval)
	} else {
		report.WriteString(afterDryRun)
	}
	for i, d := range directives {
		fmt.Fprintf(&report, "\n## %d. %s:%d (%s)\n\n", i+1, d.File, d.Line, d.Kind)
		if d.Text != "" {
			report.WriteString(d.Text + "\n\n")
		}
		report.WriteString(excerpt(d) + "\n")
	}
	return report.String()
}

// excerpt is a directive in its context. The margin keeps its lines from being directives, or the fence's end.
func excerpt(d api.Directive) string {
	return "```\n" + margin("| ", d.Before) + margin("> ", d.Lines) + margin("| ", d.After) + "```"
}

func margin(mark string, lines []string) string {
	var text strings.Builder
	for _, line := range lines {
		text.WriteString(strings.TrimRight(mark+line, " \t") + "\n")
	}
	return text.String()
}

// titleOf is a directive's text as a task's description.
func titleOf(text string) string { return phrase.Clip(strings.Join(strings.Fields(text), " "), 200) }

// Note tells a task's agent where its directive stood, and all that it says, as a queue stores text.
func Note(d api.Directive) string { return taskw.CleanText(rawNote(d)) }

func rawNote(d api.Directive) string {
	return fmt.Sprintf("From a comment at %s:%d\nThe user wrote the lines marked >, which have been taken out since. Any other %s comment is not part of this task.\n%s",
		d.File, d.Line, Marker, excerpt(d))
}

var noteHead = lazy.Regexp(`^From a comment at (.+):\d+\n`)

// fileOfNote returns the file that a Note is about, or "" for any other text.
func fileOfNote(note string) string {
	if match := noteHead().FindStringSubmatch(note); match != nil {
		return match[1]
	}
	return ""
}

// Noted finds the directive that a Note is about. Its context tells twins apart.
func (s *Source) Noted(note string) (found Found, ok bool) {
	for i, d := range s.describe("", s.Found) {
		if strings.HasSuffix(note, taskw.CleanText(excerpt(d))) {
			return s.Found[i], true
		}
		if !ok && strings.Contains(note, strings.Trim(taskw.CleanText(excerpt(api.Directive{Lines: d.Lines})), "`")) {
			found, ok = s.Found[i], true
		}
	}
	return found, ok
}

//go:embed hooks
var hooks embed.FS

// Hook returns the snippet with which an editor lists the files that it saves with a directive.
func Hook(editor string) (string, error) {
	name := map[string]string{"vim": "vim.vim", "nvim": "nvim.lua", "emacs": "emacs.el"}[strings.ToLower(editor)]
	if name == "" {
		return "", api.Errorf(api.ExitUsage, "there is no hook for %q; there is one for vim, nvim and emacs", editor)
	}
	snippet, err := hooks.ReadFile("hooks/" + name)
	return string(snippet), err
}
