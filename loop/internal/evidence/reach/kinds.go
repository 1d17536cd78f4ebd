package reach

import (
	"path"
	"strings"

	"taskwarden/loop/internal/sys/lazy"
)

// These tell the machinery of a check from the tests and the code that it examines.
var (
	testName   = lazy.Regexp(`(?i)^(.*[_.-](test|spec)s?\.\w+|test_.*|.*\.(bats|t)|(test|spec)s?\.([cm]?[jt]s|py|rb|pl|php|lua))$`)
	testFolder = lazy.Regexp(`(^|/)(tests?|__tests__|spec|t|testdata|fixtures|__fixtures__)/`)
	// driverName starts other things, wherever it lies.
	driverName    = lazy.Regexp(`(?i)(^|[_.-])(run|runner|runtests|all|ci|checks?|verify|validate|lint|setup)([_.-]|$)`)
	toolingFolder = lazy.Regexp(`(^|/)(_?scripts?|_?tools?|ci|hack|xtask|devtools|build-aux|\.[^/.][^/]*)/`)
	productFolder = lazy.Regexp(`(^|/)(src|lib|app|pkg|internal|cmd|examples?)/`)
	scriptName    = lazy.Regexp(`\.((ba|z)?sh|py|[cm]?[jt]s|rb|pl|php|lua|ps1|awk)$`)
	shellName     = lazy.Regexp(`(\.(ba|z)?sh|(^|/)\.envrc)$`)
	shellLine     = lazy.Regexp(`^#!.*\b(ba|da|z|k)?sh\b`)
)

func isTestByName(file string) bool {
	name := path.Base(file)
	return testName().MatchString(name) && !strings.HasPrefix(name, "run") && !toolingFolder().MatchString(file)
}

func isTest(file string) bool {
	return isTestByName(file) || testFolder().MatchString(file) && !driverName().MatchString(path.Base(file))
}

func isProduct(file string) bool { return productFolder().MatchString(file) }

// isTooling reports whether a file is there to run checks or builds. To ask about a folder, end it with a slash.
func isTooling(file string) bool {
	return !isProduct(file) && (toolingFolder().MatchString(file) || driverName().MatchString(path.Base(file)))
}

// isRunnable reports whether a file that a command merely names is likely to be run by it.
func (w *walker) isRunnable(file string) bool {
	return w.mode(file)&0o111 != 0 || shellName().MatchString(file) || scriptName().MatchString(file) && isTooling(file)
}

func interpreterLine(text string) string {
	if line, _, _ := strings.Cut(text, "\n"); strings.HasPrefix(line, "#!") {
		return line
	}
	return ""
}

// isShell is true, too, of a file with neither a suffix nor a first line that says otherwise.
func isShell(file, text string) bool {
	if line := interpreterLine(text); line != "" {
		return shellLine().MatchString(line)
	}
	name := path.Base(file)
	return shellName().MatchString(file) || path.Ext(name) == "" && !strings.HasSuffix(name, "file") && !strings.Contains(text, "\x00")
}
