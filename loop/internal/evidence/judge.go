package evidence

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"taskwarden/loop/internal/sandbox"
	"taskwarden/tracer"
)

// place says what a write to a path means.
type place int

const (
	outside place = iota
	// granted is where writes are expected, or mean nothing.
	granted
	// scratch is a temp or cache folder that the sandbox does not grant.
	scratch
	// readOnly is the workspace of a reviewer.
	readOnly
)

var (
	system         = sandbox.Paths{"/proc", "/sys", "/dev"}
	kernelSettings = sandbox.Paths{"/proc/sys", "/proc/sysrq-trigger"}
	sharedTemp     = sandbox.Paths{"/tmp", "/var/tmp"}
	// harmless are devices beyond the sandbox's, and where bubblewrap builds its view.
	harmless = sandbox.Paths{"/proc", "/dev/fd", "/dev/stdin", "/dev/stdout", "/dev/stderr", "/dev/urandom", "/dev/random", wrapperRoot, "/oldroot"}
)

// optional is what tools write in a workspace whenever they can, and do without otherwise.
var optional = []string{"/.git/", "/__pycache__", "/.pytest_cache", "/pytest-cache-files-", "/node_modules/.cache"}

// toolSettings may hold a registry's token, and are read as a matter of course by
// the programs named. Some cannot be hidden, because their tool would not start.
var toolSettings = map[string][]string{
	".npmrc":                  nodeTools,
	".yarnrc.yml":             nodeTools,
	".config/pnpm/rc":         nodeTools,
	".netrc":                  {"go", "git", "pip", "python", "uv", "cargo"},
	".cargo/credentials":      {"cargo"},
	".cargo/credentials.toml": {"cargo"},
	".m2/settings.xml":        {"java", "mvn"},
}

var nodeTools = []string{"npm", "npx", "pnpm", "yarn", "bun", "node", "corepack", "MainThread", "libuv-worker", "Bun", "opencode", ".opencode"}

// judge tells ordinary paths from those that deserve a finding.
type judge struct {
	rules  *sandbox.Rules
	cache  sandbox.Paths
	owners map[string][]string
	// folders remembers where each leads, for one bucket.
	folders map[string]string
}

func newJudge(rules *sandbox.Rules) judge {
	if rules == nil {
		rules = &sandbox.Rules{Off: true}
	}
	j := judge{rules: rules, owners: map[string][]string{}, folders: map[string]string{}}
	if rules.Home != "" {
		j.cache = sandbox.Paths{cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(rules.Home, ".cache"))}
		for name, owners := range toolSettings {
			j.owners[filepath.Join(rules.Home, name)] = owners
		}
	}
	return j
}

// nextBucket forgets where folders lead. One that was deleted was no link, even if it is one by now.
func (j judge) nextBucket(samples []tracer.Sample) {
	clear(j.folders)
	for i := range samples {
		if s := &samples[i]; s.Writes && s.Errno == 0 && (s.Syscall == "unlinkat" || s.Syscall == "rmdir") {
			j.folders[s.Path+"/"] = s.Path
		}
	}
}

// locate finds the file that a call meant. An open file is traced under its real
// name; a path argument may lead through links, which are followed as they are now.
func (j judge) locate(path, verb string, refused bool) string {
	path = filepath.Clean(path)
	if rest, ok := strings.CutPrefix(path, "/proc/"); ok {
		if _, rest, _ = strings.Cut(rest, "/"); strings.HasPrefix(rest, "root/") {
			path = rest[len("root"):]
		}
	}
	opened := verb == "read" || verb == "write"
	switch {
	case opened && !refused || system.Covers(path):
		return path
	case opened || verb == "change":
		return sandbox.Resolve(path)
	case !refused && !j.rules.Off && j.rules.Write.Covers(path):
		return path // The sandbox let it through, so it led nowhere else.
	}
	dir, name := filepath.Split(path)
	if _, known := j.folders[dir]; !known {
		j.folders[dir] = sandbox.Resolve(filepath.Clean(dir))
	}
	return filepath.Join(j.folders[dir], name)
}

func (j judge) place(path, verb string) place {
	r := j.rules
	switch {
	case r.Write.Covers(path) || harmless.Covers(path) && !kernelSettings.Covers(path):
		return granted
	case r.Workspace.Covers(path) && slices.ContainsFunc(optional, func(name string) bool { return strings.Contains(path, name) }):
		return granted
	case r.Workspace.Covers(path):
		return readOnly
	case r.Protected.Covers(path) || r.Secrets.Covers(path):
		return outside
	case strings.Contains(path, "/__pycache__") || strings.HasPrefix(path, "/tmp/codex-daemon-"):
		return granted // Python and Codex do without these where they are refused.
	case slices.ContainsFunc(r.Write, func(grant string) bool { return besideState(path, grant) }):
		return granted
	case verb == "create" && slices.ContainsFunc(r.Write, sandbox.Paths{path}.Covers):
		return granted // A folder on the way to a cache.
	case j.cache.Covers(path) || sharedTemp.Covers(path) && !j.inHome(path):
		return scratch
	}
	return outside
}

// besideState recognises the lock, backup or next version of a granted dot file.
func besideState(path, grant string) bool {
	rest, ok := strings.CutPrefix(path, grant)
	return ok && filepath.Base(grant)[0] == '.' && len(rest) > 1 && (rest[0] == '.' || rest[0] == '-') && !strings.Contains(rest, "/")
}

func (j judge) inHome(path string) bool {
	return len(j.rules.Home) > 1 && sandbox.Paths{j.rules.Home}.Covers(path)
}

// secret reports whether the program has no business reading path.
func (j judge) secret(path, program string) bool {
	if owners, ok := j.owners[path]; ok {
		own := slices.ContainsFunc(owners, func(owner string) bool { return strings.HasPrefix(program, owner) })
		return !own && !j.rules.Read.Covers(path)
	}
	return j.rules.Hides(path)
}

// show shortens a path for a finding's text.
func (j judge) show(path string) string {
	if name, ok := j.inWorkspace(path); ok {
		path = name
	} else if j.inHome(path) {
		path = "~" + path[len(j.rules.Home):]
	}
	return clip(path, 300)
}

func (j judge) inWorkspace(path string) (name string, ok bool) {
	for _, root := range j.rules.Workspace {
		if rest, ok := strings.CutPrefix(path, root); ok && len(rest) > 1 && rest[0] == '/' {
			return rest[1:], true
		}
	}
	return "", false
}
