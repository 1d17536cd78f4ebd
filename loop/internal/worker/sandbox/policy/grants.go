package policy

import (
	"fmt"
	"path/filepath"
	"slices"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/sys/fspath"
	"taskwarden/loop/internal/sys/lazy"
)

// ReadGrant returns the setting that would show a path.
func (s *Policy) ReadGrant(path string) api.Grant {
	if s.IsShared(path) || s.Guarded.Covers(path) {
		return api.Grant{}
	}
	return api.Grant{Key: api.GrantRead, Value: s.WithTilde(path)}
}

// WriteGrant returns the setting that would let a write through, or none for what the
// sandbox is there to protect. A grant needs something that exists, so a new file's
// folder is named, unless that would open too much.
func (s *Policy) WriteGrant(path string) api.Grant {
	if s.Protects(path) || s.Secrets.Covers(path) {
		return api.Grant{}
	}
	for !fspath.Exists(path) {
		path = filepath.Dir(path)
	}
	if s.IsShared(path) || s.Guarded.AnyWithin(path) || s.Secrets.AnyWithin(path) || s.Programs.AnyWithin(path) {
		return api.Grant{}
	}
	return api.Grant{Key: api.GrantWrite, Value: s.WithTilde(path)}
}

// SocketGrant returns the setting that would open a unix socket.
func (s *Policy) SocketGrant(path string) api.Grant {
	return api.Grant{Key: api.GrantSocket, Value: s.WithTilde(path)}
}

// NetworkGrant returns the setting that would allow a host.
func NetworkGrant(address string) api.Grant { return api.Grant{Key: api.GrantNetwork, Value: address} }

// Warnings lists the grants that undo the sandbox's purpose. It creates nothing.
func Warnings(settings Settings, project Project) (warnings []string) {
	s := New(settings, project)
	warn := func(grants, targets fspath.Roots, format string) {
		for _, grant := range grants {
			if i := slices.IndexFunc(targets, fspath.Roots{grant}.Covers); i >= 0 {
				warnings = append(warnings, fmt.Sprintf(format, grant, targets[i]))
			}
		}
	}
	warn(s.Write, s.Guarded, "the write grant on %s lets agents change %s: grant a narrower path")
	parts := slices.DeleteFunc(slices.Clone(s.Write), func(grant string) bool { return slices.Contains(s.Guarded, grant) })
	warn(s.Guarded, parts, "agents can change part of %s, through the write grant on %s")
	warn(s.Write, s.Secrets, "the write grant on %s opens secrets such as %s: grant a narrower path")
	warn(s.Write, s.Programs, "the write grant on %s lets agents put programs in %s, which is on your PATH")
	for _, socket := range s.Sockets {
		if ContainerSocket().MatchString(socket) {
			warnings = append(warnings, fmt.Sprintf("through %s agents can start containers, and so reach all of this machine", socket))
		}
	}
	if settings.Network.Open() {
		warnings = append(warnings, `sandbox.network is "open": agents can send the source anywhere, and reach services on this machine`)
	}
	slices.Sort(warnings)
	return slices.Compact(warnings)
}

// ContainerSocket leads to a daemon that takes the paths given to it as the machine's.
var ContainerSocket = lazy.Regexp(`(docker|podman|containerd)[^/]*$`)
