package gtd

import (
	"strings"
	"testing"

	"taskwarden/taskw"
)

func TestFits(t *testing.T) {
	easy := taskw.Task{Brainpower: "l", Estimate: 5}
	equal(t, "within both", Fits(easy, "M", 5), true)
	equal(t, "too long", Fits(easy, "L", 4), false)
	equal(t, "too hard", Fits(taskw.Task{Brainpower: "H"}, "M", 0), false)
	equal(t, "no stated brainpower", Fits(taskw.Task{}, "H", 0), false)
	equal(t, "no stated estimate", Fits(taskw.Task{}, "", 60), false)
	equal(t, "no limits", Fits(taskw.Task{}, "", 0), true)
}

func TestRuleOfThree(t *testing.T) {
	urgent := func(urgency float64, spec string) taskw.Task {
		return with(task(1, spec), func(t *taskw.Task) { t.Urgency = urgency })
	}
	quick := func(spec string) taskw.Task { return with(task(1, spec), func(t *taskw.Task) { t.Estimate = 3 }) }
	tasks := []taskw.Task{
		urgent(99, "loud +agent"), urgent(2, "later +agent +next"), urgent(9, "next +agent +next"),
		quick("win +agent"), quick("blocked +agent depends:blocker"), task(1, "blocker +agent"),
		quick("inbox +agent +in"), quick("waits +agent +waiting"), quick("thought +agent +think"), quick("mine"), quick("theirs +agent project:blog"),
	}
	equal(t, "the three", strings.Join(RuleOfThree(tasks, "shop", now), " "), "blocker win next")
	equal(t, "with places left", strings.Join(RuleOfThree(tasks[:2], "shop", now), " "), "later loud")
}

func TestPivot(t *testing.T) {
	queue := taskw.Snapshot{Tasks: []taskw.Task{
		task(1, "a +agent +next priority:H project:shop.cart"), task(1, "b +agent project:shop.cart"),
		task(1, "c +agent +bug project:shop.pay"), task(1, "d +bug project:shop.pay"), task(1, "e +agent +bug priority:M project:shop.cart"),
	}}
	steps, err := Pivot(queue, shop, "cart", "+bug")
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "steps", verbs(steps), "a=lower, c=raise, e=raise")
	after := applied(queue.Tasks, now, steps)
	equal(t, "the old focus", after[0].Priority+" "+strings.Join(after[0].Tags, ","), "L agent")
	equal(t, "the new focus", after[2].Priority, "H")

	queue.Priorities = []string{"now", "soon", "", "never"}
	steps, _ = Pivot(queue, shop, "cart", "pay")
	equal(t, "the user's own priorities", applied(queue.Tasks, now, steps)[2].Priority, "now")
	for _, groups := range [][2]string{{"cart", "cart"}, {"cart", "typo"}, {"+typo", "pay"}} {
		if _, err := Pivot(queue, shop, groups[0], groups[1]); err == nil {
			t.Errorf("pivot %v was taken", groups)
		}
	}
}
