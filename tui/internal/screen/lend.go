package screen

import (
	"os"
	"os/exec"
	"os/signal"

	tea "github.com/charmbracelet/bubbletea"
	"golang.org/x/sys/unix"

	"taskwarden/tui/internal/pane"
	"taskwarden/tui/internal/screen/display"
)

// lend gives the terminal to a program until that ends.
func (m *model) lend(program *exec.Cmd, then func(error) tea.Cmd) tea.Cmd {
	program.Stdin, program.Stdout, program.Stderr = os.Stdin, os.Stdout, os.Stderr
	return m.stepAside(program.Run, then)
}

func (m *model) suspend() tea.Cmd {
	if !pane.CanSuspend() {
		return m.refuse("There is no shell to go back to.")
	}
	return m.stepAside(func() error {
		resumed := make(chan os.Signal, 1)
		signal.Notify(resumed, unix.SIGCONT)
		defer signal.Stop(resumed)
		if err := unix.Kill(0, unix.SIGTSTP); err != nil {
			return err
		}
		<-resumed
		return nil
	}, func(error) tea.Cmd { return nil })
}

func (m *model) stepAside(use func() error, then func(error) tea.Cmd) tea.Cmd {
	m.lent.Store(true)
	return display.Lend(use, func(err error) tea.Msg {
		return event(func() tea.Cmd {
			m.lent.Store(false)
			m.title = ""
			return tea.Batch(m.retitle(), m.reveal(), then(err))
		})
	})
}
