// Package sleep waits between two tries, for as long as a context lasts.
package sleep

import (
	"context"
	"time"
)

// For returns nil after length, or the context's error as soon as it ends.
func For(ctx context.Context, length time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(length):
		return nil
	}
}
