package land

import (
	"context"
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/internal/proposal"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

// PrepareRequest asks for a planned step to be made ready to sign.
type PrepareRequest struct {
	ops.Target                // the open version
	Shown      *refs.Artifact `json:"-"` // the change that the person agreed to
	Branch     string         `json:",omitempty"`
	Wait       time.Duration  `json:",omitempty"`
}

// Prepared is a change that has passed every check but the one on approvals.
type Prepared struct {
	ID       artifact.ID // the version to approve and apply, in the checkout
	Approved bool        // it has its approvals already
	Commit   *NewCommit  // the commit to attest instead, on a branch
}

func prepare(ctx context.Context, c ops.Call, req PrepareRequest) (_ *Prepared, did ops.Effect, err error) {
	// The prompts come first, or an edit during one would make the new version stale.
	applier, err := c.AsApplier(ctx)
	if err == nil && c.Policy.RoleOf(c.Principal).Includes(verify.Maintainer) {
		err = c.Unlock(ctx)
	}
	if err == nil && req.Branch == "" {
		err = applier.Unlock(ctx)
	}
	if err == nil {
		c.Proposals, err = c.Proposals.Reload()
	}
	if err != nil {
		return nil, did, err
	}
	old, err := c.Proposals.FindOpen(req.ID)
	if err != nil {
		return nil, did, err
	}
	p, err := newPlanner(ctx, c, req.Branch, req.Wait)
	if err != nil {
		return nil, did, err
	}
	step := &Step{Open: old.ID}
	if err := p.fit(ctx, step); err != nil {
		return nil, did, err
	}
	if !isAsShown(ctx, c.Proposals, req.Shown, step.Change) {
		return nil, did, fault.New(fault.ApprovalScopeMismatch, "the files of %s have changed since it was shown", old.ID.Short()).
			Next("read it as it is now with 'neutron land %s'", old.ID.Short())
	}
	res := &Prepared{ID: old.ID, Approved: step.Approved}
	if onto, ok := p.to.(*branch); ok {
		res.Commit, err = onto.commit(ctx, old, step.Change.Changes)
		return res, did, err
	} else if step.Change.ID == old.ID {
		return res, did, nil
	}
	stored, err := c.Author().Supersede(old, step.Change.Manifest)
	if err != nil {
		return nil, did, err
	}
	res.ID = stored.ID
	return res, ops.Effect{Artifact: stored.ID, Evidence: artifact.Digest(stored.ID), Changed: true}, nil
}

// isAsShown compares the changes alone. The predecessor has landed by now, under
// whatever id its own refresh gave it.
func isAsShown(ctx context.Context, set proposal.Set, shown, now *refs.Artifact) bool {
	m := *now.Manifest
	m.Predecessor = shown.Predecessor
	return set.Compare(ctx, shown, refs.Unstored(&m)).Same
}
