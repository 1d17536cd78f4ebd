package tracer

import (
	"bytes"
	"path"
	"strings"

	"golang.org/x/sys/unix"
)

// name is what a file id stands for.
type name struct {
	path string
	kind Kind
	// partial marks a name that is missing or was cut.
	partial bool
}

// fixedNames are the ids that the kernel program never sends a name for.
var fixedNames = [...]name{
	{path: "(no file)", kind: Anonymous},
	{path: "(bad descriptor)", kind: Anonymous},
	{path: "(bad address)", kind: Anonymous},
	{path: "(pipe)", kind: Pipe},
	{path: "(socket)", kind: Socket},
	idOther: {path: foldedName, kind: Other, partial: true},
}

const idOther = 5

var lostName = name{path: "(name lost)", kind: Anonymous, partial: true}

// nameTable mirrors the names that the kernel program will not send again. A
// name that drops out is kept for two generations more, for calls still to be reported.
type nameTable struct {
	known [4096]struct {
		id uint64
		name
	}
	young, old map[uint64]name
	youngText  int
}

const (
	namesPerGeneration    = 1 << 14
	nameTextPerGeneration = 8 << 20
)

func (t *nameTable) put(id uint64, n name) {
	entry := &t.known[id%uint64(len(t.known))]
	if entry.id != 0 && entry.id != id {
		t.keep(entry.id, entry.name)
	}
	entry.id, entry.name = id, n
}

func (t *nameTable) keep(id uint64, n name) {
	if t.young == nil {
		t.young = map[uint64]name{}
	}
	t.young[id] = n
	t.youngText += len(n.path)
}

func (t *nameTable) get(id uint64) name {
	if id < uint64(len(fixedNames)) {
		return fixedNames[id]
	}
	if entry := &t.known[id%uint64(len(t.known))]; entry.id == id {
		return entry.name
	}
	if n, found := t.young[id]; found {
		return n
	}
	if n, found := t.old[id]; found {
		t.keep(id, n)
		return n
	}
	return lostName
}

// age forgets the old generation once the young one is full. It is called only
// when all totals so far have been named.
func (t *nameTable) age() {
	if len(t.young) >= namesPerGeneration || t.youngText >= nameTextPerGeneration {
		clear(t.old)
		t.young, t.old, t.youngText = t.old, t.young, 0
	}
}

// forgetDropped forgets both generations. It is called only when no call is left to be reported.
func (t *nameTable) forgetDropped() { t.young, t.old, t.youngText = nil, nil, 0 }

// The flags of a walk.
const (
	nameCut      = 1
	nameDetached = 2
)

// walkedName builds a name from components that run from the file up to the
// root, each ended by NUL.
func walkedName(components []byte, flags, mode, device uint32) name {
	var text strings.Builder
	text.Grow(len(components) + 1)
	for rest := bytes.TrimSuffix(components, []byte{0}); len(rest) > 0; {
		cut := bytes.LastIndexByte(rest, 0)
		text.WriteByte('/')
		text.Write(rest[cut+1:])
		rest = rest[:max(cut, 0)]
	}
	switch whole := text.String(); {
	case flags&nameDetached != 0:
		// A memfd or an eventfd has a name but no place.
		if label := strings.TrimLeft(whole, "/"); label != "" {
			return name{path: label, kind: Anonymous}
		}
		return name{path: "(anonymous)", kind: Anonymous}
	case flags&nameCut != 0:
		return name{path: "/…" + whole, partial: true}
	case whole == "":
		return name{path: "/"}
	default:
		return name{path: whole, kind: kindOf(mode, device)}
	}
}

func kindOf(mode, device uint32) Kind {
	const minorBits = 20
	major := device >> minorBits
	switch mode & unix.S_IFMT {
	case unix.S_IFIFO:
		return Pipe
	case unix.S_IFCHR:
		// Consoles and serial lines, /dev/tty and /dev/ptmx, and pseudo-terminals.
		if major == 4 || major == 5 || major >= 136 && major <= 143 {
			return Terminal
		}
	}
	return File
}

// below names a path argument, given where its lookup started. It removes ".."
// by its spelling, without asking whether the part before it is a symlink.
func (base name) below(text []byte) name {
	if base.kind != File {
		return name{path: base.path + "/" + string(text), kind: Anonymous, partial: base.partial}
	}
	whole := strings.TrimSuffix(base.path, "/") + "/" + string(bytes.TrimPrefix(text, []byte("/")))
	// Few paths need cleaning, which costs more than all the rest of a call's decoding.
	if strings.Contains(whole, "//") || strings.Contains(whole, "/.") || strings.HasSuffix(whole, "/") {
		whole = path.Clean(whole)
	}
	return name{path: whole, partial: base.partial}
}
