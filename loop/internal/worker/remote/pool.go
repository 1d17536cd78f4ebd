package remote

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"taskwarden/loop/internal/project"
	"taskwarden/loop/internal/project/config"
	"taskwarden/loop/internal/worker/remote/kube"
	"taskwarden/loop/internal/worker/remote/mirror"
)

// A pod goes when it has had no job for podLinger, or when its job has run no step for podPatience.
const (
	podLinger   = 10 * time.Second
	podPatience = 5 * time.Minute
)

// Pool has the links to the remote workers of one run, or of one command.
type Pool struct {
	// Supervising and Env go into each link's introduction. They are set before the first.
	Supervising bool
	Env         []string
	// discarding has each link remove the worker's mirror, in place of furnishing it.
	discarding bool

	project  *project.Project
	settings *config.Config
	life     context.Context
	end      context.CancelFunc
	running  sync.WaitGroup

	mu       sync.Mutex
	workers  map[address]*Worker
	berths   map[address]*berth
	clusters map[string]*kube.Cluster
	// reached has the workers that have had a link.
	reached map[string]bool

	describing sync.Mutex
	checkout   mirror.Checkout
	described  time.Time
}

type address struct {
	name string
	slot int
}

// berth is the place of one link. Pool.mu guards it.
type berth struct {
	entry config.Worker
	line  *line
	// steps has, for each slot at work, who is told what it waits for.
	steps map[int]func(string)
	idle  time.Time
	timer *time.Timer
}

// NewPool starts nothing.
func NewPool(p *project.Project, settings *config.Config) *Pool {
	pool := &Pool{
		project: p, settings: settings,
		workers: map[address]*Worker{}, berths: map[address]*berth{}, clusters: map[string]*kube.Cluster{}, reached: map[string]bool{},
	}
	pool.life, pool.end = context.WithCancel(context.Background())
	return pool
}

// Discard removes a worker's copy of the project, with its workspaces.
func Discard(ctx context.Context, p *project.Project, settings *config.Config, name string) error {
	pool := NewPool(p, settings)
	defer pool.Close()
	pool.discarding = true
	_, err := pool.connect(ctx, address{name: name})
	if failure, ok := errors.AsType[*Failure](err); ok {
		return failure.Cause
	}
	return err
}

// Prepare finds what would keep every remote worker from working, and pins each cluster's context and namespace.
func (p *Pool) Prepare(ctx context.Context) error {
	for _, entry := range p.settings.Workers {
		if entry.Kubernetes != nil {
			if _, err := p.cluster(ctx, entry); err != nil {
				return &Failure{entry.Name, Lasting, err}
			}
		}
	}
	_, err := p.describe(ctx, 0)
	return err
}

// Close ends every link, and returns when their commands and Jobs have gone.
func (p *Pool) Close() {
	p.mu.Lock()
	p.end()
	p.mu.Unlock()
	p.running.Wait()
}

// Worker returns the worker of a slot. It starts nothing.
func (p *Pool) Worker(name string, slot int) *Worker {
	p.mu.Lock()
	defer p.mu.Unlock()
	at := address{name, slot}
	if p.workers[at] == nil {
		p.workers[at] = &Worker{pool: p, address: at}
	}
	return p.workers[at]
}

// berth returns the place of a slot's link. The caller holds mu.
func (p *Pool) berth(at address) *berth {
	entry := config.Worker{Name: at.name}
	if i := slices.IndexFunc(p.settings.Workers, func(w config.Worker) bool { return w.Name == at.name }); i >= 0 {
		entry = p.settings.Workers[i]
	}
	if entry.Kubernetes == nil {
		at.slot = 0
	}
	if p.berths[at] == nil {
		p.berths[at] = &berth{entry: entry, steps: map[int]func(string){}}
	}
	return p.berths[at]
}

// Occupy says that a step works in a slot until leave is called, with whether its job will go on there.
func (p *Pool) Occupy(name string, slot int, waiting func(string)) (leave func(goesOn bool)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	b := p.berth(address{name, slot})
	if b.steps[slot] = waiting; b.timer != nil {
		b.timer.Stop()
	}
	return func(goesOn bool) {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(b.steps, slot)
		linger := podLinger
		if goesOn {
			linger = podPatience
		}
		if b.idle = time.Now(); b.entry.Kubernetes != nil {
			b.timer = time.AfterFunc(linger, func() {
				p.mu.Lock()
				defer p.mu.Unlock()
				if len(b.steps) == 0 && time.Since(b.idle) >= linger {
					b.vacate()
				}
			})
		}
	}
}

// vacate ends the link of a pod that has no work. The caller holds mu.
func (b *berth) vacate() {
	if b.line != nil {
		b.line.end(errors.New("its pod had no work"))
		b.line = nil
	}
}

// makeRoom keeps a cluster's pods to the worker's slots, as far as idle ones can go. The caller holds mu.
func (p *Pool) makeRoom(entry config.Worker) {
	var oldest *berth
	pods := 0
	for at, b := range p.berths {
		if at.name != entry.Name || b.line == nil || b.line.life.Err() != nil {
			continue
		}
		if pods++; len(b.steps) == 0 && (oldest == nil || b.idle.Before(oldest.idle)) {
			oldest = b
		}
	}
	if pods >= entry.Size() && oldest != nil {
		oldest.vacate()
	}
}

// connect returns a slot's link, and makes one if there is none.
func (p *Pool) connect(ctx context.Context, at address) (*line, error) {
	p.mu.Lock()
	b := p.berth(at)
	if err := p.life.Err(); err != nil {
		p.mu.Unlock()
		return nil, err
	}
	if b.line == nil || b.line.life.Err() != nil {
		if b.entry.Kubernetes != nil {
			p.makeRoom(b.entry)
		}
		l := newLine(p, b.entry)
		b.line = l
		p.running.Go(func() { l.run(func(what string) { p.tell(b, what) }) })
	}
	l := b.line
	p.mu.Unlock()
	select {
	case <-l.ready:
		return l, nil
	default:
	}
	p.tell(b, "the worker "+at.name)
	defer p.tell(b, "")
	select {
	case <-l.ready:
		return l, nil
	case <-l.ended:
		return nil, l.failure
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// tell says what the steps at a berth wait for.
func (p *Pool) tell(b *berth, what string) {
	var all []func(string)
	p.mu.Lock()
	for _, waiting := range b.steps {
		all = append(all, waiting)
	}
	p.mu.Unlock()
	for _, waiting := range all {
		waiting(what)
	}
}

// hasReached reports whether a worker has ever had a link. With now, it has one.
func (p *Pool) hasReached(name string, now bool) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.reached[name] = p.reached[name] || now
	return p.reached[name]
}

func (p *Pool) cluster(ctx context.Context, entry config.Worker) (cluster *kube.Cluster, err error) {
	p.mu.Lock()
	cluster = p.clusters[entry.Name]
	p.mu.Unlock()
	if cluster == nil {
		if cluster, err = kube.Pin(ctx, p.project.Top, *entry.Kubernetes); err == nil {
			p.mu.Lock()
			p.clusters[entry.Name] = cluster
			p.mu.Unlock()
		}
	}
	return cluster, err
}

// describe returns the user's checkout as it was at most so long ago.
func (p *Pool) describe(ctx context.Context, age time.Duration) (mirror.Checkout, error) {
	asked := time.Now()
	p.describing.Lock()
	defer p.describing.Unlock()
	if p.described.Before(asked.Add(-age)) {
		began := time.Now()
		checkout, err := mirror.Describe(ctx, p.project, p.settings.Workspace.Copy)
		if err != nil {
			return checkout, err
		}
		p.checkout, p.described = checkout, began
	}
	return p.checkout, nil
}
