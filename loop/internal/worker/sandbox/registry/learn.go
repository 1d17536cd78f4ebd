package registry

import (
	"context"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/mod/module"

	"taskwarden/loop/api"
)

// A Lesson is what was seen while the managers fetched.
type Lesson struct {
	// Hosts are those that answered.
	Hosts []string
	// Failed names the managers that fetched nothing, so that a host may be missing.
	Failed []string
}

// Managers names the managers that Learn runs.
func (p *Project) Managers() (names []string) {
	for _, t := range p.tools {
		names = append(names, t.name())
	}
	return names
}

func (t tool) name() string { return strings.Replace(t.program, "python3", "pip", 1) }

// Learn has each manager fetch a few packages from the user's own registries
// into an empty cache, and sees where that leads. Only the packages' names come from the project.
func (p *Project) Learn(ctx context.Context) Lesson {
	requests := map[tool][]request{}
	for _, t := range p.tools {
		names, registry := []string{t.ecosystem.sample}, ""
		// The names of a project with a registry of its own are not for a public one to hear.
		if t.alone && !p.hasOwnRegistry(t.ecosystem) {
			names = append(p.packages(t.ecosystem), names...)
		}
		if t.ecosystem == golang {
			settings := p.goSettings(ctx, t)
			if registry = settings.proxies(); registry == "" {
				continue
			}
			names = slices.DeleteFunc(names, settings.direct)
		}
		for _, name := range pickPackages(t.ecosystem, names) {
			requests[t] = append(requests[t], request{name, registry})
		}
	}
	return p.fetch(ctx, requests)
}

// Follow fetches from a registry that a tracked file names and that the user has
// allowed. The hosts that it leads to are the project's choice too, and need consent.
func (p *Project) Follow(ctx context.Context, need Need) (further []Need) {
	requests := map[tool][]request{}
	for _, t := range p.tools {
		if need.registry != "" && t.ecosystem == ecosystemOf(need.File) && t.alone && len(requests) == 0 {
			for _, name := range pickPackages(t.ecosystem, append(p.packages(t.ecosystem), t.ecosystem.sample)) {
				requests[t] = append(requests[t], request{name, need.registry})
			}
		}
	}
	for _, host := range p.fetch(ctx, requests).Hosts {
		further = append(further, Need{Grant: api.Grant{Key: api.GrantNetwork, Value: host}, File: need.File})
	}
	return further
}

// fetch runs the managers side by side, each with a few requests at a time.
func (p *Project) fetch(ctx context.Context, requests map[tool][]request) (lesson Lesson) {
	const atOnce = 4
	ctx, cancel := context.WithTimeout(ctx, fetchLimit)
	defer cancel()
	var mu sync.Mutex
	var all sync.WaitGroup
	fetched := map[tool]bool{}
	for t, list := range requests {
		running := make(chan struct{}, atOnce)
		for _, r := range list {
			all.Go(func() {
				running <- struct{}{}
				hosts, err := p.watch(ctx, t, r, true)
				<-running
				mu.Lock()
				defer mu.Unlock()
				lesson.Hosts = append(lesson.Hosts, hosts...)
				fetched[t] = fetched[t] || err == nil && hosts != nil
			})
		}
	}
	all.Wait()
	for _, t := range p.tools {
		if !fetched[t] && requests[t] != nil {
			lesson.Failed = append(lesson.Failed, t.name())
		}
	}
	lesson.Hosts = fenceEntries(lesson.Hosts)
	return lesson
}

func (p *Project) packages(e *ecosystem) (names []string) {
	for _, file := range p.files {
		if ecosystemOf(file) == e && e.packages != nil && !strings.Contains(filepath.Base(file), "lock") {
			names = append(names, e.packages(filepath.Base(file), p.read(file))...)
		}
	}
	return names
}

// pickPackages picks the few packages to fetch. Each scope may have a registry of its own,
// and a Go proxy may hand only large modules over to another host.
func pickPackages(e *ecosystem, names []string) (picked []string) {
	const most = 24
	count := map[string]int{}
	for _, name := range names {
		scope, limit := "", 3
		if e == golang {
			limit = most
		} else if before, _, ok := strings.Cut(name, "/"); ok {
			scope, limit = before, 1
		}
		if !slices.Contains(picked, name) && (count[scope] < limit && len(picked) < most || name == e.sample) {
			picked, count[scope] = append(picked, name), count[scope]+1
		}
	}
	return picked
}

type goSettings struct{ GOPROXY, GONOPROXY string }

func (p *Project) goSettings(ctx context.Context, t tool) (settings goSettings) {
	_ = json.Unmarshal([]byte(p.printedSettings(ctx, t)), &settings)
	return settings
}

func (s goSettings) proxies() string { return strings.Join(webURL().FindAllString(s.GOPROXY, -1), ",") }

// direct is whether a module comes from the host in its name.
func (s goSettings) direct(name string) bool {
	path, _, _ := strings.Cut(name, "@")
	return s.GOPROXY == "direct" || module.MatchPrefixPatterns(s.GONOPROXY, path)
}
