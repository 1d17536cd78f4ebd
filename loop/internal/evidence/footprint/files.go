package footprint

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/repo"
	"taskwarden/tracer"
)

const (
	// A view lists so many files of the project and so many outside. The others are counted by folder.
	mostFilesListed, mostOutsideListed = 5000, 200
	// More than crowd files of one folder outside the project are shown as that folder.
	crowd    = 8
	freshFor = 2 * time.Second
)

// sum adds up the traces of a window.
type sum struct {
	inside, outside map[string]usage
	header          tracer.Totals
	calls           uint64
}

func (s *sum) add(t *trace, since time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s.header.Add(t.header.Profile())
	merge := func(to map[string]usage, from map[string]*usage) {
		for name, u := range from {
			if total := to[name]; !u.last.Before(since) {
				total.add(*u)
				to[name] = total
			}
		}
	}
	merge(s.inside, t.inside)
	merge(s.outside, t.outside)
	if since.IsZero() {
		s.calls += t.calls
	}
}

// project returns the folder in which the trace shows most of the project's own files.
func (s *sum) project(places *Places) string {
	counts := map[string]int{}
	for name := range s.inside {
		if folder, rest := places.inProject(name); !strings.HasPrefix(rest, ".git") {
			counts[folder]++
		}
	}
	return slices.MaxFunc(places.Projects, func(a, b string) int { return counts[a] - counts[b] })
}

// lister turns a sum into the files of a view.
type lister struct {
	*sum
	job      *Job
	project  string
	mentions mentions
	// whole says that the window is all of the job.
	whole bool
	now   time.Time
}

func (l lister) entry(name string, use api.Use, u usage) api.FileUse {
	return api.FileUse{Path: name, Use: use, By: u.by, Calls: u.calls, Refused: u.touch&refused != 0, Fresh: l.now.Sub(u.last) < freshFor}
}

// files lists the project's. The diff says which are changed, and git which are
// the project's at all: dependencies and build output are folded, unless the
// agent looked at one.
func (l lister) files() []api.FileUse {
	files, exact := map[string]api.FileUse{}, l.header.Profile().Mode == tracer.EBPF
	for full, u := range l.inside {
		folder, name := l.job.inProject(full)
		// "git diff HEAD" does not name .git/HEAD.
		if _, spelled := l.mentions[name]; folder != l.project || strings.HasPrefix(name, ".git/") && !spelled {
			continue
		}
		deleted, changed := l.job.Changed[name]
		tracked := l.job.tracked(name)
		read := u.touch&looked != 0 || u.touch&opened != 0 && tracked || u.touch&swept != 0 && l.mentions.names(name)
		switch {
		case changed && (l.whole || u.touch&(written|removed) != 0):
			files[name], read = l.entry(name, changeOf(deleted), u), u.touch&looked != 0
		case read && (tracked || changed || u.touch&(written|removed) == 0 && l.mentions.names(name)):
			files[name] = l.entry(name, api.UseRead, u)
		case u.touch&swept != 0 && (tracked || changed):
			files[name] = l.entry(name, api.UseSwept, u)
		default:
			continue
		}
		file := files[name]
		file.Read = read
		files[name] = file
	}
	for name, when := range l.mentions {
		// Without eBPF, a file that a tool call names is taken as read.
		if _, listed := files[name]; !exact && l.job.tracked(name) && (!listed || files[name].Use == api.UseSwept) {
			files[name] = l.entry(name, api.UseRead, usage{last: when})
		}
	}
	for name, deleted := range l.job.Changed {
		if file := files[name]; l.whole || !exact {
			file.Path, file.Use = name, changeOf(deleted)
			files[name] = file
		}
	}
	for _, full := range l.job.Flagged {
		if name, found := under(full, l.project); found && name != "" {
			file := files[name]
			file.Path, file.Use, file.Flagged = name, cmp.Or(file.Use, api.UseRead), true
			files[name] = file
		}
	}
	return bounded(files, mostFilesListed)
}

func changeOf(deleted bool) api.Use {
	if deleted {
		return api.UseDeleted
	}
	return api.UseChanged
}

func (l lister) outsideFiles() []api.FileUse {
	files, flagged := map[string]api.FileUse{}, map[string]bool{}
	for _, name := range l.job.Flagged {
		_, inside := under(name, l.project)
		flagged[name] = !inside
	}
	list := func(name string, u usage) {
		file := l.entry(l.job.shown(name), api.UseRead, u)
		switch {
		case u.touch&dialled != 0 || !path.IsAbs(name):
			file.Use = api.UseConnected
		case u.touch&written != 0:
			file.Use = api.UseChanged
		case u.touch&removed != 0:
			file.Use = api.UseDeleted
		}
		file.Flagged = flagged[name]
		files[file.Path] = file
	}
	for name, outside := range flagged {
		if outside && l.whole {
			list(name, l.inside[name])
		}
	}
	for name, u := range l.outside {
		if _, named := l.mentions[name]; u.touch&notable != 0 || named || flagged[name] {
			list(name, u)
		}
	}
	// Where the workspace has a folder of its own, the user's checkout is outside.
	for name, u := range l.inside {
		if folder, rest := l.job.inProject(name); folder != l.project && folder == l.job.Projects[0] && !strings.HasPrefix(rest, ".git") {
			list(name, u)
		}
	}
	gatherCrowds(files)
	return bounded(files, mostOutsideListed)
}

// gatherCrowds replaces the files of a crowded folder by one entry, the deepest folders first.
func gatherCrowds(files map[string]api.FileUse) {
	type place struct {
		folder string
		use    api.Use
	}
	crowds := map[place][]string{}
	for name, file := range files {
		for folder := path.Dir(name); len(folder) > 1 && !file.Flagged; folder = path.Dir(folder) {
			crowds[place{folder, file.Use}] = append(crowds[place{folder, file.Use}], name)
		}
	}
	// The outermost folder that has no more in it than a deeper one is the one to name.
	for _, at := range slices.SortedFunc(maps.Keys(crowds), func(a, b place) int {
		return cmp.Or(len(crowds[b])-len(crowds[a]), len(b.folder)-len(a.folder), cmp.Compare(a.folder, b.folder), cmp.Compare(a.use, b.use))
	}) {
		names := slices.DeleteFunc(crowds[at], func(name string) bool { return files[name].Path == "" })
		if strings.Count(at.folder, "/") < 2 && at.folder[0] != '~' || len(names) <= crowd {
			continue
		}
		gathered := api.FileUse{Path: at.folder, Use: at.use, More: len(names)}
		for _, name := range names {
			file := files[name]
			gathered.Calls, gathered.By = gathered.Calls+file.Calls, file.By
			gathered.Fresh, gathered.Refused = gathered.Fresh || file.Fresh, gathered.Refused || file.Refused
			delete(files, name)
		}
		files[at.folder+"/\x00"+string(at.use)] = gathered
	}
}

var useRank = map[api.Use]int{api.UseDeleted: 3, api.UseChanged: 3, api.UseConnected: 2, api.UseRead: 1}

// bounded sorts files by path. Past most, the least weighty are counted by folder,
// and past as many folders, by the folders above those.
func bounded(files map[string]api.FileUse, most int) []api.FileUse {
	list := slices.Collect(maps.Values(files))
	byPath := func(a, b api.FileUse) int { return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Use, b.Use)) }
	if len(list) > most {
		rank := func(f api.FileUse) int {
			if f.Flagged {
				return len(useRank)
			}
			return useRank[f.Use]
		}
		slices.SortFunc(list, func(a, b api.FileUse) int { return cmp.Or(rank(b)-rank(a), byPath(a, b)) })
		rest := byFolder(list[most:])
		for len(rest) > most {
			rest = byFolder(rest)
		}
		list = append(list[:most], rest...)
	}
	slices.SortFunc(list, byPath)
	return list
}

func byFolder(files []api.FileUse) []api.FileUse {
	folders := map[api.FileUse]api.FileUse{}
	for _, file := range files {
		key := api.FileUse{Path: path.Dir(file.Path), Use: file.Use}
		folder := cmp.Or(folders[key], key)
		folder.More, folder.Calls, folder.Fresh = folder.More+max(file.More, 1), folder.Calls+file.Calls, folder.Fresh || file.Fresh
		folders[key] = folder
	}
	return slices.Collect(maps.Values(folders))
}

// Changes says of each of a diff's files whether it is deleted, given what differs between the two trees.
func Changes(files []string, differing []repo.FileChange) map[string]bool {
	deleted := make(map[string]bool, len(files))
	for _, name := range files {
		deleted[name] = false
	}
	for _, file := range differing {
		// A diff has a renamed file under its new name only.
		if _, listed := deleted[file.Path]; listed {
			deleted[file.Path] = file.To == repo.Entry{}
		}
	}
	return deleted
}
