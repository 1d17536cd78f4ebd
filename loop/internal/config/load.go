package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"taskwarden/loop/api"
)

// The project's two files, at the top of the checkout.
const (
	SharedFile = ".taskwarden.toml"
	LocalFile  = ".taskwarden.local.toml"
)

const maxFileSize = 1 << 20

// UserFile returns the path of the settings for all of the user's projects.
func UserFile() string {
	if path := os.Getenv("TASKWARDEN_CONFIG"); path != "" {
		return path
	}
	home, _ := os.UserHomeDir()
	return filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "taskwarden", "config.toml")
}

// Load reads the settings of the checkout at top. tracked reports whether git tracks a file there.
func Load(top string, tracked func(name string) bool) (*Config, error) {
	c := defaults()
	for _, path := range []string{UserFile(), filepath.Join(top, SharedFile), filepath.Join(top, LocalFile)} {
		content, err := read(path)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
			continue
		}
		if err == nil {
			name := filepath.Base(path)
			err = c.merge(path, content, name != SharedFile && (name != LocalFile || !tracked(name)))
		}
		if err != nil {
			return nil, api.Errorf(api.ExitUsage, "%v", err)
		}
	}
	if c.Checks == nil {
		c.Checks = DetectChecks(top)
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
	content, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxFileSize+1))
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	if len(content) > maxFileSize {
		return nil, fmt.Errorf("%s is over 1 MiB, which is the limit for settings; move long notes to a file that they name", path)
	}
	return bytes.ReplaceAll(bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n")), nil
}

// merge lays a file over the settings so far. own says that only the user can have written it.
func (c *Config) merge(path string, content []byte, own bool) error {
	var file Config
	if err := decode(content, &file); err != nil {
		return explain(path, content, err)
	}
	// Decoding reuses a list's memory, which would mix two files' entries.
	before := *c
	clearListsSetIn(c, &file)
	if err := decode(content, c); err != nil {
		return explain(path, content, err)
	}
	if !own {
		for _, key := range c.withhold(&file, &before) {
			c.Warnings = append(c.Warnings, fmt.Sprintf("%s in %s is ignored: it counts only in an untracked %s or in %s", key, filepath.Base(path), LocalFile, UserFile()))
		}
	}
	if err := c.validate(); err != nil {
		return fmt.Errorf("%s%s: %w", path, lineOf(content, err), err)
	}
	return nil
}

func decode(content []byte, into *Config) error {
	return toml.NewDecoder(bytes.NewReader(content)).DisallowUnknownFields().Decode(into)
}

func explain(path string, content []byte, err error) error {
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		line, _ := unknown.Errors[0].Position()
		return fmt.Errorf("%s:%d: unknown key %q; docs/config.md lists the keys", path, line, strings.Join(unknown.Errors[0].Key(), "."))
	}
	if broken, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := broken.Position()
		return fmt.Errorf("%s:%d: %s\n%s", path, line, plainly(broken.Error()), broken.String())
	}
	// The decoder gives no place for a bare number that a value type refuses.
	value, _, _ := strings.Cut(strings.TrimPrefix(plainly(err.Error()), `"`), `"`)
	return fmt.Errorf("%s%s: %s", path, lineMatching(content, `=[ \t]*`+regexp.QuoteMeta(value)), plainly(err.Error()))
}

var goType = regexp.MustCompile(`^cannot decode TOML (.+?) into .*?(?:of type )?(\S+)$`)

// plainly rewords the decoder's talk of Go types.
func plainly(message string) string {
	message = strings.TrimPrefix(message, "toml: ")
	match := goType.FindStringSubmatch(message)
	if match == nil {
		return message
	}
	wanted := "some text in quotes"
	switch kind := match[2]; {
	case strings.HasPrefix(kind, "[]"):
		wanted = `a list such as ["a", "b"]`
	case strings.HasPrefix(kind, "int"), strings.HasPrefix(kind, "float"):
		wanted = "a number"
	case kind == "bool":
		wanted = "true or false"
	}
	return fmt.Sprintf("this key takes %s, not this %s", wanted, match[1])
}

// lineOf finds the key that a complaint starts with, as ":LINE" or "".
func lineOf(content []byte, complaint error) string {
	key, _, _ := strings.Cut(complaint.Error(), " ")
	key = strings.TrimSuffix(key[strings.LastIndexByte(key, '.')+1:], ":")
	return lineMatching(content, `(?im)^[ \t]*(\w+\.)*`+regexp.QuoteMeta(key)+`[ \t]*=`)
}

func lineMatching(content []byte, pattern string) string {
	at := regexp.MustCompile(strings.ToValidUTF8(pattern, "")).FindIndex(content)
	if at == nil {
		return ""
	}
	return fmt.Sprintf(":%d", 1+bytes.Count(content[:at[0]], []byte("\n")))
}
