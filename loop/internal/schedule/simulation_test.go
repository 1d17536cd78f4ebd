package schedule

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle"
	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/taskw"
)

// simulation plays the engine: it carries a Run's plans out against the real cycle, with steps that end when told.
type simulation struct {
	t     *testing.T
	run   *Run
	world World
	// allowed is what each running agent may spend.
	allowed      map[int]float64
	checkingBase bool
	baseOn       stored.Worker
	// told has the warnings that no line of a scenario has asked for yet.
	told  []string
	fault string
	end   *stored.RunEnded
	wake  time.Time
	story []string
	// started is called for each step before it starts.
	started func(*stored.Job)
	// instant does a step if it takes no time.
	instant func(*stored.Job, Start) bool
	policy  cycle.Policy
}

// simulate takes tasks as "name" or "name+tag".
func simulate(t *testing.T, options api.RunOptions, tasks ...string) *simulation {
	var queue []taskw.Task
	for _, task := range tasks {
		words := strings.Split(task, "+")
		queue = append(queue, taskw.Task{UUID: words[0], Description: words[0], Tags: words[1:]})
	}
	options.Parallel = max(options.Parallel, 1)
	f := pickerOf(queue...)
	s := &simulation{t: t, run: NewRun(options, "main"), allowed: map[int]float64{}, started: func(*stored.Job) {}}
	s.world = World{
		Board: f.Board, State: f.State, Now: now, Rules: f.Rules, Busy: map[int]api.Step{},
		Roles: Roles{Worker: []string{"first", "second"}, Reviewers: [][]string{{"first"}}}, Fault: func() string { return s.fault },
	}
	s.policy = cycle.Policy{Attempts: 1, MinReviews: 1, MaxReviews: 3}
	s.instant = func(job *stored.Job, _ Start) bool {
		if job.Step != api.StepStart {
			return false
		}
		s.decide(job.ID, cycle.Prepared{Base: "base", BaseTree: "old", Tree: "old"})
		return true
	}
	s.decide(0, cycle.StartRun{})
	return s
}

func (s *simulation) fail(format string, args ...any) {
	s.t.Helper()
	s.t.Fatalf("%s, after:\n%s", fmt.Sprintf(format, args...), strings.Join(s.story, "\n"))
}

func (s *simulation) decide(id int, event cycle.Event) {
	s.t.Helper()
	state := s.world.State
	facts, err := cycle.Decide(state, cycle.Input{At: s.world.Now, Job: id, Event: event}, s.policy)
	if err != nil {
		s.fail("%T: %v", event, err)
	}
	for _, fact := range facts {
		job := state.Jobs[fact.Job]
		if stored.Apply(state, fact); fact.Owed != nil {
			s.world.Board.Apply(fact.Owed.Change)
		} else if job != nil {
			s.run.Hear(Stored{job, fact})
		}
	}
}

// settle carries out plans until there is nothing to do but wait. A start takes no time.
func (s *simulation) settle() {
	for again := true; again; {
		if s.world.Chores = 0; s.checkingBase {
			s.world.Chores = 1
		}
		plan := s.run.Plan(s.world)
		again, s.wake, s.checkingBase = plan.LookAgain || plan.Open != nil, plan.Wake, s.checkingBase || plan.CheckBase
		if plan.CheckBase {
			s.baseOn = plan.BaseOn
		}
		for _, event := range plan.Announce {
			if event.Kind == api.EventWarning {
				s.told = append(s.told, event.Text)
			}
		}
		for _, pick := range plan.Open {
			s.decide(0, cycle.Open{Kind: KindOf(&pick.Task), Task: &pick.Task, Stuck: pick.Stuck})
		}
		for _, start := range plan.Start {
			job := s.world.State.Jobs[start.Job]
			s.decide(job.ID, cycle.Lease(start.Worker))
			if s.started(job); s.instant(job, start) {
				again = true
				continue
			}
			s.decide(job.ID, cycle.Begin{Agent: start.Agent})
			s.world.Busy[job.ID], s.allowed[job.ID] = job.Step, start.USD
		}
		for _, id := range plan.Void {
			s.decide(id, cycle.Cut{Why: "void"})
			delete(s.world.Busy, id)
			again = true
		}
		if plan.Interrupt != "" && len(s.world.Busy)+s.world.Chores > 0 {
			if plan.Close {
				s.fail("it closes while steps run")
			}
			for id := range s.world.Busy {
				s.decide(id, cycle.Cut{Why: plan.Interrupt})
			}
			clear(s.world.Busy)
			s.checkingBase, again = false, true
		}
		if plan.Close {
			if s.end != nil {
				s.fail("it closes twice")
			}
			s.end = new(s.run.End(s.world))
		}
	}
}

// endStep ends a job's step, well unless there is trouble.
func (s *simulation) endStep(job *stored.Job, trouble cycle.Trouble, usd float64) {
	if _, busy := s.world.Busy[job.ID]; !busy {
		s.fail("%s is not at work", job.Task)
	}
	delete(s.world.Busy, job.ID)
	switch job.Step {
	case api.StepChecks:
		s.decide(job.ID, cycle.ChecksRan{Order: job.Order(), Tree: job.Tree})
	case api.StepLand:
		s.decide(job.ID, cycle.Completed{Commit: "commit", Branch: "main"})
	default:
		s.decide(job.ID, cycle.Ran{
			Order: job.Order(), Text: job.Text, Tree: "new", Agent: job.Span().Agent, Trouble: trouble, Detail: "it is out",
			ResetAt: s.world.Now.Add(time.Hour), Usage: api.Usage{USD: usd}, Report: cycle.Report{Approved: true},
		})
	}
}

// do takes one line of a scenario.
func (s *simulation) do(line string) {
	verb, rest, _ := strings.Cut(line, " ")
	name, amount, _ := strings.Cut(rest, " $")
	usd, _ := strconv.ParseFloat(amount, 64)
	job := s.world.State.JobFor(name)
	switch verb {
	case "begin":
	case "green", "red":
		s.checkingBase = false
		s.run.Hear(BaseChecked(map[string][]api.Check{"red": {{Command: "test"}}}[verb]))
	case "done", "crash", "limit":
		s.endStep(job, map[string]cycle.Trouble{"crash": cycle.Failed, "limit": cycle.Limit}[verb], usd)
	case "land":
		for s.world.State.JobFor(name) != nil {
			s.endStep(job, "", 0)
			s.settle()
		}
	case "approve", "drop":
		delete(s.world.Busy, job.ID)
		s.decide(job.ID, cycle.Decided{Decision: api.Decision{Action: api.Action(verb)}})
	case "touch":
		name, file, _ := strings.Cut(rest, " ")
		s.run.Hear(Touched{s.world.State.JobFor(name).ID, []string{file}})
	case "wait":
		s.world.Now = s.wake
	case "fault":
		s.fault = rest
	case "offer":
		for job.Step != api.StepLand {
			s.endStep(job, "", 0)
			s.settle()
		}
		delete(s.world.Busy, job.ID)
		s.decide(job.ID, cycle.Offering{Branch: name, Commit: "commit", Base: job.Base, Tree: job.Tree})
	case "comment":
		s.decide(job.ID, cycle.Returned{Order: job.Order(), Comments: []api.Comment{{Number: 1}}})
	case "ask":
		s.run.Hear(Expected(s.run.outside.expected + 1))
	case "hear":
		s.run.Hear(Arrived{Round: s.run.outside.expected, Trouble: rest})
	case "lose", "unfit", "serve":
		s.befall(verb, name)
	case "stale":
		s.world.Stale = rest
	default:
		if _, err := s.run.Signal(api.Signal(verb)); err != nil {
			s.fail("%v", err)
		}
	}
	s.settle()
	s.story = append(s.story, line+" → "+s.where())
}

// where gives the running steps and the run's state, or how it has ended.
func (s *simulation) where() string {
	if s.end != nil {
		return fmt.Sprintf("exit %d: %s", s.end.Exit, s.end.Why)
	}
	var words []string
	for _, id := range slices.Sorted(maps.Keys(s.world.Busy)) {
		job := s.world.State.Jobs[id]
		word := job.Task + ":" + string(job.Step)
		if job.Worker.Name != "" {
			word += "@" + job.Worker.Name
		}
		if job.Span().Agent == "second" {
			word += "(second)"
		}
		if usd := s.allowed[id]; usd > 0 {
			word += fmt.Sprintf("($%.2f)", usd)
		}
		words = append(words, word)
	}
	if view := s.run.View(api.Run{}); view.State != api.RunRunning || view.Why != "" {
		words = append(words, strings.TrimSuffix(fmt.Sprintf("[%s: %s", view.State, view.Why), ": ")+"]")
	}
	return strings.Join(words, " ")
}
