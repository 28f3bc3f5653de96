package admin

import (
	"context"
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/git"
	"github.com/neutron/neutron/internal/ops"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

// TrustRequest asks this clone to accept HEAD's policy without receipts.
type TrustRequest struct {
	// Confirm shows how it differs from the trusted one. It returns nil if a
	// person agrees.
	Confirm func(artifact.Change) error `json:"-"`
}

// Trusted is the policy that the clone accepts now.
type Trusted struct {
	Digest  artifact.Digest    `json:"policy_digest"`
	Admins  []verify.Principal `json:"admins"`
	Changed bool               `json:"changed"`
}

// Trust needs no role: it is the way out when no key has one any more.
var Trust = ops.Mutation(ops.Spec{Name: "policy trust"}, trust)

func trust(_ context.Context, c ops.Call, req TrustRequest) (_ *Trusted, did ops.Effect, err error) {
	policy, err := verify.PolicyAt(c.Store, c.Head.ID)
	if err != nil {
		return nil, did, err
	}
	if policy == nil {
		return nil, did, fault.New(fault.NotInitialized, "HEAD has no %s to trust", verify.PolicyPath).Next("commit one, or run 'neutron init'")
	}
	snap, err := c.Store.Snapshot()
	if err != nil {
		return nil, did, err
	}
	trusted, err := snap.Trusted()
	if err != nil {
		return nil, did, err
	}
	res := &Trusted{Digest: policy.Digest, Admins: policy.Admins()}
	did.Evidence = policy.Digest
	change := artifact.Change{Path: verify.PolicyPath}
	if len(trusted) > 0 {
		if change.Before, err = c.Repo.ContentOf(git.Entry{Mode: artifact.Regular, ID: trusted[0].Policy}); err != nil {
			return nil, did, err
		}
	}
	if change.After, err = c.Repo.ContentOf(git.Entry{Mode: artifact.Regular, ID: policy.Blob}); err != nil {
		return nil, did, err
	}
	if res.Changed = change.Before != change.After; !res.Changed {
		return res, did, nil
	}
	if err := req.Confirm(change); err != nil {
		return nil, did, err
	}
	return res, did, c.Keeper.AddTrust(refs.Trust{Policy: policy.Blob}, time.Now())
}
