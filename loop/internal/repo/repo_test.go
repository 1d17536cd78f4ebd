package repo_test

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/repo"
	"taskwarden/loop/internal/repo/git"
	"taskwarden/loop/internal/repo/landing"
	. "taskwarden/loop/internal/repo/repotest"
)

func TestOpen(t *testing.T) {
	p := Simple(t)
	t.Setenv("GIT_DIR", "/inherited/from/a/hook")
	r := Must(repo.Open(t.Context(), filepath.Join(p.Top, "dir")))
	Equal(t, []string{r.Top, r.CommonDir}, []string{p.Top, p.Top + "/.git"})

	outside := t.TempDir()
	t.Setenv("GIT_CEILING_DIRECTORIES", filepath.Dir(outside))
	for dir, want := range map[string]error{outside: repo.ErrNotRepo, p.CommonDir: repo.ErrNotRepo, outside + "/none": fs.ErrNotExist} {
		_, err := repo.Open(t.Context(), dir)
		Is(t, err, want)
	}
	t.Setenv("PATH", outside)
	_, err := repo.Open(t.Context(), p.Top)
	Mentions(t, err, "git is not installed")
}

func TestReady(t *testing.T) {
	p := NewProject(t, `git config user.useConfigOnly true`)
	Is(t, p.Ready(t.Context()), repo.ErrNoCommit)
	Equal(t, Must(p.CurrentBranch(t.Context())), "main")
	p.User(`touch a` + CommitAll)
	t.Setenv("HOME", t.TempDir())
	Is(t, p.Ready(t.Context()), git.ErrNoIdentity)
	p.User(`git config --global user.name N; git config --global user.email n@example.com`)
	Check(t, p.Ready(t.Context()))
}

func TestProjectName(t *testing.T) {
	t.Parallel()
	p := Simple(t)
	Equal(t, p.ProjectName(t.Context()), "user")
	for url, want := range map[string]string{
		"https://example.com/a/shop.git": "shop", "git@example.com:shop.git": "shop", "ssh://example.com/a/shop.js/": "shop.js",
		"/srv/my shop/.git": "my shop", "../shop.git/": "shop", "..": "user",
	} {
		p.User(`git config remote.origin.url '` + url + `'`)
		Equal(t, p.ProjectName(t.Context()), want)
	}
}

func TestBranches(t *testing.T) {
	t.Parallel()
	p, ctx := Simple(t), t.Context()
	for _, move := range []string{`git commit -q --allow-empty -m 1; git tag main HEAD~`, `git gc -q`, `git commit -q --amend --allow-empty -m 2; git gc -q`} {
		Equal(t, p.User(move+`; git rev-parse HEAD`), p.MainTip())
	}
	_, err := p.Tip(ctx, "none")
	Is(t, err, repo.ErrNoBranch)
	_, err = p.Tip(ctx, "main~1")
	Mentions(t, err, "does not allow")

	p.User(`git checkout -qb 'fix/é=1'; GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -qi HEAD~`)
	Equal(t, Must(p.CurrentBranch(ctx)), "fix/é=1")
	p.User(`git rebase --abort`)
	base, commit := p.WorkAndCommit(`echo x >>a`)
	Check(t, landing.Land(ctx, p.Repo, "fix/é=1", base, commit))
	p.User(`git checkout -q --detach`)
	_, err = p.CurrentBranch(ctx)
	Is(t, err, repo.ErrDetached)
}

func TestTrackedAndExclude(t *testing.T) {
	t.Parallel()
	p := Simple(t)
	p.User(`mkdir -p .git/info; printf '\357\273\277one\r\n\r\ntwo' >.git/info/exclude; touch one two three four`)
	for range 2 {
		Check(t, p.Exclude("one", "two", "/three", "/three"))
	}
	Equal(t, p.User(`cat .git/info/exclude; git status --porcelain`), "\ufeffone\r\n\r\ntwo\n/three\n?? four")
	Mentions(t, p.Exclude("a\nb"), "line break")
	for path, want := range map[string]bool{"a": true, "dir": true, "four": false, "*": false} {
		Equal(t, Must(p.Tracked(t.Context(), path)), want)
	}
}

func TestKeepOutlastsGC(t *testing.T) {
	t.Parallel()
	p, ctx := Simple(t), t.Context()
	trees := map[string]string{}
	for _, name := range []string{"1/tree", "1/base", "12"} {
		trees[name] = Must(p.WithFile(ctx, p.MainTip(), "n", []byte(name)))
		Check(t, p.Keep(ctx, name, trees[name]))
	}
	p.User(`git gc -q --prune=now`)
	Equal(t, string(Must(p.ReadFile(ctx, trees["1/tree"], "n"))), "1/tree")
	Check(t, p.Keep(ctx, "1/tree", trees["12"]))
	Equal(t, p.User(`git rev-parse refs/taskwarden/1/tree`), trees["12"])
	for range 2 {
		Check(t, p.Forget(ctx, "1"))
	}
	Equal(t, p.User(`git fsck --no-dangling; git log --all --format=%s; git for-each-ref --format='%(refname)' refs/taskwarden`), "change\nrefs/taskwarden/12")
	Mentions(t, p.Keep(ctx, "../heads/main", trees["12"]), "does not allow")
	Mentions(t, p.Forget(ctx, ".."), "does not allow")
	Mentions(t, p.Keep(ctx, "2", strings.Repeat("1", 40)), "not in the repository")
}

func TestFilesInTrees(t *testing.T) {
	for _, format := range []string{"sha1", "sha256"} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			p, ctx := NewProject(t, `rm -rf .git; git init -q --object-format=`+format+`
				mkdir d; touch d/f d.x d0 run; chmod +x run; echo '*.txt text' >.gitattributes`+CommitAll), t.Context()
			base := Must(p.TreeOf(ctx, p.MainTip()))
			tree := Must(p.WithFile(ctx, base, "d/e/n.txt", []byte("n\r\n")))
			tree = Must(p.WithFile(ctx, tree, "run", []byte("r\n")))
			Equal(t, tree, p.User(`mkdir d/e; printf 'n\r\n' >d/e/n.txt; echo r >run; git add -A; git write-tree`))
			Equal(t, Must(p.ChangedFiles(ctx, p.MainTip(), tree)), []string{"d/e/n.txt", "run"})
			Equal(t, Must(p.WithFileFrom(ctx, Must(p.WithFileFrom(ctx, tree, "run", base)), "d/e/n.txt", base)), base)
			Equal(t, Must(p.WithFileFrom(ctx, base, "none/x", tree)), base)

			for _, path := range []string{"none", "d", "run/x", "../run", ""} {
				_, err := p.ReadFile(ctx, tree, path)
				Is(t, err, fs.ErrNotExist)
			}
			for _, path := range []string{"../x", "/x", ".GIT/config", ""} {
				if _, err := p.WithFile(ctx, tree, path, nil); err == nil {
					t.Errorf("wrote to %q", path)
				}
			}
		})
	}
}

func TestLargeFileIsRefused(t *testing.T) {
	t.Parallel()
	p := NewProject(t, fmt.Sprintf(`truncate -s %d big; echo s >small`, git.MaxFileSize+1)+CommitAll)
	_, err := p.ReadFile(t.Context(), p.MainTip(), "big")
	Is(t, err, git.ErrTooLarge)
	Equal(t, string(Must(p.ReadFile(t.Context(), p.MainTip(), "small"))), "s\n")
	Equal(t, Must(p.HasConflictMarkers(t.Context(), p.MainTip(), []string{"big"})), nil)
}

func TestDiff(t *testing.T) {
	t.Parallel()
	p, ctx := Simple(t), t.Context()
	base, tree := p.Work(`mv a 'é a'; echo 10 >>'é a'; rm b; printf '\0' >bin; seq 2000 >long`)
	want := p.User(`git -c core.quotePath=false diff `+base+" "+tree) + "\n"
	p.User(`git config diff.noprefix true; git config color.ui always; git config diff.external false; git config diff.renames false`)
	stat := api.DiffStat{Files: []string{"b", "bin", "long", "é a"}, Added: 2001, Removed: 1}

	Equal(t, Must(p.Diff(ctx, base, tree, len(want))), repo.Diff{Patch: want, Stat: stat})
	Equal(t, Must(p.Diff(ctx, base, tree, 0)), repo.Diff{Truncated: true, Stat: stat})
	Equal(t, Must(p.Diff(ctx, base, tree, 500)), repo.Diff{want[:strings.LastIndexByte(want[:500], '\n')+1], true, stat})
	Equal(t, Must(p.Diff(ctx, base, Must(p.TreeOf(ctx, base)), 500)), repo.Diff{})
	_, err := p.Diff(ctx, base, strings.Repeat("1", 40), 500)
	Mentions(t, err, "bad object")
}

func TestCarryLines(t *testing.T) {
	t.Parallel()
	p := Simple(t)
	base, tree := p.Work(`sed -e 1i0 -e 5d -e s/7/seven/ -e '8a8.1' a >moved; rm a b`)
	places := []repo.Place{{"a", 1, false}, {"a", 5, false}, {"a", 7, false}, {"a", 8, false}, {"a", 9, false}, {"a", 0, false}, {"b", 1, false}, {"dir/c", 1, false}}
	Equal(t, Must(p.CarryLines(t.Context(), base, tree, places)), []repo.Place{
		{"moved", 2, false}, {"moved", 5, true}, {"moved", 7, true}, {"moved", 8, false}, {"moved", 10, false}, {"moved", 0, false},
		{"b", 1, true}, {"dir/c", 1, false},
	})
}

func TestCarriedLinesKeepTheirText(t *testing.T) {
	t.Parallel()
	p, ctx, random := Simple(t), t.Context(), rand.New(rand.NewPCG(1, 2))
	for range 15 {
		var before, after []string
		var places []repo.Place
		for i := range 30 {
			before, places = append(before, fmt.Sprintln("old", i)), append(places, repo.Place{File: "f", Line: i + 1})
			for random.IntN(5) == 0 {
				after = append(after, "@@ -1 +1 @@\n")
			}
			if random.IntN(4) > 0 {
				after = append(after, before[i])
			}
		}
		from := Must(p.WithFile(ctx, p.MainTip(), "f", []byte(strings.Join(before, ""))))
		to := Must(p.WithFile(ctx, p.MainTip(), "f", []byte(strings.Join(after, ""))))
		for i, got := range Must(p.CarryLines(ctx, from, to, places)) {
			if want := slices.Index(after, before[i]) + 1; got.Gone != (want == 0) || !got.Gone && got.Line != want {
				t.Fatalf("line %d went to %+v, want %d", i+1, got, want)
			}
		}
	}
}

func TestAddedDespiteRules(t *testing.T) {
	t.Parallel()
	p := NewProject(t, `mkdir dist tmp sub; printf 'dist/\nnotes/\ntmp/\n' >.gitignore; echo '*.key' >sub/.gitignore; touch dist/a.js tmp/.gitkeep
		mkdir -p .git/info; echo mine >.git/info/exclude; git add -f .`+CommitAll)
	base, tree := p.Work(`mkdir -p notes/deep; touch dist/b.js tmp/x notes/deep/diary sub/a.key a.key ':(plain' mine; echo more >dist/a.js; git add -f .`)
	Equal(t, Must(p.AddedDespiteRules(t.Context(), base, tree)), []string{"mine", "notes/deep/diary", "sub/a.key", "tmp/x"})
}

func TestLacksAndUnpushed(t *testing.T) {
	t.Parallel()
	p, ctx := Simple(t), t.Context()
	p.User(`task() { git commit -q --allow-empty -m "$1" -m "$2"; }; task One 'Task: 1'; git clone -q --bare . ../origin; git remote add origin ../origin; git fetch -q
		task Squashed '    Task: 2'; task 'Task: 3' 'Task: 33'; task Mine Text`)
	Equal(t, Must(p.Lacks(ctx, "main", []string{"1", "2", "3", "4"})), []string{"3", "4"})
	Equal(t, Must(p.Lacks(ctx, "main", []string{"2"})), nil)
	Equal(t, Must(p.Lacks(ctx, "gone", []string{"2"})), []string{"2"})
	Equal(t, Must(p.Unpushed(ctx, "main")), 2)
	p.User(`git push -q origin main`)
	Equal(t, Must(p.Unpushed(ctx, "main")), 0)
}

func TestCheckoutsKnowEachOtherAfterAMove(t *testing.T) {
	t.Parallel()
	p, ctx := Simple(t), t.Context()
	p.User(`git worktree add -q ../side -b side`)
	name := Must(repo.Open(ctx, p.Top+"/../side")).Checkout()
	p.User(`git worktree move ../side ../moved`)
	side := Must(p.OpenCheckout(ctx, name))
	Equal(t, Must(side.CurrentBranch(ctx)), "side")
	Equal(t, Must(side.OpenCheckout(ctx, p.Checkout())).Top, p.Top)
	p.User(`git worktree remove ../moved`)
	_, err := p.OpenCheckout(ctx, name)
	Is(t, err, repo.ErrNoCheckout)
}

func TestMain(m *testing.M) { Main(m) }

func TestTheUsersFileMonitorIsNeverStarted(t *testing.T) {
	t.Parallel()
	p := Simple(t)
	p.User(`git config core.fsmonitor 'touch ../ran; false'`)
	Equal(t, Must(p.Tracked(t.Context(), "a")), true)
	Equal(t, Must(p.WhoWrote(t.Context(), "a", nil, 1)), repo.User)
	Equal(t, p.User(`ls ..`), "user")
	Equal(t, p.User(`git status --short; ls ..`), "ran\nuser")
}

func TestAutomationFindsSettingsThatAreIncludedByWayOfTheHomeFolder(t *testing.T) {
	p := Simple(t)
	t.Setenv("HOME", filepath.Dir(p.Top))
	p.User(`git config include.path '~/user/team.gitconfig'`)
	Equal(t, Must(p.Automation(t.Context())).Paths, []string{"team.gitconfig"})
}

func TestAddedLinesOfFilesWithOddNames(t *testing.T) {
	t.Parallel()
	p := NewProject(t, `git config diff.noprefix true; seq 20 >"old name"; for f in "a b/x" "mode b/y z" link; do mkdir -p "$(dirname "$f")"; echo 1 >"$f"; done`+CommitAll)
	before := p.MainTip()
	p.User(`git mv "old name" "né w"; sed -i '3s/.*/+++ b\/other/' "né w"; printf '2\r\n3' >>"a b/x"; chmod +x "mode b/y z"; ln -sf x link
		echo 'diff --git a/q b/q' >'"q'; printf '\0' >"bin ary"; : >"em pty"; echo 1 >'typo\'; : >'\'` + CommitAll)
	Equal(t, Must(p.AddedLines(t.Context(), before, p.MainTip())), map[string][]int{"né w": {3}, "a b/x": {2, 3}, `"q`: {1}, `typo\`: {1}, "link": {1}})
}
