package policy

import (
	"bytes"
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"taskwarden/loop/internal/sys/environ"
	"taskwarden/loop/internal/sys/fileio"
	"taskwarden/loop/internal/sys/fspath"
	"taskwarden/loop/internal/sys/secret"
)

// caches lists where build tools keep what they fetch and make. A cache that is
// missing here starts empty, and is warm once the checks on the base have run.
func caches(env environ.List) (all []string) {
	home, shared, data := env.Get("HOME"), env.CacheHome(), env.DataHome()
	add := func(dir string, names ...string) {
		if filepath.IsAbs(dir) {
			all = append(all, fspath.JoinAll(dir, names...)...)
		}
	}
	movable := func(moved, dir, name string) { add(cmp.Or(moved, filepath.Join(dir, name)), ".") }

	// What `go env -w` stored counts unless the environment overrides it.
	stored, _ := os.ReadFile(cmp.Or(env.Get("GOENV"), filepath.Join(env.ConfigHome(), "go/env")))
	goEnv := func(name string) string {
		return cmp.Or(env.Get(name), environ.List(strings.Split(string(stored), "\n")).Get(name))
	}
	goPath, _, _ := strings.Cut(cmp.Or(goEnv("GOPATH"), filepath.Join(home, "go")), ":")
	movable(goEnv("GOCACHE"), shared, "go-build")
	movable(goEnv("GOMODCACHE"), goPath, "pkg/mod")
	add(goPath, "pkg/sumdb")

	movable(cmp.Or(env.Get("npm_config_cache"), env.Get("NPM_CONFIG_CACHE")), home, ".npm")
	movable(env.Get("PIP_CACHE_DIR"), shared, "pip")
	movable(env.Get("UV_CACHE_DIR"), shared, "uv")
	movable(env.Get("PRE_COMMIT_HOME"), shared, "pre-commit")
	add(shared, "pnpm", "yarn", "node-gyp", "node/corepack", "deno", "ms-playwright", "Cypress", "puppeteer", "prisma",
		"pypoetry", "golangci-lint", "staticcheck", "ccache", "sccache", "zig", "composer", "coursier", "bazelisk")
	add(env.Folder("PNPM_HOME", ".local/share/pnpm"), "store")
	add(home, ".yarn/berry", ".bun/install/cache", ".m2/repository", ".m2/wrapper", ".ivy2/cache", ".nuget/packages", ".pub-cache/hosted", ".gem/ruby", ".hex/packages", ".mix")
	add(data, "gem/ruby", "virtualenvs")
	add(env.Folder("CARGO_HOME", ".cargo"), "registry", "git")
	add(env.Get("CARGO_TARGET_DIR"), ".")
	add(env.Folder("GRADLE_USER_HOME", ".gradle"), "caches", "wrapper", "jdks")
	return all
}

// bookkeeping lists where tools write as a matter of course, and need nothing that was there before.
func bookkeeping(env environ.List) []string {
	cargo, gradle := env.Folder("CARGO_HOME", ".cargo"), env.Folder("GRADLE_USER_HOME", ".gradle")
	return []string{
		filepath.Join(env.ConfigHome(), "go/telemetry"), filepath.Join(env.StateHome(), "pnpm"),
		filepath.Join(cargo, ".package-cache"), filepath.Join(cargo, ".package-cache-mutate"), filepath.Join(cargo, ".global-cache"),
		filepath.Join(gradle, "daemon"), filepath.Join(gradle, "native"), filepath.Join(gradle, ".tmp"),
	}
}

// toolchains lists the installations that a program finds by itself, with no link or script that leads there.
func toolchains(env environ.List) []string {
	data := env.DataHome()
	return []string{
		env.Folder("RUSTUP_HOME", ".rustup"), env.Folder("RBENV_ROOT", ".rbenv"), env.Folder("PYENV_ROOT", ".pyenv"), env.Folder("SDKMAN_DIR", ".sdkman"),
		filepath.Join(data, "uv/python"), filepath.Join(data, "uv/tools"), filepath.Join(data, "mise"), filepath.Join(env.StateHome(), "mise"),
		env.Folder("PYTHONUSERBASE", ".local") + "/lib",
	}
}

// toolSettings lists the settings of tools that a build calls without naming them.
func toolSettings(env environ.List) (all []string) {
	in := func(dir string, names ...string) { all = append(all, fspath.JoinAll(dir, names...)...) }
	in(env.Get("HOME"), ".npmrc", ".yarnrc", ".yarnrc.yml", ".bunfig.toml", ".pip/pip.conf", ".condarc", ".m2/settings.xml", ".m2/toolchains.xml",
		".gemrc", ".bundle/config", ".editorconfig", ".tool-versions", ".python-version", ".ruby-version", ".nvmrc", ".terminfo")
	in(env.ConfigHome(), "go/env", "pip", "uv", "pnpm", "pypoetry/config.toml", "mise", "git/ignore", "git/attributes")
	in(env.Folder("CARGO_HOME", ".cargo"), "config", "config.toml", "env")
	in(env.Folder("GRADLE_USER_HOME", ".gradle"), "gradle.properties", "init.gradle", "init.d")
	return all
}

// findTools shows tools' caches, and their settings less their tokens.
func (s *Policy) findTools() {
	if s.Home == "" {
		return
	}
	for _, dir := range caches(s.Env) {
		if s.show(dir) {
			s.scrubCache(fspath.Resolve(dir))
		}
	}
	for _, dir := range toolchains(s.Env) {
		s.showTool(dir)
	}
	settings := toolSettings(s.Env)
	// A program that the user's own settings name has its own under its name.
	for _, word := range slices.Concat(s.Project.Commands...) {
		if name := filepath.Base(word); s.Env.LookPath(name) != "" && !slices.Contains(Shells, name) && name != "git" && name != "taskwarden" {
			settings = append(settings, filepath.Join(s.Home, "."+name+"rc"), filepath.Join(s.Env.ConfigHome(), name))
		}
	}
	for _, path := range settings {
		s.showSettings(path)
	}
	for _, path := range s.Project.GitPaths {
		if fspath.IsProgram(path) {
			s.showProgram(path)
		} else if s.show(path) && fspath.IsFolder(path) {
			s.hidePrivate(fspath.Resolve(path), fspath.Resolve(path))
		}
	}
	// With a blank line in its place, touching a start-up file can be told from emptying or deleting it.
	for _, path := range fspath.JoinAll(s.Home, homeStartup...) {
		if fspath.Exists(path) && !fspath.IsFolder(path) && !s.Granted(fspath.Resolve(path)) {
			s.Files[path] = []byte("\n")
		}
	}
	s.Files[filepath.Join(s.Home, ".gitconfig")] = []byte(s.Project.GitConfig)
	// The system's profile resets PATH in a login shell, and counts on the user's to mend that.
	profile := []byte("export PATH=\"${" + PathVariable + ":-$PATH}\"\n")
	for _, path := range fspath.JoinAll(s.Home, ".profile", ".zprofile", ".bash_profile", ".bash_login") {
		if _, blank := s.Files[path]; blank || !strings.Contains(filepath.Base(path), "bash") {
			s.Files[path] = profile
		}
	}
}

// PathVariable carries PATH through a login shell's start.
const PathVariable = "TASKWARDEN_PATH"

// Shells are the names of the usual shells.
var Shells = []string{"sh", "bash", "dash", "zsh", "ash", "ksh", "fish"}

// Bounds on what is taken for settings. A folder with more holds something else too.
const (
	maxSettingsSize  = 256 << 10
	maxSettingsFiles = 50
)

// showSettings gives a settings file, or each one in a folder, a stand-in.
func (s *Policy) showSettings(path string) {
	if !fspath.IsFolder(path) {
		s.standIn(path, true)
		return
	}
	var files []string
	_ = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case len(files) > maxSettingsFiles:
			return fs.SkipAll
		case err == nil && entry.IsDir() && name != "." && (secret.Named(entry.Name()) || entry.Name()[0] == '.'):
			return fs.SkipDir
		case err == nil && !entry.IsDir() && !secret.Named(entry.Name()):
			files = append(files, filepath.Join(path, name))
		}
		return nil
	})
	if len(files) <= maxSettingsFiles {
		for _, file := range files {
			s.standIn(file, true)
		}
	}
}

// standIn gives a text file a copy without its tokens. Unless always is set, one that has none stays as it is.
func (s *Policy) standIn(spelled string, always bool) {
	if s.IsClosed(fspath.Resolve(spelled)) {
		return
	}
	content := fileio.Read(spelled, maxSettingsSize)
	if content == nil || bytes.IndexByte(content, 0) >= 0 {
		return
	}
	scrubbed := secret.Scrub(content, s.passed...)
	if changed := !bytes.Equal(scrubbed, content); changed || always {
		path := s.FollowLinks(spelled)
		if s.Files[path] = scrubbed; changed {
			s.Routine = append(s.Routine, fspath.WithResolved(spelled)...)
		}
	}
}

// SettingsMention reports whether the settings of one of the tools name a variable.
func (s *Policy) SettingsMention(name string) bool {
	return slices.ContainsFunc(toolSettings(s.Env), func(path string) bool {
		return bytes.Contains(fileio.ReadStart(path, maxSettingsSize), []byte(name))
	})
}
