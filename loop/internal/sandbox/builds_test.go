package sandbox_test

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"taskwarden/e2e/need"
)

// Each build starts with a home folder that has no cache yet, and fetches a
// dependency from a scratch source, so none needs the network.

func (b *box) builds(script, cached string) {
	b.t.Helper()
	if output := b.allows(script); strings.Contains(strings.ToLower(output), "denied") || strings.Contains(output, "warning") {
		b.t.Errorf("the build complained:\n%s", output)
	}
	if matches, _ := filepath.Glob(b.path(cached)); matches == nil {
		b.t.Errorf("nothing is cached at %s", cached)
	}
}

func TestGoBuilds(t *testing.T) {
	b := newBox(t)
	need.Program(t, "python3")
	b.write("src/example.com/dep@v1.0.0/dep.go", "package dep\n\nconst N = 2\n")
	b.write("proxy/example.com/dep/@v/v1.0.0.mod", "module example.com/dep\n")
	b.write("proxy/example.com/dep/@v/v1.0.0.info", `{"Version": "v1.0.0"}`)
	b.outside(`cd ~/src; python3 -c 'import zipfile; zipfile.ZipFile("../proxy/example.com/dep/@v/v1.0.0.zip", "w").write("example.com/dep@v1.0.0/dep.go")'`)
	b.write("state/work/go.mod", "module shop\n\ngo 1.22\n\nrequire example.com/dep v1.0.0\n")
	b.write("state/work/shop.go", "package shop\n\nimport \"example.com/dep\"\n\nconst N = dep.N\n")
	b.layout.Env = append(b.layout.Env, "GOPROXY=file://"+b.path("proxy"), "GOSUMDB=off")
	b.builds("go mod tidy; go build ./...; go vet ./...; ls ~/.cache/go-build/README", "go/pkg/mod/example.com/dep@v1.0.0")
	b.refuses("mkdir ~/go/bin", "go env -w GOFLAGS=-x 2>&1 | sed s/permission/Permission/; exit ${PIPESTATUS[0]}")

	// A cache that was moved, and is warm enough to link a test.
	cache, err := exec.Command("go", "env", "GOCACHE").Output()
	must(t, err)
	b.layout.Env = append(b.layout.Env, "GOCACHE="+strings.TrimSpace(string(cache)))
	b.write("state/work/shop_test.go", "package shop\n\nimport \"testing\"\n\nfunc TestTemp(t *testing.T) { t.TempDir() }\n")
	b.allows("go test -vet=off ./...")
}

func TestNodeBuilds(t *testing.T) {
	for manager, cached := range map[string]string{"npm": ".npm/_cacache", "pnpm": ".cache/taskwarden/pnpm/store"} {
		t.Run(manager, func(t *testing.T) {
			b := newBox(t)
			need.Program(t, manager)
			b.write("package/package.json", `{"name": "dep", "version": "1.0.0"}`)
			b.write("package/index.js", "module.exports = 2")
			b.write(".npmrc", "update-notifier=false\naudit=false\nfund=false\n")
			b.outside("cd ~; tar czf dep.tgz package")
			b.write("state/work/package.json",
				`{"name": "shop", "scripts": {"test": "node -e 'require(\"dep\")'"}, "dependencies": {"dep": "file:../../dep.tgz"}}`)
			b.builds(manager+" install --offline; "+manager+" test", cached)
		})
	}
}

func TestCargoBuilds(t *testing.T) {
	b := newBox(t)
	need.Program(t, "cargo")
	b.layout.Env = append(b.layout.Env, "RUSTUP_HOME="+cmp.Or(os.Getenv("RUSTUP_HOME"), filepath.Join(os.Getenv("HOME"), ".rustup")))
	b.write("dep/Cargo.toml", "[package]\nname = \"dep\"\nversion = \"1.0.0\"\nedition = \"2021\"\n")
	b.write("dep/src/lib.rs", "pub const N: u8 = 2;\n")
	b.write(".cargo/credentials.toml", "")
	b.outside("cd ~/dep; git init -q .; git add .; git -c user.name=a -c user.email=a@example.com commit -qm one")
	b.write("state/work/Cargo.toml", "[package]\nname = \"shop\"\nversion = \"1.0.0\"\nedition = \"2021\"\n[dependencies]\ndep = { git = \"file://"+b.path("dep")+"\" }\n")
	b.write("state/work/src/lib.rs", "#[test]\nfn two() { assert_eq!(dep::N, 2) }\n")
	b.builds("cargo test --lib", ".cargo/git/checkouts/dep-*")
	b.refuses("echo >~/.cargo/config.toml", "mkdir ~/.cargo/bin", "cat ~/.cargo/credentials.toml")
}
