package sandbox

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// cache is a place that a build tool writes to. None is a tool's whole home,
// which would include its settings and its folder on PATH.
type cache struct {
	tool, path string
	file       bool
}

func caches(env environment) []cache {
	var (
		all    []cache
		home   = env.get("HOME")
		shared = env.folder("XDG_CACHE_HOME", ".cache")
		config = env.folder("XDG_CONFIG_HOME", ".config")
		cargo  = env.folder("CARGO_HOME", ".cargo")
	)
	add := func(tool, dir string, names ...string) {
		for _, name := range names {
			if filepath.IsAbs(dir) {
				all = append(all, cache{tool: tool, path: filepath.Join(dir, name)})
			}
		}
	}
	movable := func(tool, moved, dir, name string) { add(tool, cmp.Or(moved, filepath.Join(dir, name)), ".") }

	// What `go env -w` stored counts unless the environment overrides it.
	stored, _ := os.ReadFile(cmp.Or(env.get("GOENV"), filepath.Join(config, "go/env")))
	goEnv := func(name string) string {
		return cmp.Or(env.get(name), environment(strings.Split(string(stored), "\n")).get(name))
	}
	goPath, _, _ := strings.Cut(cmp.Or(goEnv("GOPATH"), filepath.Join(home, "go")), ":")
	movable("go", goEnv("GOCACHE"), shared, "go-build")
	movable("go", goEnv("GOMODCACHE"), goPath, "pkg/mod")
	add("go", goPath, "pkg/sumdb")
	add("go", config, "go/telemetry/local", "go/telemetry/upload")
	for _, tool := range []string{"golangci-lint", "staticcheck", "gopls", "pnpm", "yarn", "deno", "ccache", "zig", "composer"} {
		add(tool, shared, tool)
	}

	movable("npm", cmp.Or(env.get("npm_config_cache"), env.get("NPM_CONFIG_CACHE")), home, ".npm")
	add("npm", shared, "node-gyp", "node/corepack")
	add("pnpm", pnpmHome(env), ".")
	add("pnpm", env.folder("XDG_STATE_HOME", ".local/state"), "pnpm")
	add("yarn", home, ".yarn/berry")
	add("bun", home, ".bun/install/cache")

	add("cargo", cargo, "registry", "git")
	add("cargo", env.get("CARGO_TARGET_DIR"), ".")
	for _, name := range []string{".package-cache", ".package-cache-mutate", ".global-cache"} {
		all = append(all, cache{tool: "cargo", path: filepath.Join(cargo, name), file: true})
	}

	movable("pip", env.get("PIP_CACHE_DIR"), shared, "pip")
	movable("uv", env.get("UV_CACHE_DIR"), shared, "uv")
	add("poetry", shared, "pypoetry")
	add("mvn", home, ".m2/repository")
	add("java", env.folder("GRADLE_USER_HOME", ".gradle"), "caches", "daemon", "native", "wrapper", ".tmp")
	return all
}

// pnpmHome stands in for the user's, which is on PATH, and whose store is
// hard-linked into the node_modules of their own checkouts.
func pnpmHome(env environment) string {
	return filepath.Join(env.folder("XDG_CACHE_HOME", ".cache"), "taskwarden/pnpm")
}

// create makes a missing cache if its tool is installed. A failure is left for
// the tool to report, as it would without a sandbox.
func (c cache) create(env environment) {
	if !installed(c.tool, env.get("PATH")) || exists(c.path) {
		return
	}
	if !c.file {
		_ = os.MkdirAll(c.path, 0o755)
	} else if file, err := os.OpenFile(c.path, os.O_CREATE|os.O_WRONLY, 0o644); err == nil {
		file.Close()
	}
}

// lookUps holds whether each tool was on a PATH. Looking for all of them again
// would cost as much as the start of a process.
var lookUps sync.Map

type lookUp struct {
	at    time.Time
	found bool
}

func installed(tool, path string) bool {
	key := [2]string{tool, path}
	if last, ok := lookUps.Load(key); ok && time.Since(last.(lookUp).at) < time.Minute {
		return last.(lookUp).found
	}
	found := slices.ContainsFunc(filepath.SplitList(path), func(dir string) bool { return exists(filepath.Join(dir, tool)) })
	lookUps.Store(key, lookUp{time.Now(), found})
	return found
}
