package warrior

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"taskwarden/e2e/need"
	"taskwarden/taskw"
	"taskwarden/taskw/internal/queuetest"
)

func TestContract(t *testing.T) {
	t.Parallel()
	queuetest.Run(t, func(t *testing.T) taskw.Queue { return newScratch(t).Queue })
}

func TestContractUnderAnAwkwardTaskrc(t *testing.T) {
	t.Parallel()
	queuetest.Run(t, func(t *testing.T) taskw.Queue {
		s := newScratch(t,
			"context=home", "context.home.read=project:home", "context.home.write=project:home +home",
			"confirmation=on", "bulk=1", "allow.empty.filter=no", "dependency.confirmation=on", "recurrence.confirmation=prompt",
			"dateformat=d.m.y", "dateformat.annotation=a", "date.iso=0", "json.array=off", "json.depends.array=off",
			"verbose=on", "_forcecolor=on", "obfuscate=1", "debug=1", "debug.hooks=2", "debug.parser=3", "journal.time=on",
			"default.project=inbox", "default.due=eom", "default.scheduled=tomorrow", "default.command=add",
			"alias.export=next", "alias.import=delete", "alias._show=next", "alias.done=delete", "alias.annotate=modify", "alias.start=stop", "expressions=postfix", "abbreviation.minimum=1", "regex=off",
			"uda.estimate.type=duration", "uda.brainpower.type=string", "uda.brainpower.values=L,M,H", "uda.run.type=string",
		)
		s.script("data/hooks/on-launch", "echo '[hello'")
		s.script("data/hooks/on-exit", "echo 'bye]'")
		return s.Queue
	})
}

func TestReadsWhatTheUserTyped(t *testing.T) {
	t.Parallel()
	s := newScratch(t, "uda.priority.values=U,H,,L", "uda.estimate.type=numeric", "uda.brainpower.type=string", "uda.run.type=string")
	first := s.userAdds("first", "priority:L", "wait:2090-01-02T03:04:05Z")
	id := s.userAdds("Round totals", "project:shop.cart", "+agent", "priority:H", "depends:"+first, "due:2091-01-01T00:00:00Z",
		"estimate:7.5", "brainpower:m", "run:make")
	s.user(id, "annotate", "--", "files: a.go, b.go")
	s.user(id, "annotate", "--", "red \x1b[31m")

	want := taskw.Task{
		UUID: id, Number: 2, Description: "Round totals", Project: "shop.cart", Status: taskw.Pending, Priority: "H", Rank: 1,
		Tags: []string{"agent"}, Depends: []string{first}, Due: time.Date(2091, 1, 1, 0, 0, 0, 0, time.UTC),
		Estimate: 8, Brainpower: "M", Run: "make", Files: []string{"a.go", "b.go"},
		Annotations: []taskw.Annotation{{Text: "files: a.go, b.go"}, {Text: "red \x1b[31m"}},
	}
	if diff := cmp.Diff(want, s.task(id), cmpopts.IgnoreFields(want, "Entry", "Modified", "Urgency"), cmpopts.IgnoreFields(taskw.Annotation{}, "At")); diff != "" {
		t.Error(diff)
	}
	if waiting := s.task(first); waiting.Status != taskw.Pending || waiting.Wait.Year() != 2090 || waiting.Rank != 3 {
		t.Errorf("the waiting task reads %+v", waiting)
	}
	s.put(".taskrc", "data.location=~/data\nuda.priority.values=L,H\n")
	if got := s.read().Priorities; !slices.Equal(got, []string{"L", "H", ""}) {
		t.Errorf("after an edit of .taskrc, the priorities are %q", got)
	}
}

// A write replaces the whole record, so every other attribute must come through as it was.
func TestWriteKeepsTheRestOfTheRecord(t *testing.T) {
	t.Parallel()
	s := newScratch(t, "uda.size.type=numeric", "uda.span.type=duration", "uda.seen.type=date", "uda.Start.type=string", "uda.url.type=string", "uda.url.default=none")
	other := s.userAdds("other")
	id := s.userAdds("rc.uda.orphan.type=string", "orphan:kept", "size:3.25", "span:90min", "seen:2030-01-01", "Start:soon", "url:'http://x/y?a=1'",
		"project:'a b'", "+one", "+@two", "depends:"+other, "wait:2090-01-01", "until:2095-01-01", "scheduled:2089-01-01", "--", `say "hi" [now] C:\\dir\\ é 😀`)
	for _, note := range []string{"esc \x1b[1m", "bytes \xff\xfe", "tab\tline\nnext", `slash\\`, `\\u0041 \\n \\"`, "same", "same"} {
		s.user(id, "annotate", "--", note)
	}
	s.put("data/pending.data", strings.Replace(s.file("data/pending.data"), "bytes", "bytes \xe9\xff in Latin-1", 1))
	stored := func() string {
		return regexp.MustCompile(`modified"?:"\w+"`).ReplaceAllString(s.file("data/pending.data")+s.user(id, "export"), "")
	}
	before := stored()
	s.apply(taskw.Change{UUID: id, Move: taskw.Start, Annotate: []string{"ours"}, AddTags: []string{"three"}})
	s.apply(taskw.Change{UUID: id, Move: taskw.Stop, Denotate: []string{"ours"}, RemoveTags: []string{"three"}})
	if diff := cmp.Diff(before, stored()); diff != "" {
		t.Error(diff)
	}
}

func TestTheUsersCommandsAgree(t *testing.T) {
	t.Parallel()
	s := newScratch(t)
	ids := s.create(2)
	s.apply(taskw.Change{UUID: ids[1], AddDepends: ids[:1], AddTags: []string{"next"}}, taskw.Change{UUID: ids[0], Move: taskw.Start})
	for filter, want := range map[string]string{"+ACTIVE": ids[0], "+BLOCKED": ids[1], "+next": ids[1]} {
		if got := s.user(filter, "_uuids"); got != want {
			t.Errorf("task %s finds %q, want %q", filter, got, want)
		}
	}
	s.apply(taskw.Change{UUID: ids[0], Move: taskw.Done})
	if got := s.user("+READY", "_uuids"); got != ids[1] {
		t.Errorf("ready after the dependency is done: %q", got)
	}
	s.user("undo")
	if got := s.task(ids[0]); got.Status != taskw.Pending || got.Start.IsZero() {
		t.Errorf("after undo: %+v", got)
	}

	s.user(ids[0], "done")
	s.user("list") // moves it to completed.data
	s.apply(taskw.Change{UUID: ids[0], Move: taskw.Reopen})
	if s.task(ids[0]).Status != taskw.Pending || !strings.Contains(s.user("list"), "task 0") {
		t.Error("a collected task was not reopened")
	}
}

func TestRecurringChild(t *testing.T) {
	t.Parallel()
	s := newScratch(t, "recurrence.limit=2")
	parent := s.userAdds("water", "recur:daily", "due:today")
	s.user("list")
	var children []taskw.Task
	for _, task := range s.read().Tasks {
		if task.Status == taskw.Pending {
			children = append(children, task)
		}
	}
	s.apply(taskw.Change{UUID: children[0].UUID, Move: taskw.Done, Annotate: []string{"watered"}})
	if sibling := s.task(children[1].UUID); sibling.Status != taskw.Pending || sibling.Annotated("watered") {
		t.Errorf("the sibling was changed too: %+v", sibling)
	}
	if mask := s.user("_get", parent+".mask"); !strings.HasPrefix(mask, "+-") || s.task(parent).Status != taskw.Recurring {
		t.Errorf("the template's mask is %q", mask)
	}
}

func TestProcessesPerCall(t *testing.T) {
	t.Parallel()
	s := newTextScratch(t)
	ids := s.create(40)
	expect := func(what, want string) {
		t.Helper()
		if got := s.calls(); got != want {
			t.Errorf("%s ran %q, want %q", what, got, want)
		}
	}
	expect("40 creations", "export import")
	s.read()
	expect("a read", "export")
	s.apply(taskw.Change{UUID: ids[0], Move: taskw.Start})
	expect("a start after a read", "import")
	done := taskw.Change{UUID: ids[0], Move: taskw.Done, Annotate: []string{"landed", "a nit", "another"}}
	s.apply(done)
	expect("finishing with three annotations", "import")
	s.apply(done)
	expect("a change that is met", "")

	s.user(ids[0], "annotate", "theirs")
	s.apply(taskw.Change{UUID: ids[0], Annotate: []string{"ours"}})
	expect("a write after the user's", "export import")
	if got := s.task(ids[0]); !got.Annotated("theirs") || !got.Annotated("ours") {
		t.Errorf("annotations: %v", got.Annotations)
	}
}

func TestHooks(t *testing.T) {
	t.Parallel()
	s := newScratch(t, "uda.mark.type=string")
	ids := s.create(2)
	s.script("data/hooks/on-modify", `read -r old; read -r new
$REAL count >~/counted 2>/dev/null; $REAL _get rc.uda.mark.type >~/setting 2>/dev/null
case $new in *forbidden*) printf '%s\n' "$old"; echo "not on Fridays"; exit 1;; esac
printf '%s\n' "$new" | sed 's/^{/{"mark":"hooked",/'`)
	s.apply(taskw.Change{UUID: ids[0], Move: taskw.Start})
	if s.file("counted") != "2\n" || s.file("setting") != "string\n" || s.user("_get", ids[0]+".mark") != "hooked" {
		t.Errorf("the hook's own task counted %q and read the setting %q", s.file("counted"), s.file("setting"))
	}

	creation := taskw.Change{UUID: s.NewID(""), Create: &taskw.Task{Description: "part of a plan"}}
	err := s.Apply(t.Context(), creation, taskw.Change{UUID: ids[1], Move: taskw.Delete}, taskw.Change{UUID: ids[0], Description: new("forbidden")})
	s.wantError(err, "not on Fridays")
	if !errors.Is(err, taskw.ErrInvalid) || s.task(ids[1]).Status != taskw.Pending || len(s.read().Tasks) != 2 {
		t.Errorf("a refusal must be final and undo the whole call: %v", err)
	}
	if err := s.Apply(t.Context(), taskw.Change{UUID: ids[0], Annotate: []string{"forbidden"}}); !errors.Is(err, taskw.ErrInvalid) {
		t.Errorf("a refused annotation: %v", err)
	}
	if left, _ := filepath.Glob(s.home + "/data/*taskwarden*"); len(left) > 0 && !s.install.sqlite {
		t.Errorf("left behind: %q", left)
	}
}

func TestWatchNoticesPlainTaskAndDates(t *testing.T) {
	t.Parallel()
	s := newScratch(t)
	id := s.create(1)[0]
	s.calls()
	changed, err := s.Watch(t.Context())
	s.must(err)
	s.user(id, "annotate", "hello")
	need.Eventually(t, "a signal", func() bool { return len(changed) > 0 })
	if got := s.calls(); got != "" {
		t.Errorf("watching ran %q", got)
	}

	until := time.Now().Add(2 * time.Second)
	s.apply(taskw.Change{UUID: id, Wait: &until})
	for range changed {
		if time.Now().After(s.task(id).Wait) {
			return
		}
	}
}

func TestOpen(t *testing.T) {
	t.Parallel()
	s := newScratch(t)
	if s.DataDir() != s.home+"/data" || s.RCFile() != s.home+"/.taskrc" || !strings.Contains(s.user("version"), s.Version()) {
		t.Errorf("found %s, %s, %s", s.DataDir(), s.RCFile(), s.Version())
	}
	open := func(env ...string) (*Queue, error) { return Open(t.Context(), Options{Env: append(s.env(), env...)}) }

	s.put("xdg/task/taskrc", "data.location=$HOME/elsewhere\n")
	other := t.TempDir()
	for want, env := range map[string][]string{
		s.home + "/named":     {"TASKDATA=" + s.home + "/named"},
		s.home + "/elsewhere": {"TASKRC=~/xdg/task/taskrc"},
		other + "/elsewhere":  {"HOME=" + other, "XDG_CONFIG_HOME=" + s.home + "/xdg", "PATH=" + filepath.Dir(s.program)},
	} {
		q, err := open(env...)
		s.must(err)
		if snapshot, err := q.Read(t.Context()); q.DataDir() != want || err != nil || len(snapshot.Tasks) > 0 {
			t.Errorf("with %q: data in %s, want %s; %v", env, q.DataDir(), want, err)
		}
	}

	fresh := t.TempDir()
	s.script("gotask/task", `case $1 in --version) echo 3.44.0;; *) echo "runs a Taskfile"; esac`)
	for _, env := range []string{"HOME=" + fresh, "PATH=" + fresh, "PATH=" + s.home + "/gotask"} {
		if _, err := open(env); !errors.Is(err, ErrAbsent) {
			t.Errorf("with %s: %v", env, err)
		}
	}
	if created, _ := os.ReadDir(fresh); len(created) > 0 {
		t.Errorf("looking for Taskwarrior created %v", created)
	}

	s.put(".taskrc", "include /nowhere.rc\n")
	_, err := open()
	s.wantError(err, "/nowhere.rc")
}

func TestDecodeOtherVersions(t *testing.T) {
	const a, b = "aaaaaaaa-0000-4000-8000-000000000000", "bbbbbbbb-0000-4000-8000-000000000000"
	snapshot, _, err := decode(`[
{"id":0,"uuid":"`+a+`","status":"waiting","depends":"`+b+`,`+a+`","estimate":"PT1H30M","run":["no"],"due":"soon","urgency":-1.5,"priority":"Z"},
{"uuid":"`+a+`","description":"a second copy"},
7
]`, []string{"H", ""})
	want := []taskw.Task{{UUID: a, Status: taskw.Pending, Depends: []string{b, a}, Estimate: 90, Urgency: -1.5, Priority: "Z", Rank: 2}}
	if diff := cmp.Diff(want, snapshot.Tasks); diff != "" || err != nil || len(snapshot.Warnings) != 2 {
		t.Errorf("%s%v, warnings %q", diff, err, snapshot.Warnings)
	}
	for _, broken := range []string{"", "A configuration file could not be found", `[{"uuid":"` + a + `"},`, `[{"uuid":"x]`} {
		if _, _, err := decode(broken, nil); err == nil {
			t.Errorf("%q was taken for an export", broken)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(`[{"uuid":"a","description":"x\u001b\/","tags":["t"],"annotations":[{"entry":"20260101T000000Z","description":"files: a"}],"estimate":"P1D","urgency":1e999}]`)
	f.Fuzz(func(t *testing.T, export string) {
		snapshot, records, err := decode(export, nil)
		if err != nil {
			return
		}
		for _, task := range snapshot.Tasks {
			if _, err := json.Marshal(task); err != nil {
				t.Fatal(err)
			}
			change := taskw.Change{UUID: task.UUID, Annotate: []string{"new"}, AddTags: []string{"new"}}
			record := encode(records[task.UUID], task, change.ApplyTo(task), settings{})
			if !change.MetBy(decodeTask(record)) {
				t.Fatalf("%s lacks the change", record)
			}
		}
	})
}
