// Package serve is `taskwarden worker`: it answers a supervisor's calls with package local, on a
// mirror of the supervisor's checkout. When the link closes or falls silent it ends its agents, and then itself.
package serve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"strings"
	"sync"
	"syscall"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/agent"
	"taskwarden/loop/internal/project"
	"taskwarden/loop/internal/repo/transfer"
	"taskwarden/loop/internal/sys/bug"
	"taskwarden/loop/internal/sys/build"
	"taskwarden/loop/internal/sys/fspath"
	"taskwarden/loop/internal/worker"
	"taskwarden/loop/internal/worker/local"
	"taskwarden/loop/internal/worker/remote/link"
	"taskwarden/loop/internal/worker/remote/mirror"
	"taskwarden/loop/internal/worker/remote/wire"
	"taskwarden/loop/internal/worker/sandbox"
	"taskwarden/loop/internal/worker/sandbox/policy"
	"taskwarden/tracer"
)

type server struct {
	// mu guards the setting of these. The supervisor waits for Hello's answer before any other call.
	mu      sync.Mutex
	mirror  *mirror.Mirror
	project *project.Project
	machine *local.Machine
	slots   map[wire.Slot]*slot
}

// Serve returns nil when the supervisor has hung up.
func Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	if err := link.Greet(out, link.Greeting{Protocol: wire.Protocol(), Version: build.Version()}); err != nil {
		return err
	}
	s, calls := &server{slots: map[wire.Slot]*slot{}}, map[string]link.Handler{}
	answer(s, calls, wire.Hello, s.hello)
	answer(s, calls, wire.Furnish, s.furnish)
	answer(s, calls, wire.Open, s.open)
	answer(s, calls, wire.Snapshot, s.snapshot)
	answer(s, calls, wire.Shelve, s.shelve)
	answer(s, calls, wire.Close, s.close)
	answer(s, calls, wire.Tracing, s.tracing)
	answer(s, calls, wire.Discard, func(_ context.Context, origin mirror.Origin) (api.None, error) {
		return api.None{}, mirror.Discard(origin)
	})
	converse(s, calls, wire.Run, s.run)
	converse(s, calls, wire.Take, s.take)
	calls[string(wire.Store)], calls[string(wire.Fetch)] = s.store, s.fetch
	err := link.Serve(ctx, in, out, calls)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.machine != nil {
		_ = errors.Join(s.machine.Close(), s.project.Repo.Close())
	}
	if errors.Is(err, link.ErrClosed) {
		return nil
	}
	return err
}

// answer routes a call that is answered by one message.
func answer[In, Out any](s *server, calls map[string]link.Handler, name wire.Call[In, Out], do func(context.Context, In) (Out, error)) {
	calls[string(name)] = func(ctx context.Context, stream *link.Stream) {
		var out Out
		fault := s.try(func() error {
			in, err := link.Receive[In](stream)
			if err == nil {
				out, err = do(ctx, in)
			}
			return err
		})
		_ = link.Send(stream, wire.Answer[Out]{Value: out, Fault: fault})
	}
}

// try says whose fault a failure is.
func (s *server) try(work func() error) *wire.Fault {
	s.mu.Lock()
	p := s.project
	s.mu.Unlock()
	err := bug.Catch(work)
	if err == nil {
		return nil
	}
	if caught, ok := errors.AsType[*bug.Panic](err); ok {
		fmt.Fprintln(os.Stderr, caught.Stack)
	}
	fault, known := errors.AsType[*wire.Fault](err)
	if !known {
		fault = &wire.Fault{Text: err.Error()}
	}
	switch said := strings.ToLower(fault.Text); {
	case known:
	case errors.Is(err, worker.ErrLost):
		fault.Kind = wire.NoWorkspace
	case errors.Is(err, worker.ErrTaken):
		fault.Kind = wire.Taken
	case strings.Contains(said, syscall.ENOSPC.Error()) || strings.Contains(said, syscall.EDQUOT.Error()):
		fault = &wire.Fault{Kind: wire.Ailing, Text: "its disk is full, so free some space there: " + fault.Text}
	case p != nil && p.Fault() != "":
		fault = &wire.Fault{Kind: wire.Ailing, Text: p.Fault()}
	}
	if p != nil {
		fault.Text = p.Credentials.Mask(fault.Text)
	}
	return fault
}

// ailing refuses work on a machine whose disk is nearly full, where a failure would be blamed on the task.
func (s *server) ailing() error {
	if fault := s.project.Fault(); fault != "" {
		return &wire.Fault{Kind: wire.Ailing, Text: fault}
	}
	return nil
}

func unfit(format string, args ...any) error {
	return &wire.Fault{Kind: wire.Unfit, Text: fmt.Sprintf(format, args...)}
}

// hello finds out whether this machine can do the work, before any of the project travels.
func (s *server) hello(ctx context.Context, hello wire.Introduction) (welcome wire.Welcome, err error) {
	for _, entry := range hello.Env {
		// The worker's own credentials go first. The terminal is the person's.
		if name, value, _ := strings.Cut(entry, "="); os.Getenv(name) == "" || name == "TERM" {
			_ = os.Setenv(name, value)
		}
	}
	m, stock, err := mirror.Open(ctx, hello.Mirror)
	if err != nil {
		return welcome, err
	}
	settings := hello.Settings.Config()
	for _, choice := range hello.Settings.Agents {
		if _, err := agent.New(choice); err != nil && hello.Supervising {
			return welcome, unfit("%v", err)
		}
	}
	if settings.Sandbox.Private() {
		if err := sandbox.Probe(m.StateDir); err != nil {
			return welcome, refusal(err)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	var trace func() *tracer.Tracer
	if hello.Supervising {
		trace = openTracer
	}
	s.mirror, s.project = m, m.WithoutQueue(settings)
	s.machine = local.New(s.project, settings, trace)
	home, _ := os.UserHomeDir()
	welcome = wire.Welcome{Folders: wire.Folders{Top: m.Top, State: m.StateDir}, Now: time.Now(), Has: stock, Near: fspath.Lexists(hello.GitDir)}
	if home != "" {
		welcome.Home = fspath.Real(home)
	}
	return welcome, s.ailing()
}

// refusal names the worker's own setting as the way on, since sandbox.mode does not count here.
func refusal(err error) error {
	refused, ok := errors.AsType[*sandbox.Refusal](err)
	if !ok || errors.Is(err, syscall.ENOSPC) {
		return err
	}
	return unfit(`it refuses the private view (%v). %s Or, if that machine or its container is fence enough, set sandbox = "%s" for this worker`,
		refused.Cause, refused.Remedy, strings.Join(sandbox.WeakerModes(), `" or "`))
}

var openTracer = sync.OnceValue(func() *tracer.Tracer {
	t := tracer.Open()
	go func() {
		<-t.Ready()
		// Loading it has left the kernel's type information behind as garbage.
		debug.FreeOSMemory()
	}()
	return t
})

func (s *server) tracing(context.Context, api.None) (api.Tracing, error) {
	return api.Tracing{Mode: api.TraceMode(openTracer().Mode()), Advice: openTracer().Advice()}, nil
}

func (s *server) furnish(ctx context.Context, checkout mirror.Checkout) (ready wire.Ready, err error) {
	if err := s.mirror.Furnish(ctx, checkout); err != nil {
		return ready, err
	}
	box := s.project.Settings.Sandbox
	if box.Mode == policy.Landlock && s.machine.Probe(ctx) != nil {
		return ready, unfit(`its kernel has no usable Landlock; set sandbox = "off" for this worker, if that machine is fence enough`)
	}
	ready.Sandbox, ready.Whole = sandbox.Describe(box)
	if box.Mode == policy.Off {
		ready.Sandbox = "off: agents and checks have all the files, the network and the rights of its user"
	}
	return ready, nil
}

func (s *server) store(ctx context.Context, stream *link.Stream) {
	fault := s.try(func() error {
		roots, err := link.Receive[wire.Roots](stream)
		if err == nil {
			err = transfer.Unpack(ctx, s.project.Repo, stream)
		}
		for kind, hashes := range map[string][]string{"commit": roots.Commits, "tree": roots.Trees} {
			for i := 0; i < len(hashes) && err == nil; i++ {
				err = s.mirror.Keep(kind, hashes[i])
			}
		}
		return err
	})
	_ = link.Send(stream, wire.Answer[api.None]{Fault: fault})
}

func (s *server) fetch(ctx context.Context, stream *link.Stream) {
	var wish transfer.Wish
	fault := s.try(func() (err error) {
		if wish, err = link.Receive[transfer.Wish](stream); err != nil {
			return err
		}
		return cmp.Or(s.project.Repo.CheckTree(ctx, wish.Want[0]), s.mirror.Keep("tree", wish.Want[0]))
	})
	if link.Send(stream, wire.Answer[api.None]{Fault: fault}) == nil && fault == nil {
		// The supervisor refuses a pack that ends early.
		_ = transfer.Pack(ctx, s.project.Repo, wish, stream)
	}
}
