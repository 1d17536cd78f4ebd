package local

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/project/config"
	"taskwarden/loop/internal/sys/fileio"
	"taskwarden/loop/internal/sys/proc"
	"taskwarden/loop/internal/sys/sleep"
	"taskwarden/loop/internal/worker"
)

// A trial keeps this much of a command's output, and a round of the files that its checks wrote, in bytes.
const (
	maxTrialOutput = 4 << 20
	maxCollected   = 32 << 20
)

// shownOfTrial is how many of a command's last bytes go into the transcript.
const shownOfTrial = 4 << 10

// runTrial has the machine's checks to itself, since nothing gets a second try and workers may share a database or a port.
func (w *Worker) runTrial(ctx context.Context, order worker.Order, stream worker.Stream) (tried []worker.Tried, err error) {
	phases := map[*workdir]*phase{}
	defer func() {
		for _, p := range phases {
			err = errors.Join(err, p.close())
		}
	}()
	for _, check := range order.Trial.List {
		p, err := w.phaseFor(ctx, phases, check, phaseSpec{tree: order.Tree, stream: stream})
		if err != nil {
			return nil, err
		}
		result, err := w.tryOnce(ctx, p, check, order.Trial)
		if err != nil {
			return nil, err
		}
		tried = append(tried, result)
	}
	return tried, nil
}

func (w *Worker) tryOnce(ctx context.Context, p *phase, check config.Check, trial *worker.Trial) (worker.Tried, error) {
	if err := w.turns.Acquire(ctx, allTurns); err != nil {
		return worker.Tried{}, err
	}
	defer w.turns.Release(allTurns)
	limited, cancel := context.WithCancel(ctx)
	defer cancel()
	if limit := cmp.Or(trial.Limit, w.settings.CheckTimeout.Duration); limit > 0 {
		defer sleep.AfterAwake(limit, cancel)()
	}
	title, call, began := trial.Title+": "+check.Run, rand.Text(), time.Now()
	p.say(api.Entry{Kind: api.EntryTool, Tool: checkTool, Title: title, Call: call})
	var output firstBytes
	process, err := p.Start(limited, proc.Spec{Argv: slices.Concat([]string{"env"}, trial.Env, []string{"sh", "-c", check.Run}), Stdout: &output, Stderr: &output})
	if err != nil {
		return worker.Tried{}, err
	}
	exit := process.Wait()
	tried := worker.Tried{Command: check.Run, Stopped: exit.Stopped || exit.OutOfMemory != nil, Cut: output.cut}
	tried.Passed, tried.Output = exit.Code == 0 && !tried.Stopped, w.project.Credentials.Mask(strings.ToValidUTF8(string(output.kept), ""))
	last := strings.ToValidUTF8(tried.Output[max(len(tried.Output)-shownOfTrial, 0):], "")
	p.say(api.Entry{Kind: api.EntryCheck, Title: title, Call: call, Text: last, Failed: !tried.Passed, Took: time.Since(began)})
	return tried, errors.Join(ctx.Err(), exit.Err)
}

type firstBytes struct {
	kept []byte
	cut  bool
}

func (f *firstBytes) Write(p []byte) (int, error) {
	n := min(len(p), maxTrialOutput-len(f.kept))
	f.kept, f.cut = append(f.kept, p[:n]...), f.cut || n < len(p)
	return len(p), nil
}

// collect adds the files that match the patterns and that a check has just written. It follows no link out of the workdir.
func (p *phase) collect(files []worker.File, patterns []string, since time.Time) []worker.File {
	root, err := os.OpenRoot(p.workdir.Dir)
	if err != nil {
		return files
	}
	defer root.Close()
	room := int64(maxCollected)
	for _, file := range files {
		room -= int64(len(file.Text))
	}
	listed := listings{root.FS(), map[string][]fs.DirEntry{}}
	for _, pattern := range patterns {
		for _, name := range listed.glob(".", pattern) {
			// Files are stamped by a coarser clock.
			info, err := root.Lstat(name)
			if err != nil || !info.Mode().IsRegular() || info.Size() > room || info.ModTime().Before(since.Add(-20*time.Millisecond)) {
				continue
			}
			file := worker.File{Path: name, Text: strings.ToValidUTF8(string(fileio.ReadStartIn(root, name, room)), "")}
			if !slices.Contains(files, file) {
				files, room = append(files, file), room-int64(len(file.Text))
			}
		}
	}
	return files
}

// listings reads each folder once, however many patterns lead through it.
type listings struct {
	files   fs.FS
	folders map[string][]fs.DirEntry
}

// glob returns the paths in dir that match a pattern of path.Match.
func (l listings) glob(dir, pattern string) (names []string) {
	entries, known := l.folders[dir]
	if !known {
		entries, _ = fs.ReadDir(l.files, dir)
		l.folders[dir] = entries
	}
	first, rest, deeper := strings.Cut(pattern, "/")
	for _, entry := range entries {
		switch matches, _ := path.Match(first, entry.Name()); {
		case matches && !deeper:
			names = append(names, path.Join(dir, entry.Name()))
		case matches && (entry.IsDir() || entry.Type() == fs.ModeSymlink && l.isFolder(path.Join(dir, entry.Name()))):
			names = append(names, l.glob(path.Join(dir, entry.Name()), rest)...)
		}
	}
	return names
}

// isFolder keeps a link to a named pipe from being opened, which would block.
func (l listings) isFolder(name string) bool {
	info, err := fs.Stat(l.files, name)
	return err == nil && info.IsDir()
}
