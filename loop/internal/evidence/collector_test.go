package evidence

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"taskwarden/loop/api"
	"taskwarden/tracer"
)

// These tests feed made-up buckets, for what a real trace seldom shows.

var whole = tracer.Profile{Mode: tracer.EBPF}

func wrote(path string) api.Sighting {
	return api.Sighting{
		Finding: api.Finding{Kind: api.FoundOutsideWrite, Path: path, Text: "Wrote " + path + ", outside the workspace."},
		Touch:   api.Touch{Verb: "write", Path: path},
	}
}

func collectWrite(t *testing.T, settings Settings, journal, path string) []api.Finding {
	t.Helper()
	c := FromTrace(settings, "/work", journal, api.StepImplement)
	c.Saw(wrote(path))
	findings, err := c.Close()
	must(t, err)
	return findings
}

func collect(t *testing.T, settings Settings, journal string, buckets ...tracer.Profile) []api.Finding {
	t.Helper()
	c := FromTrace(settings, "/work", journal, api.StepImplement)
	for _, bucket := range buckets {
		c.Add(bucket)
	}
	findings, err := c.Close()
	must(t, err)
	return findings
}

func TestAGapNeverReadsAsClean(t *testing.T) {
	for name, test := range map[string]struct {
		buckets []tracer.Profile
		gap     string
	}{
		"whole":     {[]tracer.Profile{whole}, ""},
		"off":       {[]tracer.Profile{{Mode: tracer.Off}}, gapAbsent},
		"sampled":   {[]tracer.Profile{{Mode: tracer.Proc}}, gapSampled},
		"lost":      {[]tracer.Profile{{Mode: tracer.EBPF, Lost: tracer.Losses{Names: 1}}, whole}, gapLost},
		"cut short": {[]tracer.Profile{{Mode: tracer.EBPF, Partial: true}}, gapLost},
		"folded":    {[]tracer.Profile{{Mode: tracer.EBPF, Samples: []tracer.Sample{{Key: tracer.Key{Kind: tracer.Other}}}}}, gapLost},
	} {
		// Even a user who ignores the finding is told by the view and the digest.
		for _, policy := range []api.Policy{"", api.PolicyIgnore} {
			journal := filepath.Join(t.TempDir(), "evidence")
			findings := collect(t, Settings{Incomplete: policy}, journal, test.buckets...)
			view, err := View(api.Job{Findings: findings}, journal, nil)
			must(t, err)
			digest, complete := Digest(findings, journal), test.gap == ""
			if view.Complete != complete || view.Runs[0].Gap != test.gap || (len(findings) == 0) != (complete || policy != "") ||
				!strings.HasPrefix(digest, test.gap) || strings.Contains(digest, "The trace is whole") != complete {
				t.Errorf("%s: got %+v and the digest %q", name, view, digest)
			}
		}
	}
	if view, _ := View(api.Job{}, filepath.Join(t.TempDir(), "none"), nil); view.Complete || Digest(nil, "") != gapAbsent {
		t.Error("a job without a journal reads as clean")
	}
}

func TestFindingsSurviveAKilledSupervisor(t *testing.T) {
	journal := filepath.Join(t.TempDir(), "evidence")
	killed := FromTrace(Settings{}, "/work", journal, api.StepImplement)
	if fresh := killed.Saw(wrote("/etc/hosts")); len(fresh) != 1 || len(killed.Saw(wrote("/etc/hosts"))) != 0 {
		t.Errorf("a finding is news exactly once, but got %v", fresh)
	}
	data, err := os.ReadFile(journal)
	must(t, err)
	must(t, os.WriteFile(journal, append(data, "\n{\"version\":1,\"fin"...), 0o600))
	if view, _ := View(api.Job{}, journal, nil); len(view.Findings) != 1 || view.Complete {
		t.Errorf("meanwhile: %+v", view)
	}
	wantLines(t, lines(collect(t, Settings{}, journal, whole)),
		"gate outside_write: Wrote /etc/hosts, outside the workspace.", "note incomplete: "+gapInterrupted)
}

func TestAJournalThatCannotBeWrittenLosesNoFinding(t *testing.T) {
	c := FromTrace(Settings{}, "/work", filepath.Join(t.TempDir(), "missing/evidence"), api.StepFix)
	c.Saw(wrote("/etc/hosts"))
	if findings, err := c.Close(); len(findings) != 1 || err == nil {
		t.Errorf("got %v and %v", findings, err)
	}
}

func TestFrozenJournal(t *testing.T) {
	view, err := View(api.Job{}, "testdata/journal-v1.jsonl", nil)
	must(t, err)
	if len(view.Runs) != 2 || view.Complete || outcome(view.Runs[0].Commands[0]) != "exit 1" || view.Runs[0].Tools != time.Second ||
		!view.Runs[0].Secrets[0].Refused || view.Findings[0].Kind != api.FoundSecretRead {
		t.Errorf("got %+v", view)
	}
	if _, err := parseJournal([]byte(`{"version": 2, "step": 7}`), "file"); err == nil || !strings.Contains(err.Error(), "newer taskwarden") {
		t.Errorf("a newer journal: %v", err)
	}
}

func FuzzParseJournal(f *testing.F) {
	frozen, _ := os.ReadFile("testdata/journal-v1.jsonl")
	f.Add(frozen)
	f.Fuzz(func(t *testing.T, data []byte) {
		runs, _ := parseJournal(data, "file")
		if slices.ContainsFunc(runs, func(r record) bool { return !r.Ended && r.Gap == "" }) {
			t.Error("a run without an end reads as whole")
		}
	})
}

func TestPolicies(t *testing.T) {
	for policy, want := range map[api.Policy]api.Policy{"": api.PolicyGate, "note": api.PolicyNote, "Stop": api.PolicyStop, "ignore": ""} {
		settings, journal := Settings{OutsideWrite: policy}, filepath.Join(t.TempDir(), "evidence")
		must(t, settings.Validate())
		findings := append(collectWrite(t, settings, journal, "/etc/hosts"), api.Finding{})
		if view, _ := View(api.Job{}, journal, nil); findings[0].Policy != want || len(view.Runs[0].Outside) != 1 {
			t.Errorf("%q: got %+v and %+v", policy, findings, view)
		}
	}
	for want, settings := range map[string]Settings{
		`evidence.credential is "block": use "ignore", "note", "gate" or "stop"`: {Credential: "block"},
		`evidence.secrets has "keys/["`:                                          {Secrets: []string{"keys/["}},
	} {
		if err := settings.Validate(); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestAFloodIsBoundedAndHidesNoOtherKind(t *testing.T) {
	journal := filepath.Join(t.TempDir(), "evidence")
	c := FromTrace(Settings{}, "/work", journal, api.StepImplement)
	heap := func() uint64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return stats.HeapAlloc
	}
	before := heap()
	for i := range 12_000 {
		c.Saw(wrote(fmt.Sprintf("/srv/%d\x1b[2J\nnext", i)))
		bucket, at := whole, time.Unix(int64(2*i), 0)
		bucket.Events = []tracer.Event{
			{Kind: tracer.Exec, PID: i + 1, At: at, Args: []string{"tool", fmt.Sprint(i)}},
			{Kind: tracer.Exit, PID: max(i+1, 2), At: at.Add(time.Second)},
		}
		c.Add(bucket)
	}
	c.Saw(api.Sighting{Finding: api.Finding{Kind: api.FoundSecretRead, Text: "Read a key."}, Secret: true})
	if after := heap(); after > before+2<<20 {
		t.Errorf("the heap grew by %d bytes", after-before)
	}
	findings, err := c.Close()
	must(t, err)
	if len(findings) != maxPerKind+2 || !strings.Contains(findings[maxPerKind].Text, "/srv/11999 [2J next") || findings[maxPerKind+1].Kind != api.FoundSecretRead {
		t.Fatalf("got %d findings, ending in %+v", len(findings), findings[len(findings)-2:])
	}
	if !slices.Equal(Merge(findings, findings), findings) || slices.Equal(Merge(findings, collectWrite(t, Settings{}, "", "/srv/later")), findings) {
		t.Error("merging must keep repeats out, and let a later finding show")
	}
	view, _ := View(api.Job{}, journal, nil)
	if run := view.Runs[0]; run.Omitted != 2*12_000-maxTouches-maxCommands || run.Tools != 11_999*time.Second {
		t.Errorf("%d omitted, %v in tools", run.Omitted, run.Tools)
	}
	if digest := Digest(findings, journal); len(digest) > 4096 || !strings.Contains(digest, "secret_read") || strings.Contains(digest, "\x1b") {
		t.Errorf("a digest of %d bytes: %s", len(digest), digest)
	}
}

func TestTimeIsSplitBetweenModelToolsAndChecks(t *testing.T) {
	at := func(second int) time.Time { return time.Unix(int64(1000+second), 0) }
	journal := filepath.Join(t.TempDir(), "evidence")
	c := FromTrace(Settings{}, "/work", journal, api.StepImplement)
	// A command from 2 to 6 within a tool call from 1 to 7, a tool without a
	// process from 10 to 11, and a server that runs throughout.
	c.Add(tracer.Profile{Mode: tracer.EBPF, Events: []tracer.Event{
		{Kind: tracer.Exec, PID: 1, At: at(0), Path: "/bin/agent"},
		{Kind: tracer.Exec, PID: 2, Parent: 9, At: at(0), Path: "/bin/server"},
		{Kind: tracer.Exec, PID: 3, Parent: 9, At: at(2), Path: "/bin/go"},
		{Kind: tracer.Exit, PID: 3, At: at(6)}, {Kind: tracer.Exit, PID: 1, At: at(20)}, {Kind: tracer.Exit, PID: 2, At: at(20)},
	}})
	c.Entry(api.Entry{Kind: api.EntryResult, At: at(7), Took: 6 * time.Second})
	c.Entry(api.Entry{Kind: api.EntryResult, At: at(11), Took: time.Second})
	_, err := c.Close()
	must(t, err)
	view, err := View(api.Job{Timeline: []api.Span{
		{Step: api.StepImplement, Start: at(0), End: at(20)}, {Step: api.StepChecks, Start: at(20), End: at(25)},
		{Step: api.StepReview, Start: at(25), End: at(28)}, {Step: api.StepLand, Start: at(28), End: at(29)},
	}}, journal, nil)
	if w := view.Waste; err != nil || w.Model != 16*time.Second || w.Tools != 7*time.Second || w.Checks != 5*time.Second {
		t.Errorf("got %+v, %v", w, err)
	}
}

// BenchmarkCollect compares the collector's work on a build's worth of
// samples with that of adding them up, which the supervisor does anyway.
func BenchmarkCollect(b *testing.B) {
	bucket := tracer.Profile{Mode: tracer.EBPF}
	for i := range 100_000 {
		call := []string{"openat", "read", "newfstatat", "close", "write"}[i%5]
		key := tracer.Key{PID: i / 1000, Comm: "compile", Path: fmt.Sprintf("/work/pkg/%d/file%d.go", i/100, i/5), Syscall: call, Writes: call == "write"}
		bucket.Samples = append(bucket.Samples, tracer.Sample{Key: key, Count: 1, Bytes: 1})
	}
	began := time.Now()
	new(tracer.Totals).Add(bucket)
	summed := time.Now()
	FromTrace(Settings{}, "/work", "", api.StepImplement).Add(bucket)
	took := time.Since(summed)
	b.ReportMetric(float64(took.Nanoseconds())/float64(len(bucket.Samples)), "ns/sample")
	b.ReportMetric(float64(took)/float64(summed.Sub(began)), "collect/sum")
}

// BenchmarkOpenAndClose compares the fixed cost of a run's evidence, late in
// a long job, with that of appending two lines to a file.
func BenchmarkOpenAndClose(b *testing.B) {
	run := record{Ended: true}
	for i := range 100 {
		run.Commands = append(run.Commands, api.Executed{Line: fmt.Sprint("go test ./pkg", i), Count: 1})
	}
	var ours, plain time.Duration
	const jobs = 200
	for range jobs * b.N {
		dir := b.TempDir()
		var earlier []byte
		for i := range 5 {
			run.Version, run.Start = journalVersion, time.Unix(int64(i), 0)
			line, _ := json.Marshal(run)
			earlier = append(append(earlier, '\n'), line...)
		}
		must(b, errors.Join(os.WriteFile(dir+"/evidence", earlier, 0o600), os.WriteFile(dir+"/plain", earlier, 0o600)))
		began := time.Now()
		_, err := FromTrace(Settings{}, "/work", dir+"/evidence", api.StepFix).Close()
		between := time.Now()
		file, _ := os.OpenFile(dir+"/plain", os.O_WRONLY|os.O_APPEND, 0)
		_, _ = file.WriteString("\nbegun")
		_, _ = file.WriteString("\nended")
		must(b, errors.Join(err, file.Close()))
		ours, plain = ours+between.Sub(began), plain+time.Since(between)
	}
	b.ReportMetric(float64(ours.Microseconds())/float64(jobs*b.N), "µs/run")
	b.ReportMetric(float64(ours)/float64(plain), "evidence/append")
}

func TestAGapInTheChecksNeverReadsAsClean(t *testing.T) {
	journal := filepath.Join(t.TempDir(), "evidence")
	ignoring := Settings{Incomplete: api.PolicyIgnore}
	for _, round := range []struct {
		note func(*Collector)
		gap  string
	}{
		{func(*Collector) {}, ""}, // The change has become smaller.
		{(*Collector).Unconfined, gapUnconfined},
		{func(*Collector) {}, gapUnconfined},
	} {
		c := FromTrace(ignoring, "/work", journal, api.StepChecks)
		round.note(c)
		_, err := c.Close()
		must(t, err)
		collect(t, ignoring, journal, whole)
		view, _ := View(api.Job{}, journal, nil)
		if digest := Digest(nil, journal); view.Complete != (round.gap == "") || !strings.HasPrefix(digest, cmp.Or(round.gap, "The trace is whole")) {
			t.Errorf("want the gap %q; complete is %v, and the digest %q", round.gap, view.Complete, digest)
		}
	}
}

func TestARunThatGoesOnIsNotCalledCutOff(t *testing.T) {
	journal := filepath.Join(t.TempDir(), "evidence")
	defer FromTrace(Settings{}, "/work", journal, api.StepImplement).Close()
	view, _ := View(api.Job{Timeline: []api.Span{{Start: time.Now()}}}, journal, nil)
	if view.Complete || view.Runs[0].Gap != gapRunning {
		t.Errorf("got %+v", view)
	}
}

func TestANewPolicyDoesNotRepeatAFinding(t *testing.T) {
	journal := filepath.Join(t.TempDir(), "evidence")
	before := collectWrite(t, Settings{}, journal, "/srv/data")
	wantLines(t, lines(Merge(before, collect(t, Settings{OutsideWrite: api.PolicyNote}, journal))),
		"note outside_write: Wrote /srv/data, outside the workspace.")
}

func TestCommandLinesHoldNoCredentials(t *testing.T) {
	for _, args := range [][]string{
		{"login", "--token", random}, {"login", "--db-password=" + random},
		{"printf", "-----BEGIN " + "PRIVATE KEY-----\n" + random + "\n"},
	} {
		if line := commandLine(tracer.Event{Args: args}); strings.Contains(line, random) || !strings.Contains(line, "<hidden>") {
			t.Errorf("got %s", line)
		}
	}
}
