package sandbox

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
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
	// Exposed means that the checkout, the ledger or the queue can be written.
	Exposed bool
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
var resolvers = sync.OnceValue(func() Paths {
	return Paths{}.with("", "/run/systemd/resolve/io.systemd.Resolve", "/var/run/nscd/socket", "/var/lib/sss/pipes/nss",
		"/run/systemd/userdb/io.systemd.DynamicUser", "/run/systemd/userdb/io.systemd.Home")
})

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
	grant := &granter{home: layout.environment().get("HOME")}
	rules, caches := grant.plan(settings, layout)
	if !grant.linked {
		return rules, caches
	}
	grant.writable = slices.Concat(rules.Write, rules.Workspace)
	return grant.plan(settings, layout)
}

func (g *granter) plan(settings Settings, layout Layout) (*Rules, []cache) {
	env, home, asked := layout.environment(), g.home, g.paths(settings.Write...)
	rules := &Rules{
		Off:       settings.Mode == Off || layout.Unconfined || abi() == 0,
		Home:      home,
		Workspace: Paths{}.with(home, layout.Workspace),
		Write:     slices.Concat(devices, Paths{}.with(home, layout.Temp), g.paths(layout.State...), asked),
		Sockets:   slices.Concat(resolvers(), g.paths(layout.Sockets...), g.paths(settings.Sockets...)),
		Secrets:   Paths{}.with(home, secrets(env, layout)...),
		Protected: Paths{}.with(home, layout.Checkout).with(home, layout.Protected...),
	}
	rules.Read = slices.Concat(rules.Workspace, g.paths(settings.Read...))
	rules.Exposed = rules.Off || slices.ContainsFunc(rules.Protected, asked.Covers)
	if !layout.ReadOnly {
		rules.Write = append(rules.Write, rules.Workspace...)
	}
	// A variable that points a cache at, say, the home folder must not open it.
	precious := slices.Concat(rules.Protected, rules.Secrets, rules.Workspace, Paths{}.with(home, home))
	// Nor may it open a part of the checkout, unless that is the home folder itself.
	closed := slices.DeleteFunc(slices.Clone(rules.Protected), func(path string) bool { return Paths{path}.Covers(home) })
	var granted []cache
	for _, cache := range caches(env) {
		paths := g.paths(cache.path)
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

// ExplainRead gives the setting that would allow reading a denied path.
func ExplainRead(path string) string { return setting("read", path) }

// ExplainWrite gives the setting that would allow writing a denied path, or ""
// for what the sandbox is there to protect. A grant needs something that exists,
// so a new file's folder is named, unless that would open too much.
func (r *Rules) ExplainWrite(path string) string {
	if r.Protected.Covers(path) || r.Secrets.Covers(path) {
		return ""
	}
	missing := path
	for !exists(path) && path != filepath.Dir(path) {
		missing, path = path, filepath.Dir(path)
	}
	precious := slices.Concat(r.Protected, r.Secrets, Paths{r.Home})
	switch {
	case !slices.ContainsFunc(precious, Paths{path}.Covers):
		return setting("write", path)
	case missing == path:
		return ""
	}
	return "create it, and set " + setting("write", missing)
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
		if len(entry) > len(name) && entry[len(name)] == '=' && entry[:len(name)] == name {
			return entry[len(name)+1:]
		}
	}
	return ""
}

// folder returns the variable's value, or else a path beneath the home folder.
func (e environment) folder(name, inHome string) string {
	return cmp.Or(e.get(name), filepath.Join(e.get("HOME"), inHome))
}
