package screen

import (
	"errors"
	"strings"
	"testing"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"taskwarden/loop/api"
	"taskwarden/taskw"
)

const approval = `act {"id":"drop","action":"approve","subject":"seen"}`

func TestAGateIsShownAndThenApproved(t *testing.T) {
	staged(t, shop(), func(s *stage) {
		s.press("a")
		s.shows("Drop legacy table", "It is gated", "Back it up first.", "2 files +3 −21", "go test", "flaky", "review 2 approved")
		s.ordered()
		s.press("a")
		s.ordered(approval)
		s.shows("!It is gated")
	})
}

func TestAStrayKeyDoesNotApprove(t *testing.T) {
	resubject := func(w *world) { w.status.Rows[0].Hold.Subject = "other" }
	for name, stray := range map[string]func(s *stage){
		"as the dialog opens": func(s *stage) { s.wait(readFor / 2); s.hit("y") },
		"held down": func(s *stage) {
			s.wait(660 * time.Millisecond)
			for range 100 {
				s.hit("a")
				s.wait(30 * time.Millisecond)
			}
		},
		"held down with slow repeats": func(s *stage) {
			for range 10 {
				s.wait(500 * time.Millisecond)
				s.hit("a")
			}
		},
		"pasted in brackets": func(s *stage) {
			s.wait(time.Second)
			s.send(tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune("a"), Paste: true})
		},
		"first in a bare paste":  func(s *stage) { s.wait(time.Second); s.hit("a1") },
		"last in a bare paste":   func(s *stage) { s.wait(time.Second); s.hit("1a") },
		"as the change changes":  func(s *stage) { s.wait(time.Second); s.change(resubject); s.shows("This changed"); s.hit("a") },
		"just before it changes": func(s *stage) { s.wait(time.Second); s.hit("a"); s.change(resubject) },
		"as a prompt closes":     func(s *stage) { s.press("x", "esc"); s.hit("a") },
		"too small to read":      func(s *stage) { s.resize(10, 3); s.press("a") },
	} {
		t.Run(name, func(t *testing.T) {
			staged(t, shop(), func(s *stage) {
				s.press("a")
				stray(s)
				s.wait(time.Second)
				s.ordered()
			})
		})
	}
}

func TestARefusedRejectionKeepsItsText(t *testing.T) {
	w := shop()
	w.refusals = map[string]error{string(api.Act): errors.New("the queue is locked")}
	staged(t, w, func(s *stage) {
		s.hit("g", "x", "enter")
		s.shows("Type something first")
		s.hit("keep a copy", "enter")
		s.shows("the queue is locked", "> keep a copy")
		s.change(func(w *world) { w.refusals = nil })
		s.hit("enter")
		s.ordered(`act {"id":"drop","action":"reject","text":"keep a copy","subject":"seen"}`)
	})
}

func TestTheWalkVisitsEachHeldTask(t *testing.T) {
	staged(t, shop(), func(s *stage) {
		s.press("m")
		s.shows("#17", "1 more held")
		s.press("a")
		s.shows("#18 has a question", "Which currency?", "answer")
		s.hit("i", "yen", "enter")
		s.ordered(approval, `act {"id":"price","action":"answer","text":"yen","subject":"asked"}`)
		s.shows("!Which currency?")
	})
}

func TestAPlanShowsWhatItWouldAdd(t *testing.T) {
	w := shop()
	w.details["drop"] = api.Detail{Proposal: []taskw.Task{
		{UUID: "one", Description: "Copy the rows", Annotations: []taskw.Annotation{{Text: "criterion: none is lost"}}},
		{UUID: "two", Description: "Drop it", Tags: []string{"gate"}, Depends: []string{"one"}},
	}}
	staged(t, w, func(s *stage) {
		s.press("a")
		s.shows("Proposed: 2 tasks", "1. Copy the rows", "none is lost", "2. Drop it", "+gate · needs 1")
	})
}

func TestEachHoldRingsOnceAndSetsTheTitle(t *testing.T) {
	staged(t, shop(), func(s *stage) {
		check := func(bells int, title string) {
			s.t.Helper()
			// A title's code ends in a bell too.
			if got := strings.Count(s.terminal.String(), "\a") - strings.Count(s.terminal.String(), "\x1b]2;"); got != bells || s.m.title != title {
				s.t.Fatalf("%d bells and the title %q, want %d and %q", got, s.m.title, bells, title)
			}
		}
		s.change(func(*world) {})
		check(1, "⚑ 2 tasks waiting · taskwarden · shop")
		s.change(func(w *world) { w.status.Rows, w.status.Counts.Held = w.status.Rows[2:], 0 })
		check(1, "taskwarden · shop")
		s.change(func(w *world) { w.status.Rows, w.status.Counts.Held = shop().status.Rows[1:], 1 })
		check(2, "⚑ 1 task waiting · taskwarden · shop")
	})
}

func TestANewHoldReplacesARefusal(t *testing.T) {
	w := shop()
	w.status.Rows = w.status.Rows[2:]
	staged(t, w, func(s *stage) {
		s.hit("a")
		s.change(func(*world) {})
		s.shows(nothingHeld)
		s.change(func(w *world) { w.status.Rows = shop().status.Rows })
		s.shows("#17 needs approval to land", "!"+nothingHeld)
	})
}

func TestATaskThatIsNotOnShowIsShownBeforeItIsRejected(t *testing.T) {
	staged(t, shop(), func(s *stage) {
		s.shows("Review · #14", "I/O · #14")
		s.hit("x")
		s.shows("It is gated", "!Your reason")
		s.hit("x")
		s.shows("reject #17", "Your reason")
	})
}

func TestTheWalkGoesOnWhereItWasLeft(t *testing.T) {
	w := shop()
	w.details["price"] = w.details["drop"]
	staged(t, w, func(s *stage) {
		s.hit("m", "n", "v", "m")
		s.shows("#18 has a question · 1 more held")
		s.hit("n")
		s.shows("#17 needs approval to land · 0 more held")
	})
}

func TestAClickChoosesButNeverApproves(t *testing.T) {
	staged(t, shop(), func(s *stage) {
		s.press("a")
		s.click(" a  approve")
		s.shows("It is gated", "A click cannot approve; press a.")
		s.click("d drop")
		s.click(" y  drop")
		s.shows("Its work is discarded")
		s.click("esc close")
		s.shows("It is gated", "!Its work is discarded")
		s.resize(50, 24) // the hints take several lines
		s.click("v view the diff")
		s.shows("3 Review · #17", "!It is gated")
		s.ordered()
	})
}
