package transfer

import (
	"bytes"
	"encoding/binary"
	"strings"
	"testing"

	. "taskwarden/loop/internal/repo/repotest"
)

func TestMain(m *testing.M) { Main(m) }

func TestATreeComesWholeAndSoundOrNotAtAll(t *testing.T) {
	here, there := Simple(t), Simple(t)
	base := there.User("git rev-parse HEAD^{tree}")
	const blob = `$(echo new | git hash-object -w --stdin)`
	named := func(name string) string {
		return strings.TrimSpace(there.User(`{ git ls-tree HEAD; printf '100644 blob %s\t` + name + `\n' ` + blob + `; } | git mktree`))
	}
	bring := func(tree string, have ...string) (objects uint32, err error) {
		var pack bytes.Buffer
		Check(t, Pack(t.Context(), there.Repo, Wish{Want: []string{tree}, Have: append(have, strings.TrimSpace(base))}, &pack))
		return binary.BigEndian.Uint32(pack.Bytes()[8:]), UnpackTree(t.Context(), here.Repo, &pack, tree)
	}
	_, err := bring(named("incomplete"), strings.TrimSpace(there.User("echo "+blob)))
	Mentions(t, err, "unpack-objects")
	for _, name := range []string{".git", ".."} {
		_, err = bring(named(name))
		Mentions(t, err, "hasDot")
		Equal(t, Must(here.Has(t.Context(), named(name))), false)
	}
	_, err = bring(strings.TrimSpace(there.User("echo " + blob)))
	Mentions(t, err, "not a tree")
	objects, err := bring(named("new.txt"))
	Check(t, err)
	Equal(t, objects, 2)
	Equal(t, string(Must(here.ReadFile(t.Context(), named("new.txt"), "new.txt"))), "new\n")
}
