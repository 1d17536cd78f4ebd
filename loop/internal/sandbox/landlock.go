package sandbox

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// The Landlock versions that brought what we use. The first version is of no
// use: it forbids every rename between folders, which no build survives.
const (
	abiRefer    = 2
	abiTruncate = 3
	abiScopes   = 6
	abiSockets  = 9
)

const (
	readAccess = ll.AccessFSReadFile
	// fileAccess is all that a rule on a file, rather than a folder, can hold.
	fileAccess  = readAccess | ll.AccessFSWriteFile | ll.AccessFSTruncate | ll.AccessFSResolveUnix
	writeAccess = readAccess | ll.AccessFSWriteFile | ll.AccessFSTruncate | ll.AccessFSRefer |
		ll.AccessFSRemoveDir | ll.AccessFSRemoveFile | ll.AccessFSMakeDir | ll.AccessFSMakeReg |
		ll.AccessFSMakeSock | ll.AccessFSMakeFifo | ll.AccessFSMakeSym
)

// abi is the kernel's Landlock version, or 0 if it has no usable one.
var abi = sync.OnceValue(func() int {
	version, err := ll.LandlockGetABIVersion()
	if err != nil || version < abiRefer {
		return 0
	}
	return version
})

// restrictions returns all that a Landlock version can restrict for us.
func restrictions(version int) ll.RulesetAttr {
	attr := ll.RulesetAttr{HandledAccessFS: writeAccess | ll.AccessFSMakeChar | ll.AccessFSMakeBlock}
	if version < abiTruncate {
		attr.HandledAccessFS &^= ll.AccessFSTruncate
	}
	if version >= abiScopes {
		attr.Scoped = ll.ScopeSignal | ll.ScopeAbstractUnixSocket
	}
	if version >= abiSockets {
		attr.HandledAccessFS |= ll.AccessFSResolveUnix
	}
	return attr
}

// Ruleset returns the rules as a Landlock ruleset for the caller to close, or
// nil if they are nil or off. It binds to files as they are now, so ask again
// for each child.
func (r *Rules) Ruleset() (*os.File, error) {
	if r == nil || r.Off {
		return nil, nil
	}
	key := r.key()
	if file := recent.find(key); file != nil {
		return file, nil
	}
	attr := restrictions(abi())
	fd, err := ll.LandlockCreateRuleset(&attr, 0)
	if err != nil {
		return nil, fmt.Errorf("create the sandbox: %w", err)
	}
	set := &ruleset{fd: fd, handled: attr.HandledAccessFS}
	if len(r.Secrets) == 0 {
		set.allow(unix.AT_FDCWD, "/", readAccess)
	} else {
		set.allowAround("/", r.Secrets)
	}
	for access, paths := range map[uint64]Paths{readAccess: r.Read, writeAccess: r.Write, ll.AccessFSResolveUnix: r.Sockets} {
		for _, path := range paths {
			if set.see(path, false) {
				set.allow(unix.AT_FDCWD, path, access)
			}
		}
	}
	if set.err != nil {
		unix.Close(fd)
		return nil, set.err
	}
	if !set.unsettled {
		if file := set.copy(); file != nil {
			recent.keep(key, set)
			return file, nil
		}
	}
	return os.NewFile(uintptr(fd), "landlock"), nil
}

type ruleset struct {
	fd      int
	handled uint64
	err     error
	// sights tell whether it is still right, unless one of them is unsettled.
	sights    []sight
	unsettled bool
}

// see notes what a path is, before it is used, and reports whether it exists.
func (s *ruleset) see(path string, listed bool) bool {
	now := see(path, listed)
	s.sights, s.unsettled = append(s.sights, now), s.unsettled || !now.settled()
	return now.inode != 0
}

// allowAround grants reading all in dir but the secrets. Landlock has no way to
// deny, so each sibling along their paths is granted.
func (s *ruleset) allowAround(dir string, secrets Paths) {
	s.see(dir, true)
	folder, err := os.Open(dir)
	if err != nil {
		s.unopened(dir, err)
		return
	}
	defer folder.Close()
	entries, _ := folder.ReadDir(-1)
	at, prefix := int(folder.Fd()), strings.TrimSuffix(dir, "/")+"/"
	for _, entry := range entries {
		switch path := prefix + entry.Name(); {
		case entry.Type()&os.ModeSymlink != 0 || slices.Contains(secrets, path):
			// A link's target is judged where it lies.
		case slices.ContainsFunc(secrets, Paths{path}.Covers):
			s.allowAround(path, secrets)
		default:
			s.allow(at, entry.Name(), readAccess)
		}
	}
}

// allow follows no link: the rules name the targets that they mean.
func (s *ruleset) allow(at int, path string, access uint64) {
	if access &= s.handled; access == 0 {
		return
	}
	fd, err := unix.Openat2(at, path, &withoutLinks)
	if err != nil {
		s.unopened(path, err)
		return
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if access&^fileAccess != 0 && (unix.Fstat(fd, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFDIR) {
		access &= fileAccess
	}
	// EBADFD stands for the kernel's own file systems, which Landlock leaves open.
	err = ll.LandlockAddPathBeneathRule(s.fd, &ll.PathBeneathAttr{AllowedAccess: access, ParentFd: fd}, 0)
	if err != nil && !errors.Is(err, unix.EBADFD) {
		s.err = fmt.Errorf("grant %s in the sandbox: %w", path, err)
	}
}

// unopened fails only for want of resources: what is missing or out of reach needs no grant.
func (s *ruleset) unopened(path string, err error) {
	if errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE) || errors.Is(err, unix.ENOMEM) {
		s.err = fmt.Errorf("grant %s in the sandbox: %w", path, err)
	}
}
