package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"taskwarden/loop/internal/sys/environ"
	"taskwarden/loop/internal/sys/fspath"
	"taskwarden/loop/internal/sys/proc"
	"taskwarden/loop/internal/sys/proc/keeper"
	"taskwarden/loop/internal/worker/sandbox/fence"
	"taskwarden/loop/internal/worker/sandbox/policy"
)

// view is the file system of one phase.
type view struct {
	// dir holds all that is thrown away with it.
	dir      string
	mounts   []keeper.Mount
	overlays []overlay
	// points are the mount points that were made in the workspace.
	points []string
	root   *os.Root
	logins *logins
	err    error
}

// overlay is a mount whose writes go to upper. lowers are what it showed before.
type overlay struct {
	path, upper string
	lowers      []string
}

// enterView builds the phase's view and starts its keeper there. It returns the environment for the inside.
func (b *Box) enterView(env environ.List) (_ environ.List, err error) {
	s, v := b.site, &view{}
	if v.dir, err = os.MkdirTemp(s.dir.Name(), ""); err != nil {
		return nil, err
	}
	b.view, b.Dir = v, s.Checkout
	b.mountSite()
	b.mountWorkspace()
	b.mountAgent()
	// Each mount goes on top of those that hold it.
	slices.SortStableFunc(v.mounts, func(a, b keeper.Mount) int { return len(a.Path) - len(b.Path) })
	if slices.ContainsFunc(s.Sockets, policy.ContainerSocket().MatchString) {
		// With the checkout's path, `docker run -v $PWD:/src` would test the user's files.
		b.Dir = fspath.Resolve(b.phase.Workspace)
		v.add(keeper.Mirror, b.Dir, s.Checkout)
	}
	open := s.Settings.Network.Open()
	if v.err != nil {
		return nil, v.err
	}
	if err := b.keeper.Enter(proc.View{Stage: s.stage(), Mounts: v.mounts, SharesNetwork: open, Spare: &s.spare}); err != nil {
		return nil, fmt.Errorf("make the sandbox: %w", err)
	}
	if v.root, err = b.keeper.Root(); err != nil {
		return nil, err
	}
	if err := b.copyAgentFiles(); err != nil {
		return nil, err
	}
	env = append(env.Without(desktop...), "TMPDIR=/tmp")
	if open {
		// Abstract sockets, such as an X server's, belong to the network.
		b.ruleset = scopes()
		return env, nil
	}
	rules := fence.Rules{Hosts: slices.Concat(s.Hosts, b.phase.Agent.Hosts), Env: s.Env, Proxies: s.Project.Proxies}
	b.fence, err = fence.Start(b.keeper.Socket, rules, b.witness.refusedHost)
	return fence.WithoutProxies(env), err
}

func (v *view) add(kind keeper.MountKind, path, source string) {
	v.mounts = append(v.mounts, keeper.Mount{Kind: kind, Path: path, Source: source})
}

// bind leaves out what has gone since the survey, or has become a link.
func (v *view) bind(kind keeper.MountKind, path, source string) {
	if fspath.Exists(source) && fspath.Resolve(source) == source {
		v.add(kind, path, source)
	}
}

func (v *view) folder(name string) string {
	dir := filepath.Join(v.dir, name)
	v.err = errors.Join(v.err, os.Mkdir(dir, 0o755))
	return dir
}

var overlayEscapes = strings.NewReplacer(`\`, `\\`, ",", `\,`, ":", `\:`)

// overlay mounts the folders among lowers, the uppermost first.
func (v *view) overlay(path string, lowers ...string) {
	lowers = slices.DeleteFunc(lowers, func(dir string) bool { return dir == "" || !fspath.IsFolder(dir) || fspath.Resolve(dir) != dir })
	if len(lowers) == 0 {
		return
	}
	n := strconv.Itoa(len(v.overlays))
	o := overlay{path: path, upper: v.folder("upper" + n), lowers: lowers}
	escaped := make([]string, len(lowers))
	for i, dir := range lowers {
		escaped[i] = overlayEscapes.Replace(dir)
	}
	// Without volatile, the end of each phase would wait for the whole disk to be synced.
	v.add(keeper.Overlay, path, fmt.Sprintf("userxattr,volatile,lowerdir=%s,upperdir=%s,workdir=%s",
		strings.Join(escaped, ":"), overlayEscapes.Replace(o.upper), overlayEscapes.Replace(v.folder("work"+n))))
	v.overlays = append(v.overlays, o)
}

// rootOnly are the parts of /proc that root's user id alone may write, whatever its capabilities.
var rootOnly = []string{"/proc/sys", "/proc/sysrq-trigger", "/proc/irq", "/proc/bus"}

func (b *Box) mountSite() {
	s, v, layers := b.site, b.view, b.phase.Layers
	// Stand-ins lie above the warm layer, which may be older than the user's settings.
	stack := func(path string) []string {
		return []string{layers.Installed.holding(path), s.skeleton(path), layers.Warm.holding(path)}
	}
	v.overlay("/", append(stack("/"), b.mountPoints())...)
	for _, path := range s.System {
		v.bind(keeper.BindReadOnly, path, path)
	}
	for _, path := range s.Shown {
		switch _, stoodIn := s.Files[path]; {
		case s.Write.Covers(path) || slices.Contains(s.Read, path) || stoodIn || s.Hidden.Covers(path) && !s.System.Covers(path):
		case fspath.IsFolder(path):
			v.overlay(path, append(stack(path), path)...)
		default:
			v.bind(keeper.BindReadOnly, path, path)
		}
	}
	for _, path := range s.Hidden {
		if s.System.Covers(path) && !s.Shown.Covers(path) && fspath.Exists(path) {
			v.add(keeper.BindReadOnly, path, "/dev/null")
		}
	}
	for path := range s.Files {
		if s.System.Covers(path) && !s.Shown.Covers(path) {
			v.add(keeper.BindReadOnly, path, s.skeleton(path))
		}
	}
	for _, path := range slices.Concat(s.Read, s.Sockets) {
		b.grant(keeper.BindReadOnly, path)
	}
	for _, path := range s.Write {
		b.grant(keeper.Bind, path)
	}
	for _, device := range devices {
		v.bind(keeper.Bind, device, device)
	}
	v.add(keeper.Terminals, "/dev/pts", "newinstance,ptmxmode=0666,mode=0620")
	if !s.Write.Covers("/dev/shm") {
		v.add(keeper.Tmpfs, "/dev/shm", "")
	}
	v.add(keeper.Proc, "/proc", "")
	for _, path := range rootOnly {
		if os.Geteuid() == 0 && fspath.Exists(path) {
			v.add(keeper.Seal, path, "")
		}
	}
}

// grant mounts the real thing. The workspace keeps its place, also where the checkout is granted.
func (b *Box) grant(kind keeper.MountKind, path string) {
	s := b.site
	if path == s.Checkout || kind == keeper.BindReadOnly && s.Write.Covers(path) {
		return
	}
	if name, inCheckout := strings.CutPrefix(path, s.Checkout+"/"); !inCheckout || fspath.Exists(path) && b.mountPoint(name, fspath.IsFolder(path)) {
		b.view.bind(kind, path, path)
	}
}

func (b *Box) mountWorkspace() {
	s, v, p := b.site, b.view, b.phase
	kind := keeper.Bind
	if p.ReadOnly {
		kind = keeper.BindReadOnly
	}
	v.add(kind, s.Checkout, p.Workspace)
	for _, folder := range p.Folders {
		if path := filepath.Join(s.Checkout, folder.Path); !s.Granted(path) || s.Granted(s.Checkout) {
			if b.mountPoint(folder.Path, true) {
				v.overlay(path, slices.Clone(folder.Sources)...)
			}
		}
	}
	v.add(keeper.Bind, s.InView(p.Temp), p.Temp)
	for _, lent := range p.Binds {
		// The workspace's own copy may be of another kind than the checkout's, or a link.
		if name, inCheckout := strings.CutPrefix(lent.Path, s.Checkout+"/"); inCheckout && !b.mountPoint(name, true) && !b.plainFolder(name) {
			continue
		}
		v.bind(keeper.BindReadOnly, s.InView(lent.Path), fspath.Resolve(lent.Source))
	}
}

func (b *Box) plainFolder(name string) bool {
	path := filepath.Join(fspath.Resolve(b.phase.Workspace), name)
	return fspath.IsFolder(path) && fspath.Resolve(path) == path
}

// mountPoint makes a place in the workspace, and reports whether that worked. It
// fails where the work has something of its own, which a mount would hide.
func (b *Box) mountPoint(name string, folder bool) bool {
	path := filepath.Join(fspath.Resolve(b.phase.Workspace), name)
	if _, links := fspath.Follow(path, fspath.ReadLink); len(links) > 0 {
		return false
	}
	var missing []string
	for at := path; !fspath.Exists(at); at = filepath.Dir(at) {
		missing = append(missing, at)
	}
	if missing == nil {
		entries, err := os.ReadDir(path)
		return folder && err == nil && len(entries) == 0
	}
	b.view.points = append(missing, b.view.points...)
	if folder {
		return os.MkdirAll(path, 0o755) == nil
	}
	return os.MkdirAll(filepath.Dir(path), 0o755) == nil && os.WriteFile(path, nil, 0o600) == nil
}

// Emptied lists the phase's Folders that had files and now have none. A mount
// point cannot be removed, so a command that tried to has failed.
func (b *Box) Emptied() (names []string) {
	if b.view == nil {
		return nil
	}
	for _, o := range b.view.overlays {
		if name, ok := strings.CutPrefix(o.path, b.site.Checkout+"/"); ok {
			now, err := fs.ReadDir(b.view.root.FS(), o.path[1:])
			if removed, _ := os.ReadDir(o.upper); err == nil && len(now) == 0 && len(removed) > 0 {
				names = append(names, name)
			}
		}
	}
	return names
}

// removeView clears the view away. Its layers go in the background, as they may be large.
func (b *Box) removeView() {
	v := b.view
	if v.root != nil {
		v.root.Close()
	}
	for _, point := range v.points {
		if fspath.Resolve(point) == point {
			_ = os.Remove(point) // A folder on the way may hold work by now.
		}
	}
	b.site.clearing.Go(func() {
		_ = b.keeper.Close() // It is closed already, or alone in the view.
		_ = proc.RemoveAll(v.dir)
	})
}

// desktop are the variables that lead to the user's screen, terminals and session.
var desktop = []string{"TMUX", "TMUX_PANE", "STY", "DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "DBUS_SESSION_BUS_ADDRESS", "GPG_TTY"}
