package manifest

import (
	"cmp"
	"fmt"
	"math/bits"
	"path/filepath"
	"slices"
	"strings"

	"taskwarden/taskw"
	"taskwarden/taskw/jsonedit"
)

// concession is another way to write an entry, which says the same.
type concession func(*entry)

// fit makes an entry that we have written one that the manifest's schema accepts, by as
// few concessions as will do. before is nil for a new entry. What was invalid already is
// left as it is. It returns the new annotations for which the entry has no room.
func (d *document) fit(before, e *entry) (aside []taskw.Annotation, err error) {
	if d.schema == nil || d.schema.rules == nil {
		return nil, nil
	}
	breach := d.breach(e)
	if breach == nil {
		return nil, nil
	}
	var concessions []concession
	if before == nil {
		model := d.model()
		if model == nil && d.breach() != nil {
			return nil, nil
		}
		before, concessions = &entry{}, d.additions(e, model)
	} else if d.breach(before) != nil {
		return nil, nil
	}
	concessions = append(concessions, omissions(before, e)...)

	// The set that served last comes first, as a plan's tasks are all alike.
	sets := make([]uint, 1<<len(concessions))
	for i := range sets {
		sets[i] = uint(i)
	}
	slices.SortStableFunc(sets, func(a, b uint) int { return bits.OnesCount(a) - bits.OnesCount(b) })
	if before.Items == nil {
		sets[0] = d.conceded
	}
	for _, set := range sets {
		trial := e.clone()
		for i, concede := range concessions {
			if set&(1<<i) != 0 {
				concede(trial)
			}
		}
		if d.breach(trial) == nil {
			aside = slices.DeleteFunc(e.annotations(), func(note taskw.Annotation) bool { return slices.Contains(trial.annotations(), note) })
			if *e = *trial; before.Items == nil {
				d.conceded = set
			}
			return aside, nil
		}
	}
	// The library's message starts with the path through the schema.
	why := breach.Error()
	if at := strings.LastIndex(why, "validating "); at >= 0 {
		why = why[at+len("validating "):]
	}
	return nil, fmt.Errorf("%w: the manifest's schema %s refuses task %s as taskwarden can write it (%.300s); edit %s by hand, or loosen the schema",
		taskw.ErrInvalid, d.schema.name, e.text("id"), why, Path)
}

// omissions leave out what we have written and can do without.
func omissions(before, e *entry) (all []concession) {
	for _, key := range keyOrder {
		value := e.Get(key)
		informs := slices.Contains([]string{"source", "createdAt", "claimedAt", "completedAt"}, key) || key == "claimedBy" && e.status() == completed
		switch {
		case value == "" || value == before.Get(key):
		case key == "annotations":
			all = append(all, func(e *entry) { e.set(key, before.Get(key)) })
		case informs || value == jsonedit.Null || value == "[]":
			all = append(all, func(e *entry) { e.set(key, "") })
		case key == "status" && e.status() == inProgress:
			all = append(all, func(e *entry) { e.set(key, jsonedit.Quote(claimed)) })
		}
	}
	return all
}

// additions give a new entry what a schema may require: a spec, a priority, and the fields that the model has empty.
func (d *document) additions(e, model *entry) (all []concession) {
	if name := e.text("id") + ".md"; filepath.Base(name) == name {
		all = append(all, func(e *entry) { e.set("file", jsonedit.Quote(name)) })
	}
	if model = cmp.Or(model, &entry{}); e.Get("priority") == "" {
		// A task without a priority goes last.
		for _, priority := range []jsonedit.Value{jsonedit.Quote(d.priorities[len(d.priorities)-1]), model.Get("priority")} {
			all = append(all, func(e *entry) { e.set("priority", cmp.Or(e.Get("priority"), priority)) })
		}
	}
	return append(all, func(e *entry) {
		for _, item := range model.Items {
			if _, isList := item.Value.Array(); e.Get(item.Key) == "" && isList {
				e.set(item.Key, "[]")
			} else if e.Get(item.Key) == "" && (item.Value == jsonedit.Null || slices.Contains(claimKeys, item.Key)) {
				e.set(item.Key, jsonedit.Null)
			}
		}
	})
}

// specFor writes a new task as a spec, which is where other programs look for its details.
func specFor(t taskw.Task) []byte {
	parts := []string{"# " + strings.Join(strings.Fields(t.Description), " ")}
	for _, note := range t.Annotations {
		if !note.Own() && !taskw.Declares(note.Text) {
			parts = append(parts, note.Text)
		}
	}
	if t.Criteria != nil {
		parts = append(parts, "## Acceptance Criteria", "- [ ] "+strings.Join(t.Criteria, "\n- [ ] "))
	}
	if t.Files != nil {
		parts = append(parts, "## Files to Create/Modify", "- `"+strings.Join(t.Files, "`\n- `")+"`")
	}
	return []byte(strings.Join(parts, "\n\n") + "\n")
}
