package propose

import (
	"context"
	"fmt"

	"github.com/neutron/neutron/apply"
	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/internal/safetext"
	"github.com/neutron/neutron/internal/worktree"
	"github.com/neutron/neutron/verify"
)

// Undo proposes the exact inverse of an applied artifact.
var Undo = ops.Mutation(ops.Spec{Name: "undo", Role: verify.Proposer, ForAgents: true}, undo)

func undo(ctx context.Context, c ops.Call, req ops.Target) (_ *ops.Proposed, did ops.Effect, err error) {
	p, err := c.Proposals.Find(req.ID)
	if err != nil {
		return nil, did, err
	}
	// Before recovery, neither the ledger nor the files tell what was applied.
	if pending, err := apply.FindPending(c.Store); err != nil {
		return nil, did, fault.New(fault.UnknownMutationState, "a transaction did not finish, and %s", err.Error()).Next("run 'neutron recover'")
	} else if pending != nil && !pending.Running {
		return nil, did, fault.New(fault.UnknownMutationState, "transaction %s of %s did not finish", pending.Transaction, pending.Artifact.Short()).
			Next("run 'neutron recover'")
	}
	a := p.Artifact
	if !p.Applied() && p.Damage != nil {
		return nil, did, p.Damage
	} else if !p.Applied() {
		return nil, did, fault.New(fault.InvalidInput, "%s has not been applied, so there is nothing to undo", a.ID.Short()).
			Next("to cancel it, run 'neutron withdraw %s'", a.ID.Short())
	}
	inverse := &artifact.Manifest{
		Undoes: a.ID, Changes: a.Inverse(),
		Message: fmt.Sprintf("Undo \"%s\"\n\nThis takes back %s.", a.Subject(), a.ID),
	}
	if err := inverse.Validate(); err != nil {
		return nil, did, err
	}
	tree, err := worktree.Open(ctx, c.Repo, c.Policy.Bind)
	if err != nil {
		return nil, did, err
	}
	changed, err := tree.ModifiedPaths(ctx, inverse.Changes)
	if err != nil {
		return nil, did, err
	}
	if len(changed) > 0 {
		return nil, did, fault.New(fault.ProjectStateMismatch, "%s cannot be undone, because these paths have changed since: %s", a.ID.Short(), safetext.List(changed)).
			Next("undo the later changes first, or propose the reversal as a patch")
	}
	if err := c.Store.CheckPayload(a); err != nil {
		return nil, did, err
	}
	return ops.Submitted(c.Author().StoreManifest(ctx, tree, inverse, false))
}
