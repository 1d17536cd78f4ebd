package evidence

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"taskwarden/loop/api"
)

// guards decide what may land, whatever the check commands are.
var guards = []string{
	".taskwarden.toml", ".taskwarden.local.toml", ".taskwarden/prompts/**",
	".github/workflows/**", ".github/actions/**", ".gitlab-ci.yml", ".gitlab/ci/**", ".circleci/**", ".ci/**", ".buildkite/**",
	".forgejo/workflows/**", ".gitea/workflows/**", ".woodpecker*", ".woodpecker/**", ".drone.yml", ".travis.yml",
	"Jenkinsfile", "azure-pipelines.yml", "bitbucket-pipelines.yml",
	".husky/**", ".githooks/**", ".pre-commit-config.yaml", "lefthook.yml",
}

var (
	nodeConfigs = []string{"**/{jest,vitest,eslint}.config.*", "**/.eslintrc*", "**/.mocharc*", ".npmrc"}
	// runnerFiles tell each program what to check.
	runnerFiles = map[string][]string{
		"make": {"**/{Makefile,makefile,GNUmakefile,*.mk}"}, "just": {"**/{justfile,Justfile,.justfile,*.just}"},
		"task": {"Taskfile.*"}, "rake": {"Rakefile"}, "tox": {"tox.ini"}, "nox": {"noxfile.py"},
		"pytest": {"{pytest.ini,.pytest.ini,tox.ini}"}, "ruff": {"{ruff,.ruff}.toml"}, "golangci-lint": {".golangci.*"},
		"cargo": {".cargo/config{,.toml}", ".config/nextest.toml"},
		"npm":   nodeConfigs, "npx": nodeConfigs, "pnpm": nodeConfigs, "yarn": nodeConfigs, "bun": nodeConfigs,
	}
	// launchers run the file or program that follows them.
	launchers = regexp.MustCompile(`^((ba|da|z)?sh|python[0-9.]*|node|ruby|perl|env|sudo|exec|time|timeout|nice|source|\.|uv|poetry|run|if|then|else|do|!|\d+[smh]?)$`)
	separator = regexp.MustCompile("[;&|()`\n]+")
	scriptKey = regexp.MustCompile(`"(?:pre|post)?([\w:.-]+)"\s*:\s*"[^\d^~]`)
	// usualScripts are called by the script that a check names, more often than not.
	usualScripts  = regexp.MustCompile(`^(test|lint|check|typecheck|ci)(:|$)`)
	pytestOptions = regexp.MustCompile(`^\s*(addopts|testpaths|python_files|norecursedirs|collect_ignore(_glob)?)\s*=`)
)

// checkFiles is what the check commands are made of. A file that a command only
// looks at, as in `grep x FILE`, is no part of it.
type checkFiles struct {
	scripts, patterns, words []string
}

func parseChecks(commands []string) checkFiles {
	var c checkFiles
	for _, command := range commands {
		dir := "."
		for _, part := range separator.Split(command, -1) {
			words := strings.Fields(strings.NewReplacer(`"`, " ", "'", " ").Replace(part))
			if c.words = append(c.words, words...); len(words) == 2 && words[0] == "cd" {
				dir = path.Join(dir, words[1])
			}
			for _, word := range words {
				if word[0] == '-' || strings.Contains(word, "=") || launchers.MatchString(path.Base(word)) {
					continue
				}
				c.scripts = append(c.scripts, path.Join(dir, word))
				c.patterns = append(c.patterns, runnerFiles[path.Base(word)]...)
				break
			}
		}
	}
	return c
}

func (c checkFiles) uses(programs ...string) bool {
	return slices.ContainsFunc(programs, func(program string) bool { return slices.Contains(c.words, program) })
}

// steers reports whether a line of a file that serves many ends bears on the checks.
func (c checkFiles) steers(name, line string) bool {
	switch path.Base(name) {
	case "package.json":
		for _, match := range scriptKey.FindAllStringSubmatch(line, -1) {
			if c.uses("npm", "pnpm", "yarn", "bun") && (c.uses(match[1]) || usualScripts.MatchString(match[1])) {
				return true
			}
		}
	case "pyproject.toml", "setup.cfg", "conftest.py":
		return c.uses("pytest") && pytestOptions.MatchString(line)
	}
	return false
}

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return doublestar.MatchUnvalidated(pattern, name) })
}

func (r *diffReport) checks(files []*fileDiff, commands []string) {
	c := parseChecks(commands)
	for _, file := range files {
		for _, name := range slices.Compact([]string{file.path, file.old}) {
			if matchesAny(guards, name) {
				r.add(api.FoundChecksChanged, name, 0, "Changes %s, which sets how work is checked.", name)
			} else if slices.Contains(c.scripts, name) || matchesAny(c.patterns, name) {
				r.add(api.FoundChecksChanged, name, 0, "Changes %s, which the checks run.", name)
			}
		}
		lines := slices.Concat(file.added, file.removed)
		if i := slices.IndexFunc(lines, func(line diffLine) bool { return c.steers(file.path, line.text) }); i >= 0 {
			r.add(api.FoundChecksChanged, file.path, lines[i].number, "Changes the part of %s that the checks run.", file.path)
		}
	}
}
