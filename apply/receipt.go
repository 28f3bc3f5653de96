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

// draftReceipt fills in the transaction's receipt, all but the signature.
func (t *transaction) draftReceipt(ctx context.Context, c *checked, author string) error {
	voids, err := t.voidedBy(ctx, c)
	t.receipt = &refs.Receipt{
		Artifact: c.ID, Project: c.Project, Transaction: t.transaction, Time: t.now(),
		Checkout: t.checkout.ID, Head: c.head.ID, Before: c.State, After: c.state.After(c.Changes).Digest(),
		Voids: voids, Author: author,
	}
	for _, approval := range c.approvals {
		t.receipt.Approvals = append(t.receipt.Approvals, approval.Digest())
	}
	return err
}

// signingJob is a signer that runs in the background.
type signingJob struct {
	group  errgroup.Group
	cancel context.CancelFunc
	slow   bool // it took longer than slowSigner; valid after wait
}

// signReceipt starts signing t.receipt, which must not be used until wait or stop returns.
func (t *transaction) signReceipt(ctx context.Context, signer refs.Signer) *signingJob {
	job := &signingJob{}
	ctx, job.cancel = context.WithCancel(ctx)
	job.group.Go(func() (err error) {
		started := t.now()
		*t.receipt, err = t.receipt.Sign(ctx, signer)
		job.slow = t.now().Sub(started) > slowSigner
		return err
	})
	return job
}

func (j *signingJob) wait() error { return j.group.Wait() }

// stop ends a signer that is still running, as one at a passphrase prompt is.
func (j *signingJob) stop() {
	j.cancel()
	_ = j.wait()
}

func claimFor(r refs.Receipt) refs.Claim {
	return refs.Claim{Artifact: r.Artifact, Transaction: r.Transaction, Time: r.Time, Checkout: r.Checkout, Approvals: r.Approvals}
}

// voidedBy returns the artifact that c exactly undoes, if no part of it was ever
// committed on a branch. Its receipt is then void, so that no later commit can use it.
func (co *lockedCheckout) voidedBy(ctx context.Context, c *checked) (artifact.ID, error) {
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
	if _, err := co.repo.ReadCommit(since); errors.Is(err, git.ErrBadObject) {
		return "", nil // history was rewritten, so it may have been committed
	}
	commits, err := co.repo.CommitsOnAnyBranch(ctx, since, undone.Paths())
	if err != nil {
		return "", err
	}
	for _, id := range commits {
		if held, err := co.containsAny(id, undone.Changes); held || err != nil {
			return "", err
		}
	}
	return c.Undoes, nil
}

// containsAny reports whether a commit has the new content of any of the changes.
func (co *lockedCheckout) containsAny(id artifact.ObjectID, changes []artifact.Change) (bool, error) {
	commit, err := co.repo.ReadCommit(id)
	if err != nil {
		return false, err
	}
	for _, change := range changes {
		if entry, err := co.repo.FileAt(commit.Tree, change.Path); err != nil || entry == git.EntryOf(change.After) {
			return true, err
		}
	}
	return false, nil
}
