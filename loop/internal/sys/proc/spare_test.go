package proc

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"taskwarden/e2e/need"
)

func TestASpareKeeperServesOnceAndOnlyAlive(t *testing.T) {
	t.Parallel()
	var spare Spare
	spare.refill(&syscall.SysProcAttr{Setsid: true})
	killed := spare.link.process
	must(t, killed.Kill())
	need.Eventually(t, "the keeper to die", func() bool { return !alive(killed.Pid) })
	if spare.take() != nil {
		t.Error("a dead keeper was handed out")
	}
	spare.refill(&syscall.SysProcAttr{Setsid: true})
	unused := spare.link.process
	spare.Close()
	if alive(unused.Pid) || spare.take() != nil {
		t.Error("a keeper outlived Close")
	}
}

// mountBesideSpare runs in a mount namespace of its own.
func mountBesideSpare(dir string) error {
	var spare Spare
	spare.refill(&syscall.SysProcAttr{})
	l := spare.take()
	if l == nil || spare.take() != nil {
		return errors.New("a keeper was not handed out exactly once")
	}
	spare.refill(&syscall.SysProcAttr{})
	err := errors.Join(l.close(), syscall.Mount("tmpfs", dir, "tmpfs", 0, ""))
	if spare.take() != nil {
		return errors.New("a keeper that is older than a mount was handed out")
	}
	return err
}

func TestASpareKeeperMissesNoMount(t *testing.T) {
	t.Parallel()
	need.Root(t)
	cmd := exec.Command("/proc/self/exe", t.TempDir())
	cmd.Env = append(os.Environ(), roleVariable+"=mount", "GORACE=atexit_sleep_ms=0")
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, output)
	}
}
