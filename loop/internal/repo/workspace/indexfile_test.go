package workspace

import (
	"os"
	"path/filepath"
	"testing"

	"taskwarden/loop/internal/repo"
)

// An agent writes its own index, and may write anything there.
func TestOnlyAPlainWholeIndexIsRead(t *testing.T) {
	entry := append(append(make([]byte, 61), 1, 'a'), 0)
	whole := append(append([]byte("DIRC\x00\x00\x00\x02\x00\x00\x00\x01"), entry...), make([]byte, 20)...)
	extended := func(header string) string { return string(whole[:76]) + header + string(whole[76:]) }
	for content, readable := range map[string]bool{
		string(whole): true, extended("TREE\x00\x00\x00\x00"): true,
		string(whole[:70]): false, "DIRC\x00\x00\x00\x02\xff\xff\xff\xff" + string(whole[12:]): false,
		extended("link\x00\x00\x00\x00"): false, extended("TREE\xff\xff\xff\xff"): false,
	} {
		path := filepath.Join(t.TempDir(), "index")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		index := (&Workspace{repo: &repo.Repo{ObjectFormat: "sha1"}}).readIndex(path)
		if (index != nil) != readable || index.within(index) != readable {
			t.Errorf("%q: got %v", content, index)
		}
	}
}
