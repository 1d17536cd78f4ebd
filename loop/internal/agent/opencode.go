package agent

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/agent/access"
	"taskwarden/loop/internal/sys/lazy"
)

var opencode = adapter{
	name:    "opencode",
	tested:  "1.19.5",
	install: "install it with `npm install -g opencode-ai`",
	login:   "run `opencode auth login`",
	access:  access.OpenCode,

	countsDollars: true,

	launch:      launchOpencode,
	open:        func(session string) []string { return []string{"--session", session} },
	decoder:     func(t *turn) func([]byte) { return jsonEvents(t, func(e opencodeEvent) { readOpencode(t, e) }) },
	watchLog:    watchOpencode,
	lostSession: "session not found",
}

func launchOpencode(c call) (l launch, err error) {
	// Without a title it pays the model for one.
	l.add("run", "--format", "json", "--auto", "--title", "taskwarden "+c.Task)
	err = prepareOpencode(c, &l)
	l.flag("-m", c.model)
	l.flag("-s", c.Session)
	l.add(c.extra...)
	return l, err
}

// prepareOpencode sets what the CLI needs with ACP and without.
func prepareOpencode(c call, l *launch) error {
	l.env = append(l.env, "OPENCODE_DISABLE_AUTOUPDATE=1", "OPENCODE_DISABLE_MODELS_FETCH=1", "OPENCODE_DISABLE_LSP_DOWNLOAD=1")
	// Only the log tells of its retries.
	l.add("--print-logs", "--log-level", "ERROR")
	if c.ReadOnly {
		l.env = append(l.env, `OPENCODE_PERMISSION={"edit":"deny","bash":"deny"}`)
	}
	if c.bare {
		l.add("--pure")
	}
	return nil
}

var opencodeStreamError = lazy.Regexp(`^\S+ level=ERROR \S+ message="stream error" .*?session\.id=(\S+) small=false .*?error\.error=(.*)`)

// watchOpencode reads the only sign of a retry, whose wait may last for hours.
func watchOpencode(t *turn, line string) {
	m := opencodeStreamError().FindStringSubmatch(line)
	if m == nil {
		return
	}
	t.joined(m[1])
	t.retrying = strings.TrimPrefix(strings.Trim(m[2], `"`), "AI_APICallError: ")
	if classify(0, t.retrying) == UsageLimit {
		t.giveUp(UsageLimit, t.retrying)
	}
}

type opencodeEvent struct {
	Type, SessionID string
	Part            struct {
		Text, Tool, CallID, Reason string
		State                      struct {
			Status, Output, Error string
			Input                 json.RawMessage
			Metadata              struct{ Exit int }
			Time                  struct{ Start, End int64 }
		}
		Synthetic bool
		Cost      float64
		Tokens    struct {
			Input, Output, Reasoning int64
			Cache                    struct{ Write int64 }
		}
	}
	Error struct {
		Name string
		Data struct {
			Message, ResponseBody string
			StatusCode            int
			ResponseHeaders       struct {
				RetryAfter string `json:"retry-after"`
			}
		}
	}
}

func readOpencode(t *turn, e opencodeEvent) {
	t.joined(e.SessionID)
	switch part := e.Part; e.Type {
	case "step_start":
		t.ended, t.retrying, t.newText = false, "", true
	case "text":
		if !part.Synthetic { // Those are its own words to the model.
			t.message(part.Text)
		}
	case "tool_use":
		// A call is only reported once it is over.
		state := part.State
		t.tool(part.CallID, part.Tool, state.Input)
		if _, timed := t.calls[part.CallID]; timed {
			t.calls[part.CallID] = time.Now().Add(time.Duration(state.Time.Start-state.Time.End) * time.Millisecond)
		}
		t.result(part.CallID, cmp.Or(state.Output, state.Error), state.Status == "error" || state.Metadata.Exit != 0)
	case "step_finish":
		tokens := part.Tokens
		t.used(t.usage.Plus(api.Usage{InputTokens: tokens.Input + tokens.Cache.Write, OutputTokens: tokens.Output + tokens.Reasoning, USD: part.Cost}))
		// Providers have many words for the end of an answer.
		if part.Reason == "stop" || part.Reason != "tool-calls" && t.reply.counted {
			t.succeed()
		}
	case "error":
		data := e.Error.Data
		if seconds, err := strconv.Atoi(data.ResponseHeaders.RetryAfter); err == nil {
			t.resetAt = time.Now().Add(time.Duration(seconds) * time.Second)
		}
		named := map[string]Failure{"ProviderAuthError": Auth, "ContextOverflowError": ContextFull}[e.Error.Name]
		t.fail(cmp.Or(named, classify(data.StatusCode, data.Message+" "+data.ResponseBody)), cmp.Or(data.Message, e.Error.Name))
		if named == ContextFull {
			// It now shortens the conversation and goes on. The failure stands only if no answer follows.
			t.ended, t.recovered = false, true
		}
	}
}
