package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"taskwarden/loop/internal/sys/fileio"
	"taskwarden/loop/internal/sys/fspath"
	"taskwarden/loop/internal/sys/proc"
	"taskwarden/loop/internal/worker/sandbox/fence"
	"taskwarden/loop/internal/worker/sandbox/policy"
)

// The skeleton is the lowest layer of every view. It mirrors the machine's paths, and
// holds the mount points, the links, the stand-ins, and a whiteout over what is hidden.

func (s *Site) skeleton(path string) string { return filepath.Join(s.dir.Name(), "skeleton", path) }

// stage is where each view is put together, in its own namespace.
func (s *Site) stage() string { return filepath.Join(s.dir.Name(), "stage") }

// mountPoints returns a layer with the empty folders on which the phase's own are mounted, or "".
// Without it they are made anew in each view, and are among what its phase has written.
func (b *Box) mountPoints() string {
	s := b.site
	paths := []string{s.InView(b.phase.Temp)}
	for _, lent := range b.phase.Binds {
		if fspath.IsFolder(lent.Source) {
			paths = append(paths, s.InView(lent.Path))
		}
	}
	made, _ := s.mountPoints.LoadOrStore(strings.Join(paths, "\x00"), sync.OnceValue(func() string {
		layer, err := os.MkdirTemp(s.dir.Name(), "points")
		if err != nil {
			return ""
		}
		for _, path := range paths {
			_ = os.MkdirAll(filepath.Join(layer, path), 0o755) // The keeper makes what is missing.
		}
		return layer
	}))
	return made.(func() string)()
}

// devices are all that a view has of /dev, besides its own terminals.
var devices = fspath.Roots{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"}

var deviceLinks = []fspath.Link{
	{Path: "/dev/fd", Target: "/proc/self/fd"}, {Path: "/dev/stdin", Target: "/proc/self/fd/0"}, {Path: "/dev/stdout", Target: "/proc/self/fd/1"},
	{Path: "/dev/stderr", Target: "/proc/self/fd/2"}, {Path: "/dev/ptmx", Target: "pts/ptmx"},
}

func (s *Site) makeSkeleton() (err error) {
	if s.dir, err = claimFolder(filepath.Join(fspath.Resolve(s.Project.State), "views")); err != nil {
		return err
	}
	for _, file := range s.systemFiles() {
		// Such a file is often a link into /run.
		if file.Path = s.FollowLinks(file.Path); fspath.Exists(file.Path) || !s.System.Covers(file.Path) {
			s.Files[file.Path] = []byte(file.Content)
		}
	}
	folder := func(path string) { err = errors.Join(err, os.MkdirAll(s.skeleton(path), 0o755)) }
	for path, content := range s.Files {
		folder(filepath.Dir(path))
		err = errors.Join(err, writeStandIn(s.skeleton(path), content, slices.Contains(s.Scripts, path) && fspath.IsProgram(path)))
	}
	if !s.Settings.Private() {
		return err
	}
	err = errors.Join(err, os.Mkdir(s.stage(), 0o755))
	for _, path := range slices.Concat(s.System, s.Shown, devices, s.Read, s.Write, s.Sockets) {
		if mode, found := fspath.ModeOf(path); mode.IsDir() {
			folder(path)
		} else if _, stoodIn := s.Files[path]; found && !stoodIn && !s.Hidden.Covers(path) {
			folder(filepath.Dir(path))
			err = errors.Join(err, os.WriteFile(s.skeleton(path), nil, 0o644))
		}
	}
	for _, path := range s.emptyFolders() {
		folder(path)
	}
	for _, path := range []string{"/tmp", "/var/tmp"} {
		err = errors.Join(err, os.Chmod(s.skeleton(path), fs.ModeSticky|0o777))
	}
	links := slices.Clone(deviceLinks)
	for path, target := range s.Links {
		// One that lies in a mount comes with that.
		if !s.System.Covers(path) && !s.Shown.Covers(path) && !fspath.Within(path, s.Checkout) && !policy.KernelFolders.Covers(path) {
			links = append(links, fspath.Link{Path: path, Target: target})
		}
	}
	for _, l := range links {
		if _, stoodIn := s.Files[l.Path]; !stoodIn {
			folder(filepath.Dir(l.Path))
			err = errors.Join(err, os.Symlink(l.Target, s.skeleton(l.Path)))
		}
	}
	for _, path := range s.Hidden {
		if root := s.Shown.Root(path); root != "" && root != path {
			folder(filepath.Dir(path))
			err = errors.Join(err, os.RemoveAll(s.skeleton(path)), unix.Mknod(s.skeleton(path), unix.S_IFCHR, 0))
		}
	}
	return err
}

func writeStandIn(path string, content []byte, program bool) error {
	if !program {
		return os.WriteFile(path, content, 0o644)
	}
	// A process that forks meanwhile would hold the program open, which then could not start.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return os.WriteFile(path, content, 0o755)
}

// emptyFolders are those that programs expect, and those in which a write must be seen.
func (s *Site) emptyFolders() []string {
	folders := []string{"/proc", "/dev/pts", "/dev/shm", "/tmp", "/var/tmp", "/run", s.Checkout, s.Home}
	watched := slices.Concat(s.Startup, s.Guarded, fspath.Roots{filepath.Join(s.Home, ".ssh")})
	for _, path := range slices.Concat(s.SharedFolders, watched) {
		mounted := s.System.Covers(path) || s.Shown.Covers(path) || fspath.Within(path, s.Checkout)
		// A tool takes an empty folder of its own for a broken installation.
		if real := s.InView(path); real == path && !mounted && fspath.IsFolder(path) && (s.SharedFolders.Root(path) == path || fspath.Within(path, s.Home) || policy.TempFolders.Covers(path)) {
			folders = append(folders, path)
		}
	}
	return folders
}

// systemFiles stand in for those of the system that would not work in the view.
func (s *Site) systemFiles() (files []fence.File) {
	if !s.Settings.Private() {
		return nil
	}
	if s.Settings.Network.Open() {
		resolver, _ := os.ReadFile("/etc/resolv.conf")
		files = []fence.File{{Path: "/etc/resolv.conf", Content: string(resolver)}}
	} else {
		files = fence.Files()
	}
	// The service that knows an account from a directory is out of reach.
	accounts, _ := os.ReadFile("/etc/passwd")
	if me, err := user.Current(); err == nil && !strings.Contains("\n"+string(accounts), "\n"+me.Username+":") {
		own := fmt.Sprintf("%s:x:%s:%s:%s:%s:/bin/sh\n", me.Username, me.Uid, me.Gid, me.Name, me.HomeDir)
		files = append(files, fence.File{Path: "/etc/passwd", Content: own + string(accounts)})
	}
	return files
}

// claimFolder makes a locked folder in parent, and removes those whose process has died.
func claimFolder(parent string) (*os.File, error) {
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return nil, err
	}
	// Held for a moment, this lock keeps others from taking a new folder for an abandoned one.
	turn, err := fileio.Lock(parent, os.O_RDONLY, unix.LOCK_EX)
	if err != nil {
		return nil, err
	}
	defer turn.Close()
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if abandoned, err := fileio.Lock(filepath.Join(parent, entry.Name()), os.O_RDONLY, unix.LOCK_EX|unix.LOCK_NB); err == nil {
			_ = proc.RemoveAll(abandoned.Name()) // The next survey tries again.
			abandoned.Close()
		}
	}
	dir, err := os.MkdirTemp(parent, "")
	if err != nil {
		return nil, err
	}
	return fileio.Lock(dir, os.O_RDONLY, unix.LOCK_EX)
}

// Close removes what the Site and its boxes have left on the disk.
func (s *Site) Close() error {
	if s.dir == nil {
		return nil
	}
	s.spare.Close()
	s.clearing.Wait()
	defer s.dir.Close()
	return proc.RemoveAll(s.dir.Name())
}
