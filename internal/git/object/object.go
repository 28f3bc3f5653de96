// Package object holds Git's object formats: ids and hashing, the codecs for trees, commits, loose
// objects and packs, and a reader of the object database. No other package knows how long an id is.
package object

import (
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"hash"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/neutron/neutron/artifact"
)

// Format is git's name for the one hash function that is supported.
const Format = "sha1"

// The length of an id, raw and in hex.
const (
	IDBytes  = len(plumbing.Hash{})
	IDDigits = 2 * IDBytes
)

// Well-known ids. ZeroID is the one that git reads as "no object".
var (
	ZeroID    = hexOf(plumbing.ZeroHash)
	EmptyBlob = Hash(KindBlob, nil)
	EmptyTree = Hash(KindTree, nil)
)

// Kind is an object's type.
type Kind = plumbing.ObjectType

// The kinds that neutron reads and writes.
const (
	KindBlob   = plumbing.BlobObject
	KindTree   = plumbing.TreeObject
	KindCommit = plumbing.CommitObject
)

func hexOf(id plumbing.Hash) artifact.ObjectID { return artifact.ObjectID(id.String()) }

func parseID(hexID artifact.ObjectID) (plumbing.Hash, bool) {
	id := plumbing.NewHash(string(hexID))
	return id, hexOf(id) == hexID
}

// IsFullID reports whether id is unabbreviated, and in lower case.
func IsFullID(id artifact.ObjectID) bool {
	_, valid := parseID(id)
	return valid
}

// Hash returns the id of an object.
func Hash(kind Kind, data []byte) artifact.ObjectID { return hexOf(plumbing.ComputeHash(kind, data)) }

// BlobHasher computes the id of the blob that is written to it.
type BlobHasher struct{ plumbing.Hasher }

// NewBlobHasher returns a hasher for a blob of the given size.
func NewBlobHasher(size int64) BlobHasher { return BlobHasher{plumbing.NewHasher(KindBlob, size)} }

// ID returns the blob's id. If another size was written, it matches no object.
func (h BlobHasher) ID() artifact.ObjectID { return hexOf(h.Sum()) }

// HashForPatch returns a hash that computes a blob's id in the format of id, which may be abbreviated.
// It is for the ids in a patch, which may come from a SHA-256 repository.
func HashForPatch(id string, size int64) hash.Hash {
	sum := sha1.New()
	if len(id) > 2*sha1.Size {
		sum = sha256.New()
	}
	sum.Write(header(KindBlob, size))
	return sum
}

func header(kind Kind, size int64) []byte { return fmt.Appendf(nil, "%s %d\x00", kind, size) }
