// Package mirror stands in for the user's checkout on a worker's machine, so that package local
// works there as it does at home. Describe runs at the supervisor, and Mirror at the worker.
//
// A mirror has the checked-out commit with its history and tags, the ignore rules, the hooks, the
// instructions for agents and the files of workspace.copy. It has no other branch, no stash and
// no credential of git's. It lasts between runs, until Discard.
package mirror

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"taskwarden/loop/internal/project"
	"taskwarden/loop/internal/repo"
	"taskwarden/loop/internal/repo/git"
	"taskwarden/loop/internal/sys/atomicfile"
	"taskwarden/loop/internal/sys/fileio"
	"taskwarden/loop/internal/sys/fspath"
	"taskwarden/loop/internal/sys/proc"
	"taskwarden/loop/internal/sys/xdg"
)

// Origin says whose mirror it is.
type Origin struct {
	// ID differs for each repository and worker. Name is the checkout's folder, which tools take for the project's name.
	ID, Name     string
	ObjectFormat string
	// Shallow is the repository's file of that name.
	Shallow []byte
}

// Stock is what a mirror has already.
type Stock struct {
	// Roots are commits and trees, each with all that it leads to.
	Roots        []string
	Head, Digest string
}

// Mirror is safe for concurrent use, also by several processes.
type Mirror struct {
	*project.Home
	dir string
	// inUse stays locked until this process ends.
	inUse *os.File

	mu   sync.Mutex
	kept map[string]int
}

// record says how a mirror was last furnished.
type record struct {
	Head, Digest string
	Files        []string
}

const (
	// layout is a part of the folder's path, so that another version starts afresh.
	layout     = "workers-v1"
	keptPrefix = "refs/taskwarden/has/"
	// keptOfAKind bounds the commits, and the trees, that a later link is told of.
	keptOfAKind = 8
)

// claim locks a mirror's place, which need not exist.
func claim(origin Origin, how int) (*Mirror, error) {
	state, err := xdg.StateHome()
	if err != nil {
		return nil, errors.New("neither HOME nor XDG_STATE_HOME is set there, so there is no place for workspaces")
	}
	if !filepath.IsLocal(origin.ID) || filepath.Clean(origin.ID) == "." || !filepath.IsLocal(origin.Name) {
		return nil, fmt.Errorf("%q and %q are not names of folders", origin.ID, origin.Name)
	}
	m := &Mirror{dir: filepath.Join(state, "taskwarden", layout, origin.ID), kept: map[string]int{}}
	if err = os.MkdirAll(filepath.Dir(m.dir), 0o700); err == nil {
		m.inUse, err = fileio.Lock(m.dir+".lock", os.O_CREATE, how)
	}
	return m, err
}

// Discard removes a mirror with its workspaces, unless a process has it open.
func Discard(origin Origin) error {
	m, err := claim(origin, syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return errors.New("another `taskwarden worker` there is using it")
	} else if err != nil {
		return err
	}
	defer m.inUse.Close()
	// Without its checkout's place, what a kill leaves of it is not taken for a mirror.
	if err := os.Rename(filepath.Join(m.dir, "checkout"), filepath.Join(m.dir, "discarded-"+rand.Text())); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return proc.RemoveAll(m.dir)
}

// Open makes the mirror if need be.
func Open(ctx context.Context, origin Origin) (*Mirror, Stock, error) {
	m, err := claim(origin, syscall.LOCK_SH)
	if err != nil {
		return nil, Stock{}, err
	}
	if err := os.MkdirAll(filepath.Join(m.dir, "state"), 0o700); err != nil {
		return nil, Stock{}, err
	}
	m.dir = fspath.Real(m.dir)
	lock, err := m.lock()
	if err != nil {
		return nil, Stock{}, err
	}
	defer lock.Close()
	top := filepath.Join(m.dir, "checkout", origin.Name)
	known := fspath.Lexists(filepath.Join(top, ".git", "taskwarden", "logs"))
	if !known {
		_ = os.Remove(m.recordFile())
		g := git.Command{Dir: m.dir}.Setenv("GIT_DEFAULT_REF_FORMAT=files")
		if err := g.Do(ctx, "init", "--quiet", "--template=", "--object-format="+origin.ObjectFormat, top); err != nil {
			return nil, Stock{}, err
		}
	}
	r, err := repo.Open(ctx, top)
	if err != nil {
		return nil, Stock{}, err
	}
	m.Home = &project.Home{Repo: r, Top: r.Top, StateDir: filepath.Join(m.dir, "state")}
	for _, dir := range []string{filepath.Join(r.GitDir, keptPrefix), m.Path("keepers"), m.Path("logs")} {
		err = errors.Join(err, os.MkdirAll(dir, 0o700))
	}
	// A history that has been deepened since would be taken for whole, so nothing counts as known then.
	shallow := filepath.Join(r.GitDir, "shallow")
	if !bytes.Equal(fileio.Read(shallow, maxFiles), origin.Shallow) {
		known, err = false, errors.Join(err, r.Forget(ctx, "has"), os.MkdirAll(filepath.Join(r.GitDir, keptPrefix), 0o700), os.RemoveAll(shallow))
		if len(origin.Shallow) > 0 {
			err = errors.Join(err, atomicfile.Write(shallow, origin.Shallow, 0o600))
		}
	}
	if err != nil || !known {
		return m, Stock{}, err
	}
	_ = r.Git().Config("gc.auto=6700", "gc.autoDetach=false", "core.hooksPath=/dev/null").Do(ctx, "gc", "--auto", "--quiet") // It only saves room.
	roots, err := r.Git().Line(ctx, "for-each-ref", "--format=%(objectname)", keptPrefix)
	last := m.record()
	return m, Stock{Roots: strings.Fields(roots + " " + last.Head), Head: last.Head, Digest: last.Digest}, err
}

func (m *Mirror) lock() (*os.File, error) {
	return fileio.Lock(filepath.Join(m.dir, "lock"), os.O_CREATE, syscall.LOCK_EX)
}

func (m *Mirror) recordFile() string { return filepath.Join(m.dir, "furnished.json") }

// record takes a damaged file for none, since the supervisor then sends everything again.
func (m *Mirror) record() (last record) {
	if json.Unmarshal(fileio.Read(m.recordFile(), maxFiles), &last) != nil {
		return record{}
	}
	return last
}

// Keep notes that the mirror has all of a commit or a tree, in place of an older one of that kind.
func (m *Mirror) Keep(kind, hash string) error {
	if err := git.CheckHashes(hash); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.kept[kind]++
	// Every order brings some, and a process for each would cost more than the pack.
	dir, draft := filepath.Join(m.Repo.GitDir, keptPrefix), m.Path(fmt.Sprint("ref-", os.Getpid()))
	return errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(draft, []byte(hash+"\n"), 0o600), os.Rename(draft, filepath.Join(dir, fmt.Sprint(kind, "-", m.kept[kind]%keptOfAKind))))
}

// Furnish makes the mirror look like the checkout, whose objects it must have.
func (m *Mirror) Furnish(ctx context.Context, c Checkout) error {
	lock, err := m.lock()
	if err != nil {
		return err
	}
	defer lock.Close()
	now := m.record()
	if now.Head != c.Head {
		g := m.Repo.Git().Config("core.hooksPath=/dev/null")
		_ = os.Remove(filepath.Join(m.Repo.GitDir, "index.lock")) // We have the only writer's lock.
		if err := errors.Join(git.CheckHashes(c.Head), g.Do(ctx, "read-tree", "--reset", "-u", "--end-of-options", c.Head)); err != nil {
			return err
		}
		if err := atomicfile.Write(filepath.Join(m.Repo.GitDir, "HEAD"), []byte(c.Head+"\n"), 0o600); err != nil {
			return err
		}
	}
	if c.Extras != nil {
		if now.Files, err = m.writeExtras(ctx, *c.Extras, now.Files); err != nil {
			return err
		}
		now.Digest = c.Digest
	}
	now.Head = c.Head
	content, _ := json.Marshal(now)
	return atomicfile.Write(m.recordFile(), content, 0o600)
}

// writeExtras removes the earlier files that are no longer sent, which may be secrets.
func (m *Mirror) writeExtras(ctx context.Context, extras Extras, earlier []string) (names []string, err error) {
	top, err := os.OpenRoot(m.Top)
	if err != nil {
		return nil, err
	}
	defer top.Close()
	for _, file := range extras.Files {
		names = append(names, file.Name)
		mode := fs.FileMode(0o644)
		if file.Executable {
			mode = 0o755
		}
		// A hook that runs meanwhile must not find its file missing.
		draft := file.Name + ".taskwarden-new"
		if file.Link == "" {
			err = errors.Join(err, fileio.Replace(top, draft, bytes.NewReader(file.Content), mode))
		} else {
			up := strings.Repeat("../", strings.Count(file.Name, "/"))
			err = errors.Join(err, top.MkdirAll(filepath.Dir(draft), 0o777), top.RemoveAll(draft), top.Symlink(up+file.Link, draft))
		}
		err = errors.Join(err, top.Rename(draft, file.Name))
	}
	slices.Sort(names)
	for _, name := range repo.Without(earlier, names) {
		_ = top.Remove(name)
	}
	config := []git.Setting{{Key: "core.repositoryformatversion", Value: "0"}}
	if format := m.Repo.ObjectFormat; format != "sha1" {
		config = []git.Setting{{Key: "core.repositoryformatversion", Value: "1"}, {Key: "extensions.objectformat", Value: format}}
	}
	// The hooks and the rules of the worker's own user have no say.
	config = append(config, git.Setting{Key: "gc.auto", Value: "0"}, git.Setting{Key: "core.hookspath", Value: ".git/hooks"},
		git.Setting{Key: "core.excludesfile", Value: os.DevNull}, git.Setting{Key: "core.attributesfile", Value: os.DevNull}, git.Setting{Key: "core.autocrlf", Value: "false"})
	err = errors.Join(err, atomicfile.Write(filepath.Join(m.Repo.GitDir, "config"), []byte(git.ConfigText(append(config, extras.Config...))), 0o600))
	if err != nil {
		return names, err
	}
	return names, m.setTags(ctx, extras.Tags)
}

// setTags also deletes those that the user has deleted, first, since v1 would be in the way of v1/final.
func (m *Mirror) setTags(ctx context.Context, tags []Tag) error {
	had, err := m.Repo.Git().Line(ctx, "for-each-ref", "--format=%(refname)", "refs/tags")
	var deletions, updates []byte
	wanted := map[string]bool{}
	for _, tag := range tags {
		wanted[tag.Name], updates = true, fmt.Appendf(updates, "update %s %s\n", tag.Name, tag.Hash)
	}
	for name := range strings.SplitSeq(had, "\n") {
		if name != "" && !wanted[name] {
			deletions = fmt.Appendf(deletions, "delete %s\n", name)
		}
	}
	for _, orders := range [][]byte{deletions, updates} {
		if err == nil && orders != nil {
			err = m.Repo.UpdateRefs(ctx, orders)
		}
	}
	return err
}
