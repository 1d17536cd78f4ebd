package fence

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"time"

	"taskwarden/loop/internal/sys/lazy"
)

// A stream is a connection whose next bytes can be looked at.
type stream struct {
	net.Conn
	ahead *bufio.Reader
}

func newStream(conn net.Conn) stream { return stream{conn, bufio.NewReader(conn)} }

func (s stream) Read(p []byte) (int, error) { return s.ahead.Read(p) }

// CloseWrite says that nothing more will be sent, while the answer may still come.
func (s stream) CloseWrite() error {
	if conn, ok := s.Conn.(interface{ CloseWrite() error }); ok {
		return conn.CloseWrite()
	}
	return s.Close()
}

// serve carries one connection to an allowed target. With no proxy in between,
// it answers the caller only once the host has, so that a closed port looks closed.
// An error means that the caller was not answered.
func (f *Fence) serve(to target, answer func() (stream, error)) error {
	var out stream
	standIn := !f.allows(to) && f.proxies.addresses.has(to)
	if !standIn && f.proxyFor(plainHTTP, to) == nil && f.proxyFor(overTLS, to) == nil {
		var err error
		if out, err = f.dial(other, to); err != nil {
			return err
		}
		defer f.own(out)()
	}
	in, err := answer()
	if err != nil {
		return err
	}
	defer f.own(in)()
	switch {
	case standIn:
		f.serveHTTP(in, stream{}, to, func(w http.ResponseWriter, r *http.Request, t *http.Transport) { f.standIn(to, w, r, t) })
	case out.Conn != nil && (!to.isName() || f.local.isLoopback(to.host)):
		// The whole address was allowed, whatever names it serves.
		join(in, out)
	default:
		f.inspect(in, out, to)
	}
	return nil
}

// inspect compares the name that a connection asks its server for, since one
// address may serve many sites. If out is not connected, it is dialed through the proxy.
func (f *Fence) inspect(in, out stream, to target) {
	dial := func(speaks protocol) bool {
		var err error
		out, err = f.dial(speaks, to)
		return err == nil
	}
	if out.Conn == nil && !to.isWeb() && silent(in) {
		if !dial(other) {
			return
		}
		defer f.own(out)()
	}
	if out.Conn != nil && serverSpeaksFirst(in, out) {
		join(in, out)
		return
	}
	speaks := sniff(in, to)
	if speaks == plainHTTP {
		f.forwardHTTP(in, out, to)
		return
	}
	var hello []byte
	if speaks == overTLS {
		name, read, ok := readHello(in)
		if !ok || name != "" && !f.permits(targetAt(name, to.port)) {
			return
		}
		hello = read
	}
	if out.Conn == nil {
		if !dial(speaks) {
			return
		}
		defer f.own(out)()
	}
	if _, err := out.Write(hello); err == nil {
		join(in, out)
	}
}

// silent is whether the caller seems to wait for the server's greeting, as a database's client does.
func silent(in stream) bool {
	_ = in.SetReadDeadline(time.Now().Add(500 * time.Millisecond))
	_, err := in.ahead.Peek(1)
	_ = in.SetReadDeadline(time.Time{})
	return errors.Is(err, os.ErrDeadlineExceeded)
}

// serverSpeaksFirst waits for either side. A server that greets speaks neither TLS nor HTTP.
func serverSpeaksFirst(in, out stream) bool {
	server := make(chan error)
	go func() {
		_, err := out.ahead.Peek(1)
		_ = in.SetReadDeadline(past)
		server <- err
	}()
	_, _ = in.ahead.Peek(1)
	_ = out.SetReadDeadline(past)
	err := <-server
	_, _ = in.SetReadDeadline(time.Time{}), out.SetReadDeadline(time.Time{})
	return !errors.Is(err, os.ErrDeadlineExceeded)
}

var requestLine = lazy.Regexp(`^\s*[A-Za-z-]+ +(\S+ +HTTP/1\.|/\S*$)`)

func sniff(in stream, to target) protocol {
	const handshakeRecord = 0x16
	_, _ = in.ahead.Peek(1)
	first, _ := in.ahead.Peek(in.ahead.Buffered())
	switch {
	case len(first) > 0 && first[0] == handshakeRecord && (len(first) == 1 || first[1] == 3):
		return overTLS
	case to.port == 80 || requestLine().Match(first):
		return plainHTTP
	}
	return other
}

// readHello reads the first message of TLS, and returns the name in it and its bytes.
func readHello(in stream) (name string, read []byte, ok bool) {
	const limit = 128 << 10
	var record bytes.Buffer
	listening := listenOnly{in, io.TeeReader(io.LimitReader(in, limit), &record)}
	_ = tls.Server(listening, &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		name, ok = hello.ServerName, true
		return nil, errors.ErrUnsupported
	}}).Handshake()
	return name, record.Bytes(), ok
}

// listenOnly is a connection that sends nothing.
type listenOnly struct {
	net.Conn
	from io.Reader
}

func (c listenOnly) Read(p []byte) (int, error) { return c.from.Read(p) }
func (listenOnly) Write([]byte) (int, error)    { return 0, io.ErrClosedPipe }

// join copies both ways until both have ended.
func join(a, b stream) {
	done := make(chan struct{})
	go func() { pour(a, b); close(done) }()
	pour(b, a)
	<-done
}

// pour passes an end on and leaves the other way open. If one side is gone, the
// other way still delivers what that side had sent, and then ends as well.
func pour(to, from stream) {
	_, _ = io.Copy(struct{ io.Writer }{to}, struct{ io.Reader }{from})
	_ = to.CloseWrite()
}

// past is a deadline that ends a read at once.
var past = time.Unix(1, 0)
