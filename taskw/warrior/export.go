package warrior

import (
	"fmt"
	"slices"
	"time"

	"taskwarden/taskw"
)

// export returns the records that fit the filter. On 2.6 even an export can
// write: it expires tasks and spawns recurring ones.
func (s *session) export(filter ...string) ([]*record, error) {
	var out string
	err := s.guarded(false, 0, func() (err error) {
		out, err = s.run("", append(slices.Clip(filter), "export")...)
		return err
	})
	if err != nil {
		return nil, err
	}
	return decode(out)
}

// exportAll brings last and records up to date.
func (q *Queue) exportAll(s *session) error {
	stamp := q.install.stamp()
	if stamp == q.last.stamp && stamp == q.recordsStamp && time.Since(q.last.at) < fresh && !q.dateCame() {
		return nil
	}
	now := time.Now()
	records, err := q.exportSparingArchive(s)
	if err != nil {
		return err
	}
	var warnings []string
	if due := upkeepDue(records, q.settings, now); q.install.sqlite && due != "" && due != q.upkept {
		if err := s.upkeep(); err != nil {
			warnings = append(warnings, "Taskwarrior could not bring its recurring and expiring tasks up to date: "+err.Error())
		} else {
			q.upkept = due
		}
		stamp = q.install.stamp()
		if records, err = q.exportAroundGarbled(s); err != nil {
			return err
		}
	}
	if !q.install.sqlite && !q.settings.on("locking") {
		warnings = append(warnings, fmt.Sprintf("%s turns locking off, so taskwarden cannot keep its writes clear of your commands; remove that line", q.install.rc))
	}
	q.last = export{records: records, warnings: warnings, priorities: q.settings.priorities(), stamp: stamp, began: now, at: time.Now()}
	q.records, q.recordsStamp = index(records), stamp
	q.due.Store(nextDate(records, now))
	return nil
}

// snapshot makes the caller its own copy of the tasks. first is the index of the records.
func (e export) snapshot(first byUUID) taskw.Snapshot {
	priorities := e.priorities
	snapshot := taskw.Snapshot{Tasks: make([]taskw.Task, 0, len(e.records)), Priorities: priorities}
	warn := func(warning string) { snapshot.Warnings = append(snapshot.Warnings, warning) }
	for _, r := range e.records {
		task := r.task
		if task.Rank = slices.Index(priorities, task.Priority); task.Rank < 0 {
			task.Rank = len(priorities)
		}
		switch {
		case task.UUID == "":
			warn("a record of `task export` has no UUID, and is ignored; `task diagnostics` checks the data")
			continue
		case first[task.UUID] != r:
			warn(fmt.Sprintf("Taskwarrior holds task %s more than once; `task diagnostics` lists such duplicates", task.UUID))
			continue
		case r.garbled() && task.Status == taskw.Pending:
			task.Blockers = []string{garbledWarning(task.UUID)}
			warn(task.Blockers[0])
		case r.expired(e.began):
			// Taskwarrior has failed to delete it.
			task.Blockers = []string{"expired"}
		}
		snapshot.Tasks = append(snapshot.Tasks, task)
	}
	snapshot.Warnings = append(snapshot.Warnings, e.warnings...)
	return snapshot
}

// upkeep has 3.x delete expired tasks and spawn recurring ones, which it does only with gc on.
// Of the commands that do so, the history reports alone leave the tasks' ids as they are.
func (s *session) upkeep() error {
	if err := s.lockForWriting(); err != nil {
		return err
	}
	// Two commands that spawn at once would both make the same instance.
	_ = s.install.outwait(s.ctx)
	if _, err := s.run("", "rc.gc=on", "history.annual"); exitStatus(err) != noMatch {
		return err
	}
	return nil
}

// upkeepDue names the tasks that have expired and the templates that lack an instance, or is "".
func upkeepDue(records []*record, s settings, now time.Time) (due string) {
	ahead, latest := map[string]int{}, map[string]time.Time{}
	for i := range records {
		if t := &records[i].task; t.Parent != "" {
			if t.Due.After(now) {
				ahead[t.Parent]++
			}
			if t.Due.After(latest[t.Parent]) {
				latest[t.Parent] = t.Due
			}
		}
	}
	for _, r := range records {
		id := r.task.UUID
		// A template's last instance is the first one after its end.
		ended := !r.until.IsZero() && latest[id].After(r.until)
		if r.expired(now) || r.task.Status == taskw.Recurring && s.on("recurrence") && !ended && ahead[id] < max(s.instancesAhead(), 1) {
			due += fmt.Sprint(id, latest[id].Unix(), ahead[id], r.task.Modified.Unix(), ";")
		}
	}
	return due
}

// nextDate returns when the clock will next change what an export means, in Unix seconds, or 0.
func nextDate(records []*record, now time.Time) (next int64) {
	consider := func(at time.Time) {
		if at.After(now) && (next == 0 || at.Unix() < next) {
			next = at.Unix()
		}
	}
	for _, r := range records {
		if r.task.Status == taskw.Pending {
			consider(r.task.Wait)
			consider(r.task.NotBefore())
			consider(r.until.Add(time.Second))
		}
		// When an instance falls due, the next one is spawned, even if this one is finished.
		if r.task.Parent != "" {
			consider(r.task.Due)
		}
	}
	return next
}
