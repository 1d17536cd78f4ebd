package directive

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/sys/atomicfile"
	"taskwarden/loop/internal/sys/fileio"
	"taskwarden/loop/internal/sys/fspath"
	"taskwarden/taskw/textfile"
)

// Batch is the directives of one call, from finding them to removing them.
type Batch struct {
	// Files are those with directives.
	Files []*File

	state string
	lock  *os.File
	// list is the editors' list of inodes, or nil if the files did not come from it. used marks the numbers that can leave it.
	list *inodeList
	used map[uint64]bool
	// harvest lacks only the directives.
	harvest api.Harvest
}

// Find reads the files that a query asks for, and names them as seen from dir.
// Unless it is a dry run, other batches wait until this one is closed.
func Find(ctx context.Context, tree Tree, dir string, query api.DirectiveQuery) (_ *Batch, err error) {
	b := &Batch{state: query.State, used: map[uint64]bool{}, harvest: api.Harvest{Version: api.Version}}
	if b.state == "" {
		if b.state, err = StateDir(); err != nil {
			return nil, err
		}
	}
	if !query.DryRun {
		if b.lock, err = lockFolder(b.state); err != nil {
			return nil, b.cannotSave(err)
		}
	}
	seen, err := b.discover(ctx, tree, dir, query)
	if err != nil {
		b.Close()
		return nil, err
	}
	type identity struct{ device, inode uint64 }
	read := map[identity]bool{}
	for _, s := range seen {
		if s.err != nil {
			b.skip(s.name, s.err)
			continue
		}
		f, err := readFile(s.name, from(dir, s.name))
		id := identity{f.stat.Dev, f.stat.Ino}
		switch {
		case read[id] && id.inode != 0:
		case err != nil:
			b.used[id.inode] = errors.Is(err, errBinary)
			b.skip(s.name, err)
		case len(f.Found) == 0:
			b.used[id.inode] = true
		default:
			b.Files, b.used[id.inode] = append(b.Files, f), false
			b.leaveUnsafe(f)
		}
		read[id] = true
	}
	return b, nil
}

// leaveUnsafe keeps in the file the directives whose removal would change the program, and those whose words could only be guessed at.
func (b *Batch) leaveUnsafe(f *File) {
	for i, harm := range f.harms(f.Name) {
		if found := f.Found[i]; harm != "" {
			b.Leave(f, found, fmt.Sprintf("%s: %q", harm, titleOf(found.Text)), false)
		} else if !utf8.ValidString(found.Text) {
			b.Leave(f, found, "it is "+textfile.ErrNotUnicode.Error(), false)
		}
	}
}

// withoutCopies drops our own backups and workspaces, which the tree may hold, and those of editors.
// An editor makes its backup by renaming, so a listed number may now be that of an older version.
func (b *Batch) withoutCopies(tree Tree, seen []sighting) []sighting {
	var ours fspath.Roots
	for _, folder := range []string{b.state, filepath.Join(filepath.Dir(b.state), "taskwarden")} {
		if folder, err := filepath.EvalSymlinks(folder); err == nil && !fspath.Within(tree.Top, folder) {
			ours = append(ours, folder)
		}
	}
	return slices.DeleteFunc(seen, func(s sighting) bool {
		path := filepath.Join(tree.Top, s.name)
		if stat := (unix.Stat_t{}); s.err == nil && editorsCopy(filepath.Base(path)) && unix.Lstat(path, &stat) == nil {
			b.used[stat.Ino] = true
			return true
		}
		return ours.Covers(path)
	})
}

// from does not clean the path, since ".." after a symbolic link is not what it seems.
func from(dir, name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return dir + "/" + name
}

// discover lists the files that a query asks for, named as seen from dir.
func (b *Batch) discover(ctx context.Context, tree Tree, dir string, query api.DirectiveQuery) (seen []sighting, err error) {
	switch query.Discover {
	case api.DiscoverArgs:
		return namedFiles(dir, query.Files)
	case api.DiscoverSearch:
		seen, err = tree.search(ctx)
	case api.DiscoverInodes:
		if b.list, err = readInodes(filepath.Join(b.state, "inodes")); err != nil {
			return nil, err
		}
		if b.harvest.Skipped = b.list.strays; len(b.list.entries) > 0 {
			seen, err = tree.withInodes(ctx, b.list.numbers())
		}
	default:
		return nil, api.Errorf(api.ExitUsage, "--discover takes inodes, rg or args, and not %q", query.Discover)
	}
	var wanted []sighting
	for _, s := range b.withoutCopies(tree, seen) {
		if path := filepath.Join(tree.Top, s.name); strings.HasPrefix(path, strings.TrimSuffix(query.Folder, "/")+"/") {
			s.name, _ = filepath.Rel(dir, path)
			wanted = append(wanted, s)
		}
	}
	return wanted, err
}

func namedFiles(dir string, names []string) (seen []sighting, err error) {
	for _, name := range names {
		switch info, err := os.Stat(from(dir, name)); {
		case errors.Is(err, os.ErrNotExist) || name == "":
			return nil, api.Errorf(api.ExitUsage, "there is no file %q, so nothing was changed", name)
		case err == nil && info.IsDir():
			return nil, api.Errorf(api.ExitUsage, "%s is a folder; name files, or search the whole tree with --discover=rg", name)
		}
		seen = append(seen, sighting{name: name})
	}
	return seen, nil
}

// lockFolder makes a folder, and waits until no other batch has it.
func lockFolder(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	return fileio.Lock(dir, os.O_RDONLY, unix.LOCK_EX)
}

// Close lets the next batch go ahead.
func (b *Batch) Close() {
	if b.lock != nil {
		b.lock.Close()
	}
}

func (b *Batch) cannotSave(err error) error {
	return fmt.Errorf("cannot save the report in %s, so no file was changed: %w; mend that, or set XDG_STATE_HOME", b.state, cause(err))
}

func (b *Batch) skip(name string, err error) {
	why := cause(err).Error()
	if _, system := errors.AsType[unix.Errno](err); system {
		why = "it cannot be read: " + why
	}
	b.harvest.Skipped = append(b.harvest.Skipped, api.Skipped{File: name, Why: why})
}

// Leave keeps a directive in its file, and notes why.
func (b *Batch) Leave(f *File, found Found, why string, foreign bool) {
	f.Taken = slices.DeleteFunc(slices.Clone(f.Taken), func(taken Found) bool { return taken == found })
	b.harvest.Skipped = append(b.harvest.Skipped, api.Skipped{File: f.Name, Line: found.first + 1, Why: why, Foreign: foreign})
}

// Directives describes the file's Taken, in the same order.
func (f *File) Directives() []api.Directive { return f.describe(f.Name, f.Taken) }

// Harvest reports the directives that are to be removed or, after Remove, that were.
func (b *Batch) Harvest() api.Harvest {
	harvest := b.harvest
	harvest.Directives = []api.Directive{}
	for _, f := range b.Files {
		harvest.Directives = append(harvest.Directives, f.Directives()...)
	}
	return harvest
}

// Save writes the report to the state folder, unless it is there or is empty.
func (b *Batch) Save() error {
	directives := b.Harvest().Directives
	if b.harvest.Saved != "" || len(directives) == 0 {
		return nil
	}
	path := filepath.Join(b.state, "reports", time.Now().UTC().Format("20060102T150405.000000Z")+".md")
	err := os.MkdirAll(filepath.Dir(path), 0o700)
	if err == nil {
		err = atomicfile.Write(path, []byte(Report(directives, true)), 0o600)
	}
	if err != nil {
		return b.cannotSave(err)
	}
	b.harvest.Saved = path
	return nil
}

// Remove saves the report, and then takes the directives out of the files. It
// fails only before any file has changed; a file that stays loses its Taken.
func (b *Batch) Remove() error {
	if err := b.Save(); err != nil {
		return err
	}
	var listAgain []uint64
	for _, f := range b.Files {
		if len(f.Taken) == 0 {
			continue
		}
		if err := b.rewrite(f); err != nil {
			b.harvest.Skipped = append(b.harvest.Skipped, api.Skipped{File: f.Name, Why: err.Error(), Failed: true})
			f.Taken = nil
			continue
		}
		b.used[f.stat.Ino] = true
		// What was left in a file must still be found, under its new number.
		if now := (unix.Stat_t{}); len(f.Taken) < len(f.Found) && unix.Stat(f.Path, &now) == nil {
			listAgain = append(listAgain, now.Ino)
		}
	}
	if b.list != nil {
		if err := b.list.update(b.used, listAgain); err != nil {
			b.harvest.Skipped = append(b.harvest.Skipped, api.Skipped{File: b.list.path, Why: "its used entries cannot be dropped: " + cause(err).Error()})
		}
	}
	return nil
}

func (b *Batch) rewrite(f *File) error {
	content := f.Without(f.Taken)
	if err := f.replace(content); !errors.Is(err, errInPlace) {
		return err
	}
	if !f.isAt(f.Path) {
		return errChanged
	}
	backup := fmt.Sprintf("%s.%d.bak", b.harvest.Saved, len(b.harvest.Backups)+1)
	if err := atomicfile.Write(backup, f.Content, 0o600); err != nil {
		return fmt.Errorf("it has to be written in place, and the backup failed: %w", err)
	}
	b.harvest.Backups = append(b.harvest.Backups, backup)
	err := f.overwrite(content)
	if err != nil && !errors.Is(err, errChanged) {
		return fmt.Errorf("%w; what it held is in %s", err, backup)
	}
	return err
}
