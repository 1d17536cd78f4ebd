package request

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle"
	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/loop/internal/evidence"
	"taskwarden/loop/internal/project/consent"
	"taskwarden/loop/internal/schedule"
	"taskwarden/loop/internal/view"
	"taskwarden/taskw"
)

// checkText refuses a description, note or message that the queue would cut.
func checkText(what, text string) error {
	switch {
	case taskw.CleanText(text) == "":
		return api.Errorf(api.ExitUsage, "the %s is empty; give it some text", what)
	case len(text) > taskw.MaxText:
		return api.Errorf(api.ExitUsage, "the %s is over %d KiB; put it in a file and name that", what, taskw.MaxText>>10)
	}
	return nil
}

// maxDepends bounds the dependencies of a new task.
const maxDepends = 200

func checkSize(request api.NewTask) error {
	switch {
	case len(request.Tags) > taskw.MaxTags:
		return api.Errorf(api.ExitUsage, "a task may have %d tags, and this has %d; leave some out", taskw.MaxTags, len(request.Tags))
	case len(request.Depends) > maxDepends:
		return api.Errorf(api.ExitUsage, "a task may depend on %d others, and this names %d; leave some out", maxDepends, len(request.Depends))
	case request.Run != "":
		return checkText("command", request.Run)
	}
	return nil
}

// draft turns a request into one of this project's tasks for agents.
func (srv *Server) draft(ctx context.Context, request api.NewTask) (taskw.Task, error) {
	task := taskw.Task{Description: request.Description, Project: srv.Name, Tags: []string{taskw.TagAgent}, Entry: time.Now(), Run: request.Run}
	if err := checkText("description", request.Description); err != nil {
		return task, err
	}
	if err := checkSize(request); err != nil {
		return task, err
	}
	for _, tag := range request.Tags {
		if err := taskw.CheckTag(tag); err != nil {
			return task, api.Errorf(api.ExitUsage, "%v", err)
		}
		if !task.Has(tag) {
			task.Tags = append(task.Tags, tag)
		}
	}
	task, err := withParticulars(task, request)
	if err == nil {
		err = srv.Refresh(ctx)
	}
	if err != nil {
		return task, err
	}
	task.UUID = srv.Queue.NewID(request.Description)
	v, release := srv.Look()
	defer release()
	for _, id := range request.Depends {
		dependency, err := taskw.Find(v.Board.Tasks, id)
		if err != nil {
			return task, api.Errorf(api.ExitUsage, "--depends: %v", err)
		}
		task.Depends = append(task.Depends, dependency.UUID)
	}
	if task.Priority, err = v.Priority(request.Priority); err != nil {
		return task, err
	}
	return task, checkChange(taskw.Change{UUID: task.UUID, Create: &task})
}

// checkChange refuses what no queue could store, before anything is owed to the queue.
func checkChange(change taskw.Change) error {
	if err := change.Validate(); err != nil {
		return api.Errorf(api.ExitUsage, "%v", err)
	}
	return nil
}

func (srv *Server) addTask(ctx context.Context, request api.NewTask) (api.Receipt, error) {
	task, err := srv.draft(ctx, request)
	for i := 0; err == nil && i < len(request.Allow); i++ {
		task.Annotations = append(task.Annotations, taskw.Annotation{Text: consent.AllowLabel + request.Allow[i]})
		err = srv.allowOn(task, request.Allow[i])
	}
	if err == nil && task.Run != "" {
		err = srv.Steps.Consents().GiveCommand(task)
	}
	if kind := schedule.KindOf(&task); err == nil && (kind == api.KindPatch || kind == api.KindQuestion) {
		// It is about the files of the checkout where it was asked for.
		err = srv.Note(0, cycle.About{Checkout: srv.askedFrom(ctx), Tasks: []string{task.UUID}})
	}
	if err != nil {
		return api.Receipt{}, err
	}
	return srv.create(ctx, task)
}

func (srv *Server) create(ctx context.Context, task taskw.Task) (api.Receipt, error) {
	err := srv.Write(ctx, 0, task.UUID, cycle.Owe{{UUID: task.UUID, Create: &task}})
	return srv.added(task), err
}

// added tells of a new task, and warns of those that say the same.
func (srv *Server) added(task taskw.Task) api.Receipt {
	receipt := api.Receipt{Task: task.UUID, Message: fmt.Sprintf("added %s %q", taskw.ShortID(task.UUID), taskw.CleanText(task.Description))}
	v, release := srv.Look()
	defer release()
	if filed := v.Board.Task(task.UUID); filed != nil && filed.Has(taskw.TagInbox) {
		receipt.Message += " to the inbox, where it waits for a person"
	}
	for _, same := range srv.Repeats(v, task) {
		receipt.Repeats = append(receipt.Repeats, same.UUID)
		receipt.Message += fmt.Sprintf("; warning: %s %.100q (%s) already says that", taskw.ShortID(same.UUID), same.Description, same.Status)
	}
	return receipt
}

// taskFor resolves the task that a message is for. Without an ID, that is the only one being worked on.
func (srv *Server) taskFor(ctx context.Context, id string) (view.Target, error) {
	if id == "" {
		v, release := srv.Look()
		started := slices.DeleteFunc(v.State.Open(), func(job *stored.Job) bool { return job.Task == "" || job.Base == "" })
		release()
		if len(started) != 1 {
			return view.Target{}, api.Errorf(api.ExitUsage, "%d tasks are being worked on, so name the one that you mean by its ID", len(started))
		}
		id = started[0].Task
	}
	t, err := srv.LookUp(ctx, id)
	if err == nil && t.Task == nil {
		err = api.Errorf(api.ExitUsage, "%s has no task in the queue", t.Label)
	}
	return t, err
}

func (srv *Server) addNote(ctx context.Context, note api.Message) (api.Receipt, error) {
	if err := checkText("note", note.Text); err != nil {
		return api.Receipt{}, err
	}
	t, err := srv.taskFor(ctx, note.ID)
	if entry, ok := consent.Allowance(note.Text); ok && err == nil {
		err = srv.allowOn(*t.Task, entry)
	}
	if err != nil {
		return api.Receipt{}, err
	}
	err = srv.Write(ctx, 0, t.Key, cycle.Owe{{UUID: t.Key, Annotate: []string{note.Text}}})
	return api.Receipt{Message: fmt.Sprintf("noted on %s %q", t.Label, t.Task.Description)}, err
}

func (srv *Server) editTask(ctx context.Context, edit api.Edit) (api.Receipt, error) {
	t, err := srv.taskFor(ctx, edit.ID)
	if err != nil {
		return api.Receipt{}, err
	}
	change := taskw.Change{
		UUID: t.Key, Description: edit.Description, AddTags: edit.AddTags, RemoveTags: edit.RemoveTags,
		Annotate: edit.Annotate, Denotate: edit.Denotate,
	}
	if edit.Priority != nil {
		v, release := srv.Look()
		priority, err := v.Priority(*edit.Priority)
		release()
		if change.Priority = &priority; err != nil {
			return api.Receipt{}, err
		}
	}
	if err := checkChange(change); err != nil {
		return api.Receipt{}, err
	}
	return api.Receipt{Message: "changed " + t.Label}, srv.Write(ctx, 0, t.Key, cycle.Owe{change})
}

func (srv *Server) steer(ctx context.Context, message api.Message) (api.Receipt, error) {
	if err := checkText("message", message.Text); err != nil {
		return api.Receipt{}, err
	}
	t, err := srv.LookUp(ctx, message.ID)
	if err != nil {
		return api.Receipt{}, err
	}
	if !t.Open {
		return srv.addNote(ctx, message)
	}
	if err := srv.Write(ctx, t.Job, t.Key, cycle.Steered{Text: message.Text}); err != nil {
		return api.Receipt{}, err
	}
	// A gated task's agent may be in the middle of something irreversible.
	may := func(job *stored.Job) bool { return (!job.Gated || !job.Step.Writes()) && job.Step != api.StepLand }
	if message.Now && srv.CancelStep(t.Job, "the user has a message", may) {
		return api.Receipt{Message: "interrupted " + t.Label + " with your message"}, nil
	}
	return api.Receipt{Message: t.Label + " gets your message at its next phase"}, nil
}

// allowOn takes the user's word that a finding is not to hold a task.
func (srv *Server) allowOn(task taskw.Task, entry string) error {
	if err := evidence.CheckEntries([]string{entry}); err != nil {
		return api.Errorf(api.ExitUsage, "cannot allow %v", err)
	}
	return srv.Steps.Consents().GiveAllowance(task, strings.TrimSpace(entry))
}
