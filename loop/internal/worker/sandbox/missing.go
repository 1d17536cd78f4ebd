package sandbox

import (
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/sys/environ"
	"taskwarden/loop/internal/sys/fspath"
	"taskwarden/loop/internal/sys/secret"
	"taskwarden/loop/internal/worker/sandbox/fence"
	"taskwarden/loop/internal/worker/sandbox/lookups"
	"taskwarden/loop/internal/worker/sandbox/policy"
)

// Search returns a command line to start in place of argv, which runs it more
// slowly. Once that has ended, lacked lists the grants for the files and sockets
// that it looked for and that only the user has, the last first.
func (b *Box) Search(argv []string) (watched []string, lacked func() []api.Grant) {
	if b.mode != policy.PrivateView {
		return argv, func() []api.Grant { return nil }
	}
	var sought []string
	seen := map[string]bool{}
	watched, stop, err := lookups.Watch(b.phase.Temp, argv, func(path string) {
		if seen[path] {
			return
		}
		if len(seen) == 50*maxRemembered {
			clear(seen)
		}
		if seen[path] = true; len(sought) < maxRemembered && b.grantFor(path) != (api.Grant{}) {
			sought = append(sought, path)
		}
	})
	if err != nil {
		return argv, func() []api.Grant { return nil }
	}
	return watched, func() []api.Grant {
		stop()
		slices.Reverse(sought)
		// It may have gone on to make some of them.
		return b.grantsFor(sought)
	}
}

func (b *Box) grantsFor(paths []string) (grants []api.Grant) {
	for _, path := range paths {
		if grant := b.grantFor(path); grant != (api.Grant{}) {
			grants = append(grants, grant)
		}
	}
	return grants
}

// session matches the sockets of the user's screen, terminals and keys, which programs try in passing.
var session = regexp.MustCompile(`/(\.X11-unix|\.ICE-unix|tmux-\d+|gnupg|keyring|pulse|at-spi|ssh-[^/]*)/|/(bus|(wayland|pipewire)-\d+)$`)

// grantFor returns what would bring a path into the sandbox, or none if that
// is there, is not the user's to give, or is never put forward, as a secret is not.
func (b *Box) grantFor(path string) api.Grant {
	s := b.site
	if fspath.Within(path, b.Dir) {
		path = s.Checkout + path[len(b.Dir):]
	}
	mode, found := fspath.ModeOf(path)
	if !found || b.mode == policy.Off || policy.KernelFolders.Covers(path) || s.Granted(fspath.Resolve(path)) {
		return api.Grant{}
	}
	if name, ok := strings.CutPrefix(path, s.Checkout+"/"); ok && mode&fs.ModeSocket == 0 {
		if fspath.Within(name, ".git") || !b.lacks(path) {
			return api.Grant{}
		}
		return api.Grant{Key: api.GrantCopy, Value: name}
	}
	switch real := fspath.Resolve(path); {
	case s.Logins.Covers(path) || s.Logins.Covers(real) || s.Startup.Covers(path) || s.Guarded.Covers(real) && !fspath.Within(real, s.Checkout):
	case mode&fs.ModeSocket != 0:
		if !s.Sockets.Covers(real) && !ambient.Covers(path) && !session.MatchString(path) && path != s.Env.Get("SSH_AUTH_SOCK") && !fspath.Within(real, s.Checkout+"/.git") {
			return s.SocketGrant(path)
		}
	case !b.witness.withheld(path) || !b.lacks(path) || ambient.Covers(path) || s.Secrets.AnyWithin(path):
	case mode.IsDir():
		// A folder with a socket in it is looked at on the way there, and a grant to read it would open them all.
		if !policy.ListeningSockets().AnyWithin(real) {
			return s.ReadGrant(path)
		}
	default:
		// Its neighbours are likely to be wanted next, unless the folder is one of the user's main ones.
		if dir := filepath.Dir(path); !s.IsShared(dir) && !s.IsShared(filepath.Dir(dir)) && !s.Secrets.AnyWithin(dir) && !s.Startup.AnyWithin(dir) {
			path = dir
		}
		return s.ReadGrant(path)
	}
	return api.Grant{}
}

// lacks reports whether nothing is at a path in the view, or without one in the workspace.
func (b *Box) lacks(path string) bool {
	if b.view == nil {
		name, inCheckout := strings.CutPrefix(path, b.site.Checkout+"/")
		return !inCheckout || !fspath.Exists(filepath.Join(b.Dir, name))
	}
	_, err := b.view.root.Lstat("." + b.site.InView(path))
	return errors.Is(err, fs.ErrNotExist)
}

var (
	pathInText    = regexp.MustCompile(`(?:^|[\s'"(=:])((?:~|\.\.)?/[^\s'"():,;]+)`)
	loginIsNeeded = regexp.MustCompile(`(?i)\b40[13]\b|unauthori[sz]ed`)
	// npm does not always say which host wants one.
	npmNeedsLogin = regexp.MustCompile(`\bcode (E40[13]|ENEEDAUTH)\b`)
)

// Named lists the grants for what a failed command's output names: paths, and withheld variables.
func (b *Box) Named(output string) (grants []api.Grant) {
	s := b.site
	var named []string
	for _, match := range pathInText.FindAllStringSubmatch(output, maxRemembered) {
		path := s.Env.Expand(strings.TrimRight(match[1], "."))
		if !filepath.IsAbs(path) {
			path = filepath.Join(s.Checkout, path)
		}
		named = append(named, path)
	}
	for _, name := range b.Withheld() {
		if regexp.MustCompile(`\b` + regexp.QuoteMeta(name) + `\b`).MatchString(output) {
			grants = append(grants, api.Grant{Key: api.GrantVariable, Value: name})
		}
	}
	return append(grants, b.grantsFor(named)...)
}

// Logins lists the grants that would give a registry's login back to the tools, if the output says that one wants it.
func (b *Box) Logins(output string) (grants []api.Grant) {
	s := b.site
	namesAHost := slices.ContainsFunc(s.Hosts, func(host string) bool { return strings.Contains(output, strings.TrimPrefix(host, "localhost")) })
	if !npmNeedsLogin.MatchString(output) && (!namesAHost || !loginIsNeeded.MatchString(output)) {
		return nil
	}
	for _, path := range slices.Sorted(maps.Keys(s.Files)) {
		if b.mode == policy.PrivateView && slices.Contains(s.Routine, path) && !s.Granted(path) {
			grants = append(grants, s.ReadGrant(path))
		}
	}
	for _, name := range b.Withheld() {
		// This is a URL that has lost its password, or a token that a tool's settings refer to.
		if environ.List(b.Env).Get(name) != "" || s.SettingsMention(name) {
			grants = append(grants, api.Grant{Key: api.GrantVariable, Value: name})
		}
	}
	return grants
}

// Withheld names the user's variables that the phase does not get as they are.
func (b *Box) Withheld() (names []string) {
	_, withheld := secret.Environment(b.site.Env, slices.Concat(b.site.Settings.Env, b.phase.Agent.Variables))
	for _, entry := range withheld {
		if name, _, _ := strings.Cut(entry, "="); len(fence.WithoutProxies([]string{entry})) > 0 {
			names = append(names, name)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// CatchUp returns once the phase has been told of every host that was refused so far.
func (b *Box) CatchUp() {
	if b.fence != nil {
		b.fence.CatchUp()
	}
}

// WithPort completes the grant for a host that was refused by name, before any port was
// called, from an address in a command's output or in the user's variables.
func (b *Box) WithPort(grant api.Grant, output string) api.Grant {
	if grant.Key != api.GrantNetwork || strings.Contains(grant.Value, ":") {
		return grant
	}
	host := regexp.QuoteMeta(grant.Value)
	address := regexp.MustCompile(`(?i)[\w+]+://(?:\S*@)?` + host + `(:\d+)?(?:[/?\s]|$)|(?:^|[\s="'(])` + host + `:\d+`)
	found := strings.Trim(address.FindString(output+"\n"+strings.Join(b.site.Env, "\n")), "=\"'(/? \t\r\n")
	if entry, err := fence.Entry(found); err == nil {
		grant.Value = entry
	}
	return grant
}
