package control

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/sys/sleep"
)

// maxRequest bounds what a client, which may be an agent, can make us hold.
const maxRequest = 4 << 20

// farewell is how long a closing server lets a client take over its answer.
const farewell = 2 * time.Second

// requestPatience is how long a client may hold a connection without asking anything.
const requestPatience = time.Minute

// header is the first line of a request or an answer. The second is its body.
type header struct {
	Version  int        `json:"version"`
	Method   string     `json:"method,omitempty"`
	Error    *api.Error `json:"error,omitempty"`
	Checkout string     `json:"checkout,omitempty"`
}

func send(to io.Writer, head header, body json.RawMessage) error {
	head.Version = api.Version
	line, err := json.Marshal(head)
	if err != nil {
		return err
	}
	_, err = (&net.Buffers{line, {'\n'}, body, {'\n'}}).WriteTo(to)
	return err
}

func receive(from io.Reader) (head header, body json.RawMessage, err error) {
	lines := bufio.NewReader(from)
	line, err := lines.ReadBytes('\n')
	if err != nil {
		return head, nil, err
	}
	if err := json.Unmarshal(line, &head); err != nil {
		return head, nil, err
	}
	body, err = lines.ReadBytes('\n')
	return head, body, err
}

// viaFolder calls use with a short name for path, as a socket address holds
// only 108 bytes.
func viaFolder(path string, use func(*net.UnixAddr) error) error {
	dir, err := unix.Open(filepath.Dir(path), unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return &os.PathError{Op: "open", Path: filepath.Dir(path), Err: err}
	}
	defer unix.Close(dir)
	name := path
	if len(name) > 100 {
		name = fmt.Sprintf("/proc/self/fd/%d/%s", dir, filepath.Base(path))
	}
	return use(&net.UnixAddr{Net: "unix", Name: name})
}

// Server answers requests on a socket.
type Server struct {
	path     string
	listener *net.UnixListener
	cancel   context.CancelFunc
	calls    sync.WaitGroup
}

// Listen serves to at path. The caller must own the path: a socket left there is replaced.
func Listen(path string, to api.Caller) (*Server, error) {
	s := &Server{path: path}
	_ = os.Remove(path)
	err := viaFolder(path, func(address *net.UnixAddr) (err error) {
		s.listener, err = net.ListenUnix("unix", address)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("listen on %s: %w", path, err)
	}
	s.listener.SetUnlinkOnClose(false)
	ctx, cancel := context.WithCancel(context.Background())
	s.cancel = cancel
	s.calls.Go(func() {
		for {
			conn, err := s.listener.AcceptUnix()
			if errors.Is(err, net.ErrClosed) {
				return
			}
			if err != nil {
				// Descriptors have run out, and come back as clients leave.
				time.Sleep(50 * time.Millisecond)
				continue
			}
			s.calls.Go(func() { serve(ctx, conn, to) })
		}
	})
	return s, nil
}

// Close stops listening, cancels the calls in progress and waits for them.
func (s *Server) Close() {
	_ = os.Remove(s.path)
	s.listener.Close()
	s.cancel()
	s.calls.Wait()
}

func serve(server context.Context, conn *net.UnixConn, to api.Caller) {
	defer conn.Close()
	defer context.AfterFunc(server, func() { _ = conn.SetDeadline(time.Now().Add(farewell)) })()
	silent := time.AfterFunc(requestPatience, func() { _ = conn.SetReadDeadline(time.Now()) })
	head, body, err := receive(io.LimitReader(conn, maxRequest))
	silent.Stop()
	var answer json.RawMessage
	switch {
	case err != nil:
		err = api.Errorf(api.ExitUsage, "the request is malformed or over %d MiB", maxRequest>>20)
	case head.Version > api.Version:
		err = errors.New("the supervisor is an older version than this command; stop it and start it again")
	default:
		peer := peerOf(conn)
		peer.Checkout = head.Checkout
		ctx, hangUp := context.WithCancel(context.WithValue(server, peerKey{}, peer))
		defer hangUp()
		go func() {
			_, _ = conn.Read(make([]byte, 1))
			hangUp()
		}()
		answer, err = to.Call(ctx, head.Method, body)
		if err != nil && server.Err() != nil {
			return
		}
	}
	var reply header
	if err != nil {
		reply.Error = &api.Error{Exit: api.ExitStatus(err), Message: err.Error()}
	}
	_ = send(conn, reply, answer)
}

type peerKey struct{}

// Peer is the process that made a request.
type Peer struct {
	PID, UID int
	// Checkout names the worktree that it says it is in, or is "".
	Checkout string
}

// From marks the requests made with ctx as coming from a checkout.
func From(ctx context.Context, checkout string) context.Context {
	peer := PeerOf(ctx)
	peer.Checkout = checkout
	return context.WithValue(ctx, peerKey{}, peer)
}

// PeerOf returns who made the request. Without a socket, that is this process.
func PeerOf(ctx context.Context) Peer {
	if peer, ok := ctx.Value(peerKey{}).(Peer); ok {
		return peer
	}
	return Peer{PID: os.Getpid(), UID: os.Getuid()}
}

func peerOf(conn *net.UnixConn) Peer {
	peer := Peer{UID: -1}
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			if cred, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED); err == nil {
				peer = Peer{PID: int(cred.Pid), UID: int(cred.Uid)}
			}
		})
	}
	return peer
}

// The ways in which a supervisor can be missing.
var (
	ErrAbsent = errors.New("no supervisor is running")
	ErrGone   = errors.New("the supervisor has ended")
)

// Socket is an api.Caller that calls the server at this path.
type Socket string

// Call sends one request. It returns ErrAbsent if no supervisor has read it.
func (s Socket) Call(ctx context.Context, method string, request json.RawMessage) (json.RawMessage, error) {
	if len(request) > maxRequest-1024 {
		return nil, api.Errorf(api.ExitUsage, "the request is over %d MiB; send less text", maxRequest>>20)
	}
	var conn *net.UnixConn
	err := viaFolder(string(s), func(address *net.UnixAddr) (err error) {
		conn, err = net.DialUnix("unix", nil, address)
		return err
	})
	if errors.Is(err, os.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED) {
		return nil, ErrAbsent
	}
	if err != nil {
		return nil, fmt.Errorf("reach the supervisor: %w", err)
	}
	defer conn.Close()
	server := peerOf(conn).PID
	if suspended(server) {
		return nil, suspendedError(server)
	}
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	go func() {
		for sleep.For(ctx, time.Second) == nil {
			if suspended(server) {
				giveUp(fmt.Errorf("%w. It may still act on this request then", suspendedError(server)))
			}
		}
	}()
	var head header
	var body json.RawMessage
	if err = send(conn, header{Method: method, Checkout: PeerOf(ctx).Checkout}, request); err == nil {
		head, body, err = receive(conn)
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE):
		// The kernel says so only if the supervisor ended before it had read the request.
		return nil, ErrAbsent
	case err != nil:
		return nil, ErrGone
	case head.Error != nil:
		return nil, head.Error
	}
	return body, nil
}

// suspended reports whether a process is stopped, as by Ctrl-Z.
func suspended(pid int) bool {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	return bytes.Contains(status, []byte("\nState:\tT"))
}

// ErrSuspended means that the supervisor cannot answer until it is continued.
var ErrSuspended = errors.New("the supervisor is suspended")

func suspendedError(pid int) error {
	return fmt.Errorf("%w; let it go on with `fg` in its terminal, or `kill -CONT %d`", ErrSuspended, pid)
}
