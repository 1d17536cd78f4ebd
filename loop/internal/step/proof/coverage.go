package proof

import (
	"encoding/xml"
	"fmt"
	"path"
	"strconv"
	"strings"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/sys/lazy"
	"taskwarden/taskw/textfile"
)

// CoverageFiles are patterns for where checks write their coverage. What a file is goes by its content.
var CoverageFiles = []string{"*cov*", "*.out", "*/*cov*", "*/*.out", "*cobertura*", "*/*cobertura*", "*/*cov*/*cov*"}

// coverage says, for each file as the report names it, which of its lines could run, and whether they did.
type coverage map[string]map[int]bool

func (c coverage) note(file string, line int, ran bool) {
	if c[file] == nil {
		c[file] = map[int]bool{}
	}
	c[file][line] = c[file][line] || ran
}

var goBlock = lazy.Regexp(`^(.+):(\d+)\.\d+,(\d+)\.\d+ (\d+) (\d+)$`)

// maxBlock bounds the lines of one block of a Go profile.
const maxBlock = 5000

// read takes in a Go profile, an lcov file or a Cobertura report, and passes over anything else.
func (c coverage) read(text string) {
	number := func(digits string) int {
		n, _ := strconv.Atoi(digits)
		return n
	}
	if text = strings.TrimSpace(textfile.Decode(text)); strings.HasPrefix(text, "<") {
		c.readCobertura(text)
		return
	}
	file := ""
	for line := range strings.Lines(strings.ReplaceAll(text, "\r", "\n")) {
		line = strings.TrimSpace(line)
		if name, ok := strings.CutPrefix(line, "SF:"); ok {
			file = name
		} else if fields := strings.Split(strings.TrimPrefix(line, "DA:"), ","); strings.HasPrefix(line, "DA:") && len(fields) > 1 {
			c.note(file, number(fields[0]), fields[1] != "0")
		} else if m := goBlock().FindStringSubmatch(line); m != nil && m[4] != "0" {
			for n := range min(number(m[3])-number(m[2])+1, maxBlock) {
				c.note(m[1], number(m[2])+n, m[5] != "0")
			}
		}
	}
}

func (c coverage) readCobertura(text string) {
	var report struct {
		Classes []struct {
			File  string `xml:"filename,attr"`
			Lines []struct {
				Number int    `xml:"number,attr"`
				Hits   string `xml:"hits,attr"`
			} `xml:"lines>line"`
		} `xml:"packages>package>classes>class"`
	}
	_ = xml.Unmarshal([]byte(text), &report) // Other XML says nothing about coverage.
	for _, class := range report.Classes {
		for _, line := range class.Lines {
			c.note(class.File, line.Number, line.Hits != "0")
		}
	}
}

// of finds a file's lines. Reports name it from a module, from the machine's root or from
// a folder of sources, so the name that fits best counts, and none if two fit alike.
func (c coverage) of(file string) (lines map[int]bool) {
	best, tied := 0, false
	for name, candidate := range c {
		distance, fits := fit(name, file)
		switch {
		case !fits:
		case lines == nil || distance < best:
			lines, best, tied = candidate, distance, false
		case distance == best:
			tied = true
		}
	}
	if tied {
		return nil
	}
	return lines
}

// fit reports whether one of two paths ends in the other, and by how many folders they differ.
func fit(name, file string) (distance int, fits bool) {
	name, file = "/"+strings.TrimPrefix(path.Clean(name), "/"), "/"+file
	distance = strings.Count(name, "/") - strings.Count(file, "/")
	return max(distance, -distance), strings.HasSuffix(name, file) || strings.HasSuffix(file, name)
}

// hasCode tells a line from one that only closes a block, which Go's profiles count too.
var hasCode = lazy.Regexp(`^\W*\w`)

func (p *prover) readCoverage() {
	c := coverage{}
	for _, file := range p.Coverage {
		c.read(file.Text)
	}
	for _, e := range p.sources {
		covered, texts := c.of(e.path), strings.Split(e.whole, "\n")
		var missed []int
		for _, n := range e.lines {
			if ran, could := covered[n]; could && !ran && n <= len(texts) && hasCode().MatchString(texts[n-1]) && !isComment(texts[n-1]) {
				missed = append(missed, n)
			}
		}
		if missed == nil || p.Policy(api.FoundUntested, e.path) == api.PolicyIgnore {
			continue
		}
		p.proof.Untested = append(p.proof.Untested, ranges(e.path, missed)...)
		count := "one changed line"
		if len(missed) > 1 {
			count = fmt.Sprint(len(missed), " changed lines")
		}
		p.find(api.FoundUntested, e.path, missed[0], "%s has %s that no test runs.", e.path, count)
	}
	p.proof.Untested = p.proof.Untested[:min(len(p.proof.Untested), 10*maxListed)]
}

// ranges joins sorted line numbers.
func ranges(file string, lines []int) (all []api.Lines) {
	for _, n := range lines {
		if last := len(all) - 1; last >= 0 && all[last].To == n-1 {
			all[last].To = n
		} else {
			all = append(all, api.Lines{File: file, From: n, To: n})
		}
	}
	return all
}
