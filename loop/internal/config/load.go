package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/pelletier/go-toml/v2"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/textfile"
	"taskwarden/loop/internal/xdg"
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
	c := defaults()
	for _, path := range []string{userFile(), filepath.Join(top, SharedFile), filepath.Join(top, LocalFile)} {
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
		c.Checks = detectChecks(top)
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
	content, err := io.ReadAll(io.LimitReader(textfile.Reader(file), maxFileSize+1))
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
			c.Warnings = append(c.Warnings, fmt.Sprintf("%s in %s is ignored: it counts only in an untracked %s or in %s", key, filepath.Base(path), LocalFile, userFile()))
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
