package habit

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	_ "time/tzdata"

	"taskwarden/e2e/need"
	"taskwarden/loop/api"
	"taskwarden/loop/internal/request/control"
	"taskwarden/taskw"
	"taskwarden/taskw/gtd"
	"taskwarden/taskw/warrior"
)

const day = 24 * time.Hour

// shop is a project on real Taskwarrior, with a clock that the test sets.
type shop struct {
	*Habits
	t         *testing.T
	mux       *control.Mux
	environ   []string
	settings  gtd.Settings
	now, last time.Time
	alerts    []string
	calls     atomic.Int32
}

// counted counts the calls that reach the queue.
type counted struct {
	taskw.Queue
	calls *atomic.Int32
}

func (c counted) Read(ctx context.Context) (taskw.Snapshot, error) {
	c.calls.Add(1)
	return c.Queue.Read(ctx)
}

func (c counted) Apply(ctx context.Context, changes ...taskw.Change) error {
	c.calls.Add(1)
	return c.Queue.Apply(ctx, changes...)
}

func newShop(t *testing.T) *shop {
	need.Program(t, "task")
	home := t.TempDir()
	s := &shop{t: t, mux: control.NewMux(), now: time.Now().UTC(), settings: gtd.DefaultSettings(), environ: []string{"HOME=" + home, "PATH=" + os.Getenv("PATH")}}
	s.must(os.WriteFile(filepath.Join(home, ".taskrc"), []byte("data.location="+home+"/data\nuda.client.type=string\nconfirmation=off\nverbose=nothing\n"), 0o600))
	s.Habits = &Habits{env: Env{
		Project: "shop", Top: t.TempDir(), Store: t.TempDir(),
		Settings: func() gtd.Settings { return s.settings },
		Now:      func() time.Time { return s.now },
		Activity: func() (time.Time, string) { return s.last, "Round totals" },
		Notify: func(message string) error {
			s.alerts = append(s.alerts, message)
			return nil
		},
		Exclude:    func(string) error { return nil },
		Renumbered: func(context.Context, string) error { return nil },
		Busy:       func() []string { return nil },
	}}
	s.run("task", "count")
	queue, err := warrior.Open(t.Context(), warrior.Options{Env: s.environ})
	s.must(err)
	s.env.Queue = counted{queue, &s.calls}
	s.Register(s.mux)
	return s
}

func (s *shop) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *shop) run(program string, args ...string) string {
	s.t.Helper()
	cmd := exec.Command(program, args...)
	cmd.Env, cmd.Dir = s.environ, s.env.Top
	out, err := cmd.CombinedOutput()
	if err != nil {
		s.t.Fatalf("%s %q: %v: %s", program, args, err, out)
	}
	return strings.TrimSpace(string(out))
}

// add adds +agent tasks of the shop, as their user would.
func (s *shop) add(tasks ...string) {
	s.t.Helper()
	for _, words := range tasks {
		s.run("task", append([]string{"add", "project:shop", "+agent"}, strings.Fields(words)...)...)
	}
}

func (s *shop) tasks() []taskw.Task {
	s.t.Helper()
	queue, err := s.env.Queue.Read(s.t.Context())
	s.must(err)
	return queue.Tasks
}

func (s *shop) named(description string) taskw.Task {
	s.t.Helper()
	for _, t := range s.tasks() {
		if t.Description == description {
			return t
		}
	}
	s.t.Fatalf("no task is named %q", description)
	return taskw.Task{}
}

func (s *shop) writeFile(name, text string) {
	s.t.Helper()
	s.must(replaceFile(filepath.Join(s.env.Top, name), []byte(text)))
}

func (s *shop) readFile(name string) string {
	s.t.Helper()
	text, err := readBytes(filepath.Join(s.env.Top, name))
	s.must(err)
	return string(text)
}

func (s *shop) moveTo(zone, clock string) {
	s.t.Helper()
	location, err := time.LoadLocation(zone)
	s.must(err)
	s.now, err = time.ParseInLocation(minuteLayout, clock, location)
	s.must(err)
}

func ask[In, Out any](s *shop, method api.Method[In, Out], in In) Out {
	s.t.Helper()
	out, err := method.Call(s.t.Context(), s.mux, in)
	s.must(err)
	return out
}

func refused[In, Out any](s *shop, method api.Method[In, Out], in In, why string) {
	s.t.Helper()
	if _, err := method.Call(s.t.Context(), s.mux, in); err == nil || !strings.Contains(err.Error(), why) {
		s.t.Errorf("%s %+v gave %v, want a refusal with %q", method, in, err, why)
	}
}

// tidied carries a plan out.
func (s *shop) tidied(in api.Tidy) api.TidyPlan {
	s.t.Helper()
	in.Confirm = ask(s, api.TidyQueue, in).Subject
	return ask(s, api.TidyQueue, in)
}

func titles(list []api.Item) string {
	var all []string
	for _, item := range list {
		all = append(all, item.Title)
	}
	return strings.Join(all, "|")
}

func actions(plan api.TidyPlan) string {
	var all []string
	for _, step := range plan.Steps {
		all = append(all, step.Action+" "+step.Title)
	}
	return strings.Join(all, "|")
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}

func TestAThoughtComesBackAtTheUsersMidnight(t *testing.T) {
	t.Parallel()
	for _, zone := range []string{"Pacific/Auckland", "America/Los_Angeles"} {
		s := newShop(t)
		s.moveTo(zone, "2031-03-08 23:50")
		id := ask(s, api.Capture, api.Message{Text: "rewrite it all"}).Task
		tomorrow, err := gtd.ParseDate("tomorrow", s.now)
		s.must(err)
		ask(s, api.SnoozeTask, api.Snooze{ID: id, Until: tomorrow, Think: true})
		s.moveTo(zone, "2031-03-08 23:59")
		equal(t, "a minute before", titles(ask(s, api.GetInbox, api.Reach{})), "")
		s.moveTo(zone, "2031-03-09 00:00")
		equal(t, "at midnight", ask(s, api.GetInbox, api.Reach{})[0].YesNo, true)
		equal(t, "the hint", s.Hints(s.tasks())[0], "1 snoozed task back for a yes or a no: taskwarden triage")
		refused(s, api.SnoozeTask, api.Snooze{ID: id, Until: s.now.Add(day)}, "cannot be put off again")
		ask(s, api.DecideTask, api.YesNo{ID: id, Yes: true})
		equal(t, "after a yes", s.run("task", "+next", "-think", "-WAITING", "count"), "1")
	}
}

func TestTheDaysThreeStandUntilMidnight(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.add("a +next priority:H", "b +next priority:M", "c +next", "d priority:H", "e")
	three := func() string {
		ids, err := s.Three(s.tasks())
		s.must(err)
		var names string
		for _, id := range ids {
			names += byUUID(s.tasks())[id].Description
		}
		return names
	}
	s.moveTo("Asia/Tokyo", "2031-01-01 08:00") // Still the old year in UTC.
	equal(t, "in the morning", three(), "abc")
	s.run("task", s.named("a").UUID, "done")
	s.run("task", s.named("b").UUID, "delete")
	s.moveTo("Asia/Tokyo", "2031-01-01 23:59")
	equal(t, "at night", three(), "acd")
	s.moveTo("Asia/Tokyo", "2031-01-02 00:00")
	equal(t, "the next day", three(), "cde")
}

func TestReviewsAndTheirHint(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.add("focus +next", "parcel +waiting", "broke +error")
	ask(s, api.Capture, api.Message{Text: "idea"})
	equal(t, "hints at first", fmt.Sprint(s.Hints(s.tasks())), "[1 item in the inbox: taskwarden triage]")
	for range 3 {
		s.must(s.Record(t.Context(), "", gtd.Comment, "no negative test"))
	}
	s.must(s.Record(t.Context(), "", gtd.Error, "make failed"))
	review := func(depth api.ReviewDepth) string {
		var all []string
		for _, section := range ask(s, api.ReviewQueue, api.ReviewQuery{Depth: depth}).Sections {
			all = append(all, section.Name+": "+titles(section.Items))
		}
		return strings.Join(all, "; ")
	}
	quick := "Inbox: idea; Open errors: broke|make failed; Focus: focus"
	equal(t, "quick", review(api.ReviewQuick), quick)
	equal(t, "standard", review(api.ReviewStandard), quick+"; Waiting: parcel; Stale: ; Lessons due for promotion: no negative test")

	due := func() bool { return strings.Contains(fmt.Sprint(s.Hints(s.tasks())), "review is due") }
	s.now = s.now.Add(15 * day)
	equal(t, "due after weeks", due(), true)
	if weekly := review(api.ReviewWeekly); !strings.Contains(weekly, "To prune: focus") || strings.Contains(weekly, "Stale: ;") {
		t.Errorf("the weekly review reads %s", weekly)
	}
	s.now = s.now.Add(7*day - time.Second)
	equal(t, "due within the week", due(), false)
	s.now = s.now.Add(time.Second)
	equal(t, "due a week on", due(), true)
}

func TestStoredFilesOfVersionOneStillRead(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.must(os.CopyFS(filepath.Join(s.env.Store, "habits"), os.DirFS("testdata/v1")))
	backlog, err := os.ReadFile("testdata/v1/backlog.md")
	s.must(err)
	s.writeFile(backlogFile, string(backlog))
	s.moveTo("UTC", "2026-03-11 09:00")
	woken, err := s.Wake()
	s.must(err)
	equal(t, "the hand-off", woken, "Hand-off of 2026-03-10 15:00: Coupons are in. Next: refunds.")
	s.must(s.Record(t.Context(), "job 3", gtd.Error, "disk 3 is full"))
	equal(t, "the third sighting", s.named("disk 3 is full").Has(gtd.TagRepeated), true)
	undo, err := undoFile.read(s.Habits)
	s.must(err)
	equal(t, "the undo", gtd.Revert(undo[0].Edits[0].Before, undo[0].Edits[0].Change, taskw.Task{Status: taskw.Deleted}).Move, taskw.Reopen)
	ask(s, api.Restore, api.Ref{ID: "0b9d6c1e"})
	restored := s.named("Seed the shop")
	equal(t, "a command from a file is gated", restored.Run+" "+strings.Join(restored.Tags, ","), "make seed agent,gate")

	s.must(os.WriteFile(stateFile.path(s.Habits), []byte(`{"version":2,"data":[]}`), 0o600))
	refused(s, api.Sleep, api.Handoff{Summary: "a", Next: []string{"b"}}, "newer taskwarden")
}
