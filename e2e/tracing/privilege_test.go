package tracing_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"taskwarden/e2e/need"
	"taskwarden/tracer"
)

// Ids that belong to no account.
const user, otherUser = 61001, 61002

// report is what testdata/caller prints for each run.
type report struct {
	tracer.Profile
	Advice, Failure, Status string
	Output                  string
}

func call(tb testing.TB, cmd *exec.Cmd) (reports []report) {
	tb.Helper()
	var output bytes.Buffer
	cmd.Stderr = &output
	printed, err := cmd.Output()
	if err != nil {
		tb.Fatalf("%v: %v\n%s", cmd.Args, err, &output)
	}
	for line := range bytes.Lines(printed) {
		seen := report{Output: output.String()}
		check(tb, json.Unmarshal(line, &seen))
		reports = append(reports, seen)
	}
	return reports
}

// home is a folder that only the unprivileged user may enter.
type home string

func newHome(tb testing.TB) home {
	need.Root(tb)
	dir, err := os.MkdirTemp(programs, "home-")
	check(tb, err)
	check(tb, os.Chown(dir, user, user))
	dir, err = filepath.EvalSymlinks(dir)
	check(tb, err)
	return home(dir)
}

func (h home) file(name string) string { return filepath.Join(string(h), name) }

func (h home) command(argv ...string) *exec.Cmd {
	cmd := command(string(h), argv...)
	cmd.Env = []string{"PATH=/usr/bin:/bin", "TASKWARDEN_TRACE_HELPER=" + h.file("helper")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: user, Gid: user}}
	return cmd
}

func run(tb testing.TB, argv ...string) {
	tb.Helper()
	if output, err := exec.Command(need.Program(tb, argv[0]), argv[1:]...).CombinedOutput(); err != nil {
		tb.Fatalf("%v: %v\n%s", argv, err, output)
	}
}

func (h home) installHelper(tb testing.TB, capabilities string) home {
	run(tb, "install", "-m", "0750", "-g", strconv.Itoa(user), helper(tb), h.file("helper"))
	if capabilities != "" {
		run(tb, "setcap", capabilities, h.file("helper"))
	}
	return h
}

const granted = "cap_bpf,cap_perfmon=ep"

func TestHelperTracesForAUserAndPassesNothingOn(t *testing.T) {
	h := newHome(t).installHelper(t, granted)
	seen := call(t, h.command(caller(t), "sh", "-c", "echo hello >note; cat /proc/self/status; ls -l /proc/self/fd"))[0]
	if seen.Mode != tracer.EBPF || seen.Advice != "" || sum(seen.Profile, "write", h.file("note")).Bytes != 6 {
		t.Fatalf("%+v", seen)
	}
	for who, status := range map[string]string{"command": seen.Output, "caller": seen.Status} {
		for _, set := range []string{"CapInh", "CapPrm", "CapEff", "CapAmb"} {
			if !strings.Contains(status, set+":\t0000000000000000") {
				t.Errorf("the %s has capabilities in %s", who, set)
			}
		}
	}
	if strings.Contains(seen.Output, "anon_inode:bpf") {
		t.Errorf("the command inherited a descriptor of the tracer:\n%s", seen.Output)
	}
}

func TestWithoutAWorkingHelperTheFallbackSaysWhy(t *testing.T) {
	for name, c := range map[string]struct {
		install func(*testing.T, home)
		prefix  []string
		advice  string
	}{
		"not installed":   {func(*testing.T, home) {}, nil, "run `taskwarden trace setup`"},
		"no capabilities": {func(t *testing.T, h home) { h.installHelper(t, "") }, nil, "lacks CAP_BPF"},
		"one capability":  {func(t *testing.T, h home) { h.installHelper(t, "cap_bpf=ep") }, nil, "lacks CAP_BPF"},
		"no new privileges": {
			func(t *testing.T, h home) { h.installHelper(t, granted) }, []string{"setpriv", "--no-new-privs"}, "lacks CAP_BPF",
		},
		"another group": {func(t *testing.T, h home) {
			check(t, os.Chown(h.installHelper(t, "").file("helper"), 0, otherUser))
		}, nil, "join its group"},
		"another program": {func(t *testing.T, h home) { check(t, os.Symlink("/bin/true", h.file("helper"))) }, nil, "no answer"},
		"another version": {func(t *testing.T, h home) {
			check(t, os.WriteFile(h.file("helper"), []byte("#!/bin/sh\nprintf 'taskwarden-trace 0 old' >&0\n"), 0o755))
		}, nil, "another version"},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHome(t)
			c.install(t, h)
			// A command that ends before the sampler's first look shows nothing.
			script := `until find /proc/$PPID/fd -lname /proc/$$/io | grep -q .; do :; done; exec "$0" storm 200000`
			seen := call(t, h.command(append(c.prefix, "timeout", "60", caller(t), "sh", "-c", script, workload(t))...))[0]
			if seen.Mode != tracer.Proc || !strings.Contains(seen.Advice, c.advice) || !strings.Contains(seen.Advice, "no times") {
				t.Errorf("mode %s, advice %q", seen.Mode, seen.Advice)
			}
			if got := sum(seen.Profile, "write", ""); got.Count < 100_000 || got.Count > 101_000 {
				t.Errorf("%d writes, want the storm's and a few more", got.Count)
			}
		})
	}
}

func TestOpenDoesNotWaitForTheHelper(t *testing.T) {
	h := newHome(t).installHelper(t, granted)
	check(t, os.Rename(h.file("helper"), h.file("real")))
	check(t, os.WriteFile(h.file("helper"), []byte("#!/bin/sh\nuntil [ -e opened ]; do sleep 0.01; done; exec ./real\n"), 0o755))
	seen := call(t, h.command(caller(t), "-opened", "opened", "touch", "note"))[0]
	if seen.Mode != tracer.EBPF || sum(seen.Profile, "openat", h.file("note")).Count != 1 {
		t.Errorf("%+v", seen)
	}
}

func TestHelperRunByHandExplainsItself(t *testing.T) {
	output, err := exec.Command(helper(t)).CombinedOutput()
	if err == nil || !strings.Contains(string(output), "taskwarden trace setup") {
		t.Errorf("%v: %s", err, output)
	}
}

func TestHelperTracesNoProcessOutsideItsCallersTree(t *testing.T) {
	h := newHome(t).installHelper(t, granted)
	// Each shell is told to start a program once the caller has asked for its children.
	records := func(asking *shell, start func()) string {
		if line := asking.line(t); line != "armed" {
			t.Fatal(line)
		}
		start()
		asking.in.Close()
		return asking.line(t)
	}
	sibling := converse(t, h.command("/bin/sh"))
	asking := converse(t, h.command(caller(t), "-arm", strconv.Itoa(sibling.Process.Pid)))
	if got := records(asking, func() { sibling.do(t, "touch private") }); got != "0" {
		t.Errorf("%s records of a sibling's child", got)
	}

	// The same request for the caller's own child shows that it is one that works.
	script := `mkfifo go done; { read x <go; touch own; echo >done; } & exec "$0" -arm $!`
	asking = converse(t, h.command("/bin/sh", "-c", script, caller(t)))
	if got := records(asking, func() { sibling.do(t, "echo >go; read x <done") }); got == "0" {
		t.Error("no records of the caller's own descendant")
	}
}

func TestHelperHidesAProgramThatRunsAsAnotherUser(t *testing.T) {
	h := newHome(t).installHelper(t, granted)
	run(t, "install", "-m", "4755", "-o", strconv.Itoa(otherUser), workload(t), h.file("setuid"))
	seen := call(t, h.command(caller(t), "sh", "-c", "./setuid storm 200 && touch after"))[0]
	if sum(seen.Profile, "read", "/dev/zero").Count != 0 || seen.Lost.Events != 1 || sum(seen.Profile, "openat", h.file("after")).Count != 1 {
		t.Errorf("%+v", seen)
	}
}

// helperOf waits until the caller's helper has attached its hooks.
func helperOf(t *testing.T, caller int) (pid int) {
	need.Eventually(t, "the helper", func() bool {
		lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", caller))
		for _, list := range lists {
			children, _ := os.ReadFile(list)
			for child := range strings.FieldsSeq(string(children)) {
				if pid, _ = strconv.Atoi(child); hooksOf(pid) > 0 {
					return true
				}
			}
		}
		return false
	})
	return pid
}

func TestDeadHelperIsReportedAndReplaced(t *testing.T) {
	h := newHome(t).installHelper(t, granted)
	asking := converse(t, h.command(caller(t), "-runs", "2", "sh", "-c", "touch started; read x; touch note"))
	need.Eventually(t, "the command", func() bool { _, err := os.Stat(h.file("started")); return err == nil })
	pid := helperOf(t, asking.Process.Pid)
	check(t, syscall.Kill(pid, syscall.SIGKILL))
	need.Eventually(t, "the helper to end", func() bool { return hooksOf(pid) == 0 })
	asking.in.Close()
	var broken, next report
	check(t, json.Unmarshal([]byte(asking.line(t)), &broken))
	check(t, json.Unmarshal([]byte(asking.line(t)), &next))
	if !broken.Partial || broken.Lost.Total() == 0 || !strings.Contains(broken.Failure, "helper has stopped") {
		t.Errorf("the broken trace reads as whole: %q, %+v", broken.Failure, broken.Lost)
	}
	if next.Mode != tracer.EBPF || next.Failure != "" || sum(next.Profile, "openat", h.file("note")).Count != 1 {
		t.Errorf("the next trace: %+v", next)
	}
}

func TestHelperEndsWithItsCaller(t *testing.T) {
	h := newHome(t).installHelper(t, granted)
	asking := converse(t, h.command(caller(t), "cat"))
	pid := helperOf(t, asking.Process.Pid)
	check(t, asking.Process.Kill())
	need.Eventually(t, "the hooks to go", func() bool { return hooksOf(pid) == 0 })
}

func TestInsideAPIDNamespace(t *testing.T) {
	h := newHome(t).installHelper(t, granted)
	for name, id := range map[string]int{"in-process": 0, "through the helper": user} {
		t.Run(name, func(t *testing.T) {
			cmd := h.command(need.Program(t, "unshare"), "--pid", "--fork", "--mount-proc",
				need.Program(t, "setpriv"), fmt.Sprint("--reuid=", id), fmt.Sprint("--regid=", id), "--clear-groups",
				caller(t), "sh", "-c", `echo $$; echo >"$0"`, name)
			cmd.SysProcAttr = nil
			seen := call(t, cmd)[0]
			inside := strings.TrimSpace(seen.Output)
			if got := sum(seen.Profile, "write", h.file(name)); seen.Mode != tracer.EBPF || strconv.Itoa(got.PID) != inside {
				t.Fatalf("the shell is process %s: %+v", inside, seen)
			}
			if parent := seen.Events[0].Parent; parent != 1 {
				t.Errorf("its parent is %d", parent)
			}
		})
	}
}
