package refs

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/record"
)

// TransactionID names one call that changes something.
type TransactionID string

// TransactionPrefix starts every transaction id, and no artifact id.
const TransactionPrefix = "tx-"

// NewTransactionID returns a random id.
func NewTransactionID() TransactionID { return TransactionID(TransactionPrefix + record.Random()) }

// ParseTransactionID accepts a whole transaction id.
func ParseTransactionID(s string) (TransactionID, error) {
	hex, found := strings.CutPrefix(s, TransactionPrefix)
	if _, err := record.Nonce[string](hex); err != nil || !found {
		return "", fmt.Errorf("%q is not a transaction id", s)
	}
	return TransactionID(s), nil
}

func (id TransactionID) hex() string { return strings.TrimPrefix(string(id), TransactionPrefix) }

// The kinds of record in the ledger. A claim ends in one of the other three.
const (
	Claimed  Kind = "claim"
	Released Kind = "release" // nothing was written; the approvals are valid again
	Failed   Kind = "failure" // writing began, and was rolled back or abandoned; they are spent
	Applied  Kind = "receipt"
)

// Claim reserves approvals for a transaction, before its first write.
type Claim struct {
	Artifact    artifact.ID
	Transaction TransactionID
	Time        time.Time
	Checkout    artifact.CheckoutID
	Approvals   []artifact.Digest
}

func (c Claim) encode() []byte {
	w := record.NewWriter(Claimed)
	record.Put(w, "artifact", c.Artifact)
	record.Put(w, "transaction", c.Transaction)
	w.Time("time", c.Time)
	record.Put(w, "checkout", c.Checkout)
	record.PutAll(w, "approval", c.Approvals)
	return w.Bytes()
}

func parseClaim(data []byte) (Claim, error) {
	r := record.NewReader(data, Claimed)
	claim := Claim{
		Artifact:    record.Need(r, "artifact", record.Digest[artifact.ID]),
		Transaction: record.Need(r, "transaction", ParseTransactionID),
		Time:        record.Need(r, "time", record.Time),
		Checkout:    record.Need(r, "checkout", record.Digest[artifact.CheckoutID]),
		Approvals:   readApprovals(r, "approval"),
	}
	return claim, r.Close()
}

func readApprovals(r *record.Reader, key string) []artifact.Digest {
	digests := record.All(r, key, record.Digest[artifact.Digest])
	if len(digests) == 0 {
		r.Fail(errors.New("it names no approval"))
	}
	return digests
}

// Outcome ends a claim that did not lead to a receipt.
type Outcome struct {
	Kind        Kind // Released or Failed
	Artifact    artifact.ID
	Transaction TransactionID
	Time        time.Time
	Reason      string // an error code
}

func (o Outcome) encode() []byte {
	w := record.NewWriter(o.Kind)
	record.Put(w, "artifact", o.Artifact)
	record.Put(w, "transaction", o.Transaction)
	w.Time("time", o.Time)
	record.Put(w, "reason", o.Reason)
	return w.Bytes()
}

func parseOutcome(data []byte, kind Kind) (Outcome, error) {
	r := record.NewReader(data, kind)
	outcome := Outcome{
		Kind:        kind,
		Artifact:    record.Need(r, "artifact", record.Digest[artifact.ID]),
		Transaction: record.Need(r, "transaction", ParseTransactionID),
		Time:        record.Need(r, "time", record.Time),
		Reason:      record.Need(r, "reason", record.Text),
	}
	return outcome, r.Close()
}

// Receipt is the applier's signed statement that an artifact was written.
type Receipt struct {
	Seal

	Artifact    artifact.ID
	Project     artifact.ProjectID
	Transaction TransactionID
	Time        time.Time
	Attested    bool // existing commits were approved, and nothing was written
	Checkout    artifact.CheckoutID
	Head        artifact.ObjectID // empty on an unborn branch
	Before      artifact.Digest   // the tree state; empty if Attested
	After       artifact.Digest
	Voids       artifact.ID // an artifact that this undid before it was ever committed
	Approvals   []artifact.Digest
	Author      string
}

const (
	receiptApplied  = "applied"
	receiptAttested = "attested"
)

// Sign returns the receipt as it will be stored.
func (r Receipt) Sign(ctx context.Context, signer Signer) (Receipt, error) {
	kind := receiptApplied
	if r.Attested {
		kind = receiptAttested
	}
	w := record.NewWriter(Applied)
	record.Put(w, "artifact", r.Artifact)
	record.Put(w, "project", r.Project)
	record.Put(w, "transaction", r.Transaction)
	w.Time("time", r.Time)
	record.Put(w, "kind", kind)
	record.Put(w, "checkout", r.Checkout)
	record.Put(w, "head", r.Head)
	record.Put(w, "before", r.Before)
	record.Put(w, "after", r.After)
	record.Put(w, "voids", r.Voids)
	record.PutAll(w, "approval", r.Approvals)
	return sign(ctx, signer, Applied, w, r.Author, ParseReceipt)
}

// ParseReceipt reads what Receipt.Bytes returns, and checks its signature.
func ParseReceipt(data []byte) (Receipt, error) {
	r, seal := openSigned(data, Applied)
	receipt := Receipt{
		Seal:        seal,
		Artifact:    record.Need(r, "artifact", record.Digest[artifact.ID]),
		Project:     record.Need(r, "project", record.Nonce[artifact.ProjectID]),
		Transaction: record.Need(r, "transaction", ParseTransactionID),
		Time:        record.Need(r, "time", record.Time),
		Attested:    record.Need(r, "kind", record.OneOf(receiptApplied, receiptAttested)) == receiptAttested,
		Checkout:    record.Need(r, "checkout", record.Digest[artifact.CheckoutID]),
		Head:        record.Maybe(r, "head", record.Hex[artifact.ObjectID]),
	}
	if !receipt.Attested {
		receipt.Before = record.Need(r, "before", record.Digest[artifact.Digest])
		receipt.After = record.Need(r, "after", record.Digest[artifact.Digest])
		receipt.Voids = record.Maybe(r, "voids", record.Digest[artifact.ID])
	}
	receipt.Approvals = readApprovals(r, "approval")
	receipt.Author = readSignOff(r, seal)
	return receipt, r.Close()
}
