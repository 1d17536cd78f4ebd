package flame_test

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	pprof "github.com/google/pprof/profile"

	"taskwarden/e2e/need"
	"taskwarden/tracer"
	"taskwarden/tracer/flame"
)

func written(tb testing.TB, format flame.Format, profile tracer.Profile, options flame.Options) []byte {
	tb.Helper()
	var out bytes.Buffer
	if err := flame.Write(&out, format, profile, options); err != nil {
		tb.Fatal(err)
	}
	return out.Bytes()
}

func ExampleWrite() {
	profile := tracer.Profile{Samples: []tracer.Sample{
		{Key: tracer.Key{PID: 7, Comm: "cat", Path: "/etc/hosts", Syscall: "read"}, Count: 2, Bytes: 310},
	}}
	if err := flame.Write(os.Stdout, flame.Folded, profile, flame.Options{By: flame.Bytes}); err != nil {
		fmt.Println(err)
	}
	// Output: cat (7);/etc/hosts;read 310
}

func TestFolded(t *testing.T) {
	only := flame.Filter{Commands: []string{"go"}, Path: regexp.MustCompile("total|pipe")}
	for by, want := range map[flame.Measure]string{
		flame.Count: "go (7);/shop/cart/total.go;openat 3\ngo (7);/shop/cart/total.go;read 4\ngo (7);(pipe);read 1\n",
		flame.Time:  "go (7);/shop/cart/total.go;openat 3000000\ngo (7);/shop/cart/total.go;read 4000000\n",
		flame.Bytes: "go (7);/shop/cart/total.go;read 4096\ngo (7);(pipe);read 5\n",
	} {
		if diff := cmp.Diff(want, string(written(t, flame.Folded, shop(), flame.Options{By: by, Filter: only, Workspace: "/shop"}))); diff != "" {
			t.Errorf("by %s:\n%s", by, diff)
		}
	}
}

func TestJSONMatchesItsFrozenSample(t *testing.T) {
	profile, err := tracer.ReadRecording("../testdata/recording-v1.zst")
	want, errSample := os.ReadFile("testdata/export-v1.json")
	if err := errors.Join(err, errSample); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(want), string(written(t, flame.JSON, profile, flame.Options{}))); diff != "" {
		t.Error(diff)
	}
}

func TestGoToolPprofOpensTheExport(t *testing.T) {
	path := filepath.Join(t.TempDir(), "io.pprof")
	if err := os.WriteFile(path, written(t, flame.Pprof, shop(), flame.Options{By: flame.Bytes}), 0o600); err != nil {
		t.Fatal(err)
	}
	partial := tracer.Profile{Partial: true, Start: time.Unix(5, 0), End: time.Unix(7, 0)}
	if p, err := pprof.ParseData(written(t, flame.Pprof, partial, flame.Options{})); err != nil ||
		fmt.Sprint(p.Comments, p.TimeNanos, p.DurationNanos) != "[recording cut short] 5000000000 2000000000" {
		t.Errorf("%v in:\n%v", err, p)
	}
	for flag, want := range map[string]string{
		"-unit=B":              `Type: bytes[^$]* 4096B +99.88% +/shop/cart/total.go\n`,
		"-sample_index=count":  `19 total[^$]* 11 +57.89% +go \(7\)\n`,
		"-sample_index=errors": `2 +100% +openat ENOENT\n`,
	} {
		out, err := exec.Command(need.Program(t, "go"), "tool", "pprof", "-top", flag, path).CombinedOutput()
		if err != nil || !regexp.MustCompile(want).Match(out) {
			t.Errorf("%s: %v, want %s in:\n%s", flag, err, want, out)
		}
	}
}

type drawing struct {
	Texts   []string `xml:"text"`
	Scripts []string `xml:"script"`
	Frames  []struct {
		Name  string `xml:"data-name,attr"`
		Title string `xml:"title"`
		Rect  struct {
			X     float64 `xml:"x,attr"`
			Y     float64 `xml:"y,attr"`
			Width float64 `xml:"width,attr"`
		} `xml:"rect"`
	} `xml:"g"`
}

func drawn(tb testing.TB, profile tracer.Profile, options flame.Options) drawing {
	tb.Helper()
	var d drawing
	if err := xml.Unmarshal(written(tb, flame.SVG, profile, options), &d); err != nil {
		tb.Fatal(err)
	}
	return d
}

func TestSVGStacksFramesInProportionAndGathersSlivers(t *testing.T) {
	profile := tracer.Profile{Partial: true, Lost: tracer.Losses{Calls: 3}, Samples: []tracer.Sample{sample("go", 7, "/d/big", "read", 30_000)}}
	for i := range 10_000 {
		profile.Samples = append(profile.Samples, sample("go", 7, fmt.Sprint("/d/", i), "read", 1))
	}
	d := drawn(t, profile, flame.Options{})
	got := fmt.Sprintln(d.Texts[1])
	for _, f := range d.Frames {
		got += fmt.Sprintln(f.Name, f.Rect)
	}
	want := `40000 calls · 40s · 3 lost · recording cut short
all {10 130 1180}
go (7) {10 112 1180}
/d/ {10 94 1180}
big {10 76 885}
read {10 58 885}
10000 more {895 76 295}
`
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if d := drawn(t, profile, flame.Options{By: flame.Bytes}); len(d.Frames) != 0 || !strings.Contains(d.Texts[1], "nothing to show by bytes") {
		t.Errorf("an empty graph: %+v", d.Texts)
	}
}

func TestWriteReportsFailures(t *testing.T) {
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer full.Close()
	for _, format := range []flame.Format{flame.Folded, flame.SVG, flame.Pprof, flame.JSON} {
		if err := flame.Write(full, format, shop(), flame.Options{}); !errors.Is(err, syscall.ENOSPC) {
			t.Errorf("%s: %v", format, err)
		}
	}
	if err := flame.Write(full, "png", shop(), flame.Options{}); err == nil || !strings.Contains(err.Error(), "png") {
		t.Errorf("an unknown format: %v", err)
	}
}

func TestFoldedEscapesTellNamesApart(t *testing.T) {
	profile := tracer.Profile{Samples: []tracer.Sample{sample("a;b", 1, "/日本 \n;\x1b\xff\u202e", "read", 1), sample("a;b", 1, `/\xff`, "read", 1)}}
	want := `a\x3bb (1);/\\xff;read 1` + "\n" + `a\x3bb (1);/日本 \x0a\x3b\x1b\xff\xe2\x80\xae;read 1` + "\n"
	if diff := cmp.Diff(want, string(written(t, flame.Folded, profile, flame.Options{}))); diff != "" {
		t.Error(diff)
	}
}

func FuzzNamesStayText(f *testing.F) {
	for _, name := range []string{"a\nb;c 9", "\x1b]0;x\a\u009b2J\x7f", `"><script>alert(1)</script>]]>&amp;`, "\xff\ufffe\x00\U000e0001", "{{.Script}}", "", "//"} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		profile := tracer.Profile{
			Mode:    tracer.Mode(name),
			Samples: []tracer.Sample{sample(name, 1, name, name, 1)},
			Events:  []tracer.Event{{Comm: name, Args: []string{name}}},
		}
		inert := func(what, text string) {
			if !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }) {
				t.Errorf("%s holds a control code: %q", what, text)
			}
		}
		for _, format := range []flame.Format{flame.Folded, flame.SVG, flame.JSON} {
			inert(string(format), string(written(t, format, profile, flame.Options{})))
		}
		if line := string(written(t, flame.Folded, profile, flame.Options{})); strings.Count(line, "\n") != 1 || strings.Count(line, ";") != 2 {
			t.Errorf("folded: %q", line)
		}
		if d := drawn(t, profile, flame.Options{}); len(d.Frames) != 4 || len(d.Scripts) != 1 {
			t.Errorf("the SVG has %d frames and %d scripts", len(d.Frames), len(d.Scripts))
		}
		var document struct{ Samples []struct{ Path string } }
		err := json.Unmarshal(written(t, flame.JSON, profile, flame.Options{}), &document)
		if err != nil || utf8.ValidString(name) && document.Samples[0].Path != name {
			t.Errorf("JSON: %+v, %v", document, err)
		}
		parsed, err := pprof.ParseData(written(t, flame.Pprof, profile, flame.Options{}))
		if err != nil {
			t.Fatal(err)
		}
		inert("pprof", parsed.String())
	})
}
