package declared

import (
	"slices"
	"strings"
	"testing"
)

func TestTypedByHand(t *testing.T) {
	var files, criteria []string
	for _, text := range []string{"Files:a.go,  b c.go,,\r\nd.go", `files: a.go, "e, f.go"`, "CRITERION: it builds, too", "criterion:", "the files: x.go"} {
		files, criteria = Add(files, criteria, text)
	}
	if !slices.Equal(files, []string{"a.go", "b c.go", "d.go", "e, f.go"}) || !slices.Equal(criteria, []string{"it builds, too"}) {
		t.Errorf("files %q, criteria %q", files, criteria)
	}
}

func FuzzRoundTrip(f *testing.F) {
	f.Add("a, b.go", `say "c".go`)
	f.Fuzz(func(t *testing.T, a, b string) {
		Add(nil, nil, filesLabel+a)
		if strings.Contains(a+b, "\r") {
			return // no annotation holds one
		}
		want := with(with(nil, a), b)
		var got []string
		for _, text := range Texts(want, nil) {
			got, _ = Add(got, nil, text)
		}
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
