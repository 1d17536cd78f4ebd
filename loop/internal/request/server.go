// Package request answers what a person or an agent may ask, as package api
// defines it. Features add their own requests to a Server.
package request

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/api/iotrace"
	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/loop/internal/engine"
	"taskwarden/loop/internal/evidence/footprint"
	"taskwarden/loop/internal/request/control"
	"taskwarden/loop/internal/request/shown"
	"taskwarden/loop/internal/sys/bug"
	"taskwarden/loop/internal/sys/proc"
	"taskwarden/loop/internal/view"
	"taskwarden/taskw"
)

// Server answers one project's requests.
type Server struct {
	*engine.Engine
	Mux *control.Mux
	// Status lets features add to a status. They are called under the engine's lock.
	Status []func(view.Snapshot, api.StatusQuery, *api.Status)
	// ForAgents let features add to what one agent may ask.
	ForAgents []func(*control.Mux, Agent)
	// Repeats lists the tasks that say what a new one says. It is called under the engine's lock.
	Repeats func(view.Snapshot, taskw.Task) []taskw.Task
	// Report adds to a report of these jobs.
	Report func(context.Context, *api.Report, []*stored.Job)
	Unsent Unsent

	// shown is used only under the engine's lock.
	shown func() *shown.Memory
	// footprints spares reading the same recordings for every frame.
	footprints footprint.Viewer
	// tidying is held while unused workspaces are removed.
	tidying sync.Mutex
}

// Unsent keeps the user's comments on a held or landed job until they are sent.
type Unsent interface {
	Of(job int) []api.Remark
	Sent(job int, remarks []api.Remark) error
}

// NewServer answers for an engine.
func NewServer(e *engine.Engine) *Server {
	srv := &Server{Engine: e, Mux: control.NewMux(), shown: sync.OnceValue(func() *shown.Memory { return shown.Open(e.Path("shown.json")) })}
	// With a long queue this takes a while, as does the first read, which needs it.
	time.AfterFunc(engine.HeadStart, func() { srv.shown() })
	e.Hooks.QueueRead, e.Hooks.RunEnded, e.Steps.AgentRequests = append(e.Hooks.QueueRead, srv.noteNumbers), srv.expire, srv.agentRequests
	srv.route()
	return srv
}

// askedFrom names the checkout in which a request was made.
func (srv *Server) askedFrom(ctx context.Context) string {
	if name := control.PeerOf(ctx).Checkout; name != "" {
		return name
	}
	return srv.Repo.Checkout()
}

// refuseElsewhere turns down what would act on the supervisor's own checkout, if it was asked in another.
func (srv *Server) refuseElsewhere(ctx context.Context, method string) error {
	bound := []string{string(api.StartRun), string(api.OpenSweep), string(api.MendBase)}
	if srv.Manifest != nil {
		// Each checkout has a manifest of its own.
		bound = append(bound, string(api.AddTask), string(api.OpenPlan))
	}
	if !slices.Contains(bound, method) || srv.askedFrom(ctx) == srv.Repo.Checkout() {
		return nil
	}
	return api.Errorf(api.ExitUsage, "the supervisor works another checkout of this repository, %s; ask there, or stop it and ask here", srv.Top)
}

func (srv *Server) route() {
	m := srv.Mux
	control.Handle(m, api.GetStatus, srv.status)
	control.Handle(m, api.GetDetail, srv.detail)
	control.Handle(m, api.Wait, srv.Wait)
	control.Handle(m, api.NextEvents, srv.NextEvents)
	control.Handle(m, api.GetTranscript, srv.transcript)
	control.Handle(m, api.SearchTranscript, srv.searchTranscript)
	control.Handle(m, api.GetDiff, srv.diff)
	control.Handle(m, iotrace.Get, srv.io)
	control.Handle(m, api.GetReport, srv.report)
	control.Handle(m, api.GetPrompt, srv.showPrompt)
	control.Handle(m, api.StartRun, srv.startRun)
	control.Handle(m, api.SignalRun, srv.SignalRun)
	control.Handle(m, api.MendBase, srv.mendBase)
	control.Handle(m, api.Act, srv.act)
	control.Handle(m, api.TakeOver, srv.takeOver)
	control.Handle(m, api.AddTask, srv.addTask)
	control.Handle(m, api.AddNote, srv.addNote)
	control.Handle(m, api.EditTask, srv.editTask)
	control.Handle(m, api.Steer, srv.steer)
	control.Handle(m, api.Revert, srv.revert)
	control.Handle(m, api.Collect, srv.collect)
	control.Handle(m, api.GetEvidence, srv.evidence)
	control.Handle(m, api.FollowErrand, srv.followErrand)
}

// Call answers a request of package api. Agents and checks have a socket of
// their own, and are refused here however they found the way.
func (srv *Server) Call(ctx context.Context, method string, request json.RawMessage) (json.RawMessage, error) {
	if !OnlyReads(method) && proc.Supervised(control.PeerOf(ctx).PID) {
		return nil, errNotForAgents
	}
	if err := srv.refuseElsewhere(ctx, method); err != nil {
		return nil, err
	}
	return guarded{srv.Mux, srv.Steps.Guard, 0}.Call(ctx, method, request)
}

// guarded has a bug fail only the request that meets it.
type guarded struct {
	mux   *control.Mux
	guard bug.Guard
	job   int
}

func (g guarded) Call(ctx context.Context, method string, request json.RawMessage) (answer json.RawMessage, err error) {
	err = g.guard.Do(g.job, func() (err error) {
		answer, err = g.mux.Call(ctx, method, request)
		return err
	})
	return answer, err
}

// OnlyReads reports whether a request is one of the views that a screen asks for all the time.
func OnlyReads(method string) bool {
	return slices.Contains([]string{
		string(api.Wait), string(api.NextEvents), string(api.GetStatus), string(api.GetDetail),
		string(api.GetTranscript), string(api.GetDiff), string(iotrace.Get),
	}, method)
}

var errNotForAgents = api.Errorf(api.ExitUsage, "only a person may do this; an agent may call status, log, note, add, capture, learn and check")

// LookUp reads the queue afresh, as ids shift and texts change, and resolves an ID.
func (srv *Server) LookUp(ctx context.Context, id string) (view.Target, error) {
	if err := srv.Refresh(ctx); err != nil {
		return view.Target{}, err
	}
	v, release := srv.Look()
	defer release()
	return v.Find(id)
}
