package evidence

import (
	"io/fs"
	"path"
	"strings"

	"taskwarden/loop/api"
)

// What lands stays in every clone for good, and forges refuse a push with a very large file.
const (
	largeFile   = 10 << 20
	largeChange = 50 << 20
)

// sizesAndLinks reports what is wrong with files whatever they hold: their size, and where they lead.
func (r *diffReport) sizesAndLinks() {
	var grown int64
	for _, file := range r.Files {
		info, err := fs.Lstat(r.After, file)
		if err != nil || info.IsDir() {
			continue
		}
		var was int64
		if old, err := fs.Lstat(r.Before, r.oldName(file)); err == nil {
			was = old.Size()
		}
		switch size := info.Size(); {
		case info.Mode()&fs.ModeSymlink != 0:
			if target, _ := fs.ReadLink(r.After, file); leaves(r.After, file) {
				r.add(api.FoundOutsideLink, file, 0, "Makes %s a link to %s, which is outside the project's files.", file, clip(target, 200))
			}
		case size > largeFile && size > was+was/2:
			r.add(api.FoundLargeFile, file, 0, "Adds %s, of %d MiB, to the history for good.", file, size>>20)
		default:
			grown += max(size-was, 0)
		}
	}
	if grown > largeChange {
		r.add(api.FoundLargeFile, "", 0, "Adds %d MiB in %d files to the history for good.", grown>>20, len(r.Files))
	}
}

// leaves follows a link as the kernel would, and reports whether it ever leaves the tree or enters git's folder.
func leaves(tree fs.FS, link string) bool {
	const maxHops = 40
	at, rest := path.Dir(link), []string{path.Base(link)}
	for hops := 0; len(rest) > 0 && hops < maxHops; {
		next := path.Join(at, rest[0])
		if next == ".." || strings.EqualFold(rest[0], ".git") {
			return true
		}
		rest = rest[1:]
		if info, err := fs.Lstat(tree, next); err != nil || info.Mode()&fs.ModeSymlink == 0 {
			at = next
			continue
		}
		target, _ := fs.ReadLink(tree, next)
		if path.IsAbs(target) {
			return true
		}
		rest, hops = append(strings.Split(target, "/"), rest...), hops+1
	}
	return false
}
