// Package link carries many streams, both ways at once, over one pair of pipes. It is
// HTTP/2 without TLS, which brings framing, flow control and pings.
//
// Each end holds a lease on the other. Any byte renews it, so a slow link lasts, and a ping goes out
// after a tenth of it. The worker's lease is the shorter, so it has ended its agents by the time
// that the supervisor gives it up.
package link

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// Lease is how long a worker outlasts its supervisor's silence. Tests shorten it with TASKWARDEN_LEASE.
func Lease() time.Duration {
	const usual = 20 * time.Second
	if wish, err := time.ParseDuration(os.Getenv("TASKWARDEN_LEASE")); err == nil && wish >= time.Second/10 {
		return min(wish, usual)
	}
	return usual
}

// ErrClosed ends a link whose other end has gone, or whose own has been closed.
var ErrClosed = errors.New("the link has closed")

// join makes a connection of two pipes. The context ends with it, and has the reason.
func join(parent context.Context, in io.Reader, out io.Writer, patience time.Duration) (net.Conn, context.Context, context.CancelCauseFunc) {
	ctx, end := context.WithCancelCause(parent)
	near, far := net.Pipe()
	context.AfterFunc(ctx, func() { far.Close() })
	heard := &listening{Reader: in}
	relay := func(to io.Writer, from io.Reader) {
		_, _ = io.Copy(to, from)
		end(ErrClosed)
	}
	go relay(far, heard)
	go relay(out, far)
	go func() {
		// Glances are counted, and not time, so that a suspended process does not blame the other.
		const glances = 20
		ticker := time.NewTicker(patience / glances)
		defer ticker.Stop()
		for heard.silence.Add(1) <= glances {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
			}
		}
		end(fmt.Errorf("the link has been silent for %s", patience))
	}()
	return near, ctx, end
}

type listening struct {
	io.Reader
	silence atomic.Int32
}

func (l *listening) Read(p []byte) (int, error) {
	defer l.silence.Store(0)
	return l.Reader.Read(p)
}

func settings() (*http.Protocols, *http.HTTP2Config) {
	var protocols http.Protocols
	protocols.SetUnencryptedHTTP2(true)
	// A ping may wait behind much data, so only the lease judges its answer.
	return &protocols, &http.HTTP2Config{
		SendPingTimeout: Lease() / 10, PingTimeout: 24 * time.Hour, MaxConcurrentStreams: 1000,
		MaxReceiveBufferPerStream: 1 << 20, MaxReceiveBufferPerConnection: 3 << 20,
	}
}

// Client is the supervisor's end.
type Client struct {
	conn *http.ClientConn
	life context.Context
	end  context.CancelCauseFunc
}

// Connect starts a link. The caller closes the pipes after it.
func Connect(in io.Reader, out io.Writer) (_ *Client, err error) {
	conn, life, end := join(context.Background(), in, out, Lease()*3/2)
	c := &Client{life: life, end: end}
	transport := &http.Transport{DisableCompression: true, DialContext: func(context.Context, string, string) (net.Conn, error) { return conn, nil }}
	transport.Protocols, transport.HTTP2 = settings()
	if c.conn, err = transport.NewClientConn(life, "http", "worker:80"); err != nil {
		end(err)
		return nil, context.Cause(life)
	}
	return c, nil
}

// Break ends the link for a reason. Nothing that comes later is read.
func (c *Client) Break(why error) { c.end(why) }

// Life ends with the link, and its cause says why.
func (c *Client) Life() context.Context { return c.life }

// Open starts a stream to the handler of that name, without waiting. It ends with ctx, or at its Close.
func (c *Client) Open(ctx context.Context, name string) *Stream {
	ctx, cancel := context.WithCancel(ctx)
	body, sending := io.Pipe()
	context.AfterFunc(ctx, func() { body.Close() })
	answer := &awaited{begun: make(chan struct{})}
	go func() {
		defer close(answer.begun)
		request, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://worker/"+name, body) // The names are constants.
		response, err := c.conn.RoundTrip(request)
		if answer.err = err; err != nil {
			body.Close()
			return
		}
		answer.body = response.Body
		context.AfterFunc(ctx, func() { response.Body.Close() })
	}()
	s := newStream(answer, sending)
	s.closeSend, s.close = func() { sending.Close() }, cancel
	return s
}

// awaited is an answer that may not have begun yet.
type awaited struct {
	begun chan struct{}
	body  io.Reader
	err   error
}

func (a *awaited) Read(p []byte) (int, error) {
	if <-a.begun; a.err != nil {
		return 0, a.err
	}
	return a.body.Read(p)
}

// Handler serves one stream. Its context ends with the stream or the link.
type Handler func(context.Context, *Stream)

// windUp is how long handlers get to end their processes. After it, the keepers do that as this process ends.
const windUp = 6 * time.Second

// Serve is the worker's end. It returns why the link has ended.
func Serve(ctx context.Context, in io.Reader, out io.Writer, handlers map[string]Handler) error {
	conn, life, end := join(ctx, in, out, Lease())
	defer end(nil)
	var working sync.RWMutex
	server := &http.Server{ErrorLog: log.New(os.Stderr, "", 0), Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if handle := handlers[strings.TrimPrefix(r.URL.Path, "/")]; handle != nil && working.TryRLock() {
			defer working.RUnlock()
			answer := &flushing{to: w}
			defer answer.shut()
			handle(r.Context(), newStream(r.Body, answer))
		}
	})}
	server.Protocols, server.HTTP2 = settings()
	conns := make(chan net.Conn, 1)
	conns <- conn
	_ = server.Serve(listener{conns, life, conn.LocalAddr()})
	idle := make(chan struct{})
	go func() {
		working.Lock()
		close(idle)
	}()
	select {
	case <-idle:
	case <-time.After(windUp):
	}
	return context.Cause(life)
}

// flushing sends each write at once, and refuses those that come after the handler's end.
type flushing struct {
	mu sync.Mutex
	to http.ResponseWriter
}

func (f *flushing) Write(p []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.to == nil {
		return 0, ErrClosed
	}
	n, err := f.to.Write(p)
	return n, errors.Join(err, http.NewResponseController(f.to).Flush())
}

func (f *flushing) shut() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.to = nil
}

// listener has one connection, and closes with it.
type listener struct {
	conns chan net.Conn
	life  context.Context
	addr  net.Addr
}

func (l listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.life.Done():
		return nil, net.ErrClosed
	}
}

func (l listener) Close() error   { return nil }
func (l listener) Addr() net.Addr { return l.addr }
