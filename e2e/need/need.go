// Package need lets a test state what it needs from the machine. What is
// missing skips the test, and fails it when CI is set. With -short, a test that
// needs anything is skipped.
package need

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Time skips a slow test under -short.
func Time(tb testing.TB) {
	tb.Helper()
	if testing.Short() {
		tb.Skip("-short leaves out what is slow, or needs root or an installed program")
	}
}

var soak = flag.Bool("soak", false, "run the slowest tests too, and kill the supervisor over a thousand times")

// Soaking reports whether `just soak` runs the tests.
func Soaking() bool { return *soak }

// Soak leaves a slow test to `just soak`, which must list its package. Its rule must have a quicker test too.
func Soak(tb testing.TB) {
	if tb.Helper(); !*soak {
		tb.Skip("`just soak` runs this")
	}
}

// Missing skips the test for want of what, or fails it when CI is set.
func Missing(tb testing.TB, what string) {
	tb.Helper()
	lacks(tb, "needs "+what+"; e2e/run.sh installs what the tests need")
}

func lacks(tb testing.TB, why string) {
	tb.Helper()
	Time(tb)
	if os.Getenv("CI") != "" {
		tb.Fatal(why)
	}
	tb.Skip(why)
}

// Program returns the path of a program in Tools or on PATH. It is not for
// agent CLIs: those come from Tools alone.
func Program(tb testing.TB, name string) string {
	tb.Helper()
	Time(tb)
	for _, candidate := range []string{filepath.Join(Tools(), "bin", name), name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	Missing(tb, name)
	return ""
}

// Root ends the test unless it runs as root, with the privileges that a container takes away.
func Root(tb testing.TB) {
	tb.Helper()
	Time(tb)
	if os.Geteuid() != 0 || !startsWith(&syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNS}) {
		lacks(tb, "needs root, outside an unprivileged container")
	}
}

// Namespaces ends the test where the sandbox cannot be made, as in most containers.
func Namespaces(tb testing.TB) {
	tb.Helper()
	Time(tb)
	if !hasNamespaces() {
		lacks(tb, "needs user namespaces, for the sandbox")
	}
}

var hasNamespaces = sync.OnceValue(func() bool {
	return startsWith(&syscall.SysProcAttr{
		Cloneflags:   syscall.CLONE_NEWUSER,
		Unshareflags: syscall.CLONE_NEWNS,
		UidMappings:  []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
	})
})

func startsWith(attributes *syscall.SysProcAttr) bool {
	cmd := exec.Command("/bin/true")
	cmd.SysProcAttr = attributes
	return cmd.Run() == nil
}

// Guest skips the test, in CI too, unless `just kernels` runs it in a machine of its own.
func Guest(tb testing.TB) {
	tb.Helper()
	if os.Getenv("TASKWARDEN_TEST_GUEST") == "" {
		tb.Skip("`just kernels` runs this, since it concerns the whole machine")
	}
}

// Tools is the folder that e2e/run.sh installs pinned programs into.
func Tools() string { return tools }

// Read at start-up, because tests point HOME at scratch folders.
var tools = func() string {
	if dir := os.Getenv("TASKWARDEN_TEST_TOOLS"); dir != "" {
		return dir
	}
	cache, _ := os.UserCacheDir()
	return filepath.Join(cache, "taskwarden-test")
}()

// Eventually waits until met reports true, and fails the test if it never does.
func Eventually(tb testing.TB, what string, met func() bool) {
	tb.Helper()
	deadline := time.Now().Add(2 * time.Minute)
	for pause := time.Millisecond; !met(); pause = min(2*pause, 50*time.Millisecond) {
		if time.Now().After(deadline) {
			tb.Fatalf("gave up waiting for %s", what)
		}
		time.Sleep(pause)
	}
}

// BuildFlags makes a program that a test builds as the test itself was built,
// so that races are found in it too and no package is compiled twice.
func BuildFlags() []string {
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return []string{"-race"}
	}
	return nil
}

// Taskwarrior3 returns the path of Taskwarrior 3's program, which is kept off PATH.
func Taskwarrior3(tb testing.TB) string {
	tb.Helper()
	Time(tb)
	path, err := exec.LookPath(filepath.Join(Tools(), "task3", "task"))
	if err != nil {
		Missing(tb, "Taskwarrior 3")
	}
	return path
}
