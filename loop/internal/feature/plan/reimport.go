package plan

import (
	"path"
	"slices"
	"strings"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/sys/phrase"
	"taskwarden/taskw"
)

// WithoutQueued lets a file be imported again. It leaves out the drafts that are
// pending in the project, and those that came from a file of the same name and are
// done, which it counts. What depended on one then depends on the task in the queue.
func (l Listing) WithoutQueued(file string, world World) (rest Listing, done int) {
	queued := map[string][]taskw.Task{}
	byPlace := map[string]taskw.Task{}
	for _, status := range []taskw.Status{taskw.Pending, taskw.Completed} {
		for _, task := range world.Tasks {
			if task.Status != status || !task.In(world.Project) {
				continue
			}
			place, imported := importedFrom(task, file)
			if status == taskw.Pending || imported {
				queued[oneLine(task.Description)] = append(queued[oneLine(task.Description)], task)
			}
			if place != "" {
				byPlace[place] = task
			}
		}
	}
	rest, rest.Drafts = l, nil
	replaced := map[ID]taskw.Task{}
	for _, d := range l.Drafts {
		twin, found := byPlace[d.key]
		if twins := queued[oneLine(d.Description)]; !found && len(twins) > 0 {
			// A task stands for one item only, as "Add tests" may be there twice.
			if place, _ := importedFrom(twins[0], file); d.key == "" || place == "" {
				twin, found, queued[oneLine(d.Description)] = twins[0], true, twins[1:]
			}
		}
		if !found {
			rest.Drafts = append(rest.Drafts, d)
		} else if replaced[d.ID] = twin; twin.Status == taskw.Completed {
			done++
		}
	}
	for i := range rest.Drafts {
		d := &rest.Drafts[i]
		d.Depends = slices.Clone(d.Depends)
		for k, id := range d.Depends {
			if twin, ok := replaced[id]; ok {
				d.Depends[k] = ID(twin.UUID)
			}
		}
	}
	var loose []string
	for _, d := range l.Drafts {
		twin := replaced[d.ID]
		if twin.Status == taskw.Pending && slices.ContainsFunc(d.Depends, func(id ID) bool {
			other, queued := replaced[id]
			if !queued {
				return slices.ContainsFunc(rest.Drafts, func(fresh Draft) bool { return fresh.ID == id })
			}
			return other.Status == taskw.Pending && !slices.Contains(twin.Depends, other.UUID)
		}) {
			loose = append(loose, taskw.ShortID(twin.UUID))
		}
	}
	if loose != nil {
		rest.Warnings = append(slices.Clip(l.Warnings), "in the queue already, and left without a dependency that the file now has: "+phrase.Some(loose, 20))
	}
	return rest, done
}

// importedFrom returns the place in the file that a task came from. It goes by the
// file's name alone, as its path depends on where the user stood.
func importedFrom(task taskw.Task, file string) (place string, imported bool) {
	texts := []string{task.Spec}
	for _, note := range task.Annotations {
		texts = append(texts, note.Text)
	}
	for line := range strings.SplitSeq(strings.Join(texts, "\n"), "\n") {
		if origin, ok := strings.CutPrefix(line, originLabel); ok && file != api.PlanStdin {
			origin, _, _ = strings.Cut(origin, ": ")
			if origin, place, _ = strings.Cut(origin, sectionLabel); path.Base(origin) == path.Base(file) {
				return place, true
			}
		}
	}
	return "", false
}
