package e2e_test

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"taskwarden/e2e/target"
	"taskwarden/loop/api"
)

// BenchmarkTargetFirstWorkspace times a first `check` beside 500 MB of packages in 25,000 files, against one without any.
func BenchmarkTargetFirstWorkspace(b *testing.B) {
	for b.Loop() {
		took := map[int]time.Duration{}
		for _, packages := range []int{1, 1000} {
			p := newProject(b)
			p.commit(".gitignore", "node_modules\n")
			for i := range packages * 25 {
				p.write(fmt.Sprintf("node_modules/p%d/%d.js", i/25, i%25), strings.Repeat("x", 20<<10))
			}
			p.configure(`checks = ["test -s node_modules/p%d/24.js"]`, packages-1)
			p.output("sync", "-f", ".")
			took[packages] = timed(func() { p.tw(0, "check") })
		}
		target.AtMost(b, 1, took[1000].Seconds(), "s")
		b.ReportMetric(float64(took[1000])/float64(took[1]), "x-without")
	}
}

// BenchmarkTargetWarmChecks has tasks edit this repository. From the second on, it sets the
// time of each one's checks against that of the same command by hand, on the same edit.
func BenchmarkTargetWarmChecks(b *testing.B) {
	const tasks, check = 6, "go vet ./taskw/... ./loop/internal/cycle && go test ./taskw/gtd ./loop/internal/cycle"
	const edit = `printf '\nvar _ = "%s"\n' "$TASK" >>taskw/change.go`
	tools, err := exec.Command("go", "env", "GOMODCACHE").Output()
	must(b, err)
	source, err := exec.Command("git", "rev-parse", "--show-toplevel").Output()
	must(b, err)
	for b.Loop() {
		p := newProject(b)
		p.env = append(p.env, "GOMODCACHE="+strings.TrimSpace(string(tools)), "GOPROXY=off")
		p.output("sh", "-c", `git -C "$0" archive HEAD | tar x`, strings.TrimSpace(string(source)))
		p.commit(".taskwarden.toml", fmt.Sprintf("checks = [%q]\n", check))
		p.configure("[review]\nmin = 0\nself = false")
		p.implements(edit + "; summary")
		p.output("sh", "-c", check)
		var ours, byHand []time.Duration
		for i := range tasks {
			p.add(fmt.Sprint("Edit ", i))
			p.tw(0, "run")
			// The checkout now has the edit, and the user's own cache has not seen it.
			took := timed(func() { p.output("sh", "-c", check) })
			for _, span := range twJSON[api.Report](p, "report", "--json").Jobs[0].Timeline {
				if span.Step == api.StepChecks && i > 0 {
					ours, byHand = append(ours, span.End.Sub(span.Start)), append(byHand, took)
				}
			}
		}
		target.AtMost(b, 1.2, middle(ours)/middle(byHand), "x-by-hand")
		b.ReportMetric(middle(byHand), "by-hand-ms")
	}
}
