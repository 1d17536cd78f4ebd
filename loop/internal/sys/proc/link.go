package proc

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	"taskwarden/loop/internal/sys/proc/keeper"
)

const (
	// grace is how long a process gets between SIGTERM and SIGKILL.
	grace = 2 * time.Second
	// patience bounds the wait for something that should happen at once.
	patience = 15 * time.Second
)

// link is the supervisor's end of one keeper process.
type link struct {
	process *os.Process
	socket  *os.File
	mark    mark
	// replies is closed once the keeper and all that it started are gone. By
	// then, err says if something could not be ended.
	replies chan keeper.Message
	err     error
}

func socketPair() (ours, theirs *os.File, err error) {
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	return os.NewFile(uintptr(pair[0]), "keeper"), os.NewFile(uintptr(pair[1]), "supervisor"), nil
}

// dial starts a keeper, and waits until it is ready.
func dial(stateFile string, attributes *syscall.SysProcAttr) (*link, error) {
	l, err := startKeeper(stateFile, attributes)
	if err == nil && !l.ready() {
		return nil, errors.New("it ended at once")
	}
	return l, err
}

// ready waits for a keeper's first message.
func (l *link) ready() bool {
	_, ok := l.await()
	return ok
}

func startKeeper(stateFile string, attributes *syscall.SysProcAttr) (*link, error) {
	ours, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	l := &link{socket: ours, mark: newMark(), replies: make(chan keeper.Message, 2)}
	cmd, err := l.launch(theirs, stateFile, attributes)
	if err != nil {
		l.socket.Close()
		return nil, err
	}
	l.process = cmd.Process
	l.mark.put(l.process.Pid)
	go func() {
		defer close(l.replies)
		for m, err := keeper.Receive(l.socket); err == nil; m, err = keeper.Receive(l.socket) {
			l.replies <- m
		}
		l.socket.Close()
		if cmd.Wait() != nil {
			l.err = l.mark.sweep()
		}
	}()
	return l, nil
}

func (l *link) launch(socket *os.File, stateFile string, attributes *syscall.SysProcAttr) (*exec.Cmd, error) {
	defer socket.Close()
	cmd := &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{keeper.Name}, Dir: "/",
		Env:         []string{l.mark.variable(), "GOMAXPROCS=2"},
		ExtraFiles:  []*os.File{socket},
		SysProcAttr: attributes,
	}
	if stateFile != "" {
		lock, err := claim(stateFile, l.mark)
		if err != nil {
			return nil, err
		}
		defer lock.Close()
		cmd.ExtraFiles = append(cmd.ExtraFiles, lock)
	}
	return cmd, cmd.Start()
}

// send drops errors: a dead keeper shows as the end of the replies.
func (l *link) send(m keeper.Message) {
	_ = l.process.Signal(syscall.SIGCONT) // An unconfined agent can stop it.
	_ = keeper.Send(l.socket, m)
}

// await returns a reply that is due at once. A keeper that gives none is killed.
func (l *link) await() (keeper.Message, bool) {
	stuck := time.AfterFunc(4*patience, func() { _ = l.process.Kill() })
	defer stuck.Stop()
	for {
		select {
		case m, ok := <-l.replies:
			return m, ok
		case <-time.After(100 * time.Millisecond):
			// Its child may have stopped it before it could reply.
			_ = l.process.Signal(syscall.SIGCONT)
		}
	}
}

// gone reports whether a keeper with nothing to do has died.
func (l *link) gone() bool {
	if stat, ok := keeper.ReadStat(l.process.Pid); ok && !stat.Dead {
		select {
		case <-l.replies:
		default:
			return false
		}
	}
	_ = l.close()
	return true
}

func (l *link) close() error {
	_ = l.process.Signal(syscall.SIGCONT)
	if raw, err := l.socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = syscall.Shutdown(int(fd), syscall.SHUT_WR) })
	}
	for _, ok := l.await(); ok; {
		_, ok = l.await()
	}
	return l.err
}

// lost explains the end of a process whose keeper died.
func (l *link) lost() error {
	return errors.Join(fmt.Errorf("%w (process %d)", ErrKeeperDied, l.process.Pid), l.err)
}
