package cycle

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/taskw"
)

// TestScenarios plays the files of testdata, whose README.md gives their form.
func TestScenarios(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.txt")
	if len(files) == 0 {
		t.Fatal("there are no scenarios")
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for scenario := range strings.SplitSeq(strings.TrimSpace(string(text)), "\n\n") {
			lines := strings.Split(scenario, "\n")
			name, settings, _ := strings.Cut(strings.TrimPrefix(lines[0], "# "), " | ")
			t.Run(name, func(t *testing.T) {
				p := newPlay(t, strings.Fields(settings))
				for _, line := range lines[1:] {
					p.line(line)
				}
			})
		}
	}
}

// words are those of one event, or of a scenario's settings.
type words []string

func (w words) has(word string) bool { return slices.Contains(w, word) }

// of returns the value of key=value, or "".
func (w words) of(key string) string {
	for _, word := range w {
		if value, found := strings.CutPrefix(word, key+"="); found {
			return value
		}
	}
	return ""
}

func (w words) number(key string, otherwise int) int {
	if n, err := strconv.Atoi(w.of(key)); err == nil {
		return n
	}
	return otherwise
}

func (w words) list(key string) []string {
	return strings.FieldsFunc(w.of(key), func(r rune) bool { return r == '+' })
}

type play struct {
	*bench
	// shown is the subject of the hold that the user last looked at.
	shown string
}

func newPlay(t *testing.T, w words) *play {
	policy := Policy{
		Attempts: w.number("attempts", 3), MinReviews: w.number("reviews", 2), MaxReviews: w.number("max", 5), SelfReview: w.has("self"), Strict: w.has("strict"),
		Budget: stored.Spending{USD: float64(w.number("usd", 0)), Tokens: int64(w.number("tokens", 0)), Time: time.Duration(w.number("minutes", 0)) * time.Minute},
	}
	b := &bench{t: t, policy: policy, state: stored.NewState(), task: taskw.Task{UUID: "u", Description: "Work", Tags: w.list("tags")}, now: time.Unix(1e9, 0).UTC()}
	open := Open{Kind: api.JobKind(cmp.Or(w.of("kind"), string(api.KindChange))), Task: &b.task}
	open.Background.Dependencies = make([]stored.Dependency, w.number("needs", 0))
	switch open.Kind {
	case api.KindRevert:
		open.Task, open.Undoes = nil, &stored.Undoing{Task: "u", Reason: w.of("because")}
	case api.KindPlan, api.KindSweep:
		open.Task = nil
	}
	b.do(open)
	return &play{bench: b}
}

func (p *play) line(line string) {
	p.t.Helper()
	events, wanted, _ := strings.Cut(line, " → ")
	var refusal error
	var before int
	for text := range strings.SplitSeq(events, ", ") {
		if refusal != nil {
			p.fail(refusal.Error())
		}
		w := words(strings.Fields(text))
		for range w.number("times", 1) {
			before = len(p.facts)
			refusal = p.try(p.event(w))
		}
	}
	where, more, _ := strings.Cut(wanted, ", ")
	if refusal != nil && more == "" || where != p.where() {
		p.fail(fmt.Sprintf("want %q (refusal: %v)", line, refusal))
	}
	seen := p.effects(p.facts[before:], refusal)
	for want := range strings.SplitSeq(more, ", ") {
		if text, absent := strings.CutPrefix(want, "not "); want != "" && absent == slices.ContainsFunc(seen, func(s string) bool { return strings.Contains(s+";", text) }) {
			p.fail(fmt.Sprintf("want %q, and there is %q", want, seen))
		}
	}
}

// effects says in words what else a line has done, and how things stand.
func (p *play) effects(facts []stored.Fact, refusal error) (seen []string) {
	say := func(format string, args ...any) { seen = append(seen, fmt.Sprintf(format, args...)) }
	if refusal != nil {
		say("refused: %v", refusal)
	}
	for _, f := range facts {
		switch {
		case f.Owed != nil && f.Owed.Change.Create != nil:
			say("adds %s%s", f.Owed.Change.UUID, strings.Join(append([]string{""}, f.Owed.Change.Create.Tags...), " +"))
		case f.Owed != nil:
			say("owes %s%s", f.Owed.Change.Move, strings.Join(append([]string{""}, f.Owed.Change.AddTags...), " +"))
			say("depends on %s", strings.Join(f.Owed.Change.AddDepends, "+"))
			say("annotates %s", strings.ReplaceAll(strings.Join(f.Owed.Change.Annotate, "; annotates "), taskw.OwnPrefix, ""))
		case f.Limited != nil:
			say("limited for %s", f.Limited.Until.Sub(p.now))
		case f.Approved != nil:
			say("witnessed %s", f.Approved.Reason)
		case f.Closed != nil:
			say("%s: %s", f.Closed.Outcome, f.Closed.Why)
		case f.Ended != nil:
			say("ended %s: %s", map[bool]string{true: "badly", false: "well"}[f.Ended.Failed], f.Ended.Result)
		case f.Summed != nil:
			say("sums up %s", f.Summed.Notes)
		case f.Correction != "":
			say("corrects")
		}
	}
	say("streak %d; done %d; run usd %v; reverted %v", p.state.Run.Streak, p.state.Run.Done, p.state.Run.Usage.USD, p.state.Closures["u"].Reverted)
	if j := p.job(); j != nil {
		say("tree %s; base %s; commit %s; notes %s; session %s; messages %d; open %d; lands %v; dirty %v; behind %v; decisions %d",
			j.Tree, j.Base, j.Commit, j.Notes, j.Session.ID, len(j.Messages), len(j.Unanswered()), j.Landing, j.Dirty, j.Behind, len(p.state.MemoryOf(j).Decisions))
		say("findings %d; needs %d; worked %s", len(j.Findings), len(j.Background.Dependencies), j.Worked())
		if j.Pull != nil {
			say("pull %s", j.Pull.State)
		}
		if j.NotBefore.After(p.now) {
			say("waits %s", j.NotBefore.Sub(p.now))
		}
		if j.Hold != nil {
			say("offers %s; why %s", strings.Trim(fmt.Sprint(j.Hold.Actions), "[]"), j.Hold.Why)
		}
	}
	return seen
}

func findings(w words) (found []api.Finding) {
	for _, policy := range []api.Policy{api.PolicyGate, api.PolicyStop, api.PolicyNote} {
		for _, text := range w.list(string(policy)) {
			found = append(found, api.Finding{Policy: policy, Text: text})
		}
	}
	return found
}

func (p *play) event(w words) Event {
	j, arg := p.job(), append(w, "")[1]
	switch w[0] {
	case "start":
		p.do(Lease{})
		return Prepared{Branch: "main", Base: "c1", BaseTree: "base", Tree: cmp.Or(w.of("tree"), "base"), Conflicts: w.list("conflicts")}
	case "write", "approves", "objects", "trouble", "reads":
		p.do(Begin{Agent: "agent"})
		return p.ran(w)
	case "green", "red":
		p.do(Begin{})
		check := api.Check{Command: "test", Passed: w[0] == "green", Excerpt: w.of("says"), Flaky: w.has("flaky")}
		return ChecksRan{List: p.policy.Checks, Checked: stored.Checked{Checks: []api.Check{check}}, Found: stored.Found{Traced: j.Traced, Diffed: findings(w)}, Restored: true}
	case "rewrite":
		return Rewritten{Order: j.Order(), Command: "fmt", From: cmp.Or(w.of("from"), j.Tree), To: arg}
	case "base-fails":
		return BaseAtFault{Why: "so does the base"}
	case "rebase":
		return Rebased{Base: cmp.Or(w.of("base"), j.Base+"+"), BaseTree: j.BaseTree, Tree: arg, Conflicts: w.list("conflicts"), Follows: stored.Ahead{Job: w.number("follows", 0)}}
	case "hook":
		return HookRefused{Check: api.Check{Command: "hook"}, Tree: w.of("tree")}
	case "commit":
		return Committing{Commit: "abc"}
	case "clear":
		return Clear{}
	case "landed":
		return Completed{Commit: j.Commit, Branch: "main"}
	case "offer":
		return Offering{Branch: "own", Commit: "of " + j.Tree, Base: cmp.Or(w.of("base"), j.Base), Tree: cmp.Or(w.of("tree"), j.Tree)}
	case "shown":
		return Shown{URL: arg, State: w.of("state")}
	case "returned":
		returned := Returned{Order: j.Order(), Behind: w.has("behind"), Unsent: w.has("unsent")}
		if w.has("comment") {
			returned.Comments = []api.Comment{{Number: len(j.Comments) + 1, From: "mate", Tree: j.Tree, Severity: api.Major}}
		}
		return returned
	case "pushed":
		return Amended{Order: j.Order(), Commit: "theirs", OnlyBase: w.has("only-base"), Rebased: Rebased{Base: j.Base + "+", BaseTree: j.BaseTree, Tree: arg, Conflicts: w.list("conflicts")}}
	case "merged":
		return Merged{Commit: "squashed", Branch: "main"}
	case "exit":
		return CommandRan{Passed: arg == "0", Output: w.of("says")}
	case "stuck":
		return Stuck{Reason: api.HoldReason(arg), Why: "in the way"}
	case "begin":
		return Begin{}
	case "kill":
		if w.has("at-once") {
			return Cut{Why: "killed", At: j.Span().Start}
		}
		return Cut{Why: "killed"}
	case "seen":
		return Seen{Traced: findings(w)}
	case "follow-up":
		return FollowUp{Task: taskw.Task{UUID: "more"}, Limit: w.number("limit", 2)}
	case "note":
		return Spoke{Note: "mind the gap", Limit: 2}
	}
	return p.fromOutside(w)
}

// fromOutside is an event of the user's, the queue's or the clock's.
func (p *play) fromOutside(w words) Event {
	arg := append(w, "")[1]
	switch w[0] {
	case "user":
		decision := api.Decision{Action: api.Action(arg), Text: "words", Witnessed: w.has("witnessed")}
		if w.has("as-shown") {
			decision.Subject = p.shown
		}
		if w.has("mute") {
			decision.Text = " "
		}
		return Decided{Decision: decision, Tree: w.of("tree"), Conflicts: w.list("conflicts"), Remarks: make([]api.Remark, w.number("remarks", 0))}
	case "take":
		return Taken{Tree: arg}
	case "leave":
		return TakenBack{Tree: arg}
	case "steer":
		return Steered{Text: "mind this"}
	case "remark":
		return Remarked{File: "f", Line: 1, Text: "why?"}
	case "withdrawn":
		return Withdrawn{Why: "it is gone", Pending: w.has("pending"), Away: w.has("away")}
	case "reword":
		p.task.Description += " more"
		return Edited{p.task}
	case "tags":
		p.task.Tags = w[1:]
		return Edited{p.task}
	case "show":
		p.shown = p.job().Hold.Subject
		return Owe{}
	case "wait":
		pause, _ := time.ParseDuration(arg)
		p.now = p.now.Add(pause)
		return Owe{}
	case "checks":
		p.policy.Checks = arg
		return Owe{}
	case "streak":
		return SetStreak{Count: w.number("count", 0), Failure: "alike"}
	case "max":
		p.policy.MaxReviews = w.number("reviews", 0)
		return Owe{}
	case "revise":
		revised := Revised{Subject: p.shown}
		for _, id := range w.list("to") {
			revised.Tasks = append(revised.Tasks, taskw.Task{UUID: id})
		}
		return revised
	case "look":
		return Reconsider{}
	}
	p.t.Fatalf("no event is called %q", w[0])
	return nil
}

func (p *play) ran(w words) Ran {
	j := p.job()
	r := Ran{
		Agent: "agent", Tree: j.Tree, Messages: len(j.Messages), Comments: len(j.Unanswered()), Conflicts: w.list("conflicts"),
		Traced: append(findings(w), j.Traced...), Session: stored.Session{ID: w.of("session")},
		Usage:  api.Usage{USD: float64(w.number("usd", 0)), OutputTokens: int64(w.number("tokens", 0))},
		Report: Report{Summed: stored.Summed{Notes: w.of("notes")}, Blocked: w.has("asks"), Approved: w[0] == "approves"},
	}
	for _, id := range w.list("proposes") {
		r.Report.Proposal = append(r.Report.Proposal, taskw.Task{UUID: id})
	}
	for _, id := range w.list("adds") {
		r.Report.Changes = append(r.Report.Changes, taskw.Change{UUID: id, Create: &taskw.Task{UUID: id}})
	}
	// These came while the agent ran, so its prompt lacked them.
	r.Comments -= w.number("late", 0)
	switch w[0] {
	case "write":
		r.Tree = w[1]
		for i := range r.Comments {
			if !w.has("mute") {
				r.Report.Answers = append(r.Report.Answers, api.Answer{Comment: i + 1, Fixed: !w.has("disputes"), Text: "because"})
			}
		}
	case "trouble":
		r.Trouble, r.Detail = Trouble(strings.ReplaceAll(w[1], "-", " ")), w.of("says")
		if reset, err := time.ParseDuration(w.of("reset")); err == nil {
			r.ResetAt = p.now.Add(time.Second + reset)
		}
	case "approves", "objects":
		for _, comment := range w[1:] {
			severity, file, _ := strings.Cut(comment, "@")
			r.Report.Comments = append(r.Report.Comments, api.Comment{Severity: api.Severity(severity), File: file, Text: "hm"})
		}
	}
	return r
}
