package warrior

import (
	"bytes"
	"hash/maphash"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"taskwarden/taskw"
)

// minArchive is the number of finished tasks from which exporting them costs more than sparing them.
const minArchive = 200

// archive is the export of completed.data, where 2.6 keeps finished tasks. Years of them make up
// most of an export's time. They stand for as long as that file has the same bytes, which is checked at each read.
type archive struct {
	records  []*record
	content  uint64
	settings map[string]string
}

var archiveSeed = maphash.MakeSeed()

// archiveContent returns 0 if the file cannot be read.
func (s *session) archiveContent() uint64 {
	file, err := os.Open(s.install.path(completedFile))
	if err != nil {
		return 0
	}
	defer file.Close()
	var sum maphash.Hash
	sum.SetSeed(archiveSeed)
	if _, err := io.Copy(&sum, file); err != nil {
		return 0
	}
	return sum.Sum64()
}

// exportSparingArchive returns every task, and has task print the archive only if that has changed.
func (q *Queue) exportSparingArchive(s *session) ([]*record, error) {
	// A hook that runs at every command may count on the export, as one that syncs does.
	if q.install.sqlite || slices.ContainsFunc(s.hooks, runsAlways) {
		q.archive = archive{}
		return q.exportAroundGarbled(s)
	}
	stamp, content := s.install.stamp(), s.archiveContent()
	pending, err := os.ReadFile(s.install.path(pendingFile))
	if known := q.archive; err == nil && known.records != nil && known.content == content && maps.Equal(known.settings, s.settings.values) {
		if current, whole := s.exportCopy(pending); whole {
			return slices.Concat(current, known.records), nil
		}
	}
	q.archive = archive{}
	records, failed := q.exportAroundGarbled(s)
	current := bytes.Count(pending, []byte{'\n'})
	if err != nil || failed != nil || content == 0 || len(records)-current < minArchive || len(q.unprintable) > 0 || s.install.stamp() != stamp {
		return records, failed
	}
	if finished := records[current:]; inOrderOf(pending, records[:current]) && !slices.ContainsFunc(finished, isLive) {
		q.archive = archive{finished, content, s.settings.values}
	}
	return records, nil
}

func runsAlways(hook string) bool {
	return !strings.HasPrefix(filepath.Base(hook), "on-add") && !strings.HasPrefix(filepath.Base(hook), "on-modify")
}

// isLive is true of a task that the user has reopened, until task's next collection moves it.
func isLive(r *record) bool {
	return r.garbled() || r.task.Status != taskw.Completed && r.task.Status != taskw.Deleted
}

// inOrderOf reports whether the records are those of a file's lines, one for one, and none is garbled.
func inOrderOf(file []byte, records []*record) bool {
	for line := range bytes.Lines(file) {
		if len(records) == 0 || records[0].line == "" || !bytes.Contains(line, []byte(`uuid:"`+records[0].task.UUID+`"`)) {
			return false
		}
		records = records[1:]
	}
	return len(records) == 0
}

// exportCopy exports the tasks of pending.data from a folder that has nothing else. That will not do if
// anything is amiss, or if task wants to write, as it does when a task recurs or expires.
func (s *session) exportCopy(pending []byte) (records []*record, whole bool) {
	copied := *s
	copied.install.dir = filepath.Join(s.install.state, "current")
	copied.install.env = append(slices.Clip(s.install.env), "TASKDATA="+copied.install.dir)
	defer os.RemoveAll(copied.install.dir)
	if os.MkdirAll(copied.install.dir, 0o700) != nil || os.WriteFile(copied.install.path(pendingFile), pending, 0o600) != nil {
		return nil, false
	}
	out, err := copied.run("", "rc.hooks=off", "export")
	if err == nil {
		records, err = decode(out)
	}
	after, _ := os.ReadFile(copied.install.path(pendingFile))
	return records, err == nil && bytes.Equal(after, pending) && inOrderOf(pending, records)
}
