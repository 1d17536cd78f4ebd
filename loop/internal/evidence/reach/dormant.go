package reach

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"taskwarden/loop/internal/evidence/document"
	"taskwarden/loop/internal/sys/lazy"
)

// fileTest matches a test of whether a plainly named file is there.
var fileTest = lazy.Regexp(`^(?:test|\[\[?) (! )?-[efx] ([\w./-]+)(?: \]\]?)?$`)

// dormant reports whether a check ran nothing in the base, because all of it waited for
// a file that the change adds. Whatever that file holds, the check cannot get weaker.
func dormant(change Change, command string) bool {
	script, err := document.ParseShell(command)
	if err != nil || len(script.Stmts) != 1 {
		return false
	}
	var guard *syntax.Stmt
	negated := false
	switch only := script.Stmts[0].Cmd.(type) {
	case *syntax.BinaryCmd:
		if only.Op == syntax.OrStmt {
			guard, negated = only.X, true
		}
	case *syntax.IfClause:
		if len(only.Cond) == 1 && only.Else == nil {
			guard = only.Cond[0]
		}
	}
	if guard == nil {
		return false
	}
	m := fileTest().FindStringSubmatch(strings.TrimSpace(document.PrintShell(guard)))
	if m == nil || (m[1] != "") != negated {
		return false
	}
	file := path.Clean(m[2])
	_, err = fs.Lstat(change.Before, file)
	return errors.Is(err, fs.ErrNotExist) && slices.Contains(change.Files, file)
}
