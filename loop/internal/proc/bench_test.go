package proc

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"taskwarden/loop/internal/sandbox"
)

// BenchmarkTargetStart compares a start of `true` through the keeper with one by
// os/exec. A confined start includes building its rules, for a home folder of
// 100 entries with three secrets; a changed one finds that folder changed, and
// so needs a new ruleset.
func BenchmarkTargetStart(b *testing.B) {
	k := newKeeper(b, Options{})
	confined := func(changes bool) func() {
		home := b.TempDir()
		must(b, Command(b.Context(), home, "sh", "-c", "mkdir -p .ssh .aws .config/gcloud work $(seq 96)").Run())
		layout := sandbox.Layout{
			Workspace: filepath.Join(home, "work"), Temp: filepath.Join(home, "work/tmp"),
			Env: []string{"HOME=" + home, "PATH=" + os.Getenv("PATH")},
		}
		return func() {
			if changes {
				must(b, os.Chmod(home, 0o700))
			}
			rules, err := sandbox.Build(sandbox.Settings{}, layout)
			must(b, err)
			start(b, k, Spec{Argv: []string{"true"}, Sandbox: rules}).Wait()
		}
	}
	ways := []func(){
		func() { _, _ = exec.Command("true").CombinedOutput() },
		func() { start(b, k, Spec{Argv: []string{"true"}}).Wait() },
		confined(false), confined(true),
	}
	took := make([][]time.Duration, len(ways))
	for range 301 * b.N {
		for i, way := range ways {
			began := time.Now()
			way()
			took[i] = append(took[i], time.Since(began))
		}
	}
	median := func(i int) float64 {
		slices.Sort(took[i])
		return float64(took[i][len(took[i])/2].Microseconds())
	}
	b.ReportMetric(median(0), "µs/plain")
	b.ReportMetric(median(1)/median(0), "keeper/plain")
	b.ReportMetric(median(2)/median(0), "confined/plain")
	b.ReportMetric(median(3)/median(0), "changed/plain")
}
