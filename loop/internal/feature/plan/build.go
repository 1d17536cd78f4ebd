package plan

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"taskwarden/loop/internal/sys/fspath"
	"taskwarden/loop/internal/sys/lazy"

	"taskwarden/loop/internal/cycle"
	"taskwarden/loop/internal/schedule"
	"taskwarden/taskw"
	"taskwarden/taskw/gtd"
)

// Labels start the annotations that a plan gives its tasks.
const (
	referencesLabel = "references: "
	parentLabel     = "part of: "
)

// steering are the tags that change how a task is run, and so name no area.
var steering = []string{
	taskw.TagAgent, taskw.TagGate, taskw.TagLandGate, taskw.TagInbox, taskw.TagWaiting, taskw.TagThink,
	gtd.TagReference, gtd.TagTickle, schedule.TagDirective, schedule.TagMendBase, cycle.TagError,
}

// World is what a plan has to fit.
type World struct {
	Project string
	// Tasks are the queue's, and Priorities its priority values.
	Tasks      []taskw.Task
	Priorities []string
	// Files lists every file of the branch, with those in its Submodules.
	Files, Submodules []string
	NewID             func(description string) string
	Now               time.Time
	// Parent is the task that is being split, if any.
	Parent *taskw.Task
	// ByAgent holds the drafts to the rules for agents.
	ByAgent bool
}

type builder struct {
	World
	drafts   []Draft
	tasks    []taskw.Task
	problems []string
	// needs lists, for each draft, the drafts that it depends on.
	needs [][]int
}

// buildTasks returns the drafts as tasks, or else everything that is wrong with them.
func buildTasks(drafts []Draft, world World) (tasks []taskw.Task, problems []string) {
	if len(drafts) > maxTasks {
		return nil, []string{fmt.Sprintf("it has %d tasks, and a plan takes at most %d", len(drafts), maxTasks)}
	}
	b := &builder{World: world, drafts: drafts, needs: make([][]int, len(drafts))}
	for i := range drafts {
		b.tasks = append(b.tasks, b.task(i))
	}
	b.link()
	b.findCycles()
	for i := range drafts {
		b.refer(i)
	}
	if b.problems != nil {
		return nil, b.problems
	}
	return b.tasks, nil
}

func (b *builder) name(i int) string {
	switch d := b.drafts[i]; {
	case d.line > 0:
		return fmt.Sprint("line ", d.line)
	case d.ID != "":
		return fmt.Sprintf("task %.40q", d.ID)
	}
	return fmt.Sprint("task ", i+1)
}

func (b *builder) fault(i int, format string, args ...any) {
	b.problems = append(b.problems, b.name(i)+" "+fmt.Sprintf(format, args...))
}

func oneLine(text string) string { return strings.Join(strings.Fields(taskw.CleanText(text)), " ") }

func (b *builder) task(i int) taskw.Task {
	d := b.drafts[i]
	t := taskw.Task{Description: oneLine(d.Description), Project: b.Project, Entry: b.Now, Spec: taskw.CleanText(d.Details)}
	t.UUID, t.Tags, t.Files = b.NewID(t.Description), b.tags(i), b.paths(i, d.Files)
	if t.Description == "" {
		b.fault(i, "has no description")
	}
	for _, file := range t.Files {
		if submodule := b.submoduleOf(file); submodule != "" {
			b.fault(i, "would change %.200q, but no edit inside the submodule %s can land", file, submodule)
		}
	}
	if slices.ContainsFunc(append([]string{d.Description, d.Details}, d.Criteria...), func(text string) bool { return len(text) > taskw.MaxText }) {
		b.fault(i, "has a text of over %d KiB; make it shorter", taskw.MaxText>>10)
	}
	for _, criterion := range d.Criteria {
		if criterion = oneLine(criterion); criterion != "" {
			t.Criteria = append(t.Criteria, criterion)
		}
	}
	if b.ByAgent && b.Parent == nil && t.Criteria == nil {
		b.fault(i, "has no criteria; say how to tell that it is done")
	}
	if given := strings.TrimSpace(d.Priority); given != "" {
		if t.Priority = priorityIn(b.Priorities, given); t.Priority == "" {
			b.fault(i, "has the priority %.40q; this queue has %s", given, oneLine(strings.Join(b.Priorities, " ")))
		}
	}
	if p := b.Parent; p != nil {
		t.Project, t.Priority = p.Project, cmp.Or(t.Priority, p.Priority)
		t.Annotations = []taskw.Annotation{{Text: parentLabel + p.Description}}
	}
	return t
}

var tagSpelling = strings.NewReplacer("-", "_", " ", "_", "/", "_", ".", "_")

func (b *builder) tags(i int) []string {
	tags, gated := []string{taskw.TagAgent}, b.drafts[i].Gate
	add := func(tag string) {
		if !slices.Contains(tags, tag) {
			tags = append(tags, tag)
		}
	}
	if n := len(b.drafts[i].Tags); n > taskw.MaxTags {
		b.fault(i, "has %d tags, and may have %d", n, taskw.MaxTags)
		return tags
	}
	for _, given := range b.drafts[i].Tags {
		tag := tagSpelling.Replace(strings.TrimLeft(strings.TrimSpace(given), "+#"))
		switch err := taskw.CheckTag(tag); {
		case err != nil:
			b.fault(i, "has a bad tag: %v", err)
		case strings.EqualFold(tag, taskw.TagGate):
			gated = true
		case strings.EqualFold(tag, taskw.TagLandGate):
			add(taskw.TagLandGate)
		case strings.EqualFold(tag, taskw.TagAgent):
		case b.ByAgent && !isArea(tag):
			b.fault(i, "has the tag %q, which is reserved; name an area", tag)
		default:
			add(tag)
		}
	}
	if b.Parent != nil {
		// Splitting a task must not be a way round its gate.
		gated = gated || b.Parent.Has(taskw.TagGate)
		for _, tag := range b.Parent.Tags {
			if isArea(tag) || tag == taskw.TagLandGate {
				add(tag)
			}
		}
	} else if !slices.ContainsFunc(tags, isArea) {
		b.fault(i, "has no tag that names its area")
	}
	if gated {
		add(taskw.TagGate)
	}
	return tags
}

func isArea(tag string) bool { return !slices.Contains(steering, tag) }

func (b *builder) paths(i int, given []string) (paths []string) {
	for _, name := range given {
		if name = strings.Trim(taskw.CleanText(name), "`"); name == "" {
			continue
		}
		if name = path.Clean(name); !filepath.IsLocal(name) {
			b.fault(i, "names %.200q, which is outside the repository; give paths from its top folder", name)
		} else if !slices.Contains(paths, name) {
			paths = append(paths, name)
		}
	}
	return paths
}

// placeInFile is what may follow a reference's path: a line, a range or an anchor.
var placeInFile = lazy.Regexp(`(:\d+([-:]\d+)?|#[^/]*)$`)

// refer checks that each reference will exist when the task starts.
func (b *builder) refer(i int) {
	var references []string
	for _, reference := range b.drafts[i].References {
		if reference = strings.Trim(oneLine(reference), "`"); reference == "" {
			continue
		}
		references = append(references, reference)
		if strings.HasPrefix(reference, "https://") || strings.HasPrefix(reference, "http://") || holds(b.Files, reference) {
			continue
		}
		for _, name := range b.paths(i, []string{placeInFile().ReplaceAllString(reference, "")}) {
			switch submodule := b.submoduleOf(name); {
			case holds(b.Files, name) || b.madeBefore(i, name, map[int]bool{}):
			case submodule != "":
				b.fault(i, "refers to %.200q, but the submodule %s has no such file or is not checked out", name, submodule)
			default:
				b.fault(i, "refers to %.200q, which is neither on the branch nor among the files of a task that it depends on", name)
			}
		}
	}
	if references != nil {
		b.tasks[i].Annotations = append(b.tasks[i].Annotations, taskw.Annotation{Text: referencesLabel + strings.Join(references, ", ")})
	}
}

// submoduleOf returns the submodule that a file is inside of, or "".
func (w World) submoduleOf(file string) string {
	for _, submodule := range w.Submodules {
		if strings.HasPrefix(file, submodule+"/") {
			return submodule
		}
	}
	return ""
}

// holds reports whether name is one of the files, or a folder of one.
func holds(files []string, name string) bool {
	return name == "." || slices.ContainsFunc(files, func(file string) bool { return fspath.Within(file, name) })
}

func (b *builder) madeBefore(i int, name string, seen map[int]bool) bool {
	for _, task := range b.Tasks {
		if slices.Contains(b.tasks[i].Depends, task.UUID) && holds(task.Files, name) {
			return true
		}
	}
	return slices.ContainsFunc(b.needs[i], func(other int) bool {
		if seen[other] {
			return false
		}
		seen[other] = true
		return holds(b.tasks[other].Files, name) || b.madeBefore(other, name, seen)
	})
}

// idOf gives a draft without an id its place in the list.
func idOf(d Draft, i int) ID {
	return cmp.Or(ID(strings.ToLower(strings.TrimSpace(string(d.ID)))), ID(strconv.Itoa(i+1)))
}
