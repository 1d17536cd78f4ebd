package tracing_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"taskwarden/bpf"
	"taskwarden/e2e/need"
)

// tracedSyscalls lists the names of all that the tracer follows.
func tracedSyscalls() (names []string) {
	for number := range 1024 {
		if name := bpf.SyscallName(number); !strings.HasPrefix(name, "syscall_") {
			names = append(names, name)
		}
	}
	return names
}

var straceLine = regexp.MustCompile(`^(\w+)\(.*\) += (?:-1 (E\w+))?`)

// straceCounts counts a command's calls by syscall and errno.
func straceCounts(t *testing.T, cmd *exec.Cmd) map[string]uint64 {
	logs := t.TempDir()
	// With "?", strace passes over a name that it is too old to know.
	args := []string{"-ff", "-o", logs + "/log", "-s", "0", "-e", "trace=?" + strings.Join(tracedSyscalls(), ",?")}
	strace := exec.Command(need.Program(t, "strace"), append(args, cmd.Args...)...)
	strace.Dir, strace.Env, strace.Stderr = cmd.Dir, cmd.Env, t.Output()
	check(t, strace.Run())
	counts := map[string]uint64{}
	files, _ := filepath.Glob(logs + "/*")
	for _, file := range files {
		log, err := os.ReadFile(file)
		check(t, err)
		for line := range strings.Lines(string(log)) {
			if call := straceLine.FindStringSubmatch(line); call != nil && !strings.Contains(line, "MAP_ANONYMOUS") {
				counts[strings.TrimSpace(call[1]+" "+call[2])]++
			}
		}
	}
	return counts
}

func TestCountsEqualThoseOfStrace(t *testing.T) {
	kernel, dir := openEBPF(t), scratch(t)
	for i := range 200 {
		file := filepath.Join(dir, "tree", fmt.Sprint(i%7), fmt.Sprint(i%3), fmt.Sprint("file", i))
		check(t, os.MkdirAll(filepath.Dir(file), 0o755))
		check(t, os.WriteFile(file, []byte(strings.Repeat("line\n", i*20)), 0o644))
		// git looks once more at a file that is as new as its index.
		check(t, os.Chtimes(file, time.Time{}, time.Unix(1e9, 0)))
	}
	for name, script := range map[string]string{
		"cp":  "cp -r ../tree copy",
		"tar": "tar -cf all.tar -C .. tree && tar -xf all.tar",
		"git": "git init -q && git --work-tree ../tree add . && git -c maintenance.auto=false -c user.name=Test -c user.email=test@example.com commit -qm all && git fsck",
	} {
		t.Run(name, func(t *testing.T) {
			need.Program(t, name)
			fresh := func(folder string) *exec.Cmd {
				cmd := command(filepath.Join(dir, name+folder), "/bin/sh", "-c", script)
				check(t, os.Mkdir(cmd.Dir, 0o755))
				// A fixed date gives the commit a fixed name, and so a fixed folder.
				cmd.Env = []string{
					"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "PWD=" + cmd.Dir, "GIT_CONFIG_NOSYSTEM=1",
					"GIT_AUTHOR_DATE=1700000000 +0000", "GIT_COMMITTER_DATE=1700000000 +0000",
				}
				return cmd
			}
			got := map[string]uint64{}
			for _, sample := range trace(t, kernel, fresh("1")).Samples {
				got[sample.Syscall+errnoName(sample.Errno)] += sample.Count
			}
			want := straceCounts(t, fresh("2"))
			if diff := cmp.Diff(want, got); diff != "" || want["close"] < 200 {
				t.Errorf("-strace +ours:\n%s", diff)
			}
		})
	}
}
