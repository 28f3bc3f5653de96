// Package decide has the operations by which a maintainer signs a note about a
// change. Nothing in internal/agent may import it.
package decide

import (
	"context"
	"slices"
	"strings"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

// The operations that sign a decision.
var (
	Approve = ops.Mutation(ops.Spec{Name: "approve", Role: verify.Maintainer}, approve)
	Reject  = ops.Mutation(ops.Spec{Name: "reject", Role: verify.Maintainer}, reject)
	Revoke  = ops.Mutation(ops.Spec{Name: "revoke", Role: verify.Maintainer}, revoke)
)

func reject(ctx context.Context, c ops.Call, req ops.CloseRequest) (_ *ops.Noted, did ops.Effect, err error) {
	if strings.TrimSpace(req.Message) == "" {
		return nil, did, fault.New(fault.InvalidInput, "a rejection needs a reason").Next("tell the proposer why with -m")
	}
	p, err := c.Proposals.Find(req.ID)
	if err != nil {
		return nil, did, err
	}
	if err := c.Proposals.CheckOpen(p); err != nil {
		return nil, did, err
	}
	return c.AddNote(ctx, p.Artifact, refs.Note{Kind: refs.Rejection, Message: req.Message})
}

// RevokeRequest takes back the caller's approvals of an artifact, or everyone's.
type RevokeRequest struct {
	ops.Target
	Message string
	All     bool
}

func revoke(ctx context.Context, c ops.Call, req RevokeRequest) (_ *ops.Noted, did ops.Effect, err error) {
	p, err := c.Proposals.Find(req.ID)
	if err != nil {
		return nil, did, err
	} else if p.Damage != nil && !p.ForeignReceipt {
		return nil, did, p.Damage
	}
	var revokes []artifact.Digest
	others := false
	for _, note := range slices.Concat(p.Notes, p.History.Approvals) {
		if _, revoked := c.Policy.RevocationOf(note, p.Notes); note.Kind != refs.Approval || revoked {
			continue
		}
		if owner, _ := c.Policy.Owner(note.Key()); owner == c.Principal || req.All {
			revokes = append(revokes, note.Digest())
		} else {
			others = true
		}
	}
	switch slices.Sort(revokes); {
	case len(revokes) > 0:
		return c.AddNote(ctx, p.Artifact, refs.Note{Kind: refs.Revocation, Revokes: slices.Compact(revokes), Message: req.Message})
	case others:
		return nil, did, fault.New(fault.NotFound, "you have no approval of %s to take back", p.ID.Short()).Next("add --all to revoke other people's")
	}
	return nil, did, fault.New(fault.NotFound, "%s has no approval to take back", p.ID.Short()).Next("see 'neutron status %s'", p.ID.Short())
}
