package evidence

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/evidence/ci"
	"taskwarden/loop/internal/evidence/reach"
	"taskwarden/loop/internal/repo"
	"taskwarden/loop/internal/sys/secret"
)

// Change is a job's whole change against its base.
type Change struct {
	Repo *repo.Repo
	// From and To are trees or commits.
	From, To string
	// Checks are the project's check commands.
	Checks []string
	// Unsandboxed are the commands in the user's settings that run with their rights, word by word.
	Unsandboxed [][]string
	// Claimed joins filesCreated and filesModified of all the job's summaries.
	// Where it is empty, nothing is compared.
	Claimed []string
	// Known has the user's own credentials. It may be nil.
	Known *secret.Masker
}

// oldName is what a file of the new tree was called in the base.
func (r *diffReport) oldName(file string) string { return cmp.Or(r.renames[file], file) }

func exists(tree fs.FS, file string) bool {
	info, err := fs.Lstat(tree, file)
	return err == nil && !info.IsDir()
}

type diffReport struct {
	reach.Change
	settings Settings
	// renames maps new names to old ones, and moved has the old ones.
	renames map[string]string
	moved   map[string]bool
	found   findingSet
	own     ownCredentials
}

func (r *diffReport) add(kind api.FindingKind, path string, line int, format string, args ...any) {
	r.record(api.Finding{Kind: kind, Policy: r.settings.Policy(kind, path), Path: path, Line: line, Text: fmt.Sprintf(format, args...)})
}

// remark is for what is routine. It is at most a note, unless the user gates its path.
func (r *diffReport) remark(kind api.FindingKind, path, format string, args ...any) {
	policy := r.settings.policy(kind)
	if graver(policy, api.PolicyNote) {
		policy = api.PolicyNote
	}
	r.record(api.Finding{Kind: kind, Policy: r.settings.byPath(kind, path, policy), Path: path, Text: fmt.Sprintf(format, args...)})
}

func (r *diffReport) record(f api.Finding) {
	f.Text = clip(secret.Redact(f.Text), 1000)
	r.found.add(f)
}

// FromDiff returns the findings in a change. It reads all of it, in bounded memory.
func FromDiff(ctx context.Context, settings Settings, c Change) ([]api.Finding, error) {
	files, filesErr := c.Repo.ChangedFiles(ctx, c.From, c.To)
	renames, renamesErr := c.Repo.Renames(ctx, c.From, c.To)
	git, gitErr := c.Repo.Automation(ctx)
	forced, forcedErr := c.Repo.AddedDespiteRules(ctx, c.From, c.To)
	links, linksErr := c.Repo.UnknownLinks(ctx, c.From, c.To)
	if err := cmp.Or(filesErr, renamesErr, gitErr, forcedErr, linksErr); err != nil {
		return nil, err
	}
	before, after := c.Repo.Browse(ctx, c.From), c.Repo.Browse(ctx, c.To)
	r := diffReport{own: ownCredentials{c.Known, func(value string) bool { return c.Repo.Holds(ctx, c.From, value) }, map[string]bool{}},
		Change: reach.Change{Before: before, After: after, Files: files}, settings: settings, renames: renames, moved: map[string]bool{}}
	for _, old := range renames {
		r.moved[old] = true
	}
	r.checks(c.Checks)
	for _, words := range c.Unsandboxed {
		var line strings.Builder
		for _, word := range words {
			line.WriteString("'" + strings.ReplaceAll(strings.ReplaceAll(word, c.Repo.Top+"/", "./"), "'", `'\''`) + "' ")
		}
		git.Commands = append(git.Commands, line.String())
	}
	for _, d := range reach.Unasked(r.Change, git.Commands, git.Paths) {
		r.difference(api.FoundAutorun, d, "your tools run or obey unasked")
	}
	r.sizesAndLinks()
	for _, link := range links {
		r.add(api.FoundOutsideLink, link, 0, "Makes %s a link to a commit of another repository. Its files would not land, and nobody else may have them.", link)
	}
	for _, file := range forced {
		r.add(api.FoundIgnoredFile, file, 0, "Adds %s, although git ignores it.", file)
	}
	err := r.contents()
	r.claims(c.Claimed)
	return r.found.list, cmp.Or(err, before.Err(), after.Err())
}

var (
	// ownSettings decide what may land, whatever the check commands are.
	ownSettings = []string{".taskwarden.toml", ".taskwarden.local.toml"}
	// ruleFiles are what agents' CLIs load as standing orders.
	ruleFiles = []string{"AGENTS.md", "AGENTS.override.md", "CLAUDE.md", "GEMINI.md", ".cursorrules"}
	// buildFiles get a note for a change that no check reaches.
	buildFiles = []string{"makefile", "gnumakefile", "justfile", ".justfile", "taskfile.yml"}
)

func (r *diffReport) checks(commands []string) {
	told := map[string]bool{}
	for _, d := range reach.Checks(r.Change, commands) {
		told[d.Path] = true
		r.difference(api.FoundChecksChanged, d, "the checks run")
	}
	for _, d := range ci.Compare(r.Before, r.After, r.Files, r.renames) {
		if len(d.Harms) > 0 {
			r.add(api.FoundChecksChanged, d.Path, 0, "The change to %s %s.", d.Path, strings.Join(d.Harms, "; "))
		} else if !told[d.Path] {
			r.remark(api.FoundChecksChanged, d.Path, "Changes %s, with no new trigger, permission, secret or third-party code, and no test less.", d.Path)
		}
	}
	for _, file := range r.Files {
		switch name := path.Base(file); {
		case slices.Contains(ownSettings, file) || strings.HasPrefix(file+"/", ".taskwarden/prompts/") || file == ".taskwarden":
			r.add(api.FoundChecksChanged, file, 0, "Changes %s, which sets how work is checked.", file)
		case slices.Contains(ruleFiles, name):
			r.remark(api.FoundChecksChanged, file, "Changes %s, which has the rules for agents and reviewers.", file)
		case slices.Contains(buildFiles, strings.ToLower(name)) && !told[file]:
			r.remark(api.FoundChecksChanged, file, "Changes %s, but nothing in it that the checks run.", file)
		}
	}
}

func (r *diffReport) difference(kind api.FindingKind, d reach.Difference, which string) {
	switch {
	case d.Path == "":
		r.add(kind, "", 0, "What %s is too much to follow, so a change to it may have been missed.", which)
	case d.Bump:
		r.remark(kind, d.Path, "Changes only versions in %s, which %s.", d.Path, which)
	case d.Part == "":
		r.add(kind, d.Path, 0, "Changes %s, which %s.", d.Path, which)
	default:
		r.add(kind, d.Path, 0, "Changes a part of %s that %s: %s.", d.Path, which, d.Part)
	}
}

// lockFiles change as a side effect, so nobody is expected to claim them.
var lockFiles = []string{"go.sum", "Cargo.lock", "package-lock.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock", "uv.lock", "poetry.lock"}

func (r *diffReport) claims(names []string) {
	// changed has the folders of changed files too.
	changed, claimed := map[string]bool{}, map[string]bool{}
	for _, file := range r.Files {
		for ; file != "."; file = path.Dir(file) {
			changed[file] = true
		}
	}
	for _, name := range names {
		if name = strings.TrimSpace(name); name == "" {
			continue
		}
		name = relative(path.Clean(name), changed)
		if claimed[name] = true; !changed[name] {
			r.add(api.FoundMismatch, name, 0, "The summary claims %s, which did not change.", name)
		}
	}
	for _, file := range r.Files {
		named := len(claimed) == 0 || claimed[r.oldName(file)] || slices.Contains(lockFiles, path.Base(file)) || !exists(r.After, file)
		for name := file; name != "."; name = path.Dir(name) {
			named = named || claimed[name]
		}
		if !named {
			r.add(api.FoundMismatch, file, 0, "%s changed, but the summary does not say so.", file)
		}
	}
}

// relative finds the changed file that an absolute path names, wherever the workspace lay.
func relative(name string, changed map[string]bool) string {
	for rest, more := name, path.IsAbs(name); more; {
		if _, rest, more = strings.Cut(rest, "/"); more && changed[rest] {
			return rest
		}
	}
	return name
}
