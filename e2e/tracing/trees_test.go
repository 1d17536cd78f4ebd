package tracing_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"taskwarden/e2e/need"
	"taskwarden/tracer"
)

// shell stands in for a keeper: a long-lived child that starts what it is told to.
type shell struct {
	*exec.Cmd
	in  io.WriteCloser
	out *bufio.Reader
}

func converse(tb testing.TB, cmd *exec.Cmd) *shell {
	in, err := cmd.StdinPipe()
	check(tb, err)
	out, err := cmd.StdoutPipe()
	check(tb, err)
	check(tb, cmd.Start())
	tb.Cleanup(func() {
		in.Close()
		_ = cmd.Wait()
	})
	return &shell{cmd, in, bufio.NewReader(out)}
}

func startShell(tb testing.TB) *shell { return converse(tb, command(scratch(tb), "/bin/sh")) }

func (s *shell) line(tb testing.TB) string {
	tb.Helper()
	line, err := s.out.ReadString('\n')
	check(tb, err)
	return strings.TrimSpace(line)
}

func (s *shell) do(tb testing.TB, script string) {
	tb.Helper()
	fmt.Fprintf(s.in, "%s; echo $?\n", script)
	if status := s.line(tb); status != "0" {
		tb.Fatalf("%s: status %s", script, status)
	}
}

func (s *shell) follow(tb testing.TB, t *tracer.Tracer, sink func(tracer.Profile)) *tracer.Session {
	tb.Helper()
	session, err := t.Follow(s.Process.Pid, sink)
	check(tb, err)
	return session
}

// written lists the files in dir that were opened for writing.
func written(p tracer.Profile, dir string) (names []string) {
	for _, sample := range p.Samples {
		if name, inside := strings.CutPrefix(sample.Path, dir+"/"); inside && sample.Writes {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func TestFollowSeesOnlyNewChildrenOfItsParent(t *testing.T) {
	kernel, keeper, bystander := openEBPF(t), startShell(t), startShell(t)
	bystander.do(t, "cd '"+keeper.Dir+"'")
	keeper.do(t, "mkfifo go; { (read x <go; touch older-child) & }")
	var first, second tracer.Totals

	session := keeper.follow(t, kernel, first.Add)
	keeper.do(t, ": >parent-itself; echo >go; wait; touch child; sh -c 'touch grandchild; :'")
	bystander.do(t, "touch bystander")
	check(t, command(keeper.Dir, "touch", "our-own-child").Run())
	keeper.do(t, "mkfifo back; { sh -c 'echo >go; read x <back; touch survivor' & }; read x <go")
	check(t, session.Close())
	keeper.do(t, "touch between")

	check(t, kernel.Detach())
	session = keeper.follow(t, kernel, second.Add)
	check(t, kernel.Detach()) // An open session keeps the hooks.
	keeper.do(t, "echo >back; wait; touch next")
	check(t, session.Close())

	if diff := cmp.Diff([]string{"back", "child", "go", "grandchild"}, written(first.Profile(), keeper.Dir)); diff != "" {
		t.Errorf("first session, -want +got:\n%s", diff)
	}
	if diff := cmp.Diff([]string{"next"}, written(second.Profile(), keeper.Dir)); diff != "" {
		t.Errorf("second session, -want +got:\n%s", diff)
	}
}

// hooksOf counts the eBPF links that a process holds.
func hooksOf(pid int) (links int) {
	fds, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	for _, fd := range fds {
		if target, _ := os.Readlink(fd); strings.Contains(target, "bpf_link") || strings.Contains(target, "bpf-link") {
			links++
		}
	}
	return links
}

func TestHooksAreAttachedOnceAndOnlyOnDemand(t *testing.T) {
	kernel, dir := openEBPF(t), scratch(t)
	counts := []int{hooksOf(os.Getpid())}
	for range 2 {
		trace(t, kernel, command(dir, workload(t), "nothing"))
		counts = append(counts, hooksOf(os.Getpid()))
	}
	check(t, kernel.Detach())
	if counts = append(counts, hooksOf(os.Getpid())); !slices.Equal(counts, []int{0, 5, 5, 0}) {
		t.Errorf("hooks after Open, two runs and Detach: %v", counts)
	}
}

func TestFolderRenamedWhileDetachedGetsItsNewName(t *testing.T) {
	kernel, dir := openEBPF(t), scratch(t)
	check(t, os.Mkdir(dir+"/old", 0o755))
	trace(t, kernel, command(dir, "touch", "old/file"))
	check(t, kernel.Detach())
	check(t, os.Rename(dir+"/old", dir+"/new"))
	p := trace(t, kernel, command(dir, "touch", "new/file"))
	if got := written(p, dir); !slices.Equal(got, []string{"new/file"}) {
		t.Errorf("written: %q", got)
	}
}

func TestParallelSessionsStayApart(t *testing.T) {
	kernel, program := openEBPF(t), workload(t)
	totals := make([]tracer.Totals, 6)
	var running sync.WaitGroup
	for i := range totals {
		running.Go(func() {
			if err := kernel.Run(exec.Command(program, "storm", strconv.Itoa(20_000*(i+1))), totals[i].Add); err != nil {
				t.Error(err)
			}
		})
	}
	running.Wait()
	for i := range totals {
		if got, want := sum(totals[i].Profile(), "read", "/dev/zero"), uint64(10_000*(i+1)); got.Count != want || got.Bytes != want {
			t.Errorf("session %d: %+v, want %d reads", i, got, want)
		}
	}
}

func TestSessionsOutnumberTheKernelsTable(t *testing.T) {
	kernel, dir := openEBPF(t), scratch(t)
	for i := range 300 {
		if got := sum(trace(t, kernel, command(dir, workload(t), "distinct", "3")), "faccessat", dir); got.Count != 3 {
			t.Fatalf("session %d: %+v", i, got)
		}
	}
}

func TestBatchesArriveWhileTheTreeRuns(t *testing.T) {
	kernel, keeper := openEBPF(t), startShell(t)
	var totals tracer.Totals
	session := keeper.follow(t, kernel, totals.Add)
	keeper.do(t, "touch early")
	need.Eventually(t, "the file to show", func() bool { return len(written(totals.Profile(), keeper.Dir)) == 1 })
	check(t, session.Close())
	if got := sum(totals.Profile(), "openat", keeper.Dir); got.Count != 1 {
		t.Errorf("the open was counted %d times", got.Count)
	}
}

func TestStuckSinkLosesNoCalls(t *testing.T) {
	kernel, keeper := openEBPF(t), startShell(t)
	var totals tracer.Totals
	stuck, release := make(chan struct{}), make(chan struct{})
	first := sync.OnceFunc(func() { close(stuck); <-release })
	session := keeper.follow(t, kernel, func(p tracer.Profile) { first(); totals.Add(p) })
	keeper.do(t, "touch early")
	<-stuck
	// Together these are more than the ring holds; another session's end stands for time passing.
	for range 3 {
		keeper.do(t, workload(t)+" distinct 40000")
		trace(t, kernel, exec.Command(workload(t), "nothing"))
	}
	close(release)
	check(t, session.Close())
	if p := totals.Profile(); sum(p, "faccessat", "").Count != 120_000 || p.Lost != (tracer.Losses{Names: p.Lost.Names}) {
		t.Errorf("%+v, lost %+v", sum(p, "faccessat", ""), p.Lost)
	}
}

func TestWithTheReaderStopped(t *testing.T) {
	need.Root(t)
	unread := func(reads, changes int) tracer.Profile {
		return call(t, command(scratch(t), caller(t), "-brief", workload(t), "unread", strconv.Itoa(reads), strconv.Itoa(changes)))[0].Profile
	}
	p := unread(150_000, 5000)
	if reads := sum(p, "faccessat", ""); reads.Count != 150_000 || p.Lost.Calls != 0 || p.Lost.Names == 0 {
		t.Errorf("reads should lose only their paths: %d counted, lost %+v", reads.Count, p.Lost)
	}
	if changes := sum(p, "unlinkat", ""); changes.Count != 5000 || slices.ContainsFunc(p.Samples, func(s tracer.Sample) bool { return s.Writes && s.Kind != tracer.File }) {
		t.Errorf("changes should keep their paths: %+v", p.Samples)
	}
	p = unread(0, 150_000)
	if got := sum(p, "unlinkat", "").Count; p.Lost.Calls == 0 || got+p.Lost.Calls != 150_000 {
		t.Errorf("what does not fit should be counted: %d calls recorded, lost %+v", got, p.Lost)
	}
}

func TestExecAndExitEvents(t *testing.T) {
	kernel, dir := openEBPF(t), scratch(t)
	script := `"$0" exit_from_threads "two words" ""; sh -c 'kill -9 $$'; exit 0`
	cmd := command(dir, "/bin/sh", "-c", script, workload(t))
	before := time.Now().Add(-time.Second)
	p := trace(t, kernel, cmd)
	var got []string
	for _, e := range p.Events {
		parent := map[int]string{os.Getpid(): "us", cmd.Process.Pid: "sh"}[e.Parent]
		got = append(got, fmt.Sprintf("%s %s of %s %q %d", e.Kind, e.Comm, parent, e.Args, e.Status))
		if e.At.Before(before) || e.At.After(time.Now().Add(time.Second)) {
			t.Errorf("an event at %v", e.At)
		}
	}
	want := []string{
		fmt.Sprintf("exec sh of us %q 0", cmd.Args),
		fmt.Sprintf("exec workload of sh %q 0", []string{workload(t), "exit_from_threads", "two words", ""}),
		"exit workload of sh [] 7",
		`exec sh of sh ["sh" "-c" "kill -9 $$"] 0`,
		"exit sh of sh [] 137",
		"exit sh of us [] 0",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("-want +got:\n%s", diff)
	}
	if p.Events[0].PID != cmd.Process.Pid || p.Events[1].Path != workload(t) {
		t.Errorf("events %+v", p.Events[:2])
	}
}

func TestLongCommandLineIsMarkedAsCut(t *testing.T) {
	p := trace(t, openEBPF(t), exec.Command(workload(t), "nothing", strings.Repeat("x", 100_000)))
	if args := events(p, tracer.Exec)[0].Args; len(args) != 4 || len(args[2]) < 16_000 || args[3] != "…" {
		t.Errorf("%d arguments: %.40q", len(args), args)
	}
}

func TestDeepPaths(t *testing.T) {
	kernel, dir := openEBPF(t), scratch(t)
	p := trace(t, kernel, command(dir, workload(t), "deep", "300", "level"))
	if want := dir + strings.Repeat("/level", 300) + "/leaf"; sum(p, "write", want).Count != 1 {
		t.Errorf("the write went to %s", sum(p, "write", "").Path)
	}

	var totals tracer.Totals
	long := strings.Repeat("n", 255)
	check(t, kernel.Run(command(dir, workload(t), "deep", "20", long), totals.Add))
	p = totals.Profile()
	if path := sum(p, "write", "/…/").Path; !strings.HasSuffix(path, long+"/leaf") || p.Lost.Names == 0 {
		t.Errorf("past PATH_MAX: path %.40q, lost %+v", path, p.Lost)
	}
}

func TestBlockedTimeIsBookedOnThePipe(t *testing.T) {
	began := time.Now()
	p := trace(t, openEBPF(t), exec.Command(workload(t), "blocked", "50"))
	if got := sum(p, "read", "(pipe)"); got.Kind != tracer.Pipe || got.Time < 50*time.Millisecond || got.Time > time.Since(began) {
		t.Errorf("%+v", got)
	}
}

func Test32BitCallIsLostRatherThanMisread(t *testing.T) {
	var totals tracer.Totals
	if err := openEBPF(t).Run(exec.Command(workload(t), "call_32_bit"), totals.Add); err != nil {
		t.Skipf("no 32-bit calls here: %v", err)
	}
	if p := totals.Profile(); sum(p, "writev", "").Count != 0 || p.Lost.Calls != 1 {
		t.Errorf("%+v", p)
	}
}

func TestFailedStartLeavesNothingArmed(t *testing.T) {
	kernel, dir := openEBPF(t), scratch(t)
	if err := kernel.Run(command(dir, "./gone"), func(tracer.Profile) { t.Error("a batch without a session") }); !os.IsNotExist(err) {
		t.Fatalf("got %v", err)
	}
	if p := trace(t, kernel, command(dir, workload(t), "nothing")); len(events(p, tracer.Exec)) != 1 {
		t.Errorf("%+v", p.Events)
	}
}
