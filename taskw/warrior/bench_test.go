package warrior

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"taskwarden/taskw"
)

// filled returns a queue of this many tasks, which calls task with no script between.
func filled(b *testing.B, count int) (*scratch, []string) {
	s := newTextScratch(b)
	s.must(os.Remove(s.home + "/bin/task"))
	s.must(os.Symlink(s.program, s.home+"/bin/task"))
	var ids []string
	var data strings.Builder
	for i := range count {
		ids = append(ids, s.NewID(""))
		fmt.Fprintf(&data, `[annotation_1700000001:"files: cart\/total%d.go" description:"Round the totals of cart %d" entry:"1700000000" modified:"1700000001" priority:"M" project:"shop" status:"pending" tags:"agent" tags_agent:"x" uuid:"%s"]`+"\n", i, i, ids[i])
	}
	s.put("data/pending.data", data.String())
	return s, ids
}

func timed(work func()) time.Duration {
	start := time.Now()
	work()
	return time.Since(start)
}

func medianMS(times []time.Duration) float64 {
	slices.Sort(times)
	return times[len(times)/2].Seconds() * 1000
}

// BenchmarkBookkeeping sets a task's read, start and done against the three plain commands.
func BenchmarkBookkeeping(b *testing.B) {
	for count, rounds := range map[int]int{48: 48, 10_000: 5} {
		b.Run(fmt.Sprint(count, "-tasks"), func(b *testing.B) {
			ours, ourIDs := filled(b, count)
			plain, plainIDs := filled(b, count)
			var queue, shell []time.Duration
			for i := range rounds {
				queue = append(queue, timed(func() {
					ours.read()
					ours.apply(taskw.Change{UUID: ourIDs[i], Move: taskw.Start})
					ours.apply(taskw.Change{UUID: ourIDs[i], Move: taskw.Done, Annotate: []string{"landed"}})
				}))
				cmd := exec.Command("sh", "-ec", "task export; task $0 start; task $0 done landed", plainIDs[i])
				cmd.Env = plain.env()
				shell = append(shell, timed(func() { plain.must(cmd.Run()) }))
			}
			b.ReportMetric(medianMS(queue), "queue-ms/task")
			b.ReportMetric(medianMS(shell), "shell-ms/task")
			b.ReportMetric(medianMS(queue)/medianMS(shell), "queue/shell")
		})
	}
}

func BenchmarkNoticingAnEdit(b *testing.B) {
	s, ids := filled(b, 48)
	changed, err := s.Watch(b.Context())
	s.must(err)
	var delays []time.Duration
	for _, id := range ids[:9] {
		s.user(id, "annotate", "hello")
		delays = append(delays, timed(func() {
			for <-changed; !s.task(id).Annotated("hello"); <-changed {
			}
		}))
	}
	b.ReportMetric(medianMS(delays), "ms/edit")
}

func BenchmarkDecode10000(b *testing.B) {
	s, _ := filled(b, 10_000)
	export := s.user("export")
	b.SetBytes(int64(len(export)))
	b.ReportAllocs()
	for b.Loop() {
		_, err := decode(export)
		s.must(err)
	}
}
