package stored

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	"taskwarden/loop/api"
	"taskwarden/taskw"
)

// State is all that the ledger knows about the present.
type State struct {
	LastJob int          `json:"lastJob"`
	Jobs    map[int]*Job `json:"jobs"`
	// Recent holds the jobs that closed since the last checkpoint.
	Recent []*Job `json:"recent,omitempty"`
	// Closures has each task's last closed job.
	Closures map[string]Closure `json:"closures"`
	// Origins names the checkout of each task that is about one.
	Origins map[string]string `json:"origins,omitempty"`
	// Unpushed says, for each branch whose last push failed, what git said.
	Unpushed map[string]string `json:"unpushed,omitempty"`
	// Memories has what outlasts a task's jobs. In a ledger that began without them, they start at MemoriesSince.
	Memories      map[string]Memory `json:"memories,omitzero"`
	MemoriesSince time.Time         `json:"memoriesSince,omitzero"`
	// Filed has the records that features keep.
	Filed map[string]json.RawMessage `json:"filed,omitempty"`
	// Writes are the changes to the queue that are not yet known to have lasted.
	LastWrite int     `json:"lastWrite"`
	Writes    []Write `json:"writes,omitempty"`
	Run       Run     `json:"run"`
	// Before is the run that an errand stands in for, until that ends.
	Before *Run `json:"before,omitempty"`
	// Limits says until when each agent is out of quota.
	Limits map[string]time.Time `json:"limits"`
	// Cycles counts the tasks done, and Swept is its value at the last debt sweep.
	Cycles int `json:"cycles"`
	Swept  int `json:"swept"`
	// Active is the time of the last work, and ActiveOn the title of its job.
	Active   time.Time `json:"active,omitzero"`
	ActiveOn string    `json:"activeOn,omitempty"`
}

// NewState returns the state of an empty ledger.
func NewState() *State {
	return &State{Jobs: map[int]*Job{}, Closures: map[string]Closure{}, Limits: map[string]time.Time{}}
}

// LastRun returns the present run or the last, and passes over an errand.
func (s *State) LastRun() Run {
	if s.Before != nil {
		return *s.Before
	}
	return s.Run
}

// Open lists the open jobs, oldest first.
func (s *State) Open() []*Job {
	return slices.SortedFunc(maps.Values(s.Jobs), func(a, b *Job) int { return a.ID - b.ID })
}

// JobFor returns the task's open job, or nil.
func (s *State) JobFor(task string) *Job {
	for _, job := range s.Jobs {
		if job.Task == task && task != "" {
			return job
		}
	}
	return nil
}

// FreeSlot returns the lowest workspace number that no job leases on a worker's machine.
func (s *State) FreeSlot(on Worker) int {
	leased := map[int]bool{}
	for _, job := range s.Jobs {
		if job.Worker.Machine() == on.Machine() {
			leased[job.Slot] = true
		}
	}
	slot := 1
	for leased[slot] {
		slot++
	}
	return slot
}

// Run is the present run, or the last.
type Run struct {
	Started time.Time `json:"started,omitzero"`
	Ended   time.Time `json:"ended,omitzero"`
	Exit    int       `json:"exit,omitempty"`
	Why     string    `json:"why,omitempty"`
	// Cut marks a run that was interrupted. The next one carries on with its spending.
	Cut bool `json:"cut,omitempty"`
	// Downtime is how long no supervisor ran since Started.
	Downtime time.Duration `json:"downtime,omitempty"`
	RedBase  []api.Check   `json:"redBase,omitempty"`
	Usage    api.Usage     `json:"usage,omitzero"`
	Done     int           `json:"done,omitempty"`
	// FollowUps counts the tasks that agents have added to the queue.
	FollowUps int `json:"followUps,omitempty"`
	// Streak counts the tasks in a row that were held for the same Failure.
	Streak  int    `json:"streak,omitempty"`
	Failure string `json:"failure,omitempty"`
}

// Write is a change that the queue is owed.
type Write struct {
	ID     int          `json:"id"`
	Change taskw.Change `json:"change"`
	// Plan is the job of the plan that it is part of. A plan's writes are made or refused together.
	Plan int `json:"plan,omitempty"`
	// Depth is that of the follow-up which it creates, if any.
	Depth int `json:"depth,omitempty"`
	// Since is when it came to be owed. The fold sets it.
	Since time.Time `json:"since,omitzero"`
}

// Closure is what stays at hand of a closed job.
type Closure struct {
	Job     int           `json:"job"`
	Earlier []int         `json:"earlier,omitempty"`
	Outcome api.Outcome   `json:"outcome"`
	At      time.Time     `json:"at"`
	Commit  string        `json:"commit,omitempty"`
	Branch  string        `json:"branch,omitempty"`
	Notes   string        `json:"notes,omitempty"`
	Usage   api.Usage     `json:"usage,omitzero"`
	Worked  time.Duration `json:"worked,omitempty"`
	// Files are the first of those that it changed, and Upheld the gravest review comments that its author fixed.
	Files  []string `json:"files,omitempty"`
	Upheld []string `json:"upheld,omitempty"`
	// Pull is the pull request that it had, if any.
	Pull *api.PullRequest `json:"pull,omitempty"`
	// Reverted says that the user had Commit undone, and wants the task done again.
	Reverted bool `json:"reverted,omitempty"`
}
