// Package fencetest runs a package's tests as an ordinary user in a network of
// their own, from which no real host can be reached. There every name is the
// address Elsewhere, except that "rebound.*" is loopback and "link.*" is LinkLocal.
package fencetest

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
	"golang.org/x/sys/unix"

	"taskwarden/e2e/need"
	"taskwarden/loop/internal/worker/sandbox/fence"
	"taskwarden/loop/internal/worker/sandbox/fence/netns"
)

// A test's servers may listen on these, and on any port.
const (
	Elsewhere  = "192.0.2.7"
	Elsewhere6 = "2001:db8::7"
	LinkLocal  = "169.254.7.7"
)

const (
	stage = "FENCE_TEST_STAGE"
	hosts = "127.0.0.1 localhost\n::1 localhost\n127.0.0.1 shop.dev.test # mine\n" + Elsewhere + " nas\n"
)

var refusal error

// Main is the whole of a TestMain.
func Main(m *testing.M) {
	const network = unix.CLONE_NEWNS | unix.CLONE_NEWNET
	switch os.Getenv(stage) {
	case "":
		if refusal = again("probe", 0, network).Run(); refusal == nil {
			runAndExit(again("network", 0, network))
		}
	case "probe":
		if err := makeNetwork(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	case "network":
		must(makeNetwork())
		runAndExit(again("user", 1000, 0))
	case "user":
		conn, err := net.ListenPacket("udp", "127.0.0.1:53")
		must(err)
		go serveNames(conn)
	}
	os.Exit(m.Run())
}

// Need ends a test unless it has its own network and the programs.
func Need(tb testing.TB, programs ...string) {
	tb.Helper()
	need.Namespaces(tb)
	if refusal != nil {
		need.Missing(tb, fmt.Sprintf("user namespaces and ip (%v)", refusal))
	}
	for _, program := range programs {
		need.Program(tb, program)
	}
}

// Listen is a listener that lasts as long as the test.
func Listen(tb testing.TB, address string) net.Listener {
	tb.Helper()
	Need(tb)
	listener, err := net.Listen("tcp", address)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { listener.Close() })
	return listener
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

// again is this program in a new user namespace.
func again(as string, uid int, flags uintptr) *exec.Cmd {
	cmd := exec.Command("/proc/self/exe", os.Args[1:]...)
	cmd.Env = append(os.Environ(), stage+"="+as)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | flags,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: uid, HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: uid, HostID: os.Getgid(), Size: 1}},
		Pdeathsig:   unix.SIGKILL,
	}
	return cmd
}

func runAndExit(cmd *exec.Cmd) {
	_ = cmd.Run()
	os.Exit(cmd.ProcessState.ExitCode())
}

func makeNetwork() error {
	files := append(fence.Files()[2:], fence.File{Path: "/etc/hosts", Content: hosts}, fence.File{Path: "/etc/resolv.conf", Content: "nameserver 127.0.0.1\nsearch .\n"})
	if err := netns.Mount(files); err != nil {
		return err
	}
	// The last setting belongs to the new network alone.
	out, err := exec.Command("sh", "-ec", `PATH=$PATH:/usr/sbin:/sbin; ip link set lo up
		ip address add $0 dev lo; ip address add $1 dev lo; ip address add $2 dev lo nodad || true
		echo 0 > /proc/sys/net/ipv4/ip_unprivileged_port_start`, Elsewhere, LinkLocal, Elsewhere6).CombinedOutput()
	if err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
}

// LookedUp has each name that reached the name server outside.
var LookedUp sync.Map

func serveNames(conn net.PacketConn) {
	for buffer := make([]byte, 1500); ; {
		n, from, err := conn.ReadFrom(buffer)
		must(err)
		var m dnsmessage.Message
		must(m.Unpack(buffer[:n]))
		q, answer := m.Questions[0], Elsewhere
		LookedUp.Store(q.Name.String(), true)
		if strings.HasPrefix(q.Name.String(), "rebound.") {
			answer = "127.0.0.1"
		} else if strings.HasPrefix(q.Name.String(), "link.") {
			answer = LinkLocal
		}
		m.Response, m.RecursionAvailable, m.Additionals = true, true, nil
		if q.Type == dnsmessage.TypeA {
			m.Answers = []dnsmessage.Resource{{Header: dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class}, Body: &dnsmessage.AResource{A: netip.MustParseAddr(answer).As4()}}}
		}
		packed, err := m.Pack()
		must(err)
		_, _ = conn.WriteTo(packed, from)
	}
}
