package mirror

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"taskwarden/loop/internal/project"
	"taskwarden/loop/internal/repo"
	"taskwarden/loop/internal/repo/git"
	"taskwarden/loop/internal/sys/fileio"
	"taskwarden/loop/internal/sys/fspath"
	"taskwarden/loop/internal/sys/lazy"
	"taskwarden/loop/internal/sys/secret"
	"taskwarden/loop/internal/sys/xdg"
	"taskwarden/loop/internal/worker/local/gitignored"
)

// maxFiles bounds the files that travel beside the commits, in bytes.
const maxFiles = 64 << 20

// Checkout is the user's, as far as a worker gets it.
type Checkout struct {
	Head string
	// Digest changes with the Extras, which are left out if the mirror has them.
	Digest string
	Extras *Extras
}

// Extras are what a checkout has besides its commit.
type Extras struct {
	Config []git.Setting
	// Tags are those in Head's history.
	Tags  []Tag
	Files []File
}

// Tag is a ref, by its full name.
type Tag struct{ Name, Hash string }

// File has a name from the top of the checkout, whose git folder is .git.
type File struct {
	Name       string
	Content    []byte
	Executable bool
	// Link, if set, makes it a symbolic link to the file of that name.
	Link string
}

// lentSetting matches those of git's own settings that a commit's or a push's hooks need.
var lentSetting = lazy.Regexp(`^(user\.(name|email)|remote\..+\.(url|pushurl))$`)

// textSettings decide how a file's text is stored and judged.
var textSettings = []string{"core.autocrlf", "core.eol", "core.safecrlf", "core.whitespace"}

var hookNames = []string{"pre-commit", "prepare-commit-msg", "commit-msg", "post-commit", "pre-push"}

// Describe looks at the user's checkout. copies are the patterns of workspace.copy.
func Describe(ctx context.Context, p *project.Project, copies []string) (Checkout, error) {
	r := p.Repo
	s, err := r.Settings(ctx)
	if err != nil {
		return Checkout{}, err
	}
	head, err := r.Head(ctx)
	if err != nil {
		return Checkout{}, err
	}
	d := &describer{repo: r, known: p.Credentials}
	d.Config = slices.DeleteFunc(s.ForClone(), func(e git.Setting) bool { return !lentSetting().MatchString(e.Key) })
	for _, e := range s.All {
		if strings.HasPrefix(e.Key, "hook.") || slices.Contains(textSettings, e.Key) {
			d.Config = append(d.Config, git.Setting{Key: e.Key, Value: secret.Redact(git.WithoutLogins(e.Value))})
		}
	}
	d.addRules(s, "core.excludesfile", "ignore", "info/exclude")
	attributes := d.addRules(s, "core.attributesfile", "attributes", "info/attributes")
	d.addHooks(s)
	hooksInHead := d.againstHead(ctx, head)
	if err := errors.Join(refuseFilters(ctx, s, head, attributes), refuseSubmodules(ctx, r, head),
		d.addHookSettings(ctx, s), d.addTags(ctx, head), d.addIgnored(ctx, copies), d.err); err != nil {
		return Checkout{}, err
	}
	sum := sha256.New()
	fmt.Fprintf(sum, "%q %q %q", d.Config, d.Tags, hooksInHead)
	for _, file := range d.Files {
		fmt.Fprintf(sum, "%q %q %t %x", file.Name, file.Link, file.Executable, sha256.Sum256(file.Content))
	}
	return Checkout{Head: head, Digest: fmt.Sprintf("%x", sum.Sum(nil)), Extras: &d.Extras}, nil
}

type describer struct {
	Extras
	repo  *repo.Repo
	known *secret.Known
	size  int64
	err   error
}

// addRules puts the user's own rules for all repositories in front of this one's, as git orders them.
func (d *describer) addRules(s *git.Settings, key, usual, name string) (rules string) {
	global := filepath.Join(xdg.ConfigHome(), "git", usual)
	if set := s.Values[key]; set != "" {
		global = fspath.Expand(s.Top, set)
	}
	rules = string(fileio.Read(global, maxFiles)) + "\n" + string(fileio.Read(filepath.Join(s.CommonDir, name), maxFiles))
	d.Files = append(d.Files, File{Name: ".git/" + name, Content: []byte(rules)})
	return rules
}

var filterAttribute = lazy.Regexp(`(?m)^\s*[^#\s].*\sfilter=(\S+)`)

// refuseFilters keeps a worker from committing in the clear what a filter here would encrypt, or store elsewhere.
func refuseFilters(ctx context.Context, s *git.Settings, head, attributes string) error {
	if len(s.FilterNames()) == 0 {
		return nil
	}
	tracked, err := s.Git().Line(ctx, "grep", "-h", "--no-line-number", "--no-column", "--no-color", "-F", "filter=", head, "--", ":(glob)**/.gitattributes")
	if err != nil && !git.Exited(err, 1) {
		return err
	}
	for _, match := range filterAttribute().FindAllStringSubmatch(attributes+"\n"+tracked, -1) {
		if name := match[1]; s.Values["filter."+name+".clean"]+s.Values["filter."+name+".smudge"]+s.Values["filter."+name+".process"] != "" {
			return fmt.Errorf("this project uses the git filter %q, whose programs and keys stay on this machine; work on it without remote workers", name)
		}
	}
	return nil
}

// refuseSubmodules keeps a worker from checking a change without files that a workspace here would have.
func refuseSubmodules(ctx context.Context, r *repo.Repo, head string) error {
	_, paths, err := r.Files(ctx, head)
	for _, path := range paths {
		if inner := r.Submodule(ctx, path); inner != nil {
			inner.Close()
			return fmt.Errorf("the submodule %q would be empty on another machine; work without remote workers, or run `git submodule deinit` on it if no check needs it", path)
		}
	}
	return err
}

// againstHead says how a commit has each of the files so far. A mirror that checks another one out
// undoes an edit to a tracked file and removes one that is no longer tracked, so they must travel again.
func (d *describer) againstHead(ctx context.Context, head string) (states []string) {
	for _, file := range d.Files {
		if strings.HasPrefix(file.Name, ".git/") {
			continue
		}
		switch committed, err := d.repo.ReadFile(ctx, head, file.Name); {
		case errors.Is(err, fs.ErrNotExist):
			states = append(states, "untracked")
		case err == nil && bytes.Equal(committed, file.Content):
			states = append(states, "as committed")
		default:
			states = append(states, "edited since "+head)
		}
	}
	return states
}

// addHookSettings adds the rules that hooks read from git's settings. Without them a hook may pass everything.
func (d *describer) addHookSettings(ctx context.Context, s *git.Settings) error {
	if !slices.ContainsFunc(hookNames, s.HasHook) {
		return nil
	}
	others, err := s.OfOtherPrograms(ctx)
	for _, e := range others {
		if !strings.HasPrefix(e.Key, "hook.") {
			d.Config = append(d.Config, git.Setting{Key: e.Key, Value: d.known.Mask(e.Value)})
		}
	}
	return err
}

func (d *describer) addTags(ctx context.Context, head string) error {
	lines, err := d.repo.Git().Line(ctx, "for-each-ref", "--format=%(refname) %(objectname)", "--merged", head, "refs/tags")
	for line := range strings.Lines(lines) {
		name, hash, _ := strings.Cut(strings.TrimSpace(line), " ")
		d.Tags = append(d.Tags, Tag{name, hash})
	}
	return err
}

func (d *describer) addHooks(s *git.Settings) {
	d.add(".git/hooks", filepath.Join(s.CommonDir, "hooks"), true, 0)
	if s.Values["core.hookspath"] == "" {
		return
	}
	dir, name := fspath.Real(s.HooksDir), ".git/outside-hooks"
	switch {
	case fspath.Within(s.Top, dir) || fspath.Within(s.CommonDir, dir) || fspath.Within(fspath.Real(os.Getenv("HOME")), dir):
		// Such a folder holds much else.
		for _, hook := range hookNames {
			d.add(name+"/"+hook, filepath.Join(dir, hook), true, 0)
		}
	case d.inCheckout(dir) != "":
		name = d.inCheckout(dir)
		fallthrough
	default:
		d.add(name, dir, true, 0)
	}
	d.Config = append(d.Config, git.Setting{Key: "core.hookspath", Value: name})
}

// inCheckout returns a path's name in the work tree, or "".
func (d *describer) inCheckout(path string) string {
	if name, _ := filepath.Rel(d.repo.Top, path); filepath.IsLocal(name) && !fspath.Within(path, d.repo.CommonDir) {
		return name
	}
	return ""
}

// addIgnored leaves dependency folders out: they are large, and were built for this machine.
func (d *describer) addIgnored(ctx context.Context, copies []string) error {
	ignored, err := gitignored.List(ctx, d.repo, copies)
	if err != nil {
		return err
	}
	for _, name := range ignored.Instructions {
		d.add(name, filepath.Join(d.repo.Top, name), true, 0)
	}
	for _, name := range ignored.Copies {
		d.add(name, filepath.Join(d.repo.Top, name), false, 0)
	}
	return nil
}

// maxDepth ends a folder that links to itself.
const maxDepth = 24

// add takes a file or a folder. Only what the settings name keeps its credentials.
func (d *describer) add(name, source string, masked bool, depth int) {
	info, err := os.Stat(source)
	switch {
	case d.err != nil, errors.Is(err, fs.ErrNotExist), depth > maxDepth, filepath.Base(name) == ".git", masked && strings.HasSuffix(name, ".sample"):
	case err != nil:
		d.err = err
	case info.IsDir():
		var entries []fs.DirEntry
		entries, d.err = os.ReadDir(source)
		for _, entry := range entries {
			d.add(name+"/"+entry.Name(), filepath.Join(source, entry.Name()), masked, depth+1)
		}
	case info.Mode().IsRegular():
		if d.size += info.Size(); d.size > maxFiles {
			d.err = fmt.Errorf("the hooks and the files of workspace.copy come to over %d MiB at %s; have workspace.setup make the large ones there", maxFiles>>20, name)
			return
		}
		// A hook that is a link into the project may look for its neighbours.
		if target := d.inCheckout(fspath.Real(source)); strings.HasPrefix(name, ".git/") && target != "" {
			d.Files, name = append(d.Files, File{Name: name, Link: target}), target
		}
		file := File{Name: name, Executable: info.Mode()&0o100 != 0}
		if file.Content, d.err = os.ReadFile(source); masked {
			file.Content = secret.Within(d.known, file.Content)
		}
		d.Files = append(d.Files, file)
	}
}
