package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// granter turns the paths that are asked for into those that are granted.
type granter struct {
	home string
	// writable is where an agent may have left a link, to have its target granted next time.
	writable Paths
	// linked says that some path led through a link.
	linked bool
}

// paths is like Paths.with, but follows no link that lies in a writable folder.
func (g *granter) paths(asked ...string) Paths {
	var granted Paths
	for _, path := range asked {
		both := Paths{}.with(g.home, path)
		if len(both) == 2 {
			if g.linked = true; g.planted(both[0]) {
				both = both[:1]
			}
		}
		granted = append(granted, both...)
	}
	return granted
}

// maxLinks is how many links the kernel follows in one path.
const maxLinks = 40

func (g *granter) planted(path string) bool {
	dir, names := "/", strings.Split(path, "/")
	for links := 0; len(names) > 0; {
		next := filepath.Join(dir, names[0])
		target, err := os.Readlink(next)
		if names = names[1:]; err != nil {
			dir = next
			continue
		}
		if links++; links > maxLinks || g.writable.Covers(dir) {
			return true
		}
		if filepath.IsAbs(target) {
			dir = "/"
		}
		names = slices.Concat(strings.Split(target, "/"), names)
	}
	return false
}
