package e2e_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"taskwarden/e2e/need"
	"taskwarden/loop/api"
	"taskwarden/taskw"
)

func TestTaskLandsAsOneCommit(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	id := p.add("Round totals; $(touch pwned) `and` project:other +x")
	p.task(id, "annotate", "Mind the refunds")
	p.configure(`notes = "Use pnpm."` + "\nchecks = [\"echo litter >litter.txt\"]")
	p.agent(`case $PHASE in
		implement) echo one >one.txt; git add -A; git commit -qm mine; echo two >two.txt; summary completed '"commitMessage": "Round totals\n\nWhy.\nTask: forged"' ;;
		review) echo edit >reviewer.txt; approve ;;
		esac`)
	p.tw(0, "run")

	same(t, "phases", p.phases(id), "implement self-review review review")
	mentions(t, p.prompt(id, "implement", 1), "$(touch pwned) `and` project:other +x", "Mind the refunds", "Use pnpm.")
	mentions(t, p.prompt(id, "review", 2), "+two")
	same(t, "the commit", p.git("log", "-1", "--format=%an|%B"), "Test User|Round totals\n\nWhy.\n\nTask: "+id)
	same(t, "its files", p.git("show", "--name-only", "--format="), "one.txt\ntwo.txt")
	same(t, "commits", p.git("rev-list", "--count", "main"), "2")
	same(t, "git status", p.git("status", "--porcelain"), "")
	task := p.exportOne(id)
	same(t, "status", task.Status, taskw.Completed)
	mentions(t, task.notes(), p.git("rev-parse", "main"))
	mentions(t, p.tw(0, "log", id[:8]).stdout, "── implement · command/scripted", "── review 2", "landed")
	same(t, "kept trees", p.git("for-each-ref", "refs/taskwarden"), "")
	p.quiet()
}

func TestLongQueueBesideTheUser(t *testing.T) {
	need.Soak(t)
	t.Parallel()
	p := newProject(t)
	ids := p.addMany(48, true)
	others := []string{p.add("Another project's", "project:shopping"), p.add("Not for agents", "-agent"), p.add("Unsorted", "+in"), p.add("Delegated", "+waiting")}
	p.task(others[1], "modify", "-agent")
	edited := p.add("The user's own", "project:home")
	p.commit("staged.txt", "committed\n")
	p.write("staged.txt", "staged\n")
	p.git("add", "staged.txt")
	p.write("README.md", "# edited\n")
	p.write("untracked.txt", "mine\n")
	before := fmt.Sprint(p.export(others...), p.git("status", "--porcelain"), p.git("diff"), p.git("diff", "--cached"))

	run, edits := p.start("run"), 0
	for ; !run.ended(); edits++ {
		p.task(edited, "modify", fmt.Sprint("+edit", edits))
	}
	if r := run.wait(); r.exit != 0 {
		t.Fatalf("status %d:\n%s", r.exit, r.all())
	}

	same(t, "commits", strings.Join(p.landed(), " "), strings.Join(ids, " "))
	same(t, "tasks done", len(p.export("status:completed")), 48)
	same(t, "tasks", len(p.export()), 48+len(others)+1)
	same(t, "the user's edits, and +agent", len(p.exportOne(edited).Tags), edits+1)
	same(t, "what was not ours", fmt.Sprint(p.export(others...), p.git("status", "--porcelain"), p.git("diff"), p.git("diff", "--cached")), before)
	if first, last := len(p.prompt(ids[10], "implement", 1)), len(p.prompt(ids[47], "implement", 1)); first != last {
		t.Errorf("the prompt grew from %d to %d bytes", first, last)
	}
}

func TestFailedCheckAndCommentGetFixed(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	id := p.add("Sum")
	p.configure(`checks = ["if [ -e BROKEN ]; then echo 'error: sum is off'; exit 1; fi"]`)
	p.agent(`case $PHASE.$N in
		implement.1) echo 1 >sum.txt; touch BROKEN; summary ;;
		fix.1) rm BROKEN; summary ;;
		review.1) changes sum.txt 1 major "should be 2" ;;
		fix.2) echo 2 >sum.txt; fixed ;;
		review.2) block REVIEW '{"verdict": "approve", "comments": [{"file": "sum.txt", "line": 1, "severity": "nit", "text": "name it"}]}' ;;
		esac`)
	p.tw(0, "run")
	same(t, "phases", p.phases(id), "implement self-review fix review fix review")
	mentions(t, p.prompt(id, "fix", 1), "error: sum is off", "Full log: ")
	mentions(t, p.prompt(id, "fix", 2), "1. [major] sum.txt:1: should be 2")
	mentions(t, p.prompt(id, "review", 2), "should be 2", "mended")
	same(t, "what landed", p.git("show", "main:sum.txt"), "2")
	mentions(t, p.exportOne(id).notes(), "nit: sum.txt:1: name it")
}

func TestFlakyCheckIsReported(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	id := p.add("Flake")
	p.configure(`checks = ["[ ! -e work ] || [ -e $NOTES/tried ] || { touch $NOTES/tried; echo 'error: timing'; exit 1; }"]`)
	p.agent(`[ $PHASE = implement ] && touch work`)
	mentions(t, p.tw(0, "run").stdout, "flaky")
	mentions(t, p.prompt(id, "review", 1), "Flaky check", "error: timing")
}

func TestCheckThatMendsTheTreeDoesNotPass(t *testing.T) {
	t.Parallel()
	for name, checks := range map[string]string{
		"at its second try": `["[ ! -e BROKEN ] || { rm BROKEN; exit 1; }"]`,
		"and never settles": `["echo more >>BROKEN"]`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t)
			id := p.add("Break it")
			p.configure("attempts = 1\nchecks = %s", checks)
			p.agent(`[ $PHASE = implement ] && touch BROKEN`)
			p.tw(3, "run")
			p.heldFor(id, api.HoldAttempts)
			same(t, "commits", len(p.landed()), 0)
		})
	}
}

func TestWhatACheckMakesOfTheTreeIsCheckedAndLands(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.write("untouched.js", "var old\n")
	p.write("cart.copy", "stale\n")
	p.commit("cart.js", "let sum\n")
	p.configure(`checks = ["sed -i s/var/let/ *.js; cp cart.js cart.copy; date +%%N >coverage.out; mktemp junk.XXXX", "[ ! -e api.proto ] || cp api.proto api.gen", "! grep var cart.js"]`)
	p.implements(`echo var total >cart.js; echo message >api.proto; summary`)
	p.add("Rename sum")
	p.tw(0, "run")
	same(t, "what landed", p.git("show", "--name-only", "--format=")+"\n"+p.read("cart.js"), "api.gen\napi.proto\ncart.copy\ncart.js\nlet total\n")
}

func TestChangeThatMakesACheckFlakyHasNotPassed(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.configure(`attempts = 1` + "\n" + `checks = ["[ ! -e work ] || { echo >>$NOTES/runs; [ $(($(wc -l <$NOTES/runs) %% 2)) = 0 ]; }"]`)
	p.implements("touch work")
	id := p.add("Race")
	p.tw(3, "run")
	p.heldFor(id, api.HoldAttempts)
}

func TestCheckThatWasAddedMeanwhileRunsBeforeTheLanding(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.agent(`[ $PHASE = review ] && { mark reviewing; await edited; }`)
	id := p.add("Work")
	p.configure("attempts = 1")
	run := p.start("run")
	p.reached("reviewing")
	p.configure("attempts = 1\nchecks = [\"! ls *.txt\"]")
	p.allow("edited")
	same(t, "exit status", run.wait().exit, 3)
	mentions(t, p.heldFor(id, api.HoldAttempts), "! ls")
}

func TestRunawayCheckEndsAtTheMemoryBound(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.configure("checks = [%q]\n[sandbox]\nmemory = \"64m\"", `perl -e '$x = "a" x (shift); sleep 600' 100000000`)
	mentions(t, p.start("check").wait().all(), "it took over 64 MiB of memory (sandbox.memory)")
}

func TestPickOrder(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.configure("[review]\nmin = 0\nself = false")
	low, plain, due, high := p.add("low", "priority:L"), p.add("medium", "priority:M"), p.add("due", "priority:M", "due:yesterday"), p.add("high", "priority:H")
	started, sub := p.add("started", "priority:L"), p.add("subproject", "project:shop.cart", "priority:H", "depends:"+low)
	p.add("later", "priority:H", "wait:tomorrow")
	p.add("undecided", "priority:H", "+think")
	p.task(started, "start")
	mentions(t, p.tw(0, "run", "--max-tasks", "2").stdout, "reached --max-tasks 2")
	same(t, "commits at the limit", len(p.landed()), 2)
	p.tw(0, "run")
	if got, want := p.landed(), []string{started, high, due, plain, low, sub}; !slices.Equal(got, want) {
		t.Fatalf("order %v, want %v", got, want)
	}
	same(t, "phases without reviews", p.phases(low), "implement")
}

func TestRunSelectsTasks(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	tagged, high, named := p.add("tagged", "+cart"), p.add("high", "priority:H"), p.add("named")
	blocked := p.add("blocked", "depends:"+p.add("left"))
	p.tw(0, "run", "--tag", "cart")
	p.tw(0, "run", "--priority", "h")
	p.tw(0, "run", named[:8])
	mentions(t, p.tw(3, "run", blocked).stderr, "needs")
	same(t, "commits", strings.Join(p.landed(), " "), tagged+" "+high+" "+named)
}

func TestExplainedEmptyChangeClosesWithoutCommit(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	id := p.add("Find the leak")
	p.agent(`[ $PHASE = implement ] && summary completed '"notes": "There is no leak."'`)
	p.tw(0, "run")
	mentions(t, p.prompt(id, "review", 1), "There is no leak.")
	same(t, "commits", len(p.landed()), 0)
	same(t, "status", p.exportOne(id).Status, taskw.Completed)
	mentions(t, p.exportOne(id).notes(), "There is no leak.")
}

func TestRedBasePaysNoAgent(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.configure(`checks = ["if [ -e BROKEN ]; then echo 'error: it was red'; exit 1; fi"]`)
	p.commit("BROKEN", "")
	id := p.add("Feature", "priority:H")
	mentions(t, p.tw(3, "run").stderr, "error: it was red", "--red-base", "--mend-base")
	same(t, "phases", p.phases(id), "")
	mentions(t, p.tw(1, "doctor").stdout, "error: it was red")

	p.agent(`[ $PHASE = implement ] && grep -q 'it was red' "$PROMPT" && rm BROKEN && summary`)
	p.tw(0, "run", "--mend-base")
	same(t, "commits", len(p.landed()), 2)
	same(t, "the second", p.landed()[1], id)

	p.commit("BROKEN", "")
	anyway := p.add("Anyway")
	p.agent(`[ $PHASE = fix ] && rm BROKEN`)
	p.tw(0, "run", "--red-base")
	same(t, "phases on a red base", p.phases(anyway), "implement self-review fix review review")
}

func TestManifestRunLeavesACleanCheckout(t *testing.T) {
	t.Parallel()
	p := newManifestProject(t,
		`{"id": "b", "title": "Second", "status": "available", "dependencies": ["a"], "theirs": 1}`,
		`{"id": "a", "title": "First", "status": "available"}`,
		`{"id": "c", "title": "Taken", "status": "claimed", "claimedBy": "other"}`)
	p.agent(`[ $PHASE = implement ] && echo '{}' >` + manifestPath + ` && taskwarden note 'half way'`)
	p.tw(0, "run")
	same(t, "commits", strings.Join(p.landed(), " "), "a b")
	same(t, "git status", p.git("status", "--porcelain"), "")
	same(t, "completed in the first commit", strings.Count(p.git("show", "main~:"+manifestPath), `"completed"`), 1)
	mentions(t, p.read(manifestPath), `"theirs": 1`, `"claimedBy": "other"`)
	same(t, "done", p.status().Counts.Done, 2)
}

func TestChangeThatPassesOnlyOnWhatAFailedTryLeftHasNotPassed(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.commit(".gitignore", "build\n")
	p.configure(`attempts = 1` + "\n" + `checks = ["[ ! -e work ] || [ -d build ] || { mkdir build; touch build/out; exit 1; }"]`)
	p.implements("touch work")
	id := p.add("Need a build")
	p.tw(3, "run")
	p.heldFor(id, api.HoldAttempts)
}
