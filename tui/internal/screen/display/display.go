// Package display runs a bubbletea model on the whole terminal. It takes the
// place of bubbletea's renderer, which wakes for every frame even when nothing
// has changed: that alone costs more than an idle screen may.
package display

import (
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	tea "github.com/charmbracelet/bubbletea"
)

// frameGap lets the messages that follow from one change share a frame.
const frameGap = 5 * time.Millisecond

// Display shows one model, whose View must fit the size that it is sent.
type Display struct {
	model    tea.Model
	program  *tea.Program
	terminal terminal
	// frameDue says that a frameMsg is on its way.
	frameDue bool
}

type (
	frameMsg  struct{}
	resizeMsg struct{}
)

// New returns a display on stdin and stdout. It handles no signal but SIGWINCH.
func New(model tea.Model) *Display {
	d := &Display{model: model}
	d.program = tea.NewProgram((*host)(d), tea.WithoutRenderer(), tea.WithoutSignalHandler())
	return d
}

// Run returns when the model quits or panics, with the terminal as it was.
func (d *Display) Run() error {
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	defer close(resized)
	defer signal.Stop(resized)
	go func() {
		for range resized {
			d.Send(resizeMsg{})
		}
	}()
	if err := d.terminal.take(); err != nil {
		return err
	}
	defer d.terminal.release()
	_, err := d.program.Run()
	return err
}

// Send gives the model a message. It waits for the model, so Update must not call it.
func (d *Display) Send(msg tea.Msg) { d.program.Send(msg) }

// host is a Display as bubbletea sees it.
type host Display

func (h *host) Init() tea.Cmd {
	return h.guard(tea.Batch(h.model.Init(), func() tea.Msg { return resizeMsg{} }))
}

func (*host) View() string { return "" }

func (h *host) Update(msg tea.Msg) (_ tea.Model, cmd tea.Cmd) {
	h.releasingOnPanic(func() { cmd = h.update(msg) })
	return h, h.guard(cmd)
}

func (h *host) update(msg tea.Msg) (cmd tea.Cmd) {
	switch own := msg.(type) {
	case frameMsg:
		h.frameDue = false
		h.terminal.draw(h.model.View())
		return nil
	case loan:
		own.terminal = &h.terminal
		return tea.Exec(own, func(err error) tea.Msg {
			return tea.BatchMsg{func() tea.Msg { return resizeMsg{} }, func() tea.Msg { return own.then(err) }}
		})
	case resizeMsg:
		width, height := h.terminal.measure()
		msg = tea.WindowSizeMsg{Width: width, Height: height}
	}
	if h.model, cmd = h.model.Update(msg); h.frameDue {
		return cmd
	}
	h.frameDue = true
	return tea.Batch(cmd, tea.Tick(frameGap, func(time.Time) tea.Msg { return frameMsg{} }))
}

// guard extends releasingOnPanic to a command and those that it leads to.
func (h *host) guard(cmd tea.Cmd) tea.Cmd {
	if cmd == nil {
		return nil
	}
	return func() (msg tea.Msg) {
		h.releasingOnPanic(func() { msg = cmd() })
		if batch, isBatch := msg.(tea.BatchMsg); isBatch {
			for i := range batch {
				batch[i] = h.guard(batch[i])
			}
		}
		return msg
	}
}

// releasingOnPanic leaves the screen before bubbletea prints a panic, so that it can be read.
func (h *host) releasingOnPanic(work func()) {
	finished := false
	defer func() {
		if !finished {
			h.terminal.release()
		}
	}()
	work()
	finished = true
}

// loan is the tea.ExecCommand behind Lend.
type loan struct {
	use      func() error
	then     func(error) tea.Msg
	terminal *terminal
}

// Lend gives up the terminal and the keyboard while use runs, and then sends what then returns.
func Lend(use func() error, then func(error) tea.Msg) tea.Cmd {
	return func() tea.Msg { return loan{use: use, then: then} }
}

func (l loan) Run() error {
	l.terminal.release()
	err := l.use()
	if failure := l.terminal.take(); failure != nil {
		return failure
	}
	return err
}

func (loan) SetStdin(io.Reader)  {}
func (loan) SetStdout(io.Writer) {}
func (loan) SetStderr(io.Writer) {}
