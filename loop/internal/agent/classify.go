package agent

import "net/http"

// classify names the failure behind an error that a CLI reported as its own. It
// must never be given a tool's output or the model's words. The HTTP status is 0
// when it is unknown.
func classify(status int, message string) Failure {
	switch {
	case mentions(message, "prompt is too long", "context window", "context length", "context_length_exceeded",
		"context limit", "exceeds the maximum number of tokens"):
		return ContextFull
	case mentions(message, "usage limit", "usage_limit", "hit your limit", "daily quota", "quota will reset"):
		return UsageLimit
	case status >= http.StatusInternalServerError, mentions(message, "please retry in", "docs/rate-limits"):
		// Google's limit per minute opens with the very words of OpenAI's unpaid bill.
		return Transient
	case status == http.StatusUnauthorized, status == http.StatusPaymentRequired, status == http.StatusForbidden,
		mentions(message, "api key", "not logged in", "log in again", "sign in again", "unauthorized", "authentication",
			"credit balance", "paid credits", "out of credits", "insufficient_quota", "billing details"):
		return Auth
	case status == http.StatusRequestTimeout, status == http.StatusTooManyRequests,
		mentions(message, "overloaded", "high demand", "at capacity", "rate limit", "fetch failed", "connection", "unable to connect",
			"cannot connect", "couldn't connect", "network", "timed out", "stream disconnected", "econnre", "enotfound"):
		return Transient
	case status == http.StatusNotFound:
		return Startup // an unknown model or a wrong address, which no task can mend
	}
	return Crashed
}
