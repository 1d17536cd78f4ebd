// Package daemon starts the servers that tests need, each with scratch settings.
package daemon

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"taskwarden/e2e/need"
)

// Pueue starts a pueued that ends with the test. It returns the client's path,
// and the configuration that reaches this daemon and no other.
func Pueue(tb testing.TB) (client, config string) {
	tb.Helper()
	client, server := need.Program(tb, "pueue"), need.Program(tb, "pueued")
	// A socket's path has to be shorter than tb.TempDir's may be.
	dir, err := os.MkdirTemp("", "pueue") //nolint:usetesting
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = os.RemoveAll(dir) })
	config = filepath.Join(dir, "pueue.yml")
	settings := fmt.Sprintf("shared:\n  pueue_directory: %[1]s\n  runtime_directory: %[1]s\n  unix_socket_path: %[1]s/socket\n  alias_file: %[1]s/aliases.yml\n", dir)
	if err := os.WriteFile(config, []byte(settings), 0o600); err != nil {
		tb.Fatal(err)
	}
	cmd := exec.Command(server, "--config", config)
	cmd.Env = []string{"HOME=" + dir, "PATH=" + os.Getenv("PATH")}
	if err := cmd.Start(); err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM) // It kills its commands on the way out.
		_ = cmd.Wait()
	})
	need.Eventually(tb, "pueued to answer", func() bool { return exec.Command(client, "--config", config, "status").Run() == nil })
	return client, config
}
