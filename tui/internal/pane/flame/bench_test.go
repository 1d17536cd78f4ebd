package flame

import (
	"fmt"
	"testing"
	"time"

	"taskwarden/e2e/target"
	"taskwarden/loop/api/iotrace"
	"taskwarden/tracer/flame"
	"taskwarden/tui/internal/theme"
)

// forest has the same heavy files whatever its size, so that both sizes fill the pane.
func forest(files int) (io iotrace.IO) {
	for i := range files {
		count := uint64(1)
		if i < 100 {
			count = uint64(files)
		}
		path := fmt.Sprintf("/src/pkg%d/file%d.go", i%5, i)
		io.Profile.Samples = append(io.Profile.Samples, sample(fmt.Sprint("tool", i%4), i%4, path, "read", count))
	}
	return io
}

// BenchmarkTargetFlameFrame times what the main loop does for new data: Set and View.
func BenchmarkTargetFlameFrame(b *testing.B) {
	var panes [2]*Pane
	for i, files := range []int{100, 50_000} {
		panes[i] = showing(theme.Dark, forest(files))
		panes[i].SetSize(248, 66)
	}
	frames := 0
	panes[1].data.walk(panes[1].data.root, func(*flame.Frame) { frames++ })
	for b.Loop() {
		const rounds, draws = 15, 50
		best := [2]time.Duration{time.Hour, time.Hour}
		for range rounds {
			for i, p := range panes {
				start := time.Now()
				for range draws {
					p.Set(p.data)
					_ = p.Title() + p.View()
				}
				best[i] = min(best[i], time.Since(start)/draws)
			}
		}
		start := time.Now()
		panes[1].Preparer()(panes[1].data.io)
		b.ReportMetric(time.Since(start).Seconds()*1000, "prepare-ms")
		b.ReportMetric(float64(frames), "frames")
		target.AtMost(b, 8, best[1].Seconds()*1000, "frame-ms")
		target.AtMost(b, 1.5, float64(best[1])/float64(best[0]), "large/small")
	}
}
