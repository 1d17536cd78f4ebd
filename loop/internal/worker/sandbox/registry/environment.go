package registry

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"taskwarden/loop/internal/sys/environ"
	"taskwarden/loop/internal/sys/fspath"
)

// withoutCheckout takes out every path that leads into the checkout, such as an active
// virtual environment, since a program or a setting there may be the project's.
func withoutCheckout(e environ.List, checkout string) (kept environ.List) {
	for _, variable := range e {
		name, value, _ := strings.Cut(variable, "=")
		parts := strings.Split(value, ":")
		parts = slices.DeleteFunc(parts, func(part string) bool {
			return name != "HOME" && strings.HasPrefix(part, "/") && fspath.Within(fspath.Real(part), checkout) || name == "PATH" && !filepath.IsAbs(part)
		})
		if len(parts) > 0 {
			kept = append(kept, name+"="+strings.Join(parts, ":"))
		}
	}
	return kept
}

// expand fills in the folders that hold the user's settings.
func (p *Project) expand(path string) string {
	usual := map[string]string{"XDG_CONFIG_HOME": ".config", "XDG_STATE_HOME": ".local/state", "CARGO_HOME": ".cargo"}
	return os.Expand(path, func(name string) string {
		return cmp.Or(p.env.Get(name), filepath.Join(cmp.Or(p.env.Get("HOME"), "/nonexistent"), usual[name]))
	})
}

// scratch makes an empty folder. It is not in /tmp, because managers look for
// settings in the folders above, and there any account could have put some.
func (p *Project) scratch() (string, error) {
	parent := p.expand("$XDG_STATE_HOME/taskwarden")
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return "", err
	}
	return os.MkdirTemp(parent, "fetch-")
}
