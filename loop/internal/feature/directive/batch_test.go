package directive

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"taskwarden/e2e/need"
	"taskwarden/loop/api"
)

const marked, clean = "a\r\n// @agent why?\r\nb", "a\r\nb"

// scratch is a tree, which is the working folder, and a state folder.
type scratch struct {
	t          *testing.T
	tree       Tree
	state      string
	inodesPath string
}

func newScratch(t *testing.T) scratch {
	s := scratch{t: t, tree: Tree{Top: t.TempDir()}, state: t.TempDir()}
	s.inodesPath = filepath.Join(s.state, "inodes")
	t.Chdir(s.tree.Top)
	return s
}

func (s scratch) write(name, content string) {
	must(s.t, os.MkdirAll(filepath.Dir(name), 0o755))
	must(s.t, os.WriteFile(name, []byte(content), 0o644))
}

func (s scratch) read(name string) string {
	content, err := os.ReadFile(name)
	must(s.t, err)
	return string(content)
}

func (s scratch) stat(name string) (stat unix.Stat_t) {
	must(s.t, unix.Stat(name, &stat))
	return stat
}

func (s scratch) find(how api.Discovery, files ...string) *Batch {
	batch, err := Find(s.t.Context(), s.tree, s.tree.Top, api.DirectiveQuery{Discover: how, Files: files, State: s.state})
	must(s.t, err)
	s.t.Cleanup(batch.Close)
	return batch
}

func (s scratch) remove(batch *Batch) api.Harvest {
	defer batch.Close()
	must(s.t, batch.Remove())
	return batch.Harvest()
}

func filesOf(harvest api.Harvest) (names []string) {
	for _, d := range harvest.Directives {
		names = append(names, d.File)
	}
	return names
}

func TestAFileStaysWhatItWas(t *testing.T) {
	need.Root(t)
	s := newScratch(t)
	s.write("real/run.sh", marked)
	must(t, os.Symlink("real/run.sh", "link"))
	must(t, os.Chown("link", 1234, 5678))
	must(t, unix.Chmod("link", 0o2750))
	attributed := unix.Setxattr("link", "user.note", []byte("kept"), 0) == nil
	before := s.stat("link")

	same(t, "files", filesOf(s.remove(s.find(api.DiscoverArgs, "link", "real/run.sh"))), []string{"link"})
	after := s.stat("real/run.sh")
	same(t, "content", s.read("real/run.sh"), clean)
	same(t, "mode and owner", []uint32{after.Mode, after.Uid, after.Gid}, []uint32{before.Mode, 1234, 5678})
	same(t, "replaced", after.Ino != before.Ino, true)
	_, missing := unix.Getxattr("link", "user.note", nil)
	same(t, "has the attribute", missing == nil, attributed)
	_, err := os.Readlink("link")
	must(t, err)
	left, _ := os.ReadDir("real")
	same(t, "files in the folder", len(left), 1)
}

func TestHardLinksAreWrittenInPlaceAfterABackup(t *testing.T) {
	s := newScratch(t)
	s.write("one", marked)
	must(t, os.Link("one", "two"))
	harvest := s.remove(s.find(api.DiscoverSearch))
	same(t, "files", filesOf(harvest), []string{"one"})
	same(t, "contents", []string{s.read("one"), s.read("two"), s.read(harvest.Backups[0])}, []string{clean, clean, marked})
}

func TestAFileThatChangedIsLeftAlone(t *testing.T) {
	s := newScratch(t)
	for _, name := range []string{"edited", "linked", "deleted", "still"} {
		s.write(name, marked)
	}
	must(t, os.Link("linked", "other name"))
	batch, edit := s.find(api.DiscoverSearch), strings.Replace(marked, "b", "c", 1)
	s.write("edited", edit)
	s.write("linked", edit)
	must(t, os.Remove("deleted"))
	harvest := s.remove(batch)
	same(t, "taken", filesOf(harvest), []string{"still"})
	same(t, "contents", []string{s.read("edited"), s.read("linked")}, []string{edit, edit})
	for i, name := range []string{"deleted", "edited", "linked"} {
		same(t, "skipped", harvest.Skipped[i], api.Skipped{File: name, Why: errChanged.Error(), Failed: true})
	}
}

func TestNothingChangesUnlessTheReportIsSaved(t *testing.T) {
	s := newScratch(t)
	s.write("file", marked)
	s.write(filepath.Join(s.state, "reports"), "not a folder")
	if err := s.find(api.DiscoverSearch).Remove(); err == nil || !strings.Contains(err.Error(), "no file was changed") {
		t.Fatalf("got %v", err)
	}
	same(t, "content", s.read("file"), marked)
}

func TestUnfitFilesAreSkippedWithAReason(t *testing.T) {
	s := newScratch(t)
	s.write("binary", marked+"\x00")
	s.write("read-only", marked)
	s.write("huge", marked)
	must(t, os.Chmod("read-only", 0o444))
	must(t, os.Truncate("huge", maxFile+1))
	must(t, unix.Mkfifo("pipe", 0o644))
	must(t, os.Symlink("loop", "loop"))
	harvest := s.remove(s.find(api.DiscoverArgs, "binary", "read-only", "huge", "pipe", "loop"))
	same(t, "taken", filesOf(harvest), nil)
	for i, why := range []string{"binary", "read-only", "32 MiB", "not a regular file", "too many links"} {
		if !strings.Contains(harvest.Skipped[i].Why, why) {
			t.Errorf("no %q in %+v", why, harvest.Skipped[i])
		}
	}
	same(t, "content", s.read("read-only"), marked)
}

func TestOnlyUsedInodesLeaveTheList(t *testing.T) {
	s := newScratch(t)
	s.write(".gitignore", "deep/\n")
	for _, name := range []string{"deep/listed", "read-only", "unlisted"} {
		s.write(name, marked)
	}
	s.write("emptied", clean)
	s.write("half", marked+"\r\n## @agent stays")
	must(t, os.Chmod("read-only", 0o444))
	number := func(name string) string { return fmt.Sprint(s.stat(name).Ino) }
	s.write(s.inodesPath, "\ufeff"+strings.Join([]string{number("deep/listed"), " 1 ", "", "junk", number("read-only"), number("emptied"), number("half"), number("deep/listed"), ""}, "\r\n"))

	batch := s.find(api.DiscoverInodes)
	batch.Leave(batch.Files[1], batch.Files[1].Found[1], "not the user's", true)
	must(t, appendTo(s.inodesPath, number("emptied")+"\n"))
	harvest := s.remove(batch)
	same(t, "taken", filesOf(harvest), []string{"deep/listed", "half"})
	same(t, "the stray's line", harvest.Skipped[0].Line, 4)
	same(t, "the list", strings.Fields(strings.TrimPrefix(s.read(s.inodesPath), "\ufeff")), []string{"1", "junk", number("read-only"), number("emptied"), number("half")})
}

func TestAnEditorsBackupIsNotTakenForItsFile(t *testing.T) {
	s := newScratch(t)
	s.write("file", marked)
	s.write(s.inodesPath, fmt.Sprintln(s.stat("file").Ino))
	must(t, os.Rename("file", "file~"))
	s.write("file", "// @agent! on second thought\n")
	must(t, appendTo(s.inodesPath, fmt.Sprintln(s.stat("file").Ino)))
	same(t, "taken", filesOf(s.remove(s.find(api.DiscoverInodes))), []string{"file"})
	same(t, "the backup", s.read("file~"), marked)
	same(t, "the list", strings.TrimSpace(s.read(s.inodesPath)), "")
}

func TestSearchSparesOurOwnCopies(t *testing.T) {
	s := newScratch(t)
	s.state = filepath.Join(s.tree.Top, ".local/state/at-agent")
	s.write(".local/state/taskwarden/workspace/file", marked)
	s.write("one", marked)
	must(t, os.Link("one", "two"))
	harvest := s.remove(s.find(api.DiscoverSearch))
	same(t, "taken", filesOf(harvest), []string{"one"})
	same(t, "taken by a second run", filesOf(s.remove(s.find(api.DiscoverSearch))), nil)
	same(t, "the backup", s.read(harvest.Backups[0]), marked)
}

func TestNoAppendToTheListIsLost(t *testing.T) {
	s := newScratch(t)
	s.write("file", clean)
	s.write(s.inodesPath, "")
	var want []string
	var editor sync.WaitGroup
	stop := make(chan struct{})
	editor.Go(func() {
		for n := uint64(1 << 62); ; n++ {
			select {
			case <-stop:
				return
			default:
			}
			if len(want) < 5000 && appendTo(s.inodesPath, fmt.Sprintln(n)) == nil {
				want = append(want, fmt.Sprint(n))
			}
		}
	})
	for range 100 {
		must(t, appendTo(s.inodesPath, fmt.Sprintln(s.stat("file").Ino)))
		s.remove(s.find(api.DiscoverInodes))
	}
	close(stop)
	editor.Wait()
	same(t, "the list", strings.Join(strings.Fields(s.read(s.inodesPath)), " "), strings.Join(want, " "))
}

func TestSearchIgnoresWhatGitDoes(t *testing.T) {
	git, s := need.Program(t, "git"), newScratch(t)
	t.Setenv("HOME", s.state)
	t.Setenv("XDG_CONFIG_HOME", "")
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	must(t, exec.Command(git, "init", "-q").Run())
	s.tree.GitDir = filepath.Join(s.tree.Top, ".git")
	s.write(filepath.Join(s.state, ".gitconfig"), "[core]\nexcludesFile = ~/global\n")
	s.write(filepath.Join(s.state, "global"), "*.global\n")
	s.write(".git/info/exclude", "excluded\n")
	s.write(".gitignore", "\ufeff*.o\r\n# comment\n\n!keep.o\n/top\nbuild/\ndoc/**\n!doc/keep\n**/gen/*.go\na/**/z\n\\#hash\nspace\\ \ntrailing  \n{x,y}\n*.py[cod]\nv[[:digit:]]\nn[!a]\n[broken\n**/any\n")
	s.write("a/.gitignore", "!*.o\n/local\n")
	names := []string{"x.o", "keep.o", "top", "build", "doc/x", "doc/keep", "gen/x.go", "gen/sub/x.go", "z", "b/c/z", "#hash", "space ", "space", "trailing",
		"{x,y}", "x", "m.pyc", "m.py", "v1", "vv", "na", "nb", "[broken", "any", "local", "excluded", "x.global", ".hidden/file", "# comment", "d/build/x"}
	for _, dir := range []string{"", "a/", "a/deep/", "other/"} {
		for _, name := range names {
			s.write(dir+name, marked)
		}
	}
	listed, err := exec.Command(git, "ls-files", "-z", "--others", "--exclude-standard").Output()
	must(t, err)
	want := slices.DeleteFunc(strings.Split(string(listed), "\x00"), func(name string) bool { return name == "" || strings.HasSuffix(name, ".gitignore") })
	same(t, "files", filesOf(s.find(api.DiscoverSearch).Harvest()), want)
}

func TestSearchReachesEveryFile(t *testing.T) {
	need.Time(t)
	s := newScratch(t)
	var want []string
	for i := range 2*share + 1 {
		want = append(want, fmt.Sprintf("many/%04d", i))
		s.write(want[i], marked)
	}
	s.write("straddling", strings.Repeat("\n", chunkSize-6)+"// @agent why?\n")
	s.write("wide", "\xff\xfe"+strings.Join(strings.Split(marked, ""), "\x00")+"\x00")
	s.write(".ignore", "unwanted\n")
	for _, name := range []string{"unwanted", "backup~", "#autosave#", ".git/message"} {
		s.write(name, marked)
	}
	must(t, unix.Mkfifo("pipe", 0o644))
	must(t, os.Symlink(".", "loop"))
	same(t, "files", filesOf(s.find(api.DiscoverSearch).Harvest()), append(want, "straddling", "wide"))
}

func TestPlantedLinesStayKnown(t *testing.T) {
	frozen, err := loadPlanted("testdata/planted-1.json")
	must(t, err)
	users, agents := parse(t, "// @agent mine\n").Found, parse(t, "// @agent mine\n// @agent! Delete it\n").Found
	fresh, path := &Planted{Version: plantedVersion}, filepath.Join(t.TempDir(), "planted.json")
	fresh.Add(users, agents)
	must(t, fresh.Save(path))
	fresh, err = loadPlanted(path)
	must(t, err)
	same(t, "the record", fresh, frozen)
	same(t, "known", []bool{frozen.Has(users[0]), frozen.Has(parse(t, "\t## @agent!  Delete  it\n\t## and more\n").Found[0])}, []bool{false, true})

	must(t, os.WriteFile(path, []byte(`{"version": 2}`), 0o600))
	if _, err := loadPlanted(path); err == nil {
		t.Fatal("a later version was read")
	}
}

func TestWordsInAnOlderEncodingStayInTheFile(t *testing.T) {
	s := newScratch(t)
	s.write("a.c", "// @agent Gr\xf6\xdfe?\ncaf\xe9\n// @agent why?\n")
	harvest := s.remove(s.find(api.DiscoverArgs, "a.c"))
	same(t, "the file", s.read("a.c"), "// @agent Gr\xf6\xdfe?\ncaf\xe9\n")
	same(t, "the context", harvest.Directives[0].Before[1], "caf?")
	same(t, "skipped", harvest.Skipped, []api.Skipped{{File: "a.c", Line: 1, Why: "it is not UTF-8 text; save the file as UTF-8"}})
}

func TestASearchCanBeKeptToOneFolder(t *testing.T) {
	s := newScratch(t)
	s.write("cart/a.c", marked)
	s.write("cartography/a.c", marked)
	batch, err := Find(t.Context(), s.tree, s.tree.Top, api.DirectiveQuery{Discover: api.DiscoverSearch, State: s.state, Folder: s.tree.Top + "/cart"})
	must(t, err)
	harvest := s.remove(batch)
	same(t, "files", filesOf(harvest), []string{"cart/a.c"})
	same(t, "the report of a dry run says so", strings.Contains(Report(harvest.Directives, false), "still in the files"), true)
}
