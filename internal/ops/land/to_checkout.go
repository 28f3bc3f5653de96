package land

import (
	"context"
	"time"

	"github.com/neutron/neutron/apply"
	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/internal/proposal"
	"github.com/neutron/neutron/internal/worktree/checkout"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

// workingTree is the destination that a change is applied to and committed in.
type workingTree struct {
	ops.Call
	request   apply.Request
	here      artifact.CheckoutID
	before    []*refs.Artifact     // the planned changes, under the ids of their open versions
	refreshed map[artifact.ID]bool // which of those will land under another id
}

func openCheckout(ctx context.Context, c ops.Call, wait time.Duration) (*workingTree, error) {
	if err := c.Repo.NeedWorkTree(); err != nil {
		return nil, err
	}
	applier, err := c.AsApplier(ctx)
	if err != nil {
		return nil, err
	}
	here, err := checkout.Ensure(c.Repo)
	request := apply.Request{Signer: applier.Signer, Wait: wait, Commit: true}
	return &workingTree{Call: c, request: request, here: here.ID, refreshed: map[artifact.ID]bool{}}, err
}

func (w *workingTree) fit(ctx context.Context, old *refs.Artifact, top artifact.ID) (*refs.Artifact, []string, error) {
	if top == old.Predecessor && !w.refreshed[top] {
		if err := w.check(ctx, old); !isStale(err) {
			return old, nil, err
		}
	}
	m, notes, err := w.Author().Rebased(ctx, old, proposal.Stack{Top: top, Waiting: w.before})
	if err != nil {
		return nil, nil, err
	}
	change := refs.Unstored(m)
	return change, notes, w.check(ctx, change)
}

// isStale reports whether a refusal is one that a refresh may mend.
func isStale(err error) bool {
	return fault.Is(err, fault.ProjectStateMismatch) || fault.Is(err, fault.CapabilityChanged) || fault.Is(err, fault.ContainmentFailed)
}

func (w *workingTree) check(ctx context.Context, a *refs.Artifact) error {
	err := apply.CheckBeforeApproval(ctx, w.Store, w.request, a, w.before...)
	if fault.Is(err, fault.UnverifiedChange) {
		return fault.From(err).Next("commit your edits first with 'neutron commit', or stash them; 'neutron land --branch NAME' leaves them alone")
	}
	return err
}

func (w *workingTree) approvals(change *refs.Artifact) verify.Standing {
	return w.Proposals.Approvals(w.Proposals.Of(change), w.here, time.Now())
}

func (w *workingTree) add(open artifact.ID, change *refs.Artifact) error {
	w.before = append(w.before, &refs.Artifact{ID: open, Manifest: change.Manifest})
	w.refreshed[open] = change.ID != open
	return nil
}

func (w *workingTree) branches() (onto, from git.RefName) {
	current := w.Repo.Branch()
	return current, current
}
