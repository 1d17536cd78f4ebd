package git

import (
	"path/filepath"
	"slices"
	"strings"

	"taskwarden/loop/internal/sys/lazy"
)

// The user's git settings name programs, which our own git starts with no
// sandbox. Here is how none of them comes to be an agent's work.

// ourEvents are the hooks that our own git commands would set off.
var ourEvents = []string{"post-merge", "post-index-change", "reference-transaction", "pre-auto-gc"}

// WithoutHooks is for steps that are not the user's own. A hook may be a
// tracked file, and so an agent's work.
func (s *Settings) WithoutHooks(g Command) Command {
	g = g.Config("core.hooksPath=/dev/null")
	// git 2.54 switches a hook of the settings off by its name. Later ones also do
	// so by its event, which covers those that only another worktree has.
	for _, event := range ourEvents {
		g = g.Config("hook." + event + ".enabled=false")
	}
	for _, e := range s.All {
		if hook, ok := strings.CutSuffix(e.Key, ".event"); ok && strings.HasPrefix(hook, "hook.") {
			g = g.Set(hook+".enabled", "false")
		}
	}
	return g
}

var (
	filterSetting = lazy.Regexp(`^filter\.(.+)\.(clean|smudge|process)$`)
	lfsCommand    = lazy.Regexp(`^(\S*/)?git[- ]lfs [-\w %]*$`)
)

// WithUsersFilters is for content that is not the checkout's. git would start a
// filter in the workspace, where its script, its modules and its settings are
// the agent's. These start in the user's checkout.
func (s *Settings) WithUsersFilters(g Command) Command {
	for key, command := range s.Values {
		m := filterSetting().FindStringSubmatch(key)
		if m == nil || command == "" {
			continue
		}
		move := `cd "$TASKWARDEN_CHECKOUT"`
		switch {
		case lfsCommand().MatchString(command) && !strings.HasPrefix(command, "."):
			// LFS takes the size of any file of that name for the content's, and cuts the content short.
			move = `mkdir -p "$TASKWARDEN_EMPTY" && cd "$TASKWARDEN_EMPTY"`
		case m[2] == "clean" && strings.Contains(command, "%f"):
			command = strings.NewReplacer("AS_NAMED", command, "AS_COPIED", strings.ReplaceAll(command, "%f", `"$copy"/%f`)).Replace(cleanByName)
		}
		g = g.Set(key, move+` || exit; unset GIT_INDEX_FILE; export GIT_WORK_TREE="$TASKWARDEN_CHECKOUT"; `+command)
	}
	return g.Setenv("TASKWARDEN_CHECKOUT="+s.Top, "TASKWARDEN_EMPTY="+filepath.Join(s.CommonDir, "taskwarden", "git", "empty"))
}

// cleanByName is for a clean filter that is told the file's name. One that leaves
// its input unread has read the user's version of the file, so it runs again on a copy of the input.
const cleanByName = `work=$(mktemp -d) || exit; trap 'rm -rf "$work"' EXIT; export copy="$work/files"
mkdir -p "$(dirname "$copy"/%f)" && cat >"$copy"/%f || exit
cat "$copy"/%f | { ( AS_NAMED
) >"$work/out"; echo $? >"$work/status"; cat >"$work/unread"; }
if cmp -s "$work/unread" "$copy"/%f; then ( AS_COPIED
) <"$work/unread"; else cat "$work/out"; exit "$(cat "$work/status")"; fi`

// commandSetting matches the keys whose value is a command that git runs unasked.
var commandSetting = lazy.Regexp(`^(filter\..+\.(clean|smudge|process)|merge\..+\.driver|diff\..+\.(textconv|command)|hook\..+\.command` +
	`|diff\.external|core\.(fsmonitor|pager|editor)|pager\..+|gpg\.(.+\.)?program|lfs\.(customtransfer\..+\.path|extension\..+\.(clean|smudge)))$`)

var (
	commandWord = lazy.Regexp(`[^\s"';|&<>()=` + "`" + `]+`)
	quotedWord  = lazy.Regexp(`"[^"]* [^"]*"|'[^']* [^']*'`)
	knownPlaces = strings.NewReplacer("${HOME}", "~", "$HOME", "~", "$(git rev-parse --show-toplevel)", ".", "`git rev-parse --show-toplevel`", ".",
		"${PWD}", ".", "$PWD", ".", "$(pwd)", ".")
)

// commandWords returns the words of a shell command that may be paths.
func commandWords(command string) []string {
	command = knownPlaces.Replace(command)
	words := commandWord().FindAllString(strings.ReplaceAll(command, `"/`, `/`), -1)
	for _, quoted := range quotedWord().FindAllString(command, -1) {
		words = append(words, quoted[1:len(quoted)-1])
	}
	return words
}

// gitsOwn are the folders and sections that are no filter's, whatever a filter is called.
var gitsOwn = []string{"objects", "refs", "reftable", "logs", "info", "hooks", "modules", "worktrees", "lfs", "taskwarden"}

// FilterNames returns the names of the user's filters and of their programs. A
// filter keeps its state under one of those, in the git folder or the repository's settings.
func (s *Settings) FilterNames() (names []string) {
	for key, command := range s.Values {
		if m := filterSetting().FindStringSubmatch(key); m != nil {
			names = append(names, m[1], "git-"+m[1])
			for _, word := range commandWords(command) {
				names = append(names, filepath.Base(word))
			}
		}
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool {
		return slices.Contains(gitsOwn, name) || strings.HasPrefix(name, ".") || strings.Contains(name, "/")
	})
}
