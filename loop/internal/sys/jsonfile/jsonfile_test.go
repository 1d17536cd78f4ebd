package jsonfile

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sync/errgroup"
)

type counter struct{ Version, Count int }

func TestOnlyAWholeRecordOfTheVersionIsRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "record.json")
	for content, want := range map[string]error{
		`{"version": 2, "count": []}`: ErrNewer, `{"version": 1, "count": []}`: ErrDamaged, `{"count": 3}`: ErrDamaged, `{"vers`: ErrDamaged, ``: ErrDamaged,
	} {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := Read[counter](path, 1); !errors.Is(err, want) || got != (counter{}) {
			t.Errorf("%s gave %v and %v", content, got, err)
		}
	}
}

func TestUpdatesAtOnceAllLast(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "record.json")
	var updates errgroup.Group
	for range 4 {
		updates.Go(func() error {
			return Update(path, func() (counter, error) {
				old, err := Read[counter](path, 1)
				return counter{1, old.Count + 1}, err
			})
		})
	}
	failed := Update(path, func() (counter, error) { return counter{}, ErrNewer })
	if err := updates.Wait(); err != nil || failed == nil {
		t.Fatal(err, failed)
	}
	if got, err := Read[counter](path, 1); got.Count != 4 {
		t.Errorf("got %v and %v", got, err)
	}
}
