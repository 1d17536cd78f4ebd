package morning

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/loop/internal/sys/jsonfile"
)

const marksVersion = 1

// marksFile is what the user has done while reading.
type marksFile struct {
	Version int `json:"version"`
	// Read has the commits that they have seen, and Unsent their comments by job.
	Read   map[string]bool      `json:"read"`
	Unsent map[int][]api.Remark `json:"unsent"`
}

// marks keeps that file. Its lock may be taken under the engine's.
type marks struct {
	path string
	// damage is why the file could not be read. It is then never written, as it may hold a person's words.
	damage error

	mu   sync.Mutex
	file marksFile
}

func openMarks(path string) *marks {
	file, err := jsonfile.Read[marksFile](path, marksVersion)
	if err != nil {
		err = fmt.Errorf("your read marks and unsent comments cannot be read (%w); mend or remove %s, then start taskwarden again", err, path)
	}
	return &marks{path: path, file: file, damage: err}
}

// change takes effect only if it could be saved. edit must replace a list of comments, not write into it.
func (m *marks) change(edit func(*marksFile)) error {
	if m.damage != nil {
		return m.damage
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	file := marksFile{marksVersion, map[string]bool{}, map[int][]api.Remark{}}
	maps.Copy(file.Read, m.file.Read)
	maps.Copy(file.Unsent, m.file.Unsent)
	edit(&file)
	maps.DeleteFunc(file.Unsent, func(_ int, remarks []api.Remark) bool { return len(remarks) == 0 })
	if err := jsonfile.Write(m.path, file); err != nil {
		return err
	}
	m.file = file
	return nil
}

// setRead also forgets the commits that are not standing, unless that is nil.
func (m *marks) setRead(commits []string, read bool, standing map[string]bool) error {
	return m.change(func(file *marksFile) {
		for _, commit := range commits {
			file.Read[commit] = read
		}
		maps.DeleteFunc(file.Read, func(commit string, read bool) bool { return !read || standing != nil && !standing[commit] })
	})
}

func (m *marks) isRead(commit string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.file.Read[commit]
}

func (m *marks) countUnread(state *stored.State) (unread int) {
	for _, closure := range state.Closures {
		if stands(closure) && !m.isRead(closure.Commit) {
			unread++
		}
	}
	return unread
}

// Of implements request.Unsent.
func (m *marks) Of(job int) []api.Remark {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.file.Unsent[job])
}

// Sent implements request.Unsent. A comment that was added meanwhile stays.
func (m *marks) Sent(job int, sent []api.Remark) error {
	if len(sent) == 0 {
		return nil
	}
	return m.change(func(file *marksFile) {
		file.Unsent[job] = slices.DeleteFunc(slices.Clone(file.Unsent[job]), func(r api.Remark) bool { return slices.Contains(sent, r) })
	})
}

func (m *marks) keep(remark api.Remark) error {
	return m.change(func(file *marksFile) {
		if kept := file.Unsent[remark.Job]; !slices.Contains(kept, remark) {
			file.Unsent[remark.Job] = append(slices.Clip(kept), remark)
		}
	})
}
