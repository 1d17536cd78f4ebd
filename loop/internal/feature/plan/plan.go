package plan

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// maxTasks bounds a plan.
const maxTasks = 500

// ID names a draft within its plan, or a task of the queue.
type ID string

// UnmarshalJSON also takes a number, as models like to count.
func (id *ID) UnmarshalJSON(data []byte) error {
	var number json.Number
	if json.Unmarshal(data, &number) == nil {
		*id = ID(number)
		return nil
	}
	return json.Unmarshal(data, (*string)(id))
}

// Draft is a task as its author wrote it.
type Draft struct {
	ID          ID       `json:"id" toml:"id"`
	Description string   `json:"description" toml:"description"`
	Tags        []string `json:"tags" toml:"tags"`
	Depends     []ID     `json:"depends" toml:"depends"`
	Gate        bool     `json:"gate" toml:"gate"`
	Priority    string   `json:"priority,omitempty" toml:"priority"`
	Files       []string `json:"files" toml:"files"`
	References  []string `json:"references" toml:"references"`
	Criteria    []string `json:"criteria" toml:"criteria,multiline"`
	Details     string   `json:"details" toml:"details,multiline"`

	// line is its place in a checklist.
	line int
	// key is an id that stays the same when the item is reworded.
	key string
}

// fromBlock reads an agent's plan block. Its notes may explain an empty plan.
func fromBlock(block []byte) (drafts []Draft, notes string, err error) {
	var body struct {
		Tasks json.RawMessage
		Notes string
	}
	if err := json.Unmarshal(block, &body); err != nil {
		return nil, "", plainly(err)
	}
	if body.Tasks == nil || string(body.Tasks) == "null" {
		return nil, "", errors.New(`it has no list of "tasks"`)
	}
	drafts, err = fromList(body.Tasks)
	return drafts, body.Notes, err
}

// fromList reads a JSON list of tasks. An unknown field is refused, since
// passing over "dependencies" would lose the order of the work.
func fromList(list []byte) (drafts []Draft, err error) {
	decoder := json.NewDecoder(bytes.NewReader(list))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&drafts); err != nil {
		return nil, fmt.Errorf("%w; give a list of objects with id, description, details, files, references, criteria, tags, depends and gate", plainly(err))
	}
	return drafts, nil
}

func plainly(err error) error {
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%q must not be a JSON %s", cmp.Or(wrong.Field, "tasks"), wrong.Value)
	}
	return errors.New(strings.TrimPrefix(err.Error(), "json: "))
}
