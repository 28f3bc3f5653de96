package refs

import (
	"slices"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/record"
)

// Unknown is the Kind of a note whose own kind or version this build cannot read.
// It is stored and synced byte for byte. It grants nothing, but may revoke or close.
const Unknown Kind = "unknown"

// parseUnknown reads what all kinds and versions of record have in common: the
// signature or checksum, and the fields that start a note.
func parseUnknown(data []byte) (n Note, err error) {
	n.Kind, n.text = Unknown, data
	if text, armored := cutSignature(data); armored != nil {
		if n.Seal, err = checkSeal(Kind(record.Kind(data)), text, armored); err != nil {
			return Note{}, err
		}
	}
	fields, err := record.Fields(n.text)
	n.Artifact, n.Author = artifact.ID(fields["artifact"]), fields["by"]
	n.Time, _ = record.Time(fields["time"]) //nolint:errcheck // without a time it sorts first
	return n, err
}

// countUnknown counts the records in a notes blob whose header is unknown, intact or not.
func countUnknown(data []byte) int {
	return len(slices.DeleteFunc(splitNotes(data), func(part []byte) bool { return !record.IsUnknown(part) }))
}

func hasKind(notes []Note, kind Kind) bool {
	return slices.ContainsFunc(notes, func(n Note) bool { return n.Kind == kind })
}

func errUnknown(id artifact.ID) error {
	return fault.New(fault.UnsupportedRepository, "%s has a record of a kind or version that this neutron cannot read", id.Short()).Next("upgrade neutron")
}
