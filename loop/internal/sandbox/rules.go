package sandbox

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Layout says where one agent run or check works. Paths are absolute or start with ~/.
type Layout struct {
	Workspace string
	// ReadOnly keeps the workspace from being written, as for a reviewer.
	ReadOnly bool
	// Temp is the private temp folder. Build creates it.
	Temp string
	// State is the agent's own state and login. Build creates the missing
	// folders among them, taking a name with an extension for a file.
	State []string
	// Sockets may be connected to. They must exist when the child starts.
	Sockets []string
	// Checkout is the user's working folder. It is protected, and its .env files are secret.
	Checkout string
	// Protected is what else must never be written: git folder, ledger, task data.
	Protected []string
	// Secrets adds to the built-in secret paths. These may be patterns, and
	// relative to Checkout.
	Secrets []string
	// Unconfined leaves the rules unenforced: for a check marked so, and for an
	// agent under a wrapper, since Landlock forbids the mounts that one makes.
	Unconfined bool
	// Env is the child's environment, which locates HOME and the caches. Nil
	// means this process's.
	Env []string
}

// Rules say what one child may touch. They describe what is expected of it even
// when they are not enforced, so evidence is judged by them either way.
type Rules struct {
	// Off means that nothing is enforced.
	Off bool
	// Env is what to add to the child's environment; proc does so.
	Env []string

	Home      string
	Workspace Paths
	Write     Paths
	// Read is readable even where it is secret, as is Write.
	Read      Paths
	Sockets   Paths
	Secrets   Paths
	Protected Paths
}

// devices are written by ordinary programs and test suites.
var devices = Paths{"/dev/null", "/dev/zero", "/dev/full", "/dev/tty", "/dev/ptmx", "/dev/pts", "/dev/shm"}

// resolvers answer host and user look-ups for the C library.
var resolvers = Paths{"/run/systemd/resolve/io.systemd.Resolve", "/run/nscd/socket", "/var/run/nscd/socket"}

// Build makes the rules for a layout, and the folders that they grant: Landlock
// can only grant what exists.
func Build(settings Settings, layout Layout) (*Rules, error) {
	if err := settings.Validate(); err != nil {
		return nil, err
	}
	rules, caches := plan(settings, layout)
	if layout.Temp != "" {
		if err := os.MkdirAll(layout.Temp, 0o700); err != nil {
			return nil, fmt.Errorf("make the private temp folder: %w", err)
		}
	}
	if rules.Off {
		return rules, nil
	}
	for _, path := range layout.State {
		if path = expand(path, rules.Home); filepath.IsAbs(path) && !strings.Contains(filepath.Base(path)[1:], ".") {
			_ = os.MkdirAll(path, 0o700) // The agent could not have made it either.
		}
	}
	env := layout.environment()
	for _, cache := range caches {
		cache.create(env)
	}
	return rules, nil
}

func plan(settings Settings, layout Layout) (*Rules, []cache) {
	env := layout.environment()
	home := env.get("HOME")
	rules := &Rules{
		Off:       settings.Mode == Off || layout.Unconfined || abi() == 0,
		Home:      home,
		Workspace: Paths{}.with(home, layout.Workspace),
		Write:     slices.Clone(devices).with(home, layout.Temp).with(home, layout.State...).with(home, settings.Write...),
		Sockets:   slices.Clone(resolvers).with(home, layout.Sockets...).with(home, settings.Sockets...),
		Secrets:   Paths{}.with(home, secrets(env, layout)...),
		Protected: Paths{}.with(home, layout.Checkout).with(home, layout.Protected...),
	}
	rules.Read = slices.Clone(rules.Workspace).with(home, settings.Read...)
	if !layout.ReadOnly {
		rules.Write = append(rules.Write, rules.Workspace...)
	}
	// A variable that points a cache at, say, the home folder must not open it.
	precious := slices.Concat(rules.Protected, rules.Secrets, rules.Workspace, Paths{}.with(home, home))
	// Nor may it open a part of the checkout, unless that is the home folder itself.
	closed := slices.DeleteFunc(slices.Clone(rules.Protected), func(path string) bool { return Paths{path}.Covers(home) })
	var granted []cache
	for _, cache := range caches(env) {
		paths := Paths{}.with(home, cache.path)
		if len(paths) > 0 && !slices.ContainsFunc(precious, paths.Covers) && !slices.ContainsFunc(paths, closed.Covers) {
			rules.Write = append(rules.Write, paths...)
			granted = append(granted, cache)
		}
	}
	if layout.Temp != "" {
		rules.Env = append(rules.Env, "TMPDIR="+layout.Temp)
	}
	if !rules.Off && home != "" {
		rules.Env = append(rules.Env, "PNPM_HOME="+pnpmHome(env))
	}
	return rules, granted
}

// Hides reports whether path is a secret that no grant opens.
func (r *Rules) Hides(path string) bool {
	return r.Secrets.Covers(path) && !r.Read.Covers(path) && !r.Write.Covers(path)
}

// Explain gives the setting that would allow reading or writing a denied path.
// A grant needs something that exists, so a new file's folder is named.
func Explain(path string, write bool) string {
	if !write {
		return setting("read", path)
	}
	for !exists(path) && path != filepath.Dir(path) {
		path = filepath.Dir(path)
	}
	return setting("write", path)
}

// ExplainSocket gives the setting that would allow connecting to a unix socket.
func ExplainSocket(path string) string { return setting("sockets", path) }

func setting(key, path string) string {
	if home := os.Getenv("HOME"); len(home) > 1 && (Paths{home}).Covers(path) {
		path = "~" + path[len(home):]
	}
	return fmt.Sprintf("[sandbox] %s = [%q]", key, path)
}

type environment []string

func (l Layout) environment() environment {
	if l.Env == nil {
		return os.Environ()
	}
	return l.Env
}

func (e environment) get(name string) string {
	for _, entry := range slices.Backward(e) {
		if key, value, _ := strings.Cut(entry, "="); key == name {
			return value
		}
	}
	return ""
}

// folder returns the variable's value, or else a path beneath the home folder.
func (e environment) folder(name, inHome string) string {
	return cmp.Or(e.get(name), filepath.Join(e.get("HOME"), inHome))
}
