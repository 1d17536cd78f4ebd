package registry

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"taskwarden/loop/internal/sys/fspath"
	"taskwarden/loop/internal/sys/proc"
	"taskwarden/loop/internal/worker/sandbox/fence"
	"taskwarden/loop/internal/worker/sandbox/fence/netns"
)

// unattended keeps a manager from asking questions, and from installing a toolchain.
var unattended = []string{"CI=1", "NO_COLOR=1", "GOTOOLCHAIN=local", "RUSTUP_AUTO_INSTALL=0", "GIT_TERMINAL_PROMPT=0",
	"COREPACK_ENABLE_DOWNLOAD_PROMPT=0", "COREPACK_ENABLE_AUTO_PIN=0", "npm_config_update_notifier=false", "YARN_ENABLE_TELEMETRY=0", "DO_NOT_TRACK=1"}

// command runs a manager in an empty folder, which the caller removes.
func (p *Project) command(ctx context.Context, t tool, e fetchCommand) (*exec.Cmd, error) {
	dir, err := p.scratch()
	if err != nil {
		return nil, err
	}
	cmd := proc.Command(ctx, dir, append([]string{t.path}, e.args...)...)
	cmd.Env = slices.Concat(p.env, unattended, []string{"PWD=" + dir})
	for _, variable := range e.env {
		name, value, _ := strings.Cut(variable, "=")
		if rest, ok := strings.CutPrefix(value, "$DIR"); ok {
			value = dir + rest
		}
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	for name, content := range e.files {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	for name, source := range e.links {
		link, source := filepath.Join(dir, name), p.expand(source)
		if fspath.Exists(source) {
			err = errors.Join(err, os.MkdirAll(filepath.Dir(link), 0o700), os.Symlink(source, link))
		}
	}
	if err != nil {
		_ = proc.RemoveAll(dir)
	}
	return cmd, err
}

// printedSettings asks a manager for its settings. One that fails has none to tell.
func (p *Project) printedSettings(ctx context.Context, t tool) string {
	cmd, err := p.command(ctx, t, fetchCommand{args: t.settings, env: []string{"COREPACK_ENABLE_NETWORK=0"}, files: map[string]string{"package.json": "{}"}})
	if err != nil {
		return ""
	}
	defer func() { _ = proc.RemoveAll(cmd.Dir) }()
	out, _ := cmd.Output()
	return string(out)
}

// watch has a manager fetch behind a fence. If that is open, it returns the hosts
// that answered. If it is closed, it returns those that the manager tried first.
func (p *Project) watch(ctx context.Context, t tool, r request, open bool) ([]string, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	e := t.fetch(r)
	if open {
		e.env = append(e.env, "COREPACK_HOME=$DIR/corepack")
	} else {
		e.env = append(e.env, "COREPACK_ENABLE_NETWORK=0")
	}
	cmd, err := p.command(ctx, t, e)
	if err != nil {
		return nil, err
	}
	defer func() { _ = proc.RemoveAll(cmd.Dir) }()
	cmd.Env = fence.WithoutProxies(cmd.Env)
	var hosts []string
	rules := fence.Rules{Env: p.env, Proxies: p.Proxies(ctx), AnyName: true}
	err = netns.Run(cmd, func(socket netns.Socket) (*fence.Fence, error) {
		if open {
			return fence.StartOpen(socket, rules, func(host string) { hosts = append(hosts, host) })
		}
		return fence.Start(socket, rules, func(host string) {
			hosts = append(hosts, host)
			time.AfterFunc(100*time.Millisecond, cancel) // It would only try again and again.
		})
	})
	return hosts, err
}
