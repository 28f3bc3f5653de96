package proposal

import (
	"cmp"
	"context"
	"slices"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/refs"
	"github.com/neutron/neutron/verify"
)

// memberReceipt returns the oldest receipt by a key that may apply, or once
// could, or nil. Anyone can push a receipt, and a fresh clone takes them all, so
// the others do not show that anything was applied.
func (s Set) memberReceipt(history *refs.History) (*refs.Receipt, error) {
	if len(history.Receipts) == 0 {
		return nil, nil
	}
	if i := slices.IndexFunc(history.Receipts, s.Policy.MayApply); i >= 0 {
		return &history.Receipts[i], nil
	}
	policies, err := s.otherPolicies()
	for _, policy := range policies {
		if i := slices.IndexFunc(history.Receipts, policy.MayApply); i >= 0 {
			return &history.Receipts[i], nil
		}
	}
	return nil, err
}

// knownPolicies returns the policies that this clone has trusted, and those in
// the history of head.
func knownPolicies(ctx context.Context, snap *refs.Snapshot, head artifact.ObjectID) ([]*verify.Policy, error) {
	repo := snap.Store().Git()
	trusted, trustErr := snap.Trusted()
	commits, historyErr := repo.Commits(ctx, "", head, verify.PolicyPath)
	if err := cmp.Or(trustErr, historyErr); err != nil {
		return nil, err
	}
	blobs := map[artifact.ObjectID]bool{}
	for _, trust := range trusted {
		blobs[trust.Policy] = true
	}
	for _, commit := range commits {
		entry, err := repo.FileIn(commit, verify.PolicyPath)
		if err != nil {
			return nil, err
		} else if entry.Exists() && entry.Mode != artifact.Submodule {
			blobs[entry.ID] = true
		}
	}
	var policies []*verify.Policy
	for blob := range blobs {
		text, err := repo.ReadBlob(blob, artifact.MaxFileBytes)
		if err != nil {
			return nil, err
		}
		if policy, err := verify.ParsePolicy(text); err == nil { // an invalid one let nobody apply
			policies = append(policies, policy)
		}
	}
	return policies, nil
}
