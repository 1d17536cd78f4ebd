package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"taskwarden/taskw"
	"taskwarden/taskw/textfile"
)

// maxForm bounds an edited plan, in bytes.
const maxForm = 2 << 20

const formHeading = `# Change, add or remove [[task]] tables, then save and quit. Nothing is added until you accept.
# depends takes the ids in this file, and the UUIDs or manifest ids of tasks in the queue.

`

type form struct {
	Tasks []Draft `toml:"task"`
}

// draftsOf undoes buildTasks. The ids count from 1, as the plan is shown.
func draftsOf(tasks []taskw.Task) (drafts []Draft) {
	ids := map[string]ID{}
	for i, t := range tasks {
		ids[t.UUID] = ID(strconv.Itoa(i + 1))
	}
	for _, t := range tasks {
		d := Draft{
			ID: ids[t.UUID], Description: t.Description, Gate: t.Has(taskw.TagGate), Priority: t.Priority, Files: t.Files, Criteria: t.Criteria, Details: t.Spec,
			Tags: slices.DeleteFunc(slices.Clone(t.Tags), func(tag string) bool { return tag == taskw.TagAgent || tag == taskw.TagGate }),
		}
		for _, uuid := range t.Depends {
			d.Depends = append(d.Depends, cmp.Or(ids[uuid], ID(uuid)))
		}
		for _, note := range t.Annotations {
			if list, ok := strings.CutPrefix(note.Text, referencesLabel); ok {
				d.References = strings.Split(list, ", ")
			}
		}
		drafts = append(drafts, d)
	}
	return drafts
}

// formOf writes a plan as TOML for the user's editor.
func formOf(tasks []taskw.Task) ([]byte, error) {
	text, err := toml.Marshal(form{draftsOf(tasks)})
	return append([]byte(formHeading), text...), err
}

// fromForm reads what the editor saved.
func fromForm(content []byte) ([]Draft, error) {
	if len(content) > maxForm {
		return nil, fmt.Errorf("it is over %d MiB", maxForm>>20)
	}
	text, err := textfile.Plain(content)
	if err != nil {
		return nil, err
	}
	var saved form
	err = toml.NewDecoder(strings.NewReader(text)).DisallowUnknownFields().Decode(&saved)
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		line, _ := unknown.Errors[0].Position()
		return nil, fmt.Errorf("line %d: unknown key %q", line, strings.Join(unknown.Errors[0].Key(), "."))
	}
	if broken, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := broken.Position()
		why := strings.TrimPrefix(broken.Error(), "toml: ")
		if strings.HasPrefix(why, "cannot decode") {
			why = `wrong kind of value; ids and texts go in quotes, lists are written ["a", "b"], and gate is true or false`
		}
		return nil, fmt.Errorf("line %d: %s", line, why)
	}
	if err == nil && len(saved.Tasks) == 0 {
		err = errors.New("it has no [[task]] left; to discard the plan, drop it")
	}
	return saved.Tasks, err
}
