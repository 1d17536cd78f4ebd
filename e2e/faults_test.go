package e2e_test

import (
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"taskwarden/loop/api"
	"taskwarden/taskw"
)

func TestBadAgentNeverGetsATaskDone(t *testing.T) {
	t.Parallel()
	const work = `[ $PHASE = implement ] && echo work >work.txt; `
	for name, c := range map[string]struct {
		script, config string
		reason         api.HoldReason
		why, phases    string
	}{
		"claims success on a failing check": {script: `[ $PHASE = implement ] && touch BROKEN`, reason: api.HoldAttempts, why: "checks failed 3 times", phases: "implement self-review fix fix"},
		"claims success and exits 1":        {script: work + `(summary); exit 1`, reason: api.HoldAttempts, why: "status 1", phases: "implement implement implement"},
		"gives no summary":                  {script: work + `echo All done.; exit 0`, reason: api.HoldAttempts, why: "3 failed attempts at implement"},
		"prints and changes nothing":        {script: `exit 0`, reason: api.HoldAttempts, why: "3 failed attempts at implement"},
		"echoes its prompt":                 {script: work + `cat "$PROMPT"; exit 0`, reason: api.HoldAttempts, why: "3 failed attempts at implement"},
		"sums up another task":              {script: work + `TASK=other; summary`, reason: api.HoldAttempts, why: "3 failed attempts at implement"},
		"changes nothing, silently":         {script: `summary`, reason: api.HoldAttempts, why: "changed nothing"},
		"does part of it":                   {script: work + `summary partial`, reason: api.HoldAttempts, why: "partial"},
		"leaves criteria unmet":             {script: work + `summary completed '"acceptanceCriteria": {"total": 2, "met": 1, "failed": 1}'`, reason: api.HoldAttempts, why: "criteria"},
		"crashes":                           {script: work + `kill -SEGV $$`, reason: api.HoldAttempts, why: "3 failed attempts"},
		"hangs":                             {script: `sleep 1000`, config: "attempts = 1\n[agent]\nidle_timeout = '300ms'", reason: api.HoldAttempts, why: "300ms"},
		"talks for ever":                    {script: `echo 'usage limit reached, 429'; while :; do echo more; sleep 0.05; done`, config: "attempts = 1\n[agent]\ntimeout = '1s'", reason: api.HoldAttempts, why: "1s"},
		"only asks a question":              {script: `summary blocked '"notes": "Which currency?"'`, reason: api.HoldQuestion, why: "Which currency?", phases: "implement"},
		"reviews without a verdict":         {script: `[ $PHASE = review ] && echo LGTM && exit 0`, reason: api.HoldAttempts, why: "3 failed attempts at review"},
		"reviews by echoing its prompt":     {script: `[ $PHASE = review ] && cat "$PROMPT" && exit 0`, reason: api.HoldAttempts, why: "3 failed attempts at review"},
		"calls a blocker fixed, untouched":  {script: `[ $PHASE = review ] && changes a 1 blocker wrong; [ $PHASE = fix ] && fixed`, reason: api.HoldAttempts, why: "changed nothing"},
		"disputes a blocker": {
			script: `[ $PHASE = review ] && changes a 1 blocker wrong; [ $PHASE = fix ] && summary completed '"answers": [{"comment": 1, "fixed": false, "text": "it is right"}]'`,
			reason: api.HoldDispute, why: "it is right", phases: "implement self-review review fix",
		},
		"approves with a major comment": {
			script: `[ $PHASE = review ] && block REVIEW '{"verdict": "approve", "comments": [{"severity": "major", "text": "but"}]}'; [ $PHASE = fix ] && echo $N >n && fixed`,
			config: "[review]\nmax = 3\nself = false", reason: api.HoldReviews, why: "3 reviews", phases: "implement review fix review fix review",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t)
			id := p.add("Work")
			p.configure("%s", c.config)
			p.agent(c.script)
			p.tw(3, "run")
			mentions(t, p.heldFor(id, c.reason), c.why)
			if c.phases != "" {
				same(t, "phases", p.phases(id), c.phases)
			}
			task := p.exportOne(id)
			same(t, "status", task.Status, taskw.Pending)
			mentions(t, task.notes(), "held ("+string(c.reason)+")")
			same(t, "commits", len(p.landed()), 0)
			p.quiet()
		})
	}
}

func TestAwkwardAgentStillLands(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"a child keeps stdout open": `setsid sleep 1000 & sleep 1000 &`,
		"writes about limits":       `echo 'HTTP 429: rate limit exceeded. Usage limit reached.'`,
		"prints escape codes":       `printf '\033]0;title\007\033[2J\rover\n'`,
		"fails once":                `[ $PHASE.$N = implement.1 ] && exit 1`,
		"wrecks its git folder":     `[ $PHASE = implement ] && rm -rf .git`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t)
			id := p.add("Work")
			p.agent(script + "\n")
			omits(t, p.tw(0, "run").all()+p.tw(0, "log", id).all(), "\x1b", "\r")
			same(t, "what landed", p.git("show", "--name-only", "--format="), id+".txt")
			p.quiet()
		})
	}
}

func TestHeldTaskBlocksOnlyItsDependents(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	bad := p.add("Bad", "priority:H")
	dependent, free := p.add("Dependent", "depends:"+bad), p.add("Free")
	p.agent(`[ $TASK = ` + bad + ` ] && echo partial >kept.txt && exit 1`)
	p.tw(3, "run")
	same(t, "commits", strings.Join(p.landed(), " "), free)
	mentions(t, p.row(dependent).Waits, "needs")
	mentions(t, p.tw(0, "log", bad, "--diff").stdout, "+partial")

	calls := p.read(filepath.Join(p.notes, "calls"))
	mentions(t, p.tw(3, "run").stderr, "1 held for you")
	same(t, "agent calls with only held tasks left", p.read(filepath.Join(p.notes, "calls")), calls)
}

func TestReviewerEditsNeverLandWithoutASandbox(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	id := p.add("Work")
	p.configure("[sandbox]\nmode = 'off'\n[evidence]\noutside_write = 'note'")
	p.agent(`[ $PHASE = review ] && { [ ! -e sneaked.txt ] || exit 1; echo x >sneaked.txt && echo x >>README.md && git add -A && git commit -qm sneak && mark edited; }`)
	p.tw(0, "run")
	p.reached("edited")
	same(t, "what landed", p.git("show", "--name-only", "--format="), id+".txt")
}

func TestSignalLeavesNoProcessAndLosesNoWork(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGKILL} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			p := newProject(t)
			ids := p.addMany(3, true)
			p.agent(`if [ $TASK.$PHASE.$N = ` + ids[1] + `.implement.1 ]; then
				echo half >half.txt; trap '' TERM; setsid sh -c 'trap "" TERM; sleep 1000' & mark busy; sleep 1000
			fi`)
			run := p.start("run")
			p.reached("busy")
			run.signal(signal)
			same(t, "exit status", run.wait().exit, 128+int(signal))
			p.quiet()
			// As a reboot would.
			p.output("sh", "-c", `rm -rf "$TMPDIR"/* "$HOME"/.local/state/taskwarden/*/*/tmp`)

			p.tw(0, "run")
			same(t, "commits", strings.Join(p.landed(), " "), strings.Join(ids, " "))
			same(t, "the first task's phases", p.phases(ids[0]), "implement self-review review review")
			same(t, "the interrupted work", p.git("show", "main~:half.txt"), "half")
			mentions(t, p.prompt(ids[1], "implement", 2), "+half")
		})
	}
}

func TestStop(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	ids := p.addMany(3, true)
	p.agent(`[ $PHASE.$N = implement.1 ] && mark in.$TASK && await go.$TASK`)
	run := p.start("run")
	p.reached("in." + ids[0])
	mentions(t, p.tw(1, "run").stderr, "a run is going on already")
	p.tw(0, "stop")
	p.allow("go." + ids[0])
	same(t, "exit status", run.wait().exit, 0)
	same(t, "commits after stop", len(p.landed()), 1)

	p.tw(0, "run", "--detach")
	p.reached("in." + ids[1])
	p.tw(0, "stop", "--now")
	p.quiet()
	same(t, "commits after stop --now", len(p.landed()), 1)
	mentions(t, p.tw(0, "stop").stderr, "no run")
}

func TestInheritedGitAndAgentVariablesReachNoChild(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	id := p.add("Work")
	p.agent(`env >"$NOTES/env"`)
	run := p.command("taskwarden", "run")
	run.Env = append(run.Env, "GIT_DIR=/nowhere", "GIT_INDEX_FILE=/nowhere/index", "CLAUDECODE=1", "MINE=kept")
	same(t, "exit status", launch(t, run).wait().exit, 0)
	env := p.read(filepath.Join(p.notes, "env"))
	omits(t, env, "/nowhere", "CLAUDECODE")
	mentions(t, env, "MINE=kept", "TASKWARDEN_TASK="+id)
}

func TestBadSetUpIsNamedBeforeAnAgentIsPaid(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		spoil func(*project)
		args  []string
		says  string
	}{
		"outside a repository": {spoil: func(p *project) { p.dir = p.home }, says: "not inside a git checkout"},
		"no commit":            {spoil: func(p *project) { p.git("update-ref", "-d", "HEAD") }, says: "no commit yet"},
		"no identity":          {spoil: func(p *project) { p.write(filepath.Join(p.home, ".gitconfig"), "") }, says: "user.name"},
		"detached head":        {spoil: func(p *project) { p.git("checkout", "-q", "--detach") }, says: "no branch is checked out"},
		"unknown branch":       {spoil: func(p *project) { p.configure("branch = 'gone'") }, says: "gone"},
		"unknown key":          {spoil: func(p *project) { p.configure("\n[review]\nminimum = 1") }, says: `.taskwarden.local.toml:3: unknown key "review.minimum"`},
		"broken settings":      {spoil: func(p *project) { p.configure("checks = [") }, says: ".taskwarden.local.toml:1"},
		"no checks":            {spoil: func(p *project) { p.write(".taskwarden.toml", "") }, says: "found no checks"},
		"no agent":             {spoil: func(p *project) { p.write(filepath.Join(p.home, ".config/taskwarden/config.toml"), "") }, says: "claude"},
		"missing program":      {spoil: func(p *project) { p.configure("[agent]\ncommand = ['no-such-agent']") }, says: "no-such-agent"},
		"uncommitted program":  {spoil: func(p *project) { p.configure("[agent]\ncommand = ['./mine']"); p.write("mine", "") }, says: "commit it"},
		"broken prompt":        {spoil: func(p *project) { p.write(".taskwarden/prompts/review.md", "{{.Nothing") }, says: "review.md"},
		"no queue":             {spoil: func(p *project) { p.output("rm", filepath.Join(p.home, ".taskrc")) }, says: "taskwarden init"},
		"unknown task":         {args: []string{"999"}, says: "no such task"},
		"unknown flag":         {args: []string{"--fast"}, says: "--help"},
		"no workers":           {args: []string{"--parallel", "0"}, says: "1 or more"},
		"unknown priority":     {args: []string{"--priority", "P0"}, says: "H, M, L"},
		"no amount":            {args: []string{"--budget", "lots"}, says: "dollars"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t)
			id := p.add("Work")
			if c.spoil != nil {
				c.spoil(p)
			}
			mentions(t, p.tw(2, append([]string{"run"}, c.args...)...).stderr, c.says)
			same(t, "phases", p.phases(id), "")
		})
	}
}

func TestChecksThatFailDifferentlyDoNotStopTheRun(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.configure("attempts = 1\nchecks = ['! cat BROKEN']")
	for _, word := range []string{"apple", "pear", "plum"} {
		p.add("Break "+word, "priority:H")
	}
	good := p.add("Good")
	p.agent(`[ $PHASE = implement ] && { grep '^Break' "$PROMPT" >BROKEN || rm BROKEN; }`)
	p.tw(3, "run")
	same(t, "commits", strings.Join(p.landed(), " "), good)
}
