// Package sandbox decides what an agent or a check may touch, and turns that
// into a Landlock ruleset. It confines nothing itself: package proc does, as it
// starts the child. The network is not restricted.
package sandbox

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// Mode switches the sandbox on or off. The zero value is On.
type Mode string

// The modes.
const (
	On  Mode = "on"
	Off Mode = "off"
)

// Settings is the [sandbox] table. Every key of it loosens the sandbox, so it
// counts only in the user's own files.
type Settings struct {
	Mode Mode `toml:"mode"`
	// Read opens secret paths for reading; everything else is readable anyway.
	Read  []string `toml:"read"`
	Write []string `toml:"write"`
	// Sockets are unix sockets, or folders of them, that may be connected to.
	Sockets []string `toml:"sockets"`
}

// Validate names the first key whose value cannot be used.
func (s Settings) Validate() error {
	if s.Mode != "" && s.Mode != On && s.Mode != Off {
		return fmt.Errorf("sandbox.mode is %q: use %q or %q", s.Mode, On, Off)
	}
	for _, list := range []struct {
		key   string
		paths []string
	}{{"read", s.Read}, {"write", s.Write}, {"sockets", s.Sockets}} {
		for _, path := range list.paths {
			if !filepath.IsAbs(path) && path != "~" && !strings.HasPrefix(path, "~/") {
				return fmt.Errorf("sandbox.%s has %q: start the path with / or ~/", list.key, path)
			}
			if strings.ContainsAny(path, "*\x00") {
				return fmt.Errorf("sandbox.%s has the pattern %q: name a file, or a folder for all that is in it", list.key, path)
			}
		}
	}
	return nil
}

// expand replaces a leading ~ by the home folder.
func expand(path, home string) string {
	if path == "~" || strings.HasPrefix(path, "~/") {
		return filepath.Join(home, path[1:])
	}
	return filepath.Clean(path)
}

var withoutLinks = unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}

// Resolve follows the symbolic links in as much of path as exists.
func Resolve(path string) string {
	// One call settles the usual case, a path without links.
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &withoutLinks)
	if err == nil {
		unix.Close(fd)
	}
	if err == nil || errors.Is(err, unix.ENOENT) {
		return path
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if dir := filepath.Dir(path); dir != path {
		return filepath.Join(Resolve(dir), filepath.Base(path))
	}
	return path
}

func exists(path string) bool {
	var stat unix.Stat_t
	return unix.Stat(path, &stat) == nil
}

// Paths is a set of files and folders, each with all that lies beneath it.
type Paths []string

// Covers reports whether a clean, absolute path is in the set.
func (p Paths) Covers(path string) bool {
	for _, root := range p {
		if rest, ok := strings.CutPrefix(path, root); ok && (rest == "" || rest[0] == '/' || root == "/") {
			return true
		}
	}
	return false
}

// with adds paths both as spelled and as resolved, because a trace shows a
// path argument the first way and an open file the second.
func (p Paths) with(home string, paths ...string) Paths {
	for _, path := range paths {
		if path = expand(path, home); !filepath.IsAbs(path) {
			continue
		}
		p = append(p, path)
		if resolved := Resolve(path); resolved != path {
			p = append(p, resolved)
		}
	}
	return p
}
