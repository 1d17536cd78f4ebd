package bug

import (
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"
)

// lockPatience is far longer than the shared lock is ever held.
const lockPatience = time.Minute

// Guard keeps one bug from ending the night.
type Guard struct {
	Log     *slog.Logger
	LogFile string
	// Shared is a lock that work may take and that everything else needs, or nil.
	Shared sync.Locker
}

// Do returns what work returns. It turns a panic into an error, and logs the stack. Job is 0 for work that belongs to none.
func (g Guard) Do(job int, work func() error) error {
	err := Catch(work)
	caught, ok := errors.AsType[*Panic](err)
	if !ok {
		return err
	}
	g.Log.Error("a panic was caught", "job", job, "panic", caught.Value, "stack", caught.Stack)
	if g.Shared != nil {
		// If the panic left the lock held, all would stand still. A supervisor that has ended can at least be started again.
		giveUp := time.AfterFunc(lockPatience, func() { panic(caught) })
		g.Shared.Lock()
		giveUp.Stop()
		g.Shared.Unlock()
	}
	return fmt.Errorf("%s; please report it with its stack, which is in %s", caught.Error(), g.LogFile)
}
