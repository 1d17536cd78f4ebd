package e2e_test

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/creack/pty"

	"taskwarden/e2e/target"
)

// openScreen starts the screen on a terminal of 250×70, and returns once that shows a task.
func openScreen(b *testing.B, p *project) (leave func()) {
	cmd := p.command("taskwarden")
	cmd.Env = append(cmd.Env, "TERM=xterm-256color")
	tty, err := pty.StartWithSize(cmd, &pty.Winsize{Cols: 250, Rows: 70})
	must(b, err)
	var seen []byte
	for chunk := make([]byte, 1<<16); !bytes.Contains(seen, []byte(" Task ")); {
		n, err := tty.Read(chunk)
		if seen = append(seen, chunk[:n]...); err != nil {
			b.Fatalf("%v: %s", err, seen)
		}
		if bytes.Contains(chunk[:n], []byte("\x1b[c")) {
			_, _ = tty.WriteString("\x1b[?62c")
		}
	}
	go func() { _, _ = io.Copy(io.Discard, tty) }()
	return func() {
		_, _ = tty.WriteString("q")
		must(b, cmd.Wait())
		tty.Close()
		p.quiet()
	}
}

// BenchmarkTargetFirstFrame opens 10,000 tasks with no supervisor running, by turns with `task export`.
func BenchmarkTargetFirstFrame(b *testing.B) {
	p := newProject(b)
	p.addMany(10_000, false)
	var exports, frames []time.Duration
	for b.Loop() {
		for range 9 {
			export := p.command("task", "export")
			export.Stdout = io.Discard
			start := time.Now()
			must(b, export.Run())
			exports, start = append(exports, time.Since(start)), time.Now()
			leave := openScreen(b, p)
			frames = append(frames, time.Since(start))
			leave()
		}
	}
	median := func(times []time.Duration) float64 {
		return slices.Sorted(slices.Values(times))[len(times)/2].Seconds() * 1000
	}
	late := median(frames) - median(exports)
	b.ReportMetric(median(exports), "ms-export")
	target.AtMost(b, 50, late, "ms-later")
}

// BenchmarkTargetIdleScreen counts the processor time of the screen and its supervisor.
func BenchmarkTargetIdleScreen(b *testing.B) {
	const settle, watched = 2 * time.Second, 20 * time.Second
	p := newProject(b)
	p.addMany(100, false)
	defer openScreen(b, p)()
	spent := func() (total time.Duration) {
		for _, pid := range p.processes() {
			threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
			for _, thread := range threads {
				var ran time.Duration
				stat, _ := os.ReadFile(thread)
				_, _ = fmt.Sscan(string(stat), &ran)
				total += ran
			}
		}
		return total
	}
	time.Sleep(settle)
	for b.Loop() {
		before := spent()
		time.Sleep(watched)
		share := 100 * float64(spent()-before) / float64(watched)
		target.AtMost(b, 0.5, share, "%-of-a-core")
		if before == 0 {
			b.Error("the kernel does not say how long they ran")
		}
	}
}

// BenchmarkTargetOutsideChange times how long a task added with `task` takes to show.
func BenchmarkTargetOutsideChange(b *testing.B) {
	p := newProject(b)
	p.addMany(100, false)
	term := p.terminal(120, 36, "taskwarden")
	term.shows("ready 100")
	var slowest time.Duration
	for added := 0; b.Loop(); {
		for range 10 {
			added++
			p.add("From another pane")
			start := time.Now()
			term.shows(fmt.Sprint("ready ", 100+added))
			slowest = max(slowest, time.Since(start))
		}
	}
	target.AtMost(b, 1000, slowest.Seconds()*1000, "ms-slowest")
}
