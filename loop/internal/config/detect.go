package config

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// detectChecks guesses the checks from the files at the top of a checkout. A
// task runner's own targets go before those of the languages.
func detectChecks(top string) (checks []Check) {
	folder := topFolder(top)
	commands := folder.targets("just", "justfile", "Justfile", ".justfile")
	if commands == nil {
		commands = folder.targets("make", "GNUmakefile", "makefile", "Makefile")
	}
	if commands == nil {
		commands = folder.languages()
	}
	for _, command := range commands {
		checks = append(checks, Check{Run: command})
	}
	return checks
}

type topFolder string

func (f topFolder) has(name string) bool {
	_, err := os.Stat(filepath.Join(string(f), name))
	return err == nil
}

func (f topFolder) text(name string) string {
	content, _ := read(filepath.Join(string(f), name))
	return string(content)
}

// targets returns a runner's lint, check and test, provided that it has one of the last two.
func (f topFolder) targets(runner string, files ...string) (commands []string) {
	for _, file := range files {
		content := f.text(file)
		for _, target := range []string{"lint", "check", "test"} {
			if regexp.MustCompile(`(?m)^@?` + target + `(\s+(\*\w+|\w+=\S+))*[ \t]*:([^=]|$)`).MatchString(content) {
				commands = append(commands, runner+" "+target)
			}
		}
		if len(commands) > 0 && commands[len(commands)-1] != runner+" lint" {
			return commands
		}
		commands = nil
	}
	return nil
}

func (f topFolder) languages() (commands []string) {
	if f.has("go.mod") {
		commands = append(commands, "go vet ./...", "go test ./...")
	}
	if f.has("Cargo.toml") {
		commands = append(commands, "cargo test")
	}
	commands = append(commands, f.scripts()...)
	if f.has("pytest.ini") || f.has("conftest.py") || strings.Contains(f.text("pyproject.toml")+f.text("setup.cfg")+f.text("tox.ini"), "pytest") {
		commands = append(commands, "pytest")
	}
	return commands
}

func (f topFolder) scripts() (commands []string) {
	var manifest struct {
		Scripts struct{ Lint, Typecheck, Test string }
	}
	if json.Unmarshal([]byte(f.text("package.json")), &manifest) != nil {
		return nil
	}
	manager := "npm"
	switch {
	case f.has("pnpm-lock.yaml"):
		manager = "pnpm"
	case f.has("yarn.lock"):
		manager = "yarn"
	}
	if manifest.Scripts.Lint != "" {
		commands = append(commands, manager+" run lint")
	}
	if manifest.Scripts.Typecheck != "" {
		commands = append(commands, manager+" run typecheck")
	}
	// `npm init` writes a test script that only fails.
	if test := manifest.Scripts.Test; test != "" && !strings.Contains(test, "no test specified") {
		commands = append(commands, manager+" test")
	}
	return commands
}
