package fence

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"

	"golang.org/x/sys/unix"
)

// The fence has no listener for hosts outside, since one would take its port
// from every test that listens on all addresses. Instead, a call to an address
// that is not the namespace's own comes back on loopback, where the kernel
// cannot answer it. A raw socket sees the call, and the fence calls the caller
// from that address. TCP makes one ordinary connection of two calls that cross.

const (
	flagSYN = 0x02
	flagRST = 0x04
	flagACK = 0x10

	headerSize = 20 // Of IPv4 and of TCP, without options.
)

// callsAndResets passes the headers of the packets that open or turn down a connection.
var callsAndResets = []unix.SockFilter{
	{Code: unix.BPF_LDX | unix.BPF_B | unix.BPF_MSH},       // Skip the IP header.
	{Code: unix.BPF_LD | unix.BPF_B | unix.BPF_IND, K: 13}, // Load TCP's flags.
	{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: flagSYN | flagRST | flagACK},
	{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: flagRST | flagACK, Jt: 3},
	{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: flagSYN, Jf: 3},
	{Code: unix.BPF_LD | unix.BPF_B | unix.BPF_ABS, K: 16}, // A call to 127.x.x.x is the kernel's to answer.
	{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: 127, Jt: 1},
	{Code: unix.BPF_RET | unix.BPF_K, K: 128},
	{Code: unix.BPF_RET | unix.BPF_K},
}

// A segment is what the fence reads of a TCP packet.
type segment struct {
	from, to netip.AddrPort
	sequence uint32
	reset    bool
}

func parseSegment(packet []byte) (s segment, ok bool) {
	if len(packet) < headerSize || len(packet) < int(packet[0]&15)*4+headerSize {
		return s, false
	}
	tcp := packet[int(packet[0]&15)*4:]
	return segment{
		from:     netip.AddrPortFrom(netip.AddrFrom4([4]byte(packet[12:])), binary.BigEndian.Uint16(tcp)),
		to:       netip.AddrPortFrom(netip.AddrFrom4([4]byte(packet[16:])), binary.BigEndian.Uint16(tcp[2:])),
		sequence: binary.BigEndian.Uint32(tcp[4:]),
		reset:    tcp[13]&flagRST != 0,
	}, true
}

// refusal is the packet that makes a call fail with "connection refused". The kernel completes its IP header.
func (s segment) refusal() []byte {
	packet := make([]byte, 2*headerSize)
	packet[0], packet[8], packet[9] = 0x45, 64, unix.IPPROTO_TCP
	copy(packet[12:], s.to.Addr().AsSlice())
	copy(packet[16:], s.from.Addr().AsSlice())
	tcp := packet[headerSize:]
	binary.BigEndian.PutUint16(tcp, s.to.Port())
	binary.BigEndian.PutUint16(tcp[2:], s.from.Port())
	binary.BigEndian.PutUint32(tcp[8:], s.sequence+1)
	tcp[12], tcp[13] = headerSize/4<<4, flagRST|flagACK
	sum := uint32(unix.IPPROTO_TCP + headerSize)
	for i := 12; i < len(packet); i += 2 {
		sum += uint32(binary.BigEndian.Uint16(packet[i:]))
	}
	sum = sum>>16 + sum&0xffff
	binary.BigEndian.PutUint16(tcp[16:], ^uint16(sum+sum>>16))
	return packet
}

// watchAttempts serves or refuses each call to a host outside, and notices calls to closed loopback ports.
func (f *Fence) watchAttempts() error {
	file, err := f.open(unix.AF_INET, unix.SOCK_RAW, unix.IPPROTO_TCP, func(fd int) error {
		filter := unix.SockFprog{Len: uint16(len(callsAndResets)), Filter: &callsAndResets[0]}
		return errors.Join(
			unix.SetsockoptSockFprog(fd, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &filter),
			unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUF, 1<<20),
			unix.SetsockoptInt(fd, unix.SOL_IP, unix.IP_HDRINCL, 1))
	})
	if err != nil {
		return fmt.Errorf("raw socket: %w", err)
	}
	var dialing sync.Map // A caller repeats its call while the host outside is slow to answer.
	return f.servePackets(file, func(packet []byte, send func([]byte, unix.Sockaddr), from unix.Sockaddr) {
		call, ok := parseSegment(packet)
		if call.reset && call.sequence == 0 && call.from.Addr().IsLoopback() {
			f.missedPort(call.from)
		}
		if !ok || call.reset || call.to.Addr() == self {
			return
		}
		to := f.names.targetOf(call.to)
		if !f.allows(to) && !f.proxies.addresses.has(to) {
			f.refuse(to)
			send(call.refusal(), from)
			return
		}
		if _, repeated := dialing.LoadOrStore(call, true); repeated {
			return
		}
		select {
		case f.slots <- struct{}{}:
			f.relays.Go(func() {
				defer func() { dialing.Delete(call); <-f.slots }()
				if err := f.serve(to, func() (stream, error) { return f.callBack(call) }); err != nil {
					send(call.refusal(), from)
				}
			})
		default:
			dialing.Delete(call) // The caller will try again.
		}
	})
}

// callBack connects to the caller from the address that it called.
func (f *Fence) callBack(call segment) (stream, error) {
	file, err := f.open(unix.AF_INET, unix.SOCK_STREAM, 0, func(fd int) error {
		// A transparent socket may have a foreign address, and one in repair a port on which a test listens.
		err := errors.Join(
			unix.SetsockoptInt(fd, unix.SOL_IP, unix.IP_TRANSPARENT, 1),
			unix.SetsockoptInt(fd, unix.SOL_TCP, unix.TCP_REPAIR, unix.TCP_REPAIR_ON),
			unix.Bind(fd, sockaddr(call.to)),
			unix.SetsockoptInt(fd, unix.SOL_TCP, unix.TCP_REPAIR, unix.TCP_REPAIR_OFF),
			unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1))
		if err != nil {
			return err
		}
		// Reading and writing wait until the connection stands, and fail if the caller has gone.
		if err := unix.Connect(fd, sockaddr(call.from)); !errors.Is(err, unix.EINPROGRESS) {
			return err
		}
		return nil
	})
	if err != nil {
		return stream{}, err
	}
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		return stream{}, err
	}
	return newStream(conn), nil
}
