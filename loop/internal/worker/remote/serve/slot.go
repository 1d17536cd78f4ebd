package serve

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/sys/fileio"
	"taskwarden/loop/internal/sys/sleep"
	"taskwarden/loop/internal/worker/local"
	"taskwarden/loop/internal/worker/remote/link"
	"taskwarden/loop/internal/worker/remote/wire"
)

// slot is a workspace that this process has to itself, from an Open to a Close.
type slot struct {
	*local.Worker
	lock *os.File
	dir  string
}

// claim waits for the process of an earlier link, whose lease is running out.
func (s *server) claim(ctx context.Context, number wire.Slot) (*slot, error) {
	dir := s.project.SlotDir(int(number))
	for giveUp := time.Now().Add(link.Lease() + 20*time.Second); ; {
		if held, err := s.opened(number); err == nil {
			return held, nil
		}
		lock, err := fileio.Lock(dir+".lock", os.O_CREATE, syscall.LOCK_EX|syscall.LOCK_NB)
		switch {
		case err == nil:
			claimed := &slot{s.machine.Worker(int(number)), lock, dir}
			// A killed worker's lock goes at once, but its checks may still be writing.
			if err := claimed.Reap(); err != nil {
				return nil, errors.Join(err, lock.Close())
			}
			s.mu.Lock()
			defer s.mu.Unlock()
			s.slots[number] = claimed
			return claimed, nil
		case !errors.Is(err, syscall.EWOULDBLOCK):
			return nil, err
		case time.Now().After(giveUp):
			return nil, &wire.Fault{Kind: wire.Ailing, Text: "another `taskwarden worker` there still has " + dir}
		}
		if err := sleep.For(ctx, 50*time.Millisecond); err != nil {
			return nil, err
		}
	}
}

func (s *server) opened(number wire.Slot) (*slot, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if held := s.slots[number]; held != nil {
		return held, nil
	}
	return nil, fmt.Errorf("the workspace %d is not open", number)
}

// sessionFile names the last conversation that was held in the slot.
func (w *slot) sessionFile() string { return filepath.Join(w.dir, "session") }

func (w *slot) remember(session string) {
	if session != "" {
		_ = os.WriteFile(w.sessionFile(), []byte(session), 0o600) // Without it, the next run starts a fresh one.
	}
}

func (s *server) open(ctx context.Context, opening wire.Opening) (wire.Opened, error) {
	if err := s.ailing(); err != nil {
		return wire.Opened{}, err
	}
	w, err := s.claim(ctx, opening.Slot)
	if err != nil {
		return wire.Opened{}, err
	}
	return wire.Opened{Session: string(fileio.Read(w.sessionFile(), 1<<10))}, w.Open(ctx, opening.Place)
}

func (s *server) snapshot(ctx context.Context, number wire.Slot) (string, error) {
	w, err := s.opened(number)
	if err != nil {
		return "", err
	}
	return w.Snapshot(ctx)
}

func (s *server) shelve(ctx context.Context, number wire.Slot) (api.None, error) {
	w, err := s.opened(number)
	if err == nil {
		err = w.Shelve(ctx)
	}
	return api.None{}, err
}

func (s *server) close(_ context.Context, number wire.Slot) (api.None, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	w := s.slots[number]
	if delete(s.slots, number); w == nil {
		return api.None{}, nil
	}
	return api.None{}, errors.Join(w.Close(), w.lock.Close())
}
