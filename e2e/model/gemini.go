package model

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// gemini is the streaming call of the Gemini API.
var gemini = protocol{agent: "gemini", route: "/v1beta/models/{call}", read: readGemini, answer: answerGemini, refuse: refuseGemini}

func readGemini(r *http.Request, body []byte) (Request, error) {
	var call struct {
		Contents []struct {
			Role  string
			Parts []struct {
				Text             string
				FunctionResponse *struct {
					Response struct{ Output, Error string }
				}
			}
		}
	}
	err := json.Unmarshal(body, &call)
	var request Request
	request.Model, _, _ = strings.Cut(r.PathValue("call"), ":")
	for _, message := range call.Contents {
		for _, part := range message.Parts {
			if result := part.FunctionResponse; result != nil {
				request.Results = append(request.Results, result.Response.Output+result.Response.Error)
			} else if message.Role == "user" {
				request.prompted(part.Text)
			}
		}
	}
	return request, err
}

func answerGemini(to stream, _ string, _ Request, reply Reply) {
	var parts []object
	call := func(name string, args object) {
		parts = append(parts, object{"functionCall": object{"name": name, "args": args}})
	}
	for _, piece := range pieces(reply.Text) {
		parts = append(parts, object{"text": piece})
	}
	if reply.Shell != "" {
		call("run_shell_command", object{"command": reply.Shell})
	} else if reply.Read != "" {
		call("read_file", object{"file_path": reply.Read})
	} else if reply.Write != "" {
		call("write_file", object{"file_path": reply.Write, "content": reply.Content})
	}
	for i, part := range parts {
		candidate := object{"content": object{"role": "model", "parts": []object{part}}}
		chunk := object{"candidates": []object{candidate}}
		if i == len(parts)-1 {
			candidate["finishReason"] = "STOP"
			chunk["usageMetadata"] = object{"promptTokenCount": reply.Input, "candidatesTokenCount": OutputTokens, "totalTokenCount": reply.Input + OutputTokens}
		}
		to.data(chunk)
	}
}

func refuseGemini(_ http.Header, reply Reply) (int, object) {
	failure := func(code int, status, message string, details ...object) (int, object) {
		return code, object{"error": object{"code": code, "status": status, "message": message, "details": details}}
	}
	switch reply.Fault {
	case UsageLimit:
		message := fmt.Sprintf("You have exhausted your capacity on this model. Your quota will reset after %s.", time.Until(reply.ResetAt).Round(time.Second))
		return failure(http.StatusTooManyRequests, "RESOURCE_EXHAUSTED", message,
			object{"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": "QUOTA_EXHAUSTED", "domain": "cloudcode-pa.googleapis.com"})
	case RateLimit:
		return failure(http.StatusTooManyRequests, "RESOURCE_EXHAUSTED", "Resource has been exhausted (e.g. check quota).")
	case Overloaded:
		return failure(http.StatusServiceUnavailable, "UNAVAILABLE", "The model is overloaded. Please try again later.")
	case ContextFull:
		return failure(http.StatusBadRequest, "INVALID_ARGUMENT", "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).")
	default:
		return failure(http.StatusUnauthorized, "UNAUTHENTICATED", "Request had invalid authentication credentials.")
	}
}
