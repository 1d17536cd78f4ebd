package agent

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/agent/access"
)

var codex = adapter{
	name:    "codex",
	tested:  "0.177.3",
	install: "install it with `npm install -g @openai/codex`",
	login:   "run `codex login`. The sandbox has no keyring, so leave cli_auth_credentials_store at \"file\"",
	access:  access.Codex,

	launch:      launchCodex,
	open:        func(session string) []string { return []string{"resume", session} },
	decoder:     func(t *turn) func([]byte) { return jsonEvents(t, (&codexStream{turn: t}).read) },
	lostSession: "no rollout found",
}

func launchCodex(c call) (launch, error) {
	// Codex's sandbox would cut off the build caches, the registries and our socket, and
	// cannot start under Landlock. As a setting, this gives way to a --sandbox in args.
	mode := "danger-full-access"
	if c.ReadOnly && !c.Sandboxed {
		mode = "read-only"
	}
	var l launch
	l.add("exec", "--json", "--skip-git-repo-check", "-c", "sandbox_mode="+strconv.Quote(mode), "-c", `approval_policy="never"`)
	for _, name := range codexSwitchedOff(c) {
		l.add("-c", name+"=false")
	}
	l.flag("-m", c.model)
	l.add(c.extra...)
	l.flag("resume", c.Session)
	l.add("-")
	return l, nil
}

func codexSwitchedOff(c call) []string {
	// The account's apps lead through the vendor to the user's mail, chat and files.
	off := []string{"check_for_update_on_startup", "analytics.enabled", "features.apps"}
	if c.bare {
		off = append(off, "features.hooks")
	}
	// With plugins on, each start fetches their catalogue from GitHub.
	if c.bare || !access.CodexHasPlugins() {
		off = append(off, "features.plugins")
	}
	return off
}

type codexEvent struct {
	Type, Message string
	Thread        string `json:"thread_id"`
	Item          codexItem
	Error         struct{ Message string }
	Usage         struct {
		Input  int64 `json:"input_tokens"`
		Cached int64 `json:"cached_input_tokens"`
		Output int64 `json:"output_tokens"`
	}
}

type codexItem struct {
	ID, Type, Status, Text, Message, Command, Tool, Query string

	Output    string `json:"aggregated_output"`
	Changes   []struct{ Path, Kind string }
	Arguments json.RawMessage
	Result    struct{ Content json.RawMessage }
}

type codexStream struct {
	*turn
	offline int // reconnections in a row
}

func (s *codexStream) read(e codexEvent) {
	switch e.Type {
	case "thread.started":
		if s.req.Session != "" && e.Thread != s.req.Session {
			s.giveUp(SessionLost, "codex began a new conversation in place of "+s.req.Session)
			return
		}
		s.joined(e.Thread)
	case "item.started":
		s.start(e.Item)
	case "item.completed":
		s.offline = 0
		s.complete(e.Item)
	case "error":
		s.log(e.Message)
		// It would wait for ever, and never fall silent.
		if mentions(e.Message, "waiting for network") {
			if s.offline++; s.offline > 2 {
				s.giveUp(Transient, e.Message)
			}
		}
	case "turn.completed":
		s.usedInSession(api.Usage{InputTokens: e.Usage.Input - e.Usage.Cached, OutputTokens: e.Usage.Output})
		s.succeed()
	case "turn.failed":
		s.resetAt = codexReset(e.Error.Message, time.Now())
		s.fail(classify(0, e.Error.Message), e.Error.Message)
	}
}

func (s *codexStream) start(item codexItem) {
	switch item.Type {
	case "command_execution":
		s.call(item.ID, "shell", item.Command, item.Command)
	case "file_change":
		var paths, changes []string
		for _, change := range item.Changes {
			paths, changes = append(paths, change.Path), append(changes, change.Kind+" "+change.Path)
		}
		s.call(item.ID, "patch", strings.Join(paths, " "), strings.Join(changes, "\n"))
	case "mcp_tool_call":
		s.tool(item.ID, item.Tool, item.Arguments)
	case "web_search":
		s.call(item.ID, "search", item.Query, item.Query)
	}
}

func (s *codexStream) complete(item codexItem) {
	switch item.Type {
	case "agent_message":
		s.message(item.Text)
	case "error":
		s.log(item.Message)
	case "command_execution", "file_change", "mcp_tool_call", "web_search":
		if _, started := s.calls[item.ID]; !started {
			s.start(item)
		}
		s.result(item.ID, cmp.Or(item.Output, contentText(item.Result.Content)), item.Status == "failed" || item.Status == "declined")
	}
}

// codexReset reads "try again at 1:00 PM" or "… at Dec 29th, 2026 1:00 PM": local
// time, cut to the minute.
func codexReset(message string, now time.Time) time.Time {
	m := regexp.MustCompile(`(?i)try again at (?:(\w{3} \d+)\w\w, (\d{4}) )?(\d+:\d\d [AP]M)`).FindStringSubmatch(message)
	if m == nil {
		return time.Time{}
	}
	day := now.Format("Jan 2 2006")
	if m[1] != "" {
		day = m[1] + " " + m[2]
	}
	at, err := time.ParseInLocation("Jan 2 2006 3:04 PM", day+" "+m[3], now.Location())
	if err != nil {
		return time.Time{}
	}
	return at.Add(time.Minute)
}
