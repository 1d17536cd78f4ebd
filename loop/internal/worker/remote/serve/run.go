package serve

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/agent"
	"taskwarden/loop/internal/evidence"
	"taskwarden/loop/internal/repo/workspace"
	"taskwarden/loop/internal/worker"
	"taskwarden/loop/internal/worker/remote/wire"
	"taskwarden/tracer"
)

func (s *server) run(ctx context.Context, running wire.Running, c *conversation) (ended wire.Ended, err error) {
	w, err := s.opened(running.Slot)
	if err != nil {
		return ended, err
	}
	order, traces := running.Order, newTraceQueue(c)
	defer traces.close()
	stream := worker.Stream{
		Entry: func(entry api.Entry) { c.say(wire.Notice{Entry: &entry}) },
		Saw:   func(seen api.Sighting) { c.say(wire.Notice{Saw: &seen}) },
		Usage: func(usage api.Usage) { c.say(wire.Notice{Usage: &usage}) },
		Trace: traces.add,
	}
	writes := order.Agent != nil && !order.Agent.Request.ReadOnly
	stream.Session = func(id string) {
		if writes {
			w.remember(id)
		}
		c.say(wire.Notice{Session: id})
	}
	if running.Asks {
		stream.Requests = c
	}
	if order.Agent != nil {
		// A diff in the prompt may hold a credential of this machine's, and the reviewer be another vendor's.
		order.Agent.Request.Prompt = s.project.Credentials.Mask(order.Agent.Request.Prompt)
		if err := w.placeLogs(order.Agent, running.Logs); err != nil {
			return ended, err
		}
	}
	if order.Hooks != nil {
		if err := s.needHooks(ctx, order.Hooks.Push != nil); err != nil {
			return ended, err
		}
	}
	result, err := w.Run(ctx, order, stream)
	if writes {
		w.remember(result.Outcome.Session)
	}
	if err == nil && order.Checks != nil && order.Checks.Work != nil {
		result.Leaks, err = evidence.Leaks(ctx, s.project.Repo, order.Checks.Work.Base, order.Tree, s.project.Credentials.Masker())
	}
	ended.Block, result.Outcome.Block = result.Outcome.Block, nil
	if ended.Result = result; order.Checks != nil && order.Checks.Log != "" {
		for _, check := range result.Checks {
			ended.Logs = append(ended.Logs, wire.ReadLog(check.Log))
		}
		s.removeLogs(order.Checks.Log)
	}
	failed := result.Outcome.Failure != agent.None || result.Outcome.Problem != "" || slices.ContainsFunc(result.Checks, func(c api.Check) bool { return !c.Passed })
	if err == nil && failed {
		err = s.ailing()
	}
	return ended, err
}

// needHooks fails where git would pass over the hooks. A supervisor asks for them only if its checkout has some.
func (s *server) needHooks(ctx context.Context, push bool) error {
	settings, err := s.project.Repo.Settings(ctx)
	if err != nil || push && settings.HasHook("pre-push") {
		return err
	}
	if found, err := workspace.FindHooks(ctx, s.project.Repo); err != nil || !push && found.Any {
		return err
	}
	return &wire.Fault{Kind: wire.Ailing, Text: "git cannot run the hooks in " + settings.HooksDir + "; if that disk is mounted noexec, set XDG_STATE_HOME there to another"}
}

// placeLogs stores the files that a prompt names, and has it name them here.
func (w *slot) placeLogs(run *worker.Agent, logs [][]byte) error {
	dir := filepath.Join(w.dir, "sent")
	err := os.RemoveAll(dir)
	for i, content := range logs {
		here := filepath.Join(dir, filepath.Base(run.Logs[i]))
		if content != nil {
			err = errors.Join(err, os.MkdirAll(dir, 0o700), os.WriteFile(here, content, 0o600))
			run.Request.Prompt = strings.ReplaceAll(run.Request.Prompt, run.Logs[i], here)
		}
		run.Logs[i] = here
	}
	return err
}

// removeLogs keeps the logs that have gone to the supervisor from piling up here.
func (s *server) removeLogs(start string) {
	dir, prefix := filepath.Split(s.project.Path(start))
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), prefix+"-") {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
	if dir = filepath.Clean(dir); dir != s.project.Path("logs") {
		_ = os.Remove(dir)
	}
}

// traceQueue keeps a slow link from holding the tracer up. Calls that find it full are counted
// as lost. The findings do not suffer, since they are made on this side.
type traceQueue struct {
	mu      sync.Mutex
	batches chan tracer.Profile
	// owed has what must still be said of the batches that did not fit.
	owed *tracer.Profile
	sent chan struct{}
}

// maxOwedEvents bounds the commands that wait for room.
const maxOwedEvents = 10_000

func newTraceQueue(c *conversation) *traceQueue {
	q := &traceQueue{batches: make(chan tracer.Profile, 32), sent: make(chan struct{})}
	go func() {
		defer close(q.sent)
		for batch := range q.batches {
			c.say(wire.Notice{Trace: &batch})
		}
	}()
	return q
}

func (q *traceQueue) add(batch tracer.Profile) {
	q.mu.Lock()
	defer q.mu.Unlock()
	// The tracer and the witness go on using their slices.
	batch.Samples, batch.Events = slices.Clone(batch.Samples), slices.Clone(batch.Events)
	if owed := q.owed; owed != nil {
		batch.Events, batch.Partial = append(owed.Events, batch.Events...), batch.Partial || owed.Partial
		batch.Lost.Calls, batch.Lost.Events = batch.Lost.Calls+owed.Lost.Calls, batch.Lost.Events+owed.Lost.Events
	}
	select {
	case q.batches <- batch:
		q.owed = nil
	default:
		for _, sample := range batch.Samples {
			batch.Lost.Calls += sample.Count
		}
		kept := min(len(batch.Events), maxOwedEvents)
		batch.Lost.Events += uint64(len(batch.Events) - kept)
		batch.Samples, batch.Events, q.owed = nil, batch.Events[:kept], &batch
	}
}

func (q *traceQueue) close() {
	if q.owed != nil {
		q.batches <- *q.owed
	}
	close(q.batches)
	<-q.sent
}
