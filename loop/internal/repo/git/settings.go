package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/object"
	"golang.org/x/sys/unix"

	"taskwarden/loop/internal/sys/fspath"
)

// ErrNoIdentity says that no commit can be made in the user's name.
var ErrNoIdentity = errors.New("git does not know who you are; run `git config --global user.name NAME`, and the same for user.email")

// Settings is the user's git configuration. A new value replaces it whenever a
// file changes that bears on commits or on what is staged.
type Settings struct {
	Folders
	Values map[string]string
	// All are the entries in order, local the repository's own, and global the user's.
	All, local, global []Setting
	// included are the global entries for keys that an included file sets.
	included []Setting
	// Includes are the files that settings include, now or under some condition.
	Includes          []string
	Author, Committer object.Signature
	NoIdentity        error
	HooksDir          string
	sources           map[string]stamp
}

// Setting is one entry. Its section and its name are in lower case.
type Setting struct{ Key, Value string }

// stamp tells one version of a file from the next. A missing file's is zero.
type stamp struct {
	inode   uint64
	size    int64
	changed unix.Timespec
}

func stampOf(path string) stamp {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return stamp{}
	}
	return stamp{stat.Ino, stat.Size, stat.Ctim}
}

// Current reports whether no file has changed that the settings were read from.
func (s *Settings) Current() bool {
	for path, was := range s.sources {
		if stampOf(path) != was {
			return false
		}
	}
	return true
}

// ReadSettings asks git for the settings that apply in a checkout.
func ReadSettings(ctx context.Context, f Folders) (*Settings, error) {
	s := &Settings{Folders: f, Values: map[string]string{}, sources: map[string]stamp{}}
	xdg := filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), "~/.config"), "git")
	s.dependOn(f.Top, "~/.gitconfig", os.Getenv("GIT_CONFIG_GLOBAL"))
	s.dependOn(fspath.Expand(f.Top, xdg), "config", "ignore", "attributes")
	s.dependOn(f.CommonDir, "config", "info/exclude", "info/attributes", "shallow")
	s.dependOn(f.GitDir, "config.worktree")
	fields, err := f.Git().List(ctx, "config", "--list", "--show-scope", "--show-origin", "-z")
	if err != nil {
		return nil, err
	}
	includedKeys := map[string]bool{}
	for ; len(fields) >= 3; fields = fields[3:] {
		scope, origin := fields[0], fspath.Expand(f.Top, strings.TrimPrefix(fields[1], "file:"))
		key, value, hasValue := strings.Cut(fields[2], "\n")
		if !hasValue {
			value = "true"
		}
		s.Values[key], s.All = value, append(s.All, Setting{key, value})
		s.dependOn(f.Top, origin)
		if strings.HasPrefix(key, "include") {
			s.dependOn(filepath.Dir(origin), value)
			s.Includes = append(s.Includes, filepath.Clean(fspath.Expand(filepath.Dir(origin), value)))
		}
		if strings.HasPrefix(key, "includeif.onbranch:") {
			s.dependOn(f.GitDir, "HEAD", "reftable/tables.list")
		}
		switch scope {
		case "local", "worktree":
			s.local = append(s.local, Setting{key, value})
		case "global", "system":
			if scope == "global" {
				s.global = append(s.global, Setting{key, value})
			}
			if includedKeys[key] = includedKeys[key] || slices.Contains(s.Includes, filepath.Clean(origin)); includedKeys[key] {
				s.included = append(s.included, Setting{key, value})
			}
		}
	}
	s.dependOn(f.Top, s.Values["core.excludesfile"], s.Values["core.attributesfile"])
	s.HooksDir = fspath.Expand(f.Top, cmp.Or(s.Values["core.hookspath"], filepath.Join(f.CommonDir, "hooks")))

	for variable, who := range map[string]*object.Signature{"GIT_AUTHOR_IDENT": &s.Author, "GIT_COMMITTER_IDENT": &s.Committer} {
		ident, err := f.Git().Line(ctx, "var", variable)
		if Exited(err, 128) {
			s.NoIdentity = fmt.Errorf("%w (in %s)", ErrNoIdentity, f.Top)
			break
		} else if err != nil {
			return nil, err
		}
		who.Decode([]byte(ident))
	}
	return s, nil
}

func (s *Settings) dependOn(dir string, paths ...string) {
	for _, path := range paths {
		path = fspath.Expand(dir, path)
		if _, known := s.sources[path]; !known {
			s.sources[path] = stampOf(path)
		}
	}
}

// Enabled reads a setting as a boolean.
func (s *Settings) Enabled(key string) bool {
	switch strings.ToLower(s.Values[key]) {
	case "", "false", "no", "off", "0":
		return false
	}
	return true
}

// HasHook reports whether git would run a hook of that name, from a file or from its settings.
func (s *Settings) HasHook(name string) bool {
	return unix.Access(filepath.Join(s.HooksDir, name), unix.X_OK) == nil || slices.ContainsFunc(s.All, func(e Setting) bool {
		return strings.HasPrefix(e.Key, "hook.") && strings.HasSuffix(e.Key, ".event") && e.Value == name
	})
}

// Promisors are the remotes that a partial clone gets its objects from.
func (s *Settings) Promisors() (remotes []string) {
	for _, e := range s.All {
		if remote, ok := strings.CutSuffix(e.Key, ".promisor"); ok && strings.HasPrefix(remote, "remote.") && s.Enabled(e.Key) {
			remotes = append(remotes, strings.TrimPrefix(remote, "remote."))
		}
	}
	if remote := s.Values["extensions.partialclone"]; remote != "" && !slices.Contains(remotes, remote) {
		remotes = append(remotes, remote)
	}
	return remotes
}
