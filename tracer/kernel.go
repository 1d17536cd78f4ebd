package tracer

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"taskwarden/bpf"
)

// The ring is polled, faster while it fills. It holds about 60,000 calls on
// files that are new; calls on the same files take no room in it.
const (
	calmPoll    = 25 * time.Millisecond
	busyPoll    = 4 * time.Millisecond
	busyRecords = 2048
)

// kernelSource shares one eBPF program among all sessions.
type kernelSource struct {
	mu      sync.Mutex
	probe   *bpf.Probe
	decoder *decoder
	poller  *time.Timer
	// records counts those decoded since the poller last paused.
	records int
	// attached and skipped each save a session a request to the helper.
	attached bool
	skipped  uint64
	// err is why the program or its helper can no longer be trusted.
	err error
}

func newKernelSource(probe *bpf.Probe) *kernelSource {
	return &kernelSource{probe: probe, decoder: newDecoder()}
}

// kernelTap is one session of the program.
type kernelTap struct {
	source *kernelSource
	id     uint32
	// armed is the parent whose children still join, if any.
	armed bpf.Parent
	// counted holds the kernel's loss counters as last reported.
	counted Losses
}

func (k *kernelSource) follow(parent int) (tap, error) {
	t, err := k.arm(bpf.Parent{PID: parent})
	if err != nil {
		return nil, err
	}
	return t, nil
}

// start arms only the thread that forks, so that the children of other
// goroutines stay out.
func (k *kernelSource) start(cmd *exec.Cmd) (tap, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	t, err := k.arm(bpf.Parent{PID: os.Getpid(), TID: unix.Gettid()})
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		_, _ = t.take(true)
		return nil, err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	t.disarm()
	return t, nil
}

func (k *kernelSource) arm(parent bpf.Parent) (*kernelTap, error) {
	return k.begin(parent, func(id uint32) error { return k.probe.Arm(parent, id) })
}

// adopt watches a running process with its descendants, or for 0 every process.
func (k *kernelSource) adopt(pid int) (*kernelTap, error) {
	return k.begin(bpf.Parent{}, func(id uint32) error { return k.probe.Adopt(pid, id) })
}

func (k *kernelSource) begin(parent bpf.Parent, join func(session uint32) error) (*kernelTap, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	id, err := k.probe.Begin()
	if err != nil {
		return nil, err
	}
	t := &kernelTap{source: k, id: id, armed: parent, counted: Losses{Skipped: k.skipped}}
	if !k.attached {
		err = k.probe.Attach()
		k.attached = err == nil
	}
	if err = errors.Join(err, join(id)); err != nil {
		k.probe.End(id)
		k.note(err)
		return nil, err
	}
	k.decoder.feeds[id] = &feed{}
	if k.poller == nil {
		k.poller = time.AfterFunc(calmPoll, k.poll)
	}
	return t, nil
}

func (k *kernelSource) note(err error) { k.err = cmp.Or(k.err, err) }

// poll keeps the ring empty, however slow the sinks are. It lets go of the lock
// between steps, or a sink would fall behind just by waiting for it.
func (k *kernelSource) poll() {
	k.mu.Lock()
	defer k.mu.Unlock()
	switch {
	case len(k.decoder.feeds) == 0:
		k.poller = nil
	case !k.step():
		k.poller.Reset(0)
		return
	case k.records >= busyRecords:
		k.poller.Reset(busyPoll)
	default:
		k.poller.Reset(calmPoll)
	}
	k.records = 0
}

func (k *kernelSource) step() (done bool) {
	k.setClock()
	if done = k.probe.Step(k.decode); done {
		k.decoder.names.age()
	}
	return done
}

func (k *kernelSource) decode(record []byte) {
	k.records++
	k.decoder.decode(record)
}

func (k *kernelSource) setClock() {
	var uptime unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &uptime)
	k.decoder.boot = time.Now().Round(0).Add(clockOffset() - time.Duration(uptime.Nano()))
}

// clockOffset is how far a time namespace sets our monotonic clock ahead of the kernel's.
var clockOffset = sync.OnceValue(func() time.Duration {
	var seconds, nanoseconds time.Duration
	offsets, _ := os.ReadFile("/proc/self/timens_offsets")
	_, _ = fmt.Sscanf(string(offsets), "monotonic %d %d", &seconds, &nanoseconds)
	return seconds*time.Second + nanoseconds
})

func (t *kernelTap) disarm() {
	if t.armed != (bpf.Parent{}) {
		t.source.note(t.source.probe.Disarm(t.armed))
		t.armed = bpf.Parent{}
	}
}

func (t *kernelTap) take(last bool) ([]Profile, error) {
	k := t.source
	k.mu.Lock()
	defer k.mu.Unlock()
	f := k.decoder.feeds[t.id]
	if f == nil {
		return []Profile{{}}, k.err
	}
	if last {
		t.disarm()
		k.probe.End(t.id)
		defer delete(k.decoder.feeds, t.id)
		k.setClock()
		k.probe.Collect(k.decode)
		if k.decoder.names.age(); len(k.decoder.feeds) == 1 {
			k.decoder.names.forgetDropped()
		}
	} else if len(f.closed) == 0 { // A session that is behind leaves the ring to the poller.
		k.step()
	}
	calls, events := k.probe.Lost(t.id)
	// This also shows that the helper, and with it the hooks, are still there.
	skipped, err := k.probe.Skipped()
	k.note(err)
	now := Losses{Calls: calls, Events: events, Skipped: max(skipped, t.counted.Skipped)}
	f.open.Lost.Calls += now.Calls - t.counted.Calls
	f.open.Lost.Events += now.Events - t.counted.Events
	f.open.Lost.Skipped += now.Skipped - t.counted.Skipped
	t.counted = now
	return f.take(last), k.err
}

func (k *kernelSource) detach() error {
	k.mu.Lock()
	defer k.mu.Unlock()
	err := k.probe.Detach()
	k.attached = false
	k.note(err)
	return err
}

// failed runs just before each session, which counts the skipped hooks from here.
func (k *kernelSource) failed() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.err == nil {
		k.skipped, k.err = k.probe.Skipped()
	}
	return k.err != nil
}

// Close leaves any open tap with nothing but the error.
func (k *kernelSource) Close() error {
	k.mu.Lock()
	defer k.mu.Unlock()
	clear(k.decoder.feeds)
	return k.probe.Close()
}
