package remote

import (
	"errors"
	"fmt"
)

// Failure is an error that is a worker's, and not a task's.
type Failure struct {
	Worker string
	Kind   FailureKind
	Cause  error
}

func (f *Failure) Error() string { return fmt.Sprintf("the worker %s: %v", f.Worker, f.Cause) }

func (f *Failure) Unwrap() error { return f.Cause }

// WastedError is a failure that has come after an order's work was done, such as a disk that the work has filled.
type WastedError struct{ Cause error }

func (w WastedError) Error() string { return w.Cause.Error() }

func (w WastedError) Unwrap() error { return w.Cause }

// FailureKind says what another try may bring.
type FailureKind int

// The kinds of failure.
const (
	// Passing may be over at the next try, and Lasting needs a person.
	Passing FailureKind = iota
	Lasting
	// Lost is a link that has broken.
	Lost
	// Doubtful is an error that the job may meet on any worker.
	Doubtful
)

// ErrInstall marks a worker that lacks this version of the program.
var ErrInstall = errors.New("install this version there")
