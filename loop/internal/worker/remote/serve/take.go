package serve

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"time"

	"github.com/creack/pty"

	"taskwarden/loop/internal/agent"
	"taskwarden/loop/internal/agent/access"
	"taskwarden/loop/internal/sys/proc"
	"taskwarden/loop/internal/worker/remote/wire"
)

func (s *server) take(ctx context.Context, taking wire.Taking, c *conversation) (ended wire.Ended, err error) {
	w, err := s.opened(taking.Slot)
	if err != nil {
		return ended, err
	}
	argv, needs := []string{cmp.Or(os.Getenv("SHELL"), "/bin/sh")}, access.Needs{}
	if taking.Agent != nil {
		cli, err := agent.New(*taking.Agent)
		if err != nil {
			return ended, err
		}
		if argv, needs = cli.Interactive(taking.Session), cli.Needs(); argv == nil {
			return ended, errors.New("this task's agent has no conversation to open there; leave out --agent for a shell")
		}
	}
	return ended, w.Take(ctx, taking.Place, argv, needs, func() (proc.Spec, func(), error) {
		if taking.Size == nil {
			return c.streams()
		}
		return c.terminal(*taking.Size)
	})
}

type sayer func([]byte)

func (say sayer) Write(p []byte) (int, error) {
	say(p)
	return len(p), nil
}

func (c *conversation) stdout(p []byte) { c.say(wire.Notice{Stdout: p}) }

// streams is the console of a person without a terminal, such as a script.
func (c *conversation) streams() (proc.Spec, func(), error) {
	stdin, typing := io.Pipe()
	go func() {
		defer typing.Close()
		for control := range c.typed {
			if _, _ = typing.Write(control.Input); control.EndOfInput {
				typing.Close()
			}
		}
	}()
	stderr := sayer(func(p []byte) { c.say(wire.Notice{Stderr: p}) })
	return proc.Spec{Stdin: stdin, Stdout: new(sayer(c.stdout)), Stderr: &stderr}, func() { stdin.Close() }, nil
}

func (c *conversation) terminal(size wire.Size) (proc.Spec, func(), error) {
	outer, inner, err := pty.Open()
	if err != nil {
		return proc.Spec{}, nil, err
	}
	resize := func(size wire.Size) { _ = pty.Setsize(outer, &pty.Winsize{Cols: size.Columns, Rows: size.Rows}) }
	resize(size)
	go func() {
		for control := range c.typed {
			if _, _ = outer.Write(control.Input); control.Size != nil {
				resize(*control.Size)
			}
		}
	}()
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		_, _ = io.Copy(sayer(c.stdout), outer)
	}()
	return proc.Spec{Terminal: inner}, func() {
		inner.Close()
		select {
		case <-drained:
		case <-time.After(time.Second):
		}
		outer.Close()
	}, nil
}
