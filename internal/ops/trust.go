package ops

import (
	"context"
	"time"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/dispatch"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/git"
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
var Trust = dispatch.Define(dispatch.Spec{Name: "policy trust", Mutates: true}, trust)

func trust(_ context.Context, s *dispatch.Session, req TrustRequest) (*Trusted, error) {
	policy, err := verify.PolicyAt(s.Store, s.Head.ID)
	if err != nil {
		return nil, err
	}
	if policy == nil {
		return nil, fault.New(fault.NotInitialized, "HEAD has no %s to trust", verify.PolicyPath).Next("commit one, or run 'neutron init'")
	}
	snap, err := snapshot(s)
	if err != nil {
		return nil, err
	}
	trusted, err := snap.Trusted()
	if err != nil {
		return nil, err
	}
	res := &Trusted{Digest: policy.Digest, Admins: policy.Admins()}
	s.Effect.Evidence = policy.Digest
	change := artifact.Change{Path: verify.PolicyPath}
	if len(trusted) > 0 {
		if change.Before, err = s.Repo.ContentOf(git.Entry{Mode: artifact.Regular, ID: trusted[0].Policy}); err != nil {
			return nil, err
		}
	}
	if change.After, err = s.Repo.ContentOf(git.Entry{Mode: artifact.Regular, ID: policy.Blob}); err != nil {
		return nil, err
	}
	if res.Changed = change.Before != change.After; !res.Changed {
		return res, nil
	}
	if err := req.Confirm(change); err != nil {
		return nil, err
	}
	return res, s.Keeper.AddTrust(refs.Trust{Policy: policy.Blob}, time.Now())
}
