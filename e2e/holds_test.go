package e2e_test

import (
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"taskwarden/e2e/need"
	"taskwarden/loop/api"
	"taskwarden/taskw"
)

func TestGateHoldsBeforeStartAndBeforeLanding(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	gated, free := p.add("Drop the table", "+gate", "priority:H"), p.add("Other work")
	p.agent(`[ $PHASE = fix ] && echo backup >backup.txt`)
	p.tw(3, "run")
	p.heldFor(gated, api.HoldGateStart)
	same(t, "phases before approval", p.phases(gated), "")
	same(t, "commits", strings.Join(p.landed(), " "), free)

	p.tw(0, "reject", gated, "Not on a Friday")
	p.heldFor(gated, api.HoldGateStart)
	p.task(gated, "annotate", "And the index too")
	mentions(t, p.tw(3, "approve", gated).stderr, "changed since")
	p.tw(0, "approve", gated)
	p.tw(3, "run")
	p.heldFor(gated, api.HoldGateLand)
	mentions(t, p.prompt(gated, "implement", 1), "Not on a Friday", "And the index too")

	p.tw(0, "reject", gated, "Keep", "a", "backup")
	p.tw(3, "run")
	mentions(t, p.prompt(gated, "fix", 1), "Keep a backup")
	same(t, "phases", p.phases(gated), "implement self-review review review fix review review")

	p.commit("unrelated.txt", "the branch moves\n")
	p.tw(0, "approve", gated)
	p.tw(2, "approve", gated)
	p.tw(0, "run")
	same(t, "what landed", p.git("show", "--name-only", "--format=", "main", "--", "backup.txt"), "backup.txt")
}

func TestContinuousRunWaitsAtAGateAndForNewTasks(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	gated := p.add("Gated", "+gate")
	run := p.start("run", "--continuous")
	run.prints("held (gate-start)")
	p.tw(0, "approve", gated)
	run.prints("held (gate-land)")
	p.tw(0, "approve", gated)
	run.prints("landed as")
	later := strings.TrimSpace(p.tw(0, "add", "+cart", "Later").stdout)
	need.Eventually(t, "the new task to land", func() bool { return len(p.landed()) == 2 })
	p.tw(0, "stop")
	same(t, "exit status", run.wait().exit, 0)
	same(t, "the second commit", p.landed()[1], later)
}

func TestGatedAgentIsNeverRunAgainUnasked(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	id := p.add("Migrate", "+gate")
	p.agent(`case $PHASE.$N in implement.1) exit 1 ;; implement.2) mark busy; sleep 1000 ;; esac`)
	p.tw(0, "approve", id)
	p.tw(3, "run")
	mentions(t, p.heldFor(id, api.HoldInterrupted), "irreversible")

	p.tw(0, "retry", id)
	run := p.start("run")
	p.reached("busy")
	run.signal(syscall.SIGKILL)
	run.wait()
	p.tw(3, "run")
	p.heldFor(id, api.HoldInterrupted)
	same(t, "phases", p.phases(id), "implement implement")

	mentions(t, p.tw(2, "done", id).stderr, "--witnessed")
	p.tw(0, "done", id, "--witnessed")
	same(t, "status", p.exportOne(id).Status, taskw.Completed)
	same(t, "commits", len(p.landed()), 0)
}

// take runs a script in the shell that `take` opens.
func (p *project) take(id, script string) {
	p.tb.Helper()
	cmd := p.command("taskwarden", "take", id)
	cmd.Stdin = strings.NewReader(script)
	if r := launch(p.tb, cmd).wait(); r.exit != 0 {
		p.tb.Fatalf("take: status %d\n%s", r.exit, r.all())
	}
}

func TestTakeAndRetryGoOnFromTheChecks(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	id := p.add("Work")
	p.configure("attempts = 1")
	p.agent(`[ $PHASE = implement ] && touch BROKEN`)
	p.tw(2, "take", id)
	p.tw(3, "run")
	p.take(id, "rm BROKEN")
	p.take(id, "echo mine >mine.txt")
	mentions(t, p.tw(2, "take", id, "--agent").stderr, "no conversation")
	p.tw(0, "retry", id)
	p.tw(0, "run")
	same(t, "phases", p.phases(id), "implement self-review review review")
	mentions(t, p.git("show", "--name-only"), "mine.txt", id+".txt")
}

func TestApprovalIsRefusedAfterTheWorkChanged(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	id := p.add("Work", "+gate")
	p.tw(0, "approve", id)
	p.tw(3, "run")
	p.take(id, "echo more >more.txt")
	mentions(t, p.tw(3, "approve", id).stderr, "workspace has changed")
	p.tw(0, "retry", id)
	p.tw(3, "run")
	p.heldFor(id, api.HoldGateLand)
	same(t, "phases", p.phases(id), "implement self-review review review review review")
}

func TestDropDiscardsTheWork(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	id := p.add("Work")
	p.agent(`[ $PHASE.$N = implement.1 ] && echo junk >junk.txt && mark busy && sleep 1000`)
	run := p.start("run")
	p.reached("busy")
	p.tw(0, "drop", id)
	same(t, "exit status", run.wait().exit, 0)
	same(t, "started", p.exportOne(id).Start, "")
	p.tw(0, "run")
	same(t, "what landed", p.git("show", "--name-only", "--format="), id+".txt")
}

func TestLandedTaskThatIsPendingAgainIsHeld(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	id := p.add("Work")
	p.agent(`[ $PHASE = implement ] && echo $N >n.txt`)
	p.tw(0, "run")
	p.task(id, "modify", "status:pending")
	p.tw(3, "run")
	p.heldFor(id, api.HoldReopened)
	same(t, "commits", len(p.landed()), 1)
	p.tw(0, "retry", id)
	p.tw(0, "run")
	same(t, "commits after retry", len(p.landed()), 2)
}

func TestDeletedDependencyHoldsItsDependent(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	ids := p.addMany(2, true)
	p.task(ids[0], "delete")
	p.tw(3, "run")
	mentions(t, p.heldFor(ids[1], api.HoldDependency), "Task 1")
	p.task(ids[0], "modify", "status:pending")
	p.tw(0, "run")
	same(t, "commits", strings.Join(p.landed(), " "), strings.Join(ids, " "))
}

func TestUserChangesATaskWhileItRuns(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		edit   []string
		status taskw.Status
		lands  bool
	}{
		"edited":       {[]string{"annotate", "Also in euros"}, taskw.Completed, true},
		"finished":     {[]string{"done"}, taskw.Completed, false},
		"deleted":      {[]string{"delete"}, taskw.Deleted, false},
		"taken back":   {[]string{"modify", "-agent"}, taskw.Pending, false},
		"given a gate": {[]string{"modify", "+gate"}, taskw.Pending, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t)
			id := p.add("Work")
			p.agent(`[ $PHASE.$N = review.2 ] && mark last && await go`)
			run := p.start("run")
			p.reached("last")
			p.task(append([]string{id}, c.edit...)...)
			p.allow("go")
			run.wait()
			same(t, "status", p.exportOne(id).Status, c.status)
			same(t, "landed", len(p.landed()) == 1, c.lands)
			if c.lands {
				mentions(t, p.prompt(id, "fix", 1), "Also in euros")
				mentions(t, p.prompt(id, "review", 3), "Also in euros")
			}
		})
	}
}

func TestAddAndNote(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	first := strings.TrimSpace(p.tw(0, "add", "+cart", "+gate", "--priority", "h", "Use project:x and -y; $(date)").stdout)
	second := strings.TrimSpace(p.tw(0, "add", "--depends", "1", "Second", "task").stdout)
	p.tw(0, "note", "2", "due:never", "is", "text")
	a, b := p.exportOne(first), p.exportOne(second)
	same(t, "first", a.Description+"|"+a.Project+"|"+a.Priority+"|"+strings.Join(a.Tags, ","), "Use project:x and -y; $(date)|shop|H|agent,cart,gate")
	same(t, "second", b.Description+"|"+strings.Join(b.Depends, ",")+"|"+b.notes(), "Second task|"+first+"|due:never is text\n")
	for _, args := range [][]string{{"add", "+cart"}, {"add", "--depends", "77", "x"}, {"add", strings.Repeat("x", 17_000)}, {"note", "no task is running"}, {"note", p.add("Theirs", "project:home"), "a b"}} {
		p.tw(2, args...)
	}
	same(t, "tasks", len(p.export()), 3)
}

func TestInitAndDoctor(t *testing.T) {
	t.Parallel()
	p := bareProject(t)
	p.git("rm", "-q", ".taskwarden.toml")
	p.commit("Makefile", "test:\n\ttest -e README.md\n")
	mentions(t, p.tw(0, "init").stderr, "created "+manifestPath, "make test", "To use Taskwarrior")
	settings := p.read(".taskwarden.toml")
	p.tw(0, "init")
	same(t, "settings after a second init", p.read(".taskwarden.toml"), settings)
	same(t, "a .taskrc", p.exists(filepath.Join(p.home, ".taskrc")), false)
	diagnosis := p.tw(0, "doctor").stdout
	mentions(t, diagnosis, "make test passes in a workspace", "command/scripted")
	omits(t, diagnosis, "is not installed")
	id := strings.TrimSpace(p.tw(0, "add", "First task").stdout)
	p.tw(0, "run")
	same(t, "commits", strings.Join(p.landed(), " "), id)
	p.write(filepath.Join(p.home, ".config/taskwarden/config.toml"), "")
	mentions(t, p.tw(1, "doctor").stdout, "no agent was found", "claude is not installed (install it with")
	mentions(t, p.tw(0, "init").stderr, "no run can start yet: no agent was found")
	p.write(filepath.Join(p.home, ".gitconfig"), "[user]\nuseConfigOnly = true\n")
	mentions(t, p.tw(0, "init").stderr, "no run can start yet", "git config --global user.name")
}

func TestDemoPrintsCommandsThatFinishIt(t *testing.T) {
	t.Parallel()
	for _, queue := range []string{"taskwarrior", "manifest"} {
		t.Run(queue, func(t *testing.T) {
			t.Parallel()
			p := newProject(t)
			if queue == "manifest" {
				bin := filepath.Join(p.root, "bin")
				p.output("sh", "-c", `cp -a "$PATH" "$0" && rm "$0/task"`, bin)
				p.env = append(p.env, "PATH="+bin)
			}
			r := p.tw(3, "demo", "--headless")
			mentions(t, r.all(), "scripted", "checks: failed", "asked for changes", "closed without a change", "held (gate-start)")
			var last result
			for line := range strings.Lines(r.stderr) {
				if strings.HasPrefix(line, "  ") && !strings.HasSuffix(line, "/taskwarden\n") {
					last = launch(t, p.command("sh", "-c", line)).wait()
				}
			}
			same(t, "commits", strings.Count(last.stdout, "Task: "), 5)
			mentions(t, last.stdout, "legacy/prices.txt")
			same(t, "a manifest", strings.Contains(last.stdout, "manifest.json"), queue == "manifest")
			same(t, "the user's own tasks", len(p.export()), 0)
		})
	}
}

func TestWorkOutlastsATaskThatIsAway(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	id := p.add("Work")
	p.agent(`[ $PHASE.$N = review.1 ] && mark busy && sleep 1000`)
	run := p.start("run", "--continuous")
	p.reached("busy")
	p.task(id, "modify", "+waiting")
	run.prints("held (away)")
	p.task(id, "modify", "-waiting")
	run.prints("landed as")
	p.tw(0, "stop")
	same(t, "exit status", run.wait().exit, 0)
	same(t, "phases", p.phases(id), "implement self-review review review review")

	p.agent("")
	gated := p.add("Gated", "+gate")
	p.tw(0, "approve", gated)
	p.tw(3, "run")
	p.configure("project = 'other'")
	p.tw(0, "status")
	p.tw(3, "run")
	p.configure("")
	p.heldFor(gated, api.HoldGateLand)
}

func TestApprovedGateStillWaitsForItsDependencies(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	gated, backup, gone := p.add("Drop", "+gate", "priority:H"), p.add("Back up", "+waiting"), p.add("Gone")
	p.tw(0, "approve", gated)
	p.task(gated, "modify", "depends:"+backup+","+gone)
	p.task(gone, "delete")
	mentions(t, p.tw(0, "run").stdout, "needs")
	same(t, "state", p.row(gated).State, api.StateBlocked)
	same(t, "phases", p.phases(gated), "")
}

func TestLandingIsRememberedThroughALaterJob(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	id := p.add("Work")
	p.tw(0, "run")
	p.task(id, "modify", "status:pending")
	p.tw(0, "done", id)
	p.task(id, "modify", "status:pending")
	p.tw(3, "run")
	p.heldFor(id, api.HoldReopened)
	p.tw(0, "done", id)
	p.tw(0, "revert", id)
	same(t, "its file", p.exists(id+".txt"), false)
}

func TestRunThatLeavesWorkForAPersonSaysSo(t *testing.T) {
	t.Parallel()
	p := newManifestProject(t, `{"id": "a", "title": "A", "dependencies": ["b"]}`, `{"id": "b", "title": "B", "dependencies": ["a"]}`,
		`{"id": "g", "title": "G", "tags": ["gate"]}`)
	p.agent("sleep 1000\n")
	p.tw(0, "approve", "g")
	mentions(t, p.tw(3, "run", "--budget", "3s").stderr, "time is up", "1 held")
	p.tw(0, "done", "g", "--witnessed")
	mentions(t, p.tw(3, "run").stderr, "cycle")
}

func TestGatedTaskIsReadWholeWithoutTheScreen(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	id := strings.TrimSpace(p.tw(0, "add", "+gate", "Risky", "--criterion", "Rows are copied first", "--files", "db.sql").stdout)
	mentions(t, p.tw(0, "log", id).stdout, "Rows are copied first", "db.sql")
	const end = "nothing more is ready"
	same(t, "times on a terminal", strings.Count(p.terminal(200, 24, "taskwarden run --headless").shows("[exit 3]"), end), 1)
	mentions(t, p.tw(3, "run").stdout, end)
	mentions(t, p.tw(0, "status").stdout, "taskwarden log "+id[:8])
	mentions(t, p.tw(0, "log", id).stdout, "Rows are copied first", "db.sql", "held (gate-start)")
	mentions(t, p.tw(0, "log", id, "--diff").stderr, "nothing has changed")
	mentions(t, p.tw(0, "report").stderr, "--since")
}

func TestDetachTellsOfARunThatEndsAtOnce(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	mentions(t, p.tw(0, "run", "--detach").stderr, "has ended already")
	p.quiet()
	p.add("First")
	p.commit("BROKEN", "")
	said := p.tw(3, "run", "--detach", "--budget", "$5").stderr
	mentions(t, said, "before any change", "the budget in dollars does not bound command")
	omits(t, said, "running in the background")
}

func TestCheckHoldsUpNoOtherCommand(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.configure(`checks = [": >$NOTES/busy; until [ -e $NOTES/go ]; do sleep 0.02; done"]`)
	check := p.start("check")
	p.reached("busy")
	p.tw(0, "add", "Meanwhile")
	p.allow("go")
	same(t, "exit status", check.wait().exit, 0)
}

func TestRetryWithoutWorkStartsFromTheMendedBranch(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	id := p.add("Work")
	p.configure("attempts = 1")
	p.agent("[ -e mended ] || exit 1\n")
	p.tw(3, "run")
	p.commit("mended", "")
	p.tw(0, "retry", id)
	p.tw(0, "run")
	same(t, "commits", len(p.landed()), 1)
}
