package manifest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"taskwarden/taskw/jsonedit"
	"taskwarden/taskw/textfile"
)

// document is a manifest, split as far as its tasks.
type document struct {
	options Options
	// content is the file as it was read, and text that decoded.
	content    []byte
	text       string
	head, foot string // around the root object
	root       jsonedit.List
	tasks      jsonedit.List
	// tasksOffset is where the list of tasks starts in text.
	tasksOffset int
	priorities  []string
	// places holds the places in tasks of each id; more than one is a mistake.
	places map[string][]int
	// lineStarts are the offsets of text's lines, once one has been asked for.
	lineStarts []int

	schema *schema
	// conceded is the set of concessions with which the last new entry fitted the schema.
	conceded uint
	// newSpecs are the specs that new entries name, by their file.
	newSpecs map[string][]byte
	overlay  *overlay
}

func parse(content []byte, options Options) (*document, error) {
	text, err := textfile.Exact(content)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", Path, err)
	}
	d := &document{options: options, content: content, text: text}
	const space = " \t\r\n"
	start := len(d.text) - len(strings.TrimLeft(d.text, space))
	body := strings.TrimRight(d.text[start:], space)
	d.head, d.foot = d.text[:start], d.text[start+len(body):]
	if data := []byte(body); !json.Valid(data) {
		return nil, d.syntaxError(json.Unmarshal(data, new(json.RawMessage)))
	}
	d.root, _ = jsonedit.Value(body).Object()
	var ok bool
	if d.tasks, ok = d.root.Get("tasks").Array(); !ok {
		return nil, fmt.Errorf(`%s: it has no list of tasks; a manifest reads {"version": "1.0.0", "tasks": […]}`, d.place(start))
	}
	d.tasksOffset = start + d.root.Items[d.root.Index("tasks")].Offset
	if d.priorities, _ = texts(d.root.Get("priorityOrder")); len(d.priorities) == 0 {
		d.priorities = []string{"P0", "P1", "P2", "P3"}
	}
	d.places = make(map[string][]int, len(d.tasks.Items))
	for i := range d.tasks.Items {
		if id := d.entry(i).text("id"); id != "" {
			d.places[id] = append(d.places[id], i)
		}
	}
	return d, nil
}

func (d *document) syntaxError(err error) error {
	offset := len(d.head)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		offset += max(int(syntax.Offset)-1, 0)
	}
	line := d.text[strings.LastIndexByte(d.text[:offset], '\n')+1 : offset]
	if strings.HasPrefix(d.text[offset:], "<<<<<<<") {
		err = errors.New("a merge conflict is not resolved")
	}
	return fmt.Errorf("%s:%d: %w; mend the file, which is left as it is", d.place(offset), utf8.RuneCountInString(line)+1, err)
}

// place names the line of an offset in the text as it was read.
func (d *document) place(offset int) string {
	if d.lineStarts == nil {
		at := 0
		for line := range strings.Lines(d.text + "\n") {
			d.lineStarts, at = append(d.lineStarts, at), at+len(line)
		}
	}
	line, _ := slices.BinarySearch(d.lineStarts, offset+1)
	return fmt.Sprintf("%s:%d", Path, line)
}

// placeOf names the line of a task's field, or of the task if it lacks the field.
func (d *document) placeOf(i int, key string) string {
	offset := d.tasksOffset + d.tasks.Items[i].Offset
	if e := d.entry(i); e.Index(key) >= 0 {
		offset += e.Items[e.Index(key)].Offset
	}
	return d.place(offset)
}

func (d *document) entry(i int) *entry {
	fields, _ := d.tasks.Items[i].Value.Object()
	return &entry{fields, d.indent()}
}

// indent is one level of the file's indentation.
func (d *document) indent() string { return strings.TrimLeft(d.root.Break(), "\r\n") }

// find returns the place of the first task with this id, or -1.
func (d *document) find(id string) int {
	if places := d.places[id]; len(places) > 0 {
		return places[0]
	}
	return -1
}

// insert adds a task at a place.
func (d *document) insert(at int, id string, task jsonedit.Value) {
	first := len(d.tasks.Items) == 0
	if d.tasks.Insert(at, "", task); first {
		d.tasks.Spread(d.root.Break(), d.indent())
	}
	if at < len(d.tasks.Items)-1 {
		for _, places := range d.places {
			for i := range places {
				if places[i] >= at {
					places[i]++
				}
			}
		}
	}
	d.places[id] = []int{at}
}

// taskBreak is the line break and indentation before a new task.
func (d *document) taskBreak() string {
	if len(d.tasks.Items) > 0 {
		return d.tasks.Break()
	}
	return d.root.Break() + d.indent()
}

// withLineEnds gives a value from another copy of the manifest the line ends of this one.
func (d *document) withLineEnds(value jsonedit.Value) jsonedit.Value {
	end := cmp.Or(strings.TrimRight(d.root.Break(), " \t"), "\n")
	return jsonedit.Value(strings.NewReplacer("\r\n", end, "\n", end).Replace(string(value)))
}

// joined returns the text with all edits.
func (d *document) joined() string {
	d.root.Set("tasks", d.tasks.Value())
	return d.head + string(d.root.Value()) + d.foot
}

func (d *document) bytes() []byte { return textfile.Encode(d.joined(), d.content) }
