package e2e_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"taskwarden/loop/api"
	"taskwarden/taskw"
)

// pausedAtLastReview starts a run of one task, whose last review waits for allow("go").
func pausedAtLastReview(p *project, script string) (id string, run *child) {
	id = p.add("Work")
	p.agent(script + "\n[ $PHASE.$N = review.2 ] && mark last && await go")
	run = p.start("run")
	p.reached("last")
	return id, run
}

func TestMovedBranchIsRebasedAndCheckedAgain(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.configure(`checks = ["ls | tr '\\n' ' ' >>$NOTES/checked; echo >>$NOTES/checked"]`)
	id, run := pausedAtLastReview(p, `[ $PHASE = implement ] && echo x >work.txt && summary`)
	p.commit("user.txt", "mine\n")
	p.git("switch", "-qc", "elsewhere")
	p.allow("go")
	same(t, "exit status", run.wait().exit, 0)
	same(t, "phases", p.phases(id), "implement self-review review review")
	same(t, "checked trees", p.read(filepath.Join(p.notes, "checked")), "README.md \nREADME.md work.txt \nREADME.md user.txt work.txt \n")
	same(t, "main", p.git("log", "--format=%s", "-2", "main"), "Work\nWrite user.txt")
	same(t, "the user's branch has it", p.exists("work.txt"), false)
}

func TestUserFilesInTheWayHoldTheLanding(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	id, run := pausedAtLastReview(p, `[ $PHASE = implement ] && echo agent >README.md`)
	p.write("README.md", "mine\n")
	p.allow("go")
	same(t, "exit status", run.wait().exit, 3)
	mentions(t, p.heldFor(id, api.HoldCheckout), "README.md")
	same(t, "the user's file", p.read("README.md"), "mine\n")
	p.git("checkout", "README.md")
	p.tw(0, "retry", id)
	p.tw(0, "run")
	same(t, "phases", p.phases(id), "implement self-review review review")
	same(t, "the file", p.read("README.md"), "agent\n")
}

func TestLandingWaitsForTheUsersMerge(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.git("switch", "-qc", "side")
	p.commit("side.txt", "side\n")
	p.git("switch", "-q", "main")
	id, run := pausedAtLastReview(p, "")
	p.git("merge", "--no-ff", "--no-commit", "side")
	p.allow("go")
	run.prints("landing waits")
	p.git("commit", "-qm", "Merge side")
	same(t, "exit status", run.wait().exit, 0)
	same(t, "main", p.git("log", "--first-parent", "--format=%s", "-2"), "Work\nMerge side")
	same(t, "status", p.exportOne(id).Status, taskw.Completed)
}

// together makes two tasks' agents wait for each other, so that both start from one base.
const together = `[ $PHASE.$N = implement.1 ] && { mark "in.$TASK"; until [ $(ls "$NOTES"/in.* | wc -l) -ge 2 ]; do sleep 0.02; done; }
`

func TestConflictGoesToTheAgentAndAFreshReview(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.addMany(2, false)
	p.agent(together + `case $PHASE.$N in
		implement.*) echo $TASK >README.md; summary ;;
		resolve.1) summary ;;
		resolve.2) grep -v '^[<=>|]\{7\}\|^# shop' README.md >both; mv both README.md; summary ;;
		esac`)
	p.tw(0, "run", "--parallel", "2")
	order := p.landed()
	same(t, "the second task's phases", p.phases(order[1]), "implement self-review review review resolve resolve review review")
	mentions(t, p.prompt(order[1], "resolve", 2), "conflict markers remain in README.md")
	mentions(t, p.read("README.md"), order...)
}

func TestTasksThatFailTogetherNeverBothLand(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.addMany(2, false)
	p.configure(`checks = ["[ $(ls | grep -c txt) -lt 2 ]"]`)
	p.agent(together)
	p.tw(3, "run", "--parallel", "2")
	same(t, "commits", len(p.landed()), 1)
	same(t, "held", p.status().Counts.Held, 1)
}

func TestClashingTasksDoNotRunTogether(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	declare := func(id, files string) string { p.task(id, "annotate", "--", "files: "+files); return id }
	first := declare(p.add("First", "priority:H", "+backend", "+frontend"), "cart/total.go, web/shared/a.ts")
	waiting := map[string]string{
		declare(p.add("Same folder"), "cart"):                 "(cart)",
		p.add("Same tag", "+backend"):                         "(+backend)",
		declare(p.add("Shared", "+frontend"), "package.json"): "(shared +frontend files)",
	}
	free := p.add("Free")
	p.agent(`[ $TASK.$PHASE = ` + first + `.implement ] && await go`)
	run := p.start("run", "--parallel", "4")
	run.prints(free[:8] + " landed")
	for id, why := range waiting {
		mentions(t, p.row(id).Waits, "after ", why)
		same(t, "phases of a waiting task", p.phases(id), "")
	}
	p.allow("go")
	same(t, "exit status", run.wait().exit, 0)
	same(t, "commits", len(p.landed()), 5)
}

func TestFilesSeenToChangeCountAsDeclared(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	first := p.add("First")
	p.agent(`[ $TASK.$PHASE = ` + first + `.implement ] && echo x >undeclared.txt
		[ $TASK.$PHASE = ` + first + `.self-review ] && mark busy && await go`)
	second := p.add("Second", "+waiting")
	p.task(second, "annotate", "--", "files: undeclared.txt")
	run := p.start("run", "--parallel", "2")
	p.reached("busy")
	p.task(second, "modify", "-waiting")
	p.tw(0, "note", second, "read the queue again")
	mentions(t, p.row(second).Waits, "(undeclared.txt)")
	p.allow("go")
	same(t, "exit status", run.wait().exit, 0)
	same(t, "commits", strings.Join(p.landed(), " "), first+" "+second)
}

func TestParallelWorkersOnAManifest(t *testing.T) {
	t.Parallel()
	var tasks []string
	for i := range 8 {
		tasks = append(tasks, fmt.Sprintf(`{"id": "t%d", "title": "Task %d", "status": "available"}`, i, i))
	}
	p := newManifestProject(t, tasks...)
	p.agent(`[ $PHASE = implement ] && mark "in.$TASK" && await go`)
	run := p.start("run", "--parallel", "4")
	for i := range 4 {
		p.reached(fmt.Sprint("in.t", i))
	}
	same(t, "claims", strings.Count(p.read(manifestPath), "in_progress"), 4)
	p.allow("go")
	same(t, "the exit status", run.wait().exit, 0)
	same(t, "commits", len(p.landed()), 8)
	same(t, "git status", p.git("status", "--porcelain"), "")
	same(t, "phases", p.phases("t7"), "implement self-review review review")
}

func TestWorkspaceIsPrepared(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.commit(".gitignore", ".env\nbuilt\n")
	p.commit("go.sum", "v1\n")
	p.write(".env", "KEY=1\n")
	p.write("../lib/shared.txt", "lib\n")
	p.configure(`checks = ["test -e .env && test -e ../lib/shared.txt && cmp go.sum built", {run = "echo web >>$NOTES/web", paths = ["web"]}]
		[workspace]
		dir = ".."
		copy = [".env"]
		setup = ["cp go.sum built; echo setup >>$NOTES/setups; touch litter"]
		[sandbox]
		read = [%q]`, p.path("../lib"))
	ids := p.addMany(3, true)
	p.agent(`[ $TASK.$PHASE = ` + ids[1] + `.implement ] && echo v2 >go.sum && mkdir web && touch web/page
		[ $TASK.$PHASE = ` + ids[2] + `.implement ] && git add -f .env`)
	p.tw(0, "run")
	same(t, "setups", p.read(filepath.Join(p.notes, "setups")), "setup\nsetup\n")
	same(t, "runs of the limited check: the base and one task", p.read(filepath.Join(p.notes, "web")), "web\nweb\n")
	omits(t, p.git("ls-files"), ".env", "built", "litter")
}

func TestBranchPerTaskIsStackedPushedAndAnnounced(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	origin := filepath.Join(p.root, "remote", "shop.git")
	p.git("init", "-q", "--bare", origin)
	p.git("remote", "add", "origin", origin)
	p.configure(`land = "branch"
		push = true
		after_land = ["sh", "-c", 'echo "$1|$2|$3|$TASKWARDEN_BODY" >>$NOTES/requests', "sh", "{branch}", "{base}", "{title}"]`)
	ids := p.addMany(3, true)
	p.agent(`[ $TASK.$PHASE = ` + ids[1] + `.implement ] && summary completed '"notes": "Nothing to change."'
		[ $PHASE = implement ] && touch $TASK && summary completed '"commitMessage": "Do $(it)\n\nBecause."'`)
	before := p.git("rev-parse", "main")
	p.tw(0, "run")
	first, second := "taskwarden/"+ids[0][:8]+"-1", "taskwarden/"+ids[2][:8]+"-3"
	same(t, "main", p.git("rev-parse", "main"), before)
	same(t, "the second branch's parent", p.git("-C", origin, "rev-parse", second+"~"), p.git("rev-parse", first))
	same(t, "requests", p.read(filepath.Join(p.notes, "requests")), first+"|main|Do $(it)|Because.\n"+second+"|"+first+"|Do $(it)|Because.\n")
}

func TestRejectedPushKeepsTheCommit(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	origin := filepath.Join(p.root, "remote", "shop.git")
	p.commit("theirs.txt", "")
	p.git("clone", "-q", "--bare", ".", origin)
	p.git("remote", "add", "origin", origin)
	theirs := p.git("rev-parse", "main")
	p.git("reset", "-q", "--hard", "HEAD~")
	p.configure("push = true")
	id := p.add("Work")
	mentions(t, p.tw(3, "run").stderr, "was not pushed")
	same(t, "commits", len(p.landed()), 1)
	same(t, "the remote", p.git("-C", origin, "rev-parse", "main"), theirs)
	mentions(t, p.exportOne(id).notes(), "was not pushed")
	mentions(t, p.tw(0, "status").stderr, "main was not pushed")
	mentions(t, p.tw(0, "report").stdout, "main was not pushed")

	p.git("pull", "-q", "--rebase", "origin", "main")
	p.git("push", "-q", "origin", "main")
	omits(t, p.tw(0, "status").stderr+p.tw(0, "run").all(), "not pushed")
}

func TestCommitHooksAreHonoured(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.write(".git/hooks/pre-commit", "#!/bin/sh\n[ ! -e debug.log ] || { echo 'error: no logs'; exit 1; }\n[ -e formatted ] || { touch formatted; git add formatted; }\n")
	p.write(".git/hooks/commit-msg", "#!/bin/sh\necho 'Hooked: yes' >>\"$1\"\n")
	id := p.add("Work")
	p.agent(`case $PHASE in implement) touch debug.log ;; fix) rm debug.log ;; esac`)
	p.tw(0, "run")
	mentions(t, p.prompt(id, "fix", 1), "error: no logs")
	mentions(t, p.prompt(id, "review", 6), "formatted")
	mentions(t, p.git("show", "--name-only"), "Hooked: yes", "Task: "+id, "formatted")
}

func TestRevertUndoesAndReopens(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	ids := p.addMany(2, true)
	p.tw(2, "revert", ids[0])
	p.tw(0, "run")
	p.tw(0, "revert", ids[0])
	same(t, "its file", p.exists(ids[0]+".txt"), false)
	same(t, "the later file", p.exists(ids[1]+".txt"), true)
	same(t, "status", p.exportOne(ids[0]).Status, taskw.Pending)
	p.tw(2, "revert", ids[0])
	p.tw(0, "run")
	same(t, "its file, done again", p.exists(ids[0]+".txt"), true)

	same(t, "warnings", len(p.status().Warnings), 0)
	p.git("reset", "-q", "--hard", "HEAD~3")
	mentions(t, p.tw(0, "status").stderr, ids[1][:8], "has left main")
}

func TestTaskGatedWhileItsLandingWaitsDoesNotLand(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.git("switch", "-qc", "side")
	p.commit("side.txt", "side\n")
	p.git("switch", "-q", "main")
	id, run := pausedAtLastReview(p, "")
	p.git("merge", "--no-ff", "--no-commit", "side")
	p.allow("go")
	run.prints("landing waits")
	p.task(id, "modify", "+gate")
	p.git("merge", "--abort")
	same(t, "exit status", run.wait().exit, 3)
	same(t, "commits", len(p.landed()), 0)
}

func TestIgnoredFileCannotMakeTheChecksPass(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.commit(".gitignore", "lib/\nnode_modules\n*.inc\n")
	p.write("node_modules/dep", "")
	p.configure(`checks = ["[ ! -e app.sh ] || { test -e node_modules/dep && sh app.sh; }"]
		evidence.checks_changed = "note"`)
	id := p.add("Work")
	p.agent(`case $PHASE.$N in
		implement.1) mkdir lib; touch lib/util.sh; echo '. lib/util.sh' >app.sh ;;
		fix.1) touch util.inc; echo '. ./util.inc' >app.sh ;;
		fix.2) touch util.sh; echo '. ./util.sh' >app.sh ;;
		esac`)
	p.tw(0, "run")
	mentions(t, p.prompt(id, "fix", 1), "Git ignores these", "- lib/")
	mentions(t, p.prompt(id, "fix", 2), "- util.inc")
	p.output("sh", "app.sh")
}

func TestRetryDoesNotWaveConflictMarkersThrough(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.configure("attempts = 1")
	id, run := pausedAtLastReview(p, `[ $PHASE = implement ] && echo agent >README.md`)
	p.commit("README.md", "mine\n")
	p.allow("go")
	same(t, "exit status", run.wait().exit, 3)
	p.take(id, "touch unrelated")
	p.tw(0, "retry", id)
	p.tw(3, "run")
	p.take(id, "echo both >README.md")
	p.tw(0, "retry", id)
	p.tw(0, "run")
	same(t, "the file", p.read("README.md"), "both\n")
}

func TestPushHookJudgesInTheSandbox(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.git("init", "-q", "--bare", "../origin.git")
	p.git("remote", "add", "origin", "../origin.git")
	p.git("push", "-q", "origin", "main")
	before := p.git("rev-parse", "main")
	p.env = append(p.env, "ACME_API_KEY=made-up-for-this-test")
	p.write(".git/hooks/pre-push", "#!/bin/sh\necho $1 $(cat) $ACME_API_KEY >>$NOTES/pushed; echo x >~/escaped; test ! -e secret || { echo no secrets; exit 1; }\n")
	p.configure("project = \"shop\"\npush = true\n[review]\nmin = 0\nself = false")
	p.implements("grep -q Second $PROMPT && touch secret")
	p.add("First")
	p.tw(0, "run")
	first := p.git("rev-parse", "main")
	same(t, "what the hook got", p.read(p.notes+"/pushed"), "origin refs/heads/main "+first+" refs/heads/main "+before+"\n")
	same(t, "its write lasted", p.exists(p.home+"/escaped"), false)
	p.add("Second")
	refused := p.tw(3, "run").all()
	mentions(t, refused, "the pre-push hook refused: no secrets")
	omits(t, refused, "failed to push some refs")
	same(t, "the remote", p.git("-C", "../origin.git", "rev-parse", "main"), first)
}
