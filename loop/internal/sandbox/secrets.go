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
		".pypirc", ".gem/credentials", ".mozilla", ".claude/.credentials.json", ".codex/auth.json", ".gemini/oauth_creds.json",
	}
	dataSecrets   = []string{"keyrings", "opencode/auth.json", "amp/secrets.json"}
	configSecrets = []string{
		"gcloud", "gh/hosts.yml", "glab-cli", "git/credentials", "containers/auth.json", "doctl",
		"rclone", "sops", "op", "google-chrome", "chromium",
	}
	// movedSecrets are variables that name another place for one, and what is secret there.
	movedSecrets = map[string]string{
		"CLAUDE_CONFIG_DIR": ".credentials.json", "CODEX_HOME": "auth.json", "GEMINI_CLI_HOME": ".gemini/oauth_creds.json",
		"GNUPGHOME": ".", "PASSWORD_STORE_DIR": ".", "NETRC": ".", "PGPASSFILE": ".", "KUBECONFIG": ".",
		"AWS_SHARED_CREDENTIALS_FILE": ".", "AZURE_CONFIG_DIR": ".", "CLOUDSDK_CONFIG": ".", "GOOGLE_APPLICATION_CREDENTIALS": ".",
		"DOCKER_CONFIG": "config.json", "GH_CONFIG_DIR": "hosts.yml",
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
	in(env.folder("XDG_DATA_HOME", ".local/share"), dataSecrets...)
	for variable, name := range movedSecrets {
		for _, place := range filepath.SplitList(env.get(variable)) {
			// Such a variable is often set to /dev/null, to say that there is none.
			wholeHome := name == "." && Paths{filepath.Clean(place)}.Covers(home)
			if !devices.Covers(place) && !wholeHome {
				in(place, name)
			}
		}
	}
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
