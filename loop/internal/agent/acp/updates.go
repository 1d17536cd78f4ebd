package acp

import (
	"cmp"
	"encoding/json"
	"maps"
	"strings"
	"time"

	"taskwarden/loop/internal/sys/phrase"
)

// Call is a tool call, as far as the agent describes it.
type Call struct {
	// Kind is one of the protocol's, such as "read" or "execute", and Name the agent's own, if it tells.
	ID, Kind, Name, Title string
	// Path is the first file that it concerns.
	Path  string
	Input json.RawMessage
}

// update is any kind of session/update. One about a tool call has only the fields that changed.
type update struct {
	SessionUpdate, MessageID string
	// Content is one block for a message, and a list for a tool call.
	Content json.RawMessage

	ToolCallID, Kind, Name, Title, Status string
	RawInput, RawOutput                   json.RawMessage
	Locations                             []struct{ Path string }

	Cost struct {
		Amount   float64
		Currency string
	}
	// The protocol has no word for a subagent, a usage limit, a broken turn, a piece of a
	// command's output or a model call's tokens. These are Claude Code's, Codex's and Qwen Code's.
	Meta struct {
		ClaudeCode struct{ ParentToolUseID string }
		Codex      struct{ ThreadStatus struct{ Type string } }
		Printed    struct{ Data string } `json:"terminal_output_delta"`
		Usage      tokens
		Limit      *struct {
			Status   string
			ResetsAt int64
		} `json:"_claude/rateLimit"`
	} `json:"_meta"`
}

func (c *Client) takeUpdate(params json.RawMessage) {
	var n struct {
		SessionID string
		Update    update
	}
	decode(params, &n)
	u := n.Update
	if c.stage != Prompting {
		if c.replay != nil && (strings.HasSuffix(u.SessionUpdate, "_chunk") || u.ToolCallID != "") {
			c.replay.Reset(replayPause)
		}
		return
	}
	// Another conversation is a subagent's, whose words are a tool's output to the agent.
	own := n.SessionID == c.session && u.Meta.ClaudeCode.ParentToolUseID == ""
	switch u.SessionUpdate {
	case "agent_message_chunk":
		var block content
		c.count(&c.byCall, u.Meta.Usage)
		if decode(u.Content, &block); own && block.Type == "text" && block.Text != "" {
			id := phrase.Head(cmp.Or(u.MessageID, c.message), maxName)
			c.listener.Text(block.Text, id != c.message)
			c.message, c.lastPiece, c.silenced = id, phrase.Head(block.Text, maxOutput), false
		}
	case "tool_call", "tool_call_update":
		c.follow(u, false)
	case "session_info_update":
		if status := u.Meta.Codex.ThreadStatus.Type; own && status != "" {
			c.broken = status == "systemError"
		}
	case "usage_update":
		if own && strings.EqualFold(u.Cost.Currency, "USD") {
			c.listener.Cost(u.Cost.Amount)
		}
		if limit := u.Meta.Limit; limit != nil {
			var until time.Time
			if limit.ResetsAt > 0 {
				until = time.Unix(limit.ResetsAt, 0)
			}
			c.listener.Limited(limit.Status == "rejected", until)
		}
	}
}

// These bound what is remembered of tool calls, for an agent that never ends them.
const (
	maxCalls  = 512
	maxName   = 1 << 10
	maxOutput = 16 << 10
)

type openCall struct {
	Call
	output       string
	shown, ended bool
}

// follow merges an update into its call, and returns that. Due says that the call is about to run.
func (c *Client) follow(u update, due bool) *openCall {
	id := phrase.Head(u.ToolCallID, maxName)
	call := c.calls[id]
	// Some agents use an id again, and some add to a call that has ended.
	if call == nil || call.ended && (due || u.SessionUpdate == "tool_call") {
		c.makeRoom()
		call = &openCall{Call: Call{ID: id}}
		c.calls[id] = call
	}
	if call.ended {
		return call
	}
	if u.Kind != "other" || call.Kind == "" {
		call.Kind = phrase.Head(cmp.Or(u.Kind, call.Kind), maxName)
	}
	call.Name, call.Title = phrase.Head(cmp.Or(u.Name, call.Name), maxName), phrase.Head(cmp.Or(u.Title, call.Title), maxName)
	if len(u.Locations) > 0 {
		call.Path = phrase.Head(u.Locations[0].Path, maxName)
	} else if parts := u.parts(); call.Path == "" && len(parts) > 0 {
		call.Path = phrase.Head(parts[0].Path, maxName)
	}
	if !call.shown && (due || !u.awaitsInput(call.Call) || cmp.Or(u.Status, "pending") != "pending") {
		if u.RawInput != nil {
			call.Input = u.RawInput
		}
		c.listener.Called(call.Call)
		call.Input, call.shown = nil, true
	} else if !call.shown && u.RawInput != nil && len(u.RawInput) <= maxOutput {
		call.Input = u.RawInput
	}
	output := cmp.Or(u.output(), call.output+u.Meta.Printed.Data)
	if call.ended = u.Status == "completed" || u.Status == "failed"; call.ended {
		call.output = ""
		c.listener.Returned(id, output, u.Status == "failed")
	} else {
		call.output = phrase.Ends(output, maxOutput)
	}
	return call
}

// awaitsInput reports whether a call is only announced, while the model still writes its input.
func (u update) awaitsInput(call Call) bool {
	var input map[string]json.RawMessage
	if json.Unmarshal(u.RawInput, &input) != nil {
		return u.RawInput == nil && u.SessionUpdate == "tool_call_update"
	}
	delete(input, "cwd") // The agent has added that.
	return len(input) == 0 || call.Kind == "edit" && call.Path == ""
}

// makeRoom forgets the calls that have ended, and if that is not enough, all.
func (c *Client) makeRoom() {
	if len(c.calls) < maxCalls {
		return
	}
	maps.DeleteFunc(c.calls, func(_ string, call *openCall) bool { return call.ended })
	if len(c.calls) >= maxCalls/2 {
		clear(c.calls)
	}
}

// part is a text or a diff of a tool call.
type part struct {
	Type, Path string
	Content    content
}

func (u update) parts() (all []part) {
	decode(u.Content, &all)
	return all
}

// output is what an update shows of a tool's result, or else the text of the raw one.
func (u update) output() string {
	var lines []string
	for _, part := range u.parts() {
		if part.Type == "diff" {
			lines = append(lines, "changed "+part.Path)
		} else if part.Content.Text != "" {
			lines = append(lines, part.Content.Text)
		}
	}
	if lines == nil {
		lines = texts(u.RawOutput, 1)
	}
	return strings.Join(lines, "\n")
}
