package fence_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"taskwarden/e2e/need"
	"taskwarden/loop/internal/worker/sandbox/fence"
	"taskwarden/loop/internal/worker/sandbox/fence/fencetest"
	"taskwarden/loop/internal/worker/sandbox/fence/netns"
)

const curl = "curl -skm 60 "

// A journal keeps what a server was asked.
type journal struct {
	mu    sync.Mutex
	lines []string
}

func (j *journal) add(line string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.lines = append(j.lines, line)
}

func (j *journal) expect(t *testing.T, want ...string) {
	t.Helper()
	j.mu.Lock()
	defer j.mu.Unlock()
	if !slices.Equal(j.lines, want) {
		t.Errorf("the server was asked %q, want %q", j.lines, want)
	}
}

// site answers with the host that it was asked for and the body that it was sent.
func site(t *testing.T, address string) *journal {
	asked := &journal{}
	server := &httptest.Server{Listener: fencetest.Listen(t, address), Config: &http.Server{ErrorLog: log.New(io.Discard, "", 0), Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked.add(r.Host)
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "%s%s\n", r.Host, body)
	})}}
	if strings.HasSuffix(address, "443") {
		server.StartTLS()
	} else {
		server.Start()
	}
	t.Cleanup(server.Close)
	return asked
}

func serveTCP(t *testing.T, address string, serve func(net.Conn)) {
	listener := fencetest.Listen(t, address)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() { defer conn.Close(); serve(conn) }()
		}
	}()
}

func python(code string) string {
	return "python3 - <<'END'\nimport socket\nsocket.setdefaulttimeout(60)\n" + code + "\nEND"
}

func TestEveryProgramIsFencedByName(t *testing.T) {
	java := filepath.Join(t.TempDir(), "Get.java")
	must(os.WriteFile(java, []byte(`class Get { public static void main(String[] a) { for (String u : a) try {
		new java.net.URI(u).toURL().openStream().transferTo(System.out); } catch (Exception e) { System.out.println("no"); } } }`), 0o644))
	const urls = " http://packages.test/ http://paste.test/"
	program, err := os.Executable()
	must(err)
	for program, script := range map[string]string{
		"curl":    "for u in" + urls + "; do " + curl + "$u || echo no; done",
		"node":    "for u in" + urls + `; do node -e 'fetch(process.argv[1]).then(r => r.text()).then(t => process.stdout.write(t), () => console.log("no"))' $u; done`,
		"python3": "for u in" + urls + `; do python3 -c 'import sys, urllib.request as r; print(r.urlopen(sys.argv[1]).read().decode(), end="")' $u 2>/dev/null || echo no; done`,
		"java":    "java " + java + urls,
		"sh":      "GODEBUG=netdns=go " + program + " get" + urls,
	} {
		t.Run(program, func(t *testing.T) {
			if program == "java" {
				need.Soak(t)
			}
			fencetest.Need(t, program)
			asked := site(t, elsewhere+":80")
			in := fenced(t, fence.Rules{Hosts: []string{"packages.test"}})
			in.expect(script, "packages.test\nno")
			in.expectReported("paste.test")
			asked.expect(t, "packages.test")
		})
	}
}

// get is the client in Go.
func get(urls []string) {
	for _, address := range urls {
		if response, err := http.Get(address); err != nil {
			fmt.Println("no")
		} else {
			_, _ = io.Copy(os.Stdout, response.Body)
		}
	}
}

func TestEachFormOfEntry(t *testing.T) {
	for _, address := range []string{elsewhere + ":80", elsewhere + ":443", elsewhere + ":8080", elsewhere + ":9000", "127.0.0.1:5432", "127.0.0.1:4873", "127.0.0.1:7000"} {
		site(t, address)
	}
	in := fenced(t, fence.Rules{Hosts: []string{"*.cdn.test", "API.test:8080", "https://me:secret@url.test/path", elsewhere + ":9000", "localhost:5432", "nas", "shop.dev.test:4873"}})
	for _, host := range []string{"a.b.cdn.test", "api.test:8080", "url.test", elsewhere + ":9000", "localhost:5432", "127.0.0.1:5432", "nas", "shop.dev.test:4873"} {
		in.expect(curl+"http://"+host, host)
	}
	in.expect(curl+"https://url.test", "url.test")
	const noSuchHost, connectionRefused = "6", "7"
	in.expect(curl+"cdn.test; echo $?; "+curl+"notcdn.test; echo $?; "+curl+"cdn.test", noSuchHost+"\n"+noSuchHost)
	for _, host := range []string{"api.test", "url.test:8080", elsewhere + ":80", "localhost:7000", "localhost:7001"} {
		in.expect(curl+host+"; echo $?", connectionRefused)
	}
	in.expectReported("cdn.test", "notcdn.test", "api.test", "url.test:8080", elsewhere+":80", "localhost:7000")
}

func TestAnIPv6Address(t *testing.T) {
	fencetest.Need(t)
	probe, err := net.Listen("tcp", "[2001:db8::7]:0")
	if err != nil {
		t.Skip("this kernel has no IPv6:", err)
	}
	probe.Close()
	site(t, "[2001:db8::7]:9000")
	site(t, "[::1]:5432")
	in := fenced(t, fence.Rules{Hosts: []string{"[2001:db8::7]:9000", "localhost:5432"}})
	in.expect(curl+"-g '[2001:db8::7]:9000' '[::1]:5432'", "[2001:db8::7]:9000\n[::1]:5432")
}

func TestNamesThatShareAnAddress(t *testing.T) {
	plain, secure := site(t, elsewhere+":80"), site(t, elsewhere+":443")
	in := fenced(t, fence.Rules{Hosts: []string{"packages.test"}})
	in.expect(curl+"--connect-to ::packages.test: https://tls.test || echo no", "no")
	in.expect(curl+"packages.test --next -s -H 'Host: second.test' packages.test", "packages.test\ntaskwarden's sandbox does not allow second.test")
	in.expect("echo ' body' | "+curl+"-T - packages.test", "packages.test body")
	in.expectReported("tls.test", "second.test")
	plain.expect(t, "packages.test", "packages.test")
	secure.expect(t)
}

func TestTLSPassesUntouched(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Proto) }))
	server.Listener.Close()
	server.Listener, server.EnableHTTP2, server.TLS = fencetest.Listen(t, elsewhere+":443"), true, &tls.Config{}
	server.StartTLS()
	defer server.Close()
	key := filepath.Join(t.TempDir(), "key")
	must(os.WriteFile(key, server.Certificate().RawSubjectPublicKeyInfo, 0o644))
	fenced(t, fence.Rules{Hosts: []string{"packages.test"}}).expect(curl+"--pinnedpubkey "+key+" https://packages.test", "HTTP/2.0")
}

func TestOwnServersKeepTheirPorts(t *testing.T) {
	site(t, elsewhere+":8080")
	in := fenced(t, fence.Rules{Hosts: []string{"packages.test:8080", "localhost:3000"}})
	in.expect(python(`import subprocess
open_one = socket.create_connection(("packages.test", 8080))
own = [socket.create_server(("", port)) for port in (8080, 3000)]
for server in own:
    for host in "localhost", socket.gethostname(), "shop.dev.test":
        socket.create_connection((host, server.getsockname()[1])), server.accept()
subprocess.run("`+curl+`packages.test:8080", shell=True)`), "packages.test:8080")
	in.expectReported()
}

func TestAServerThatStartsLater(t *testing.T) {
	fencetest.Need(t, "curl")
	in := fenced(t, fence.Rules{Hosts: []string{"localhost:5432", "packages.test"}})
	in.expect(curl+"localhost:5432; echo $?; "+curl+"packages.test; echo $?", "7\n7")
	site(t, "127.0.0.1:5432")
	in.expect(curl+"--retry 5 --retry-all-errors localhost:5432", "localhost:5432")
	in.expectReported()
}

func TestCatchUpWaitsForRefusalsThatTheKernelGave(t *testing.T) {
	site(t, "127.0.0.1:5432")
	site(t, "127.0.0.1:6379")
	started, busy := make(chan *fence.Fence, 1), make(chan struct{})
	in := behind(t, func(socket netns.Socket, report func(string)) (*fence.Fence, error) {
		f, err := fence.Start(socket, fence.Rules{}, func(address string) { <-busy; report(address) })
		started <- f
		return f, err
	})
	in.expect(curl+"127.0.0.1:5432 127.0.0.1:6379; echo $?", "7")
	f := <-started
	close(busy)
	f.CatchUp()
	if want := []string{"localhost:5432", "localhost:6379"}; !slices.Equal(in.reported, want) {
		t.Errorf("reported %q, want %q", in.reported, want)
	}
}

func TestANameThatPointsAtThisMachine(t *testing.T) {
	own, link := site(t, "127.0.0.1:80"), site(t, linkLocal+":80")
	site(t, "127.0.0.1:8080")
	in := fenced(t, fence.Rules{Hosts: []string{"*.cdn.test", "link.test", "*.cdn.test:8080", "localhost:8080", "*.dev.test"}})
	in.expect(curl+"rebound.cdn.test link.test shop.dev.test rebound.cdn.test:8080", "rebound.cdn.test:8080")
	in.expectReported("localhost:80", linkLocal+":80")
	own.expect(t)
	link.expect(t)
}

func TestNoQuestionLeaves(t *testing.T) {
	fencetest.Need(t, "python3")
	in := fenced(t, fence.Rules{Hosts: []string{"*.quiet.test"}})
	in.expect(python(`print(socket.gethostbyname("data.quiet.test") != "`+elsewhere+`")
for n in range(150):
    try: socket.gethostbyname(f"data{n}.paste.test")
    except OSError: pass
for n in range(4200):
    try: socket.gethostbyname(f"data{n}.quiet.test")
    except OSError: print(n); break`), fmt.Sprint("True\n", 4095))
	in.close()
	fencetest.LookedUp.Range(func(name, _ any) bool {
		if strings.HasPrefix(name.(string), "data") {
			t.Errorf("%s was looked up outside", name)
		}
		return true
	})
	if len(in.reported) != 100 {
		t.Errorf("%d names were reported, want %d", len(in.reported), 100)
	}
}

func TestOtherProtocolsAndHalfClose(t *testing.T) {
	count := func(conn net.Conn) { n, _ := io.Copy(io.Discard, conn); fmt.Fprint(conn, n) }
	serveTCP(t, ":7000", count)
	serveTCP(t, ":7001", func(conn net.Conn) { fmt.Fprint(conn, "hello "); count(conn) })
	site(t, elsewhere+":80")
	in := fenced(t, fence.Rules{Hosts: []string{"db.test:7000", "db.test:7001", "localhost:7000", "db.test"}})
	in.expect(python(`for host, port, data in ("db.test", 7000, b"x" * 5_000_000), ("db.test", 7000, b""), ("localhost", 7000, b"x"), ("db.test", 7001, b"xy"), ("db.test", 80, b"GET / HTTP/1.0\r\nHost: db.test\r\n\r\n"):
    c = socket.create_connection((host, port))
    if port == 7001: print(c.recv(6).decode(), end="")
    c.sendall(data); c.shutdown(socket.SHUT_WR)
    print(c.makefile().read().split()[-1])`), "5000000\n0\n1\nhello 2\ndb.test")
}

func TestManyConnectionsAndClose(t *testing.T) {
	var open sync.WaitGroup
	open.Add(200)
	serveTCP(t, elsewhere+":7000", func(conn net.Conn) { defer open.Done(); _, _ = io.Copy(conn, conn) })
	in := fenced(t, fence.Rules{Hosts: []string{"db.test:7000"}})
	in.expect(python(`import os
all = [socket.create_connection(("db.test", 7000)) for _ in range(200)]
for c in all: c.send(b"x")
print(sum(len(c.recv(1)) for c in all), flush=True)
if os.fork() == 0: os.close(1); os.close(2); all[0].recv(1)`), "200")
	in.close()
	open.Wait()
}

func TestStartNamesABadEntry(t *testing.T) {
	if _, err := fence.Start(nil, fence.Rules{Hosts: []string{"a b"}}, nil); err == nil || !strings.Contains(err.Error(), `"a b"`) {
		t.Errorf("got %v", err)
	}
}

func TestAnOpenFenceTellsWhatAnswered(t *testing.T) {
	link := site(t, linkLocal+":80")
	for _, address := range []string{elsewhere + ":443", "127.0.0.1:4873", "127.0.0.1:7000"} {
		site(t, address)
	}
	in := behind(t, func(socket netns.Socket, report func(string)) (*fence.Fence, error) {
		return fence.StartOpen(socket, fence.Rules{Env: nil}, report)
	})
	in.expect(curl+"https://packages.test down.test:81 link.test localhost:4873", "packages.test\nlocalhost:4873")
	in.expectReported("packages.test", "localhost:4873")
	link.expect(t)
}

func BenchmarkStart(b *testing.B) {
	fencetest.Need(b)
	var spent time.Duration
	for b.Loop() {
		must(netns.Run(exec.Command("true"), func(socket netns.Socket) (*fence.Fence, error) {
			_, _ = socket(-1, 0, 0) // This waits for the helper to start.
			defer func(began time.Time) { spent += time.Since(began) }(time.Now())
			return fence.Start(socket, fence.Rules{Hosts: []string{"packages.test", "localhost:5432"}}, nil)
		}))
	}
	b.ReportMetric(float64(spent.Nanoseconds())/float64(b.N), "ns/op")
}
