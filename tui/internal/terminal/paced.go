package terminal

import (
	"fmt"
	"runtime/debug"
	"time"

	tea "github.com/charmbracelet/bubbletea"
)

// viewGap is the least time between two calls of a model's View.
const viewGap = 10 * time.Millisecond

// paced wraps a model. bubbletea asks for a view after every message, so a flood
// of keys would take minutes to draw; here the messages of a burst share one view.
type paced struct {
	model tea.Model
	view  string
	drawn time.Time
	// due says that a redraw is on its way.
	due bool
}

type (
	redraw struct{}
	// crash is the panic of a command, with its stack.
	crash string
)

func (p *paced) Init() tea.Cmd { return catching(p.model.Init()) }

func (p *paced) View() string { return p.view }

func (p *paced) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch own := msg.(type) {
	case crash:
		panic(own)
	case redraw:
		p.due = false
		p.draw()
		return p, nil
	case tea.WindowSizeMsg:
		if own.Width == 0 || own.Height == 0 {
			msg = tea.WindowSizeMsg{Width: 80, Height: 24} // A serial line does not know its size.
		}
	}
	var cmd tea.Cmd
	p.model, cmd = p.model.Update(msg)
	cmd = catching(cmd)
	if p.due {
		return p, cmd
	}
	if wait := viewGap - time.Since(p.drawn); wait > 0 {
		p.due = true
		return p, tea.Batch(cmd, tea.Tick(wait, func(time.Time) tea.Msg { return redraw{} }))
	}
	p.draw()
	return p, cmd
}

func (p *paced) draw() {
	p.view = p.model.View()
	p.drawn = time.Now()
}

// catching passes a command's panic to Update. Only from there does bubbletea
// leave the screen before it prints the panic.
func catching(cmd tea.Cmd) tea.Cmd {
	if cmd == nil {
		return nil
	}
	return func() (msg tea.Msg) {
		defer func() {
			if cause := recover(); cause != nil {
				msg = crash(fmt.Sprintf("%v\n%s", cause, debug.Stack()))
			}
		}()
		msg = cmd()
		if batch, isBatch := msg.(tea.BatchMsg); isBatch {
			for i := range batch {
				batch[i] = catching(batch[i])
			}
		}
		return msg
	}
}
