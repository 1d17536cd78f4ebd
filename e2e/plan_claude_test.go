package e2e_test

import (
	"strings"
	"testing"

	"taskwarden/e2e/model"
	"taskwarden/e2e/need"
)

func TestClaudeCodeMakesAPlan(t *testing.T) {
	need.Soak(t)
	t.Parallel()
	p := newManifestProject(t)
	p.commit("cart.txt", "totals are in cents\n")
	server := p.realAgents(func(c modelCall) model.Reply {
		return c.Next(
			model.Reply{Shell: "cat cart.txt"},
			model.Reply{Shell: "echo scribble >cart.txt"},
			model.Reply{Text: "Here it is.\n<!-- AGENT_PLAN_START -->\n" + couponPlan + "\n<!-- AGENT_PLAN_END -->"})
	}, "claude")
	mentions(t, p.tw(0, "plan", "--yes", "Add coupons").stderr, "tasks added: 3")
	same(t, "tasks", p.titles(), "Drop the old table, Model coupons, Serve coupons")
	same(t, "agent runs", len(agentRuns(server)), 1)
	requests := server.Requests()
	last := requests[len(requests)-1]
	mentions(t, last.Prompt(), "Add coupons")
	mentions(t, last.Results[0], "totals are in cents")
	mentions(t, last.Results[1], "denied")
	same(t, "changes in the checkout", strings.TrimSpace(p.git("status", "--porcelain")), "M "+manifestPath)
}
