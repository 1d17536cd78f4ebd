// Package keeper is the process that starts agents and checks, adopts their
// orphans, and ends them all when the phase ends or its supervisor dies. Started
// in namespaces of its own, it builds the private view and is its first process.
//
// It takes over in init, before the program's heavy packages cost it time and
// memory. Go initialises it that early only while it imports nothing that needs
// package unicode: no fmt, strings or x/sys.
package keeper

import (
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// Name is a keeper's argv[0]. It leaves out "taskwarden", so that a keeper
// outlives `pkill -9 taskwarden` and cleans up.
const Name = "tw-keeper"

// socketFD leads to the supervisor. The next descriptor may hold a state file's lock.
const socketFD = 3

// StateSize is the length of a state file. The keeper of a view blanks it once nothing else
// lives there, which spares the next one a search through all processes.
const StateSize = 64

const prSetChildSubreaper = 36

// patience bounds the wait for killed processes, which a dead disk can hold up.
const patience = 10 * time.Second

// init serves as a keeper and exits, if this process was started as one.
func init() {
	if len(os.Args) == 0 || os.Args[0] != Name {
		return
	}
	// A file that the user's shell left open would be a way out of the sandbox.
	for _, fd := range ids("/proc/self/fd") {
		syscall.CloseOnExec(fd)
	}
	if _, _, errno := syscall.RawSyscall(syscall.SYS_PRCTL, prSetChildSubreaper, 1, 0); errno != 0 {
		syscall.Exit(1)
	}
	_ = os.WriteFile("/proc/self/comm", []byte(Name), 0)
	k := keeper{socket: os.NewFile(socketFD, "supervisor"), deaths: make(chan os.Signal, 1)}
	k.serve()
	if k.endTree() == 0 && k.state != 0 {
		blank := make([]byte, StateSize)
		for i := range blank {
			blank[i] = ' '
		}
		_, _ = syscall.Pwrite(k.state, blank, 0)
	}
	syscall.Exit(0)
}

// keeper's methods run on one goroutine, so no child's id is reused between
// finding it and signalling it.
type keeper struct {
	socket *os.File
	deaths chan os.Signal
	// main is the running main process, or 0; status is how the last one ended.
	main   int
	status syscall.WaitStatus
	inView bool
	// state is the descriptor of a view's state file, or 0.
	state int
}

func (k *keeper) serve() {
	quit := make(chan os.Signal, 1)
	signal.Notify(quit, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT)
	signal.Notify(k.deaths, syscall.SIGCHLD)
	requests := make(chan Message)
	go func() {
		defer close(requests)
		for m, err := Receive(k.socket); err == nil; m, err = Receive(k.socket) {
			requests <- m
		}
	}()
	k.reply(Ready)
	for {
		select {
		case <-quit:
			// In a view it may come from a stray `kill 1`.
			if !k.inView {
				return
			}
		case m, open := <-requests:
			if !open {
				return
			}
			k.obey(m)
		case <-k.deaths:
			running := k.main != 0
			if k.reap(); running && k.main == 0 {
				left := k.endTree()
				k.reply(Exited, int(k.status), left)
			}
		}
	}
}

// reply drops errors: a dead supervisor shows as the end of the requests.
func (k *keeper) reply(verb Verb, values ...int) { _ = Send(k.socket, Numbers(verb, values...)) }

func (k *keeper) obey(m Message) {
	switch {
	case m.Verb == Enter && os.Getpid() != 1:
		k.reply(Failed, int(syscall.EINVAL), 0)
	case m.Verb == Enter:
		if failed, err := enter(m.Fields); err != nil {
			k.reply(Failed, errnoOf(err), failed)
			return
		}
		if k.inView = true; len(m.Files) > 1 {
			k.state = m.Files[1]
		}
		go lendSockets(os.NewFile(uintptr(m.Files[0]), "sockets"))
		k.reply(Ready)
	case m.Verb == Run:
		pid, err := spawn(m.command(), m.Files, k.inView)
		for _, fd := range m.Files {
			syscall.Close(fd)
		}
		if err != nil {
			k.reply(Failed, errnoOf(err))
			return
		}
		k.main = pid
		k.reply(Started, pid)
	case k.main == 0:
	case m.Verb == Terminate:
		_ = syscall.Kill(k.main, syscall.SIGTERM)
	case m.Verb == Kill:
		if syscall.Kill(k.main, syscall.SIGKILL) != nil {
			// It has become another user's; the supervisor must not wait for ever.
			k.main = 0
			k.reply(Exited, int(syscall.SIGKILL), k.endTree())
		}
	}
}

// reap collects the children that have ended, and reports whether any remain.
func (k *keeper) reap() bool {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG|syscall.WALL, nil)
		switch {
		case errors.Is(err, syscall.EINTR):
		case pid <= 0:
			return err == nil
		case pid == k.main:
			k.main, k.status = 0, status
		}
	}
}

// endTree kills its children, and theirs as it inherits them, and returns how
// many it could not end.
func (k *keeper) endTree() (left int) {
	for deadline := time.Now().Add(patience); k.reap(); {
		if k.inView {
			// For a namespace's first process this means all the others in it.
			_ = syscall.Kill(-1, syscall.SIGKILL)
		}
		children, refused := Children(os.Getpid()), 0
		for _, pid := range children {
			// A group goes at once, so its members cannot outrun us by forking.
			_ = syscall.Kill(-pid, syscall.SIGKILL)
			if syscall.Kill(pid, syscall.SIGKILL) != nil {
				refused++
			}
		}
		if (refused > 0 && refused == len(children)) || time.Now().After(deadline) {
			return max(len(children), 1)
		}
		select {
		case <-k.deaths:
		case <-time.After(10 * time.Millisecond):
		}
	}
	return 0
}
