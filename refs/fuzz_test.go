package refs

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"testing"

	"github.com/hiddeco/sshsig"
	"golang.org/x/crypto/ssh"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/record"
	"github.com/neutron/neutron/internal/record/recordtest"
)

// fuzzSigner signs with a fixed key. Package testrepo has one too, but imports this one.
type fuzzSigner struct{ ssh.Signer }

func (s fuzzSigner) Sign(_ context.Context, namespace string, message []byte) ([]byte, error) {
	sig, err := sshsig.Sign(bytes.NewReader(message), s.Signer, sshsig.HashSHA512, namespace)
	if err != nil {
		return nil, err
	}
	return sshsig.Armor(sig), nil
}

func tripOf[T any](parse func([]byte) (T, error), encode func(T) []byte) recordtest.RoundTrip {
	return func(data []byte) ([]byte, error) {
		value, err := parse(data)
		if err != nil {
			return nil, err
		}
		return encode(value), nil
	}
}

type storedRecord struct {
	kind Kind
	trip recordtest.RoundTrip
	data []byte
}

func storedRecords(t testing.TB) []storedRecord {
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	key, err := ssh.NewSignerFromKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	check(err)
	signer, digest, tx, project := fuzzSigner{key}, artifact.Sum(nil), NewTransactionID(), artifact.ProjectID(record.Random())
	id, here, digests := artifact.ID(digest), artifact.CheckoutID(digest), []artifact.Digest{digest}
	var notes []Note
	for _, n := range []Note{
		{Kind: Approval, Policy: digest, Checkout: here}, {Kind: Rejection, Message: "No,\n100% not"}, {Kind: Revocation, Revokes: digests},
		{Kind: Withdrawal}, {Kind: Supersession, Successor: id}, {Kind: Tombstone},
		{Kind: ChangeRequest}, {Kind: RangeComment, Path: "a", Line: 1, EndLine: 2, Message: "Why?"}, {Kind: Reply, ReplyTo: digest, Answers: digests, Message: "So"},
	} {
		n.Artifact, n.Project, n.Author = id, project, "Admin <admin@example.com>"
		n, err = n.Sign(t.Context(), signer)
		check(err)
		notes = append(notes, n)
	}
	receipt, err := Receipt{
		Artifact: id, Project: project, Transaction: tx, Checkout: here, Before: digest, After: digest, Approvals: digests, Author: "Admin <admin@example.com>",
	}.Sign(t.Context(), signer)
	check(err)
	encodeTrust := func(trust Trust) []byte {
		w := record.NewWriter(trustKind)
		record.Put(w, "policy", trust.Policy)
		record.PutAll(w, "receipt", trust.Receipts)
		return w.Sealed()
	}
	records := []storedRecord{
		{"notes", tripOf(func(data []byte) ([]Note, error) { return parseNotes(notesRef, data) }, encodeNotes), encodeNotes([]Note{notes[0], notes[3]})},
		{Claimed, tripOf(parseClaim, Claim.encode), Claim{Artifact: id, Transaction: tx, Checkout: here, Approvals: digests}.encode()},
		{Applied, tripOf(ParseReceipt, Receipt.Bytes), receipt.Bytes()},
		{trustKind, tripOf(parseTrust, encodeTrust), encodeTrust(Trust{Policy: "0a", Receipts: []artifact.ID{id}})},
		{eventKind, tripOf(parseEvent, Event.encode), Event{
			Checkout: here, Previous: digest, Transaction: tx, Principal: "admin@example.com", Proof: ByKey, Client: "cli", Operation: "apply",
			Arguments: digest, Artifact: id, From: PhaseApplying, To: PhaseRolledBack, Restored: true, Error: "transaction-failed",
		}.encode()},
		{takenKind, tripOf(parseTaken, (*Taken).encode), (&Taken{Artifact: id, Checkout: here, Files: []RawFile{
			{Path: "a b", Perm: 0o640, Content: artifact.Content{Mode: artifact.Regular, Size: 3, Digest: digest, Object: "0a"}},
		}}).encode()},
	}
	for _, kind := range []Kind{Released, Failed} {
		parse := func(data []byte) (Outcome, error) { return parseOutcome(data, kind) }
		records = append(records, storedRecord{kind, tripOf(parse, Outcome.encode), Outcome{Kind: kind, Artifact: id, Transaction: tx, Reason: "cancelled"}.encode()})
	}
	for _, note := range notes {
		records = append(records, storedRecord{note.Kind, tripOf(parseNote, Note.Bytes), note.Bytes()})
	}
	return records
}

// FuzzStoredRecords gives each input to the parser that its header names.
func FuzzStoredRecords(f *testing.F) {
	trips := map[Kind]recordtest.RoundTrip{}
	var seeds [][]byte
	for _, r := range storedRecords(f) {
		trips[r.kind], seeds = r.trip, append(seeds, r.data)
	}
	recordtest.Fuzz(f, func(data []byte) ([]byte, error) {
		if trip, known := trips[Kind(record.Kind(data))]; known {
			return trip(data)
		}
		return trips["notes"](data)
	}, seeds...)
}

func TestEveryDamagedRecordIsRefused(t *testing.T) {
	for _, r := range storedRecords(t) {
		t.Run(string(r.kind), func(t *testing.T) {
			trip := r.trip
			if r.kind == Claimed || r.kind == Released || r.kind == Failed { // their names in the ledger protect them
				trip = func(data []byte) ([]byte, error) {
					return nil, new(History).add(artifact.ID(artifact.Sum(nil)), recordName(r.kind, r.data), data)
				}
			}
			recordtest.RefusesDamage(t, trip, r.data)
		})
	}
}
