package verify

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/safetext"
	"github.com/neutron/neutron/internal/worktree"
	"github.com/neutron/neutron/refs"
)

// records is an artifact with all that the store says about it.
type records struct {
	*refs.Artifact
	history  *refs.History
	notes    []refs.Note
	notesErr error // in its notes
}

func loadRecords(snap *refs.Snapshot, id artifact.ID) (*records, error) {
	a, err := snap.Artifact(id)
	if err != nil {
		return nil, err
	}
	history, err := snap.History(id)
	if err != nil {
		return nil, err
	}
	notes, notesErr := snap.Notes(a)
	if fault.Is(notesErr, fault.UnsupportedRepository) {
		return nil, notesErr
	}
	return &records{a, history, notes, notesErr}, nil
}

func (a *records) isAttested() bool { return a.Bind == artifact.BindCommits }

// firstReceiptTime returns the time of a's first receipt.
func (a *records) firstReceiptTime() time.Time {
	if len(a.history.Receipts) == 0 {
		return time.Time{}
	}
	return a.history.Receipts[0].Time
}

// compareTimes compares a's last receipt with other's first, and gives +1 if either
// has none. Anyone can add a receipt with any time, and that cannot make a seem older.
func (a *records) compareTimes(other *records) int {
	ours, theirs := a.history.Receipts, other.history.Receipts
	if len(ours) == 0 || len(theirs) == 0 {
		return +1
	}
	return ours[len(ours)-1].Time.Compare(theirs[0].Time)
}

func (a *records) isOlderThan(other *records) bool { return a.compareTimes(other) < 0 }

// startCommits returns the commits on top of which the artifact was made. No
// commit in their history can have used it.
func (a *records) startCommits() []artifact.ObjectID {
	if a.isAttested() {
		return []artifact.ObjectID{a.Base}
	}
	var heads []artifact.ObjectID
	for _, receipt := range a.history.Receipts {
		heads = append(heads, receipt.Head)
	}
	return heads
}

// validReceipt returns a receipt of a that stands under the policy, or says
// why none does. If a change of a has moved to another path, its approvals must
// also do for that one.
func (p *Policy) validReceipt(a *records, movedTo artifact.Path) (receipt refs.Receipt, approvers []Principal, err error) {
	switch {
	case a.notesErr != nil:
		return receipt, nil, a.notesErr
	case slices.ContainsFunc(a.history.VoidedBy, p.MayApply):
		return receipt, nil, fmt.Errorf("%s was undone before it was committed", a.ID.Short())
	}
	// No clone that had seen the receipt would reject, so the rejection came first.
	rejections := slices.DeleteFunc(slices.Clone(a.notes), func(n refs.Note) bool { return n.Kind != refs.Rejection })
	if err := p.CheckOpen(a.ID, rejections); err != nil {
		return receipt, nil, err
	}
	err = fmt.Errorf("%s has not been applied", a.ID.Short())
	for _, receipt = range a.history.Receipts {
		if approvers, err = p.checkReceipt(a, receipt, movedTo); err == nil {
			break
		}
	}
	return receipt, approvers, err
}

// validateReceipts says why no receipt of a can explain a commit, or returns nil.
func (p *Policy) validateReceipts(a *records, movedTo artifact.Path) error {
	receipt, _, err := p.validReceipt(a, movedTo)
	if err != nil {
		return unusable(err.Error())
	} else if receipt.Voids != "" {
		return unusable(a.ID.Short() + " undid a change that was never committed")
	}
	return nil
}

// MayApply reports whether a receipt's signer has the role for it. Anyone can
// push a receipt, but a stranger's neither ends a proposal nor voids another.
func (p *Policy) MayApply(receipt refs.Receipt) bool {
	_, role := p.Owner(receipt.Key())
	return role.Includes(Developer)
}

func (p *Policy) checkReceipt(a *records, receipt refs.Receipt, movedTo artifact.Path) ([]Principal, error) {
	needed := Developer
	if receipt.Attested {
		needed = Maintainer
	}
	_, role := p.Owner(receipt.Key())
	switch id := a.ID.Short(); {
	case receipt.Project != p.Project || a.Project != p.Project:
		return nil, fmt.Errorf("the receipt of %s is for another project", id)
	case receipt.Attested != a.isAttested():
		return nil, fmt.Errorf("the receipt of %s is of the wrong kind", id)
	case !role.Includes(needed):
		return nil, fmt.Errorf("the receipt of %s is signed by %s, who is not a %s", id, p.nameOf(receipt.Key()), needed)
	}
	// Only the cited approvals count, but every revocation does.
	notes := slices.DeleteFunc(slices.Clone(a.notes), func(n refs.Note) bool { return n.Kind == refs.Approval })
	for _, approval := range a.history.Approvals {
		if slices.Contains(receipt.Approvals, approval.Digest()) {
			notes = append(notes, approval)
		}
	}
	question := Question{Artifact: a.Artifact, Notes: notes, Checkout: receipt.Checkout, At: receipt.Time}
	standing := p.evaluate(question, func(refs.Note) *fault.Error { return nil })
	if standing.Refusal == nil && movedTo != "" {
		if missing := p.missing([]artifact.Path{movedTo}, standing.Counted); len(missing) > 0 {
			return nil, fmt.Errorf("%s was approved under the file's former name, and needs %s", a.ID.Short(), strings.Join(missing, ", and "))
		}
	}
	return standing.Approvers, standing.Refusal
}

// Receipt returns the receipt of an artifact that stands under the policy, and
// who approved it.
func (p *Policy) Receipt(snap *refs.Snapshot, id artifact.ID) (refs.Receipt, []Principal, error) {
	a, err := loadRecords(snap, id)
	if err != nil {
		return refs.Receipt{}, nil, err
	}
	receipt, approvers, err := p.validReceipt(a, "")
	if err != nil {
		err = fault.New(fault.UnverifiedChange, "%s", err.Error()).Next("run 'neutron status %s'", id.Short())
	}
	return receipt, approvers, err
}

// WorkingTree checks that every path of an artifact holds its after-content.
func WorkingTree(ctx context.Context, store *refs.Store, a *refs.Artifact) error {
	tree, err := worktree.Open(ctx, store.Git(), artifact.BindPaths)
	if err != nil {
		return err
	}
	differing, err := tree.ModifiedPaths(ctx, a.Inverse())
	if err != nil {
		return err
	}
	if len(differing) > 0 {
		return fault.New(fault.UnverifiedChange, "the working tree no longer holds what %s wrote to %s", a.ID.Short(), safetext.List(differing)).
			Next("see what was approved with 'neutron show %s'", a.ID.Short())
	}
	return nil
}
