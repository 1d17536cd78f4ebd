package e2e_test

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"taskwarden/e2e/need"
	"taskwarden/loop/api"
	"taskwarden/taskw"
)

const couponPlan = `{"tasks": [
 {"id": "api", "description": "Serve coupons", "details": "Use the model.", "files": ["api.txt"], "references": ["model.txt", "README.md:1"],
  "criteria": ["It serves"], "tags": ["web-api"], "depends": ["model"]},
 {"id": "model", "description": "Model coupons", "files": ["model.txt"], "criteria": ["It models"], "tags": ["cart"]},
 {"id": "drop", "description": "Drop the old table", "criteria": ["It is gone"], "tags": ["db"], "depends": ["api"], "gate": true}]}`

const planner = `[ $PHASE = plan ] && block PLAN '` + couponPlan + `'
`

// onBothQueues runs a scenario with Taskwarrior and with an empty manifest.
func onBothQueues(t *testing.T, scenario func(t *testing.T, p *project)) {
	t.Parallel()
	t.Run("taskwarrior", func(t *testing.T) { t.Parallel(); scenario(t, newProject(t)) })
	t.Run("manifest", func(t *testing.T) { t.Parallel(); scenario(t, newManifestProject(t)) })
}

// titles lists the tasks in the status, sorted, without the jobs that have none.
func (p *project) titles() string {
	p.tb.Helper()
	var titles []string
	for _, row := range p.status().Rows {
		if !strings.HasPrefix(row.Key, "job-") {
			titles = append(titles, row.Title)
		}
	}
	slices.Sort(titles)
	return strings.Join(titles, ", ")
}

func (p *project) addOwn(description string) string {
	p.tb.Helper()
	return strings.TrimSpace(p.tw(0, "add", "+cart", description).stdout)
}

func TestPlanGoesFromAGoalToLandedWork(t *testing.T) {
	onBothQueues(t, func(t *testing.T, p *project) {
		other := p.addOwn("Other work")
		p.agent(`[ $PHASE = plan ] && echo scribble >README.md 2>/dev/null
` + planner)
		waiting := p.tw(3, "plan", "Let", "customers use coupons")
		mentions(t, waiting.stdout, "1. Serve coupons", "+agent +web_api · needs 2", "references: model.txt, README.md:1", "+db +gate")
		mentions(t, waiting.stderr, "taskwarden approve job-1")
		mentions(t, p.prompt("", "plan", 1), "Let customers use coupons", "Other work")
		same(t, "tasks before acceptance", p.titles(), "Other work")
		same(t, "phases of the other task", p.phases(other), "")
		same(t, "README.md", p.read("README.md"), "# shop\n")

		// The same goal takes up the plan that waits.
		tasks := twJSON[[]taskw.Task](p, "plan", "--yes", "--json", "Let customers use coupons")
		same(t, "planning runs", p.phases(""), "plan")
		p.tw(3, "run", tasks[0].UUID, tasks[1].UUID, tasks[2].UUID)
		same(t, "what landed", strings.Join(p.landed(), " "), tasks[1].UUID+" "+tasks[0].UUID)
		p.heldFor(tasks[2].UUID, api.HoldGateStart)
		mentions(t, p.prompt(tasks[0].UUID, "implement", 1), "Use the model.", "references: model.txt", "api.txt", "It serves")
	})
}

func TestAFaultyPlanGoesBackToItsAgent(t *testing.T) {
	t.Parallel()
	p := newManifestProject(t)
	p.write("spec.md", "# Coupons\n\nTen percent off.\n\n## Acceptance Criteria\n\n- [ ] Totals shrink\n")
	p.agent(`[ $N -le 3 ] && block PLAN '{"tasks": [
 {"id": "a", "description": "A", "criteria": ["x"], "tags": ["agent"], "depends": ["b"]},
 {"id": "b", "description": "B", "criteria": ["x"], "tags": ["db"], "depends": ["a"], "references": ["nowhere.go"]}]}'
` + planner)
	mentions(t, p.tw(3, "plan", "--yes", "spec.md").stderr, "as a spec", "3 failed attempts", ". Reject with advice, or retry.", "taskwarden retry|reject|drop job-1")
	same(t, "tasks", p.titles(), "")
	mentions(t, p.prompt("", "plan", 2), "Ten percent off.", "a spec that is not in the working folder", `task "a" has no tag`, `cycle: task "a" → task "b" → task "a"`, `"nowhere.go"`, `"description":"B"`)
	p.tw(0, "plan", "--yes", "spec.md")
	same(t, "tasks", p.titles(), "Drop the old table, Model coupons, Serve coupons")
}

func TestChecklistImportsWithoutAnAgent(t *testing.T) {
	onBothQueues(t, func(t *testing.T, p *project) {
		const list = "# Launch\r\n\r\n## Cart\r\n1. [x] Done long ago\r\n2. [ ] Round totals\r\n   - criterion: no lost cent\r\n3. [ ] Drop prices $(touch pwned) project:x +gate\r\n"
		p.write("todo.md", "\ufeff"+list)
		tasks := twJSON[[]taskw.Task](p, "plan", "--yes", "--json", "todo.md")
		same(t, "tasks", p.titles(), "Drop prices $(touch pwned) project:x, Round totals")
		second := p.row(tasks[1].UUID)
		mentions(t, strings.Join(second.Tags, " ")+" "+second.Waits, "cart", "gate", "needs")
		same(t, "agents called", p.read(filepath.Join(p.notes, "calls")), "")

		p.write("todo.md", list+"4. [ ] Tell the team\r\n")
		mentions(t, p.tw(0, "plan", "--yes", "todo.md").stderr, "1 to add, 1 ticked, 2 in the queue already")
		same(t, "blocked tasks", p.status().Counts.Blocked, 2)

		p.write("bad.md", "- [ ] Fine\n- [ ] Loops\n  id: loop\n  depends: loop\n")
		mentions(t, p.tw(2, "plan", "--yes", "bad.md").stderr, "line 2 → line 2")
		omits(t, p.titles(), "Fine")
	})
}

func TestAChecklistThatGrowsAddsNoTaskTwice(t *testing.T) {
	onBothQueues(t, func(t *testing.T, p *project) {
		p.write("todo.md", "- [ ] One\n")
		p.tw(3, "plan", "todo.md")
		p.write("todo.md", "- [ ] One\n- [ ] Two\n")
		second := p.tw(0, "plan", "--yes", "--json", "todo.md")
		mentions(t, second.stderr, "job-1 waits with some of the same tasks")
		var tasks []taskw.Task
		must(t, json.Unmarshal([]byte(second.stdout), &tasks))
		p.tw(0, "done", tasks[0].UUID)
		mentions(t, p.tw(0, "plan", "--yes", "todo.md").stderr, "0 to add, 0 ticked, 1 in the queue already, 1 done since")
	})
}

func TestPlanRefusesWhatItCannotUse(t *testing.T) {
	t.Parallel()
	p := newManifestProject(t, `{"id": "tax-rates", "title": "Taxes", "status": "completed"}`)
	p.write("empty.md", "\n")
	p.write("binary.md", "\x00\xff")
	p.write("big.md", strings.Repeat("word ", 20000))
	for goal, says := range map[string]string{
		"missing.md": "no such file", "empty.md": "is empty", "binary.md": "not UTF-8", "big.md": "over 64 KiB", " ": "is empty", "job-9": "no job-9",
		"tax-rates": "has no plan that waits",
	} {
		mentions(t, p.tw(2, "plan", goal).stderr, says)
	}
	mentions(t, p.tw(2, "plan", "--checklist", "README.md").stderr, "has no item")
	same(t, "rows", len(p.status().Rows), 0)
	p.agent(`block PLAN '{"tasks": [], "notes": "It is there already."}'`)
	mentions(t, p.tw(0, "plan", "Add a README").stderr, "nothing to add. It is there already.")
}

func TestAPlanIsAddedWholeOrNotAtAll(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.agent(planner)
	// One supervisor sees both the refusal and the second try.
	p.start("run", "--continuous", "--tag", "none").prints("shop on main")
	hook := filepath.Join(p.home, ".task/hooks/on-add-picky")
	p.write(hook, "#!/bin/sh\nread -r task\nprintf '%s\\n' \"$task\"\ncase $task in *'old table'*) echo 'not that one'; exit 1 ;; esac\n")
	mentions(t, p.tw(1, "plan", "--yes", "Add coupons").stderr, "no task was added, and the plan waits as job-2", "not that one")
	same(t, "tasks", len(p.export()), 0)
	p.write(hook, "#!/bin/sh\ncat\n")
	mentions(t, p.tw(0, "approve", "job-2").stderr, "tasks added: 3")
	same(t, "tasks", len(p.export()), 3)
}

func TestPlanIsRejectedEditedAndAcceptedOnATerminal(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.agent(planner)
	editor := filepath.Join(p.root, "editor")
	p.write(editor, `#!/bin/sh
if grep -q nobody "$1"; then sed -i "s/'nobody'/'2'/; s/Model coupons/Model vouchers/" "$1"; else sed -i "s/^depends = \['2'\]/depends = ['nobody']/" "$1"; fi
`)
	term := p.terminal(120, 100, "EDITOR="+editor+" taskwarden plan 'Add coupons'")
	answer := func(question, text string) {
		t.Helper()
		term.until("ask "+question, func(shown string) bool { return strings.HasSuffix(strings.TrimSpace(shown), question) })
		term.enter(text)
		term.press("Enter")
	}
	answer("[l]ater:", "r")
	answer("your editor.\n>", "Make it smaller")
	answer("[l]ater:", "e")
	mentions(t, p.prompt("", "plan", 2), "Make it smaller", "The last plan", "Serve coupons")
	term.shows(`task "1" depends on "nobody"`)
	answer("[Y/n]", "y")
	term.shows("2. Model vouchers")
	same(t, "tasks before acceptance", p.titles(), "")
	answer("[l]ater:", "y")
	term.shows("tasks added: 3", "[exit 0]")
	same(t, "tasks", p.titles(), "Drop the old table, Model vouchers, Serve coupons")
}

func TestPlanIsEditedAndAcceptedOnTheScreen(t *testing.T) {
	t.Parallel()
	p := newManifestProject(t)
	p.agent(planner)
	term := p.terminal(120, 50, "EDITOR='sed -i s/Model.coupons/Remodel/' taskwarden")
	term.shows("idle")
	p.tw(3, "plan", "Add coupons")
	term.shows("Plan: Add coupons", "1 held", "idle")
	term.press("a")
	term.shows("Proposed: 3 tasks", "2. Model coupons", "criterion: It models", "files: api.txt")
	term.press("e")
	// The key to approve lights up once the dialog has been on show for a moment.
	term.shows("2. Remodel", " a  approve")
	term.press("a")
	term.shows("tasks added: 3")
	same(t, "tasks", p.titles(), "Drop the old table, Remodel, Serve coupons")
}

func TestPlanJoinsARunThatIsGoingOn(t *testing.T) {
	t.Parallel()
	findRaces(t)
	p := newProject(t)
	busy := p.add("Busy")
	p.agent(planner + `[ $PHASE = implement ] && mark busy && await go`)
	run := p.start("run", busy)
	p.reached("busy")
	p.tw(0, "plan", "--yes", "Add coupons")
	p.allow("go")
	same(t, "exit status", run.wait().exit, 0)
	same(t, "what landed", strings.Join(p.landed(), " "), busy)
	same(t, "tasks", len(p.export("status:pending")), 3)
}

func TestAnInterruptedPlanIsTakenUpAgain(t *testing.T) {
	t.Parallel()
	p := newManifestProject(t)
	p.agent(`[ $N = 1 ] && mark busy && sleep 1000
` + planner)
	first := p.start("plan", "Add coupons")
	p.reached("busy")
	first.signal(syscall.SIGINT)
	same(t, "exit status", first.wait().exit, 130)
	p.quiet()
	mentions(t, p.tw(0, "plan", "--yes", "job-1").stderr, "tasks added: 3")
	same(t, "tasks", p.titles(), "Drop the old table, Model coupons, Serve coupons")
}

func TestAPlanLeavesTheLastRunsReportAlone(t *testing.T) {
	t.Parallel()
	p := newManifestProject(t, `{"id": "A", "title": "Night work"}`)
	p.agent(planner)
	p.tw(0, "run")
	before := p.status().Run
	p.tw(3, "plan", "Add coupons")
	same(t, "the last run", p.status().Run.Why, before.Why)
	mentions(t, p.tw(0, "report").stdout, "Night work")
}

func TestAgentSplitsATaskThatIsTooBig(t *testing.T) {
	onBothQueues(t, func(t *testing.T, p *project) {
		big := p.addOwn("Rewrite it all")
		p.configure("[review]\nmin = 1\nself = false\n")
		p.agent(`case $TASK.$PHASE.$N in
` + big + `.implement.1) summary blocked '"split": [{"id": "a", "description": "One"}, {"description": "Two", "depends": ["` + big + `"]}]' ;;
` + big + `.implement.2) echo half >half.txt; summary blocked '"split": [{"id": "a", "description": "One"}, {"description": "Two", "depends": ["a"]}]' ;;
` + big + `.implement.3) summary completed '"notes": "The parts did it all."' ;;
esac`)
		p.tw(3, "run")
		mentions(t, p.prompt(big, "implement", 2), "cannot finish before")
		mentions(t, p.heldFor(big, api.HoldPlan), "split it into 2 tasks")
		parts := twJSON[[]taskw.Task](p, "plan", "--yes", "--json", big)
		same(t, "a part's tags", strings.Join(parts[0].Tags, " "), "agent cart")
		p.tw(0, "run")
		same(t, "what landed", strings.Join(p.landed(), " "), parts[0].UUID+" "+parts[1].UUID)
		mentions(t, p.prompt(parts[0].UUID, "implement", 1), "part of: Rewrite it all")
		mentions(t, p.prompt(big, "implement", 3), "was split into smaller ones")
		same(t, "the split task", p.row(big).State, api.StateDone)
		same(t, "half-done work landed", p.exists("half.txt"), false)
	})
}

func TestStatusWarnsOfALowPipelineAndCanRefillIt(t *testing.T) {
	t.Parallel()
	p := newManifestProject(t,
		`{"id": "A", "title": "Ready"}`, `{"id": "B", "title": "Later", "dependencies": ["A"]}`, `{"id": "C", "title": "Theirs", "status": "claimed", "claimedBy": "other"}`,
		`{"id": "D", "title": "Old", "status": "completed"}`, `{"id": "E", "title": "Given up", "status": "abandoned"}`)
	p.agent(planner)
	same(t, "the pipeline", *p.status().Pipeline, api.Pipeline{Available: 1, InProgress: 1, Blocked: 1, Completed: 1, Abandoned: 1, Threshold: 3, Low: true})
	unasked := p.tw(0, "status")
	mentions(t, unasked.stdout, "pipeline: 1 available (low: 3 wanted), 1 in progress, 0 held, 1 blocked, 1 completed, 1 abandoned")
	omits(t, unasked.stderr, "pipeline")

	p.configure("[pipeline]\nthreshold = 1\n")
	enough := p.tw(0, "status", "--plan")
	mentions(t, enough.stderr, "is not low")
	omits(t, enough.all(), "is low", "low:")
	same(t, "planning runs", p.phases(""), "")

	p.configure("[pipeline]\nthreshold = 2\ngoal = 'Follow the roadmap'\n")
	mentions(t, p.tw(0, "status").stderr, "warning: the pipeline is low (1 available, 2 wanted)")
	for range 2 {
		mentions(t, p.tw(3, "status", "--plan").stdout, "Serve coupons")
	}
	same(t, "planning runs", p.phases(""), "plan")
	mentions(t, p.prompt("", "plan", 1), "Follow the roadmap")
	same(t, "proposed tasks", p.status().Pipeline.Proposed, 3)
	omits(t, p.read(manifestPath), "coupons")
}

func TestTheScreenWarnsOfALowPipelineOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	omits(t, p.tw(0, "status").all(), "pipeline")
	p.configure("[pipeline]\nthreshold = 1\n")
	term := p.terminal(120, 30, "taskwarden")
	term.shows("the pipeline is low (0 available, 1 wanted)")
	p.add("Round totals")
	omits(t, term.shows("Round totals"), "pipeline")
}

func TestAContinuousRunPlansOnceWhenThePipelineIsLow(t *testing.T) {
	t.Parallel()
	p := newManifestProject(t)
	p.configure("[pipeline]\nplan = true\n")
	p.agent(planner)
	run := p.start("run", "--continuous", "--json")
	run.prints("held (plan)")
	same(t, "tasks", p.titles(), "")
	p.tw(0, "drop", "job-1")
	need.Eventually(t, "the run to wait", func() bool { return p.status().Run.Why == "waiting for tasks" })
	same(t, "planning runs", p.phases(""), "plan")

	p.addOwn("Something")
	need.Eventually(t, "a plan after the next task", func() bool { return p.status().Pipeline.Proposed == 3 })
	p.tw(0, "stop")
	for line := range strings.Lines(run.wait().stdout) {
		must(t, json.Unmarshal([]byte(line), new(api.Event)))
	}
	same(t, "tasks", p.titles(), "Something")
}
