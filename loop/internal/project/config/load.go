package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/pelletier/go-toml/v2"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/project/detect"
	"taskwarden/loop/internal/sys/xdg"
	"taskwarden/taskw/textfile"
)

// The project's two files, at the top of the checkout.
const (
	SharedFile = ".taskwarden.toml"
	LocalFile  = ".taskwarden.local.toml"
)

const maxFileSize = 1 << 20

// userFile returns the path of the settings for all of the user's projects.
func userFile() string {
	if path := os.Getenv("TASKWARDEN_CONFIG"); path != "" {
		return path
	}
	return filepath.Join(xdg.ConfigHome(), "taskwarden", "config.toml")
}

// Load reads the settings of the checkout at top. tracked reports whether git tracks a file there.
func Load(top string, tracked func(name string) bool) (*Config, error) {
	// own has only the user's files, and c all of them.
	c, own, from := defaults(), defaults(), origins{}
	for i, path := range []string{userFile(), filepath.Join(top, SharedFile), filepath.Join(top, LocalFile)} {
		content, err := read(path)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
			continue
		}
		if err == nil {
			err = c.merge(path, content)
		}
		if err != nil {
			return nil, api.Errorf(api.ExitUsage, "%v", err)
		}
		mine := i == 0 || i == 2 && !tracked(LocalFile)
		if from.note(filepath.Base(path), content, mine); mine {
			_ = own.lay(content) // It has just been read without a fault.
		}
	}
	c.withhold(&own, from)
	c.OwnCommands = own.Commands()
	c.followWorkers(from["parallel"].chosen || from["parallel"].files != nil)
	if c.Checks == nil {
		for _, command := range detect.Checks(top) {
			c.Checks = append(c.Checks, Check{Run: command})
		}
		c.Detected = true
	}
	return &c, nil
}

// read returns a file's text as UTF-8, however an editor saved it.
func read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	if len(content) > maxFileSize {
		return nil, fmt.Errorf("%s is over 1 MiB, which is the limit for settings; move long notes to a file that they name", path)
	}
	text, err := textfile.Plain(content)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return []byte(text), nil
}

// merge lays a file over the settings so far, and says where it is wrong.
func (c *Config) merge(path string, content []byte) error {
	if err := c.lay(content); err != nil {
		return explain(path, content, err)
	}
	if err := c.validate(); err != nil {
		return fmt.Errorf("%s%s: %w", path, lineOf(content, err), err)
	}
	return nil
}

// addingLists gather the entries of all files. Any other list takes the place of an earlier one.
var addingLists = []string{"trust", "evidence.secrets", "evidence.allow", "evidence.gate", "evidence.stop"}

func (c *Config) lay(content []byte) error {
	var file Config
	if err := decode(content, &file); err != nil {
		return err
	}
	before := *c
	fields, was := c.fields(), before.fields()
	// Decoding reuses the memory of a list or a pointer, which would mix two files' values.
	for key, given := range file.fields() {
		if kind := given.Kind(); (kind == reflect.Slice || kind == reflect.Pointer) && !given.IsNil() {
			fields[key].SetZero()
		}
	}
	err := decode(content, c)
	for _, key := range addingLists {
		all, _ := reflect.TypeAssert[[]string](was[key])
		for _, entry := range fields[key].Seq2() {
			if !slices.Contains(all, entry.String()) {
				all = append(slices.Clip(all), entry.String())
			}
		}
		fields[key].Set(reflect.ValueOf(all))
	}
	return err
}

// fields has every setting by its full key, in lower case.
func (c *Config) fields() map[string]reflect.Value {
	fields := make(map[string]reflect.Value, len(fieldPaths()))
	for key, path := range fieldPaths() {
		fields[key] = reflect.ValueOf(c).Elem().FieldByIndex(path)
	}
	return fields
}

// fieldPaths says where in a Config each setting lies.
var fieldPaths = sync.OnceValue(func() map[string][]int {
	paths := map[string][]int{}
	var walk func(table reflect.Type, prefix string, above []int)
	walk = func(table reflect.Type, prefix string, above []int) {
		for field := range table.Fields() {
			switch key, path := strings.ToLower(field.Tag.Get("toml")), slices.Concat(above, field.Index); {
			case field.Anonymous:
				walk(field.Type, prefix, path)
			case key == "-" || !field.IsExported():
			case field.Type.Kind() == reflect.Struct && field.Type != reflect.TypeFor[Duration]():
				walk(field.Type, prefix+key+".", path)
			default:
				paths[prefix+key] = path
			}
		}
	}
	walk(reflect.TypeFor[Config](), "", nil)
	return paths
})

// maxKeys bounds a file's keys and tables. The decoder takes quadratic time over those that it does not know.
const maxKeys = 4000

func decode(content []byte, into *Config) error {
	if bytes.Count(content, []byte("="))+bytes.Count(content, []byte("[")) > maxKeys {
		return fmt.Errorf("it has over %d of the signs = and [, which is more than settings need; put long notes in a file that they name", maxKeys)
	}
	return toml.NewDecoder(bytes.NewReader(content)).DisallowUnknownFields().Decode(into)
}
