package step

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"testing"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/loop/internal/project"
	"taskwarden/loop/internal/repo"
	. "taskwarden/loop/internal/repo/repotest"
	"taskwarden/loop/internal/schedule"
	"taskwarden/loop/internal/worker"
	"taskwarden/loop/internal/worker/remote"
)

func scratchProject(t *testing.T) *project.Project {
	home := &project.Home{Repo: &repo.Repo{}, Top: t.TempDir()}
	home.Repo.CommonDir = home.Top
	return &project.Project{Home: home}
}

func TestTheFrozenRecordOfATakeIsRead(t *testing.T) {
	p, frozen := scratchProject(t), Must(os.ReadFile("testdata/taken-v1"))
	Equal(t, Must(readTaken(p, 7)), "")
	shell := Must(lockTaken(p, 7, syscall.LOCK_EX))
	Must(shell.Write(frozen))
	_, err := readTaken(p, 7)
	Is(t, err, worker.ErrTaken)
	Check(t, shell.Close())
	Equal(t, Must(readTaken(p, 7)), "4b825dc642cb6eb9a060e54bf8d69288fbee4904")

	Check(t, os.WriteFile(shell.Name(), frozen[:9], 0o600))
	_, err = readTaken(p, 7)
	Mentions(t, err, "taken-v1 is damaged")
}

type scheduledHost struct{ buggyHost }

func (*scheduledHost) Tell(schedule.Event) {}

// Only losses are counted, and so end in a hold.
func TestWorkThatAWorkerWastesCountsAsALoss(t *testing.T) {
	full := &remote.Failure{Worker: "box", Kind: remote.Passing, Cause: errors.New("its disk is full")}
	for want, err := range map[string]error{"cycle.Cut": full, "cycle.Lost": remote.WastedError{Cause: full}} {
		host := &scheduledHost{buggyHost{job: &stored.Job{Job: api.Job{ID: 7, Step: api.StepAnswer}}}}
		sr := NewRunner(scratchProject(t), host)
		sr.Own[api.StepAnswer] = Own{Work: func(context.Context, Assignment) error { return err }}
		sr.Run(t.Context(), Assignment{Job: host.job})
		Equal(t, fmt.Sprintf("%T", host.events[0]), want)
	}
}
