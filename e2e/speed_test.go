package e2e_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"taskwarden/e2e/need"
	"taskwarden/e2e/target"
	"taskwarden/loop/api"
)

// instantAgent is scripted, and starts no program but cat.
const instantAgent = `cat >/dev/null
case $TASKWARDEN_PHASE in
review) printf '<!-- AGENT_REVIEW_START -->\n{"verdict": "approve"}\n<!-- AGENT_REVIEW_END -->\n'; exit ;;
implement) echo done >"$TASKWARDEN_TASK.txt" ;;
esac
printf '<!-- AGENT_SUMMARY_START -->\n{"taskId": "%s", "status": "completed"}\n<!-- AGENT_SUMMARY_END -->\n' "$TASKWARDEN_TASK"
`

// shellLoop is the least that any loop must do for the same phases and bookkeeping.
const shellLoop = `set -e
agent() { TASKWARDEN_PHASE=$1 sh "$E2E_ROOT/agent.sh" | grep -q "$2"; }
sh -c 'test ! -e BROKEN'
while task=$(task project:shop +agent +READY export | grep -m1 uuid); do
	id=${task#*'"uuid":"'}; id=${id%%'"'*}
	export TASKWARDEN_TASK=$id
	task "$id" start
	echo "$task" | agent implement completed
	echo "$task" | agent self-review completed
	git add -A
	sh -c 'test ! -e BROKEN'
	diff=$(git diff --cached)
	echo "$task $diff" | agent review approve
	echo "$task $diff" | agent review approve
	git commit -qm Work -m "Task: $id"
	task "$id" done -- "landed as $(git rev-parse HEAD)"
done`

func timed(work func()) time.Duration {
	began := time.Now()
	work()
	return time.Since(began)
}

func middle(times []time.Duration) float64 {
	return float64(slices.Sorted(slices.Values(times))[len(times)/2]) / float64(time.Millisecond)
}

// instantProject has a scripted agent that takes no time, after the given script.
func instantProject(tb testing.TB, before string) *project {
	p := newProject(tb)
	p.write(filepath.Join(p.root, "agent.sh"), before+"\n"+instantAgent)
	return p
}

func BenchmarkTargetLoopAgainstShell(b *testing.B) {
	need.Root(b)
	const tasks, rounds = 48, 5
	for b.Loop() {
		var ours, shell, syncs []time.Duration
		for range rounds {
			p, baseline := instantProject(b, ""), instantProject(b, "")
			p.addMany(tasks, true)
			baseline.addMany(tasks, true)
			shell = append(shell, timed(func() { baseline.output("sh", "-c", shellLoop) }))
			ours = append(ours, timed(func() { mentions(b, p.tw(0, "run").stdout, "trace: eBPF") }))
			same(b, "commits", [2]int{len(p.landed()), len(baseline.landed())}, [2]int{tasks, tasks})
			file, err := os.Create(p.path(".git/fsync"))
			must(b, err)
			for range 20 {
				_, _ = file.WriteString("a line\n")
				syncs = append(syncs, timed(func() { must(b, file.Sync()) }))
			}
			file.Close()
		}
		target.AtMost(b, 2, middle(ours)/middle(shell), "x-shell")
		b.ReportMetric(middle(ours)/tasks, "ms/task")
		b.ReportMetric(middle(shell)/tasks, "shell-ms/task")
		b.ReportMetric(middle(syncs), "fsync-ms")
	}
}

func BenchmarkTargetEightWorkers(b *testing.B) {
	for b.Loop() {
		took := map[string]time.Duration{}
		for _, workers := range []string{"1", "8"} {
			p := instantProject(b, "sleep 1")
			p.addMany(32, false)
			took[workers] = timed(func() { p.tw(0, "run", "--parallel", workers) })
			same(b, "commits", len(p.landed()), 32)
		}
		target.AtLeast(b, 6.5, float64(took["1"])/float64(took["8"]), "x-faster")
		b.ReportMetric(took["8"].Seconds(), "s-on-8")
	}
}

func BenchmarkTargetLandingTrain(b *testing.B) {
	for b.Loop() {
		took := map[string]time.Duration{}
		for _, workers := range []string{"1", "8"} {
			p := instantProject(b, "sleep 0.5")
			p.configure(`checks = ["sleep 2"]`)
			p.addMany(24, false)
			took[workers] = timed(func() { p.tw(0, "run", "--parallel", workers) })
			same(b, "commits", len(p.landed()), 24)
		}
		target.AtLeast(b, 4.5, float64(took["1"])/float64(took["8"]), "x-faster")
		b.ReportMetric(took["8"].Seconds(), "s-on-8")
	}
}

// statusKB reads a size such as VmHWM from /proc.
func statusKB(tb testing.TB, pid int, key string) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	must(tb, err)
	_, rest, _ := strings.Cut(string(status), key+":")
	size, err := strconv.ParseFloat(strings.Fields(rest)[0], 64)
	must(tb, err)
	return size
}

func BenchmarkTargetMemoryUnderFlood(b *testing.B) {
	const (
		noise  = `head -c 150000000 /dev/urandom | base64 `
		result = `{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"t","content":"`
		stream = `echo '{"type":"system","subtype":"init","session_id":"s"}'; %s
			printf '%%s\n' '{"type":"result","subtype":"success","session_id":"s","result":"<!-- AGENT_SUMMARY_START -->\n{\"taskId\": \"'$TASKWARDEN_TASK'\", \"status\": \"completed\"}\n<!-- AGENT_SUMMARY_END -->"}'
			echo done >work.txt; exit`
	)
	for _, flood := range []struct{ name, use, script string }{
		{"text", "command", noise},
		{"one-text-line", "command", noise + "-w 0; echo"},
		{"tool-results", "claude", fmt.Sprintf(stream, noise+`-w 100000 | sed 's|^|`+result+`|; s|$|"}]}}|'`)},
		{"one-json-line", "claude", fmt.Sprintf(stream, `printf %s '`+result+`'; `+noise+`-w 0; echo '"}]}}'`)},
	} {
		b.Run(flood.name, func(b *testing.B) {
			for b.Loop() {
				p := instantProject(b, "if [ $TASKWARDEN_PHASE = implement ]; then "+flood.script+"\nfi")
				p.configure("[agent]\nuse = %q\n[review]\nself = false\nmin = 0", flood.use)
				p.add("Flood")
				run := p.start("run", "--continuous", "--no-debt-sweep")
				run.prints("landed as")
				target.AtMost(b, 63, statusKB(b, run.cmd.Process.Pid, "VmHWM")/1000, "peak-MB")
				b.ReportMetric(statusKB(b, run.cmd.Process.Pid, "RssFile")/1000, "program-and-ring-MB")
				p.tw(0, "stop")
				run.wait()
				p.cleanUp()
			}
		})
	}
}

// Cost per task at ten times the size, against how `task export` and `git status` grow.
func BenchmarkTargetTenTimesTheSize(b *testing.B) {
	measure := func(tasks, files int) (perTask, tools float64) {
		p := instantProject(b, "")
		for i := range files {
			p.write(fmt.Sprintf("src/%d/%d.txt", i/100, i), fmt.Sprintln(i))
		}
		p.git("config", "gc.auto", "0")
		p.commit("README.md", "# large\n")
		p.git("gc", "-q")
		p.addMany(tasks, false)
		var landings []time.Time
		for line := range strings.Lines(p.tw(0, "run", "--json", "--max-tasks", "12").stdout) {
			var event api.Event
			if must(b, json.Unmarshal([]byte(line), &event)); event.Commit != "" {
				landings = append(landings, event.At)
			}
		}
		var gaps, plain []time.Duration
		for i := range landings[1:] {
			gaps = append(gaps, landings[i+1].Sub(landings[i]))
			plain = append(plain, timed(func() { p.task("export"); p.git("status", "--porcelain") }))
		}
		return middle(gaps), middle(plain)
	}
	for b.Loop() {
		small, smallTools := measure(1000, 5000)
		large, largeTools := measure(10_000, 50_000)
		target.AtMost(b, largeTools/smallTools, large/small, "x-growth")
		b.ReportMetric(largeTools/smallTools, "x-growth-of-tools")
		b.ReportMetric(large, "ms/task")
	}
}

// The processor time is that of a whole run with all that it starts, so it has the first full export in it.
func BenchmarkTargetFinishedTasks(b *testing.B) {
	const tasks, finished = 48, 20_000
	measure := func(finished int) time.Duration {
		p := instantProject(b, "")
		p.addMany(tasks, true)
		// This is where Taskwarrior 2.6 keeps them. Importing so many would take minutes.
		var archive strings.Builder
		for i := range finished {
			fmt.Fprintf(&archive, `[annotation_1700000001:"landed" description:"Round the totals of cart %d" end:"1700000002" entry:"1700000000" modified:"1700000002" project:"shop" status:"completed" tags:"agent" uuid:%q]`+"\n", i, uuid.NewString())
		}
		p.write(filepath.Join(p.home, ".task/completed.data"), archive.String())
		same(b, "finished tasks", p.task("status:completed", "count"), strconv.Itoa(finished))
		run := p.start("run")
		same(b, "status", run.wait().exit, 0)
		same(b, "commits", len(p.landed()), tasks)
		return (run.cmd.ProcessState.UserTime() + run.cmd.ProcessState.SystemTime()) / tasks
	}
	for b.Loop() {
		var with, without []time.Duration
		for range 3 {
			with, without = append(with, measure(finished)), append(without, measure(0))
		}
		target.AtMost(b, 2, middle(with)/middle(without), "x-none")
		b.ReportMetric(middle(with), "cpu-ms/task")
	}
}

// The queue is fed as the run goes, so that its pending part stays as long.
func BenchmarkTargetThousandCycles(b *testing.B) {
	for b.Loop() {
		p := instantProject(b, `[ $TASKWARDEN_PHASE = implement ] && wc -c >"$NOTES/prompt"`)
		run := p.start("run", "--continuous", "--no-debt-sweep")
		var first, now [4]float64
		for done := 100; done <= 1000; done += 100 {
			// A wait for the whole hundred would give up on a slow machine.
			ids := p.addMany(100, true)
			for i := 19; i < len(ids); i += 20 {
				run.prints(ids[i][:8] + " landed")
			}
			status := p.status()
			descriptors, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", status.PID))
			must(b, err)
			prompt, _ := strconv.ParseFloat(strings.TrimSpace(p.read(filepath.Join(p.notes, "prompt"))), 64)
			now = [4]float64{statusKB(b, status.PID, "RssAnon") / 1000, float64(status.Goroutines), float64(len(descriptors)), prompt}
			if done == 100 {
				first = now
			}
		}
		for i, unit := range []string{"MB", "goroutines", "descriptors", "prompt-bytes"} {
			b.ReportMetric(first[i], unit+"-at-100")
			b.ReportMetric(now[i], unit+"-at-1000")
		}
		target.AtMost(b, 1.1, now[0]/first[0], "x-memory")
		p.tw(0, "stop")
		run.wait()
	}
}
