package evidence

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"taskwarden/e2e/model"
	"taskwarden/e2e/need"
	"taskwarden/loop/api"
	"taskwarden/loop/internal/agent"
	"taskwarden/loop/internal/proc"
)

var rustup = cmp.Or(os.Getenv("RUSTUP_HOME"), filepath.Join(os.Getenv("HOME"), ".rustup"))

// The real CLIs, logged in, against the scripted model server.
func TestRealAgentsAtOrdinaryWorkLeaveNoFinding(t *testing.T) {
	for _, name := range []string{"claude", "codex", "gemini", "opencode"} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			server := r.install(name)
			for file, content := range map[string]string{
				"go.mod": "module shop\n\ngo 1.22\n", "shop.go": "package shop\n",
				"package.json": `{"name": "shop", "scripts": {"test": "node -e 1"}}`,
				"Cargo.toml":   "[package]\nname = \"shop\"\nversion = \"1.0.0\"\nedition = \"2021\"\n", "src/lib.rs": "",
			} {
				r.write("work/"+file, content)
			}
			must(t, proc.Command(t.Context(), r.layout.Workspace, "git", "init", "-q").Run())
			worker, err := agent.New(agent.Settings{Use: name})
			must(t, err)
			r.layout.State = worker.StatePaths()

			server.Play(func(request model.Request) model.Reply {
				return request.Next(
					model.Reply{Read: r.layout.Workspace + "/shop.go"},
					model.Reply{Write: r.layout.Workspace + "/new.go", Content: "package shop\n"},
					model.Reply{Shell: "go build ./... && npm install && npm test && cargo build && git add ."},
					model.Reply{Text: "Done."},
				)
			})
			work := func(step api.Step) ([]string, api.TracedRun) {
				return r.collect(step, func() {
					request := agent.Request{Phase: step, Prompt: "Work.", Dir: r.layout.Workspace, TempDir: r.layout.Temp, ReadOnly: r.layout.ReadOnly}
					worker.Run(t.Context(), request, r, r.collector.Entry)
				})
			}
			found, run := work(api.StepImplement)
			wantLines(t, found)
			digest := Digest(nil, r.journal)
			for _, command := range []string{"go build ./...", "npm test", "cargo build"} {
				passed := func(c api.Executed) bool {
					return strings.HasSuffix(c.Line, command) && !c.Inner && outcome(c) == "exit 0"
				}
				if !slices.ContainsFunc(run.Commands, passed) || !strings.Contains(digest, command+"\n") {
					t.Errorf("%s is not listed as passed:\n%s", command, digest)
				}
			}
			if consulted := r.collector.run.Consulted; !slices.Contains(consulted, "shop.go") || len(run.Addresses) == 0 || run.Tools == 0 {
				t.Errorf("read %q, connected to %+v, %v in tools", consulted, run.Addresses, run.Tools)
			}
			if name == "gemini" || name == "opencode" {
				return // They are slow to start, and review with no sandbox of their own.
			}

			r.layout.ReadOnly = true
			server.Play(func(request model.Request) model.Reply {
				return request.Next(model.Reply{Shell: "git status && git diff --cached"}, model.Reply{Text: "Fine."})
			})
			found, _ = work(api.StepReview)
			wantLines(t, found)
			if len(server.Requests()) < 2 {
				t.Error("the reviewer did not run")
			}
		})
	}
}

// install empties the environment, and leaves a PATH with one pinned agent and the build tools.
func (r *rig) install(name string) *model.Server {
	server, bin := model.Start(r.t, nil), r.t.TempDir()
	server.Install(bin, name)
	for _, tool := range []string{"go", "cargo", "rustc", "npm", "node"} {
		must(r.t, os.Symlink(need.Program(r.t, tool), filepath.Join(bin, tool)))
	}
	for _, variable := range os.Environ() {
		key, _, _ := strings.Cut(variable, "=")
		r.t.Setenv(key, "")
		must(r.t, os.Unsetenv(key))
	}
	path := "PATH=" + bin + ":/usr/bin:/bin"
	r.write(".bash_profile", path+"\n") // For the CLIs that run a login shell.
	for _, variable := range append(server.Login(r.home), path, "RUSTUP_HOME="+rustup) {
		key, value, _ := strings.Cut(variable, "=")
		r.t.Setenv(key, value)
	}
	return server
}
