// Package tracing_test runs the tracer against the real kernel. It traces only
// process trees that it starts.
package tracing_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"taskwarden/e2e/need"
	"taskwarden/tracer"
)

// programs holds what the tests build. Every user may run them.
var programs string

func TestMain(m *testing.M) {
	var err error
	if programs, err = os.MkdirTemp("", "tracing-"); err == nil {
		err = os.Chmod(programs, 0o755)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(programs)
	os.Unsetenv("TASKWARDEN_TRACE")
	os.Setenv("GORACE", "atexit_sleep_ms=0")
	os.Setenv("TASKWARDEN_TRACE_HELPER", filepath.Join(programs, "absent"))
	m.Run()
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// builder returns a function that builds a program once, with "-o PATH" after the command's first two words.
func builder(name string, command ...string) func(testing.TB) string {
	build := sync.OnceValues(func() ([]byte, error) {
		args := append([]string{command[1], "-o", filepath.Join(programs, name)}, command[2:]...)
		// With the race detector, each start takes seconds to load the tracer. The tracer's own tests have it.
		if command[0] == "go" && need.Soaking() {
			args = slices.Insert(args, 1, need.BuildFlags()...)
		}
		return exec.Command(command[0], args...).CombinedOutput()
	})
	return func(tb testing.TB) string {
		tb.Helper()
		need.Program(tb, command[0])
		if output, err := build(); err != nil {
			tb.Fatalf("building %s: %v\n%s", name, err, output)
		}
		return filepath.Join(programs, name)
	}
}

var (
	workloadSources, _ = filepath.Glob("testdata/workload/*.c")

	workload = builder("workload", append([]string{"gcc", "-static", "-O1", "-Wall", "-pthread"}, workloadSources...)...)
	caller   = builder("caller", "go", "build", "./testdata/caller")
	helper   = builder("taskwarden-trace", "go", "build", "taskwarden/tracer/cmd/taskwarden-trace")
)

// openEBPF returns a tracer that runs eBPF in this process.
func openEBPF(tb testing.TB) *tracer.Tracer {
	tb.Helper()
	need.Root(tb)
	t := tracer.Open()
	tb.Cleanup(func() { check(tb, t.Close()) })
	if t.Mode() != tracer.EBPF {
		need.Missing(tb, "eBPF ("+t.Advice()+")")
	}
	return t
}

// scratch is a new folder by its real path, which is what a trace shows.
func scratch(tb testing.TB) string {
	tb.Helper()
	dir, err := filepath.EvalSymlinks(tb.TempDir())
	check(tb, err)
	return dir
}

func command(dir string, argv ...string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = dir
	return cmd
}

// trace runs a command that must succeed, and of which nothing may be lost.
func trace(tb testing.TB, t *tracer.Tracer, cmd *exec.Cmd) tracer.Profile {
	tb.Helper()
	var totals tracer.Totals
	var messages bytes.Buffer
	cmd.Stderr = &messages
	err := t.Run(cmd, totals.Add)
	if cmd.ProcessState.ExitCode() == 77 {
		tb.Skipf("this kernel lacks the feature: %s", &messages)
	}
	if err != nil {
		tb.Fatalf("%v: %v\n%s", cmd.Args, err, &messages)
	}
	profile := totals.Profile()
	if profile.Lost.Total() > 0 {
		tb.Errorf("lost %+v", profile.Lost)
	}
	return profile
}

// sum adds up the samples of one syscall whose path has the prefix.
func sum(p tracer.Profile, syscall, prefix string) (total tracer.Sample) {
	for _, sample := range p.Samples {
		if sample.Syscall == syscall && strings.HasPrefix(sample.Path, prefix) {
			total.Key = sample.Key
			total.Count += sample.Count
			total.Time += sample.Time
			total.Bytes += sample.Bytes
		}
	}
	return total
}

func events(p tracer.Profile, kind tracer.EventKind) (found []tracer.Event) {
	for _, event := range p.Events {
		if event.Kind == kind {
			found = append(found, event)
		}
	}
	return found
}
