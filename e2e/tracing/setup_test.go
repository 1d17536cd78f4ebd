package tracing_test

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"taskwarden/tracer"
)

var taskwarden = builder("taskwarden", "go", "build", "taskwarden")

// setup runs `taskwarden trace setup` as root, for a helper in h.
func (h home) setup(t *testing.T, answer string, args ...string) (output string, status int) {
	helper(t) // It is built beside taskwarden, where setup looks.
	cmd := h.command(append([]string{taskwarden(t), "trace", "setup"}, args...)...)
	cmd.SysProcAttr, cmd.Stdin = nil, strings.NewReader(answer)
	printed, _ := cmd.CombinedOutput()
	return string(printed), cmd.ProcessState.ExitCode()
}

func (h home) hasHelper() bool {
	_, err := os.Stat(h.file("helper"))
	return err == nil
}

func TestSetupInstallsForOneGroupAndRemoves(t *testing.T) {
	h := newHome(t)
	output, status := h.setup(t, "y\n", "--group", strconv.Itoa(user))
	if status != 0 || !strings.Contains(output, "read kernel memory") {
		t.Fatalf("status %d: %s", status, output)
	}
	if info, err := os.Stat(h.file("helper")); err != nil || info.Mode() != 0o750 {
		t.Errorf("%v, %v", info, err)
	}
	run := h.command(taskwarden(t), "trace", "-o", "trace.zst", "--", "touch", "note")
	if output, err := run.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	p, err := tracer.ReadRecording(h.file("trace.zst"))
	if err != nil || p.Mode != tracer.EBPF || sum(p, "openat", h.file("note")).Count != 1 {
		t.Errorf("%v: %+v", err, p)
	}
	if output, status := h.setup(t, "", "--remove", "--yes"); status != 0 || h.hasHelper() {
		t.Errorf("status %d: %s", status, output)
	}
}

func TestSetupRefuses(t *testing.T) {
	for name, c := range map[string]struct {
		answer string
		args   []string
		status int
		says   string
	}{
		"a no":             {"n\n", nil, 1, "nothing was changed"},
		"no answer":        {"", nil, 1, "--yes"},
		"another program":  {"y\n", []string{"--from", caller(t)}, 2, "is not taskwarden-trace"},
		"a missing file":   {"y\n", []string{"--from", "gone"}, 2, "no such file"},
		"an unknown group": {"y\n", []string{"--group", "no-such-group"}, 2, "no group"},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHome(t)
			if output, status := h.setup(t, c.answer, c.args...); status != c.status || !strings.Contains(output, c.says) || h.hasHelper() {
				t.Errorf("status %d: %s", status, output)
			}
		})
	}
}

// The sudo here is a stand-in that only says what it was asked, and refuses.
func TestSetupAsAUserGoesThroughSudo(t *testing.T) {
	h := newHome(t)
	helper(t)
	check(t, os.WriteFile(h.file("sudo"), []byte("#!/bin/sh\necho \"sudo: $*\"; exit 1\n"), 0o755))
	cmd := h.command(taskwarden(t), "trace", "setup", "--yes")
	cmd.Env = append(cmd.Env, "PATH="+string(h))
	output, err := cmd.CombinedOutput()
	want := "sudo: install -D -o 0 -g " + strconv.Itoa(user) + " -m 0750 " + helper(t) + " " + h.file("helper")
	if err == nil || strings.Count(string(output), "sudo: ") != 1 || !strings.Contains(string(output), want) {
		t.Errorf("%v: %s", err, output)
	}
}
