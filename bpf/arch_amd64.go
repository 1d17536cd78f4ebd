package bpf

import (
	_ "embed"

	"golang.org/x/sys/unix"
)

//go:embed trace_amd64.o
var object []byte

// The older calls, which newer architectures have only in their *at forms.
var archSyscalls = map[int]syscallRule{
	unix.SYS_OPEN:      {"open", rule{Form: formOpen, Path: 1, OpenFlags: 2}},
	unix.SYS_CREAT:     {"creat", rule{Form: formOpen, Traits: writes, Path: 1}},
	unix.SYS_DUP2:      {"dup2", onFD(0)},
	unix.SYS_RENAME:    {"rename", rule{Form: formPath, Traits: writes | renames, Path: 1, Path2: 2}},
	unix.SYS_LINK:      {"link", rule{Form: formPath, Traits: writes, Path: 1, Path2: 2}},
	unix.SYS_SYMLINK:   {"symlink", rule{Form: formPath, Traits: writes, Path: 2}},
	unix.SYS_READLINK:  {"readlink", onPath(0)},
	unix.SYS_UNLINK:    {"unlink", onPath(writes)},
	unix.SYS_RMDIR:     {"rmdir", onPath(writes)},
	unix.SYS_MKDIR:     {"mkdir", onPath(writes)},
	unix.SYS_MKNOD:     {"mknod", onPath(writes)},
	unix.SYS_GETDENTS:  {"getdents", onFD(movesBytes)},
	unix.SYS_STAT:      {"stat", onPath(0)},
	unix.SYS_LSTAT:     {"lstat", onPath(0)},
	unix.SYS_ACCESS:    {"access", onPath(0)},
	unix.SYS_CHMOD:     {"chmod", onPath(writes)},
	unix.SYS_CHOWN:     {"chown", onPath(writes)},
	unix.SYS_LCHOWN:    {"lchown", onPath(writes)},
	unix.SYS_UTIME:     {"utime", onPath(writes)},
	unix.SYS_UTIMES:    {"utimes", onPath(writes)},
	unix.SYS_FUTIMESAT: {"futimesat", onPathAt(writes)},
}
