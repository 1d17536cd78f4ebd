package screen

import (
	"errors"
	"os/exec"
	"strings"
	"testing"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"taskwarden/loop/api"
	"taskwarden/taskw"
	"taskwarden/tui/internal/screen/overlay"
)

const approval = `act {"id":"drop","action":"approve","subject":"seen"}`

func TestAGateIsShownAndThenApproved(t *testing.T) {
	staged(t, shop(), func(s *stage) {
		s.press("a")
		s.shows("Drop legacy table", "1 of 2 held", "It is gated", "checks ✓ 1 · 1 flaky check · reviews ✗ 1 ✓ 1 · 1 disputed comment", "Comments left over",
			"Back it up first.", "go test", "review 1 asked", "2 files · +4 −1", "+     return round(sum)", "(a) approve", "!1 Queue")
		s.ordered()
		s.press("a")
		s.ordered(approval)
		s.shows("!It is gated")
	})
}

func TestAStrayKeyDoesNotApprove(t *testing.T) {
	resubject := func(w *world) { w.status.Rows[0].Hold.Subject = "other" }
	for name, stray := range map[string]func(s *stage){
		"as the dialog opens": func(s *stage) { s.wait(overlay.ReadFor / 2); s.hit("y") },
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
		"as the diff changes": func(s *stage) {
			s.wait(time.Second)
			s.change(func(w *world) { w.diff.Key = "2" })
			s.shows("This changed")
			s.hit("a")
		},
		"in a search": func(s *stage) { s.press("/", "a") },
		"with the change unread": func(s *stage) {
			s.change(func(w *world) { w.refusals = map[string]error{string(api.GetDiff): errors.New("git failed")} })
			s.shows("The change cannot be shown: git failed", "!approve  x")
			s.press("a")
		},
		"as a prompt closes": func(s *stage) { s.press("x", "esc"); s.hit("a") },
		"too small to read":  func(s *stage) { s.resize(10, 3); s.press("a") },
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
		s.shows("#17", "1 of 2 held")
		s.press("a")
		s.shows("#18", "has a question", "Which currency?", "answer")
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
			if got := strings.Count(s.terminal.String(), "\a"); got != bells || s.m.title != title {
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
		s.shows("#18", "has a question", "2 of 2 held")
		s.hit("n")
		s.shows("#17", "needs approval to land", "1 of 2 held")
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
		s.click("n next held")
		s.shows("Which currency?", "!It is gated")
		s.ordered()
	})
}

// weighty is a gate with more to say than a small terminal holds.
func weighty() world {
	w := shop()
	detail := w.details["drop"]
	detail.Job.Notes = "orders_v1 had 12 rows; they are copied first. Not run against production."
	detail.Job.Findings = []api.Finding{{Kind: "secret", Policy: api.PolicyGate, Text: "Read ~/.netrc."}}
	detail.Task.Spec = strings.Repeat("A rule.\n", 60) + "The last\u202e rule."
	w.diff.Patch = "diff --git a/old.sql b/old.sql\ndeleted file mode 100644\n--- a/old.sql\n+++ /dev/null\n@@ -1 +0,0 @@\n-CREATE TABLE orders_v1;\n" + shopPatch
	return w
}

func TestAGateShowsWhatADecisionNeedsAtAnySize(t *testing.T) {
	staged(t, weighty(), func(s *stage) {
		s.hit("a")
		for _, size := range [][2]int{{80, 24}, {120, 35}, {200, 55}} {
			s.resize(size[0], size[1])
			for _, part := range []string{
				"It is gated", "checks ✓ 1", "1 finding", "The agent says: orders_v1 had 12 rows", "production.", "Read ~/.netrc.",
				"- CREATE TABLE orders_v1;", "more lines; tab shows them", "!folded",
			} {
				s.shows(part)
			}
			s.hit("tab", "G")
			s.shows("review 2 approved", "Timeline", "!The agent says")
			s.hit("g", "tab")
		}
	})
}

func TestAGateBeforeTheStartShowsTheWholeText(t *testing.T) {
	w := weighty()
	title := strings.Repeat("Drop it. ", 12) + "Keep\u200b nothing."
	w.details["drop"].Task.Description, w.details["drop"].Task.Run = title, "psql <drop.sql\rtrue"
	w.details["drop"], w.status.Rows[0].Hold.Reason = api.Detail{Task: w.details["drop"].Task}, api.HoldGateStart
	staged(t, w, func(s *stage) {
		s.resize(80, 24)
		s.hit("a")
		s.shows("needs approval to start", "Keep‹U+200B› nothing.", "psql <drop.sql␍true", "Back it up first.", "A rule.", "more lines; j/k scroll", "!╭")
		s.hit("G")
		s.shows("The last‹U+202E› rule.", "!more lines")
	})
}

func TestAGateIsSearchedAndCommentedOn(t *testing.T) {
	staged(t, shop(), func(s *stage) {
		s.hit("a", "/", "round(", "enter", "n")
		s.shows("#17", "/round( 2 of 2", "n next match", "!n next held")
		s.hit("esc", "c", "Why 100?", "enter")
		s.ordered(`remark {"job":2,"tree":"tree","file":"cart/round.go","line":3,"text":"Why 100?"}`)
		s.hit("v")
		s.shows("3 Review · #17", "!It is gated")
	})
}

func TestThePanesStayOnTheTaskOfADialog(t *testing.T) {
	staged(t, shop(), func(s *stage) {
		s.hit("i")
		s.change(func(w *world) {
			rows := w.status.Rows
			rows[2].State, rows[3].State, rows[3].Job = api.StateDone, api.StateRunning, 5
			w.status.Rows = []api.Row{rows[0], rows[3], rows[2]}
		})
		s.shows("Transcript · #14", "message to the agent of #14")
		s.hit("esc")
		s.shows("Transcript · #15")
		s.hit("a", "x")
		s.shows("⚑ #17", "reject #17", "!#15")
		s.hit("esc", "esc")
		s.shows("Transcript · #15")
	})
}

func TestAGateWithoutAChangeTakesAnySize(t *testing.T) {
	w := shop()
	w.diff = api.Diff{}
	staged(t, w, func(s *stage) {
		s.press("a")
		s.resize(200, 55)
		s.shows("approve")
	})
}

// The first frame after a shell or an editor is drawn before the screen hears that it is back.
func TestGuardedKeysRestWhileTheTerminalIsLent(t *testing.T) {
	staged(t, shop(), func(s *stage) {
		s.press("a")
		s.wait(time.Second)
		s.shows(" a  approve")
		s.m.Lend(exec.Command("true"), nil)
		s.wait(time.Minute)
		s.shows("(a) approve")
		s.press("a")
		s.ordered()
	})
}
