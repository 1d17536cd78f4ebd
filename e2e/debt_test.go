package e2e_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"taskwarden/e2e/need"
	"taskwarden/loop/api"
)

const (
	debtManifest = "docs/planning/debt-manifest.json"
	debtReport   = "docs/planning/debt-report.md"
	cleanSweep   = `[ $PHASE = sweep ] && block SWEEP '{"items": []}'
`
	quickCycle = "[review]\nmin = 1\nself = false\n"
)

// debtList reads like "DEBT-001 cart.sh:2 high", an open item a line.
func (p *project) debtList() string {
	p.tb.Helper()
	var lines []string
	for _, item := range twJSON[api.Debt](p, "debt", "--json").Open {
		lines = append(lines, fmt.Sprintf("%s %s:%d %s", item.ID, item.File, item.Line, item.Severity))
	}
	return strings.Join(lines, "\n")
}

func TestSweepTracksDebtAsItMovesAndIsFixed(t *testing.T) {
	t.Parallel()
	p := newManifestProject(t, `{"id": "A", "title": "Not now"}`)
	p.commit("cart.sh", "# TODO: round totals\neval $input\necho `date`\n# FIXME: refunds\n")
	p.write("untracked.sh", "# TODO: the user's own\n")
	p.configure("[debt]\nlinters = [%q]\n", "grep -Hn '`' cart.sh | sed 's/echo.*/ warning: backticks/'; exit 1")
	p.agent(`case $N in
1) block SWEEP '{"items": [{"category": "security", "severity": "critical", "title": "Runs <b>input</b>", "file": "nowhere.sh", "line": 2}]}' ;;
2) block SWEEP '{"items": [{"category": "security", "severity": "critical", "title": "Runs <b>input</b>", "file": "cart.sh", "line": 2, "effort": "low"}]}' ;;
3) block SWEEP '{"items": []}' ;;
*) block SWEEP '{"items": [], "resolved": ["DEBT-004", "DEBT-002"]}' ;;
esac`)
	mentions(t, p.tw(0, "debt").stderr, "no sweep yet")
	mentions(t, p.tw(0, "debt", "sweep").all(), "4 new, 0 fixed, 0 remaining", "DEBT-004  Runs <b>input</b> · cart.sh:2")
	mentions(t, p.prompt("", "sweep", 2), "cart.sh:1 TODO: round totals", `"nowhere.sh" is not on the branch`)
	same(t, "debt", p.debtList(), "DEBT-004 cart.sh:2 critical\nDEBT-002 cart.sh:4 medium\nDEBT-003 cart.sh:3 medium\nDEBT-001 cart.sh:1 low")
	mentions(t, p.read(debtReport), "## New (4)", `Runs \<b\>input`)

	p.write("cart.sh", "set -e\n\n\neval $input\necho `date`\n# FIXME: refunds\n# TODO: taxes\n")
	p.git("commit", "-qm", "Move things", "cart.sh")
	mentions(t, p.tw(0, "debt", "sweep").stderr, "1 new, 1 fixed, 3 remaining")
	mentions(t, p.prompt("", "sweep", 3), "DEBT-004 cart.sh:4")
	same(t, "debt", p.debtList(), "DEBT-004 cart.sh:4 critical\nDEBT-002 cart.sh:6 medium\nDEBT-003 cart.sh:5 medium\nDEBT-005 cart.sh:7 low")

	// The agent's word closes its own finding, and not a scanner's.
	mentions(t, p.tw(0, "debt", "sweep").stderr, "0 new, 1 fixed, 3 remaining")
	omits(t, p.debtList(), "DEBT-004")
	same(t, "phases of the task", p.phases("A"), "")
}

func TestDebtFixesGoThroughTheFullCycle(t *testing.T) {
	onBothQueues(t, func(t *testing.T, p *project) {
		p.commit("cart.sh", "# TODO: round totals\n# FIXME: refunds\n")
		p.agent(`case $PHASE in
sweep) block SWEEP '{"items": [{"severity": "critical", "title": "Rewrite", "file": "cart.sh", "effort": "major"}]}' ;;
implement) sed -i /FIXME/d cart.sh; mkdir -p docs/planning; echo '{}' >` + debtManifest + `; summary ;;
esac`)
		mentions(t, p.tw(2, "debt", "sweep", "--debt-fix", "all").stderr, "use one of: critical")
		mentions(t, p.tw(0, "debt", "sweep", "--debt-fix", "Medium").stderr, "tasks added: 1")
		omits(t, p.tw(0, "debt", "sweep", "--debt-fix", "medium").stderr, "tasks added")
		same(t, "tasks", p.titles(), "Fix DEBT-002: FIXME: refunds")
		task := twJSON[api.Debt](p, "debt", "--json").Open[1].LinkedTask
		p.tw(0, "run")
		same(t, "phases", p.phases(task), "implement self-review review review")
		mentions(t, p.prompt(task, "implement", 1), "cart.sh:2", "# FIXME: refunds")
		same(t, "the agent's copy of the debt manifest", p.git("ls-tree", "main", debtManifest), "")
		mentions(t, p.tw(0, "debt", "sweep").stderr, "0 new, 1 fixed, 2 remaining")
	})
}

func TestAContinuousRunSweepsAtItsIntervalAcrossRestarts(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.configure(quickCycle)
	p.commit("cart.sh", "# FIXME: refunds\n")
	p.agent(cleanSweep)
	ids := p.addMany(4, true)
	p.tw(0, "run", "--continuous", "--debt-interval", "1", "--no-debt-sweep", "--max-tasks", "2")
	same(t, "sweeps", p.phases(""), "")
	same(t, "tasks since the last sweep", twJSON[api.Debt](p, "debt", "--json").Since, 2)

	run := p.start("run", "--continuous", "--debt-interval", "3", "--debt-fix", "medium")
	need.Eventually(t, "the tasks and the fix to land", func() bool { return len(p.landed()) == 5 })
	p.tw(0, "stop")
	same(t, "exit status", run.wait().exit, 0)
	same(t, "sweeps", p.phases(""), "sweep")
	mentions(t, p.read(filepath.Join(p.notes, "calls")), ids[2]+" review\n sweep\n")
	mentions(t, p.read(debtManifest), `"totalCycles": 3`, `"autoFixLevel": "medium"`)
}

func TestWorkersDrainBeforeASweep(t *testing.T) {
	t.Parallel()
	p := newManifestProject(t, `{"id": "A", "title": "Slow"}`, `{"id": "B", "title": "Next", "dependencies": ["A"]}`)
	p.configure(quickCycle)
	p.agent(cleanSweep + `[ $TASK.$PHASE = A.implement ] && mark busy && await go && echo '# TODO: new' >new.sh`)
	run := p.start("run", "--parallel", "3")
	p.reached("busy")
	sweep := p.start("debt", "sweep")
	sweep.prints("waiting for the running tasks")
	p.allow("go")
	mentions(t, sweep.wait().stdout, "new.sh:1")
	same(t, "exit status", run.wait().exit, 0)
	same(t, "calls", p.read(filepath.Join(p.notes, "calls")), "A implement\nA review\n sweep\nB implement\nB review\n")
}

func TestAFailedLinterFixesNothingAndSaysSo(t *testing.T) {
	t.Parallel()
	p := newManifestProject(t)
	p.agent(cleanSweep)
	p.write("lint.sh", `echo chatter >&2; printf '{"runs": [{"results": [{"ruleId": "R1", "level": "error", "message": {"text": "Bad"},
 "locations": [{"physicalLocation": {"artifactLocation": {"uri": "file://%s/README.md"}, "region": {"startLine": 1}}}]}]}]}' "$PWD"`)
	p.commit(".taskwarden.toml", "checks = []\n[[debt.linters]]\nname = 'lint'\nrun = 'sh lint.sh'\n")
	p.tw(0, "debt", "sweep")
	same(t, "debt", p.debtList(), "DEBT-001 README.md:1 high")

	p.write("lint.sh", "no-such-linter\n")
	p.git("commit", "-qm", "Break it", "lint.sh")
	mentions(t, p.tw(1, "debt", "sweep").stderr, `the linter "lint" failed`, "status 127", "0 fixed")
	mentions(t, p.read(debtReport), "This sweep is incomplete")
	p.configure("check_timeout = '200ms'\n[[debt.linters]]\nname = 'lint'\nrun = 'sleep 1000'\n")
	mentions(t, p.tw(1, "debt", "sweep").stderr, "check_timeout")
	same(t, "debt", p.debtList(), "DEBT-001 README.md:1 high")
}

func TestALinterRunsInTheSandbox(t *testing.T) {
	t.Parallel()
	p := newManifestProject(t)
	p.agent(cleanSweep)
	p.commit(".taskwarden.toml", fmt.Sprintf("checks = []\n[debt]\nlinters = ['touch $NOTES/ran; touch %s; true']\n", p.path("escaped")))
	p.tw(0, "debt", "sweep")
	same(t, "the linter ran", p.exists(filepath.Join(p.notes, "ran")), true)
	same(t, "it wrote into the checkout", p.exists("escaped"), false)
}

func TestABrokenDebtManifestIsNamedAndKept(t *testing.T) {
	t.Parallel()
	p := newManifestProject(t, `{"id": "A", "title": "One"}`, `{"id": "B", "title": "Two"}`)
	p.configure(quickCycle)
	p.agent(cleanSweep)
	const broken = "{\n  \"items\": [\n    {\"id\": \"DEBT-001\",}\n  ]\n}\n"
	p.write(debtManifest, broken)
	mentions(t, p.tw(1, "debt", "sweep").stderr, debtManifest+": line 3")

	run := p.start("run", "--continuous", "--debt-interval", "1")
	run.prints(debtManifest + ": line 3")
	need.Eventually(t, "the tasks to land all the same", func() bool { return len(p.landed()) == 2 })
	same(t, "sweeps", p.phases(""), "")
	same(t, "the file", p.read(debtManifest), broken)

	// The held sweep goes on, and looks at the branch as it is now.
	p.write(debtManifest, `{"items": []}`)
	p.commit("late.sh", "# TODO: late\n")
	mentions(t, p.tw(0, "debt", "sweep").all(), "going on with job-2", "late.sh:1")
}

func TestAKilledSweepAddsItsFixOnce(t *testing.T) {
	need.Soak(t)
	t.Parallel()
	// The odd edges come just before each write of the ledger.
	first, stride := 3, 6
	if need.Soaking() {
		first, stride = 1, 1
	}
	for edge, killed := first, true; killed; edge += stride {
		p := newManifestProject(t)
		p.commit("cart.sh", "# FIXME: refunds\n")
		p.agent(cleanSweep)
		cmd := p.command("taskwarden", "debt", "sweep", "--debt-fix", "low")
		cmd.Env = append(cmd.Env, fmt.Sprint("TASKWARDEN_CRASH_AT=", edge))
		killed = launch(t, cmd).wait().exit == 137
		same(t, "killed at the first edge", killed || edge > first, true)
		item := twJSON[api.Debt](p, "debt", "sweep", "--json", "--debt-fix", "low").Open[0]
		same(t, fmt.Sprint("tasks after a kill at edge ", edge), p.titles(), "Fix DEBT-001: FIXME: refunds")
		same(t, "the linked task", p.row(item.LinkedTask).State, api.StateReady)
	}
}
