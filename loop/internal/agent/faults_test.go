package agent_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/metrics"
	"strings"
	"testing"
	"time"

	"taskwarden/e2e/need"
	"taskwarden/loop/api"
	"taskwarden/loop/internal/agent"
	"taskwarden/loop/internal/sys/bug"
	"taskwarden/loop/internal/sys/secret"
)

// say is a shell command that prints the lines.
func say(lines ...string) string { return "cat <<'END'\n" + strings.Join(lines, "\n") + "\nEND\n" }

func quoted(text string) string {
	out, _ := json.Marshal(text)
	return string(out)
}

// Events of Claude Code's stream.
const (
	began     = `{"type":"system","subtype":"init","session_id":"s1"}`
	succeeded = `{"type":"result","subtype":"success","is_error":false,"total_cost_usd":0.5}`
)

func said(text string) string {
	return `{"type":"assistant","message":{"content":[{"type":"text","text":` + quoted(text) + `}]}}`
}

func toolOutput(text string) string {
	return `{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"t1","content":` + quoted(text) + `}]}}`
}

func TestKnownFaults(t *testing.T) {
	done, limit := summary("completed"), "429 You've hit your usage limit. Invalid API key. prompt is too long"
	silentRetry := `timestamp=now level=ERROR run=1 message="stream error" session.id=ses_1 small=false error.error="AI_APICallError: Rate limit reached"`
	perMinute := "You exceeded your current quota, please check your plan and billing details. Please retry in 59.9s."
	soon := 2 * time.Second
	for name, test := range map[string]struct {
		use, script string
		req         agent.Request
		failure     agent.Failure
		// why is part of the Detail or the Problem. Without it, the summary counts.
		why string
	}{
		"says done and exits 1":  {script: say(done) + "echo oops >&2; exit 1", failure: agent.Crashed, why: "status 1: oops"},
		"is killed":              {script: say(done) + "kill -9 $$", failure: agent.Crashed, why: "signal"},
		"prints nothing":         {script: "true", why: "no block"},
		"only asks a question":   {script: say("I looked.", "Which database?"), why: "question: Which database?"},
		"echoes its prompt":      {script: "cat", req: agent.Request{Prompt: done}, why: "repeats the one in the prompt"},
		"sums up on stderr":      {script: "exec >&2\n" + say(done), why: "no block"},
		"reads stdin to its end": {script: "cat >/dev/null\n" + say(done), req: agent.Request{Prompt: strings.Repeat("long\n", 1<<18)}},
		"never reads stdin":      {script: say(done), req: agent.Request{Prompt: strings.Repeat("long\n", 1<<18)}},
		"writes about limits":    {script: say(limit, done) + "exec >&2\n" + say(limit)},
		"crashes on such words":  {script: say(limit) + "exit 1", failure: agent.Crashed, why: "status 1"},
		"does not exist":         {script: "exec ./missing", failure: agent.Startup, why: "missing"},
		"hangs":                  {script: "sleep 600", req: agent.Request{IdleTimeout: soon}, failure: agent.Idle, why: "idle_timeout"},
		"never stops talking":    {script: "while sleep 0.1; do echo more; done", req: agent.Request{Timeout: soon}, failure: agent.Timeout, why: "timeout"},
		"sums up and lingers":    {script: say(done) + "sleep 600"},
		"sums up and goes on":    {script: say(summary("failed"), "On second thoughts:") + "sleep 6\n" + say(done)},
		"is silent, but its child works": {
			script: "for i in $(seq 30); do echo $i > file; sleep 0.1; done\n" + say(done), req: agent.Request{IdleTimeout: soon},
		},

		"a tool prints a summary": {use: "claude", script: say(began, toolOutput(done), succeeded), why: "no block"},
		"a subagent sums up": {
			use: "claude", script: say(began, strings.Replace(said(done), "{", `{"parent_tool_use_id":"t1",`, 1), succeeded), why: "no block",
		},
		"the stream echoes the prompt": {
			use: "gemini", script: say(`{"type":"message","role":"user","content":`+quoted(done)+`}`, `{"type":"message","role":"assistant","content":"No."}`, `{"type":"result","status":"success"}`), why: "no block",
		},
		"a tool quotes a limit, then it stalls": {
			use: "claude", script: say(began, toolOutput(limit)) + "sleep 600", req: agent.Request{Timeout: soon}, failure: agent.Timeout, why: "timeout",
		},
		"it waits in silence to retry": {
			use: "opencode", script: "exec >&2\n" + say(silentRetry) + "sleep 600", req: agent.Request{IdleTimeout: soon}, failure: agent.Transient, why: "Rate limit",
		},
		"its service is down at the start": {
			use: "amp", script: `echo "Error: Couldn't connect to the Amp server" >&2; exit 1`, failure: agent.Transient, why: "connect",
		},
		"a limit per minute speaks of billing": {
			use: "gemini", script: say(`{"type":"result","status":"error","error":{"message":"`+perMinute+`"}}`) + "exit 173", failure: agent.Transient, why: "quota",
		},
		"only its exit status tells of a 503": {
			use: "gemini", script: say(`{"type":"result","status":"error","error":{"message":"Try later."}}`) + "exit 247", failure: agent.Transient, why: "Try later",
		},
		"the login service is down": {
			use: "codex", script: say(`{"type":"turn.failed","error":{"message":"unexpected status 503: authentication is unavailable"}}`) + "exit 1",
			failure: agent.Transient, why: "503",
		},
		"its result, and no exit": {use: "claude", script: say(began, said(done), succeeded) + "sleep 600"},
		"no result":               {use: "claude", script: say(began, said(done)), failure: agent.Crashed, why: "before its final event"},
		"noise between events":    {use: "claude", script: say("Update now!", began, "{broken", "", `{"type":"new","message":7}`, said(done)+"\r", succeeded)},
		"a start-up error":        {use: "claude", script: "echo unknown option >&2; exit 2", failure: agent.Startup, why: "unknown option"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			start := time.Now()
			out := newRig(t).run(t, standIn(test.use, test.script), test.req)
			if time.Since(start) > time.Minute {
				t.Error("the run had to wait for its timeout")
			}
			if test.why == "" {
				wantCompleted(t, out)
			} else if out.Failure != test.failure || out.Summary != nil || !strings.Contains(out.Detail+out.Problem, test.why) {
				t.Errorf("got %+v, want %q with %q", out, test.failure, test.why)
			}
		})
	}
}

func TestChildThatHoldsThePipeIsEnded(t *testing.T) {
	r := newRig(t)
	wantCompleted(t, r.run(t, standIn("", "setsid sleep 600 & echo $! > pid\n"+say(summary("completed"))), agent.Request{}))
	wantEnded(t, filepath.Join(r.dir, "pid"))
}

// floods print megabytes of something between a good start and a good end.
func floods(megabytes int) map[string]agent.Settings {
	done := summary("completed")
	repeat := func(text string) string {
		return fmt.Sprintf("yes '%s' | head -n %d", text, megabytes<<20/len(text))
	}
	filler := strings.Repeat("padding ", 100)
	line := func(start, member, end string) string {
		return fmt.Sprintf("printf %%s '%s'; %s | tr -d '\\n'\n%s", start, repeat(member), say(end))
	}
	return map[string]agent.Settings{
		"text":          standIn("", repeat(filler)+"\n"+say(done)),
		"stderr":        standIn("", repeat(filler)+">&2\n"+say(done)),
		"an open block": standIn("", say("<!-- AGENT_SUMMARY_START -->")+line("", filler, "")+say(done)),
		"one string": standIn("claude", say(began)+
			line(`{"type":"result","result":"`, filler+`\"\\\u00e9`, `\n`+quoted(done)[1:]+`,"is_error":false}`)),
		"one ACP update": standIn(agent.ACP, opens+line(`{"method":"session/update","params":{"update":{"content":{"text":"`, filler,
			`\n`+quoted(done)[1:]+`,"type":"text"},"sessionUpdate":"agent_message_chunk"},"sessionId":"s1"}}`)+stops("end_turn")),
		"one list": standIn("claude", say(began, said(done))+
			line(`{"denials":[`, `{"a":"`+filler+`"},`, `{}],"type":"result","is_error":false}`)),
	}
}

// peakHeap runs work, and returns the most that it added to the live heap.
func peakHeap(work func()) (peak uint64) {
	live := func() uint64 {
		sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
		metrics.Read(sample)
		return sample[0].Value.Uint64()
	}
	runtime.GC()
	before, done := live(), make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	for tick := time.Tick(5 * time.Millisecond); ; peak = max(peak, max(live(), before)-before) {
		select {
		case <-tick:
		case <-done:
			return peak
		}
	}
}

func TestFloodsLeaveMemoryFlat(t *testing.T) {
	r := newRig(t)
	for name, flood := range floods(100) {
		var out agent.Outcome
		if peak := peakHeap(func() { out = r.run(t, flood, agent.Request{}) }); peak > 48<<20 {
			t.Errorf("100 MB of %s took %d MB", name, peak>>20)
		}
		wantCompleted(t, out)
		for _, e := range r.transcript {
			if len(e.Text) > api.MaxEntryText || len(out.Reply) > agent.MaxReply {
				t.Fatalf("%s gave an entry of %d bytes and a reply of %d", name, len(e.Text), len(out.Reply))
			}
		}
	}
}

func BenchmarkTargetGigabyteOfOutput(b *testing.B) {
	for name, flood := range floods(1024) {
		b.Run(name, func(b *testing.B) {
			r := newRig(b)
			b.SetBytes(1 << 30)
			for b.Loop() {
				var out agent.Outcome
				b.ReportMetric(float64(peakHeap(func() { out = r.run(b, flood, agent.Request{}) }))/(1<<20), "peak-heap-MiB")
				wantCompleted(b, out)
			}
		})
	}
}

// A CLI may print its login sooner than the sandbox would next look at it.
func TestALoginIsMaskedFromTheMomentOfItsRenewal(t *testing.T) {
	need.Namespaces(t)
	const login, token = `{"claudeAiOauth":{"accessToken":"%s"}}`, "dummy-r3N3w3d-7oK3n-0f-4-L0g1n"
	r := newRig(t)
	r.inView = true
	t.Setenv("HOME", r.home)
	check(t, os.Mkdir(r.home+"/.claude", 0o700))
	check(t, os.WriteFile(r.home+"/.claude/.credentials.json", fmt.Appendf(nil, login, "dummy-f1R5t-7oK3n-0f-4-L0g1n"), 0o600))
	renew := fmt.Sprintf("echo '"+login+"' >~/.claude/.credentials.json\n", token)
	r.run(t, standIn("claude", say(began)+renew+say(toolOutput("it is "+token), succeeded)), agent.Request{})
	if got := r.text(api.EntryResult); got != "it is "+secret.Hidden {
		t.Errorf("the transcript has %q", got)
	}
}

func TestAPanicOverAnAgentsOutputReachesTheCallerWithItsStack(t *testing.T) {
	r := newRig(t)
	r.panics = true
	err := bug.Catch(func() error {
		r.run(t, standIn("claude", say(began, toolOutput("hello"), succeeded)), agent.Request{})
		return nil
	})
	if caught, ok := errors.AsType[*bug.Panic](err); !ok || caught.Value != "the transcript broke" || !strings.Contains(caught.Stack, "readStdout") {
		t.Fatalf("got %#v", err)
	}
}
