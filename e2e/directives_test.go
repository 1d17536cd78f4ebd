package e2e_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"taskwarden/e2e/need"
	"taskwarden/e2e/target"
	"taskwarden/loop/api"
)

const (
	cartHead = "total() {\n"
	cartTail = "\techo 1\n}\n\nrefund() {\n"
	cartEnd  = "\techo 2\n}\n"
	cartCode = cartHead + cartTail + cartEnd

	inodeList = ".local/state/at-agent/inodes"
)

// cartWith is cartCode with a comment in each function. "" stands for none.
func cartWith(first, second string) string {
	comment := func(text string) string {
		if text == "" {
			return ""
		}
		return "\t## " + text + "\n"
	}
	return cartHead + comment(first) + cartTail + comment(second) + cartEnd
}

// cartAgent does what "Say ten" and "Say twenty" ask, and answers with what it sees.
const cartAgent = `case $PHASE in
implement)
	cp cart.sh "$NOTES/seen.$TASK"
	grep -q '^Say ten' "$PROMPT" && sed -i 's/echo 1$/echo 10/' cart.sh
	grep -q '^Say twenty' "$PROMPT" && sed -i 's/echo 2$/echo 20/' cart.sh
	summary ;;
answer) echo spoiled >>README.md; echo "It ends in: $(tail -n 1 cart.sh)"; exit 0 ;;
esac`

var bothDone = strings.NewReplacer("echo 1", "echo 10", "echo 2", "echo 20").Replace(cartCode)

// queueDirectives searches the tree, and returns what was queued.
func (p *project) queueDirectives(flags ...string) api.Harvest {
	p.tb.Helper()
	return twJSON[api.Harvest](p, append([]string{"directives", "--queue", "--discover=rg", "--json"}, flags...)...)
}

// changedCode is the status of the checkout, less the manifest.
func (p *project) changedCode() string {
	return p.git("status", "--porcelain", "--", ".", ":!docs/planning")
}

func directivesOnBothQueues(t *testing.T, scenario func(*testing.T, *project)) {
	t.Parallel()
	for name, open := range map[string]func(testing.TB) *project{
		"taskwarrior": newProject, "manifest": func(tb testing.TB) *project { return newManifestProject(tb) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := open(t)
			p.agent(cartAgent)
			scenario(t, p)
		})
	}
}

func TestDirectivesReportNeedsNoProject(t *testing.T) {
	t.Parallel()
	p := bareProject(t)
	must(t, os.RemoveAll(p.path(".git")))
	marked := cartWith("@agent Why \x1b[2Jone?", "@agent! Say twenty")
	p.write("cart.sh", marked)
	p.write("logo.png", "\x00\n// @agent in a picture\n")

	mentions(t, p.tw(0, "directives").stderr, "--discover=rg")
	dry := p.tw(0, "directives", "--discover=rg", "--dry-run")
	mentions(t, dry.stdout, "(@agent!)", "cart.sh:2 (question)", "cart.sh:6 (action)\n\nSay twenty\n", "| refund() {\n>")
	omits(t, dry.stdout, "\x1b", "picture")
	mentions(t, dry.stderr, "logo.png: it is binary", "nothing was changed")
	for _, wrong := range [][]string{{"cart.sh", "missing.sh"}, {"."}, {"--discover=find"}, {"--discover=args"}, {"--discover=rg", "cart.sh"}, {"--anyone"}, {"hook", "ed"}, {"--queue", "cart.sh"}} {
		p.tw(2, append([]string{"directives"}, wrong...)...)
	}
	same(t, "the file", p.read("cart.sh"), marked)

	must(t, os.Symlink(program(t), filepath.Join(p.root, "at-agent")))
	_, listed, _ := strings.Cut(dry.stdout, "\n## ")
	mentions(t, p.output(filepath.Join(p.root, "at-agent"), "--discover=args", "cart.sh")+"\n", listed, "have been removed")
	mentions(t, dry.stdout, "still in the files")
	same(t, "the file", p.read("cart.sh"), cartCode)
	saved, _ := filepath.Glob(filepath.Join(p.home, ".local/state/at-agent/reports/*"))
	same(t, "saved reports", len(saved), 1)
	mentions(t, p.read(saved[0]), "Say twenty")
	same(t, "the second report", p.tw(0, "directives", "cart.sh").stdout, "")
}

// The program runs as nobody, and sees the tree mounted at another path than its editor did.
func TestDirectivesInASandboxWithoutPrivilege(t *testing.T) {
	t.Parallel()
	need.Root(t)
	need.Program(t, "unshare")
	need.Program(t, "setpriv")
	p := bareProject(t)
	must(t, os.RemoveAll(p.path(".git")))
	marked, names := cartWith("@agent Why?", ""), []string{"mine", "secret", "shared", "sealed/mine"}
	for _, name := range names {
		p.write(name, marked)
	}
	p.write(filepath.Join(p.home, inodeList), p.output("stat", append([]string{"-c", "%i"}, names...)...)+"\n")
	p.output("sh", "-ec", `chown -R 65534 "$E2E_ROOT"; chown 0 secret shared sealed; chmod 600 secret; chmod 666 shared`)

	r := launch(t, p.command("unshare", "--mount", "sh", "-ec", `mount --bind . "$NOTES"; cd "$NOTES"; exec setpriv --reuid=65534 --regid=65534 --clear-groups taskwarden directives`)).wait()
	mentions(t, r.stderr, "secret: it cannot be read: permission denied", "written in place", "removed 3 directives")
	same(t, "the files", p.read("mine")+p.read("shared")+p.read("sealed/mine")+p.read("secret"), cartCode+cartCode+cartCode+marked)
	same(t, "the shared file's owner", p.output("stat", "-c", "%u", "shared"), "0")
	same(t, "the list", strings.TrimSpace(p.read(filepath.Join(p.home, inodeList))), p.output("stat", "-c", "%i", "secret"))
}

func TestDirectivesFromVim(t *testing.T) {
	t.Parallel()
	need.Program(t, "vim")
	p := bareProject(t)
	const name = "lib/it's a $(cart) 100%!.sh"
	p.commit(name, cartCode)
	p.write("unlisted.sh", cartWith("@agent! Not saved in vim", ""))
	p.write(filepath.Join(p.home, ".vimrc"), "set updatetime=50 noswapfile noesckeys\n"+p.tw(0, "directives", "hook", "vim").stdout)
	p.write(filepath.Join(p.home, inodeList), "1\n")

	term := p.terminal(100, 20, "vim lib/*")
	term.shows("total()")
	term.enter("o## @agent Why one?\r## Be brief.")
	term.press("Escape")
	term.enter(":w\r")
	term.shows("written")
	need.Eventually(t, "vim to list the file", func() bool { return p.read(filepath.Join(p.home, inodeList)) != "1\n" })

	fromBelow := p.command("taskwarden", "directives", "--json")
	fromBelow.Dir = p.path("lib")
	var harvest api.Harvest
	must(t, json.Unmarshal([]byte(launch(t, fromBelow).wait().stdout), &harvest))
	same(t, "directives", len(harvest.Directives), 1)
	same(t, "its file", harvest.Directives[0].File, filepath.Base(name))
	same(t, "its text", harvest.Directives[0].Text, "Why one?\nBe brief.")
	same(t, "the file", p.read(name), cartCode)
	same(t, "the entries", fmt.Sprint(strings.Fields(p.read(filepath.Join(p.home, inodeList)))), "[1]")
	term.until("reload the file", func(text string) bool {
		term.press("0")
		time.Sleep(100 * time.Millisecond) // vim looks at the file once it has been idle.
		return !strings.Contains(text, "Why one?")
	})
}

func TestDirectiveQuestionSeesUncommittedWork(t *testing.T) {
	directivesOnBothQueues(t, func(t *testing.T, p *project) {
		p.commit("cart.sh", cartCode)
		p.write("cart.sh", cartWith("@agent How does it end? project:other +tag", "")+"unfinished\n")
		same(t, "a dry run's job", p.queueDirectives("--dry-run").Directives[0].Job, api.KindQuestion)
		same(t, "rows after a dry run", len(p.status().Rows), 0)

		id := p.queueDirectives().Directives[0].Task
		same(t, "the title", p.row(id).Title, "How does it end? project:other +tag")
		p.tw(0, "run")
		same(t, "phases", p.phases(id), "answer")
		mentions(t, p.prompt(id, "answer", 1), "cart.sh:2", "| total() {")
		mentions(t, p.tw(0, "log", id).stdout, "answer: It ends in: unfinished")
		if p.exists(manifestPath) {
			mentions(t, p.read(manifestPath), "answer: It ends in: unfinished")
		} else {
			mentions(t, p.exportOne(id).notes(), "answer: It ends in: unfinished")
		}
		same(t, "the file", p.read("cart.sh"), cartCode+"unfinished\n")
		same(t, "changes", p.changedCode(), " M cart.sh")
		same(t, "commits", len(p.landed()), 0)
	})
}

func TestDirectiveActionsLand(t *testing.T) {
	directivesOnBothQueues(t, func(t *testing.T, p *project) {
		p.commit("cart.sh", cartCode)
		marked := cartWith("@agent! Say ten", "@agent! Say twenty")
		p.write("cart.sh", marked)
		p.write("draft.txt", "the user's own\n")
		queued := p.queueDirectives().Directives
		same(t, "the job", queued[0].Job, api.KindChange)

		p.write("cart.sh", marked)
		same(t, "the task of a directive that an editor saved again", p.queueDirectives().Directives[1].Task, queued[1].Task)
		p.tw(0, "run")
		same(t, "phases", p.phases(queued[0].Task), "implement self-review review review")
		same(t, "commits", len(p.landed()), 2)
		same(t, "the file", p.read("cart.sh"), bothDone)
		same(t, "changes", p.changedCode(), "?? draft.txt")
	})
}

func TestCommittedDirectivesDoNotBlockTheirLanding(t *testing.T) {
	directivesOnBothQueues(t, func(t *testing.T, p *project) {
		p.commit("cart.sh", cartWith("@agent! Say ten", "@agent! Say twenty"))
		queued := p.queueDirectives().Directives
		p.tw(0, "run", queued[0].Task)
		omits(t, p.read(filepath.Join(p.notes, "seen."+queued[0].Task)), "Say ten")
		same(t, "the file", p.read("cart.sh"), strings.Replace(cartCode, "echo 1", "echo 10", 1))
		mentions(t, p.git("show", "main:cart.sh"), "Say twenty")

		p.write("cart.sh", p.read("cart.sh")+"mine\n")
		p.tw(3, "run")
		mentions(t, p.heldFor(queued[1].Task, api.HoldCheckout), "cart.sh")
		p.write("cart.sh", strings.TrimSuffix(p.read("cart.sh"), "mine\n"))
		p.tw(0, "retry", queued[1].Task)
		p.tw(0, "run")
		same(t, "the file", p.read("cart.sh"), bothDone)
		same(t, "changes", p.changedCode(), "")
	})
}

func TestDirectiveActionMayDeleteItsFile(t *testing.T) {
	t.Parallel()
	p := newManifestProject(t)
	p.commit("cart.sh", cartWith("@agent! Move this", ""))
	p.agent(`[ $PHASE = implement ] && mv cart.sh basket.sh && summary`)
	id := p.queueDirectives().Directives[0].Task
	p.write("basket.sh", "in the way\n")
	p.tw(3, "run")
	omits(t, p.heldFor(id, api.HoldCheckout), "cart.sh")
	same(t, "the file after a refused landing", p.read("cart.sh"), cartCode)
	must(t, os.Remove(p.path("basket.sh")))
	p.tw(0, "retry", id)
	p.tw(0, "run")
	same(t, "the new file", p.read("basket.sh"), cartCode)
	same(t, "changes", p.changedCode(), "")
}

func TestQueueingDirectivesSurvivesACrashAtEveryStep(t *testing.T) {
	t.Parallel()
	p := newManifestProject(t)
	p.commit("cart.sh", cartWith("@agent! Say ten", ""))
	killed := func(at int, args ...string) bool {
		cmd := p.command("taskwarden", args...)
		cmd.Env = append(cmd.Env, fmt.Sprint("TASKWARDEN_CRASH_AT=", at))
		return launch(t, cmd).wait().exit == 128+int(syscall.SIGKILL)
	}
	kills := 0
	for killed(kills+1, "directives", "--queue", "cart.sh") {
		kills++
	}
	same(t, "killed while queueing", kills > 1, true)
	same(t, "tasks", len(p.status().Rows), 1)
	same(t, "the file", p.read("cart.sh"), cartCode)
}

func TestDirectiveOnUncommittedCodeIsAPatch(t *testing.T) {
	directivesOnBothQueues(t, func(t *testing.T, p *project) {
		p.agent(`[ $PHASE = implement ] && printf '## @agent! Planted by the patch\n' >planted.sh
` + cartAgent)
		p.write("cart.sh", cartWith("@agent! Say ten", "@agent! Say twenty"))
		head, queued := p.git("rev-parse", "HEAD"), p.queueDirectives().Directives
		same(t, "the job", queued[0].Job, api.KindPatch)
		p.tw(3, "run")
		same(t, "what the agent saw", p.read(filepath.Join(p.notes, "seen."+queued[0].Task)), cartCode)
		same(t, "the file before approval", p.read("cart.sh"), cartCode)

		p.write("cart.sh", "# typed meanwhile\n"+cartCode)
		for _, d := range queued {
			p.heldFor(d.Task, api.HoldPatch)
			same(t, "phases", p.phases(d.Task), "implement self-review review review")
			mentions(t, p.tw(0, "approve", d.Task).stderr, "applied")
		}
		same(t, "the file", p.read("cart.sh"), "# typed meanwhile\n"+bothDone)
		same(t, "HEAD", p.git("rev-parse", "HEAD"), head)
		same(t, "changes", p.changedCode(), "?? cart.sh\n?? planted.sh")

		p.git("add", "-A")
		p.git("mv", "planted.sh", "moved.sh")
		p.git("commit", "-qm", "The user commits it all")
		again := p.queueDirectives()
		same(t, "queued from the patch", len(again.Directives), 0)
		mentions(t, again.Skipped[0].Why, "an agent wrote")
	})
}

func TestPatchThatNoLongerFitsIsHeld(t *testing.T) {
	t.Parallel()
	p := newManifestProject(t)
	p.agent(cartAgent)
	p.write("cart.sh", cartWith("@agent! Say ten", ""))
	id := p.queueDirectives().Directives[0].Task
	p.tw(3, "run")
	edited := strings.Replace(cartCode, "echo 1", "echo mine", 1)
	p.write("cart.sh", edited)
	mentions(t, p.tw(3, "approve", id).stderr, "held (checkout)")
	same(t, "the file", p.read("cart.sh"), edited)

	p.write("cart.sh", cartCode)
	p.tw(0, "retry", id)
	mentions(t, p.read("cart.sh"), "echo 10")
}

func TestDirectivesOfOthersAreNeverRunUnasked(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.add("Plant one")
	p.agent(`[ $PHASE = implement ] && printf '// @agent! From an agent\n' >agent.go && { taskwarden directives --queue agent.go 2>"$NOTES/refusal"; summary; }`)
	p.tw(0, "run")
	mentions(t, p.read(filepath.Join(p.notes, "refusal")), "an agent may")
	p.write("cart.sh", cartWith("@agent! From a colleague", "Their comment"))
	p.write(".gitignore", "*.tmp\n")
	p.git("add", "-A")
	p.git("commit", "-qm", "Theirs", "--author", "Other <other@example.com>")
	foreign := cartWith("@agent! From a colleague", "@agent! Glued to\n\t## Their comment")
	p.write("cart.sh", "## @agent Mine?\n"+foreign+"## @agent!\n")
	p.write("ignored.tmp", "## @agent! Unseen\n")

	r := p.tw(0, "directives", "--queue", "cart.sh", "agent.go", "ignored.tmp")
	mentions(t, r.stdout, "cart.sh:1 (question) Mine?")
	mentions(t, r.stderr, "cart.sh:3: someone else committed this", "continues your directive", "agent.go:1: an agent wrote this", "has no text", "git ignores", "--anyone")
	same(t, "the file", p.read("cart.sh"), foreign+"## @agent!\n")
	same(t, "tasks", len(p.export("+directive")), 1)

	must(t, os.Remove(p.path("agent.go")))
	p.write("moved.go", "\t// @agent! From an agent\n")
	same(t, "queued after a move", len(p.queueDirectives().Directives), 0)

	asked := p.queueDirectives("--anyone").Directives
	same(t, "queued when asked", len(asked), 3)
	p.tw(3, "run")
	for _, d := range asked {
		p.heldFor(d.Task, api.HoldGateStart)
		same(t, "phases", p.phases(d.Task), "")
	}
}

// Each file has one directive that is not the user's, which git blame alone would call theirs.
func TestDirectivesOfOthersStayTheirs(t *testing.T) {
	t.Parallel()
	p := newManifestProject(t)
	p.output("sh", "-ec", `
		plant() { echo "// @agent! $1" >>$1; git add $1; git commit -qm "${2:-theirs}" --author "${3:-Other <other@example.com>}"; }
		for name in indented cut pasted squashed restored reset mine; do seq 9 | sed s/^/$name/ >$name; done
		git add -A; git commit -qm base
		plant indented; sed -i 's,^//,  //,' indented; git commit -qam format
		plant cut; tail -n 1 cut >>pasted; sed -i '$d' cut; git commit -qam move
		plant restored; sed -i '$d' restored; git commit -qam tidy; git checkout -q HEAD~ restored
		git commit -qm restore
		git checkout -qb side; plant squashed; git checkout -q main; git merge -q --squash side; git commit -qm squash; git branch -qD side
		plant amended "$(printf 'Work\n\nTask: 1')" "$(git log -1 --format='%an <%ae>')"; git commit -q --amend -m 'In my words'
		plant renamed
		plant reset; git reset -q HEAD~
		git checkout -q --detach; mv renamed elsewhere
		git config filter.short.clean 'head -n 1'; echo 'filtered filter=short' >.gitattributes
		seq 9 >filtered; git add filtered; echo '// @agent! filtered' >>filtered
		echo '// @agent! committed' >>mine; git commit -qm mine mine; echo '// @agent! typed' >>mine`)
	verdicts := func() (lines string) {
		harvest := p.queueDirectives("--dry-run")
		for _, d := range harvest.Directives {
			lines += "queued " + d.Text + "\n"
		}
		for _, s := range harvest.Skipped {
			same(t, "whether --anyone takes "+s.File, s.Foreign, true)
			lines += s.File + ": " + s.Why + "\n"
		}
		return lines
	}
	all := verdicts()
	same(t, "queued in\n"+all, strings.Count(all, "queued"), 2)
	mentions(t, all, "queued committed", "queued typed", "amended: an agent", "filtered: git cannot tell")
	for _, name := range []string{"indented", "pasted", "restored", "squashed", "reset", "elsewhere"} {
		mentions(t, all, name+": someone else")
	}

	p.write(".git/shallow", p.git("rev-parse", "HEAD")+"\n")
	mentions(t, verdicts(), "mine: this shallow clone", "queued typed")
}

func TestQueuedFileIsTheOneThatWasNamed(t *testing.T) {
	t.Parallel()
	p := newManifestProject(t)
	p.write("cart.sh", cartWith("@agent Not named", ""))
	p.write("lib/cart.sh", cartWith("@agent Named", ""))
	p.write("lib/deep/file", "")
	must(t, os.Symlink("lib/deep", p.path("link")))
	fromBelow := p.command("taskwarden", "directives", "--queue", "--dry-run", "../link/../cart.sh")
	fromBelow.Dir = p.path("lib")
	same(t, "what is queued", launch(t, fromBelow).wait().stdout, "lib/cart.sh:2 (question) Named\n")
}

func TestDirectivesOnTheScreen(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.agent(cartAgent)
	other := p.add("Not asked for now")
	term := p.terminal(140, 40, "taskwarden")
	term.shows("Not asked for now")
	term.press("@")
	term.shows("no @agent comments")

	p.write("cart.sh", cartWith("@agent! Say ten", ""))
	term.press("@")
	term.shows("cart.sh:2 (patch) Say ten", "run only directives")
	term.press("r")
	term.shows("is held: patch")

	p.write("cart.sh", cartWith("", "@agent How does it end?")+"unfinished\n")
	term.press("@")
	term.shows("cart.sh:6 (question) How does it end?")
	term.press("Escape")
	term.shows("╭ answer", "It ends in: unfinished")
	term.press("Escape")
	term.until("close the answer", func(text string) bool { return !strings.Contains(text, "╭ answer") })

	term.press("m")
	term.shows("Approve to apply it", " a  approve")
	term.press("a")
	need.Eventually(t, "the patch", func() bool { return strings.Contains(p.read("cart.sh"), "echo 10") })
	same(t, "the other task's phases", p.phases(other), "")
}

func TestContinuousRunTakesDirectivesAsTheyCome(t *testing.T) {
	t.Parallel()
	findRaces(t)
	p := newProject(t)
	p.agent(cartAgent)
	p.add("Warm up")
	p.commit("cart.sh", cartCode)
	run := p.start("run", "--continuous")
	run.prints("Warm up")
	p.write("cart.sh", cartWith("@agent! Say ten", "@agent How does it end?")+"unfinished\n")
	queued := p.queueDirectives().Directives
	run.prints("held (patch)")
	run.prints("It ends in: unfinished")
	p.tw(0, "approve", queued[0].Task)
	mentions(t, p.read("cart.sh"), "echo 10")
	p.tw(0, "stop")
	run.wait()
}

// BenchmarkTargetDirectiveSearch wants a search of 50,000 files to take at most 1.5 times as long as ripgrep's.
func BenchmarkTargetDirectiveSearch(b *testing.B) {
	need.Program(b, "rg")
	p := bareProject(b)
	p.write(".gitignore", "*.o\n*.log\n/dist/\nnode_modules/\n**/generated/**\n.env*\n*.py[cod]\n")
	for i := range 50_000 {
		content := strings.Repeat("\tif err := cart.Add(item); err != nil { // Mail a@example.com about it.\n", 10+i%100)
		if i%5000 == 0 {
			content += "// @agent Why?\n"
		}
		p.write(fmt.Sprintf("area%d/package%d/file%d.go", i%50, i%2000, i), content)
	}
	syscall.Sync()
	timed := func(name string, args ...string) time.Duration {
		began := time.Now()
		found := p.output(name, args...)
		took := time.Since(began)
		same(b, "files that "+name+" found", strings.Count(found, ".go"), 10)
		return took
	}
	var ours, theirs []time.Duration
	for range 9 {
		ours = append(ours, timed("taskwarden", "directives", "--discover=rg", "--dry-run"))
		theirs = append(theirs, timed("rg", "-l", "@agent"))
	}
	median := func(times []time.Duration) float64 {
		return slices.Sorted(slices.Values(times))[len(times)/2].Seconds() * 1000
	}
	b.ReportMetric(median(ours), "ms")
	b.ReportMetric(median(theirs), "rg-ms")
	target.AtMost(b, 1.5, median(ours)/median(theirs), "x-rg")
}
