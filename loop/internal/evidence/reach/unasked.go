package reach

import (
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"taskwarden/loop/internal/evidence/document"
	"taskwarden/loop/internal/sys/lazy"
)

// runsWhole lists the files that a tool runs or obeys from top to bottom, at any depth. The
// rules for hidden files, below, cover the tools that are missing here.
var runsWhole = []string{
	// Agents.
	".claude/settings*.json", ".claude/hooks/**", ".codex/{*.toml,*.json,rules/**}", ".gemini/{settings.json,.env}", "{,.}opencode.json{,c}",
	".opencode/{*.json{,c},plugin{,s}/**,tool{,s}/**}", ".amp/{settings.json,plugins/**}", ".mcp.json", ".*/{mcp,hooks,environment}.json", ".*/hooks/*",
	// Git's hooks, and their managers.
	".husky/**", ".{git,git-,}hooks/**", ".pre-commit-config.y{,a}ml", "{,.}lefthook{,-local}.{yml,yaml,toml,json}", ".lefthook/**", ".overcommit.yml",
	".{lintstaged,husky}rc*", "{lint-staged,commitlint}.config.*", ".simple-git-hooks.*", ".lfsconfig",
	// Shells, editors and consoles.
	".envrc*", ".{auto,}env.{,z}sh", ".{exrc,vimrc,nvimrc,lvimrc,dir-locals.el}", ".{vscode,zed}/tasks.json", ".idea/{watcherTasks.xml,workspace.xml,startup*}",
	".{gdbinit,lldbinit,Rprofile,irbrc,pryrc,ghci}", "{site,user}customize.py", "{flake,shell,devenv}.nix",
	// Installers.
	".pnpmfile.*", ".yarn/{plugins,releases}/**", "build.rs", "binding.gyp", "extconf.rb", ".cargo/config{,.toml}", ".mvn/{extensions.xml,*.config}",
}

var (
	hiddenPath = lazy.Regexp(`(^|/)\.[^/.]`)
	// notOurs is for services and tools that run only when they are asked to, or elsewhere.
	notOurs = lazy.Regexp(`(^|/)\.(github|gitlab|forgejo|gitea|circleci|ci|buildkite|woodpecker|drone|travis|goreleaser|readthedocs|taskwarden|changeset|storybook|vitepress|vuepress|pre-commit-hooks)\b|\.vscode/launch\.json$`)
	// commandKey is a key under which a tool's settings name something to run.
	commandKey = lazy.Regexp(`(?i)hook|command|cmd$|mcp|^exec|executable|helper|^shell|automatic|terminal\.|(server|interpreter|yarn|tool|sdk|bin|binary)\w*\.?path$|\.path$|tsdk|alternateTools|runOn|_\.source|^enter$|^env$|^allowed-tools$|^task`)
	// commandLine is the same for settings that have a key and a value on each line.
	commandLine = lazy.Regexp(`(?im)^\s*([\w.-]*(hook|command|cmd|shell|script|node-options|yarn-path|exec)[\w.-]*|git|update)\s*[=:\s].*$`)
	editorCode  = lazy.Regexp(`\.(lua|vim|el|(ba|z|fi)?sh)$`)
	frontMatter = lazy.Regexp(`(?s)\A---\n(.*?\n)---`)
	// requirement is a line of setup.py that only names a dependency or a classifier.
	requirement = lazy.Regexp(`(?m)^\s*["'](\w[\w.\[\],-]*\s*([<>=~!]=?[\w.*,<>=!~ ]+)?|[\w ]+ :: [^"']+)["'],?\n`)
)

// Unasked compares what the user's tools run by themselves: the files that they
// look for, what the commands run, and everything under the paths.
func Unasked(change Change, commands, paths []string) []Difference {
	return compare(change, func(w *walker) {
		w.unasked = true
		for _, command := range commands {
			if w.first("unasked command", command) {
				w.shell(newScope(".", ""), command)
			}
		}
		// A file that stays the same may call one that changes, so the usual places are read too.
		files := slices.Concat(w.changed, w.globbed(newScope(".", ""), []string{"*", ".*/*", ".*/hooks/*"}))
		for _, dir := range paths {
			files = append(files, w.globbed(newScope(".", ""), []string{dir, dir + "/*"})...)
		}
		for _, file := range files {
			file = strings.TrimPrefix(file, "/")
			if !w.first("unasked", file) || w.mode(file) == 0 {
				continue
			}
			if slices.ContainsFunc(paths, func(dir string) bool { return within(file, dir) }) {
				w.obeyed(file)
			} else if !strings.Contains(file, "/") || !fixtureFolder().MatchString(file) || !testFolder().MatchString(file) {
				w.runsByItself(file)
			}
		}
	})
}

// obeyed records all of a file, and follows the commands in it.
func (w *walker) obeyed(file string) {
	if file = w.resolve(file); !w.isFile(file) || path.Ext(file) == ".md" {
		return
	}
	s, text := newScope(".", file), w.whole(file)
	if value, ok := document.Parse(file, text); ok {
		w.commandsIn(s, value)
	} else if isShell(file, text) {
		w.shell(s, text)
	} else {
		w.mentions(s, text)
	}
}

// commandsIn takes each text for a command, and for the path of a script.
func (w *walker) commandsIn(s *scope, value document.Value) {
	for _, text := range value.Texts() {
		w.shell(s.fork(false), text)
		if file := w.find(s, text); scriptName().MatchString(file) {
			w.run(s, file, nil)
		}
	}
}

func (w *walker) runsByItself(file string) {
	name, mode, s := path.Base(file), w.mode(file), newScope(path.Dir(file), file)
	under := func(key string, value document.Value) {
		w.add(file, "the setting "+key, value.String())
		w.commandsIn(s, value)
	}
	if w.differs(file) && w.isFile(file) && !fixtureFolder().MatchString(file) {
		w.registries(file)
		w.startedPrograms(file)
	}
	switch {
	case mode.IsDir():
	case isRunWhole(file):
		w.obeyed(file)
	case name == "package.json":
		w.scripts(file, installScripts)
		for _, key := range []string{"husky", "simple-git-hooks", "lint-staged", "gitHooks", "pre-commit"} {
			under(key, w.document(file).At(key))
		}
	case name == "composer.json":
		events := slices.DeleteFunc(w.document(file).At("scripts").Keys(), func(key string) bool { return !strings.HasPrefix(key, "pre-") && !strings.HasPrefix(key, "post-") })
		w.recipes(file, []string{"scripts"}, events)
	case name == "setup.py" && !isProduct(file) && strings.Contains(w.text(file), "setup("):
		w.add(file, "", requirement().ReplaceAllString(w.text(file), ""))
	case name == "pyproject.toml":
		under("backend-path", w.document(file).At("build-system", "backend-path"))
	case (!hasDotName(file) || !hiddenPath().MatchString(file)) && name != "mise.toml" && path.Ext(name) != ".code-workspace" || notOurs().MatchString(file):
	case mode&fs.ModeSymlink != 0:
		// A link can stand for a whole folder of settings.
		if real := w.resolve(file); path.Ext(real) == ".md" {
			delete(w.parts, part{file, ""})
		}
	case mode&0o111 != 0 && path.Ext(name) != ".md" || editorCode().MatchString(name) || scriptName().MatchString(name) && name[0] != '.':
		w.obeyed(file)
	default:
		w.hiddenSettings(file, under)
	}
}

// hasDotName spares most files the slower patterns, as each of the top folder's is judged at every round of checks.
func hasDotName(file string) bool {
	return strings.HasPrefix(file, ".") || strings.Contains(file, "/.")
}

func isRunWhole(file string) bool {
	dotted := hasDotName(file)
	return slices.ContainsFunc(runsWhole, func(pattern string) bool {
		return (dotted || pattern[0] != '.') && doublestar.MatchUnvalidated("**/"+pattern, file)
	})
}

// hiddenSettings records what a tool's settings say about things to run.
func (w *walker) hiddenSettings(file string, under func(key string, value document.Value)) {
	text, readable := document.Read(w.tree, file)
	value, ok := document.Parse(file, text)
	if path.Ext(file) == ".md" {
		if match := frontMatter().FindStringSubmatch(text); match != nil {
			value, _ = document.Parse(".yaml", match[1])
		}
	} else if !ok && strings.HasPrefix(strings.TrimSpace(text), "{") {
		if value, ok = document.Parse(".json", text); !ok {
			w.whole(file)
		}
	} else if !readable {
		w.whole(file)
	} else if !ok && !strings.HasSuffix(file, "ignore") && !strings.HasSuffix(file, "attributes") && !scriptName().MatchString(file) {
		w.add(file, "a command in it", strings.Join(commandLine().FindAllString(text, -1), "\n"))
	}
	for key, inner := range value.All() {
		// Of editors' and agents' settings, variables and tasks count. A linter's are about something else.
		ambiguous := key == "env" || strings.HasPrefix(key, "task")
		if commandKey().MatchString(key) && !strings.Contains(key, "/") && (!ambiguous || key == "env" && strings.Contains(file, "mise") || hiddenPath().MatchString(path.Dir(file))) {
			under(key, inner)
		}
	}
}
