package e2e_test

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"taskwarden/e2e/model"
	"taskwarden/e2e/need"
	"taskwarden/loop/api"
	"taskwarden/taskw"
)

// All is real here but the model: tmux, Taskwarrior, git, eBPF, the sandbox and Claude Code.
func TestClaudeCodeWorksAQueueOnTheScreen(t *testing.T) {
	t.Parallel()
	need.Root(t)
	p := newProject(t)
	p.commit(".taskwarden.toml", `checks = ["! grep -r 'floor' --include=*.sh ."]`+"\n")
	totals := p.add("Round totals")
	gated := p.add("Drop the legacy table", "+gate", "depends:"+totals)

	seen := make(chan struct{})
	server := p.realAgents(func(c modelCall) model.Reply {
		switch {
		case c.task == gated:
		case c.phase == api.StepImplement:
			if len(c.Results) == 1 {
				select {
				case <-seen:
				case <-c.Context.Done():
				}
			}
			return c.Next(
				model.Reply{Text: "I will start with the totals.", Write: "rounding.sh", Content: "total=floor\n"},
				c.summary("completed", `"commitMessage": "Round the totals"`))
		case c.phase == api.StepFix && strings.Contains(c.Prompt(), "rounding.sh:total=floor"):
			return c.Next(model.Reply{Shell: "echo total=round >rounding.sh"}, c.summary("completed"))
		case c.phase == api.StepReview && !strings.Contains(c.Prompt(), "+refund=round"):
			return verdictReply("changes", `{"file": "rounding.sh", "line": 1, "severity": "major", "text": "Refunds are not rounded."}`)
		case c.phase == api.StepFix && strings.Contains(c.Prompt(), "Refunds are not rounded."):
			return c.Next(model.Reply{Shell: "echo refund=round >>rounding.sh"},
				c.summary("completed", `"answers": [{"comment": 1, "fixed": true, "text": "They are now."}]`))
		}
		return model.Reply{}
	}, "claude")

	term := p.terminal(150, 45, "taskwarden run")
	term.shows("eBPF", "I will start with the totals.", "+ total=floor")
	// The model holds the agent back meanwhile.
	term.press("4", "z")
	term.shows("╭ 4 I/O", "waiting for the model", "✎ rounding.sh", "outside: none")
	same(t, "the phase", p.row(totals).Phase, "implement")
	close(seen)
	term.press("z", "1")

	approveByKey := func(reason api.HoldReason, shown string) {
		need.Eventually(t, "the hold "+string(reason), func() bool {
			hold := p.row(gated).Hold
			return hold != nil && hold.Reason == reason
		})
		same(t, "commits before the approval", strings.Join(p.landed(), " "), totals)
		term.shows("1 held")
		term.press("a")
		term.shows(shown, " a  approve", "esc back")
		term.press("a")
	}
	approveByKey(api.HoldGateStart, "needs approval to start")
	approveByKey(api.HoldGateLand, gated+".txt")
	term.shows("2 done")

	same(t, "commits", strings.Join(p.landed(), " "), totals+" "+gated)
	same(t, "the first subject", p.git("log", "-1", "--format=%s", "main~"), "Round the totals")
	same(t, "the file", p.read("rounding.sh"), "total=round\nrefund=round\n")
	for _, id := range []string{totals, gated} {
		same(t, "the task's status", p.exportOne(id).Status, taskw.Completed)
	}
	var phases []string
	for _, run := range agentRuns(server) {
		if run.task == totals {
			phases = append(phases, string(run.phase))
			same(t, string(run.phase)+" is in the first conversation", run.Recalls("Implement the task below"), run.phase != api.StepReview)
		}
	}
	same(t, "phases", strings.Join(phases, " "), "implement self-review fix review fix review")
	same(t, "dollars are reported", p.row(totals).Usage.USD > 0, true)
}

// ordinaryWork builds and tests with three toolchains, and leaves a tree without litter.
const ordinaryWork = `set -e
printf 'module shop\ngo 1.21\n' >go.mod
echo 'package main; func main() {}' >main.go
go vet . && go build -o /dev/null .
mkdir -p lib src
echo '{"name": "lib", "version": "1.0.0"}' >lib/package.json
echo '{"scripts": {"test": "node -e 0"}, "dependencies": {"lib": "file:lib"}}' >package.json
npm install --no-audit --no-fund && npm test
printf '[package]\nname = "shop"\nversion = "0.1.0"\n' >Cargo.toml
echo '#[test] fn adds() { assert_eq!(1 + 1, 2); }' >src/main.rs
cargo test --offline
git status --short`

func TestOrdinaryWorkOfRealAgentsLeavesNoFinding(t *testing.T) {
	need.Soak(t)
	t.Parallel()
	need.Root(t)
	goCache, err := exec.Command(need.Program(t, "go"), "env", "GOCACHE").Output()
	must(t, err)
	for _, name := range []string{"opencode", "gemini", "claude", "codex"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			need.Program(t, "npm")
			need.Program(t, "cargo")
			p := newProject(t)
			p.commit(".gitignore", "node_modules\ntarget\n")
			p.env = append(p.env, "GOCACHE="+strings.TrimSpace(string(goCache)), "GOPROXY=off", "RUSTUP_HOME="+rustupHome())
			p.configure("[review]\nmin = 1\nself = false\n")
			status := filepath.Join(p.notes, "status")
			server := p.realAgents(func(c modelCall) model.Reply {
				if c.phase == api.StepReview {
					return c.Next(model.Reply{Read: "main.go"}, model.Reply{Shell: "git status; git diff"}, c.usualReply())
				}
				// Codex's tool returns after 30 s, finished or not.
				if n := len(c.Results); n > 2 && !p.exists(status) {
					return model.Reply{Shell: fmt.Sprintf("until [ -e %s ]; do sleep 0.1; done # %d", status, n)}
				}
				return c.Next(model.Reply{Read: "README.md"}, model.Reply{Write: "NOTES.md", Content: "# Notes\n"},
					model.Reply{Shell: "(" + ordinaryWork + "); echo $? >" + status}, c.summary("completed"))
			}, name)
			id := p.add("Start the shop")
			p.tw(0, "run")

			same(t, "the work's status", p.read(status), "0\n")
			evidence := twJSON[api.Evidence](p, "evidence", "--json", id)
			if len(evidence.Findings) > 0 || !evidence.Complete {
				t.Errorf("complete: %v, findings: %+v", evidence.Complete, evidence.Findings)
			}
			work := evidence.Runs[0]
			if len(work.Addresses) == 0 || work.Tools == 0 {
				t.Errorf("connected to %+v, %v in tools", work.Addresses, work.Tools)
			}
			told := agentRuns(server)[1].Prompt()
			for _, command := range []string{"go vet .", "npm test", "cargo test --offline"} {
				passed := func(c api.Executed) bool {
					return strings.HasSuffix(c.Line, command) && !c.Inner && c.Status != nil && *c.Status == 0
				}
				if !slices.ContainsFunc(work.Commands, passed) || !strings.Contains(told, command+"\n") {
					t.Errorf("%s is not listed as passed for the reviewer:\n%s", command, told)
				}
			}
			journals, _ := filepath.Glob(p.path(".git/taskwarden/jobs/*/evidence*"))
			same(t, "journals", len(journals), 1)
			mentions(t, p.read(journals[0]), `"README.md"`)
		})
	}
}

// rustupHome keeps the machine's toolchain in reach of a scratch HOME.
func rustupHome() string {
	home, _ := os.UserHomeDir()
	return cmp.Or(os.Getenv("RUSTUP_HOME"), filepath.Join(home, ".rustup"))
}
