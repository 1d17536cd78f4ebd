package local

import (
	"context"
	"errors"
	"os"
	"syscall"

	"golang.org/x/term"

	"taskwarden/loop/internal/agent/access"
	"taskwarden/loop/internal/sys/fileio"
	"taskwarden/loop/internal/sys/proc"
	"taskwarden/loop/internal/sys/terminal"
	"taskwarden/loop/internal/worker"
)

// Take runs a person's shell, or an agent's conversation, in a held job's
// workspace. It is confined as the agent was, since
// git, an editor or a build there would run what the agent has left.
func (w *Worker) Take(ctx context.Context, place worker.Place, argv []string, needs access.Needs, console Console) (err error) {
	place.KeepFiles = true
	if err := w.Open(ctx, place); err != nil {
		return err
	}
	lock, err := w.lockTaken(syscall.LOCK_EX)
	if err != nil {
		return err
	}
	defer lock.Close()
	// Shelving has removed what set-up made. It may run again where that undoes no edit.
	if tree, _ := w.work.Peek(ctx); tree == place.Tree {
		w.work.holds = worker.Place{Branch: place.Branch, Base: place.Base, Tree: tree}
	}
	p, err := w.begin(ctx, phaseSpec{workdir: w.work, tree: place.Tree, asItIs: true, attended: true, agent: needs})
	if err != nil {
		return err
	}
	// The edits are saved at once, since the job may close without landing them.
	defer func() { err = errors.Join(err, p.close(), w.work.SaveEdits(context.WithoutCancel(ctx))) }()
	// What a person stashes is not for an agent to bring back.
	if err := w.settleStash(); err != nil {
		return err
	}
	spec, detach, err := console()
	if err != nil {
		return err
	}
	defer detach()
	spec.Argv = argv
	process, err := p.Start(ctx, spec)
	if err != nil {
		return err
	}
	return process.Wait().Err
}

// Console connects a process to the person who takes over, until detach is called.
type Console func() (streams proc.Spec, detach func(), err error)

// OwnConsole is this process's terminal, or else its streams.
func OwnConsole() (proc.Spec, func(), error) {
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return proc.Spec{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}, func() {}, nil
	}
	relay, err := terminal.NewRelay()
	if err != nil {
		return proc.Spec{}, nil, err
	}
	return proc.Spec{Terminal: relay.Inner}, relay.Close, nil
}

// lockTaken locks the file that Take holds for as long as the person is there.
func (w *Worker) lockTaken(how int) (*os.File, error) {
	return fileio.Lock(w.path("taken.lock"), os.O_CREATE, how)
}

func (w *Worker) taken() bool {
	lock, err := w.lockTaken(syscall.LOCK_SH | syscall.LOCK_NB)
	lock.Close()
	return errors.Is(err, syscall.EWOULDBLOCK)
}
