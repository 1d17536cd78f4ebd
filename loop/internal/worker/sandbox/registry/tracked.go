package registry

import (
	"context"
	"encoding/xml"
	"path/filepath"
	"slices"
	"strings"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/sys/fspath"
	"taskwarden/loop/internal/sys/lazy"
)

// A Need is a host or a folder that a tracked file names.
type Need struct {
	api.Grant
	// File names it, and is relative to the checkout.
	File string
	// registry is its URL, if packages can be asked for there by name.
	registry string
}

// Needs lists what the manifests, lock files and settings in the checkout would fetch from or read.
func (p *Project) Needs(ctx context.Context) (needs []Need) {
	add := func(need Need) {
		same := func(n Need) bool {
			return n.Value == need.Value && (n.registry == need.registry || need.registry == "")
		}
		if !slices.ContainsFunc(needs, same) {
			needs = append(needs, need)
		}
	}
	var goes *goSettings
	if i := slices.IndexFunc(p.tools, func(t tool) bool { return t.ecosystem == golang }); i >= 0 {
		goes = new(p.goSettings(ctx, p.tools[i]))
	}
	for _, file := range p.files {
		name, text := filepath.Base(file), comment().ReplaceAllString(p.read(file), "")
		host := func(address, registry string) {
			if entry, ok := entryOf(address); ok {
				add(Need{api.Grant{Key: api.GrantNetwork, Value: entry}, file, registry})
			}
		}
		for _, registry := range ownRegistries(name, text) {
			host(registry, registry)
		}
		for _, address := range downloadsIn(name, text) {
			host(address, "")
		}
		if name == "go.mod" && goes != nil {
			for _, module := range goModules(name, text) {
				if goes.direct(module) {
					host(strings.FieldsFunc(module, func(r rune) bool { return r == '/' || r == '@' })[0], "")
				}
			}
		}
		for _, match := range pathDependency().FindAllStringSubmatch(text, -1) {
			if folder := p.folderOutside(file, match[1]+match[2]); folder != "" {
				add(Need{Grant: api.Grant{Key: api.GrantRead, Value: folder}, File: file})
			}
		}
	}
	return needs
}

var (
	settingsFile = named(`\.npmrc|\.yarnrc(\.yml)?|bunfig\.toml|pip\.conf|uv\.toml|config\.toml|pyproject\.toml|Pipfile|.*\.(txt|in)`)
	// These tables say where a project is published or described, and not where it fetches from.
	aboutProject = lazy.Regexp(`(?ms)^\[(project\.urls|tool\.poetry\.urls)\].*?(^\[|\z)|^\s*publish-url.*?$`)
	// download matches what comes before an address that a manager fetches from.
	download = lazy.Regexp(`(?im)(?:\b(?:resolved|resolution|tarball|registry|source|remote|repo|git|maven|uri|distributionUrl|wrapperUrl)["']?[ \t]*[=:( ]+[ \t]*["']?(?:\S+@)??|` +
		`\bgit\+|\s@ |^-e |^)((?:git\+|sparse\+)?(?:https?\\?|ssh)://[^\s"'<>,)\]}]+)`)
	anyURL = lazy.Regexp(`\burl[ \t]*[=( ][ \t]*["'](https?://[^"']+)`)
	// A path that leaves its folder, or an absolute one after a word that says it is a dependency.
	pathDependency = lazy.Regexp(`(?m)(?:^|[\s"'=:>])((?:\./)?\.\./[^\s"',<)\[#]*)|(?:\b(?:file|link|portal):(?://)?|\bpath[ \t]*[=:][ \t]*["']|=> |^-e )(/[^\s"',<)\[#]*)`)
)

func ownRegistries(name, text string) []string {
	if !settingsFile().MatchString(name) {
		return nil
	}
	return registriesIn(strings.ReplaceAll(aboutProject().ReplaceAllString(text, "["), "\n-i ", "\nindex "))
}

func (p *Project) hasOwnRegistry(e *ecosystem) bool {
	return slices.ContainsFunc(p.files, func(file string) bool {
		name := filepath.Base(file)
		return ecosystemOf(file) == e && settingsFile().MatchString(name) && ownRegistries(name, p.read(file)) != nil
	})
}

func downloadsIn(name, text string) (addresses []string) {
	switch name {
	case "package.json":
		return dependencyURLs(text)
	case "pom.xml":
		var pom struct {
			Repositories []string `xml:"repositories>repository>url"`
			Plugins      []string `xml:"pluginRepositories>pluginRepository>url"`
		}
		_ = xml.Unmarshal([]byte(text), &pom)
		return append(pom.Repositories, pom.Plugins...)
	}
	text = aboutProject().ReplaceAllString(text, "[")
	matches := download().FindAllStringSubmatch(text, -1)
	if !strings.HasSuffix(name, ".json") && name != "setup.py" { // There a URL is a home page, or asks for money.
		matches = append(matches, anyURL().FindAllStringSubmatch(text, -1)...)
	}
	for _, match := range matches {
		addresses = append(addresses, strings.ReplaceAll(match[1], `\`, ""))
	}
	return addresses
}

// folderOutside is "" unless path leads to a folder beside the checkout. One that holds the checkout is too much to offer.
func (p *Project) folderOutside(file, path string) string {
	if !filepath.IsAbs(path) {
		path = filepath.Join(p.top, filepath.Dir(file), path)
	}
	path, err := filepath.EvalSymlinks(path)
	if err != nil || fspath.Within(path, p.top) || fspath.Within(p.top, path) || !fspath.IsFolder(path) || strings.Contains(path, "*") {
		return ""
	}
	return path
}
