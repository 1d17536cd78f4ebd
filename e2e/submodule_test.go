package e2e_test

import (
	"path/filepath"
	"testing"

	"taskwarden/e2e/need"
)

// addSubmodule commits a submodule whose one file is money.sh.
func (p *project) addSubmodule(path string) {
	p.tb.Helper()
	origin := filepath.Join(p.root, "origin-"+filepath.Base(path))
	p.write(filepath.Join(origin, "money.sh"), "unit=cent\n")
	p.git("-C", origin, "init", "-q")
	p.git("-C", origin, "add", "-A")
	p.git("-C", origin, "commit", "-qm", "Start")
	p.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", origin, path)
	p.git("commit", "-qm", "Add "+path)
}

func TestParallelWorkersHaveSubmodulesAndLFS(t *testing.T) {
	t.Parallel()
	need.Program(t, "git-lfs")
	p := newManifestProject(t, `{"id": "A", "title": "One"}`, `{"id": "B", "title": "Two"}`)
	p.addSubmodule("lib")
	p.git("lfs", "install")
	p.git("lfs", "track", "*.bin")
	p.write(".taskwarden.toml", "checks = ['grep -q cent lib/money.sh', 'grep -q pixels logo.bin']\n"+quickCycle)
	p.commit("logo.bin", "pixels\n")
	p.agent(`[ $PHASE = implement ] && { mark $TASK; await A; await B; cat logo.bin lib/money.sh >$TASK.bin; echo $TASK >>$TASK.bin; }`)
	p.tw(0, "run", "--parallel", "2")
	for _, task := range []string{"A", "B"} {
		same(t, "the file in the checkout", p.read(task+".bin"), "pixels\nunit=cent\n"+task+"\n")
		mentions(t, p.git("show", "main:"+task+".bin"), "oid sha256:")
	}
	p.git("lfs", "fsck")
	same(t, "changes in the checkout", p.git("status", "--porcelain"), "")
}

func TestAPlanMayReadASubmoduleButNotChangeIt(t *testing.T) {
	t.Parallel()
	p := newManifestProject(t)
	p.addSubmodule("lib")
	p.addSubmodule("unused")
	p.git("submodule", "deinit", "-q", "unused")
	p.write("bad.md", "- [ ] One\n  references: lib/nowhere.sh, unused/money.sh\n  files: lib/money.sh\n")
	mentions(t, p.tw(2, "plan", "--yes", "bad.md").stderr,
		`"lib/nowhere.sh", but the submodule lib has no such file`, `"unused/money.sh"`, "no edit inside the submodule lib can land")
	p.write("good.md", "- [ ] One\n  references: lib/money.sh:1\n  files: lib\n")
	mentions(t, p.tw(0, "plan", "--yes", "good.md").stderr, "tasks added: 1")
}
