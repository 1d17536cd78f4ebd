package remote

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/term"

	"taskwarden/loop/internal/agent"
	"taskwarden/loop/internal/worker"
	"taskwarden/loop/internal/worker/remote/link"
	"taskwarden/loop/internal/worker/remote/wire"
)

// Take runs a shell in the workspace there, or with an agent its conversation, on this process's terminal.
// It returns the tree that the person has left, also if the shell has failed or ctx has ended it.
func (w *Worker) Take(ctx context.Context, place worker.Place, with *agent.Settings, session string) (string, error) {
	kept := place
	kept.KeepFiles = true
	err := w.Open(ctx, kept)
	if errors.Is(err, worker.ErrLost) {
		err = w.Open(ctx, place)
	}
	if err != nil {
		return "", err
	}
	if with != nil && !w.Remembers(session) {
		return "", errors.New("the worker no longer has this task's conversation; leave out --agent for a shell")
	}
	l, _ := w.opened()
	taking := wire.Taking{Opening: wire.Opening{Slot: wire.Slot(w.slot), Place: place}, Agent: with, Session: session, Size: terminalSize()}
	got, err := follow(ctx, l, wire.Take, taking, attendPerson)
	if err != nil {
		return "", err
	}
	tree, err := w.Snapshot(context.WithoutCancel(ctx))
	return tree, cmp.Or(l.faulted(got.Fault), err)
}

func terminalSize() *wire.Size {
	columns, rows, err := term.GetSize(int(os.Stdin.Fd()))
	if err != nil {
		return nil
	}
	return &wire.Size{Columns: uint16(columns), Rows: uint16(rows)}
}

func attendPerson(ctx context.Context, s *link.Stream) (show func(wire.Notice) error, restore func()) {
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	before, _ := term.MakeRaw(int(os.Stdin.Fd())) // Without a terminal there is nothing to set.
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-resized:
				_ = link.Send(s, wire.Control{Size: terminalSize()})
			}
		}
	}()
	go func() {
		for typed := make([]byte, 32<<10); ; {
			n, err := os.Stdin.Read(typed)
			if link.Send(s, wire.Control{Input: typed[:n], EndOfInput: err != nil}) != nil || err != nil {
				return
			}
		}
	}()
	show = func(n wire.Notice) error {
		_, _ = os.Stdout.Write(n.Stdout)
		_, _ = os.Stderr.Write(n.Stderr)
		return nil
	}
	return show, func() {
		if signal.Stop(resized); before != nil {
			_ = term.Restore(int(os.Stdin.Fd()), before)
		}
	}
}
