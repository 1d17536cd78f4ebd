// Package document reads JSON, YAML and TOML as one kind of value, and shell scripts, so that two
// versions of a file are compared by what they say and not by how they are laid out.
package document

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"
	"go.yaml.in/yaml/v3"
	"mvdan.cc/sh/v3/syntax"

	"taskwarden/taskw/textfile"
)

// MaxSize bounds a file that is read into memory.
const MaxSize = 4 << 20

// Read returns a file's text however an editor saved it. It reports false for a
// file that is missing or past MaxSize.
func Read(tree fs.FS, name string) (string, bool) {
	file, err := tree.Open(name)
	if err != nil {
		return "", false
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(textfile.Reader(file), MaxSize+1))
	if err != nil || len(content) > MaxSize {
		return "", false
	}
	return strings.ReplaceAll(string(content), "\r\n", "\n"), true
}

// Value is a scalar, a list or a table. The zero Value is nothing.
type Value struct {
	Text   string           `json:"t,omitempty"`
	List   []Value          `json:"l,omitempty"`
	Fields map[string]Value `json:"f,omitempty"`
}

// Parse reads text in the format that the file's name gives. It reports false for
// another format, and for text that is broken.
func Parse(name, text string) (Value, bool) {
	var decoded any
	var err error
	switch strings.ToLower(path.Ext(name)) {
	case ".json", ".jsonc", ".code-workspace":
		var plain []byte
		if plain, err = hujson.Standardize([]byte(text)); err == nil {
			err = json.Unmarshal(plain, &decoded)
		}
	case ".toml":
		err = toml.Unmarshal([]byte(text), &decoded)
	case ".yml", ".yaml":
		return parseYAML(text)
	default:
		return Value{}, false
	}
	return convert(decoded), err == nil
}

// parseYAML makes a list of a file with several documents.
func parseYAML(text string) (Value, bool) {
	var all Value
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var decoded any
		if err := decoder.Decode(&decoded); err != nil {
			if len(all.List) == 1 {
				all = all.List[0]
			}
			return all, errors.Is(err, io.EOF)
		}
		all.List = append(all.List, convert(decoded))
	}
}

func convert(decoded any) (v Value) {
	switch decoded := decoded.(type) {
	case nil:
	case []any:
		for _, item := range decoded {
			v.List = append(v.List, convert(item))
		}
	case map[string]any:
		v.Fields = convertTable(decoded)
	case map[any]any:
		v.Fields = convertTable(decoded)
	default:
		v.Text = fmt.Sprint(decoded)
	}
	return v
}

func convertTable[K comparable](table map[K]any) map[string]Value {
	fields := make(map[string]Value, len(table))
	for key, item := range table {
		fields[fmt.Sprint(key)] = convert(item)
	}
	return fields
}

// At goes down through tables.
func (v Value) At(keys ...string) Value {
	for _, key := range keys {
		v = v.Fields[key]
	}
	return v
}

// Keys lists a table's keys, sorted.
func (v Value) Keys() []string { return slices.Sorted(maps.Keys(v.Fields)) }

// Empty reports whether the value holds nothing.
func (v Value) Empty() bool { return v.Text == "" && len(v.List) == 0 && len(v.Fields) == 0 }

// String is the same for values that say the same, and "" for an empty one.
func (v Value) String() string {
	if v.Empty() {
		return ""
	}
	text, _ := json.Marshal(v)
	return string(text)
}

// All yields the value and everything in it, each with the key that it lies under.
func (v Value) All() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) { v.walk("", yield) }
}

func (v Value) walk(key string, yield func(string, Value) bool) bool {
	return yield(key, v) &&
		!slices.ContainsFunc(v.List, func(item Value) bool { return !item.walk(key, yield) }) &&
		!slices.ContainsFunc(v.Keys(), func(key string) bool { return !v.Fields[key].walk(key, yield) })
}

// Texts lists every scalar in the value.
func (v Value) Texts() (texts []string) {
	for _, item := range v.All() {
		if item.Text != "" {
			texts = append(texts, item.Text)
		}
	}
	return texts
}

// version matches only what could hardly be anything else, so that a threshold such as 90.5 is none.
var version = regexp.MustCompile(`(?:\bv?\d+(?:\.\d+){2,}|\bv\d+\.\d+|@[v^~]?\d+(?:\.\d+)*\b|(?i:version)\\?["']?\s*[:?]?[:= ]\s*(?:\{"t":)?\\?["']?v?\d+(?:\.\d+)*)` +
	`(?:-?(?:rc|beta|alpha)[.\d]*)?|@?\b[0-9a-f]{40}(?:[0-9a-f]{24})?\b`)

var address = regexp.MustCompile(`^\d+(\.\d+){3}$`)

// Unversioned blanks the version numbers and hashes in text, so that a bump leaves it the same.
func Unversioned(text string) string {
	return version.ReplaceAllStringFunc(text, func(found string) string {
		if address.MatchString(found) {
			return found
		}
		return "\x00"
	})
}

// ParseShell reads a shell script.
func ParseShell(text string) (*syntax.File, error) {
	return syntax.NewParser().Parse(strings.NewReader(text), "")
}

var printers = sync.Pool{New: func() any { return syntax.NewPrinter(syntax.Minify(true)) }}

// PrintShell leaves out comments and layout.
func PrintShell(node syntax.Node) string {
	printer := printers.Get().(*syntax.Printer)
	defer printers.Put(printer)
	var text strings.Builder
	_ = printer.Print(&text, node)
	return text.String()
}
