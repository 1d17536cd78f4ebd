// Package transfer moves git objects between two repositories as packs, and only those that the other lacks.
package transfer

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"taskwarden/loop/internal/repo"
	"taskwarden/loop/internal/repo/git"
)

// MaxPack bounds a pack from a machine that is not trusted, in bytes.
const MaxPack = 512 << 20

// looseLimit is the count of objects from which a pack is kept whole, as in git fetch.
const looseLimit = 100

// Wish names objects with all that they lead to, less all that Have leads to.
type Wish struct {
	Want, Have []string
	// Holes leaves out what a partial clone has not fetched.
	Holes bool
}

// Pack writes the objects of a wish.
func Pack(ctx context.Context, r *repo.Repo, wish Wish, to io.Writer) error {
	if err := git.CheckHashes(slices.Concat(wish.Want, wish.Have)...); err != nil {
		return err
	}
	lines := slices.Clone(wish.Want)
	for _, hash := range wish.Have {
		// git may have collected it since.
		if _, err := r.Objects.Info(ctx, hash); err == nil {
			lines = append(lines, "^"+hash)
		}
	}
	args := []string{"pack-objects", "--quiet", "--revs", "--stdout", "--delta-base-offset", "--no-sparse"}
	if wish.Holes {
		args = append(args, "--missing=allow-promisor")
	}
	return run(ctx, git.At(r.GitDir), strings.NewReader(strings.Join(lines, "\n")+"\n"), to, args)
}

// Unpack stores a pack from the supervisor.
func Unpack(ctx context.Context, r *repo.Repo, pack io.Reader) error { return unpack(ctx, r, pack) }

// UnpackTree stores a pack from a worker, which must hold all that the repository lacks of a tree.
// It refuses what git fsck would, such as a path through .git or a link to a missing object.
func UnpackTree(ctx context.Context, r *repo.Repo, pack io.Reader, tree string) error {
	if err := unpack(ctx, r, pack, "--strict", fmt.Sprint("--max-input-size=", MaxPack)); err != nil {
		return err
	}
	return r.CheckTree(ctx, tree)
}

func unpack(ctx context.Context, r *repo.Repo, from io.Reader, options ...string) error {
	const headerSize = 12
	pack := bufio.NewReader(from)
	header, err := pack.Peek(headerSize)
	if err != nil {
		return fmt.Errorf("no pack has come: %w", err)
	}
	args := []string{"unpack-objects", "-q"}
	if binary.BigEndian.Uint32(header[headerSize-4:]) >= looseLimit {
		args = []string{"index-pack", "--stdin"}
	}
	return run(ctx, git.At(r.GitDir), pack, io.Discard, append(args, options...))
}

func run(ctx context.Context, g git.Command, stdin io.Reader, stdout io.Writer, args []string) error {
	var stderr firstBytes
	cmd := g.Cmd(ctx, args...)
	cmd.Stdout, cmd.Stderr = stdout, &stderr
	input, err := cmd.StdinPipe()
	if err := errors.Join(err, cmd.Start()); err != nil {
		return err
	}
	// Wait must not wait for a source that has stalled. The caller closes that.
	go func() {
		_, _ = io.Copy(input, stdin)
		input.Close()
	}()
	err = cmd.Wait()
	return git.Failure(ctx, args[0], stderr.kept.Bytes(), err)
}

type firstBytes struct{ kept bytes.Buffer }

func (f *firstBytes) Write(p []byte) (int, error) {
	f.kept.Write(p[:min(len(p), 4096-f.kept.Len())])
	return len(p), nil
}

// Recent has the latest of the objects that another repository is known to have whole.
type Recent struct {
	// Room bounds them, since git reads each one for every pack.
	Room   int
	Hashes []string
}

// Has reports whether the object is among them.
func (r *Recent) Has(hash string) bool { return slices.Contains(r.Hashes, hash) }

// Add makes objects the latest.
func (r *Recent) Add(hashes ...string) {
	for _, hash := range hashes {
		r.Hashes = append(slices.DeleteFunc(r.Hashes, func(old string) bool { return old == hash }), hash)
	}
	r.Hashes = r.Hashes[max(len(r.Hashes)-r.Room, 0):]
}
