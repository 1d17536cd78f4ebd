package transcript

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"taskwarden/loop/internal/sys/fileio"
	"taskwarden/tracer/zfile"
)

const (
	version = 1
	suffix  = ".jsonl.zst"
	// maxSegmentSize is more than a writer ever puts in one.
	maxSegmentSize = 4 * segmentSize
	cachedSegments = 3
)

// layout says where a transcript's entries are. Its slices are only appended to,
// so a copy stays true without a lock.
type layout struct {
	// firsts holds each segment's first index, in order.
	firsts []int
	// tail holds the last segment's lines.
	tail [][]byte
}

func (l layout) total() int {
	if len(l.firsts) == 0 {
		return 0
	}
	return l.firsts[len(l.firsts)-1] + len(l.tail)
}

// folder reads segments from the disk, and remembers the last few.
type folder struct {
	dir string

	mu     sync.Mutex
	recent []segment
}

type segment struct {
	first    int
	fileSize int64
	lines    [][]byte
}

func (f *folder) path(first int) string { return filepath.Join(f.dir, segmentName(first)) }

func segmentName(first int) string { return fmt.Sprintf("%010d%s", first, suffix) }

func (f *folder) scan() (layout, error) {
	files, err := os.ReadDir(f.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return layout{}, fmt.Errorf("read the transcript: %w", err)
	}
	var found layout
	for _, file := range files {
		first, err := strconv.ParseUint(strings.TrimSuffix(file.Name(), suffix), 10, 31)
		if err == nil && file.Name() == segmentName(int(first)) {
			found.firsts = append(found.firsts, int(first))
		}
	}
	if len(found.firsts) == 0 {
		return found, nil
	}
	found.tail, err = f.lines(found.firsts[len(found.firsts)-1])
	return found, err
}

// lines returns the entries of a segment, still encoded; none if it is gone.
func (f *folder) lines(first int) ([][]byte, error) {
	info, err := os.Stat(f.path(first))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read the transcript: %w", err)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, known := range f.recent {
		if known.first == first && known.fileSize == info.Size() {
			return known.lines, nil
		}
	}
	lines, err := f.readSegment(f.path(first))
	if err != nil {
		return nil, err
	}
	f.recent = slices.DeleteFunc(f.recent, func(s segment) bool { return s.first == first })
	f.recent = slices.Insert(f.recent[:min(len(f.recent), cachedSegments-1)], 0, segment{first, info.Size(), lines})
	return lines, nil
}

// readSegment gives a damaged or unfinished segment a last line that does not decode. The
// damage then shows, and the next writer does not take the file for an empty one.
func (f *folder) readSegment(path string) ([][]byte, error) {
	var data []byte
	growing := f.hasWriter()
	file, err := zfile.Open(path)
	if err == nil {
		defer file.Close()
		data, err = io.ReadAll(io.LimitReader(file, maxSegmentSize))
	}
	damaged := errors.Is(err, zfile.ErrFormat)
	if err != nil && !damaged {
		return nil, fmt.Errorf("read the transcript: %w", err)
	}
	lines, err := splitSegment(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if damaged || !growing && !zfile.Finished(path, len(data)) && !f.hasWriter() {
		lines = append(lines, nil)
	}
	return lines, nil
}

// claim marks the folder as being written, until the result is closed or its process dies.
func (f *folder) claim() (*os.File, error) {
	if err := os.MkdirAll(f.dir, 0o700); err != nil {
		return nil, err
	}
	return fileio.Lock(f.dir, os.O_RDONLY, unix.LOCK_SH)
}

func (f *folder) hasWriter() bool {
	dir, err := os.Open(f.dir)
	if err != nil {
		return false
	}
	defer dir.Close()
	return unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil
}

// splitSegment checks the header, and leaves out a line that a crash tore.
func splitSegment(data []byte) ([][]byte, error) {
	lines := slices.Collect(bytes.Lines(data[:bytes.LastIndexByte(data, '\n')+1]))
	if len(lines) == 0 {
		return nil, nil
	}
	var header struct {
		Version int `json:"transcript"`
	}
	if json.Unmarshal(lines[0], &header) != nil || header.Version < 1 {
		return [][]byte{nil}, nil
	}
	if header.Version > version {
		return nil, fmt.Errorf("the transcript has version %d, and this program reads up to version %d: upgrade taskwarden",
			header.Version, version)
	}
	return lines[1:], nil
}
