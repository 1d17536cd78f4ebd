package request

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle"
	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/loop/internal/request/control"
	"taskwarden/loop/internal/schedule"
	"taskwarden/loop/internal/worker"
	"taskwarden/taskw"
)

// notesPerFollowUp scales the follow_ups setting to notes and lessons, which cost less.
const notesPerFollowUp = 10

// Agent serves the agent that works in one workspace.
type Agent struct {
	srv   *Server
	id    int
	w     worker.Worker
	asked *worker.Asked
}

func (srv *Server) agentRequests(job int, w worker.Worker, asked *worker.Asked) api.Caller {
	g, mux := Agent{srv, job, w, asked}, control.NewMux()
	mux.Refuse(func(string) error { return errNotForAgents })
	control.Handle(mux, api.AddNote, g.note)
	control.Handle(mux, api.AddTask, g.add)
	control.Handle(mux, api.RunChecks, g.check)
	for _, add := range srv.ForAgents {
		add(mux, g)
	}
	return guarded{mux, srv.Steps.Guard, job}
}

// Job returns the job whose agent is running in the workspace.
func (g Agent) Job() (*stored.Job, error) {
	if job := g.srv.Job(g.id); job != nil && job.Span() != nil {
		return job, nil
	}
	return nil, api.Errorf(api.ExitUsage, "no agent is at work in this workspace")
}

// Speak counts a note against the job's limit, or with "" a lesson or a thought.
func (g Agent) Speak(job *stored.Job, note string) error {
	return g.srv.Record(job.ID, cycle.Spoke{Note: note, Limit: notesPerFollowUp * max(g.srv.Config().FollowUps, 1)})
}

func (g Agent) note(_ context.Context, note api.Message) (api.Receipt, error) {
	job, err := g.Job()
	if err = cmp.Or(err, checkText("text", note.Text)); err != nil {
		return api.Receipt{}, err
	}
	v, release := g.srv.Look()
	t, _ := v.Find(note.ID)
	release()
	if job.Task == "" || note.ID != "" && t.Key != job.Task {
		return api.Receipt{}, api.Errorf(api.ExitUsage, "an agent may only write on its own task; leave out the ID")
	}
	return api.Receipt{Message: "noted"}, g.Speak(job, note.Text)
}

// steering are the tags that change how a task is run, which is a person's to say.
var steering = []string{schedule.TagDirective, schedule.TagQuestion, schedule.TagPatch, schedule.TagMendBase}

func (g Agent) add(ctx context.Context, request api.NewTask) (api.Receipt, error) {
	job, err := g.Job()
	if err != nil {
		return api.Receipt{}, err
	}
	if i := slices.IndexFunc(request.Tags, func(tag string) bool { return slices.Contains(steering, tag) || g.srv.Config().Review.Lowers(tag) }); i >= 0 {
		return api.Receipt{}, api.Errorf(api.ExitUsage, "only a person may use the tag +%s", request.Tags[i])
	}
	if !slices.ContainsFunc(request.Tags, func(tag string) bool {
		return tag != taskw.TagAgent && tag != taskw.TagGate && tag != taskw.TagLandGate
	}) {
		return api.Receipt{}, api.Errorf(api.ExitUsage, "a follow-up needs an area tag, as in: taskwarden add +backend TEXT")
	}
	if request.Allow != nil {
		return api.Receipt{}, api.Errorf(api.ExitUsage, "only a person may allow a finding")
	}
	if job.Gated || request.Run != "" {
		// Otherwise a gated task's steps could be handed on to a task without a gate, and a command would leave the sandbox.
		request.Tags = append(request.Tags, taskw.TagGate)
	}
	if job.LandGated {
		request.Tags = append(request.Tags, taskw.TagLandGate)
	}
	if err := g.checkOurs(request.Depends); err != nil {
		return api.Receipt{}, err
	}
	task, err := g.srv.draft(ctx, request)
	if err != nil {
		return api.Receipt{}, err
	}
	task.Annotations = AddedBy(job)
	err = g.srv.Write(ctx, job.ID, task.UUID, cycle.FollowUp{Task: task, Limit: g.srv.Config().FollowUps})
	return g.srv.added(task), err
}

// AddedBy marks a task as the work of a job's agent.
func AddedBy(job *stored.Job) []taskw.Annotation {
	return []taskw.Annotation{{Text: cycle.OwnAnnotation(fmt.Sprintf("added by the agent of %s %q", taskw.ShortID(schedule.Key(job)), job.Title))}}
}

// checkOurs refuses an ID that the agent is not to know of.
func (g Agent) checkOurs(ids []string) error {
	v, release := g.srv.Look()
	defer release()
	for _, id := range ids {
		if _, err := v.FindOurs(id); err != nil {
			return fmt.Errorf("--depends: %w", err)
		}
	}
	return nil
}

func (g Agent) check(ctx context.Context, _ api.None) ([]api.Check, error) {
	job, err := g.Job()
	if err != nil {
		return nil, err
	}
	if !job.Step.Writes() {
		return nil, api.Errorf(api.ExitUsage, "the checks may write to the workspace, which is read-only in the %s phase", job.Step)
	}
	return g.srv.Steps.CheckForAgent(ctx, job, g.w, g.asked)
}
