package facts

import (
	"bytes"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/record"
	"github.com/neutron/neutron/verify"
)

const readKind = "read"

// readName gives each person who uses a clone a file of their own.
func readName(reader verify.Principal) string {
	return readKind + "-" + record.Sum([]byte(reader))[:16]
}

// SetRead records that a person was shown all of a version, or all that differs from
// one that they had read.
func (d Dir) SetRead(id artifact.ID, reader verify.Principal) error {
	return d.write(id, readName(reader), readRecord(id, reader))
}

// WasRead reports whether SetRead was called for that version and person.
func (d Dir) WasRead(id artifact.ID, reader verify.Principal) bool {
	data, _ := d.read(id, readName(reader))
	return bytes.Equal(data, readRecord(id, reader))
}

func readRecord(id artifact.ID, reader verify.Principal) []byte {
	w := record.NewWriter(readKind)
	record.Put(w, "artifact", id)
	record.Put(w, "by", reader)
	return w.Sealed()
}
