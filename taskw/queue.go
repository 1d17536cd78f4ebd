package taskw

import (
	"context"
	"errors"
	"time"
)

// Why a queue refuses a change. Trying again does not help.
var (
	// ErrNotFound means that no task has the id.
	ErrNotFound = errors.New("no such task")
	// ErrClaimed means that another program works on the task.
	ErrClaimed = errors.New("the task is claimed")
	// ErrFinished means that a completed or deleted task was to be started.
	ErrFinished = errors.New("the task is finished")
	// ErrInvalid means that the queue cannot store the change.
	ErrInvalid = errors.New("invalid change")
)

// Move is a change of a task's state.
type Move string

// The moves. Each is a no-op on a task that is already in that state.
// Done leaves a deleted task deleted; Reopen brings back a completed or deleted one.
const (
	Start  Move = "start"
	Stop   Move = "stop"
	Done   Move = "done"
	Delete Move = "delete"
	Reopen Move = "reopen"
)

// Change is an edit of one task, or its creation. Applying it twice has the
// effect of applying it once, so a write that may have been lost can be redone.
type Change struct {
	UUID string `json:"uuid"`
	// At dates the change; zero means the moment of writing. Taskwarrior 3
	// keeps to its own clock, except in creations.
	At time.Time `json:"at,omitzero"`
	// Create adds this task under UUID, unless the queue has it already.
	Create *Task `json:"create,omitempty"`
	Move   Move  `json:"move,omitempty"`
	// Annotate adds each text that the task does not have yet.
	Annotate      []string `json:"annotate,omitempty"`
	Denotate      []string `json:"denotate,omitempty"`
	AddTags       []string `json:"addTags,omitempty"`
	RemoveTags    []string `json:"removeTags,omitempty"`
	AddDepends    []string `json:"addDepends,omitempty"`
	RemoveDepends []string `json:"removeDepends,omitempty"`

	// A nil field stays as it is, and a zero value clears it.
	Description *string    `json:"description,omitempty"`
	Project     *string    `json:"project,omitempty"`
	Priority    *string    `json:"priority,omitempty"`
	Due         *time.Time `json:"due,omitempty"`
	Wait        *time.Time `json:"wait,omitempty"`
}

// Snapshot is a queue's content at one moment.
type Snapshot struct {
	Tasks []Task
	// Priorities lists the priority values, first to last; "" is no priority.
	Priorities []string
	// Warnings name what is wrong with the data without stopping the read.
	Warnings []string
}

// Queue is a store of tasks. Its methods are safe for concurrent use.
type Queue interface {
	// Read returns the tasks of every project, finished ones too.
	Read(ctx context.Context) (Snapshot, error)
	// Apply makes the changes in order. Creations in one call happen all or not at
	// all. After an error, some of the edits may have been made.
	Apply(ctx context.Context, changes ...Change) error
	// Watch signals, until ctx ends, that the content may have changed.
	Watch(ctx context.Context) (<-chan struct{}, error)
	// NewID returns an unused key for a task with this description.
	NewID(description string) string
}
