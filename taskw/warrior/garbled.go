package warrior

import (
	"fmt"
	"slices"
	"strings"

	"taskwarden/taskw"
)

// maxUnprintable ends the search for tasks that make an export fail; so many point to another cause.
const maxUnprintable = 20

func garbledWarning(id string) string {
	return fmt.Sprintf("the record of task %[1]s is garbled, so it is left alone; `task %[1]s edit` shows it and mends it", taskw.ShortID(id))
}

// exportAroundGarbled exports every task. A value that another program has garbled can make
// its record invalid JSON, or the whole export fail. Such a task is then described by other
// means, because one that was simply missing would count as done for its dependents.
func (q *Queue) exportAroundGarbled(s *session) ([]*record, error) {
	q.unprintable = slices.DeleteFunc(q.unprintable, func(id string) bool { return !s.exportFails(id) })
	records, err := s.exportWithout(q.unprintable)
	if exitStatus(err) == taskError {
		if q.unprintable = s.findUnprintable(); len(q.unprintable) > 0 {
			records, err = s.exportWithout(q.unprintable)
		}
	}
	if err != nil {
		return nil, err
	}
	for _, id := range q.unprintable {
		records = append(records, &record{task: taskw.Task{UUID: id}})
	}
	s.describeGarbled(records)
	return records, nil
}

func (s *session) exportWithout(ids []string) ([]*record, error) {
	var filter []string
	for _, id := range ids {
		filter = append(filter, "uuid.isnt:"+id)
	}
	return s.export(filter...)
}

func (s *session) exportFails(filter ...string) bool {
	_, err := s.export(filter...)
	return exitStatus(err) == taskError
}

// findUnprintable narrows a failing export down by the first digits of the UUIDs.
func (s *session) findUnprintable() (found []string) {
	listed, err := s.run("", "rc.recurrence=off", "_unique", "uuid")
	if err != nil || s.exportFails("uuid.none:") {
		return nil
	}
	var search func(ids []string, digits int)
	search = func(ids []string, digits int) {
		for len(ids) > 0 && len(found) <= maxUnprintable {
			prefix := ids[0][:digits]
			end := 1
			for end < len(ids) && strings.HasPrefix(ids[end], prefix) {
				end++
			}
			switch group := ids[:end]; {
			case len(group) == 1 && s.exportFails(group[0]):
				found = append(found, group[0])
			case len(group) > 1 && s.exportFails("rc.twprefix=^"+prefix, "(", "uuid", "~", "rc.twprefix", ")"):
				search(group, digits+1)
			}
			ids = ids[end:]
		}
	}
	ids := slices.DeleteFunc(strings.Fields(listed), func(id string) bool { return !isUUID(id) })
	slices.Sort(ids)
	if search(slices.Compact(ids), 1); len(found) > maxUnprintable {
		return nil
	}
	return found
}

// describeGarbled fills in what the queue shows of each garbled task. If even that cannot be had, it counts as pending.
func (s *session) describeGarbled(records []*record) {
	const separator = "\x1f"
	var tasks []*taskw.Task
	words := []string{"rc.twseparator=" + separator, "_get"}
	for i := range records {
		if t := &records[i].task; records[i].garbled() {
			t.Status, tasks = taskw.Pending, append(tasks, t)
			for _, name := range []string{"status", "project", "tags", "description"} {
				words = append(words, t.UUID+"."+name, "rc.twseparator")
			}
		}
	}
	if tasks == nil {
		return
	}
	out, _ := s.run("", words...)
	if parts := strings.Split(out, separator); len(parts) == 4*len(tasks)+1 {
		for i, t := range tasks {
			part := func(n int) string { return taskw.CleanText(parts[4*i+n]) }
			t.Status, t.Project, t.Tags, t.Description = status(part(0)), part(1), splitCommas(part(2)), part(3)
		}
	}
}
