package remote

import (
	"bufio"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"taskwarden/loop/internal/project/config"
	"taskwarden/loop/internal/repo/transfer"
	"taskwarden/loop/internal/sys/build"
	"taskwarden/loop/internal/sys/phrase"
	"taskwarden/loop/internal/sys/proc"
	"taskwarden/loop/internal/sys/sleep"
	"taskwarden/loop/internal/worker/remote/kube"
	"taskwarden/loop/internal/worker/remote/link"
	"taskwarden/loop/internal/worker/remote/mirror"
	"taskwarden/loop/internal/worker/remote/wire"
)

// greetingPatience leaves a command the time to fetch an image.
const greetingPatience = 5 * time.Minute

// line is one link, with the command that carries it.
type line struct {
	pool  *Pool
	entry config.Worker
	life  context.Context
	end   context.CancelCauseFunc
	// ready is closed once the worker takes orders, and ended once failure says why it no longer does.
	ready, ended chan struct{}
	failure      *Failure

	// These are set before ready.
	client  *link.Client
	version string
	near    bool
	sandbox wire.Ready
	home    *homecoming

	// turn lets one pack travel at a time, so that none travels twice. It guards the rest.
	turn           chan struct{}
	commits, trees transfer.Recent
	head, digest   string
}

func newLine(p *Pool, entry config.Worker) *line {
	l := &line{pool: p, entry: entry, ready: make(chan struct{}), ended: make(chan struct{}), turn: make(chan struct{}, 1)}
	l.commits.Room, l.trees.Room = 8+2*entry.Size(), 8+4*entry.Size()
	l.life, l.end = context.WithCancelCause(p.life)
	return l
}

// run is a line's whole life.
func (l *line) run(waiting func(string)) {
	var job *kube.Job
	argv, err := l.entry.Command, error(nil)
	switch {
	case l.entry.SSH != "":
		argv = overSSH(l.entry.SSH, startWorker)
	case l.entry.Kubernetes != nil:
		var cluster *kube.Cluster
		if cluster, err = l.pool.cluster(l.life, l.entry); err == nil {
			job = cluster.NewJob(l.entry.Name)
			defer job.Delete()
			argv, err = job.Start(l.life, waiting)
		}
	case argv == nil:
		err = errors.New("it is no longer in [[workers]]")
	}
	if err == nil {
		err = l.carry(argv)
	}
	l.end(err)
	kind := Passing
	known, named := errors.AsType[*Failure](err)
	switch {
	case named && known.Kind == Lasting, errors.Is(err, ErrInstall):
		kind = Lasting
	case isClosed(l.ready):
		kind = Lost
	case !l.pool.hasReached(l.entry.Name, false) && (l.client == nil || named) && !errors.Is(err, kube.ErrGone):
		// What has never worked in this run is more likely set up wrongly than away.
		kind = Lasting
	}
	if named {
		err = known.Cause
	}
	if job != nil && kind == Lost && l.pool.life.Err() == nil {
		err = job.Explain(err)
	}
	l.failure = &Failure{l.entry.Name, kind, tidied{err, l.pool.project.Credentials.Mask(oneLine(err.Error(), 1000))}}
	close(l.ended)
}

func isClosed(c chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// tidied is an error whose text, which came from elsewhere, has been made fit to show.
type tidied struct {
	cause error
	text  string
}

func (t tidied) Error() string { return t.text }
func (t tidied) Unwrap() error { return t.cause }

func oneLine(text string, limit int) string {
	return phrase.Clip(strings.Join(strings.Fields(phrase.Uncoloured(text)), " "), limit)
}

// carry runs the command for as long as the link lasts, and returns why that has ended.
func (l *line) carry(argv []string) error {
	c, err := startCarrier(l.pool.project.Top, argv)
	if err != nil {
		return err
	}
	defer context.AfterFunc(l.life, c.hangUp)()
	in := bufio.NewReader(c.stdout)
	stop := sleep.AfterAwake(greetingPatience, func() { l.end(fmt.Errorf("it has not answered in %s", greetingPatience)) })
	greeting, banner, err := link.AwaitGreeting(in)
	switch stop(); {
	case err != nil:
	case greeting.Protocol != wire.Protocol():
		err = fmt.Errorf("it has taskwarden %s, whose protocol %s does not fit this one's (%s, protocol %s); %w%s",
			oneLine(greeting.Version, 80), oneLine(greeting.Protocol, 20), build.Version(), wire.Protocol(), ErrInstall, l.offer())
	default:
		l.version = oneLine(greeting.Version, 80)
		l.client, err = link.Connect(in, c.stdin)
	}
	if err == nil {
		context.AfterFunc(l.client.Life(), func() { l.end(context.Cause(l.client.Life())) })
		context.AfterFunc(l.life, func() { l.client.Break(context.Cause(l.life)) })
		if err = l.introduce(l.life); err == nil {
			l.pool.hasReached(l.entry.Name, true)
			close(l.ready)
			<-l.life.Done()
		}
	}
	l.end(err)
	err = context.Cause(l.life)
	status, said := c.wait()
	switch {
	case !errors.Is(err, link.ErrClosed):
		return err
	case l.client != nil:
		return fmt.Errorf("%w (%s)", err, strings.TrimSuffix(status+": "+said, ": "))
	case status == "exit status 127" || strings.Contains(said, `unknown command "worker"`):
		return fmt.Errorf("it has no taskwarden that can be a worker (%s); %w%s", said, ErrInstall, l.offer())
	}
	return fmt.Errorf("%s ended before `taskwarden worker` had answered (%s)", filepath.Base(argv[0]), strings.TrimSuffix(status+": "+strings.TrimSpace(banner+" "+said), ": "))
}

func (l *line) offer() string {
	if l.entry.SSH == "" {
		return ""
	}
	return ", as `taskwarden doctor` on a terminal offers to"
}

// introduce tells the worker whose work it is to do, and furnishes its mirror.
func (l *line) introduce(ctx context.Context) error {
	p := l.pool.project
	host, _ := os.Hostname()
	hello := wire.Introduction{
		Settings: wire.SettingsFor(l.pool.settings, l.entry), Supervising: l.pool.Supervising, GitDir: p.Repo.CommonDir,
		Env: slices.Concat(named(l.pool.settings.Sandbox.Env), l.pool.Env),
		Mirror: mirror.Origin{
			ID:   fmt.Sprintf("%s-%.5x", l.entry.Name, sha256.Sum256([]byte(host+"\n"+p.StateDir))),
			Name: filepath.Base(p.Top), ObjectFormat: p.Repo.ObjectFormat,
		},
	}
	if l.pool.discarding {
		_, err := call(ctx, l, wire.Discard, hello.Mirror)
		return err
	}
	hello.Mirror.Shallow, _ = os.ReadFile(filepath.Join(p.Repo.CommonDir, "shallow"))
	welcome, err := call(ctx, l, wire.Hello, hello)
	if err != nil {
		return err
	}
	if l.home, err = newHomecoming(p, welcome); err != nil {
		return err
	}
	l.near, l.head, l.digest = welcome.Near, welcome.Has.Head, welcome.Has.Digest
	l.takeStock(ctx, welcome.Has.Roots)
	l.sandbox, err = l.furnish(ctx, 10*time.Second, true)
	return err
}

// named returns the variables that the patterns of sandbox.env name. No other leaves this machine.
func named(patterns []string) []string {
	return slices.DeleteFunc(proc.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return !slices.ContainsFunc(patterns, func(pattern string) bool {
			matched, _ := path.Match(pattern, name)
			return matched
		})
	})
}

// call makes a call that is answered by one message.
func call[In, Out any](ctx context.Context, l *line, name wire.Call[In, Out], in In) (Out, error) {
	s := l.client.Open(ctx, string(name))
	defer s.Close()
	// A worker that has refused early has still answered.
	_ = link.Send(s, in)
	return answer[Out](ctx, l, s)
}

func answer[Out any](ctx context.Context, l *line, s *link.Stream) (Out, error) {
	got, err := link.Receive[wire.Answer[Out]](s)
	if err != nil {
		return got.Value, l.broken(ctx, err)
	}
	return got.Value, l.faulted(got.Fault)
}

// broken gives up a link on which a stream has failed, unless the caller has given up that stream.
func (l *line) broken(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if l.client.Life().Err() == nil {
		// A stream may hear of the link's end a moment before the link does.
		select {
		case <-l.client.Life().Done():
		case <-time.After(100 * time.Millisecond):
			l.client.Break(fmt.Errorf("its answer could not be read: %w", err))
		}
	}
	if !isClosed(l.ready) {
		return context.Cause(l.client.Life())
	}
	<-l.ended
	return l.failure
}

// refuse gives up a worker that has said what none should.
func (l *line) refuse(format string, args ...any) error {
	failure := &Failure{l.entry.Name, Lasting, fmt.Errorf("its answer was refused: "+format, args...)}
	l.end(failure)
	return failure
}
