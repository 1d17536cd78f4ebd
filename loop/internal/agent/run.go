package agent

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/sys/bug"
	"taskwarden/loop/internal/sys/environ"
	"taskwarden/loop/internal/sys/phrase"
	"taskwarden/loop/internal/sys/proc"
	"taskwarden/loop/internal/sys/secret"
	"taskwarden/loop/internal/sys/sleep"
)

const (
	// exitGrace is how long a CLI may live on after its final event. Without a
	// block it gets longer, because it may yet go on.
	exitGrace         = 5 * time.Second
	exitGraceNoBlock  = time.Minute
	maxStderrInReport = maxDetail - 200
)

var errTimeout = errors.New("the agent's time is up")

// run reads one process's output into its turn.
type run struct {
	adapter *adapter
	stop    func()

	mu     sync.Mutex // stdout and stderr arrive side by side
	turn   *turn
	events *lineReader // nil for plain text
	stderr tail
	// logLine is stderr's unfinished line.
	logLine []byte
	grace   *time.Timer
}

// Run works one phase, and returns once the agent's whole process tree has ended.
func (a *Agent) Run(ctx context.Context, req Request, spawner Spawner, emit func(api.Entry)) Outcome {
	if !a.Resumes() || req.Session == "" {
		req.Session, req.Prior = "", api.Usage{}
	}
	if !validSession(req.Session) {
		return Outcome{Failure: SessionLost, Detail: fmt.Sprintf("%q is not a conversation's id", phrase.Head(req.Session, 80))}
	}
	out, unclear := a.attempt(ctx, req, false, spawner, emit)
	if unclear {
		out, _ = a.attempt(ctx, req, true, spawner, emit)
	}
	return out
}

// attempt starts the CLI once. A start that failed is unclear if only the CLI's debug output would say why.
func (a *Agent) attempt(ctx context.Context, req Request, debug bool, spawner Spawner, emit func(api.Entry)) (out Outcome, unclear bool) {
	unstarted := func(err error) Outcome {
		out := Outcome{Failure: Startup, Detail: fmt.Sprintf("%s did not start: %v", a.name, err), Session: req.Session, Total: req.Prior}
		if ctx.Err() != nil {
			out.Failure = Interrupted
		}
		return out
	}
	spec, l, err := a.spec(req, debug)
	if err != nil {
		return unstarted(err), false
	}

	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	if req.Timeout > 0 {
		defer sleep.AfterAwake(req.Timeout, func() { stop(errTimeout) })()
	}
	r := newRun(a.adapter, req, emit, func() { stop(nil) })
	// Masked before anything is shortened, no credential is cut in two.
	stdout, stderr := req.Credentials.Writer(writerFunc(r.readStdout)), req.Credentials.Writer(writerFunc(r.readStderr))
	spec.Stdout, spec.Stderr = afterRenewals(spawner, req.Credentials, stdout), afterRenewals(spawner, req.Credentials, stderr)
	lifetime, end := running, func() {}
	if a.converses {
		lifetime, spec.Stdin, end = r.converse(running, l.turn)
	}
	process, err := spawner.Start(lifetime, spec)
	if err != nil {
		end()
		return unstarted(err), false
	}
	exit := process.Wait()
	// An agent whose turn is cancelled exits by itself.
	exit.Stopped = exit.Stopped || a.converses && running.Err() != nil
	_, _ = stdout.Close(), stderr.Close() // What they write to never fails.
	end()
	bug.Raise(exit.Err)
	out = r.finish(exit, errors.Is(context.Cause(running), errTimeout))
	return out, r.turn.unclear
}

// afterRenewals has a new token known before any output that could hold it is masked.
func afterRenewals(spawner Spawner, credentials *secret.Known, masked io.Writer) io.Writer {
	seen := 0
	return writerFunc(func(p []byte) {
		if renewals := spawner.Renewals(); renewals != seen {
			seen = renewals
			credentials.Recheck()
		}
		_, _ = masked.Write(p) // What it writes to never fails.
	})
}

func (a *Agent) spec(req Request, debug bool) (proc.Spec, launch, error) {
	env := []string{"TASKWARDEN_TASK=" + req.Task, "TASKWARDEN_PHASE=" + string(req.Phase)}
	req.TempDir = cmp.Or(req.TempDir, os.TempDir())
	if err := os.MkdirAll(req.TempDir, 0o700); err != nil {
		return proc.Spec{}, launch{}, err
	}
	l, err := a.launch(call{Request: req, model: a.settings.model(req.Brainpower), bare: a.settings.Bare, extra: a.settings.Args, debug: debug})
	if err != nil {
		return proc.Spec{}, l, err
	}
	places := strings.NewReplacer("{workspace}", req.Dir, "{temp}", req.TempDir)
	var wrapper []string
	for _, arg := range a.settings.Wrapper {
		wrapper = append(wrapper, places.Replace(arg))
	}
	if a.adapter != &command {
		// A CLI would ask the user's tmux about a pane that it does not have.
		req.Env = environ.List(req.Env).Without("TMUX", "TMUX_PANE")
	}
	return proc.Spec{
		Argv:        slices.Concat(wrapper, a.settings.Command, l.args),
		Dir:         req.Dir,
		Env:         slices.Concat(req.Env, env, l.env),
		Stdin:       strings.NewReader(cmp.Or(l.prompt, req.Prompt)),
		IdleTimeout: req.IdleTimeout,
	}, l, nil
}

func newRun(a *adapter, req Request, emit func(api.Entry), stop func()) *run {
	r := &run{adapter: a, stop: stop, turn: newTurn(req, emit), stderr: tail{limit: maxStderrInReport}}
	if a.decoder != nil {
		r.events = &lineReader{deliver: a.decoder(r.turn)}
	}
	return r
}

type writerFunc func([]byte)

func (f writerFunc) Write(p []byte) (int, error) {
	f(p)
	return len(p), nil
}

func (r *run) readStdout(p []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.events != nil {
		r.events.write(p)
	} else {
		// Plain text has no final event; a block with nothing after it stands in.
		r.turn.text(p)
		r.turn.ended = r.turn.reply.endsInBlock()
	}
	r.turn.flush()
	r.watch()
}

func (r *run) readStderr(p []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stderr.write(p)
	r.logLine = append(r.logLine, p...)
	whole := bytes.LastIndexByte(r.logLine, '\n') + 1
	if len(r.logLine)-whole > api.MaxEntryText {
		whole = len(r.logLine)
	}
	lines := string(r.logLine[:whole])
	r.logLine = r.logLine[:copy(r.logLine, r.logLine[whole:])]
	r.turn.log(lines)
	if r.adapter.watchLog != nil {
		for line := range strings.Lines(lines) {
			r.adapter.watchLog(r.turn, line)
		}
	}
	r.watch()
}

// watch stops a CLI that has nothing more to give.
func (r *run) watch() {
	t := r.turn
	if limit := t.req.MaxUSD; limit > 0 && t.usage.USD >= limit && !t.ended {
		t.giveUp(Budget, fmt.Sprintf("%s spent $%.2f, and was allowed $%.2f", r.adapter.name, t.usage.USD, limit))
	}
	switch {
	case t.hopeless:
		r.stop()
	case t.ended && r.grace == nil && (t.over || t.reply.complete() || t.failure != None):
		r.grace = time.AfterFunc(exitGrace, r.stop)
	case t.ended && r.grace == nil:
		r.grace = time.AfterFunc(exitGraceNoBlock, r.stop)
	case !t.ended && r.grace != nil:
		r.grace.Stop()
		r.grace = nil
	}
}

func (r *run) finish(exit proc.Exit, timedOut bool) Outcome {
	r.mu.Lock()
	defer r.mu.Unlock()
	t := r.turn
	if r.grace != nil {
		r.grace.Stop()
	}
	if r.events != nil {
		r.events.flush()
	}
	t.endText()
	t.flush()
	t.log(string(r.logLine))

	if exit.Stopped && exit.Err == nil {
		r.judgeStop(exit, timedOut)
	} else {
		r.judgeExit(exit)
	}
	out := Outcome{
		Failure: t.failure, Detail: t.detail,
		Session: cmp.Or(t.session, t.req.Session),
		Usage:   t.usage, Total: t.req.Prior.Plus(t.usage),
		Reply: t.final.String(),
	}
	switch out.Failure {
	case None:
		t.reply.deliver(&out)
	case UsageLimit:
		out.ResetAt = t.resetAt
	case Auth:
		out.Detail = fmt.Sprintf("%s: %s", r.adapter.name, out.Detail)
		if !unpaid(out.Detail) {
			out.Detail = fmt.Sprintf("%s. To log in, %s", strings.TrimSuffix(out.Detail, "."), r.adapter.login)
		}
	case SessionLost:
		out.Session, out.Total = "", api.Usage{}
	}
	return out
}

// judgeStop says why we ended the process. A result that it gave first is kept.
func (r *run) judgeStop(exit proc.Exit, timedOut bool) {
	t, name := r.turn, r.adapter.name
	switch {
	case t.ended && t.failure != Crashed:
	case t.retrying != "" && (exit.Idle || timedOut):
		t.fail(Transient, t.retrying)
	case exit.OutOfMemory != nil:
		t.fail(Timeout, fmt.Sprintf("%s was stopped: %v", name, exit.OutOfMemory))
	case exit.Idle:
		t.fail(Idle, fmt.Sprintf("%s neither printed nor worked for %s (idle_timeout)", name, t.req.IdleTimeout))
	case timedOut:
		t.fail(Timeout, fmt.Sprintf("%s was still running after %s (timeout)", name, t.req.Timeout))
	case r.grace == nil:
		t.fail(Interrupted, name+" was interrupted")
	}
}

func (r *run) judgeExit(exit proc.Exit) {
	const cannotRun, notFound = 126, 127
	t, stderr := r.turn, r.stderr.String()
	how := fmt.Sprintf("%s exited with status %d", r.adapter.name, exit.Code)
	if exit.Signal != 0 {
		how = fmt.Sprintf("%s was ended by a signal (%v)", r.adapter.name, exit.Signal)
	}
	plain := r.events == nil
	switch {
	case exit.Err != nil:
		t.fail(Crashed, exit.Err.Error())
		return
	case t.failure != None:
	case t.over, exit.Code == 0 && (plain || t.ended), exit.Code == 1 && t.ended && t.recovered:
		return
	case plain && len(t.final.kept) == 0 && (exit.Code == cannotRun || exit.Code == notFound),
		!plain && !t.began && exit.Signal == 0:
		t.fail(Startup, withCause(how+" at its start", stderr))
	case exit.Code == 0:
		t.fail(Crashed, withCause(how+" before its final event", stderr))
	default:
		t.fail(Crashed, withCause(how, stderr))
	}
	if lost := r.adapter.lostSession; lost != "" && !t.began && mentions(stderr, lost) {
		t.fail(SessionLost, stderr)
	}
	if r.adapter.explain != nil {
		r.adapter.explain(t, exit.Code, stderr)
	}
}

func withCause(what, cause string) string { return strings.TrimSuffix(what+": "+cause, ": ") }
