package fence

import (
	"fmt"
	"net/netip"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// open makes a socket inside the namespace, and lets prepare bind it.
func (f *Fence) open(domain, typ, proto int, prepare func(fd int) error) (*os.File, error) {
	fd, err := f.socket(domain, typ|unix.SOCK_CLOEXEC, proto)
	if err != nil {
		return nil, err
	}
	if err = unix.SetNonblock(fd, true); err == nil {
		err = prepare(fd)
	}
	if err != nil {
		unix.Close(fd)
		return nil, err
	}
	return os.NewFile(uintptr(fd), "fence"), nil
}

// bind leaves the port open to others who ask to share it, as servers do.
func bind(fd int, at netip.AddrPort) error {
	if err := unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1); err != nil {
		return err
	}
	if err := unix.Bind(fd, sockaddr(at)); err != nil {
		return fmt.Errorf("bind %s: %w", at, err)
	}
	return nil
}

func sockaddr(at netip.AddrPort) unix.Sockaddr {
	if at.Addr().Is4() {
		return &unix.SockaddrInet4{Addr: at.Addr().As4(), Port: int(at.Port())}
	}
	return &unix.SockaddrInet6{Addr: at.Addr().As16(), Port: int(at.Port())}
}

// servePackets sends each packet's reply, if it has one, back to where it came from.
func (f *Fence) servePackets(file *os.File, reply func(packet []byte, send func([]byte, unix.Sockaddr), from unix.Sockaddr)) error {
	raw, err := file.SyscallConn()
	if err != nil {
		file.Close()
		return err
	}
	send := func(packet []byte, to unix.Sockaddr) {
		// A lost reply is asked for again.
		_ = raw.Control(func(fd uintptr) { _ = unix.Sendto(int(fd), packet, 0, to) })
	}
	var turn sync.Mutex
	buffer := make([]byte, 1500)
	// The count keeps a flood from holding up CatchUp.
	readSome := func(fd uintptr) (more bool) {
		turn.Lock()
		defer turn.Unlock()
		for range 1024 {
			n, from, err := unix.Recvfrom(int(fd), buffer, 0)
			if err != nil {
				return false
			}
			reply(buffer[:n], send, from)
		}
		return true
	}
	f.own(file)
	f.backlog = append(f.backlog, func() { _ = raw.Control(func(fd uintptr) { readSome(fd) }) })
	f.readers.Go(func() {
		for raw.Read(readSome) == nil {
		}
	})
	return nil
}
