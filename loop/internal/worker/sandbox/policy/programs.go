package policy

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"taskwarden/loop/internal/sys/fileio"
	"taskwarden/loop/internal/sys/fspath"
	"taskwarden/loop/internal/sys/lazy"
)

// packaged are the folders whose programs lead nowhere outside the system.
var packaged = fspath.Roots{"/usr/bin", "/usr/sbin", "/bin", "/sbin", "/nix/store", "/gnu/store"}

var scriptEndings = []string{".sh", ".bash", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".jar"}

// findPrograms shows the installation of each program on PATH or in the settings.
func (s *Policy) findPrograms() {
	for _, dir := range s.Env.SearchPath() {
		s.showPrograms(dir)
	}
	for _, word := range slices.Concat(s.Project.Commands...) {
		switch path := s.Env.Expand(word); {
		case !filepath.IsAbs(path):
		case fspath.IsProgram(path):
			s.showProgram(path)
		case slices.Contains(scriptEndings, filepath.Ext(path)) && filepath.Base(path)[0] != '.' && !fspath.IsFolder(path):
			s.show(path)
		}
	}
	for _, word := range s.Project.Tracked {
		// Whoever can commit has chosen this one, so it must not lead into the user's other work.
		if path := s.Env.Expand(word); filepath.IsAbs(path) && fspath.IsProgram(path) && !s.inRepository(fspath.Resolve(path)) {
			s.showProgram(path)
			s.scrubScript(fspath.Resolve(path))
		}
	}
	// A virtual environment's interpreter is a link to wherever Python is installed.
	venvs, _ := fs.Glob(os.DirFS(s.Checkout), "*/pyvenv.cfg")
	deeper, _ := fs.Glob(os.DirFS(s.Checkout), "*/*/pyvenv.cfg")
	for _, marker := range append(venvs, deeper...) {
		venv := filepath.Join(s.Checkout, filepath.Dir(marker))
		if python := filepath.Join(venv, "bin/python"); strings.HasPrefix(filepath.Base(fspath.Resolve(python)), "py") {
			s.showProgram(python)
			// The environment itself may be a link, and its scripts name the real place.
			s.showTool(fspath.Resolve(venv))
		}
	}
}

// inRepository does not count the home folder, which some keep under git.
func (s *Policy) inRepository(path string) bool {
	for dir := filepath.Dir(path); dir != "/" && !fspath.Within(s.Home, dir); dir = filepath.Dir(dir) {
		if fspath.Holds(dir, ".git") {
			return true
		}
	}
	return false
}

// showPrograms shows a folder of programs, what they are a part of, and where their links and wrappers lead.
func (s *Policy) showPrograms(spelled string) {
	dir := fspath.Resolve(spelled)
	if !fspath.IsFolder(dir) || s.IsClosed(dir) {
		return
	}
	if s.FollowLinks(spelled); s.scanned[dir] || packaged.Covers(dir) {
		return
	}
	s.scanned[dir] = true
	whole := s.isSystem(dir) || s.show(dir)
	if whole && !s.isSystem(dir) {
		s.hidePrivate(dir, dir)
		s.showPrefix(dir)
	}
	// The scripts of an installation are its maker's, and any others may be the user's.
	usersOwn := !s.isSystem(dir) && (s.IsShared(filepath.Dir(dir)) || !s.isInstallation(filepath.Dir(dir)) || fspath.Holds(filepath.Dir(dir), ".git"))
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		switch {
		case entry.Type() == fs.ModeSymlink && whole && packaged.Covers(filepath.Dir(fspath.ReadLink(path))):
		case entry.Type() == fs.ModeSymlink || !whole:
			s.showProgram(path)
		case entry.Type().IsRegular():
			s.showCalled(path)
		}
		if usersOwn {
			s.scrubScript(fspath.Resolve(path))
		}
	}
}

func (s *Policy) isSystem(path string) bool { return s.System.Covers(path) && !s.Hidden.Covers(path) }

// showPrefix shows the installation around a bin folder. Another project has one
// too, so a folder is shown whole only if most signs say that it is a tool's.
func (s *Policy) showPrefix(bin string) {
	prefix, name := filepath.Dir(bin), filepath.Base(bin)
	if !slices.Contains([]string{"bin", "sbin", "shims"}, name) || prefix == s.Home || fspath.Within(s.Home, prefix) || fspath.Within(s.Checkout, prefix) {
		return
	}
	signs := 0
	for _, sign := range []bool{isDotted(prefix), !fspath.Holds(prefix, ".git"), name == "shims" || fspath.Holds(prefix, "lib", "lib64", "libexec")} {
		if sign {
			signs++
		}
	}
	if signs >= 2 && s.showAround(prefix) {
		// A version manager's shims and an environment's interpreter lead further.
		s.showPrograms(filepath.Join(prefix, "bin"))
		return
	}
	for _, part := range []string{"lib", "lib64", "libexec", "include"} {
		s.showPart(filepath.Join(prefix, part))
	}
	if !s.IsShared(prefix) {
		s.showPart(filepath.Join(prefix, "share"))
	}
}

// isDotted reports whether a path leads through a dot folder, as tools make for themselves.
func isDotted(path string) bool { return strings.Contains(path, "/.") }

// showTool shows a tool's own folder, less its login. One that is known to hold a login is not shown.
func (s *Policy) showTool(dir string) bool {
	resolved := fspath.Resolve(dir)
	if s.Logins.AnyWithin(resolved) || !s.show(dir) {
		return false
	}
	s.hidePrivate(resolved, "")
	return true
}

// showProgram shows one program with what it is likely to load.
func (s *Policy) showProgram(spelled string) {
	path := fspath.Resolve(spelled)
	if !fspath.IsProgram(path) || s.IsClosed(path) {
		return
	}
	if s.FollowLinks(spelled); s.isSystem(path) || s.scanned[path] {
		return
	}
	s.scanned[path] = true
	dir := filepath.Dir(path)
	if modules, _, packaged := strings.Cut(path, "/node_modules/"); packaged {
		s.show(modules + "/node_modules")
	} else if filepath.Base(dir) == "bin" && !s.IsShared(dir) {
		s.showPrograms(dir)
	} else if filepath.Base(dir) == "libexec" {
		s.showPrefix(filepath.Join(filepath.Dir(dir), "bin"))
	} else if !fspath.Holds(dir, ".git") && (isDotted(dir) || fspath.Holds(dir, "lib")) {
		s.showAround(dir)
	}
	s.show(path)
	s.showCalled(path)
}

// maxWrapper is how much of a script is searched for the programs that it starts.
const maxWrapper = 4 << 10

var calledPath = lazy.Regexp(`(?:^|[\s"'=!(])((?:~|\$HOME|\$\{HOME\})?/[\w.@+/-]+)`)

// showCalled follows a shim or a wrapper script to the programs that it names in full.
func (s *Policy) showCalled(script string) {
	start := fileio.ReadStart(script, maxWrapper)
	if !bytes.HasPrefix(start, []byte("#!")) || s.followed[string(start)] {
		return
	}
	s.followed[string(start)] = true
	home := strings.NewReplacer("${HOME}", "~", "$HOME", "~")
	for _, match := range calledPath().FindAllSubmatch(start, -1) {
		if path := s.Env.Expand(home.Replace(string(match[1]))); filepath.IsAbs(path) && !packaged.Covers(path) {
			s.showProgram(path)
		}
	}
}
