package cli

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"taskwarden/e2e/need"
	"taskwarden/loop/api"
	"taskwarden/taskw/manifest"
)

func TestLockCommand(t *testing.T) {
	t.Chdir(t.TempDir())
	git := func(args ...string) string {
		out, err := exec.Command(need.Program(t, "git"), append([]string{"-c", "user.name=t", "-c", "user.email=t@example.com"}, args...)...).CombinedOutput()
		if err != nil {
			t.Fatalf("git %q: %v: %s", args, err, out)
		}
		return string(out)
	}
	expect := func(status int, pattern string, args ...string) {
		t.Helper()
		var out strings.Builder
		cmd := lockCommand()
		cmd.SetArgs(append([]string{}, args...))
		cmd.SetOut(&out)
		cmd.SetErr(&out)
		if err := cmd.ExecuteContext(t.Context()); api.ExitStatus(err) != status || !regexp.MustCompile(pattern).MatchString(out.String()) {
			t.Errorf("lock %q: %v\n%s\nwant status %d and %s", args, err, &out, status, pattern)
		}
	}
	git("init")
	git("commit", "--allow-empty", "-m", "base")
	expect(api.ExitUsage, "there is no docs/planning/tasks/manifest.json", "status")
	if err := manifest.Init("."); err != nil {
		t.Fatal(err)
	}
	t.Chdir("docs/planning/tasks")

	expect(api.ExitUsage, "acquire, release")
	expect(api.ExitUsage, "cannot be an agent's id", "acquire", "")
	expect(0, "^unlocked\n$", "status")
	expect(0, "^$", "acquire", "worker-1", "--pid", "42")
	expect(0, `^locked by worker-1 \(pid 42\) since \S+Z\n$`, "status")
	expect(0, `(?s)"locked": true.*"expired": false.*"agentId": "worker-1"`, "status", "--json")
	if status := git("status", "--short", "--untracked-files"); strings.Contains(status, "lock") {
		t.Errorf("git sees the lock: %s", status)
	}
	expect(api.ExitError, "locked by worker-1", "release", "worker-2")
	expect(0, "^$", "release", "worker-1")
	expect(0, `"locked": false`, "status", "--json")

	if err := os.WriteFile("manifest.lock", []byte(`{"agentId": "old\u001b[2J", "acquiredAt": "2020-01-01T00:00:00Z"}`), 0o644); err != nil {
		t.Fatal(err)
	}
	expect(0, "^[^\x1b]*expired\n$", "status")
	expect(0, "was locked by old", "force-release")
	expect(0, "^unlocked\n$", "status")
}
