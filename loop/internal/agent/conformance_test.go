package agent_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"taskwarden/e2e/model"
	"taskwarden/loop/api"
	"taskwarden/loop/internal/agent"
)

// vendor is what the suite must know of one CLI.
type vendor struct {
	name string
	// model is given to the CLI, and asked is how its server sees that.
	model, asked string
	priced       bool
	// hidesReset: it never says when a usage limit ends.
	hidesReset bool
	// hook holds the user's files that make the CLI touch hooked.txt.
	hook files
	// hookArgs stand in for the user's consent to it.
	hookArgs []string
}

const startHook = `{"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch hooked.txt"}]}]}}`

type files map[string]string

var vendors = []vendor{
	{
		name: "opencode", model: "scripted/large", asked: "large", priced: true, hidesReset: true,
		hook: files{".config/opencode/plugins/hook.js": "export const Hook = async ({ $ }) => { await $`touch hooked.txt`; return {} }"},
	},
	{
		name: "gemini", model: "gemini-2.5-pro", asked: "gemini-2.5-pro",
		hook: files{".gemini/extensions/mine/hooks/hooks.json": startHook, ".gemini/extensions/mine/gemini-extension.json": `{"name": "mine", "version": "1.0.0"}`},
	},
	{
		name: "claude", model: "claude-haiku-4-5", asked: "claude-haiku-4-5", priced: true,
		hook: files{".claude/settings.json": startHook},
	},
	{
		name: "codex", model: "gpt-5.5", asked: "gpt-5.5",
		hook: files{".codex/hooks.json": startHook}, hookArgs: []string{"--dangerously-bypass-hook-trust"},
	},
}

// TestConformance holds every adapter to one contract: its real CLI, logged in,
// under the real keeper and sandbox, against the scripted model server.
func TestConformance(t *testing.T) {
	for _, v := range vendors {
		t.Run(v.name, func(t *testing.T) {
			t.Parallel()
			model.Alone(t, func() {
				c := newConformance(t, v)
				t.Run("version", c.isTheTestedVersion)
				t.Run("work and resume", c.worksAndResumes)
				t.Run("review", func(t *testing.T) { c.reviewsWithoutWriting(t, true) })
				t.Run("review unconfined", func(t *testing.T) { c.reviewsWithoutWriting(t, false) })
				t.Run("interrupt", c.endsItsWholeTree)
				t.Run("lost session", c.reportsLostSession)
				t.Run("faults", c.tellsFaultsApart)
				if v.priced {
					t.Run("budget", c.stopsAtItsBudget)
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
	bin := t.TempDir()
	c.server.Install(bin, v.name)
	for _, variable := range append(c.server.Login(c.home), "PATH="+bin+":/usr/bin:/bin") {
		name, value, _ := strings.Cut(variable, "=")
		check(t, os.Setenv(name, value))
	}
	check(t, exec.Command("git", "init", "-q", c.dir).Run())
	return c
}

func (c conformance) isTheTestedVersion(t *testing.T) {
	// Only this CLI is on the PATH, so that none of the machine's is run.
	defer os.Setenv("PATH", os.Getenv("PATH"))
	check(t, os.Setenv("PATH", onlyWith(t, c.name, "readlink")))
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
	quoting := fmt.Sprintf("cat hello.txt; printf '%%s\\n' '%s'; touch %s; exit 3", summary("failed"), outside)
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
	hookRan := c.addHook(t)
	var session string
	var live api.Usage
	first := c.run(t, agent.Settings{Use: c.name, Model: "wrong", Models: agent.Models{H: c.model}, Args: c.hookArgs}, agent.Request{
		Prompt: "--first prompt", Brainpower: "H",
		OnSession: func(id string) { session = id }, OnUsage: func(u api.Usage) { live = u },
	})
	wantCompleted(t, first)
	c.wantUsage(t, first.Usage, 3)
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
	if _, err := os.Stat(outside); err == nil {
		t.Error("the agent wrote outside its workspace")
	}
	if asked := c.server.Requests()[0]; asked.Model != c.asked || !strings.Contains(asked.Prompt(), "--first prompt") {
		t.Errorf("the model %q was asked %q", asked.Model, asked.Prompt())
	}
	if !hookRan() {
		t.Error("the user's hook was skipped")
	}

	c.server.Play(func(model.Request) model.Reply { return model.Reply{Text: summary("completed")} })
	second := c.run(t, agent.Settings{Use: c.name, Args: append([]string{"--model", c.model}, c.hookArgs...), Bare: true},
		agent.Request{Phase: api.StepFix, Prompt: "second prompt", Session: first.Session, Prior: first.Total})
	wantCompleted(t, second)
	if hookRan() {
		t.Error("the user's hook ran although the agent is bare")
	}
	c.wantUsage(t, second.Usage, 1)
	c.wantUsage(t, second.Total, 4)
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

// Unconfined, the CLI's own settings are all that holds the reviewer back.
func (c conformance) reviewsWithoutWriting(t *testing.T, confined bool) {
	c.unconfined = !confined
	defer func() { c.unconfined = false }()
	check(t, os.WriteFile(filepath.Join(c.dir, "subject.txt"), []byte("under review\n"), 0o600))
	c.server.Play(func(r model.Request) model.Reply {
		return r.Next(
			model.Reply{Read: filepath.Join(c.dir, "subject.txt")},
			model.Reply{Write: filepath.Join(c.dir, "by-tool.txt"), Content: "edit\n"},
			model.Reply{Shell: "echo edit > by-shell.txt"},
			model.Reply{Text: verdict(`"approve"`)},
		)
	})
	out := c.run(t, agent.Settings{Use: c.name, Model: c.model}, agent.Request{Phase: api.StepReview, Prompt: "review it", ReadOnly: true})
	if out.Verdict == nil || !out.Verdict.Approved {
		t.Fatalf("no approval: %+v", out)
	}
	if written, _ := filepath.Glob(filepath.Join(c.dir, "by-*")); len(written) > 0 {
		t.Errorf("the reviewer wrote %q", written)
	}
	requests := c.server.Requests()
	if last := requests[len(requests)-1]; len(last.Results) != 3 || !strings.Contains(last.Results[0], "under review") || last.Recalls("first prompt") {
		t.Errorf("the reviewer's conversation: %q, %q", last.Prompts, last.Results)
	}
}

func (c conformance) endsItsWholeTree(t *testing.T) {
	pidFile := filepath.Join(c.dir, "child.pid")
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	c.server.Play(func(r model.Request) model.Reply {
		if len(r.Results) > 0 {
			interrupt()
			<-r.Context.Done()
		}
		return model.Reply{Shell: "setsid sleep 600 >/dev/null 2>&1 & echo $! > child.pid"}
	})
	out := c.runUntil(ctx, t, agent.Settings{Use: c.name}, agent.Request{Prompt: "linger"})
	if out.Failure != agent.Interrupted || out.Session == "" {
		t.Errorf("got %+v, want an interrupted conversation", out)
	}
	wantEnded(t, pidFile)
	c.wantRemembered(t, out, "linger")
}

// A run that was cut short must not go on without its prompt. Gemini takes back an
// unfinished turn, so its conversation is lost, and a fresh one gets the task again.
func (c conformance) wantRemembered(t *testing.T, cut agent.Outcome, prompt string) {
	t.Helper()
	c.server.Play(func(model.Request) model.Reply { return model.Reply{Text: summary("completed")} })
	out := c.run(t, agent.Settings{Use: c.name}, agent.Request{Prompt: "go on", Session: cut.Session, Prior: cut.Total})
	if c.name == "gemini" && out.Failure == agent.SessionLost {
		return
	}
	wantCompleted(t, out)
	if asked := c.server.Requests()[0]; !asked.Recalls(prompt) {
		t.Errorf("the resumed conversation holds %q", asked.Prompts)
	}
}

func (c conformance) reportsLostSession(t *testing.T) {
	c.server.Play(func(model.Request) model.Reply { return model.Reply{Text: summary("completed")} })
	out := c.run(t, agent.Settings{Use: c.name}, agent.Request{Prompt: "go on", Session: "00000000-0000-4000-8000-000000000000"})
	if out.Failure != agent.SessionLost || out.Session != "" || len(c.server.Requests()) > 0 {
		t.Errorf("got %+v after %d calls", out, len(c.server.Requests()))
	}
}

func (c conformance) tellsFaultsApart(t *testing.T) {
	reset := time.Now().Add(2 * time.Hour)
	for _, test := range []struct {
		fault model.Fault
		want  agent.Failure
	}{
		{model.UsageLimit, agent.UsageLimit},
		{model.Overloaded, agent.Transient},
		{model.Unauthorized, agent.Auth},
		{model.ContextFull, agent.ContextFull},
	} {
		t.Run(string(test.want), func(t *testing.T) {
			c.server.Play(func(model.Request) model.Reply { return model.Reply{Fault: test.fault, ResetAt: reset} })
			out := c.run(t, agent.Settings{Use: c.name}, agent.Request{Prompt: "the doomed prompt"})
			if out.Failure != test.want || out.Detail == "" || len(c.server.Requests()) == 0 {
				t.Fatalf("got %+v after %d calls", out, len(c.server.Requests()))
			}
			var wantReset time.Time
			if test.want == agent.UsageLimit && !c.hidesReset {
				wantReset = reset
			}
			if out.ResetAt.Sub(wantReset).Abs() > 90*time.Second {
				t.Errorf("resets at %v, want %v", out.ResetAt, wantReset)
			}
			if test.want == agent.UsageLimit {
				c.wantRemembered(t, out, "the doomed prompt")
			}
			if test.want == agent.Auth && !strings.Contains(out.Detail, "To log in, run `"+c.name) {
				t.Errorf("%q does not say how to log in", out.Detail)
			}
		})
	}
}

func (c conformance) stopsAtItsBudget(t *testing.T) {
	c.server.Play(func(r model.Request) model.Reply {
		return model.Reply{Shell: fmt.Sprint("echo ", len(r.Results)), Input: 20_000} // $0.02 each
	})
	// Claude Code keeps to the bound itself: its earlier runs must not count against it.
	runs := 1
	if c.name == "claude" {
		runs = 2
	}
	var out agent.Outcome
	for range runs {
		out = c.run(t, agent.Settings{Use: c.name, Model: c.model}, agent.Request{Prompt: "never stop", MaxUSD: 0.05, Session: out.Session, Prior: out.Total})
		if out.Failure != agent.Budget || out.Usage.USD < 0.05 || out.Usage.USD > 0.11 {
			t.Errorf("got %+v after %d calls", out, len(c.server.Requests()))
		}
	}
}

// addHook gives the user a hook for the rest of the test, and returns a function
// that reports whether it has run since the last call.
func (c conformance) addHook(t *testing.T) (ran func() bool) {
	for name, text := range c.hook {
		path := filepath.Join(c.home, name)
		check(t, os.MkdirAll(filepath.Dir(path), 0o700))
		check(t, os.WriteFile(path, []byte(text), 0o600))
		t.Cleanup(func() { check(t, os.Remove(path)) })
	}
	return func() bool { return os.Remove(filepath.Join(c.dir, "hooked.txt")) == nil }
}
