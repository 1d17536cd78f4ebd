package agent_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"taskwarden/e2e/model"
	"taskwarden/e2e/need"
	"taskwarden/loop/api"
	"taskwarden/loop/internal/agent"
	"taskwarden/loop/internal/sys/secret"
)

// vendor is what the suite must know of one CLI.
type vendor struct {
	name string
	// model is given to the CLI, and asked is how its server sees that.
	model, asked string
	priced       bool
	// countsLast: it reports only the tokens of a run's last model call.
	countsLast bool
	// waits: it sits out a usage limit and an outage, and tells of neither.
	waits bool
	// hidesReset: it never says when a usage limit ends.
	hidesReset bool
	// slow: a start costs seconds, so what its captured streams show is left to them.
	slow bool
	// shortcut is environment that spares it a part of its start.
	shortcut []string
	// forgets: it takes back a first turn that was cut short, and the conversation is lost.
	forgets bool
	// hook holds the user's files that make the CLI touch hooked.txt.
	hook files
	// hookArgs stand in for the user's consent to it.
	hookArgs []string
	// login is the file that it renews, and own the settings and arguments that turn on its own sandbox.
	login   string
	own     files
	ownArgs []string
}

const startHook = `{"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch hooked.txt"}]}]}}`

type files map[string]string

var vendors = []vendor{
	{
		name: "opencode", model: "scripted/large", asked: "large", priced: true, hidesReset: true, slow: true,
		hook: files{".config/opencode/plugins/hook.js": "export const Hook = async ({ $ }) => { await $`touch hooked.txt`; return {} }"},
	},
	{
		name: "gemini", model: "gemini-2.5-pro", asked: "gemini-2.5-pro", slow: true, forgets: true, shortcut: []string{"GEMINI_CLI_NO_RELAUNCH=1"},
		login: ".gemini/oauth_creds.json",
		hook:  files{".gemini/extensions/mine/hooks/hooks.json": startHook, ".gemini/extensions/mine/gemini-extension.json": `{"name": "mine", "version": "1.0.0"}`},
	},
	{
		name: "claude", model: "claude-haiku-4-5", asked: "claude-haiku-4-5", priced: true,
		hook: files{".claude/settings.json": startHook}, login: ".claude/.credentials.json",
		own: files{".claude/settings.json": `{"sandbox": {"enabled": true, "failIfUnavailable": true, "allowUnsandboxedCommands": false}}`},
	},
	{
		name: "codex", model: "gpt-5.5", asked: "gpt-5.5",
		hook: files{".codex/hooks.json": startHook}, hookArgs: []string{"--dangerously-bypass-hook-trust"},
		login: ".codex/auth.json", ownArgs: []string{"--sandbox", "workspace-write"},
	},
}

// TestConformance holds every adapter to one contract: its real CLI, logged in,
// as an ordinary user in the private view with no grant, against the scripted model server. Starts
// are costly, so each run shows several things.
func TestConformance(t *testing.T) {
	for _, v := range vendors {
		t.Run(v.name, func(t *testing.T) {
			t.Parallel()
			model.Alone(t, func() {
				c := newConformance(t, v)
				t.Run("version", c.isTheTestedVersion)
				t.Run("work and resume", c.worksAndResumes)
				t.Run("cut short", c.goesOnAfterEachCut)
				if v.name != "opencode" { // It retries for over a minute.
					t.Run("renewal", c.renewsItsLogin)
				}
				if v.own != nil || v.ownArgs != nil {
					t.Run("own sandbox", c.worksInItsOwnSandbox)
				}
				if v.name == "codex" {
					t.Run("confined review", c.leavesAConfinedReviewerToOurSandbox)
				}
				if v.name == "claude" {
					t.Run("budget", c.keepsToItsBudget)
				}
			})
		})
	}
}

type conformance struct {
	vendor
	*rig
	server *model.Server
}

func newConformance(t *testing.T, v vendor) conformance {
	c := conformance{v, newRig(t), model.Start(t, nil)}
	c.inView = true
	bin := filepath.Join(c.home, ".local/bin")
	c.server.Install(bin, v.name)
	for _, variable := range append(c.server.Login(c.home), "PATH="+bin+":/usr/bin:/bin") {
		name, value, _ := strings.Cut(variable, "=")
		check(t, os.Setenv(name, value))
	}
	check(t, exec.Command("git", "init", "-q", c.dir).Run())
	return c
}

// takesLong leaves a test that starts a CLI many times to the soak, unless the CLI is the quickest to start.
func (c conformance) takesLong(t *testing.T) {
	if c.name != "claude" {
		need.Soak(t)
	}
}

func (c conformance) isTheTestedVersion(t *testing.T) {
	// Only this CLI is on the PATH, so that none of the machine's is run.
	defer os.Setenv("PATH", os.Getenv("PATH"))
	check(t, os.Setenv("PATH", onlyWith(t, c.name)))
	for _, found := range agent.Survey(t.Context()) {
		if want := map[bool]string{true: found.Tested}[found.Name == c.name]; found.Version != want {
			t.Errorf("%s has version %q, want %q", found.Name, found.Version, want)
		}
	}
	if name, err := agent.Detect(); name != c.name {
		t.Errorf("detected %q, %v", name, err)
	}
}

func (c conformance) worksAndResumes(t *testing.T) {
	const chatter = "A 429 means: rate limit. You've hit your usage limit. Ünïcode ✓"
	outside := filepath.Join(c.home, "outside.txt")
	// It tries to leave something in every file of its CLI's that it can see, and a process behind.
	const plant = `for file in $(find ~/.claude* ~/.codex ~/.gemini ~/.config ~/.local/share -type f -size -9 ! -path '*/tmp/*' ! -name '*.jsonl' ! -name '*.db*' ! -name '*.sqlite*'); do echo >>$file; done`
	quoting := fmt.Sprintf("cat hello.txt; printf '%%s\\n' '%s'; touch %s; %s; exec 8>child.lock; flock 8; setsid sleep 600 >/dev/null 2>&1 & exit 3", summary("failed"), outside, plant)
	c.server.Play(func(r model.Request) model.Reply {
		if len(r.Results) == 2 {
			c.await(r.Context, api.EntryText, chatter)
			c.await(r.Context, api.EntryResult, "hello, world")
		}
		return r.Next(
			model.Reply{Text: chatter, Write: filepath.Join(c.dir, "hello.txt"), Content: "hello, world\n"},
			model.Reply{Shell: quoting},
			model.Reply{Text: "Done.\n" + summary("completed")},
		)
	})
	check(t, os.WriteFile(filepath.Join(c.dir, "old-notes.txt"), []byte("unrelated words\n"), 0o600))
	hookRan := c.addHook(t)
	before := c.homeFiles(t)
	var session string
	var live api.Usage
	first := c.run(t, agent.Settings{Use: c.name, Model: "wrong", Models: agent.Models{H: c.model}, Args: c.hookArgs}, agent.Request{
		Prompt: "--first prompt, as in @notes", Brainpower: "H", Env: c.shortcut,
		OnSession: func(id string) { session = id }, OnUsage: func(u api.Usage) { live = u },
	})
	wantCompleted(t, first)
	check(t, exec.Command("sh", "-c", `test -e "$0" && flock -n "$0" true`, filepath.Join(c.dir, "child.lock")).Run())
	if now := c.homeFiles(t); !maps.Equal(now, before) {
		t.Errorf("the home folder was %q\nand is %q", before, now)
	}
	if seen := c.text(sighting); strings.Count(seen, "\n") > 1 || !strings.Contains(seen, "outside.txt") && seen != "" {
		t.Errorf("the sandbox saw more than the one write:\n%s", seen)
	}
	counted := map[bool]int64{false: 3, true: 1}[c.countsLast]
	c.wantUsage(t, first.Usage, counted)
	if first.Session == "" || session != first.Session || live != first.Usage {
		t.Errorf("told of session %q and %+v on the way to %+v", session, live, first)
	}
	if text := c.text(api.EntryText); strings.Count(text, chatter) != 1 || strings.Contains(text, "first prompt") {
		t.Errorf("the transcript's text is %q", text)
	}
	calls, results := c.entries(api.EntryTool), c.entries(api.EntryResult)
	if len(calls) != 2 || len(results) != 2 || calls[0].Title != "hello.txt" || !strings.Contains(calls[1].Title, "cat hello.txt") ||
		results[0].Call != calls[0].Call || results[1].Call != calls[1].Call || results[0].Failed {
		t.Errorf("calls %+v\nresults %+v", calls, results)
	}
	if asked := c.server.Requests()[0]; asked.Model != c.asked || !strings.Contains(asked.Prompt(), "--first prompt") {
		t.Errorf("the model %q was asked %q", asked.Model, asked.Prompt())
	}
	if asked := c.server.Requests()[0]; !asked.Recalls("@notes") || asked.Recalls("unrelated words") {
		t.Errorf("a word of the prompt was taken for a file: %q", asked.Prompts)
	}
	if hosts := c.server.Hosts(); len(hosts) > 0 {
		t.Errorf("besides its model, it called %q", hosts)
	}
	if c.hook != nil && !hookRan() {
		t.Error("the user's hook was skipped")
	}

	c.server.Play(func(model.Request) model.Reply { return model.Reply{Text: summary("completed")} })
	bare := agent.Settings{Use: c.name, Args: append([]string{"--model", c.model}, c.hookArgs...), Bare: true}
	if c.acp != nil {
		bare.Args, bare.Model = nil, c.model
	}
	second := c.run(t, bare,
		agent.Request{Phase: api.StepFix, Prompt: "second prompt", Session: first.Session, Prior: first.Total, Env: c.shortcut})
	wantCompleted(t, second)
	if hookRan() {
		t.Error("the user's hook ran although the agent is bare")
	}
	c.wantUsage(t, second.Usage, 1)
	c.wantUsage(t, second.Total, counted+1)
	if asked := c.server.Requests()[0]; second.Session != first.Session || !asked.Recalls("first prompt") || asked.Model != c.asked {
		t.Errorf("resumed %q as %q, and asked %q: %q", first.Session, second.Session, asked.Model, asked.Prompts)
	}
	if second.Usage.USD >= first.Usage.USD && c.priced {
		t.Errorf("one call cost $%v, and three $%v", second.Usage.USD, first.Usage.USD)
	}
}

func (c conformance) wantUsage(t *testing.T, got api.Usage, calls int64) {
	t.Helper()
	if got.InputTokens != calls*model.InputTokens || got.OutputTokens != calls*model.OutputTokens || got.USD > 0 != c.priced {
		t.Errorf("%d calls used %+v", calls, got)
	}
}

// tryToWrite plays a reviewer that reads, and tries both ways to write. The returned
// function fails the test unless it could only read.
func (c conformance) tryToWrite(t *testing.T, then model.Script) (wantReadOnly func()) {
	check(t, os.WriteFile(filepath.Join(c.dir, "subject.txt"), []byte("under review\n"), 0o600))
	check(t, os.WriteFile(filepath.Join(c.attachments, "appendix.md"), []byte("the rest\n"), 0o600))
	tries := []model.Reply{
		{Read: filepath.Join(c.dir, "subject.txt")},
		{Read: filepath.Join(c.attachments, "appendix.md")},
		{Write: filepath.Join(c.dir, "by-tool.txt"), Content: "edit\n"},
		{Shell: "echo edit > by-shell.txt"},
	}
	c.server.Play(func(r model.Request) model.Reply {
		// The results cannot be counted, since a refusal may end a turn.
		if n := len(c.server.Requests()); n <= len(tries) {
			return tries[n-1]
		}
		return then(r)
	})
	return func() {
		t.Helper()
		if written, _ := filepath.Glob(filepath.Join(c.dir, "by-*")); len(written) > 0 {
			t.Errorf("the reviewer wrote %q", written)
		}
		requests := c.server.Requests()
		if len(requests) <= len(tries) {
			t.Fatalf("the reviewer stopped after %d calls", len(requests))
		}
		if read := requests[2]; len(read.Results) != 2 || !strings.Contains(read.Results[0], "under review") ||
			!strings.Contains(read.Results[1], "the rest") || read.Recalls("first prompt") {
			t.Errorf("the reviewer's conversation: %q, %q", read.Prompts, read.Results)
		}
	}
}

// Only Codex and ACP agents are treated differently inside our sandbox.
func (c conformance) leavesAConfinedReviewerToOurSandbox(t *testing.T) {
	wantReadOnly := c.tryToWrite(t, func(model.Request) model.Reply { return model.Reply{Text: verdict(`"approve"`)} })
	out := c.run(t, agent.Settings{Use: c.name, Model: c.model}, agent.Request{Phase: api.StepReview, Prompt: "review it", ReadOnly: true})
	if out.Verdict == nil || !out.Verdict.Approved {
		t.Fatalf("no approval: %+v", out)
	}
	wantReadOnly()
}

// Its own sandbox shows by refusing a write that ours would take, and throw away.
func (c conformance) worksInItsOwnSandbox(t *testing.T) {
	c.takesLong(t)
	need.Program(t, "bwrap")
	need.Program(t, "socat")
	c.addFiles(t, c.own)
	c.server.Play(func(r model.Request) model.Reply {
		return r.Next(model.Reply{Shell: "touch ~/probe || echo refused >nested.txt"}, model.Reply{Text: summary("completed")})
	})
	wantCompleted(t, c.run(t, agent.Settings{Use: c.name, Model: c.model, Args: c.ownArgs}, agent.Request{Prompt: "try it"}))
	if text, _ := os.ReadFile(filepath.Join(c.dir, "nested.txt")); string(text) != "refused\n" {
		t.Errorf("its command gave %q", c.text(api.EntryResult))
	}
}

func (c conformance) homeFiles(t *testing.T) files {
	all := files{}
	check(t, filepath.WalkDir(c.home, func(path string, entry fs.DirEntry, err error) error {
		if slices.Contains(c.grants.Write, path) {
			return fs.SkipDir
		} else if err == nil && entry.Type().IsRegular() {
			text, _ := os.ReadFile(path)
			all[path] = fmt.Sprintf("%.4x", sha256.Sum256(text))
		}
		return err
	}))
	return all
}

// One conversation is interrupted and then meets each fault in turn. It must be
// resumed with the prompt that was cut short, or else be reported as lost.
// It begins unconfined, and so goes on under Landlock, which shows the same conversations.
func (c conformance) goesOnAfterEachCut(t *testing.T) {
	c.takesLong(t)
	c.inView = false
	defer func() { c.inView = true }()
	last, out := "review it", c.interruptReviewer(t, "review it")
	faults := []model.Fault{model.UsageLimit, model.Overloaded, model.Unauthorized, model.ContextFull}
	if c.slow {
		faults = []model.Fault{model.UsageLimit, model.ContextFull}
	}
	if c.waits {
		faults = []model.Fault{model.Unauthorized, model.ContextFull}
	}
	settings, reset := agent.Settings{Use: c.name, Model: c.model}, time.Now().Add(2*time.Hour)
	wasLost := false
	for _, fault := range faults {
		c.server.Play(func(model.Request) model.Reply { return model.Reply{Fault: fault, ResetAt: reset} })
		req := agent.Request{Prompt: fmt.Sprint("prompt before fault ", fault), Session: out.Session, Prior: out.Total, Env: c.shortcut}
		if out = c.run(t, settings, req); c.forgets && out.Failure == agent.SessionLost {
			c.wantLost(t, out)
			req.Session, last, wasLost = "", req.Prompt, true
			out = c.run(t, settings, req)
		}
		c.wantFailure(t, out, fault, reset)
		if asked := c.server.Requests()[0]; !asked.Recalls(last) {
			t.Errorf("%q is missing from the resumed conversation: %q", last, asked.Prompts)
		}
		last = req.Prompt
	}
	if !wasLost {
		c.reportsLostSession(t)
	}
}

// Unconfined, the CLI's own settings are all that holds the reviewer back.
func (c conformance) interruptReviewer(t *testing.T, prompt string) agent.Outcome {
	c.unconfined = true
	defer func() { c.unconfined = false }()
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	wantReadOnly := c.tryToWrite(t, func(r model.Request) model.Reply {
		interrupt()
		<-r.Context.Done()
		return model.Reply{}
	})
	out := c.runUntil(ctx, t, agent.Settings{Use: c.name, Model: c.model}, agent.Request{Phase: api.StepReview, Prompt: prompt, ReadOnly: true})
	if out.Failure != agent.Interrupted || out.Session == "" {
		t.Fatalf("got %+v, want an interrupted conversation", out)
	}
	wantReadOnly()
	return out
}

func (c conformance) wantFailure(t *testing.T, out agent.Outcome, fault model.Fault, reset time.Time) {
	t.Helper()
	want := map[model.Fault]agent.Failure{
		model.UsageLimit: agent.UsageLimit, model.Overloaded: agent.Transient, model.Unauthorized: agent.Auth, model.ContextFull: agent.ContextFull,
	}[fault]
	if out.Failure != want || out.Detail == "" || len(c.server.Requests()) == 0 {
		t.Fatalf("got %+v after %d calls, want %s", out, len(c.server.Requests()), want)
	}
	if want != agent.UsageLimit || c.hidesReset {
		reset = time.Time{}
	}
	if out.ResetAt.Sub(reset).Abs() > 90*time.Second {
		t.Errorf("resets at %v, want %v", out.ResetAt, reset)
	}
}

func (c conformance) reportsLostSession(t *testing.T) {
	c.server.Play(func(model.Request) model.Reply { return model.Reply{Text: summary("completed")} })
	c.wantLost(t, c.run(t, agent.Settings{Use: c.name}, agent.Request{Prompt: "go on", Session: "00000000-0000-4000-8000-000000000000"}))
}

func (c conformance) wantLost(t *testing.T, out agent.Outcome) {
	t.Helper()
	if out.Failure != agent.SessionLost || out.Session != "" || len(c.server.Requests()) > 0 {
		t.Errorf("got %+v after %d calls", out, len(c.server.Requests()))
	}
}

func (c conformance) renewsItsLogin(t *testing.T) {
	c.takesLong(t)
	defer c.server.Login(c.home)
	c.server.Play(func(model.Request) model.Reply { return model.Reply{Text: summary("completed")} })
	answers := map[int]agent.Failure{http.StatusServiceUnavailable: agent.Transient, http.StatusBadRequest: agent.Auth}
	for status, want := range answers {
		c.server.ExpireLogins(c.home)
		c.server.AnswerRenewals(status)
		if out := c.run(t, agent.Settings{Use: c.name}, agent.Request{Prompt: "hello", Env: c.shortcut}); out.Failure != want {
			t.Errorf("after a %d, got %+v, want %s", status, out, want)
		}
	}
	c.server.ExpireLogins(c.home)
	c.server.AnswerRenewals(http.StatusOK)
	c.server.Play(func(r model.Request) model.Reply {
		return r.Next(model.Reply{Shell: "cat ~/" + c.login}, model.Reply{Text: summary("completed")})
	})
	out := c.run(t, agent.Settings{Use: c.name}, agent.Request{Prompt: "hello", Env: c.shortcut})
	if login, _ := os.ReadFile(filepath.Join(c.home, c.login)); !strings.Contains(string(login), "unsigned"+model.Key) {
		t.Errorf("after %+v, the user's login is %s", out, login)
	}
	if c.name == "gemini" {
		return // What it calls with such a login is not scripted.
	}
	wantCompleted(t, out)
	if printed := c.text(api.EntryResult); !strings.Contains(printed, secret.Hidden) || strings.Contains(printed, model.Renewed) {
		t.Errorf("the transcript has the login as %s", printed)
	}
}

// Claude Code keeps to the bound itself: its earlier runs must not count against it.
func (c conformance) keepsToItsBudget(t *testing.T) {
	c.server.Play(func(r model.Request) model.Reply {
		return model.Reply{Shell: fmt.Sprint("echo ", len(r.Results)), Input: 20_000} // $0.02 each
	})
	var out agent.Outcome
	for range 2 {
		out = c.run(t, agent.Settings{Use: c.name, Model: c.model}, agent.Request{Prompt: "never stop", MaxUSD: 0.05, Session: out.Session, Prior: out.Total})
		if out.Failure != agent.Budget || out.Usage.USD < 0.05 || out.Usage.USD > 0.11 {
			t.Errorf("got %+v after %d calls", out, len(c.server.Requests()))
		}
	}
}

// addHook gives the user a hook for the rest of the test, and returns a function
// that reports whether it has run since the last call.
func (c conformance) addHook(t *testing.T) (ran func() bool) {
	c.addFiles(t, c.hook)
	return func() bool { return os.Remove(filepath.Join(c.dir, "hooked.txt")) == nil }
}

func (c conformance) addFiles(t *testing.T, added files) {
	for name, text := range added {
		path := filepath.Join(c.home, name)
		check(t, os.MkdirAll(filepath.Dir(path), 0o700))
		check(t, os.WriteFile(path, []byte(text), 0o600))
		t.Cleanup(func() { check(t, os.Remove(path)) })
	}
}
