// Package fence is the only way out of a network namespace that has nothing
// but loopback. It answers each allowed name with an address of its own, and
// joins connections to that address to the real host, so it works for every
// program and needs no proxy variables. Other names do not exist inside.
package fence

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"sync"
)

// These bound what the programs inside can make the supervisor hold.
const (
	maxConnections = 1024
	maxNames       = 4096
	maxRefused     = 100
)

// Rules say what may be reached.
type Rules struct {
	// Hosts holds entries that Validate accepts.
	Hosts []string
	// Env is the user's own environment, which names their proxy.
	Env []string
	// Proxies are the URLs of those that their tools' settings name. They lead only to Hosts too.
	Proxies []string
	// AnyName has every name exist, so that a host is refused only when it is called, and with its port.
	AnyName bool
}

// Fence serves one network namespace until it is closed.
type Fence struct {
	socket  func(domain, typ, proto int) (int, error)
	allowed list
	wide    bool // It was started by StartOpen.
	anyName bool
	proxies proxies
	local   localNames
	names   names
	slots   chan struct{}

	ctx     context.Context
	cancel  context.CancelFunc
	readers sync.WaitGroup // Those that report refusals in the order they came.
	relays  sync.WaitGroup
	backlog []func()                // Each reads the packets that wait at one socket.
	ports   map[netip.AddrPort]bool // The addresses with a listener inside. After Start, only watchAttempts uses it.

	mu sync.Mutex

	told   map[string]bool
	report func(address string)
}

// Start brings up the namespace's network and begins to serve it.
//
// socket makes a socket inside the namespace. Some are raw sockets, so whoever
// makes them must hold CAP_NET_RAW there until Start returns. refused hears of
// each refused host once, as an entry for Hosts, and of at most 100. It is not
// called twice at a time, nor after Close has returned.
func Start(socket func(domain, typ, proto int) (fd int, err error), rules Rules, refused func(address string)) (*Fence, error) {
	allowed, err := parseList(rules.Hosts)
	if err != nil {
		return nil, err
	}
	return start(&Fence{socket: socket, allowed: allowed, anyName: rules.AnyName, report: refused}, rules)
}

// StartOpen is Start for a program that is trusted, to learn what it needs. It
// allows all but link-local addresses, and reached hears of each host that answered.
func StartOpen(socket func(domain, typ, proto int) (fd int, err error), rules Rules, reached func(address string)) (*Fence, error) {
	f, standIns := &Fence{socket: socket, wide: true, anyName: true, report: reached}, proxiesOf(rules).addresses
	ports, _ := listeningOutside(0) // If the kernel does not say, only other machines are reached.
	for _, port := range ports {
		if to := (target{localhost, port}); !standIns.has(to) {
			f.allowed = append(f.allowed, to)
		}
	}
	return start(f, rules)
}

func start(f *Fence, rules Rules) (*Fence, error) {
	f.proxies, f.local, f.slots = proxiesOf(rules), readLocalNames(), make(chan struct{}, maxConnections)
	f.ports, f.told = map[netip.AddrPort]bool{}, map[string]bool{}
	f.ctx, f.cancel = context.WithCancel(context.Background())
	for _, step := range []func() error{f.configure, f.serveNames, f.forwardPorts, f.watchAttempts} {
		if err := step(); err != nil {
			f.Close()
			return nil, fmt.Errorf("cannot set up the sandbox's network: %w", err)
		}
	}
	return f, nil
}

// CatchUp reports the refusals that are still under way. The kernel itself turns down a
// call to a loopback port, so the caller may have ended before the fence has heard of it.
func (f *Fence) CatchUp() {
	for _, read := range f.backlog {
		read()
	}
}

// Close catches up, and ends every connection.
func (f *Fence) Close() {
	f.CatchUp()
	f.cancel()
	f.readers.Wait()
	f.relays.Wait()
	f.mu.Lock()
	defer f.mu.Unlock()
	f.report = nil
}

// refuse reports an address that was asked for and is not allowed.
func (f *Fence) refuse(to target) {
	if !f.wide {
		f.tell(to)
	}
}

// reach notes that a target has answered.
func (f *Fence) reach(to target) {
	if f.wide {
		f.tell(to)
	}
}

func (f *Fence) allows(to target) bool {
	ip, _ := netip.ParseAddr(to.host)
	return f.allowed.has(to) || f.wide && (to.isName() || ip.IsGlobalUnicast()) && !f.proxies.addresses.has(to)
}

func (f *Fence) tell(to target) {
	entry := to.entry()
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.report == nil || f.told[entry] || len(f.told) == maxRefused || Validate(entry) != nil {
		return
	}
	f.told[entry] = true
	f.report(entry)
}

// permits is whether a host that a connection names in its own bytes may be reached. It reports one that may not.
func (f *Fence) permits(to target) bool {
	if f.allows(to) && !f.local.isLoopback(to.host) {
		return true
	}
	f.refuse(to)
	return false
}

// own closes c when the fence closes, or earlier when the result is called.
func (f *Fence) own(c io.Closer) (release func()) {
	stop := context.AfterFunc(f.ctx, func() { c.Close() })
	return func() { stop(); c.Close() }
}

// explain answers a plain HTTP request that is refused.
func explain(w http.ResponseWriter, to target) {
	w.Header().Set("Connection", "close")
	http.Error(w, "taskwarden's sandbox does not allow "+to.entry(), http.StatusForbidden)
}
