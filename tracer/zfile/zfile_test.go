package zfile_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"

	"taskwarden/e2e/need"
	"taskwarden/tracer/zfile"
)

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func read(path string) ([]byte, error) {
	file, err := zfile.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, 64<<20))
}

func create(tb testing.TB) (*zfile.Writer, string) {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), "data.zst")
	w, err := zfile.Create(path)
	must(tb, err)
	return w, path
}

func compressed(tb testing.TB, data []byte) []byte {
	tb.Helper()
	w, path := create(tb)
	_, err := w.Write(data)
	must(tb, errors.Join(err, w.Close()))
	stored, err := os.ReadFile(path)
	must(tb, err)
	return stored
}

func readBytes(tb testing.TB, stored []byte) ([]byte, error) {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), "data.zst")
	must(tb, os.WriteFile(path, stored, 0o600))
	return read(path)
}

func lines(size int) []byte {
	random := rand.New(rand.NewPCG(1, 2))
	var data []byte
	for len(data) < size {
		data = fmt.Appendf(data, "line %d\n", random.IntN(1e6))
	}
	return data[:size]
}

func TestWhatIsWrittenReadsBack(t *testing.T) {
	for _, data := range [][]byte{nil, lines(1), lines(64 << 10), lines(3 << 20), make([]byte, 20<<20)} {
		if got, err := readBytes(t, compressed(t, data)); err != nil || !bytes.Equal(got, data) {
			t.Errorf("%d bytes read back as %d, %v", len(data), len(got), err)
		}
	}
}

func TestWritesArriveWithoutClose(t *testing.T) {
	w, path := create(t)
	defer w.Close()
	var written []byte
	for _, part := range [][]byte{[]byte("first\n"), make([]byte, 1<<20), lines(200 << 10)} {
		_, err := w.Write(part)
		must(t, err)
		written = append(written, part...)
		need.Eventually(t, "the flush", func() bool {
			got, err := read(path)
			must(t, err)
			return bytes.Equal(got, written)
		})
	}
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the file is not private: %v, %v", info.Mode(), err)
	}
}

func TestCutFileGivesItsBeginning(t *testing.T) {
	data := lines(1 << 20)
	stored, longest := compressed(t, data), 0
	for _, size := range []int{0, 1, 4, 5, 9, len(stored) / 3, len(stored) / 2, len(stored) - 1} {
		got, err := readBytes(t, stored[:size])
		if err != nil || !bytes.HasPrefix(data, got) || len(got) < longest {
			t.Errorf("cut at %d: %d bytes, %v", size, len(got), err)
		}
		longest = len(got)
	}
	if longest < len(data)-128<<10 {
		t.Errorf("one missing byte cost %d", len(data)-longest)
	}
}

func TestJoinedFilesReadAsOne(t *testing.T) {
	for _, size := range []int{0, 10, 128 << 10, 700_000} {
		data := lines(size)
		got, err := readBytes(t, bytes.Repeat(compressed(t, data), 3))
		if err != nil || !bytes.Equal(got, bytes.Repeat(data, 3)) {
			t.Errorf("three of %d bytes: got %d, %v", size, len(got), err)
		}
	}
}

func TestZerosAfterTheFrameEndTheReading(t *testing.T) {
	got, err := readBytes(t, append(compressed(t, []byte("whole")), make([]byte, 1<<20)...))
	if string(got) != "whole" || err != nil && !errors.Is(err, zfile.ErrFormat) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestBadFilesAreToldApart(t *testing.T) {
	for _, stored := range []string{"plain text", "x", "\x28\xb5\x2f\xfd\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff"} {
		if _, err := readBytes(t, []byte(stored)); !errors.Is(err, zfile.ErrFormat) {
			t.Errorf("%q: %v", stored, err)
		}
	}
	if _, err := read(filepath.Join(t.TempDir(), "none")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file: %v", err)
	}
	if _, err := read(t.TempDir()); !errors.Is(err, syscall.EISDIR) {
		t.Errorf("a folder: %v", err)
	}
}

func TestFullDiskIsReported(t *testing.T) {
	for _, size := range []int{10, 1 << 20} {
		w, err := zfile.Create("/dev/full")
		must(t, err)
		_, _ = w.Write(lines(size))
		if err := w.Close(); !errors.Is(err, syscall.ENOSPC) {
			t.Errorf("%d bytes: %v", size, err)
		}
	}
}

func TestConcurrentWritesStayWholeAndEndAtClose(t *testing.T) {
	w, path := create(t)
	var writers sync.WaitGroup
	for range 4 {
		writers.Go(func() {
			for range 5000 {
				fmt.Fprintln(w, "a whole line")
			}
		})
	}
	writers.Wait()
	must(t, w.Close())
	if _, err := w.Write([]byte("late")); !errors.Is(err, fs.ErrClosed) {
		t.Errorf("a write after Close: %v", err)
	}
	if got, err := read(path); err != nil || !bytes.Equal(got, bytes.Repeat([]byte("a whole line\n"), 20_000)) {
		t.Errorf("read %d bytes, %v", len(got), err)
	}
}

func FuzzOpen(f *testing.F) {
	f.Add(compressed(f, lines(500)))
	f.Add([]byte("\x28\xb5\x2f\xfd"))
	f.Fuzz(func(t *testing.T, stored []byte) {
		if _, err := readBytes(t, stored); err != nil && !errors.Is(err, zfile.ErrFormat) {
			t.Errorf("an error that callers cannot tell from a failing disk: %v", err)
		}
	})
}
