package remote

import (
	"bytes"
	"runtime"
	"strings"
	"testing"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/evidence"
	"taskwarden/loop/internal/project"
	"taskwarden/loop/internal/repo"
	. "taskwarden/loop/internal/repo/repotest"
	"taskwarden/loop/internal/repo/transfer"
	"taskwarden/loop/internal/sys/fspath"
	"taskwarden/loop/internal/sys/secret"
	"taskwarden/loop/internal/worker/remote/mirror"
)

func TestMain(m *testing.M) { Main(m) }

var origin = mirror.Origin{ID: "box", Name: "shop", ObjectFormat: "sha1"}

func describe(p *Project) (mirror.Checkout, error) {
	return mirror.Describe(p.T.Context(), &project.Project{Home: &project.Home{Repo: p.Repo, Top: p.Top}}, nil)
}

func openMirror(t *testing.T) *mirror.Mirror {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	m, _, err := mirror.Open(t.Context(), origin)
	Check(t, err)
	t.Cleanup(func() { m.Repo.Close() })
	return m
}

// furnish leaves out the extras that the mirror has, as a supervisor does.
func furnish(p *Project, m *mirror.Mirror, has string) (digest string) {
	ctx, checkout := p.T.Context(), Must(describe(p))
	var pack bytes.Buffer
	Check(p.T, transfer.Pack(ctx, p.Repo, transfer.Wish{Want: []string{checkout.Head}}, &pack))
	Check(p.T, transfer.Unpack(ctx, m.Repo, &pack))
	if checkout.Digest == has {
		checkout.Extras = nil
	}
	Check(p.T, m.Furnish(ctx, checkout))
	return checkout.Digest
}

func TestHooksAreTheUsersWithTheirRulesAndNoLogin(t *testing.T) {
	p, m := NewProject(t, `mkdir hooks; echo lax >hooks/pre-commit; chmod +x hooks/pre-commit`+CommitAll+`
		echo strict >hooks/pre-commit; git tag v1
		printf '[core]\nhooksPath=hooks\nautocrlf=input\npager=mine\n[secrets]\npatterns=ACME-.*\n[tracker]\ntoken=hunter2\n[http]\nextraHeader=hunter2\n' >>.git/config`), openMirror(t)
	digest := furnish(p, m, "")
	Equal(t, Sh(t, m.Top, `git config secrets.patterns; git config core.autocrlf; git tag`), "ACME-.*\ninput\nv1")
	if config := Sh(t, m.Top, `cat .git/config`); strings.Contains(config, "hunter2") || strings.Contains(config, "mine") {
		t.Errorf("too much has travelled:\n%s", config)
	}
	for _, step := range []string{`git commit -qm next --allow-empty --no-verify`, `git tag -d v1; git tag v1/final`} {
		p.User(`export GIT_CONFIG_PARAMETERS="'core.hooksPath=/dev/null'"; ` + step)
		digest = furnish(p, m, digest)
		Equal(t, Sh(t, m.Top, `cat hooks/pre-commit`), "strict")
	}
	Equal(t, Sh(t, m.Top, `git tag`), "v1/final")
}

func TestASubmoduleThatIsCheckedOutIsRefused(t *testing.T) {
	p := NewProject(t, `git init -q lib; git -C lib commit -qm 1 --allow-empty`+CommitAll)
	_, err := describe(p)
	Mentions(t, err, `the submodule "lib" would be empty`)
	p.User(`rm -rf lib/.git`)
	_, err = describe(p)
	Check(t, err)
}

func TestAMirrorInUseIsNotDiscarded(t *testing.T) {
	m := openMirror(t)
	Mentions(t, mirror.Discard(origin), "is using it")
	Mentions(t, mirror.Discard(mirror.Origin{ID: ".", Name: "shop"}), "not names of folders")
	Equal(t, fspath.Lexists(m.Top), true)
	runtime.KeepAlive(m)
}

func TestACredentialThatOnlyTheWorkerKnowsIsAFinding(t *testing.T) {
	const password, published = "plum-Tr33-lantern-91", "test-database-77"
	p := NewProject(t, `echo `+published+` >old`+CommitAll+`cp old copy; printf 'connect\n`+password+`\n' >db`+CommitAll)
	trees := strings.Fields(p.User(`git rev-parse HEAD~^{tree} HEAD^{tree}`))
	leaks := Must(evidence.Leaks(t.Context(), p.Repo, trees[0], trees[1], secret.NewMasker(password, published)))
	Equal(t, leaks, []repo.Place{{File: "db", Line: 2}})
	found := evidence.WithLeaks(evidence.Settings{}, nil, leaks)
	Equal(t, len(found), 1)
	Equal(t, found[0].Kind, api.FoundCredential)
	// What both sides have found is one finding.
	Equal(t, evidence.WithLeaks(evidence.Settings{}, found, leaks), found)
}
