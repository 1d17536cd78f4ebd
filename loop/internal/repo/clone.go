package repo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// The agent's git folder is written by hand. That is quicker than git clone,
// works for shallow repositories too, and runs no git on what an agent has touched.

const (
	// ownMark is a file in the git folder that shows it to be a workspace's.
	ownMark     = "taskwarden-workspace-v1"
	agentBranch = branchPrefix + "taskwarden"
	// refsLife is how long a listing of the user's branches and tags is lent out.
	refsLife = 10 * time.Second
)

// lent records what the agent's git folder was last given.
type lent struct {
	base              string
	index, agentIndex stamp
	// files are the stamps of what we wrote there, apart from the index.
	files  map[string]stamp
	refs   string
	listed time.Time
}

// gitFolder opens the agent's git folder, so that no link in it leads outside the workspace.
func (w *Workspace) gitFolder() (*os.Root, error) {
	top, err := os.OpenRoot(w.Dir)
	if err != nil {
		return nil, err
	}
	defer top.Close()
	if info, err := top.Lstat(".git"); err != nil || !info.IsDir() {
		if err := errors.Join(top.RemoveAll(".git"), top.Mkdir(".git", 0o777)); err != nil {
			return nil, err
		}
	}
	return top.OpenRoot(".git")
}

// lend makes the agent's git folder that of a new clone, with HEAD at base and our index.
func (w *Workspace) lend(ctx context.Context, base string) error {
	dir, err := w.gitFolder()
	if err != nil {
		return err
	}
	defer dir.Close()
	l := &w.lent
	if l.base == "" || !w.lentIntact(dir) || l.base != base && time.Since(l.listed) > refsLife {
		err = w.writeGitFolder(ctx, dir, base)
	} else if l.base != base {
		err = w.lendFile(dir, agentBranch, base+"\n")
	}
	if l.base = ""; err != nil {
		return err
	}
	agentIndex := filepath.Join(w.Dir, ".git", "index")
	if ours := stampOf(w.index()); ours != l.index || stampOf(agentIndex) != l.agentIndex {
		source, err := os.Open(w.index())
		if err != nil {
			return err
		}
		defer source.Close()
		if err := copyIndexInto(dir, "index", source); err != nil {
			return err
		}
		l.index, l.agentIndex = ours, stampOf(agentIndex)
	}
	l.base = base
	return nil
}

// stores are the parts of a git folder whose growth changes nothing by itself.
var stores = []string{"objects", "lfs", "modules"}

// lentIntact reports whether the agent has made no commit, branch, stash or setting.
func (w *Workspace) lentIntact(dir *os.Root) bool {
	for name, was := range w.lent.files {
		if stampOf(filepath.Join(w.Dir, ".git", name)) != was {
			return false
		}
	}
	return fs.WalkDir(dir.FS(), ".", func(name string, found fs.DirEntry, err error) error {
		_, ours := w.lent.files[name]
		switch {
		case err == nil && found.IsDir() && slices.Contains(stores, name):
			return fs.SkipDir
		case err == nil && !ours && name != "index" && (!found.IsDir() || strings.HasPrefix(name, "rebase-")):
			return fs.ErrExist
		}
		return err
	}) == nil
}

func (w *Workspace) writeGitFolder(ctx context.Context, dir *os.Root, base string) error {
	l, r := &w.lent, w.repo
	if time.Since(l.listed) > refsLife {
		refs, err := r.git().run(ctx, "for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/tags", "refs/remotes")
		if err != nil {
			return err
		}
		var kept strings.Builder
		for line := range strings.Lines(string(refs)) {
			if !strings.Contains(line, " "+agentBranch) {
				kept.WriteString(line)
			}
		}
		l.refs, l.listed = kept.String(), time.Now()
	}
	found, err := fs.ReadDir(dir.FS(), ".")
	for _, file := range found {
		// A submodule that the agent checked out has its git folder in modules.
		if !file.IsDir() || file.Name() != "modules" {
			err = errors.Join(err, dir.RemoveAll(file.Name()))
		}
	}
	files := map[string]string{
		ownMark: "", "HEAD": "ref: " + agentBranch + "\n", agentBranch: base + "\n", "packed-refs": l.refs,
		"config": w.agentConfig(), "objects/info/alternates": filepath.Join(r.CommonDir, "objects") + "\n",
	}
	for _, name := range []string{"shallow", "info/exclude", "info/attributes"} {
		if content, err := os.ReadFile(filepath.Join(r.CommonDir, name)); err == nil {
			files[name] = string(content)
		}
	}
	l.files = map[string]stamp{}
	for name, content := range files {
		err = errors.Join(err, w.lendFile(dir, name, content))
	}
	return err
}

func (w *Workspace) lendFile(dir *os.Root, name, content string) error {
	if err := dir.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return err
	}
	file, err := create(dir, name)
	if err != nil {
		return err
	}
	_, err = file.WriteString(content)
	err = errors.Join(err, file.Close())
	w.lent.files[name] = stampOf(filepath.Join(w.Dir, ".git", name))
	return err
}

// notLent matches the user's settings that describe their own git folder, or
// that lead to other repositories and may hold credentials.
var notLent = regexp.MustCompile(`^(extensions|remote|branch|submodule|include|includeif|http|credential|url|lfs|index|sendemail)\.` +
	`|^core\.(repositoryformatversion|bare|worktree|hookspath|sparsecheckout|fsmonitor|sharedrepository|sshcommand|askpass)`)

func (w *Workspace) agentConfig() string {
	s := w.settings
	all := slices.DeleteFunc(slices.Clone(s.local), func(e setting) bool { return notLent.MatchString(e.key) })
	if format := w.repo.objectFormat; format != "sha1" {
		all = append(all, setting{"core.repositoryformatversion", "1"}, setting{"extensions.objectformat", format})
	} else {
		all = append(all, setting{"core.repositoryformatversion", "0"})
	}
	if s.noIdentity == nil {
		all = append(all, setting{"user.name", s.author.Name}, setting{"user.email", s.author.Email})
	}
	all = append(all, setting{"core.bare", "false"}, setting{"core.splitindex", "false"}, setting{"core.fsmonitor", "false"},
		setting{"commit.gpgsign", "false"}, setting{"gc.auto", "0"}, setting{"maintenance.auto", "false"})
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace
	var text strings.Builder
	for _, e := range all {
		dot := strings.LastIndexByte(e.key, '.')
		section := e.key[:max(dot, 0)]
		if outer, inner, ok := strings.Cut(section, "."); ok {
			section = outer + ` "` + quote(inner) + `"`
		}
		fmt.Fprintf(&text, "[%s]\n\t%s = \"%s\"\n", section, e.key[dot+1:], quote(e.value))
	}
	return text.String()
}

// openAgentFile does not wait if the file is a named pipe.
func (w *Workspace) openAgentFile(name string) (*os.File, error) {
	top, err := os.OpenRoot(w.Dir)
	if err != nil {
		return nil, err
	}
	defer top.Close()
	return top.OpenFile(".git/"+name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

// agentCommit reads the commit that git has just made in the agent's git folder.
func (w *Workspace) agentCommit(ctx context.Context) (commitInfo, error) {
	ref, err := w.openAgentFile(agentBranch)
	if err != nil {
		return commitInfo{}, err
	}
	defer ref.Close()
	line, err := io.ReadAll(io.LimitReader(ref, 100))
	hash := strings.TrimSpace(string(line))
	if err := errors.Join(err, checkHashes(hash)); err != nil {
		return commitInfo{}, err
	}
	objects := strconv.Quote(filepath.Join(w.Dir, ".git", "objects"))
	data, err := w.repo.git().setenv("GIT_ALTERNATE_OBJECT_DIRECTORIES="+objects).run(ctx, "cat-file", "commit", hash)
	return parseCommit(data), err
}
