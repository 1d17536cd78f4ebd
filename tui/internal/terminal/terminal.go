// Package terminal runs a bubbletea model on the whole terminal, with the
// options that all of taskwarden's screens share. No input can lock its
// keyboard, and a panic can be read afterwards.
package terminal

import (
	"io"
	"os"
	"os/signal"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"
	"golang.org/x/sys/unix"
)

// framesPerSecond is a quarter of bubbletea's default. Its renderer wakes for every
// frame, even when nothing has changed, and that is most of what an idle screen costs.
const framesPerSecond = 15

// These codes set and reset what bubbletea leaves alone. The window's title is
// saved and put back. Wrapping is off, so that a character that is wider than we
// think cannot spill into the next line.
const (
	enter = "\x1b[22;0t" + ansi.ResetModeAutoWrap
	leave = ansi.SetModeAutoWrap + "\x1b[23;0t"
)

// Program is a tea.Program on stdin and stdout. It handles no signal but SIGWINCH.
type Program struct{ *tea.Program }

// New returns the program of a model, whose View must fit the size that it is sent.
func New(model tea.Model) Program {
	return Program{tea.NewProgram(&paced{model: model}, tea.WithInput(&keyboard{File: os.Stdin}),
		tea.WithAltScreen(), tea.WithMouseCellMotion(), tea.WithFPS(framesPerSecond), tea.WithoutSignalHandler())}
}

// Run returns when the model quits or panics, with the terminal as it was.
func (p Program) Run() error {
	write(enter)
	defer write(leave)
	_, err := p.Program.Run()
	return err
}

// write ignores failure, which only means that the terminal has been closed.
func write(code string) { _, _ = os.Stdout.WriteString(code) }

// Lend gives up the terminal and the keyboard while use runs, and then sends what then returns.
func Lend(use func() error, then func(error) tea.Msg) tea.Cmd {
	return tea.Exec(loan(use), func(err error) tea.Msg {
		// bubbletea restores every mode but the mouse's.
		return tea.BatchMsg{tea.EnableMouseCellMotion, func() tea.Msg { return then(err) }}
	})
}

// CanSuspend reports whether a shell's job control could resume the program. In `tmux new taskwarden`, nothing could.
func CanSuspend() bool {
	session, err := unix.Getsid(0)
	return err == nil && session != unix.Getpgrp()
}

// Suspend is for Lend. It stops the program as ctrl+z would, and returns when the shell resumes it.
func Suspend() error {
	resumed := make(chan os.Signal, 1)
	signal.Notify(resumed, unix.SIGCONT)
	defer signal.Stop(resumed)
	if err := unix.Kill(0, unix.SIGTSTP); err != nil {
		return err
	}
	<-resumed
	return nil
}

// loan is the tea.ExecCommand behind Lend.
type loan func() error

func (use loan) Run() error {
	write(leave)
	defer write(enter)
	return use()
}

func (loan) SetStdin(io.Reader)  {}
func (loan) SetStdout(io.Writer) {}
func (loan) SetStderr(io.Writer) {}
