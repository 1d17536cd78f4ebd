package remote

import (
	"context"
	"fmt"
	"os"
	"time"

	"taskwarden/loop/internal/sys/proc"
)

// InstallDir is where Install puts the program. It replaces none that the user has installed.
const InstallDir = "~/" + installDir

const installDir = ".local/share/taskwarden/bin"

// The user's shell there parses these again, so they hold nothing but fixed text that every shell reads alike.
// A login shell brings the PATH on which the user has their tools.
const (
	startWorker = `exec sh -lc 'PATH=$HOME/` + installDir + `:$PATH:$HOME/.local/bin:$HOME/go/bin; exec taskwarden worker'`
	install     = `exec sh -c 'mkdir -p $HOME/` + installDir + ` && cd $HOME/` + installDir + ` && trap "rm -f new.$$" EXIT && ` +
		`cat >new.$$ && chmod 755 new.$$ && ./new.$$ --version >/dev/null && mv new.$$ taskwarden'`
)

// overSSH leaves the rest to the user's own settings for ssh, but forwards nothing and asks nothing.
func overSSH(host, command string) []string {
	return []string{
		"ssh", "-T", "-a", "-x", "-o", "BatchMode=yes", "-o", "ClearAllForwardings=yes", "-o", "RemoteCommand=none",
		"-o", "ConnectTimeout=10", "-o", "ServerAliveInterval=15", "--", host, command,
	}
}

// Install copies this program to a host. A copy that does not run there is not kept.
func Install(ctx context.Context, host string) error {
	self, err := os.Open("/proc/self/exe")
	if err != nil {
		return err
	}
	defer self.Close()
	cmd := proc.Command(ctx, "", overSSH(host, install)...)
	cmd.Stdin, cmd.WaitDelay = self, time.Second
	if said, err := proc.OutputAtExit(cmd); err != nil {
		return fmt.Errorf("the copy failed (%w: %s); if that machine is of another kind, install its own build there", err, oneLine(string(said), 500))
	}
	return nil
}
