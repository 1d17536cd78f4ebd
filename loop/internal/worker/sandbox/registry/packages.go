package registry

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/mod/modfile"

	"taskwarden/loop/internal/sys/lazy"
)

// plainName cannot be taken for an option, a path or a URL.
var plainName = lazy.Regexp(`^(@\w[\w.-]*/)?\w[\w.-]*$`)

func plain(names []string) []string {
	return slices.DeleteFunc(names, func(name string) bool { return !plainName().MatchString(name) })
}

func npmPackages(name, text string) (names []string) {
	var manifest struct{ Dependencies, DevDependencies map[string]string }
	if name != "package.json" || json.Unmarshal([]byte(text), &manifest) != nil {
		return nil
	}
	for _, versions := range []map[string]string{manifest.Dependencies, manifest.DevDependencies} {
		for _, name := range slices.Sorted(maps.Keys(versions)) {
			if !strings.ContainsAny(versions[name], ":/") {
				names = append(names, name)
			}
		}
	}
	return plain(names)
}

var requirement = lazy.Regexp(`(?m)^\s*(\w[\w.-]*)\s*(\[[^\]]*\])?\s*([<>=~!;#(\r]|$)`)

func pythonPackages(name, text string) (names []string) {
	if name == "pyproject.toml" {
		var manifest struct {
			Project struct{ Dependencies []string }
			Groups  map[string][]any `toml:"dependency-groups"`
		}
		_ = toml.Unmarshal([]byte(text), &manifest)
		text = strings.Join(manifest.Project.Dependencies, "\n")
		for _, group := range slices.Sorted(maps.Keys(manifest.Groups)) {
			for _, item := range manifest.Groups[group] {
				line, _ := item.(string) // The other items name groups.
				text += "\n" + line
			}
		}
	} else if !strings.Contains(name, "requirements") {
		return nil
	}
	for _, match := range requirement().FindAllStringSubmatch(text, -1) {
		names = append(names, match[1])
	}
	return names
}

var moduleVersion = lazy.Regexp(`^\w[\w.~/-]*@v[\w.+-]+$`)

func goModules(name, text string) (modules []string) {
	file, err := modfile.Parse(name, []byte(text), nil)
	if err != nil {
		return nil
	}
	for _, required := range file.Require {
		replaced := slices.ContainsFunc(file.Replace, func(r *modfile.Replace) bool { return r.Old.Path == required.Mod.Path })
		if module := required.Mod.String(); !replaced && moduleVersion().MatchString(module) {
			modules = append(modules, module)
		}
	}
	return modules
}

func crates(name, text string) (names []string) {
	var manifest struct {
		Dependencies map[string]any
		Workspace    struct{ Dependencies map[string]any }
	}
	if name != "Cargo.toml" || toml.Unmarshal([]byte(text), &manifest) != nil {
		return nil
	}
	for _, dependencies := range []map[string]any{manifest.Dependencies, manifest.Workspace.Dependencies} {
		for _, name := range slices.Sorted(maps.Keys(dependencies)) {
			details, _ := dependencies[name].(map[string]any)
			if details["path"] == nil && details["git"] == nil && details["workspace"] == nil && !strings.ContainsAny(name, ".@") {
				names = append(names, name)
			}
		}
	}
	return plain(names)
}

// dependencyURLs are the dependencies in a package.json that come from an address and not from a registry.
func dependencyURLs(text string) (addresses []string) {
	var manifest struct{ Dependencies, DevDependencies, OptionalDependencies map[string]string }
	_ = json.Unmarshal([]byte(text), &manifest)
	for _, versions := range []map[string]string{manifest.Dependencies, manifest.DevDependencies, manifest.OptionalDependencies} {
		for _, version := range slices.Sorted(maps.Values(versions)) {
			if strings.Contains(version, "://") {
				addresses = append(addresses, version)
			}
		}
	}
	return addresses
}
