package proc

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"taskwarden/loop/internal/sys/proc/keeper"
)

// View is a file system, process table and network of a keeper's own.
type View struct {
	// Stage is an empty folder, and Mounts fill the view in order, its root first.
	Stage  string
	Mounts []keeper.Mount
	// SharesNetwork leaves the machine's network in reach.
	SharesNetwork bool
	// Spare may be nil. All views that have the same one must agree in SharesNetwork.
	Spare *Spare
}

// builders are the capabilities that building a view takes. They count only
// within its namespaces, and only the keeper has them.
var builders = []uintptr{
	unix.CAP_CHOWN, unix.CAP_DAC_OVERRIDE, unix.CAP_DAC_READ_SEARCH, unix.CAP_FOWNER, unix.CAP_FSETID,
	unix.CAP_NET_ADMIN, unix.CAP_NET_RAW, unix.CAP_SYS_CHROOT, unix.CAP_SYS_ADMIN,
}

func (v View) attributes() *syscall.SysProcAttr {
	a := &syscall.SysProcAttr{Setsid: true, Cloneflags: unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWIPC}
	if !v.SharesNetwork {
		a.Cloneflags |= unix.CLONE_NEWNET
	}
	uid, gid := os.Geteuid(), os.Getegid()
	if uid == 0 {
		// Root's files often belong to others, as after unpacking an archive.
		a.UidMappings, a.GidMappings, a.GidMappingsEnableSetgroups = allUsers(), allGroups(), maySetGroups()
		return a
	}
	a.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
	a.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}}
	a.AmbientCaps = builders
	return a
}

var (
	allUsers     = sync.OnceValue(func() []syscall.SysProcIDMap { return sameIDs("/proc/self/uid_map") })
	allGroups    = sync.OnceValue(func() []syscall.SysProcIDMap { return sameIDs("/proc/self/gid_map") })
	maySetGroups = sync.OnceValue(func() bool {
		word, _ := os.ReadFile("/proc/self/setgroups")
		return strings.HasPrefix(string(word), "allow")
	})
)

// sameIDs maps each id that this namespace has to itself.
func sameIDs(file string) (ranges []syscall.SysProcIDMap) {
	text, _ := os.ReadFile(file)
	for line := range strings.Lines(string(text)) {
		var first, outside, size int
		if _, err := fmt.Sscan(line, &first, &outside, &size); err == nil {
			ranges = append(ranges, syscall.SysProcIDMap{ContainerID: first, HostID: first, Size: size})
		}
	}
	return ranges
}

// Enter starts a new keeper in a view, which lasts until Close.
func (k *Keeper) Enter(view View) (err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	ours, theirs, err := socketPair()
	if err != nil {
		return err
	}
	defer theirs.Close()
	if k.link = view.Spare.take(); k.link == nil {
		if k.link, err = dial("", view.attributes()); err != nil {
			ours.Close()
			return fmt.Errorf("make the namespaces: %w", err)
		}
	}
	k.sockets = ours
	if err := k.sendView(view, theirs); err != nil {
		k.closed = true
		return err
	}
	// The next keeper starts while this one mounts.
	view.Spare.refill(view.attributes())
	reply, ok := k.link.await()
	if !ok {
		return k.link.lost()
	}
	if reply.Verb == keeper.Failed {
		k.closed = true
		return &MountError{view.Mounts[reply.Number(1)], syscall.Errno(reply.Number(0))}
	}
	return nil
}

// sendView also hands the keeper the lock on its state file.
func (k *Keeper) sendView(view View, sockets *os.File) error {
	files := []int{int(sockets.Fd())}
	if k.options.StateFile != "" {
		lock, err := claim(k.options.StateFile, k.link.mark)
		if err != nil {
			return err
		}
		defer lock.Close()
		files = append(files, int(lock.Fd()))
	}
	k.link.send(keeper.Message{Verb: keeper.Enter, Fields: keeper.ViewFields(view.Stage, view.Mounts), Files: files})
	return nil
}

// Vacant reports whether the keeper is alone in a view: what it last ran has ended, and all that this started.
func (k *Keeper) Vacant() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.sockets != nil && k.current != nil && k.current.ended() && k.current.exit.Err == nil
}

// MountError is a step of a view that the kernel refused.
type MountError struct {
	keeper.Mount
	Errno syscall.Errno
}

func (e *MountError) Error() string { return fmt.Sprintf("mount %s (%s): %v", e.Path, e.Kind, e.Errno) }
func (e *MountError) Unwrap() error { return e.Errno }

// Root opens the file system of a keeper's view.
func (k *Keeper) Root() (*os.Root, error) {
	return os.OpenRoot(fmt.Sprintf("/proc/%d/root", k.link.process.Pid))
}

// Socket is socket(2) in the network of a keeper's view.
func (k *Keeper) Socket(domain, kind, protocol int) (fd int, err error) {
	k.lending.Lock()
	defer k.lending.Unlock()
	return keeper.AskSocket(k.sockets, domain, kind, protocol)
}
