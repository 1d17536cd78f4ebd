package loop

import (
	"context"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/repo"
	"taskwarden/taskw/manifest"
)

// ManifestLock returns the lock of the manifest in the checkout that holds dir.
// It reads no settings, so that scripts can use the lock whatever state those are in.
func ManifestLock(ctx context.Context, dir string) (manifest.Lock, error) {
	checkout, err := repo.Open(ctx, dir)
	if err != nil {
		return manifest.Lock{}, err
	}
	if !manifest.Exists(checkout.Top) {
		return manifest.Lock{}, api.Errorf(api.ExitUsage, "there is no %s in %s, and so no lock", manifest.Path, checkout.Top)
	}
	return manifest.LockOf(checkout.Top, checkout.CommonDir), nil
}
