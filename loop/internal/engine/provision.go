package engine

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"taskwarden/loop/internal/config"
	"taskwarden/loop/internal/proc"
	"taskwarden/loop/internal/schedule"
)

// provision copies the user's ignored files and runs the setup commands, when
// the workspace is fresh or what they depend on has changed.
func (e *Engine) provision(ctx context.Context, w *worker, fresh bool) (ran bool, err error) {
	settings := e.config().Workspace
	if len(settings.Copy)+len(settings.Setup) == 0 {
		return false, nil
	}
	workspace, err := os.OpenRoot(w.workspace.Dir)
	if err != nil {
		return false, err
	}
	defer workspace.Close()
	if ran, err = copyFiles(os.DirFS(e.Top), workspace, settings.Copy); err != nil {
		return ran, fmt.Errorf("workspace.copy: %w", err)
	}
	stampFile := filepath.Join(w.dir, "setup")
	stamp := setupStamp(workspace.FS(), w.workspace.Dir, settings)
	if last, _ := os.ReadFile(stampFile); len(settings.Setup) == 0 || !fresh && string(last) == stamp {
		return ran, nil
	}
	_ = os.Remove(stampFile)
	if _, err := e.purge(ctx, w); err != nil {
		return true, err
	}
	for _, command := range settings.Setup {
		result, err := e.tryCheck(ctx, w, checkRound{keeper: w.keeper, logs: e.Path("logs", fmt.Sprint("setup-", w.slot))}, config.Check{Run: command})
		if err != nil {
			return true, err
		}
		if !result.Passed {
			return true, fmt.Errorf("workspace.setup: %q failed (output in %s):\n%s", command, result.Log, result.Excerpt)
		}
	}
	made, err := w.workspace.Ignored(ctx)
	if err != nil {
		return true, err
	}
	return true, errors.Join(os.WriteFile(w.setupOutputs(), []byte(strings.Join(made, "\x00")), 0o600), os.WriteFile(stampFile, []byte(stamp), 0o600))
}

func setupStamp(workspace fs.FS, dir string, settings config.Workspace) string {
	sum := sha256.New()
	fmt.Fprintf(sum, "%q %q", dir, settings.Setup)
	for _, pattern := range settings.Locks {
		names, _ := doublestar.Glob(workspace, pattern, doublestar.WithFilesOnly(), doublestar.WithNoFollow())
		for _, name := range names {
			if file, err := workspace.Open(name); err == nil {
				fmt.Fprintf(sum, "%q", name)
				_, _ = io.Copy(sum, file)
				file.Close()
			}
		}
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// copyFiles brings over the files and folders that match, unless they are there
// already. Writing through a Root keeps an agent's symlink from redirecting it.
func copyFiles(from fs.FS, to *os.Root, patterns []string) (copied bool, err error) {
	copyOne := func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || name == ".git" || strings.HasPrefix(name, ".git/") {
			return err
		}
		source, err := fs.Stat(from, name)
		if err != nil || !source.Mode().IsRegular() {
			return nil
		}
		if have, err := to.Lstat(name); err == nil && have.Size() == source.Size() && have.ModTime().Equal(source.ModTime()) {
			return nil
		}
		copied = true
		return copyFile(from, to, name, source)
	}
	for _, pattern := range patterns {
		names, err := doublestar.Glob(from, filepath.ToSlash(filepath.Clean(pattern)))
		for _, name := range names {
			err = errors.Join(err, fs.WalkDir(from, name, copyOne))
		}
		if err != nil {
			return copied, err
		}
	}
	return copied, nil
}

func copyFile(from fs.FS, to *os.Root, name string, info fs.FileInfo) error {
	source, err := from.Open(name)
	if err != nil {
		return err
	}
	defer source.Close()
	if err := errors.Join(to.MkdirAll(filepath.Dir(name), 0o755), to.RemoveAll(name)); err != nil {
		return err
	}
	copy, err := to.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(copy, source)
	return errors.Join(err, copy.Close(), to.Chtimes(name, info.ModTime(), info.ModTime()))
}

// withoutCopies keeps the user's ignored files out of a tree, even if an agent has stopped ignoring them.
func (e *Engine) withoutCopies(ctx context.Context, tree, base string) (string, error) {
	patterns := e.config().Workspace.Copy
	if len(patterns) == 0 {
		return tree, nil
	}
	changed, err := e.Repo.ChangedFiles(ctx, base, tree)
	for _, file := range changed {
		if _, missing := os.Lstat(filepath.Join(e.Top, file)); missing != nil || schedule.Overlap([]string{file}, patterns) == "" {
			continue
		}
		if _, err := e.Repo.ReadFile(ctx, base, file); !errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if tree, err = e.Repo.WithFileFrom(ctx, tree, file, base); err != nil {
			return "", err
		}
	}
	return tree, err
}

// purge removes the ignored files that a check could take for a part of the
// change, though they would not land. Caches, copies and what setup made stay.
func (e *Engine) purge(ctx context.Context, w *worker) (removed []string, err error) {
	ignored, err := w.workspace.Ignored(ctx)
	if err != nil || len(ignored) == 0 {
		return nil, err
	}
	settings := e.config().Workspace
	made, _ := os.ReadFile(w.setupOutputs())
	kept := slices.Concat(settings.Copy, strings.Split(string(made), "\x00"))
	for _, cache := range settings.Caches {
		kept = append(kept, "**/"+cache, "**/"+cache+"/**")
	}
	kept = slices.DeleteFunc(kept, func(path string) bool { return path == "" })
	for _, path := range ignored {
		if schedule.Overlap([]string{path}, kept) == "" {
			removed, err = append(removed, path), errors.Join(err, proc.RemoveAll(filepath.Join(w.workspace.Dir, path)))
		}
	}
	return removed, err
}

// setupOutputs is the file that lists the ignored paths as setup left them.
func (w *worker) setupOutputs() string { return filepath.Join(w.dir, "setup-outputs") }
