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
	"taskwarden/loop/internal/sys/secret"
)

// A folder that the work needs may also hold credentials, logs and git history. This file finds those, to leave them out.

// isPrivate reports whether an entry at the top of a tool's folder is named like a login, or kept from other accounts.
func isPrivate(path string) bool {
	const others = 0o044
	folder, _ := fspath.ModeOf(filepath.Dir(path))
	switch mode, _ := fspath.ModeOf(path); {
	case mode.IsRegular() && mode&0o111 != 0:
		return false
	case folder&others != 0 && mode&others == 0:
		return true
	case mode.IsRegular() && filepath.Ext(path) == ".env":
		// A toolchain keeps its defaults in such a file, as Go does.
		return secret.File(path)
	}
	return secret.Named(path)
}

// hidePrivate leaves out what is private in a folder, and the tokens in its settings. Programs in bin stay as they are.
func (s *Policy) hidePrivate(dir, bin string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		switch path := filepath.Join(dir, entry.Name()); {
		case entry.Type() == fs.ModeSymlink:
		case isPrivate(path):
			s.Hidden = append(s.Hidden, path)
		case entry.Type().IsRegular() && dir != bin && !fspath.IsProgram(path):
			s.standIn(path, false)
		}
	}
	s.hideNested(dir)
}

// hideNested leaves out the git folders and the files of credentials at any depth.
func (s *Policy) hideNested(dir string) {
	if s.searched.Covers(dir) || s.Scratch.Covers(dir) || slices.Contains(packageFolders, filepath.Base(dir)) {
		return
	}
	s.searched = append(s.searched, dir)
	walkUsersFiles(dir, func(path string, entry fs.DirEntry) {
		if entry.Name() == ".git" || entry.IsDir() && slices.Contains(homeSecrets, entry.Name()) || entry.Type().IsRegular() && secret.File(path) && !fspath.IsProgram(path) {
			s.Hidden = append(s.Hidden, path)
		}
	})
}

// maxSearched bounds the entries of one folder that are searched for credentials.
const maxSearched = 50_000

// walkUsersFiles visits what the user may have put in a folder, and so enters no package or git folder.
func walkUsersFiles(dir string, visit func(path string, entry fs.DirEntry)) {
	walkNearestFirst(dir, maxSearched, func(path string, entry fs.DirEntry) bool {
		visit(path, entry)
		return entry.IsDir() && entry.Name() != ".git" && !isFetched(path)
	})
}

var (
	packageFolders = []string{"node_modules", "site-packages", "__pycache__"}
	codeFolders    = []string{"lib", "lib64", "include", "share", "src", "pkg", "pkgs", "test"}
)

// isFetched reports whether a folder holds packages, or the code of an installation.
func isFetched(dir string) bool {
	parent, name := filepath.Dir(dir), filepath.Base(dir)
	return slices.Contains(packageFolders, name) || slices.Contains(codeFolders, name) && fspath.Holds(parent, "bin") && !fspath.Holds(parent, ".git")
}

// scrubbedScript returns a script without its credentials, or nil if it is none or has none.
// It notes the text of those that have none in clean.
func scrubbedScript(path string, clean map[string]bool) []byte {
	if !startsWith(path, "#!") {
		return nil
	}
	content := fileio.Read(path, maxSettingsSize)
	if clean[string(content)] {
		return nil
	}
	if scrubbed := secret.ScrubScript(content); !bytes.Equal(scrubbed, content) {
		return scrubbed
	}
	clean[string(content)] = true
	return nil
}

// scrubScript gives a script of the user's a stand-in, if a credential is written in it.
func (s *Policy) scrubScript(path string) {
	if s.isSystem(path) || s.IsClosed(path) || !s.Shown.Covers(path) || strings.Contains(path, "/node_modules/") || s.Granted(path) {
		return
	}
	if scrubbed := scrubbedScript(path, s.clean); scrubbed != nil {
		s.Files[path], s.Scripts = scrubbed, append(s.Scripts, path)
	}
}

var (
	logFolder = lazy.Regexp(`^_?logs?$`)
	// cloneFolder matches the part of a cache's path that leads to its git clones.
	cloneFolder = lazy.Regexp(`^[^/]+/cache$|(^|/)(git|vcs)(-v\d+)?(/[^/]+){0,3}$`)
)

// scrubCache leaves out a cache's logs, and the logins in the addresses that its clones came from.
func (s *Policy) scrubCache(cache string) {
	walkNearestFirst(cache, maxSearched, func(path string, entry fs.DirEntry) bool {
		if !entry.IsDir() {
			return false
		}
		if filepath.Dir(path) == cache && logFolder().MatchString(entry.Name()) && !holdsFolder(path) {
			s.Hidden = append(s.Hidden, path)
		}
		for _, clone := range []string{path, filepath.Join(path, ".git")} {
			if fspath.Holds(clone, "HEAD") {
				for _, file := range fspath.JoinAll(clone, "config", "FETCH_HEAD", "logs/HEAD") {
					content := fileio.Read(file, MaxAgentFile)
					if scrubbed := secret.Scrub(content); !bytes.Equal(scrubbed, content) && fspath.Resolve(file) == file {
						s.Files[file] = scrubbed
					}
				}
				return false
			}
		}
		return cloneFolder().MatchString(filepath.Base(cache) + strings.TrimPrefix(path, cache))
	})
}

// holdsFolder tells a package that is called log from a folder of logs.
func holdsFolder(dir string) bool {
	entries, _ := os.ReadDir(dir)
	return slices.ContainsFunc(entries, fs.DirEntry.IsDir)
}

// MaxAgentFile bounds a settings or login file that is copied for an agent.
const MaxAgentFile = 32 << 20

// CredentialsIn returns the files in a folder that hold credentials, each with what may be seen of it.
func CredentialsIn(dir string) map[string][]byte {
	standIns, clean := map[string][]byte{}, map[string]bool{}
	walkUsersFiles(dir, func(path string, entry fs.DirEntry) {
		if entry.Name() == ".git" {
			path = filepath.Join(path, "config")
		} else if !entry.Type().IsRegular() {
			return
		}
		if script := scrubbedScript(path, clean); script != nil {
			standIns[path] = script
		} else if slices.Contains([]string{"config", "config.json", "settings.json", "hooks.json", "mcp.json", ".mcp.json", "gemini-extension.json"}, filepath.Base(path)) {
			content := fileio.Read(path, MaxAgentFile)
			if scrubbed := secret.Scrub(content); !bytes.Equal(scrubbed, content) {
				standIns[path] = scrubbed
			}
		} else if secret.File(path) && !fspath.IsProgram(path) {
			standIns[path] = nil
		}
	})
	return standIns
}
