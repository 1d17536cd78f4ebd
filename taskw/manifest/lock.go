package manifest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"taskwarden/taskw/jsonedit"
	"taskwarden/taskw/textfile"
)

// The terms of the lock, which other programs share.
const (
	// lockWait is how long a waiter tries.
	lockWait = 10 * time.Second
	// lockLife is the age past which a lock may be taken over.
	lockLife = 60 * time.Second

	lockPath = "docs/planning/tasks/manifest.lock"
	// writerPrefix starts the agentId of a Queue's own write.
	writerPrefix = "taskwarden-write-"
)

var (
	// ErrLocked means that somebody else has the manifest's lock.
	ErrLocked = errors.New("the manifest is locked")
	// ErrAgentID means that a name is blank, has space around it, or is reserved for a Queue.
	ErrAgentID = errors.New("cannot be an agent's id")
)

// Holder is who has the lock.
type Holder struct {
	// AgentID is empty for a lock file that cannot be understood.
	AgentID    string    `json:"agentId"`
	AcquiredAt time.Time `json:"acquiredAt"`
	PID        int       `json:"pid,omitempty"`
}

// Expired reports whether the lock may be taken over. So may one from the
// future, which a clock that was set back would otherwise keep alive.
func (h Holder) Expired() bool { return time.Since(h.AcquiredAt).Abs() > lockLife }

// Lock is manifest.lock.
type Lock struct{ path, gitDir string }

// LockOf returns the lock of the repository at top, whose common git folder is gitDir.
func LockOf(top, gitDir string) Lock { return Lock{filepath.Join(top, lockPath), gitDir} }

// Holder returns who has the lock, or nil.
func (l Lock) Holder() (*Holder, error) {
	content, err := readFile(l.path, maxLock)
	info, statErr := os.Stat(l.path)
	if err = cmp.Or(err, statErr); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	// A script may be halfway through writing it, so whatever is there counts as a lock.
	fields, _ := jsonedit.Value(strings.TrimSpace(textfile.Decode(string(content)))).Object()
	e := entry{List: fields}
	holder := &Holder{AgentID: e.text("agentId"), AcquiredAt: info.ModTime().UTC()}
	// A time without a zone could be hours off, and the file's own is then the better guess.
	if at, err := time.Parse(time.RFC3339, e.text("acquiredAt")); err == nil {
		holder.AcquiredAt = at
	}
	holder.PID, _ = strconv.Atoi(e.text("pid"))
	return holder, nil
}

// Acquire takes the lock for an agent, and waits up to 10 s for it. If the
// agent has it already, its life starts again.
func (l Lock) Acquire(ctx context.Context, agentID string, pid int) error {
	if agentID == "" || agentID != strings.TrimSpace(agentID) || strings.HasPrefix(agentID, writerPrefix) {
		return fmt.Errorf("%q %w; use a name such as worker-1", agentID, ErrAgentID)
	}
	return l.await(ctx, func(alone bool) error { return l.take(agentID, pid, alone) })
}

// Release gives up an agent's lock. It fails with ErrLocked if the lock is
// another's, and does nothing if there is none.
func (l Lock) Release(ctx context.Context, agentID string) error {
	var refusal error
	err := l.await(ctx, func(bool) error {
		refusal = l.release(agentID)
		return nil
	})
	return cmp.Or(err, refusal)
}

// ForceRelease removes the lock, whoever has it.
func (l Lock) ForceRelease() error {
	if err := os.Remove(l.path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// during runs a write under the lock. held tells it whether the lock is still its own.
func (l Lock) during(ctx context.Context, write func(held func() bool) error) error {
	id := fmt.Sprintf("%s%08x", writerPrefix, rand.Uint32())
	return l.await(ctx, func(alone bool) error {
		if err := l.take(id, os.Getpid(), alone); err != nil {
			return err
		}
		defer func() { _ = l.release(id) }()
		return write(func() bool { return l.heldBy(id) })
	})
}

// await repeats an attempt while it fails with ErrLocked, each time in our turn
// among taskwarden's processes. The wait for that turn does not count towards
// lockWait, so that twenty busy writers cannot starve one another.
func (l Lock) await(ctx context.Context, attempt func(alone bool) error) error {
	for waited := time.Duration(0); ; {
		turn, err := takeTurn(ctx, filepath.Dir(l.path))
		if err != nil {
			return err
		}
		err = attempt(turn.alone)
		turn.end()
		if !errors.Is(err, ErrLocked) || waited >= lockWait {
			return err
		}
		// Far more often than the protocol's 500 ms, as a landing may be waiting.
		began := time.Now()
		select {
		case <-time.After(10*time.Millisecond + rand.N(20*time.Millisecond)):
			waited += time.Since(began)
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", err, ctx.Err())
		}
	}
}

func (l Lock) take(agentID string, pid int, alone bool) error {
	holder, err := l.Holder()
	if err != nil {
		return err
	}
	l.hideFromGit()
	content, err := json.MarshalIndent(Holder{agentID, time.Now().UTC().Truncate(time.Second), pid}, "", "  ")
	if err != nil {
		return err
	}
	content = append(content, '\n')
	switch {
	case holder == nil:
		err = create(l.path, content)
	// A live Queue would have the turn too, so a writer's lock is now a dead one's.
	case holder.AgentID == agentID, holder.Expired(), alone && strings.HasPrefix(holder.AgentID, writerPrefix):
		err = replace(l.path, content, func() error {
			if now, _ := l.Holder(); now == nil || now.AgentID != holder.AgentID || !now.AcquiredAt.Equal(holder.AcquiredAt) {
				return fs.ErrExist
			}
			return nil
		})
	default:
		return holder.refusal()
	}
	// Scripts check and then write, so one of them may have overwritten ours.
	if errors.Is(err, fs.ErrExist) || err == nil && !l.heldBy(agentID) {
		return fmt.Errorf("%w by another program", ErrLocked)
	}
	return err
}

func (l Lock) heldBy(agentID string) bool {
	holder, _ := l.Holder()
	return holder != nil && holder.AgentID == agentID
}

func (l Lock) release(agentID string) error {
	holder, err := l.Holder()
	if holder == nil {
		return err
	}
	if holder.AgentID != agentID {
		return holder.refusal()
	}
	return l.ForceRelease()
}

func (h Holder) refusal() error {
	return fmt.Errorf("%w by %s since %s; a lock expires after %.0f s, and `taskwarden lock force-release` removes it now",
		ErrLocked, cmp.Or(h.AgentID, "an unknown program"), h.AcquiredAt.Format(time.RFC3339), lockLife.Seconds())
}

// hideFromGit uses info/exclude, which leaves the user's checkout as it is. The lock works without it.
func (l Lock) hideFromGit() {
	const rules = "/" + lockPath + "\n*" + draftSuffix + "\n"
	path := filepath.Join(l.gitDir, "info", "exclude")
	present, _ := os.ReadFile(path)
	if strings.Contains(string(present), rules) {
		return
	}
	_ = os.Mkdir(filepath.Dir(path), 0o777)
	if file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666); err == nil {
		_, _ = file.WriteString("\n# taskwarden\n" + rules)
		_ = file.Close()
	}
}
