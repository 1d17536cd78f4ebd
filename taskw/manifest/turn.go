package manifest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// turn is a kernel lock on the manifest's folder. It keeps taskwarden's processes
// from taking over the same expired manifest.lock, and ends when its holder dies.
type turn struct {
	folder *os.File
	// alone is false on a file system that has no such locks.
	alone bool
}

func takeTurn(ctx context.Context, dir string) (turn, error) {
	folder, err := os.Open(dir)
	if err != nil {
		return turn{}, missing(err)
	}
	taken := make(chan turn)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		err := error(unix.EINTR)
		for errors.Is(err, unix.EINTR) {
			err = unix.Flock(int(folder.Fd()), unix.LOCK_EX)
		}
		select {
		case taken <- turn{folder, err == nil}:
		case <-ctx.Done():
			turn{folder: folder}.end()
		}
	}()
	select {
	case t := <-taken:
		return t, nil
	case <-ctx.Done():
		return turn{}, ctx.Err()
	case <-time.After(lockLife):
		return turn{}, fmt.Errorf("%w by another taskwarden process, which seems to be suspended; resume or end it", ErrLocked)
	}
}

func (t turn) end() {
	// Closing is not enough while a child that is being started shares the descriptor.
	_ = unix.Flock(int(t.folder.Fd()), unix.LOCK_UN)
	_ = t.folder.Close()
}
