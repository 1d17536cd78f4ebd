package warrior

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"taskwarden/e2e/need"
	"taskwarden/taskw"
)

func TestDecodeOtherVersions(t *testing.T) {
	const a, b = "aaaaaaaa-0000-4000-8000-000000000000", "bbbbbbbb-0000-4000-8000-000000000000"
	records, err := decode(`[
{"id":0,"uuid":"` + a + `","status":"waiting","depends":"` + b + `,` + a + `","estimate":"PT1H30M","run":["no"],"due":"soon","urgency":-1.5,"priority":"Z"},
{"uuid":"` + a + `","description":"a second copy"},
7
]`)
	snapshot := export{records: records, priorities: []string{"H", ""}, began: time.Now()}.snapshot(index(records))
	want := []taskw.Task{{UUID: a, Status: taskw.Pending, Depends: []string{b, a}, Estimate: 90, Urgency: -1.5, Priority: "Z", Rank: 2}}
	if diff := cmp.Diff(want, snapshot.Tasks); diff != "" || err != nil || len(snapshot.Warnings) != 2 {
		t.Errorf("%s%v, warnings %q", diff, err, snapshot.Warnings)
	}
	for _, broken := range []string{"", "A configuration file could not be found", `[{"uuid":"` + a + `"},`, "[\n" + `{"tags":["x"]`} {
		if _, err := decode(broken); err == nil {
			t.Errorf("%q was taken for an export", broken)
		}
	}
}

// garble stores an attribute as another program might have, by declaring its key as a text.
func (s *scratch) garble(id, key, value string) {
	if s.install.sqlite {
		s.user("rc.uda."+key+".type=string", "rc.text="+value, id, "modify", key+":rc.text")
		return
	}
	mark := `uuid:"` + id + `"`
	s.put("data/pending.data", strings.Replace(s.file("data/pending.data"), mark, mark+" "+key+":"+string(marshal(value)), 1))
}

func TestAGarbledRecordStopsOnlyItself(t *testing.T) {
	onBoth(t, func(t *testing.T, program string) {
		s := newScratch(t, program, "uda.size.type=numeric")
		// The first two share their first digits, and so are found at some depth.
		ids := []string{"abc00000-0000-4000-8000-000000000000", "abc10000-0000-4000-8000-000000000000", s.NewID(""), s.NewID("")}
		for _, id := range ids {
			s.apply(taskw.Change{UUID: id, Create: &taskw.Task{Description: "two words", Project: "shop", Tags: []string{"agent", "gate"}}})
		}
		s.garble(ids[1], "annotation_soon", "makes the export fail")
		s.garble(ids[2], "size", "makes the JSON invalid")

		s.apply(taskw.Change{UUID: ids[0], Move: taskw.Done}, taskw.Change{UUID: ids[3], Move: taskw.Start})
		snapshot := s.read()
		if s.task(ids[0]).Status != taskw.Completed || len(snapshot.Tasks) != 4 || len(snapshot.Warnings) != 2 {
			t.Fatalf("%+v", snapshot)
		}
		for _, id := range ids[1:3] {
			want := taskw.Task{UUID: id, Description: "two words", Project: "shop", Status: taskw.Pending, Rank: 3, Tags: []string{"agent", "gate"}, Blockers: []string{garbledWarning(id)}}
			if diff := cmp.Diff(want, s.task(id)); diff != "" || !slices.Contains(snapshot.Warnings, want.Blockers[0]) {
				t.Error(diff, snapshot.Warnings)
			}
			if err := s.Apply(t.Context(), taskw.Change{UUID: id, Move: taskw.Done}); !errors.Is(err, taskw.ErrInvalid) {
				t.Errorf("a write to a garbled task: %v", err)
			}
		}
	})
}

func TestAMendedRecordIsReadAgain(t *testing.T) {
	t.Parallel()
	s := newScratch(t, need.Taskwarrior3(t))
	id := s.create(1)[0]
	s.garble(id, "annotation_soon", "makes the export fail")
	before := s.task(id)
	s.user("rc.uda.annotation_soon.type=string", id, "modify", "annotation_soon:")
	if after := s.task(id); before.Blockers == nil || after.Blockers != nil {
		t.Errorf("it read %+v, and then %+v", before, after)
	}
}

// sameAsJSON fails if membersOf takes a line for something else than package json does.
func sameAsJSON(t *testing.T, line string) {
	got, valid := membersOf(nil, line)
	fields, _ := parse(line)
	if fields != nil && !valid {
		t.Fatalf("%q was not read", line)
	}
	for key, value := range fields {
		var text string
		var texts []string
		if json.Unmarshal(value, &text) == nil && got.text(key) != text || json.Unmarshal(value, &texts) == nil && !slices.Equal(got.texts(key), texts) {
			t.Fatalf("%q in %q is not %s", key, line, value)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(`{"uuid":"a","description":"x\u001b\/","tags":["t"],"annotations":[{"entry":"20260101T000000Z","description":"files: a"}],"estimate":"P1D","urgency":1e999}`)
	for _, odd := range []string{
		`{"tags":["a","b\"]"],"id":01}`, `{"tags":["a" ,"b"],"depends":[],"id":1,"id":2}`, `{"a":{"b":"}"},"c":tru}`, `{"a":"b"} `, `{"a":"b",}`, `{"a": 1}`, `{}`,
		"{\"description\":\"\xff\t\"}", `{"tags":["a",1]}`, `{"a":[1}`, `{"a":"b"`, `{"a":"\ud800\u0041"}`,
	} {
		f.Add(odd)
	}
	f.Fuzz(func(t *testing.T, line string) {
		sameAsJSON(t, line)
		r := decodeRecord(line)
		if _, err := json.Marshal(r.task); err != nil {
			t.Fatal(err)
		}
		if r.line == "" || r.task.UUID == "" {
			return
		}
		change := taskw.Change{UUID: r.task.UUID, Annotate: []string{"new"}, AddTags: []string{"new"}}
		if written := encode(r, change.ApplyTo(r.task), settings{}); !change.MetBy(decodeRecord(written).task) {
			t.Fatalf("%s lacks the change", written)
		}
	})
}
