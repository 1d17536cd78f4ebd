package request

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/loop/internal/worker/local"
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
	return api.Receipt{Message: fmt.Sprintf("removed the records of %d jobs and %d workspaces: %.1f MB", jobs, workspaces, float64(freed)/1e6)}, errors.Join(err, removeErr)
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
