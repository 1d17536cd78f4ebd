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
