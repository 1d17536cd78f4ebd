package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"taskwarden/e2e/model"
	"taskwarden/e2e/need"
	"taskwarden/loop/api"
)

func TestWorkerShowsItsWorkLiveAndLendsATerminal(t *testing.T) {
	onEveryKind(t, "", func(t *testing.T, kind string) {
		need.Root(t)
		p := manifestOf(t, "a+landgate", "b")
		f := p.farSide(kind).list("slots = 2")
		p.configure(briefCycle)
		// Without eBPF, as in a pod, only a file that stays open is seen.
		p.agent(`[ $PHASE != implement ] || { exec 3>total.sh; echo total=round >&3; echo "I will start with the totals."; await seen; }`)
		term := p.terminal(150, 45, "taskwarden run")
		term.shows("─ on  phase", "box implement", "I will start with the totals.", "+ total=round")
		term.press("4", "z")
		term.shows("╭ 4 I/O", "✎ total.sh")
		p.allow("seen")
		need.Eventually(t, "a hold and a landing", func() bool { return p.row("a").Hold != nil && len(p.landed()) == 1 })

		shell := p.terminal(100, 30, "taskwarden take a")
		shell.shows("#")
		mentions(t, p.tw(api.ExitError, "retry", "a").stderr, "still open in its workspace")
		shell.enter("stty size; echo by hand >hand.txt; exit\n")
		shell.shows("30 100", "[exit 0]")
		p.tw(0, "retry", "a")
		need.Eventually(t, "the gate again", func() bool { return p.row("a").Hold != nil })
		p.tw(0, "approve", "a")
		need.Eventually(t, "the second landing", func() bool { return len(p.landed()) == 2 })
		same(t, "the person's edit", p.git("show", "main:hand.txt"), "by hand")
		p.tw(0, "stop")
		term.tmux("kill-server")
		shell.tmux("kill-server")
		f.leavesNothing()
	})
}

// Only the worker has the CLI and its login. The model is scripted.
func TestWorkerHasClaudeCodeAndItsConversation(t *testing.T) {
	need.Soak(t)
	t.Parallel()
	need.Root(t)
	p := newProject(t)
	f, id, without := p.farSide("pipe"), p.add("Round totals", "+landgate"), p.env
	var resumed atomic.Bool
	server := p.realAgents(func(c modelCall) model.Reply {
		if c.phase == api.StepSelfReview && len(c.Prompts) > 1 {
			resumed.Store(true)
		}
		return model.Reply{}
	}, "claude")
	p.env, f.env = without, append(f.env, server.Login(f.home)...)
	p.configure("review.min = 1\nagent.use = 'claude'")
	p.addWorker("bare", f.command("taskwarden", "worker"))
	p.addWorker("box", f.command("PATH="+filepath.Join(p.root, "agents")+":"+filepath.Dir(program(t)), "taskwarden", "worker"))
	mentions(t, p.tw(api.ExitPerson, "run").all(), `bare is set aside: the agent's program "claude" was not found`, "review 1 · claude · on box")
	same(t, "the self-review has resumed the conversation", resumed.Load(), true)
	p.heldFor(id, api.HoldGateLand)
	p.terminal(120, 40, "taskwarden take --agent "+id).shows("Trust this folder?", "/far/")
}

func TestWorkerRunsPlansAndEveryHookAndKeepsInterruptedWork(t *testing.T) {
	need.Soak(t)
	t.Parallel()
	p := manifestOf(t, "a")
	f := p.farSide("pipe").list("")
	p.write("hooks/_/.gitignore", "*\n")
	p.write("hooks/_/pre-commit", "#!/bin/sh\nexec sh \"$(dirname \"$0\")/../pre-commit\"\n")
	p.write("scripts/push", "#!/bin/sh\necho \"$HOME $1\" >$NOTES/pushing\n")
	must(t, os.Symlink("../../scripts/push", p.path("hooks/_/pre-push")))
	p.commit("hooks/pre-commit", "echo $HOME >$NOTES/committing\n")
	p.git("config", "core.hooksPath", "hooks/_")
	p.git("init", "-q", "--bare", p.root+"/origin")
	p.git("remote", "add", "origin", p.root+"/origin")
	p.configure(briefCycle + "push = true")
	refused := serve(t, answerFine)
	p.agent(fmt.Sprintf(`[ $PHASE$N = implement1 ] && { curl -s %s; echo half >half.txt; mark busy; sleep 1000; }
		`, refused) + planner)
	run := p.start("run")
	p.reached("busy")
	p.tw(0, "stop", "--now")
	run.wait()
	f.leavesNothing()
	same(t, "offers", fmt.Sprint(p.offers()), "[network="+refused+"]")

	// The interrupted work has come home, so the worker's own copy may go.
	must(t, os.RemoveAll(f.home+"/.local"))
	p.tw(0, "run")
	same(t, "the interrupted work", p.git("--git-dir", p.root+"/origin", "show", "main:half.txt"), "half")
	same(t, "where the hooks ran", p.read(p.notes+"/committing")+p.read(p.notes+"/pushing"), f.home+"\n"+f.home+" origin\n")
	mentions(t, p.tw(0, "plan", "--yes", "Add coupons").stderr, "tasks added: 3")
	mentions(t, p.tw(0, "check").all(), "test ! -e BROKEN")
}
