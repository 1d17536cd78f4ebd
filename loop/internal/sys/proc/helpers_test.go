package proc

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"taskwarden/e2e/need"
	"taskwarden/loop/internal/sys/proc/keeper"
)

// roleVariable makes the test binary play a supervisor that a test can kill.
const roleVariable = "PROC_TEST_ROLE"

func TestMain(m *testing.M) {
	switch os.Getenv(roleVariable) {
	case "":
		os.Exit(m.Run())
	case "keep":
		p, err := NewKeeper(Options{StateFile: "state"}).Start(context.Background(), sh(".", os.Args[1]))
		exitOn(err)
		exitOn(os.WriteFile("keeper", fmt.Appendln(nil, p.link.process.Pid), 0o600))
		p.Wait()
	case "protect":
		_, err := Protected("lock", Command(context.Background(), ".", "sh", "-c", os.Args[1]))
		exitOn(err)
	case "command":
		exitOn(Command(context.Background(), ".", "sh", "-c", os.Args[1]).Run())
	case "mount":
		exitOn(mountBesideSpare(os.Args[1]))
	case "remove":
		exitOn(syscall.Setuid(nobody))
		exitOn(RemoveAll(os.Args[1]))
	}
}

const nobody = 65534

func exitOn(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// supervisor starts the test binary in a role, as the leader of its own process group.
func supervisor(t *testing.T, role, dir, arg string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command("/proc/self/exe", arg)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), roleVariable+"="+role, "GORACE=atexit_sleep_ms=0"), os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	must(t, cmd.Start())
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	return cmd
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func sh(dir, script string) Spec { return Spec{Argv: []string{"sh", "-c", script}, Dir: dir} }

func newKeeper(tb testing.TB, options Options) *Keeper {
	k := NewKeeper(options)
	tb.Cleanup(func() { must(tb, k.Close()) })
	return k
}

func start(tb testing.TB, k *Keeper, spec Spec) *Process {
	tb.Helper()
	p, err := k.Start(tb.Context(), spec)
	must(tb, err)
	return p
}

// run returns stdout and stderr together.
func run(t *testing.T, k *Keeper, spec Spec) (string, Exit) {
	t.Helper()
	var output bytes.Buffer
	spec.Stdout, spec.Stderr = &output, &output
	exit := start(t, k, spec).Wait()
	return output.String(), exit
}

// awaitPIDs waits until a file lists so many process ids.
func awaitPIDs(t *testing.T, dir, name string, count int) []int {
	t.Helper()
	var pids []int
	need.Eventually(t, name+" to list its processes", func() bool {
		data, _ := os.ReadFile(filepath.Join(dir, name))
		pids = nil
		for _, field := range strings.Fields(string(data)) {
			pid, _ := strconv.Atoi(field)
			pids = append(pids, pid)
		}
		return len(pids) >= count && bytes.HasSuffix(data, []byte("\n"))
	})
	return pids
}

func alive(pid int) bool {
	stat, ok := keeper.ReadStat(pid)
	return ok && !stat.Dead
}

func wantGone(t *testing.T, pids []int) {
	t.Helper()
	for _, pid := range pids {
		if alive(pid) {
			t.Errorf("process %d is still alive", pid)
		}
	}
}

// stubborn starts descendants that try to outlive their phase, and lists them in
// the file pids: in a session of their own, deaf to signals, stopped, orphaned,
// and without our environment.
const stubborn = `
setsid sh -c 'echo $$ >>pids; exec sleep 300' &
sh -c 'trap "" TERM HUP INT; echo $$ >>pids; exec sleep 300' &
sh -c 'echo $$ >>pids; kill -STOP $$' &
(setsid sh -c 'echo $$ >>pids; exec sleep 300' &)
(cd / && env -i setsid sh -c "echo \$\$ >>$OLDPWD/pids; exec sleep 300" <&- >&- 2>&- &)
until [ "$(cat pids 2>/dev/null | wc -l)" = 5 ]; do sleep 0.01; done
`

const stubbornCount = 5
