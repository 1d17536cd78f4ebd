package ledger

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle"
	"taskwarden/loop/internal/cycle/stored"
)

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func open(tb testing.TB, dir string) *Ledger {
	tb.Helper()
	l, err := Open(dir)
	must(tb, err)
	tb.Cleanup(func() { l.file.Close() })
	return l
}

// work records n closed jobs of 100 facts each, an hour apart.
func work(tb testing.TB, l *Ledger, n int) {
	for range n {
		id := l.State.LastJob + 1
		at := epoch.Add(time.Duration(id) * time.Hour)
		facts := []stored.Fact{{At: at, Job: id, Opened: &stored.Opened{Task: fmt.Sprint("t", id), Title: fmt.Sprint("Task ", id)}}}
		for len(facts) < 99 {
			facts = append(facts, stored.Fact{At: at, Job: id, Entered: api.StepFix})
		}
		must(tb, l.Append(append(facts, stored.Fact{At: at, Job: id, Closed: &stored.Closed{Outcome: api.Landed, Done: true}})))
		must(tb, l.Sync())
	}
}

func stateOf(l *Ledger) string {
	text, _ := json.Marshal(l.State)
	return string(text)
}

func TestCheckpointsKeepTheStateAndTheHistory(t *testing.T) {
	dir := t.TempDir()
	l := open(t, dir)
	work(t, l, 45)
	// Opening must not need the logs that a checkpoint has replaced.
	must(t, os.Remove(l.path(1, "log")))
	again := open(t, dir)
	if stateOf(again) != stateOf(l) || len(again.State.Recent) != 5 || again.State.Cycles != 45 {
		t.Fatalf("reopened with %d recent jobs of %d", len(again.State.Recent), again.State.Cycles)
	}
	if job, err := again.Job(7); err != nil || job.Title != "Task 7" {
		t.Fatalf("job 7: %+v, %v", job, err)
	}
	if jobs, err := again.ClosedSince(epoch.Add(18 * time.Hour)); err != nil || len(jobs) != 28 {
		t.Fatalf("%d jobs since the 18th, %v", len(jobs), err)
	}

	must(t, again.Forget(epoch.Add(30*time.Hour)))
	again = open(t, dir)
	if jobs, err := again.ClosedSince(time.Time{}); err != nil || len(jobs) != 25 || len(again.State.Closures) != 45 {
		t.Fatalf("%d jobs after forgetting the first volume, %v", len(jobs), err)
	}
}

func TestHistoryThatIsCutShortIsNamed(t *testing.T) {
	l := open(t, t.TempDir())
	work(t, l, 21)
	content, err := os.ReadFile(l.path(1, "jobs"))
	must(t, err)
	half := content[:len(content)/2]
	for _, left := range []string{string(half), string(half[:strings.LastIndexByte(string(half), '\n')+1]), ""} {
		must(t, os.WriteFile(l.path(1, "jobs"), []byte(left), 0o600))
		if jobs, err := l.ClosedSince(time.Time{}); len(jobs) == 0 || err == nil || !strings.Contains(err.Error(), "000001.jobs") {
			t.Errorf("%d jobs, %v", len(jobs), err)
		}
	}
}

func TestCrashInACheckpointLosesNothing(t *testing.T) {
	dir := t.TempDir()
	l := open(t, dir)
	work(t, l, 20)
	must(t, os.Remove(l.checkpointPath()))
	l = open(t, dir)
	work(t, l, 1)
	if jobs, err := open(t, dir).ClosedSince(time.Time{}); err != nil || len(jobs) != 21 {
		t.Fatalf("%d jobs, %v", len(jobs), err)
	}
}

func TestTornLineIsDroppedWhole(t *testing.T) {
	dir := t.TempDir()
	l := open(t, dir)
	work(t, l, 2)
	for _, cut := range []int64{1, 500} {
		must(t, os.Truncate(l.path(1, "log"), l.size-cut))
		if l = open(t, dir); l.State.LastJob != 1 || l.Repair == "" {
			t.Fatalf("job %d is the last; repair: %q", l.State.LastJob, l.Repair)
		}
		work(t, l, 1)
		if l = open(t, dir); l.State.LastJob != 2 || l.Repair != "" {
			t.Fatalf("after going on, job %d is the last; repair: %q", l.State.LastJob, l.Repair)
		}
	}
}

func TestDamageIsNamed(t *testing.T) {
	for name, c := range map[string]struct {
		file   string
		damage func(string) string
		says   string
	}{
		"a changed byte":   {"000002.log", func(s string) string { return strings.Replace(s, "Task 22", "Task 99", 1) }, "000002.log:3"},
		"an emptied log":   {"000002.log", func(string) string { return "" }, "000002.log:1"},
		"a cut checkpoint": {"checkpoint", func(s string) string { return s[:len(s)/2] }, "checkpoint:2"},
		"a newer format":   {"checkpoint", func(s string) string { return strings.Replace(s, "ledger 1", "ledger 2", 1) }, "upgrade taskwarden"},
	} {
		dir := t.TempDir()
		work(t, open(t, dir), 23)
		content, err := os.ReadFile(filepath.Join(dir, c.file))
		must(t, err)
		must(t, os.WriteFile(filepath.Join(dir, c.file), []byte(c.damage(string(content))), 0o600))
		if _, err := Open(dir); err == nil || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

// testdata/v1 is the ledger of a demo that stands at its last gate. It never changes.
func TestFrozenLedgerOpens(t *testing.T) {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata/v1")))
	l := open(t, dir)
	held := l.State.Jobs[6]
	if l.State.Cycles != 5 || held == nil || held.Hold.Reason != api.HoldGateLand || len(held.Approvals) != 1 || held.Accepted != held.Tree {
		t.Fatalf("state: %s", stateOf(l))
	}
	tax, err := l.Job(2)
	if err != nil || tax.Title != "Charge sales tax" || !tax.Comments[0].Answer.Fixed || len(tax.Verdicts) != 2 || len(tax.Commit) != 40 {
		t.Fatalf("job 2: %+v, %v", tax, err)
	}
}

// Each start of the frozen log is what a supervisor of the first release would have left, had it been killed there.
func TestFrozenLedgerCarriesOnFromEveryLine(t *testing.T) {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata/v1")))
	log, err := os.ReadFile("testdata/v1/000002.log")
	must(t, err)
	where := func(job *stored.Job) string {
		if job.Hold != nil {
			return string(job.Hold.Reason)
		}
		return string(job.Step)
	}
	var written string
	var outcomes []string
	for line := range strings.Lines(string(log)) {
		written += line
		must(t, os.WriteFile(filepath.Join(dir, "000002.log"), []byte(written), 0o600))
		state := open(t, dir).State
		before := state.Jobs[6].Clone()
		var event cycle.Event
		switch {
		case before.Hold != nil:
			event = cycle.Decided{Decision: api.Decision{Action: api.Approve}}
		case before.Span() != nil:
			event = cycle.Cut{Why: "killed"}
		default:
			continue
		}
		facts, err := cycle.Decide(state, cycle.Input{At: time.Now(), Job: 6, Event: event}, cycle.Policy{Attempts: 3, MinReviews: 2, MaxReviews: 5, Checks: "today's"})
		must(t, err)
		for _, fact := range facts {
			stored.Apply(state, fact)
		}
		job := state.Jobs[6]
		if job.Tree != before.Tree || job.Span() != nil {
			t.Errorf("in %s, the work is lost or the step goes on: %+v", before.Step, job)
		}
		outcomes = append(outcomes, where(before)+" → "+where(job))
	}
	// A gated agent is not started again unasked, and a pass that names no list of checks is earned again.
	want := "gate-start → start, implement → interrupted, self-review → interrupted, checks → checks, review → checks, gate-land → checks"
	if got := strings.Join(slices.Compact(outcomes), ", "); got != want {
		t.Errorf("got %s", got)
	}
}

func FuzzOpen(f *testing.F) {
	f.Add(`[{"job":1,"opened":{}},{"job":1,"answered":[{"comment":3}]},{"job":1,"delivered":-1},{"job":1,"closed":{}}]`, "")
	f.Add(`null`, `{"log":1,"state":{"jobs":{"1":null},"closures":null}}`)
	f.Fuzz(func(t *testing.T, facts, saved string) {
		dir := t.TempDir()
		for name, body := range map[string]string{"000001.log": facts, "checkpoint": saved} {
			if json.Valid([]byte(body)) {
				must(t, writeRecords(filepath.Join(dir, name), json.RawMessage(body)))
			} else if body != "" {
				must(t, os.WriteFile(filepath.Join(dir, name), append(header(), body...), 0o600))
			}
		}
		if l, err := Open(dir); err == nil {
			l.State.Open()
			work(t, l, 1)
			must(t, l.Close())
			open(t, dir)
		}
	})
}

// Opening after 5,000 cycles, against opening after 500.
func BenchmarkOpen(b *testing.B) {
	opening := func(jobs int) time.Duration {
		dir := b.TempDir()
		work(b, open(b, dir), jobs+10)
		began := time.Now()
		open(b, dir)
		return time.Since(began)
	}
	for b.Loop() {
		small, large := opening(500), opening(5000)
		b.ReportMetric(float64(large.Microseconds())/1000, "ms-at-5000")
		b.ReportMetric(float64(large)/float64(small), "x-500-cycles")
	}
}
