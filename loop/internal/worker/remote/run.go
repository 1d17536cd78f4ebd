package remote

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/agent"
	"taskwarden/loop/internal/project/grant"
	"taskwarden/loop/internal/sys/bug"
	"taskwarden/loop/internal/sys/phrase"
	"taskwarden/loop/internal/sys/secret"
	"taskwarden/loop/internal/worker"
	"taskwarden/loop/internal/worker/remote/link"
	"taskwarden/loop/internal/worker/remote/wire"
)

// Run implements worker.Worker.
func (w *Worker) Run(ctx context.Context, order worker.Order, stream worker.Stream) (worker.Result, error) {
	l, err := w.opened()
	if err != nil {
		return worker.Result{}, err
	}
	running, err := l.dispatch(ctx, order)
	if err != nil {
		return worker.Result{}, err
	}
	known := w.pool.project.Credentials
	running.Slot, running.Asks = wire.Slot(w.slot), stream.Requests != nil
	// A call that fails must not take back what is known to be spent.
	var spent worker.Result
	r := &receiver{home: l.home, to: stream.Masked(known), spent: &spent.Outcome.Usage, asks: map[int]context.CancelFunc{}}
	got, err := follow(ctx, l, wire.Run, running, func(ctx context.Context, s *link.Stream) (func(wire.Notice) error, func()) {
		r.life, r.stream = ctx, s
		return r.take, r.answering.Wait
	})
	_ = grant.Refused(w.pool.project.Home, "it was refused on the worker "+w.name, secret.Within(known, r.refused)) // The list is only advice.
	if err != nil {
		return spent, err
	}
	result := secret.Within(known, got.Value.Result)
	result.Outcome.Block = secret.Within(known, got.Value.Block)
	if sane(result.Outcome.Usage) && result.Outcome.Usage != (api.Usage{}) {
		spent.Outcome.Usage = result.Outcome.Usage
	}
	switch fault := got.Fault; {
	case fault == nil:
	case ctx.Err() != nil:
		return spent, context.Cause(ctx)
	case fault.Kind == "" && (order.Linter != nil || order.Hooks != nil && order.Hooks.Push != nil):
		// For these, an error is the command's own verdict.
		return spent, errors.New(known.Mask(phrase.Clip(fault.Text, maxFault)))
	default:
		return spent, WastedError{l.faulted(fault)}
	}
	if err := vet(order, &result); err != nil {
		return spent, WastedError{l.refuse("%w", err)}
	}
	switch o := result.Outcome; o.Failure {
	case agent.Startup:
		return spent, &Failure{w.name, Passing, fmt.Errorf("its agent could not start: %s", o.Detail)}
	case agent.Auth:
		return spent, &Failure{w.name, Lasting, fmt.Errorf("its agent is not logged in: %s", o.Detail)}
	}
	if result.Tree != order.Tree && result.Tree != "" {
		// The work is saved even when the run is being stopped.
		if err := l.fetch(context.WithoutCancel(ctx), result.Tree); err != nil {
			return spent, err
		}
	}
	return result, w.keepLogs(order, result.Checks, got.Value.Logs)
}

// dispatch sends what an order needs, and returns it as it travels.
func (l *line) dispatch(ctx context.Context, order worker.Order) (wire.Running, error) {
	running, known := wire.Running{Order: order}, l.pool.project.Credentials
	var commits []string
	if order.Hooks != nil {
		if _, err := l.furnish(ctx, 0, false); err != nil {
			return running, err
		}
		if push := order.Hooks.Push; push != nil {
			commits = []string{push.Commit, push.Before}
		}
	}
	if order.Agent != nil {
		run := *order.Agent
		run.Settings, run.Request.Prompt = run.Settings.Settled(), known.Mask(run.Request.Prompt)
		for _, log := range run.Logs {
			running.Logs = append(running.Logs, secret.Within(known, wire.ReadLog(log)))
		}
		running.Order.Agent = &run
	}
	return running, l.send(ctx, commits, order.Tree)
}

// keepLogs stores the checks' output under names of our own. A worker's name for a file could lead anywhere.
func (w *Worker) keepLogs(order worker.Order, checks []api.Check, logs [][]byte) error {
	// What an agent has asked for goes only back to it, and it reads its own machine's files.
	if order.Checks != nil && order.Checks.Log == "" {
		return nil
	}
	for i := range checks {
		if checks[i].Log = ""; order.Checks == nil || i >= len(logs) || logs[i] == nil {
			continue
		}
		path, log := w.pool.project.Path(fmt.Sprintf("%s-%d.log", order.Checks.Log, i+1)), logs[i][:min(len(logs[i]), wire.MaxLog)]
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, secret.Within(w.pool.project.Credentials, log), 0o600)); err != nil {
			return err
		}
		checks[i].Log = path
	}
	return nil
}

// maxAsks bounds the requests that one agent may have open, and maxAsk each one in bytes, as its socket does.
const (
	maxAsks = 32
	maxAsk  = 4 << 20
)

// maxRefused bounds the grants that one order puts forward.
const maxRefused = 10

// receiver passes an order's notices on to its stream.
type receiver struct {
	home   *homecoming
	to     worker.Stream
	spent  *api.Usage
	life   context.Context
	stream *link.Stream
	// refused is for `taskwarden allow` to list.
	refused []api.Grant

	answering sync.WaitGroup
	mu        sync.Mutex
	asks      map[int]context.CancelFunc
}

func (r *receiver) take(n wire.Notice) error {
	switch {
	case n.Entry != nil && r.to.Entry != nil:
		if err := vetEntry(n.Entry); err != nil {
			return err
		}
		r.to.Entry(r.home.entry(*n.Entry))
	case n.Trace != nil && r.to.Trace != nil:
		r.to.Trace(r.home.trace(*n.Trace))
	case n.Saw != nil:
		seen := r.home.sighting(vetSighting(*n.Saw))
		if seen.Grant != (api.Grant{}) && seen.Kind == api.FoundDenial && !seen.Secret && len(r.refused) < maxRefused {
			r.refused = append(r.refused, seen.Grant)
		}
		if r.to.Saw != nil {
			r.to.Saw(seen)
		}
	case n.Session != "" && r.to.Session != nil:
		if err := vetSession(n.Session); err != nil {
			return err
		}
		r.to.Session(n.Session)
	case n.Usage != nil:
		if !sane(*n.Usage) {
			return fmt.Errorf("%+v is no usage", *n.Usage)
		}
		if *r.spent = *n.Usage; r.to.Usage != nil {
			r.to.Usage(*n.Usage)
		}
	case n.Ask != nil && r.to.Requests != nil:
		return r.ask(*n.Ask)
	case n.HangUp != 0:
		r.forget(n.HangUp)
	}
	return nil
}

func (r *receiver) ask(ask wire.Ask) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	// The worker keeps its agents within these bounds.
	if len(r.asks) >= maxAsks || len(ask.Body) > maxAsk || r.asks[ask.Number] != nil {
		return errors.New("its agent's requests are too many or too large")
	}
	ctx, cancel := context.WithCancel(r.life)
	r.asks[ask.Number] = cancel
	r.answering.Go(func() {
		reply := wire.Reply{Number: ask.Number}
		err := bug.Catch(func() (err error) {
			reply.Body, err = r.to.Requests.Call(ctx, ask.Method, ask.Body)
			return err
		})
		if r.forget(ask.Number); err != nil {
			reply.Body, reply.Error = nil, &api.Error{Exit: api.ExitStatus(err), Message: err.Error()}
		}
		_ = link.Send(r.stream, wire.Control{Reply: &reply}) // The order's own end reports a broken link.
	})
	return nil
}

func (r *receiver) forget(number int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if cancel := r.asks[number]; cancel != nil {
		cancel()
		delete(r.asks, number)
	}
}
