package repo

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"path"
	"slices"

	"golang.org/x/sys/unix"
)

const (
	watchedEvents = unix.IN_MODIFY | unix.IN_CLOSE_WRITE | unix.IN_ATTRIB | unix.IN_CREATE | unix.IN_DELETE |
		unix.IN_MOVED_FROM | unix.IN_MOVED_TO | unix.IN_ONLYDIR | unix.IN_DONT_FOLLOW
	// unaskedFolders is how many new folders are watched before git is asked which are ignored.
	unaskedFolders = 64
	maxMade        = 1000
)

// watcher proves that a workspace has not changed. The kernel queues an inotify
// event before the write that caused it returns, so an empty queue is proof.
// fsnotify hands events over later, from a goroutine, and cannot give it.
//
// A nil watcher, or one that ran into a limit, proves nothing.
type watcher struct {
	dir  string
	root os.FileInfo
	fd   int
	// folders are the watched ones by watch descriptor; the top is ".".
	folders map[int]string
	ignored map[string]bool
	// mayBeEmpty are the folders that were made, or lost a file.
	mayBeEmpty map[string]bool
	// made are the paths that have appeared since Ignored last looked.
	made    map[string]bool
	version version
	// stale calls for a new scan, and blind says that watching is of no use here.
	stale, blind bool
	buffer       []byte
}

// version counts the changes to any file, and those that may be to ignore rules.
type version struct{ files, rules int }

func newWatcher(dir string) *watcher {
	root, err := os.Stat(dir)
	if err != nil {
		return nil
	}
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		return nil
	}
	return &watcher{dir: dir, root: root, fd: fd, stale: true, mayBeEmpty: map[string]bool{}, made: map[string]bool{}, buffer: make([]byte, 16<<10)}
}

func (w *watcher) close() {
	if w != nil {
		// The kernel takes many milliseconds over this.
		go unix.Close(w.fd)
	}
}

// rooted reports whether the path still leads to the folder that is watched.
func (w *watcher) rooted() bool {
	now, err := os.Stat(w.dir)
	return err == nil && os.SameFile(now, w.root)
}

func (w *watcher) rescan() {
	if w != nil {
		w.stale = true
	}
}

// covers reports whether none of the changed files is in an unwatched folder.
func (w *watcher) covers(changes []change) bool {
	return w != nil && !slices.ContainsFunc(changes, func(c change) bool {
		return slices.ContainsFunc(slices.Collect(parents(c.path)), func(dir string) bool { return w.ignored[dir] })
	})
}

// sync reads the queue and watches new folders. Any change after it returns
// makes for a later version.
func (w *watcher) sync(ignoredFolders func() ([]string, error)) (version, bool) {
	if w == nil || w.blind {
		return version{}, false
	}
	budget := unaskedFolders
	for _, folder := range w.drain() {
		if !w.stale && w.add(folder, &budget) != nil {
			w.stale = true
		}
	}
	if w.stale {
		ignored, err := ignoredFolders()
		if err != nil || w.scan(ignored) != nil {
			return version{}, false
		}
	}
	return w.version, true
}

// drain returns the folders that are new.
func (w *watcher) drain() (made []string) {
	for {
		n, err := unix.Read(w.fd, w.buffer)
		if err != nil {
			w.stale = w.stale || !errors.Is(err, unix.EAGAIN)
			return made
		}
		for events := w.buffer[:n]; len(events) >= unix.SizeofInotifyEvent; {
			wd, mask := int(int32(binary.NativeEndian.Uint32(events))), binary.NativeEndian.Uint32(events[4:])
			end := unix.SizeofInotifyEvent + int(binary.NativeEndian.Uint32(events[12:]))
			name := string(bytes.TrimRight(events[unix.SizeofInotifyEvent:end], "\x00"))
			if folder := w.note(wd, mask, name); folder != "" {
				made = append(made, folder)
			}
			events = events[end:]
		}
	}
}

// note takes in one event, and returns the folder that it made, if any.
func (w *watcher) note(wd int, mask uint32, name string) string {
	folder, known := w.folders[wd]
	switch {
	case mask&unix.IN_Q_OVERFLOW != 0:
		w.stale = true
		return ""
	case !known, folder == "." && name == ".git":
		return ""
	case mask&unix.IN_IGNORED != 0:
		delete(w.folders, wd)
		w.stale = w.stale || folder == "."
	case name == ".gitignore", name == ".git", mask&unix.IN_ISDIR != 0 && mask&unix.IN_MOVE != 0:
		w.stale = true
	case mask&(unix.IN_DELETE|unix.IN_MOVED_FROM) != 0:
		w.mayBeEmpty[folder] = true
	}
	w.version.files++
	if mask&(unix.IN_CREATE|unix.IN_MOVED_TO) != 0 && len(w.made) < maxMade {
		w.made[path.Join(folder, name)] = true
	}
	if mask&unix.IN_ISDIR != 0 && mask&unix.IN_CREATE != 0 {
		return path.Join(folder, name)
	}
	return ""
}

func (w *watcher) scan(ignored []string) error {
	w.version.files++
	w.version.rules++
	old := w.folders
	w.folders, w.ignored = map[int]string{}, map[string]bool{}
	for _, folder := range ignored {
		w.ignored[folder] = true
	}
	unlimited := -1
	err := w.add(".", &unlimited)
	// At the user's limit, give every watch back: their editor needs them more.
	if w.blind = errors.Is(err, unix.ENOSPC) || errors.Is(err, errNested); w.blind {
		for wd := range w.folders {
			_, _ = unix.InotifyRmWatch(w.fd, uint32(wd))
		}
		clear(w.folders)
	}
	for wd := range old {
		if _, kept := w.folders[wd]; !kept {
			_, _ = unix.InotifyRmWatch(w.fd, uint32(wd))
		}
	}
	w.stale = err != nil
	return err
}

var (
	errRescan = errors.New("git must say which folders are ignored")
	errNested = errors.New("a nested repository's HEAD can move with no event in a watched folder")
)

// add watches a folder and those under it, each before it is listed.
func (w *watcher) add(folder string, budget *int) error {
	if w.ignored[folder] {
		return nil
	}
	if *budget--; *budget == 0 {
		return errRescan
	}
	// Not cleaned: the top's trailing dot lets the workspace's own path be a link.
	dir := w.dir + "/" + folder
	wd, err := unix.InotifyAddWatch(w.fd, dir, watchedEvents)
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) {
		return nil
	} else if err != nil {
		return err
	}
	w.folders[wd] = folder
	found, err := os.ReadDir(dir)
	if len(found) == 0 {
		w.mayBeEmpty[folder] = true
	}
	for _, file := range found {
		switch name := file.Name(); {
		case name == ".git" && folder == ".":
		case name == ".git":
			return errNested
		case name == ".gitignore" && *budget > 0:
			return errRescan
		case file.IsDir():
			if err := w.add(path.Join(folder, name), budget); err != nil {
				return err
			}
		}
	}
	return err
}

// removeEmptyFolders keeps a check from passing thanks to a folder that git will not record.
func (w *watcher) removeEmptyFolders() {
	if len(w.mayBeEmpty) == 0 {
		return
	}
	defer clear(w.mayBeEmpty)
	top, err := os.OpenRoot(w.dir)
	if err != nil {
		return
	}
	defer top.Close()
	for folder := range w.mayBeEmpty {
		for ; folder != "."; folder = path.Dir(folder) {
			if info, err := top.Lstat(folder); err != nil || !info.IsDir() || top.Remove(folder) != nil {
				break
			}
		}
	}
}
