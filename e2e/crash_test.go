package e2e_test

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"taskwarden/e2e/need"
	"taskwarden/loop/api"
)

// crashAgent takes every task through a failed check and a review comment. What
// it does depends on the tree alone, so a phase that is run again does the same.
const crashAgent = `case $PHASE in
	implement) echo draft >$TASK.txt; touch BROKEN; summary ;;
	fix) if grep -q 'Comments to answer' "$PROMPT"; then echo final >$TASK.txt; fixed; else rm -f BROKEN; summary; fi ;;
	review) grep -q final $TASK.txt || changes $TASK.txt 1 major "a draft" ;;
	esac`

// crashPhases are the agent's phases of one such task.
const crashPhases = "implement self-review fix review fix review"

type crashSetting struct {
	queue   string
	workers int
}

var crashSettings = []crashSetting{{"taskwarrior", 1}, {"manifest", 1}, {"taskwarrior", 4}, {"manifest", 4}}

func (s crashSetting) String() string { return fmt.Sprintf("%s,%d", s.queue, s.workers) }

// crashing is a project whose supervisor is killed again and again.
type crashing struct {
	*project
	crashSetting
	ids   []string
	kills int
}

func (s crashSetting) project(t *testing.T, tasks int) *crashing {
	c := &crashing{crashSetting: s}
	if s.queue == "manifest" {
		var records []string
		for i := range tasks {
			c.ids = append(c.ids, fmt.Sprint("t", i))
			records = append(records, fmt.Sprintf(`{"id": "t%d", "title": "Task %d", "status": "available"}`, i, i))
		}
		c.project = newManifestProject(t, records...)
	} else {
		c.project = newProject(t)
		c.ids = c.addMany(tasks, false)
	}
	c.agent(crashAgent)
	c.configure("[habits]\nrecur_count = 1000")
	c.write("mine.txt", "uncommitted\n")
	return c
}

// run starts a run that dies at a ledger boundary, or after a time. It reports whether it was killed.
func (c *crashing) run(boundary int, after time.Duration) bool {
	c.tb.Helper()
	cmd := c.command("taskwarden", "run", "--parallel", fmt.Sprint(c.workers))
	cmd.Env = append(cmd.Env, fmt.Sprint("TASKWARDEN_CRASH_AT=", boundary))
	run := launch(c.tb, cmd)
	if after > 0 {
		run.prints("trace: ")
		defer time.AfterFunc(after, func() { run.signal(syscall.SIGKILL) }).Stop()
	}
	r := run.wait()
	if r.exit != 0 && r.exit != 128+int(syscall.SIGKILL) {
		c.tb.Fatalf("after %d kills, status %d:\n%s", c.kills, r.exit, r.all())
	}
	c.quiet()
	if landed := c.landed(); len(slices.Compact(slices.Sorted(slices.Values(landed)))) != len(landed) {
		c.tb.Fatalf("a task has two commits: %v", landed)
	}
	if r.exit != 0 {
		c.kills++
	}
	return r.exit != 0
}

// verify holds a finished queue to the promises.
func (c *crashing) verify() {
	c.tb.Helper()
	same(c.tb, "commits", fmt.Sprint(slices.Sorted(slices.Values(c.landed()))), fmt.Sprint(slices.Sorted(slices.Values(c.ids))))
	same(c.tb, "git status", c.git("status", "--porcelain"), "?? mine.txt")
	same(c.tb, "git fsck", launch(c.tb, c.command("git", "fsck", "--no-dangling", "--strict")).wait(), result{})
	same(c.tb, "the queue", c.status().Counts, api.Counts{Done: len(c.ids)})
	report := twJSON[api.Report](c.project, "report", "--json", "--since", "yesterday")
	same(c.tb, "jobs", len(report.Jobs), len(c.ids))
	for _, job := range report.Jobs {
		var finished []string
		cut := 0
		for _, span := range job.Timeline {
			if strings.Contains(span.Result, "killed") {
				cut++
			} else if span.Agent != "" {
				finished = append(finished, string(span.Step))
			}
		}
		same(c.tb, "what landed", c.git("show", "main:"+job.Task+".txt"), "final")
		same(c.tb, "finished phases", strings.Join(finished, " "), crashPhases)
		if calls := len(strings.Fields(c.phases(job.Task))); calls > len(finished)+cut {
			c.tb.Fatalf("%d agent calls for %d finished and %d killed phases", calls, len(finished), cut)
		}
	}
	must(c.tb, filepath.WalkDir(c.dir, func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".lock") && !strings.Contains(path, "/.git/taskwarden/") {
			return fmt.Errorf("a lock is left: %s", path)
		}
		return err
	}))
}

// With one worker, each boundary gets a project of its own, so that none is
// stepped over. With more, their order differs from run to run, so a project is
// killed again every so many boundaries, from each offset.
func TestKillAtLedgerBoundaries(t *testing.T) {
	t.Parallel()
	const round = 40
	var kills atomic.Int64
	t.Cleanup(func() { t.Logf("%d kills", kills.Load()) })
	for i, setting := range crashSettings {
		t.Run(setting.String(), func(t *testing.T) {
			t.Parallel()
			if (setting.queue == "manifest") != (setting.workers > 1) {
				need.Soak(t)
			}
			first, stride := 1, 1
			if !need.Soaking() {
				first, stride = 30+3*i, round
			}
			for boundary, more := first, true; more && !t.Failed(); boundary += stride {
				more = false
				t.Run(fmt.Sprint(boundary), func(t *testing.T) {
					c := setting.project(t, setting.workers)
					for killed := c.run(boundary, 0); killed && setting.workers > 1; {
						killed = c.run(round+c.kills, 0)
					}
					c.run(0, 0)
					c.verify()
					kills.Add(int64(c.kills))
					more = c.kills > 0 && (setting.workers == 1 || boundary+stride <= round)
				})
			}
		})
	}
}

func TestKillAtRandomMoments(t *testing.T) {
	need.Soak(t)
	t.Parallel()
	need.Program(t, "task") // A round that is skipped counts no kill, and would be tried for ever.
	var kills atomic.Int64
	t.Cleanup(func() { t.Logf("%d kills", kills.Load()) })
	for i, setting := range crashSettings {
		t.Run(setting.String(), func(t *testing.T) {
			t.Parallel()
			const wanted = 100
			for seed, done := uint64(i), 0; done < wanted && !t.Failed(); seed += 10 {
				t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
					random, c := rand.New(rand.NewPCG(seed, 0)), setting.project(t, setting.workers+1)
					// The moments get later, so that a slow machine gets on too.
					for done+c.kills < wanted && c.run(0, time.Duration(1+random.IntN(150+20*c.kills))*time.Millisecond) {
					}
					c.run(0, 0)
					c.verify()
					done += c.kills
					kills.Add(int64(c.kills))
				})
			}
		})
	}
}
