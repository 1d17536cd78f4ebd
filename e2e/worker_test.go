package e2e_test

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"taskwarden/e2e/need"
	"taskwarden/loop/api"
)

func manifestOf(tb testing.TB, ids ...string) *project {
	var tasks []string
	for _, id := range ids {
		id, tag, _ := strings.Cut(id, "+")
		tasks = append(tasks, fmt.Sprintf(`{"id": %q, "title": "Task %[1]s", "status": "available", "tags": [%s]}`, id, strings.TrimPrefix(`"`+tag+`"`, `""`)))
	}
	return newManifestProject(tb, tasks...)
}

const briefCycle = "review.min = 1\nreview.self = false\n"

// The suite that every kind of worker passes: all of a task's life, and what may and may not travel.
func TestWorkerDoesAllOfTheWork(t *testing.T) {
	onEveryKind(t, "pipe", func(t *testing.T, kind string) {
		p := manifestOf(t, "a", "b+landgate")
		f := p.farSide(kind).list("slots = 2")
		const unnamed, named = "ghp_aB3aB3aB3aB3aB3aB3aB3aB3aB3aB3aB3aB3", "npm_xY7xY7xY7xY7xY7xY7xY7xY7xY7xY7xY7xY7"
		p.env = append(p.env, "DEPLOY_TOKEN="+unnamed, "NPM_TOKEN="+named)
		p.write(".gitignore", "installed\n.env*\n")
		p.commit("tests/old_test.sh", "test -e installed && test ! -e BROKEN || { echo 'it is broken'; exit 1; }\n")
		p.git("tag", "-am", "One", "v1")
		p.git("remote", "add", "origin", "https://me:"+unnamed+"@git.example.com/shop.git")
		p.write(".env", "KEY="+unnamed+"\n")
		p.write(".env.test", "lent\n")
		p.write(".git/hooks/commit-msg", "#!/bin/sh\n# "+unnamed+"\necho \"Hook-Home: $HOME\" >>\"$1\"\n")
		p.configure(briefCycle + `checks = ["for t in tests/*.sh; do sh $t || exit; done"]
			workspace = { setup = ["touch installed"], copy = [".env.test"] }
			sandbox.env = ["NPM_TOKEN"]`)
		p.agent(`case $TASK.$PHASE in
			a.implement)
				echo "$(cat .env.test .env 2>/dev/null) $NPM_TOKEN [$DEPLOY_TOKEN] $(git describe)" >$NOTES/given
				touch BROKEN a.txt; echo 'test -e a.txt' >tests/a_test.sh
				taskwarden check >$NOTES/checked 2>&1
				taskwarden note 'half done' && taskwarden add +docs +gate 'A follow-up' >$NOTES/added
				echo 'said while working'; mark working; await seen; summary ;;
			a.fix) cat $(grep -o '/[^ ]*\.log' $PROMPT | head -n 1) >$NOTES/log; rm BROKEN; summary ;;
			esac`)
		run := p.start("run")
		p.reached("working")
		same(t, "the worker of a running task", p.row("a").Worker, "box")
		need.Eventually(t, "the live transcript", func() bool { return strings.Contains(p.tw(0, "log", "a").stdout, "said while working") })
		p.allow("seen")
		r := run.wait()
		same(t, "exit status of "+r.all(), r.exit, api.ExitPerson)
		mentions(t, r.stdout, "implement · command/scripted · on box", "fails without the change")
		same(t, "what the agent was given", p.read(p.notes+"/given"), "lent "+named+" [] v1\n")
		mentions(t, p.read(p.notes+"/checked"), "it is broken")
		mentions(t, p.read(p.notes+"/log"), "it is broken")
		mentions(t, p.read(manifestPath), "A follow-up")
		mentions(t, p.prompt("a", "fix", 1), "half done")

		// The person's edit is checked and reviewed there, on top of what has landed.
		p.heldFor("b", api.HoldGateLand)
		if kind == "pipe" {
			mentions(t, p.tw(0, "gc").all(), "the copy on box stays: it has an open task")
		}
		take := p.command("taskwarden", "take", "b")
		take.Stdin = strings.NewReader("cat b.txt; echo by hand >hand.txt; echo aside >&2\n")
		taken := launch(t, take).wait()
		mentions(t, taken.stdout, "b\n")
		mentions(t, taken.stderr, "aside")
		p.tw(0, "retry", "b")
		p.tw(api.ExitPerson, "run", "b")
		p.tw(0, "approve", "b")
		p.tw(0, "run", "b")
		same(t, "the landings", strings.Join(p.landed(), ""), "ab")
		same(t, "the person's edit", p.git("show", "main:hand.txt"), "by hand")
		same(t, "git fsck", p.git("fsck", "--no-dangling", "--strict"), "")
		home := map[string]string{"here": p.home, "kubernetes": "/root"}[kind]
		if home == "" {
			home = f.home
		}
		mentions(t, p.git("log", "-1", "--format=%B"), "Hook-Home: "+home)
		for _, job := range twJSON[api.Report](p, "report", "--json", "--since", "yesterday").Jobs {
			if i := slices.IndexFunc(job.Timeline, func(span api.Span) bool { return span.Worker != "box" }); i >= 0 {
				t.Errorf("a span ran elsewhere: %+v", job.Timeline[i])
			}
		}
		if evidence := p.tw(0, "evidence", "a").stdout; kind == "kubernetes" {
			mentions(t, evidence, "The worker box has no private view")
		} else if omits(t, evidence, "no private view"); os.Geteuid() == 0 {
			mentions(t, evidence, "git describe")
		}
		same(t, "files there with a credential", launch(t, p.command("grep", "-rlF", "-e", unnamed, "-e", named, f.home)).wait().stdout, "")
		f.leavesNothing()
	})
}

func TestWorkerChecksTheTrain(t *testing.T) {
	onEveryKind(t, "", func(t *testing.T, kind string) {
		p := manifestOf(t, "x", "a", "b")
		f := p.farSide(kind).list("slots = 3")
		// The head's second check ends only once the next has been checked on top of it.
		p.write(p.notes+"/check", `case $(ls | grep '^.$' | tr -d '\n') in ax) until [ -e $NOTES/behind ]; do sleep 0.02; done ;; abx) : >$NOTES/behind ;; esac`)
		p.configure(briefCycle + `checks = ["sh $NOTES/check"]`)
		p.agent(`case $TASK.$PHASE in
			*.implement) touch $TASK; summary ;;
			[ab].review) mark reviews.$TASK; await go.$TASK ;;
			x.review) await reviews.a; await reviews.b ;;
			esac`)
		run := p.start("run")
		run.prints("landed as")
		p.allow("go.a")
		run.prints("rebased onto")
		p.allow("go.b")
		same(t, "exit status", run.wait().exit, 0)
		same(t, "the order of the landings", strings.Join(p.landed(), ""), "xab")
		f.leavesNothing()
	})
}

func (p *project) commitNoise(size int) {
	noise := make([]byte, size)
	_, _ = rand.Read(noise)
	p.commit("noise", "x"+string(noise))
}

func TestWorkerGetsOnlyTheObjectsThatItLacks(t *testing.T) {
	t.Parallel()
	p := manifestOf(t, "a", "b")
	f := p.farSide("pipe")
	const size = 400_000
	p.commitNoise(size)
	p.git("checkout", "-qb", "private")
	p.commit("private.txt", "not for workers\n")
	p.git("checkout", "-q", "main")
	p.configure(briefCycle)
	p.agent(`git cat-file -e ` + p.git("rev-parse", "private:private.txt") + ` 2>/dev/null && mark leaked`)
	p.addWorker("box", f.command("sh", "-c", "tee $NOTES/sent | taskwarden worker | tee $NOTES/received"))
	for _, run := range []struct {
		task        string
		least, most int
	}{{"a", size, size * 5 / 4}, {"b", 0, size / 4}} {
		p.tw(0, "run", run.task)
		sent, received := p.read(p.notes+"/sent"), p.read(p.notes+"/received")
		if len(sent) < run.least || len(sent) > run.most || len(received) > size/2 {
			t.Errorf("for %s, %d bytes went and %d came", run.task, len(sent), len(received))
		}
	}
	same(t, "another branch has travelled", p.exists(p.notes+"/leaked"), false)
	mentions(t, p.tw(0, "gc").all(), "the copy on box is gone")
	same(t, "what gc has left there", p.output("find", f.home+"/.local/state/taskwarden/workers-v1", "-mindepth", "2"), "")
}

// The supervisor cannot know the password, and a hold must not keep the worker from getting the mended file.
func TestWorkerGuardsItsOwnCredentialsAndGetsMendedFiles(t *testing.T) {
	need.Soak(t)
	t.Parallel()
	p := manifestOf(t, "a")
	const password = "plum-Tr33-lantern-91"
	p.addWorker("box", p.farSide("pipe").command("DB_PASSWORD="+password, "taskwarden", "worker"))
	p.commit(".gitignore", "lent\n")
	p.write("lent", "old\n")
	p.configure(briefCycle + "checks = ['cat lent >$NOTES/lent']\nworkspace.copy = ['lent']\nsandbox.env = ['DB_PASSWORD']")
	p.agent(`case $PHASE in
		implement) echo "connect $DB_PASSWORD" >db.txt; summary ;;
		fix) echo connect >db.txt; summary ;;
		esac`)
	run := p.start("run", "--continuous", "--no-debt-sweep")
	need.Eventually(t, "a hold or a landing", func() bool { return len(p.landed()) > 0 || p.row("a").Hold != nil })
	mentions(t, p.tw(0, "evidence", "a").stdout, "one of your own credentials to db.txt")
	mentions(t, p.prompt("a", "review", 1), "+connect ")
	omits(t, p.prompt("a", "review", 1), password)
	p.write("lent", "new\n")
	p.tw(0, "reject", "a", "Leave the password out")
	run.prints("landed as")
	same(t, "what has landed", p.git("show", "main:db.txt"), "connect")
	same(t, "what the last check was lent", p.read(p.notes+"/lent"), "new\n")
	p.tw(0, "stop")
	run.wait()
}

func TestWorkerHandsEditsBackWhenTheTerminalIsClosed(t *testing.T) {
	onEveryKind(t, "", func(t *testing.T, kind string) {
		p := manifestOf(t, "a+landgate")
		f := p.farSide(kind).list("")
		p.configure(briefCycle)
		p.tw(api.ExitPerson, "run")
		shell := p.terminal(100, 30, "taskwarden take a")
		shell.enter("echo by hand >hand.txt; : >$NOTES/edited\n")
		p.reached("edited")
		shell.tmux("kill-server")
		f.leavesNothing()
		p.tw(0, "retry", "a")
		p.tw(api.ExitPerson, "run")
		p.tw(0, "approve", "a")
		p.tw(0, "run")
		same(t, "the person's edit", p.git("show", "main:hand.txt"), "by hand")
	})
}

func TestWorkerOfAnotherVersionIsReplacedByTheDoctor(t *testing.T) {
	need.Soak(t)
	t.Parallel()
	need.Program(t, "tmux")
	for name, c := range map[string]struct{ script, verdict string }{
		"another protocol": {`printf '\ntaskwarden-worker 0.1 older\n'; cat >/dev/null`, "whose protocol 0.1 does not fit"},
		"the same protocol": {program(t) + ` worker | { read -r _; read -r name protocol _; printf '\n%s %s older\n' $name $protocol; exec cat; }`,
			"though the two can work together"},
	} {
		t.Run(name, func(t *testing.T) {
			p := manifestOf(t, "a")
			f := p.farSide("ssh").list("")
			old := f.home + "/.local/share/taskwarden/bin/taskwarden"
			p.write(old, "#!/bin/sh\n"+c.script+"\n")
			for _, try := range [][2]string{{"n", c.verdict}, {"y", "box: it has this version"}} {
				term := p.terminal(250, 50, "taskwarden doctor; echo status $?; cat")
				term.shows("box lacks taskwarden", "[y/N]")
				term.press(try[0], "Enter")
				term.shows(try[1], "status ")
				same(t, "the old program is still there", strings.HasPrefix(p.read(old), "#!"), try[0] == "n")
			}
		})
	}
}

func TestWorkerOverSSHIsSetUpByTheDoctor(t *testing.T) {
	t.Parallel()
	need.Program(t, "tmux")
	p := manifestOf(t, "a")
	f := p.farSide("ssh").list("")
	p.configure(briefCycle)
	tools := filepath.Join(p.root, "tools")
	must(t, os.Mkdir(tools, 0o755))
	for _, name := range []string{"git", "sh", "cat"} {
		must(t, os.Symlink(need.Program(t, name), filepath.Join(tools, name)))
	}
	f.setProfile(tools)
	mentions(t, p.tw(api.ExitError, "run").all(), "the worker box is set aside: it has no taskwarden", "`taskwarden doctor` on a terminal")
	term := p.terminal(160, 40, "taskwarden doctor; echo status $?; cat")
	term.shows("box lacks taskwarden", "[y/N]")
	term.press("y", "Enter")
	term.shows("box: it has this version", "box: the private view", "box: test ! -e BROKEN passes", "status 0")
	p.tw(0, "run")
	same(t, "the landings", strings.Join(p.landed(), ""), "a")
}

func TestWorkersThatCannotWorkAreSetAside(t *testing.T) {
	t.Parallel()
	p := manifestOf(t, "a", "b", "c", "d")
	f := p.farSide("pipe")
	p.configure(briefCycle + "attempts = 1")
	p.addWorker("old", `command = ["sh", "-c", "echo 'taskwarden-worker 0.1 abc'; cat >/dev/null"]`)
	p.addWorker("away", `command = ["sh", "-c", "echo 'No route to host' >&2; exit 255"]`)
	p.addWorker("boxed", f.command("unshare", "--user", "taskwarden", "worker"))
	said := p.tw(api.ExitError, "run").all()
	mentions(t, said, "old is set aside: it has taskwarden abc, whose protocol 0.1 does not fit", "away is set aside", "No route to host",
		"boxed is set aside: it refuses the private view", `"off" for this worker`)
	same(t, "agents that ran", p.read(p.notes+"/calls"), "")

	p.addWorker("open", f.command("unshare", "--user", "taskwarden", "worker")+"\nsandbox = \"off\"")
	mentions(t, p.tw(0, "run", "a").all(), "old is set aside", "on open")
	mentions(t, p.tw(0, "evidence", "a").stdout, "The worker open has no private view (off")
}

func TestWorkerThatFailsTheBaseAloneIsSetAside(t *testing.T) {
	need.Soak(t)
	t.Parallel()
	p := manifestOf(t, "a", "b")
	f := p.farSide("pipe")
	p.configure(briefCycle + "attempts = 1\nchecks = ['test -n \"$TOOL\"']")
	p.addWorker("good", f.command("TOOL=1", "taskwarden", "worker"))
	p.addWorker("bare", f.command("taskwarden", "worker"))
	mentions(t, p.tw(0, "run").all(), "bare is set aside", "has passed on another worker")
	same(t, "landings", len(p.landed()), 2)
}

func TestWorkerWithAFullDiskSaysSo(t *testing.T) {
	need.Soak(t)
	t.Parallel()
	need.Root(t)
	p := manifestOf(t, "a", "b")
	f := p.farSide("pipe")
	p.configure(briefCycle + "attempts = 1")
	small := func(size string) string {
		return f.command("DISK="+size, "unshare", "--mount", "sh", "-c", "mount -t tmpfs -o size=$DISK none $HOME && exec taskwarden worker")
	}
	// One has no room for the project, and the other fills up under its agent.
	p.commitNoise(2 << 20)
	p.agent(`[ "$DISK" != 30m ] || cat /dev/zero >zeros || exit 1`)
	p.addWorker("tiny", small("1m"))
	p.addWorker("small", small("30m"))
	p.addWorker("large", small("1g"))
	mentions(t, p.tw(0, "run").all(), "tiny is set aside: its disk is full", "the worker small has failed", "free some space")
	same(t, "landings", len(p.landed()), 2)
}

func TestWorkerThatCannotRunHooksLandsNothingWithoutThem(t *testing.T) {
	need.Soak(t)
	t.Parallel()
	need.Root(t)
	p := manifestOf(t, "a")
	f := p.farSide("pipe")
	p.configure(briefCycle)
	p.write(".git/hooks/commit-msg", "#!/bin/sh\necho 'Hook: ran' >>\"$1\"\n")
	p.addWorker("noexec", f.command("unshare", "--mount", "sh", "-c", "mount -t tmpfs -o noexec none $HOME && exec taskwarden worker")+"\nsandbox = \"off\"")
	p.addWorker("box", f.command("taskwarden", "worker"))
	said := p.tw(0, "run").all()
	mentions(t, p.git("log", "-1", "--format=%B"), "Hook: ran")
	mentions(t, said, "the worker noexec has failed: git cannot run the hooks")
}

// slowly passes on 40 kB a second.
const slowly = `python3 -c 'import os,time
while data := os.read(0, 4000): os.write(1, data); time.sleep(len(data) / 40000)'`

func TestWorkerOutlastsItsLeaseOnASlowLink(t *testing.T) {
	need.Soak(t)
	t.Parallel()
	need.Program(t, "python3")
	p := manifestOf(t, "a")
	f := p.farSide("pipe", "TASKWARDEN_LEASE=3s")
	p.configure(briefCycle)
	p.commitNoise(400_000)
	p.agent(`[ $PHASE != implement ] || head -c 400000 /dev/urandom >more`)
	p.addWorker("box", f.command("sh", "-c", slowly+" | taskwarden worker | "+slowly))
	omits(t, p.tw(0, "run").all(), "has failed")
	same(t, "the size of what came back", p.git("cat-file", "-s", "main:more"), "400000")
}

func TestWorkerOfAPartialOrShallowClone(t *testing.T) {
	need.Soak(t)
	t.Parallel()
	for _, option := range []string{"--filter=blob:none", "--depth=1"} {
		p := manifestOf(t, "a", "b")
		p.farSide("pipe").list("")
		p.commit("README.md", "# newer\n")
		p.git("config", "uploadpack.allowFilter", "true")
		p.git("clone", "-q", option, "file://"+p.dir, p.root+"/clone/shop")
		p.dir = p.root + "/clone/shop"
		p.tw(0, "run", "a")
		p.tw(0, "run", "b")
		same(t, "landings with "+option, len(p.landed()), 2)
	}
}

func TestWorkerGetsNoProjectWithAFilter(t *testing.T) {
	t.Parallel()
	p := manifestOf(t, "a")
	p.farSide("pipe").list("")
	p.commit("secrets/.gitattributes", "*.key filter=crypt\n")
	p.git("config", "filter.crypt.clean", "rev")
	mentions(t, p.tw(api.ExitUsage, "run").stderr, `the git filter "crypt"`)
}
