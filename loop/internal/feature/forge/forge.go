// Package forge ties a project to GitHub, Gitea or Forgejo: issues become tasks, and
// work that has passed becomes pull requests. All talk with the forge happens in
// rounds, one at a time. Package rules decides, and this one reads and writes.
package forge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/loop/internal/feature/forge/hub"
	"taskwarden/loop/internal/request"
	"taskwarden/loop/internal/request/control"
	"taskwarden/loop/internal/schedule"
	"taskwarden/loop/internal/sys/secret"
	"taskwarden/loop/internal/sys/sleep"
	"taskwarden/loop/internal/view"
)

const (
	// A run looks again after briskPoll, and half as often each time that nothing has changed, down to idlePoll.
	briskPoll = 2 * time.Second
	idlePoll  = time.Minute
	// A round is tried this often in an outage, and waits this long for a rate limit to end.
	tries    = 3
	patience = 65 * time.Second
)

type syncer struct {
	*request.Server
	// asked numbers the rounds that runs have asked for.
	asked atomic.Int64
	wake  chan struct{}
	// standing has what the last round of a run ignored, or could not do.
	standing atomic.Pointer[[]string]
	// waiting has the tasks that were to be judged at the last reading of the queue. The engine's lock guards it.
	waiting map[string]bool

	connecting sync.Mutex
	connection *connection

	// turn is held for a round, and fetching while git talks to the remote.
	turn, fetching sync.Mutex
}

// Install adds `sync`, and has runs follow the forge.
func Install(srv *request.Server) {
	s := &syncer{Server: srv, wake: make(chan struct{}, 1)}
	s.standing.Store(new([]string))
	control.Handle(srv.Mux, api.Sync, s.sync)
	srv.Hooks.Supervising = append(srv.Hooks.Supervising, s.follow)
	srv.Hooks.RunStarting = append(srv.Hooks.RunStarting, func(v view.Snapshot) ([]api.Event, error) {
		s.standing.Store(new([]string))
		// The settings may be newer than the board.
		s.markUnjudged(v, s.Config().UsesForge())
		s.ask(v)
		return nil, nil
	})
	srv.Hooks.QueueRead = append(srv.Hooks.QueueRead, func(v view.Snapshot) {
		if s.markUnjudged(v, s.Config().UsesForge()) {
			s.ask(v)
		}
	})
	srv.Hooks.Stored = append(srv.Hooks.Stored, func(v view.Snapshot, job *stored.Job, fact stored.Fact) {
		if fact.Entered == api.StepPullRequest || fact.Closed != nil && job.Pull != nil && job.Outcome != api.Landed {
			s.ask(v)
		}
	})
	srv.Steps.ForgeBase = s.base
	srv.Status = append(srv.Status, func(v view.Snapshot, query api.StatusQuery, status *api.Status) {
		if status.Warnings = append(status.Warnings, *s.standing.Load()...); query.Verify {
			quoteIssues(v, status.Rows)
		}
	})
}

// wanted reports whether a run is going on that follows the forge.
func (s *syncer) wanted(v view.Snapshot) bool {
	return v.Run != nil && !v.Run.Options.Errand && !v.Run.Ending() && s.Config().UsesForge()
}

// ask has a round start soon, which the run then waits for. It is called under the engine's lock.
func (s *syncer) ask(v view.Snapshot) {
	if s.wanted(v) {
		v.Run.Hear(schedule.Expected(s.asked.Add(1)))
		select {
		case s.wake <- struct{}{}:
		default:
		}
	}
}

// follow does the rounds of every run.
func (s *syncer) follow(ctx context.Context) {
	pause, next := briskPoll, (<-chan time.Time)(nil)
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.wake:
			pause = briskPoll
		case <-next:
		}
		v, release := s.Look()
		wanted, number := s.wanted(v), int(s.asked.Load())
		release()
		if next = nil; !wanted {
			continue
		}
		synced, err := s.persist(ctx)
		if err != nil {
			synced.Problems = append(synced.Problems, s.Credentials.Mask(err.Error()))
		}
		if ctx.Err() == nil {
			s.Tell(s.arrival(number, synced))
		}
		if len(synced.Did) > 0 {
			pause = briskPoll
		}
		next, pause = time.After(pause), min(2*pause, idlePoll)
	}
}

// arrival tells a run of a round. What is amiss is said once, and stands in the status while it lasts.
func (s *syncer) arrival(number int, synced api.Synced) schedule.Arrived {
	arrived := schedule.Arrived{Round: number, Trouble: strings.Join(synced.Problems, "; ")}
	for _, line := range synced.Did {
		arrived.News = append(arrived.News, api.Event{Kind: api.EventResult, Text: "forge: " + line})
	}
	amiss := slices.Concat(synced.Problems, synced.Ignored)
	for i := range amiss {
		if amiss[i] = "forge: " + amiss[i]; !slices.Contains(*s.standing.Load(), amiss[i]) {
			arrived.News = append(arrived.News, api.Event{Kind: api.EventWarning, Text: amiss[i]})
		}
	}
	s.standing.Store(&amiss)
	return arrived
}

func (s *syncer) sync(ctx context.Context, _ api.None) (api.Synced, error) {
	if !s.Busy() {
		settings, err := s.Reload(ctx)
		if err != nil {
			return api.Synced{}, err
		}
		s.Configure(settings)
	}
	synced, err := s.persist(ctx)
	if err != nil {
		return synced, api.Errorf(api.ExitStatus(err), "%s", s.Credentials.Mask(err.Error()))
	}
	s.Tell(s.arrival(0, synced))
	return synced, nil
}

// persist does a round, and does it again after a short outage or rate limit. An error is about the settings or the queue.
func (s *syncer) persist(ctx context.Context) (api.Synced, error) {
	s.turn.Lock()
	defer s.turn.Unlock()
	did := []string{}
	for try := 1; ; try++ {
		r := &round{syncer: s, writers: map[string]bool{}, Synced: api.Synced{Did: did}}
		err := r.run(ctx)
		trouble, unavailable := errors.AsType[*hub.Unavailable](err)
		if !unavailable {
			return secret.Within(s.Credentials, r.Synced), err
		}
		wait := max(time.Until(trouble.Until), time.Duration(try)*time.Second/2)
		if did = r.Did; trouble.Lasting || try == tries || wait > patience || sleep.For(ctx, wait) != nil {
			if r.Problems = append(r.Problems, trouble.Why); !trouble.Lasting {
				r.Problems[len(r.Problems)-1] += "; nothing is lost, and the next sync carries on"
			}
			return secret.Within(s.Credentials, r.Synced), nil
		}
	}
}

// round is one look at the forge, and all that follows from it.
type round struct {
	*syncer
	api.Synced
	*connection
	// writers remembers who may write, for this round only.
	writers map[string]bool
	// tips are the remote's branches that its pull requests are from and against.
	tips map[string]string
	// withdrew says that a task was deleted, which may leave a pull request to close.
	withdrew bool
}

func (r *round) run(ctx context.Context) (err error) {
	if r.connection, err = r.connect(ctx); err != nil {
		return err
	}
	if err := r.Refresh(ctx); err != nil {
		return err
	}
	found, err := r.readIssues(ctx)
	err = r.bear("issues", err)
	// A merge closes its issue. So pull requests are read after the issues, and count before them.
	unsure, pullsErr := r.tendPulls(ctx)
	if err = cmp.Or(err, pullsErr, r.takeIssues(ctx, found, unsure)); err == nil && r.withdrew {
		_, err = r.tendPulls(ctx)
	}
	if err != nil {
		return err
	}
	// Linked tasks come after the issues, so that one which is let go has its issue's body.
	return cmp.Or(r.leaveMergeQueue(ctx), r.judgeLinked(ctx))
}

func (r *round) did(format string, args ...any) { r.Did = append(r.Did, fmt.Sprintf(format, args...)) }

// bear notes a failure that concerns one thing, so that the round goes on. It returns one that concerns all.
func (r *round) bear(about string, err error) error {
	if _, all := errors.AsType[*hub.Unavailable](err); all || err == nil {
		return err
	}
	if hub.Refused(err, 403, 404) {
		err = fmt.Errorf("%w; the token must be able to read and write the issues, pull requests and contents of %s/%s", err, r.at.Owner, r.at.Name)
	}
	r.Problems = append(r.Problems, about+": "+err.Error())
	return nil
}

// interrupt ends a job's step, if one runs, and keeps it from starting another while do is at work on it. It does nothing once the job has closed.
func (r *round) interrupt(ctx context.Context, id int, why string, do func(*stored.Job) error) error {
	resume, err := r.Park(ctx, id, why)
	if err != nil {
		return err
	}
	defer resume()
	job := r.Job(id)
	if job == nil {
		return nil
	}
	defer r.Steps.ReleaseIfIdle(job)
	return do(job)
}

// mayWrite reports whether someone has write access. Nobody, such as a deleted account, has none.
func (r *round) mayWrite(ctx context.Context, login string) (may bool, err error) {
	may, known := r.writers[login]
	if !known && login != "" {
		if may, err = r.forge.MayWrite(ctx, login); err == nil {
			r.writers[login] = may
		}
	}
	return may, err
}
