package warrior

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"taskwarden/taskw"
)

func TestFinishedTasksAreExportedOnlyWhenTheyHaveChanged(t *testing.T) {
	t.Parallel()
	s := newTextScratch(t)
	var finished strings.Builder
	old := s.NewID("")
	for i, id := 0, old; i < minArchive+5; i, id = i+1, s.NewID("") {
		fmt.Fprintf(&finished, `[description:"old %d" end:"1700000001" entry:"1700000000" status:"completed" uuid:"%s"]`+"\n", i, id)
	}
	s.put("data/completed.data", finished.String())
	id := s.create(2)[0]
	s.script("bin/fault", `echo "${TASKDATA##*/}" >>~/folders`)
	s.read()
	for _, c := range []struct {
		name   string
		change func()
		// folders are those in which task ran for the read.
		folders string
	}{
		{"our own write", func() { s.apply(taskw.Change{UUID: id, Move: taskw.Done}) }, "current"},
		{"a new task", func() { s.user("rc.gc=off", "add", "fresh", "depends:"+old) }, "current"},
		{"an edit of the same length", func() { s.put("data/completed.data", strings.Replace(finished.String(), "old 0", "new 0", 1)) }, "data"},
		{"a task that recurs", func() { s.user("rc.gc=off", "add", "again", "due:tomorrow", "recur:weekly") }, "current data"},
		{"a collection", func() { s.user("list") }, "data"},
		{"a reopened task", func() { s.user("rc.gc=off", old, "modify", "status:pending") }, "data"},
		{"an edit beside that", func() { s.user("rc.gc=off", "add", "more") }, "data"},
	} {
		c.change()
		s.put("folders", "")
		s.last.stamp = ""
		got := s.read()
		folders := strings.Join(strings.Fields(s.file("folders")), " ")
		want, err := s.open(0).Read(t.Context())
		if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(taskw.Task{}, "Urgency")); diff != "" || err != nil || folders != c.folders {
			t.Errorf("after %s, task ran in %q: %v\n%s", c.name, folders, err, diff)
		}
	}
}
