package habit

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/sys/phrase"
	"taskwarden/taskw"
	"taskwarden/taskw/gtd"
)

// learn files a lesson of an agent or a person. It reaches no prompt until a person accepts it.
func (h *Habits) learn(ctx context.Context, in api.Lesson) (api.Receipt, error) {
	if !slices.Contains([]gtd.LessonKind{gtd.Error, gtd.Learning, gtd.FeatReq}, in.Kind) {
		return api.Receipt{}, api.Errorf(api.ExitUsage, "%q is not a kind of lesson; use error, learning or featreq", in.Kind)
	}
	// An error is often pasted from a terminal.
	in.Text = phrase.Uncoloured(in.Text)
	if err := checkText("lesson", in.Text); err != nil {
		return api.Receipt{}, err
	}
	h.filing.Lock()
	defer h.filing.Unlock()
	receipt, err := h.file(ctx, in.Kind, in.Text)
	if err != nil || in.Kind != gtd.Error {
		return receipt, err
	}
	escalated, err := h.sight(ctx, "", in.Kind, []string{in.Text})
	if len(escalated) > 0 {
		receipt.Message += " An error has now recurred, and is due for a lasting fix."
	}
	if err != nil { // The lesson is filed all the same.
		receipt.Message += " Its repeats could not all be counted: " + err.Error()
	}
	return receipt, nil
}

// file adds a lesson unless one that says the same is open, or is in use.
func (h *Habits) file(ctx context.Context, kind gtd.LessonKind, text string) (api.Receipt, error) {
	queue, err := h.env.Queue.Read(ctx)
	if err != nil {
		return api.Receipt{}, err
	}
	for _, t := range gtd.Filed(queue.Tasks, h.env.Project, kind, text) {
		if t.Status == taskw.Pending || t.Status == taskw.Completed && (t.Has(gtd.TagAccepted) || t.Has(gtd.TagRepeated)) {
			return api.Receipt{Message: "Lesson " + gtd.Label(t) + " already says that.", Task: t.UUID}, nil
		}
	}
	id := h.env.Queue.NewID(text)
	tasks, err := h.write(ctx, gtd.Learn(id, h.env.Project, kind, text, h.env.Now()))
	return api.Receipt{Message: fmt.Sprintf("Filed lesson %s under %s.", gtd.Label(tasks[id]), gtd.LessonProject), Task: id}, err
}

func (h *Habits) listLessons(ctx context.Context, reach api.Reach) ([]api.Item, error) {
	queue, err := h.env.Queue.Read(ctx)
	if err != nil {
		return nil, err
	}
	scope := h.scope(reach)
	lessons := slices.DeleteFunc(slices.Clone(queue.Tasks), func(t taskw.Task) bool {
		inUse := t.Status == taskw.Pending || t.Status == taskw.Completed && t.Has(gtd.TagAccepted)
		return !inUse || !gtd.IsLesson(t) || !scope.Covers(t)
	})
	unfiled, err := h.unfiled(queue.Tasks, gtd.Error, gtd.Correction)
	if err != nil { // One bad file of notes must not hide the lessons.
		unfiled = append(unfiled, api.Item{Title: err.Error(), Note: "not read"})
	}
	return append(items(lessons, lessonNote), unfiled...), nil
}

func lessonNote(t taskw.Task) string {
	var notes []string
	for _, kind := range []gtd.LessonKind{gtd.Error, gtd.Learning, gtd.FeatReq, gtd.Comment, gtd.Correction} {
		if t.Has(string(kind)) {
			notes = append(notes, string(kind))
		}
	}
	if t.Has(gtd.TagRepeated) && t.Status == taskw.Pending {
		notes = append(notes, "due for a lasting fix")
	}
	if t.Has(gtd.TagAccepted) {
		notes = append(notes, "in prompts")
	}
	return strings.Join(notes, ", ")
}

func (h *Habits) accept(ctx context.Context, ref api.Ref) (api.Receipt, error) {
	did := func(taskw.Task) string { return "is accepted, and reaches later prompts" }
	return h.changeOne(ctx, ref.ID, api.Reach{Mine: true, AllProjects: true}, "learn accept", did,
		func(t taskw.Task, _ taskw.Snapshot) ([]taskw.Change, error) {
			if err := h.ownLesson(t); err != nil {
				return nil, err
			}
			if limit := h.env.Settings().LessonBytes; len(gtd.Teaching(t)) > limit {
				return nil, fmt.Errorf("lesson %s has %d bytes, and a prompt takes %d of lessons; shorten it, or raise habits.lesson_bytes", gtd.Label(t), len(gtd.Teaching(t)), limit)
			}
			return []taskw.Change{gtd.Accept(t, h.env.Project)}, nil
		})
}

func (h *Habits) ownLesson(t taskw.Task) error {
	if !gtd.IsLesson(t) {
		return fmt.Errorf("task %s is not a lesson; `taskwarden learn` lists them", gtd.Label(t))
	}
	if !h.scope(api.Reach{}).Covers(t) {
		return fmt.Errorf("lesson %s was learnt in another repository; run this there", gtd.Label(t))
	}
	return nil
}

func (h *Habits) promote(ctx context.Context, in api.Promotion) (api.Receipt, error) {
	path, err := h.inCheckout(in.To)
	if err != nil {
		return api.Receipt{}, usage(err)
	}
	if err := checkText("fix", cmp.Or(in.Fix, "the lesson's own words")); err != nil {
		return api.Receipt{}, err
	}
	name := in.To
	if inside, err := filepath.Rel(h.env.Top, name); err == nil && filepath.IsLocal(inside) {
		name = inside
	}
	did := func(taskw.Task) string { return "is closed, and its lasting fix is in " + name + " for you to commit" }
	return h.changeOne(ctx, in.ID, api.Reach{Mine: true, AllProjects: true}, "learn promote", did,
		func(t taskw.Task, _ taskw.Snapshot) ([]taskw.Change, error) {
			if err := h.ownLesson(t); err != nil {
				return nil, err
			}
			fix := gtd.OneLine(cmp.Or(in.Fix, gtd.FixOf(t)), taskw.MaxText)
			if fix == "" {
				return nil, fmt.Errorf("lesson %s tells of an error and names no fix; give one with --fix", gtd.Label(t))
			}
			err := editText(path, func(text string) string { return withLesson(text, fix) })
			return []taskw.Change{gtd.Promote(t, h.env.Project, name, fix)}, err
		})
}

// withLesson adds a bullet at the end of a Markdown file's "Lessons" section, once.
func withLesson(text, fix string) string {
	bullet := "- " + fix + "\n"
	lines := slices.Collect(strings.Lines(endLine(text)))
	if slices.Contains(lines, bullet) {
		return text
	}
	section, end, fenced := -1, len(lines), false
	for i, line := range lines {
		if strings.HasPrefix(line, "```") {
			fenced = !fenced
		}
		title := strings.TrimLeft(line, "#")
		if fenced || title == line || !strings.HasPrefix(title, " ") {
			continue
		}
		if section >= 0 {
			end = i
			break
		}
		if strings.EqualFold(strings.TrimSpace(title), "Lessons") {
			section = i
		}
	}
	if section < 0 {
		if text != "" {
			text = endLine(text) + "\n"
		}
		return text + "## Lessons\n\n" + bullet
	}
	for strings.TrimSpace(lines[end-1]) == "" {
		end--
	}
	if end == section+1 {
		bullet = "\n" + bullet
	}
	return strings.Join(slices.Insert(lines, end, bullet), "")
}
