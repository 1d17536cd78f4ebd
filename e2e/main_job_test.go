package e2e_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"taskwarden/e2e/model"
	"taskwarden/e2e/need"
	"taskwarden/loop/api"
)

// ecosystem is a small project of one language. It has the dependency "cents", and its task adds "refund".
type ecosystem struct {
	name, agent string
	// publish fills the registry, and returns the variables that name it.
	publish func(*model.Registry) []string
	// setUp is what the user once did: it ends with the tests, and leaves a commit-msg hook that needs the project's tools.
	setUp string
	// work is the agent's, and landed a file that it must have changed.
	work, landed string
}

var ecosystems = []ecosystem{
	{
		name: "go", agent: "codex", landed: "go.sum",
		publish: func(r *model.Registry) []string {
			r.GoModule("cents", "package cents\n\nconst Each = 100\n")
			r.GoModule("refund", "package refund\n\nconst Days = 30\n")
			return []string{"GOPROXY=" + r.URL + "/go", "GONOSUMDB=example.test", "CGO_ENABLED=0"}
		},
		// Its test is a program, since compiling package testing with an empty cache takes half a minute.
		setUp: `go mod init shop; printf 'test:\n\tgo run .\n' >Makefile
			printf 'package main\n\nimport "example.test/cents"\n\nfunc main() { println(cents.Each) }\n' >main.go
			hook .git/hooks 'test -z "$(gofmt -l .)" && go list -m example.test/cents'
			go mod tidy; make test`,
		work: `printf 'package main\n\nimport "example.test/refund"\n\nconst days = refund.Days\n' >refund.go; go mod tidy; make test`,
	},
	{
		name: "npm", agent: "claude", landed: "package-lock.json",
		publish: func(r *model.Registry) []string {
			r.NodePackage("cents", "exports.each = 100")
			r.NodePackage("refund", "exports.days = 30")
			return []string{"npm_config_registry=" + r.URL + "/npm/", "npm_config_offline=false"}
		},
		setUp: `echo '{"name": "shop", "scripts": {"test": "node test.js"}}' >package.json
			echo 'require("assert").equal(require("cents").each, 100)' >test.js
			echo node_modules/ >.gitignore
			hook .husky/_ 'node -p "require(\"cents\").each"'; echo '*' >.husky/_/.gitignore; git config core.hooksPath .husky/_
			npm install cents; npm test`,
		work: `npm install refund; echo 'require("assert").equal(require("refund").days, 30)' >>test.js; npm test`,
	},
	{
		name: "python", agent: "gemini", landed: "requirements.txt",
		publish: func(r *model.Registry) []string {
			r.Wheel("cents", "each = 100\n")
			r.Wheel("refund", "days = 30\n")
			return []string{"PIP_INDEX_URL=" + r.URL + "/python"}
		},
		// The .pth file is all that an editable install comes to.
		setUp: `mkdir src; echo 'import cents' >src/shop.py; echo cents==1.0.0 >requirements.txt
			printf 'import shop, unittest\nclass Shop(unittest.TestCase):\n  def test_cents(self): self.assertEqual(shop.cents.each, 100)\n' >test_shop.py
			printf 'test:\n\t.venv/bin/python -m unittest\n' >Makefile
			printf '.venv/\n__pycache__/\n' >.gitignore
			hook .git/hooks "$PWD/.venv/bin/python -c 'import shop; print(shop.cents.each)'"
			python3 -m venv .venv; .venv/bin/pip install -r requirements.txt
			echo "$PWD/src" >"$(echo .venv/lib/*/site-packages)/shop.pth"; make test`,
		work: `echo refund==1.0.0 >>requirements.txt; .venv/bin/pip install -r requirements.txt; echo 'import refund' >>src/shop.py
			echo '  def test_refund(self): self.assertEqual(shop.refund.days, 30)' >>test_shop.py; make test`,
	},
	{
		name: "rust", agent: "opencode", landed: "Cargo.lock",
		publish: func(r *model.Registry) []string {
			r.Crate("cents", "pub const EACH: u32 = 100;")
			r.Crate("refund", "pub const DAYS: u32 = 30;")
			return []string{"CARGO_REGISTRIES_OURS_INDEX=sparse+" + r.URL + "/cargo/"}
		},
		setUp: `cargo init --lib --name shop; echo 'cents = { version = "1", registry = "ours" }' >>Cargo.toml
			echo '#[test] fn price() { assert_eq!(cents::EACH, 100); }' >src/lib.rs
			hook .githooks 'cargo tree --prefix none | grep cents'; git config core.hooksPath .githooks
			cargo test`,
		work: `echo 'refund = { version = "1", registry = "ours" }' >>Cargo.toml
			echo '#[test] fn days() { assert_eq!(refund::DAYS, 30); }' >>src/lib.rs; cargo test`,
	},
}

// hookFunction writes a commit-msg hook that runs a command, and signs the message with its output.
const hookFunction = `set -e
hook() { mkdir -p "$1"; printf '#!/bin/sh\nsaid=$(%s) || exit\nprintf "\\nHook-Saw: $said\\n" >>"$1"\n' "$2" >"$1/commit-msg"; chmod +x "$1/commit-msg"; }
`

// All is real here but the model and the registries. No setting grants anything.
func TestAnOrdinaryUserLandsATaskUnattended(t *testing.T) {
	t.Parallel()
	need.Root(t)
	for _, e := range ecosystems {
		t.Run(e.name, func(t *testing.T) {
			if e.name == "go" || e.name == "python" {
				need.Soak(t)
			}
			t.Parallel()
			p := newProject(t)
			server := p.realAgents(func(c modelCall) model.Reply {
				switch done := len(c.Results) > 0 && strings.Contains(c.Results[len(c.Results)-1], "the work ended with 0"); {
				case c.phase != api.StepImplement:
					return model.Reply{}
				case len(c.Results) == 0:
					return model.Reply{Shell: "(set -e; " + e.work + "); echo the work ended with $? | tee /tmp/status"}
				case !done && len(c.Results) < 10:
					// Codex's tool returns after a while, finished or not.
					return model.Reply{Shell: fmt.Sprint("until [ -s /tmp/status ]; do sleep 0.1; done; cat /tmp/status # ", len(c.Results))}
				case !done:
					return c.summary("blocked", fmt.Sprintf(`"notes": %q`, strings.ToValidUTF8(c.Results[0], "")))
				}
				return c.summary("completed", `"commitMessage": "Add refunds"`)
			})
			p.env = append(p.env, e.publish(model.StartRegistry(t))...)
			as := p.moveIn(e)
			as(hookFunction + "git init -q\n" + e.setUp + "\ngit add -A; git commit -qm Start")
			// Go and npm keep a record of being asked for their registries.
			const listHome = `cd; find . \( -path ./code/shop -o -path ./.task -o -path ./.local/state/taskwarden -o -name telemetry -o -name _logs \) -prune -o -type f -printf '%p %s %T@ %m\n' | sort`

			as("taskwarden init && git add -A && git commit -qm 'Set up taskwarden' && taskwarden add 'Add refunds'")
			before := as(listHome)
			as("taskwarden run")

			mentions(t, as("git log -1 --stat"), "Add refunds", "Hook-Saw: ", "Task: ", e.landed)
			same(t, "changes in the checkout", as("git status --porcelain"), "")
			same(t, "runs", whoDidWhat(server), strings.ReplaceAll("@:implement @:self-review @:review", "@", e.agent))
			same(t, "the conversation is resumed", agentRuns(server)[1].Recalls("Implement the task below"), true)
			for line := range strings.Lines(as(listHome)) {
				if !strings.Contains(before, line) {
					t.Errorf("the run changed the home folder: %s", line)
				}
			}
			mentions(t, as("taskwarden evidence --json "+agentRuns(server)[0].task+" | jq -c '[.findings[]? | select(.kind != \"incomplete\") | .text]'"), "[]")
		})
	}
}

// moveIn gives the project's home folder to an account without privileges, with
// tools installed where people have them. The result runs a script as that user, in ~/code/shop.
func (p *project) moveIn(e ecosystem) (as func(script string) string) {
	const nobody = 65534
	for name, text := range map[string]string{
		".config/taskwarden/config.toml": "review.min = 1\n",
		".bashrc":                        "export GITHUB_TOKEN=ghp_" + strings.Repeat("a1B2", 9) + "\n",
		".profile":                       ". ~/.bashrc\n",
		".bash_history":                  "mysql -phunter2\n",
		".npmrc":                         "fund=false\naudit=false\nupdate-notifier=false\n//publish.invalid/:_authToken=npm_" + strings.Repeat("c3D4", 9) + "\n",
		".ssh/id_ed25519":                "no real key\n",
		"Documents/taxes.txt":            "private\n",
		"code/blog/.env":                 "STRIPE_KEY=e5F6g7H8i9J0k1L2\n",
	} {
		p.write(filepath.Join(p.home, name), text)
	}
	p.dir = filepath.Join(p.home, "code/shop")
	system, modules := filepath.Join(p.root, "system"), filepath.Join(p.home, ".npm-global/node_modules")
	for _, dir := range []string{p.dir, system, modules, filepath.Join(p.home, ".local/bin")} {
		must(p.tb, os.MkdirAll(dir, 0o755))
	}
	real := func(program string) string {
		path, err := filepath.EvalSymlinks(need.Program(p.tb, program))
		must(p.tb, err)
		return path
	}
	must(p.tb, linkPrograms(system, "/usr/bin", "/bin", filepath.Dir(real("go")), filepath.Dir(need.Program(p.tb, "node"))))
	p.output("chown", "-R", fmt.Sprint(nobody, ":", nobody), p.root)

	// Hard links cost nothing. The files stay root's, as after `sudo npm install`.
	install := func(to string, from ...string) {
		p.output("install", "-d", "-o", fmt.Sprint(nobody), to)
		if exec.Command("cp", slices.Concat([]string{"-al", "-t", to}, from)...).Run() != nil {
			p.output("cp", slices.Concat([]string{"-a", "-t", to}, from)...)
		}
	}
	install(filepath.Join(p.home, ".local/bin"), program(p.tb))
	install(modules, filepath.Join(need.Tools(), "agents/node_modules")+"/.")
	must(p.tb, os.Symlink(filepath.Join(modules, ".bin", e.agent), filepath.Join(p.home, ".local/bin", e.agent)))
	if rustup := real("cargo"); e.name == "rust" && filepath.Base(rustup) == "rustup" {
		sysroot, err := exec.Command(need.Program(p.tb, "rustc"), "--print", "sysroot").Output()
		must(p.tb, err)
		toolchain := strings.TrimSpace(string(sysroot))
		for _, dir := range []string{".cargo", ".rustup", ".rustup/toolchains"} {
			p.output("install", "-d", "-o", fmt.Sprint(nobody), filepath.Join(p.home, dir))
		}
		install(filepath.Join(p.home, ".rustup/toolchains", filepath.Base(toolchain)), toolchain+"/bin", toolchain+"/lib")
		install(filepath.Join(p.home, ".cargo/bin"), rustup, filepath.Dir(rustup)+"/cargo", filepath.Dir(rustup)+"/rustc", filepath.Dir(rustup)+"/rustdoc")
		p.write(filepath.Join(p.home, ".rustup/settings.toml"), fmt.Sprintf("version = \"12\"\ndefault_toolchain = %q\n", filepath.Base(toolchain)))
	}
	p.env = append(p.env, "PATH="+p.home+"/.local/bin:"+p.home+"/.cargo/bin:"+system, "USER=nobody", "SHELL=/bin/bash", "SMTP_PASSWORD=m3N4o5P6q7R8")
	return func(script string) string {
		p.tb.Helper()
		cmd := p.command("/bin/bash", "-c", script)
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		r := launch(p.tb, cmd).wait()
		if r.exit != 0 {
			p.tb.Fatalf("%s: status %d\n%s", script, r.exit, r.all())
		}
		return r.stdout
	}
}
