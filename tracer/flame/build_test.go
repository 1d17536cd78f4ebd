package flame_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"taskwarden/tracer"
	"taskwarden/tracer/flame"
)

func sample(comm string, pid int, path, syscall string, count uint64) tracer.Sample {
	return tracer.Sample{
		Key:   tracer.Key{Comm: comm, PID: pid, Path: path, Syscall: syscall},
		Count: count, Time: time.Duration(count) * time.Millisecond,
	}
}

func shop() tracer.Profile {
	missing, pipe, read := sample("go", 7, "/shop/cart/total.go", "openat", 2), sample("go", 7, "(pipe)", "read", 1), sample("go", 7, "/shop/cart/total.go", "read", 4)
	missing.Errno, pipe.Kind, pipe.Time, pipe.Bytes, read.Bytes = 2, tracer.Pipe, time.Minute, 5, 4096
	return tracer.Profile{Mode: tracer.EBPF, Samples: []tracer.Sample{
		missing, pipe, read,
		sample("go", 7, "/shop/cart/total.go", "openat", 1),
		sample("go", 7, "/shop/cart", "getdents64", 1),
		sample("go", 7, "/shop/cart.go", "read", 1),
		sample("go", 7, "/shopping/list", "read", 1),
		sample("compile", 8, "/home/me/.cache/go/a", "write", 3),
		sample("compile", 9, "/home/me/.cache/go/a", "write", 5),
	}}
}

func walk(f *flame.Frame, depth int, visit func(*flame.Frame, int)) {
	visit(f, depth)
	for i := range f.Children {
		walk(&f.Children[i], depth+1, visit)
	}
}

func frames(root *flame.Frame) map[string]*flame.Frame {
	all := map[string]*flame.Frame{}
	walk(root, 0, func(f *flame.Frame, _ int) { all[f.FullName()] = f })
	return all
}

func TestPathsFoldByFolder(t *testing.T) {
	got := "\n"
	root := flame.Build(shop(), flame.Options{Workspace: "/shop/", Home: "/home/me", Flagged: []string{"/shop/cart/total.go"}})
	walk(root, 0, func(f *flame.Frame, depth int) {
		got += fmt.Sprintf("%s%s %d%s\n", strings.Repeat("  ", depth), f.Name(), f.Count, strings.Repeat(" ⚑", int(f.Flagged)))
	})
	want := `
all 19 ⚑
  compile ×2 8
    ~/.cache/go/a 8
      write 8
  go (7) 11 ⚑
    /shopping/list 1
      read 1
    ./ 9 ⚑
      cart/ 8 ⚑
        getdents64 1
        total.go 7 ⚑
          openat 1
          openat ENOENT 2
          read 4
      cart.go 1
        read 1
    (pipe) 1
      read 1
`
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestWaitsDoNotDrownFiles(t *testing.T) {
	if got := flame.Build(shop(), flame.Options{}); got.Time != 18*time.Millisecond || got.Waited != time.Minute {
		t.Errorf("without waits: %+v", got.Figures)
	}
	if got := flame.Build(shop(), flame.Options{Waits: true}); got.Time != time.Minute+18*time.Millisecond || got.Waited != 0 {
		t.Errorf("with waits: %+v", got.Figures)
	}
}

func TestFilters(t *testing.T) {
	profile := shop()
	renamed := sample("golangci-lint-v", 3, "/tmp/x", "rename", 100)
	renamed.Target = "/etc/hosts"
	profile.Samples = append(profile.Samples, renamed)
	if all := frames(flame.Build(profile, flame.Options{Flagged: []string{"/etc/hosts"}})); all["golangci-lint-v (3) › /tmp/x"].Flagged != 1 {
		t.Error("a rename onto a flagged path is not marked")
	}
	for _, c := range []struct {
		filter flame.Filter
		want   uint64
	}{
		{flame.Filter{}, 119},
		{flame.Filter{Failed: true}, 2},
		{flame.Filter{Path: regexp.MustCompile(`\.go$`)}, 8},
		{flame.Filter{Path: regexp.MustCompile(`^/etc/`)}, 100},
		{flame.Filter{Commands: []string{"go"}}, 11},
		{flame.Filter{Commands: []string{"golangci-lint-v2"}}, 100},
		{flame.Filter{Syscalls: []string{"open*", "write"}}, 11},
		{flame.Filter{Syscalls: []string{"write"}, Commands: []string{"go"}}, 0},
	} {
		options := flame.Options{Filter: c.filter}
		if got := flame.Build(profile, options); got.Count != c.want || flame.Total(profile, options) != got.Figures {
			t.Errorf("%+v: %d calls, want %d", c.filter, got.Count, c.want)
		}
	}
}

func TestPlacesHoldAsTheGraphChanges(t *testing.T) {
	small := tracer.Profile{Samples: []tracer.Sample{sample("go", 7, "/usr/lib/go/a", "read", 1)}}
	large := tracer.Profile{Samples: append(slices.Clone(small.Samples),
		sample("go", 8, "/usr/bin/go", "read", 1), sample("go", 8, "/usr/lib-x", "read", 1), sample("sh", 9, "/", "stat", 1))}
	before, after, split := flame.Build(small, flame.Options{}), flame.Build(large, flame.Options{}), flame.Build(large, flame.Options{PIDs: true})
	for _, c := range []struct {
		from, to   *flame.Frame
		name, want string
	}{
		{before, after, "go (7) › /usr/lib/go/a › read", "go ×2 › /usr/lib/go/a › read"},
		{after, before, "go ×2 › /usr", "go (7) › /usr/lib/go/a"},
		{after, before, "go ×2 › /usr/bin/go", "go (7)"},
		{after, before, "sh (9) › /", "all"},
		{after, split, "go ×2", "go (7)"},
		{split, split, "go (8) › /usr/lib-x", "go (8) › /usr/lib-x"},
	} {
		if got := c.to.Find(frames(c.from)[c.name].Place()).FullName(); got != c.want {
			t.Errorf("%s became %s, want %s", c.name, got, c.want)
		}
	}
}

func randomProfile(random *rand.Rand) tracer.Profile {
	var profile tracer.Profile
	for range random.IntN(40) {
		path := ""
		for range random.IntN(7) {
			path += []string{"/", "/", "/a", "/b", "a", "-", ".", "\x00", "~"}[random.IntN(9)]
		}
		s := sample([]string{"go", "a/b", "a-b", ""}[random.IntN(4)], random.IntN(3), path, []string{"read", "stat"}[random.IntN(2)], 1+random.Uint64N(9))
		s.Errno, s.Kind = random.IntN(2), tracer.Kind(random.IntN(6)/5)
		profile.Samples = append(profile.Samples, s)
	}
	return profile
}

func TestAnyPathsMakeASoundGraph(t *testing.T) {
	for seed := range uint64(1500) {
		random := rand.New(rand.NewPCG(seed, 0))
		profile, options := randomProfile(random), flame.Options{PIDs: seed%2 == 0, Workspace: "/a", Home: "/b"}
		root := flame.Build(profile, options)
		if root.Figures != flame.Total(profile, options) {
			t.Fatalf("seed %d: the root has %+v", seed, root.Figures)
		}
		walk(root, 0, func(f *flame.Frame, _ int) {
			if found := root.Find(f.Place()); found != f {
				t.Fatalf("seed %d: %q (%q) was found at %q", seed, f.FullName(), f.Name(), found.FullName())
			}
			for i := range f.Children {
				if f.Children[i].Parent != f || i > 0 && f.Children[i-1].Compare(&f.Children[i]) >= 0 {
					t.Fatalf("seed %d: %q is out of place", seed, f.Children[i].FullName())
				}
			}
		})
	}
}
