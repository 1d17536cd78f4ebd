package reach

import (
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"taskwarden/loop/internal/evidence/document"
	"taskwarden/loop/internal/sys/lazy"
)

func oneOf(names string) lazy.Pattern {
	return lazy.Regexp(`^(?:` + strings.Join(strings.Fields(names), "|") + `)$`)
}

var (
	shells       = oneOf(`(ba|da|z|k|a)?sh`)
	interpreters = oneOf(`(ba|da|z|k|a|fi)?sh pwsh python[\d.]* pypy\d* node tsx ts-node zx ruby perl php lua Rscript`)
	// lookers run none of their arguments. A program that is missing here is taken to run any script that it is given.
	lookers = oneOf(`test \[ echo printf e?grep fgrep rg cat head tail wc sort diff cmp ls stat file chmod cp mv rm ln mkdir touch tar
		sed git dirname basename realpath readlink which type sha\d+sum shellcheck shfmt checkbashisms`)
	// linters are lookers too, but for the files that their options name.
	linters = oneOf(`ruff black flake8 pylint mypy isort eslint prettier biome oxlint rubocop gofmt codespell typos`)
	// configOption is followed by a file that steers the program.
	configOption = lazy.Regexp(`^(-[cfpr]|--?[\w-]*(config|rc|settings|require|import|loader|setup|project|manifest|options|env)[\w-]*)$`)
	// syntaxOnly has an interpreter look at a file, and not run it.
	syntaxOnly = oneOf(`(ba|da|z|k)?sh:-n node:(--check|-c) (ruby|perl):-w?c php:-l`)
)

// command follows one simple command.
func (w *walker) command(s *scope, words []string) {
	if w.steps++; len(words) == 0 || w.steps > maxSteps {
		return
	}
	program, args := path.Base(words[0]), words[1:]
	if called, ok := s.functions[words[0]]; ok {
		if !s.observed && w.first("function", called.file, words[0]) {
			w.add(called.file, "the function "+words[0], document.PrintShell(called.body))
			w.walk(s, called.body)
		}
		return
	}
	if file := w.executable(s, words[0]); file != "" {
		w.run(s, file, args)
	}
	w.uses(program, s.dir)
	switch {
	case words[0] == "cd" || words[0] == "pushd":
		s.dir = w.folder(s, slices.Concat([]string{"/"}, args)[len(args)])
	case words[0] == "popd":
		s.dir = "."
	case (words[0] == "." || words[0] == "source") && len(args) > 0:
		w.source(s, w.find(s, args[0]))
	case lookers().MatchString(program):
	case linters().MatchString(program):
		w.options(s, args)
	case interpreters().MatchString(program):
		w.interpreter(s, program, args)
	case !w.runner(s, program, args):
		w.unknown(s, program, args)
	}
}

// runner follows a program that runs named recipes, and reports whether it is one.
func (w *walker) runner(s *scope, program string, args []string) bool {
	switch {
	case program == "make" || program == "gmake":
		w.make(s, args)
	case program == "just":
		w.just(s, args)
	case packageManagers().MatchString(program):
		w.packageScripts(s, program, args)
	default:
		return false
	}
	return true
}

// folder is the top where the word names no folder of the tree.
func (w *walker) folder(s *scope, word string) string {
	if dir := w.find(s, word); w.mode(dir).IsDir() {
		return dir
	}
	return "."
}

// executable finds a command in the tree, by its path or by the folders that a script has put on PATH.
func (w *walker) executable(s *scope, word string) string {
	candidates := []string{word}
	if !strings.Contains(word, "/") {
		candidates = nil
		for dir := range strings.FieldsFuncSeq(s.variables["PATH"], func(r rune) bool { return r == ':' }) {
			candidates = append(candidates, dir+"/"+word)
		}
	}
	for _, candidate := range candidates {
		if file := w.find(s, candidate); w.isFile(file) {
			return file
		}
	}
	return ""
}

func (w *walker) interpreter(s *scope, program string, args []string) {
	for i, arg := range args {
		rest := args[i+1:]
		switch {
		case syntaxOnly().MatchString(program + ":" + arg):
			return
		case shells().MatchString(program) && strings.HasPrefix(arg, "-") && arg[len(arg)-1] == 'c' && len(rest) > 0:
			w.shell(s.fork(false), rest[0])
			return
		case !shells().MatchString(program) && (arg == "-c" || arg == "-e") && len(rest) > 0:
			w.mentions(s, rest[0])
			return
		case arg == "-m" && !shells().MatchString(program) && len(rest) > 0:
			// A module in the working folder goes before an installed one.
			module := strings.ReplaceAll(rest[0], ".", "/")
			w.run(s, w.find(s, module+".py"), nil)
			w.run(s, w.find(s, module+"/__main__.py"), nil)
			w.command(s, rest)
			return
		case arg == "--test":
			w.options(s, args)
			return
		case arg == "--run":
			w.packageScripts(s, "npm", rest)
			return
		case strings.HasPrefix(arg, "-"):
			w.options(s, args[i:min(i+2, len(args))])
		case i > 0 && configOption().MatchString(args[i-1]) && !shells().MatchString(program):
		default:
			for _, word := range w.globbed(s, []string{arg}) {
				for _, suffix := range []string{"", ".js", "/index.js"} {
					if file := w.find(s, word+suffix); w.isFile(file) {
						w.run(s, file, rest)
						w.unknown(s, program, rest)
						return
					}
				}
			}
			// It may be an installed program, as in node node_modules/.bin/jest.
			w.uses(strings.TrimSuffix(path.Base(arg), path.Ext(arg)), s.dir)
		}
	}
}

// options follows the files that options name as settings.
func (w *walker) options(s *scope, args []string) {
	for i, arg := range args {
		option, value, joined := strings.Cut(arg, "=")
		if !joined && i+1 < len(args) {
			value = args[i+1]
		}
		if !configOption().MatchString(option) {
			continue
		}
		for _, suffix := range []string{"", ".js"} {
			if file := w.find(s, value+suffix); w.isFile(file) && !manifests().MatchString(path.Base(file)) && !isTestByName(file) {
				w.settingsFile(s.dir, file)
			}
		}
	}
}

// unknown follows a program that may be a wrapper, as timeout, uv run and xvfb-run are.
func (w *walker) unknown(s *scope, program string, args []string) {
	w.options(s, args)
	w.recipeTables(s, program, args)
	for i, arg := range args {
		switch name := path.Base(arg); {
		case strings.HasPrefix(arg, "-"):
		case strings.Contains(arg, " "):
			w.shell(s.fork(false), arg)
		case program == "go" && arg == "run", program == "run-parts", program == "find" && slices.Contains(args, "-exec"):
			for _, word := range args[i:] {
				if found := w.find(s, word); isTooling(found+"/") || program == "run-parts" {
					w.runAll(s, found)
				}
			}
			return
		case program == "cargo" && i == 0 && isTooling(arg+"/"):
			w.runAll(s, w.find(s, arg))
		case interpreters().MatchString(name) || linters().MatchString(arg) || arg != "test" && lookers().MatchString(arg) && !slices.ContainsFunc(args[i+1:], w.names(s)):
			w.command(s, args[i:])
		case w.runner(s, name, args[i+1:]):
		default:
			w.uses(arg, s.dir)
			w.recipeTables(s, arg, args[i+1:])
			if file := w.find(s, arg); w.isFile(file) && w.isRunnable(file) {
				w.run(s, file, args[i+1:])
			}
		}
		if linters().MatchString(arg) || arg == "shellcheck" {
			return
		}
	}
}

// names returns a test of whether a word is a file of the tree.
func (w *walker) names(s *scope) func(string) bool {
	return func(word string) bool { return w.isFile(w.find(s, word)) }
}

// run follows a file that is executed, unless it is a test or what a test examines.
func (w *walker) run(s *scope, file string, args []string) {
	if !w.isFile(file) || isTest(file) || !w.unasked && !isTooling(file) && (s.observed || isProduct(file)) {
		return
	}
	// A script may pass its arguments on, so each call is followed, up to a bound.
	if w.depth > maxDepth/2 || len(args) > maxDepth {
		args = nil
	}
	if !w.first("run", file, s.dir, strings.Join(args, " ")) {
		return
	}
	inner := newScope(s.dir, file)
	inner.variables["PATH"], inner.variables["@"] = s.variables["PATH"], strings.Join(args, " ")
	for i, arg := range args {
		inner.variables[strconv.Itoa(i+1)] = arg
	}
	if text := w.whole(file); isShell(file, text) {
		w.shell(inner, text)
	} else {
		w.mentions(inner, text)
		w.computedCalls(inner, text)
	}
}

// runAll follows a file, or every file in a folder.
func (w *walker) runAll(s *scope, found string) {
	if found == "" || found == "." {
		return
	}
	_ = fs.WalkDir(w.tree, found, func(file string, _ fs.DirEntry, err error) error {
		if err == nil && path.Ext(file) != ".md" {
			w.run(s, w.resolve(file), nil)
		}
		return nil
	})
}

func (w *walker) text(file string) string {
	text, _ := document.Read(w.tree, file)
	return text
}

var (
	token       = lazy.Regexp(`[\w./:@-]+`)
	quotedStart = lazy.Regexp("(?:[\"'`]|[=:]\\s*|^\\s*-?\\s*)([a-z][\\w-]+)(?:[\"'` ]|$)")
	comment     = lazy.Regexp(`^\s*(#|//|/?\*)`)
	importing   = lazy.Regexp(`\b(import|require\w*|use|load)\b`)
)

// mentions follows what a program in another language names: scripts, modules that are tooling too, and commands.
func (w *walker) mentions(s *scope, text string) {
	if strings.Contains(text, "\x00") {
		return
	}
	for line := range strings.Lines(text) {
		if comment().MatchString(line) {
			continue
		}
		for _, match := range quotedStart().FindAllStringSubmatch(strings.TrimSpace(line), -1) {
			w.uses(match[1], s.dir)
		}
		words := token().FindAllString(line, -1)
		for i, word := range words {
			if rest := words[i+1 : min(i+4, len(words))]; len(rest) > 0 && w.first("mention", s.dir, word, strings.Join(rest, " ")) {
				w.runner(s, word, rest)
			}
			candidates := []string{word}
			if importing().MatchString(line) {
				stem := strings.TrimSuffix(word, ".js")
				candidates = append(candidates, stem+".js", stem+".mjs", stem+".cjs", stem+".ts", word+".rb", strings.ReplaceAll(word, ".", "/")+".py")
			}
			for _, candidate := range candidates {
				if !strings.ContainsAny(candidate, "./") {
					continue
				}
				if file := w.find(s, candidate); w.isFile(file) && w.isRunnable(file) {
					w.run(s, file, nil)
				}
			}
		}
	}
}
