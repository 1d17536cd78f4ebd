// Package registry finds out which hosts a project's package managers need. It
// knows no registry: it asks the managers, and watches them fetch. They run
// outside the checkout, so a tracked file can neither add a host nor get code
// run. What only tracked files name is listed apart, for the user's consent.
package registry

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"taskwarden/loop/internal/sys/environ"
	"taskwarden/loop/internal/sys/fileio"
	"taskwarden/loop/internal/sys/fspath"
	"taskwarden/loop/internal/sys/lazy"
	"taskwarden/loop/internal/sys/proc"
	"taskwarden/loop/internal/worker/sandbox/fence"
	"taskwarden/taskw/textfile"
)

const (
	askLimit   = 20 * time.Second
	fetchLimit = time.Minute
	// maxFiles and maxFileSize bound what is read of a checkout's manifests and lock files.
	maxFiles    = 2000
	maxFileSize = 32 << 20
)

// Project is a checkout, with the package managers that it or its hooks use.
type Project struct {
	top   string
	env   environ.List
	files []string // The tracked files that belong to some ecosystem.
	tools []tool

	asked    sync.Once
	settings []string
}

// A tool is a manager that the project uses and the user has.
type tool struct {
	*manager
	ecosystem *ecosystem
	path      string
}

// Survey looks at which files the checkout tracks, and at its hooks. env is the user's environment.
func Survey(ctx context.Context, checkout string, env []string) *Project {
	checkout = fspath.Real(checkout)
	p := &Project{top: checkout, env: withoutCheckout(env, checkout)}
	git := func(args ...string) string {
		out, _ := proc.Command(ctx, checkout, append([]string{"git", "-c", "core.fsmonitor=false"}, args...)...).Output()
		return string(out)
	}
	var hooks string
	var reading sync.WaitGroup
	reading.Go(func() {
		hooks = readHooks(strings.TrimSpace(git("rev-parse", "--path-format=absolute", "--git-path", "hooks")))
	})
	names := map[string]bool{}
	for file := range strings.SplitSeq(git("ls-files", "-z"), "\x00") {
		if ecosystemOf(file) != nil && !notOurs().MatchString(file) {
			p.files, names[filepath.Base(file)] = append(p.files, file), true
		}
	}
	// Those near the top say most about the project.
	slices.SortStableFunc(p.files, func(a, b string) int { return strings.Count(a, "/") - strings.Count(b, "/") })
	p.files = p.files[:min(len(p.files), maxFiles)]
	reading.Wait()
	for _, runner := range hookRunners {
		hooks += p.read(runner)
	}
	for _, e := range ecosystems {
		for _, m := range e.managers {
			used := m.inHooks().MatchString(hooks) || slices.ContainsFunc(slices.Collect(maps.Keys(names)), m.marks().MatchString)
			if path := p.env.LookPath(m.program); used && path != "" {
				p.tools = append(p.tools, tool{m, e, path})
			}
		}
	}
	return p
}

var (
	notOurs     = lazy.Regexp(`(^|/)(node_modules|vendor|testdata|_*fixtures_*)/`)
	hookRunners = []string{".pre-commit-config.yaml", "lefthook.yml", ".lefthook.yml", ".husky/pre-commit", ".husky/commit-msg"}
)

func readHooks(dir string) (text string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), ".sample") {
			text += readText(filepath.Join(dir, entry.Name()), 64<<10) + "\n"
		}
	}
	return text
}

// read is "" for a link, which could lead to one of the user's own files.
func (p *Project) read(file string) string {
	path := filepath.Join(p.top, file)
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	return readText(path, maxFileSize)
}

func readText(path string, limit int64) string {
	return textfile.Decode(string(fileio.Read(path, limit)))
}

// usersSettings returns the text of each manager's settings, as it prints them and as its files have them.
func (p *Project) usersSettings(ctx context.Context) []string {
	p.asked.Do(func() {
		ctx, cancel := context.WithTimeout(ctx, askLimit)
		defer cancel()
		var asking sync.WaitGroup
		printed := make([]string, len(p.tools))
		for i, t := range p.tools {
			for _, file := range t.settingsFiles {
				p.settings = append(p.settings, readText(p.expand(file), maxFileSize))
			}
			if t.settings != nil {
				asking.Go(func() { printed[i] = p.printedSettings(ctx, t) })
			}
		}
		asking.Wait()
		p.settings = append(p.settings, printed...)
	})
	return p.settings
}

// Hosts returns the registries that the user's own settings name, as entries for the
// fence. Nothing is sent to any host. It takes as long as the slowest manager takes to start.
func (p *Project) Hosts(ctx context.Context) []string {
	var named []string
	for _, text := range p.usersSettings(ctx) {
		named = append(named, registriesIn(text)...)
	}
	ctx, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	var asking sync.WaitGroup
	tried := make([][]string, len(p.tools))
	for i, t := range p.tools {
		if t.hidesDefault {
			asking.Go(func() { tried[i], _ = p.watch(ctx, t, request{name: t.ecosystem.sample}, false) })
		}
	}
	asking.Wait()
	return fenceEntries(append(named, slices.Concat(tried...)...))
}

var (
	// setting matches a key for a source of packages, and the rest of its value.
	setting = lazy.Regexp(`(?im)(?:registry(?:server)?|index(?:[-_]url)?|find[-_]links|goproxy|\burl|mirror[\w./:]*|"@[\w.-]+")["']?[ \t]*[=: ][ \t]*[\[{]?[ \t]*("[^"]*"|'[^']*'|\S+)|^(https?://\S+)$`)
	webURL  = lazy.Regexp(`https?://[^\s"'<>,|\\)\]}]+`)
	comment = lazy.Regexp(`(?m)^[ \t]*[#;].*$`)
	// A checksum database is a name, perhaps with a key and with a URL that takes the name's place.
	goSums = lazy.Regexp(`(?m)"GOSUMDB": "(?:\S+ )?([^"+ ]+\.[^"+ ]+)`)
)

// registriesIn finds the addresses in a manager's settings, whatever their syntax.
func registriesIn(settings string) (addresses []string) {
	for _, match := range setting().FindAllStringSubmatch(comment().ReplaceAllString(settings, ""), -1) {
		addresses = append(addresses, webURL().FindAllString(match[1]+match[2], -1)...)
	}
	if match := goSums().FindStringSubmatch(settings); match != nil && webURL().MatchString(settings) {
		addresses = append(addresses, match[1])
	}
	return addresses
}

// fenceEntries turns addresses into entries for the fence, sorted and without repeats.
func fenceEntries(addresses []string) (entries []string) {
	for _, address := range addresses {
		if entry, ok := entryOf(address); ok {
			entries = append(entries, entry)
		}
	}
	slices.Sort(entries)
	return slices.Compact(entries)
}

func entryOf(address string) (string, bool) {
	entry, err := fence.Entry(address)
	return entry, err == nil && !strings.HasPrefix(entry, "*")
}
