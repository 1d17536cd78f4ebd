package flame

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"

	tea "github.com/charmbracelet/bubbletea"

	"taskwarden/tracer"
	"taskwarden/tracer/flame"
	"taskwarden/tui/internal/pane"
)

// ExportMsg asks the screen to run Save as a command.
type ExportMsg struct {
	profile tracer.Profile
	options flame.Options
}

// Save writes the graph to a new SVG file in the working folder, and returns a
// pane.Notice that says how it went.
func (m ExportMsg) Save() tea.Msg {
	file, err := createUnused()
	if err == nil {
		if err = cmp.Or(flame.Write(file, flame.SVG, m.profile, m.options), file.Close()); err == nil {
			return pane.Notice{Text: "Saved " + file.Name()}
		}
		_ = os.Remove(file.Name())
	}
	return pane.Notice{Text: "Cannot save the graph: " + err.Error(), Failed: true}
}

func createUnused() (*os.File, error) {
	for n := 1; ; n++ {
		file, err := os.OpenFile(fmt.Sprintf("flame-%d.svg", n), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		if !errors.Is(err, fs.ErrExist) {
			return file, err
		}
	}
}
