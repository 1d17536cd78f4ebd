package e2e_test

import (
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"taskwarden/e2e/model"
	"taskwarden/e2e/need"
	"taskwarden/loop/api"
)

func TestUsageLimitIsWaitedOutWithACountdown(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	var reset atomic.Int64
	server := p.realAgents(func(modelCall) model.Reply {
		if reset.CompareAndSwap(0, time.Now().Add(12*time.Second).Unix()) {
			return model.Reply{Fault: model.UsageLimit, ResetAt: time.Unix(reset.Load(), 0)}
		}
		if early := time.Until(time.Unix(reset.Load(), 0)); early > 0 {
			t.Errorf("the model was called %v before the reset", early)
		}
		return model.Reply{}
	}, "claude")
	p.configure(oneAttempt)
	id := p.add("Outlast the limit")
	term := p.terminal(150, 40, "taskwarden run")
	term.shows("◷ ", "s · usage limit")
	same(t, "the end of the wait", p.row(id).Until.Unix(), reset.Load())
	term.shows("1 done")
	same(t, "runs", whoDidWhat(server), "claude:implement claude:implement")
	same(t, "resumed", agentRuns(server)[1].Recalls("Outlast the limit"), true)
}

func TestUsageLimitMovesToTheFallback(t *testing.T) {
	need.Soak(t)
	t.Parallel()
	p := newProject(t)
	server := p.realAgents(func(c modelCall) model.Reply {
		if c.Agent != "claude" {
			return model.Reply{}
		}
		return c.Next(model.Reply{Shell: "echo half >begun.txt"}, model.Reply{Fault: model.UsageLimit, ResetAt: time.Now().Add(time.Hour)})
	}, "claude", "codex")
	p.configure(oneAttempt + `agent.fallback = ["codex"]`)
	first := p.add("Begun by one, ended by another")
	second := p.add("Second", "depends:"+first)
	p.tw(0, "run")

	same(t, "runs", whoDidWhat(server), "claude:implement codex:implement codex:implement")
	mentions(t, agentRuns(server)[1].Prompt(), "Begun by one", "+half")
	same(t, "commits", strings.Join(p.landed(), " "), first+" "+second)
	same(t, "the first agent's work", p.read("begun.txt"), "half\n")
	if usage := p.row(second).Usage; usage.USD != 0 || usage.Tokens() != 2*(model.InputTokens+model.OutputTokens) {
		t.Errorf("Codex names no price, and used two calls: %+v", usage)
	}

	p.configure(oneAttempt + `agent.use = "codex"`)
	p.add("Without a price")
	p.tw(0, "run")
	report := p.tw(0, "report").stdout
	mentions(t, report, "240 tok")
	omits(t, report, "$")
}

func TestLongLimitIsAnnouncedAndANewRunAsksAgain(t *testing.T) {
	need.Soak(t)
	t.Parallel()
	p := newProject(t)
	p.streamingAgent(`[ $N -gt 1 ] || limited $((4 * 86400))`)
	p.configure(oneAttempt)
	id := p.add("Outlast the week")
	run := p.start("run")
	run.prints("waiting: usage limit until ")
	day := p.row(id).Until.UTC().Format("Mon 2 Jan")
	p.tw(0, "stop", "--now")
	same(t, "announcements", strings.Count(run.wait().stdout, "usage limit until "+day), 1)

	// The user has paid for more.
	p.tw(0, "run", "--budget", "2m")
	same(t, "commits", strings.Join(p.landed(), " "), id)
}

func TestOutagesAreRetriedWithBackoff(t *testing.T) {
	need.Soak(t)
	t.Parallel()
	p := newProject(t)
	p.streamingAgent(`date -Ins >>"$NOTES/times"; case $N in 1) refused 429 'Slow down' ;; 2) refused 529 Overloaded ;; esac`)
	p.configure(oneAttempt)
	id := p.add("Outlast the outage")
	mentions(t, p.tw(0, "run").stdout, "outage: Slow down", "backing off until")

	same(t, "commits", strings.Join(p.landed(), " "), id)
	var calls []time.Time
	for field := range strings.FieldsSeq(p.read(filepath.Join(p.notes, "times"))) {
		at, err := time.Parse(time.RFC3339, field)
		must(t, err)
		calls = append(calls, at)
	}
	if len(calls) != 3 || calls[1].Sub(calls[0]) < 2*time.Second || calls[2].Sub(calls[1]) < 4*time.Second {
		t.Errorf("called at %v", calls)
	}
}

func TestAuthErrorStopsTheRun(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.streamingAgent(`[ -e "$NOTES/logged-in" ] || refused 401 'Invalid token'`)
	p.configure(oneAttempt)
	ids := p.addMany(2, false)
	mentions(t, p.tw(api.ExitPerson, "run").stderr, "type /login")
	same(t, "runs", p.phases(ids[0])+p.phases(ids[1]), "implement")
	mentions(t, p.tw(api.ExitPerson, "run", "--detach").stderr, "type /login")
	same(t, "held", p.status().Counts.Held, 0)

	p.allow("logged-in")
	p.tw(0, "run")
	same(t, "commits", len(p.landed()), 2)
}

func TestSameStartUpErrorStopsTheRun(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.streamingAgent("")
	p.agent("echo 'unknown option --verbose' >&2; exit 2")
	ids := p.addMany(2, false)
	mentions(t, p.tw(api.ExitPerson, "run").stderr, "at its start: unknown option --verbose")
	same(t, "runs", p.phases(ids[0])+p.phases(ids[1]), "implement implement implement")
}

func TestFullContextRestartsFreshThenAsksForASplit(t *testing.T) {
	need.Soak(t)
	t.Parallel()
	p := newProject(t)
	p.streamingAgent(`option --resume >>"$NOTES/resumed"
		grep -q '^# This task is too big' "$PROMPT" &&
			summary blocked '"split": [{"id": "a", "description": "First half"}, {"id": "b", "description": "Second half", "depends": ["a"]}]'
		echo half >begun.txt; taskwarden note 'The parser is done.' >&2; refused 400 'Prompt is too long'`)
	p.configure(oneAttempt)
	id := p.add("Rewrite everything")
	p.tw(api.ExitPerson, "run")

	same(t, "runs", p.phases(id), "implement implement implement")
	same(t, "conversations resumed", p.read(filepath.Join(p.notes, "resumed")), "")
	mentions(t, p.prompt(id, "implement", 2), "Rewrite everything", "+half", "The parser is done.")
	p.heldFor(id, api.HoldPlan)
	p.tw(0, "approve", id)
	same(t, "the parts that it waits for", len(p.exportOne(id).Depends), 2)
}

func TestThreeTasksFailingAlikeStopTheRun(t *testing.T) {
	t.Parallel()
	for failure, tried := range map[string]int{"echo no space left on device, pid $$ at $(date +%T.%N) >&2": 3, "echo trouble $(wc -l <$NOTES/calls | tr 1-5 a-e) >&2": 5} {
		p := newProject(t)
		p.configure(oneAttempt)
		p.agent(failure + "; exit 1")
		p.addMany(5, false)
		out := p.tw(api.ExitPerson, "run").all()
		same(t, "tasks tried", p.status().Counts.Held, tried)
		same(t, "says why", strings.Contains(out, "failing alike, so the others would too: command exited with status 1: no space"), tried == 3)
	}
}

func TestThreeTasksFailingAlikePauseTheScreen(t *testing.T) {
	need.Soak(t)
	t.Parallel()
	p := newProject(t)
	p.configure(oneAttempt)
	p.agent(`[ -e "$NOTES/mended" ] || exit 1`)
	p.addMany(4, false)
	term := p.terminal(150, 40, "taskwarden run")
	term.shows("paused", "3 held")
	same(t, "ready", p.status().Counts.Ready, 1)
	p.allow("mended")
	term.press("p")
	term.shows("1 done")
}
