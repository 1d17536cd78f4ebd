package repo

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/storage/filesystem"

	"taskwarden/loop/internal/repo/git"
	"taskwarden/loop/internal/sys/fspath"
)

const (
	modeFolder    = "40000"
	ModeFile      = "100644"
	ModeProgram   = "100755"
	ModeSubmodule = "160000"
)

// Entry is what a tree has under one name. The zero entry is nothing.
type Entry struct{ Mode, Hash string }

// subtree is e's hash if it is a folder.
func (e Entry) subtree() string {
	if e.Mode == modeFolder {
		return e.Hash
	}
	return ""
}

// Leaf is e unless it is a folder.
func (e Entry) Leaf() Entry {
	if e.Mode == modeFolder {
		return Entry{}
	}
	return e
}

// folder is one level of a tree. go-git's own type knows only SHA-1.
type folder map[string]Entry

// record is an entry of a tree as git stores it, with the hash in bytes. Most of those that are read
// are only compared, which needs no folder.
type record struct{ mode, name, hash string }

func (r record) entry() Entry {
	return Entry{strings.Clone(strings.TrimLeft(r.mode, "0")), hex.EncodeToString([]byte(r.hash))}
}

func parseRecords(data string, hashSize int) ([]record, error) {
	records := make([]record, 0, strings.Count(data, "\x00"))
	for data != "" {
		head, rest, _ := strings.Cut(data, "\x00")
		mode, name, ok := strings.Cut(head, " ")
		if !ok || len(rest) < hashSize {
			return nil, errors.New("a tree is damaged; run git fsck")
		}
		records, data = append(records, record{mode, name, rest[:hashSize]}), rest[hashSize:]
	}
	return records, nil
}

// folderOf copies the texts, so that a name which is kept does not keep its whole tree in memory.
func folderOf(records []record) folder {
	f := make(folder, len(records))
	for _, r := range records {
		f[strings.Clone(r.name)] = r.entry()
	}
	return f
}

func (f folder) encode() []byte {
	// git sorts a folder as if its name ended in a slash.
	key := func(name string) string {
		if f[name].Mode == modeFolder {
			return name + "/"
		}
		return name
	}
	var data []byte
	for _, name := range slices.SortedFunc(maps.Keys(f), func(a, b string) int { return strings.Compare(key(a), key(b)) }) {
		data, _ = hex.AppendDecode(fmt.Appendf(data, "%s %s\x00", f[name].Mode, name), []byte(f[name].Hash))
	}
	return data
}

// readFolder reads a tree or a commit's tree. "" is an empty one.
func (r *Repo) readFolder(ctx context.Context, tree string) (folder, error) {
	records, err := r.readRecords(ctx, tree)
	return folderOf(records), err
}

func (r *Repo) readRecords(ctx context.Context, tree string) ([]record, error) {
	if tree == "" {
		return nil, nil
	}
	if err := git.CheckHashes(tree); err != nil {
		return nil, err
	}
	found, err := r.Objects.Contents(ctx, tree)
	switch {
	case err != nil:
		return nil, err
	case found.Kind == "commit":
		return r.readRecords(ctx, ParseCommit(found.Data).Tree)
	case found.Kind != "tree":
		return nil, fmt.Errorf("%s is a %s, not a tree", tree, found.Kind)
	}
	return parseRecords(string(found.Data), len(tree)/2)
}

// Lookup returns what a tree or a commit has at a path, or the zero Entry.
func (r *Repo) Lookup(ctx context.Context, tree, file string) (Entry, error) {
	found := Entry{modeFolder, tree}
	for name := range strings.SplitSeq(path.Clean(file), "/") {
		records, err := r.readRecords(ctx, found.subtree())
		if err != nil {
			return Entry{}, err
		}
		found = folderOf(slices.DeleteFunc(records, func(other record) bool { return other.name != name }))[name]
	}
	return found, nil
}

// ReadFile reads a file, as git stores it, from a tree or a commit. The error
// may be fs.ErrNotExist or ErrTooLarge.
func (r *Repo) ReadFile(ctx context.Context, tree, path string) ([]byte, error) {
	found, err := r.Lookup(ctx, tree, path)
	if err != nil {
		return nil, err
	}
	if found.Leaf().Hash == "" || found.Mode == ModeSubmodule {
		return nil, &fs.PathError{Op: "read", Path: path, Err: fs.ErrNotExist}
	}
	blob, err := r.Objects.Contents(ctx, found.Hash)
	if err != nil {
		return nil, &fs.PathError{Op: "read", Path: path, Err: err}
	}
	return blob.Data, nil
}

// WithFile returns tree with a file added or replaced. The content goes through
// git's filters and line-end rules, as with git add.
func (r *Repo) WithFile(ctx context.Context, tree, path string, content []byte) (string, error) {
	old, err := r.Lookup(ctx, tree, path)
	if err != nil {
		return "", err
	}
	file := Entry{Mode: ModeFile}
	if old.Mode == ModeProgram {
		file.Mode = ModeProgram
	}
	s, err := r.Settings(ctx)
	if err != nil {
		return "", err
	}
	file.Hash, err = s.WithUsersFilters(r.Git()).Config("core.safecrlf=false").Input(content).Line(ctx, "hash-object", "-w", "--stdin", "--path="+path)
	if err != nil {
		return "", err
	}
	return r.withEntry(ctx, tree, path, file)
}

// WithFileFrom returns tree with path, a file or a folder, as it is in other.
// If other lacks it, so does the result.
func (r *Repo) WithFileFrom(ctx context.Context, tree, path, other string) (string, error) {
	wanted, err := r.Lookup(ctx, other, path)
	if err != nil {
		return "", err
	}
	return r.withEntry(ctx, tree, path, wanted)
}

func (r *Repo) withEntry(ctx context.Context, tree, file string, wanted Entry) (string, error) {
	file = path.Clean(file)
	names := strings.Split(file, "/")
	if !fs.ValidPath(strings.ToValidUTF8(file, "?")) || file == "." || strings.Contains(file, "\x00") ||
		slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, ".git") }) {
		return "", fmt.Errorf("%q is not a path inside the repository", file)
	}
	if old, err := r.Lookup(ctx, tree, file); err != nil || old == wanted {
		return tree, err
	}
	top, err := r.replace(ctx, tree, names, wanted)
	if err != nil {
		return "", err
	}
	return r.store(ctx, plumbing.TreeObject, top.encode())
}

func (r *Repo) replace(ctx context.Context, tree string, names []string, wanted Entry) (folder, error) {
	f, err := r.readFolder(ctx, tree)
	if err != nil {
		return nil, err
	}
	if len(names) > 1 {
		inner, err := r.replace(ctx, f[names[0]].subtree(), names[1:], wanted)
		if err != nil {
			return nil, err
		}
		if wanted = (Entry{}); len(inner) > 0 {
			wanted.Mode = modeFolder
			if wanted.Hash, err = r.store(ctx, plumbing.TreeObject, inner.encode()); err != nil {
				return nil, err
			}
		}
	}
	if f[names[0]] = wanted; wanted == (Entry{}) {
		delete(f, names[0])
	}
	return f, nil
}

// store writes an object, with go-git wherever it does that as git would.
func (r *Repo) store(ctx context.Context, kind plumbing.ObjectType, data []byte) (string, error) {
	s, err := r.Settings(ctx)
	if err != nil {
		return "", err
	}
	if r.ObjectFormat != "sha1" || s.Enabled("core.sharedrepository") {
		return r.Git().Input(data).Line(ctx, "hash-object", "-w", "--stdin", "-t", kind.String())
	}
	var encoded plumbing.MemoryObject
	encoded.SetType(kind)
	_, _ = encoded.Write(data)
	storage := filesystem.NewStorage(osfs.New(r.CommonDir), cache.NewObjectLRU(0))
	hash, err := storage.SetEncodedObject(&encoded)
	for tries := 1; tries < git.GcTries && errors.Is(err, fs.ErrNotExist) && fspath.Lexists(r.CommonDir); tries++ {
		hash, err = storage.SetEncodedObject(&encoded)
	}
	if err != nil {
		return "", fmt.Errorf("write a %s to %s: %w", kind, r.CommonDir, err)
	}
	return hash.String(), nil
}
