package manifest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"taskwarden/taskw"
	"taskwarden/taskw/internal/watch"
	"taskwarden/taskw/jsonedit"
)

// Checkout is the git checkout that holds a manifest.
type Checkout interface {
	// OwnGitDir is the git folder of this checkout alone.
	OwnGitDir() string
	// Staged returns a file as the index has it.
	Staged(ctx context.Context, file string) ([]byte, error)
	// Overlook has git take the file for unchanged until it is next written. It
	// fails unless the index still has staged, and the disk live.
	Overlook(ctx context.Context, file string, staged, live []byte) error
}

const (
	overlayVersion = 1
	// gitPause is how long a file that someone else has written is left alone, as git may not be done with it.
	gitPause = 2 * time.Second
)

// claimKeys are the fields in which a claim and a completion are kept.
var claimKeys = []string{"status", "claimedBy", "claimedAt", "completedAt"}

// overlay is the bookkeeping that the live manifest has and git's copy lacks:
// our claims and annotations, and completions that a commit elsewhere holds.
type overlay struct {
	Version int `json:"version"`
	// Seen is the manifest's stamp when the overlay was last worked out.
	Seen  string             `json:"seen"`
	Tasks map[string]written `json:"tasks"`
}

func (q *Queue) overlayPath() string {
	if q.options.Checkout == nil {
		return ""
	}
	return filepath.Join(q.options.Checkout.OwnGitDir(), "taskwarden", "manifest-overlay.json")
}

func readOverlay(path string) (*overlay, error) {
	o := &overlay{Version: overlayVersion, Tasks: map[string]written{}}
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return o, nil
	}
	if err == nil {
		err = json.Unmarshal(content, o)
	}
	if err != nil || o.Version != overlayVersion || o.Tasks == nil {
		return nil, fmt.Errorf("%s is damaged, or needs a newer taskwarden; removing it forgets only claims that git has overwritten", path)
	}
	return o, nil
}

// bookkeeping returns the entry's claim and our annotations, as an object.
func (e *entry) bookkeeping() jsonedit.Value {
	fields := jsonedit.Object()
	for _, key := range claimKeys {
		fields.Set(key, e.Get(key))
	}
	fields.Set("annotations", e.annotationsValue(taskw.Annotation.Own))
	return fields.Value()
}

// setBookkeeping replaces what bookkeeping returns.
func (e *entry) setBookkeeping(value jsonedit.Value) {
	fields, _ := value.Object()
	for _, key := range claimKeys {
		e.set(key, fields.Get(key))
	}
	own := (&entry{List: fields}).takeOwnAnnotations()
	e.set("annotations", e.annotationsValue(func(note taskw.Annotation) bool { return !note.Own() }, own...))
}

// restore lays the bookkeeping again over the entries that git has put back as they were.
// An entry that someone has claimed, blocked or finished meanwhile stays theirs.
func (d *document) restore(o *overlay) {
	for id, kept := range o.Tasks {
		if at := d.find(id); at >= 0 {
			if e := d.entry(at); sameValue(e.bookkeeping(), kept.Was) {
				e.setBookkeeping(kept.Is)
				d.tasks.Items[at].Value = e.Value()
			}
		}
	}
}

// update works out the overlay of live over staged, which may be nil. Tasks that live
// lacks keep theirs, for they may be on another branch. It reports whether the two differ in nothing else.
func (o *overlay) update(staged, live *document, book *journal) (nothingElse bool) {
	for id := range live.places {
		delete(o.Tasks, id)
	}
	if staged == nil {
		return false
	}
	free := func(e *entry) bool {
		return e.status() == available || (e.status() == claimed || e.status() == inProgress) && live.rival(e) == ""
	}
	for id, places := range staged.places {
		at := live.find(id)
		if at < 0 || sameValue(staged.tasks.Items[places[0]].Value, live.tasks.Items[at].Value) {
			continue
		}
		was, is := staged.entry(places[0]), live.entry(at)
		kept := written{was.bookkeeping(), is.bookkeeping()}
		if sameValue(kept.Was, kept.Is) || !free(was) || !free(is) && (is.status() != completed || !book.Tasks[id].Landed) {
			continue
		}
		o.Tasks[id] = kept
		was.setBookkeeping("{}")
		if is.setBookkeeping("{}"); sameValue(was.Value(), is.Value()) {
			staged.tasks.Items[places[0]].Value = live.tasks.Items[at].Value
		}
		if book.Tasks[id].Landed && staged.root.Index("lastUpdated") >= 0 {
			staged.root.Set("lastUpdated", live.root.Get("lastUpdated"))
		}
	}
	return sameValue(jsonedit.Value(staged.joined()), jsonedit.Value(live.joined()))
}

// hideBookkeeping keeps the manifest out of the way of the user's pull, stash or
// switch. The overlay is saved first, so that git may then overwrite the file.
func (q *Queue) hideBookkeeping(ctx context.Context, live *document, content []byte, book *journal) error {
	if q.options.Checkout == nil {
		return nil
	}
	o := live.overlay
	hadSome := len(o.Tasks) > 0
	var staged *document
	blob, err := q.options.Checkout.Staged(ctx, Path)
	switch {
	case err == nil:
		staged, _ = parse(blob, q.options)
	case !errors.Is(err, fs.ErrNotExist):
		return err
	}
	hide := o.update(staged, live, book) && len(o.Tasks) > 0 && strings.ReplaceAll(staged.text, "\r", "") != strings.ReplaceAll(live.joined(), "\r", "")
	if !hadSome && len(o.Tasks) == 0 {
		return nil
	}
	if hide {
		// git reads a file that is as young as its index, whatever the index says of it.
		_ = os.Chtimes(q.path, time.Time{}, time.Now().Add(-gitPause))
	}
	o.Seen = watch.Stamp(q.path)
	if err := saveJSON(q.overlayPath(), o); err != nil || !hide {
		return err
	}
	if err := q.options.Checkout.Overlook(ctx, Path, blob, content); err != nil && !errors.Is(err, errors.ErrUnsupported) {
		// The user's git may have the index just now, so a later Read tries again.
		o.Seen = ""
		return saveJSON(q.overlayPath(), o)
	}
	return nil
}

// catchUp writes the bookkeeping back after git has replaced the file, so that other
// programs see our claims. It returns when to try again, in Unix seconds, or 0.
func (q *Queue) catchUp(ctx context.Context, o *overlay) (again int64) {
	info, err := os.Stat(q.path)
	if err != nil || len(o.Tasks) == 0 || o.Seen == watch.Stamp(q.path) {
		return 0
	}
	again = time.Now().Add(gitPause).Unix() + 1
	if next := q.nextCatchUp.Load(); next > time.Now().Unix() {
		return next
	}
	if holder, _ := q.lock.Holder(); holder == nil && time.Since(info.ModTime()).Abs() >= gitPause {
		q.nextCatchUp.Store(again)
		// Read has the bookkeeping either way, and the next Apply reports what keeps it from the file.
		_ = q.write(ctx, nil)
	}
	return again
}
