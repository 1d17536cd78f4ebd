package policy

import (
	"bytes"
	"path/filepath"
	"slices"
	"strings"

	"taskwarden/loop/internal/sys/fileio"
	"taskwarden/loop/internal/sys/fspath"
	"taskwarden/loop/internal/sys/lazy"
)

var (
	// toolVariable splits a name such as GOROOT, NODE_PATH or npm_config_cache into a program and a kind of place.
	toolVariable = lazy.Regexp(`^([a-z][a-z0-9+]*?)\d*(?:_\w*?)?(path|home|root|prefix|lib|libs|sdk|cache|cache_dir|data_dir|store_dir|target_dir|install|install_dir)$`)
	// settingsVariable is the same for a tool's settings file.
	settingsVariable = lazy.Regexp(`^([a-z][a-z0-9+]*?)(?:_\w*?)?(config|config_file|env|rc)$`)
	// libraryNames are those of folders that hold code to load, and nothing of the user's.
	libraryNames = []string{"lib", "lib64", "include", "pkgconfig", "site-packages", "node_modules"}
)

// findVariables shows what tools' variables name. Many a variable names the user's
// own folders, such as OLDPWD or NOTES_DIR, so the name or the place must be a tool's.
func (s *Policy) findVariables() {
	for _, entry := range s.passed {
		name, value, _ := strings.Cut(entry, "=")
		if slices.Contains([]string{"PATH", "PWD", "OLDPWD", "CDPATH", "_"}, name) {
			continue
		}
		for _, path := range filepath.SplitList(value) {
			if path = filepath.Clean(path); filepath.IsAbs(path) && fspath.Exists(path) && !s.IsClosed(fspath.Resolve(path)) {
				s.showNamed(strings.ToLower(name), path)
			}
		}
	}
}

func (s *Policy) showNamed(name, path string) {
	ofProgram := func(pattern lazy.Pattern) bool {
		match := pattern().FindStringSubmatch(name)
		return match != nil && slices.ContainsFunc([]string{"", "3", "c"}, func(ending string) bool { return s.Env.LookPath(match[1]+ending) != "" })
	}
	switch real := fspath.Resolve(path); {
	case s.isSystem(real) && !ownedByUser(real):
		s.FollowLinks(path)
	case !fspath.IsFolder(path) && (isCertificate(path) || slices.Contains([]string{".jar", ".so"}, filepath.Ext(path))):
		s.show(path)
	case fspath.IsProgram(path):
		s.showProgram(path)
	case !fspath.IsFolder(path):
		if ofProgram(settingsVariable) {
			s.standIn(path, true)
		}
	case !toolVariable().MatchString(name) && !strings.HasSuffix(name, "_dir") && !fspath.Holds(path, "pyvenv.cfg"):
	case fspath.Holds(path, "bin") && (ofProgram(toolVariable) || isDotted(real) || fspath.Holds(path, "lib") && !fspath.Holds(path, ".git")):
		s.showPrograms(filepath.Join(path, "bin"))
	case ofProgram(toolVariable), slices.Contains(libraryNames, filepath.Base(path)),
		isDotted(real) && toolVariable().MatchString(name), fspath.WithResolved(s.Env.SearchPath()...).AnyWithin(real):
		// Of a folder with a known cache in it, such as GOPATH, that cache is enough.
		if !s.Scratch.AnyWithin(real) || s.Scratch.Covers(real) {
			s.showTool(path)
		}
	}
}

// maxCertificates is more than any bundle of authorities takes.
const maxCertificates = 4 << 20

func isCertificate(path string) bool {
	content := fileio.Read(path, maxCertificates)
	return bytes.Contains(content, []byte("-----BEGIN CERTIFICATE-----")) && !bytes.Contains(content, []byte("PRIVATE KEY-----"))
}
