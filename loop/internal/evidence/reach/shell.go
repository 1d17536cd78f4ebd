package reach

import (
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"taskwarden/loop/internal/evidence/document"
	"taskwarden/loop/internal/sys/lazy"
)

// scope is what a shell knows at one place.
type scope struct {
	// dir is the working folder, and file the script, if there is one.
	dir, file string
	variables map[string]string
	// functions come from sourced files that may be the code under test.
	functions map[string]function
	// observed says that the command's output is examined, as a test does with its subject.
	observed bool
}

type function struct {
	file string
	body *syntax.Stmt
}

func newScope(dir, file string) *scope {
	return &scope{dir: dir, file: file, variables: map[string]string{}, functions: map[string]function{}}
}

// fork is for a subshell, whose cd and variables do not last.
func (s *scope) fork(observed bool) *scope {
	return &scope{s.dir, s.file, maps.Clone(s.variables), s.functions, s.observed || observed}
}

// shell follows shell text. Text that is no shell is searched for what it mentions.
func (w *walker) shell(s *scope, text string) {
	if script, err := document.ParseShell(text); err == nil {
		w.walk(s, script)
	} else {
		w.mentions(s, text)
	}
}

// passesOn matches the end of a pipe that only keeps or shortens what it gets.
var passesOn = lazy.Regexp(`^(tee|cat|tail|head|(ba|z|da)?sh)\b`)

func (w *walker) walk(s *scope, root syntax.Node) {
	if w.depth++; w.depth > maxDepth {
		w.steps += maxSteps
	}
	defer func() { w.depth-- }()
	each := func(s *scope, statements []*syntax.Stmt) bool {
		for _, statement := range statements {
			w.walk(s, statement)
		}
		return false
	}
	syntax.Walk(root, func(node syntax.Node) bool {
		if w.steps > maxSteps {
			return false
		}
		switch node := node.(type) {
		case *syntax.Subshell:
			return each(s.fork(false), node.Stmts)
		case *syntax.CmdSubst:
			return each(s.fork(true), node.Stmts)
		case *syntax.ProcSubst:
			return each(s.fork(true), node.Stmts)
		case *syntax.BinaryCmd:
			if node.Op == syntax.Pipe || node.Op == syntax.PipeAll {
				return w.pipe(s, node)
			}
		case *syntax.ForClause:
			if loop, ok := node.Loop.(*syntax.WordIter); ok {
				for _, item := range w.globbed(s, s.words(loop.Items...)) {
					s.variables[loop.Name.Value] = item
					each(s, node.Do)
				}
			}
		case *syntax.Assign:
			w.assign(s, node)
		case *syntax.Stmt:
			if call, ok := node.Cmd.(*syntax.CallExpr); ok {
				w.call(s, call, node.Redirs)
			}
		}
		return true
	})
}

// pipe also follows the files that are poured into a shell or into xargs.
func (w *walker) pipe(s *scope, pipe *syntax.BinaryCmd) bool {
	end := document.PrintShell(pipe.Y)
	w.walk(s.fork(!passesOn().MatchString(end)), pipe.X)
	w.walk(s.fork(false), pipe.Y)
	if call, ok := pipe.X.Cmd.(*syntax.CallExpr); ok && slices.ContainsFunc(strings.Fields(end), shells().MatchString) {
		for _, word := range w.globbed(s, s.words(call.Args...)) {
			w.runAll(s, w.find(s, word))
		}
	}
	return false
}

func (w *walker) call(s *scope, call *syntax.CallExpr, redirects []*syntax.Redirect) {
	words := s.words(call.Args...)
	for _, redirect := range redirects {
		switch {
		case len(words) == 0 || !interpreters().MatchString(path.Base(words[0])):
		case redirect.Op == syntax.RdrIn:
			words = append(words, s.words(redirect.Word)...)
		case redirect.Hdoc != nil:
			text, _ := expand.Document(s.expansion(), redirect.Hdoc)
			w.shell(s.fork(false), text)
		}
	}
	w.computedCommand(s, call.Args)
	w.command(s, words)
}

func (w *walker) assign(s *scope, assign *syntax.Assign) {
	if assign.Name == nil {
		return
	}
	var values []string
	if assign.Value != nil {
		value, _ := expand.Literal(s.expansion(), assign.Value)
		values = append(values, value)
	}
	if assign.Array != nil {
		for _, element := range assign.Array.Elems {
			values = append(values, s.words(element.Value)...)
		}
	}
	// Which branch is taken is unknown, so a script that a variable could name counts.
	for _, value := range values {
		if file := w.find(s, value); w.isFile(file) && isTooling(file) && w.isRunnable(file) {
			w.run(s, file, nil)
		}
	}
	if assign.Append {
		values = append([]string{s.variables[assign.Name.Value]}, values...)
	}
	if !assign.Naked {
		s.variables[assign.Name.Value] = strings.Join(values, " ")
	}
}

// words expands as far as can be known. What is unknown is empty.
func (s *scope) words(words ...*syntax.Word) (fields []string) {
	for _, word := range words {
		if word == nil {
			continue
		}
		expanded, err := expand.Fields(s.expansion(), word)
		if err != nil {
			expanded = []string{document.PrintShell(word)}
		}
		for _, field := range expanded {
			// An array and "$@" are kept as one string.
			if strings.Contains(document.PrintShell(word), "@") {
				fields = append(fields, strings.Fields(field)...)
			} else if field != "" {
				fields = append(fields, field)
			}
		}
	}
	return fields
}

func (s *scope) expansion() *expand.Config {
	return &expand.Config{
		Env: expand.FuncEnviron(func(name string) string {
			switch name {
			case "0", "BASH_SOURCE":
				return "/" + s.file
			case "PWD":
				return "/" + s.dir
			}
			return s.variables[name]
		}),
		ProcSubst: func(*syntax.ProcSubst) (string, error) { return "", nil },
		CmdSubst: func(out io.Writer, substitution *syntax.CmdSubst) error {
			_, err := io.WriteString(out, s.output(substitution))
			return err
		},
	}
}

// output knows the ways in which a script finds its own folder, and lists of files.
func (s *scope) output(substitution *syntax.CmdSubst) string {
	for node := range syntax.Preorder(substitution) {
		call, ok := node.(*syntax.CallExpr)
		if !ok {
			continue
		}
		switch words := s.words(call.Args...); {
		case len(words) == 0:
			continue
		case words[0] == "pwd":
			return "/" + s.dir
		case words[0] == "dirname":
			return path.Dir(words[len(words)-1])
		case slices.Contains([]string{"cd", "realpath", "readlink", "ls", "echo", "which"}, words[0]) && len(words) > 1:
			return words[len(words)-1]
		}
		break
	}
	return ""
}

// globbed replaces each pattern by the files that it matches, as paths from the top.
func (w *walker) globbed(s *scope, words []string) (all []string) {
	for _, word := range words {
		if !strings.ContainsAny(word, "*?[") {
			all = append(all, word)
			continue
		}
		for _, dir := range []string{s.dir, "."} {
			matches, _ := doublestar.Glob(w.tree, path.Join(dir, word), doublestar.WithNoFollow())
			for _, match := range matches {
				all = append(all, "/"+match)
			}
			if matches != nil {
				break
			}
		}
	}
	return all
}

// source follows a file that a shell reads in. Unless it is plainly tooling, it may be
// the code under test, so only its commands count, and the functions that decide a check.
func (w *walker) source(s *scope, file string) {
	if !w.isFile(file) || !w.first("source", file, s.file, s.dir) {
		return
	}
	if w.unasked || isTooling(file) {
		outer := s.file
		s.file = file
		w.shell(s, w.whole(file))
		s.file = outer
		return
	}
	if isTest(s.file) || strings.HasPrefix(path.Base(s.file), "test") && path.Dir(s.file) == "." {
		return
	}
	script, err := document.ParseShell(w.text(file))
	if err != nil {
		w.whole(file)
		return
	}
	library := slices.ContainsFunc(script.Stmts, func(statement *syntax.Stmt) bool { _, is := statement.Cmd.(*syntax.FuncDecl); return is })
	for _, statement := range script.Stmts {
		if declared, ok := statement.Cmd.(*syntax.FuncDecl); ok && declared.Name != nil {
			s.functions[declared.Name.Value] = function{file, declared.Body}
			continue
		}
		if call, ok := statement.Cmd.(*syntax.CallExpr); !library || !ok || len(call.Args) > 0 {
			w.add(file, "its commands", document.PrintShell(statement)+"\n")
		}
		w.walk(s, statement)
	}
}
