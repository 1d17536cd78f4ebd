package workspace

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"taskwarden/loop/internal/sys/fileio"
)

// Reading an index here spares starting git to learn that nothing has changed. go-git's
// decoder takes longer than git would. Whatever is unusual is left to git.

// maxIndex is the size of the largest index that is read here.
const maxIndex = 64 << 20

// indexFile is what an index says about the tree that it stands for.
type indexFile struct {
	// names are sorted, and digest covers each one's mode and content.
	names  [][]byte
	digest [sha256.Size]byte
}

// readIndex returns nil unless the file is a whole index of version 2, with no conflict in it.
func (w *Workspace) readIndex(path string) *indexFile {
	const (
		headerSize, modeAt, hashAt = 12, 24, 40
		nameLength                 = 0xfff
	)
	hashSize := 20
	if w.repo.ObjectFormat != "sha1" {
		hashSize = sha256.Size
	}
	data := fileio.Read(path, maxIndex)
	if len(data) < headerSize+hashSize || string(data[:8]) != "DIRC\x00\x00\x00\x02" {
		return nil
	}
	var index indexFile
	digest, rest, nameAt := sha256.New(), data[headerSize:len(data)-hashSize], hashAt+hashSize+2
	for range binary.BigEndian.Uint32(data[8:]) {
		if len(rest) < nameAt {
			return nil
		}
		// The bits above the name's length are flags, such as a conflict's stage.
		length := int(binary.BigEndian.Uint16(rest[nameAt-2:]))
		size := (nameAt + length + 8) &^ 7
		if length >= nameLength || len(rest) < size {
			return nil
		}
		index.names = append(index.names, rest[nameAt:nameAt+length])
		digest.Write(rest[modeAt : modeAt+4])
		digest.Write(rest[hashAt : nameAt+length])
		rest = rest[size:]
	}
	// An extension without a capital changes what the entries mean, as in a split or a sparse index.
	for len(rest) > 0 {
		if len(rest) < 8 || rest[0] < 'A' || rest[0] > 'Z' || int(binary.BigEndian.Uint32(rest[4:])) > len(rest)-8 {
			return nil
		}
		rest = rest[8+binary.BigEndian.Uint32(rest[4:]):]
	}
	if !slices.IsSortedFunc(index.names, bytes.Compare) {
		return nil
	}
	digest.Sum(index.digest[:0])
	return &index
}

// within reports whether both indexes could be read, and the other has every name that this one has.
func (f *indexFile) within(other *indexFile) bool {
	if f == nil || other == nil {
		return false
	}
	rest := other.names
	for _, name := range f.names {
		at := slices.IndexFunc(rest, func(next []byte) bool { return bytes.Equal(next, name) })
		if at < 0 {
			return false
		}
		rest = rest[at+1:]
	}
	return true
}

// knownTree is the tree that git has made of the entries with this digest, or has read them from.
type knownTree struct {
	entries [sha256.Size]byte
	tree    string
}
