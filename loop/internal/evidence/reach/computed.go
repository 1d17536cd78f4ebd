package reach

import (
	"io/fs"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"taskwarden/loop/internal/evidence/document"
	"taskwarden/loop/internal/sys/lazy"
)

var (
	// starts matches a call that starts a program or loads a script, and has the start of its arguments as a group.
	starts = lazy.Regexp(`(?:\b(?:subprocess|runpy|child_process|cp|Open3)\.\w+|\b(?:os|IO|Process|Kernel|Bun)\.(?:system|popen|exec|spawn)\w*|\bexec\.Command|\bCommand::new` +
		`|(?:^|[^.\w])(?:system|Popen|check_call|check_output|shell_exec|passthru|(?:spawn|exec|execFile|execa|fork)(?:Sync)?))\s*\(([^)]*)`)
	// importedStart is the same for the plain names that Python's subprocess lends.
	importedStart = lazy.Regexp(`(?:^|[^.\w])(?:run|call)\(([^)]*)`)
	// interpreterFirst is an interpreter at the start of such arguments. What it runs comes next.
	interpreterFirst = lazy.Regexp(`^[\s\[]*(?:(?:sys\.executable|process\.execPath|["'](?:/[\w/]+/)?(?:\w{0,2}sh|python[\d.]*|node|ruby|perl|php)["'])\s*,[\s\[]*)?`)
	// spelledOut is an argument that is all there in the text.
	spelledOut = lazy.Regexp(`^(?:"[^"{$%]*"|'[^'{$%]*'|` + "`[^`$]*`" + `)\s*(?:[,\]]|$)`)
	// feeders run a command for each name that they list or read.
	feeders = oneOf(`xargs parallel find fd`)
)

// computedCalls notes a script in another language than shell that works out what to start.
func (w *walker) computedCalls(s *scope, text string) {
	calls := starts().FindAllStringSubmatch(text, -1)
	if strings.Contains(text, "from subprocess import") {
		calls = append(calls, importedStart().FindAllStringSubmatch(text, -1)...)
	}
	for _, call := range calls {
		if !spelledOut().MatchString(interpreterFirst().ReplaceAllString(call[1], "")) {
			w.computes(s)
		}
	}
}

// computedCommand notes a shell command whose program or script is only known once it runs.
func (w *walker) computedCommand(s *scope, args []*syntax.Word) {
	if len(args) == 0 || s.observed || lookers().MatchString(args[0].Lit()) {
		return
	}
	fed := feeders().MatchString(args[0].Lit())
	if name := strings.Join(s.words(args[0]), " "); w.unresolved(s, args[0]) && (name == "" || strings.Contains(name, "/")) {
		w.computes(s)
	}
	for i, arg := range args {
		program, rest := path.Base(strings.Join(s.words(arg), " ")), args[i+1:]
		if fed && strings.HasPrefix(program, "-exec") && slices.Index(s.words(rest...), "{}") == 0 {
			w.computes(s)
		}
		if !interpreters().MatchString(program) && (i > 0 || arg.Lit() != "." && arg.Lit() != "source") {
			continue
		}
		for len(rest) > 0 && strings.HasPrefix(rest[0].Lit(), "-") {
			if option := rest[0].Lit(); syntaxOnly().MatchString(program+":"+option) || option == "-m" || option == "-c" && !fed {
				return
			}
			rest = rest[1:]
		}
		if fed || len(rest) > 0 && w.unresolved(s, rest[0]) {
			w.computes(s)
		}
	}
}

// unresolved reports whether a word depends on a variable or a command, and names no file as far as can be known.
func (w *walker) unresolved(s *scope, word *syntax.Word) bool {
	text := document.PrintShell(word)
	// A wrapper's arguments are followed where it is called.
	return strings.ContainsAny(text, "$`") && strings.Trim(text, `"${}`) != "@" && !slices.ContainsFunc(w.globbed(s, s.words(word)), w.names(s))
}

func (w *walker) computes(s *scope) { w.computing[path.Dir(s.file)] = true }

// possibleTargets records each changed script that a computed command could run. A new one cannot weaken a check.
func (w *walker) possibleTargets() {
	if len(w.computing) == 0 {
		return
	}
	base := w.tree
	if w.side == "after" {
		base = w.other
	}
	for _, file := range w.changed {
		if _, err := fs.Lstat(base, file); err != nil || !w.isFile(file) || isTest(file) || isProduct(file) {
			continue
		}
		beside := false
		for dir := range w.computing {
			beside = beside || dir != "." && within(file, dir)
		}
		if w.isRunnable(file) || beside && scriptName().MatchString(file) {
			w.whole(file)
		}
	}
}
