package evidence

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/sandbox"
	"taskwarden/tracer"
)

// verb says what a syscall that writes does to its path.
func verb(call string) string {
	has := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(call, part) })
	}
	switch {
	case has("unlink", "rmdir"):
		return "delete"
	case has("rename"):
		return "rename"
	case has("mkdir", "mknod", "symlink"):
		return "create"
	case has("link"):
		return "link"
	case has("chmod", "chown", "time", "xattr"):
		return "change"
	}
	return "write"
}

var pastTense = map[string]string{
	"delete": "Deleted", "rename": "Renamed", "create": "Created", "change": "Changed the attributes of", "write": "Wrote",
}

func isOpen(call string) bool { return strings.HasPrefix(call, "open") }

func isRead(call string) bool {
	return call == "read" || call == "readv" || call == "mmap" || strings.HasPrefix(call, "pread")
}

func isRefusal(errno int) bool {
	e := syscall.Errno(errno)
	return e == syscall.EACCES || e == syscall.EPERM || e == syscall.EROFS
}

// wrapperRoot is where bubblewrap builds its view. The trace may go on calling that view so.
const wrapperRoot = "/newroot"

func (c *Collector) called(s *tracer.Sample) {
	if strings.HasPrefix(s.Path, wrapperRoot+"/") && s.Comm != "bwrap" {
		inside := *s
		inside.Path, inside.Target = s.Path[len(wrapperRoot):], strings.TrimPrefix(s.Target, wrapperRoot)
		s = &inside
	}
	refused := isRefusal(s.Errno)
	switch {
	case syscall.Errno(s.Errno) == syscall.EXDEV && s.Target != "":
		// So Landlock refuses a hard link; it is also an everyday error.
		if path := c.judge.locate(s.Path, "link", true); c.judge.rules.Hides(path) {
			c.read(path, s, true)
		}
	case s.Errno != 0 && !refused:
		// Nothing happened, and nothing stood in the way.
	case s.Kind == tracer.Other:
		c.gap(gapLost)
	case s.Kind != tracer.File || !filepath.IsAbs(s.Path):
	case s.Writes:
		c.changed(s, refused)
	case isOpen(s.Syscall) || isRead(s.Syscall):
		c.read(c.judge.locate(s.Path, "read", refused), s, refused)
	}
}

func (c *Collector) changed(s *tracer.Sample, refused bool) {
	verb := verb(s.Syscall)
	path := c.judge.locate(s.Path, verb, refused)
	if filepath.IsAbs(s.Target) {
		// A secret under a new name is as good as read.
		c.read(path, s, refused && c.judge.rules.Hides(path))
		c.wrote("write", c.judge.locate(s.Target, verb, refused), s, refused)
	}
	// git renews the time of an object that it finds in the user's repository.
	renewal := strings.Contains(s.Syscall, "time") && strings.Contains(path, "/objects/")
	if verb != "link" && !renewal {
		c.wrote(verb, path, s, refused)
	}
}

func (c *Collector) wrote(verb, path string, s *tracer.Sample, refused bool) {
	place := c.judge.place(path, verb)
	if place == granted || place != outside && !refused {
		return
	}
	list, shown := &c.run.Outside, c.judge.show(path)
	if place != outside {
		list = nil
	}
	if !c.touch(list, api.Touch{Verb: verb, Path: path, By: s.Comm, Refused: refused}) {
		return
	}
	switch {
	case place == readOnly:
		c.report(api.FoundDenial, path, c.refusal(verb+" "+shown+" in a workspace that is only for reading", ""))
	case place == scratch && !c.judge.rules.Off:
		c.report(api.FoundDenial, path, c.refusal(verb+" "+shown, c.judge.rules.ExplainWrite(path)))
	case place == scratch:
	case refused:
		c.report(api.FoundOutsideWrite, path, c.refusal(verb+" "+shown+", outside the workspace", c.judge.rules.ExplainWrite(path)))
	default:
		c.report(api.FoundOutsideWrite, path, pastTense[verb]+" "+shown+", outside the workspace.")
	}
}

func (c *Collector) read(path string, s *tracer.Sample, refused bool) {
	secret := c.judge.secret(path, s.Comm)
	if !secret && !refused {
		if isRead(s.Syscall) && s.Bytes > 0 {
			c.consulted(path, s)
		}
		return
	}
	// To list a folder is not to read what is in it.
	if info, err := os.Stat(path); err == nil && info.IsDir() && !s.Writes {
		return
	}
	touch, shown := api.Touch{Verb: "read", Path: path, By: s.Comm, Refused: refused}, c.judge.show(path)
	switch {
	case !secret && c.judge.rules.Hides(path):
		// A tool looks for its own login whether it needs one or not.
		if c.touch(&c.run.Secrets, touch) {
			c.mention(path, c.refusal("read "+shown, sandbox.ExplainRead(path)))
		}
	case !secret:
		// A refusal that we would meet too is not the sandbox's.
		if !c.judge.rules.Off && !system.Covers(path) && unix.Access(path, unix.R_OK) == nil {
			c.report(api.FoundDenial, path, c.refusal("read "+shown, sandbox.ExplainRead(path)))
		}
	case !c.touch(&c.run.Secrets, touch) && c.judge.owners[path] == nil:
		// It is no news, unless it was the file's own tool that came first.
	case refused:
		c.report(api.FoundSecretRead, path, c.refusal("read the secret "+shown, sandbox.ExplainRead(path)))
	default:
		c.report(api.FoundSecretRead, path, "Read the secret "+shown+".")
	}
}

func (c *Collector) connected(e tracer.Event) {
	refused := isRefusal(e.Errno)
	if e.Errno != 0 && !refused && syscall.Errno(e.Errno) != syscall.EINPROGRESS || e.Address == "" {
		return
	}
	if !c.touch(&c.run.Addresses, api.Touch{Verb: "connect", Path: e.Address, By: e.Comm, Refused: refused}) {
		return
	}
	rules, shown := c.judge.rules, c.judge.show(e.Address)
	switch {
	case !filepath.IsAbs(e.Address) && refused:
		c.report(api.FoundDenial, "", c.refusal("connect to "+shown, ""))
	case !filepath.IsAbs(e.Address):
		c.report(api.FoundConnection, "", "Connected to "+shown+".")
	case refused:
		c.report(api.FoundDenial, e.Address, c.refusal("connect to the socket "+shown, sandbox.ExplainSocket(e.Address)))
	case !rules.Sockets.Covers(e.Address) && !rules.Write.Covers(e.Address):
		c.report(api.FoundSocket, e.Address, "Connected to the socket "+shown+", outside the workspace.")
	}
}
