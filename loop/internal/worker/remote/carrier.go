package remote

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"taskwarden/loop/internal/sys/proc"
)

// farewell is how long a command gets to end by itself once its input has, and then again after SIGTERM.
const farewell = 3 * time.Second

// carrier is the command whose stdin and stdout lead to a worker.
type carrier struct {
	cmd           *exec.Cmd
	stdin, stdout *os.File
	stderr        lastBytes
	exited        chan struct{}
	hangUp        func()
}

func startCarrier(dir string, argv []string) (*carrier, error) {
	theirIn, stdin, inErr := os.Pipe()
	stdout, theirOut, outErr := os.Pipe()
	defer theirIn.Close()
	defer theirOut.Close()
	c := &carrier{cmd: proc.Command(context.Background(), dir, argv...), stdin: stdin, stdout: stdout, exited: make(chan struct{})}
	c.cmd.Stdin, c.cmd.Stdout, c.cmd.Stderr, c.cmd.WaitDelay = theirIn, theirOut, &c.stderr, time.Second
	started := make(chan error)
	go func() {
		// The command is signalled when the thread that started it ends, so no other goroutine may get that one.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := c.cmd.Start()
		if started <- err; err != nil {
			return
		}
		_ = c.cmd.Wait()
		close(c.exited)
		// A child that it has left may hold its output open.
		_ = stdout.SetReadDeadline(time.Now().Add(time.Second))
	}()
	if err := errors.Join(inErr, outErr, <-started); err != nil {
		stdin.Close()
		stdout.Close()
		return nil, fmt.Errorf("its command could not be started: %w", err)
	}
	c.hangUp = sync.OnceFunc(func() {
		stdin.Close()
		for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
			select {
			case <-c.exited:
			case <-time.After(farewell):
				_ = syscall.Kill(-c.cmd.Process.Pid, signal)
				_ = syscall.Kill(-c.cmd.Process.Pid, syscall.SIGCONT)
			}
		}
		<-c.exited
		stdout.Close()
	})
	return c, nil
}

// wait ends the command, and returns its status and the last that it said.
func (c *carrier) wait() (status, said string) {
	c.hangUp()
	lines := strings.Split(strings.TrimSpace(string(c.stderr.kept)), "\n")
	return c.cmd.ProcessState.String(), strings.Join(lines[max(len(lines)-3, 0):], " ")
}

type lastBytes struct{ kept []byte }

func (l *lastBytes) Write(p []byte) (int, error) {
	const room = 2048
	l.kept = append(l.kept, p[max(len(p)-room, 0):]...)
	l.kept = l.kept[max(len(l.kept)-room, 0):]
	return len(p), nil
}
