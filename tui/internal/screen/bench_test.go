package screen

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"golang.org/x/sys/unix"

	"taskwarden/e2e/target"
	"taskwarden/loop/api"
	"taskwarden/loop/api/iotrace"
	"taskwarden/tracer"
	"taskwarden/tui/internal/pane/panetest"
	"taskwarden/tui/internal/pane/review"
	"taskwarden/tui/internal/theme"
)

// filled returns a screen of 250×70 with all panes full.
func filled(b *testing.B, transcriptLines, diffLines, flameFrames int) *model {
	m := newModel(b.Context(), nil, theme.New(theme.Dark), nil, time.Now)
	m.Update(tea.WindowSizeMsg{Width: 250, Height: 70})
	m.setStatus(shop().status)
	m.followSelection()

	for query, wanted := m.transcript.Want(); wanted; query, wanted = m.transcript.Want() {
		m.transcript.Add(query, pageOf(query, transcriptLines, func(i int) api.Entry {
			return api.Entry{Kind: api.EntryText, Text: fmt.Sprintf("Step %07d reads `cart/total.go` and finds the rounding **right**.\n", i)}
		}))
	}

	var patch strings.Builder
	for i := 0; i < diffLines; i += 2 {
		if i%200 == 0 {
			fmt.Fprintf(&patch, "diff --git a/f%05d.go b/f%05[1]d.go\n@@ -1,100 +1,100 @@\n", i)
		}
		fmt.Fprintf(&patch, "-\treturn sum * %d // as it was\n+\treturn round(sum) * %[1]d // as it is\n", i)
	}
	m.review.Set(review.Prepare(api.Diff{Key: "1", Patch: patch.String()}))
	m.review.Paint()().(review.PaintedMsg).Apply()

	// Each sample makes two frames: its file and its syscall.
	var io iotrace.IO
	for i := range flameFrames / 2 {
		key := tracer.Key{PID: i % 4, Comm: fmt.Sprint("worker", i%4), Path: fmt.Sprintf("/src/part%d/file%d.go", i%20, i), Syscall: "read"}
		io.Profile.Samples = append(io.Profile.Samples, tracer.Sample{Key: key, Count: 1, Time: time.Millisecond})
		io.Footprint.Files = append(io.Footprint.Files, api.FileUse{Path: key.Path[1:], Use: api.UseRead})
	}
	m.flame.Set(m.flame.Preparer()(io))
	return m
}

// threadTime is the processor time of the calling thread, which other work on the machine does not add to.
func threadTime(b *testing.B) time.Duration {
	var now unix.Timespec
	if err := unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &now); err != nil {
		b.Fatal(err)
	}
	return time.Duration(now.Nano())
}

// BenchmarkTargetFrame times a key and the frame after it, in each pane by turns.
func BenchmarkTargetFrame(b *testing.B) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	screens := [...]*model{filled(b, 200, 200, 400), filled(b, 1_000_000, 50_000, 100_000)}
	keys := [...]tea.KeyMsg{panetest.Key("k"), panetest.Key("j"), panetest.Key("tab")}
	var times [len(screens)][]time.Duration
	for b.Loop() {
		for round := range 1200 {
			for i, m := range screens {
				start := threadTime(b)
				m.Update(keys[round%len(keys)])
				m.View()
				times[i] = append(times[i], threadTime(b)-start)
			}
		}
	}
	quantile := func(screen int, q float64) float64 {
		slices.Sort(times[screen])
		return times[screen][int(q*float64(len(times[screen])))].Seconds() * 1000
	}
	small, large := quantile(0, 0.5), quantile(1, 0.5)
	target.AtMost(b, 1.5, large/small, "large/small")
	target.AtMost(b, 8, large, "ms/frame")
	b.ReportMetric(quantile(1, 0.99), "p99-ms/frame")
}
