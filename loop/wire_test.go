package loop

import (
	"context"
	"os"
	"strings"
	"testing"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/project"
	"taskwarden/loop/internal/repo/repotest"
	"taskwarden/loop/internal/request/control"
	"taskwarden/loop/internal/view"
	"taskwarden/taskw/manifest"
)

func TestMain(m *testing.M) { repotest.Main(m) }

func TestAPanicInARequestOrAChoreLeavesTheRestWorking(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	checkout := repotest.NewProject(t, `mkdir -p "$(dirname `+manifest.Path+`)" && echo '{"tasks": []}' >`+manifest.Path+repotest.CommitAll)
	home := repotest.Must(project.Locate(t.Context(), checkout.Top))
	defer repotest.Must(home.Lock()).Close()
	srv := repotest.Must(openServer(repotest.Must(home.Open(t.Context()))))
	defer srv.Close()

	control.Handle(srv.Mux, api.Method[api.None, api.None]("buggy"), func(context.Context, api.None) (api.None, error) {
		_, release := srv.Look()
		defer release()
		panic("in a request")
	})
	_, err := srv.Call(t.Context(), "buggy", []byte("{}"))
	repotest.Mentions(t, err, home.LogFile())
	repotest.Check(t, srv.EnsureBoard(t.Context()))

	srv.Go(func(context.Context) { panic("in a chore") })
	repotest.Check(t, srv.Await(t.Context(), func(v view.Snapshot) bool { return strings.Contains(strings.Join(v.Warnings(), "\n"), "in a chore") }))

	_, err = srv.Call(t.Context(), string(api.AddTask), []byte(`{"description": "Carry on"}`))
	repotest.Check(t, err)
	if log := string(repotest.Must(os.ReadFile(home.LogFile()))); strings.Count(log, "wire_test.go") < 2 || !strings.Contains(log, "in a request") {
		t.Errorf("the log lacks a stack:\n%s", log)
	}
}
