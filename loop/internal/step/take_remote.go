package step

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/agent"
	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/loop/internal/project"
	"taskwarden/loop/internal/project/config"
	"taskwarden/loop/internal/repo/git"
	"taskwarden/loop/internal/sys/fileio"
	"taskwarden/loop/internal/worker"
	"taskwarden/loop/internal/worker/remote"
)

// A person's edits on a remote worker come home as they leave the shell, so that no
// later decision needs that worker, and a pod may go. The job's file of this name is
// locked while they are there, and then names the tree that they left.
const takenFile = "taken-v1"

func lockTaken(p *project.Project, job, how int) (*os.File, error) {
	path := p.Path("jobs", strconv.Itoa(job), takenFile)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	file, err := fileio.Lock(path, os.O_RDWR|os.O_CREATE, how|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		err = worker.ErrTaken
	}
	return file, err
}

// Lend readies a held job's workspace for a person, and returns the tree that it holds.
func (sr *Runner) Lend(ctx context.Context, job *stored.Job) (string, error) {
	if job.Worker.Remote {
		if tree, err := sr.handedBack(ctx, job); tree != "" || err != nil {
			return tree, err
		}
		if err := os.RemoveAll(sr.JobPath(job.ID, takenFile)); err != nil {
			return "", err
		}
		// The person gets a new pod, which has nothing but the tree.
		if slices.ContainsFunc(sr.Config().Workers, func(w config.Worker) bool { return w.Name == job.Worker.Name && w.Kubernetes != nil }) {
			return job.Tree, nil
		}
	}
	w, err := sr.OpenWorkspace(ctx, job)
	if err != nil {
		return "", err
	}
	return sr.Snapshot(ctx, w, job)
}

// handedBack returns the tree that a person has left on a remote worker, or "".
func (sr *Runner) handedBack(ctx context.Context, job *stored.Job) (string, error) {
	if !job.Taken {
		return "", nil
	}
	tree, err := readTaken(sr.Project, job.ID)
	if tree == "" {
		return "", err
	}
	return sr.adopt(ctx, job, tree)
}

func readTaken(p *project.Project, job int) (tree string, err error) {
	file, err := lockTaken(p, job, syscall.LOCK_SH)
	if err != nil {
		return "", err
	}
	defer file.Close()
	if tree = string(fileio.Read(file.Name(), 100)); tree != "" && git.CheckHashes(tree) != nil {
		return "", fmt.Errorf("%s is damaged; remove it to go on without your edits, which `git for-each-ref refs/taskwarden/saved` lists", file.Name())
	}
	return tree, nil
}

func takeRemote(ctx context.Context, p *project.Project, shell api.Shell, place worker.Place) error {
	var with *agent.Settings
	if shell.Agent != "" {
		_, candidates, err := actors(p.Settings, p.Settings.Worker())
		if with = new(candidates[shell.Agent].settings.Settled()); err != nil {
			return err
		}
	}
	file, err := lockTaken(p, shell.Job, syscall.LOCK_EX)
	if err != nil {
		return err
	}
	defer file.Close()
	// The edits must come home when the terminal is closed too, as a pod would take them with it.
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGHUP, syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	pool := remote.NewPool(p, p.Settings)
	defer pool.Close()
	pool.Env = []string{"TERM=" + os.Getenv("TERM")}
	tree, err := pool.Worker(shell.Worker, shell.Slot).Take(ctx, place, with, shell.Session)
	if failure, ok := errors.AsType[*remote.Failure](err); ok && failure.Kind == remote.Lost {
		return fmt.Errorf("%w. Your edits have not come back; if that machine still has them, take the task again and leave the shell", err)
	} else if tree == "" {
		return err
	}
	// The edits are saved at once, since the job may close without landing them.
	if tree != place.Tree {
		err = errors.Join(err, p.Repo.Keep(context.WithoutCancel(ctx), "saved/"+tree, tree))
	}
	_, writeErr := file.WriteAt([]byte(tree), 0)
	return errors.Join(err, writeErr, file.Sync())
}
