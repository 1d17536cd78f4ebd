package step

import (
	"strings"
	"testing"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/loop/internal/project"
	"taskwarden/loop/internal/repo/repotest"
	"taskwarden/taskw/manifest"
)

func TestMain(m *testing.M) { repotest.Main(m) }

func TestAMessageCannotTurnCIOff(t *testing.T) {
	for line, want := range map[string]string{
		"Round totals [skip ci] [CI SKIP]": "Round totals (skip ci) (CI SKIP)",
		"[no ci][actions skip]":            "(no ci)(actions skip)",
		"skip-checks: true":                "skip-checks true",
		"[cart] Skip items[skip]":          "[cart] Skip items[skip]",
	} {
		if got := withoutSkips(line); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAMessageClosesNoIssueAndCallsNobody(t *testing.T) {
	for message, want := range map[string]string{
		"Fixes #7, CLOSED: o/r.js#8 and reopens !9":    "Fixes issue #7, CLOSED: issue o/r.js#8 and reopens issue !9",
		"fix: GH-7\n\nResolve\n#8":                     "fix: issue GH-7\n\nResolve\nissue #8",
		"(closes https://forge.test/o/r/issues/7)":     "(closes issue https://forge.test/o/r/issues/7)",
		"@bob asked (@org/team)":                       "@\u2060bob asked (@\u2060org/team)",
		"fix: the prefix #1\n\nRefs #7 by a@b.test, @": "fix: the prefix #1\n\nRefs #7 by a@b.test, @",
	} {
		if got := withoutOrders(message); got != want || withoutOrders(got) != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAnOfferKeepsAPersonsEditsOfTheLiveFiles(t *testing.T) {
	// In this history, a tag's name says who has done what. The task is t1.
	p := repotest.NewProject(t, `m=`+manifest.Path+`; mkdir -p ${m%/*}; echo debt >`+api.DebtReportPath+`
		task() { printf '{\n"id": "%s",\n"title": "%s",\n"status": "available"\n}' $1 $2; }
		echo "{\"tasks\": [$(task t1 one), $(task t2 two), $(task t3 three), $(task t4 four)]}" >$m
		git add -A; git commit -qm base; git tag base
		step() { git checkout -q --detach $2; sed -i "$3" $m `+api.DebtReportPath+`; git commit -qam $1; git tag $1; }
		step theirs base 's/two/TWO/; s/debt/DEBT/'; step moved base s/four/FOUR/; step rival base s/two/2/
		step dependency base s/three/THREE/; step stacked dependency s/two/TWO/`)
	queue := repotest.Must(manifest.Open(p.Top, manifest.Options{GitDir: p.CommonDir}))
	sr := NewRunner(&project.Project{Home: &project.Home{Repo: p.Repo}, Manifest: queue}, nil)
	commit := map[string]string{}
	for line := range strings.Lines(p.User("git show-ref --tags")) {
		hash, name, _ := strings.Cut(strings.TrimSpace(line), " refs/tags/")
		commit[name] = hash
	}
	stamp := time.Unix(1e9, 0)
	offered := func(base string) (*stored.Job, string) {
		job := &stored.Job{}
		job.Task, job.Base, job.Tree = "t1", commit[base], repotest.Must(p.TreeOf(t.Context(), commit[base]))
		return job, repotest.Must(sr.withBookkeeping(t.Context(), job, stamp))
	}
	for _, c := range []struct{ branch, stood, base, has, unmerged string }{
		{"theirs", "base", "base", "one completed TWO three four DEBT", ""},
		{"theirs", "base", "moved", "one completed TWO three FOUR DEBT", ""},
		// The last offer was on the newer base already, but their push got ahead of it.
		{"theirs", "moved", "moved", "one completed TWO three FOUR DEBT", ""},
		{"stacked", "dependency", "base", "one completed TWO three four debt", ""},
		{"theirs", "base", "rival", "one completed three four debt", manifest.Path},
	} {
		_, tree := offered(c.branch)
		last := repotest.Must(p.ScratchCommit(t.Context(), tree, commit[c.branch], "offer"))
		job, tree := offered(c.base)
		job.Offer = stored.Offer{Commit: last, Base: commit[c.stood], Stamp: stamp}
		tree, unmerged, err := sr.withTheirBookkeeping(t.Context(), job, tree)
		repotest.Check(t, err)
		has := p.User("git show " + tree + ":" + manifest.Path + " " + tree + ":" + api.DebtReportPath + " | grep -iowE 'one|two|three|four|debt|completed' | xargs")
		if has != c.has || unmerged != c.unmerged {
			t.Errorf("%+v: got %q and %q", c, has, unmerged)
		}
	}
}
