package proc

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"taskwarden/loop/internal/sys/proc/keeper"
)

// mark is a random number that a keeper and all its descendants carry as their
// limit on file locks. Linux ignores that limit, and unlike a variable or a
// descriptor it survives `env -i`, setsid and daemonising. Where an
// administrator has set the limit, markVariable has to do.
type mark uint64

const (
	lowestMark   = 1 << 60
	highestMark  = 1<<61 - 1
	markVariable = "TASKWARDEN_KEEPER"
)

func (m mark) valid() bool { return lowestMark <= m && m <= highestMark }

func (m mark) variable() string { return markVariable + "=" + strconv.FormatUint(uint64(m), 10) }

// newMark stays below this process's own, as a limit can only be lowered.
func newMark() mark {
	ceiling := mark(highestMark)
	if own := lockLimit(os.Getpid()); own.valid() {
		ceiling = max(own, lowestMark+1)
	}
	return lowestMark + rand.N(ceiling-lowestMark)
}

func lockLimit(pid int) mark {
	var limit unix.Rlimit
	_ = unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit)
	return mark(limit.Max)
}

func (m mark) put(pid int) {
	_ = unix.Prlimit(pid, unix.RLIMIT_LOCKS, &unix.Rlimit{Cur: uint64(m), Max: uint64(m)}, nil)
}

func (m mark) on(pid int) bool {
	if limit := lockLimit(pid); limit == 0 || limit >= lowestMark {
		return limit == m
	}
	return slices.ContainsFunc(procStrings(pid, "environ"), func(entry []byte) bool { return string(entry) == m.variable() })
}

func procStrings(pid int, name string) [][]byte {
	data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name))
	return bytes.Split(data, []byte{0})
}

// sweep kills the processes that carry the mark, and their descendants.
func (m mark) sweep() error {
	for deadline := time.Now().Add(patience); ; time.Sleep(time.Millisecond) {
		var alive []int
		for _, pid := range keeper.Processes() {
			if pid != os.Getpid() && m.on(pid) {
				alive = append(alive, killTree(pid)...)
			}
		}
		if len(alive) == 0 {
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("the processes %v of an earlier agent do not end; kill them and start again", alive)
		}
	}
}

// killTree returns the processes that it found alive.
func killTree(root int) []int {
	return slices.DeleteFunc(tree(root), func(pid int) bool {
		stat, ok := keeper.ReadStat(pid)
		return !ok || stat.Dead || pid == os.Getpid() || syscall.Kill(pid, syscall.SIGKILL) != nil
	})
}

// tree lists a process and its descendants.
func tree(root int) []int {
	pids := []int{root}
	for i := 0; i < len(pids); i++ {
		pids = append(pids, keeper.Children(pids[i])...)
	}
	return pids
}

// Supervised reports whether a process runs under any keeper, or did until that
// keeper was killed. One that cannot be found counts as supervised, so that
// exiting early gains nothing.
func Supervised(pid int) bool {
	if lockLimit(pid).valid() {
		return true
	}
	// An ancestor that is unreadable twice is another user's, hidden from us.
	// Otherwise it has just died, and the line of descent has changed.
	for at, unreadable := pid, 0; ; {
		if string(procStrings(at, "cmdline")[0]) == keeper.Name {
			return true
		}
		switch stat, ok := keeper.ReadStat(at); {
		case at == pid && (!ok || stat.Dead):
			return true
		case !ok && at != unreadable:
			at, unreadable = pid, at
		case !ok || stat.Parent == 0:
			return false
		default:
			at = stat.Parent
		}
	}
}

// state is the content of a state file, on which a live keeper holds a lock.
type state struct {
	Version int  `json:"version"`
	Mark    mark `json:"mark"`
}

const stateVersion = 1

// Reap waits for the keeper that last used stateFile to finish, and ends what
// it left if it was killed. A Keeper does this itself before it first starts.
func Reap(stateFile string) error {
	file, err := os.OpenFile(stateFile, os.O_RDWR, 0)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer file.Close()
	if err := reap(file); err != nil {
		return err
	}
	if err := file.Truncate(0); err != nil {
		return err
	}
	return unix.Flock(int(file.Fd()), unix.LOCK_UN)
}

// reap leaves the file locked.
func reap(file *os.File) error {
	lock := func(wait time.Duration) error {
		ctx, cancel := context.WithTimeout(context.Background(), wait)
		defer cancel()
		return awaitLock(ctx, file, unix.LOCK_EX)
	}
	// A keeper that needs longer is stuck, and goes with the sweep.
	_ = lock(grace)
	// A torn or blank file means that no keeper was started, that it left nothing, or that the machine went down.
	var old state
	if json.NewDecoder(file).Decode(&old) == nil && old.Version > stateVersion {
		return fmt.Errorf("%s is from a newer taskwarden: use that version", file.Name())
	}
	if old.Mark.valid() {
		if err := old.Mark.sweep(); err != nil {
			return err
		}
	}
	return lock(patience)
}

// claim reaps a state file and records a new mark in it. It returns the file locked.
func claim(stateFile string, m mark) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(stateFile), 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(stateFile, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if err = reap(file); err == nil {
		data, _ := json.Marshal(state{stateVersion, m})
		// It is padded, as ext4 writes a file to the disk that is truncated and filled again.
		_, err = file.WriteAt(fmt.Appendf(nil, "%-*s\n", keeper.StateSize-1, data), 0)
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}
