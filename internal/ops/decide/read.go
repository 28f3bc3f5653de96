package decide

import (
	"context"

	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/internal/proposal/facts"
	"github.com/neutron/neutron/verify"
)

// MarkRead records that the caller was shown a version, so that the review of the next
// one starts from there. Clients call it only for a person at a terminal. It signs
// nothing and is not audited.
var MarkRead = ops.Query(ops.Spec{Name: "read", Role: verify.Reader}, markRead)

func markRead(ctx context.Context, c ops.Call, req ops.Target) (struct{}, error) {
	id, err := c.Proposals.Snapshot.Resolve(req.ID)
	if reader := c.Reader(ctx); err == nil && reader != "" {
		err = facts.Of(c.Repo).SetRead(id, reader)
	}
	return struct{}{}, err
}
