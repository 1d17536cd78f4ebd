package morning

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/loop/internal/schedule"
	"taskwarden/loop/internal/view"
	"taskwarden/taskw"
)

// patch takes a file's name and its lines, with | between them.
func patch(file, lines string) string {
	return fmt.Sprintf("diff --git a/%s b/%[1]s\n--- a/%[1]s\n+++ b/%[1]s\n@@ -1 +1 @@\n%s\n", file, strings.ReplaceAll(lines, "|", "\n"))
}

func TestWhatCountsAsOnePattern(t *testing.T) {
	rename := patch("cart.go", "-b := ioutil.ReadFile(p)|+b := os.ReadFile(p)")
	for name, c := range map[string]struct {
		a, b  string
		alike bool
	}{
		"a rename in other lines, twice": {rename, patch("tax/rate.go", "-return ioutil.ReadAll(r)|+return os.ReadAll(r)| x|-ioutil.X()|+os.X()"), true},
		"the file's own name":            {patch("cart.go", "+func (Cart) Len() int"), patch("order.go", "+func (Order) Len() int"), true},
		"names from the titles":          {patch("a.go", "+type Apple int"), patch("a.go", "+type Pear int"), true},
		"another rename":                 {rename, patch("tax.go", "-b := ioutil.ReadFile(p)|+b := fs.ReadFile(p)"), false},
		"one more edit":                  {rename, rename + patch("auth.go", "-check(user)"), false},
		"another language":               {rename, strings.ReplaceAll(rename, ".go", ".md"), false},
		"another number":                 {patch("cart.go", "+limit = 10"), patch("order.go", "+limit = 100"), false},
		"a sign in other lines":          {patch("a.go", "-if a < b|+if a <= b"), patch("a.go", "-if age < 18|+if age <= 18"), false},
		"other indentation":              {patch("a.py", "+    stop()"), patch("a.py", "+stop()"), false},
		"names in another order":         {patch("cart/item.go", "+cart = item + cart"), patch("cart/item.go", "+cart = item + item"), false},
		"a new mode":                     {rename, strings.Replace(rename, "--- ", "old mode 100644\nnew mode 100755\n--- ", 1), false},
		"a line like a header":           {rename, rename + "--- a/comment\n", false},
		"binaries":                       {"diff --git a/a b/a\nBinary files a/a and b/a differ\n", "diff --git a/a b/a\nBinary files a/a and b/a differ\n", false},
	} {
		a, b := editsOf(parsePatch(c.a), "Add Apple"), editsOf(parsePatch(c.b), "Add Pear")
		if alike := len(a) > 0 && slices.Equal(a, b); alike != c.alike {
			t.Errorf("%s: alike is %t", name, alike)
		}
	}
}

func TestNewDependenciesAreNamed(t *testing.T) {
	for _, c := range [][3]string{
		{"go.mod", "-go 1.21|+go 1.22|+require example.com/a v1.2.0|+\texample.com/b/v2 v2.0.0 // indirect", "example.com/a example.com/b/v2"},
		{"go.mod", "-\texample.com/a v1.2.0|+\texample.com/a v1.3.0", ""},
		{"web/package.json", `-"version": "1.0.0",|+"version": "1.1.0",|+  "@x/pad": "^1.0.0",|+"build": "tsc",`, "@x/pad"},
		{"Cargo.toml", `+edition = "2021"|+serde = { version = "1", features = ["derive"] }`, "serde"},
		{"pyproject.toml", `+  "requests>=2.31",|+line-length = 100`, "requests"},
		{"requirements-dev.txt", "+# tools|+black|+-r base.txt", "black"},
		{"Gemfile", `+gem "rails"`, "rails"},
		{"build.gradle", `+testImplementation 'org.a:lib:1.0'`, "org.a:lib"},
		{"unheard.lock", "+thing 1", "in unheard.lock"},
		{"yarn.lock", "-a 1|+a 2", ""},
		{"clock.go", "+thing 1.0", ""},
	} {
		if got := strings.Join(newDependencies(parsePatch(patch(c[0], c[1])), nil), " "); got != c[2] {
			t.Errorf("%s with %s: got %q, want %q", c[0], c[1], got, c[2])
		}
	}
}

func TestABinaryLockFileIsNamedWithItsFolder(t *testing.T) {
	files := parsePatch("diff --git a/web/bun.lockb b/web/bun.lockb\nBinary files a/web/bun.lockb and b/web/bun.lockb differ\n")
	if got := newDependencies(files, nil); !slices.Equal(got, []string{"in web/bun.lockb"}) {
		t.Errorf("got %q", got)
	}
}

func FuzzOutline(f *testing.F) {
	f.Add(patch("go.mod", "-a|+b|+\xff"), "Add X")
	f.Add("diff --git \n+", "")
	f.Fuzz(func(t *testing.T, text, title string) {
		files := parsePatch(text)
		if edits := editsOf(files, title); !slices.IsSorted(edits) || len(newDependencies(files, nil)) > 6 {
			t.Errorf("got %v", edits)
		}
	})
}

func TestRiskiestComeFirstAndNoDoubtHidesInAGroup(t *testing.T) {
	var entries []entry
	add := func(title string, edit func(*entry)) {
		e := entry{outline: outline{Edits: []string{"rename"}}, job: &stored.Job{Job: api.Job{
			ID: len(entries), Title: title, Outcome: api.Landed, Stat: api.DiffStat{Files: []string{"a.go"}, Added: 1},
			Verdicts: []api.Verdict{{}}, Proof: &api.Proof{New: []api.Test{{Result: api.TestFails}}},
		}}}
		edit(&e)
		entries = append(entries, e)
	}
	add("read", func(e *entry) { e.read, e.job.Verdicts = true, nil })
	for range 3 {
		add("plain", func(*entry) {})
	}
	add("commented", func(e *entry) { e.unsent = 1 })
	add("prose", func(e *entry) {
		e.job.Proof, e.job.Stat.Files, e.outline.Edits = nil, []string{"README.md", "a_test.go"}, nil
	})
	add("large", func(e *entry) { e.job.Stat.Added = 300 })
	add("unproven", func(e *entry) { e.job.Proof = nil })
	add("caveat", func(e *entry) { e.job.Notes = "Done. I couldn't run the migration." })
	add("weak", func(e *entry) { e.job.Proof.New[0].Result = api.TestPasses })
	add("odd", func(e *entry) { e.outline.Edits = []string{"other", "rename"} })
	add("dependency", func(e *entry) { e.outline.Dependencies = []string{"pad"} })
	add("disputed", func(e *entry) { e.job.Comments = []api.Comment{{Severity: api.Major, Answer: &api.Answer{}}} })
	add("finding", func(e *entry) {
		e.job.Findings = []api.Finding{{Kind: api.FoundTestSkipped, Policy: api.PolicyNote}, {Kind: api.FoundTestSkipped, Policy: api.PolicyGate}, {Kind: api.FoundIncomplete}}
	})
	var got []string
	for _, landing := range group(byRisk(entries)) {
		got = append(got, fmt.Sprintf("%s %d +%d", landing.Title, landing.Risk, len(landing.Alike)))
	}
	want := []string{
		"finding 6 +0", "dependency 5 +0", "disputed 5 +0", "weak 4 +0", "odd 4 +0", "caveat 3 +0", "unproven 2 +0", "large 1 +0",
		"plain 0 +2", "commented 0 +0", "prose 0 +0", "read 3 +0",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestMarksAndCommentsLast(t *testing.T) {
	path := filepath.Join(t.TempDir(), "morning.json")
	one, two := api.Remark{Job: 1, Text: "one"}, api.Remark{Job: 1, Text: "two"}
	m := openMarks(path)
	for _, err := range []error{
		m.setRead([]string{"a", "b", "gone"}, true, nil), m.setRead([]string{"b"}, false, map[string]bool{"a": true, "b": true}),
		m.keep(one), m.keep(two), m.Sent(1, []api.Remark{one}),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	m = openMarks(path)
	if diff := cmp.Diff(marksFile{1, map[string]bool{"a": true}, map[int][]api.Remark{1: {two}}}, m.file); diff != "" {
		t.Error(diff)
	}
	state := &stored.State{Closures: map[string]stored.Closure{"1": {Commit: "a"}, "2": {Commit: "b"}, "3": {Commit: "c", Reverted: true}, "4": {}}}
	if n := m.countUnread(state); n != 1 {
		t.Errorf("%d are unread", n)
	}
}

func TestAFileThatCannotBeReadIsNamedAndKept(t *testing.T) {
	for _, content := range []string{`{"version":1,"unsent":{"1":[{"text":"my wo`, `{"version":2}`} {
		path := filepath.Join(t.TempDir(), "morning.json")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		err := openMarks(path).setRead([]string{"a"}, true, nil)
		if now, _ := os.ReadFile(path); err == nil || !strings.Contains(err.Error(), path) || string(now) != content {
			t.Errorf("got %v, and the file has %s", err, now)
		}
	}
}

func TestFrozenFilesOpen(t *testing.T) {
	if m := openMarks("testdata/v1/morning.json"); !m.isRead("5e1f00d") || fmt.Sprint(m.Of(4)) != "[cart.go:12: Why?]" {
		t.Errorf("got %+v and %v", m.file, m.damage)
	}
	if o, _ := readOutline("testdata/v1/outline"); len(o.Edits) != 1 || len(o.Dependencies) != 1 {
		t.Errorf("got %+v", o)
	}
}

func TestDependentsAreLandedAndStillStand(t *testing.T) {
	tasks := []taskw.Task{
		{UUID: "a", Depends: []string{"far"}}, {UUID: "report", Depends: []string{"a"}}, {UUID: "far", Depends: []string{"report"}},
		{UUID: "undone", Depends: []string{"a"}}, {UUID: "same"}, {UUID: "other"},
	}
	state := stored.NewState()
	var later []*stored.Job
	for _, task := range []string{"a", "far", "undone", "same", "other"} {
		state.Closures[task] = stored.Closure{Commit: task, Reverted: task == "undone"}
		later = append(later, &stored.Job{Job: api.Job{Task: task, Commit: task, Stat: api.DiffStat{Files: []string{fmt.Sprint(task == "other")}}}})
	}
	v := view.Snapshot{World: schedule.World{State: state, Board: schedule.NewBoard(taskw.Snapshot{Tasks: tasks}, "")}}
	if diff := cmp.Diff([]api.Dependent{{Task: "far", Commit: "far"}, {Task: "same", Commit: "same", File: "false"}}, dependentsOf(v, "a", later)); diff != "" {
		t.Error(diff)
	}
}

func TestTheNightsChangeLeavesOutOtherCommits(t *testing.T) {
	landed := func(base, commit string) *stored.Job {
		return &stored.Job{Base: base, Job: api.Job{Outcome: api.Landed, Commit: commit}}
	}
	if got := stretches([]*stored.Job{landed("0", "1"), {Base: "1"}, landed("1", "2"), landed("mine", "3")}); !slices.Equal(got, []stretch{{"0", "2"}, {"mine", "3"}}) {
		t.Errorf("got %v", got)
	}
}

func TestALongCommentIsCutAtAWord(t *testing.T) {
	for comment, want := range map[string]string{
		"Refunds lose\na cent":          "Refunds lose a cent",
		strings.Repeat("x", 80):         strings.Repeat("x", 80),
		strings.Repeat("refund ", 20):   strings.Repeat("refund ", 10) + "refund…",
		"a " + strings.Repeat("価", 100): "a " + strings.Repeat("価", 78) + "…",
	} {
		if got := opening(comment); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
