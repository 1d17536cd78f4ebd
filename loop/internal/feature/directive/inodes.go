package directive

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/sys/phrase"
	"taskwarden/loop/internal/sys/xdg"
)

// StateDir is at-agent's folder, which holds the list of inodes and the saved reports.
func StateDir() (string, error) {
	state, err := xdg.StateHome()
	if err != nil {
		return "", api.Errorf(api.ExitUsage, "neither HOME nor XDG_STATE_HOME is set, so there is no place to save the report")
	}
	return filepath.Join(state, "at-agent"), nil
}

// inodeList is the file that editors append to, one number a line and without a lock.
type inodeList struct {
	path    string
	content []byte
	entries []inodeEntry
	// strays are the lines that hold no number.
	strays []api.Skipped
}

// inodeEntry is a number and the bytes that spell it.
type inodeEntry struct {
	number      uint64
	start, stop int
}

func readInodes(path string) (*inodeList, error) {
	content, _, err := readRegular(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot read %s: %w; mend or delete it, or use --discover=rg", path, cause(err))
	}
	return parseInodes(path, content), nil
}

func parseInodes(path string, content []byte) *inodeList {
	list, source := &inodeList{path: path, content: content}, splitLines(content)
	for i, l := range source.lines {
		text := strings.TrimSpace(source.text(i))
		if number, err := strconv.ParseUint(text, 10, 64); err == nil {
			list.entries = append(list.entries, inodeEntry{number, l.start, l.stop})
		} else if text != "" && list.strays == nil {
			list.strays = []api.Skipped{{File: path, Line: i + 1, Why: fmt.Sprintf("%q is not an inode number; the list takes one a line", phrase.Clip(text, 40))}}
		}
	}
	return list
}

func (l *inodeList) numbers() map[uint64]bool {
	numbers := map[uint64]bool{}
	for _, entry := range l.entries {
		numbers[entry.number] = true
	}
	return numbers
}

// update drops the used numbers from the entries that were read, and adds others.
// It blanks them where they stand, which cannot harm what an editor appends meanwhile.
func (l *inodeList) update(used map[uint64]bool, added []uint64) error {
	if len(used) == 0 {
		return nil
	}
	file, err := os.OpenFile(l.path, os.O_RDWR, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	now, err := io.ReadAll(file)
	if err != nil || !bytes.HasPrefix(now, l.content) {
		// Another program has rewritten it. A used entry that stays does no harm.
		return err
	}
	blanked, space := bytes.Clone(l.content), strings.Replace(formOf(l.content).lf, "\n", " ", 1)
	for _, entry := range l.entries {
		if used[entry.number] {
			copy(blanked[entry.start:entry.stop], strings.Repeat(space, entry.stop-entry.start))
		}
	}
	if _, err := file.WriteAt(blanked, 0); err != nil {
		return err
	}
	for _, number := range added {
		if err := appendTo(l.path, fmt.Sprintf("\n%d\n", number)); err != nil {
			return err
		}
	}
	return compact(file)
}

func appendTo(path, text string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}

// compact drops blank lines under a lease. The kernel grants one only while nobody
// else has the file open, and makes whoever opens it wait until it is closed.
// Without a lease the blanks stay for the next time.
func compact(file *os.File) error {
	if _, err := unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_WRLCK); err != nil {
		return nil
	}
	defer func() { _, _ = unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_UNLCK) }()
	content, err := io.ReadAll(io.NewSectionReader(file, 0, 2*maxFile))
	if err != nil {
		return err
	}
	source := splitLines(content)
	var kept []byte
	for i := range source.lines {
		if text := strings.TrimSpace(source.text(i)); text != "" {
			kept = append(kept, text+"\n"...)
		}
	}
	// With the padding, the list is whole between the two calls too.
	padding := bytes.Repeat([]byte("\n"), max(len(content)-len(kept), 0))
	if _, err := file.WriteAt(append(kept, padding...), 0); err != nil {
		return err
	}
	return file.Truncate(int64(len(kept)))
}
