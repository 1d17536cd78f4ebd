package footprint

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/repo"
	"taskwarden/tracer"
)

func numbered(format string, count int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprintf(format, i))
	}
	return names
}

func TestWhatTheAgentOpensComesBeforeWhatABuildSweeps(t *testing.T) {
	r := newRig(t, ReportingAgent, "a.go", "b.go", "c.go", "d.go", "old.go", "probed.go", "docs/x.md", ".gitignore")
	r.start(1, "claude")
	r.do(agentPID, "read", "a.go", ".gitignore", ".git/HEAD")
	r.do(agentPID, "statx", "probed.go")
	r.shell("cat docs/x.md node_modules/left/README", 0, func(pid int) { r.do(pid, "read", "docs/x.md", "node_modules/left/README") })
	r.shell("grep -r total .", 0, func(pid int) { r.do(pid, "read", "a.go", "b.go", "node_modules/left/index.js") })
	r.shell("git diff HEAD", 0, func(pid int) { r.do(pid, "read", ".git/HEAD") })
	r.shell("go build", 0, func(pid int) {
		r.do(r.start(pid, "compile", "./c.go", "./d.go"), "read", "c.go", "d.go")
		r.do(pid, "write", "bin/shop")
	})
	r.job.Changed = map[string]bool{"d.go": false, "new.go": false, "old.go": true}
	r.shows("swept .gitignore, read a.go, swept b.go, swept c.go, changed d.go, read docs/x.md, changed new.go, "+
		"read node_modules/left/README, deleted old.go", "")
}

func TestASearchInTheAgentsOwnProcessIsASweep(t *testing.T) {
	files := numbered("f%02d", 20)
	r := newRig(t, ReportingAgent, files...)
	r.start(1, "gemini")
	r.do(agentPID, "read", files...)
	r.say(api.Entry{Kind: api.EntryTool, Tool: "read_file", Title: "f07"})
	same(t, "read", brief(slices.DeleteFunc(r.view(api.WindowTask).Files, func(f api.FileUse) bool { return f.Use == api.UseSwept })), "read f07")
}

func TestTheAgentIsFoundBehindItsLauncher(t *testing.T) {
	r := newRig(t, ReportingAgent, "a.go")
	native := r.start(r.start(1, "node", "cli.js"), "native")
	r.event(tracer.Event{Kind: tracer.Connect, PID: native, Address: "203.0.113.9:443"})
	r.do(native, "read", "a.go")
	r.shows("read a.go", "")
}

func TestToolchainsAndCachesFoldByRule(t *testing.T) {
	r := newRig(t, ReportingAgent)
	r.start(1, "claude")
	r.do(agentPID, "write", "/home/me/.claude.json", "/home/me/.unheard-of/state")
	r.shell("frob build", 0, func(pid int) {
		r.do(pid, "read", "/usr/lib/libc.so", "/opt/frob/std.frob", "/home/me/frob/pkg/x", "/home/me/sdk/frob1.2/y", "/home/me/.gitconfig")
		r.do(pid, "write", "/home/me/.frob/log", "/home/me/.config/frob/counts", "/home/me/.cache/other/z", "/tmp/x", "/dev/null")
		r.add(tracer.Profile{Samples: []tracer.Sample{r.sample(pid, "openat", "/home/me/notes/absent", syscall.ENOENT)}})
		r.event(tracer.Event{Kind: tracer.Connect, PID: pid, Address: "127.0.0.1:5432"})
	})
	same(t, "folded calls", r.view(api.WindowTask).Folded, 13)
	r.shows("", "")
}

func TestWhatIsTouchedOutsideIsShown(t *testing.T) {
	r := newRig(t, ReportingAgent)
	r.start(1, "claude")
	r.shell("cat /etc/hosts", 0, func(pid int) { r.do(pid, "read", "/etc/hosts", "/etc/ld.so.cache") })
	r.shell("file /etc/localtime", 0, func(pid int) { r.do(pid, "read", "/usr/share/zoneinfo/UTC", "/usr/share/misc/magic") })
	r.shell("grep -r key ../other", 0, func(pid int) { r.do(pid, "read", numbered("/home/me/code/other/%d", 30)...) })
	r.shell("git config -f ~/.config/git/config a.b c", 0, func(pid int) { r.do(pid, "write", "/home/me/.config/git/config") })
	r.shell("make", 2, func(pid int) {
		script := r.start(pid, "bash", "install.sh")
		r.do(script, "write", "/home/me/.bashrc")
		r.do(script, "read", "/home/me/notes/make.txt")
		r.do(script, "unlinkat", numbered("/home/me/photos/2020/%d.jpg", 40)...)
		r.add(tracer.Profile{Samples: []tracer.Sample{r.sample(script, "write", "/usr/bin/shop", syscall.EROFS)}})
		r.event(tracer.Event{Kind: tracer.Connect, PID: script, Address: "203.0.113.9:443"})
	})
	r.job.Flagged = []string{"/home/me/.ssh/id_rsa", shop + "/.env"}
	r.shows("read .env flagged", "read /etc/hosts, read /etc/localtime, changed /usr/bin/shop refused, connected 203.0.113.9:443, changed ~/.bashrc, "+
		"changed ~/.config/git/config, read ~/.ssh/id_rsa flagged, read ~/code/other, read ~/notes/make.txt, deleted ~/photos/2020 ×40")
}

func TestASaveThroughAnOpenFolderIsFollowed(t *testing.T) {
	r := newRig(t, ReportingAgent)
	r.start(1, "claude")
	r.say(api.Entry{Kind: api.EntryTool, Tool: "Write", Title: "/home/me/.zshrc"})
	rename, open := r.sample(agentPID, "rename", "/proc/self/fd/14/.zshrc.tmp.7", 0), r.sample(agentPID, "openat", "/home/me/.zshrc.tmp.7", 0)
	rename.Target, open.Writes = "/proc/self/fd/14/.zshrc", true
	r.add(tracer.Profile{Samples: []tracer.Sample{rename, open}})
	r.shows("", "changed ~/.zshrc")
}

func TestAWorkspaceInAFolderOfItsOwnIsTheProject(t *testing.T) {
	r := newRig(t, ReportingAgent, "a.go", "b.go")
	work := r.job.Projects[1]
	r.start(1, "claude")
	r.do(agentPID, "read", work+"/a.go", work+"/b.go", shop+"/.git/objects/ab/cd")
	r.do(agentPID, "write", shop+"/a.go")
	r.shows("read a.go, read b.go", "changed ~/code/shop/a.go")
}

func TestNoFloodHidesAFileOfTheProject(t *testing.T) {
	tracked := append(numbered("gen/%05d", 7000), "z/late.go")
	r := newRig(t, ReportingAgent, tracked...)
	r.start(1, "claude")
	r.shell("npm test", 0, func(pid int) {
		r.do(r.start(pid, "node"), "read", slices.Concat(numbered("node_modules/%d.js", 2*mostFiles), numbered("/usr/lib/%d", 3*mostOutside), tracked[:7000])...)
	})
	r.shell("cat z/late.go", 0, func(pid int) { r.do(pid, "read", "z/late.go") })
	if kept := len(r.job.Live.trace.inside) + len(r.job.Live.trace.outside); kept > manyFiles+len(tracked) {
		t.Errorf("it keeps %d paths", kept)
	}
	files := r.view(api.WindowTask).Files
	same(t, "entries", len(files), mostFilesListed+1)
	same(t, "the first and the last", brief([]api.FileUse{files[0], files[len(files)-1]}), "swept gen ×2001, read z/late.go")
}

func TestWindows(t *testing.T) {
	r := newRig(t, ReportingAgent, "a.go", "b.go", "c.go")
	r.start(1, "claude")
	r.do(agentPID, "write", "a.go")
	r.job.Changed["a.go"] = false
	r.end()
	r.begin(api.StepReview, ReportingAgent)
	reviewer := r.start(1, "claude")
	r.do(reviewer, "read", "b.go")
	r.pass(time.Minute)
	r.do(reviewer, "read", "c.go")
	for window, want := range map[api.Window]string{
		api.WindowTask: "changed a.go, read b.go, read c.go", api.WindowPhase: "read b.go, read c.go", api.WindowRecent: "read c.go",
	} {
		same(t, string(window), brief(r.view(window).Files), want)
		io, err := r.viewer.View(r.job, api.ProfileQuery{Window: window, Samples: true}, r.now)
		if err != nil || len(io.Profile.Samples) != strings.Count(want, ".go") || io.Workspace != shop {
			t.Errorf("%s: %v, %+v", window, err, io.Profile.Samples)
		}
	}
}

func TestWithoutATraceTheDiffAndTheToolCallsTell(t *testing.T) {
	r := newRig(t, ReportingAgent, "a.go", "b.go", "c.go")
	r.say(api.Entry{Kind: api.EntryTool, Tool: "Read", Title: "a.go", Call: "1"})
	r.say(api.Entry{Kind: api.EntryResult, Call: "1"})
	r.say(api.Entry{Kind: api.EntryTool, Tool: "shell", Title: "/bin/bash -lc 'go test ./cart'", Call: "2"})
	r.job.Changed["b.go"] = false
	same(t, "the command", r.view(api.WindowTask).Now.Command, "go test ./cart")
	r.shows("read a.go, changed b.go", "")
}

func TestChangesFindsDeletions(t *testing.T) {
	file, link := repo.Entry{Mode: "100644", Hash: "a"}, repo.Entry{Mode: "120000", Hash: "b"}
	differing := []repo.FileChange{
		{Path: "a b.go", From: file}, {Path: "kept", From: file, To: link}, {Path: "renamed", From: file}, {Path: "t\tb", From: file},
	}
	if got := Changes([]string{"a b.go", "kept", "t\tb"}, differing); !maps.Equal(got, map[string]bool{"a b.go": true, "kept": false, "t\tb": true}) {
		t.Error(got)
	}
}

func TestAScriptThatIsRunIsNotAFileThatIsNamed(t *testing.T) {
	r := newRig(t, ReportingAgent)
	r.start(1, "codex")
	const script, pid = "/usr/bin/lsb_release", 50
	r.event(tracer.Event{Kind: tracer.Exec, PID: pid, Parent: agentPID, Comm: "lsb_release", Path: script, Args: []string{"/bin/sh", script, "/etc/shells"}})
	r.do(pid, "read", script, "/etc/shells")
	r.shows("", "read /etc/shells")
}

func TestAToolsVariableMovesItsCache(t *testing.T) {
	r := newRig(t, ReportingAgent)
	r.job.Variables = FoldersIn([]string{"FROBCACHE=/data/frob", "FROB_ROOT=/home", "REPORTS=/data/reports"}, r.job.Home)
	r.job.Live = NewLive(r.job.Places, ReportingAgent)
	r.start(1, "claude")
	r.shell("frob build", 0, func(pid int) { r.do(pid, "write", "/data/frob/0a", "/data/reports/march", "/home/me/notes") })
	r.shows("", "changed /data/reports/march, changed ~/notes")
}
