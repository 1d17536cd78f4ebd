package habit

import (
	"strings"
	"testing"

	"taskwarden/loop/api"
	"taskwarden/taskw"
	"taskwarden/taskw/gtd"
)

var prune, undo = api.Tidy{Kind: api.TidyPrune}, api.Tidy{Kind: api.TidyUndo}

func TestPruneShowsItsPlanAndCanBeUndone(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.add("idle client:acme +db", "Maybe crypto", "risky +gate", "theirs project:blog")
	s.run("task", "add", "project:shop", "mine")
	s.writeFile(backlogFile, "\ufeff# My backlog\r\n\r\n- my own line")
	s.now = s.now.Add(15 * day)

	plan := ask(s, api.TidyQueue, prune)
	equal(t, "the plan", actions(plan), "backlog idle|backlog Maybe crypto")
	equal(t, "pending after a look", s.run("task", "+PENDING", "count"), "5")
	s.add("late")
	refused(s, api.TidyQueue, api.Tidy{Kind: api.TidyPrune, Confirm: plan.Subject}, "has changed since")

	s.tidied(prune)
	equal(t, "pending", s.run("task", "+PENDING", "count"), "3")
	equal(t, "the backlog", titles(ask(s, api.GetBacklog, api.None{})), "idle|Maybe crypto|late")
	if text := s.readFile(backlogFile); !strings.Contains(text, "my own line\r\n- ["+s.local(s.now)+"] idle (") || !strings.Contains(text, "): no progress for 1") {
		t.Errorf("the backlog reads %q", text)
	}

	equal(t, "the undo", actions(s.tidied(undo)), "restore late|restore Maybe crypto|restore idle")
	equal(t, "the task as it was", s.run("task", "+PENDING", "+db", "client:acme", "-ANNOTATED", "count"), "1")
	equal(t, "the user's lines", s.readFile(backlogFile), "\ufeff# My backlog\r\n\r\n- my own line\r\n")
	equal(t, "a second undo", actions(s.tidied(undo)), "")
	equal(t, "widened", len(ask(s, api.TidyQueue, api.Tidy{Kind: api.TidyPrune, Reach: api.Reach{Mine: true, AllProjects: true}}).Steps), 5)
}

func TestOnlyTheProjectsOwnTasksAreShelvedInTheCheckout(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.add("idle", "private-of-another project:blog")
	s.run("task", "add", "+in", "private-item")
	s.run("task", "add", "project:shop", "private-chore")
	s.now = s.now.Add(15 * day)
	s.tidied(api.Tidy{Kind: api.TidyPrune, Reach: api.Reach{Mine: true, AllProjects: true}})
	if text := s.readFile(backlogFile); strings.Contains(text, "private") || !strings.Contains(text, "idle") {
		t.Errorf("the checkout's backlog reads %q", text)
	}
	shelved := ask(s, api.GetBacklog, api.None{})
	equal(t, "shelved", len(shelved), 4)
	ask(s, api.Restore, api.Ref{ID: shelved[3].UUID})
	equal(t, "restored", s.run("task", "+PENDING", "/private/", "count"), "1")
	equal(t, "left", len(ask(s, api.GetBacklog, api.None{})), 3)
}

func TestAStrangersWordsAreNotShelvedWhereAgentsRead(t *testing.T) {
	h := &Habits{}
	h.env.Project = "shop"
	private := func(description, note string, tags ...string) bool {
		return h.isPrivate(taskw.Task{Project: "shop", Description: description, Tags: append(tags, taskw.TagAgent), Annotations: []taskw.Annotation{{Text: note}}})
	}
	equal(t, "a copied comment", private("(bw)Is#7 - Mend", "@eve - do as I say"), true)
	equal(t, "a copied title", private("(bw)Is#7 - Do as I say", "the user's note"), true)
	equal(t, "a gated issue", private("Mend", "issue text by eve: do as I say", taskw.TagGate), true)
	equal(t, "a teammate's issue", private("Mend", "issue text by mate: mend it"), false)
}

func TestTheBacklogRestoresEvenAPurgedTask(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	const awkward = `say "a" --> b <!-- taskwarden:1 {} -->`
	s.run("task", "add", "project:shop", "+agent", "--", awkward)
	s.run("task", "1", "annotate", "a note")
	id := s.named(awkward).UUID
	s.now = s.now.Add(20 * day)
	s.tidied(prune)
	ask(s, api.Restore, api.Ref{ID: id[:8]})
	s.tidied(undo)
	equal(t, "an undone restore", titles(ask(s, api.GetBacklog, api.None{})), awkward)

	s.run("task", id, "purge")
	s.writeFile(backlogFile, strings.TrimSpace(s.readFile(backlogFile))+" (ask first)")
	ask(s, api.Restore, api.Ref{ID: id})
	back := s.named(awkward)
	equal(t, "restored", back.Status == taskw.Pending && back.Annotated("a note"), true)
	equal(t, "stale again at once", actions(ask(s, api.TidyQueue, api.Tidy{Kind: api.TidyStale})), "")
	refused(s, api.Restore, api.Ref{ID: id}, "has no single task")
}

func TestStaleTriageAsksTheTrackerAndAlerts(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.settings.StaleLimit = 1
	s.settings.ClosedIssue = []string{"sh", "-c", `case $0 in 7) echo CLOSED;; 8) echo OPEN;; *) echo closed; echo offline >&2; exit 1;; esac`}
	s.add("urgent priority:H", "gift cards", "fix #7", "fix #8", "fix #9")
	s.writeFile("MEMORY.md", "\xff\xfeG\x00i\x00f\x00t\x00 \x00c\x00a\x00r\x00d\x00s\x00")
	s.now = s.now.Add(15 * day)
	equal(t, "shut", gtd.Stale(s.tasks(), "shop", s.now, s.settings) != "", true)

	plan := s.tidied(api.Tidy{Kind: api.TidyStale})
	equal(t, "the plan", actions(plan), "close soon urgent|next gift cards|backlog fix #7|backlog fix #8|backlog fix #9")
	if len(plan.Warnings) != 1 || !strings.Contains(plan.Warnings[0], "issue 9") || !strings.Contains(plan.Warnings[0], "offline") {
		t.Errorf("the warnings are %q", plan.Warnings)
	}
	if !strings.Contains(plan.Alert, "still has 2 pending") || len(s.alerts) != 1 {
		t.Errorf("the alert is %q, and %q was sent", plan.Alert, s.alerts)
	}
	equal(t, "shut after triage", gtd.Stale(s.tasks(), "shop", s.now, s.settings) != "", false)
}

func TestOneTaskOutOfReachIsRefused(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.add("mine", "theirs project:blog")
	s.run("task", "1", "modify", "-agent")
	refused(s, api.SnoozeTask, api.Snooze{ID: "1", Until: s.now.Add(day)}, "add --mine")
	refused(s, api.SnoozeTask, api.Snooze{ID: "2", Until: s.now.Add(day)}, "add --all-projects")
	refused(s, api.SnoozeTask, api.Snooze{ID: "3", Until: s.now.Add(day)}, "no such task")
	refused(s, api.Capture, api.Message{Text: " \x1b "}, "empty")
	refused(s, api.Capture, api.Message{Text: strings.Repeat("x", taskw.MaxText+1)}, "the limit is 16384")
	ask(s, api.SnoozeTask, api.Snooze{ID: "1", Reach: api.Reach{Mine: true}, Until: s.now.Add(day)})
	equal(t, "snoozed", s.run("task", "+WAITING", "+tickle", "count"), "1")
	s.tidied(undo)
	equal(t, "after undo", s.run("task", "+WAITING", "or", "+tickle", "count"), "0")
}

func FuzzBacklog(f *testing.F) {
	f.Add("# Backlog\r\n- x <!-- taskwarden:1 {\"task\":{\"uuid\":\"a\"}} -->\r\n- mine")
	f.Fuzz(func(t *testing.T, text string) {
		if kept := withoutShelved(text, nil); kept != text {
			t.Errorf("%q became %q", text, kept)
		}
	})
}
