package artifact

import (
	"io"

	"github.com/neutron/neutron/internal/record"
)

// Digest is a BLAKE3-256 digest as 64 lower-case hex digits.
type Digest string

// Sum returns the digest of data.
func Sum(data []byte) Digest { return Digest(record.Sum(data)) }

// SumReader returns the digest of all that r yields.
func SumReader(r io.Reader) (Digest, error) {
	sum, err := record.SumStream(r)
	return Digest(sum), err
}

// ID names an artifact. It is the digest of the encoded manifest.
type ID string

// Short returns the prefix of the id that is shown to people.
func (id ID) Short() string { return short(id) }

// ProjectID is the random value that names a project in its policy.
type ProjectID string

// CheckoutID names one working tree at one path.
type CheckoutID string

// Short returns the prefix of the id that is shown to people.
func (id CheckoutID) Short() string { return short(id) }

// ObjectID is a Git object id in hex. Its length depends on the repository.
type ObjectID string

// Short returns the prefix of the id that is shown to people.
func (id ObjectID) Short() string { return short(id) }

func short[T ~string](id T) string { return string(id[:min(len(id), 12)]) }
