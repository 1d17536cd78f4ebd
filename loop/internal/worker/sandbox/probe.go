package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"taskwarden/loop/internal/sys/fspath"
	"taskwarden/loop/internal/sys/proc"
	"taskwarden/loop/internal/worker/sandbox/policy"
)

// Probe reports whether this machine allows the private view, with its layers
// in the folder state. The error names the ways on.
func Probe(state string) error {
	checkout := filepath.Join(state, "probe")
	if err := os.MkdirAll(checkout, 0o700); err != nil {
		return err
	}
	site, err := Survey(policy.Settings{}, policy.Project{Checkout: checkout, State: state})
	if err != nil {
		return err
	}
	return errors.Join(site.Probe(), site.Close())
}

// Probe tries the whole set-up of the Site's mode, since a kernel may allow the
// first step and refuse a later one. There is no falling back to a weaker mode.
func (s *Site) Probe() error {
	if s.Settings.Mode == policy.Off {
		return nil
	}
	if s.Settings.Mode == policy.Landlock && abi() == 0 {
		return fmt.Errorf(`sandbox.mode is "landlock", but this kernel has no usable Landlock (Linux 5.19 or later, with landlock in the lsm= boot option). %s`, offChoice)
	}
	dir, err := os.MkdirTemp(s.dir.Name(), "")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	box, err := s.Open(Phase{Workspace: dir, Temp: filepath.Join(dir, "temp")})
	if err == nil {
		var process *proc.Process
		if process, err = box.Start(context.Background(), proc.Spec{Argv: []string{"/bin/sh", "-c", ":"}}); err == nil {
			err = process.Wait().Err
		}
		err = errors.Join(err, box.Close())
	}
	if err == nil || !s.Settings.Private() {
		return err
	}
	return &Refusal{err, remedy(err, s.Project.State)}
}

// Refusal says why this machine allows no private view, and how to let it.
type Refusal struct {
	Cause  error
	Remedy string
}

func (r *Refusal) Unwrap() error { return r.Cause }

func (r *Refusal) Error() string {
	choices := offChoice
	if abi() != 0 {
		choices = landlockChoice + " " + offChoice
	}
	return fmt.Sprintf("the sandbox cannot be made here (%v), so no agent is started. %s %s", r.Cause, r.Remedy, choices)
}

// WeakerModes lists the modes besides the private view that this kernel has.
func WeakerModes() []string {
	if abi() == 0 {
		return []string{string(policy.Off)}
	}
	return []string{string(policy.Landlock), string(policy.Off)}
}

const (
	landlockChoice = "`taskwarden allow mode=landlock` chooses a weaker sandbox: it leaves the network open, and build caches and the agent's own settings writable."
	offChoice      = "After `taskwarden allow mode=off`, agents run with all of your rights."
)

// remedy says how to let this machine make a view.
func remedy(err error, state string) string {
	setting := func(name string) string {
		value, _ := os.ReadFile("/proc/sys/" + name)
		return strings.TrimSpace(string(value))
	}
	mount, _ := errors.AsType[*proc.MountError](err)
	switch {
	case setting("kernel/apparmor_restrict_unprivileged_userns") == "1":
		return "AppArmor keeps it from programs without a profile; `taskwarden trace setup` gives the one sudo command that installs ours."
	case setting("kernel/unprivileged_userns_clone") == "0":
		return "To enable it: sudo sysctl kernel.unprivileged_userns_clone=1."
	case setting("user/max_user_namespaces") == "0":
		return "To enable it: sudo sysctl user.max_user_namespaces=15000."
	case mount != nil && mount.Errno == syscall.EINVAL:
		return fmt.Sprintf("It takes Linux 5.12, and overlayfs must accept the file system of %s; set XDG_STATE_HOME to a folder on a local disk.", state)
	case fspath.Holds("/", ".dockerenv", "run/.containerenv"):
		return "A container allows it when started with --security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined."
	}
	return "It takes Linux 5.12 with user namespaces and overlayfs, which this machine refuses."
}

// Describe says in a line what a mode enforces on this kernel, and reports whether that is all that a sandbox should.
func Describe(settings policy.Settings) (line string, whole bool) {
	switch {
	case settings.Private():
		return "the private view: agents, checks and hooks have their own files, processes and network", true
	case settings.Mode == policy.Off:
		return "off: agents and checks have all of your rights", false
	}
	open := []string{"the network", "build caches", "the agent's own settings", "files' modes"}
	for _, gap := range []struct {
		closedBy int
		what     string
	}{{abiTruncate, "truncation"}, {abiScopes, "signals"}, {abiSockets, "unix sockets such as tmux's"}} {
		if abi() < gap.closedBy {
			open = append(open, gap.what)
		}
	}
	return fmt.Sprintf("Landlock ABI %d restricts reads and writes; it leaves open %s", abi(), strings.Join(open, ", ")), false
}
