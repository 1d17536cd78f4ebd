package access

import (
	"io"
	"io/fs"
	"path"
	"slices"

	"taskwarden/loop/internal/sys/lazy"
)

// readUnasked matches the files of a repository from which a CLI takes orders or settings.
var readUnasked = lazy.Regexp(`(^|/)((AGENTS?|CLAUDE|GEMINI|CONTEXT)(\.\w+)?\.md|opencode\.jsonc?|\.mcp\.json|\.(agents|amp|claude|codex|gemini|opencode)(/.*)?)$`)

// maxInstructions bounds how much of a file is searched for imports, in bytes.
const maxInstructions = 1 << 20

// Instructions picks, from the files that a change touches, those that would instruct
// its reviewer: by their names, or since one of the base's imports them or links to them.
func Instructions(base fs.FS, changed []string) []string {
	var reached []string
	seen := map[string]bool{}
	reach := func(name string) {
		if !seen[name] {
			seen[name], reached = true, append(reached, name)
		}
	}
	listed := map[string]bool{}
	for _, name := range append([]string{".claude/CLAUDE.md"}, changed...) {
		for dir := path.Dir(name); !listed[dir]; dir = path.Dir(dir) {
			listed[dir] = true
			entries, _ := fs.ReadDir(base, dir) // A new folder has no instructions.
			for _, entry := range entries {
				if file := path.Join(dir, entry.Name()); !entry.IsDir() && readUnasked().MatchString(file) {
					reach(file)
				}
			}
		}
	}
	for i := 0; i < len(reached); i++ {
		for _, target := range leadsTo(base, reached[i]) {
			reach(path.Join(path.Dir(reached[i]), target))
		}
	}
	return slices.DeleteFunc(slices.Clone(changed), func(name string) bool { return !seen[name] && !readUnasked().MatchString(name) })
}

// leadsTo lists what a file links to or imports, relative to its folder.
func leadsTo(tree fs.FS, name string) (targets []string) {
	if info, err := fs.Lstat(tree, name); err == nil && info.Mode()&fs.ModeSymlink != 0 {
		target, _ := fs.ReadLink(tree, name)
		return []string{target}
	}
	file, err := tree.Open(name)
	if err != nil {
		return nil
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, maxInstructions)) // What was read still counts.
	for _, m := range imported().FindAllStringSubmatch(string(text), -1) {
		targets = append(targets, m[1])
	}
	return targets
}
