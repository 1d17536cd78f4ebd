package request

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/loop/internal/worker/local"
	"taskwarden/loop/internal/worker/remote"
)

// collect removes what is past its retention and, between runs, the workspaces that no job leases.
func (srv *Server) collect(ctx context.Context, request api.Collection) (api.Receipt, error) {
	days := srv.Config().RetentionDays
	if request.Days != nil {
		if days = *request.Days; days < 0 {
			return api.Receipt{}, api.Errorf(api.ExitUsage, "--days is %d; use 0 or more", days)
		}
	}
	before := diskUse(srv.Path()) + diskUse(srv.StateDir)
	var jobs int
	var err error
	if days > 0 || request.Days != nil {
		jobs, err = srv.forget(time.Now().AddDate(0, 0, -days))
	}
	srv.ShelveHeld(ctx, func(*stored.Job) bool { return true })
	workspaces, removeErr := srv.removeWorkspaces()
	freed := max(before-diskUse(srv.Path())-diskUse(srv.StateDir), 0)
	message := fmt.Sprintf("removed the records of %d jobs and %d workspaces: %.1f MB", jobs, workspaces, float64(freed)/1e6)
	return api.Receipt{Message: message + srv.discardCopies(ctx)}, errors.Join(err, removeErr)
}

// discardPatience bounds the wait for the remote workers.
const discardPatience = time.Minute

// discardCopies has the remote workers without an open job remove their copies, between runs, and says how that went. A pod leaves none.
func (srv *Server) discardCopies(ctx context.Context) string {
	settings, leased := srv.Config(), map[string]bool{}
	v, release := srv.Look()
	busy := v.Run != nil
	for _, job := range v.State.Jobs {
		leased[job.Worker.Machine()] = true
	}
	release()
	ctx, cancel := context.WithTimeoutCause(ctx, discardPatience, fmt.Errorf("it has not answered in %s", discardPatience))
	defer cancel()
	var asking sync.WaitGroup
	news := make([]string, len(settings.Workers))
	for i, w := range settings.Workers {
		switch stays := "; the copy on " + w.Name + " stays: "; {
		case busy || !w.Remote() || w.Kubernetes != nil:
		case leased[w.Name]:
			news[i] = stays + "it has an open task"
		default:
			asking.Go(func() {
				news[i] = "; the copy on " + w.Name + " is gone"
				if err := remote.Discard(ctx, srv.Project, settings, w.Name); err != nil {
					news[i] = stays + err.Error()
				}
			})
		}
	}
	asking.Wait()
	return strings.Join(news, "")
}

// expire applies the retention setting.
func (srv *Server) expire() (err error) {
	if days := srv.Config().RetentionDays; days > 0 {
		_, err = srv.forget(time.Now().AddDate(0, 0, -days))
	}
	return err
}

// forget removes the transcripts, recordings, kept trees and history of the jobs that closed before a time.
func (srv *Server) forget(before time.Time) (jobs int, err error) {
	entries, _ := os.ReadDir(srv.Path("jobs"))
	for _, entry := range entries {
		id, _ := strconv.Atoi(entry.Name())
		if info, err := entry.Info(); err != nil || !info.ModTime().Before(before) || srv.Job(id) != nil {
			continue
		}
		if job, _ := srv.AnyJob(id); job != nil && !job.Closed.Before(before) {
			continue
		}
		srv.Steps.ForgetTrees(id)
		err = errors.Join(err, os.RemoveAll(srv.Steps.JobPath(id)))
		jobs++
	}
	return jobs, errors.Join(err, srv.Forget(before))
}

func (srv *Server) removeWorkspaces() (removed int, err error) {
	srv.tidying.Lock()
	defer srv.tidying.Unlock()
	leased := map[int]bool{}
	v, release := srv.Look()
	busy := v.Run != nil
	for _, job := range v.State.Jobs {
		leased[job.Slot] = leased[job.Slot] || !job.Worker.Remote
	}
	release()
	lock, inUse := srv.LockSpare()
	if leased[local.SpareSlot] = inUse != nil; inUse == nil {
		defer lock.Close()
	}
	if busy {
		return 0, nil
	}
	return local.New(srv.Project, srv.Config(), nil).Remove(func(slot int) bool { return leased[slot] })
}

func diskUse(dir string) (size int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil {
				size += info.Size()
			}
		}
		return nil
	})
	return size
}
