package e2e_test

import (
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"taskwarden/e2e/need"
	"taskwarden/loop/api"
)

const notifyToNotes = `notify = ["sh", "-c", 'echo "$TASKWARDEN_EVENT $0" >>"$NOTES/notified"']`

func TestScreenGate(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	id := p.add("Drop legacy table", "+gate")
	p.configure(notifyToNotes)
	p.agent(`[ $PHASE != fix ] || echo copy >backup.txt`)
	term := p.terminal(120, 40, "taskwarden run")
	term.step("", "needs approval to start", "waiting for you")
	need.Eventually(t, "the bell and the title", func() bool {
		return term.format("#{window_bell_flag} #{pane_title}") == "1 ⚑ 1 task waiting · taskwarden · shop"
	})
	mentions(t, p.tw(0, "status", "--line").stdout, "⚑ 1 held")

	// A second key as the dialog opens, a held-down key, and two kinds of paste.
	term.step("a a", " a  approve")
	term.step("j", "!ignored")
	term.tmux("send-keys", "-N", "30", "a")
	term.step("", "That key was ignored")
	// The first of them is refused only after a pause, which one more key may not outlast.
	term.until("drop its notice", func(text string) bool {
		term.press("j")
		return !strings.Contains(text, "ignored")
	})
	term.tmux("set-buffer", "y", ";", "paste-buffer", "-p")
	term.tmux("set-buffer", "yes", ";", "paste-buffer")
	term.step("", "That key was ignored")
	p.task(id, "annotate", "Also drop the backups")
	term.step("", "This changed while it was open", "Also drop the backups")
	p.heldFor(id, api.HoldGateStart)
	same(t, "phases before the approval", p.phases(id), "")
	term.confirm("a", "approve", "needs approval to land")

	term.reply("x", "Keep a copy", "Enter", "backup.txt", "needs approval to land")
	mentions(t, p.prompt(id, "fix", 1), "Keep a copy")
	term.step("a", "2 files · +2 −0", "checks ✓ 1 · reviews ✓ 2", "1 + copy", "!1 Queue")
	term.step("Tab", "✓ test ! -e BROKEN", "review 2 approved an earlier version", "Timeline", "gate-start approved by")
	term.step("v", "!Timeline")
	same(t, "commits before the approval", len(p.landed()), 0)
	term.press("a")
	term.click(" a  approve")
	term.step("", "A click cannot approve")
	term.step("y", "the run has ended", "1 done")
	same(t, "landed", fmt.Sprint(p.landed()), "["+id+"]")
	need.Eventually(t, "the notice of the end", func() bool { return strings.Contains(p.read(p.notes+"/notified"), "1 done") })
	same(t, "notices of gates", strings.Count(p.read(p.notes+"/notified"), "gate shop: "+id[:8]+" Drop legacy table"), 3)
	term.step("q", "[exit 0]")
}

func TestScreenPausesAbortsAndStops(t *testing.T) {
	t.Parallel()
	findRaces(t)
	p := newProject(t)
	first, second := p.add("First", "priority:H"), p.add("Second", "priority:M")
	p.add("Third")
	p.agent(`[ $PHASE != implement ] || { echo kept >>$TASK.kept; await go.$TASK; }`)
	term := p.terminal(120, 36, "taskwarden run --parallel 2")
	term.step("", "running 2/2", ".kept")
	term.moves("g", "First")
	term.moves(">", "Second")
	term.step("", second+".kept", "Workers")
	term.step("X", "Its agent is interrupted")
	term.step("Escape", "!interrupted")
	term.step("p", "paused")
	term.press("X")
	term.confirm("y", "abort", "is held: interrupted")
	term.step("O", "no conversation to open")
	term.moves("<", "First")
	p.allow("go." + first)
	term.moves("f", "self-review")
	same(t, "phases while paused", p.phases(first), "implement")
	term.step("S", "the run has ended", "stopped by the user", "1 held")
	same(t, "landed", fmt.Sprint(p.landed()), "["+first+"]")

	term.step("Escape", "!the run has ended")
	term.step("g t", "released")
	term.step("r", "running 2/2")
	term.step("p", "paused")
	term.step("p", "running 2/2")
	term.step("q", "A run is under way")
	term.step("s", "[exit 0]")
	term.tmux("kill-server")
	p.quiet()
}

func TestPauseAndResumeKeepAStop(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	first := p.add("First", "priority:H")
	p.add("Second")
	p.agent(`[ $PHASE != implement ] || { echo reading the cart; await go; }`)
	mentions(t, p.tw(0, "pause").stderr, "no run is going on")
	p.tw(0, "run", "--detach")
	need.Eventually(t, "the agent's last line", func() bool { return p.status().Rows[0].Activity.Last == "reading the cart" })
	p.tw(0, "stop")
	p.tw(0, "pause")
	p.allow("go")
	need.Eventually(t, "the next phase to wait", func() bool { return p.status().Rows[0].Phase == "self-review" })
	same(t, "while paused", fmt.Sprint(p.status().Run.State, " ", p.phases(first)), "paused implement")
	mentions(t, p.tw(0, "resume").stderr, "then the run ends")
	p.quiet()
	same(t, "landed", fmt.Sprint(p.landed()), "["+first+"]")
}

func TestScreenComesAndGoesWithoutTheRun(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	id := p.add("Long job", "priority:H")
	p.add("Left for later")
	p.agent(`[ $PHASE != implement ] || { echo thinking; await go; }`)
	p.tw(0, "run", "--detach")
	detaches, closes, stays := p.terminal(100, 30, "taskwarden"), p.terminal(80, 24, "taskwarden"), p.terminal(100, 30, "taskwarden")
	stops := p.terminal(100, 30, "taskwarden")
	for _, term := range []*terminal{detaches, stops, closes, stays} {
		term.step("", "running 1/1")
		term.step("2", "thinking")
	}
	detaches.step("q", "detach")
	detaches.step("d", "The run goes on", "[exit 0]")
	stops.step("q", "A run is under way")
	stops.step("S", "[exit 0]")
	stops.tmux("kill-server")
	closes.tmux("kill-server")
	stays.step("C-z", "There is no shell")
	p.allow("go")
	stays.step("", "the run has ended", "stopped by the user", "1 done")
	same(t, "phases", p.phases(id), "implement self-review review review")
	stays.step("q", "[exit 0]")
	// The screen whose terminal was closed must have ended too.
	detaches.tmux("kill-server")
	stays.tmux("kill-server")
	p.quiet()
}

func TestClosingTheTerminalThatStartedARun(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	id := p.add("Long job")
	p.agent(`[ $PHASE != implement ] || { echo thinking; await go; }`)
	term := p.terminal(100, 30, "taskwarden run")
	term.step("", "thinking")
	term.tmux("kill-server")
	p.allow("go")
	p.quiet()
	same(t, "landed", fmt.Sprint(p.landed()), "["+id+"]")
}

func TestScreenRestoresTheTerminal(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.add("One")
	const modes = "#{alternate_on} #{mouse_any_flag} #{cursor_flag}"
	term := p.terminal(100, 30, "PS1='ready> ' bash --norc")
	term.step("", "ready>")
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT} {
		term.enter(`clear; stty -g >$NOTES/before; sh -c 'echo $$ >$NOTES/pid; exec taskwarden'; s=$?; stty -g | cmp - $NOTES/before && echo restored $s` + "\r")
		term.step("", "1 Queue", "One")
		same(t, "modes on the screen", term.format(modes), "1 1 0")
		pid, err := strconv.Atoi(strings.TrimSpace(p.read(p.notes + "/pid")))
		must(t, err)
		must(t, syscall.Kill(pid, signal))
		term.step("", fmt.Sprint("restored ", 128+int(signal)))
		same(t, "modes after "+signal.String(), term.format(modes), "0 0 1")
	}
	term.enter("taskwarden\r")
	term.step("", "1 Queue")
	term.step("C-z", "Stopped")
	same(t, "modes while suspended", term.format(modes), "0 0 1")
	term.enter("fg\r")
	term.step("", "1 Queue")
	need.Eventually(t, "the mouse to work again", func() bool { return term.format(modes) == "1 1 0" })
}

func TestScreenShowsARedBaseAndAFailedStart(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.add("One")
	p.commit("BROKEN", "")
	p.agent("rm -f BROKEN")
	term := p.terminal(100, 30, "taskwarden")
	term.step("", "idle")
	p.configure("checks = 7")
	term.step("r", "the run did not start", ".taskwarden.local.toml")
	p.configure("")
	term.step("Escape", "!did not start")
	term.step("r", "The checks fail before any agent has worked", "✗ test ! -e BROKEN")
	term.step("Escape", "The checks fail on the base", "!before any agent")
	term.press("!")
	term.confirm("n", "add a task to mend them", "Make the project's", "!before any agent")
	term.press("!")
	term.confirm("r", "run anyway", "the run has ended", "2 done")
}

func TestReportAcrossRestarts(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	mentions(t, p.tw(0, "report").stdout, "0 done · 0 held")
	caught := p.add("Round <b>totals</b>")
	p.agent(fmt.Sprintf(`case $TASK.$PHASE.$N in
		%[1]s.review.1) changes $TASK.txt 1 major "Refunds lose a cent" ;;
		%[1]s.fix.1) echo more >>$TASK.txt; fixed ;;
		esac`, caught))
	p.tw(0, "run")
	p.add("Coupons")
	p.add("Drop table", "+gate")
	p.tw(api.ExitPerson, "run")

	last := p.tw(0, "report").stdout
	mentions(t, last, "1 done · 1 held · 1 commit · 1 file +1 −0", "Coupons", "Drop table", "gated")
	omits(t, last, "Round")
	mentions(t, p.tw(0, "report", "--since", "1h").stdout, "2 commits · 2 files +3 −0", "Worth a spot check", "What reviews caught", "Refunds lose a cent (fixed)")
	mentions(t, p.tw(0, "report", "--since", "yesterday", "--format", "Markdown").stdout, "## Done", `Round \<b\>totals`)
	report := twJSON[api.Report](p, "report", "--since", "2020-01-01", "--format", "json")
	same(t, "the spot check", report.SpotChecks[0].Commit, p.git("rev-parse", "main~"))
	mentions(t, p.tw(api.ExitUsage, "report", "--since", "soon").stderr, "write it like 8h")
	mentions(t, p.tw(api.ExitUsage, "report", "--format", "pdf").stderr, "markdown")
	mentions(t, p.tw(api.ExitUsage).stderr, "needs a terminal")
}

func TestScreenOutlivesAKilledSupervisor(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.agent(`[ $PHASE.$N != implement.1 ] || { echo thinking; sleep 600; }`)
	term := p.terminal(100, 30, "taskwarden run")
	term.step("", "the run has ended", "nothing more is ready")
	term.step("Escape", "no +agent tasks")
	p.add("Long job")
	term.step("r", "thinking")
	must(t, syscall.Kill(p.status().PID, syscall.SIGKILL))
	term.step("", "the last run was killed")
	term.step("Escape", "idle", "!was killed")
	term.step("r", "the run has ended", "1 done")
}
