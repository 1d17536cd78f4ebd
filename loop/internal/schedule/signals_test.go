package schedule

import (
	"strings"
	"testing"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle"
	"taskwarden/taskw"
)

func TestWhatASignalAnswers(t *testing.T) {
	for signals, want := range map[string]string{
		"pause resume": "the run goes on", "stop resume": "the started tasks go on", "red resume": `"test" fails on main`,
		"hook resume": "the commit hook fails", "stop red resume": `"test" fails`, "red stop resume": `"test" fails`, "stop-now pause": "the run is ending",
	} {
		r, answer := NewRun(api.RunOptions{}, "main"), ""
		for signal := range strings.FieldsSeq(signals) {
			if command := map[string]string{"red": "test", "hook": api.HookCheck}[signal]; command != "" {
				r.Hear(BaseChecked{{Command: command}})
			} else {
				answer, _ = r.Signal(api.Signal(signal))
			}
			if r.TakesWork() != (signals == "pause resume" && signal == "resume") {
				t.Errorf("%s: after %s it takes work: %t", signals, signal, r.TakesWork())
			}
		}
		if !strings.HasPrefix(answer, want) {
			t.Errorf("%s: %q", signals, answer)
		}
	}
	if _, err := NewRun(api.RunOptions{}, "main").Signal("dance"); err == nil {
		t.Error("an unknown signal was taken")
	}
}

func TestTheQueueIsReadOnceMoreBeforeARunEnds(t *testing.T) {
	s := simulate(t, api.RunOptions{})
	if first, second := s.run.Plan(s.world), s.run.Plan(s.world); !first.LookAgain || first.Close || second.LookAgain || !second.Close {
		t.Fatalf("%+v, then %+v", first, second)
	}
}

func TestARunWaitsForItsStepsButNotForARequest(t *testing.T) {
	s := simulate(t, api.RunOptions{})
	s.run.Hear(Halt{Why: "enough"})
	if s.world.Busy = map[int]api.Step{1: "", 2: api.StepChecks}; s.run.Plan(s.world).Close {
		t.Fatal("it closes while a step runs")
	}
	if delete(s.world.Busy, 2); !s.run.Plan(s.world).Close {
		t.Fatal("it waits for a request")
	}
}

func TestARunOfNamedTasks(t *testing.T) {
	s := simulate(t, api.RunOptions{RedBase: true, RuleOf3: true, IDs: []string{"c", "b"}}, "a", "b", "c", "d+waiting")
	s.run.Selection.Keys = []string{"c", "b", "d"}
	s.expect("begin", "c:implement")
	s.run.Hear(Wanted("a"))
	s.expect("drop c", "b:implement")
	s.run.Hear(Returned("c"))
	s.expect("land b", "c:implement")
	s.expect("land c", "a:implement")
	s.expect("land a", "exit 3: nothing more is ready: 3 done, 1 blocked (d +waiting)")
}

func TestANamedTaskThatIsDoneNeedsNobody(t *testing.T) {
	s := simulate(t, api.RunOptions{RedBase: true, IDs: []string{"a"}}, "a")
	s.do("begin")
	s.expect("land a", "exit 0: nothing more is ready: 1 done")
}

func TestHeldWorkGoesOnOnlyOnceItsFilesAreFree(t *testing.T) {
	s := simulate(t, api.RunOptions{RedBase: true, Parallel: 2}, "a", "b")
	s.do("begin")
	s.do("crash a")
	s.do("touch b cart.go")
	held := s.world.State.JobFor("a")
	held.Stat.Files = []string{"cart.go"}
	s.decide(held.ID, cycle.Decided{Decision: api.Decision{Action: api.Retry}})
	s.expect("begin", "b:implement")
	s.expect("land b", "a:implement")
}

func TestAFaultInTheQueueNeedsAPerson(t *testing.T) {
	s := simulate(t, api.RunOptions{}, "a", "b+waiting")
	s.world.Board.Task("a").Blockers, s.world.Board.Warnings = []string{"no spec"}, []string{"no spec"}
	s.expect("begin", "exit 3: nothing more is ready: 0 done, 2 blocked (a no spec; b +waiting)")
}

func TestASweepWaitsForTheWorkersAndThenWorksAlone(t *testing.T) {
	s := simulate(t, api.RunOptions{RedBase: true, Parallel: 2}, "a", "b", "c")
	s.do("begin")
	s.decide(0, cycle.Open{Kind: api.KindSweep})
	s.expect("land a", "b:implement")
	s.expect("land b", ":sweep")
}

func TestAWaitForAnAgentIsAnnouncedOnce(t *testing.T) {
	s := simulate(t, api.RunOptions{RedBase: true}, "a")
	s.do("begin")
	s.endStep(s.world.State.JobFor("a"), cycle.Outage, 0)
	first, second := s.run.Plan(s.world), s.run.Plan(s.world)
	if len(first.Announce) != 1 || first.Announce[0].Text != "waiting: backing off until 12:00:02" || second.Announce != nil {
		t.Fatalf("%+v, then %+v", first, second)
	}
	s.world.State.JobFor("a").NotBefore = now.Add(24 * time.Hour)
	s.expect("begin", "[running: backing off until Mon 2 Mar 12:00]")
}

func (s *simulation) expect(line, want string) {
	s.t.Helper()
	if s.do(line); s.where() != want {
		s.fail("want %s", want)
	}
}

func TestWhichJobsARunHasInHand(t *testing.T) {
	s := simulate(t, api.RunOptions{RedBase: true}, "a", "b+gate", "q+directive+question")
	s.expect("begin", "q:answer a:implement")
	works := func(task string) bool { return s.run.Works(s.world.Board, s.world.State.JobFor(task)) }
	if !works("a") || works("b") || !works("q") {
		t.Errorf("it works a: %t, b: %t, q: %t", works("a"), works("b"), works("q"))
	}
	if s.run.Selection.Keys = []string{"a"}; works("q") {
		t.Error("it works a question that it was not asked to")
	}
	if s.do("drop a"); !s.run.Skips("a") || s.run.Skips("b") {
		t.Error("only the dropped task is to be skipped")
	}
}

func TestReviewersTakeTurns(t *testing.T) {
	s := simulate(t, api.RunOptions{RedBase: true}, "a")
	s.world.Roles.Reviewers, s.policy.MinReviews = [][]string{{"second"}, {"first"}}, 2
	s.expect("begin", "a:implement")
	s.expect("done a", "a:checks")
	s.expect("done a", "a:review(second)")
	s.expect("done a", "a:review")
}

func TestAFailedCommandNeedsAPerson(t *testing.T) {
	for passed, want := range map[bool]string{true: "exit 0", false: "exit 3"} {
		s := simulate(t, api.RunOptions{}, "a")
		s.world.Board.Task("a").Run = "make"
		s.expect("begin", "a:command")
		job := s.world.State.JobFor("a")
		delete(s.world.Busy, job.ID)
		s.decide(job.ID, cycle.CommandRan{Passed: passed})
		if s.settle(); !strings.HasPrefix(s.where(), want) {
			t.Errorf("passed %t: %s", passed, s.where())
		}
	}
}

func TestABaseThatBreaksUnderAJobEndsTheRunAtOnce(t *testing.T) {
	s := simulate(t, api.RunOptions{RedBase: true}, "a")
	s.do("begin")
	s.run.Hear(Blocked{{Command: "test"}})
	if s.settle(); !strings.HasSuffix(s.where(), "--red-base to go on anyway") {
		t.Error(s.where())
	}
}

func TestOnlyAChangeStacksOnAPullRequest(t *testing.T) {
	s := simulate(t, api.RunOptions{RedBase: true}, "a", "b", "c")
	s.world.Board.Task("b").Depends, s.world.Board.Task("c").Depends, s.world.Board.Task("c").Run = []string{"a"}, []string{"a"}, "deploy"
	s.expect("begin", "a:implement")
	s.expect("offer a", "b:implement")
	s.expect("offer b", "exit 0: nothing more is ready: 0 done, 2 pull requests waiting, 1 blocked (c needs a)")
}

func TestATaskWhoseDependencyWasDeletedIsHeldAndNotAlsoBlocked(t *testing.T) {
	s := simulate(t, api.RunOptions{}, "a", "b")
	s.world.Board.Task("a").Depends = []string{"b"}
	s.world.Board.Apply(taskw.Change{UUID: "b", Move: taskw.Delete})
	s.expect("begin", "exit 3: nothing more is ready: 0 done, 1 held for you (see `taskwarden status`)")
}

func TestOnlyWorkThatHasNotBegunWaitsForItsTime(t *testing.T) {
	s := simulate(t, api.RunOptions{RedBase: true, Attended: true}, "a+gate", "b")
	s.expect("begin", "b:implement")
	s.do("crash b")
	s.world.Board.Task("a").Wait, s.world.Board.Task("b").Wait = now.Add(time.Hour), now.Add(time.Hour)
	s.expect("approve a", "[running: waiting for you]")
	s.decide(s.world.State.JobFor("b").ID, cycle.Decided{Decision: api.Decision{Action: api.Retry}})
	s.expect("begin", "b:implement")
}

func TestTheQueueIsReadAgainAfterEachTaskThatALastLookFound(t *testing.T) {
	s := simulate(t, api.RunOptions{RedBase: true})
	s.run.Plan(s.world)
	s.world.Board = pickerOf(taskw.Task{UUID: "a"}).Board
	s.expect("begin", "a:implement")
	job := s.world.State.JobFor("a")
	s.endStep(job, cycle.Failed, 0)
	if !s.run.Plan(s.world).LookAgain {
		t.Error("the run ends without a look")
	}
}
