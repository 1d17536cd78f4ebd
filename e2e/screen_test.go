package e2e_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"

	"taskwarden/e2e/need"
	"taskwarden/loop/api"
	"taskwarden/taskw"
)

// step presses keys, given with spaces between, and waits for the pane to show
// all of parts. A part that starts with "!" must be absent.
func (term *terminal) step(keys string, parts ...string) string {
	term.p.tb.Helper()
	if keys != "" {
		term.press(append([]string{"--"}, strings.Fields(keys)...)...)
	}
	return term.until(fmt.Sprintf("show %q after %q", parts, keys), func(text string) bool {
		return !slices.ContainsFunc(parts, func(part string) bool {
			part, absent := strings.CutPrefix(part, "!")
			return strings.Contains(text, part) == absent
		})
	})
}

// moves presses keys, and waits for a line with a cursor to hold part.
func (term *terminal) moves(keys, part string) {
	term.p.tb.Helper()
	term.press(strings.Fields(keys)...)
	term.until(fmt.Sprintf("have its cursor on %q after %q", part, keys), regexp.MustCompile("▌.*"+regexp.QuoteMeta(part)).MatchString)
}

// reply types a line into the prompt that a key opens, and sends it with another.
func (term *terminal) reply(open, line, send string, parts ...string) {
	term.p.tb.Helper()
	term.step(open, "esc cancel")
	term.enter(line)
	term.step(send, append(parts, "!esc cancel")...)
}

// confirm presses a dialog's guarded key, once that works.
func (term *terminal) confirm(key, does string, parts ...string) {
	term.p.tb.Helper()
	term.step("", " "+key+"  "+does)
	term.step(key, parts...)
}

// mouse sends a press of a button at a cell, counted from 1. 64 and 65 are the wheel.
func (term *terminal) mouse(button, x, y int) {
	term.enter(fmt.Sprintf("\x1b[<%d;%d;%dM", button, x, y))
}

// click presses the left button on words, once they show.
func (term *terminal) click(words string) {
	term.p.tb.Helper()
	before, _, _ := strings.Cut(term.step("", words), words)
	lines := strings.Split(before, "\n")
	term.mouse(0, ansi.StringWidth(lines[len(lines)-1])+1, len(lines))
}

func (term *terminal) format(format string) string { return term.tmux("display-message", "-p", format) }

func (term *terminal) resize(width, height int) {
	term.tmux("resize-window", "-x", fmt.Sprint(width), "-y", fmt.Sprint(height))
}

func TestScreenEditsTheQueue(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	first := p.add("Coupon codes", "priority:M", "+shop")
	p.add("Coupon docs", "depends:"+first)
	p.write(p.root+"/editor", "#!/bin/sh\nsed -i \"$(cat \"$NOTES/edit\")\" \"$1\"\n")
	term := p.terminal(120, 36, "EDITOR="+p.root+"/editor taskwarden")
	term.step("", "idle", "ready 1", "Coupon codes +shop", "blocked 1", "needs 1")

	p.add("From another pane")
	term.step("", "From another pane")
	term.reply("n", "+cart Round $(totals) project:x", "Enter", "Round $(totals) project:x +cart", "ready 3")
	for _, move := range [][2]string{
		{"G", "Coupon docs"}, {"g", "Coupon codes"}, {"End", "Coupon docs"}, {"k Up Up", "Coupon codes"}, {"NPage", "Coupon docs"}, {"PPage", "Coupon codes"},
		{"C-d", "Coupon docs"}, {"C-u", "Coupon codes"}, {"C-f", "Coupon docs"}, {"C-b", "Coupon codes"}, {"Down Down Down", "Coupon docs"}, {"Home", "Coupon codes"},
	} {
		term.moves(move[0], move[1])
	}
	term.reply("c", "Mind the refunds", "Enter", "noted on")
	term.moves("+", " H ")
	term.moves("-", " M ")
	term.moves("=", " H ")
	term.moves("-", " M ")
	term.step("d", "has no work to drop; `task "+first[:8]+" delete`")
	term.step("Enter", "priority M")
	term.step("C-c", "!priority M")
	term.step("Enter", "Mind the refunds", "priority M")
	term.step("Escape", "!Mind the refunds")

	p.write(p.notes+"/edit", "s/^priority.*/priority = /")
	term.step("e", "the task was not changed", "line 3", "Your text is kept in")
	p.write(p.notes+"/edit", "s/^priority.*/priority = 'L'/; s/Coupon codes/Gift codes/; s/'shop'/'till'/")
	term.step("e", "Gift codes +till", "!not changed")
	task := p.exportOne(first)
	same(t, "the edited task", fmt.Sprint(task.Description, task.Priority, task.Tags, task.notes()), "Gift codesL[agent till]Mind the refunds\n")

	term.step("/ + c a r t Enter", "1 of 4", "!Gift codes")
	term.step("N", "goes next")
	term.step("Escape", "Gift codes")
	term.step("r", "the run has ended", "4 done", "4 commits")
	same(t, "the first to land", p.landed()[0], p.export("+cart")[0].UUID)
	term.step("Escape", "!the run has ended")
	term.step("/ G i f t Enter", first+".txt", "◆ review: approve")
	term.step("q", "4 done", "[exit 0]")
	term.tmux("kill-server")
	p.quiet()
}

func TestScreenFitsAnyTerminal(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.add("価格を表示する ⚠️ 👩‍👩‍👧 and a title that is far too long for any pane that it may be shown in")
	p.add("Second")
	p.agent(`printf '\033]0;owned\007\033[2J日本語\n'`)
	p.tw(0, "run")
	term := p.terminal(80, 24, "taskwarden")
	term.step("", "1 Queue  2 Transcript  3 Review  4 I/O", "価格を表示する")
	for _, tab := range [][2]string{{"Tab", "2 Transcript"}, {"Tab", "3 Review"}, {"4", "4 I/O"}, {"BTab", "3 Review"}, {"1", "1 Queue"}} {
		term.step(tab[0], "╭ "+tab[1])
	}
	term.mouse(0, 14, 2)
	term.step("", "╭ 2 Transcript", "␛]0;owned␇␛[2J日本語")
	same(t, "the title", term.format("#{pane_title}"), "taskwarden · shop")
	term.step("?", "run the queue", "more lines")
	term.step("G", "A landed commit")
	term.step("q", "!A landed commit")

	for _, size := range [][2]int{{250, 70}, {94, 24}, {131, 33}} {
		term.resize(size[0], size[1])
		term.until(fmt.Sprint("be a whole grid at ", size), func(text string) bool {
			lines := strings.Split(text, "\n")
			grid := lines[:strings.Count(text[:strings.LastIndex(text, "╯")+1], "\n")+1]
			return len(lines) == size[1] && len(grid) >= size[1]-4 && strings.Count(text, "╭") == 4 &&
				!slices.ContainsFunc(grid[1:], func(line string) bool { return ansi.StringWidth(line) != size[0] })
		})
	}
	term.mouse(0, 10, 5)
	term.moves("z", "価格")
	term.mouse(64, 10, 5)
	term.moves("z", "Second")
	term.resize(20, 5)
	term.step("", "Too small")
	term.step("C-c", "[exit 0]")
}

func TestScreenColours(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.add("One")
	accent := func(command string) string {
		term := p.terminal(100, 30, command)
		term.step("", "One")
		return regexp.MustCompile(`[34]8;5;\d+`).FindString(strings.Split(term.tmux("capture-pane", "-p", "-e"), "\n")[1])
	}
	dark, light := accent("taskwarden"), accent("COLORFGBG='0;15' taskwarden")
	if dark == "" || light == "" || dark == light {
		t.Fatalf("dark is %q and light is %q", dark, light)
	}
	same(t, "with NO_COLOR", accent("NO_COLOR=1 taskwarden"), "")
	same(t, "in a terminal that says it is white", accent("tmux set window-style bg=#ffffff; taskwarden"), light)
	p.configure(`theme = "light"`)
	same(t, "with the setting", accent("taskwarden"), light)
}

func TestScreenTranscriptAndSteering(t *testing.T) {
	t.Parallel()
	findRaces(t)
	p := newProject(t)
	id := p.add("Round totals")
	p.configure(`checks = ["echo check-output"]`)
	p.agent(`case $PHASE.$N in
		implement.1) printf '# Plan\n\n- a **bold** needle\n\n'; await more; seq -f 'line %g.' 2000; echo 'last needle'; sleep 600 ;;
		review.1) sleep 600 ;;
		esac`)
	term := p.terminal(100, 30, "taskwarden run")
	term.step("", "running 1/1")
	term.step("2 z", "━━ implement · command/scripted", "• a bold needle")
	p.allow("more")
	term.step("", "line 2000.", "last needle", "!Plan")
	term.moves("k", "line 2000.")
	term.moves("g", "implement")
	term.step("f", "last needle", "!f follows")
	term.moves("/ N E E D L E Enter", "last needle")
	term.moves("N", "a bold needle")
	term.tmux("set", "-g", "set-clipboard", "on")
	term.step("y", "Copied")
	need.Eventually(t, "the clipboard", func() bool { return strings.Contains(term.tmux("list-buffers"), "a **bold** needle") })
	term.moves("n", "last needle")
	term.step("Escape", "!/NEEDLE")

	term.reply("i", "Use cents", "Enter", "at its next phase")
	same(t, "phases before the interruption", p.phases(id), "implement")
	term.reply("f i", "Stop counting", "C-o", "━━ review 1")
	mentions(t, p.prompt(id, "implement", 2), "Use cents", "Stop counting")
	mentions(t, p.exportOne(id).notes(), "Use cents", "Stop counting")
	term.moves("k", "● Check echo")
	term.step("Enter", "│ check-output")
	term.step("Space", "!│ check-output")
}

func TestScreenReview(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	id := p.add("Round totals")
	p.write("old.txt", p.output("seq", "100", "130")+"\n")
	p.commit("total.go", p.output("seq", "-f", "// line %g", "60")+"\n")
	p.agent(`case $PHASE.$N in
		implement.1) sed -i 's/line 5$/line five/' total.go; await more
			sed -i 's/line 50$/line fifty/' total.go; mv old.txt new.txt; printf '\0' >logo.png; seq 2000 >zeros; summary ;;
		review.1) changes total.go 50 major "Spell it in capitals" ;;
		fix.1) await fix; sed -i s/fifty/FIFTY/ total.go; fixed ;;
		review.2) await review; approve ;;
		fix.2) summary completed '"answers": [{"comment": 1, "fixed": false, "text": "Five is a word"}]' ;;
		esac`)
	term := p.terminal(110, 40, "taskwarden run")
	term.step("", "running 1/1")
	term.step("3 z", "5 + // line five", "+1 −1")
	p.allow("more")
	term.step("", "1 open", "major · review 1: Spell it in capitals")
	term.step("g", "old.txt → new.txt", "new · binary", "2000 changed lines folded")
	term.moves("]", "⋯")
	term.moves("n", "Spell it")
	term.moves("g N", "Spell it")
	term.moves("[", "⋯")
	term.moves("}", "zeros")
	term.step("Space", "1 + 1")
	term.moves("Enter {", "total.go")
	term.step("t", "4 files", "!line five")
	term.moves("Enter ] j j j j j", "+ // line five")
	term.step("v", "│   5 + // line five")
	term.step("v / f i f t y Enter", "/fifty 1 of 1", "n/N match")
	term.moves("Escape", "line fifty")
	term.moves("g } } ] j j j j j", "+ // line five")
	term.step("l", "!line five")
	term.step("h", "line five", "!from column")
	term.step("Right", "from column 28", "5 +…")
	term.step("Left", "line five")

	p.allow("fix")
	term.step("", "line since changed: Spell it in capitals", "✓ fixed: mended", "!1 open")
	// An earlier comment would be answered before review 2.
	need.Eventually(t, "review 2", func() bool { return strings.Count(p.phases(id), " review") == 2 })
	term.reply("c", "Why a word?", "Enter", "you: Why a word?", "1 open")
	term.step("s", "since the last review", "- // line fifty", "+ // line FIFTY", "!logo.png")
	p.allow("review")
	term.step("", "the run has ended")
	term.step("Escape", "!the run has ended")
	term.step("s f", "✗ disputed: Five is a word", "+ // line five")
	mentions(t, p.prompt(id, "fix", 2), "Why a word?", "total.go:5")
}

func TestScreenFlame(t *testing.T) {
	t.Parallel()
	need.Root(t)
	p := newProject(t)
	p.add("Write files")
	p.agent(`mkdir -p cart; dd if=/dev/zero of=cart/big.bin bs=64k count=300 2>/dev/null; cat cart/absent 2>/dev/null
		await more; dd if=/dev/zero of=cart/late.bin bs=64k count=300 2>/dev/null; sleep 600`)
	term := p.terminal(140, 30, "taskwarden run")
	term.step("", "running 1/1")
	term.step("4 z v", "trace: eBPF", "by time · 0 lost · whole task")
	term.step("b", "by bytes", "big.bin")
	term.step("f", "frozen")
	p.allow("more")
	term.step("3", "late.bin")
	term.step("4", "frozen", "!late.bin")
	term.step("Space", "late.bin", "!frozen")
	term.step("t", "share", "cart/big.bin", "19 MiB")
	term.step("t / b i g . b i n Enter n N", "/big.bin 2", "cart/big.bin")
	term.step("Enter", "!late.bin")
	term.step("BSpace", "late.bin")
	term.step("0", "late.bin", "!/big.bin")
	term.step("k Enter k l h Right Left j", "!all ")
	term.step("Escape", "I/O")
	term.step("0 c", "dd (")
	term.step("b e", "by count", "errors only")
	term.step("e W w", "with waits", "this phase")
	term.step("s", ".svg")
	mentions(t, p.output("sh", "-c", "cat *.svg"), "<svg", "big.bin")
	term.step("w", "last seconds")
}

func TestScreenWalksThroughHeldTasks(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	asks, fails, drops, closes := p.add("Asks", "priority:H"), p.add("Fails", "priority:M"), p.add("Hopeless", "priority:L"), p.add("By hand", "+gate")
	p.configure("attempts = 1\n" + notifyToNotes)
	p.agent(fmt.Sprintf(`case $TASK.$PHASE.$N in
		%s.implement.1) summary blocked '"notes": "Which currency?"' ;;
		%s.implement.1) touch BROKEN half.txt; summary ;;
		%s.implement.1) summary failed ;;
		esac`, asks, fails, drops))
	p.tw(api.ExitPerson, "run")
	mentions(t, p.read(p.notes+"/notified"), "held shop: "+asks[:8]+" Asks", "Which currency?", "4 held")
	term := p.terminal(120, 40, "taskwarden")
	term.step("", "4 held", "m all 4")
	term.step("R", "Waiting for you", "Which currency?")
	// The walk goes by when each was held, and the gate was first.
	term.step("m", "needs approval to start", "1 of 4 held", "w mark done")
	term.step("n", "has a question", "2 of 4 held")
	// The hints move when the task's detail arrives.
	term.step("m", "3 of 4 held", "half.txt", "o take over")
	term.click("esc back")
	term.step("", "!of 4 held")
	term.step("m", "needs approval to start", "1 of 4 held", "w mark done")
	term.step("w", "You confirm that you saw it done")
	term.confirm("y", "mark done", "has a question", "1 of 3 held", "i answer")
	term.reply("i", "Yen", "Enter", "1 of 2 held", "✗ test ! -e BROKEN")
	term.step("o", "Exit to go back", "!of 2 held")
	term.enter("rm BROKEN; exit\r")
	term.confirm("t", "retry", "Hopeless", "1 of 1 held", "d drop")
	term.step("d", "Its work is discarded")
	term.confirm("y", "drop", "!held")
	same(t, "the task done by hand", p.exportOne(closes).Status, taskw.Completed)
	mentions(t, p.exportOne(drops).notes(), "work dropped")

	term.step("r", "the run has ended")
	mentions(t, p.prompt(asks, "implement", 2), "Yen")
	mentions(t, p.git("ls-files"), "half.txt", asks+".txt")
}
