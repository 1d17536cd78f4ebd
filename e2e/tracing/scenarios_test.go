package tracing_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/sys/unix"

	"taskwarden/bpf"
	"taskwarden/tracer"
)

func listScenarios(t *testing.T) string {
	list, err := exec.Command(workload(t)).Output()
	check(t, err)
	return string(list)
}

// Each scenario in testdata/workload states its whole trace.
func TestScenarios(t *testing.T) {
	kernel := openEBPF(t)
	for line := range strings.Lines(listScenarios(t)) {
		name, expected, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		t.Run(name, func(t *testing.T) {
			cmd := scenario(t, name)
			want := []string{"execve WORKLOAD"}
			if strings.Contains(expected, want[0]) {
				want, expected = nil, strings.Replace(expected, want[0], want[0]+" x2", 1)
			}
			if expected != "" {
				want = append(want, strings.Split(expected, "; ")...)
			}
			got := describe(trace(t, kernel, cmd), strings.NewReplacer(cmd.Dir, ".", workload(t), "WORKLOAD"))
			if diff := cmp.Diff(want, got, cmpopts.SortSlices(strings.Compare)); diff != "" {
				t.Errorf("-want +got:\n%s", diff)
			}
		})
	}
}

func TestEveryTracedSyscallHasAScenario(t *testing.T) {
	words := strings.Fields(listScenarios(t))
	for number := range 1024 {
		if name := bpf.SyscallName(number); !strings.HasPrefix(name, "syscall_") && !slices.Contains(words, name) {
			t.Errorf("no scenario expects %s", name)
		}
	}
}

// scenario sets up the folder and descriptors that workload.h describes.
func scenario(t *testing.T, args ...string) *exec.Cmd {
	cmd := command(scratch(t), append([]string{workload(t)}, args...)...)
	at := func(name string) string { return filepath.Join(cmd.Dir, name) }
	check(t, errors.Join(
		os.Mkdir(at("dir"), 0o755), os.Mkdir(at("empty"), 0o755), os.Symlink("old", at("link")),
		os.WriteFile(at("old"), []byte("0123456789"), 0o644), os.WriteFile(at("out"), nil, 0o644),
		os.WriteFile(at("dir/inner"), []byte("inner"), 0o644),
	))
	for _, name := range []string{"old", "dir", "out"} {
		flag := os.O_RDWR
		if name == "dir" {
			flag = os.O_RDONLY
		}
		file, err := os.OpenFile(at(name), flag, 0)
		check(t, err)
		t.Cleanup(func() { file.Close() })
		cmd.ExtraFiles = append(cmd.ExtraFiles, file)
	}
	return cmd
}

var kindNames = map[tracer.Kind]string{
	tracer.Pipe: "pipe", tracer.Socket: "socket", tracer.Terminal: "terminal", tracer.Anonymous: "label", tracer.Other: "other",
}

// describe adds up over processes, into lines of the forms
//
//	SYSCALL PATH|<KIND LABEL> [-> TARGET] [ERRNO] [writes] [nB] [xN]
//	peer ADDRESS [ERRNO]
func describe(p tracer.Profile, shorten *strings.Replacer) (lines []string) {
	var merged tracer.Totals
	for _, sample := range p.Samples {
		sample.PID, sample.Comm = 0, ""
		if sample.Path != "/proc/self/exe" { // The C library reads this link as it starts.
			merged.Add(tracer.Profile{Samples: []tracer.Sample{sample}})
		}
	}
	for _, s := range merged.Profile().Samples {
		quoted := strconv.Quote(shorten.Replace(s.Path))
		path := quoted[1 : len(quoted)-1]
		if s.Kind != tracer.File {
			path = fmt.Sprintf("<%s %s>", kindNames[s.Kind], path)
		}
		lines = append(lines, s.Syscall+" "+path+when(s.Target != "", "-> "+shorten.Replace(s.Target))+errnoName(s.Errno)+
			when(s.Writes, "writes")+when(s.Bytes > 0, fmt.Sprint(s.Bytes, "B"))+when(s.Count != 1, fmt.Sprint("x", s.Count)))
	}
	for _, event := range events(p, tracer.Connect) {
		lines = append(lines, "peer "+shorten.Replace(event.Address)+errnoName(event.Errno))
	}
	return lines
}

func errnoName(errno int) string { return when(errno != 0, unix.ErrnoName(syscall.Errno(errno))) }

func when(shown bool, word string) string {
	if !shown {
		return ""
	}
	return " " + word
}
