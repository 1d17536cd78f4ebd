package cycle

import (
	"fmt"
	"testing"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/taskw"
)

// tell reports an event that is about no job.
func (b *bench) tell(event Event) (facts int) {
	b.t.Helper()
	b.now = b.now.Add(time.Second)
	decided, err := Decide(b.state, Input{At: b.now, Event: event}, b.policy)
	if err != nil {
		b.fail(err.Error())
	}
	for _, fact := range decided {
		stored.Apply(b.state, fact)
	}
	return len(decided)
}

// is compares values as they print.
func is[T any](t *testing.T, what string, got T, want string) {
	t.Helper()
	if text := fmt.Sprint(got); text != want {
		t.Errorf("%s: got %s, want %s", what, text, want)
	}
}

func TestWhichRunsCarryOnWithTheLastOnesSpending(t *testing.T) {
	for name, c := range map[string]struct {
		end           *EndRun
		idle, errand  bool
		after         time.Duration
		carriesOnWith string
	}{
		"after a crash":        {carriesOnWith: "2 1"},
		"after a signal":       {end: &EndRun{Cut: true}, carriesOnWith: "2 1"},
		"after an end":         {end: &EndRun{}, carriesOnWith: "0 0"},
		"a day later":          {after: 24 * time.Hour, carriesOnWith: "0 0"},
		"after no work at all": {idle: true, carriesOnWith: "0 0"},
		"an errand":            {errand: true, carriesOnWith: "0 0"},
	} {
		b := newBench(t, usual)
		b.do(Begin{})
		if b.tell(StartRun{}); !c.idle {
			b.do(Begin{})
		}
		b.do(Spent{USD: 2})
		b.do(FollowUp{Task: taskw.Task{UUID: "more"}, Limit: 2})
		if c.end != nil {
			b.tell(*c.end)
		}
		b.now = b.now.Add(c.after)
		b.tell(StartRun{Errand: c.errand})
		is(t, name, fmt.Sprint(b.state.Run.Usage.USD, b.state.Run.FollowUps), c.carriesOnWith)
	}
}

func TestAnErrandLeavesTheLastRunAsItWas(t *testing.T) {
	b := newBench(t, usual)
	b.tell(StartRun{})
	b.tell(EndRun{Exit: 3, Why: "the night"})
	// The first errand is killed.
	b.tell(StartRun{Errand: true})
	b.tell(StartRun{Errand: true})
	b.tell(EndRun{Why: "the errand"})
	is(t, "the last run", fmt.Sprint(b.state.Run.Why, " ", b.state.Run.Exit, b.state.Before), "the night 3 <nil>")
}

func TestANewRunAsksALimitedAgentAgain(t *testing.T) {
	b := newBench(t, usual)
	b.state.Limits["out"], b.state.Limits["back"] = b.now.Add(time.Hour), b.now
	is(t, "facts", b.tell(StartRun{}), "2")
	is(t, "still limited", b.state.Limits["out"].After(b.now), "false")
}

func TestAFailedPushIsKeptUntilOneGoesThrough(t *testing.T) {
	b := newBench(t, usual)
	b.tell(PushEnded{Branch: "main", Refusal: "denied"})
	is(t, "facts for the same refusal", b.tell(PushEnded{Branch: "main", Refusal: "denied"}), "0")
	b.tell(PushEnded{Branch: "other", Refusal: "down"})
	is(t, "unpushed", b.state.Unpushed, "map[main:denied other:down]")
	b.tell(PushEnded{Branch: "main"})
	is(t, "unpushed", b.state.Unpushed, "map[other:down]")
}

func TestALaterMoveReplacesAnOwedOne(t *testing.T) {
	b := newBench(t, usual)
	owed := func() (writes []string) {
		for _, write := range b.state.Writes {
			writes = append(writes, fmt.Sprint(write.ID, write.Change.UUID, ":", write.Change.Move))
		}
		return writes
	}
	b.tell(Owe{{UUID: "a", Move: taskw.Start}, {UUID: "b", Move: taskw.Reopen}, {UUID: "c", Move: taskw.Reopen}})
	b.tell(Owe{{UUID: "a", Move: taskw.Done}, {UUID: "b", Move: taskw.Start}, {UUID: "c", Move: taskw.Done}, {UUID: "c"}})
	is(t, "owed", owed(), "[1a: 2b:reopen 3c: 4a:done 5b:start 6c:done 7c:]")
	is(t, "since", b.state.Writes[6].Since.Equal(b.now), "true")
	is(t, "facts for nothing settled", b.tell(Settle{}), "0")
	b.tell(Settle{1, 3, 6, 7})
	is(t, "owed", owed(), "[2b:reopen 4a:done 5b:start]")
}

func TestJobsOfOneTaskComeInTurnAndKeepItsLanding(t *testing.T) {
	b := newBench(t, Policy{Attempts: 3})
	is(t, "a second job", b.try(Open{Kind: api.KindChange, Task: &b.task}), "task u has a job already")
	b.do(Prepared{Base: "c", BaseTree: "base", Tree: "base"})
	b.do(Spoke{Note: "mind the gap", Limit: 1})
	b.do(Ran{Tree: "a"})
	b.do(ChecksRan{Checked: stored.Checked{Stat: api.DiffStat{Files: []string{"cart.go"}}}})
	b.do(Completed{Commit: "abc", Branch: "main"})
	is(t, "its agent's notes", b.state.Memories["u"].Notes, "[]")
	is(t, "an event for a closed job", b.try(Begin{}), "job 1 has closed")

	is(t, "facts for an origin of no task", b.tell(About{Checkout: "side"}), "0")
	b.tell(About{Checkout: "side", Tasks: []string{"u"}})
	b.do(Open{Kind: api.KindChange, Task: &b.task, Stuck: &Stuck{Reason: api.HoldReopened}})
	is(t, "the second job", b.state.JobFor("u").Checkout+" "+string(b.state.JobFor("u").Hold.Reason), "side reopened")
	b.do(Decided{Decision: api.Decision{Action: api.Done}})
	last := b.state.Closures["u"]
	is(t, "the closure", fmt.Sprintln(last.Job, last.Earlier, last.Commit, last.Branch, last.Files), "2 [1] abc main [cart.go]\n")
}

func TestJobsTakeTheLowestFreeSlot(t *testing.T) {
	b := newBench(t, usual)
	b.do(Lease{})
	for _, kind := range []api.JobKind{api.KindCommand, api.KindPlan} {
		b.do(Open{Kind: kind})
		b.do(Lease{})
		b.do(Lease{})
	}
	var slots []int
	for _, job := range b.state.Open() {
		slots = append(slots, job.Slot)
	}
	is(t, "slots", slots, "[1 0 2]")
	b.do(Steered{Text: "keep it small"})
	b.do(Decided{Decision: api.Decision{Action: api.Drop}})
	is(t, "the free slot", b.state.FreeSlot(stored.Worker{}), "2")
	is(t, "memories of a job without a task", len(b.state.Memories), "0")
}

func TestAnEditOfAPlanIsMadeFromThePlanThatWaits(t *testing.T) {
	b := newBench(t, usual)
	b.do(Open{Kind: api.KindPlan, Proposal: []taskw.Task{{UUID: "a"}, {UUID: "b"}}})
	shown := b.state.Jobs[2].Hold.Subject
	b.do(Revised{Subject: shown, Tasks: []taskw.Task{{UUID: "b"}}})
	is(t, "the hold", b.state.Jobs[2].Hold.Why, "A plan of 1 task waits: approve to add all of it, or reject it with a reason.")
	is(t, "an edit of the old plan", b.try(Revised{Subject: shown}), "the plan has changed while you edited it; edit it again")
	b.do(Decided{Decision: api.Decision{Action: api.Approve}})
	is(t, "added", fmt.Sprint(len(b.state.Writes), b.state.Writes[0].Change.UUID, b.state.Writes[0].Plan), "1b2")
}

func TestARunningSpanCountsAgainstTheBudget(t *testing.T) {
	b := newBench(t, usual)
	b.do(Begin{})
	is(t, "time", b.job().Spent(b.now.Add(time.Minute)).Time, "1m0s")
}

func TestOnlyAWritersConversationIsKept(t *testing.T) {
	b := newBench(t, Policy{Attempts: 3, MinReviews: 1, MaxReviews: 3})
	b.do(Prepared{Base: "c", BaseTree: "base", Tree: "base"})
	b.do(Conversing{ID: "author"})
	b.do(Ran{Tree: "a"})
	b.do(ChecksRan{})
	b.do(Conversing{ID: "reviewer"})
	is(t, "the session", b.job().Session.ID+b.job().Reviewed(), "author")
	b.do(Ran{Tree: "a", Report: Report{Approved: true}})
	is(t, "the reviewed tree", b.job().Reviewed(), "a")
}

func TestAnAgentHearsOfOnlySoManyEdits(t *testing.T) {
	b := newBench(t, usual)
	b.do(Begin{})
	b.task.Description, b.task.Files, b.task.Criteria = "Work", []string{"a.go"}, []string{"it is fast"}
	for i := range maxEdits + 1 {
		b.task.Spec = fmt.Sprint(i)
		b.do(Edited{b.task})
	}
	is(t, "messages", len(b.job().Messages), fmt.Sprint(maxEdits))
	is(t, "the first", b.job().Messages[0], "The task's text has been edited. Read it again, and make the change fit it:\nWork\nFiles expected to change: a.go\nCriterion: it is fast\n0")
}

func TestADisputeWithoutAReasonIsNoAnswer(t *testing.T) {
	answers := []api.Answer{{Comment: 1, Text: " "}, {Comment: 2, Fixed: true}, {Comment: 3, Text: "it is right"}}
	var given []bool
	for number := 1; number <= 4; number++ {
		_, ok := answerTo(answers, number)
		given = append(given, ok)
	}
	is(t, "answered", given, "[false true true false]")
}

func TestADependencysAccountSaysWhoseWordsItHas(t *testing.T) {
	d := stored.Dependency{Decisions: "use cents", Annotations: "see the wiki"}
	is(t, "the account", d.Account(), "The user decided: use cents\nIts annotations say: see the wiki")
	is(t, "hearsay", d.Hearsay(), "see the wiki")
}

func TestALookThatChangesNothingLeavesTheOrderAsItIs(t *testing.T) {
	b := newBench(t, usual)
	order := b.job().Order()
	b.do(Reconsider{})
	is(t, "the order", b.job().Order(), order)
}
