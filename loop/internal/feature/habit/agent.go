package habit

import (
	"context"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle"
	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/loop/internal/request"
	"taskwarden/loop/internal/request/control"
	"taskwarden/taskw"
	"taskwarden/taskw/gtd"
)

// serveAgent lets an agent file lessons and thoughts. Both wait for a person, and count against its limit of notes.
func (fo *follower) serveAgent(mux *control.Mux, agent request.Agent) {
	admit := func(text string) (*stored.Job, error) {
		job, err := agent.Job()
		if err == nil {
			err = checkText("text", text)
		}
		if err != nil {
			return nil, err
		}
		return job, agent.Speak(job, "")
	}
	control.Handle(mux, api.Learn, func(ctx context.Context, lesson api.Lesson) (api.Receipt, error) {
		if _, err := admit(lesson.Text); err != nil {
			return api.Receipt{}, err
		}
		lesson.Text = fo.Credentials.Mask(lesson.Text)
		return fo.habits.learn(ctx, lesson)
	})
	control.Handle(mux, api.Capture, func(ctx context.Context, thought api.Message) (api.Receipt, error) {
		job, err := admit(thought.Text)
		if err != nil {
			return api.Receipt{}, err
		}
		text := fo.Credentials.Mask(thought.Text)
		change := gtd.Capture(fo.Queue.NewID(text), text, time.Now())
		// Unlike the user's own thoughts, it belongs in no other project's inbox.
		change.Create.Project, change.Create.Annotations = fo.Name, request.AddedBy(job)
		if job.Gated {
			change.Create.Tags = append(change.Create.Tags, taskw.TagGate)
		} else if job.LandGated {
			change.Create.Tags = append(change.Create.Tags, taskw.TagLandGate)
		}
		receipt := api.Receipt{Message: "Captured " + taskw.ShortID(change.UUID) + " for the inbox, where it waits for a person.", Task: change.UUID}
		return receipt, fo.Write(ctx, 0, change.UUID, cycle.Owe{change})
	})
}
