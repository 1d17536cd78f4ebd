package schedule

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle/stored"
)

// Each line of a scenario is what happens, and after the arrow how the run must then start to read.
func TestRunScenarios(t *testing.T) {
	for name, c := range map[string]struct {
		options       api.RunOptions
		tasks, script string
	}{
		"tasks land in turn": {tasks: "a b", script: `
			begin → [running: checking the base]
			green → a:implement
			land a → b:implement
			land b → exit 0: nothing more is ready: 2 done`},
		"a red base pays no agent": {tasks: "a", script: `
			begin → [running: checking the base]
			red → exit 3: "test" fails on main before any change`},
		"a task that mends the base needs no green one": {tasks: "a b+mend_base", options: api.RunOptions{Parallel: 2}, script: `
			begin → b:implement
			land b → [running: checking the base]`},
		"a stop stays a stop": {tasks: "a b", options: api.RunOptions{RedBase: true}, script: `
			begin → a:implement
			stop → a:implement [stopping]
			pause → a:implement [paused: paused by the user]
			done a → [paused
			resume → a:checks [stopping]
			land a → exit 0: stopped by the user: 1 done`},
		"stop now interrupts": {tasks: "a", options: api.RunOptions{RedBase: true}, script: `
			begin → a:implement
			stop-now → exit 0: stopped by the user: 0 done`},
		"one lands at a time": {tasks: "a b c", options: api.RunOptions{RedBase: true, Parallel: 2}, script: `
			begin → a:implement b:implement
			done a → a:checks b:implement
			done a → a:review b:implement
			done b → a:review b:checks
			done b → a:review b:review
			done b → a:review b:land
			done a → b:land
			done b → a:land c:implement`},
		"a gate holds up nobody": {tasks: "a+gate b", options: api.RunOptions{RedBase: true}, script: `
			begin → b:implement
			land b → exit 3: nothing more is ready: 1 done, 1 held`},
		"an attended run waits at a gate": {tasks: "a+gate", options: api.RunOptions{RedBase: true, Attended: true}, script: `
			begin → [running: waiting for you]
			approve a → a:implement`},
		"a continuous run waits for tasks": {tasks: "a", options: api.RunOptions{RedBase: true, Continuous: true}, script: `
			begin → a:implement
			drop a → [running: waiting for tasks]`},
		"exclusive tags take turns": {tasks: "a+backend b+backend c", options: api.RunOptions{RedBase: true, Parallel: 3}, script: `
			begin → a:implement c:implement
			land a → c:implement b:implement`},
		"the count of tasks is bounded": {tasks: "a b c", options: api.RunOptions{RedBase: true, Parallel: 3, MaxTasks: 2}, script: `
			begin → a:implement b:implement
			land a → b:implement
			land b → exit 0: reached --max-tasks 2: 2 done`},
		"a hold counts against a run that ends at its limit": {tasks: "a b", options: api.RunOptions{RedBase: true, MaxTasks: 1}, script: `
			begin → a:implement
			crash a → exit 3: reached --max-tasks 1: 0 done, 1 held`},
		"failing alike is named although a later task lands": {tasks: "a b c d e", options: api.RunOptions{RedBase: true, Parallel: 2}, script: `
			begin → a:implement b:implement
			crash b → a:implement c:implement
			crash c → a:implement d:implement
			crash d → a:implement [stopping: tasks keep failing alike
			land a → exit 3: tasks keep failing alike, so the others would too: it is out: 1 done, 3 held`},
		"failing alike pauses an attended run": {tasks: "a b c d", options: api.RunOptions{RedBase: true, Attended: true}, script: `
			begin → a:implement
			crash a → b:implement
			crash b → c:implement
			crash c → [paused: tasks keep failing alike`},
		"a fault of the machine holds no task": {tasks: "a b", options: api.RunOptions{RedBase: true}, script: `
			begin → a:implement
			fault the disk is full → a:implement
			done a → exit 1: the disk is full; mend that`},
		"a fault pauses a continuous run": {tasks: "a", options: api.RunOptions{RedBase: true, Continuous: true}, script: `
			fault the disk is full → [paused: the disk is full]
			fault → [paused
			resume → a:implement`},
		"a limit moves to the fallback, and is then waited out": {tasks: "a", options: api.RunOptions{RedBase: true}, script: `
			begin → a:implement
			limit a → a:implement(second)
			limit a → [running: usage limit until 13:00:00]
			wait → a:implement`},
		"the time is bounded": {tasks: "a", options: api.RunOptions{RedBase: true, Until: now.Add(time.Minute)}, script: `
			begin → a:implement
			wait → exit 0: the run's time is up`},
		"a stale queue starts nothing new": {tasks: "a b", options: api.RunOptions{RedBase: true}, script: `
			begin → a:implement
			stale review first → a:implement
			land a → exit 3: review first: 1 done`},
		"a run hears the forge before its first task and before its end": {tasks: "a", options: api.RunOptions{RedBase: true}, script: `
			ask → [running: waiting for the forge]
			hear → a:implement
			ask → a:implement
			land a → [running: waiting for the forge]
			hear it is down → exit 3: nothing more is ready: 1 done; forge: it is down`},
		"an opened gate waits for a green base": {tasks: "a+gate", options: api.RunOptions{Attended: true}, script: `
			begin → [running: waiting for you]
			approve a → [running: checking the base]
			green → a:implement`},
		"a gated agent gets half of the budget at least": {tasks: "a+gate b c", options: api.RunOptions{RedBase: true, Parallel: 3, USD: 3}, script: `
			pause → [paused
			resume → b:implement($1.50) c:implement($1.50)
			done b → b:checks c:implement($1.50)
			done c → b:checks c:checks
			approve a → a:implement($1.50) b:checks c:checks`},
		"questions are answered one at a time, beside the tasks": {tasks: "a q+directive+question r+directive+question", options: api.RunOptions{RedBase: true}, script: `
			begin → q:answer a:implement
			drop q → r:answer a:implement`},
		"a stop answers no more questions": {tasks: "q+directive+question r+directive+question", script: `
			begin → q:answer
			stop → q:answer [stopping]
			drop q → exit 0: stopped by the user`},
		"three blocked tasks are named": {tasks: "a+waiting b+waiting c+waiting", script: `
			begin → exit 0: nothing more is ready: 0 done, 3 blocked (a +waiting; b +waiting; c +waiting)`},
		"a fourth blocked task is only counted": {tasks: "a+waiting b+waiting c+waiting d+waiting", script: `
			begin → exit 0: nothing more is ready: 0 done, 4 blocked (a +waiting; b +waiting; c +waiting; …)`},
		"a pull request waits without a worker": {tasks: "a b", options: api.RunOptions{RedBase: true}, script: `
			begin → a:implement
			offer a → b:implement
			offer b → exit 0: nothing more is ready: 0 done, 2 pull requests waiting`},
		"an attended run waits for its pull requests": {tasks: "a", options: api.RunOptions{RedBase: true, Attended: true}, script: `
			begin → a:implement
			offer a → [running: waiting for 1 pull request]
			comment a → a:fix`},
		"workers share the budget": {tasks: "a b", options: api.RunOptions{RedBase: true, Parallel: 2, USD: 1}, script: `
			begin → a:implement($0.50) b:implement($0.50)
			done a $0.1 → a:checks b:implement($0.50)
			done a → a:review($0.40) b:implement($0.50)
			done b $0.5 → a:review($0.40) b:checks
			done b → a:review($0.40)
			done a $0.1 → a:land b:review($0.15)
			done b $0.3 → exit 0: the run's budget is spent ($1.00 of $1.00)`},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, c.options, strings.Fields(c.tasks)...).play(c.script)
		})
	}
}

func (s *simulation) play(script string) {
	for line := range strings.Lines(strings.TrimSpace(script)) {
		event, want, _ := strings.Cut(strings.TrimSpace(line), " → ")
		s.do(event)
		// Only a sentence may be cut short: a list of steps must be whole.
		sentence := strings.Contains(want, "[") || strings.HasPrefix(want, "exit")
		if got := s.where(); got != want && (!sentence || !strings.HasPrefix(got, want)) {
			s.fail("want %s", want)
		}
	}
}

func TestRunKeepsItsBoundsInAnyOrderOfEvents(t *testing.T) {
	landed := 0
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 2))
		options := api.RunOptions{Parallel: 1 + random.IntN(4), MaxTasks: random.IntN(2) * 4, USD: float64(random.IntN(3))}
		var tasks []string
		for i := range 7 {
			tasks = append(tasks, fmt.Sprint("t", i, []string{"", "", "+backend", "+gate"}[random.IntN(4)]))
		}
		s := simulate(t, options, tasks...)
		var green, stopped, paused bool
		begun := map[string]bool{}
		s.started = func(job *stored.Job) {
			if first := !begun[job.Task]; !green || paused || first && (stopped || job.Gated) {
				s.fail("seed %d: %s starts, with green %t, paused %t, stopped %t", seed, job.Task, green, paused, stopped)
			}
			begun[job.Task] = true
		}
		for s.do("begin"); s.end == nil; {
			busy := slices.Sorted(maps.Keys(s.world.Busy))
			switch n := random.IntN(100); {
			case n < 3:
				paused = true
				s.do("pause")
			case n < 4:
				stopped, paused = true, false
				s.do("stop")
			case paused && (n < 40 || busy == nil):
				paused = false
				s.do("resume")
			case s.checkingBase:
				green = true
				s.do("green")
			case busy == nil && s.wake.IsZero():
				s.fail("seed %d: it waits for nothing", seed)
			case busy == nil:
				s.do("wait")
			default:
				id := busy[random.IntN(len(busy))]
				verb := []string{"crash", "limit", "done"}[min(random.IntN(20), 2)]
				s.do(fmt.Sprintf("%s %s $%g", verb, s.world.State.Jobs[id].Task, min(s.allowed[id], 0.4*random.Float64())))
			}
			s.keepsBounds(options, len(begun))
		}
		landed += s.world.State.Run.Done
	}
	if landed < 300 {
		t.Fatalf("only %d tasks landed", landed)
	}
}

func (s *simulation) keepsBounds(options api.RunOptions, begun int) {
	promised, landing, exclusive := s.world.State.Run.Usage.USD, 0, 0
	for id, step := range s.world.Busy {
		if promised += s.allowed[id]; step == api.StepLand {
			landing++
		}
		if s.world.Board.Task(s.world.State.Jobs[id].Task).Has("backend") {
			exclusive++
		}
	}
	switch {
	case len(s.world.Busy) > options.Parallel || landing > 1 || exclusive > 1:
		s.fail("too much runs at once")
	case options.MaxTasks > 0 && begun > options.MaxTasks:
		s.fail("it has begun %d tasks", begun)
	case options.USD > 0 && promised > options.USD+0.001:
		s.fail("$%.2f is spent or promised, of $%.2f", promised, options.USD)
	}
}
