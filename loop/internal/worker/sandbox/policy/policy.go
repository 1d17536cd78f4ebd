package policy

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"taskwarden/loop/internal/sys/environ"
	"taskwarden/loop/internal/sys/fspath"
	"taskwarden/loop/internal/sys/secret"
	"taskwarden/loop/internal/worker/sandbox/fence"
)

// Project says whose work is to be done. Paths are absolute.
type Project struct {
	Checkout string
	// State is where workspaces and layers are kept.
	State string
	// Protected is what else is never shown or written: the git folder, the task data.
	Protected []string
	// Secrets adds to the known secrets. These may be patterns, start with ~/ or be
	// relative to Checkout. Logins are those of every agent.
	Secrets, Logins []string
	// Commands are the command lines in the user's own settings, word by word.
	Commands [][]string
	// Tracked has the words of those that the repository sets. Only a program among them is shown.
	Tracked []string
	// GitConfig stands in for the user's git settings, which need GitPaths.
	GitConfig string
	GitPaths  []string
	// Hosts are the registries of the user's package managers.
	Hosts []string
	// Proxies are those that the managers' settings name.
	Proxies []string
	Env     []string
}

// Policy is what a project's work may see of the user's machine. Unless a field says
// otherwise, its paths lead through no link.
type Policy struct {
	Settings Settings
	Project  Project
	// Env is the user's, and passed the part of it that the project's code gets.
	Env, passed environ.List
	Home        string
	Checkout    string

	// System is read-only, and Shown is copy-on-write.
	System, Shown fspath.Roots
	// Hidden lies within those two, and is left out.
	Hidden fspath.Roots
	// Files stand in for settings, and Links are the symbolic links that lead to everything above.
	Files map[string][]byte
	Links map[string]string
	// scanned are the folders of programs that have been looked through.
	scanned map[string]bool
	// A version manager's shims are hundreds of copies of one script. These have, by their text,
	// the scripts whose programs have been followed and those that hold no credential.
	followed, clean map[string]bool
	// searched are the folders that have been searched for credentials, and Scripts the programs that had one.
	searched, Scripts fspath.Roots

	Read, Write, Sockets fspath.Roots
	Hosts                []string
	places
}

// New looks at the machine. It creates nothing.
func New(settings Settings, project Project) *Policy {
	s := &Policy{
		Settings: settings, Project: project, Env: project.Env,
		Files: map[string][]byte{}, Links: map[string]string{}, scanned: map[string]bool{},
		followed: map[string]bool{}, clean: map[string]bool{},
		Hosts: slices.Concat(project.Hosts, fence.FromVariables(project.Env), settings.Network),
	}
	s.passed, _ = secret.Environment(s.Env, settings.Env)
	if home := s.Env.Get("HOME"); filepath.IsAbs(home) && home != "/" {
		s.Home = s.FollowLinks(home)
	}
	s.Checkout = s.FollowLinks(project.Checkout)
	s.FollowLinks(project.State)
	s.places = s.findPlaces()
	s.findGrants()
	s.findSystem()
	s.findPrograms()
	s.findVariables()
	s.findTools()
	s.toMounts()
	return s
}

// FollowLinks resolves a path, and notes the links that lead there.
func (s *Policy) FollowLinks(path string) string {
	resolved, links := fspath.Follow(path, fspath.ReadLink)
	for _, l := range links {
		s.Links[l.Path] = l.Target
	}
	return resolved
}

// InView resolves a path as the view would, which has only the links that were noted.
func (s *Policy) InView(path string) string {
	resolved, _ := fspath.Follow(path, func(path string) string { return s.Links[path] })
	return resolved
}

// findGrants follows the user's links, but none that an agent could have left.
func (s *Policy) findGrants() {
	var writable fspath.Roots
	for _, path := range s.Settings.Write {
		writable = append(writable, fspath.Resolve(s.Env.Expand(path)))
	}
	if !s.Settings.Private() {
		writable = append(writable, s.Scratch...)
	}
	granted := func(asked []string) (found fspath.Roots) {
		for _, path := range asked {
			path = s.Env.Expand(path)
			_, links := fspath.Follow(path, fspath.ReadLink)
			if filepath.IsAbs(path) && !slices.ContainsFunc(links, func(l fspath.Link) bool { return writable.Covers(l.Path) }) {
				found = append(found, s.FollowLinks(path))
			}
		}
		return found
	}
	s.Read, s.Write, s.Sockets = granted(s.Settings.Read), granted(s.Settings.Write), granted(s.Settings.Sockets)
}

// Granted reports whether the user has granted the real file at a path.
func (s *Policy) Granted(path string) bool { return s.Read.Covers(path) || s.Write.Covers(path) }

// systemFolders are all that is taken for the system. Any other folder at the top
// may be the user's, and is there only as far as the work needs it.
var systemFolders = []string{
	"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/sys", "/var/lib", "/var/cache",
	"/nix/store", "/nix/var/nix/profiles", "/run/current-system", "/gnu/store", "/snap",
}

func (s *Policy) findSystem() {
	for _, dir := range systemFolders {
		if fspath.Exists(dir) {
			s.System = append(s.System, s.FollowLinks(dir))
		}
	}
	s.FollowLinks("/var/run")
	packages, _ := filepath.Glob("/opt/*")
	for _, dir := range packages {
		if !ownedByUser(dir) {
			s.System = append(s.System, s.FollowLinks(dir))
		}
	}
	s.System = s.System.Outermost()
	// What lies beside a checkout or a home folder is likely to be another one.
	for _, own := range []string{s.Home, s.Checkout} {
		if root := s.System.Root(own); root == own || root == filepath.Dir(own) {
			s.Hidden = append(s.Hidden, own)
		} else if root != "" {
			s.Hidden = append(s.Hidden, filepath.Dir(own))
		}
	}
	// A read-only mount does not keep anyone from connecting to a socket.
	s.Hidden = append(s.Hidden, ListeningSockets()...)
}

// show makes a file or folder visible, unless that would show too much.
func (s *Policy) show(path string) bool {
	if !filepath.IsAbs(path) || !fspath.Exists(path) {
		return false
	}
	if resolved := fspath.Resolve(path); s.IsShared(resolved) || s.IsClosed(resolved) {
		return false
	}
	s.Shown = append(s.Shown, s.FollowLinks(path))
	return true
}

// IsShared reports whether a folder holds much besides any one tool.
func (s *Policy) IsShared(dir string) bool {
	return s.SharedFolders.AnyWithin(dir) || filepath.Dir(dir) == "/home"
}

// IsClosed reports whether a path is the user's alone.
func (s *Policy) IsClosed(path string) bool {
	return s.Guarded.Covers(path) || s.Secrets.Covers(path) || KernelFolders.Covers(path)
}

// KernelFolders hold no files, but what the kernel shows.
var KernelFolders = fspath.Roots{"/proc", "/dev", "/sys"}

// toMounts turns what was found into mounts that the kernel accepts, none of which holds anything hidden.
func (s *Policy) toMounts() {
	hidden := slices.Concat(s.Hidden, s.Guarded, s.Secrets).Outermost()
	s.Hidden = nil
	var system, shown fspath.Roots
	for _, dir := range s.System {
		system = append(system, s.splitMount(dir, func(dir string) bool {
			return slices.ContainsFunc(hidden, func(path string) bool { return fspath.Within(path, dir) && fspath.IsFolder(path) })
		}, hidden)...)
	}
	// An overlay is refused on a folder with a mount below it.
	mounts := mountPoints()
	for _, dir := range s.Shown.Outermost() {
		shown = append(shown, s.splitMount(dir, func(dir string) bool {
			return slices.ContainsFunc(mounts, func(path string) bool { return path != dir && fspath.Within(path, dir) })
		}, nil)...)
	}
	s.System, s.Shown = system, shown
	for _, path := range slices.Concat(hidden, s.Guarded, s.Secrets) {
		if fspath.Lexists(path) && (system.Covers(path) || shown.Covers(path)) && !s.Granted(path) {
			s.Hidden = append(s.Hidden, path)
		}
	}
	s.Hidden = s.Hidden.Outermost()
}

// splitMount returns dir, or its entries in its place for as long as mustSplit says so.
func (s *Policy) splitMount(dir string, mustSplit func(string) bool, omit fspath.Roots) (parts fspath.Roots) {
	if slices.Contains(omit, dir) {
		return nil
	}
	if !mustSplit(dir) {
		return fspath.Roots{dir}
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if path := filepath.Join(dir, entry.Name()); entry.Type() == fs.ModeSymlink {
			s.Links[path] = fspath.ReadLink(path)
		} else if entry.IsDir() || entry.Type().IsRegular() {
			parts = append(parts, s.splitMount(path, mustSplit, omit)...)
		}
	}
	return parts
}

// Visible reports whether a real file, or what stands in for it, can be read in the sandbox.
func (s *Policy) Visible(path string) bool {
	_, stoodIn := s.Files[path]
	return stoodIn || s.Granted(path) || (s.System.Covers(path) || s.Shown.Covers(path)) && !s.Hidden.Covers(path)
}

// WithTilde writes a path in the home folder with a ~.
func (s *Policy) WithTilde(path string) string {
	for _, home := range []string{s.Home, s.Env.Get("HOME")} {
		if s.Home != "" && fspath.Within(path, home) {
			return "~" + strings.TrimPrefix(path, home)
		}
	}
	return path
}

// Exposed reports whether a confined process can write the checkout, the ledger or the queue.
func (s *Policy) Exposed() bool {
	return s.Settings.Mode == Off || slices.ContainsFunc(s.Guarded, s.Write.Covers)
}
