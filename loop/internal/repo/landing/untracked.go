package landing

import (
	"context"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"taskwarden/loop/internal/repo"
	"taskwarden/loop/internal/repo/git"
	"taskwarden/loop/internal/sys/fileio"
	"taskwarden/loop/internal/sys/fspath"
	"taskwarden/loop/internal/sys/lazy"
	"taskwarden/loop/internal/sys/secret"
)

// untracked lists the user's new files that an agent may see. A repository
// inside theirs is another project, and is left out like a secret.
func untracked(ctx context.Context, r *repo.Repo, s *git.Settings, secrets []string) ([]string, error) {
	g := s.WithoutHooks(r.Git())
	files, err := g.WithTrueCase().List(ctx, "ls-files", "-z", "--others", "--exclude-standard")
	if err != nil {
		return nil, err
	}
	files = slices.DeleteFunc(files, func(file string) bool { return strings.HasSuffix(file, "/") || isSecret(r, file, secrets) })
	if len(files) == 0 || !s.Enabled("core.ignorecase") {
		return files, nil
	}
	// Their ignore rules match in any letter case.
	ignored, err := g.CheckIgnore(ctx, files)
	return repo.Without(files, ignored), err
}

var (
	// dataKinds are the endings of files that hold values. With any other, a name
	// such as login.tsx is a source file's.
	dataKinds  = lazy.Regexp(`(?i)^(|\.(json|ya?ml|toml|ini|cfg|conf|properties|xml|txt|csv|pem|tfvars|sh|bak|old|local))$`)
	privateKey = lazy.Regexp(`\A\s*(-----BEGIN [A-Z ]*PRIVATE KEY|PuTTY-User-Key-File)|"private_key"\s*:\s*"-----BEGIN|(?m)^AGE-SECRET-KEY-`)
)

// isSecret judges an untracked file by the user's patterns, its name and its content.
func isSecret(r *repo.Repo, file string, patterns []string) bool {
	full := filepath.Join(r.Top, file)
	if slices.ContainsFunc(patterns, func(pattern string) bool { return covers(r, pattern, file) }) {
		return true
	}
	name, kind := path.Base(file), path.Ext(file)
	if !fspath.IsFileIn(r.Top, file) {
		return false
	}
	// A name that starts with a dot, or whose ending alone is a secret's, is no source file's.
	named := secret.Named(name)
	if named && (name[0] == '.' || kind != "" && secret.Named(kind)) || name == ".envrc" {
		return true
	}
	if !fspath.IsRegular(full) || !dataKinds().MatchString(kind) && kind != name {
		return false
	}
	return privateKey().Match(fileio.ReadStart(full, 4096)) || (named || name[0] == '.') && len(secret.Values(nil, full)) > 0
}

// covers reports whether a pattern, from the top folder unless it is absolute, matches file or a folder above it.
func covers(r *repo.Repo, pattern, file string) bool {
	if strings.HasPrefix(pattern, "~/") || filepath.IsAbs(pattern) {
		pattern, file = fspath.Expand("", pattern), filepath.Join(r.Top, file)
	}
	pattern = path.Clean(pattern)
	return slices.ContainsFunc(append(slices.Collect(fspath.Parents(file)), file), func(name string) bool {
		return name == pattern || doublestar.MatchUnvalidated(pattern, name)
	})
}
