package e2e_test

import (
	"fmt"
	"strings"
	"testing"
)

// Three tasks are approved behind a landing. The head's second check ends only once those behind it have been checked on top of it.
func TestTrainChecksChangesAtOnceAndSendsOnlyTheBadOneBack(t *testing.T) {
	t.Parallel()
	findRaces(t)
	var tasks []string
	for _, id := range []string{"x", "a", "b", "c"} {
		tasks = append(tasks, fmt.Sprintf(`{"id": %q, "title": "Task %[1]s", "status": "available"}`, id))
	}
	p := newManifestProject(t, tasks...)
	p.write(p.notes+"/check", `has=$(ls | grep '^.$' | tr -d '\n'); echo $has >>$NOTES/checked
		case $has in ax) until [ -e $NOTES/behind ]; do sleep 0.02; done; exit 1 ;; abcx) git rev-list --count HEAD >$NOTES/history; : >$NOTES/behind ;; esac`)
	p.configure(`checks = ["sh $NOTES/check"]
		review.min = 1
		review.self = false`)
	p.agent(`case $TASK.$PHASE in
		[ab].implement) touch $TASK; echo both >shared; summary ;;
		*.implement) touch $TASK; summary ;;
		[abc].review) mark reviews.$TASK; await go.$TASK ;;
		x.review) await reviews.a; await reviews.b; await reviews.c ;;
		a.fix) rm a; touch A; summary ;;
		esac`)
	run := p.start("run", "--parallel", "4")
	run.prints("landed as")
	for _, step := range [][2]string{{"a", "rebased onto"}, {"b", "to land after a"}, {"c", "to land after b"}} {
		p.allow("go." + step[0])
		run.prints(step[1])
	}
	same(t, "exit status", run.wait().exit, 0)
	same(t, "the order of the landings", strings.Join(p.landed(), ""), "xbca")
	same(t, "c's history in the train: the branch's three commits, and one for a and b", p.read(p.notes+"/history"), "4\n")
	same(t, "b's agents", p.phases("b"), "implement review")
	same(t, "b's commit, with what it shared with the change that fell out", p.git("show", "--name-only", "--format=", "main~2"), "b\n"+manifestPath+"\nshared")
	same(t, "checks of the tree that c landed", strings.Count("\n"+p.read(p.notes+"/checked"), "\nbcx\n"), 1)
}
