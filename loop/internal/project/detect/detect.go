// Package detect guesses a project's checks from the files at the top of its
// checkout. It runs nothing.
package detect

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"taskwarden/loop/internal/sys/fileio"
	"taskwarden/taskw/textfile"
)

// Checks returns a task runner's own targets, or else each language's usual commands.
func Checks(top string) []string {
	f := folder(top)
	if commands := f.targets("just", "justfile", "Justfile", ".justfile"); commands != nil {
		return commands
	}
	if commands := f.targets("make", "GNUmakefile", "makefile", "Makefile"); commands != nil {
		return commands
	}
	return slices.Concat(when(f.has("go.mod"), "go vet ./...", "go test ./..."), when(f.has("Cargo.toml"), "cargo test"),
		f.javaScript(), f.python(), f.java(), f.ruby())
}

func when(condition bool, commands ...string) []string {
	if !condition {
		return nil
	}
	return commands
}

// A folder is the top of a checkout.
type folder string

func (f folder) matching(patterns ...string) (names []string) {
	for _, pattern := range patterns {
		found, _ := fs.Glob(os.DirFS(string(f)), pattern)
		names = append(names, found...)
	}
	return names
}

func (f folder) has(patterns ...string) bool { return f.matching(patterns...) != nil }

// maxRead is how much of a file is looked at.
const maxRead = 1 << 20

// text joins the files that match.
func (f folder) text(patterns ...string) string {
	var all strings.Builder
	for _, name := range f.matching(patterns...) {
		all.WriteString(textfile.Decode(string(fileio.ReadStart(filepath.Join(string(f), name), maxRead))) + "\n")
	}
	return strings.ReplaceAll(all.String(), "\r", "\n")
}

// targets returns a runner's lint, check and test, provided that it has one of the last two.
func (f folder) targets(runner string, files ...string) []string {
	for _, file := range files {
		var commands []string
		content := f.text(file)
		for _, target := range []string{"lint", "check", "test"} {
			if regexp.MustCompile(`(?m)^@?` + target + `(\s+(\*\w+|\w+=\S+))*[ \t]*:([^=]|$)`).MatchString(content) {
				commands = append(commands, runner+" "+target)
			}
		}
		if len(commands) > 0 && commands[len(commands)-1] != runner+" lint" {
			return commands
		}
	}
	return nil
}
