package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"strings"

	"taskwarden/taskw"
	"taskwarden/taskw/jsonedit"
)

const journalVersion = 1

// journal is what we know of the manifest's tasks and keep out of the manifest.
// It is written under the manifest's lock.
type journal struct {
	Version int               `json:"version"`
	Tasks   map[string]memory `json:"tasks"`
	changed bool
}

// memory is the journal's part on one task.
type memory struct {
	// Created is the entry as we added it, and Fields what we have written to it
	// since. Both are kept until the task lands.
	Created jsonedit.Value     `json:"created,omitempty"`
	Fields  map[string]written `json:"fields,omitempty"`
	// Notes are the supervisor's own annotations, which go here while Landed is set,
	// and any for which the manifest's schema has no room.
	Landed bool               `json:"landed,omitempty"`
	Notes  []taskw.Annotation `json:"notes,omitempty"`
}

// written is a field before and after an unbroken series of our edits.
type written struct {
	Was jsonedit.Value `json:"was"`
	Is  jsonedit.Value `json:"is"`
}

func readJournal(path string) (*journal, error) {
	book := &journal{Version: journalVersion}
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return book, nil
	}
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(content, book); err != nil {
		return nil, fmt.Errorf("%s is damaged: %w; remove it, which forgets only taskwarden's annotations on landed tasks", path, err)
	}
	if book.Version != journalVersion {
		return nil, fmt.Errorf("%s has version %d, which needs a newer taskwarden", path, book.Version)
	}
	return book, nil
}

func (j *journal) put(id string, memo memory) {
	if reflect.DeepEqual(j.Tasks[id], memo) {
		return
	}
	if j.Tasks == nil {
		j.Tasks = map[string]memory{}
	}
	j.Tasks[id], j.changed = memo, true
}

func (j *journal) save(path string) error {
	if !j.changed {
		return nil
	}
	return saveJSON(path, j)
}

func saveJSON[T any](path string, value *T) error {
	content, err := json.Marshal(value)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return replace(path, content, func() error { return nil })
}

// remember notes the fields that an edit of ours has changed.
func (m *memory) remember(before, after *entry) {
	fields := map[string]written{}
	maps.Copy(fields, m.Fields)
	for _, key := range []string{"title", "priority", "dependencies", "tags", "taskwarden", "annotations"} {
		was, is := before.carried(key), after.carried(key)
		if was == is {
			continue
		}
		if earlier, ok := fields[key]; ok && earlier.Is == was {
			was = earlier.Was
		}
		fields[key], m.Fields = written{was, is}, fields
	}
}

// carried returns a field as a commit would hold it.
func (e *entry) carried(key string) jsonedit.Value {
	if key == "annotations" {
		return e.annotationsValue(func(note taskw.Annotation) bool { return !note.Own() })
	}
	return e.Get(key)
}

// sameValue overlooks line ends, which git may convert between a checkout and a commit.
func sameValue(a, b jsonedit.Value) bool {
	return strings.ReplaceAll(string(a), "\r", "") == strings.ReplaceAll(string(b), "\r", "")
}
