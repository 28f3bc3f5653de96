package propose

import (
	"context"

	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

// Withdraw closes a proposal with an unsigned note.
var Withdraw = ops.Mutation(ops.Spec{Name: "withdraw", Role: verify.Proposer, ForAgents: true}, withdraw)

func withdraw(ctx context.Context, c ops.Call, req ops.CloseRequest) (_ *ops.Noted, did ops.Effect, err error) {
	p, err := c.Proposals.Find(req.ID)
	if err != nil {
		return nil, did, err
	}
	// Withdrawing is the way out of damaged notes, and of a stranger's receipt.
	if fault.Is(p.Damage, fault.InvalidApproval) || p.HasForeignReceipt() {
		p.Damage = nil
	}
	if err := c.Proposals.CheckOpen(p); err != nil {
		return nil, did, err
	}
	return c.AddNote(ctx, p.Artifact, refs.Note{Kind: refs.Withdrawal, Message: req.Message})
}
