package policy

import (
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"taskwarden/loop/internal/sys/fspath"
)

// procTable returns the fields of each line of a file in /proc.
func procTable(file string) (rows [][]string) {
	text, _ := os.ReadFile(file)
	for line := range strings.Lines(string(text)) {
		rows = append(rows, strings.Fields(line))
	}
	return rows
}

var mountEscapes = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)

func mountPoints() (points fspath.Roots) {
	for _, row := range procTable("/proc/self/mountinfo") {
		if len(row) > 4 {
			points = append(points, mountEscapes.Replace(row[4]))
		}
	}
	return points
}

// ListeningSockets lists the unix sockets that have a path.
func ListeningSockets() (sockets fspath.Roots) {
	const pathField = 7
	seen := map[string]bool{}
	for _, row := range procTable("/proc/net/unix") {
		if len(row) <= pathField {
			continue
		}
		if path := strings.Join(row[pathField:], " "); path[0] == '/' && !seen[path] {
			seen[path], sockets = true, append(sockets, fspath.Resolve(path))
		}
	}
	return sockets
}

// ownedByUser is never true for root, whose files cannot be told from the system's.
func ownedByUser(path string) bool {
	var stat unix.Stat_t
	return unix.Stat(path, &stat) == nil && stat.Uid != 0 && int(stat.Uid) == os.Geteuid()
}
