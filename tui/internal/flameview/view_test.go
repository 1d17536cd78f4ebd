package flameview

import (
	"strings"
	"testing"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"taskwarden/loop/api"
	"taskwarden/tracer"
	"taskwarden/tui/internal/text"
	"taskwarden/tui/internal/theme"
)

func batch(path string, age time.Duration, samples int) tracer.Profile {
	p := tracer.Profile{Mode: tracer.EBPF, End: time.Now().Add(-age)}
	for range samples {
		p.Samples = append(p.Samples, tracer.Sample{Key: tracer.Key{PID: 1, Comm: "cat", Path: path, Syscall: "read"}, Count: 1, Time: 1})
	}
	return p
}

func TestLiveKeepsTheWholeRunAndABoundedPresent(t *testing.T) {
	live := NewLive(nil)
	paths := func(window api.Window) (all string) {
		_, profile := live.look(window, look{})
		for _, s := range profile.Samples {
			all += s.Path
		}
		return all
	}
	live.Add(batch("/old", time.Minute, 1))
	live.Add(batch("/new", -time.Minute, 1))
	if whole, recent := paths(api.WindowTask), paths(api.WindowRecent); whole != "/old/new" || recent != "/new" {
		t.Errorf("the whole is %q, and the present %q", whole, recent)
	}
	live.Add(batch("/flood", -time.Minute, recentSamples))
	if recent := paths(api.WindowRecent); recent != "/flood" {
		t.Errorf("after a flood, the present is %q", recent)
	}
	seen, _ := live.look(api.WindowTask, look{})
	if _, again := live.look(api.WindowTask, seen); again != nil {
		t.Error("a graph without news is built again")
	}
}

func TestViewShowsTheLastBatchAndThenSetsNoTimer(t *testing.T) {
	live := NewLive(nil)
	m := newModel(Options{Theme: theme.Mono, Name: "make\x1b[2J"}, live)
	first := m.Init()
	m.Update(tea.WindowSizeMsg{Width: 100, Height: 10})
	live.Add(batch("/last", 0, 1))
	live.End("exit 3")
	if _, next := m.Update(first()); next != nil || !strings.Contains(m.View(), "[/last") || !strings.Contains(m.View(), "exit 3") {
		t.Errorf("polls on: %v, with:\n%s", next != nil, m.View())
	}
	if _, next := m.Update(tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune("w")}); next == nil {
		t.Error("another span is never fetched")
	}

	live.SetOutput("\x1b[2J" + strings.Repeat("日本", 90))
	m.seen, _ = live.look(api.WindowTask, m.seen)
	for _, m.helping = range []bool{false, true} {
		for _, size := range []tea.WindowSizeMsg{{Width: 1, Height: 1}, {Width: 7, Height: 3}, {Width: 80, Height: 24}, {Width: 250, Height: 70}} {
			m.Update(size)
			lines := strings.Split(m.View(), "\n")
			for _, line := range lines {
				if len(lines) != size.Height || text.Width(line) > size.Width || strings.Contains(line, "\x1b[2J") {
					t.Fatalf("%d lines at %v, with %q", len(lines), size, line)
				}
			}
		}
	}
}
