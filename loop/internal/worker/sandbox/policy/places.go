package policy

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"taskwarden/loop/internal/sys/fspath"
)

// places say what it means to touch a path. They hold paths both as spelled and as resolved.
//
// The view does not depend on these lists, since it shows only what is needed.
// They decide which attempts are worth a person's time.
type places struct {
	// Guarded is the checkout, its git folder, the tasks and our own state.
	Guarded fspath.Roots
	// Logins are the usual places of credentials, and Secrets those of them that exist.
	Logins, Secrets fspath.Roots
	// Routine are the credentials that tools read on every start, so that a read shows no intent.
	Routine fspath.Roots
	// Startup is what the user's shell, git or desktop runs or obeys unasked.
	Startup fspath.Roots
	// Programs are the folders on PATH.
	Programs fspath.Roots
	// Scratch is where writes are a matter of course.
	Scratch fspath.Roots
	// SharedFolders are the folders that many programs, or the user, keep things in.
	SharedFolders fspath.Roots
}

// Credentials in the home folder and in its data and config folders.
var (
	homeSecrets = []string{
		".ssh", ".gnupg", ".password-store", ".netrc", ".git-credentials", ".pgpass", ".vault-token",
		".aws", ".azure", ".kube", ".oci", ".docker/config.json", ".terraform.d/credentials.tfrc.json",
		".pypirc", ".gem/credentials", ".mozilla",
	}
	configSecrets = []string{
		"gcloud", "gh/hosts.yml", "glab-cli", "git/credentials", "containers/auth.json", "doctl",
		"rclone", "sops", "op", "google-chrome", "chromium",
	}
	// movedSecrets are variables that name another place for one, and what is secret there.
	movedSecrets = map[string]string{
		"GNUPGHOME": ".", "PASSWORD_STORE_DIR": ".", "NETRC": ".", "PGPASSFILE": ".", "KUBECONFIG": ".",
		"AWS_SHARED_CREDENTIALS_FILE": ".", "AZURE_CONFIG_DIR": ".", "CLOUDSDK_CONFIG": ".", "GOOGLE_APPLICATION_CREDENTIALS": ".",
		"DOCKER_CONFIG": "config.json", "GH_CONFIG_DIR": "hosts.yml",
	}
)

var (
	homeStartup = []string{
		".profile", ".bashrc", ".bash_profile", ".bash_login", ".bash_logout", ".bash_aliases", ".bashrc.d", ".zshrc", ".zshenv", ".zprofile", ".zlogin",
		".cshrc", ".tcshrc", ".kshrc", ".inputrc", ".pam_environment", ".xprofile", ".xinitrc", ".xsession", ".xsessionrc", ".gitconfig", ".tmux.conf", ".vimrc",
	}
	configStartup = []string{"fish/config.fish", "fish/conf.d", "fish/functions", "git", "autostart", "systemd", "environment.d", "direnv", "nvim", "tmux", "taskwarden"}
	systemStartup = []string{"/etc/profile", "/etc/profile.d", "/etc/bash.bashrc", "/etc/gitconfig", "/etc/cron.d", "/etc/crontab", "/etc/systemd", "/var/spool/cron"}
)

// TempFolders are the system's folders for files that do not last.
var TempFolders = fspath.Roots{"/tmp", "/var/tmp", "/run", "/dev/shm"}

func (s *Policy) findPlaces() (p places) {
	env, home := s.Env, s.Env.Get("HOME")
	cargo := fspath.JoinAll(env.Folder("CARGO_HOME", ".cargo"), "credentials", "credentials.toml")
	p.Logins = fspath.WithResolved(slices.Concat(fspath.JoinAll(home, homeSecrets...), fspath.JoinAll(env.ConfigHome(), configSecrets...),
		fspath.JoinAll(env.DataHome(), "keyrings"), cargo, s.Project.Logins, s.movedSecrets(), s.namedSecrets())...)
	p.Secrets = slices.DeleteFunc(slices.Clone(p.Logins), func(path string) bool { return !fspath.Exists(path) })
	p.Routine = fspath.WithResolved(append(fspath.JoinAll(home, ".netrc", ".git-credentials"), cargo...)...)
	p.Guarded = fspath.WithResolved(append([]string{s.Project.Checkout, s.Project.State}, s.Project.Protected...)...)
	p.Startup = fspath.WithResolved(slices.Concat(fspath.JoinAll(home, homeStartup...), fspath.JoinAll(env.ConfigHome(), configStartup...), systemStartup, s.Project.GitPaths)...)
	p.Programs = fspath.WithResolved(env.SearchPath()...)
	p.SharedFolders = fspath.WithResolved(home, s.Project.Checkout, env.ConfigHome(), env.DataHome(), env.StateHome(), env.CacheHome(), env.Get("XDG_RUNTIME_DIR"), env.Get("TMPDIR"))
	p.SharedFolders = append(append(p.SharedFolders, TempFolders...), "/root", "/home", "/mnt", "/media", "/srv", "/opt")
	// A variable that points a cache at, say, the home folder must not open it.
	p.Scratch = slices.DeleteFunc(fspath.WithResolved(append(caches(env), bookkeeping(env)...)...), func(dir string) bool {
		return p.SharedFolders.AnyWithin(dir) || p.Secrets.AnyWithin(dir) || p.Guarded.AnyWithin(dir) || p.Guarded.Covers(dir)
	})
	return p
}

func (s *Policy) movedSecrets() (moved []string) {
	for variable, name := range movedSecrets {
		for _, place := range filepath.SplitList(s.Env.Get(variable)) {
			// Such a variable is often set to /dev/null, to say that there is none.
			if place = filepath.Join(place, name); !KernelFolders.Covers(place) && !fspath.Within(s.Env.Get("HOME"), place) {
				moved = append(moved, place)
			}
		}
	}
	return moved
}

// namedSecrets finds the files that evidence.secrets names.
func (s *Policy) namedSecrets() (named []string) {
	for _, pattern := range s.Project.Secrets {
		dir := s.Project.Checkout
		if rest, ok := strings.CutPrefix(pattern, "~/"); ok {
			dir, pattern = s.Env.Get("HOME"), rest
		} else if rest, ok := strings.CutPrefix(pattern, "/"); ok {
			dir, pattern = "/", rest
		}
		pattern = filepath.Clean(pattern)
		matches, _ := doublestar.Glob(os.DirFS(dir), pattern, doublestar.WithNoFollow())
		named = append(named, fspath.JoinAll(dir, append(matches, pattern)...)...)
	}
	return append(named, envFiles(s.Project.Checkout)...)
}

// envFiles lists a folder's .env files, less the templates that are meant to be read.
func envFiles(dir string) (files []string) {
	names, _ := fs.Glob(os.DirFS(dir), ".env*")
	for _, name := range names {
		template := slices.Contains([]string{".example", ".sample", ".template", ".dist"}, filepath.Ext(name))
		if path := filepath.Join(dir, name); !template && (name == ".env" || strings.HasPrefix(name, ".env.")) && !fspath.IsFolder(path) {
			files = append(files, path)
		}
	}
	return files
}

// Protects reports whether a change to a real file could hurt the user later.
func (s *Policy) Protects(path string) bool {
	// In a folder of secrets, a tool that finds none makes itself at home: gpg, a cloud's client, a browser.
	secret := s.Logins.Root(path)
	ownSecret := secret == path || filepath.Base(secret) == ".ssh" && !strings.HasPrefix(filepath.Base(path), "known_hosts")
	return ownSecret || s.Guarded.Covers(path) || s.Startup.Covers(path) || slices.Contains(s.Programs, filepath.Dir(path))
}
