package apply

import (
	"io/fs"
	"testing"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/dev/testrepo"
	"github.com/neutron/neutron/internal/record/recordtest"
	"github.com/neutron/neutron/refs"
)

func journalTrip(data []byte) ([]byte, error) {
	j, err := parseJournal(data)
	if err != nil {
		return nil, err
	}
	return j.encode(), nil
}

func sampleJournals(t testing.TB) [][]byte {
	digest := artifact.Sum(nil)
	j := journal{
		operation: opTake, transaction: refs.NewTransactionID(), artifact: artifact.ID(digest), staging: ".neutron-staging-0a",
		steps: []step{{"a b", image{fileImage, 0o644, digest}, image{}}, {"d/ü", image{}, image{linkImage, 0, digest}}},
		prune: []directory{{"p", 0o750 | fs.ModeSetgid}}, make: []artifact.Path{"d"},
	}
	take := j.encode()
	receipt, err := refs.Receipt{
		Artifact: j.artifact, Project: testrepo.Project, Transaction: j.transaction, Checkout: artifact.CheckoutID(digest),
		Before: digest, After: digest, Approvals: []artifact.Digest{digest}, Author: "Admin <admin@example.com>",
	}.Sign(t.Context(), testrepo.Admin)
	if err != nil {
		t.Fatal(err)
	}
	j.operation, j.receipt = opApply, &receipt
	return [][]byte{take, j.encode()}
}

func FuzzJournal(f *testing.F) { recordtest.Fuzz(f, journalTrip, sampleJournals(f)...) }

func TestDamagedJournalIsRefused(t *testing.T) {
	for _, data := range sampleJournals(t) {
		recordtest.RefusesDamage(t, journalTrip, data)
	}
}
