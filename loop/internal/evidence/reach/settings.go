package reach

import (
	"maps"
	"path"
	"slices"
	"strings"

	"taskwarden/loop/internal/sys/lazy"
)

var (
	programName = lazy.Regexp(`^[a-z][\w-]+$`)
	// versionSuffix is no part of the name that settings go by, as in jest@29 or Debian's pytest-3.
	versionSuffix = lazy.Regexp(`(?s)@.*|-\d[\d.]*$`)
	// plainWords are subcommands and folders, or programs whose files are read elsewhere or steer no check.
	plainWords = oneOf(`tests? check lint run exec build src lib docs? all ci config data env main index app git make just task pip gem package`)
	// manifests serve many ends, so only their parts count.
	manifests = oneOf(`package\.json composer\.json pyproject\.toml Cargo\.toml setup\.cfg deno\.jsonc? \.?mise\.toml pom\.xml`)
	// otherNames has the programs that do not name their settings after themselves.
	otherNames = map[string][]string{
		"tsc": {"tsconfig"}, "vue-tsc": {"tsconfig"}, "fmt": {"rustfmt"}, "golangci-lint": {"golangci"}, "bun": {"bunfig"}, "pytest": {"coverage"},
		"mvnw": {"mvn"}, "gradlew": {"gradle"}, "pyright": {"pyrightconfig"}, "c8": {"nyc"}, "pre-commit": {"pre-commit-config"}, "bundle": {"rspec"},
	}
	// settingsName has the forms in which a program's name, the one group that matches, makes that of its settings.
	settingsName = lazy.Regexp(`^(?:\.([\w-]+?)(?:rc|ignore)?(?:\.(?:json[c5]?|ya?ml|toml|ini|cfg|conf|[cm]?[jt]s))?` +
		`|([\w-]+)\.(?:config|conf|workspace|setup)\.\w+|([\w-]+)\.(?:toml|ini|cfg|conf|opts|neon|xml)(?:\.dist)?|(tsconfig)(?:\.[\w.-]+)?\.json)$`)
	// topSettingsName has the forms that count only in the program's folder or above, since they could be data elsewhere.
	topSettingsName = lazy.Regexp(`^(?:([\w-]+)\.(?:jsonc?|ya?ml)|([A-Za-z]+)file(?:\.\w+)?)$`)
	fixtureFolder   = lazy.Regexp(`(^|/)(testdata|_*fixtures?_*|examples?|templates?|node_modules|vendor)/`)
	iniSection      = lazy.Regexp(`(?m)^\[(?:tool:)?([\w-]+)[^\]]*\]\n(?:(?:[^\[\n].*)?\n)*`)
	// pytestHook is what a conftest.py has besides fixtures.
	pytestHook = lazy.Regexp(`(?m)^(?:def pytest_|collect_ignore|pytest_plugins).*\n(?:(?:[ \t\])].*)?\n)*`)
	// skipsTests matches a line of a build file that can keep tests from running or from failing.
	skipsTests = lazy.Regexp(`(?im)^.*(skip|<(in|ex)clude>|\b(in|ex)clude(Test\w*|Tags)?\s*[("']|FailureIgnore|ignoreFailures|enabled\s*=|onlyIf|testSourceDirectory|<groups|excludedGroups).*$`)
)

// uses notes that a program runs in a folder, so that its settings count.
func (w *walker) uses(program, dir string) {
	program = versionSuffix().ReplaceAllString(program, "")
	if !programName().MatchString(program) || plainWords().MatchString(program) || slices.Contains(w.programs[program], dir) {
		return
	}
	w.programs[program] = append(w.programs[program], dir)
	for _, other := range otherNames[program] {
		w.uses(other, dir)
	}
}

// settings records the settings of every program that runs. Those in its own folder may
// lead to more programs. Elsewhere only the changed files can matter.
func (w *walker) settings() {
	for known := -1; known != len(w.programs) && w.steps <= maxSteps; {
		known = len(w.programs)
		dirs := slices.Concat(slices.Collect(maps.Values(w.programs))...)
		slices.Sort(dirs)
		for _, dir := range slices.Compact(append(dirs, ".")) {
			for _, file := range w.globbed(newScope(dir, ""), []string{"*"}) {
				w.asSettings(file[1:])
			}
		}
	}
	for _, file := range w.changed {
		if !fixtureFolder().MatchString(file) {
			w.asSettings(file)
		}
	}
}

// asSettings records what a file says to the programs that run around it.
func (w *walker) asSettings(file string) {
	if !w.isFile(file) {
		return
	}
	dir, name := path.Dir(file), path.Base(file)
	// A hidden folder, such as .cargo or .config, speaks for the one that holds it.
	if hidden := path.Base(dir); len(hidden) > 1 && hidden[0] == '.' {
		if dir = path.Dir(dir); strings.Contains(name, "config") && hidden != ".config" {
			name = hidden
		}
	}
	above := func(program string) bool {
		return slices.ContainsFunc(w.programs[program], func(at string) bool { return within(at, dir) })
	}
	around := func(program string) bool {
		return above(program) || slices.ContainsFunc(w.programs[program], func(at string) bool { return within(dir, at) })
	}
	if w.sections(file, around); manifests().MatchString(name) || name == ".npmignore" {
		return
	}
	if !w.namesAProgram(name) {
		return
	}
	if match := settingsName().FindStringSubmatch(name); match != nil && around(strings.Join(match[1:], "")) {
		w.settingsFile(dir, file)
	} else if match := topSettingsName().FindStringSubmatch(name); match != nil && above(strings.ToLower(match[1]+match[2])) {
		w.settingsFile(dir, file)
	}
}

// namesAProgram spares most files the patterns, as a program's settings have its name in theirs.
func (w *walker) namesAProgram(name string) bool {
	name = strings.ToLower(name)
	for program := range w.programs {
		if strings.Contains(name, strings.ToLower(program)) {
			return true
		}
	}
	return false
}

// settingsFile records all of a file, and follows the scripts that it names.
func (w *walker) settingsFile(dir, file string) {
	if file = w.resolve(file); !w.isFile(file) || !w.first("settings", file) {
		return
	}
	s, text := newScope(dir, file), w.whole(file)
	w.mentions(s, text)
	for line := range strings.Lines(text) {
		if strings.Contains(line, "extend") || strings.Contains(strings.ToLower(line), "setup") {
			for _, word := range token().FindAllString(line, -1) {
				if extended := w.find(s, word); strings.Contains(word, ".") && !manifests().MatchString(path.Base(word)) && !isTest(extended) && !isProduct(extended) {
					w.settingsFile(dir, extended)
				}
			}
		}
	}
}

// sections records the parts of a shared file that belong to a program which runs.
func (w *walker) sections(file string, runs func(program string) bool) {
	set := func(program, text string) {
		if runs(program) && text != "" && w.first("section", file, program, text) {
			w.add(file, "the settings of "+program, text)
		}
	}
	switch name := path.Base(file); {
	case name == "package.json":
		manifest := w.document(file)
		for _, key := range manifest.Keys() {
			if !slices.Contains([]string{"npm", "pnpm", "name", "version", "files", "type", "types", "bin", "module", "scripts", "exports", "browser", "workspaces"}, key) {
				set(strings.TrimSuffix(strings.TrimSuffix(key, "Config"), "Ignore"), manifest.At(key).String())
			}
		}
		// A program that comes from a folder or under another name is another program.
		for key, value := range manifest.All() {
			if strings.HasPrefix(value.Text, "file:") || strings.HasPrefix(value.Text, "link:") || strings.HasPrefix(value.Text, "npm:") {
				set(key, value.Text)
			}
		}
	case name == "pyproject.toml":
		tools := w.document(file).At("tool")
		for _, tool := range tools.Keys() {
			if tool == "hatch" {
				set(tool, tools.At(tool, "envs").String())
			} else if !slices.Contains([]string{"uv", "poetry", "pdm", "poe"}, tool) {
				set(tool, tools.At(tool).String())
			}
		}
	case name == "Cargo.toml":
		for key, value := range w.document(file).All() {
			if slices.Contains([]string{"autotests", "test", "doctest", "harness", "default-members"}, key) && value.Text != "" {
				set("cargo", key+"="+value.Text)
			} else if key == "lints" {
				set("clippy", value.At("rust").String()+value.At("clippy").String())
			}
		}
		set("cargo", w.document(file).At("workspace", "exclude").String())
	case name == "setup.cfg" || name == "tox.ini":
		for _, match := range iniSection().FindAllStringSubmatch(w.text(file)+"\n", -1) {
			set(match[1], strings.TrimSpace(match[0]))
		}
	case name == "conftest.py":
		set("pytest", strings.Join(strings.Fields(strings.Join(pytestHook().FindAllString(w.text(file)+"\n", -1), "")), " "))
	case name == "pom.xml":
		set("mvn", strings.Join(skipsTests().FindAllString(w.text(file), -1), "\n"))
	case strings.HasPrefix(name, "build.gradle"):
		set("gradle", strings.Join(skipsTests().FindAllString(w.text(file), -1), "\n"))
	case strings.HasPrefix(name, "vite.config."):
		if _, test, found := strings.Cut(w.text(file), "test:"); found {
			set("vitest", test)
		}
	}
}
