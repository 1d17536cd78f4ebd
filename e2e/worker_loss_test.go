package e2e_test

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"taskwarden/e2e/need"
	"taskwarden/loop/api"
)

// stall hangs the first time that it is called with a name.
const stall = `[ -e $NOTES/at.$1 ] || { : >$NOTES/at.$1; exec sleep 987; }`

const (
	stalledProcess = `^sleep 987$`
	workerProcess  = `^taskwarden worker( --pod=held)?$`
)

func (p *project) signalAll(pattern string, signal syscall.Signal) {
	p.tb.Helper()
	pids := p.running(pattern)
	if len(pids) == 0 {
		p.tb.Fatalf("no process matches %s", pattern)
	}
	for _, pid := range pids {
		_ = syscall.Kill(pid, signal)
	}
}

func (p *project) awaitGone(pids []int) {
	p.tb.Helper()
	need.Eventually(p.tb, "the stalled process to be ended", func() bool {
		return !slices.ContainsFunc(p.processes(), func(pid int) bool { return slices.Contains(pids, pid) })
	})
}

// suffer brings a mishap on a run whose worker has stalled, and returns the run that goes on.
func (f *farSide) suffer(mishap string, run *child) *child {
	var stalled []int
	need.Eventually(f.tb, "the stall", func() bool { stalled = f.running(stalledProcess); return len(stalled) > 0 })
	switch mishap {
	case "kill the worker":
		f.signalAll(workerProcess, syscall.SIGKILL)
	case "delete the pod":
		f.admin("delete", "pods", "--all", "--wait=false")
	case "kill the supervisor":
		run.signal(syscall.SIGKILL)
		run.wait()
		f.leavesNothing()
		return f.start("run")
	case "cut the link":
		losses := strings.Count(run.stdout.String()+run.stderr.String(), "has failed")
		// With the supervisor frozen too, only the worker's own lease can end the agent.
		run.signal(syscall.SIGSTOP)
		loopback := func(state string) {
			f.output("nsenter", fmt.Sprintf("--net=/proc/%d/ns/net", f.sshd), "ip", "link", "set", "lo", state)
		}
		if f.kind == "ssh" {
			loopback("down")
			defer loopback("up")
		} else {
			f.signalAll(`^socat |/kubectl .* exec `, syscall.SIGSTOP)
		}
		f.awaitGone(stalled)
		run.signal(syscall.SIGCONT)
		need.Eventually(f.tb, "the supervisor to give the worker up", func() bool {
			return run.ended() || strings.Count(run.stdout.String()+run.stderr.String(), "has failed") > losses
		})
	}
	f.awaitGone(stalled)
	return run
}

func TestWorkerIsLostInEveryPhase(t *testing.T) {
	onEveryKind(t, "", func(t *testing.T, kind string) {
		for _, mishap := range []string{"cut the link", "kill the worker", "delete the pod", "kill the supervisor"} {
			if kind == "here" && mishap != "kill the supervisor" || mishap == "delete the pod" && kind != "kubernetes" {
				continue
			}
			t.Run(mishap, func(t *testing.T) {
				t.Parallel()
				p := manifestOf(t, "a")
				f := p.farSide(kind, "TASKWARDEN_LEASE="+map[bool]string{true: "4s", false: "20s"}[mishap == "cut the link"])
				if kind == "pipe" && mishap == "cut the link" {
					p.addWorker("box", f.command("socat", "STDIO", "EXEC:taskwarden worker"))
				} else {
					f.list("")
				}
				p.write(p.notes+"/stall", stall)
				p.write(".git/hooks/pre-commit", "#!/bin/sh\n[ ! -e a.txt ] || sh $NOTES/stall landing\n")
				p.commit("tests/old_test.sh", "if [ -e a.txt ]; then sh $NOTES/stall checks; else sh $NOTES/stall base; fi; test ! -e BROKEN\n")
				p.configure(`attempts = 2
					review.min = 1
					checks = ["for t in tests/*.sh; do sh $t || exit; done"]
					workspace.setup = ["sh $NOTES/stall setup"]`)
				p.agent(`sh $NOTES/stall $PHASE; echo $PHASE >>$NOTES/finished
					case $PHASE in
					implement) touch a.txt BROKEN; echo 'test -e a.txt || { sh $NOTES/stall proof; exit 1; }' >tests/a_test.sh; summary ;;
					fix) rm BROKEN; summary ;;
					esac`)
				run := p.start("run")
				for _, phase := range []string{"setup", "base", "implement", "self-review", "checks", "fix", "proof", "review", "landing"} {
					need.Eventually(t, phase, func() bool { return run.ended() || p.exists(p.notes+"/at."+phase) })
					if run.ended() {
						t.Fatalf("the run has ended before %s:\n%s", phase, run.wait().all())
					}
					run = f.suffer(mishap, run)
				}
				r := run.wait()
				same(t, "exit status of "+r.all(), r.exit, 0)
				mentions(t, p.tw(0, "evidence", "a").stdout, "without the change")
				same(t, "the landings", strings.Join(p.landed(), " "), "a")
				same(t, "the phases that were finished", p.read(p.notes+"/finished"), "implement\nself-review\nfix\nreview\n")
				same(t, "git fsck", p.git("fsck", "--no-dangling", "--strict"), "")
				f.leavesNothing()
			})
		}
	})
}

// Jobs go to the emptiest worker: g and b to the far one, and a to this machine.
func TestWorkerIsLostAndItsJobsGoOnElsewhereUnlessGated(t *testing.T) {
	t.Parallel()
	findRaces(t)
	p := manifestOf(t, "g+gate", "a", "b")
	f := p.farSide("pipe")
	// Once it is killed it stays away, or it might be back before the laptop is free.
	p.addWorker("box", f.command("sh", "-c", "[ ! -e $NOTES/down ] && exec taskwarden worker")+"\nslots = 2")
	p.addWorker("laptop", "")
	p.write(p.notes+"/stall", stall)
	p.commit("tests/old_test.sh", "true\n")
	p.configure(`review = { min = 0, self = false }
		attempts = 1
		checks = ["for t in tests/*.sh; do sh $t || exit; done"]`)
	// b stalls in its proof, which must not pass for one that could not be made.
	p.agent(`case $TASK in
		g) sh $NOTES/stall g ;;
		a) await at.b ;;
		b) echo 'test -e b.txt || { sh $NOTES/stall b; exit 1; }' >tests/b_test.sh ;;
		esac`)
	p.tw(0, "approve", "g")
	run := p.start("run")
	p.reached("at.g")
	p.reached("at.b")
	p.allow("down")
	r := f.suffer("kill the worker", run).wait()
	same(t, "exit status of "+r.all(), r.exit, api.ExitPerson)
	mentions(t, r.all(), "the worker box has failed", "b        checks · on laptop", "fails without the change")
	same(t, "the phases of the task that moved", p.phases("b"), "implement")
	same(t, "its work from before", p.git("show", "main:b.txt"), "b")
	mentions(t, p.heldFor("g", api.HoldInterrupted), "the worker box")
	same(t, "the phases of the gated task", p.phases("g"), "implement")
	f.leavesNothing()
}
