package bpf

import (
	"crypto/sha256"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"
)

var objects = []string{"trace_amd64.o", "trace_arm64.o"}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func TestObjectsWereMadeFromThePresentSource(t *testing.T) {
	sources, _ := filepath.Glob("c/*")
	hash := sha256.New()
	for _, source := range append([]string{"build.sh"}, sources...) {
		text, err := os.ReadFile(source)
		check(t, err)
		hash.Write(text)
	}
	for _, name := range objects {
		file, err := elf.Open(name)
		check(t, err)
		defer file.Close()
		madeFrom, err := file.Section("source_hash").Data()
		check(t, err)
		if strings.TrimRight(string(madeFrom), "\x00") != fmt.Sprintf("%x", hash.Sum(nil)) {
			t.Errorf("%s is out of date: run bpf/build.sh", name)
		}
	}
}

func TestGoLayoutsMatchTheObjects(t *testing.T) {
	for _, name := range objects {
		spec, err := ebpf.LoadCollectionSpec(name)
		check(t, err)
		var scratch *btf.Struct
		check(t, spec.Types.TypeByName("scratch", &scratch))
		for what, pair := range map[string][2]int{
			"slot size":    {binary.Size(slot{}), int(spec.Maps["slots"].ValueSize)},
			"session size": {binary.Size(sessionState{}), int(spec.Maps["sessions"].ValueSize)},
			"sessions":     {maxSessions, int(spec.Maps["sessions"].MaxEntries)},
			"rules":        {maxSyscalls * binary.Size(rule{}), int(spec.Variables["rules"].Size())},
			"record size":  {maxRecordSize, max(maxRecordSize, int(scratch.Size))},
		} {
			if pair[0] != pair[1] {
				t.Errorf("%s: %s is %d in Go and %d in C", name, what, pair[0], pair[1])
			}
		}
	}
}
