package apply

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/refs"
)

// slowSigner is how long signing may take before the tree is scanned again. A
// passphrase prompt can wait for minutes.
const slowSigner = time.Second

// signing is a receipt's signature in the making. It is made while the files
// are staged, and before the claim, so that a failed signer costs nothing.
type signing struct {
	refs.Receipt
	signer refs.Signer
	slow   bool
	group  errgroup.Group
}

func (s *site) draftReceipt(ctx context.Context, c *checked, req Request) (*signing, error) {
	voids, err := s.voidedBy(ctx, c)
	receipt := refs.Receipt{
		Artifact: c.ID, Project: c.Project, Transaction: req.Transaction, Time: s.now(),
		Checkout: s.checkout.ID, Head: c.head.ID, Before: c.State, After: c.state.After(c.Changes).Digest(),
		Voids: voids, Author: req.Author,
	}
	for _, approval := range c.approvals {
		receipt.Approvals = append(receipt.Approvals, approval.Digest())
	}
	return &signing{Receipt: receipt, signer: req.Signer}, err
}

// start leaves the receipt to the signer until wait returns.
func (g *signing) start(ctx context.Context, now func() time.Time) {
	g.group.Go(func() (err error) {
		started := now()
		g.Receipt, err = g.Sign(ctx, g.signer)
		g.slow = now().Sub(started) > slowSigner
		return err
	})
}

func (g *signing) wait() error { return g.group.Wait() }

func (s *site) claim(c *checked, receipt refs.Receipt) error {
	return s.ledger.Claim(c.Artifact, refs.Claim{
		Artifact: c.ID, Transaction: receipt.Transaction, Time: receipt.Time,
		Checkout: receipt.Checkout, Approvals: receipt.Approvals,
	}, c.approvals)
}

// voidedBy returns the artifact that c exactly undoes, if no branch ever got
// any of it. Its receipt must not be left for a later commit to use.
func (s *site) voidedBy(ctx context.Context, c *checked) (artifact.ID, error) {
	if c.Undoes == "" {
		return "", nil
	}
	history, err := c.snap.History(c.Undoes)
	if err != nil || len(history.Receipts) != 1 || history.Receipts[0].Voids != "" || history.Receipts[0].Attested {
		return "", err
	}
	undone, err := c.snap.Artifact(c.Undoes)
	if err != nil || !slices.Equal(undone.Inverse(), c.Changes) {
		return "", err
	}
	since := history.Receipts[0].Head
	if _, err := s.repo.ReadCommit(since); errors.Is(err, git.ErrBadObject) {
		return "", nil // history was rewritten, so there is no telling
	}
	commits, err := s.repo.CommitsOnAnyBranch(ctx, since, undone.Paths())
	if err != nil {
		return "", err
	}
	for _, id := range commits {
		if held, err := s.holdsAny(id, undone.Changes); held || err != nil {
			return "", err
		}
	}
	return c.Undoes, nil
}

func (s *site) holdsAny(id artifact.ObjectID, changes []artifact.Change) (bool, error) {
	commit, err := s.repo.ReadCommit(id)
	if err != nil {
		return false, err
	}
	for _, change := range changes {
		if entry, err := s.repo.FileAt(commit.Tree, change.Path); err != nil || entry == git.EntryOf(change.After) {
			return true, err
		}
	}
	return false, nil
}
