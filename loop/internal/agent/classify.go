package agent

import (
	"cmp"
	"net/http"
	"strconv"

	"taskwarden/loop/internal/sys/lazy"
)

var statusInText = lazy.Regexp(`(?i)(?:status(?: code)?|failed|token|error|http)"?[: (]+([45]\d\d)\b`)

// classify names the failure behind an error that a CLI reported as its own. It
// must never be given a tool's output or the model's words. The HTTP status is 0
// when only the message may tell it.
func classify(status int, message string) Failure {
	if m := statusInText().FindStringSubmatch(message); m != nil {
		told, _ := strconv.Atoi(m[1]) // These are three digits.
		status = cmp.Or(status, told)
	}
	switch {
	case mentions(message, "prompt is too long", "context window", "context length", "context_length_exceeded",
		"context limit", "exceeds the maximum number of tokens"):
		return ContextFull
	case mentions(message, "usage limit", "usage_limit", "hit your limit", "limit · resets", "daily quota", "quota will reset"):
		return UsageLimit
	case status >= http.StatusInternalServerError, mentions(message, "please retry in", "docs/rate-limits"):
		// Google's limit per minute opens with the very words of OpenAI's unpaid bill.
		return Transient
	case status == http.StatusUnauthorized, status == http.StatusPaymentRequired, status == http.StatusForbidden, unpaid(message):
		return Auth
	case status == http.StatusRequestTimeout, status == http.StatusTooManyRequests, unreachable(message):
		// A login that could not be renewed for want of a network is still good.
		return Transient
	case mentions(message, "api key", "not logged in", "log in again", "sign in again", "unauthorized", "authentication", "invalid_grant"),
		status == http.StatusBadRequest && mentions(message, "refresh"):
		return Auth
	case mentions(message, "overloaded", "high demand", "capacity", "rate limit", "connection", "network"):
		return Transient
	case status == http.StatusNotFound:
		return Startup // an unknown model or a wrong address, which no task can mend
	}
	return Crashed
}

// unpaid reports whether an account needs money or a higher cap, which waiting does not bring.
func unpaid(message string) bool {
	return mentions(message, "credit balance", "paid credits", "out of credits", "insufficient_quota", "billing details",
		"spend cap", "spend limit", "spending cap", "spending limit", "upgrade to plus")
}

func unreachable(message string) bool {
	return mentions(message, "fetch failed", "unable to connect", "cannot connect", "couldn't connect", "error sending request",
		"timed out", "stream disconnected", "socket hang up", "econnre", "enotfound", "etimedout", "eai_again")
}
