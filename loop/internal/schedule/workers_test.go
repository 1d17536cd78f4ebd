package schedule

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle"
	"taskwarden/loop/internal/cycle/stored"
)

// onWorkers takes them as "name" or "name*slots". The one named "here" is this machine.
func onWorkers(t *testing.T, options api.RunOptions, workers, tasks string) *simulation {
	var all []Worker
	slots := 0
	for word := range strings.FieldsSeq(workers) {
		name, size, _ := strings.Cut(word, "*")
		n, _ := strconv.Atoi(size)
		all, slots = append(all, Worker{stored.Worker{Name: name, Remote: name != "here"}, max(n, 1)}), slots+max(n, 1)
	}
	if options.Parallel == 0 {
		options.Parallel = slots
	}
	s := simulate(t, options, strings.Fields(tasks)...)
	s.run.Workers = all
	return s
}

// befall has a worker serve an agent, or end all of its steps: by a broken link, or by a fault that lasts.
func (s *simulation) befall(verb, worker string) {
	if verb == "serve" {
		s.run.Hear(WorkerServed{worker, s.world.Now})
		return
	}
	failure := WorkerFailed{Worker: worker, At: s.world.Now, Why: map[string]string{"lose": "cut", "unfit": "no agent"}[verb], Lasting: verb == "unfit"}
	if s.checkingBase && s.baseOn.Name == worker {
		s.checkingBase = false
		s.run.Hear(failure)
	}
	for _, id := range slices.Sorted(maps.Keys(s.world.Busy)) {
		if failure.Job = id; s.world.State.Jobs[id].Worker.Name == worker {
			delete(s.world.Busy, id)
			s.run.Hear(failure)
			s.decide(id, cycle.Lost{Why: failure.Why})
		}
	}
}

// A task has one attempt here, so each that goes on has spent none.
func TestWorkerScenarios(t *testing.T) {
	red := api.RunOptions{RedBase: true}
	for name, c := range map[string]struct {
		options                      api.RunOptions
		workers, tasks, script, told string
	}{
		"tasks spread by slots, and stay": {options: red, workers: "x*2 y", tasks: "a b c d", script: `
			begin → a:implement@x b:implement@y c:implement@x
			done b → a:implement@x b:checks@y c:implement@x
			land b → a:implement@x c:implement@x d:implement@y`},
		"--parallel is the lower bound": {options: api.RunOptions{RedBase: true, Parallel: 1}, workers: "x y", tasks: "a b", script: `
			begin → a:implement@x`},
		"slots bound a higher --parallel": {options: api.RunOptions{RedBase: true, Parallel: 9}, workers: "x here", tasks: "a b c", script: `
			begin → a:implement@x b:implement@here`},
		"a lost job goes on elsewhere, when a slot is free": {options: red, workers: "x y", tasks: "a b", told: "x has failed: cut", script: `
			begin → a:implement@x b:implement@y
			done a → a:checks@x b:implement@y
			lose x → b:implement@y
			done b → a:checks@y
			done a → a:review@y
			wait → a:review@y b:checks@x`},
		"one broken link is one failure": {options: red, workers: "x*6", tasks: "a b c d e f", told: "x has failed: cut", script: `
			begin → a:implement@x b:implement@x c:implement@x d:implement@x e:implement@x f:implement@x
			lose x → [running: waiting for a worker]
			wait → a:implement@x b:implement@x c:implement@x d:implement@x e:implement@x f:implement@x`},
		"a gated agent is not run again unasked": {options: red, workers: "x y", tasks: "a+gate b", told: "y has failed: cut", script: `
			begin → b:implement@x
			approve a → a:implement@y b:implement@x
			lose y → b:implement@x
			land b → exit 3: nothing more is ready: 1 done, 1 held`},
		"a gated task's checks are": {options: api.RunOptions{RedBase: true, Attended: true}, workers: "x y", tasks: "a+gate", told: "x has failed: cut", script: `
			begin → [running: waiting for you]
			approve a → a:implement@x
			done a → a:checks@x
			lose x → a:checks@y`},
		"a worker that keeps failing is set aside": {options: red, workers: "x", tasks: "a", told: strings.Repeat("x has failed: cut|", 4) + "x is set aside: cut", script: `
			begin → a:implement@x` + strings.Repeat(`
			lose x → [running: waiting for a worker]
			wait → a:implement@x`, 4) + `
			lose x → exit 1: the worker x is set aside: cut; mend that`},
		"one that serves between failures is not, but a job that keeps losing it is held": {options: red, workers: "x", tasks: "a", told: strings.Repeat("x has failed: cut|", 9) + "x has failed: cut", script: `
			begin → a:implement@x` + strings.Repeat(`
			lose x → [running: waiting for a worker]
			serve x → a:implement@x`, 9) + `
			lose x → exit 3: nothing more is ready: 0 done, 1 held`},
		"one that is set aside is tried again later": {options: red, workers: "x y", tasks: "a b c", told: "x is set aside: no agent|x works again", script: `
			begin → a:implement@x b:implement@y
			unfit x → b:implement@y
			serve x → b:implement@y
			wait → a:implement@x b:implement@y
			unfit x → b:implement@y
			wait → a:implement@x b:implement@y
			serve x → a:implement@x b:implement@y`},
		"the base is checked on the next worker": {workers: "x y", tasks: "a b", told: "x is set aside: no agent", script: `
			begin → [running: checking the base]
			unfit x → [running: checking the base]
			green → a:implement@y
			land a → b:implement@y
			land b → exit 0: nothing more is ready: 2 done`},
		"with none for the base, the run says why": {workers: "x y", tasks: "a", told: "x is set aside: no agent|y is set aside: no agent", script: `
			begin → [running: checking the base]
			unfit x → [running: checking the base]
			unfit y → exit 1: the worker x is set aside: no agent; the worker y is set aside: no agent; mend that`},
		"a continuous run waits for them, or for resume": {options: api.RunOptions{RedBase: true, Continuous: true}, workers: "x", tasks: "a", told: "x is set aside: no agent", script: `
			begin → a:implement@x
			unfit x → [running: waiting for a worker]
			wait → a:implement@x
			unfit x → [running: waiting for a worker]
			resume → a:implement@x`},
		"a question takes no slot": {options: red, workers: "x", tasks: "a q+directive+question", script: `
			begin → q:answer@x a:implement@x`},
	} {
		t.Run(name, func(t *testing.T) {
			s := onWorkers(t, c.options, c.workers, c.tasks)
			s.play(c.script)
			if told := strings.ReplaceAll(strings.Join(s.told, "|"), "the worker ", ""); told != c.told {
				s.fail("it told %q, and not %q", told, c.told)
			}
		})
	}
}

func TestEveryTaskLandsWhileWorkersComeAndGo(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 3))
		s := onWorkers(t, api.RunOptions{RedBase: true}, fmt.Sprintf("x*%d y*%d z", 1+random.IntN(3), 1+random.IntN(3)), "a b c d e f g")
		for s.do("begin"); s.end == nil; {
			busy := slices.Sorted(maps.Keys(s.world.Busy))
			switch n := random.IntN(20); {
			case busy == nil && s.wake.IsZero():
				s.fail("seed %d: it waits for nothing", seed)
			case busy == nil || n == 0 && !s.wake.IsZero():
				s.do("wait")
			case n < 4:
				s.do([]string{"lose x", "lose y", "unfit x", "serve y"}[n])
			default:
				s.do("done " + s.world.State.Jobs[busy[random.IntN(len(busy))]].Task)
			}
			steps, slots := map[string]int{}, map[string]bool{}
			for _, job := range s.world.State.Jobs {
				if place := fmt.Sprint(job.Worker, job.Slot); job.Slot != 0 && slots[place] {
					s.fail("seed %d: two jobs have %s", seed, place)
				} else if slots[place] = true; s.world.Busy[job.ID] != "" {
					steps[job.Worker.Name]++
				}
			}
			if i := slices.IndexFunc(s.run.Workers, func(w Worker) bool { return steps[w.Name] > w.Slots }); i >= 0 {
				s.fail("seed %d: too much runs on %s", seed, s.run.Workers[i].Name)
			}
		}
		if s.end.Exit != 0 || s.world.State.Run.Done != 7 {
			s.fail("seed %d: not all have landed", seed)
		}
	}
}

func TestAJobThatMovesTakesOnlyItsTree(t *testing.T) {
	s := onWorkers(t, api.RunOptions{RedBase: true}, "x y", "a")
	s.play("begin → a:implement@x")
	s.decide(1, cycle.Conversing{Agent: "first", ID: "talk"})
	s.started = func(job *stored.Job) {
		if job.Dirty || job.Placed != "" || job.Session.ID != "" || job.Tree != "old" {
			s.fail("it has come with %+v", job)
		}
	}
	s.play("lose x → a:implement@y")
}
