package warrior

import (
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"taskwarden/taskw"
	"taskwarden/taskw/internal/queuetest"
)

// asVersion3 runs our side of the protocol for 3.x on whichever task there is, so that it is tested everywhere.
func asVersion3(t *testing.T) *scratch {
	s := newScratch(t)
	if !s.install.sqlite {
		s.install.sqlite = true
		s.must(os.Symlink(undoFile, s.install.path("taskchampion.sqlite3")))
	}
	return s
}

func TestContractByCommands(t *testing.T) {
	t.Parallel()
	queuetest.Run(t, func(t *testing.T) taskw.Queue { return asVersion3(t).Queue })
}

func TestRandomTextThroughTheCommandLine(t *testing.T) {
	t.Parallel()
	s := asVersion3(t)
	random := rand.New(rand.NewPCG(3, 4))
	pieces := []string{`"`, `'`, " ", "\n", "\t", "n", "taskwarden: ", "u+0041", "#", "0x41", "1e3", "1.0", "+", "-", "/", ":", "=", "rc.", "rc:", "1", "(", "é", "done", "due", ".", "$", "~"}
	for _, id := range s.create(6) {
		change := taskw.Change{UUID: id}
		for range 20 {
			var text strings.Builder
			for range 1 + random.IntN(5) {
				text.WriteString(pieces[random.IntN(len(pieces))])
			}
			if literal(taskw.CleanText(text.String())) {
				change.Annotate = append(change.Annotate, text.String())
			}
		}
		s.calls()
		s.apply(change)
		if strings.Contains(s.calls(), "import") {
			t.Fatal("not through the command line")
		}
		if task := s.task(id); !change.MetBy(task) {
			t.Errorf("%q are not among %q", change.Remaining(task).Annotate, task.Annotations)
		}
	}
}

func TestUsersEditOfTheSameTaskOnVersion3(t *testing.T) {
	t.Parallel()
	s := asVersion3(t)
	ids := s.create(3)
	meanwhile := func(command string) string { return `rm ~/bin/fault; $REAL ` + command + ` >/dev/null` }

	s.fault(meanwhile(ids[0] + " annotate +theirs theirs"))
	s.apply(taskw.Change{UUID: ids[0], Move: taskw.Done, Annotate: []string{"ours"}, AddTags: []string{"ours"}})
	if got := s.task(ids[0]); !got.Annotated("theirs") || !got.Has("theirs") || !got.Annotated("ours") || !got.Has("ours") {
		t.Errorf("an edit just before our command: %+v", got)
	}

	s.fault(meanwhile(ids[1] + " start"))
	s.apply(taskw.Change{UUID: ids[1], Move: taskw.Start, Annotate: []string{"ours"}})
	if got := s.task(ids[1]); got.Start.IsZero() || len(got.Annotations) != 1 {
		t.Errorf("the user's start just before ours: %+v", got)
	}

	s.put("bin/fault", `$REAL "$@"; `+meanwhile(ids[2]+" annotate theirs")+"; exit 0")
	s.forget()
	s.apply(taskw.Change{UUID: ids[2], Description: new("ours")})
	if got := s.task(ids[2]); !got.Annotated("theirs") || got.Description != "ours" {
		t.Errorf("an edit during the export before our import: %+v", got)
	}
}
