package repo

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"taskwarden/loop/internal/repo/git"
	"taskwarden/loop/internal/sys/fileio"
	"taskwarden/loop/internal/sys/fspath"
	"taskwarden/loop/internal/sys/lazy"
)

// Browser reads a tree or a commit as a file system, without checking it out.
// It follows no links, and shows a submodule as an irregular file. A file of any
// size is streamed. It is not safe for concurrent use.
type Browser struct {
	ctx     context.Context
	repo    *Repo
	top     string
	folders map[string]folder
	// listings are by the folder's hash, like folders. Each glob lists the same ones again.
	listings map[string][]fs.DirEntry
	fault    error
}

// Browse opens a tree or a commit for as long as ctx lasts.
func (r *Repo) Browse(ctx context.Context, tree string) *Browser {
	return &Browser{ctx: ctx, repo: r, top: tree, folders: map[string]folder{}, listings: map[string][]fs.DirEntry{}}
}

// Err returns the first failure of git. Ask at the end, so that a file which
// could not be read is never taken for one that is not there.
func (b *Browser) Err() error { return b.fault }

func (b *Browser) failed(err error) error {
	if b.fault == nil {
		b.fault = err
	}
	return err
}

func (b *Browser) folder(hash string) (folder, error) {
	if f, known := b.folders[hash]; known {
		return f, nil
	}
	f, err := b.repo.readFolder(b.ctx, hash)
	if err == nil {
		b.folders[hash] = f
	}
	return f, b.failed(err)
}

func (b *Browser) find(name string) (treeFile, error) {
	found := Entry{modeFolder, b.top}
	for part := range strings.SplitSeq(name, "/") {
		if name == "." {
			break
		}
		f, err := b.folder(found.subtree())
		if err != nil {
			return treeFile{}, err
		}
		if found = f[part]; found == (Entry{}) {
			return treeFile{}, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
		}
	}
	return treeFile{browser: b, name: path.Base(name), entry: found}, nil
}

// Stat describes a file, or a link itself.
func (b *Browser) Stat(name string) (fs.FileInfo, error) { return b.find(name) }

// Lstat is Stat.
func (b *Browser) Lstat(name string) (fs.FileInfo, error) { return b.find(name) }

// ReadLink returns where a link points.
func (b *Browser) ReadLink(name string) (string, error) {
	file, err := b.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	target, err := io.ReadAll(io.LimitReader(file, 1<<16))
	return string(target), err
}

// ReadDir lists a folder, sorted.
func (b *Browser) ReadDir(name string) ([]fs.DirEntry, error) {
	dir, err := b.find(name)
	if err != nil {
		return nil, err
	}
	hash := dir.entry.subtree()
	f, err := b.folder(hash)
	if b.listings[hash] == nil {
		for _, name := range slices.Sorted(maps.Keys(f)) {
			b.listings[hash] = append(b.listings[hash], fs.FileInfoToDirEntry(treeFile{browser: b, name: name, entry: f[name]}))
		}
	}
	return slices.Clone(b.listings[hash]), err
}

// streamFrom is the size from which a file gets a git process of its own.
const streamFrom = 1 << 20

// lfsPointer is what Git LFS stores in place of a file.
var lfsPointer = lazy.Regexp(`\Aversion \S+/spec/v1\noid sha256:([0-9a-f]{2})([0-9a-f]{2})([0-9a-f]{60})\nsize \d+\n\z`)

// Open reads a file as git stores it, or as Git LFS does if its store has it.
func (b *Browser) Open(name string) (fs.File, error) {
	file, err := b.find(name)
	if err != nil {
		return nil, err
	}
	if file.entry.Mode == modeFolder || file.entry.Mode == ModeSubmodule {
		return openFile{file, io.NopCloser(strings.NewReader(""))}, nil
	}
	if file.Size() >= streamFrom {
		content, err := b.stream(file.entry.Hash)
		return openFile{file, content}, b.failed(err)
	}
	blob, err := b.repo.Objects.Contents(b.ctx, file.entry.Hash)
	if m := lfsPointer().FindStringSubmatch(string(blob.Data[:min(len(blob.Data), 512)])); m != nil {
		if stored, err := os.Open(filepath.Join(b.repo.CommonDir, "lfs", "objects", m[1], m[2], m[1]+m[2]+m[3])); err == nil {
			return openFile{file, stored}, nil
		}
	}
	return openFile{file, io.NopCloser(bytes.NewReader(blob.Data))}, b.failed(err)
}

// stream ends git when the reader is closed.
func (b *Browser) stream(hash string) (io.ReadCloser, error) {
	// These keep git itself from holding a large file in memory.
	cmd := b.repo.Git().Config("core.bigFileThreshold=1m", "core.packedGitLimit=64m", "core.packedGitWindowSize=16m").Cmd(b.ctx, "cat-file", "blob", hash)
	content, feed := io.Pipe()
	var stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = feed, &stderr
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		err := cmd.Wait()
		feed.CloseWithError(git.Failure(b.ctx, "cat-file", stderr.Bytes(), err))
	}()
	return content, nil
}

// treeFile is an entry as an fs.FileInfo.
type treeFile struct {
	browser *Browser
	name    string
	entry   Entry
}

func (f treeFile) Name() string       { return f.name }
func (f treeFile) IsDir() bool        { return f.entry.Mode == modeFolder }
func (f treeFile) ModTime() time.Time { return time.Time{} }
func (f treeFile) Sys() any           { return nil }

func (f treeFile) Mode() fs.FileMode {
	switch f.entry.Mode {
	case modeFolder:
		return fs.ModeDir | 0o755
	case ModeProgram:
		return 0o755
	case ModeSubmodule:
		return fs.ModeIrregular
	case "120000":
		return fs.ModeSymlink | 0o777
	}
	return 0o644
}

func (f treeFile) Size() int64 {
	if f.entry.Mode == modeFolder || f.entry.Mode == ModeSubmodule {
		return 0
	}
	blob, err := f.browser.repo.Objects.Info(f.browser.ctx, f.entry.Hash)
	_ = f.browser.failed(err)
	return int64(blob.Size)
}

type openFile struct {
	info treeFile
	io.ReadCloser
}

func (f openFile) Stat() (fs.FileInfo, error) { return f.info, nil }

func (f openFile) Read(p []byte) (int, error) {
	n, err := f.ReadCloser.Read(p)
	if !errors.Is(err, io.EOF) {
		_ = f.info.browser.failed(err)
	}
	return n, err
}

// Automation is what the user's git runs by itself in their checkout.
type Automation struct {
	// Commands are the text of their hooks, and each setting that could be a command.
	Commands []string
	// Paths are the folders of hooks and the included settings that lie in the checkout, relative to it.
	Paths []string
}

// notACommand matches the settings that git runs only when asked, or never.
var notACommand = lazy.Regexp(`^(include|includeif|user|alias|branch|remote|safe|color|submodule)\.`)

// Automation reads the user's git settings and hooks as they are now.
func (r *Repo) Automation(ctx context.Context) (a Automation, err error) {
	s, err := r.Settings(ctx)
	if err != nil {
		return a, err
	}
	hooks := fspath.Real(s.HooksDir)
	if _, set := s.Values["core.hookspath"]; set {
		// Only git knows all the ways to spell a path there.
		if hooks, err = r.Git().Line(ctx, "rev-parse", "--path-format=absolute", "--git-path", "hooks"); err != nil {
			return a, err
		}
	}
	inCheckout := func(file string) {
		real, _ := filepath.EvalSymlinks(file)
		for _, file := range []string{file, real} {
			if name, inside := strings.CutPrefix(file, r.Top+"/"); inside && !strings.HasPrefix(name, ".git/") && !slices.Contains(a.Paths, name) {
				a.Paths = append(a.Paths, name)
			}
		}
	}
	command := func(text string) { a.Commands = append(a.Commands, strings.ReplaceAll(text, r.Top+"/", "./")) }
	for _, file := range s.Includes {
		inCheckout(file)
	}
	for _, e := range s.All {
		if e.Key == "core.hookspath" {
			inCheckout(filepath.Clean(fspath.Expand(r.Top, e.Value)))
		} else if !notACommand().MatchString(e.Key) {
			command(strings.TrimPrefix(e.Value, "!"))
		}
	}
	inCheckout(hooks)
	listed, _ := os.ReadDir(hooks)
	for _, hook := range listed {
		if file := filepath.Join(hooks, hook.Name()); fspath.IsProgram(file) && filepath.Ext(file) != ".sample" {
			inCheckout(file)
			command(string(fileio.Read(file, streamFrom)))
		}
	}
	return a, nil
}
