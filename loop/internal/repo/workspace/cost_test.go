package workspace_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"taskwarden/e2e/need"
	"taskwarden/e2e/target"
	"taskwarden/loop/internal/repo/git"
	"taskwarden/loop/internal/repo/landing"
	. "taskwarden/loop/internal/repo/repotest"
)

// cycle does what the engine asks of git for one task, whose agent is edit.
func cycle(p *Project, edit func(dir string)) {
	ctx := p.T.Context()
	base, _ := p.Start()
	edit(p.W.Dir)
	var tree string
	for range 2 {
		tree = p.Snapshot()
		Check(p.T, p.Keep(ctx, "job/tree", tree))
	}
	Must(p.Diff(ctx, base, tree, 1<<16))
	for range 3 {
		p.Reset(base, tree)
	}
	commit := Must(p.HookAndCommit(base, tree, "Do it"))
	Check(p.T, landing.Land(ctx, p.Repo, "main", base, commit))
	Check(p.T, p.Forget(ctx, "job"))
}

// appendLine is a scripted agent.
func appendLine(dir string) {
	file := Must(os.OpenFile(filepath.Join(dir, "work"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666))
	defer file.Close()
	Must(file.WriteString("line\n"))
}

func TestGitIsStartedSeldom(t *testing.T) {
	log := filepath.Join(t.TempDir(), "trace")
	t.Setenv("GIT_TRACE", log)
	p := Simple(t)
	started := func(action func()) []string {
		Check(t, os.WriteFile(log, nil, 0o600))
		p.W.RenewRefs()
		action()
		var verbs []string
		for line := range strings.Lines(string(Must(os.ReadFile(log)))) {
			// The reader is started again whenever its time is up.
			if _, command, ok := strings.Cut(line, "built-in: git "); ok && !strings.HasPrefix(command, "cat-file") {
				verbs = append(verbs, strings.Fields(command)[0])
			}
		}
		return verbs
	}
	cycle(p, appendLine)
	Equal(t, started(func() { p.Start() }), []string{"ls-files"})
	Equal(t, started(func() { appendLine(p.W.Dir); p.Snapshot() }), []string{"add", "write-tree"})
	Equal(t, started(func() { p.Snapshot() }), []string{"add"})
	p.Agent(`mkdir cache; touch cache/1 built.log`)
	tree := p.Snapshot()
	Equal(t, started(func() { p.Reset(p.MainTip(), tree) }), []string{"ls-files"})
}

func TestATreeThatGitHasCollectedIsWrittenAgain(t *testing.T) {
	t.Parallel()
	p := Simple(t)
	_, tree := p.Work(`echo x >>a`)
	Check(t, os.Remove(filepath.Join(p.CommonDir, "objects", tree[:2], tree[2:])))
	Equal(t, p.Snapshot(), tree)
	Equal(t, Must(p.Has(t.Context(), tree)), true)
}

func TestAModeOrANameAloneMakesANewTree(t *testing.T) {
	t.Parallel()
	p := Simple(t)
	_, first := p.Work(`echo x >>a`)
	seen := []string{first}
	for _, change := range []string{`chmod +x a`, `mv a a2`, `git update-index --index-version 4; touch built.log; git add -f built.log`} {
		p.Agent(change)
		tree := p.Snapshot()
		if slices.Contains(seen, tree) {
			t.Errorf("%s: the tree is an earlier one", change)
		}
		seen = append(seen, tree)
	}
}

func descriptors() int { return len(Must(os.ReadDir("/proc/self/fd"))) }

func TestCyclesLeakNothing(t *testing.T) {
	p := Simple(t)
	cycle(p, appendLine)
	p.Close()
	before, goroutines := descriptors(), runtime.NumGoroutine()
	for i := range 4 {
		cycle(p, func(dir string) { Sh(t, dir, fmt.Sprintf(`rm -rf d?*/sub; mkdir -p d%d/sub; touch d%[1]d/sub/f`, i)) })
	}
	p.Close()
	need.Eventually(t, "descriptors and goroutines to go", func() bool { return descriptors() <= before && runtime.NumGoroutine() <= goroutines })
}

func median(times []time.Duration) float64 {
	slices.Sort(times)
	return times[len(times)/2].Seconds() * 1000
}

func timed(action func()) time.Duration {
	start := time.Now()
	action()
	return time.Since(start)
}

// BenchmarkCycle sets a task's git work against git add -A and git commit,
// and against git status, taking turns so that they share the machine's noise.
func BenchmarkCycle(b *testing.B) {
	for _, files := range []int{50, 5000, 50000} {
		b.Run(fmt.Sprint(files, "files"), func(b *testing.B) {
			p := NewProject(b, "git config gc.auto 0")
			for i := range files {
				dir := filepath.Join(p.Top, fmt.Sprint("d", i/1000), fmt.Sprint("d", i/20))
				Check(b, os.MkdirAll(dir, 0o777))
				Check(b, os.WriteFile(filepath.Join(dir, fmt.Sprint("f", i)), fmt.Appendln(nil, i%100), 0o666))
			}
			p.User(CommitAll + `git gc -q; git clone -q -c gc.auto=0 . ../shell`)
			shell := git.Command{Dir: filepath.Join(p.Top, "..", "shell")}
			first := timed(func() { cycle(p, appendLine) })
			var ours, theirs, status []time.Duration
			for range 21 {
				ours = append(ours, timed(func() { cycle(p, appendLine) }))
				theirs = append(theirs, timed(func() {
					appendLine(shell.Dir)
					Check(b, shell.Do(b.Context(), "add", "-A"))
					Check(b, shell.Do(b.Context(), "commit", "-qm", "Do it"))
				}))
				status = append(status, timed(func() { Check(b, shell.Do(b.Context(), "status", "--porcelain")) }))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(first.Seconds()*1000, "first-ms")
			b.ReportMetric(median(ours), "ms/task")
			b.ReportMetric(median(ours)-median(theirs), "ms-over-shell")
			b.ReportMetric(median(ours)/median(theirs), "x-shell")
			b.ReportMetric(median(ours)/median(status), "x-status")
		})
	}
}

func BenchmarkTargetLevelAfter1000Cycles(b *testing.B) {
	p := Simple(b)
	after := func(cycles int) (heap float64, open int) {
		for range cycles {
			cycle(p, appendLine)
		}
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc), descriptors()
	}
	heap, open := after(100)
	laterHeap, laterOpen := after(900)
	target.AtMost(b, 1.25, laterHeap/heap, "x-heap")
	target.AtMost(b, 3, float64(laterOpen-open), "more-descriptors")
}
