package directive

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// maxFile is the size of the largest file that is read.
const maxFile = 32 << 20

var (
	errChanged  = errors.New("it changed after it was read; run this again")
	errTooLarge = fmt.Errorf("it is larger than %d MiB", maxFile>>20)
	errSpecial  = errors.New("it is not a regular file")
	errReadOnly = errors.New("it is read-only; make it writable to have its directives taken")
)

// File is one of the user's files, as it was read.
type File struct {
	*Source
	// Name is for the report, and Path has no symbolic links.
	Name, Path string
	// Taken are the directives to remove: all of them, unless Batch.Leave was called.
	Taken []Found

	stat unix.Stat_t
}

func readRegular(path string) (content []byte, stat unix.Stat_t, err error) {
	// A named pipe must not block, and a device must not be opened at all.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, stat, errSpecial
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, stat, err
	}
	defer file.Close()
	if err := unix.Fstat(int(file.Fd()), &stat); err != nil {
		return nil, stat, err
	}
	if stat.Size > maxFile {
		return nil, stat, errTooLarge
	}
	content, err = io.ReadAll(file)
	return content, stat, err
}

func readFile(name, path string) (f *File, err error) {
	f = &File{Name: name}
	if f.Path, err = filepath.EvalSymlinks(path); err != nil {
		return f, err
	}
	var content []byte
	if content, f.stat, err = readRegular(f.Path); err != nil {
		return f, err
	}
	if f.Source, err = parseSource(content); err != nil {
		return f, err
	}
	// Root may write anything, but the mode still says what the user wants.
	if f.Taken = f.Found; len(f.Found) > 0 && (f.stat.Mode&0o222 == 0 || unix.Access(f.Path, unix.W_OK) != nil) {
		return f, errReadOnly
	}
	return f, nil
}

// cause drops the path from an error, for a message that names the file itself.
func cause(err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return failed.Err
	}
	return err
}

// isAt reports whether path holds this very file, as it was read.
func (f *File) isAt(path string) bool {
	content, now, err := readRegular(path)
	was := f.stat
	return err == nil && now.Ino == was.Ino && now.Mode == was.Mode && now.Nlink == was.Nlink && bytes.Equal(content, f.Content)
}

// errInPlace says that no new file can stand in for the old one.
var errInPlace = errors.New("the file cannot be replaced")

// replace puts a new file with the same owner, mode and attributes in the old one's place.
func (f *File) replace(content []byte) error {
	if f.stat.Nlink > 1 {
		return errInPlace
	}
	twin, err := os.CreateTemp(filepath.Dir(f.Path), ".at-agent-*~")
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist) {
		return errInPlace
	} else if err != nil {
		return err
	}
	defer os.Remove(twin.Name())
	defer twin.Close()
	if _, err := twin.Write(content); err != nil {
		return err
	}
	// The owner goes first, because changing it clears the set-id bits.
	fd := int(twin.Fd())
	if twin.Chown(int(f.stat.Uid), int(f.stat.Gid)) != nil || copyAttributes(f.Path, fd) != nil || unix.Fchmod(fd, f.stat.Mode&0o7777) != nil {
		return errInPlace
	}
	if err := errors.Join(twin.Sync(), twin.Close()); err != nil {
		return err
	}
	if !f.isAt(f.Path) {
		return errChanged
	}
	// Swapping keeps the old file at hand, so that a save in this very moment can be put back.
	swap := func() error {
		return unix.Renameat2(unix.AT_FDCWD, twin.Name(), unix.AT_FDCWD, f.Path, unix.RENAME_EXCHANGE)
	}
	switch err := swap(); {
	case errors.Is(err, unix.EBUSY) || errors.Is(err, unix.EXDEV) || errors.Is(err, unix.EPERM):
		return errInPlace
	case errors.Is(err, unix.ENOENT):
		return errChanged
	case err != nil:
		return os.Rename(twin.Name(), f.Path)
	case !f.isAt(twin.Name()):
		return errors.Join(errChanged, swap())
	}
	return nil
}

// copyAttributes carries over extended attributes, which hold ACLs and security labels.
func copyAttributes(from string, to int) error {
	// The new file may have inherited its folder's ACL.
	_ = unix.Fremovexattr(to, "system.posix_acl_access")
	buffer := make([]byte, 64<<10)
	n, err := unix.Listxattr(from, buffer)
	if errors.Is(err, unix.ENOTSUP) {
		return nil
	} else if err != nil {
		return err
	}
	for _, name := range strings.FieldsFunc(string(buffer[:n]), func(r rune) bool { return r == 0 }) {
		if n, err = unix.Getxattr(from, name, buffer); err == nil {
			err = unix.Fsetxattr(to, name, buffer[:n], 0)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// overwrite writes into the file itself.
func (f *File) overwrite(content []byte) error {
	file, err := os.OpenFile(f.Path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	if !f.isAt(f.Path) {
		return errChanged
	}
	if _, err := file.Write(content); err != nil {
		return err
	}
	return errors.Join(file.Truncate(int64(len(content))), file.Sync())
}
