package gitea

import (
	"slices"
	"testing"

	"taskwarden/loop/internal/feature/forge/rules"
)

func TestAResolvedThreadSwallowsNoLaterComment(t *testing.T) {
	var threads []int64
	for _, r := range threaded([]rules.Remark{
		{Thread: 4, Line: 7, Commit: "third"},
		{Thread: 1, Line: 7, Commit: "first", Settled: true},
		{Thread: 2, Line: 7, Commit: "first"},
		{Thread: 3, Line: 7, Commit: "second"},
		{Thread: 5, Line: 8, Commit: "second"},
	}) {
		if threads = append(threads, r.Thread); r.Settled != (r.Thread == 1) {
			t.Errorf("%+v", r)
		}
	}
	if want := []int64{1, 1, 3, 3, 5}; !slices.Equal(threads, want) {
		t.Errorf("got %v, want %v", threads, want)
	}
}
