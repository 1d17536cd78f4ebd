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

// isInstallation reports whether a folder was unpacked whole, as a JDK or one version of
// Node is. A folder such as ~/.tool is none: the tool keeps what it knows of the user there too.
func (s *Policy) isInstallation(dir string) bool {
	if isDotted(dir) && s.IsShared(filepath.Dir(dir)) {
		return false
	}
	return fspath.Holds(dir, "lib", "lib64", "libexec") || strings.ContainsAny(filepath.Base(dir), "0123456789")
}

var (
	// installedPart matches the folders that hold what programs load.
	installedPart = lazy.Regexp(`^(s?bin|shims|lib(32|64|exec)?|include|share|etc|conf|ssl|opt|src|pkg|node_modules|conda-meta|versions|plugins|.+\.d)$`)
	// settingsFile matches the files beside those that say how programs run.
	settingsFile = lazy.Regexp(`^([^.]+|(config|settings|package)\.json|.+\.(cfg|conf|env|ini|toml|ya?ml))$`)
)

// showAround shows the folder that a program lies in or under: all of an installation,
// and of any other only the programs, what they load and their settings.
func (s *Policy) showAround(spelled string) bool {
	dir := fspath.Resolve(spelled)
	if s.isInstallation(dir) {
		return s.showTool(spelled)
	}
	if s.Logins.AnyWithin(dir) || s.IsShared(dir) || s.IsClosed(dir) {
		return false
	}
	// The folder may be among the scanned ones for its programs alone.
	if s.FollowLinks(spelled); s.scanned[dir+"/"] {
		return true
	}
	s.scanned[dir+"/"] = true
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		switch name, path := entry.Name(), filepath.Join(dir, entry.Name()); {
		case entry.Type() == fs.ModeSymlink:
			s.Links[path] = fspath.ReadLink(path)
		case isPrivate(path):
		case entry.IsDir():
			if installedPart().MatchString(name) || name[0] != '.' && holdsCode(path) {
				s.showPart(path)
			}
		case isCode(path) || slices.Contains(scriptEndings, filepath.Ext(name)):
			s.show(path)
		case settingsFile().MatchString(name):
			s.standIn(path, true)
		}
	}
	return true
}

func (s *Policy) showPart(dir string) {
	if s.show(dir) {
		s.hideNested(fspath.Resolve(dir))
	}
}

// holdsCode looks for a program or a library among the entries nearest to the top of a folder.
func holdsCode(dir string) (found bool) {
	const nearest = 2000
	walkNearestFirst(dir, nearest, func(path string, entry fs.DirEntry) bool {
		found = found || entry.Type().IsRegular() && isCode(path)
		return !found && entry.Name() != ".git"
	})
	return found
}

// isCode does not go by the mode alone, which on some disks makes a program of every file.
func isCode(path string) bool {
	if slices.Contains([]string{".jar", ".so", ".dll", ".node", ".wasm"}, filepath.Ext(path)) {
		return true
	}
	return fspath.IsProgram(path) && startsWith(path, "#!", "\x7fELF")
}

func startsWith(path string, marks ...string) bool {
	start := fileio.ReadStart(path, 4)
	return slices.ContainsFunc(marks, func(mark string) bool { return bytes.HasPrefix(start, []byte(mark)) })
}

// walkNearestFirst visits about limit entries, and enters the folders for which visit returns true. It follows no link.
func walkNearestFirst(top string, limit int, visit func(path string, entry fs.DirEntry) bool) {
	for queue := []string{top}; len(queue) > 0 && limit > 0; queue = queue[1:] {
		entries, _ := os.ReadDir(queue[0])
		limit -= len(entries)
		for _, entry := range entries {
			if path := filepath.Join(queue[0], entry.Name()); visit(path, entry) && entry.IsDir() {
				queue = append(queue, path)
			}
		}
	}
}
