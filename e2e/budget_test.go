package e2e_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"taskwarden/e2e/model"
	"taskwarden/e2e/need"
	"taskwarden/loop/api"
)

// haiku prices a call of costlyCall at $0.0201.
const haiku = "agent.model = \"claude-haiku-4-5\"\n"

const costlyInput = 20_000

// costlyCall is a model that never finishes.
func costlyCall(c modelCall) model.Reply {
	return model.Reply{Shell: fmt.Sprintf("echo %d >>work.txt", len(c.Results)), Input: costlyInput}
}

func TestTaskBudgetStopsARunningAgent(t *testing.T) {
	t.Parallel()
	for budget, want := range map[string]string{"task_usd = 0.05": "$0.05", "task_tokens = 50_000": "tokens"} {
		t.Run(budget, func(t *testing.T) {
			t.Parallel()
			p := newProject(t)
			server := p.realAgents(func(c modelCall) model.Reply {
				if len(c.Results) == 3 {
					<-c.Context.Done() // The third call went over the budget.
				}
				return costlyCall(c)
			}, "claude")
			p.configure("%s", oneAttempt+haiku+"budget."+budget)
			id := p.add("Spend without end")
			p.tw(api.ExitPerson, "run")
			mentions(t, p.heldFor(id, api.HoldBudget), want)
			same(t, "input tokens", p.row(id).Usage.InputTokens, 3*costlyInput)

			p.tw(api.ExitPerson, "run")
			same(t, "runs after a restart", len(agentRuns(server)), 1)

			server.Play(func(r model.Request) model.Reply { return readCall(r).usualReply() })
			p.tw(0, "retry", id)
			p.tw(0, "run")
			mentions(t, p.read("work.txt"), "0\n1\n")
		})
	}
}

func TestTimeBudgetsStopASilentAgent(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.agent("echo begun >work.txt; await never")
	id := p.add("Take for ever")
	mentions(t, p.tw(0, "run", "--budget", "2s").all(), "time is up")
	same(t, "held", p.status().Counts.Held, 0)

	p.configure(`budget.task_time = "4s"`)
	p.tw(api.ExitPerson, "run")
	p.heldFor(id, api.HoldBudget)
	p.quiet()
}

func TestRunEndsAtItsDollars(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.streamingAgent(`option --max-budget-usd >>"$NOTES/allowed"; USD=2`)
	p.configure(oneAttempt)
	p.addMany(4, false)
	mentions(t, p.tw(0, "run", "--budget", "$5").all(), "budget is spent")

	status := p.status()
	same(t, "done and held", [2]int{status.Counts.Done, status.Counts.Held}, [2]int{2, 0})
	same(t, "dollars", status.Run.Usage.USD, 6)
	same(t, "what each run was allowed", p.read(filepath.Join(p.notes, "allowed")), "5\n3\n1\n")
}

func TestWorkersShareTheRunsDollars(t *testing.T) {
	need.Soak(t)
	t.Parallel()
	findRaces(t)
	p := newProject(t)
	p.streamingAgent(`if [ $N = 1 ]; then
		USD=$(option --max-budget-usd); echo $USD >"$NOTES/allowed.$TASK"; mark $TASK; await spend.$TASK
		TEXT='Budget reached'; result 'subtype: "error_max_budget_usd"'; exit 1
	fi`)
	p.configure(oneAttempt)
	first, second := p.add("First", "+cart"), p.add("Second", "+docs")
	run := p.start("run", "--parallel", "2", "--budget", "20")
	for _, id := range []string{first, second} {
		p.reached(id)
		same(t, "a worker's dollars", p.read(filepath.Join(p.notes, "allowed."+id)), "10\n")
	}
	p.allow("spend." + first)
	p.allow("spend." + second)
	mentions(t, run.wait().all(), "budget is spent ($20.00 of $20.00)")

	// To use up a share is no failure.
	p.tw(0, "run")
	same(t, "commits", len(p.landed()), 2)
}

func TestRunEndsAtItsTimeOfDay(t *testing.T) {
	need.Soak(t)
	t.Parallel()
	for name, script := range map[string]string{"at work": "await never", "waiting out a limit": "limited 3600"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t)
			p.streamingAgent("[ -e work.txt ] || { echo begun >work.txt; " + script + "; }")
			p.configure(oneAttempt)
			id := p.add("Work all night")
			mentions(t, p.tw(api.ExitUsage, "run", "--until", "dawn").stderr, "07:00")

			// A slow machine may reach the time before it reaches the agent.
			for wait := 4 * time.Second; !strings.Contains(p.start("log", id, "--diff").wait().stdout, "+begun"); wait *= 2 {
				same(t, "the work is kept within a minute", wait < 2*time.Minute, true)
				until := time.Now().UTC().Add(wait).Truncate(time.Second)
				mentions(t, p.tw(0, "run", "--until", until.Format(time.TimeOnly)).stdout, "time is up")
				same(t, "ended early", time.Now().Before(until), false)
				p.quiet()
			}
			same(t, "held", p.status().Counts.Held, 0)
			p.tw(0, "run")
			same(t, "the work of the night", p.read("work.txt"), "begun\n")
		})
	}
}

func TestRunBudgetIsKeptAcrossAKill(t *testing.T) {
	need.Soak(t)
	t.Parallel()
	p := newProject(t)
	server := p.realAgents(func(c modelCall) model.Reply {
		if len(c.Results) == 2 {
			<-c.Context.Done()
		}
		return costlyCall(c)
	}, "claude")
	p.configure(oneAttempt + haiku)
	id := p.add("Spend without end")

	run := p.start("run", "--budget", "70k")
	need.Eventually(t, "two calls to be booked", func() bool {
		return len(server.Requests()) == 3 && p.row(id).Usage.InputTokens == 2*costlyInput
	})
	run.signal(syscall.SIGKILL)
	run.wait()
	p.quiet()

	mentions(t, p.tw(0, "run", "--budget", "70k").all(), "budget is spent")
	same(t, "runs", len(agentRuns(server)), 2)
	same(t, "input tokens", p.row(id).Usage.InputTokens, 4*costlyInput)
}

func TestInterruptedConversationIsBookedOnce(t *testing.T) {
	need.Soak(t)
	t.Parallel()
	// Claude Code keeps the price of an unfinished phase only if it can end in good order.
	for signal, pricedInput := range map[syscall.Signal]float64{syscall.SIGINT: costlyInput + 3*model.InputTokens, syscall.SIGKILL: 3 * model.InputTokens} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			p := newProject(t)
			server := p.realAgents(func(c modelCall) model.Reply {
				if c.phase != api.StepSelfReview || len(c.Prompts) > 2 {
					return model.Reply{}
				}
				if len(c.Results) > 0 {
					<-c.Context.Done()
				}
				return costlyCall(c)
			}, "claude")
			p.configure("review.min = 0\n" + haiku)
			id := p.add("Be interrupted")

			run := p.start("run")
			need.Eventually(t, "the costly call to be booked", func() bool {
				return len(server.Requests()) == 4 && p.row(id).Usage.InputTokens > costlyInput
			})
			run.signal(signal)
			run.wait()
			p.quiet()
			p.tw(0, "run")

			same(t, "runs", strings.ReplaceAll(whoDidWhat(server), "claude:", ""), "implement self-review self-review")
			usage := p.row(id).Usage
			same(t, "input tokens", usage.InputTokens, costlyInput+3*model.InputTokens)
			if usage.USD < pricedInput/1e6 || usage.USD > 0.021 {
				t.Errorf("booked $%v", usage.USD)
			}
		})
	}
}
