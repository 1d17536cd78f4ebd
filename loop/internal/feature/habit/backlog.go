package habit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/taskw"
	"taskwarden/taskw/gtd"
)

const (
	backlogFile    = "memory/backlog.md"
	backlogHeading = "# Backlog\n\nTasks in cold storage. `taskwarden backlog restore ID` brings one back.\n\n"
	// Each line ends in a comment with the whole task, so the file alone can restore it.
	shelvedMark = "<!-- taskwarden:1 "
	restoring   = "restore"
)

// shelved is a task in the backlog.
type shelved struct {
	At   time.Time  `json:"at"`
	Why  string     `json:"why"`
	Task taskw.Task `json:"task"`
}

func parseShelved(line string) (shelved, bool) {
	var entry shelved
	_, data, marked := strings.Cut(line, shelvedMark)
	// A decoder stops at the end of the value, whatever a person has written after it.
	return entry, marked && json.NewDecoder(strings.NewReader(data)).Decode(&entry) == nil && entry.Task.UUID != ""
}

func withoutShelved(text string, ids []string) string {
	return strings.Join(slices.DeleteFunc(slices.Collect(strings.Lines(text)), func(line string) bool {
		entry, ok := parseShelved(line)
		return ok && slices.Contains(ids, entry.Task.UUID)
	}), "")
}

// backlogPath is the project's backlog, which the user may commit, or their private one.
func (h *Habits) backlogPath(private bool) (string, error) {
	if private {
		return filepath.Join(h.env.Store, "habits", "backlog.md"), nil
	}
	return h.inCheckout(backlogFile)
}

// isPrivate is true of all but the tasks that the user has given to this project's agents.
// Agents can read the project's backlog, so it is also true of those with a stranger's words.
func (h *Habits) isPrivate(t taskw.Task) bool {
	strangers := func(note taskw.Annotation) bool {
		return t.Has(taskw.TagGate) && strings.HasPrefix(note.Text, stored.IssueText)
	}
	return !t.In(h.env.Project) || !t.Has(taskw.TagAgent) || t.Has(taskw.TagInbox) || t.Imported() || slices.ContainsFunc(t.Annotations, strangers)
}

func (h *Habits) editBacklog(private bool, edit func(string) string) error {
	path, err := h.backlogPath(private)
	if err == nil && private {
		err = os.MkdirAll(filepath.Dir(path), 0o700)
	}
	if err != nil {
		return err
	}
	return editText(path, edit)
}

// shelve writes the tasks of the Shelve steps into the backlog.
func (h *Habits) shelve(steps []gtd.Step) error {
	return errors.Join(h.shelveIn(false, steps), h.shelveIn(true, steps))
}

func (h *Habits) shelveIn(private bool, steps []gtd.Step) error {
	var ids []string
	var lines strings.Builder
	for _, s := range steps {
		if s.Verb != gtd.Shelve || h.isPrivate(s.Task) != private {
			continue
		}
		entry := shelved{h.env.Now().Truncate(time.Second), s.Why, s.Task}
		entry.Task.Number, entry.Task.Rank, entry.Task.Urgency = 0, 0, 0
		data, err := json.Marshal(entry)
		if err != nil {
			return err
		}
		ids = append(ids, s.Task.UUID)
		title := strings.ReplaceAll(gtd.OneLine(s.Task.Description, 300), "<", "&lt;")
		fmt.Fprintf(&lines, "- [%s] %s (`%s`): %s %s%s -->\n", h.local(entry.At), title, gtd.Label(entry.Task), s.Why, shelvedMark, data)
	}
	if len(ids) == 0 {
		return nil
	}
	return h.editBacklog(private, func(text string) string {
		if text == "" {
			text = backlogHeading
		}
		return endLine(withoutShelved(text, ids)) + lines.String()
	})
}

func (h *Habits) unshelve(ids ...string) error {
	if len(ids) == 0 {
		return nil
	}
	without := func(text string) string { return withoutShelved(text, ids) }
	return errors.Join(h.editBacklog(false, without), h.editBacklog(true, without))
}

func (h *Habits) readBacklog() (entries []shelved, err error) {
	// A task that was reopened by hand and shelved again may be in both files.
	listed := map[string]bool{}
	for _, private := range []bool{false, true} {
		path, err := h.backlogPath(private)
		if err != nil {
			return nil, err
		}
		text, err := readText(path)
		if err != nil {
			return nil, err
		}
		for line := range strings.Lines(text) {
			if entry, ok := parseShelved(line); ok && !listed[entry.Task.UUID] {
				entries, listed[entry.Task.UUID] = append(entries, entry), true
			}
		}
	}
	return entries, nil
}

func (h *Habits) backlog(context.Context, api.None) ([]api.Item, error) {
	entries, err := h.readBacklog()
	list := []api.Item{}
	for _, entry := range entries {
		list = append(list, item(entry.Task, h.local(entry.At)+": "+entry.Why))
	}
	return list, err
}

func (h *Habits) restore(ctx context.Context, ref api.Ref) (api.Receipt, error) {
	h.changing.Lock()
	defer h.changing.Unlock()
	entries, err := h.readBacklog()
	if err != nil {
		return api.Receipt{}, err
	}
	var tasks []taskw.Task
	for _, entry := range entries {
		tasks = append(tasks, entry.Task)
	}
	t, err := taskw.Find(tasks, ref.ID)
	if err != nil {
		return api.Receipt{}, api.Errorf(api.ExitUsage, "the backlog has no single task %q; `taskwarden backlog` lists them", ref.ID)
	}
	queue, err := h.env.Queue.Read(ctx)
	if err != nil {
		return api.Receipt{}, err
	}
	change := taskw.Change{UUID: t.UUID, Move: taskw.Reopen, Annotate: []string{gtd.Triaged(h.env.Now(), "restored from the backlog")}}
	switch current, known := byUUID(queue.Tasks)[t.UUID]; {
	case !known:
		// The file may have come with a pull, so a command in it needs a person's eye.
		if t.Run != "" && !t.Has(taskw.TagGate) {
			t.Tags = append(t.Tags, taskw.TagGate)
		}
		t.Status = taskw.Pending
		change.Create = &t
	case current.Status == taskw.Completed:
		return api.Receipt{Message: "Task " + gtd.Label(t) + " has been done since, so it only leaves the backlog."}, h.unshelve(t.UUID)
	}
	if err := h.apply(ctx, restoring, queue, []taskw.Change{change}); err != nil {
		return api.Receipt{}, err
	}
	return api.Receipt{Message: "Task " + gtd.Label(t) + " is back in the queue.", Task: t.UUID}, h.unshelve(t.UUID)
}
