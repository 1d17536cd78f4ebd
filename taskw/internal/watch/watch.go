// Package watch tells when a queue's files have changed.
package watch

import (
	"context"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/fsnotify/fsnotify"
)

const (
	// settle lets one command finish writing all of its files.
	settle = 75 * time.Millisecond
	// poll catches what the kernel does not announce: dates that come due,
	// network file systems, a folder that was replaced.
	poll = 750 * time.Millisecond
)

// Stamp sums up the files' sizes and times. An empty file counts as absent, as
// mere readers create and remove those.
func Stamp(paths ...string) string {
	var stamp strings.Builder
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && info.Size() > 0 {
			fmt.Fprint(&stamp, info.Size(), info.ModTime().UnixNano(), info.Sys().(*syscall.Stat_t).Ino)
		}
		stamp.WriteByte(';')
	}
	return stamp.String()
}

// Changes signals whenever state returns something new, and closes the channel
// when ctx ends. It asks soon after each event in dir, and now and then.
func Changes(ctx context.Context, dir string, state func() string) <-chan struct{} {
	var events <-chan fsnotify.Event
	var failures <-chan error
	// Where the user's inotify allowance is spent, polling alone does the work.
	watcher, err := fsnotify.NewWatcher()
	if err == nil {
		events, failures = watcher.Events, watcher.Errors
		context.AfterFunc(ctx, func() { _ = watcher.Close() })
	}
	subscribe := func() {
		if watcher != nil && len(watcher.WatchList()) == 0 {
			_ = watcher.Add(dir)
		}
	}
	subscribe()
	last := state()
	signals := make(chan struct{}, 1)
	go func() {
		defer close(signals)
		timer := time.NewTimer(poll)
		defer timer.Stop()
		for settling := false; ctx.Err() == nil; {
			select {
			case <-ctx.Done():
			case <-failures:
			case <-events:
				if !settling {
					settling = true
					timer.Reset(settle)
				}
			case <-timer.C:
				settling = false
				timer.Reset(poll)
				subscribe()
				if now := state(); now != last {
					last = now
					select {
					case signals <- struct{}{}:
					default:
					}
				}
			}
		}
	}()
	return signals
}
