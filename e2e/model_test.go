package e2e_test

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"taskwarden/e2e/model"
	"taskwarden/loop/api"
)

// realAgents replaces the scripted agent with the named real CLIs, logged in to a
// scripted model. From here on, the test's commands run in that model's network
// namespace. Where the script gives no reply, usualReply does.
func (p *project) realAgents(script func(modelCall) model.Reply, names ...string) *model.Server {
	p.tb.Helper()
	server := model.Start(p.tb, func(r model.Request) model.Reply {
		c := readCall(r)
		return cmp.Or(script(c), c.usualReply())
	})
	bin := filepath.Join(p.root, "agents")
	server.Install(bin, names...)
	p.env = slices.Concat(p.env, server.Login(p.home), []string{"PATH=" + bin + ":" + filepath.Dir(program(p.tb))})
	p.write(filepath.Join(p.home, ".config/taskwarden/config.toml"), fmt.Sprintf("[sandbox]\nwrite = [%q]\n", p.notes))
	return server
}

// modelCall is a request to the model, with what its prompts reveal.
type modelCall struct {
	model.Request
	task  string
	phase api.Step
}

var taskInPrompt = regexp.MustCompile(`(?:# Task |"taskId": ")([0-9a-f-]{36})`)

func readCall(r model.Request) modelCall {
	c := modelCall{Request: r, phase: api.StepImplement}
	if match := taskInPrompt.FindStringSubmatch(r.Prompt()); match != nil {
		c.task = match[1]
	}
	for opening, phase := range map[string]api.Step{
		"Review your own work": api.StepSelfReview, "Review someone else's work": api.StepReview, "is not accepted yet": api.StepFix,
	} {
		if strings.Contains(r.Prompt(), opening) {
			c.phase = phase
		}
	}
	return c
}

func usualWork(modelCall) model.Reply { return model.Reply{} }

// usualReply writes a file named after the task, and approves of everything.
func (c modelCall) usualReply() model.Reply {
	switch {
	case c.phase == api.StepReview:
		return verdictReply("approve", "")
	case c.phase == api.StepImplement && len(c.Results) == 0:
		return model.Reply{Shell: "echo done >" + c.task + ".txt"}
	}
	return c.summary("completed")
}

// summary ends a phase; fields are further members of its JSON.
func (c modelCall) summary(status string, fields ...string) model.Reply {
	members := append([]string{fmt.Sprintf(`"taskId": %q, "status": %q`, c.task, status)}, fields...)
	return model.Reply{Text: "<!-- AGENT_SUMMARY_START -->\n{" + strings.Join(members, ", ") + "}\n<!-- AGENT_SUMMARY_END -->"}
}

func verdictReply(verdict, comment string) model.Reply {
	return model.Reply{Text: fmt.Sprintf("<!-- AGENT_REVIEW_START -->\n{\"verdict\": %q, \"comments\": [%s]}\n<!-- AGENT_REVIEW_END -->", verdict, comment)}
}

// agentRuns lists the first call of each run of an agent.
func agentRuns(server *model.Server) (runs []modelCall) {
	for _, r := range server.Requests() {
		if len(r.Results) == 0 {
			runs = append(runs, readCall(r))
		}
	}
	return runs
}

// whoDidWhat reads like "claude:implement codex:review".
func whoDidWhat(server *model.Server) string {
	var words []string
	for _, run := range agentRuns(server) {
		words = append(words, run.Agent+":"+string(run.phase))
	}
	return strings.Join(words, " ")
}
