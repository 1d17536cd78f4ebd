// Package api holds what a supervisor and its clients say to each other: the
// requests, the views that answer them, and the events of --json.
package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
)

// Version numbers the requests, views and events. Fields are only ever added.
const Version = 1

// Caller carries a request to a supervisor. It is safe for concurrent use.
type Caller interface {
	Call(ctx context.Context, method string, request json.RawMessage) (json.RawMessage, error)
}

// Method names a request, and ties its type to that of the answer.
type Method[In, Out any] string

// Call sends the request and waits for the answer.
func (m Method[In, Out]) Call(ctx context.Context, to Caller, in In) (Out, error) {
	var out Out
	request, err := json.Marshal(in)
	if err != nil {
		return out, fmt.Errorf("encode %s: %w", m, err)
	}
	answer, err := to.Call(ctx, string(m), request)
	if err != nil {
		return out, err
	}
	if err := json.Unmarshal(answer, &out); err != nil {
		return out, fmt.Errorf("decode the answer to %s: %w", m, err)
	}
	return out, nil
}

// None is an empty request or answer.
type None struct{}

// The exit statuses of the program, beside 0 and 128+n for signal n.
const (
	ExitError  = 1
	ExitUsage  = 2
	ExitPerson = 3
)

// Error is a failure that knows which exit status it deserves.
type Error struct {
	Exit    int    `json:"exit"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an Error with the given exit status.
func Errorf(exit int, format string, args ...any) error {
	return &Error{Exit: exit, Message: fmt.Sprintf(format, args...)}
}

// ExitStatus returns the exit status that err stands for.
func ExitStatus(err error) int {
	if err == nil {
		return 0
	}
	if known, ok := errors.AsType[*Error](err); ok {
		return known.Exit
	}
	return ExitError
}
