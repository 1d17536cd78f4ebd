package control

import (
	"errors"
	"net"
	"path/filepath"
	"testing"
)

func TestARequestCountsAsUnsentOnlyIfADyingSupervisorHadNotReadIt(t *testing.T) {
	for want, read := range map[error]func(net.Conn){
		ErrAbsent: func(conn net.Conn) { _, _ = conn.Read(make([]byte, 1)) },
		ErrGone:   func(conn net.Conn) { _, _, _ = receive(conn) },
	} {
		path := filepath.Join(t.TempDir(), "s")
		var listener net.Listener
		if err := viaFolder(path, func(address *net.UnixAddr) (err error) {
			listener, err = net.ListenUnix("unix", address)
			return err
		}); err != nil {
			t.Fatal(err)
		}
		go func() {
			if conn, err := listener.Accept(); err == nil {
				read(conn)
				conn.Close()
			}
		}()
		if _, err := Socket(path).Call(t.Context(), "add", []byte("{}")); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
		listener.Close()
	}
}
