package model

import (
	"encoding/json"
	"net/http"
	"strconv"
)

// anthropic is the Messages API, as Claude Code uses it.
var anthropic = protocol{agent: "claude", route: "/v1/messages", read: readAnthropic, answer: answerAnthropic, refuse: refuseAnthropic}

func readAnthropic(_ *http.Request, body []byte) (Request, error) {
	var call struct {
		Model    string
		Messages []struct {
			Role    string
			Content content
		}
	}
	err := json.Unmarshal(body, &call)
	request := Request{Model: call.Model}
	for _, message := range call.Messages {
		for _, b := range message.Content {
			if b.Type == "tool_result" {
				request.Results = append(request.Results, b.Content.String())
			} else if message.Role == "user" {
				request.prompted(b.Text)
			}
		}
	}
	return request, err
}

func answerAnthropic(to stream, id string, request Request, reply Reply) {
	to.event("message_start", object{"message": object{
		"id": "msg_" + id, "type": "message", "role": "assistant", "model": request.Model, "content": []object{},
		"usage": object{"input_tokens": reply.Input, "output_tokens": 1},
	}})
	index, stop := 0, "end_turn"
	send := func(start object, kind, field, text string) {
		to.event("content_block_start", object{"index": index, "content_block": start})
		for _, piece := range pieces(text) {
			to.event("content_block_delta", object{"index": index, "delta": object{"type": kind, field: piece}})
		}
		to.event("content_block_stop", object{"index": index})
		index++
	}
	call := func(name string, input object) {
		send(object{"type": "tool_use", "id": "toolu_" + id, "name": name, "input": object{}}, "input_json_delta", "partial_json", input.String())
		stop = "tool_use"
	}
	if reply.Text != "" {
		send(object{"type": "text", "text": ""}, "text_delta", "text", reply.Text)
	}
	if reply.Shell != "" {
		call("Bash", object{"command": reply.Shell})
	} else if reply.Read != "" {
		call("Read", object{"file_path": reply.Read})
	} else if reply.Write != "" {
		call("Write", object{"file_path": reply.Write, "content": reply.Content})
	}
	to.event("message_delta", object{"delta": object{"stop_reason": stop}, "usage": object{"output_tokens": OutputTokens}})
	to.event("message_stop", object{})
}

func refuseAnthropic(header http.Header, reply Reply) (int, object) {
	const overloaded = 529
	failure := func(kind, message string) object {
		return object{"type": "error", "error": object{"type": kind, "message": message}}
	}
	switch reply.Fault {
	case UsageLimit:
		header.Set("Anthropic-Ratelimit-Unified-Status", "rejected")
		header.Set("Anthropic-Ratelimit-Unified-Reset", strconv.FormatInt(reply.ResetAt.Unix(), 10))
		header.Set("Anthropic-Ratelimit-Unified-Representative-Claim", "five_hour")
		fallthrough
	case RateLimit:
		return http.StatusTooManyRequests, failure("rate_limit_error", "Rate limit reached")
	case Overloaded:
		return overloaded, failure("overloaded_error", "Overloaded")
	case ContextFull:
		return http.StatusBadRequest, failure("invalid_request_error", "prompt is too long: 1200000 tokens > 1000000 maximum")
	default:
		return http.StatusUnauthorized, failure("authentication_error", "Invalid bearer token")
	}
}
