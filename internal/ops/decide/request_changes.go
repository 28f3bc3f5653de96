package decide

import (
	"context"
	"strings"
	"time"

	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

// RequestChanges signs a request for a new version of a proposal, which stays
// open. It does not keep other maintainers' approvals from being applied.
var RequestChanges = ops.Mutation(ops.Spec{Name: "request-changes", Role: verify.Maintainer}, requestChanges)

// ChangesRequest sends a proposal's comments back. It needs a message if there are none.
type ChangesRequest struct {
	ops.Target
	Message string
}

// Requested is a request for changes that was stored.
type Requested struct {
	*ops.Noted
	Comments int `json:"comments"` // since the change was last revised
}

func requestChanges(ctx context.Context, c ops.Call, req ChangesRequest) (_ *Requested, did ops.Effect, err error) {
	a, err := c.Proposals.FindOpen(req.ID)
	if err != nil {
		return nil, did, err
	}
	p := c.Proposals.Of(a)
	// An approval settles its signer's requests, and could still be applied.
	if c.Proposals.HasApproval(p, c.Principal, time.Now().Truncate(time.Second)) {
		return nil, did, fault.New(fault.InvalidInput, "you have approved %s, and a request for changes would not take that back", a.ID.Short()).
			Next("run 'neutron revoke %s' first", a.ID.Short())
	}
	said, unreadable := c.Proposals.Feedback(ctx, p)
	if len(said) == 0 && strings.TrimSpace(req.Message) == "" {
		if unreadable != nil {
			return nil, did, unreadable
		}
		return nil, did, fault.New(fault.InvalidInput, "%s has no comments to send back", a.ID.Short()).
			Next("say what to change with -m, or first run 'neutron comment %s PATH:LINE -m TEXT'", a.ID.Short())
	}
	noted, did, err := c.AddNote(ctx, a, refs.Note{Kind: refs.ChangeRequest, Message: req.Message})
	if noted == nil {
		return nil, did, err
	}
	return &Requested{noted, len(said.Comments())}, did, err
}
