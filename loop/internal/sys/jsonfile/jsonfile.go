// Package jsonfile keeps a small record in a private JSON file, whose "version" member names its format.
package jsonfile

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"taskwarden/loop/internal/sys/atomicfile"
	"taskwarden/loop/internal/sys/fileio"
)

// Read fails with these for what a file holds.
var (
	ErrNewer   = errors.New("it was written by a newer taskwarden")
	ErrDamaged = errors.New("it is damaged")
)

// Read returns the zero record if the file is missing, and with any error.
func Read[T any](path string, version int) (T, error) {
	var record, zero T
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return zero, nil
	} else if err != nil {
		return zero, err
	}
	// The version is read apart, as a newer format need not fit the record.
	var head struct{ Version int }
	err = cmp.Or(json.Unmarshal(content, &head), json.Unmarshal(content, &record))
	switch {
	case head.Version > version:
		return zero, ErrNewer
	case err != nil:
		return zero, fmt.Errorf("%w: %w", ErrDamaged, err)
	case head.Version != version:
		return zero, fmt.Errorf("%w: its version is not %d", ErrDamaged, version)
	}
	return record, nil
}

// Write replaces the file atomically.
func Write[T any](path string, record T) error {
	content, err := json.MarshalIndent(record, "", "\t")
	if err != nil {
		return err
	}
	return atomicfile.Write(path, append(content, '\n'), 0o600)
}

// Update writes the record that changed returns. It locks the folder meanwhile, so
// that no other process's Update comes between a Read in changed and the write.
func Update[T any](path string, changed func() (T, error)) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	folder, err := fileio.Lock(filepath.Dir(path), os.O_RDONLY, syscall.LOCK_EX)
	if err != nil {
		return err
	}
	defer folder.Close()
	record, err := changed()
	if err != nil {
		return err
	}
	return Write(path, record)
}
