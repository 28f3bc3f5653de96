package ops

import (
	"context"
	"fmt"

	"github.com/neutron/neutron/apply"
	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/dispatch"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/safetext"
	"github.com/neutron/neutron/internal/worktree"
	"github.com/neutron/neutron/verify"
)

// Undo proposes the exact inverse of an applied artifact.
var Undo = dispatch.Define(dispatch.Spec{Name: "undo", Role: verify.Proposer, Mutates: true}, undo)

func undo(ctx context.Context, s *dispatch.Session, req Target) (*Proposed, error) {
	a, err := req.load(s)
	if err != nil {
		return nil, err
	}
	// Until then, neither the ledger nor the files tell what was applied.
	if pending, err := apply.FindPending(s.Store); err != nil {
		return nil, fault.New(fault.UnknownMutationState, "a transaction did not finish, and %s", err.Error()).Next("run 'neutron recover'")
	} else if pending != nil && !pending.Running {
		return nil, fault.New(fault.UnknownMutationState, "transaction %s of %s did not finish", pending.Transaction, pending.Artifact.Short()).
			Next("run 'neutron recover'")
	}
	history, err := s.Snapshot.History(a.ID)
	if err != nil {
		return nil, err
	}
	if len(history.Receipts) == 0 {
		return nil, fault.New(fault.InvalidInput, "%s has not been applied, so there is nothing to undo", a.ID.Short()).
			Next("to cancel it, run 'neutron withdraw %s'", a.ID.Short())
	}
	inverse := &artifact.Manifest{
		Undoes: a.ID, Changes: a.Inverse(),
		Message: fmt.Sprintf("Undo \"%s\"\n\nThis takes back %s.", a.Subject(), a.ID),
	}
	if err := inverse.Validate(); err != nil {
		return nil, err
	}
	tree, err := worktree.Open(ctx, s.Repo, s.Policy.Bind)
	if err != nil {
		return nil, err
	}
	changed, err := tree.ModifiedPaths(ctx, inverse.Changes)
	if err != nil {
		return nil, err
	}
	if len(changed) > 0 {
		return nil, fault.New(fault.ProjectStateMismatch, "%s cannot be undone, because these paths have changed since: %s", a.ID.Short(), safetext.List(changed)).
			Next("undo the later changes first, or propose the reversal as a patch")
	}
	if err := s.Store.CheckPayload(a); err != nil {
		return nil, err
	}
	return storeProposal(ctx, s, tree, inverse, false)
}
