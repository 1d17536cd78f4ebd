package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Credentials in the home folder and in its config folder. An agent's own login
// is opened again by the grant on its state.
var (
	homeSecrets = []string{
		".ssh", ".gnupg", ".password-store", ".netrc", ".git-credentials", ".pgpass", ".vault-token",
		".aws", ".azure", ".kube", ".oci", ".docker/config.json", ".terraform.d/credentials.tfrc.json",
		".pypirc", ".gem/credentials", ".local/share/keyrings", ".mozilla",
		".claude/.credentials.json", ".codex/auth.json", ".gemini/oauth_creds.json",
		".local/share/opencode/auth.json", ".local/share/amp/secrets.json",
	}
	configSecrets = []string{
		"gcloud", "gh/hosts.yml", "glab-cli", "git/credentials", "containers/auth.json", "doctl",
		"rclone", "sops", "op", "google-chrome", "chromium",
	}
)

// secrets lists the secret paths that exist now.
func secrets(env environment, layout Layout) []string {
	var paths []string
	in := func(dir string, names ...string) {
		for _, name := range names {
			if path := filepath.Join(dir, name); filepath.IsAbs(path) && exists(path) {
				paths = append(paths, path)
			}
		}
	}
	home := env.get("HOME")
	in(home, homeSecrets...)
	in(env.folder("XDG_CONFIG_HOME", ".config"), configSecrets...)
	in(env.folder("CARGO_HOME", ".cargo"), "credentials", "credentials.toml")
	in(layout.Checkout, envFiles(layout.Checkout)...)
	for _, pattern := range layout.Secrets {
		dir := layout.Checkout
		if rest, ok := strings.CutPrefix(pattern, "~/"); ok {
			dir, pattern = home, rest
		} else if rest, ok := strings.CutPrefix(pattern, "/"); ok {
			dir, pattern = "/", rest
		}
		pattern = filepath.Clean(pattern)
		in(dir, pattern)
		matches, _ := doublestar.Glob(os.DirFS(dir), pattern, doublestar.WithNoFollow())
		in(dir, matches...)
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// envFiles names a folder's .env files, less the templates that are meant to be read.
func envFiles(dir string) []string {
	var names []string
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		name := entry.Name()
		template := slices.Contains([]string{".example", ".sample", ".template", ".dist"}, filepath.Ext(name))
		if !entry.IsDir() && !template && (name == ".env" || strings.HasPrefix(name, ".env.")) {
			names = append(names, name)
		}
	}
	return names
}
