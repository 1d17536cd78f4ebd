package e2e_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"taskwarden/e2e/target"
	"taskwarden/loop/api"
)

// onPipes works a queue on so many workers, each with a process and a mirror of its own. It returns the time of each landing.
func onPipes(b *testing.B, workers, tasks int, phase string) (landings []time.Duration, peakMB float64, cpu time.Duration) {
	p := instantProject(b, "sleep "+phase)
	// Real workers have a kernel each. Here every system call of the machine would pass 64 tracers.
	f := p.farSide("pipe", "TASKWARDEN_TRACE=off")
	for i := range workers {
		p.addWorker(fmt.Sprint("w", i), f.command("taskwarden", "worker"))
	}
	p.addMany(tasks, false)
	began, run := time.Now(), p.start("run", "--json", "--continuous", "--no-debt-sweep")
	for strings.Count(run.stdout.String(), `"commit":`) < tasks {
		if run.ended() || strings.Contains(run.stdout.String(), `"hold":`) {
			b.Fatalf("%.2000s", run.stderr.String()+p.tw(0, "status").stdout)
		}
		time.Sleep(time.Second)
	}
	peakMB = statusKB(b, run.cmd.Process.Pid, "VmHWM") / 1000
	p.tw(0, "stop")
	for line := range strings.Lines(run.wait().stdout) {
		var event api.Event
		if must(b, json.Unmarshal([]byte(line), &event)); event.Commit != "" {
			landings = append(landings, event.At.Sub(began))
		}
	}
	same(b, "commits", len(p.landed()), tasks)
	return landings, peakMB, run.cmd.ProcessState.UserTime() + run.cmd.ProcessState.SystemTime()
}

// One worker is timed between landings, and the 64 from the start of the run.
func BenchmarkTargetSixtyFourWorkers(b *testing.B) {
	const tasks = 640
	for b.Loop() {
		one, _, _ := onPipes(b, 1, 2, "5")
		all, peak, cpu := onPipes(b, 64, tasks, "5")
		target.AtLeast(b, 48, float64(one[1]-one[0])/float64(all[tasks-1]/tasks), "x-faster")
		b.ReportMetric((one[1] - one[0]).Seconds(), "s/task-on-1")
		b.ReportMetric(all[tasks-1].Seconds(), "s-on-64")
		target.AtMost(b, 200, peak, "supervisor-peak-MB")
		b.ReportMetric(cpu.Seconds()*1000/tasks, "cpu-ms/task")
	}
}
