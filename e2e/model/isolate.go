package model

import (
	"flag"
	"net"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"taskwarden/e2e/need"
)

// Isolate moves the calling goroutine, for good, into a network namespace that
// has only a loopback. What this goroutine starts is born there, with all its
// descendants. A subtest is another goroutine, and stays outside.
func Isolate(tb testing.TB) {
	tb.Helper()
	runtime.LockOSThread() // Never unlocked, so that the thread ends with the test.
	if os.Getenv(aloneVariable) != "" {
		return
	}
	need.Root(tb)
	if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
		tb.Fatalf("make a network namespace: %v", err)
	}
	if err := raiseLoopback(); err != nil {
		tb.Fatalf("bring up the namespace's loopback: %v", err)
	}
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}

// mustBeIsolated ends the test if the calling thread can reach the network.
func mustBeIsolated(tb testing.TB) {
	tb.Helper()
	interfaces, err := net.Interfaces()
	if err != nil {
		tb.Fatal(err)
	}
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 {
			tb.Fatalf("this goroutine can reach the network through %s: use the one that called Start", i.Name)
		}
	}
}

const aloneVariable = "TASKWARDEN_TEST_ALONE"

// Alone runs body in a process of its own: isolated as a whole, with an empty
// environment, and as an ordinary user. There body may change the environment,
// though its test is parallel.
func Alone(t *testing.T, body func()) {
	t.Helper()
	if os.Getenv(aloneVariable) != "" {
		body()
		return
	}
	Isolate(t)
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	const user = 1000
	only := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
	cmd := exec.CommandContext(t.Context(), self, "-test.v", "-test.run", only+deeperFilter(t))
	flag.Visit(func(f *flag.Flag) {
		if !strings.HasPrefix(f.Name, "test.") {
			cmd.Args = append(cmd.Args, "-"+f.Name+"="+f.Value.String())
		}
	})
	cmd.Env = []string{aloneVariable + "=1", "TASKWARDEN_TEST_TOOLS=" + need.Tools(), "CI=" + os.Getenv("CI"), "PATH=" + os.Getenv("PATH")}
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Pdeathsig:   syscall.SIGKILL,
		Cloneflags:  syscall.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: user, HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: user, HostID: os.Getegid(), Size: 1}},
	}
	out, err := cmd.CombinedOutput()
	t.Logf("%s", out)
	switch {
	case err != nil:
		t.Fatal(err)
	case strings.Contains(string(out), "--- SKIP: "+t.Name()+" "):
		t.SkipNow()
	case !strings.Contains(string(out), "--- PASS: "+t.Name()+" "):
		t.Fatal("the test did not run in its own process")
	}
}

// deeperFilter is the part of -run that chooses among t's subtests.
func deeperFilter(t *testing.T) string {
	levels := strings.Split(flag.Lookup("test.run").Value.String(), "/")
	if depth := strings.Count(t.Name(), "/") + 1; len(levels) > depth {
		return "/" + strings.Join(levels[depth:], "/")
	}
	return ""
}
