package habit

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"taskwarden/e2e/need"
	"taskwarden/loop/api"
	"taskwarden/taskw"
)

var round, coupons = taskw.Task{UUID: "a", Number: 14, Description: "Round\ntotals"}, taskw.Task{UUID: "b", Number: 15, Description: "Coupons"}

func TestSessionStateFollowsTheWork(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.run("git", "init", "-q")
	s.env.Exclude = func(pattern string) error {
		return replaceFile(filepath.Join(s.env.Top, ".git/info/exclude"), []byte(pattern))
	}
	s.HideSession()
	equal(t, "ignored before any work", s.run("git", "check-ignore", sessionFile), sessionFile)
	s.moveTo("Asia/Kolkata", "2026-03-10 23:59")
	held := Focus{Task: coupons, LastAction: "held", Blockers: []string{"a gate"}}
	s.must(s.Focus(held, Focus{Task: round, LastAction: "checks passed", OpenLoops: []string{"review"}}))
	equal(t, "the file", s.readFile(sessionFile), "[2026-03-10 23:59] Focus: Round totals (#a)\nLast action: checks passed\nOpen loops: review; #b Coupons\nBlockers: #b a gate\n")
	equal(t, "git status", s.run("git", "status", "--porcelain"), "")
	s.must(s.Focus(held))
	equal(t, "the other task", s.readFile(sessionFile), "[2026-03-10 23:59] Focus: Coupons (#b)\nLast action: held\nOpen loops: none\nBlockers: a gate\n")
	s.must((&Habits{env: s.env}).Focus())
	equal(t, "wiped, after a restart", s.readFile(sessionFile), "")
}

func TestSessionStateLeavesTheUsersOwnFile(t *testing.T) {
	t.Parallel()
	for why, text := range map[string]string{"other text": "my notes\n", "git tracks it": ""} {
		s := newShop(t)
		s.writeFile(sessionFile, text)
		s.run("sh", "-c", "git init -q && git add .")
		if err := s.Focus(Focus{Task: round}); err == nil || !strings.Contains(err.Error(), why) {
			t.Errorf("got %v, want %q", err, why)
		}
		s.must(errors.Join(s.Focus(Focus{Task: round}), s.Focus()))
		equal(t, "the file", s.readFile(sessionFile), text)
	}
}

func TestSessionStateNeitherTakesNotesNorShowsInGit(t *testing.T) {
	t.Parallel()
	const annotated = "[2026-03-10 15:04] Focus: x (#1)\nLast action: y\nOpen loops: z\nBlockers: none\n\nRing the bank.\n"
	for why, file := range map[string][2]string{"other text": {sessionFile, annotated}, ".gitignore": {".gitignore", "!*.md\n"}} {
		s := newShop(t)
		s.run("git", "init", "-q")
		s.env.Exclude = func(pattern string) error {
			return replaceFile(filepath.Join(s.env.Top, ".git/info/exclude"), []byte(pattern))
		}
		s.writeFile(file[0], file[1])
		before := s.readFile(sessionFile)
		if err := s.Focus(Focus{Task: round}); err == nil || !strings.Contains(err.Error(), why) {
			t.Errorf("got %v, want %q", err, why)
		}
		equal(t, "the file", s.readFile(sessionFile), before)
	}
}

func TestAHandoffIsShownOnce(t *testing.T) {
	s := newShop(t)
	t.Setenv("PATH", t.TempDir())
	s.moveTo("Europe/Lisbon", "2026-07-01 00:30")
	for _, next := range [][]string{nil, {" "}, {"None."}} {
		refused(s, api.Sleep, api.Handoff{Summary: "did the next thing", Next: next}, "needs next steps")
	}
	receipt := ask(s, api.Sleep, api.Handoff{Summary: "Coupons are in. Next steps: refunds; docs."})
	equal(t, "the warning", strings.Contains(receipt.Warnings[0], "not installed"), true)
	const shown = "Hand-off of 2026-07-01 00:30: Coupons are in. Next: refunds; docs."
	equal(t, "the hint", s.Hints(nil)[0], shown)
	for _, want := range []string{shown, ""} {
		got, err := (&Habits{env: s.env}).Wake()
		s.must(err)
		equal(t, "a start", got, want)
	}
	equal(t, "hints as the run starts", len(s.Hints(nil)), 1)
	s.now = s.now.Add(handoffStays)
	equal(t, "hints later", len(s.Hints(nil)), 0)
}

func TestASilenceAlertsOnceAcrossMidnight(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	check := func(zone, clock string) api.Vitality {
		s.moveTo(zone, clock)
		report, err := s.CheckVitality(t.Context())
		s.must(err)
		equal(t, "the command agrees with the loop", ask(s, api.CheckVitality, api.None{}).Silent, report.Silent)
		return report
	}
	s.last = time.Date(2026, 3, 10, 16, 30, 0, 0, time.UTC)
	equal(t, "after 7h59", check("UTC", "2026-03-11 00:29").Silent, false)
	equal(t, "after 8h", check("Asia/Tokyo", "2026-03-11 09:30").Alerted, true)
	equal(t, "still silent", check("UTC", "2026-03-11 01:59").Silent, true)
	equal(t, "off mission", check("UTC", "2026-03-11 02:00").Silent, false)
	equal(t, "the next day", check("UTC", "2026-03-11 14:00").Silent, true)
	equal(t, "alerts", strings.Join(s.alerts, "\n"), "shop has been silent for 8.0 hours. Last activity: 2026-03-11 01:30 JST. Last task: Round totals.")

	s.last = s.now
	notify := s.env.Notify
	s.env.Notify = func(string) error { return errors.New("no network") }
	equal(t, "a failed alert", check("UTC", "2026-03-11 23:00").Warnings[0], "no network")
	s.env.Notify = notify
	equal(t, "is sent at the next check", check("UTC", "2026-03-11 23:01").Alerted, true)
}

func TestTheQueueAndTimewarriorCountAsActivity(t *testing.T) {
	need.Program(t, "timew")
	s := newShop(t)
	database := t.TempDir()
	t.Setenv("TIMEWARRIORDB", database)
	s.moveTo("UTC", "2024-03-10 20:00")
	s.add("by hand")
	s.run("task", "1", "modify", "status:completed", "entry:20240310T070000Z", "end:20240310T080000Z")
	equal(t, "a task closed by hand", ask(s, api.CheckVitality, api.None{}).HoursSilent, 12)

	s.must(s.Track(t.Context(), round, s.now.Add(-3*time.Hour), s.now.Add(-2*time.Hour)))
	if files, _ := os.ReadDir(database); len(files) > 0 {
		t.Error("Timewarrior was called though it is off")
	}
	s.settings.Timewarrior = true
	s.must(s.Track(t.Context(), round, s.now.Add(-3*time.Hour), s.now.Add(-2*time.Hour)))
	report := ask(s, api.CheckVitality, api.None{})
	equal(t, "an interval", report.HoursSilent == 2 && !report.Silent && strings.Contains(report.LastTask, "Round totals"), true)
}

func TestSetupHonoursTheUsersSettings(t *testing.T) {
	s := newShop(t)
	home := strings.TrimPrefix(s.environ[0], "HOME=")
	t.Setenv("HOME", home)
	for _, name := range []string{"XDG_CONFIG_HOME", "TASKRC", "TASKDATA"} {
		t.Setenv(name, "")
		s.must(os.Unsetenv(name))
	}
	s.run("task", "config", "uda.estimate.type", "duration")
	ask(s, api.Capture, api.Message{Text: "idea"})
	urgency := func() string { return s.run("task", "_get", "1.urgency") }
	ask(s, api.SetupTaskrc, api.Taskrc{})
	equal(t, "urgency when only offered", urgency(), "0.8")
	s.run("sh", "-c", "echo urgency.user.tag.in.coefficient=20 >>$HOME/.config/taskwarden/taskrc")
	for range 2 {
		ask(s, api.SetupTaskrc, api.Taskrc{Include: true})
	}
	equal(t, "includes", s.run("grep", "-c", "^include", filepath.Join(home, ".taskrc")), "1")
	equal(t, "urgency, as the user edited it", urgency(), "20.8")
	equal(t, "the user's attribute", s.run("task", "_get", "rc.uda.estimate.type"), "duration")
	equal(t, "the report", strings.HasSuffix(s.run("task", "in"), "idea"), true)
}
