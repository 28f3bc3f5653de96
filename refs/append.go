package refs

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/git"
)

// Ledger appends to refs/neutron/applied on behalf of one checkout.
//
// Deprecated: It is for neutron's own packages; see [Keeper].
type Ledger struct {
	store *Store
	// Anchor is the last ledger commit that the checkout wrote, if any. A
	// ledger that has lost it is refused. Each append moves it.
	Anchor artifact.ObjectID
}

// Ledger returns the ledger as a checkout with the given anchor may write it.
func (s Keeper) Ledger(anchor artifact.ObjectID) *Ledger { return &Ledger{s.Store, anchor} }

// Follow moves the anchor to a snapshot's ledger, or refuses if that has lost
// anything that the anchor held.
func (l *Ledger) Follow(snap *Snapshot) error {
	if err := l.checkTip(git.Commit{ID: snap.tips[ledgerRef], Tree: snap.trees[ledgerRef]}); err != nil {
		return err
	}
	l.Anchor = snap.tips[ledgerRef]
	return nil
}

func (l *Ledger) checkTip(tip git.Commit) error {
	if l.Anchor == "" || l.Anchor == tip.ID {
		return nil
	}
	lost := func(how string) error {
		return fault.New(fault.StoreCorrupt, "the ledger (%s) %s, so a used approval could look unused", ledgerRef, how).
			Next("bring it back with 'neutron sync' or 'git update-ref %s %s', or run 'neutron recover --new-checkout', which voids this checkout's approvals", ledgerRef, l.Anchor)
	}
	if tip.ID == "" {
		return lost("is gone")
	}
	repo := l.store.repo
	anchor, err := repo.ReadCommit(l.Anchor)
	contained := false
	if err == nil {
		contained, err = repo.IsAncestor(anchor.ID, tip.ID)
	}
	if err != nil && !errors.Is(err, git.ErrBadObject) {
		return corrupt("the ledger", err)
	}
	if !contained {
		return lost("no longer holds this checkout's last record")
	}
	deltas, err := repo.DiffTrees(anchor.Tree, tip.Tree)
	if slices.ContainsFunc(deltas, func(d git.Delta) bool { return d.Before.Exists() }) {
		return lost("had records removed or rewritten")
	}
	return corrupt("the ledger", err)
}

// entry is one append: allowed decides on the ledger as it is at that moment.
type entry struct {
	kind        Kind
	artifact    artifact.ID
	transaction TransactionID
	time        time.Time
	allowed     func(*History) error
	files       func(*git.Batch) map[string]git.Entry
}

func (l *Ledger) append(e entry) error {
	message := fmt.Sprintf("%s of %s in %s", e.kind, e.artifact, e.transaction)
	commit, err := l.store.appendCommit(ledgerRef, message, e.time, func(batch *git.Batch, tip git.Commit) (artifact.ObjectID, error) {
		if err := l.checkTip(tip); err != nil {
			return "", err
		}
		history, err := l.store.readHistory(tip.Tree, e.artifact)
		if history == nil {
			return "", err
		}
		if err := e.allowed(history); err != nil {
			return "", err
		}
		return batch.EditTree(tip.Tree, e.files(batch))
	})
	if err == nil {
		l.Anchor = commit
	}
	return err
}

func recordPath(id artifact.ID, kind Kind, data []byte) string {
	return artifactDir(id) + "/" + recordName(kind, data)
}

// Claim reserves approvals, and files them with the manifest. It fails if the
// artifact has a receipt or one of the approvals is spent.
func (l *Ledger) Claim(a *Artifact, claim Claim, approvals []Note) error {
	return l.append(entry{
		kind: Claimed, artifact: a.ID, transaction: claim.Transaction, time: claim.Time, allowed: unclaimed(claim),
		files: func(batch *git.Batch) map[string]git.Entry { return claimFiles(batch, a, claim, approvals) },
	})
}

// Attest records a claim and its receipt in one step, since nothing is written
// between them.
func (l *Ledger) Attest(a *Artifact, receipt Receipt, approvals []Note) error {
	claim := Claim{a.ID, receipt.Transaction, receipt.Time, receipt.Checkout, receipt.Approvals}
	return l.append(entry{
		kind: Applied, artifact: a.ID, transaction: claim.Transaction, time: claim.Time, allowed: unclaimed(claim),
		files: func(batch *git.Batch) map[string]git.Entry {
			files := claimFiles(batch, a, claim, approvals)
			maps.Copy(files, receiptFiles(batch, receipt, a.Paths()))
			return files
		},
	})
}

func unclaimed(claim Claim) func(*History) error {
	return func(h *History) error {
		if end := h.End(claim.Transaction); end == Released || end == Failed {
			return fault.New(fault.InvalidInput, "transaction %s has ended already", claim.Transaction).Next("give each attempt an id of its own")
		}
		if h.hasUnknown {
			return errUnknown(claim.Artifact)
		}
		if len(h.Receipts) > 0 || slices.ContainsFunc(claim.Approvals, h.Spent) {
			return fault.New(fault.ApprovalConsumed, "another transaction has just used the approval of %s", claim.Artifact.Short()).
				Next("run 'neutron status %s'", claim.Artifact.Short())
		}
		return nil
	}
}

func claimFiles(batch *git.Batch, a *Artifact, claim Claim, approvals []Note) map[string]git.Entry {
	data := claim.encode()
	files := map[string]git.Entry{
		artifactDir(a.ID) + "/" + manifestName: {Mode: artifact.Regular, ID: a.manifestBlob},
		recordPath(a.ID, Claimed, data):        batch.Blob(data),
		transactionIndex(claim.Transaction):    batch.Blob(data),
	}
	for _, approval := range approvals {
		files[recordPath(a.ID, Approval, approval.Bytes())] = batch.Blob(approval.Bytes())
	}
	return files
}

func stillClaimed(id TransactionID) func(*History) error {
	return func(h *History) error {
		if end := h.End(id); end != Claimed {
			return fmt.Errorf("transaction %s has no open claim in the ledger", id)
		}
		return nil
	}
}

// End closes a claim without a receipt.
func (l *Ledger) End(outcome Outcome) error {
	return l.append(entry{
		kind: outcome.Kind, artifact: outcome.Artifact, transaction: outcome.Transaction, time: outcome.Time,
		allowed: stillClaimed(outcome.Transaction),
		files: func(batch *git.Batch) map[string]git.Entry {
			data := outcome.encode()
			return map[string]git.Entry{recordPath(outcome.Artifact, outcome.Kind, data): batch.Blob(data)}
		},
	})
}

// Publish closes a claim with its receipt, and indexes that by path.
func (l *Ledger) Publish(receipt Receipt, paths []artifact.Path) error {
	return l.append(entry{
		kind: Applied, artifact: receipt.Artifact, transaction: receipt.Transaction, time: receipt.Time,
		allowed: stillClaimed(receipt.Transaction),
		files:   func(batch *git.Batch) map[string]git.Entry { return receiptFiles(batch, receipt, paths) },
	})
}

func receiptFiles(batch *git.Batch, receipt Receipt, paths []artifact.Path) map[string]git.Entry {
	data := receipt.Bytes()
	blob := batch.Blob(data)
	files := map[string]git.Entry{recordPath(receipt.Artifact, Applied, data): blob}
	if receipt.Voids != "" {
		files[recordPath(receipt.Voids, voided, data)] = blob
	}
	marker := batch.Blob(nil) // the name says it all, and two receipts may share one
	for _, path := range paths {
		files[pathIndex(path, receipt)] = marker
	}
	return files
}
