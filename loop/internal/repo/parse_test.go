package repo

import (
	"bufio"
	"bytes"
	"maps"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzCommitMessage(f *testing.F) {
	f.Add("Fix\n\n Task: other\r\nRefs: 1")
	f.Fuzz(func(t *testing.T, text string) {
		message := CommitMessage(text, "t")
		if tasks := ParseCommit([]byte("tree x\n\n" + message)).tasks(); !slices.Equal(tasks, []string{"t"}) {
			t.Errorf("%q has the tasks %q", message, tasks)
		}
		if !utf8.ValidString(message) || strings.Contains(message, "\x00") {
			t.Errorf("%q is no clean text", message)
		}
	})
}

func FuzzParsers(f *testing.F) {
	f.Add([]byte("100644 a\x0001234567890123456789"))
	f.Add([]byte("1\t2\t\x00old\x00new\x00\x00@@ -1,2 +3 @@\n"))
	f.Add([]byte("tree 1\nparent 2\nauthor A <a> 1 +0000\n\nSubject\n\nTask: t\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if records, err := parseRecords(string(data), 20); err == nil {
			tree := folderOf(records)
			if again, _ := parseRecords(string(tree.encode()), 20); !maps.Equal(folderOf(again), tree) {
				t.Errorf("%v came back as %v", tree, again)
			}
		}
		if diff, _ := readDiff(bufio.NewReader(bytes.NewReader(data)), 10); len(diff.Patch) > 10 {
			t.Errorf("%q is past the limit", diff.Patch)
		}
		if message := ParseCommit(data).Message; !bytes.HasSuffix(data, []byte(message)) {
			t.Errorf("%q does not end the commit", message)
		}
	})
}
