package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"taskwarden/taskw/internal/watch"
	"taskwarden/taskw/jsonedit"
	"taskwarden/taskw/textfile"
)

// schema is the JSON schema that a manifest names as "$schema".
type schema struct {
	name, stamp string
	// rules is nil if the schema is not a file here, or if err says why it cannot be used.
	rules *jsonschema.Resolved
	err   error
}

// schemaOf reads a schema only when it has changed. Nothing is fetched from the network.
func (q *Queue) schemaOf(d *document) *schema {
	name, _ := d.root.Get("$schema").Text()
	location := &url.URL{Scheme: "file", Path: q.path}
	location, err := location.Parse(name)
	if name == "" || err != nil || location.Scheme != "file" {
		q.schema.Store(&schema{})
		return &schema{}
	}
	s := &schema{name: name, stamp: watch.Stamp(location.Path)}
	if known := q.schema.Load(); known != nil && known.name == s.name && known.stamp == s.stamp {
		return known
	}
	switch root, err := loadSchema(location); {
	case err == nil:
		s.rules, s.err = root.Resolve(&jsonschema.ResolveOptions{BaseURI: location.String(), Loader: loadSchema})
	case !errors.Is(err, fs.ErrNotExist):
		s.err = err
	}
	q.schema.Store(s)
	return s
}

func loadSchema(location *url.URL) (*jsonschema.Schema, error) {
	if location.Scheme != "file" {
		return nil, fmt.Errorf("it refers to %s, which is not a file", location)
	}
	content, err := readFile(filepath.Clean(location.Path), maxSpec)
	if err != nil {
		return nil, err
	}
	text, err := textfile.Exact(content)
	if err != nil {
		return nil, err
	}
	var s jsonschema.Schema
	if err := json.Unmarshal([]byte(text), &s); err != nil {
		return nil, err
	}
	// The library knows two drafts, each by one spelling. The other drafts are close to one of them.
	if older := strings.Contains(s.Schema, "draft-0"); older {
		s.Schema = "http://json-schema.org/draft-07/schema#"
	} else {
		s.Schema = ""
	}
	return &s, nil
}

// breach says why the schema refuses the manifest with only these entries.
func (d *document) breach(entries ...*entry) error {
	tasks, root := jsonedit.Array(), jsonedit.Object()
	for _, e := range entries {
		tasks.Append("", e.Value())
	}
	for _, item := range d.root.Items {
		root.Append(item.Key, item.Value)
	}
	root.Set("tasks", tasks.Value())
	var instance any
	if err := json.Unmarshal([]byte(root.Value()), &instance); err != nil {
		return err
	}
	return d.schema.rules.Validate(instance)
}

// model returns one of the latest entries that the schema accepts, or nil.
func (d *document) model() *entry {
	const tried = 20
	for i := len(d.tasks.Items) - 1; i >= max(0, len(d.tasks.Items)-tried); i-- {
		if e := d.entry(i); d.breach(e) == nil {
			return e
		}
	}
	return nil
}
