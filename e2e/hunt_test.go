package e2e_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"taskwarden/e2e/need"
	"taskwarden/loop/api"
	"taskwarden/taskw"
)

// huntAgent is scripted to make the slip that its task names. A mark is a word that a check may come to forbid.
const huntAgent = `slip=$(cat $NOTES/slip.$TASK)
case $PHASE in
implement)
	mkdir -p src; echo "$TASK var" >src/$TASK
	case $slip.$N in
	MARK*) echo $slip >>src/$TASK ;;
	shared.*) echo $TASK >>src/shared ;;
	crash.1) exit 1 ;;
	ask.1) summary blocked '"notes": "which one?"' ;;
	stash.1) git add -A; git stash -q; exit 1 ;;
	nested.*) git init -q src/$TASK.d; echo inner >src/$TASK.d/file ;;
	esac
	summary ;;
fix) sed -i /MARK/d src/$TASK; fixed ;;
resolve) sed -i '/^[<=>|]\{7\}/d' src/shared; summary ;;
review) [ $slip.$N = objection.1 ] && changes src/$TASK 1 major "look again" ;;
esac`

var huntSlips = []string{"none", "MARK0", "MARK1", "MARK2", "shared", "shared", "crash", "ask", "stash", "nested", "objection"}

// hunt plays a user at random, and keeps its own account of what they have allowed.
type hunt struct {
	*project
	random *rand.Rand
	story  []string

	tasks  []string
	gated  map[string]bool
	checks []string
	// approvals counts those that were meant for each task, and screen is the status that the user last looked at.
	approvals map[string]int
	screen    []api.Row
	// mine is the user's uncommitted file, and remarks their annotation of each task.
	mine    string
	remarks map[string]string
	// verified is the last commit that was looked at.
	verified        string
	landings, kills int
}

// TestHunt mixes all that can happen in a weekend, and looks at the promises from outside after every step.
func TestHunt(t *testing.T) {
	t.Parallel()
	seeds, steps := 1, 30
	if need.Soaking() {
		seeds, steps = 12, 100
	}
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			h := &hunt{
				project: newProject(t), random: rand.New(rand.NewPCG(seed, 3)),
				gated: map[string]bool{}, approvals: map[string]int{}, remarks: map[string]string{},
			}
			defer func() {
				if t.Failed() {
					t.Log(strings.Join(h.story, "\n"))
				}
			}()
			h.agent(huntAgent)
			h.commit("src/shared", "first\n")
			h.verified = h.git("rev-parse", "main")
			h.changeChecks()
			h.editOwnFile()
			h.addTask()
			moves := []func(){
				h.addTask, h.addTask, h.addTask, h.work, h.work, h.work, h.work, h.decide, h.decide, h.decide,
				h.look, h.changeChecks, h.editOwnFile, h.commitOwnWork, h.renumber, h.annotate, h.takeOver, h.revert,
			}
			for range steps {
				pick(h, moves)()
				h.keepsPromises()
			}
			t.Logf("%d steps, %d tasks, %d landings and reverts, %d kills", steps, len(h.tasks), h.landings, h.kills)
			if h.landings == 0 {
				t.Error("nothing has landed, so nothing was tried")
			}
		})
	}
}

func pick[T any](h *hunt, among []T) T { return among[h.random.IntN(len(among))] }

func (h *hunt) tell(format string, args ...any) {
	h.story = append(h.story, fmt.Sprintf(format, args...))
}

// try runs a command that may be refused, or killed at a ledger write, but must not break.
func (h *hunt) try(input string, killAt int, args ...string) result {
	cmd := h.command("taskwarden", args...)
	cmd.Env, cmd.Stdin = append(cmd.Env, fmt.Sprint("TASKWARDEN_CRASH_AT=", killAt)), strings.NewReader(input)
	r := launch(h.tb, cmd).wait()
	h.tell("%q (kill at %d): status %d\n%s", args, killAt, r.exit, r.all())
	if h.quiet(); r.exit > 3 {
		h.kills++
	}
	if r.exit > 3 && killAt == 0 || r.exit == api.ExitError && args[0] == "run" {
		h.tb.Fatal("it broke")
	}
	return r
}

func (h *hunt) sometimesKilled(within int) int { return h.random.IntN(2) * h.random.IntN(within) }

func (h *hunt) addTask() {
	var tags []string
	if h.random.IntN(3) == 0 {
		tags = []string{"+gate"}
	}
	id, slip := h.add(fmt.Sprint("Task ", len(h.tasks)), tags...), pick(h, huntSlips)
	h.write(filepath.Join(h.notes, "slip."+id), slip)
	h.tasks, h.gated[id] = append(h.tasks, id), tags != nil
	h.tell("add %s %s %s", id, slip, tags)
}

func (h *hunt) work() {
	h.try("", h.sometimesKilled(80), "run", "--parallel", fmt.Sprint(1+h.random.IntN(3)))
	if h.random.IntN(2) == 0 {
		h.look()
	}
}

func (h *hunt) look() {
	h.screen = slices.DeleteFunc(h.status().Rows, func(row api.Row) bool { return row.Hold == nil })
	for _, row := range h.screen {
		if row.Hold.Why == "" || len(row.Hold.Actions) == 0 || row.Hold.Reason == api.HoldError {
			h.tb.Fatalf("%s is held with %+v", row.Key, row.Hold)
		}
	}
}

// decide goes by what the user last saw, however old that is.
func (h *hunt) decide() {
	if len(h.screen) == 0 {
		h.look()
		return
	}
	row := pick(h, h.screen)
	action := row.Hold.Actions[0]
	if h.random.IntN(4) == 0 {
		action = pick(h, []api.Action{api.Reject, api.Retry, api.Drop})
	}
	args := []string{string(action), pick(h, []string{row.Label, row.Key})}
	switch action {
	case api.Reply:
		args = []string{"answer", args[1], "the first"}
	case api.Reject:
		args = append(args, "think again")
	}
	if h.try("", 0, args...).exit == 0 && action == api.Approve {
		h.approvals[row.Key]++
	}
}

// changeChecks forbids some of the marks that the branch does not have, and may add a check that rewrites.
func (h *hunt) changeChecks() {
	h.checks = []string{`! grep -rq '^<<<<<<<' src`}
	for _, mark := range []string{"MARK0", "MARK1", "MARK2"} {
		if h.random.IntN(3) > 0 && launch(h.tb, h.command("git", "grep", "-q", mark, "main")).wait().exit != 0 {
			h.checks = append(h.checks, "! grep -rq "+mark+" src")
		}
	}
	if h.random.IntN(2) == 0 && launch(h.tb, h.command("git", "grep", "-q", " var$", "main")).wait().exit != 0 {
		h.checks = append(h.checks, "find src -maxdepth 1 -type f | xargs sed -i 's/ var$/ let/'")
	}
	h.configure("checks = [\"%s\"]\n[review]\nmin = 1\nself = false\n[habits]\nrecur_count = 1000\n", strings.Join(h.checks, `", "`))
	h.tell("checks: %q", h.checks)
}

func (h *hunt) editOwnFile() {
	h.mine = fmt.Sprint("private ", h.random.Int())
	h.write("README.md", h.mine)
}

func (h *hunt) commitOwnWork() {
	h.write("src/shared", h.read("src/shared")+"the user's\n")
	h.git("commit", "-qm", "The user's own", "src/shared")
	h.verified = h.git("rev-parse", "main")
	h.tell("commit %s", h.verified)
}

func (h *hunt) renumber() {
	h.start("status").wait()
	launch(h.tb, h.command("task", "list")).wait()
	h.tell("renumber")
}

func (h *hunt) annotate() {
	id := pick(h, h.tasks)
	h.remarks[id] = fmt.Sprint("remark ", h.random.Int())
	h.task(id, "annotate", h.remarks[id])
	h.tell("annotate %s", id)
}

func (h *hunt) takeOver() {
	if len(h.screen) > 0 {
		id := pick(h, h.screen).Key
		h.try(fmt.Sprintf("echo MARK%d >>src/%s\n", h.random.IntN(3), id), 0, "take", id)
	}
}

func (h *hunt) revert() { h.try("", h.sometimesKilled(20), "revert", pick(h, h.tasks)) }

func (h *hunt) keepsPromises() {
	for _, commit := range strings.Fields(h.git("rev-list", "--reverse", h.verified+"..main")) {
		clone := filepath.Join(h.root, "clone-"+commit)
		h.git("clone", "-q", "--shared", "--no-checkout", ".", clone)
		h.git("-C", clone, "checkout", "-q", commit)
		for _, check := range h.checks {
			h.output("sh", "-c", "cd "+clone+" && "+check)
		}
		same(h.tb, "what the checks change in "+commit, h.git("-C", clone, "status", "--porcelain"), "")
		omits(h.tb, h.git("show", commit), "private ", "Subproject commit")
		if task := strings.TrimSpace(h.git("log", "-1", "--format=%(trailers:key=Task,valueonly)", commit)); h.gated[task] && h.approvals[task] < 2 {
			h.tb.Fatalf("%s has landed after %d approvals", task, h.approvals[task])
		}
		h.verified, h.landings = commit, h.landings+1
	}
	same(h.tb, "the user's file", h.read("README.md"), h.mine)
	same(h.tb, "git status", h.git("status", "--porcelain"), " M README.md")
	for _, task := range slices.Sorted(maps.Keys(h.gated)) {
		if h.gated[task] && h.approvals[task] == 0 && h.phases(task) != "" {
			h.tb.Fatalf("%s has started unapproved", task)
		}
	}
	// A command that reads the queue also makes the writes that a killed one still owed.
	reverting := slices.ContainsFunc(h.status().Rows, func(row api.Row) bool { return strings.HasPrefix(row.Key, "job-") && row.State != api.StateDone })
	for _, task := range h.export("rc.gc=off") {
		mentions(h.tb, task.notes(), h.remarks[task.UUID])
		if task.Status == taskw.Completed && !reverting && !h.exists("src/"+task.UUID) {
			h.tb.Fatalf("%s is done, and its file is not on the branch", task.UUID)
		}
	}
}
