package manifest

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// The largest files that are read.
const (
	maxManifest = 64 << 20
	maxSpec     = 1 << 20
	maxLock     = 64 << 10
)

// Init creates an empty manifest in the repository at top, unless it has one.
func Init(top string) error {
	path := filepath.Join(top, Path)
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	if err := create(path, fmt.Appendf(nil, empty, timeValue(time.Now()))); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

func readFile(path string, limit int64) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a file", path)
	case info.Size() > limit:
		return nil, fmt.Errorf("%s is larger than the limit of %d KiB", path, limit>>10)
	}
	return os.ReadFile(path)
}

// draftSuffix marks a file that is being written.
const draftSuffix = ".taskwarden-new"

// create makes a file that does not exist yet, and that nobody sees half-written.
func create(path string, content []byte) error {
	draft := path + draftSuffix
	_ = os.Remove(draft) // one left by a crash may be a link to the file itself
	defer os.Remove(draft)
	if err := os.WriteFile(draft, content, 0o666); err != nil {
		return err
	}
	err := os.Link(draft, path)
	if err == nil || errors.Is(err, fs.ErrExist) {
		return err
	}
	// Some file systems have no hard links.
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}

// replace swaps a file's content atomically, if at the last moment allow has no
// objection. It keeps the file's mode, and writes through a symbolic link.
func replace(path string, content []byte, allow func() error) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	mode := fs.FileMode(0o600)
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode().Perm()
	}
	draft := path + draftSuffix
	_ = os.Remove(draft)
	file, err := os.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Chmod(mode), file.Sync(), file.Close()); err == nil {
		err = allow()
	}
	if err == nil {
		err = os.Rename(draft, path)
	}
	if err != nil {
		_ = os.Remove(draft)
	}
	return err
}
