package agent

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/agent/access"
	"taskwarden/loop/internal/sys/phrase"
)

// claudeEvent is a line of Claude Code's stream, whose format Amp shares.
type claudeEvent struct {
	Type, Subtype string
	Session       string `json:"session_id"`
	// Parent marks a subagent's event, which is a tool's output to the agent.
	Parent  string `json:"parent_tool_use_id"`
	Message claudeMessage
	Event   struct {
		Type    string
		Message claudeMessage
		Delta   struct{ Text string }
		Usage   claudeUsage
	}
	Limit struct {
		Status   string
		ResetsAt int64
	} `json:"rate_limit_info"`

	KeySource string `json:"apiKeySource"`

	Error       string
	Attempt     int
	RetryStatus int `json:"error_status"`

	IsError    bool `json:"is_error"`
	Result     string
	Errors     []string
	APIError   string  `json:"api_error"`
	APIStatus  int     `json:"api_error_status"`
	Cost       float64 `json:"total_cost_usd"`
	ModelUsage claudeModels
	SinceLast  claudeModels `json:"model_usage_since_last_result"`
}

type claudeMessage struct {
	ID      string
	Usage   claudeUsage
	Content []struct {
		Type, Text, ID, Name string
		Input, Content       json.RawMessage
		Call                 string `json:"tool_use_id"`
		IsError              bool   `json:"is_error"`
	}
}

type claudeUsage struct {
	Input  int64 `json:"input_tokens"`
	Cached int64 `json:"cache_creation_input_tokens"`
	Output int64 `json:"output_tokens"`
}

type claudeModels map[string]struct {
	InputTokens, CacheCreationInputTokens, OutputTokens int64
	CostUSD                                             float64
}

func (models claudeModels) sum() (u api.Usage) {
	for _, m := range models {
		u = u.Plus(api.Usage{InputTokens: m.InputTokens + m.CacheCreationInputTokens, OutputTokens: m.OutputTokens, USD: m.CostUSD})
	}
	return u
}

type claudeStream struct {
	*turn
	streamed bool   // the next text block has come as deltas already
	spoke    bool   // there was text since the last tool call
	problem  string // the kind of the last API error
	limited  bool
	// renews says that the CLI is Claude Code, which renews its login. With ownKey it uses none.
	renews, ownKey bool

	// latest is the last message of the agent, under "", and of each subagent.
	// A message's usage comes with each of its blocks, and grows.
	latest  map[string]countedMessage
	counted api.Usage
}

type countedMessage struct {
	id            string
	input, output int64
}

func newClaudeStream(t *turn, renews bool) func([]byte) {
	return jsonEvents(t, (&claudeStream{turn: t, renews: renews, latest: map[string]countedMessage{}}).read)
}

func (s *claudeStream) read(e claudeEvent) {
	switch e.Type {
	case "system":
		s.system(e)
	case "stream_event":
		s.partial(e)
	case "assistant", "user":
		s.whole(e)
	case "rate_limit_event":
		if s.limited = e.Limit.Status == "rejected"; s.limited && e.Limit.ResetsAt > 0 {
			s.resetAt = time.Unix(e.Limit.ResetsAt, 0)
		}
	case "result":
		s.finish(e)
	}
}

func (s *claudeStream) system(e claudeEvent) {
	switch e.Subtype {
	case "init":
		s.ended, s.ownKey = false, cmp.Or(e.KeySource, "none") != "none"
		s.joined(e.Session)
	case "api_retry":
		s.log(fmt.Sprintf("retry %d after an API error: %s", e.Attempt, e.Error))
		// The first retry may renew a token. The rest would take three minutes.
		if e.RetryStatus == http.StatusUnauthorized && e.Attempt > 1 {
			s.giveUp(s.refused("the server refused the credentials"))
		}
	}
}

const notRenewed = "its login has expired, and could not be renewed just now: "

// claudeSentOldToken reports whether a refusal may be of a token that is still to be renewed.
func claudeSentOldToken(why string) bool { return !mentions(why, "could not be refreshed", "revoked") }

// refused tells a login that is no good from one that could not be renewed just now.
func (s *claudeStream) refused(why string) (Failure, string) {
	if s.renews && !s.ownKey && access.ClaudeLoginIsDue(s.req.Env) {
		return Transient, notRenewed + why
	}
	return Auth, why
}

func (s *claudeStream) partial(e claudeEvent) {
	if e.Parent != "" {
		return
	}
	switch e.Event.Type {
	case "message_start":
		s.endText()
		s.streamed = false
		s.count("", e.Event.Message.ID, e.Event.Message.Usage)
	case "message_delta":
		s.count("", s.latest[""].id, e.Event.Usage)
	case "content_block_delta":
		s.streamed = s.streamed || e.Event.Delta.Text != ""
		s.text([]byte(e.Event.Delta.Text))
	}
}

func (s *claudeStream) whole(e claudeEvent) {
	own := e.Type == "assistant" && e.Parent == ""
	if own {
		s.problem = e.Error
	}
	if e.Type == "assistant" {
		s.count(phrase.Head(e.Parent, maxTitle), e.Message.ID, e.Message.Usage)
	}
	for _, block := range e.Message.Content {
		switch {
		case block.Type == "tool_use":
			s.spoke = false
			s.tool(block.ID, block.Name, block.Input)
		case block.Type == "tool_result":
			s.result(block.Call, contentText(block.Content), block.IsError)
		case block.Type != "text" || !own:
		case e.Error != "":
			s.log(block.Text)
		default:
			if !s.streamed {
				s.text([]byte(block.Text))
			}
			s.endText()
			s.streamed, s.spoke = false, true
		}
	}
}

// count books a message's tokens. One without an id, as Amp's are, comes only once.
func (s *claudeStream) count(speaker, id string, u claudeUsage) {
	before := s.latest[speaker]
	if id = phrase.Head(id, maxTitle); id == "" || id != before.id {
		before = countedMessage{}
	}
	now := countedMessage{id, max(before.input, u.Input+u.Cached), max(before.output, u.Output)}
	if len(s.latest) >= maxOpenCalls {
		clear(s.latest)
	}
	s.latest[speaker] = now
	s.counted = s.counted.Plus(api.Usage{InputTokens: now.input - before.input, OutputTokens: now.output - before.output})
	s.used(s.counted)
}

func (s *claudeStream) finish(e claudeEvent) {
	total := e.ModelUsage.sum()
	total.USD = e.Cost
	s.used(e.SinceLast.sum())
	s.usedInSession(total)

	why := cmp.Or(e.Result, e.Error, strings.Join(e.Errors, "; "), e.Subtype)
	switch {
	case !e.IsError && !strings.HasPrefix(e.Subtype, "error"):
		s.joined(e.Session)
		if !s.spoke && !s.streamed {
			s.message(e.Result)
		}
		s.succeed()
	case e.Subtype == "error_max_budget_usd":
		s.fail(Budget, why)
	case mentions(why, "no conversation found"):
		s.fail(SessionLost, why)
	case s.limited && e.APIStatus == http.StatusTooManyRequests, e.APIError == "usage_limit_reached":
		s.fail(UsageLimit, why)
	case mentions(why, "holding the refresh lock"):
		s.fail(Transient, why)
	case e.APIStatus == http.StatusUnauthorized && claudeSentOldToken(why):
		s.fail(s.refused(why))
	case s.problem == "authentication_failed", s.problem == "billing_error":
		s.fail(Auth, why)
	case s.problem == "server_error":
		s.fail(Transient, why)
	default:
		s.fail(classify(e.APIStatus, why), why)
	}
}
