package tracing_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"taskwarden/e2e/need"
	"taskwarden/e2e/target"
	"taskwarden/tracer"
)

func median(values []float64) float64 {
	slices.Sort(values)
	return values[len(values)/2]
}

// withTracefs gives a rival tracer the file system that it needs, in a mount namespace of its own.
func withTracefs(b *testing.B, argv ...string) []string {
	mount := `[ -d /sys/kernel/tracing/events ] || mount -t tracefs none /sys/kernel/tracing; exec "$@"`
	return append([]string{need.Program(b, "unshare"), "--mount", "sh", "-c", mount, "sh", need.Program(b, argv[0])}, argv[1:]...)
}

// bpftraceScript adds up count and time by process and syscall, without paths.
const bpftraceScript = `
tracepoint:raw_syscalls:sys_enter /pid == cpid/ { @start[tid] = nsecs; }
tracepoint:raw_syscalls:sys_exit /pid == cpid && @start[tid]/ {
	@calls[pid, args->id] = count(); @time[pid, args->id] = sum(nsecs - @start[tid]); delete(@start[tid]);
}`

var stormResult = regexp.MustCompile(`(?m)^\d+\.\d+$`)

// stormCost runs a storm and returns the nanoseconds that one call took.
func stormCost(b *testing.B, run func(*exec.Cmd) error, argv ...string) float64 {
	var output bytes.Buffer
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdout, cmd.Stderr = &output, &output
	err := run(cmd)
	cost, parseErr := strconv.ParseFloat(stormResult.FindString(output.String()), 64)
	if err != nil || parseErr != nil {
		b.Fatalf("%v: %v\n%s", argv, err, &output)
	}
	return cost
}

// The ways take turns, and each round is compared within itself. "filter" is a
// process outside the tree while the hooks are attached.
func BenchmarkTargetSyscallCost(b *testing.B) {
	kernel, plain := openEBPF(b), (*exec.Cmd).Run
	long, short := []string{workload(b), "storm", "400000"}, []string{workload(b), "storm", "10000"}
	added := map[string][]float64{}
	for range 7 {
		check(b, kernel.Detach())
		base := stormCost(b, plain, long...)
		measure := func(way string, run func(*exec.Cmd) error, argv ...string) {
			added[way] = append(added[way], stormCost(b, run, argv...)-base)
		}
		measure("traced", func(cmd *exec.Cmd) error { return kernel.Run(cmd, nil) }, long...)
		measure("filter", plain, long...)
		check(b, kernel.Detach())
		measure("strace", plain, append([]string{need.Program(b, "strace"), "-f", "-c", "-o", os.DevNull}, short...)...)
		measure("perf", plain, withTracefs(b, append([]string{"perf", "trace", "-s", "-o", os.DevNull, "--"}, short...)...)...)
		measure("bpftrace", plain, withTracefs(b, "bpftrace", "-e", bpftraceScript, "-c", strings.Join(long, " "))...)
		added["untraced"] = append(added["untraced"], base)
	}
	for way, costs := range added {
		b.ReportMetric(median(costs), way+"-ns")
	}
	ours := median(added["traced"])
	b.ReportMetric(ours/median(added["perf"]), "x-perf")
	target.AtMost(b, 1.0/4, ours/median(added["bpftrace"]), "x-bpftrace")
	target.AtMost(b, 1.0/25, ours/median(added["strace"]), "x-strace")
	target.AtMost(b, 1.7, ours/median(added["filter"]), "x-filter")
}

// With nothing to compile, the build is little but calls on files that are new to the tracer.
func BenchmarkTargetCachedBuild(b *testing.B) {
	kernel := openEBPF(b)
	timed := func(start func(*exec.Cmd) error) float64 {
		cmd := exec.Command(need.Program(b, "go"), "build", "net/http", "taskwarden/tracer")
		began := time.Now()
		check(b, start(cmd))
		check(b, cmd.Wait())
		return time.Since(began).Seconds()
	}
	timed((*exec.Cmd).Start)
	var ratios []float64
	for range 41 {
		check(b, kernel.Detach())
		plain := timed((*exec.Cmd).Start)
		trace(b, kernel, exec.Command(workload(b), "nothing")) // A run attaches once, not for each command.
		var totals tracer.Totals
		var session *tracer.Session
		ratios = append(ratios, timed(func(cmd *exec.Cmd) (err error) {
			session, err = kernel.Start(cmd, totals.Add)
			return err
		})/plain)
		check(b, session.Close())
	}
	target.AtMost(b, 1.05, median(ratios), "x-untraced")
}

func BenchmarkTargetNothingLost(b *testing.B) {
	kernel := openEBPF(b)
	const calls = 10_000_000
	storm := trace(b, kernel, exec.Command(workload(b), "storm", strconv.Itoa(calls)))
	counted := sum(storm, "read", "/dev/zero").Count + sum(storm, "write", "/dev/null").Count - 1 // One prints the result.
	if counted != calls {
		b.Errorf("counted %d of the storm's %d calls", counted, calls)
	}
	b.ReportMetric(float64(counted), "storm-calls")

	root, err := exec.Command(need.Program(b, "go"), "env", "GOROOT").Output()
	check(b, err)
	grep := trace(b, kernel, command(filepath.Join(strings.TrimSpace(string(root)), "src"), "grep", "-rc", "func main", "."))
	counted = 0
	for _, sample := range grep.Samples {
		counted += sample.Count
	}
	b.ReportMetric(float64(counted), "grep-calls")
	b.ReportMetric(float64(storm.Lost.Total()+grep.Lost.Total()), "lost")
}

// peakMB reads a process's own high-water mark. That of wait4 may be its parent's, from before the exec.
func peakMB(b *testing.B, status string) (peak float64) {
	_, rest, _ := strings.Cut(status, "VmHWM:")
	_, err := fmt.Sscan(rest, &peak)
	check(b, err)
	return peak * 1024 / 1e6
}

func BenchmarkTargetMillionPaths(b *testing.B) {
	need.Root(b)
	const paths = 1_000_000
	allCounted := func(p tracer.Profile) {
		folded := slices.ContainsFunc(p.Samples, func(s tracer.Sample) bool { return s.Kind == tracer.Other })
		if counted := sum(p, "faccessat", "").Count; counted != paths || !folded {
			b.Errorf("counted %d calls, folded: %v, lost %+v", counted, folded, p.Lost)
		}
	}
	dir := scratch(b)
	status, err := command(dir, taskwarden(b), "trace", "-o", "trace.zst", "--",
		"sh", "-c", `"$0" distinct $1; cat /proc/$PPID/status`, workload(b), strconv.Itoa(paths)).Output()
	check(b, err)
	recorded, err := tracer.ReadRecording(filepath.Join(dir, "trace.zst"))
	check(b, err)
	allCounted(recorded)
	b.ReportMetric(float64(recorded.Lost.Names), "names-lost")
	target.AtMost(b, 150, peakMB(b, string(status)), "MB-trace")

	// A program that adds the batches up, as a live view does.
	seen := call(b, command(dir, caller(b), "-brief", workload(b), "distinct", strconv.Itoa(paths)))[0]
	allCounted(seen.Profile)
	target.AtMost(b, 150, peakMB(b, seen.Status), "MB-totals")
}

// A supervisor opens the tracer before the screen's first frame.
func BenchmarkTargetOpen(b *testing.B) {
	need.Root(b)
	var opens, loads []float64
	for range 5 {
		began := time.Now()
		kernel := tracer.Open()
		opens = append(opens, time.Since(began).Seconds()*1000)
		<-kernel.Ready()
		loads = append(loads, time.Since(began).Seconds()*1000)
		check(b, kernel.Close())
	}
	b.ReportMetric(median(loads), "ready-ms")
	target.AtMost(b, 1, median(opens), "open-ms")
}

// A session begins and ends about six times a task.
func BenchmarkTargetSessionClose(b *testing.B) {
	kernel, keeper := openEBPF(b), startShell(b)
	var follows, closes []float64
	for range 101 {
		var totals tracer.Totals
		began := time.Now()
		session := keeper.follow(b, kernel, totals.Add)
		follows = append(follows, time.Since(began).Seconds()*1000)
		keeper.do(b, "ls -lR /usr/include/linux >listing")
		began = time.Now()
		check(b, session.Close())
		closes = append(closes, time.Since(began).Seconds()*1000)
	}
	b.ReportMetric(median(follows), "follow-ms")
	target.AtMost(b, 2, median(closes), "close-ms")
}
