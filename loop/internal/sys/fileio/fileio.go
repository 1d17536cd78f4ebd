// Package fileio reads, replaces and locks files that other processes may change meanwhile.
package fileio

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// ReadStart returns at most limit bytes of a regular file, and nil for anything else.
func ReadStart(path string, limit int64) []byte {
	// Even opening a named pipe has effects: a password manager may be waiting to feed it.
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	return readStart(os.OpenFile, path, limit)
}

// ReadStartIn is ReadStart for a folder that no link may lead out of.
func ReadStartIn(root *os.Root, name string, limit int64) []byte {
	return readStart(root.OpenFile, name, limit)
}

func readStart(open func(string, int, fs.FileMode) (*os.File, error), name string, limit int64) []byte {
	file, err := open(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return nil
	}
	content := bytes.NewBuffer(make([]byte, 0, min(info.Size(), limit)+bytes.MinRead))
	if _, err := content.ReadFrom(io.LimitReader(file, limit)); err != nil {
		return nil
	}
	return content.Bytes()
}

// Read returns all of a regular file of at most limit bytes, and nil for anything else.
func Read(path string, limit int64) []byte {
	if info, err := os.Stat(path); err != nil || info.Size() > limit {
		return nil
	}
	return ReadStart(path, limit)
}

// Same reports whether two regular files hold the same bytes. Files of over 256 MiB are taken to differ.
func Same(a, b string) bool {
	const limit = 256 << 20
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	if firstErr != nil || secondErr != nil || first.Size() != second.Size() {
		return false
	}
	one, other := Read(a, limit), Read(b, limit)
	return one != nil && other != nil && bytes.Equal(one, other)
}

// Lock opens a file or a folder with flag, and takes flock's lock on it. Closing the file releases that.
func Lock(path string, flag, how int) (*os.File, error) {
	file, err := os.OpenFile(path, flag, 0o600)
	if err != nil {
		return nil, err
	}
	for err = syscall.EINTR; errors.Is(err, syscall.EINTR); {
		err = syscall.Flock(int(file.Fd()), how)
	}
	if err != nil {
		file.Close()
		return nil, &fs.PathError{Op: "lock", Path: path, Err: err}
	}
	return file, nil
}

// Replace puts content in the place of whatever has the name, and never writes through a link. It makes the folders above.
func Replace(dir *os.Root, name string, content io.Reader, mode fs.FileMode) error {
	if err := errors.Join(dir.MkdirAll(filepath.Dir(name), 0o777), dir.RemoveAll(name)); err != nil {
		return err
	}
	// A process that forks meanwhile would hold a program open, which then could not start.
	if mode&0o111 != 0 {
		syscall.ForkLock.RLock()
		defer syscall.ForkLock.RUnlock()
	}
	file, err := dir.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}

// Copy is Replace with a regular file's content and its time. Paths start at the two folders, and no link leads out of those.
func Copy(fromDir, from, toDir, to string) error {
	sources, err := os.OpenRoot(fromDir)
	if err != nil {
		return err
	}
	defer sources.Close()
	source, err := sources.OpenFile(from, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return &fs.PathError{Op: "read", Path: source.Name(), Err: fs.ErrInvalid}
	}
	targets, err := os.OpenRoot(toDir)
	if err != nil {
		return err
	}
	defer targets.Close()
	return errors.Join(Replace(targets, to, source, 0o666), targets.Chtimes(to, time.Time{}, info.ModTime()))
}
