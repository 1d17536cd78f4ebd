package e2e_test

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"taskwarden/e2e/need"
	"taskwarden/e2e/target"
	"taskwarden/tracer"
	"taskwarden/tracer/zfile"
)

func recordedSample(comm string, pid int, path, call string, errno int, count uint64) tracer.Sample {
	key := tracer.Key{Comm: comm, PID: pid, Path: path, Syscall: call, Errno: errno}
	return tracer.Sample{Key: key, Count: count, Time: time.Duration(count) * time.Millisecond, Bytes: 10 * count}
}

// recordedProject has io.zst, with 100 calls on files and a minute's wait on a pipe.
func recordedProject(tb testing.TB) *project {
	p := bareProject(tb)
	wait := tracer.Sample{Key: tracer.Key{Comm: "go", PID: 7, Path: "(pipe)", Kind: tracer.Pipe, Syscall: "read"}, Count: 1, Time: time.Minute}
	recorder, err := tracer.CreateRecording(p.path("io.zst"))
	must(tb, err)
	must(tb, recorder.Write(tracer.Profile{Mode: tracer.EBPF, Samples: []tracer.Sample{
		wait,
		recordedSample("go", 7, p.path("cart/total.go"), "read", 0, 40),
		recordedSample("go", 7, p.path("go.work"), "openat", 2, 20),
		recordedSample("cc", 8, "/tmp/\x1b[2J\n.o", "write", 0, 25),
		recordedSample("cc", 9, "/tmp/\x1b[2J\n.o", "write", 0, 15),
	}}))
	must(tb, recorder.Close())
	return p
}

func TestTraceThenFlame(t *testing.T) {
	t.Parallel()
	need.Root(t)
	p := bareProject(t)
	const name = "a;b\n\x1b[2J<i>\xff"
	p.write(name, strings.Repeat("x", 3000))
	cmd := p.command("taskwarden", "trace", "-o", "io.zst", "sh", "-c", `cat; dd if="$1" of=copy bs=1000 status=none; cat absent; exit 7`, "sh", name)
	cmd.Stdin = strings.NewReader("typed")
	r := launch(t, cmd).wait()
	same(t, "status", r.exit, 7)
	same(t, "stdout", r.stdout, "typed")
	mentions(t, r.stderr, "absent: No such file", "(eBPF)", " 0 lost", "taskwarden flame io.zst")

	folded := func(args ...string) string {
		out := p.tw(0, append([]string{"flame", "io.zst", "--path", "^" + p.dir + "/"}, args...)...).stdout
		return regexp.MustCompile(` \(\d+\);`+p.dir).ReplaceAllString(out, ";.")
	}
	same(t, "bytes", folded("--by", "bytes"), `dd;./a\x3bb\x0a\x1b[2J<i>\xff;read 3000`+"\ndd;./copy;write 3000\n")
	same(t, "writes", folded("--command", "cat,dd", "--syscall", "writ*"), "dd;./copy;write 3\n")
	same(t, "errors", folded("--errors"), "cat;./absent;openat 1\n")

	document := twJSON[struct{ Events []tracer.Event }](p, "flame", "io.zst", "--format", "json", "--command", "sh")
	same(t, "the shell's status", document.Events[len(document.Events)-1].Status, 7)
}

func TestTraceEndsAsItsCommand(t *testing.T) {
	t.Parallel()
	p := recordedProject(t)
	p.env = append(p.env, "TASKWARDEN_TRACE=proc")
	before := p.read("io.zst")
	mentions(t, p.tw(127, "trace", "-o", "io.zst", "--", "no-such-command").stderr, "no such command")
	mentions(t, p.tw(126, "trace", "-o", "io.zst", "--", "./README.md").stderr, "permission denied")
	same(t, "the earlier recording", p.read("io.zst"), before)
	mentions(t, p.tw(1, "trace", "-o", "none/io.zst", "--", "touch", "ran").stderr, "none/io.zst", "-o")
	mentions(t, p.tw(2, "trace", "--errors", "--", "touch", "ran").stderr, "taskwarden flame")
	mentions(t, p.tw(2, "trace", "--live", "--", "touch", "ran").stderr, "needs a terminal")
	mentions(t, p.tw(1, "trace", "-o", "README.md", "--", "touch", "ran").stderr, "README.md exists and is not a recording", "-o")
	same(t, "the command ran", p.exists("ran"), false)
	mentions(t, p.tw(2, "trace").stderr, "name a command")
	mentions(t, p.tw(1, "trace", "-o", "/dev/full", "--", "true").stderr, "incomplete", "no space")
	p.tw(137, "trace", "--", "sh", "-c", "kill -9 $$")
	mentions(t, p.tw(0, "trace", "-o", "-a b.zst", "--", "true").stderr, "taskwarden flame './-a b.zst'")
	same(t, "with tracing off", p.output("sh", "-c", "TASKWARDEN_TRACE=off taskwarden trace true 2>&1 && taskwarden flame taskwarden-io.zst 2>&1"),
		"TASKWARDEN_TRACE=off has turned tracing off.\nRecorded nothing.\ntaskwarden-io.zst holds no calls: TASKWARDEN_TRACE=off had turned tracing off.")
	same(t, "with -q", p.tw(0, "trace", "-q", "--", "true").all(), "")
	same(t, "under nohup", p.output("nohup", "taskwarden", "trace", "sh", "-c", "kill -HUP $$; echo alive"), "alive")

	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		cmd := p.command("env", "--default-signal=INT", "taskwarden", "trace", "--", "sh", "-c", `trap 'exit 9' INT TERM; echo ready; while :; do sleep 0.05; done`)
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		traced := launch(t, cmd)
		traced.prints("ready")
		traced.signal(signal)
		same(t, "status after "+signal.String(), traced.wait().exit, 9)
		messages := p.tw(0, "flame", "taskwarden-io.zst").stderr
		mentions(t, messages, "approximate")
		omits(t, messages, "cut short")
	}
}

func TestRecordingOutlivesAKilledTrace(t *testing.T) {
	t.Parallel()
	need.Root(t)
	p := bareProject(t)
	traced := p.start("trace", "-o", "io.zst", "--", "sh", "-c", "echo 1234 >early; exec sleep 600 >&- 2>&-")
	read := func() result { return p.start("flame", "io.zst", "--by", "bytes").wait() }
	need.Eventually(t, "the write to be recorded", func() bool { return strings.Contains(read().stdout, "/early;write 5") })
	traced.signal(syscall.SIGKILL)
	traced.wait()
	r := read()
	same(t, "status", r.exit, 0)
	mentions(t, r.all(), "/early;write 5", "cut short")
}

func TestFlameExportsAndRefuses(t *testing.T) {
	t.Parallel()
	p := recordedProject(t)
	mentions(t, p.tw(0, "flame", "io.zst", "--by", "time").stderr, "Left out 1m00s of waiting")
	mentions(t, p.tw(0, "flame", "io.zst", "--by", "TIME", "--waits").stdout, "go (7);(pipe);read 60000000000\n")
	same(t, "an empty choice", p.tw(0, "flame", "io.zst", "--command", "rustc").all(), "No call passes the filters.\n")
	for name, start := range map[string]string{"a.SVG": "<?xml", "a.json": `{"version":1`, "a.pb.gz": "\x1f\x8b", "a.txt": "cc (8);"} {
		p.tw(0, "flame", "io.zst", "-o", name)
		same(t, name+" starts with "+start, strings.HasPrefix(p.read(name), start), true)
	}

	mentions(t, p.output("sh", "-c", "cat io.zst io.zst | taskwarden flame -"), "total.go;read 80")

	recording := p.read("io.zst")
	for want, args := range map[string][]string{
		"one recording": {"again.zst"}, "count, time and bytes": {"--by", "size"}, "tui, folded": {"--format", "png"},
		"needs a terminal": {"--format", "tui"}, "regular expression": {"--path", "*.go"}, "would overwrite": {"-o", "./io.zst", "--format", "svg"},
		"no .png files": {"-o", "a.PNG"},
	} {
		mentions(t, p.tw(2, append([]string{"flame", "io.zst"}, args...)...).stderr, want)
	}
	same(t, "the recording", p.read("io.zst"), recording)

	p.write("cut.zst", recording[:len(recording)/2])
	newer, err := zfile.Create(p.path("newer.zst"))
	must(t, err)
	fmt.Fprintln(newer, "taskwarden-io 99")
	must(t, newer.Close())
	for name, want := range map[string]string{
		"none.zst": "no recording", "README.md": "not a taskwarden recording", "a.pb.gz": "not a taskwarden recording",
		"cut.zst": "cut short", "newer.zst": "upgrade", ".git": "is a directory",
	} {
		mentions(t, p.tw(1, "flame", name, "-o", "out.svg").stderr, name, want)
	}
	same(t, "a file was written", p.exists("out.svg"), false)
}

// afterKeys presses keys, and waits for the pane to show want and none of gone.
func (term *terminal) afterKeys(keys, want string, gone ...string) {
	term.p.tb.Helper()
	term.press(strings.Fields(keys)...)
	term.until(fmt.Sprintf("show %q and not %q after %s", want, gone, keys), func(text string) bool {
		for _, part := range gone {
			if strings.Contains(text, part) {
				return false
			}
		}
		return strings.Contains(text, want)
	})
}

func TestFlameKeys(t *testing.T) {
	t.Parallel()
	p := recordedProject(t)
	term := p.terminal(100, 24, "NO_COLOR=1 taskwarden flame io.zst")
	term.shows("io.zst · I/O · by count · 0 lost", "[cc ×2", "[cart/total.go", "[openat ENOENT", "[/tmp/␛[2J .o", "20 probes")
	omits(t, term.tmux("capture-pane", "-p", "-e"), "8;5;")
	term.afterKeys("k Up", "\ngo (7) › . ")
	term.afterKeys("Enter k l", "\ngo (7) › ./go.work ", "cc ×2")
	term.afterKeys("Escape", "[cc ×2")
	term.afterKeys("0 c", "[cc (9)")
	term.afterKeys("e", "errors only", "total.go")
	term.afterKeys("e b", "by time")
	term.afterKeys("W", "[(pipe)", "total.go")
	term.afterKeys("W b", "by bytes")
	term.afterKeys("/ q|TOTAL Enter", "/q|TOTAL 40%")
	term.afterKeys("n", "\ngo (7) › ./cart/total.go ")
	term.afterKeys("0 t", "  ./go.work")
	term.afterKeys("G Enter", "\ngo (7) › ./go.work ", "share")
	term.enter("\x1b[<0;2;21M\x1b[<0;2;21m") // a click on the row of processes
	term.shows("\ncc (8) ")
	term.afterKeys("s", "Saved flame-1.svg")
	mentions(t, p.read("flame-1.svg"), "I/O by bytes", "cc (9)")
	term.afterKeys("?", "split by pid")
	term.afterKeys("x", "[all")
	term.tmux("resize-window", "-x", "30", "-y", "6")
	term.shows("↑]")
	term.afterKeys("q", "[exit 0]", "[all")
}

func TestFlameRestoresTheTerminalAfterASignal(t *testing.T) {
	t.Parallel()
	p := recordedProject(t)
	term := p.terminal(80, 24, `sh -c 'echo $$ >pid; exec taskwarden flame io.zst'`)
	term.shows("cc ×2")
	pid, err := strconv.Atoi(strings.TrimSpace(p.read("pid")))
	must(t, err)
	must(t, syscall.Kill(pid, syscall.SIGTERM))
	term.shows("[exit 143]")
	same(t, "screen and mouse modes", term.tmux("display", "-p", "#{alternate_on} #{mouse_any_flag}"), "0 0")
}

func TestTraceLive(t *testing.T) {
	t.Parallel()
	need.Root(t)
	p := bareProject(t)
	p.write("work.sh", `trap 'echo stopped >&2; exit 5' INT
		for step in first second never; do
			head -c 90000 /dev/zero >$step.bin; echo "wrote $step"
			until [ -e after-$step ]; do sleep 0.05; done
		done`)
	const command = `taskwarden trace --live -o io.zst --by bytes --path '\.bin$' -- sh work.sh`
	term := p.terminal(120, 20, command)
	term.shows("running", "first.bin", "wrote first")
	term.afterKeys("f", "frozen")
	p.write("after-first", "")
	omits(t, term.shows("wrote second"), "second.bin")
	term.afterKeys("f", "second.bin", "frozen")
	term.afterKeys("w", "last seconds", "first.bin")
	term.afterKeys("w C-c", "exit 5")
	term.shows("first.bin", "second.bin")
	term.afterKeys("q", "wrote first\nwrote second\nstopped\n")
	term.shows("[exit 5]")
	mentions(t, p.tw(0, "flame", "io.zst").stdout, "second.bin;write", "work.sh;read")

	term = p.terminal(120, 20, "trap : INT; "+command)
	term.shows("wrote second")
	term.afterKeys("q", "The command goes on")
	p.write("after-second", "")
	term.shows("wrote first\nwrote second\n", "wrote never")
	term.afterKeys("C-c", "[exit 5]")
	mentions(t, p.tw(0, "flame", "io.zst").stdout, "never.bin;write")
}

func TestFlamePaneFollowsAScriptedAgent(t *testing.T) {
	t.Parallel()
	need.Root(t)
	p := newProject(t)
	id := p.add("Fill a file")
	later := p.add("Not started", "depends:"+id)
	p.write(p.home+"/.ssh/id_rsa", "not a key\n")
	p.agent(`[ $PHASE = implement ] && { head -c 9000000 /dev/zero >big.bin; await more; cat ~/.ssh/id_rsa; summary; }`)
	term := p.terminal(150, 40, "taskwarden run")
	term.shows("Fill a file", "I/O · #1 · implement · files", "✎ big.bin", "outside: none")
	term.afterKeys("4 z C", "head -c 9000000 /dev/zero")
	term.afterKeys("v", "by time · 0 lost · whole task")
	term.afterKeys("b t", "./big.bin")
	term.afterKeys("w", "this phase")
	term.afterKeys("w", "last seconds", "./big.bin")
	term.afterKeys("w", "./big.bin")
	p.allow("more")
	term.shows("~/.ssh/id_rsa ⚑")
	term.afterKeys("v", "⚑ ~/.ssh/id_rsa")
	term.afterKeys("s", "Saved flame-1.svg")
	mentions(t, p.read("flame-1.svg"), "big.bin", "⚑ all")

	mentions(t, p.tw(0, "flame", id, "--by", "bytes").stdout, "/big.bin;write 9000000\n")
	mentions(t, p.tw(1, "flame", "99").stderr, "no recording 99", "Nor is it a task")
	mentions(t, p.tw(2, "flame", later).stderr, "not been worked on")
	alone := p.terminal(100, 20, "taskwarden flame "+id)
	alone.shows("Fill a file · I/O", "✎ big.bin")
	alone.afterKeys("v b", "big.bin", "✎")
	alone.afterKeys("q", "[exit 0]")
}

// BenchmarkTargetMillionPathGraphs measures the peak memory of each output, for a recording of a million paths.
func BenchmarkTargetMillionPathGraphs(b *testing.B) {
	const paths, batch = 1_000_000, 1000
	p := bareProject(b)
	recorder, err := tracer.CreateRecording(p.path("io.zst"))
	must(b, err)
	for folder := range paths / batch {
		bucket := tracer.Profile{Mode: tracer.EBPF}
		for file := range batch {
			path := fmt.Sprintf("%s/node_modules/package%d/lib/file%d.js", p.dir, folder, file)
			bucket.Samples = append(bucket.Samples, recordedSample("node", 7, path, "read", 0, 1))
		}
		must(b, recorder.Write(bucket))
	}
	must(b, recorder.Close())
	peak := func() int64 {
		status, err := os.ReadFile("/proc/" + strings.TrimSpace(p.read("pid")) + "/status")
		must(b, err)
		kibibytes, err := strconv.ParseInt(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindStringSubmatch(string(status))[1], 10, 64)
		must(b, err)
		return kibibytes
	}
	p.write("flood.sh", fmt.Sprintf("seq -f node_modules/package/lib/file%%.0f.js %d | xargs rm -f", paths))
	report := func(format string, kibibytes int64) {
		target.AtMost(b, 150, float64(kibibytes<<10)/1e6, format+"-MB")
	}
	for b.Loop() {
		for _, format := range []string{"folded", "svg", "pprof", "json"} {
			export := p.start("flame", "io.zst", "--format", format, "-o", format)
			same(b, "status", export.wait().exit, 0)
			report(format, export.cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
		}
		term := p.terminal(120, 30, `sh -c 'echo $$ >pid; exec taskwarden flame io.zst'`)
		term.shows("1.0M calls", "(other)")
		term.afterKeys("b t", "89%")
		report("tui", peak())

		// Removals count as changes, for which the graph has the most room.
		need.Root(b)
		term = p.terminal(120, 30, `sh -c 'echo $$ >pid; exec taskwarden trace --live -o live.zst sh flood.sh'`)
		term.shows("exit 0", "(other)")
		term.afterKeys("b t", "share")
		report("live", peak())
	}
}
