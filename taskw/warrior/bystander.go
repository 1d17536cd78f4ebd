package warrior

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// Outwait waits for the `task` commands that are running now, since any of them
// may have read before our last Apply and be about to overwrite it. After it
// has returned nil, a change that Read shows is there to stay.
func (q *Queue) Outwait(ctx context.Context) error {
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return err
	}
	for _, entry := range entries {
		for strings.Trim(entry.Name(), "0123456789") == "" && isLiveTask(entry.Name()) {
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-time.After(time.Millisecond):
			}
		}
	}
	return nil
}

func isLiveTask(pid string) bool {
	stat, _ := os.ReadFile(filepath.Join("/proc", pid, "stat"))
	_, state, isTask := bytes.Cut(stat, []byte(" (task) "))
	return isTask && !bytes.HasPrefix(state, []byte("Z"))
}
