package ci

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"taskwarden/loop/internal/evidence/document"
	"taskwarden/loop/internal/sys/lazy"
)

// test is a command or an action that checks the project.
type test struct {
	words []string
	// conditions can keep it from running, or its failure from counting.
	conditions []string
}

var (
	testWord = lazy.Regexp(`(?i)(^|[^a-z])(\w*tests?|check\w*|\w*lint|verify|vet|clippy|[tn]ox|jest|mocha|r?spec|mypy|pyright|tsc|ruff|flake8|rubocop|phpunit|bats|prove|pre-commit|audit|ci)([^a-z]|$)`)
	// notATest only prepares, prints or moves things.
	notATest = keys(`echo printf cd mkdir cp mv rm ls cat export chmod git curl wget tar set test \[ source (sudo.)?apt(-get)? brew rustup`)
	// narrows is an argument that leaves tests out, or lets them fail.
	narrows = lazy.Regexp(`(?i)^(-(run|k|m|t|g|n|i|x|h|short|list)|--?[\w-]*(skip|ignore|exclude|deselect|only|grep|filter|pattern|dry|no-run|help|version|exit|passWithNo|if-present)[\w.-]*)(=|$)`)
	// expression is the service's own syntax, which no shell would parse.
	expression = lazy.Regexp(`\$\{\{.*?\}\}|<<\s*[\w.]+\s*>>`)
	installs   = lazy.Regexp(`^(?:sudo |python\S* -m |uv )?(?:(?:npm|pnpm|yarn|bun|pip\S*|pipx|go|cargo|gem|tool|composer)(?: global)? (?:install|binstall|add|i|require|get)|(?:npx|uvx|bunx|pnpm dlx|pipx run|go run)) (.*)`)
	download   = lazy.Regexp(`\b(?:https?|git|ssh)://[^\s"']+`)
	pinned     = lazy.Regexp(`(?:(\w)@|[=<>~]=?)[^/]*$`)
)

// otherWord ends like a test, and is none.
var otherWord = lazy.Regexp(`(?i)attest|latest`)

func namesATest(text string) bool {
	return testWord().MatchString(otherWord().ReplaceAllString(text, ""))
}

// coveredBy reports whether another test checks as much, as surely. Versions and options may differ.
func (t test) coveredBy(other test) bool {
	targets := slices.DeleteFunc(slices.Clone(t.words), func(word string) bool { return strings.HasPrefix(word, "-") && !testWord().MatchString(word) })
	fewer := slices.ContainsFunc(other.words, func(word string) bool {
		return !slices.Contains(t.words, word) && (narrows().MatchString(word) || strings.Contains(word, "/") && testWord().MatchString(word))
	})
	return contains(other.words, targets) && contains(t.conditions, other.conditions) && !fewer
}

// script reads the commands of a step.
func (p *pipeline) script(text string, at place) {
	p.handOver(text, at)
	text = expression().ReplaceAllString(text, "$$EXPRESSION")
	parsed, err := document.ParseShell(text)
	if err != nil {
		for line := range strings.Lines(text) {
			p.command(strings.Fields(line), at.conditions)
		}
		return
	}
	conditions := slices.Clip(at.conditions)
	for _, statement := range parsed.Stmts {
		p.statement(statement, conditions)
		if line := document.PrintShell(statement); strings.HasPrefix(line, "set +e") || strings.HasPrefix(line, "trap ") || endsWell().MatchString(line) {
			conditions = append(conditions, line)
		}
	}
}

var endsWell = lazy.Regexp(`\bexit( 0)?\s*($|[;\n}])`)

// statement finds the commands in a statement, and what stands between each and the step's result.
func (p *pipeline) statement(statement *syntax.Stmt, conditions []string) {
	with := func(condition string) []string { return append(slices.Clip(conditions), condition) }
	if statement.Background || statement.Negated {
		conditions = with("its result is not the step's")
	}
	switch command := statement.Cmd.(type) {
	case *syntax.CallExpr:
		var words []string
		for _, word := range command.Args {
			words = append(words, strings.Trim(document.PrintShell(word), `"'`))
		}
		p.command(words, conditions)
	case *syntax.BinaryCmd:
		first, second := conditions, conditions
		switch command.Op {
		case syntax.OrStmt:
			if second = with(document.PrintShell(command.X)); !strings.Contains(document.PrintShell(command.Y), "exit 1") {
				first = with("it may fail")
			}
		case syntax.Pipe:
			first = with("its result is not the step's")
		}
		p.statement(command.X, first)
		p.statement(command.Y, second)
		return
	case *syntax.IfClause:
		conditions = with(document.PrintShell(&syntax.File{Stmts: command.Cond}))
	case *syntax.FuncDecl, *syntax.CaseClause, *syntax.WhileClause:
		conditions = with("it may not be reached")
	}
	syntax.Walk(statement, func(node syntax.Node) bool {
		inner, nested := node.(*syntax.Stmt)
		if nested = nested && inner != statement; nested {
			p.statement(inner, conditions)
		}
		return !nested
	})
}

func (p *pipeline) command(words, conditions []string) {
	if len(words) == 0 {
		return
	}
	line := strings.Join(words, " ")
	if words[0] != "echo" && words[0] != "printf" {
		for _, address := range download().FindAllString(line, -1) {
			p.grant(foreignCode, "a download from "+strings.ReplaceAll(document.Unversioned(address), "\x00", "*"), "")
		}
	}
	match := installs().FindStringSubmatch(line)
	if match != nil {
		p.installed(strings.Fields(match[1]), !strings.Contains(line, "install ") && !strings.Contains(line, " add ") && !strings.Contains(line, " i "))
	}
	if namesATest(line) && !notATest().MatchString(words[0]) && !slices.Contains(words, "install") && line != "npm ci" {
		p.tests = append(p.tests, test{strings.Fields(strings.ReplaceAll(document.Unversioned(line), "\x00", "*")), conditions})
	}
}

// installed notes the packages that a command fetches by name. One that also runs its package has only one.
func (p *pipeline) installed(args []string, runs bool) {
	for i, arg := range args {
		if strings.HasPrefix(arg, "-") || strings.HasPrefix(arg, ".") || strings.HasPrefix(arg, "$") || i > 0 && (args[i-1] == "-r" || args[i-1] == "--group") {
			continue
		}
		if name := pinned().ReplaceAllString(arg, "$1"); strings.Trim(name, "0123456789.") != "" {
			p.grant(foreignCode, "the third-party code "+name, "")
		}
		if runs {
			return
		}
	}
}
